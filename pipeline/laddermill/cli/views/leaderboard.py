"""A leaderboard for reading."""

import datetime as dt
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import decimals_for, plain
from laddermill.cli.console import say
from laddermill.cli.output import Columns, Row, number, player_cell, show_rows, shown, text
from laddermill.model.roster import DEFAULT_POOL
from laddermill.queries.standings import top_of_each_pool

_POOLS_SHOWN = 5


# What the terminal needs beside the standings, whatever the settings ask for.
FOR_READING = ("provisional", "uncertainty")


def show_leaderboard(ranked: pa.Table, top: int, zone: dt.tzinfo, all_pools: bool = True) -> None:
    if not len(ranked):
        say("No player is ranked.")
        return
    has_groups = "group" in ranked.column_names and pc.max(ranked["group"]).as_py() > 1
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
        show_rows(leaders, _columns(leaders, zone, has_groups))
    if any(row.get("provisional") for leaders in rows.values() for row in leaders):
        say("A rating with ? is provisional: it rests on few games.")
    if len(pools) < len(sizes):
        say(f"\nladdermill leaderboard shows the other {len(sizes) - len(pools):,} pools.")


def _columns(rows: list[Row], zone: dt.tzinfo, has_groups: bool) -> Columns:
    """For one pool, on its own scale."""
    places, mark = (
        decimals_for(max(abs(row["rating"]) for row in rows)),
        any(r.get("provisional") for r in rows),
    )
    # A deviation on another scale than the rating's is shown in points of rating, under another name.
    is_converted = any(row.get("uncertainty", row["deviation"]) != row["deviation"] for row in rows)

    def day(name: str) -> Callable[[Row], str]:
        return lambda row: str(row[name].astimezone(zone).date()) if row.get(name) else ""

    def rating(row: Row) -> str:
        return shown(row["rating"], places) + ("?" if row.get("provisional") else " " * mark)

    def decay(row: Row) -> str:
        return " on ".join(filter(None, (shown(row.get("decays_to"), places), day("decays_at")(row))))

    # For each column that the table may have, its heading and its cell.
    known = {
        "group": (">Group", text("group") if has_groups else lambda row: ""),
        "rank": (">Rank", text("rank")),
        "previous_rank": (">Was", text("previous_rank")),
        "player": ("Player", player_cell(rows)),
        "tier": ("Tier", text("tier")),
        "rating": (">Rating", rating),
        "rating_change": (">Change", number("rating_change", places, signed=True)),
        "deviation": (">± Points", number("uncertainty", places))
        if is_converted
        else (">Deviation", number("deviation", places)),
        **{name: (f">{name.title()}", text(name)) for name in ("games", "wins", "draws", "losses")},
        "last_played": ("Last played", day("last_played")),
        **dict.fromkeys(
            ("decays_at", "decays_to"), ("Decays to" if "decays_to" in rows[0] else "Decays on", decay)
        ),
        "peak_at": ("Peak on", day("peak_at")),
        "rating_low": (
            ">Rating at 95%",
            lambda row: f"{shown(row['rating_low'], places)} to {shown(row['rating_high'], places)}",
        ),
        "rank_best": (">Rank at 95%", lambda row: f"{row['rank_best']:,} to {row['rank_worst']:,}"),
    }
    return dict(column for name, column in known.items() if name in rows[0])
