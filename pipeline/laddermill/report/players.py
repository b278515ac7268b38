"""The players' pages, and the list in which players find themselves."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.model.calendar import NEVER, SECOND
from laddermill.queries.leaderboard import next_decay
from laddermill.queries.standings import own_filters, unranked_because
from laddermill.rating.state import RATED
from laddermill.replay.view import LadderView
from laddermill.report.matches import BETWEEN_MATCHES, CODES, RELATIONS, TEAMMATE, Rows
from laddermill.report.plan import MINUTES_A_DAY, People, Plan, as_lists
from laddermill.report.scales import Scales, steps_after
from laddermill.report.standings import RECORD, Part, Standings

# A player's matches come in parts of about so many rows and names.
_COST_PER_PART = 3000
_RIVALS = 8
# A chart loads no more parts than this. For a longer span it draws an outline, of at most so many points.
_MOST_PARTS, _OUTLINE = 3, 1000


class Pages:
    def __init__(
        self, view: LadderView, people: People, scales: Scales, plan: Plan, standings: Standings
    ) -> None:
        self._people, self._plan, self._standings = people, plan, standings
        self._view, self._scales = view, scales
        players, table = standings.today
        self._row = np.zeros(len(people.pool), int)
        self._row[players] = np.arange(len(players))
        states, idle = standings.states[players], view.after_idle(standings.states, view.as_of)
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
        falls_at = view.calendar.local_times(np.where(falls == NEVER, now, falls)) // (60 * SECOND)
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
            **{name: states[name] for name in (*RECORD, "disconnects", "bombs")},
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

    def search(self) -> dict[str, list[Any]]:
        people, players = self._people, self._standings.today[0]
        rows = np.flatnonzero(self._plan.in_tables[players])
        players = players[rows]
        columns = {"id": people.ids[players], "name": people.names[players], "pool": people.pool[players]}
        return as_lists(
            columns
            | {name: self._facts[name][rows] for name in ("rank", "rating", "provisional")}
            | {"no_page": 1 * ~self._plan.has_page[players]}
        )

    def parts(self, groups: Iterable[pa.Table], shards: int) -> Iterator[Part]:
        """The parts with the players' pages. Each of `groups` has all rows of some shards, given by `key`."""
        empty = set(range(shards))
        for table in filter(None, groups):
            numbers = self._people.number[to_numpy(table["player"])]
            table = table.take(np.lexsort((numbers, to_numpy(table["key"]))))
            rows, keys = Rows(table, steps_after(self._view, self._scales, table)), to_numpy(table["key"])
            starts = np.flatnonzero(run_starts(rows.player))
            spans = zip(
                keys[starts].tolist(), starts.tolist(), [*starts[1:].tolist(), len(table)], strict=True
            )
            for shard, group in itertools.groupby(spans, lambda span: span[0]):
                pages, named, own_spans = [], [], list(group)
                own = self._row[rows.player[[start for _, start, _ in own_spans]]]
                facts = zip(*(values[own].tolist() for values in self._facts.values()), strict=True)
                for (_, start, stop), own_facts in zip(own_spans, facts, strict=True):
                    page, (*earlier, (first, _)) = self._page(rows, start, stop)
                    for number, span in enumerate(earlier):
                        people = self._directory([rows.others_between(*span)])
                        part = {"rows": rows.between(*span), "people": people}
                        yield f"matches-{page['number']}-{number}", part
                    page.update(zip(self._facts, own_facts, strict=True))
                    pages.append(page | {"latest": rows.between(first, stop)})
                    named.append(rows.others_between(first, stop))
                    named.append(CODES * np.array([rival[0] for rival in page["rivals"]], int))
                yield f"players-{shard}", {"pages": pages, "people": self._directory(named)}
                empty.remove(shard)
        for shard in sorted(empty):
            yield f"players-{shard}", {"pages": []}

    def _directory(self, others: list[np.ndarray]) -> dict[int, Any]:
        return self._people.directory(np.concatenate(others) // CODES, self._plan.has_page)

    def _page(self, rows: Rows, start: int, stop: int) -> tuple[dict[str, Any], list[tuple[int, int]]]:
        """A player's page without its facts and matches, and the rows of each part of the matches."""
        people, standings, player = self._people, self._standings, int(rows.player[start])
        kept = max(start, stop - (self._plan.most_matches or stop))
        cost = np.arange(kept - stop, 0) + rows.bounds[kept:stop] - rows.bounds[stop]
        cost += rows.step_bounds[kept:stop] - rows.step_bounds[stop]
        firsts = kept + np.flatnonzero(run_starts(cost // _COST_PER_PART))
        seasons, minutes = standings.seasons[:, standings.column[player]], rows.columns["minute"]
        page = {
            "number": int(people.number[player]),
            "id": people.ids[player],
            "name": people.names[player],
            "pool": int(people.pool[player]),
            "seasons": [[number, *row] for number, row in enumerate(seasons.tolist()) if row[2]],
            "rivals": _rivals(rows, start, stop),
            "first_minute": int(minutes[start]),
            "part_starts": minutes[firsts].tolist(),
            "large": int(np.count_nonzero(rows.all["large"][start:stop])),
            "left_out": kept - start,
        }
        if kept > start or len(firsts) > _MOST_PARTS:
            page["outline"] = _outline(rows, start, stop, min(max((stop - kept) // 2, 12), _OUTLINE))
        return page, list(itertools.pairwise([*firsts.tolist(), stop]))


def _outline(rows: Rows, start: int, stop: int, most: int) -> list[list[int]]:
    """The minute, rating and deviation at the end of up to `most` days. Idle days have no deviation."""
    steps, own = rows.steps, slice(rows.step_bounds[start], rows.step_bounds[stop])
    played = np.column_stack([rows.all[name][start:stop] for name in ("minute", "rating", "deviation")])
    away = np.column_stack([steps.minute[own], steps.rating[own], 0 * steps.row[own]])
    stops = np.insert(played, steps.row[own] + 1 - start, away, axis=0)
    stops = stops[np.roll(run_starts(stops[:, 0] // MINUTES_A_DAY), -1)]
    return list(stops[np.linspace(0, len(stops) - 1, min(most, len(stops))).round().astype(int)].tolist())


def _rivals(rows: Rows, start: int, stop: int) -> list[list[int]]:
    """The most frequent opponents in rated matches: their numbers, and the wins, draws and losses.

    A large match names only some of its players, so it counts for none of them.
    """
    if rows.bounds[start] == rows.bounds[stop]:
        return []
    counts = (rows.all["kind"][start:stop] == RATED) & (rows.all["large"][start:stop] == 0)
    is_rated = np.repeat(counts, rows.columns["count"][start:stop])
    others = rows.others_between(start, stop)
    others = others[is_rated & (others % RELATIONS < TEAMMATE) & (others >= CODES)]
    numbers, which = np.unique(others // CODES, return_inverse=True)
    records = np.bincount(3 * which + others % RELATIONS, minlength=3 * len(numbers)).reshape(-1, 3)
    most = np.argsort(-records.sum(axis=1), kind="stable")[:_RIVALS]
    return list(np.column_stack([numbers[most], records[most]]).tolist())
