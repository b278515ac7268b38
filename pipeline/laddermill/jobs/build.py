"""`run` and `update`, their dry runs, and rating in memory."""

import contextlib
import datetime as dt
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import pyarrow as pa

from laddermill.analysis.diff import compare, movers
from laddermill.analysis.standings import STANDINGS, standings_on
from laddermill.analysis.timeline import Timeline
from laddermill.errors import DataError, warn
from laddermill.jobs.derive import Derived, derive, published_names, stale_snapshots
from laddermill.jobs.revise import Request, Revision, changed_settings, changes_anything
from laddermill.jobs.summary import Summary
from laddermill.periods import DAY, FOREVER, NEVER
from laddermill.spool import Spool
from laddermill.store.archive import Archive
from laddermill.store.catalog import Counts, Manifest, Version
from laddermill.store.folder import Folder
from laddermill.store.turnover import turnover
from laddermill.store.vault import DiskVault, SpoolVault, Vault
from laddermill.store.writer import Writer, writing
from laddermill.workshop import Workshop

_MOVERS = 10


@dataclass(frozen=True)
class Outcome:
    summary: Summary
    # Of everyone on the as-of day. Where nothing had to be rated, they are only worked out if asked for.
    standings: Callable[[], pa.Table]
    zone: dt.tzinfo
    is_unchanged: bool = False
    changed_settings: tuple[str, ...] = ()
    snapshots_written: int = 0
    snapshots_removed: int = 0


def rate(request: Request, shop: Workshop) -> Timeline:
    timeline = absorb_unstored(request, Spool(None), shop)
    derive(timeline, shop, {}, None)
    return timeline


def absorb_unstored(request: Request, spool: Spool, shop: Workshop) -> Timeline:
    revision = Revision(request, Archive(Version(), SpoolVault(spool)), spool, shop)
    return revision.absorb(revision.read())


def run(request: Request, folder: Folder, shop: Workshop) -> Outcome:
    return _build("run", request, folder, shop)


def update(request: Request, folder: Folder, shop: Workshop) -> Outcome:
    return _build("update", request, folder, shop)


@contextlib.contextmanager
def temporary_folder(near: Path, shop: Workshop) -> Iterator[Path]:
    """A cluster does not share this machine's temporary folder, so it gets one beside the output."""
    parent = next(path for path in near.absolute().parents if path.exists()) if shop.workers.remote else None
    with tempfile.TemporaryDirectory(prefix=".laddermill-", dir=parent) as path:
        yield Path(path)


def _build(command: str, request: Request, folder: Folder, shop: Workshop) -> Outcome:
    if request.dry_run:
        folder.require_ladder_or_empty()
        with temporary_folder(folder.path, shop) as scratch:
            return _rehearse(command, request, folder, scratch, shop)

    # A forced run reads nothing of the old ladder, so it can also replace a damaged one.
    replaces_all = command == "run" and request.force
    with writing(folder, if_damaged=Manifest if replaces_all else None) as writer:
        held = None if replaces_all else folder.current(writer.manifest)
        timeline = _revise(
            command, request, held, folder.vault, folder.vault.scratch, writer.next_number, shop
        )
        if held and command == "run":
            _guard_replacement(held, timeline.archive.version, request)
        return _commit(writer, held if command == "update" else None, timeline, shop)


def _revise(
    command: str,
    request: Request,
    held: Archive | None,
    vault: Vault,
    scratch: Path,
    number: int,
    shop: Workshop,
) -> Timeline:
    base = Archive(held.version if held and command == "update" else Version(), vault)
    revision = Revision(request, base, Spool(scratch, shop.sizes.spool_bytes), shop)
    return revision.absorb(revision.read(), command, number)


def _guard_replacement(held: Archive, version: Version, request: Request) -> None:
    if request.force:
        return
    # Stored matches outside the new span are lost for certain. A day's slack allows for a new time zone.
    after, until = version.segments[0].extent.first_time - DAY, version.segments[-1].extent.last_time + DAY
    inside = sum(
        s.extent.count
        if after < s.extent.first_time and s.extent.last_time <= until
        else len(held.load(s).between(after, until))
        for s in held.segments(after, until)
    )
    lost = held.version.matches - min(inside, version.matches)
    if 2 * lost > held.version.matches:
        message = (
            f"This run would drop at least {lost:,} of the ladder's {held.version.matches:,} matches. To add "
            "these logs to it, use laddermill update. To replace it with them, give --force."
        )
        if not request.dry_run:
            raise DataError(message)
        warn(message)
    if request.config is None and (forgotten := sorted(set(held.version.settings) - set(version.settings))):
        warn(
            "A run does not keep the ladder's settings, so these are back at their defaults: "
            f"{', '.join(forgotten)}."
        )


def _commit(writer: Writer, before: Archive | None, timeline: Timeline, shop: Workshop) -> Outcome:
    manifest, intact, names = writer.manifest, writer.intact(), published_names(timeline)
    counts, versions = timeline.archive.version.counts, manifest.versions
    changed_from = timeline.archive.version.changed_from
    if before and not changes_anything(before.version, timeline.archive.version):
        if intact.issuperset(names):
            return Outcome(
                _summary(timeline, counts, 0, FOREVER),
                lambda: standings_on(Timeline(before)),
                timeline.calendar.zone,
                True,
            )
        # Only published files are missing, so the current version is published again and none is added.
        timeline, versions = Timeline(before), versions[1:]

    snapshots = stale_snapshots(timeline, intact, changed_from)
    derived = derive(timeline, shop, snapshots, writer.stage)
    writer.commit([writer.store_version(timeline.archive.version), *versions], names)
    removed = [name for name in manifest.published.keys() - set(names) if name.endswith(".parquet")]
    outcome = _outcome(before, timeline, counts, derived, changed_from)
    return replace(outcome, snapshots_written=len(snapshots), snapshots_removed=len(removed))


def _rehearse(command: str, request: Request, folder: Folder, scratch: Path, shop: Workshop) -> Outcome:
    held = folder.current(folder.read_manifest())
    timeline = _revise(
        command, request, held, DiskVault(scratch, scratch, folder.vault.folder), scratch, 0, shop
    )
    version = timeline.archive.version
    counts, standings = version.counts, STANDINGS.empty_table()
    timeline.snapshot_days()  # Too many would stop the real thing.
    if held:
        standings = standings_on(Timeline(held))
        if command == "run":
            _guard_replacement(held, version, request)
            counts = turnover(held, timeline.archive, Spool(scratch, shop.sizes.spool_bytes), shop.sizes)
    derived = derive(timeline, shop, {}, None)
    outcome = _outcome(held, timeline, counts, derived, version.changed_from)
    moved = movers(compare(standings, derived.standings), _MOVERS).to_pylist()
    return replace(outcome, summary=replace(outcome.summary, movers=moved))


def _outcome(
    before: Archive | None, timeline: Timeline, counts: Counts, derived: Derived, changed_from: int
) -> Outcome:
    settings = changed_settings(before.version, timeline.archive.version) if before else []
    summary = _summary(timeline, counts, derived.replayed, changed_from)
    return Outcome(
        summary, lambda: derived.standings, timeline.calendar.zone, changed_settings=tuple(settings)
    )


def _summary(timeline: Timeline, counts: Counts, replayed: int, changed_from: int) -> Summary:
    version = timeline.archive.version
    day: dt.date | None = None
    if changed_from != FOREVER:
        day = timeline.first_day if changed_from == NEVER else timeline.calendar.day_of(changed_from)
    tallies = msgspec.structs.asdict(counts)
    return Summary(
        version.matches, version.players, version.as_of, **tallies, replayed=replayed, changed_from=day
    )
