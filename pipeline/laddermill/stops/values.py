"""Stops of the kinds `values` and `checks`: a number that is likely a slip, or past a limit of `[checks]`."""

import shlex
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from laddermill.base.text import counted, quoted
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Matches
from laddermill.model.settings import Log
from laddermill.parse.columns import EXPORT_MARK
from laddermill.parse.feed import Feed
from laddermill.parse.words import LAST_PLACE, Vocabulary
from laddermill.queries.standings import only_ranked, standings_on, top_of_each_pool
from laddermill.replay.differences import rows_among
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop, examples
from laddermill.store.catalog import Counts
from laddermill.store.reader import VersionReader

_TIMES_THE_MEDIAN = 1_000
# The median is that of the latest matches, so that a night need not load a whole ladder.
_LATEST = 10_000
_FEWEST_BAD = 3
_TOP = 100


def place_stops(feed: Feed, log: Log, is_from_one: bool) -> Iterator[Stop]:
    """Stop for a negative place, or for a place of 0 if some match of the ladder counts from 1."""
    found = []
    for file, parsed in zip(feed.files, feed.logs, strict=True):
        if marks := parsed.low_places.marks(is_from_one):
            words = Vocabulary(log.under(file.source))
            found += [(file, parsed, mark) for mark in marks if not words.gives_place(mark)]
    keys = list(dict.fromkeys(f"{mark:.15g}" for _, _, mark in found))
    paths = (f'log.results."{key}"' if "." in key else f"log.results.{key}" for key in keys)
    options = " ".join(f"--set {shlex.quote(f'{path}={LAST_PLACE}')}" for path in paths)
    entries = ", ".join(f'"{key}" = {LAST_PLACE}' for key in keys)
    for file, parsed, mark in found:
        header, places = parsed.headers[parsed.layout.columns["rank"][0]], parsed.low_places
        way = f"add {entries} to the results of its source" if "results" in file.source else f"give {options}"
        where = f"{parsed.label}, {parsed.unit} {places.lines[mark]}"
        yield Stop(
            "values",
            f"{where}: a place of {mark:.15g} would beat first place.",
            f"If it means that the player did not finish, {way} to rank them last. If it is a slip, mend it.",
            f"{'negative' if mark else 'zero'} places under {quoted(header)}",
            accept_if="the lowest number does win",
            count=places.counts[mark],
        )


def weight_stops(
    held: VersionReader | None, new: VersionReader, feed: Feed, log: Log, where: Callable[[int], str]
) -> Iterator[Stop]:
    """Stop for a weight that is newly far above the median. `where` names the file and line of an arrival."""
    has_column = any("weight" in parsed.layout.columns for parsed in feed.logs)
    if not has_column and not any(log.under(file.source).weights for file in feed.files):
        return
    median, since = _median_weight(new)
    heavy = _heavy_matches(new, median, min(since, new.version.changed_from) - 1)
    if heavy and held:
        known = _heavy_matches(held, _median_weight(held)[0], min(time for time, _ in heavy) - 1)
        heavy = {key: arrival for key, arrival in heavy.items() if key not in known}
    # A weight that the settings give is accepted for all its matches, and one in a cell for its own.
    subjects = [f"weight {weight} {time if has_column else ''}" for time, weight in heavy]
    answer = "If it is a slip, mend it: the weight multiplies what the match does to a rating."
    causes = (
        f"{where(arrival)}: a weight of {weight:,.10g} is over {_TIMES_THE_MEDIAN:,} times the median, "
        f"which is {median:,.10g}."
        for (_, weight), arrival in heavy.items()
    )
    yield from examples("values", causes, answer, subjects)


def check_stops(
    held: VersionReader | None, view: LadderView, counts: Counts, bad: int, sound: int
) -> Iterator[Stop]:
    """Stop for each broken limit of `[checks]`. `bad` and `sound` count the matches new to their files."""
    checks = view.settings.checks

    def failed(key: str, cause: str, advice: str = "Look at the logs") -> Stop:
        cause += f", and checks.{key} is {getattr(checks, key):g}."
        return Stop("checks", cause, f"{advice}, or change that limit.")

    if bad >= _FEWEST_BAD and bad > checks.max_rejected_share * (bad + sound):
        cause = f"{bad:,} of the {counted(bad + sound, 'new match')} have bad rows"
        yield failed("max_rejected_share", cause, "Mend the rows, which laddermill check lists")
    if checks.max_unrated_share is not None and counts.unrated > checks.max_unrated_share * counts.added:
        cause = f"Nobody is rated in {counts.unrated:,} of the {counted(counts.added, 'added match')}"
        yield failed("max_unrated_share", cause, "Look at their leavers, bans and aliases")
    if checks.max_removed is not None and counts.removed > checks.max_removed:
        yield failed("max_removed", f"{counted(counts.removed, 'match')} would be removed")
    if (
        checks.max_quiet_days is not None
        and (quiet := (view.as_of - view.last_day).days) > checks.max_quiet_days
    ):
        cause = f"The last match is {counted(quiet, 'day')} before {view.as_of}"
        yield failed("max_quiet_days", cause, "See whether the exports still arrive")
    if checks.min_top_kept is not None and held:
        for pool, kept, size in _top_kept(LadderView(held), view):
            if kept < checks.min_top_kept * size:
                cause = f"Only {kept} of the first {size} in {quoted(pool)} would stay there"
                yield failed("min_top_kept", cause)


def counts_from_one(feed: Feed) -> bool:
    """Whether some match has 1 for its best place. Exports are left out, since theirs always do."""
    return any(parsed.low_places.from_one for parsed in feed.logs if EXPORT_MARK not in parsed.headers)


def _weights(matches: Matches) -> np.ndarray:
    return np.ones(len(matches)) if matches.weight is None else matches.weight


def _median_weight(reader: VersionReader) -> tuple[float, int]:
    """The median of the latest weights above 0, and the time at which those matches begin."""
    weights, times = np.zeros(0), np.zeros(0, np.int64)
    for segment in reversed(reader.version.segments):
        if len(weights) >= _LATEST:
            break
        matches = reader.load(segment, with_ids=False)
        weights = np.concatenate([_weights(matches), weights])[-_LATEST:]
        times = np.concatenate([matches.time, times])[-_LATEST:]
    if not weights.any():
        return 1.0, NEVER
    # Of two matches, the mean would be half of the slip.
    return float(np.quantile(weights[weights > 0], 0.5, method="lower")), int(times[0])


def _heavy_matches(reader: VersionReader, median: float, after: int) -> dict[tuple[int, float], int]:
    """The arrival of each match that weighs too much, by its time and weight."""
    heavy: dict[tuple[int, float], int] = {}
    for matches in reader.matches(max(after, NEVER), with_ids=False):
        matches = matches.filter(_weights(matches) > _TIMES_THE_MEDIAN * median)
        keys = zip(matches.time.tolist(), _weights(matches).tolist(), strict=True)
        heavy.update(zip(keys, matches.arrival.tolist(), strict=True))
    return heavy


def _top_kept(old: LadderView, new: LadderView) -> Iterator[tuple[str, int, int]]:
    """For each pool, how many of its first players are still among them, and how many they were."""
    was, now = (top_of_each_pool(only_ranked(standings_on(each)), _TOP) for each in (old, new))
    # A new alias may have renamed a player.
    keys = (
        pa.table({"pool": top["pool"], "player": new.aliases.true_names(top["player"].combine_chunks())})
        for top in (was, now)
    )
    kept = pa.table({"pool": was["pool"], "kept": rows_among(*keys)})
    totals = kept.group_by("pool", use_threads=False).aggregate([("kept", "sum"), ("kept", "count")])
    return zip(*(totals[name].to_pylist() for name in ("pool", "kept_sum", "kept_count")), strict=True)
