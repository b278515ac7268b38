"""Stops about a file of fixtures that would be predicted as other matches than are meant."""

from collections.abc import Iterator

import numpy as np

from laddermill.base.text import quoted
from laddermill.model.matches import Matches
from laddermill.parse.columns import EXPORT_MARK
from laddermill.parse.reader import ParsedLog
from laddermill.queries.fixtures import Fixtures
from laddermill.replay.view import LadderView
from laddermill.stops.census import Census
from laddermill.stops.gate import Stop
from laddermill.stops.misses import known_names, likely_players, shared_name_stops

# As the header of a column, these say that the logs have none.
_IGNORED: tuple[object, ...] = ("", [])


def fixture_stops(ladder: LadderView, fixtures: Fixtures, is_neutral: bool) -> Iterator[Stop]:
    for other in fixtures.feed.no_logs:
        yield Stop("columns", other.cause)
    yield from _header_stops(ladder, fixtures, is_neutral)
    yield from _name_stops(ladder, fixtures)


def _header_stops(ladder: LadderView, fixtures: Fixtures, is_neutral: bool) -> Iterator[Stop]:
    feed = fixtures.feed
    for file, log, matches in zip(feed.files, feed.logs, fixtures.of_each_log, strict=True):
        if log.layout.kind != "long" or not matches:
            continue
        named, columns = ladder.settings.log.under(file.source).columns, log.layout.columns
        lacks_team = "team" not in columns and named.get("team") not in _IGNORED and matches.most_players > 2
        if lacks_team and ("team" in named or _needs_teams(ladder, log)):
            header = quoted(named.get("team", "team"))
            cause = f"{log.label} has no header {header}, so each player would be a side alone."
            yield Stop("columns", cause, "Give the file that header, with each player's team under it.")
        is_said = is_neutral or named.get("home") in _IGNORED or EXPORT_MARK in log.headers
        if not is_said and not {"home", "has_advantage"} & set(columns) and _has_advantage(fixtures, matches):
            header = quoted(named.get("home", "has_advantage"))
            yield Stop(
                "columns",
                f"{log.label} has no header {header}, so no side would have the advantage.",
                "Give the file that header, with yes on that side's rows. If no side has it, give --neutral.",
            )


def _has_advantage(fixtures: Fixtures, matches: Matches) -> bool:
    """Whether the pool of one of these matches gives one."""
    view, pools = fixtures.view, fixtures.view.roster.pools.strings
    own = pools.take(np.unique(view.roster.names.tags[matches.player])).to_pylist()
    return any(view.era_on(fixtures.day, pool).rules.traits.advantage for pool in own)


def _needs_teams(ladder: LadderView, log: ParsedLog) -> bool:
    """Whether many players in one fixture are more likely teams than a free-for-all."""
    has_fields = False
    for matches in ladder.reader.matches(with_ids=False):
        sides = matches.side[matches.offsets[1:] - 1] + 1
        if (sides < matches.sizes).any():
            return True
        has_fields |= bool((sides > 2).any())
    # A ladder of duels says little, unless its logs could have had teams or a spare header may hold them.
    has_spare_header = len(log.headers) > len(log.layout.indexes)
    return not has_fields and (has_spare_header or any(copy.is_long for copy in ladder.reader.version.inputs))


def _name_stops(ladder: LadderView, fixtures: Fixtures) -> Iterator[Stop]:
    shared = fixtures.shared
    yield from shared_name_stops(
        {("", name): own for name, own in shared.items()}, lambda _, name: fixtures.where(name)
    )
    strangers = [name for name in ladder.index.strangers(fixtures.newcomers) if name not in shared]
    if not strangers:
        return
    census = Census(None, ladder)
    for name, like in likely_players(census, strangers, known_names(census), census.is_small).items():
        cause = f"{fixtures.where(name)}: {quoted(name)} would be a newcomer, and not {quoted(like)}."
        yield Stop("names", cause, "If that player is meant, spell the name as the logs do.")
