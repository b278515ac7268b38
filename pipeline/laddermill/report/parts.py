"""All that the page shows, as named parts. A site has a file for each, and the single file has them all."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.queries.predict import draws_until, duels_of
from laddermill.rating.forecast import expectations
from laddermill.rating.state import EVENT
from laddermill.replay.view import LadderView
from laddermill.report.matches import MOST_NAMED, Seats
from laddermill.report.people import FINE, People
from laddermill.report.plan import Room, make_plan
from laddermill.report.players import Pages
from laddermill.report.standings import ROWS_PER_PART, Part, Standings, histogram
from laddermill.runtime.arrays import run_starts, to_numpy
from laddermill.runtime.spool import Spooled, temporary_spool
from laddermill.runtime.workers import Runtime
from laddermill.text import plain

_RESULTS = 300
_ROWS_PER_SHARD = 1200
_ODDS_LEADS, _ODDS_DEVIATIONS = 81, 33


def parts_of(view: LadderView, room: Room, top: int | None, runtime: Runtime) -> Iterator[Part]:
    people = People(view)
    plan = make_plan(view, people, room, top)
    standings = Standings(view, people, plan)
    yield from standings.parts()

    pages, count = Pages(view, people, plan, standings), int(plan.has_page.sum())
    results = int(np.clip(room.match_rows / 20 / max(len(standings.extents), 1), 5, _RESULTS))
    seats = Seats(view, people, plan.has_page, results)
    shards = int(
        np.clip((plan.match_rows + count * (10 + len(plan.days) // 4)) // _ROWS_PER_SHARD, 1, max(count, 1))
    )
    shard = people.shards(shards).astype(np.uint64)
    with temporary_spool(runtime) as spool:
        waiting, rows = [], 0
        for table in seats.tables():
            waiting.append(spool.put(table.append_column("key", [shard[to_numpy(table["player"])]])))
            rows += len(table)
        yield from pages.parts(
            spool.partition(map(Spooled.collect, waiting), rows, runtime.sizes.working_rows), shards
        )
    yield "search", pages.search()

    players, table = standings.today
    latest, draw_rates = seats.results(), draws_until(view, view.as_of, standings.states).latest()
    ratings, is_ranked = to_numpy(table["rating"]), to_numpy(table["rank"].is_valid())
    pools = []
    for start, stop in itertools.pairwise([*np.flatnonzero(run_starts(people.pool[players])), len(players)]):
        if (pool := int(people.pool[players[start]])) in standings.extents:
            pools.append([pool, plain(view.index.pools[pool].as_py())])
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
    yield "odds", _odds(view, table.filter(~people.is_hidden[players]))
    closed = view.schedule.closed_day
    yield (
        "ladder",
        {
            "as_of": view.as_of,
            "system": view.settings.system,
            "matches": seats.matches,
            "pools": pools,
            "days": plan.days,
            "snapshots": plan.snapshots,
            "previous": plan.previous,
            "seasons": [
                {"name": name, "label": plain(name), "end": end} for name, end in plan.seasons.items()
            ],
            "closed": closed,
            "reasons": pages.reasons,
            "top": top,
            "left_out": plan.left_out,
            "decimals": people.decimals,
            "fine": FINE,
            "shards": shards,
            "rows_per_part": ROWS_PER_PART,
            "most_named": MOST_NAMED,
        },
    )


def _odds(view: LadderView, standings: pa.Table) -> dict[str, Any]:
    """The log odds of a duel on neutral ground, on a grid of leads and of two players' joint deviations.

    Any two may be compared, so the page reads between these points, and needs no system's formula.
    """
    ratings, deviations = (np.nan_to_num(to_numpy(standings[name])) for name in ("rating", "deviation"))
    leads = (np.ptp(ratings) + 1 if len(ratings) else 1) * np.linspace(0, 1, _ODDS_LEADS) ** 2
    joint = np.linspace(0, 1.5 * deviations.max(initial=1), _ODDS_DEVIATIONS)
    events = np.zeros((len(joint), len(leads), 2), EVENT)
    events["rating_before"] = view.schedule.general.eras[0].rules.traits.centre + np.outer(leads, [0.5, -0.5])
    events["deviation_before"], events["games_before"] = joint[:, None, None] / np.sqrt(2), 1
    duels = duels_of(np.zeros((events.size // 2, 2), np.int32), at_home=False)
    expected = expectations(
        view.schedule.general.at(view.calendar.end_of(view.as_of)).rules.system, duels, events.ravel()
    )[1][::2].clip(max=1 - 1e-9)
    log_odds = np.log(expected / (1 - expected)).reshape(len(joint), -1).round(4)
    return {"leads": leads.tolist(), "deviations": joint.tolist(), "log_odds": log_odds.tolist()}
