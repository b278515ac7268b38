"""What `leaderboard` and `hindsight` print."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import counted, decimals_for
from laddermill.cli.options import SHOWN_BY_DEFAULT
from laddermill.cli.output import Columns, Row, number, player_cell, say, show_rows, shown, text
from laddermill.cli.views import in_pool

if TYPE_CHECKING:
    from laddermill.api.answers import Standings

_POOLS_SHOWN = 5


def show_standings(standings: Standings) -> None:
    for ranked in standings.parts:
        show_ranked(standings, ranked)


def show_ranked(standings: Standings, ranked: pa.Table, all_pools: bool = True) -> None:
    if not len(ranked):
        say("No player is ranked.")
        return
    has_groups = "group" in ranked.column_names and pc.max(ranked["group"]).as_py() > 1
    sizes = {entry["values"]: entry["counts"] for entry in pc.value_counts(ranked["pool"]).to_pylist()}
    is_later = {pool: not standings.includes_others(pool) for pool in sizes}
    pools = sorted(sizes, key=lambda pool: (is_later[pool], -sizes[pool]))[
        : None if all_pools else _POOLS_SHOWN
    ]
    rows: dict[str, list[Row]] = {pool: [] for pool in sorted(sorted(pools), key=is_later.__getitem__)}
    tops = standings.leaders(ranked, SHOWN_BY_DEFAULT)
    for row in tops.filter(pc.is_in(tops["pool"], pa.array(pools))).to_pylist():
        rows[row["pool"]].append(row)
    for index, (pool, leaders) in enumerate(rows.items()):
        if index:
            say()
        say(
            f"Top {len(leaders):,} of {sizes[pool]:,}{in_pool(pool, len(sizes))}, as of {leaders[0]['as_of']}"
        )
        show_rows(leaders, _columns(standings, leaders, has_groups))
    if any(row.get("provisional") for leaders in rows.values() for row in leaders):
        say("A rating with ? is provisional: it rests on few games.")
    if any(row.get("conservative_rating") is not None for leaders in rows.values() for row in leaders):
        say("Ranks and tiers go by the conservative rating: the rating less a multiple of its uncertainty.")
    if rest := len(sizes) - len(pools):
        say(f"\nladdermill leaderboard shows the other {counted(rest, 'pool') if rest > 1 else 'pool'}.")


def _columns(standings: Standings, rows: list[Row], has_groups: bool) -> Columns:
    """For one pool, on its own scale."""
    places = decimals_for(max(abs(row["rating"]) for row in rows))
    # Keeps the digits of the other ratings in line with those that have a question mark.
    padding = " " if any(row.get("provisional") for row in rows) else ""
    # A deviation on another scale than the rating's is shown in points of rating, under another name.
    is_converted = any(row.get("uncertainty", row["deviation"]) != row["deviation"] for row in rows)

    def day(name: str) -> Callable[[Row], str]:
        return lambda row: str(standings.local(row[name]).date()) if row.get(name) else ""

    def rating(row: Row) -> str:
        return shown(row["rating"], places) + ("?" if row.get("provisional") else padding)

    def decay(row: Row) -> str:
        return " on ".join(filter(None, (shown(row.get("decays_to"), places), day("decays_at")(row))))

    tallies = {name: (f">{name.title()}", text(name)) for name in ("games", "wins", "draws", "losses")}
    if rows[0]["pool"] in standings.pools_of_fields:
        # In a field, a draw is a shared first place, and every other place is a loss.
        firsts = ">First places", lambda row: f"{row['wins'] + row['draws']:,}"
        tallies = {"games": (">Events", text("games")), "wins": firsts}
    # For each column that the table may have, its heading and its cell.
    known = {
        "group": (">Group", text("group") if has_groups else lambda row: ""),
        "rank": (">Rank", text("rank")),
        "previous_rank": (">Was", text("previous_rank")),
        "player": ("Player", player_cell(rows)),
        "tier": ("Tier", text("tier")),
        "conservative_rating": (">Conservative", number("conservative_rating", places)),
        "rating": (">Rating", rating),
        "rating_change": (">Change", number("rating_change", places, signed=True)),
        "deviation": (">± Points", number("uncertainty", places))
        if is_converted
        else (">Deviation", number("deviation", places)),
        **tallies,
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
