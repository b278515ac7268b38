"""Settings that the logs or the stored matches cannot follow. They are errors, which no `--accept` passes."""

import shlex
from collections.abc import Iterable, Iterator

import numpy as np

from laddermill.base.errors import DataError, UsageError
from laddermill.base.limits import PLAYERS_COMPARED_IN_PAIRS
from laddermill.base.text import listed, plain, quoted
from laddermill.jobs.job import Job
from laddermill.ledger.files import FedFile
from laddermill.ledger.policy import follows_files
from laddermill.ledger.rows import line_of
from laddermill.model.matches import HOME
from laddermill.model.overrides import key_of
from laddermill.model.roster import Roster
from laddermill.model.settings import Log, Settings, as_names, read_section
from laddermill.parse.feed import Feed
from laddermill.parse.reader import ParsedLog
from laddermill.queries.fields import large_fields, takes_large_fields, too_large
from laddermill.rating.rules import resolve
from laddermill.rating.systems import SYSTEMS, find_system
from laddermill.replay.schedule import Rulebook, Schedule
from laddermill.replay.view import LadderView
from laddermill.stops.columns import (
    check_home_is_named,
    no_home,
)
from laddermill.store.catalog import Input, Segment, Version, sources_of
from laddermill.store.reader import VersionReader


def refuse_changed_basics(base: Version, settings: Settings) -> None:
    """Stored matches keep the time zone and the form of id that they were read with."""
    before, _ = resolve(base.settings)
    if settings.timezone != before.timezone:
        raise UsageError(
            f"The ladder's timezone is {quoted(before.timezone)}, and its matches were read in it. To change "
            f"it to {quoted(settings.timezone)}, rebuild from the logs with laddermill run."
        )
    old, new = (each.log.columns.get("match_id", "") for each in (before, settings))
    parts = {1 if isinstance(headers, str) else max(len(headers), 1) for headers in (old, new)}
    if len(parts) > 1 and any(s.extent.without_id < s.extent.count for s in base.segments):
        raise UsageError(
            "The ladder's ids were made of other headers than log.columns.match_id now lists, so its matches "
            "would all come again under new ids. Build it from all its logs with laddermill run, and these "
            "settings."
        )


def refuse_other_ids(base: Version, log: Log, files: list[FedFile]) -> None:
    """Under other ids, a file's matches would all count twice."""

    def form(log: Log) -> tuple[str, int]:
        return log.id_prefix, max(len(as_names(log.columns.get("match_id", ""))), 1)

    if follows_files(log):
        return
    for fed in files:
        if fed.must_parse and fed.earlier and fed.earlier[-1].has_ids:
            old = read_section(Log, base.log_settings[fed.earlier[-1].settings_hash], "log.")
            if form(old) != form(log.under(fed.file.source)):
                raise UsageError(
                    f"{fed.file.label} was read with another id_prefix or match_id, so its matches would all "
                    "come again under new ids. Build the ladder from all its logs with laddermill run, and "
                    "these settings."
                )


def refuse_unknown_home(job: Job, feed: Feed, roster: Roster, inputs: tuple[Input, ...]) -> None:
    """Under a home advantage, a long log has to say who is at home."""
    if not _has_advantage(job.schedule):
        return
    had_it = job.held is not None and _has_advantage(Schedule.of(job.held.version))
    books = map(job.schedule.rulebook, roster.pools.strings.to_pylist())
    needs_home = np.array([_has_advantage(book) for book in books], bool)[roster.names.tags]
    check_home_is_named(feed, job.settings.log, job.known_files if had_it else (), needs_home)
    if not had_it and job.settings.log.columns.get("home") not in ("", []):
        parsed = {file.origin for file in (*feed.files, *(other.file for other in feed.no_logs))}
        _check_stored_have_home(job.base, needs_home, inputs, parsed)


def _has_advantage(rules: Schedule | Rulebook) -> bool:
    return any(era.rules.traits.advantage for era in rules.eras)


def _check_stored_have_home(
    base: VersionReader, needs_home: np.ndarray, inputs: tuple[Input, ...], parsed: set[str]
) -> None:
    """A new advantage is refused for the long logs that are not read now, as a run would refuse it."""
    log_settings = base.version.log_settings
    without_home = [
        copy
        for copy in {copy.origin or copy.arrival_base: copy for copy in inputs}.values()
        if copy.is_long
        and copy.rows
        and not (copy.origin and copy.origin in parsed)
        and "home" not in log_settings.get(copy.settings_hash, {}).get("columns", {})
    ]
    if not without_home:
        return
    # An export says who is at home without a setting.
    bases = np.array([copy.arrival_base for copy in inputs])
    in_need: set[str | int] = set()
    with_home: set[str | int] = set()
    for matches in base.matches(with_ids=False):
        needs_it = needs_home[matches.player[matches.offsets[:-1]]]
        for origins, which in ((in_need, needs_it), (with_home, matches.flags & HOME > 0)):
            found = sources_of(bases, matches.arrival[which])
            origins.update(inputs[n].origin or inputs[n].arrival_base for n in np.unique(found).tolist())
    for copy in without_home:
        if (copy.origin or copy.arrival_base) in in_need - with_home:
            raise no_home(copy.path, is_held=True)


def refuse_matches_in_including_pools(view: LadderView) -> None:
    """A log's row in such a pool is a bad row, but stored matches are not read again."""
    pools, tags = view.roster.pools.strings.to_pylist(), view.roster.names.tags
    is_including = np.array([pool in view.schedule.includes for pool in pools], bool)
    if not is_including.any():
        return
    for matches in view.reader.matches(with_ids=False):
        own = tags.take(matches.player)
        if len(found := own[is_including.take(own)]):
            raise UsageError(
                f"The pool {quoted(pools[found[0]])} has matches of its own, so it cannot have includes. "
                'Give includes to a new pool, as in [pools.overall] with includes = "*".'
            )


def _choice(view: LadderView, pool: str, system: str) -> str:
    """What follows `--set` to give a pool this system."""
    key = "system" if len(view.pool_rules.pools) == 1 else key_of(("pools", pool, "system"))
    return shlex.quote(plain(f"{key}={system}"))


def stored_large_fields(view: LadderView, segments: Iterable[Segment]) -> Iterator[tuple[str, int, str]]:
    """Where each large field is in the logs, and its size, with each pool that rates it."""
    for segment in segments:
        if segment.extent.most_players > PLAYERS_COMPARED_IN_PAIRS:
            matches = view.reader.load(segment, with_ids=False)
            for row, pool in large_fields(view, matches):
                arrival = matches.arrival[row]
                where = f"{view.reader.version.input_of(arrival).path}, line {line_of(arrival)}"
                yield where, int(matches.sizes[row]), pool


def refuse_large_fields(base: Version, view: LadderView) -> None:
    """The matches that were held are loaded only if the settings have changed."""
    systems = {pool: view.schedule.rulebook(pool).system for pool in view.pool_rules.pools}
    if all(map(takes_large_fields, set(systems.values()))):
        return
    version = view.reader.version
    known = set(base.segments if base.settings == version.settings else ())
    for where, players, pool in stored_large_fields(view, (s for s in version.segments if s not in known)):
        if not takes_large_fields(systems[pool]):
            choice = _choice(view, pool, "kalman")
            raise DataError(f"{where}: {too_large(players, systems[pool], pool)}: --set {choice}")


def takes_handicaps(system: str) -> bool:
    return "handicap_points" in find_system(system).keys


def pools_with_handicaps(view: LadderView, segments: Iterable[Segment]) -> list[str]:
    has_one = np.zeros(len(view.pool_rules.pools), bool)
    for segment in segments:
        matches = view.reader.load(segment)
        if matches.handicap is not None:
            players = matches.player[matches.offsets[:-1][matches.handicap != 0]]
            if view.index.of_code is not None:
                players = view.index.of_code[players]
            has_one[view.index.pool[players]] = True
    return [view.pool_rules.pools[number] for number in np.flatnonzero(has_one)]


def ignored_handicaps(system: str, pool: str) -> str:
    able = [name for name in SYSTEMS if takes_handicaps(name)]
    return (
        f"The system {quoted(system)} would ignore the handicaps of the pool {quoted(pool)}. Those that use "
        f"them are {listed(able)}."
    )


def refuse_ignored_handicaps(base: Version, view: LadderView, logs: list[ParsedLog]) -> None:
    """Matches are loaded only if they may have just come with handicaps, or the pools' rules have changed."""
    systems = {pool: view.schedule.rulebook(pool).system for pool in view.pool_rules.pools}
    ignoring = {pool for pool, system in systems.items() if not takes_handicaps(system)}
    if not ignoring:
        return
    segments = view.reader.version.segments
    before = Schedule.of(base)
    has_changed = before.includes != view.schedule.includes or any(
        takes_handicaps(before.rulebook(pool).system) for pool in ignoring
    )
    if not base.segments or not has_changed:
        if not any("handicap" in log.layout.columns for log in logs):
            return
        known = {segment.file for segment in base.segments}
        segments = tuple(segment for segment in segments if segment.file not in known)
    played = pools_with_handicaps(view, segments)
    if pools := [pool for own in played for pool in (own, *view.schedule.including(own)) if pool in ignoring]:
        choice = _choice(view, pools[0], "glicko")
        raise UsageError(
            f"{ignored_handicaps(systems[pools[0]], pools[0])} Choose one, as with --set {choice}\n"
            "To do without handicaps, build the ladder from its logs with laddermill run and "
            "--set log.columns.handicap="
        )
