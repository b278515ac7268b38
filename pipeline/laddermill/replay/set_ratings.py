"""The rows of the ratings file as starting values, and as ratings that are set on a date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, run_starts, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.model.calendar import NEVER
from laddermill.model.roster import DEFAULT_POOL
from laddermill.parse.side_files import OF_POOL, in_full
from laddermill.rating.loop import newcomers
from laddermill.rating.pace import ByPeriod, after_idle
from laddermill.rating.rules import Rules
from laddermill.rating.state import COUNTERS, SET_RATING, state_types
from laddermill.rating.terms import Terms
from laddermill.replay.declared import COLUMNS, fields_of, further_fields
from laddermill.replay.players import PlayerIndex
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.schedule import Rulebook

# A lead this large shows even a tiny factor of decay to full precision.
_FAR = 1e12
_LEAST_DEVIATION = 1e-6
# A deviation that is a sum of terms may pass its limit in the last bits.
_ROUNDING = 1 + 1e-12


def _with_idle_clocks(rows: np.ndarray, is_standing: np.ndarray, book: Rulebook) -> np.ndarray:
    """Fill in, in place, when each of one rulebook's SET_RATINGs starts to be idle.

    `is_standing` marks the rows with `as_of`, which come from a table of standings.
    """
    has_never_played = is_standing & (rows["games"] == 0)
    since = np.where(has_never_played, NEVER, rows["time"])
    # A dated row with no rating stores the idle effects up to its time, and they must not count again.
    is_settled = (rows["time"] != NEVER) & np.isnan(rows["rating"])
    since = np.where((rows["last_played"] == NEVER) | is_settled, since, rows["last_played"])
    rows["idle_since"] = np.where(is_standing & (rows["idle_since"] != NEVER), rows["idle_since"], since)
    rows["period_end"], ticks = NEVER, np.flatnonzero(rows["idle_since"] != NEVER)
    if len(ticks) and isinstance(book.eras[0].rules.pace, ByPeriod):
        times = rows["idle_since"][ticks]
        periods = book.spans(int(times.min()), int(times.max()))
        own = periods[np.searchsorted(periods["start"], times, side="right") - 1]
        for name, field in (("idle_since", "start"), ("period_end", "end"), ("period_number", "number")):
            rows[name][ticks] = own[field]
    for time in np.unique(rows["time"][is_standing]).tolist():
        which = is_standing & (rows["time"] == time)
        used = fields_of(book, time)
        for name in set(further_fields(rows)).difference(used):
            rows[name][which] = np.nan
        if "term" in used:
            rows[which] = _without_fading(rows[which], book, time)
        # A linked pool's offset is taken from the level as it is at that time, idle effects included.
        elif book.role != "linked":
            rows[which] = _without_idle_effects(rows[which], book, book.at(time).rules, time)
    return rows


def _seen_at(time: int, rows: np.ndarray, book: Rulebook, rules: Rules, **trial: object) -> np.ndarray:
    """What `after_idle` would make of these rows, if they had the `trial` values."""
    kind, _ = state_types([rules.pace])
    states = np.repeat(newcomers([rules], kind), len(rows))
    states["volatility"] = np.where(np.isnan(rows["volatility"]), states["volatility"], rows["volatility"])
    clocks = {name: rows[name] for name in ("idle_since", "period_end", "period_number")}
    for name, values in ({"deviation": 0} | clocks | trial).items():
        if name in (kind.names or ()):
            states[name] = values
    return after_idle(rules, states, np.arange(len(rows)), np.array([time]), book.spans(time, time))


def _without_fading(rows: np.ndarray, book: Rulebook, time: int) -> np.ndarray:
    """`_without_idle_effects` for ratings that include a form. A table that lacks it has a form of 0."""
    rules = bare = book.at(time).rules
    if isinstance(rules.pace, Terms):
        usual = np.minimum(rules.pace.form_deviation**2, rows["deviation"] ** 2 / 2)
        rows["term_variance"] = np.where(np.isnan(rows["term_variance"]), usual, rows["term_variance"])
        bare = rules._replace(pace=rules.pace._replace(form_deviation=0.0, rust=0.0))
    rows["term"] = np.nan_to_num(rows["term"])
    form, variance, centre = rows["term"], rows["term_variance"], rules.traits.centre
    trial = {"rating": centre + form, "deviation": np.sqrt(variance), "term": form, "term_variance": variance}
    whole, level = _seen_at(time, rows, book, rules, **trial), _seen_at(time, rows, book, bare, rating=centre)
    rows["peak"] = np.where(np.isnan(rows["peak"]), rows["rating"], rows["peak"])
    rows["rating"] -= whole[1] - level[1]
    rows["deviation"] = _less(rows["deviation"], whole[2] ** 2 - level[2] ** 2)
    rows = _without_idle_effects(rows, book, bare, time)
    rows["rating"], rows["deviation"] = rows["rating"] + form, _less(rows["deviation"], -variance)
    return rows


def _less(deviation: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.maximum(deviation**2 - variance, _LEAST_DEVIATION**2)))


def _without_idle_effects(rows: np.ndarray, book: Rulebook, rules: Rules, time: int) -> np.ndarray:
    """Undo the idle effects that a table of standings at `time` includes.

    Decay and carry are linear, and a deviation's square grows by a sum, so a few trial values measure each.
    """
    centre, shown = rules.traits.centre, rows["rating"].copy()
    above, (_, at_centre, growth, _), below = (
        _seen_at(time, rows, book, rules, rating=centre + lead) for lead in (_FAR, 0, -_FAR)
    )
    decay, carry = (above[0] - centre) / _FAR, (at_centre - below[1]) / _FAR
    lead = np.divide(shown - at_centre, carry, out=shown - centre, where=carry > 0)
    lead = np.divide(lead, decay, out=lead, where=(lead > 0) & (decay > 0))
    # Whoever is not idle keeps the table's figure to the last bit.
    is_moved = (decay != 1) | (carry != 1)
    rows["rating"] = np.where(is_moved, centre + lead, shown)
    rows["peak"] = np.where(np.isnan(rows["peak"]), shown, rows["peak"])
    smaller = _less(rows["deviation"], growth**2)
    rows["deviation"] = np.where(rows["deviation"] < rules.traits.deviation, smaller, rows["deviation"])
    return rows


def _contradicting(rows: np.ndarray, chosen: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """A mask of the `chosen` rows that have the same keys as an earlier one, but other values."""
    order, found = np.lexsort(keys), np.zeros(len(rows), bool)
    names = "rating", "deviation", "volatility", "peak", "last_played", *COUNTERS
    values = [np.nan_to_num(rows[name][chosen[order]], nan=np.inf) for name in names]
    found[chosen[order]] = run_starts(*values) & ~run_starts(*(key[order] for key in keys))
    return found


def split_set_ratings(
    table: pa.Table | None, label: str, index: PlayerIndex, pool_rules: PoolRules
) -> tuple[np.ndarray, np.ndarray]:
    """The starting values, and the dated ratings in order of time. Both may have `further_fields`."""
    if not table:
        return np.zeros(0, SET_RATING), np.zeros(0, SET_RATING)
    player, pool = pool_rules.state_types
    further = {name: COLUMNS[name] for name in player.names or () if name in COLUMNS}
    further |= {OF_POOL + name: OF_POOL + name for name in pool.names or ()}
    further = further if "as_of" in table.column_names else {}
    tables = in_full(table), in_full(table, [*further.values(), "idle_since"])
    column = {name: one_array(own[name]) for own in tables for name in own.column_names}
    rows = np.zeros(len(table), [*SET_RATING.descr, *((name, "f8") for name in further)])
    is_standing = to_numpy(column["as_of"]) != NEVER
    for name, header in further.items():
        rows[name] = np.where(is_standing, to_numpy(column[header]), np.nan)
    rows["row"], rows["time"] = np.arange(len(rows)), to_numpy(column["at"])
    rows["peak"] = to_numpy(column["peak_rating"])
    for name in ("rating", "change", "deviation", "volatility", "last_played", "idle_since"):
        rows[name] = to_numpy(column[name])
    for name in COUNTERS:
        rows[name] = np.nan_to_num(to_numpy(column[name]), nan=-1)
    has_record = (rows["games"] < 0) & (rows["wins"] >= 0) & (rows["losses"] >= 0)
    rows["games"][has_record] = (rows["wins"] + np.maximum(rows["draws"], 0) + rows["losses"])[has_record]
    # A player starts with the peak that they are given. A later rating only raises the one that they have.
    # In standings, a season's carry may have lifted a rating above its peak.
    sets_peak = (rows["time"] == NEVER) | (~np.isnan(rows["peak"]) & ~is_standing)
    rows["peak"][sets_peak] = np.fmax(rows["peak"], rows["rating"])[sets_peak]

    def refuse(which: np.ndarray, name: str, cause: str) -> None:
        if which.any():
            row = int(which.argmax())
            value = quoted(column[name][row].as_py())
            raise DataError(f"{label}, line {column['line'][row]}, column {quoted(name)}: {value} {cause}")

    dated, anywhere = rows["time"] != NEVER, to_numpy(pc.equal(column["pool"], ""))
    logged = index.pool if index.of_code is None else index.pool[index.of_code]
    pools = index.pools.take(np.unique(logged)).to_pylist()
    if DEFAULT_POOL not in pools and pool_rules.schedule.pool_of_general_ratings == DEFAULT_POOL:
        cause = f"has a dated rating but no pool. Add one of {listed(pools)} under pool."
        refuse(dated & anywhere, "player", cause)

    def for_players(chosen: np.ndarray, players: np.ndarray) -> np.ndarray:
        """The `chosen` rows with these players filled in, less those on another scale than their pool."""
        own, is_kept = rows[chosen], np.zeros(len(chosen), bool)
        own["player"], is_general = players, (anywhere & ~dated)[chosen]
        for book, which in pool_rules.groups(players):
            kept = np.where(is_general[which], book.takes_general_ratings, book.takes_own_ratings)
            is_kept[which], traits = kept, book.eras[0].rules.traits
            used = np.isin(np.arange(len(rows)), chosen[which][kept])
            low, high = traits.rating_range
            is_unclear = len(pool_rules.books) > 1 and is_general[which].any()
            where = " Say under pool which pool it is for." if is_unclear else ""
            is_off = (rows["rating"] < low) | (rows["rating"] > high)
            refuse(used & is_off, "rating", f"is off the scale, which is {low:g} to {high:g}.{where}")
            if np.isnan(traits.deviation):
                own["deviation"][which] = np.nan  # This system has no use for one.
            else:
                most = max(era.rules.traits.max_deviation for era in book.eras)
                is_off = (rows["deviation"] <= 0) | (rows["deviation"] > most * _ROUNDING)
                refuse(used & is_off, "deviation", f"must be above 0, and at most {most:g}.")
            if np.isnan(traits.volatility):
                own["volatility"][which] = np.nan
            else:
                refuse(used & (rows["volatility"] <= 0), "volatility", "must be above 0.")
            if not any(era.rules.bombs.enabled for era in book.eras):
                own["bombs"][which] = -1
            own[which] = _with_idle_clocks(own[which], is_standing[chosen][which], book)
        return np.asarray(own[is_kept])

    set_ratings = for_players(np.flatnonzero(dated), index.of_set_rating)

    # A name is numbered by its first row, so that a pool and a name combine into one integer key.
    name_of_row, name_of_player = index.same_as(column["player"]), index.index_of_names(column["player"])
    pool_of_row = to_numpy(pc.index_in(column["pool"], index.pools).fill_null(-1)).astype(np.int64)
    starting = np.flatnonzero(~dated & (anywhere | (pool_of_row >= 0)))
    keys = (pool_of_row[starting] + 1) * len(rows) + name_of_row[starting]
    refuse(
        _contradicting(rows, starting, keys),
        "player",
        "has another starting rating further up. Keep one, or give this one a date under at.",
    )
    standing = np.flatnonzero(is_standing)
    refuse(
        _contradicting(rows, standing, index.of_set_rating[is_standing[dated]], rows["time"][standing]),
        "player",
        "has other standings of that day further up. Keep one row.",
    )

    # A row for the player's own pool goes before one for any pool.
    own, general = (
        pc.index_in(pa.array(pool * len(rows) + name_of_player), pa.array(keys))
        for pool in (index.pool.astype(np.int64) + 1, np.int64(0))
    )
    chosen = to_numpy(pc.coalesce(own, general).fill_null(-1))
    players = np.flatnonzero((chosen >= 0) & (name_of_player >= 0))
    starts = for_players(starting[chosen[players]], players)
    # At one time, levels are set before the offsets from them.
    is_offset = pool_rules.levels[set_ratings["player"]] != set_ratings["player"]
    return starts, set_ratings[np.lexsort((is_offset, set_ratings["time"]))]
