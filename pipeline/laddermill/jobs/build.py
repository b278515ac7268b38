"""The last stage of a job: the new version rated, and committed or previewed."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.workers import Runtime
from laddermill.jobs.derive import Derived, derive, published_names, stale_snapshots
from laddermill.jobs.job import Job
from laddermill.jobs.summary import Summary
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.spellings import not_among
from laddermill.queries.board import Board, board_of
from laddermill.queries.diff import compare, movers, named
from laddermill.queries.diff_summary import summarised
from laddermill.queries.standings import STANDINGS, standings_on
from laddermill.replay.differences import changed_settings, changes_anything
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Counts, Version
from laddermill.store.reader import VersionReader
from laddermill.store.writer import Writer

_MOVERS = 10
_NEW_PLAYERS = 10


@dataclass(frozen=True)
class BuildResult:
    summary: Summary
    # Where nothing had to be rated, it is only worked out if asked for.
    board: Callable[[], Board]
    view: LadderView
    is_unchanged: bool = False
    changed_settings: tuple[str, ...] = ()
    snapshots_written: int = 0
    snapshots_removed: int = 0


def commit(job: Job, writer: Writer, view: LadderView) -> BuildResult:
    before, runtime = None if job.is_new else job.base, job.runtime
    manifest, intact, names = writer.manifest, writer.intact(), published_names(view)
    counts, versions = view.reader.version.counts, manifest.versions
    changed_from = view.reader.version.changed_from
    if before and not changes_anything(before.version, view.reader.version):
        # No version is added for `rollback` to undo. But files that were read, and the day, are noted.
        view, versions = (
            view.with_version(_same_but_for_records(before.version, view.reader.version)),
            versions[1:],
        )
        if intact.issuperset(names):
            if job.held and view.reader.version != job.held.version:
                writer.commit([writer.store_version(view.reader.version), *versions], names)
            summary = _summary(view, counts, 0, FOREVER)
            return BuildResult(
                summary,
                lambda: board_of(view, view.states_on(view.as_of), view.as_of),
                view,
                is_unchanged=True,
            )

    snapshots = stale_snapshots(view, intact, changed_from)
    derived = derive(view, runtime, snapshots, writer.stage)
    writer.commit([writer.store_version(derived.version), *versions], names)
    removed = [name for name in manifest.published.keys() - set(names) if name.endswith(".parquet")]
    result = _result(before, job.held, view, counts, derived, changed_from)
    return replace(result, snapshots_written=len(snapshots), snapshots_removed=len(removed))


def _same_but_for_records(before: Version, after: Version) -> Version:
    kept = ("number", "command", "created", "laddermill", "counts", "changed_from", "players")
    fresh = (msgspec.structs.replace(c, version=min(c.version, before.number)) for c in after.inputs)
    return msgspec.structs.replace(
        after, inputs=tuple(fresh), **{name: getattr(before, name) for name in kept}
    )


def preview(held: VersionReader | None, view: LadderView, counts: Counts, runtime: Runtime) -> BuildResult:
    view.snapshot_days()  # Too many would stop the real thing.
    standings = standings_on(LadderView(held)) if held else STANDINGS.empty_table()
    derived = derive(view, runtime, {}, None)
    result = _result(held, held, view, counts, derived, view.reader.version.changed_from)
    diff = compare(standings, derived.board.snapshot())
    moved, pools = named(view, movers(diff, _MOVERS)).to_pylist(), summarised(diff).to_pylist()
    return replace(result, summary=replace(result.summary, movers=moved, pools=pools))


def _result(
    before: VersionReader | None,
    held: VersionReader | None,
    view: LadderView,
    counts: Counts,
    derived: Derived,
    changed_from: int,
) -> BuildResult:
    """`before` is what the version builds on, and `held` what it replaces. They differ in a run."""
    settings = changed_settings(before.version, view.reader.version) if before else []
    summary = _summary(view.with_version(derived.version), counts, derived.replayed, changed_from)
    return BuildResult(
        replace(summary, new_players=_new_players(held, view, derived)),
        lambda: derived.board,
        view,
        changed_settings=tuple(settings),
    )


def _new_players(held: VersionReader | None, view: LadderView, derived: Derived) -> list[str]:
    """One who has only a new name, by an alias or in another case, is not new."""
    had = held.version if held else Version()
    if had.roster == view.reader.version.roster or (not held and derived.version.players > _NEW_PLAYERS):
        return []
    is_listed, true_names = derived.board.states["listed"], view.aliases.true_names
    players = np.arange(len(is_listed))
    if held and held.version.roster:
        known, roster = one_array(held.blobs.get(held.version.roster)["player"]), view.roster.names.strings
        # An update only adds to the roster, which spares hashing all of it.
        codes = np.arange(len(known) if roster[: len(known)].equals(known) else 0, len(roster))
        codes = codes[to_numpy(not_among(true_names(roster.take(codes)), true_names(known)))]
        players = codes if view.index.of_code is None else view.index.of_code[codes]
    players = players[is_listed[players]]
    if not 0 < pc.count_distinct(view.index.names.take(players)).as_py() <= _NEW_PLAYERS:
        return []
    return sorted(set(view.labels.shown.take(players).to_pylist()))


def _summary(view: LadderView, counts: Counts, replayed: int, changed_from: int) -> Summary:
    version = view.reader.version
    day: dt.date | None = None
    if changed_from != FOREVER:
        day = view.first_day if changed_from == NEVER else view.calendar.day_of(changed_from)
    tallies = msgspec.structs.asdict(counts)
    return Summary(
        version.matches,
        version.players,
        version.as_of,
        **tallies,
        replayed=replayed,
        changed_from=day,
        overrides=dict(version.overrides),
    )
