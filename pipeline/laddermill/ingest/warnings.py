"""Warnings about logs that can be read, but look mistaken."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import warn
from laddermill.ingest.reader import MONTH_STEP, ParsedLog
from laddermill.model.calendar import Calendar
from laddermill.model.matches import Extent
from laddermill.model.roster import Codes, Roster, without_case
from laddermill.model.settings import Log
from laddermill.runtime.arrays import run_starts, to_numpy
from laddermill.text import listed, plain, quoted

# In steps of MONTH_STEP: nearly two years.
_FAR = 22
_FEW = 3
_MOST_WARNINGS = 5


def warn_of_stray_dates(logs: list[ParsedLog], stored: Iterable[Extent], calendar: Calendar) -> None:
    """One mistyped year moves the as-of day, and so decays the whole ladder."""
    counts: Counter[int] = Counter()
    examples = {}
    for log in logs:
        for step, (count, line) in log.matches_by_month.items():
            counts[step] += count
            examples[step] = f"{log.label}, {log.unit} {line}"
    for extent in stored:
        first, last = extent.first_time // MONTH_STEP, extent.last_time // MONTH_STEP
        counts.update(range(first, last + 1, _FAR))
        counts[last] += extent.count

    steps = np.array(sorted(counts), np.int64)
    clusters = np.split(steps, np.flatnonzero(np.diff(steps) > _FAR) + 1)
    totals = [sum(counts[step] for step in cluster.tolist()) for cluster in clusters]
    strays = [
        step
        for cluster, total in zip(clusters, totals, strict=True)
        if total <= max(_FEW, sum(totals) // 10_000) and total < max(totals)
        for step in cluster.tolist()
        if step in examples
    ]
    for step in strays[-_MOST_WARNINGS:]:
        warn(
            f"{examples[step]}: this match of {calendar.day_of(step * MONTH_STEP + MONTH_STEP // 2):%Y} "
            "is dated years away from the others. If the year is mistyped, mend it: the gap counts as idle "
            "time for everyone."
        )


def warn_of_lookalikes(roster: Roster, known: int, true_names: Callable[[pa.Array], pa.Array]) -> None:
    """Warn of names that may be one player's, where one of them is among those after the first `known`."""
    if len(roster) == known:
        return
    names, pools = roster.names.strings, roster.names.tags
    caseless = without_case(names)
    for pair in _lookalikes(names, caseless, pools, known, true_names):
        warn(
            f"The names {pair} differ only in case, and are rated apart. To make them one: --set "
            "log.ignore_case=true"
        )
    if not (tidy := _without_slips(caseless)).equals(caseless):
        # Names that differ in case alone have had their warning.
        for pair in _lookalikes(names, tidy, pools, known, lambda some: without_case(true_names(some))):
            warn(f"The names {pair} look alike, but are rated apart. If they are one player, add an alias.")
    pool_names = roster.pools.strings
    first_new_pool = int(pools[:known].max(initial=-1)) + 1
    tidy_pools = _without_slips(without_case(pool_names))
    for pair in _lookalikes(pool_names, tidy_pools, roster.pools.tags, first_new_pool, lambda same: same):
        warn(f"The pools {pair} look alike, but are separate ladders. If they are one, spell them the same.")


def warn_of_wrong_century(logs: list[ParsedLog], log: Log, calendar: Calendar) -> None:
    if log.first_year is None and "%y" not in (log.date_format or ""):
        return
    for parsed in logs:
        last = calendar.day_of(max((extent.last_time for extent, _ in parsed.batches), default=0))
        if last.year > dt.date.today().year + 1:
            warn(
                f"{parsed.label} has a match in {last.year}. If that is a two-digit year of the century "
                f"before, set log.first_year to the log's first year, such as {last.year // 10 * 10 - 110}, "
                f"and rebuild with laddermill run."
            )


def warn_of_non_players(names: pa.Array, known: int, log: Log) -> None:
    """Warn of byes and of pairs in one cell, among the names after the first `known`."""
    new = names[known:]
    for name in new.filter(pc.match_substring_regex(new, r"(?i)^\(?(bye|tbd|tba|freilos)\)?$")).to_pylist()[
        :1
    ]:
        warn(
            f"{quoted(name)} is rated as a player. To leave its rows out, list it under log.skip for each of "
            f"the players' headers, as in --set 'log.skip.HEADER={plain(name)}', and rebuild with laddermill "
            f"run."
        )
    for separator in "/&+" if log.team_separator is None else ():
        pairs = new.filter(pc.match_substring(new, separator))
        parts = pc.utf8_trim_whitespace(pc.split_pattern(pairs, separator).flatten()) if len(pairs) else pairs
        # Real pairs share players with each other or with singles. Bosnia & Herzegovina does not.
        if len(pairs) and (
            pc.any(pc.is_in(parts, names)).as_py() or 3 * len(pc.unique(parts)) <= 2 * len(parts)
        ):
            warn(
                f"{quoted(pairs[0].as_py())} is rated as one player. If it is a team, give --set "
                f"'log.team_separator={separator}', and rebuild with laddermill run."
            )


def warn_of_names_as_aliases(label: str, aliases: pa.Table, players: pa.Array) -> None:
    """A table of accounts and their display names, used as aliases, would merge all namesakes."""
    to_outsiders = aliases.filter(pc.invert(pc.is_in(aliases["player"], players)))
    played = to_outsiders.filter(pc.is_in(to_outsiders["alias"], players))["player"]
    merged = len(played) - pc.count_distinct(played).as_py()
    if merged and 2 * len(played) > pc.count_distinct(players).as_py():
        warn(
            f"{label} renames most players, and merges {merged:,} of them with others. If these are display "
            f"names, set names in place of aliases."
        )


def warn_of_near_misses(label: str, named: pa.Array, players: pa.Array) -> None:
    """A side file may name someone who has yet to play, but hardly one so like a player who has."""
    strangers = named.filter(pc.invert(pc.is_in(named, players)))
    if len(strangers):
        likes = players.take(pc.index_in(*(_without_slips(without_case(n)) for n in (strangers, players))))
        for row in np.flatnonzero(to_numpy(likes.is_valid()))[:_MOST_WARNINGS]:
            warn(
                f"{label}: {quoted(strangers[row].as_py())} is in no match, but {quoted(likes[row].as_py())} "
                "is. If that player is meant, spell the name as the logs do."
            )


def _without_slips(names: pa.Array) -> pa.Array:
    """Names without what is hard to see: wide letters, odd spaces, a last full stop, a float's .0."""
    suspect = pc.invert(pc.string_is_ascii(names))
    for test, text in ((pc.ends_with, "."), (pc.ends_with, ".0"), (pc.match_substring, "  ")):
        suspect = pc.or_(suspect, test(names, text))
    tidy = pc.replace_substring_regex(pc.utf8_normalize(names.filter(suspect), "NFKD"), r"\p{Cf}|\.0?$", "")
    return pc.replace_with_mask(names, suspect, pc.replace_substring_regex(tidy, " +", " "))


def _lookalikes(
    names: pa.Array,
    simplified: pa.Array,
    tags: np.ndarray,
    known: int,
    true_names: Callable[[pa.Array], pa.Array],
) -> list[str]:
    if names.equals(simplified):
        return []
    groups = Codes().encode(simplified, tags)
    # Codes rise with first appearance, so a name that does not raise the highest one repeats a group.
    highest = np.maximum.accumulate(groups)
    repeats = np.flatnonzero(~run_starts(highest))
    repeats = repeats[repeats >= known]
    firsts = np.searchsorted(highest, groups[repeats])
    rated_apart = to_numpy(pc.not_equal(true_names(names.take(repeats)), true_names(names.take(firsts))))
    rows = repeats[rated_apart][:_MOST_WARNINGS]
    return list(dict.fromkeys(listed(names.filter(groups == groups[row]).to_pylist()) for row in rows))
