"""The answer of `forecast`."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from laddermill.api.answers import LadderAnswer
from laddermill.api.arguments import Output
from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.io.locations import locate
from laddermill.model.calendar import Day
from laddermill.queries.annotate import read_fixtures
from laddermill.queries.entrants import read_entrants
from laddermill.queries.forecast import Runs, of_bracket, of_field, of_league
from laddermill.replay.view import LadderView
from laddermill.stops.gate import pass_gate
from laddermill.stops.misses import fixture_stops, newcomer_stops

_USUAL_POINTS = (3, 1, 0)


@dataclass
class Forecast(LadderAnswer):
    runs: Runs
    as_of: Day


def _points(given: str | Sequence[float] | None) -> tuple[float, ...]:
    try:
        parts = given.split(",") if isinstance(given, str) else _USUAL_POINTS if given is None else given
        points = tuple(map(float, parts))
    except (TypeError, ValueError):
        points = ()
    if len(points) != 3 or not all(map(math.isfinite, points)):
        raise UsageError(
            f"points cannot be {quoted(given)}. Give those for a win, a draw and a loss, as in 3,1,0."
        )
    return points


def forecast_answer(
    view: LadderView,
    output: Output,
    files: Mapping[str, Any],
    runs: Runs,
    as_of: Day | None,
    pool: str | None,
    since: Day | None,
    points: str | Sequence[float] | None,
    neutral: bool,
    accepted: frozenset[str],
) -> Forecast:
    """`files` has `fixtures`, `bracket` and `field`, of which one is given."""
    given = {kind: origin for kind, origin in files.items() if origin is not None}
    if len(given) != 1:
        raise UsageError("Give one of --fixtures, --bracket and --field.")
    ((kind, origin),) = given.items()
    if kind == "fixtures":
        fixtures = read_fixtures(view, origin, as_of, pool)
        stops = list(fixture_stops(view, fixtures, neutral))
        newcomers = {name: fixtures.where(name) for name in fixtures.newcomers}
        pass_gate([*stops, *newcomer_stops(view, newcomers)], accepted)
        table = of_league(fixtures, since, _points(points), neutral, runs, pool)
        return Forecast([table], output, fixtures.view, runs, fixtures.day, drawn=table)
    if since is not None or points is not None:
        raise UsageError("--from and --points go with --fixtures.")
    if isinstance(origin, list | tuple) or getattr(origin, "ndim", None) == 1:
        origin = pa.table({"player": pa.array(map(str, origin), pa.string())})
    origin = locate(origin) if isinstance(origin, str | os.PathLike) else origin
    entrants = read_entrants(view, origin, as_of, pool, has_byes=kind == "bracket")
    pass_gate(newcomer_stops(view, entrants.newcomers), accepted)
    table = (of_bracket if kind == "bracket" else of_field)(entrants, runs)
    return Forecast([table], output, entrants.view, runs, entrants.day, drawn=table)
