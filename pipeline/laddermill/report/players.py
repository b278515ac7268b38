"""The players' pages, and the list in which players find themselves."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.base.arrays import narrowed, ranges, run_heads, run_starts, sorted_distinct, to_numpy
from laddermill.model.calendar import NEVER
from laddermill.queries.leaderboard import next_decay
from laddermill.queries.standings import own_filters, unranked_because
from laddermill.rating.state import RATED
from laddermill.replay.view import LadderView
from laddermill.report.matches import BETWEEN_MATCHES, CODES, RELATIONS, TEAMMATE, Rows, split_list
from laddermill.report.plan import MINUTES_A_DAY, Encoded, People, Plan, as_lists
from laddermill.report.scales import Scales, steps_after
from laddermill.report.standings import RECORD, Part, Standings

# A player's matches come in parts of about so many rows and names.
_COST_PER_PART = 3000
_RIVALS = 8
_COUNTERS = (*RECORD, "disconnects", "bombs")
# A chart loads no more parts than this. For a longer span it draws an outline, of at most so many points.
_MOST_PARTS, _OUTLINE = 3, 1000


class Pages:
    def __init__(
        self, view: LadderView, people: People, scales: Scales, plan: Plan, standings: Standings
    ) -> None:
        self._people, self._plan, self._players = people, plan, standings.today[0]
        self._seasons, self._column = standings.seasons, standings.column
        self._view, self._scales = view, scales
        players, table = standings.today
        self._row = np.zeros(len(people.pool), int)
        self._row[players] = np.arange(len(players))
        idle = view.after_idle(standings.states, view.as_of)
        states = {
            name: standings.states[name][players] for name in (*_COUNTERS, "rating", "peak", "last_played")
        }
        deviation, rank = idle.deviation[players], to_numpy(table["rank"].fill_null(0)).copy()
        reasons: dict[str, int] = {}
        # One rulebook at a time, so that the reason shown for a player does not depend on other pools.
        for _, rows in view.pool_rules.groups(players):
            games, last_played = states["games"][rows], states["last_played"][rows]
            own = unranked_because(
                view, players[rows], view.as_of, own_filters, games, deviation[rows], last_played
            )
            numbers = [-1 - reasons.setdefault(reason, len(reasons)) for reason in own]
            rank[rows] = np.select(list(own.values()), numbers, rank[rows]) if own else rank[rows]
        self.reasons = list(reasons)
        before_decay = states["rating"] + idle.elsewhere[players]
        steps = [
            scales.points(players, each)
            for each in (states["rating"], before_decay, idle.after_decay[players], idle.rating[players])
        ]
        now = view.calendar.end_of(view.as_of)
        falls, fallen = (each[players] for each in next_decay(view, standings.states, now))
        falls_at = scales.minutes(np.where(falls == NEVER, now, falls))
        costly = view.pool_rules.values(
            now, lambda era: (era.rules.bombs.threshold + 1) * era.rules.bombs.enabled, players
        )
        strength = idle.rating[players] + scales.drift_taken(standings.states, players)
        self._facts = {
            # For a player without a rank, -1 less the index of the reason in `reasons`.
            "rank": rank,
            "rating": steps[-1],
            "merit": scales.merit(view.as_of, players, table),
            **scales.figures(view.as_of, standings.states, players, table),
            "peak": scales.points(players, states["peak"]),
            **{name: states[name] for name in _COUNTERS},
            "costly": np.broadcast_to(costly, len(players)),
            "next_decay": np.stack([falls_at, scales.points(players, fallen)], axis=1)
            * (falls != NEVER)[:, None],
            "before_next_decay": scales.points(
                players, fallen + scales.coming_decay(standings.states, players, falls)
            ),
            # Since the last match.
            **dict(zip(BETWEEN_MATCHES, np.diff(steps, axis=0), strict=True)),
            # For the odds.
            "exact": np.stack([strength, np.nan_to_num(deviation)], axis=1).round(4),
        }
        for name, values in self._facts.items():
            self._facts[name] = narrowed(values)

    def search(self) -> dict[str, Any]:
        rows = np.flatnonzero(self._plan.in_tables[self._players])
        people, players = self._people, self._players[rows]
        return people.listed(players) | as_lists(
            {"pool": people.pool[players]}
            | {name: self._facts[name][rows] for name in ("rank", "rating", "provisional")}
            | {"no_page": 1 * ~self._plan.has_page[players]}
        )

    def parts(self, groups: Iterable[pa.Table], shards: int) -> Iterator[Part]:
        """The parts with the players' pages. Each of `groups` has all rows of some shards, given by `key`."""
        empty = set(range(shards))
        for table in map(self._by_player, filter(None, groups)):
            empty -= set(sorted_distinct(to_numpy(table["key"])).tolist())
            yield from self._of_group(table)
        for shard in sorted(empty):
            yield f"players-{shard}", {"pages": []}

    def _by_player(self, table: pa.Table) -> pa.Table:
        numbers = self._people.number[to_numpy(table["player"])]
        return table.take(np.lexsort((numbers, to_numpy(table["key"]))))

    def _of_group(self, table: pa.Table) -> Iterator[Part]:
        rows, keys = Rows(table, steps_after(self._view, self._scales, table)), to_numpy(table["key"])
        bounds = np.append(np.flatnonzero(run_starts(rows.player)), len(table))
        starts, stops = bounds[:-1], bounds[1:]
        for own in np.split(np.arange(len(starts)), np.flatnonzero(run_starts(keys[starts]))[1:]):
            yield from self._of_shard(keys[starts[own[0]]], rows, starts[own], stops[own])

    def _of_shard(self, shard: int, rows: Rows, starts: np.ndarray, stops: np.ndarray) -> Iterator[Part]:
        """The pages of the players who have these spans of rows, after the parts of their earlier matches."""
        people, players = self._people, rows.player[starts]
        kept = np.maximum(starts, stops - (self._plan.most_matches or stops))
        firsts, part_counts = _part_starts(rows, kept, stops)
        lasts = np.cumsum(part_counts) - 1
        owner = np.repeat(np.arange(len(players)), part_counts)
        for part in np.flatnonzero(owner[:-1] == owner[1:]).tolist():
            span, number = (firsts[[part]], firsts[[part + 1]]), part - np.searchsorted(owner, owner[part])
            named = self._directory(rows.others_between(*span) // CODES)
            name = f"matches-{people.number[players[owner[part]]]}-{number}"
            yield name, {"rows": rows.pieces(*span)[0], "people": named}

        (rivals, rival_counts), minutes = _rivals(rows, starts, stops), rows.columns["minute"]
        seasons = self._seasons[:, self._column[players]].swapaxes(0, 1).tolist()
        own = self._row[players]
        columns = {
            "number": people.number[players].tolist(),
            "id": people.ids(players).tolist(),
            "name": people.names(players).tolist(),
            "pool": people.pool[players].tolist(),
            "seasons": [[[number, *row] for number, row in enumerate(each) if row[2]] for each in seasons],
            "rivals": split_list(rivals, rival_counts),
            "first_minute": minutes[starts].tolist(),
            "part_starts": split_list(minutes[firsts], part_counts),
            "large": np.add.reduceat(rows.all["large"][starts[0] : stops[-1]], starts - starts[0]).tolist(),
            "left_out": (kept - starts).tolist(),
            **{name: values[own].tolist() for name, values in self._facts.items()},
            "latest": rows.pieces(firsts[lasts], stops),
        }
        pages = [dict(zip(columns, page, strict=True)) for page in zip(*columns.values(), strict=True)]
        for page in np.flatnonzero((kept > starts) | (part_counts > _MOST_PARTS)).tolist():
            most = min(max((stops[page] - kept[page]) // 2, 12), _OUTLINE)
            pages[page]["outline"] = _outline(rows, starts[page], stops[page], most)
        numbers = np.append(rows.others_between(firsts[lasts], stops) // CODES, rivals[:, 0])
        yield f"players-{shard}", {"pages": pages, "people": self._directory(numbers)}

    def _directory(self, numbers: np.ndarray) -> msgspec.Raw:
        return self._entries.joined(sorted_distinct(numbers[numbers > 0]) - 1, b"{%s}")

    @functools.cached_property
    def _entries(self) -> Encoded:
        """Everyone's entry in a directory, by number."""
        numbers = 1 + np.arange(self._people.number.max(initial=0))
        pieces = (self._people.directory(each, self._plan.has_page) for each in np.array_split(numbers, 20))
        entries = itertools.chain.from_iterable(piece.items() for piece in pieces)
        return Encoded(b'"%d":%s' % (key, msgspec.json.encode(entry)) for key, entry in entries)


def _part_starts(rows: Rows, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut each span of rows into parts, from its end: the parts' first rows, and how many each span has."""
    own, owner = ranges(starts, stops - starts), np.repeat(np.arange(len(starts)), stops - starts)
    before, at_end = (each + rows.bounds[each] + rows.step_bounds[each] for each in (own, stops))
    is_first = run_starts(owner, (before - at_end[owner]) // _COST_PER_PART)
    return own[is_first], np.bincount(owner[is_first])


def _outline(rows: Rows, start: int, stop: int, most: int) -> list[list[int]]:
    """The minute, rating and deviation at the end of up to `most` days. Idle days have no deviation."""
    steps, own = rows.steps, slice(rows.step_bounds[start], rows.step_bounds[stop])
    played = np.column_stack([rows.all[name][start:stop] for name in ("minute", "rating", "deviation")])
    away = np.column_stack([steps.minute[own], steps.rating[own], 0 * steps.row[own]])
    stops = np.insert(played, steps.row[own] + 1 - start, away, axis=0)
    stops = stops[np.roll(run_starts(stops[:, 0] // MINUTES_A_DAY), -1)]
    return list(stops[np.linspace(0, len(stops) - 1, min(most, len(stops))).round().astype(int)].tolist())


def _rivals(rows: Rows, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The most frequent opponents in rated matches of each of these adjacent spans, and how many each has.

    An opponent's row has their number, and the wins, draws and losses. A large match names only some of its
    players, so it counts for none of them.
    """
    own, others = slice(starts[0], stops[-1]), rows.others_between(starts, stops)
    counts = (rows.all["kind"][own] == RATED) & (rows.all["large"][own] == 0)
    is_rival = np.repeat(counts, rows.columns["count"][own])
    is_rival &= (others % RELATIONS < TEAMMATE) & (others >= CODES)
    owner = np.repeat(np.arange(len(starts)), rows.bounds[stops] - rows.bounds[starts])[is_rival]
    others, limit = others[is_rival], others.max(initial=0) + 1
    pairs, which = np.unique(owner * limit + others // CODES, return_inverse=True)
    records = np.bincount(3 * which + others % RELATIONS, minlength=3 * len(pairs)).reshape(-1, 3)
    owner, numbers = np.divmod(pairs, limit)
    most = np.lexsort((-np.bincount(which), owner))
    most = most[np.arange(len(most)) - run_heads(run_starts(owner)) < _RIVALS]
    return np.column_stack([numbers[most], records[most]]), np.bincount(owner[most], minlength=len(starts))
