"""The systems that users write. They are loaded by the user alone: no setting and no ladder names code."""

import functools
import hashlib
import inspect
import keyword
import math
import os
import pickle
from collections import namedtuple
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.base.disk import user_path
from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.base.user_code import compile_failure, digest_of, pickled, run_file, used_by
from laddermill.model.settings import Number
from laddermill.rating.pace import WithMemory
from laddermill.rating.seats import LEAST_WEIGHT, lead, logistic, score, stat_of, total_sides
from laddermill.rating.state import PLAYER, Match, Record
from laddermill.rating.system import System, Traits

Formula = Callable[[Any, Any, Any, Any], float]
# Keys of [rating] that every such system has.
_USUAL_KEYS = {"initial": 1500.0}
_KINDS: dict[type, Any] = {bool: bool, int: Number, float: Number}


class Them(NamedTuple):
    rating: float
    games: float
    size: float


class Game(NamedTuple):
    score: float
    margin: float
    weight: float


@inlined
def _formula_arguments(match: Match, me: Record) -> tuple[Them, Game]:
    """Fill `match.room.player`, and return the formula's `them` and `match`. `match.sides` must be filled."""
    rating, games, scored, shares, size = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(match.count):
        other = match.seats[index]
        if other.side != me.side:
            rating, games = rating + other.share * other.rating, games + other.share * other.games
            scored, shares, size = scored + other.share * score(me, other), shares + other.share, size + 1
    player, side = match.room.player[0], match.sides[me.side]
    player.rating, player.games, player.peak_rating = me.rating, me.games, me.peak
    player.idle_days, player.home = me.idle_days, me.home
    player.side_rating, player.side_size = side.rating / side.size, side.players
    player.memory, player.stat = me.memory, stat_of(match, me)
    margin = -match.margin if me.side else match.margin
    return Them(rating / shares, games / shares, size), Game(scored / shares, margin, match.weight * me.share)


def _formulas_of(formula: Formula | None, defaults: Mapping[str, Any], name: str) -> type[Any]:
    """The NamedTuple of a system. With no formula, it can do all but update."""
    if name in globals():
        return globals()[name]  # type: ignore[no-any-return]

    def traits(self: Any) -> Traits:
        return Traits(self.initial, advantage=getattr(self, "advantage", 0.0))

    def deviation_after_idle(self: Any, deviation: float, volatility: float, idle_days: float) -> float:
        return deviation

    def update(self: Any, match: Match) -> None:
        total_sides(match.seats, match.count, 0.0, False, match.sides)
        for index in range(match.count):
            me = match.seats[index]
            them, game = _formula_arguments(match, me)
            me.new_rating = formula(match.room.player[0], them, game, self)  # type: ignore[misc]
            if me.share >= LEAST_WEIGHT:
                me.memory = match.room.player[0].memory

    def expected(self: Any, me: Record, other: Record, sides: np.ndarray) -> float:
        return logistic(me.rating - other.rating)

    def expected_at_home(self: Any, me: Record, other: Record, sides: np.ndarray) -> float:
        return logistic(lead(me, other, self.advantage))

    values = [value if isinstance(value, bool) else float(value) for value in defaults.values()]
    make: Any = namedtuple
    kind = make(name, defaults, defaults=values, module=__name__)
    kind.__annotations__ = {key: _KINDS[type(value)] for key, value in zip(defaults, values, strict=True)}
    kind.traits, kind.deviation_after_idle, kind.update = traits, deviation_after_idle, update
    kind.expected = expected_at_home if "advantage" in defaults else expected
    # A kernel on disk names its types, and has to find this one again in the next process.
    globals()[name] = kind
    return kind  # type: ignore[no-any-return]


LOADING_ADVICE = "Give its file with --plugin FILE.py or LADDERMILL_PLUGINS, or import it."
_TAKEN_KEYS = ("period", "traits", "update", "expected", "deviation_after_idle", "count", "index")


@dataclass(frozen=True)
class Plugin:
    name: str
    # None for a plug-in that a ladder was rated by, but that is not loaded.
    formula: Formula | None
    defaults: Mapping[str, Any]
    search: Mapping[str, tuple[float, float]]

    @functools.cached_property
    def digest(self) -> str:
        """The formula's digest. It is taken at first use, when helpers further down its file exist too."""
        return digest_of(self.formula) if self.formula else "0"

    @functools.cached_property
    def system(self) -> System:
        if self.formula:
            for function in used_by(self.formula):
                if isinstance(function, FunctionType):
                    inlined(function)
        # The cache of kernels knows a formula only by the name of its type.
        identity = repr((self.digest, self.defaults, getattr(self.formula, "__module__", "")))
        kind = f"Formula{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
        summary = (self.formula and inspect.getdoc(self.formula)) or "A formula from a plug-in."
        formulas = _formulas_of(self.formula, self.defaults, kind)
        return System(
            self.name,
            summary.splitlines()[0],
            formulas,
            self.search,
            pace=lambda formulas, role: WithMemory(),
            revision=int(self.digest[:13], 16),
        )

    def mentions(self, name: str) -> bool:
        """Whether the formula, or a function that it calls, has this attribute or key in its code."""
        used = used_by(self.formula) if self.formula else []
        codes = [function.__code__ for function in used if isinstance(function, FunctionType)]
        return any(name in (*code.co_names, *code.co_consts) for code in codes)

    def failure(self) -> str | None:
        """Why the formula cannot be compiled, or None if it can."""
        arguments = np.zeros(1, PLAYER)[0], Them(0.0, 0.0, 1.0), Game(0.0, 0.0, 1.0), self.system.formulas()
        return compile_failure(self.formula, arguments) if self.formula else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the function itself, since a cluster's worker may not have its file."""
        formula = self.formula and pickled(self.formula)
        return _received, (self.name, formula, self.defaults, self.search, self.digest)


PLUGINS: dict[str, Plugin] = {}


def _received(name: str, formula: bytes, defaults: Any, search: Any, digest: str) -> Plugin:
    if name not in PLUGINS or (PLUGINS[name].digest, PLUGINS[name].defaults) != (digest, defaults):
        PLUGINS[name] = Plugin(name, pickle.loads(formula), defaults, search)
        vars(PLUGINS[name])["digest"] = digest  # The worker may not have the source.
    return PLUGINS[name]


def declared(
    name: str, defaults: Mapping[str, Any], search: Mapping[str, tuple[float, float]]
) -> Callable[[Formula], Formula]:
    defaults = _USUAL_KEYS | dict(defaults)
    for key, value in defaults.items():
        if key in _TAKEN_KEYS or key.startswith("_") or keyword.iskeyword(key) or not key.isidentifier():
            raise UsageError(f"A system's setting cannot be called {quoted(key)}.")
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise UsageError(f"The default of {key} cannot be {quoted(value)}. Give a number, True or False.")
    for key, ends in search.items():
        is_range = isinstance(ends, tuple | list) and len(ends) == 2
        if key not in defaults or not is_range or not ends[0] < ends[1]:
            raise UsageError('search takes settings of the system and their ranges, as in {"k": (8, 64)}.')

    def register(formula: Formula) -> Formula:
        function = getattr(formula, "py_func", formula)
        if not isinstance(function, FunctionType) or function.__code__.co_argcount != 4:
            raise UsageError("A system is a function of four arguments: me, them, match and settings.")
        PLUGINS[name] = Plugin(name, function, defaults, search)
        return formula

    return register


@functools.cache
def load_from_environment() -> None:
    for path in filter(None, os.environ.get("LADDERMILL_PLUGINS", "").split(os.pathsep)):
        run_file(user_path(path))


def stand_in_for(noted: Mapping[str, Any]) -> None:
    """Let a ladder be opened without its plug-in, by the defaults that it has noted for it."""
    keys = {key.removeprefix("rating."): value for key, value in noted.items() if key.startswith("rating.")}
    if noted["system"] not in PLUGINS or PLUGINS[noted["system"]].formula is None:
        PLUGINS[noted["system"]] = Plugin(noted["system"], None, _USUAL_KEYS | keys, {})
