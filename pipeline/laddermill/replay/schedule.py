"""Which rules hold for a pool at any time: the defaults, the settings, `[pools]` and `[[changes]]`."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from laddermill.base.errors import UsageError
from laddermill.base.text import clean_name, quoted
from laddermill.io.settings_file import check_side_paths
from laddermill.model.calendar import NEVER, Calendar
from laddermill.model.overrides import with_overrides
from laddermill.model.pools import (
    ON_SCALE,
    RATING_VALUES,
    Layer,
    check_table,
    fits,
    includes_of,
    may_be_linked,
    on_one_scale,
    overlap,
    scale_of,
    settings_at,
    system_in,
    system_of,
    undated_layers,
)
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, Settings, flattened, overlay, without
from laddermill.rating.plugins import stand_in_for
from laddermill.rating.rules import Rules, defaults_of, resolve, revisions_of
from laddermill.rating.state import PERIOD, SEASON
from laddermill.rating.system import Role
from laddermill.rating.systems import all_systems, find_plugin, find_system
from laddermill.rating.terms import Terms
from laddermill.store.catalog import Version

# For a ladder that stores no defaults: the one default that has changed since such ladders were written.
_UNNOTED: dict[str, Any] = {"system": "portal-glicko", "unfinished": "void"}


def _defaults(system: str) -> dict[str, Any]:
    settings, _ = resolve({"system": system})
    steps = {"decay": settings.decay._asdict(), "bombs": settings.bombs._asdict()}
    return {"system": system, **dict(flattened(steps)), **defaults_of(system)}


def present_defaults(system: str, of_pools: Iterable[str] = ()) -> dict[str, Any]:
    """Today's defaults by dotted key. The defaults of the pools' own systems are under `others`."""
    others = {name: _defaults(name) for name in sorted(set(of_pools) - {system})}
    return _defaults(system) | ({"others": others} if others else {})


def stand_in_for_plugins(noted: Mapping[str, Any]) -> None:
    for own in filter(None, (noted, *noted.get("others", {}).values())):
        if own["system"] not in all_systems():
            stand_in_for(own)


def _former_defaults(noted: Mapping[str, Any], given: Given) -> Given:
    """The stored defaults that differ from today's, and that a pool's `given` settings do not override.

    A stored ladder is read with them until its next update.
    """
    noted, system = noted or _UNNOTED, given.get("system", Settings().system)
    if noted["system"] != system:
        noted = noted.get("others", {}).get(system, {})
    present, assigned = _defaults(system), dict(flattened(given))
    former = {
        key: value for key, value in noted.items() if key not in assigned and present.get(key, value) != value
    }
    return with_overrides({}, former)


class Era(NamedTuple):
    start: int
    settings: Settings
    rules: Rules

    @property
    def provisional_games(self) -> int:
        given = self.settings.leaderboard.provisional_games
        return self.rules.traits.provisional_games if given is None else given


@dataclass(frozen=True, eq=False)
class Rulebook:
    """A pool's eras. Pools with the same settings share a rulebook, and are replayed together."""

    eras: list[Era]
    calendar: Calendar
    # The defaults of an earlier release that are still in force.
    former: Given
    # Whether the ratings file's rows for the pool, and those for any pool, are on its scale.
    takes_own_ratings: bool
    takes_general_ratings: bool
    role: Role

    @property
    def system(self) -> str:
        return self.eras[0].settings.system

    def index_at(self, time: int) -> int:
        return bisect.bisect_right(self.eras, time, key=lambda era: era.start) - 1

    def at(self, time: int) -> Era:
        return self.eras[self.index_at(time)]

    def eras_between(self, after: int, until: int) -> list[tuple[Era, int]]:
        """The eras that overlap this span, each with its last moment in the span."""
        ends = [*(era.start - 1 for era in self.eras[1:]), until]
        pairs = zip(self.eras, ends, strict=True)
        return [(era, min(end, until)) for era, end in pairs if end > after and era.start <= until]

    def seasons(self, first: int, last: int) -> np.ndarray:
        """The season that `first` lies in, and those that begin up to `last`, each with its carry."""
        days = self.calendar.season_starts(self.calendar.day_of(first), self.calendar.day_of(last))
        seasons = [(NEVER, 1.0, 0.0)]
        for start in map(self.calendar.start_of, days.values()):
            if start <= last:
                _, settings, rules = self.at(start)
                toward = rules.traits.centre if settings.seasons.toward is None else settings.seasons.toward
                if start <= first:
                    seasons.clear()
                seasons.append((start, settings.seasons.carry, toward))
        return np.array(seasons, SEASON)

    def spans(self, first: int, last: int) -> np.ndarray:
        """The rating periods from `first` to `last`, or the seasons if there are no rating periods."""
        every = self.eras[0].settings.rating.get("period")
        if every is None:
            return self.seasons(first, last)
        numbers, starts = self.calendar.periods(every, first, last)
        seasons = self.seasons(int(starts[0]), last)
        seasons = seasons[np.searchsorted(seasons["start"], starts[:-1], side="right") - 1]
        columns = [starts[:-1], starts[1:], numbers[:-1], *(seasons[name] for name in SEASON.names or ())]
        return np.asarray(np.rec.fromarrays(columns, dtype=PERIOD)).view(PERIOD)


# The keys and tables that one of [[changes]] may set.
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


def as_key(value: Any) -> tuple[type, Any]:
    """Settings as a value to hash and compare. The order of a table counts, and `true` is not 1."""
    if isinstance(value, Mapping):
        return dict, tuple((key, as_key(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return list, tuple(map(as_key, value))
    return type(value), value


def _received(plugins: object, *arguments: Any) -> "Schedule":
    """Unpickle a schedule. `plugins` is only there so that unpickling loads them first."""
    return Schedule(*arguments)


class Schedule:
    def __init__(
        self, given: Given, noted: Mapping[str, Any] | None = None, trial: Given | None = None
    ) -> None:
        """`noted` are a stored ladder's defaults. A `trial` puts every pool under one system and its keys."""
        self.given, self._noted, self._trial = given, noted, trial
        # For what belongs to the whole ladder. A pool's own settings are in its rulebook.
        self.settings, _ = resolve(given)
        check_side_paths(self.settings)
        self._scale = scale_in(given)
        self.calendar = Calendar(self.settings)
        closed = self.settings.closed
        self.closed_day = None if closed is None else self.calendar.fixed_day("closed", closed, first=False)
        self.closed_until = NEVER if self.closed_day is None else self.calendar.end_of(self.closed_day)

        layers = [Layer(NEVER, None, without(given, ["pools", "changes"]))]
        self.includes = includes_of(self.settings.pools)
        layers += [
            Layer(NEVER, name, without(table, ["includes"])) for name, table in self.settings.pools.items()
        ]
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
        self._of_layers: dict[Hashable, Rulebook] = {}
        self._of_pool: dict[str | None, Rulebook] = {}
        # The rulebook of a pool with no settings of its own.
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
                    "banned, seasons.carry, seasons.toward, and keys of rating, decay, bombs and leaderboard."
                )
        return Layer(self.calendar.start_of(day), None if pool is None else str(pool), change)

    def _by_itself(self, name: str | None) -> Rulebook | None:
        """The rulebook of one table of [pools], which checks the table before any pool fits it.

        None for a pattern whose constants belong to a system that another table chooses.
        """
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
                layers, role = self._layers_of(pool)
                key = as_key([role, *((layer.start, layer.given) for layer in layers)])
                if key not in self._of_layers:
                    self._of_layers[key] = self._resolved(layers, role)
            except UsageError as error:
                where = "" if pool is None else f"In the pool {quoted(pool)}: "
                raise UsageError(f"{where}{error}") from None
            self._of_pool[pool] = self._of_layers[key]
        return self._of_pool[pool]

    def including(self, pool: str | None) -> list[str]:
        """The pools that include this one."""
        if pool is None or pool in self.includes:
            return []
        return [
            name for name, patterns in self.includes.items() if any(fits(each, pool) for each in patterns)
        ]

    def _links(self, pool: str) -> bool:
        """Whether this including pool's system links the pools that it includes."""
        return find_system(self._trial["system"] if self._trial else system_in(self.given, pool)).links

    @property
    def has_links(self) -> bool:
        return any(map(self._links, self.includes))

    def linked_by(self, pool: str | None) -> str | None:
        names = list(filter(self._links, self.including(pool)))
        if len(names) > 1 and not self._trial:
            raise UsageError(
                f"both {quoted(names[0])} and {quoted(names[1])} include it under kalman, and it can be "
                "linked only once. Leave it out of one, or give one of them another system."
            )
        return names[0] if names else None

    @property
    def pool_of_general_ratings(self) -> str:
        """Where a dated row of the ratings file belongs if it names no pool."""
        systems = {name: system_in(self.given, name) for name in self.includes}
        names = [
            name for name, own in systems.items() if own == self.settings.system and find_system(own).links
        ]
        return names[0] if len(names) == 1 else DEFAULT_POOL

    def _hidden_in_included(self, pool: str) -> Iterator[Layer]:
        """This goes by the settings alone, so that a pool's first match changes no earlier table."""
        for layer in self._layers:
            hidden = dict(flattened(layer.given)).get("leaderboard.hidden")
            is_includable = layer.pools is not None and clean_name(layer.pools) not in self.includes
            if (
                hidden
                and is_includable
                and any(overlap(str(layer.pools), each) for each in self.includes[pool])
            ):
                yield layer._replace(given={"leaderboard": {"hidden": hidden}})

    def _layers_of(self, pool: str | None) -> tuple[list[Layer], Role]:
        layers = _on_one_scale(self._fitting(pool))
        if pool in self.includes:
            return [*layers, *self._hidden_in_included(pool)], "including" if self._links(pool) else "none"
        including = self.linked_by(pool)
        return (layers, "none") if including is None else (self._linked(layers, including), "linked")

    def _linked(self, layers: list[Layer], including: str) -> list[Layer]:
        """The including pool's settings, and above them the few that a linked pool has for itself."""
        shared = _on_one_scale(self._fitting(including))
        if system_of(layers) != system_of(shared) and not self._trial:
            raise UsageError(
                f"{quoted(including)} includes it under {system_of(shared)}, so it needs that system too, "
                f"and not {system_of(layers)}. Or leave it out of includes."
            )
        own = []
        for layer in layers:
            is_shared = layer.pools is None or fits(layer.pools, including)
            keys = dict(flattened(layer.given))
            refused = [key for key in keys if not may_be_linked(key)]
            if refused and not is_shared and not self._trial:
                raise UsageError(
                    f"{quoted(refused[0])} is the same in all pools that {quoted(including)} links, so set "
                    "it there. A linked pool may set rating.unit, spread, power, win_bonus, advantage and "
                    "pool_deviation, the rules for leavers, and [leaderboard]."
                )
            dropped = [key for key in layer.given if key != "leaderboard"] if is_shared else refused
            own.append(layer._replace(given=without(layer.given, dropped)))
        return [layer._replace(given=without(layer.given, ["leaderboard"])) for layer in shared] + own

    def _resolved(self, layers: list[Layer], role: Role) -> Rulebook:
        system = system_of(layers)
        is_own = self._trial is None or self._trial["system"] == system
        # A starting rating for any pool goes to the level, and so only once.
        is_general = is_own and _scale(layers) == self._scale and role != "linked"
        if not is_own:
            # The rule for leavers stays, so that all systems are tried on the same matches.
            leavers = Layer(NEVER, None, {"unfinished": defaults_of(system)["unfinished"]})
            layers = [leavers, *(layer._replace(given=without(layer.given, ON_SCALE)) for layer in layers)]
        layers = [*layers, Layer(NEVER, None, self._trial or {})]
        former = {} if self._noted is None else _former_defaults(self._noted, settings_at(layers, NEVER))
        eras: list[Era] = []
        for start in sorted({layer.start for layer in layers}):
            # A form that is switched off has yet to fade, so the pool keeps terms, as an including one does.
            has_terms = role == "none" and eras and isinstance(eras[-1].rules.pace, Terms)
            try:
                given = overlay(former, settings_at(layers, start))
                eras.append(Era(start, *resolve(given, "including" if has_terms else role)))
            except UsageError as error:
                when = "" if start == NEVER else f"In the change from {self.calendar.day_of(start)}: "
                raise UsageError(f"{when}{error}") from None
        return Rulebook(eras, self.calendar, former, is_own, is_general, role)

    @property
    def eras(self) -> list[Era]:
        """The eras of all rulebooks, even of tables that no pool fits yet."""
        return [era for book in dict.fromkeys(self.rulebooks.values()) for era in book.eras]

    def eras_at(self, time: int) -> list[Era]:
        """Each rulebook's era. Tables take their columns from these, so a new pool adds no column."""
        return [book.at(time) for book in dict.fromkeys(self.rulebooks.values())]

    def has_tiers(self, time: int) -> bool:
        return any(era.settings.leaderboard.tiers for era in self.eras_at(time))

    @property
    def revisions(self) -> dict[str, int]:
        """The revisions of the formulas in use, and of how pools inherit if that matters here."""
        revisions = revisions_of(*(era.settings for era in self.eras))
        if any(map(self._inherits_otherwise, self.rulebooks)):
            revisions["pools"] = 2
        return revisions

    def _inherits_otherwise(self, pool: str | None) -> bool:
        """Whether revision 1 of how pools inherit would give this pool other settings.

        In it, a pool's list of hidden players replaced the general one, and ratings were inherited across
        scales.
        """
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
        """The defaults of an earlier release that are still in force, as settings that would keep them."""
        books = ((name, book) for name, book in self.rulebooks.items() if book.system != self.general.system)
        pools = {name: book.former for name, book in books if book.former}
        return self.general.former | ({"pools": pools} if pools else {})
