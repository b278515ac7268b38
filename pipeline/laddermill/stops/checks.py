"""Stops of the kind `checks`: the limits that `[checks]` sets for a night."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import counted, quoted
from laddermill.queries.standings import only_ranked, standings_on, top_of_each_pool
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Counts
from laddermill.store.reader import VersionReader

_FEWEST_BAD = 3
_TOP = 100


def check_stops(
    held: VersionReader | None, view: LadderView, counts: Counts, bad: int, sound: int
) -> Iterator[Stop]:
    """`bad` and `sound` count the matches that their places have not given before."""
    checks = view.settings.checks

    def failed(key: str, cause: str, advice: str = "Look at the logs") -> Stop:
        return Stop(
            "checks",
            f"{cause}, and checks.{key} is {getattr(checks, key):g}.",
            f"{advice}, or change that limit.",
        )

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
                yield failed(
                    "min_top_kept", f"Only {kept} of the first {size} in {quoted(pool)} would stay there"
                )


def _top_kept(old: LadderView, new: LadderView) -> Iterator[tuple[str, int, int]]:
    """For each pool, how many of its first players are still among them, and how many they were."""
    was, now = (top_of_each_pool(only_ranked(standings_on(each)), _TOP) for each in (old, new))
    # A new alias may have renamed a player.
    keys = (
        pc.binary_join_element_wise(top["pool"], new.aliases.true_names(top["player"].combine_chunks()), "\n")
        for top in (was, now)
    )
    kept = pa.table({"pool": was["pool"], "kept": pc.is_in(*keys)})
    totals = kept.group_by("pool", use_threads=False).aggregate([("kept", "sum"), ("kept", "count")])
    return zip(*(totals[name].to_pylist() for name in ("pool", "kept_sum", "kept_count")), strict=True)
