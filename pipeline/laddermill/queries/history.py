"""What each match did to each player, and a few matches as sentences. History is never stored."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import offsets_of, ranges, run_starts
from laddermill.model.calendar import Day
from laddermill.model.matches import NO_PLACE, Matches
from laddermill.queries.standings import TIMESTAMP, nullable
from laddermill.rating.disconnects import as_rated, left_aside
from laddermill.rating.forecast import expectations
from laddermill.rating.state import EVENT, EVENT_NAMES, PENALTY, RATED
from laddermill.rating.system import Formulas
from laddermill.replay.cursor import are_real
from laddermill.replay.view import LadderView

_FIGURES = (
    "decay_change",
    "carry_change",
    "rating_before",
    "rating_after",
    "deviation_before",
    "deviation_after",
)
_HISTORY = pa.schema(
    {
        "match_id": pa.string(),
        "played_at": TIMESTAMP,
        **dict.fromkeys(("pool", "player", "opponents", "event"), pa.string()),
        **dict.fromkeys(("score", "expected", *_FIGURES), pa.float64()),
        **dict.fromkeys(("bombs", "side"), pa.int32()),
        "opponent_rating": pa.float64(),
        "leavers": pa.string(),
    }
)
# The opponents of a large match are named on each of its rows, so tables are cut by pairs and not by rows.
_PAIRS_PER_TABLE = 1 << 20


def history(
    view: LadderView,
    player: str | None,
    pool: str | None,
    since: Day | None,
    until: Day | None,
    in_words: bool = False,
) -> Iterator[pa.Table]:
    """Yield at least one table, of one player's rows or everyone's. `in_words` adds columns for display."""
    players = view.index.in_pool(pool) if player is None else view.labels.find(player, pool)
    start = view.time_before(since)
    stop = view.calendar.end_of(view.day(until))
    cursor = view.cursor(start, stop, with_ids=True)
    is_empty = True
    for matches, events in cursor.events_to(stop, lambda batch: batch.any_seat(players.take(batch.player))):
        scores, expected = np.empty((2, len(events)))
        for part in view.pool_rules.parts(matches):
            scores[part.seats], expected[part.seats] = scores_of(
                part.rules.system, part.matches, events[part.seats]
            )
        match_of_seat = np.repeat(np.arange(len(matches)), matches.sizes)
        wanted = np.flatnonzero(players.take(matches.player))
        tables = np.cumsum(matches.sizes[match_of_seat[wanted]]) // _PAIRS_PER_TABLE
        for seats in np.split(wanted, np.flatnonzero(np.diff(tables)) + 1):
            is_empty = False
            yield _table(
                view, matches, events, match_of_seat[seats], seats, (scores[seats], expected[seats]), in_words
            )
    if is_empty:
        yield _with_further(view, _HISTORY.empty_table(), np.zeros(0, EVENT), np.zeros(0, np.int64))


def _with_further(view: LadderView, table: pa.Table, events: np.ndarray, file_rows: np.ndarray) -> pa.Table:
    """Append the columns that belong to settings. `file_rows` are the ratings file's, or -1 for a match."""
    table = view.labels.with_names(table)
    if view.ratings is not None and "reason" in view.ratings.column_names:
        reasons = view.ratings["reason"].take(nullable(file_rows, file_rows < 0))
        table = table.append_column("reason", pc.if_else(pc.equal(reasons, ""), None, reasons))
    if view.schedule.has_links:
        table = table.append_column("other_pools_change", nullable(events["other_pools_change"]))
    return table


def scores_of(system: Formulas, matches: Matches, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each seat scored, which is 0 for a penalty and NaN if it was not rated, and what was expected.

    Where only some sides were rated, theirs are against each other alone.
    """
    scores, expected = expectations(system, matches, events)
    if (aside := left_aside(matches, events)).any():
        scores[~aside], expected[~aside] = expectations(system, *as_rated(matches, events))
    return np.select([events["kind"] == RATED, events["kind"] == PENALTY], [scores, 0], np.nan), expected


def pair_seats(
    matches: Matches, seats: np.ndarray, rows: np.ndarray, most: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each of `seats` with every seat of its match, itself included, or with the first `most`.

    `rows` are the seats' matches. Returns the two seats of each pair, and the offsets of each seat's pairs.
    """
    sizes = matches.sizes[rows] if most is None else np.minimum(matches.sizes[rows], most)
    return np.repeat(seats, sizes), ranges(matches.offsets[rows], sizes), offsets_of(sizes)


def _table(
    view: LadderView,
    matches: Matches,
    events: np.ndarray,
    rows: np.ndarray,
    seats: np.ndarray,
    scores: tuple[np.ndarray, np.ndarray],
    in_words: bool,
) -> pa.Table:
    index, own = view.index, events[seats]
    players, is_set = matches.player[seats], ~are_real(matches)[rows]
    mine, others, bounds = pair_seats(matches, seats, rows)
    is_other_side = matches.side[others] != matches.side[mine]
    own_counts, counts = events["counts"][mine], events["counts"][others]
    is_opponent = is_other_side & (counts | ~own_counts)
    has_left = matches.left[others] > 0

    def joined(names: pa.Array, which: np.ndarray) -> pa.Array:
        offsets = offsets_of(which)[bounds]
        lists = pa.ListArray.from_arrays(
            pa.array(offsets), names.take(matches.player[others[which]]), mask=pa.array(np.diff(offsets) == 0)
        )
        return pc.binary_join(lists, ", ")

    total, count = (
        np.add.reduceat(values, bounds[:-1])
        for values in (events["rating_before"][others] * is_opponent, 1 * is_opponent)
    )
    columns = [
        pa.nulls(len(rows), pa.string()) if matches.ids is None else matches.ids.take(rows).cast(pa.string()),
        pa.array(matches.time[rows], TIMESTAMP),
        index.pools.take(index.pool[players]),
        index.names.take(players),
        joined(index.names, is_opponent),
        pa.array(EVENT_NAMES).take(own["kind"].copy()),
        *map(nullable, (*scores, *(own[name] for name in _FIGURES))),
        own["bombs"].copy(),
        nullable(matches.side[seats].astype(np.int32) + 1, is_set),
        nullable(total / np.maximum(count, 1), is_set),
        joined(index.names, has_left),
    ]
    file_rows = np.full(len(rows), -1)
    file_rows[is_set] = view.replay_input.set_ratings_at(matches, rows[is_set])["row"]
    table = _with_further(view, pa.table(columns, schema=_HISTORY), own, file_rows)
    if in_words:
        shown, is_teammate = view.labels.shown, ~is_other_side & (others != mine)
        words = {
            "shown": shown.take(players),
            "shown_opponents": joined(shown, is_opponent),
            "shown_teammates": joined(shown, is_teammate),
            "own_leavers": joined(shown, is_teammate & has_left),
            "other_leavers": joined(shown, is_other_side & has_left),
            "left": pa.array(matches.left[seats] > 0),
            # Whether the match was rated for some sides only.
            "is_split": pa.array(np.logical_or.reduceat(counts != own_counts, bounds[:-1])),
        }
        for name, column in words.items():
            table = table.append_column(name, column)
    return table


_MOST_SIDES = 4


def examples(view: LadderView) -> list[str]:
    """Sentences on the first, a middle and the last decided match of the first segment."""
    matches, names = next(view.reader.matches()), view.reader.roster().names.strings
    rows = np.flatnonzero(matches.any_seat(matches.place > 1))
    rows = rows if len(rows) >= 3 else np.arange(len(matches))
    chosen = (matches.slice(row, row + 1) for row in dict.fromkeys(rows[[0, len(rows) // 2, -1]].tolist()))
    return [f"{view.calendar.day_of(match.time[0])}: {_in_words(match, names)}" for match in chosen]


def _in_words(match: Matches, names: pa.Array) -> str:
    heads = sorted(np.flatnonzero(run_starts(match.side)), key=lambda seat: match.place[seat])
    sides = [
        " and ".join(names.take(match.player[match.side == match.side[seat]]).to_pylist()) for seat in heads
    ]
    scores = []
    if match.score is not None and not np.isnan(match.score).any():
        scores = [f"{match.score[seat]:g}" for seat in heads]
    if len(sides) == 2:
        verb = "met" if match.place[0] == NO_PLACE else "drew with" if match.place.max() == 1 else "beat"
        return f"{sides[0]} {verb} {sides[1]} {'-'.join(scores)}".rstrip()
    placed = [f"{match.place[seat]}. {side}" for seat, side in zip(heads, sides, strict=True)]
    placed = [f"{side} ({score})" for side, score in zip(placed, scores, strict=True)] if scores else placed
    more = f" and {len(placed) - _MOST_SIDES} more" if len(placed) > _MOST_SIDES else ""
    return ", ".join(placed[:_MOST_SIDES]) + more
