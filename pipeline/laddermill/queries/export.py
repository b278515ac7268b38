"""The stored matches as one clean log, which `run` reads back to the same ladder."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import run_starts
from laddermill.model.matches import HOME, KEEPS_POSITION, NAMED_NUMBERS, NO_PLACE, PER_SEAT, Matches
from laddermill.model.roster import first_of_each, without_case
from laddermill.parse.columns import EXPORT_MARK
from laddermill.queries.standings import TIMESTAMP, nullable
from laddermill.store.reader import VersionReader


@dataclass
class _Needs:
    """Which columns the log must have. A first pass finds out, since all its batches share one schema."""

    long: bool = False
    ids: bool = False
    order: bool = False
    large_order: bool = False
    scores: bool = False
    advantage: bool = False
    numbers: set[str] = field(default_factory=set)


def export(reader: VersionReader, ignore_case: bool | None) -> Iterator[pa.Table]:
    """Yield at least one table: in the wide layout if every match is a duel, and otherwise in the long."""
    needs = _Needs()
    for matches in reader.matches():
        needs.numbers |= {name for name in NAMED_NUMBERS if getattr(matches, name) is not None}
        # Of the numbers that each player has, only `stat` has columns in a wide log.
        needs.long |= bool(needs.numbers.intersection(PER_SEAT) - {"stat"})
        needs.long |= len(matches.player) != 2 * len(matches) or _has_tie_break(matches)
        needs.ids |= bool(needs.long or matches.has_id.any())
        needs.order |= matches.order is not None
        needs.large_order |= matches.order_rest is not None
        needs.scores |= matches.score is not None
        needs.advantage |= bool((matches.flags & HOME).any())
    roster = reader.roster().to_arrow().combine_chunks()
    if ignore_case and len(roster):
        # The spelling that is shown is the first to arrive, which need not be the first to play.
        names = roster["player"].chunk(0)
        shown = np.array(reader.version.spellings, int)
        names = pa.concat_arrays([names.take(shown), names])
        roster = roster.set_column(1, "player", names.take(first_of_each(without_case(names))[len(shown) :]))
    if not reader.version.segments:
        yield pa.table(
            {name: pa.array([], pa.string()) for name in ("played_at", "player_a", "player_b", "result")}
        )
    for matches in reader.matches():
        if needs.scores:
            matches = replace(matches, score=matches.filled("score"))
        seats = roster.take(matches.player)
        columns = _per_match(matches, needs) | {"pool": seats["pool"].take(matches.offsets[:-1])}
        if needs.long:
            rows = np.repeat(np.arange(len(matches)), matches.sizes)
            columns = {name: column.take(rows) for name, column in columns.items()}
            columns |= _long(matches, rows, seats, needs)
        else:
            columns |= _wide(matches, seats)
        columns[EXPORT_MARK] = np.ones(len(columns["pool"]), bool)
        yield pa.table(columns | _numbers(matches, needs))


def _numbers(matches: Matches, needs: _Needs) -> dict[str, pa.Array]:
    columns = {}
    for name in filter(needs.numbers.__contains__, NAMED_NUMBERS):
        values = matches.filled(name)
        if name not in PER_SEAT:
            columns[name] = np.repeat(values, matches.sizes) if needs.long else values
        elif needs.long:
            columns[name] = values
        else:
            columns |= {f"{name}_a": values[::2], f"{name}_b": values[1::2]}
    return {name: nullable(values, np.isnan(values)) for name, values in columns.items()}


def _has_tie_break(duels: Matches) -> bool:
    """Whether a duel has equal scores and a winner, which only the long layout can say."""
    score, place = duels.score, duels.place
    return score is not None and bool(((score[::2] == score[1::2]) & (place[::2] != place[1::2])).any())


def _per_match(matches: Matches, needs: _Needs) -> dict[str, pa.Array]:
    columns = {}
    if needs.ids:
        ids = pa.nulls(len(matches), pa.string()) if matches.ids is None else matches.ids.cast(pa.string())
        if ids.null_count:
            # A match that closed days have kept may share its arrival with a later row of its file.
            kept = pa.array(matches.time).cast(pa.string())
            numbers = pa.array(matches.arrival).cast(pa.string())
            numbers = pc.if_else(
                matches.flags & KEEPS_POSITION > 0, pc.binary_join_element_wise(numbers, kept, "-"), numbers
            )
            ids = pc.coalesce(ids, pc.binary_join_element_wise("row-", numbers, ""))
        columns["match_id"] = ids
    columns["played_at"] = pa.array(matches.time, TIMESTAMP)
    if needs.order:
        order = matches.filled("order")
        columns["order"] = nullable(order, np.isinf(order))
        if needs.large_order:
            is_large = np.isfinite(order) & (np.abs(order) >= 2**53) & (np.abs(order) < 2**63)
            rest = matches.filled("order_rest")
            exact = pa.array(np.where(is_large, order, 0).astype(np.int64) + rest.astype(np.int64))
            columns["order"] = pc.if_else(
                is_large, exact.cast(pa.string()), columns["order"].cast(pa.string())
            )
    return columns


def _wide(matches: Matches, seats: pa.Table) -> dict[str, pa.Array]:
    a, b = np.arange(0, len(seats), 2), np.arange(1, len(seats), 2)
    result = (np.sign(matches.place[b] - matches.place[a]).astype(float) + 1) / 2
    columns = {"player_a": seats["player"].take(a), "player_b": seats["player"].take(b)}
    columns["result"] = nullable(result, matches.place[a] == NO_PLACE)
    if matches.score is not None:
        unfit = np.isnan(matches.score[a] - matches.score[b])
        columns["score_a"] = nullable(matches.score[a], unfit)
        columns["score_b"] = nullable(matches.score[b], unfit)
    columns["neutral"] = matches.flags & HOME == 0
    return columns | {"disconnected_a": matches.left[a] > 0, "disconnected_b": matches.left[b] > 0}


def _long(matches: Matches, rows: np.ndarray, seats: pa.Table, needs: _Needs) -> dict[str, pa.Array]:
    columns = {
        "player": seats["player"],
        "team": matches.side + 1,
        "rank": nullable(matches.place, matches.place == NO_PLACE),
    }
    if matches.score is not None:
        # Teammates' scores are summed when read, so a side's score goes on one row.
        columns["score"] = nullable(matches.score, np.isnan(matches.score) | ~run_starts(rows, matches.side))
    columns["disconnected"] = matches.left > 0
    if needs.advantage:
        columns["has_advantage"] = (matches.flags[rows] & HOME > 0) & (matches.side == 0)
    return columns
