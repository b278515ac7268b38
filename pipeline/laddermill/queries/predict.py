"""Predictions from a ladder: of one player against another, and of a file of fixtures."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pyarrow as pa

from laddermill.errors import DataError, UsageError, warn
from laddermill.ingest.feed import Logs, check_bad_rows, check_not_empty, find_logs, read_feed
from laddermill.ingest.reader import ReadOptions
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import HOME, Matches
from laddermill.model.roster import Roster
from laddermill.model.settings import Given, without
from laddermill.model.spellings import near_misses
from laddermill.queries.annotated import Annotations, numbered
from laddermill.queries.predictions import seat_figures, side_figures
from laddermill.queries.standings import nullable
from laddermill.rating.draws import DrawRates, chances
from laddermill.rating.state import EVENT, VOID
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView
from laddermill.runtime.spool import Spool
from laddermill.runtime.workers import local_runtime, read_ahead
from laddermill.stops.gate import Stop, pass_gate
from laddermill.text import listed, quoted


def predict(
    view: LadderView, name_a: str, name_b: str, as_of: Day | None, pool: str | None, neutral: bool
) -> pa.Table:
    """A row for each pool that both are in. Whoever had not played by that day has their starting values."""
    index, day = view.index, view.day(as_of)
    a, b = (np.flatnonzero(view.labels.find(name, pool)) for name in (name_a, name_b))
    pools, in_a, in_b = np.intersect1d(index.pool[a], index.pool[b], return_indices=True)
    if not len(pools):
        raise DataError(
            f"{quoted(name_a)} and {quoted(name_b)} share no pool, so their ratings cannot be compared."
        )
    players = np.stack([a[in_a], b[in_b]], axis=1).astype(np.int32)
    states = view.states_on(day)
    idle = view.after_idle(states, day)
    events = np.zeros(players.size, EVENT)
    events["kind"], events["games_before"] = VOID, states["games"][players.ravel()]
    events["rating_before"], events["deviation_before"] = (
        idle.rating[players.ravel()],
        idle.deviation[players.ravel()],
    )
    duels = duels_of(players, at_home=not neutral)
    columns = {"as_of": pa.repeat(day, len(pools)), "pool": index.pools.take(pools)}
    for side, letter in enumerate("ab"):
        columns[f"player_{letter}"] = index.names.take(players[:, side].copy())
    for name, values in (("rating", idle.rating), ("deviation", idle.deviation)):
        columns |= {
            f"{name}_{letter}": nullable(values[players[:, side]]) for side, letter in enumerate("ab")
        }
    draws, (expected, draw_rate) = draws_until(view, day, states), np.empty((2, len(pools)))
    for book, own, rows, seats in view.pool_rules.parts(duels):
        system = book.at(view.calendar.end_of(day)).rules.system
        figures = side_figures(own, seat_figures(system, own, events[seats], index.pool, draws))
        expected[rows], draw_rate[rows] = figures["expected"], figures["draw_rate"]
    columns["expected"] = expected
    table = view.labels.with_names(view.labels.with_names(pa.table(columns), "player_a"), "player_b")
    for name, chance in chances(expected, draw_rate).items():
        table = table.append_column(name, [chance])
    return table.sort_by("pool")


def duels_of(players: np.ndarray, at_home: bool) -> Matches:
    """An unplayed match for each pair."""
    count = len(players)
    return Matches(
        time=np.zeros(count, np.int64),
        arrival=np.arange(count),
        flags=np.full(count, HOME * at_home, np.uint8),
        offsets=np.arange(0, 2 * count + 1, 2, dtype=np.int32),
        player=players.ravel(),
        side=np.tile(np.arange(2, dtype=np.int16), count),
        place=np.zeros(2 * count, np.int16),
        left=np.zeros(2 * count, np.uint8),
    )


def draws_until(view: LadderView, day: dt.date, states: np.ndarray) -> DrawRates:
    """This takes a replay from the start, unless there has been no draw."""
    draws, end = DrawRates(len(view.index.pools)), view.calendar.end_of(day)
    if states["draws"].any():
        cursor = Cursor(view.replay_input, view.replay_input.first_states(), NEVER, end)
        for rules, matches, events in read_ahead(cursor.parts_to(end, lambda m: m.arrival >= 0)):
            seat_figures(rules.system, matches, events, view.index.pool, draws)
    return draws


def predict_fixtures(
    view: LadderView,
    logs: Logs,
    as_of: Day | None,
    pool: str | None,
    neutral: bool,
    accept: frozenset[str] = frozenset(),
) -> pa.Table:
    """Each is predicted from the ladder alone, on its own date or the ladder's, whichever is later."""
    day, spool, roster = view.day(as_of), Spool(None), view.reader.roster()
    # What picks the rows of the ladder's own source does not apply to this file.
    fixed: Given = {"date": day, "on_bad_rows": "fail", "sheet": None}
    fixed |= {table: {} for table in ("only", "skip", "weights", "leavers")}
    log, sources = view.settings.log._replace(**fixed), (without(own, fixed) for own in view.settings.sources)
    settings = view.settings._replace(log=log, sources=tuple(sources))
    files, own_roster = numbered(find_logs(logs, settings, spool)), Roster()
    with local_runtime() as runtime:
        how = ReadOptions(log, settings.timezone, runtime.sizes, spool, are_fixtures=True)
        feed = read_feed(files, how, own_roster, view.reader.version.day_first, runtime)
    check_bad_rows(feed, settings)
    check_not_empty(feed, is_all_there_is=True)
    players = own_roster.to_arrow()
    pairs = zip(feed.files, feed.logs, strict=True)
    if not all(
        "pool" in each.layout.columns or (log.under(file.source).pool and not pool) for file, each in pairs
    ):
        pools = np.unique(view.index.pool[view.index.in_pool(pool)])
        if len(pools) > 1:
            raise UsageError(
                "The ladder has several pools. Give the fixtures a pool column, or choose with --pool."
            )
        players = players.set_column(0, "pool", pa.repeat(view.index.pools[pools[0]], len(players)))
    codes, known = roster.add(players), len(view.index)
    view = LadderView(view.reader, roster)
    stops = [Stop("columns", other.cause) for other in feed.no_logs]
    for named, like in near_misses(view.index.names[known:], view.index.names[:known]):
        cause = f"The fixtures have {quoted(named)}, who would be a newcomer and not {quoted(like)}."
        stops.append(Stop("names", cause, "If that player is meant, spell the name as the logs do."))
    pass_gate(stops, accept)
    if newcomers := view.index.names[known:].to_pylist():
        warn(f"The ladder does not know {listed(newcomers)}. They are predicted as newcomers.")

    batches = [
        replace(batch, player=codes[own[batch.player]], ids=None)
        for each, own in zip(feed.logs, feed.codes, strict=True)
        for batch in (Matches.from_arrow(spooled.load()) for _, spooled in each.batches)
    ]
    fixtures, cursor = Matches.concat(batches), view.cursor(view.calendar.end_of(day))
    flags = fixtures.flags & ~np.uint8(HOME if neutral else 0)
    fixtures = replace(fixtures, time=np.maximum(fixtures.time, cursor.time), flags=flags)
    draws, annotated = (
        draws_until(view, day, cursor.states),
        Annotations(feed.logs, spool, runtime.sizes, has_after=False),
    )
    for rules, matches, events in cursor.look_ahead(
        replace(view.replay_input, banned=None).prepared(fixtures.sorted())
    ):
        annotated.add(matches, seat_figures(rules.system, matches, events, view.index.pool, draws))
    return pa.concat_tables(annotated.tables(feed.files, log))
