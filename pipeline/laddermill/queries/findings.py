"""What stands out in a pool's health, in words. Each states figures, and is only said well beyond chance."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import to_numpy
from laddermill.base.text import decimals_for
from laddermill.model.calendar import NEVER
from laddermill.queries.causes import PARTS
from laddermill.queries.health import Health
from laddermill.rating.rules import defaults_of
from laddermill.replay.rulebook import Era

# In standard errors. Chance gets this far once in 16,000 times.
_BEYOND_CHANCE = 4
# The least that is worth a word: of the spread, of a win, and of the matches.
_LEAST_DRIFT, _LEAST_SURPRISE, _LEAST_UNRATED = 0.25, 0.02, 0.1
_FEWEST_PLAYERS = 10
_CAUSES = dict(zip(PARTS, ("play", "decay", "season carry", "penalties", "set ratings"), strict=True))


def findings(health: Health, rows: pa.Table, era: Era) -> list[str]:
    """`rows` are one pool's, and `era` has its rules at their end."""
    at_home = health.at_home[rows["pool"][0].as_py()]
    return list(filter(None, (drift(rows), _advantage(at_home, era), *_unrated(rows))))


def drift(rows: pa.Table) -> str | None:
    """Of the mean rating, in one pool's rows: from the first third of its periods to the last."""
    known = rows.filter(rows["spread"].is_valid())
    if len(known) < 2:
        return None
    mean, spread, active = (to_numpy(known[name]) for name in ("mean_rating", "spread", "active"))
    third, days = max(len(known) // 3, 1), known["as_of"].to_pylist()
    first, last = slice(third), slice(-third, None)
    early, late = (np.average(mean[part], weights=active[part]) for part in (first, last))
    move, is_up = abs(late - early), late > early
    # The first period is left out, as it has the ratings that players were brought in with.
    points = {name: to_numpy(rows[name])[1:].sum() * (1 if is_up else -1) for name in PARTS}
    # Points are counted and not sampled. Without them, the move has to be beyond the chance of who played.
    is_explained = (
        sum(points.values()) > move * active[last].mean() / 2 and active[last].mean() >= _FEWEST_PLAYERS
    )
    error = math.hypot(*(spread[part].mean() / active[part].mean() ** 0.5 for part in (first, last)))
    if move <= _LEAST_DRIFT * spread[last].mean() or not (is_explained or move > _BEYOND_CHANCE * error):
        return None
    places, verb, cause = (
        decimals_for(late),
        "added" if is_up else "taken",
        max(points, key=points.__getitem__),
    )
    why = f"All in all, too few points were {verb} to explain it. Look at who comes and goes."
    if is_explained:
        total = f"{points[cause]:,.{places}f}"
        why = (
            f"Over all players, the most points since {rows['as_of'][0]} were {verb} by {_CAUSES[cause]}: "
            f"{total}."
        )
    return (
        f"Ratings {'inflate' if is_up else 'deflate'}: the mean of the active players was "
        f"{early:.{places}f} up to "
        f"{days[third - 1]}, and {late:.{places}f} after {days[-third - 1]}. {why}"
    )


def _advantage(sums: np.void, era: Era) -> str | None:
    count = sums["matches"]
    # A log that lists the winner first has no side that could be favoured.
    if count < 30 or not 0.05 < sums["scored"] / count < 0.95:
        return None
    surprise = (sums["scored"] - sums["expected"]) / count
    error = math.sqrt(max(sums["squared_surprise"] / count - surprise**2, 0) / count)
    if abs(surprise) <= max(_BEYOND_CHANCE * error, _LEAST_SURPRISE):
        return None
    since = " since the advantage last changed" if sums["since"] != NEVER else ""
    system, advantage = era.settings.system, era.rules.traits.advantage
    if "rating.advantage" not in defaults_of(system):
        advice = f"{system} cannot allow for that, but elo and glicko have rating.advantage."
    else:
        advice = (
            f"rating.advantage is {f'{advantage:g}' if advantage else 'not set'}, and laddermill tune "
            "can fit it."
        )
    return (
        f"Side A has {'an advantage' if surprise > 0 else 'a disadvantage'} that the ratings miss: it scored "
        f"{sums['scored'] / count:.1%}, where {sums['expected'] / count:.1%} was expected{since}. {advice}"
    )


def _unrated(rows: pa.Table) -> Iterator[str]:
    matches = to_numpy(rows["matches"])
    unrated = round(np.nansum(to_numpy(rows["unrated_share"]) * matches))
    if unrated >= 10 and unrated > _LEAST_UNRATED * matches.sum():
        yield f"Nobody was rated in {unrated:,} of the {matches.sum():,} matches. Look at their leavers."
