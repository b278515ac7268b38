"""What each match did to each player, and a few matches as sentences. History is never stored."""

import functools
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import offsets_of, ranges, run_starts, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.text import clean_name, quoted, storable
from laddermill.model.calendar import Day
from laddermill.model.matches import NO_PLACE, Matches
from laddermill.queries.naming import MOST_NAMED, Members, Named, Span
from laddermill.queries.places import Places, expected_places, has_fields, places_of
from laddermill.queries.standings import TIMESTAMP, check_top, nullable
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
_PLACES = pa.schema(
    {"place": pa.int32(), "sides": pa.int32(), "expected_place": pa.float64(), "performance": pa.float64()}
)
# The key of `points_per_deviation` in a table's metadata and a frame's attrs, for the band of a plot.
DEVIATION_SCALES = "points_per_deviation"
# Names are most of a table's size, so tables are cut by names and not by rows.
_NAMES_PER_TABLE = 1 << 20


def history(
    view: LadderView,
    player: str | None,
    pool: str | None,
    since: Day | None,
    until: Day | None,
    match: str | int | None = None,
    in_words: bool = False,
    largest: int | None = None,
) -> Iterator[pa.Table]:
    """Yield at least one table, of one player's rows or everyone's. `in_words` adds columns for display.

    With `largest`, there is one table, of the events that moved a rating most.
    """
    check_top(largest, "largest")
    players = view.index.in_pool(pool) if player is None else view.labels.find(player, pool)
    start = view.time_before(since)
    stop = view.calendar.end_of(view.day(until))
    if match is not None:
        match = clean_name(storable(str(match)))
        time = _time_of(view, match)
        start, stop = max(start, time - 1), min(stop, time)

    def watch(batch: Matches) -> np.ndarray:
        has_player = batch.any_seat(players.take(batch.player))
        return has_player if match is None else has_player & _have_id(batch, match)

    metadata = {DEVIATION_SCALES: json.dumps(points_per_deviation(view))}
    with_places, is_empty, kept = in_words or has_fields(view), True, None
    if player is None:
        watched = view.cursor(start, stop, with_ids=True).events_to(stop, watch)
    else:
        watched = view.events_of(players, start, stop, watch)
    for matches, events in watched:
        wanted = np.flatnonzero(players.take(matches.player))
        if largest:
            # Rows are made only of the events that can still be among the largest.
            least = _moves(kept)[-1] if kept is not None and len(kept) == largest else -1
            moves = _moves(events)[wanted]
            wanted = wanted[moves > least][_largest(moves[moves > least], largest)]
            if not len(wanted):
                continue
        played = _Played(view, matches, events)
        if match is not None:
            place = played.places.place[wanted]
            wanted = wanted[np.lexsort((place, place == 0, played.match[wanted]))]
        tables = np.cumsum(np.minimum(matches.sizes, MOST_NAMED)[played.match[wanted]]) // _NAMES_PER_TABLE
        for seats in np.split(wanted, np.flatnonzero(np.diff(tables)) + 1):
            is_empty, table = False, played.table(seats, with_places, in_words)
            table = table.replace_schema_metadata(metadata)
            if largest:
                kept = table if kept is None else pa.concat_tables([kept, table])
                kept = kept.take(_largest(_moves(kept), largest))
            else:
                yield table
    if kept is not None:
        yield kept
    if is_empty:
        table = _with_further(view, _HISTORY.empty_table(), np.zeros(0, EVENT), np.zeros(0, np.int64))
        names = [] if view.labels.names is None else [pa.field("opponent_names", pa.string())]
        yield pa.schema([*table.schema, *(_PLACES if with_places else []), *names]).empty_table()


def _moves(events: np.ndarray | pa.Table) -> np.ndarray:
    return np.asarray(np.abs(np.subtract(events["rating_after"], events["rating_before"])))


def _largest(moves: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest, in that order. Of equals, the earlier comes first."""
    return np.argsort(-moves, kind="stable")[: int(count)]


def points_per_deviation(view: LadderView) -> dict[str, float]:
    """For each pool that has only ever had one, the factor that turns a deviation into points of rating."""
    books = zip(view.pool_rules.pools, map(view.schedule.rulebook, view.pool_rules.pools), strict=True)
    factors = {pool: {era.rules.traits.points_per_deviation for era in book.eras} for pool, book in books}
    return {pool: own.pop() for pool, own in factors.items() if len(own) == 1}


def _have_id(matches: Matches, match: str) -> np.ndarray:
    if matches.ids is None:
        return np.zeros(len(matches), bool)
    return to_numpy(pc.equal(matches.ids.cast(pa.string()), match).fill_null(False))


def _time_of(view: LadderView, match: str) -> int:
    # From the end, since most questions are about a recent match.
    for matches in map(view.reader.load, reversed(view.reader.version.segments)):
        if len(times := matches.time[_have_id(matches, match)]):
            return int(times[0])
    raise DataError(
        f"The ladder has no match with the id {quoted(match)}. laddermill export lists its matches, with "
        "their ids if the log has any."
    )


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


def seat_scores(view: LadderView, matches: Matches, events: np.ndarray) -> np.ndarray:
    """Each seat's score and expected score."""
    scores = np.empty((2, len(events)))
    for part in view.pool_rules.parts(matches):
        scores[:, part.seats] = scores_of(part.rules.system, part.matches, events[part.seats])
    return scores


class _Played:
    """A batch with its events, from which the rows of any seats can be made."""

    def __init__(self, view: LadderView, matches: Matches, events: np.ndarray) -> None:
        self._view, self._matches, self._events = view, matches, events
        self.match = np.repeat(np.arange(len(matches)), matches.sizes)
        self._scores, self._expected = seat_scores(view, matches, events)
        starts = run_starts(self.match, matches.side)
        self._side, self._side_offsets = np.cumsum(starts) - 1, np.append(np.flatnonzero(starts), len(starts))
        self._everyone, self._leavers = Members(np.ones(len(events), bool)), Members(matches.left > 0)
        self._is_aside = left_aside(matches, events)
        self._in_play = Members(~self._is_aside) if self._is_aside.any() else self._everyone
        self._is_set = ~are_real(matches)

    @functools.cached_property
    def places(self) -> Places:
        return places_of(self._matches, self._events)

    @functools.cached_property
    def _ratings_of_opponents(self) -> np.ndarray:
        """For each side, the sum of its opponents' ratings: the match's sum less its own."""
        firsts = self._side_offsets[:-1]
        own = np.add.reduceat(self._events["rating_before"], firsts)
        match, is_aside = self.match[firsts], self._is_aside[firsts]
        whole, in_play = (np.bincount(match, values)[match] for values in (own, own * ~is_aside))
        return np.asarray(np.where(is_aside, whole, in_play) - own)

    def _spans(self, seats: np.ndarray) -> tuple[Span, Span]:
        """The seats of each one's match, and of each one's side."""
        offsets, rows, sides = self._matches.offsets, self.match[seats], self._side[seats]
        return (offsets[rows], offsets[rows + 1]), (self._side_offsets[sides], self._side_offsets[sides + 1])

    def _opponents(self, seats: np.ndarray, names: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """Their names and mean rating. Sides that were left aside are opponents only to their like."""

        def among(members: Members) -> tuple[pa.Array, np.ndarray]:
            named = Named(members, *self._spans(seats))
            # A difference of sums would not give a single opponent's rating exactly.
            total = named.total(self._events["rating_before"])
            if named.count.max() > MOST_NAMED:
                whole = self._ratings_of_opponents[self._side[seats]]
                total = np.where(named.count > MOST_NAMED, whole, total)
            return named.joined(names, self._matches.player), total / np.maximum(named.count, 1)

        texts, means = among(self._in_play)
        if (is_aside := self._is_aside[seats]).any():
            all_texts, all_means = among(self._everyone)
            return pc.if_else(is_aside, all_texts, texts), np.where(is_aside, all_means, means)
        return texts, means

    def table(self, seats: np.ndarray, with_places: bool, in_words: bool) -> pa.Table:
        view, matches, index = self._view, self._matches, self._view.index
        rows, own, players = self.match[seats], self._events.take(seats), matches.player[seats]
        is_set, (match, _) = self._is_set[rows], self._spans(seats)
        opponents, opponent_rating = self._opponents(seats, index.names)
        ids = pa.nulls(len(rows)) if matches.ids is None else matches.ids.take(rows)
        columns = [
            ids.cast(pa.string()),
            pa.array(matches.time[rows], TIMESTAMP),
            index.pools.take(index.pool[players]),
            index.names.take(players),
            opponents,
            pa.array(EVENT_NAMES).take(own["kind"].copy()),
            *map(nullable, (self._scores[seats], self._expected[seats], *(own[name] for name in _FIGURES))),
            own["bombs"].copy(),
            nullable(matches.side[seats].astype(np.int32) + 1, is_set),
            nullable(opponent_rating, is_set),
            Named(self._leavers, match, (match[0], match[0])).joined(index.names, matches.player),
        ]
        file_rows = np.full(len(rows), -1)
        file_rows[is_set] = view.replay_input.set_ratings_at(matches, rows[is_set])["row"]
        table = _with_further(view, pa.table(columns, schema=_HISTORY), own, file_rows)
        if with_places:
            place, sides = self.places.place[seats], self.places.sides[seats]
            figures = expected_places(self._expected[seats], sides), own["performance"].astype(float)
            for field, values in zip(_PLACES, (place, sides, *figures), strict=True):
                table = table.append_column(field, nullable(values, (sides == 0) | np.isnan(values)))
        if view.labels.names is not None:
            names = pc.coalesce(view.labels.names, index.names)
            table = table.append_column("opponent_names", self._opponents(seats, names)[0])
        if in_words:
            for name, column in self._words(seats).items():
                table = table.append_column(name, column)
        return table

    def _words(self, seats: np.ndarray) -> dict[str, pa.Array]:
        matches, shown = self._matches, self._view.labels.shown
        (match, side), me = self._spans(seats), (seats, seats + 1)
        scores = np.full(len(matches.player), np.nan) if matches.score is None else matches.score
        opponents = Named(self._in_play, match, side)
        return {
            "shown": shown.take(matches.player[seats]),
            "shown_opponents": self._opponents(seats, shown)[0],
            "shown_teammates": Named(self._everyone, side, me).joined(shown, matches.player),
            "own_leavers": Named(self._leavers, side, me).joined(shown, matches.player),
            "other_leavers": Named(self._leavers, match, side).joined(shown, matches.player),
            "left": pa.array(matches.left[seats] > 0),
            # Whether the match was rated for some sides only.
            "is_split": pa.array(matches.any_seat(self._is_aside)[self.match[seats]]),
            "is_joint": pa.array(self.places.sharing[seats] > 1),
            "score_for": nullable(scores[seats]),
            "score_against": nullable(opponents.total(scores) / opponents.count.clip(1, MOST_NAMED)),
            **{
                name: nullable(self._events[name][seats])
                for name in ("expected_margin", "moved_by", "games_before")
            },
        }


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
