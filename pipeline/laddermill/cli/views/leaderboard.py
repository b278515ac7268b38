"""A leaderboard for reading."""

import datetime as dt
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.cli.console import say
from laddermill.cli.output import Row, number, places_for, player_cell, show_rows, shown, text
from laddermill.model.roster import DEFAULT_POOL
from laddermill.queries.standings import top_of_each_pool
from laddermill.text import plain

_POOLS_SHOWN = 5


def show_leaderboard(
    ranked: pa.Table, top: int, zone: dt.tzinfo, points_per_deviation: float = 1, all_pools: bool = True
) -> None:
    """A deviation on another scale than the rating's is shown in points of rating, under another name."""
    if not len(ranked):
        say("No player is ranked.")
        return
    places = places_for(ranked["rating"])

    def day(name: str) -> Callable[[Row], str]:
        return lambda row: str(row[name].astimezone(zone).date()) if row[name] else ""

    has_groups = "group" in ranked.column_names and pc.max(ranked["group"]).as_py() > 1
    # For each column that the table may have, its heading and its cell.
    known = {
        "group": (">Group", text("group") if has_groups else lambda row: ""),
        "rank": (">Rank", text("rank")),
        "player": ("Player", text("player")),
        "rating": (">Rating", number("rating", places)),
        "deviation": (">Deviation", number("deviation", places))
        if points_per_deviation == 1
        else (">± Points", lambda row: shown(row["deviation"] * points_per_deviation, places)),
        **{name: (f">{name.title()}", text(name)) for name in ("games", "wins", "draws", "losses")},
        "last_played": ("Last played", day("last_played")),
        "peak_at": ("Peak on", day("peak_at")),
        "rating_low": (
            ">Rating at 95%",
            lambda row: f"{shown(row['rating_low'], places)} to {shown(row['rating_high'], places)}",
        ),
        "rank_best": (">Rank at 95%", lambda row: f"{row['rank_best']:,} to {row['rank_worst']:,}"),
    }
    columns = dict(column for name, column in known.items() if name in ranked.column_names)
    sizes = {entry["values"]: entry["counts"] for entry in pc.value_counts(ranked["pool"]).to_pylist()}
    pools = list(sizes) if all_pools else sorted(sizes, key=lambda pool: -sizes[pool])[:_POOLS_SHOWN]
    rows: dict[str, list[Row]] = {pool: [] for pool in sorted(pools)}
    tops = top_of_each_pool(ranked, top)
    for row in tops.filter(pc.is_in(tops["pool"], pa.array(pools))).to_pylist():
        rows[row["pool"]].append(row)
    for index, (pool, leaders) in enumerate(rows.items()):
        where = "" if len(sizes) == 1 and pool == DEFAULT_POOL else f" in {plain(pool)}"
        say(
            "\n" * (index > 0)
            + f"Top {len(leaders):,} of {sizes[pool]:,}{where}, as of {leaders[0]['as_of']}"
        )
        show_rows(leaders, columns | {"Player": player_cell(leaders)})
    if len(pools) < len(sizes):
        say(f"\nladdermill leaderboard shows the other {len(sizes) - len(pools):,} pools.")
