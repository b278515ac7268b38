"""The changes from the stored matches to the wanted ones, and those of them that `closed` refuses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import find, is_in, offsets_of
from laddermill.base.hashing import mixed
from laddermill.ledger.policy import Assertions
from laddermill.ledger.resolve import Resolution
from laddermill.ledger.rows import FRESH, ROW, identity, in_order, joined, line_of, numbered
from laddermill.model.calendar import FOREVER
from laddermill.model.matches import NO_PLACE, Matches
from laddermill.store.catalog import LINE_BITS, Input, sources_of

# What a ladder keeps of a refused change. Without ids, `key` is the content, and both halves have one `pair`.
# `content` is that of a refused version, and 0 for a match that would leave.
WAITING = np.dtype(
    [("key", "u8"), ("check", "i8"), ("time", "i8"), ("has_id", "?"), ("pair", "u8"), ("content", "u8")]
)


@dataclass
class Changes:
    """Change n takes `gone[old[n]]` out of the ladder, and puts `come[new[n]]` in. -1 stands for none."""

    gone: np.ndarray
    come: np.ndarray
    old: np.ndarray
    new: np.ndarray
    # For each change: whether it is the same match, in another position, with an id or in another spelling.
    is_same: np.ndarray
    is_correction: np.ndarray
    is_refused: np.ndarray

    def olds(self, which: np.ndarray) -> np.ndarray:
        return np.asarray(self.gone.take(self.old[which & (self.old >= 0)]))

    def news(self, which: np.ndarray) -> np.ndarray:
        return np.asarray(self.come.take(self.new[which & (self.new >= 0)]))

    @property
    def first_time(self) -> int:
        alters = ~self.is_refused & ~self.is_same
        return int(min(rows["time"].min(initial=FOREVER) for rows in (self.olds(alters), self.news(alters))))


class _Pairing:
    """Pairs rows that go with rows that come, one to one, by one kind of mark after another."""

    def __init__(self, gone: np.ndarray, come: np.ndarray) -> None:
        self.new_of_old, self.is_free = np.full(len(gone), -1), np.ones(len(come), bool)

    def pair(
        self, old: np.ndarray, new: np.ndarray, olds: np.ndarray | bool = True, news: np.ndarray | bool = True
    ) -> np.ndarray:
        """Pair the free rows, among `olds` and `news`, that have equal marks. Returns which old ones."""
        was, are = np.flatnonzero((self.new_of_old < 0) & olds), np.flatnonzero(self.is_free & news)
        is_paired = np.zeros(len(old), bool)
        if len(was) and len(are):
            right = find(numbered(old[was]), numbered(new[are]))
            was, are = was[right >= 0], are[right[right >= 0]]
            self.new_of_old[was], self.is_free[are], is_paired[was] = are, False, True
        return is_paired


def changes_of(assertions: Assertions, found: Resolution, waiting: np.ndarray) -> Changes:
    """Pair the rows that go with those that come. This empties those lists of `found`, to save memory."""
    closed = assertions.batches.context.closed_until
    gone, come = in_order(joined(found.gone)), in_order(joined(found.come))
    found.gone.clear()
    found.come.clear()
    pairing = _Pairing(gone, come)
    pairing.pair(gone["key"], come["key"], gone["has_id"], come["has_id"])
    pairing.pair(gone["rated"], come["rated"])
    # Outside a mirror, only a line that is read anew gives up its arrival to another row.
    is_mirrored = assertions.by_source(lambda copy: copy.is_mirrored)
    pairing.pair(
        mixed(gone["arrival"]), mixed(come["arrival"]), gone["is_withdrawn"], ~is_mirrored[come["source"]]
    )
    is_edit = _pair_edits(assertions, pairing, gone, come, waiting)

    old = np.concatenate([np.arange(len(gone)), np.full(int(pairing.is_free.sum()), -1)])
    new = np.concatenate([pairing.new_of_old, np.flatnonzero(pairing.is_free)])

    def column(rows: np.ndarray, indexes: np.ndarray, name: str) -> np.ndarray:
        return np.append(rows[name], np.zeros(1, ROW)[name]).take(indexes)

    is_pair = (old >= 0) & (new >= 0)
    is_same = is_pair & (column(gone, old, "rated") == column(come, new, "rated"))
    is_closed = ((old >= 0) & (column(gone, old, "time") <= closed)) | (
        (new >= 0) & (column(come, new, "time") <= closed)
    )
    # Ties of closed days keep their order.
    come["position"][new[is_same & is_closed]] = gone["arrival"][old[is_same & is_closed]]
    is_correction = is_pair & ~is_same & ~np.append(is_edit, False)[old]
    return Changes(gone, come, old, new, is_same, is_correction, is_closed & ~is_same)


def _pair_edits(
    assertions: Assertions, pairing: _Pairing, gone: np.ndarray, come: np.ndarray, waiting: np.ndarray
) -> np.ndarray:
    """Without ids, a match that an origin loses and one of the same players that it gains are one change."""
    closed = assertions.batches.context.closed_until
    is_edit = np.zeros(len(gone), bool)
    if not ((gone["time"] <= closed).any() or (come["time"] <= closed).any()):
        return is_edit
    olds, news = ~gone["has_id"], ~come["has_id"]
    old, new = (rows["players"] + mixed(rows["pool"]) for rows in (gone, come))
    is_edit |= pairing.pair(old + mixed(gone["time"]), new + mixed(come["time"]), olds, news)
    # A pair that was refused on an earlier night stays one.
    known = waiting[waiting["pair"] > 0]
    old_pair, new_pair = (
        np.append(known["pair"], np.uint64(0))[find(rows["content"], known["key"])] for rows in (gone, come)
    )
    is_edit |= pairing.pair(old_pair, new_pair, olds & (old_pair > 0), news)
    archived = joined(assertions.archived)["address"]
    for origin, withdrawn in assertions.withdrawn.items():
        slots = [base >> LINE_BITS for base, copy in assertions.copies.items() if copy.record.owner == origin]
        if slots and len(withdrawn := withdrawn[~is_in(withdrawn["address"], archived)]):
            # A refused row that is edited again takes its old partner along.
            orphans = known["pair"][is_in(known["key"], withdrawn["content"])]
            lost = olds & (is_in(gone["address"], withdrawn["address"]) | is_in(old_pair, orphans))
            gained = (
                news
                & come["is_new"]
                & (come["storage"] == FRESH)
                & np.isin(come["arrival"] >> LINE_BITS, slots)
            )
            is_edit |= pairing.pair(old + mixed(gone["arrival"]), new + mixed(come["arrival"]), lost, gained)
            is_edit |= pairing.pair(old, new, lost, gained)
    return is_edit


_CAUSES = [
    f"{what} would change days that are closed."
    for what in ("This match", "This correction", "This cancellation", "Removing this match")
]


@dataclass(frozen=True)
class Refusals:
    """The changes that `closed` refuses: as rows of rejected.csv, and as the records that wait."""

    tables: list[pa.Table]
    waiting: np.ndarray
    # How many are rows in this command's logs, and how many were not refused before.
    fed_rows: int
    new: int


def refusals_of(
    assertions: Assertions, changes: Changes, found: Resolution, waited: np.ndarray, fed: set[str]
) -> Refusals:
    """`fed` are the origins of this command."""
    strikes, annulled = joined(found.strikes), joined(found.annulments)["key"]
    refused, has_old, has_new = changes.is_refused, changes.old >= 0, changes.new >= 0
    late, corrections = changes.news(refused & ~has_old), changes.news(refused & has_old)
    corrected, removed = changes.olds(refused & has_new), changes.olds(refused & ~has_new)
    is_struck = removed["has_id"] & is_in(removed["key"], strikes["key"])
    voids, removed = strikes[is_in(strikes["key"], removed["key"][is_struck])], removed[~is_struck]
    # An archived season is reported on the night that it leaves its file, and then let be.
    is_news = removed["is_withdrawn"] | is_in(removed["key"], annulled)
    removed = removed[is_news | has_waited(removed, waited)]
    unarchived = removed[~is_in(removed["address"], joined(assertions.archived)["address"])]
    waiting = _waiting(late, corrections, corrected, joined([voids, unarchived]))

    tables, counts, news = [], [], 0
    is_fed = assertions.by_source(lambda copy: copy.origin in fed or copy.arrival_base in assertions.copies)
    for cause, rows in zip(_CAUSES, (late, corrections, voids, removed), strict=True):
        is_new = ~has_waited(rows, waited)
        counts.append(int((is_fed[rows["source"]] | is_new).sum()))
        news += int(is_new.sum())
        if len(rows):
            # A match that is removed may be from a file that is no longer among the inputs.
            inputs = (
                assertions.batches.context.reader.version.inputs if rows is removed else assertions.inputs
            )
            if rows is voids:
                cells = {"match_id": assertions.voids["id"].take(rows["address"])}
            else:
                cells = _cells(assertions, assertions.batches.fetch(rows))
            tables.append(pa.table(_where_and_why(rows, inputs, cause) | cells))
    return Refusals(tables, waiting, sum(counts[:-1]), news)


def _waiting(
    late: np.ndarray, corrections: np.ndarray, corrected: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """WAITING records of refused rows. Each of the `corrections` would replace that row of `corrected`."""
    kept = joined([late, corrections, corrected, others])
    waiting = np.zeros(len(kept), WAITING)
    for name in ("check", "time", "has_id"):
        waiting[name] = kept[name]
    waiting["key"] = identity(kept)
    versions = joined([late, corrections])
    waiting["content"][: len(versions)] = versions["content"]
    is_bare = ~corrections["has_id"] & ~corrected["has_id"] & (corrections["time"] != corrected["time"])
    waiting["pair"][len(late) :][: 2 * len(corrections)] = np.tile(
        np.where(is_bare, identity(corrections) | np.uint64(1), 0), 2
    )
    return np.unique(waiting)


def _where_and_why(rows: np.ndarray, inputs: Sequence[Input], cause: str) -> dict[str, pa.Array]:
    """The first columns of rejected.csv."""
    paths, blank = pa.array(["", *(copy.path for copy in inputs)]), pa.repeat("", len(rows))
    return {
        "file": paths.take(sources_of([copy.arrival_base for copy in inputs], rows["arrival"]) + 1),
        "line": line_of(rows["arrival"]),
        "column": blank,
        "value": blank,
        "cause": pa.repeat(cause, len(rows)),
    }


def has_waited(rows: np.ndarray, waited: np.ndarray) -> np.ndarray:
    return is_in(identity(rows), waited["key"])


def _cells(assertions: Assertions, matches: Matches) -> dict[str, pa.Array]:
    names = assertions.batches.context.roster.names.strings

    def side(which: np.ndarray) -> pa.Array:
        players = pa.ListArray.from_arrays(
            offsets_of(which)[matches.offsets], names.take(matches.player[which])
        )
        return pc.binary_join(players, " / ")

    first, last = matches.place[matches.offsets[:-1]], matches.place[matches.offsets[1:] - 1]
    cells = {} if matches.ids is None else {"match_id": matches.ids.cast(pa.string())}
    return cells | {
        "played_at": pa.array(
            np.datetime_as_string(matches.time.astype("datetime64[us]"), "s", "UTC").tolist()
        ),
        "player_a": side(matches.side == 0),
        "player_b": side(matches.side > 0),
        "result": pa.array((np.sign(last - first) + 1) / 2, mask=first == NO_PLACE).cast(pa.string()),
    }
