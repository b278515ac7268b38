"""Everyone's history, as rows for the players' pages and for the latest results."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import offsets_of, one_array, ranges, run_heads, run_starts, to_numpy
from laddermill.model.matches import Matches
from laddermill.queries.history import scores_of
from laddermill.queries.places import are_fields, expected_places, places_of
from laddermill.rating.disconnects import left_aside
from laddermill.rating.rules import FORFEIT_IT, Rules
from laddermill.replay.cursor import are_real
from laddermill.replay.view import LadderView
from laddermill.report.events import COLUMNS, Events
from laddermill.report.plan import People
from laddermill.report.scales import Scales, Steps

# A row names at most so many players of its match. Naming all would be quadratic in a large match.
# In a larger event it names only teammates, since the event's page has the rest.
MOST_NAMED = 40
# Another player in a match is coded as `CODES` times their number in the directory, plus `RELATIONS` if they
# left, plus one of the relations below. ASIDE is for a side that the match was rated without.
RELATIONS, CODES = 5, 10
BEATEN, DRAWN, LOST_TO, TEAMMATE, ASIDE = range(RELATIONS)
# What may move a rating between two matches, in the order in which `history` tells it.
BETWEEN_MATCHES = ("other_pools", "decay", "carry")
_NAMES_AT_ONCE = 1 << 21
# Columns that only `steps_after` reads. The page does not get them.
_STATE = ("time", "clock", "exact")
# Columns of mostly whole numbers that may be missing, which JSON writes as null.
_LOOSE = ("points", "against", "weight")
_ALWAYS = ("minute", *_LOOSE)
# A seat's columns in the list of the latest results.
_IN_RESULTS = ("player", "minute", "kind", "change", "left", "forfeit", "split", "place", "points", "against")


class Seats:
    """Turns played matches into a row for each seat.

    Once `tables` has had every match, `matches` counts each once, and `results` has each pool's latest.
    """

    def __init__(
        self,
        view: LadderView,
        people: People,
        scales: Scales,
        pages: Events,
        has_page: np.ndarray,
        results: int,
    ) -> None:
        self._view, self._people, self._has_page, self._results = view, people, has_page, results
        self._scales, self.matches, self._numbered = scales, 0, 0
        self._event_pages = pages
        self._latest: list[pa.Table] = []

    def tables(
        self, rules: Rules, batch: Matches, all_events: np.ndarray, played_in: np.ndarray
    ) -> Iterator[pa.Table]:
        """The rows of those who have a page. The arguments are those that a `Batcher` hands on."""
        self.matches += int(np.count_nonzero(are_real(batch) & (played_in == 0)))
        is_match, pools = are_real(batch), self._people.pool[batch.player[batch.offsets[:-1]]]
        is_late = np.zeros(len(batch), bool)
        is_late[is_match] = _are_latest(pools[is_match], self._results)
        rows = np.flatnonzero(is_late | are_fields(batch) | batch.any_seat(self._has_page[batch.player]))
        cost = batch.sizes[rows] * np.minimum(batch.sizes[rows], MOST_NAMED)
        for own in filter(
            len, np.split(rows, np.flatnonzero(np.diff(np.cumsum(cost) // _NAMES_AT_ONCE)) + 1)
        ):
            events = all_events[batch.seats_of(own)]
            yield self._of_batch(rules, batch.take(own), events, played_in[own], is_late[own])

    def _of_batch(
        self, rules: Rules, matches: Matches, events: np.ndarray, played_in: np.ndarray, is_late: np.ndarray
    ) -> pa.Table:
        match = np.repeat(np.arange(len(matches)), matches.sizes)
        is_match, is_event = are_real(matches), are_fields(matches)
        order = self._people.seat_order(matches, events["place"])
        table = self._table(rules, matches, events, match).append_column("played_in", [played_in[match]])
        table = self._with_events(table, matches, match, is_event)
        late = self._for_results(matches, events, order[is_late[match]], match)
        results = table.select([*_IN_RESULTS, "nth", "played_in"]).take(late)
        for name, values in (
            # Set ratings are no matches, and take no number.
            ("match", self._numbered + np.cumsum(is_match)[match[late]]),
            ("behind", _counted_within(match[late], run_starts(match[late], events["place"][late]))),
            # Numbered as listed, since the log's own order may reveal accounts.
            ("side", _counted_within(match[late], run_starts(match[late], matches.side[late]))),
            ("unnamed", (matches.sizes - np.bincount(match[late], minlength=len(matches)))[match[late]]),
        ):
            results = results.append_column(name, [values])
        if len(late):
            self._latest = [self._last_of_each_pool(pa.concat_tables([*self._latest, results]))]
        self._numbered += int(is_match.sum())
        seats = order[self._has_page[matches.player[order]]]
        others = self._others(matches, events, order, seats, match, is_event)
        unnamed = matches.sizes[match[seats]] - 1 - to_numpy(others.value_lengths())
        return table.take(seats).append_column("unnamed", [unnamed]).append_column("others", others)

    def _with_events(
        self, table: pa.Table, matches: Matches, match: np.ndarray, is_event: np.ndarray
    ) -> pa.Table:
        """Hand on the events' rows. Add each seat's event's number, `nth`, and its `line` in that table."""
        nth, line = np.zeros(len(matches), np.int32), np.zeros(len(match), np.int32)
        if is_event.any():
            firsts, places = matches.offsets[:-1][is_event], to_numpy(table["place"])
            pools = self._people.pool[matches.player[firsts]]
            nth[is_event] = self._event_pages.number(pools, to_numpy(table["minute"])[firsts])
            # Those who were not rated come last.
            seats = self._people.by_place(matches, np.where(places, places, places.max() + 1))[
                is_event[match]
            ]
            own = match[seats]
            line[seats] = np.arange(len(seats)) - run_heads(run_starts(own))
            rows = table.select([name for name in COLUMNS if name in table.column_names]).take(seats)
            follows = ~run_starts(own, matches.side[seats])
            rows = rows.append_column("nth", [nth[own]]).append_column("follows", [follows.astype(np.int8)])
            self._event_pages.add(rows)
        return table.append_column("nth", [nth[match]]).append_column("line", [line])

    @staticmethod
    def _for_results(
        matches: Matches, events: np.ndarray, seats: np.ndarray, match: np.ndarray
    ) -> np.ndarray:
        """Sort these seats, best side first. Of a large match, keep a few of each of the best sides."""
        seats = seats[np.lexsort((events["place"][seats], match[seats]))]
        own = match[seats]
        starts, sides = run_starts(own, matches.side[seats]), matches.side[matches.offsets[own + 1] - 1] + 1
        fits = np.arange(len(seats)) - run_heads(starts) < np.maximum(MOST_NAMED // sides, 1)
        fits &= _counted_within(own, starts) < MOST_NAMED
        return np.asarray(seats[fits | (matches.sizes[own] <= MOST_NAMED)])

    def _last_of_each_pool(self, results: pa.Table) -> pa.Table:
        starts = run_starts(to_numpy(results["match"]))
        pools = self._people.pool[to_numpy(results["player"])[starts]]
        return results.filter(_are_latest(pools, self._results)[np.cumsum(starts) - 1])

    def _others(
        self,
        matches: Matches,
        events: np.ndarray,
        order: np.ndarray,
        seats: np.ndarray,
        match: np.ndarray,
        is_event: np.ndarray,
    ) -> pa.Array:
        """For each of `seats`, the codes of those whom it names. `order` has all as the page lists them."""
        first, count = matches.offsets[match], matches.sizes[match]
        if (is_large := is_event[match] & (count > MOST_NAMED)).any():
            heads = run_heads(run_starts(match, matches.side[order]))
            first[order[is_large]] = heads[is_large]
            count[order[is_large]] = np.bincount(heads)[heads[is_large]]
        count = np.minimum(count[seats], MOST_NAMED)
        mine, others = np.repeat(seats, count), order[ranges(first[seats], count)]
        relation = DRAWN + np.sign(events["place"][mine] - events["place"][others])
        relation[matches.side[mine] == matches.side[others]] = TEAMMATE
        aside = left_aside(matches, events)
        relation[aside[others] & ~aside[mine]] = ASIDE
        codes = (
            CODES * self._people.number[matches.player[others]] + RELATIONS * matches.left[others] + relation
        )
        return pa.ListArray.from_arrays(offsets_of(others != mine)[offsets_of(count)], codes[others != mine])

    def _table(self, rules: Rules, matches: Matches, events: np.ndarray, match: np.ndarray) -> pa.Table:
        """A row for each seat. `match` is the match of each."""
        player, (scored, expected) = matches.player, scores_of(rules.system, matches, events)
        place, field, sharing = (each * are_fields(matches)[match] for each in places_of(matches, events))
        points = np.full(len(events), np.nan) if matches.score is None else matches.score
        first, last = matches.offsets[match], matches.offsets[match + 1] - 1
        rival = np.where(matches.side == 0, last, first)
        clock, is_set = matches.time[match], ~are_real(matches)[match]
        clock[is_set] = self._view.replay_input.set_ratings_at(matches, match[is_set])["idle_since"]
        has_bombs = (matches.left > 0) & rules.bombs.enabled
        before, after = events["rating_before"], events["rating_after"].copy()
        after_decay = before - events["carry_change"]
        before_decay = after_decay - events["decay_change"]
        ratings = before_decay - events["other_pools_change"], before_decay, after_decay, before, after
        steps = [self._scales.points(player, each) for each in ratings]
        deviation = events["deviation_after"] * rules.traits.points_per_deviation
        weight = np.ones(len(match)) if matches.weight is None else matches.weight[match]
        expected_place = np.nan_to_num(expected_places(expected, field))
        is_forfeit = matches.any_seat(matches.left > 0) & (rules.unfinished == FORFEIT_IT)
        return pa.table(
            {
                "player": player,
                "minute": self._scales.minutes(matches.time)[match],
                **dict(zip(_STATE, (matches.time[match], clock, after), strict=True)),
                "kind": events["kind"].copy(),
                "scored": _percent(scored),
                "expected": _percent(expected),
                # Changes are those of the rounded figures, as in `history`.
                **dict(zip((*BETWEEN_MATCHES, "change"), np.diff(steps, axis=0), strict=True)),
                "rating": steps[-1],
                "deviation": self._scales.points(player, deviation),
                "left": matches.left,
                "bombs": events["bombs"] * has_bombs,
                # The fewest bombs at which leaving costs points.
                "costly": (rules.bombs.threshold + 1) * has_bombs,
                "place": place,
                "field": field,
                "joint": (sharing > 1).astype(np.int8),
                "expected_place": (expected_place + 0.5).astype(np.int32),
                "performance": self._scales.points(player, events["performance"]),
                "large": (matches.sizes[match] > MOST_NAMED).astype(np.int8),
                "forfeit": is_forfeit[match].astype(np.int8),
                "split": matches.any_seat(left_aside(matches, events))[match].astype(np.int8),
                "points": points,
                "against": np.where(matches.side[last] == 1, points[rival], np.nan),
                "weight": np.where(weight == 1, np.nan, weight),
            }
        )

    def results(self) -> dict[int, dict[str, Any]]:
        """Each pool's latest results. A hidden player's row has only their place."""
        if not self._latest:
            return {}
        people, found = self._people, {}
        pools = people.pool[to_numpy(self._latest[0]["player"])]
        order = np.argsort(pools, kind="stable")
        rows, starts = Rows(self._latest[0].take(order)), np.flatnonzero(run_starts(pools[order]))
        is_shown = ~people.is_hidden[rows.player]
        rows.columns["change"] = rows.columns.get("change", 0) * is_shown
        rows.columns["who"] = people.number[rows.player]
        stops = np.append(starts[1:], len(order))
        for start, stop, piece in zip(starts, stops, rows.pieces(starts, stops), strict=True):
            found[pools[order[start]]] = {
                "rows": piece,
                "people": people.directory(rows.columns["who"][start:stop], self._has_page),
            }
        return found


class Rows:
    """A table of `Seats` as NumPy arrays, from which each player's rows can be cut quickly."""

    def __init__(self, table: pa.Table, steps: Steps | None = None) -> None:
        names = (name for name in table.column_names if name not in ("others", "key", *_STATE))
        self.all = {name: to_numpy(table[name]) for name in names}
        self.player = self.all.pop("player")
        self.columns = {name: values for name, values in self.all.items() if values.any() or name in _ALWAYS}
        for name in _LOOSE:
            if name in self.columns and np.isnan(self.columns[name]).all():
                del self.columns[name]
        self.steps = steps = steps or Steps(*np.zeros((4, 0), np.int64))
        self.columns["steps"] = np.bincount(steps.row, minlength=len(table))
        self.step_bounds = offsets_of(self.columns["steps"])
        self._away = np.column_stack(
            [steps.minute - self.all["minute"][steps.row], steps.rating, steps.cause]
        )
        self.bounds, self.others = np.zeros(len(table) + 1, int), np.zeros(0, int)
        if "others" in table.column_names:
            lists = one_array(table["others"])
            self.bounds, self.others = to_numpy(lists.offsets), to_numpy(lists.values)
        self.columns["count"] = np.diff(self.bounds)

    def others_between(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The others of all these spans of rows, end to end."""
        return np.asarray(self.others[ranges(self.bounds[starts], self.bounds[stops] - self.bounds[starts])])

    def pieces(self, starts: np.ndarray, stops: np.ndarray) -> list[dict[str, list[Any]]]:
        """For each of these spans of rows, its columns as lists, without any that is all zeros or missing."""
        counts, steps = stops - starts, self.step_bounds[stops] - self.step_bounds[starts]
        rows, bounds = ranges(starts, counts), offsets_of(counts)
        columns = {name: (values[rows], counts) for name, values in self.columns.items()}
        minutes = columns.pop("minute")[0]
        loose = {name: columns.pop(name)[0] for name in _LOOSE if name in columns}
        columns["others"] = self.others_between(starts, stops), self.bounds[stops] - self.bounds[starts]
        columns["away"] = self._away[ranges(self.step_bounds[starts], steps)].ravel(), 3 * steps
        pieces: list[dict[str, list[Any]]] = [{} for _ in starts]
        for name, (values, lengths) in columns.items():
            for piece, own in zip(pieces, split_list(values, lengths), strict=True):
                if any(own):
                    piece[name] = own
        for name, values in loose.items():
            is_whole = (np.abs(values) < 2**53) & (values == np.trunc(values))
            are_whole = np.logical_and.reduceat(is_whole, bounds[:-1])
            lists = split_list(values, counts)
            for span in np.flatnonzero(np.logical_or.reduceat(~np.isnan(values), bounds[:-1])).tolist():
                pieces[span][name] = list(map(int, lists[span])) if are_whole[span] else lists[span]
        gaps = np.diff(minutes, prepend=0)
        gaps[bounds[:-1]] = minutes[bounds[:-1]]
        for piece, own in zip(pieces, split_list(gaps, counts), strict=True):
            piece["minute"] = own
        return pieces


def split_list(values: np.ndarray, lengths: np.ndarray) -> list[list[Any]]:
    """The values as lists of these lengths. A short list is cut much faster from a list than an array."""
    whole, bounds = values.tolist(), itertools.accumulate(lengths.tolist(), initial=0)
    return [whole[start:stop] for start, stop in itertools.pairwise(bounds)]


def _counted_within(match: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Numbers from 0 in each match, which go up at each of `starts`."""
    counts = np.cumsum(starts)
    return np.asarray(counts - counts[run_heads(run_starts(match))])


def _percent(shares: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(100 * np.nan_to_num(shares)), np.int8)


def _are_latest(pools: np.ndarray, count: int) -> np.ndarray:
    """For each match's pool, whether the match is one of the last `count` of that pool."""
    order = np.argsort(pools, kind="stable")[::-1]
    is_late = np.empty(len(pools), bool)
    is_late[order] = np.arange(len(pools)) - run_heads(run_starts(pools[order])) < count
    return is_late
