"""Versions of one id that may not be a match and its correction.

A version with another pool, day or player is a correction only if its file also has a known match unchanged.
One with none of the players, or with other players and another time, is always taken for another match.
An edit in the mirrored file that gave the old version is a correction, whatever it changes.
"""

import numpy as np

from laddermill.base.arrays import is_in
from laddermill.base.errors import DataError, warn
from laddermill.base.hashing import mixed
from laddermill.base.text import COMPOUND_ID_ADVICE, listed, quoted
from laddermill.ledger.policy import Assertions
from laddermill.ledger.rows import FRESH, in_order, joined
from laddermill.ledger.versions import (
    ADDS,
    CLASHES,
    COMES_STRUCK,
    CORRECTS,
    DUPLICATE,
    NEW,
    PASSED_OVER,
    REPEATED,
    TURNS,
)

_MOST_SHOWN = 3
ID_ADVICE = f"{COMPOUND_ID_ADVICE} Logs of two systems can each have an id_prefix, in [[sources]]."


class Conflicts:
    """Collects, part by part, the versions that call for an error, a warning or a stop."""

    def __init__(self, assertions: Assertions) -> None:
        self._assertions = assertions
        self._batches, self._context = assertions.batches, assertions.batches.context
        # A copy that repeats a known match is likely to use the same ids as the ladder.
        self._is_confirmed = assertions.by_source(lambda copy: copy.arrival_base in assertions.confirmed)
        self._is_known = assertions.by_source(
            lambda copy: copy.sha256 in self._context.known_files, otherwise=True
        )
        self._suspects: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._new_pairs: list[tuple[np.ndarray, np.ndarray]] = []
        self._is_wide_mirror = assertions.by_source(lambda copy: copy.is_mirrored and not copy.is_long)
        self._warnings: dict[str, list[np.ndarray]] = {}

    def shared_players(
        self, rows: np.ndarray, rivals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For pairs of versions: how many players they share, and how many each has."""
        both = [self._batches.fetch(each) for each in (rows, rivals)]
        pairs = [np.repeat(np.arange(len(each)), each.sizes) for each in both]
        own, other = (
            mixed(pair) + self._context.persons[each.player] for pair, each in zip(pairs, both, strict=True)
        )
        return np.bincount(pairs[0], np.isin(own, other)), both[0].sizes, both[1].sizes

    def only_drop_players(self, rows: np.ndarray, fates: np.ndarray) -> np.ndarray:
        """The corrections that are their rivals less some players, as when a window begins in mid-match."""
        found = np.flatnonzero(fates["fate"] == CORRECTS)
        new, old = rows.take(found), rows.take(fates["rival"][found])
        # A mirror takes such a correction, unless it may be half of a match that is cut across two files.
        is_taken = new["is_forced"] | new["annuls"] | old["annuls"] | self._is_wide_mirror[new["source"]]
        is_partial = ~is_taken & (new["time"] == old["time"]) & (new["players"] != old["players"])
        if is_partial.any():
            shared, size, rival_size = self.shared_players(new[is_partial], old[is_partial])
            is_partial[is_partial] = (shared == size) & (size < rival_size)
        for index in np.flatnonzero(is_partial):
            is_partial[index] = self._keeps_the_order(new[[index]], old[[index]])
        return np.asarray(found[is_partial])

    def _keeps_the_order(self, row: np.ndarray, rival: np.ndarray) -> bool:
        """Whether the row's players finish in the same order as they do in its rival."""
        some, whole = self._batches.fetch(row), self._batches.fetch(rival)
        # A side's score is the sum of its rows, so a side that lost a row may also have lost its place.
        if some.score is not None and not np.isnan(some.score).all():
            return True
        place_of = dict(zip(self._context.persons[whole.player].tolist(), whole.place.tolist(), strict=True))
        there = [place_of[person] for person in self._context.persons[some.player].tolist()]
        own, other = (np.unique(places, return_inverse=True)[1] for places in (some.place, there))
        return np.array_equal(own, other)

    def find_conflicts(self, rows: np.ndarray, fates: np.ndarray) -> None:
        """Look at the rows of some ids, once they are judged."""
        has_rival, repeats = fates["rival"] >= 0, np.isin(fates["fate"], (DUPLICATE, REPEATED))
        sources = rows["source"]
        is_shared = repeats & has_rival & (sources != sources[fates["rival"]])
        self._is_confirmed[sources[is_shared]] = True
        # Under a mirror, a new file may come before the one that gave the known match.
        self._is_confirmed[sources[fates["rival"][is_shared & ~rows["is_new"]]]] = True
        found = np.flatnonzero(~repeats & (has_rival | (fates["fate"] == PASSED_OVER)) | fates["undoes_fix"])
        settled = rows["key"][rows["turn"] >= TURNS]  # A file of corrections has these ids.
        rows, rivals, fates = rows.take(found), rows.take(fates["rival"][found]), fates.take(found)
        if len(clashes := np.flatnonzero(fates["fate"] == CLASHES)):
            raise DataError(
                f"{self.clash(rows[clashes[:1]], rivals[clashes[:1]])}\n{ID_ADVICE}\nRemove the wrong row, "
                "or put a correction in a later file."
            )
        self._note_warnings(rows, fates)
        self._note_new_pairs(rows, rivals, (fates["fate"] == CORRECTS) & ~is_in(rows["key"], settled))
        self._note_suspects(rows, rivals, fates)

    def _note_warnings(self, rows: np.ndarray, fates: np.ndarray) -> None:
        is_old = (fates["fate"] == PASSED_OVER) & ~fates["is_partial"]
        is_new = rows["is_new"] & (rows["storage"] == FRESH)
        for words, which in {
            "is back as this file has it, which undoes a later correction or cancellation.": fates[
                "undoes_fix"
            ],
            "has only some of its players here, so the match stays whole.": fates["is_partial"],
            "has since been corrected or cancelled, so this old version is passed over.": is_old,
        }.items():
            self._warnings.setdefault(words, []).append(rows[which & is_new])

    def _note_new_pairs(self, rows: np.ndarray, rivals: np.ndarray, corrects: np.ndarray) -> None:
        is_pair = corrects & (rows["rated"] != rivals["rated"]) & (rows["time"] > self._context.closed_until)
        for each in (rows, rivals):
            is_pair &= (each["storage"] == FRESH) & (each["turn"] == NEW)
        self._new_pairs.append((rows[is_pair], rivals[is_pair]))

    def _note_suspects(self, rows: np.ndarray, rivals: np.ndarray, fates: np.ndarray) -> None:
        """Note the versions that change a match's players, pool or day, and which are other matches."""
        fate, closed = fates["fate"], self._context.closed_until
        has_others = rows["players"] != rivals["players"]
        is_another = np.isin(fate, (ADDS, COMES_STRUCK)) & has_others & (rows["time"] != rivals["time"])
        is_suspect = ((fate == CORRECTS) | is_another) & (fates["rival"] >= 0)
        is_suspect &= (rows["is_new"] | rivals["is_new"]) & (rows["time"] > closed)
        is_suspect &= ~rows["is_forced"] & ~rows["annuls"]
        if not self._batches.stored:
            # A run on files that the ladder has taken before raises no new stop.
            is_suspect &= ~(self._is_known[rows["source"]] & self._is_known[rivals["source"]])
        rows, rivals, is_another = rows[is_suspect], rivals[is_suspect], is_another[is_suspect]
        days = self._context.calendar.days_of
        has_others = rows["players"] != rivals["players"]
        # A correction with other players must keep the exact time, and at least one player.
        is_another |= has_others & (rows["time"] != rivals["time"])
        if (unsure := has_others & ~is_another).any():
            is_another[unsure] = self.shared_players(rows[unsure], rivals[unsure])[0] == 0
        differs = has_others | (rows["pool"] != rivals["pool"]) | (days(rows["time"]) != days(rivals["time"]))
        is_suspect = is_another | (differs & (rivals["time"] > closed))
        self._suspects.append((rows[is_suspect], rivals[is_suspect], is_another[is_suspect]))

    def warn(self) -> None:
        for words, parts in self._warnings.items():
            rows = in_order(joined(parts))
            lines = [f"{self.naming(rows[[index]])} {words}" for index in range(min(len(rows), _MOST_SHOWN))]
            if len(rows) > len(lines):
                lines[-1] += f" The same goes for {len(rows) - len(lines):,} more."
            if lines:
                warn("\n".join(lines))

    def other_matches(self) -> tuple[np.ndarray, np.ndarray]:
        """The versions that may be other matches than their rivals, and those rivals.

        Whether a copy repeats a known match is only settled once all ids have been looked at.
        """
        kept = (
            (rows, rivals, is_another | ~self._is_confirmed[rows["source"]])
            for rows, rivals, is_another in self._suspects
        )
        return _in_order([(rows[which], rivals[which]) for rows, rivals, which in kept])

    def new_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The new versions that beat another new one only by the order of their files, and those others."""
        return _in_order(self._new_pairs)

    def naming(self, row: np.ndarray) -> str:
        ids = self._batches.fetch(row).ids
        assert ids is not None
        return f"{self._assertions.where(row[0])}: the match_id {quoted(ids[0].as_py())}"

    def _in_words(self, row: np.ndarray) -> str:
        day = self._context.calendar.day_of(row["time"][0])
        names = self._context.roster.names.strings.take(self._batches.fetch(row).player)
        return f"{listed(names.to_pylist(), 4)} on {day}"

    def clash(self, row: np.ndarray, rival: np.ndarray) -> str:
        return (
            f"{self.naming(row)} ({self._in_words(row)}) belongs to a different match in "
            f"{self._assertions.where(rival[0])} ({self._in_words(rival)})."
        )


def _in_order(pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    rows, rivals = (joined(pair[side] for pair in pairs) for side in (0, 1))
    order = np.argsort(rows["arrival"])
    return rows[order], rivals[order]
