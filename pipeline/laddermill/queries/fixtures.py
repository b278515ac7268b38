"""A file of matches to come: read against a ladder, and predicted from it."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import UsageError
from laddermill.base.spool import Spool
from laddermill.base.workers import local_runtime
from laddermill.model.calendar import Day
from laddermill.model.matches import HOME, Matches
from laddermill.model.roster import Roster
from laddermill.model.settings import Given, without
from laddermill.parse.feed import Feed, Logs, check_bad_rows, check_not_empty, find_logs, read_feed
from laddermill.parse.reader import ReadOptions
from laddermill.queries.annotated import Annotations, numbered
from laddermill.queries.predict import draws_until
from laddermill.queries.predictions import seat_figures
from laddermill.replay.display_names import DisplayNames
from laddermill.replay.view import LadderView


@dataclass(frozen=True)
class Fixtures:
    # The ladder, with the newcomers among its players.
    view: LadderView
    day: dt.date
    feed: Feed
    how: ReadOptions
    # The matches of each of the feed's logs, with the codes of the view's roster.
    of_each_log: list[Matches | None]
    newcomers: list[str]
    # The display names in them that several players have, with their accounts.
    shared: dict[str, list[str]]

    def where(self, name: str) -> str:
        """The file and line of the first fixture with this name."""
        has_it = to_numpy(pc.equal(self.view.roster.names.strings, name))
        for file, log, matches in zip(self.feed.files, self.feed.logs, self.of_each_log, strict=True):
            if matches and matches.row is not None and len(rows := matches.row[has_it.take(matches.player)]):
                return f"{log.label}, {log.unit} {int(rows.min()) - (file.first_row or 0)}"
        return "The fixtures"


def read_fixtures(view: LadderView, logs: Logs, as_of: Day | None, pool: str | None) -> Fixtures:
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
    players, shared = _with_accounts(view, own_roster.to_arrow())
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
    of_each_log: list[Matches | None] = []
    for each, own in zip(feed.logs, feed.codes, strict=True):
        batches = (Matches.from_arrow(spooled.load()) for _, spooled in each.batches)
        coded = [replace(batch, player=codes[own[batch.player]], ids=None) for batch in batches]
        of_each_log.append(Matches.concat(coded) if coded else None)
    return Fixtures(view, day, feed, how, of_each_log, view.index.names[known:].to_pylist(), shared)


def _with_accounts(view: LadderView, players: pa.Table) -> tuple[pa.Table, dict[str, list[str]]]:
    """With accounts in place of display names, and the names that several players have."""
    table, names = view.reader.table(view.reader.version.names), one_array(players["player"])
    if table is None:
        return players, {}
    ids = pa.concat_arrays([view.index.names, view.aliases.names])
    bearers = DisplayNames(table, ids, view.aliases).bearers(names)
    sole = {name: own[0] for name, own in bearers.items() if len(own) == 1}
    accounts = pa.array([sole.get(name, name) for name in names.to_pylist()], pa.string())
    shared = {name: own for name, own in bearers.items() if len(own) > 1}
    return players.set_column(1, "player", accounts), shared


def predicted(fixtures: Fixtures, neutral: bool) -> pa.Table:
    """Each is predicted from the ladder alone, on its own date or the ladder's, whichever is later."""
    view, day, feed, how = fixtures.view, fixtures.day, fixtures.feed, fixtures.how
    matches = Matches.concat(list(filter(None, fixtures.of_each_log)))
    cursor = view.cursor(view.calendar.end_of(day))
    flags = matches.flags & ~np.uint8(HOME if neutral else 0)
    matches = replace(matches, time=np.maximum(matches.time, cursor.time), flags=flags)
    draws = draws_until(view, day, cursor.states)
    annotated = Annotations(feed.logs, how.spool, how.sizes, has_after=False)
    prepared = replace(view.replay_input, banned=None).prepared(matches.sorted())
    for rules, own, events in cursor.look_ahead(prepared):
        annotated.add(own, seat_figures(rules.system, own, events, view.index.pool, draws))
    return pa.concat_tables(annotated.tables(feed.files, how.log))
