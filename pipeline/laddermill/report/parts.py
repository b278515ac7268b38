"""All that the page shows, as named parts. A site has a file for each, and the single file has them all."""

import itertools
from collections.abc import Iterator

import numpy as np

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.base.spool import Spooled, temporary_spool
from laddermill.base.text import plain
from laddermill.base.workers import Runtime
from laddermill.model.matches import Matches
from laddermill.queries.predict import seat_figures
from laddermill.rating.forecast import DrawRates
from laddermill.rating.rules import Rules
from laddermill.replay.view import LadderView
from laddermill.report.matches import MOST_NAMED, Seats
from laddermill.report.people import People
from laddermill.report.plan import Room, make_plan
from laddermill.report.players import Pages
from laddermill.report.relay import Relay
from laddermill.report.scales import FINE, Scales
from laddermill.report.standings import ROWS_PER_PART, Part, Standings, histogram

_RESULTS = 300
_ROWS_PER_SHARD = 1200


def parts_of(view: LadderView, room: Room, top: int | None, runtime: Runtime) -> Iterator[Part]:
    people, scales = People(view), Scales(view)
    plan = make_plan(view, people, room, top)
    standings = Standings(view, people, scales, plan)
    count, shown_pools = int(plan.has_page.sum()), len(np.unique(people.pool[plan.in_tables]))
    results = int(np.clip(room.match_rows / 20 / max(shown_pools, 1), 5, _RESULTS))
    seats, draws = Seats(view, people, scales, plan.has_page, results), DrawRates(len(view.index.pools))
    shards = int(np.clip((plan.match_rows + count * 15) // _ROWS_PER_SHARD, 1, max(count, 1)))
    shard = people.shards(shards).astype(np.uint64)
    with temporary_spool(runtime) as spool:
        waiting: list[Spooled] = []
        sizes: list[int] = []

        def take(rules: Rules, matches: Matches, events: np.ndarray) -> None:
            for table in seats.tables(rules, matches, events):
                waiting.append(spool.put(table.append_column("key", [shard[to_numpy(table["player"])]])))
                sizes.append(len(table))
            if len(played := np.flatnonzero(matches.arrival >= 0)) < len(matches):  # The rest set ratings.
                matches, events = matches.take(played), events[matches.seats_of(played)]
            if len(played):
                seat_figures(rules.system, matches, events, people.pool, draws)

        yield from standings.parts(Relay(view.pool_rules, take))
        pages = Pages(view, people, scales, plan, standings)
        yield from pages.parts(
            spool.partition(map(Spooled.collect, waiting), sum(sizes), runtime.sizes.working_rows), shards
        )
    yield "search", pages.search()
    yield "aliases", people.former_ids(view, plan.has_page)

    players, table = standings.today
    latest, draw_rates = seats.results(), draws.latest()
    ratings, is_ranked = to_numpy(table["rating"]), to_numpy(table["rank"].is_valid())
    pools = []
    for start, stop in itertools.pairwise([*np.flatnonzero(run_starts(people.pool[players])), len(players)]):
        if (pool := int(people.pool[players[start]])) in standings.extents:
            pools.append(
                {
                    "number": pool,
                    "name": plain(view.index.pools[pool].as_py()),
                    "players": int((~people.is_hidden[players[start:stop]]).sum()),
                    **scales.of_pool(pool),
                }
            )
            yield f"results-{pool}", latest.get(pool)
            yield (
                f"pool-{pool}",
                {
                    "extents": standings.extents[pool],
                    "podiums": standings.podiums[pool],
                    "histogram": histogram(ratings[start:stop][is_ranked[start:stop]]),
                    "draw_rate": float(draw_rates[pool]),
                },
            )
    paged = plan.has_page[players]
    yield from scales.odds(players[paged], table.filter(paged))
    closed = view.schedule.closed_day
    yield (
        "ladder",
        {
            "as_of": view.as_of,
            "matches": seats.matches,
            "pools": pools,
            "days": plan.days,
            "starts_empty": standings.starts_empty,
            "snapshots": plan.snapshots,
            "previous": plan.previous,
            "seasons": [
                {"name": name, "label": plain(name), "eve": eve, "end": end}
                for name, (eve, end) in plan.seasons.items()
            ],
            "closed": closed,
            "reasons": pages.reasons,
            "top": top,
            "left_out": plan.left_out,
            "tiers": scales.tiers,
            "fine": FINE,
            "shards": shards,
            "rows_per_part": ROWS_PER_PART,
            "most_named": MOST_NAMED,
        },
    )
