"""A command's settings: the ladder's two layers, after the command's own file and overrides."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from laddermill.io.settings_file import Config, read_config, side_paths
from laddermill.jobs.accounts import Accounts
from laddermill.ledger.renames import origin_now
from laddermill.model.forgotten import Forgotten
from laddermill.model.overrides import Layers
from laddermill.model.settings import FILE_KEYS, Given, overlay
from laddermill.rating.systems import require_formula
from laddermill.replay.players import DisplayNames
from laddermill.replay.schedule import Schedule, stand_in_for_plugins
from laddermill.store.reader import VersionReader


@dataclass(frozen=True)
class CommandSettings:
    """Each property builds on those above it. They are lazy, since stops still need some when others fail."""

    # What the command gives: a settings file, and the keys of `--set`.
    config: Config
    given_overrides: Mapping[str, Any]
    # Whether the override of `log.query` comes from `--query`.
    has_query: bool = False
    is_run: bool = False
    held: VersionReader | None = None
    forgotten: Forgotten = field(default_factory=Forgotten)
    ladder_path: str = ""
    # Known only once the logs are read, since an id in them beats a display name.
    display_names: DisplayNames | None = None
    # The file as it was read. It may be a pipe, so it is read once for all copies of this object.
    read_files: list[Given] = field(default_factory=list)

    @functools.cached_property
    def accounts(self) -> Accounts:
        return Accounts(self.held, self.forgotten, self.display_names)

    def as_stored(self, given: Given) -> Given:
        """Settings with accounts in place of display names, and pseudonyms in place of the forgotten."""
        return dict(self.forgotten.in_settings(self.accounts.in_settings(given)))

    @functools.cached_property
    def overrides(self) -> dict[str, object]:
        return self.forgotten.in_overrides(self.accounts.in_overrides(self.given_overrides))

    @property
    def replaces_file(self) -> bool:
        """Whether the ladder's first layer is replaced. A run with no file has an empty one."""
        return self.is_run or self.config is not None

    @functools.cached_property
    def layers(self) -> Layers:
        before, file = self._held_layers(), None
        if self.replaces_file:
            if not self.read_files:
                self.read_files.append(read_config(self.config))
            file = self.as_stored(self.read_files[0])
            # A stored path may be spelled as it leads there from the working folder. That is no change.
            same = [
                key for key, path in side_paths(file, self.config).items() if before.file.get(key) == path
            ]
            before = Layers(before.file | {key: file[key] for key in same}, before.overrides)
        layers = before.after(file, self.overrides)
        overrides = self.forgotten.in_overrides(layers.overrides)
        if self.has_query and "query" in layers.file.get("log", {}):
            # A backfill's --query must not outlast it, and take the place of the nightly job's own.
            query = overrides.pop("log.query")
            return Layers(overlay(layers.file, {"log": {"query": query}}), overrides)
        return Layers(layers.file, overrides)

    def _held_layers(self) -> Layers:
        if not self.held:
            return Layers()
        version = self.held.version
        overrides = self.forgotten.in_overrides(self.accounts.in_overrides(version.overrides))
        return Layers(self.as_stored(version.file_settings), overrides)

    @functools.cached_property
    def given(self) -> Given:
        """The layers merged but not yet checked, with side files' paths leading from the working folder."""
        held = self.held.version if self.held else None
        if held:
            stand_in_for_plugins(held.defaults)
        given, of_file = self.layers.merged(), side_paths(self.layers.file, self.config)
        for key in FILE_KEYS:
            if not given.get(key) or key in self.given_overrides:
                continue
            if held and not self.replaces_file:
                given[key] = held.settings.get(key, given[key])
            elif key not in self.layers.overrides:
                given[key] = of_file.get(key, given[key])
            elif held and key in held.side_origins:
                # An earlier command named it, perhaps from another folder.
                origin = origin_now(held.side_origins[key], held, self.ladder_path)
                if os.path.abspath(given[key]) != origin:  # noqa: PTH100
                    given[key] = origin
        return given

    @functools.cached_property
    def schedule(self) -> Schedule:
        schedule = Schedule(self.given)
        for era in schedule.eras:
            require_formula(era.settings.system)
        return schedule
