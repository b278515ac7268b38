"""What the user asks of a command that reads logs, and that request with its settings resolved."""

import contextlib
import dataclasses
import datetime as dt
import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from laddermill.base.errors import StoreError
from laddermill.base.spool import Spool, temporary_folder
from laddermill.base.text import storable
from laddermill.base.workers import Runtime
from laddermill.io.listing import LogFile
from laddermill.io.settings_file import Config, read_config, side_paths
from laddermill.io.tables import Destination
from laddermill.jobs.accounts import Accounts
from laddermill.ledger.renames import origin_now
from laddermill.model.calendar import NEVER, Day
from laddermill.model.forgotten import Forgotten
from laddermill.model.overrides import Layers, Overrides
from laddermill.model.settings import FILE_KEYS, Given, Settings, overlay
from laddermill.parse.feed import Logs
from laddermill.rating.systems import require_formula
from laddermill.replay.players import DisplayNames
from laddermill.replay.schedule import Schedule, stand_in_for_plugins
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


def next_layers(
    held: Layers, file: Given | None, said: Overrides, request: Request, forgotten: Forgotten
) -> Layers:
    """`file` and `said` are the command's own settings. A `file` of None keeps the first layer."""
    if file is not None:
        # An older ladder's first layer has the paths as they lead there from the working folder.
        same = [key for key, path in side_paths(file, request.config).items() if held.file.get(key) == path]
        held = Layers(held.file | {key: file[key] for key in same}, held.overrides)
    layers = held.after(file, said)
    overrides = forgotten.in_overrides(layers.overrides)
    if request.has_query and "query" in layers.file.get("log", {}):
        # A backfill's --query must not outlast it, and take the place of the nightly job's own.
        query = overrides.pop("log.query")
        return Layers(overlay(layers.file, {"log": {"query": query}}), overrides)
    return Layers(layers.file, overrides)


def merged_settings(
    layers: Layers, request: Request, is_run: bool, held: Version | None, ladder_path: str
) -> Given:
    """With each side file's path as it leads there from the working folder."""
    given = layers.merged()
    of_file = side_paths(layers.file, request.config)
    for key in FILE_KEYS:
        if not given.get(key) or key in request.overrides:
            continue
        if held and not is_run and request.config is None:
            given[key] = held.settings.get(key, given[key])
        elif key not in layers.overrides:
            given[key] = of_file.get(key, given[key])
        elif held and key in held.side_origins:
            # An earlier command named it, perhaps from another folder.
            origin = origin_now(held.side_origins[key], held, ladder_path)
            if os.path.abspath(given[key]) != origin:  # noqa: PTH100
                given[key] = origin
    return given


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
        """Whether it starts from no matches."""
        return self.command != "update" or self.held is None

    @functools.cached_property
    def base(self) -> VersionReader:
        """What the next version builds on."""
        return VersionReader(Version(), self.blobs) if self.is_new or not self.held else upgraded(self.held)

    @functools.cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.held, self.forgotten, self.display_names)

    def as_stored(self, given: Given) -> Given:
        """Settings with accounts in place of display names, and pseudonyms in place of the forgotten."""
        return dict(self.forgotten.in_settings(self.accounts.in_settings(given)))

    @functools.cached_property
    def overrides(self) -> dict[str, object]:
        return self.forgotten.in_overrides(self.accounts.in_overrides(self.request.overrides))

    @functools.cached_property
    def held_layers(self) -> Layers:
        if not self.held:
            return Layers()
        version = self.held.version
        overrides = self.forgotten.in_overrides(self.accounts.in_overrides(version.overrides))
        return Layers(self.as_stored(version.file_settings), overrides)

    @functools.cached_property
    def layers(self) -> Layers:
        file = None
        # A run with no file has an empty one.
        if self.command == "run" or self.request.config is not None:
            if "config" not in self.files_read:
                self.files_read["config"] = read_config(self.request.config)
            file = self.as_stored(self.files_read["config"])
        return next_layers(self.held_layers, file, self.overrides, self.request, self.forgotten)

    @functools.cached_property
    def given(self) -> Given:
        """The layers merged, and not yet checked."""
        held = self.held.version if self.held else None
        if held:
            stand_in_for_plugins(held.defaults)
        return merged_settings(self.layers, self.request, self.command == "run", held, self.ladder_path)

    @functools.cached_property
    def schedule(self) -> Schedule:
        schedule = Schedule(self.given)
        for era in schedule.eras:
            require_formula(era.settings.system)
        return schedule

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
        """That of the next version."""
        return self.writer.next_number if self.writer else self.held.version.number + 1 if self.held else 1

    @functools.cached_property
    def known_files(self) -> dict[str, dict[str | int, str]]:
        """For the hash of each file that the ladder has taken: its origins, and their datasets."""
        origins: dict[str, dict[str | int, str]] = {}
        for number, copy in enumerate(self.held.version.inputs if self.held else ()):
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
    """In origin of a damaged one. The forgotten and the secret outlast even that, if its copy is sound."""
    with contextlib.suppress(StoreError):
        copy = read_manifest(folder.manifest_copy)
        return Manifest(forgotten=copy.forgotten, secret=copy.site_key)
    return Manifest()
