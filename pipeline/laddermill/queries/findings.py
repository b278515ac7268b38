"""What stands out in the figures of `health`, as sentences."""

import math

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import to_numpy
from laddermill.base.text import decimals_for
from laddermill.model.calendar import NEVER
from laddermill.queries.health import ELSEWHERE, PARTS, Health
from laddermill.rating.rules import defaults_of
from laddermill.replay.schedule import Era

# In standard errors. Chance gets this far once in 16,000 times.
_BEYOND_CHANCE = 4
# The smallest findings to report: as shares of the ratings' spread, of a win, and of the matches.
_LEAST_DRIFT, _LEAST_SURPRISE, _LEAST_UNRATED = 0.25, 0.02, 0.1
_FEWEST_PLAYERS = 10
_CAUSES = dict(zip(PARTS, ("play", "decay", "season carry", "penalties", "set ratings"), strict=True))
_CAUSES[ELSEWHERE] = "play in other pools"


def findings(health: Health, rows: pa.Table, era: Era) -> list[str]:
    """Sentences on what stands out in one pool's `rows`. `era` has the pool's rules at their end."""
    neutral, at_home = health.side_a[rows["pool"][0].as_py()]
    found = drift(rows), penalties(rows), _advantage(at_home, era), _first_side(neutral), _unrated(rows)
    return list(filter(None, found))


def drift(rows: pa.Table) -> str | None:
    """A sentence if one pool's mean rating has moved from the first third of its periods to the last."""
    known = rows.filter(rows["spread"].is_valid())
    if len(known) < 2:
        return None
    mean, spread, active = (to_numpy(known[name]) for name in ("mean_rating", "spread", "active"))
    third, days = max(len(known) // 3, 1), known["as_of"].to_pylist()
    first, last = slice(third), slice(-third, None)
    early, late = (np.average(mean[part], weights=active[part]) for part in (first, last))
    move, is_up = abs(late - early), late > early
    # The first period is left out, as it has the ratings that players were brought in with.
    points = {
        name: to_numpy(rows[name])[1:].sum() * (1 if is_up else -1)
        for name in _CAUSES
        if name in rows.column_names
    }
    # A move counts if the points that were added explain it, or if it is too large to be sampling noise.
    is_explained = sum(points.values()) > move * active[last].mean() / 2
    is_clear = is_explained and active[last].mean() >= _FEWEST_PLAYERS
    error = math.hypot(*(spread[part].mean() / active[part].mean() ** 0.5 for part in (first, last)))
    if move <= _LEAST_DRIFT * spread[last].mean() or not (is_clear or move > _BEYOND_CHANCE * error):
        return None
    places, verb = decimals_for(late), "added" if is_up else "taken"
    cause = max(points, key=points.__getitem__)
    why = f"The points that were {verb} over all players explain less than half of that."
    if is_explained:
        total = f"{points[cause]:,.{places}f}"
        why = (
            f"Over all players, the most points since {rows['as_of'][0]} were {verb} by {_CAUSES[cause]}: "
            f"{total}."
        )
    return (
        f"Ratings {'inflate' if is_up else 'deflate'}: the mean of the active players was "
        f"{early:.{places}f} up to {days[third - 1]}, and {late:.{places}f} after {days[-third - 1]}. {why}"
    )


def penalties(rows: pa.Table) -> str | None:
    """A sentence if penalties took much from one pool's players, even if the mean rating has settled."""
    taken, spread = -to_numpy(rows["from_penalties"]).sum(), rows["spread"].drop_null()
    if taken <= 0 or not len(spread):
        return None
    # The newcomers are all the players only if the rows begin with the ladder.
    players = max(to_numpy(rows["active"]).max(), to_numpy(rows["newcomers"]).sum())
    if taken / players <= _LEAST_DRIFT * to_numpy(spread).mean():
        return None
    places = decimals_for(np.nanmean(to_numpy(rows["mean_rating"])))
    return (
        f"Penalties weigh on the ratings: they took {taken:,.{places}f} points, or about "
        f"{taken / players:,.{places}f} a player, where the spread is {to_numpy(spread).mean():,.{places}f}."
    )


def _surprise(sums: np.void) -> str | None:
    """What side A scored and what was expected, if the gap is beyond chance."""
    count, decisive = sums["matches"], sums["decisive"]
    # A log that lists the winner first has no side that could be favoured.
    if count < 30 or not 0.05 * decisive < sums["scored"] - (count - decisive) / 2 < 0.95 * decisive:
        return None
    surprise = (sums["scored"] - sums["expected"]) / count
    error = math.sqrt(max(sums["squared_surprise"] / count - surprise**2, 0) / count)
    if abs(surprise) <= max(_BEYOND_CHANCE * error, _LEAST_SURPRISE):
        return None
    return (
        f"Side A has {'an advantage' if surprise > 0 else 'a disadvantage'} that the ratings miss: it got "
        f"{sums['scored'] / count:.1%}, where {sums['expected'] / count:.1%} was expected"
    )


def _first_side(sums: np.void) -> str | None:
    if not (finding := _surprise(sums)):
        return None
    return (
        f"{finding}, as the first side of {sums['matches']:,.0f} matches with nobody at home. "
        "rating.advantage applies only to a side that the log marks as at home."
    )


def _advantage(sums: np.void, era: Era) -> str | None:
    if not (finding := _surprise(sums)):
        return None
    since = " since the advantage last changed" if sums["since"] != NEVER else ""
    system, advantage = era.settings.system, era.rules.traits.advantage
    if "rating.advantage" not in defaults_of(system):
        advice = f"{system} cannot allow for that, but elo and glicko have rating.advantage."
    else:
        setting = f"{advantage:g}" if advantage else "not set"
        advice = f"rating.advantage is {setting}, and laddermill tune can fit it."
    return f"{finding}{since}. {advice}"


def _unrated(rows: pa.Table) -> str | None:
    matches = to_numpy(rows["matches"])
    unrated = round(np.nansum(to_numpy(rows["unrated_share"]) * matches))
    if unrated < 10 or unrated <= _LEAST_UNRATED * matches.sum():
        return None
    return f"Nobody was rated in {unrated:,} of the {matches.sum():,} matches. Look at their leavers."
