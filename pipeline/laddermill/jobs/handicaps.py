"""Handicaps that a pool's system would ignore are refused."""

import shlex
from collections.abc import Iterable

import numpy as np

from laddermill.base.errors import UsageError
from laddermill.base.text import listed, plain, quoted
from laddermill.model.overrides import key_of
from laddermill.parse.reader import ParsedLog
from laddermill.rating.systems import SYSTEMS, find_system
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Segment, Version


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


def refusal(system: str, pool: str) -> str:
    able = [name for name in SYSTEMS if takes_handicaps(name)]
    return (
        f"The system {quoted(system)} would ignore the handicaps of the pool {quoted(pool)}. Those that use "
        f"them are {listed(able)}."
    )


def refuse_ignored_handicaps(base: Version, view: LadderView, logs: list[ParsedLog]) -> None:
    """Matches are loaded only if they may have just come with handicaps, or a pool's system has changed."""
    systems = {pool: view.schedule.rulebook(pool).system for pool in view.pool_rules.pools}
    ignoring = {pool for pool, system in systems.items() if not takes_handicaps(system)}
    if not ignoring:
        return
    segments = view.reader.version.segments
    before = Schedule.of(base)
    if not base.segments or not any(takes_handicaps(before.rulebook(pool).system) for pool in ignoring):
        if not any("handicap" in log.layout.columns for log in logs):
            return
        known = {segment.file for segment in base.segments}
        segments = tuple(segment for segment in segments if segment.file not in known)
    if pools := [pool for pool in pools_with_handicaps(view, segments) if pool in ignoring]:
        key = "system" if len(systems) == 1 else key_of(("pools", pools[0], "system"))
        choice = shlex.quote(plain(f"{key}=glicko"))
        raise UsageError(
            f"{refusal(systems[pools[0]], pools[0])} Choose one, as with --set {choice}\n"
            "To do without handicaps, build the ladder from its logs with laddermill run and "
            "--set log.columns.handicap="
        )
