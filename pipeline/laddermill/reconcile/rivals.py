"""A closer look at the few rows that hashes cannot settle, and what the user is told of them."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from laddermill.doubts import Doubt
from laddermill.errors import DataError, warn
from laddermill.model.calendar import DAY
from laddermill.model.matches import Matches
from laddermill.reconcile.fingerprints import ENTRY
from laddermill.reconcile.id_fates import CORRECTS, DUPLICATE
from laddermill.reconcile.reconciliation import Reconciliation
from laddermill.store.catalog import Segment
from laddermill.text import COMPOUND_ID_ADVICE, listed, quoted

_MOST_OF_A_KIND = 5


class Rivals:
    """The whole matches behind some rows of fingerprints."""

    def __init__(self, job: Reconciliation, segments: Sequence[Segment], rows: np.ndarray) -> None:
        self._job = job
        self._found: dict[int, tuple[Matches, int]] = {}
        if len(rows):
            batches = itertools.chain(map(job.load, segments), (b.load() for b in job.incoming.batches))
            for batch in batches:
                batch = batch.filter(np.isin(batch.arrival, rows["arrival"]))
                self._found |= {arrival: (batch, row) for row, arrival in enumerate(batch.arrival.tolist())}

    def _match(self, row: np.void) -> Matches:
        batch, index = self._found[int(row["arrival"])]
        return batch.slice(index, index + 1)

    def _places(self, row: np.void) -> dict[int, int]:
        match = self._match(row)
        return dict(zip(self._job.comparer.persons[match.player].tolist(), match.place.tolist(), strict=True))

    def only_drops_players(self, row: np.void, rival: np.void) -> bool:
        """Whether the row is its rival with some players left out, as when a window begins in mid-match."""
        some, everyone = self._places(row), self._places(rival)
        if row["time"] != rival["time"] or not some.keys() < everyone.keys():
            return False
        # A side's score is the sum of its rows, so a side that lost a row may also have lost its place.
        if self._match(row).score is not None:
            return True
        places = np.array([(place, everyone[person]) for person, place in some.items()]).T
        here, there = (np.unique(column, return_inverse=True)[1] for column in places)
        return np.array_equal(here, there)

    def may_correct(self, row: np.void, rival: np.void) -> bool:
        """A correction with other players must keep the exact time, and one of them."""
        return bool(row["time"] == rival["time"] and self._places(row).keys() & self._places(rival).keys())

    def naming(self, row: np.void) -> str:
        """The row's place and id, to begin a message."""
        ids = self._match(row).ids
        assert ids is not None
        return f"{self._job.incoming.where(int(row['arrival']))}: the match_id {quoted(ids[0].as_py())}"

    def in_words(self, row: np.void) -> str:
        comparer = self._job.comparer
        names = comparer.roster.names.strings.take(self._match(row).player).to_pylist()
        return f"{listed(names, 4)} on {comparer.calendar.day_of(row['time'])}"

    def refuse(self, row: np.void, rival: np.void) -> None:
        incoming = self._job.incoming
        cause = f"{self.naming(row)} belongs to a different match in {incoming.where(int(rival['arrival']))}."
        if incoming.source_of(rival["arrival"]) == row["source"]:
            raise DataError(
                f"{cause}\n{COMPOUND_ID_ADVICE}\nRemove the wrong row, or put a correction in a later file."
            )
        subject = f"{row['key']} {row['time']} {row['players']}"
        self._job.comparer.doubts.append(Doubt("replacement", cause, COMPOUND_ID_ADVICE, subject))


def warn_of_fates(
    job: Reconciliation,
    segments: Sequence[Segment],
    rows: np.ndarray,
    fates: np.ndarray,
    is_partial: np.ndarray,
) -> None:
    incoming, others = job.incoming, rows[fates["rival"]]
    is_fresh = np.isin(rows["source"], [source for source, copy in incoming.copies.items() if copy.is_fresh])
    # A file may change its own rows freely. From another file, other players or another day may be a reused
    # id.
    is_doubtful = (fates["fate"] == CORRECTS) & ~fates["undoes_fix"]
    is_doubtful &= (rows["players"] != others["players"]) | (np.abs(rows["time"] - others["time"]) >= DAY)
    if is_doubtful.any():
        places = np.array([copy.place or str(source) for source, copy in enumerate(incoming.inputs)])
        pairs = (incoming.source_of(side["arrival"][is_doubtful]) for side in (rows, others))
        is_doubtful[is_doubtful] = np.not_equal(
            *(np.unique(places, return_inverse=True)[1][s] for s in pairs)
        )

    def tell(which: np.ndarray, say: Callable[[Rivals, int], str], all_of_them: bool = False) -> None:
        found = np.flatnonzero(which & is_fresh)
        shown = found[np.argsort(rows["arrival"][found])][: None if all_of_them else _MOST_OF_A_KIND]
        rivals = Rivals(job, segments, np.concatenate([rows[shown], others[shown]], dtype=ENTRY))
        for index in shown:
            warn(f"{rivals.naming(rows[index])} {say(rivals, index)}")
        if len(found) > len(shown):
            warn(f"And {len(found) - len(shown):,} more like that.")

    tell(
        fates["undoes_fix"],
        lambda *_: "is back as this file has it: --force has undone a fix.",
        all_of_them=True,
    )
    tell(
        fates["passed_over"],
        lambda *_: "has since been corrected or struck out, so this old version is passed over.",
    )
    tell(
        is_partial & (fates["fate"] == DUPLICATE),
        lambda *_: "has only some of its players here, so the match stays whole.",
    )
    tell(
        is_doubtful,
        lambda rivals, index: (
            f"({rivals.in_words(rows[index])}) replaces {rivals.in_words(others[index])} in "
            f"{incoming.where(int(others[index]['arrival']))}. If these are two matches, the id was used "
            f"twice. {COMPOUND_ID_ADVICE}"
        ),
    )
