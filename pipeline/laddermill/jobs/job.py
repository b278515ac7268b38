"""What the user asks of a command that reads logs, and the ladder that the command holds."""

import contextlib
import dataclasses
import datetime as dt
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from laddermill.base.errors import StoreError
from laddermill.base.spool import Spool, temporary_folder
from laddermill.base.text import storable
from laddermill.base.workers import Runtime
from laddermill.io.listing import LogFile
from laddermill.io.settings_file import Config
from laddermill.io.tables import Destination
from laddermill.jobs.settings import CommandSettings
from laddermill.model.calendar import NEVER, Day
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import Settings
from laddermill.parse.feed import Logs
from laddermill.replay.players import DisplayNames
from laddermill.replay.schedule import Schedule
from laddermill.store.blobs import BlobStore, DiskBlobStore, SpoolBlobStore
from laddermill.store.catalog import Manifest, Version, read_manifest
from laddermill.store.folder import Folder
from laddermill.store.migrate import upgraded, with_closed_order_kept
from laddermill.store.reader import VersionReader
from laddermill.store.writer import Writer, writing


@dataclass(frozen=True)
class Request:
    logs: Logs
    config: Config = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    as_of: Day | None = None
    force: bool = False
    reread: bool = False
    dry_run: bool = False
    # The kinds of stop that are answered.
    accept: frozenset[str] = frozenset()
    # Where the command's table will be written. The job guards it, and the caller writes it.
    to: Destination | None = None
    # Whether the override of `log.query` comes from `--query`.
    has_query: bool = False
    # Whether other systems will be tried in place of the settings' own.
    compares_systems: bool = False


# A check is a run that stores nothing. So is `rate`, which is not held to `[checks]`.
Command = Literal["run", "update", "check", "rate"]


@dataclass(frozen=True)
class Job:
    command: Command
    request: Request
    runtime: Runtime
    spool: Spool
    # Where new files go: the ladder or, if nothing is to be stored, a temporary place.
    blobs: BlobStore
    folder: Folder | None = None
    # The ladder's current version, if it has one.
    held: VersionReader | None = None
    forgotten: Forgotten = dataclasses.field(default_factory=Forgotten)
    # None in a dry run.
    writer: Writer | None = None
    # The side files in buckets, so that every stage sees the same version of each.
    side_objects: dict[str, LogFile | None] = dataclasses.field(default_factory=dict)
    # By their keys, the side files and the settings file as they were read, so that each is read once.
    files_read: dict[str, Any] = dataclasses.field(default_factory=dict)
    # Known only once the logs are read, since an id in them beats a display name.
    display_names: DisplayNames | None = None

    @property
    def is_new(self) -> bool:
        """Whether the job starts from no matches."""
        return self.command != "update" or self.held is None

    @functools.cached_property
    def base(self) -> VersionReader:
        """What the next version builds on."""
        return VersionReader(Version(), self.blobs) if self.is_new or not self.held else upgraded(self.held)

    @functools.cached_property
    def resolved(self) -> CommandSettings:
        request = self.request
        return CommandSettings(
            request.config,
            request.overrides,
            request.has_query,
            self.command == "run",
            self.held,
            self.forgotten,
            self.ladder_path,
            self.display_names,
            self.files_read.setdefault("config", []),
        )

    @property
    def schedule(self) -> Schedule:
        return self.resolved.schedule

    @property
    def settings(self) -> Settings:
        return self.schedule.settings

    @property
    def closed_until(self) -> int:
        return NEVER if self.is_new else self.schedule.closed_until

    @functools.cached_property
    def latest(self) -> int:
        """The end of tomorrow. No match can have been played later, in any time zone."""
        calendar = self.schedule.calendar
        return calendar.end_of(dt.datetime.now(calendar.zone).date() + dt.timedelta(1))

    @property
    def number(self) -> int:
        """The number of the next version."""
        return self.writer.next_number if self.writer else self.held.version.number + 1 if self.held else 1

    @functools.cached_property
    def known_files(self) -> dict[str, dict[str | int, str]]:
        """For the hash of each file that the ladder has taken: its origins, and their datasets."""
        origins: dict[str, dict[str | int, str]] = {}
        if not self.held:
            return origins
        for number, copy in enumerate(self.held.version.inputs):
            if copy.sha256:
                origins.setdefault(copy.sha256, {})[copy.origin or number] = copy.dataset
        return origins

    @functools.cached_property
    def ladder_path(self) -> str:
        return storable(str(self.folder.path.resolve())) if self.folder else ""


def unstored_job(request: Request, spool: Spool, runtime: Runtime, command: Command = "rate") -> Job:
    return Job(command, request, runtime, spool, SpoolBlobStore(spool))


@contextlib.contextmanager
def open_job(command: Command, request: Request, folder: Folder, runtime: Runtime) -> Iterator[Job]:
    budget = runtime.sizes.spool_bytes
    if request.dry_run:
        folder.require_ladder_or_empty()
        with temporary_folder(folder.path, runtime) as scratch, runtime.threads.confined():
            blobs = DiskBlobStore(scratch, scratch, folder.blobs.folder)
            manifest = folder.read_manifest()
            held = folder.current(manifest)
            held = held and with_closed_order_kept(dataclasses.replace(held, blobs=blobs))
            yield Job(
                command, request, runtime, Spool(scratch, budget), blobs, folder, held, manifest.forgotten
            )
        return
    # A run that accepts any loss can also replace a damaged ladder.
    may_be_damaged = command == "run" and "loss" in request.accept
    if_damaged = functools.partial(_fresh_manifest, folder) if may_be_damaged else None
    with writing(folder, if_damaged) as writer, runtime.threads.confined():
        held = (_if_sound if may_be_damaged else Folder.current)(folder, writer.manifest)
        held = held and with_closed_order_kept(held)
        spool = Spool(folder.blobs.scratch, budget)
        yield Job(
            command, request, runtime, spool, folder.blobs, folder, held, writer.manifest.forgotten, writer
        )


def _if_sound(folder: Folder, manifest: Manifest) -> VersionReader | None:
    with contextlib.suppress(StoreError):
        held = folder.current(manifest)
        if held and all(map(folder.blobs.is_sound, held.version.files())):
            return held
    return None


def _fresh_manifest(folder: Folder) -> Manifest:
    """A manifest to replace a damaged one. It keeps the forgotten and the secret, if its copy is sound."""
    with contextlib.suppress(StoreError):
        copy = read_manifest(folder.manifest_copy)
        return Manifest(forgotten=copy.forgotten, secret=copy.site_key)
    return Manifest()
