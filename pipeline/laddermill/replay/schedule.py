"""Which rules hold for a pool at any time: the defaults, the settings, `[pools]` and `[[changes]]`."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from laddermill.base.errors import UsageError
from laddermill.base.text import clean_name, quoted
from laddermill.io.settings_file import check_side_paths
from laddermill.model.calendar import NEVER, Calendar
from laddermill.model.matches import Matches
from laddermill.model.overrides import with_overrides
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
from laddermill.model.settings import Given, Settings, flattened, overlay, without
from laddermill.rating.loop import rules_table
from laddermill.rating.plugins import stand_in_for
from laddermill.rating.rules import Rules, defaults_of, resolve, revisions_of
from laddermill.rating.state import PERIOD, SEASON, state_types
from laddermill.rating.systems import all_systems, find_plugin, find_system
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
                layers = _on_one_scale(self._fitting(pool))
                key = as_key([(layer.start, layer.given) for layer in layers])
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
        former = {} if self._noted is None else _former_defaults(self._noted, settings_at(layers, NEVER))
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


# An index into an array. Where all pools have the same rules it is a slice, and nothing is copied.
Rows = np.ndarray | slice
ALL = slice(None)


class Part(NamedTuple):
    """The matches of a batch that share a rulebook, and where they and their seats are in that batch."""

    book: Rulebook
    matches: Matches
    rows: Rows
    seats: Rows

    @property
    def rules(self) -> Rules:
        """For a batch that lies within one era, as a cursor's do."""
        return self.book.at(self.matches.time[0]).rules


class PoolRules:
    """Each pool's rulebook, and the players and matches split by rulebook."""

    def __init__(self, schedule: Schedule, pools: list[str], pool_of_player: np.ndarray) -> None:
        self.schedule, self.pools, self.pool_of_player = schedule, pools, pool_of_player
        self.of_pool = list(map(schedule.rulebook, pools))
        numbers = {
            book: number for number, book in enumerate(dict.fromkeys(self.of_pool or [schedule.general]))
        }
        self.books = list(numbers)
        book_of_pool = np.array([numbers[book] for book in self.of_pool], np.min_scalar_type(len(numbers)))
        self.book_of_player = book_of_pool.take(pool_of_player)
        # NEVER, and then each time at which some pool's rules change.
        self.starts = sorted({era.start for book in self.books for era in book.eras})
        rules = [era.rules for book in self.books for era in book.eras]
        self._tables: dict[int, np.ndarray] = {}
        # The records of a player and of a pool.
        self.state_types = state_types(part for own in rules for part in (own.system, own.pace))

    def __reduce__(self) -> tuple[Any, ...]:
        return PoolRules, (self.schedule, self.pools, self.pool_of_player)

    def rules_table(self, time: int) -> np.ndarray:
        start = self.starts[bisect.bisect_right(self.starts, time) - 1]
        if start not in self._tables:
            rules = {pool: book.at(start).rules for pool, book in enumerate(self.of_pool)}
            self._tables[start] = rules_table(len(self.pools), rules)
        return self._tables[start]

    def under(self, schedule: Schedule) -> "PoolRules":
        return PoolRules(schedule, self.pools, self.pool_of_player)

    def values(self, time: int, value: Callable[[Era], Any], players: Rows = ALL) -> np.ndarray:
        """One setting for each of these players. It is a single value if they all share their rules."""
        values = np.array([value(book.at(time)) for book in self.books])
        return values if len(values) == 1 else values.take(self.book_of_player[players])

    def groups(self, players: Rows = ALL) -> Iterator[tuple[Rulebook, Rows]]:
        """Each rulebook, and which of these players it is for."""
        if len(self.books) == 1:
            yield self.books[0], ALL
            return
        numbers = self.book_of_player[players]
        order = np.argsort(numbers, kind="stable")
        bounds = itertools.pairwise([0, *np.cumsum(np.bincount(numbers)).tolist()])
        for book, (start, stop) in zip(self.books, bounds, strict=False):
            if start < stop:
                yield book, order[start:stop]

    def parts(self, matches: Matches, with_seats: bool = True) -> Iterator[Part]:
        """Split a batch by rulebook. Each part keeps the order of its matches."""
        for book, rows in self.groups(matches.player[matches.offsets[:-1]] if len(self.books) > 1 else ALL):
            if isinstance(rows, slice) or len(rows) == len(matches):
                yield Part(book, matches, ALL, ALL)
            else:
                yield Part(book, matches.take(rows), rows, matches.seats_of(rows) if with_seats else ALL)

    def periods_between(self, after: int, until: int) -> list[tuple[int, int]]:
        """Cut this span wherever a pool's rules change. Each piece is a pair of `after` and `until`."""
        cuts = [start - 1 for start in self.starts[1:] if after < start - 1 < until]
        return list(itertools.pairwise([after, *cuts, until]))
