"""The changes that `closed` refuses, as rows of rejected.csv and as what waits for the days to reopen."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import is_in, offsets_of
from laddermill.model.matches import NO_PLACE, Matches
from laddermill.reconcile.changes import WAITING, Changes
from laddermill.reconcile.copies import identity, joined, line_of
from laddermill.reconcile.policy import Assertions
from laddermill.reconcile.resolve import Resolution

_CAUSES = [
    f"{what} would change days that are closed."
    for what in ("This match", "This correction", "This void", "Removing this match")
]


@dataclass(frozen=True)
class Refusals:
    tables: list[pa.Table]
    waiting: np.ndarray
    # How many are rows in this command's logs, and how many were not refused before.
    fed_rows: int
    new: int


def refusals_of(
    said: Assertions, changes: Changes, found: Resolution, waited: np.ndarray, fed: set[str]
) -> Refusals:
    """`fed` are the places of this command."""
    strikes, annulled = joined(found.strikes), joined(found.annulments)["key"]
    refused, has_old, has_new = changes.is_refused, changes.old >= 0, changes.new >= 0
    late, corrections = changes.news(refused & ~has_old), changes.news(refused & has_old)
    corrected, removed = changes.olds(refused & has_new), changes.olds(refused & ~has_new)
    is_struck = removed["has_id"] & is_in(removed["key"], strikes["key"])
    voids, removed = strikes[is_in(strikes["key"], removed["key"][is_struck])], removed[~is_struck]
    # An archived season is reported on the night that it leaves its file, and then let be.
    is_news = removed["is_withdrawn"] | is_in(removed["key"], annulled)
    removed = removed[is_news | has_waited(removed, waited)]
    archived = joined(said.archived)
    kept = joined(
        [late, corrections, corrected, voids, removed[~is_in(removed["address"], archived["address"])]]
    )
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

    tables, counts, news = [], [], 0
    is_fed = np.array(
        [*(copy.place in fed or copy.arrival_base in said.copies for copy in said.inputs), False]
    )
    for cause, rows in zip(_CAUSES, (late, corrections, voids, removed), strict=True):
        is_new = ~has_waited(rows, waited)
        counts.append(int((is_fed[rows["source"]] | is_new).sum()))
        news += int(is_new.sum())
        if len(rows):
            blank = pa.repeat("", len(rows))
            # A match that is removed may be from a file that has left its dataset, and so the inputs.
            inputs = said.batches.context.reader.version.inputs if rows is removed else said.inputs
            paths = pa.array(["", *(copy.path for copy in inputs)])
            sources = np.searchsorted([copy.arrival_base for copy in inputs], rows["arrival"], side="right")
            place = {
                "file": paths.take(sources),
                "line": line_of(rows["arrival"]),
                "column": blank,
                "value": blank,
            }
            cells = (
                {"match_id": said.voids["id"].take(rows["address"])}
                if rows is voids
                else _cells(said, said.batches.fetch(rows))
            )
            tables.append(pa.table(place | {"cause": pa.repeat(cause, len(rows))} | cells))
    return Refusals(tables, np.unique(waiting), sum(counts[:-1]), news)


def has_waited(rows: np.ndarray, waited: np.ndarray) -> np.ndarray:
    return is_in(identity(rows), waited["key"])


def _cells(said: Assertions, matches: Matches) -> dict[str, pa.Array]:
    names = said.batches.context.roster.names.strings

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
