"""Which rules hold for a pool at any time: the settings, its tables of `[pools]`, and the `[[changes]]`."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

from laddermill.base.errors import UsageError
from laddermill.base.text import clean_name, quoted
from laddermill.model.calendar import NEVER, Calendar
from laddermill.model.pools import (
    ON_SCALE,
    RATING_VALUES,
    Layer,
    check_table,
    fits,
    on_one_scale,
    scale_of,
    settings_at,
    system_of,
    undated_layers,
)
from laddermill.model.settings import Given, flattened, overlay, without
from laddermill.rating.revisions import revisions_of
from laddermill.rating.rules import defaults_of, resolve
from laddermill.rating.systems import find_plugin, find_system
from laddermill.replay.defaults import former_defaults, stand_in_for_plugins
from laddermill.replay.rulebook import Era, Rulebook
from laddermill.store.catalog import Version

# The keys and tables that a change may set. Whatever else differs from day to day would be another ladder.
_DATED = (
    "unfinished",
    "teammates_loss",
    "banned",
    "rating.",
    "decay.",
    "bombs.",
    "seasons.carry",
    "seasons.toward",
    "leaderboard.",
)
_UNDATED = ("rating.scale", "rating.period")


def can_be_dated(key: str) -> bool:
    return key.startswith(_DATED) and key not in _UNDATED


def _on_one_scale(layers: list[Layer]) -> list[Layer]:
    return on_one_scale(layers, _default_scale(system_of(layers)))


def _default_scale(system: str) -> Any:
    return find_system(system).formulas._field_defaults.get("scale")


def scale_in(given: Given, pool: str | None = None) -> tuple[str, Any]:
    """A pool's system and its `rating.scale`, if it has one. These settings need not be valid."""
    return _scale(_on_one_scale(undated_layers(given, pool)))


def _scale(layers: list[Layer]) -> tuple[str, Any]:
    system = system_of(layers)
    default = _default_scale(system)
    return system, None if default is None else scale_of(layers, default)


def _received(plugins: object, *arguments: Any) -> "Schedule":
    """Unpickling the plug-ins has loaded them."""
    return Schedule(*arguments)


class Schedule:
    def __init__(
        self, given: Given, noted: Mapping[str, Any] | None = None, trial: Given | None = None
    ) -> None:
        """`noted` are a stored ladder's defaults. A `trial` puts every pool under one system and its keys."""
        self.given, self._noted, self._trial = given, noted, trial
        # For what belongs to the whole ladder. A pool's own settings are in its rulebook.
        self.settings, _ = resolve(given)
        self._scale = scale_in(given)
        self.calendar = Calendar(self.settings)
        closed = self.settings.closed
        self.closed_day = None if closed is None else self.calendar.fixed_day("closed", closed, first=False)
        self.closed_until = NEVER if self.closed_day is None else self.calendar.end_of(self.closed_day)

        layers = [Layer(NEVER, None, without(given, ["pools", "changes"]))]
        layers += [Layer(NEVER, name, table) for name, table in self.settings.pools.items()]
        layers += map(self._dated, self.settings.changes)
        # A key for a pool beats one for all. Then the later in time wins, and then the later in the file.
        self._layers = sorted(layers, key=lambda layer: (layer.pools is not None, layer.start))
        self._by_name: dict[str | None, list[int]] = defaultdict(list)
        for number, layer in enumerate(self._layers):
            self._by_name[layer.pools and clean_name(layer.pools)].append(number)
            if layer.pools is not None:
                check_table(layer.pools, layer.given)
        # The names and patterns that the settings have.
        self.names = [name for name in self._by_name if name is not None]
        self._patterns = [name for name in self.names if "*" in name]
        self._of_layers: dict[str, Rulebook] = {}
        self._of_pool: dict[str | None, Rulebook] = {}
        # That of a pool with no settings of its own.
        self.general = self.rulebook(None)
        self.rulebooks = {name: book for name in (None, *self.names) if (book := self._by_itself(name))}

    @classmethod
    def of(cls, version: Version) -> Self:
        stand_in_for_plugins(version.defaults)
        return cls(version.settings, version.defaults)

    def __reduce__(self) -> tuple[Any, ...]:
        plugins = list(filter(None, map(find_plugin, {era.settings.system for era in self.eras})))
        return _received, (plugins, self.given, self._noted, self._trial)

    def _dated(self, change: Given) -> Layer:
        if "from" not in change:
            raise UsageError('Each of [[changes]] needs a season or a day, as in from = "2025".')
        change = dict(change)
        day = self.calendar.fixed_day("changes.from", change.pop("from"), first=True)
        pool = change.pop("pool", None)
        if not isinstance(pool, str | int | None) or isinstance(pool, bool) or not str(pool).strip():
            raise UsageError(
                f"In the change from {day}: pool is one name or pattern, and not {quoted(pool)}."
            )
        for key, _ in flattened(change):
            if not can_be_dated(key):
                raise UsageError(
                    f"{quoted(key)} cannot change on a date. A change may set unfinished, teammates_loss, "
                    "banned, "
                    "seasons.carry, seasons.toward, and keys of rating, decay, bombs and leaderboard."
                )
        return Layer(self.calendar.start_of(day), None if pool is None else str(pool), change)

    def _by_itself(self, name: str | None) -> Rulebook | None:
        """A table is checked before any pool fits it, unless its constants may be for another's system."""
        try:
            return self.rulebook(name)
        except UsageError:
            own = [self._layers[number].given.get("rating") for number in self._by_name[name]]
            keys = {key for table in own if isinstance(table, dict) for key in table}
            others = {str(table["system"]) for table in self.settings.pools.values() if "system" in table}
            others.discard(system_of(self._fitting(name)))
            if name in self._patterns and keys and any(keys <= set(find_system(s).keys) for s in others):
                return None
            raise

    def _fitting(self, pool: str | None) -> list[Layer]:
        names = {None, pool, *(name for name in self._patterns if pool is not None and fits(name, pool))}
        return [self._layers[n] for n in sorted(n for name in names for n in self._by_name.get(name, ()))]

    def rulebook(self, pool: str | None) -> Rulebook:
        if pool not in self._of_pool:
            try:
                layers = _on_one_scale(self._fitting(pool))
                key = repr([(layer.start, layer.given) for layer in layers])
                if key not in self._of_layers:
                    self._of_layers[key] = self._resolved(layers)
            except UsageError as error:
                where = "" if pool is None else f"In the pool {quoted(pool)}: "
                raise UsageError(f"{where}{error}") from None
            self._of_pool[pool] = self._of_layers[key]
        return self._of_pool[pool]

    def _resolved(self, layers: list[Layer]) -> Rulebook:
        system = system_of(layers)
        is_own = self._trial is None or self._trial["system"] == system
        is_general = is_own and _scale(layers) == self._scale
        if not is_own:
            # The rule for leavers stays, so that all systems are tried on the same matches.
            leavers = Layer(NEVER, None, {"unfinished": defaults_of(system)["unfinished"]})
            layers = [leavers, *(layer._replace(given=without(layer.given, ON_SCALE)) for layer in layers)]
        layers = [*layers, Layer(NEVER, None, self._trial or {})]
        former = {} if self._noted is None else former_defaults(self._noted, settings_at(layers, NEVER))
        eras = []
        for start in sorted({layer.start for layer in layers}):
            try:
                eras.append(Era(start, *resolve(overlay(former, settings_at(layers, start)))))
            except UsageError as error:
                when = "" if start == NEVER else f"In the change from {self.calendar.day_of(start)}: "
                raise UsageError(f"{when}{error}") from None
        return Rulebook(eras, self.calendar, former, is_own, is_general)

    @property
    def eras(self) -> list[Era]:
        """Of all the tables, whether or not a pool fits them yet."""
        return [era for book in dict.fromkeys(self.rulebooks.values()) for era in book.eras]

    def eras_at(self, time: int) -> list[Era]:
        """These settle a table's columns, which so do not change when a pool has its first match."""
        return [book.at(time) for book in dict.fromkeys(self.rulebooks.values())]

    def has_tiers(self, time: int) -> bool:
        return any(era.settings.leaderboard.tiers for era in self.eras_at(time))

    @property
    def revisions(self) -> dict[str, int]:
        """Those of the formulas in use, and of what pools inherit, if that bears on these settings."""
        revisions = revisions_of(*(era.settings for era in self.eras))
        if any(map(self._inherits_otherwise, self.rulebooks)):
            revisions["pools"] = 2
        return revisions

    def _inherits_otherwise(self, pool: str | None) -> bool:
        """Under revision 1, a list of the hidden replaced the others, and ratings passed to another scale."""
        tables = [dict(flattened(layer.given)) for layer in self._fitting(pool)]
        lists = [set(map(str, own["leaderboard.hidden"])) for own in tables if "leaderboard.hidden" in own]
        if any(earlier - later for earlier, later in itertools.pairwise(lists)):
            return True
        system, scale = scale_in(self.given, pool)
        general = (key for layer in self._fitting(None) for key, _ in flattened(layer.given))
        has_ratings = any(key.startswith(("ratings", *RATING_VALUES)) for key in general)
        return has_ratings and system == self._scale[0] and scale != self._scale[1]

    @property
    def former(self) -> Given:
        """The defaults of an earlier release that it goes by, as settings that would keep them."""
        books = ((name, book) for name, book in self.rulebooks.items() if book.system != self.general.system)
        pools = {name: book.former for name, book in books if book.former}
        return self.general.former | ({"pools": pools} if pools else {})
