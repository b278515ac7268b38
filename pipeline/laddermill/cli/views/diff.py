"""A diff for reading: totals, risers, fallers and newcomers."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import listed, plain
from laddermill.cli.console import say
from laddermill.cli.output import Row, number, places_for, player_cell, show_rows, shown, text
from laddermill.model.roster import DEFAULT_POOL
from laddermill.queries.diff.changes import STATUSES, arranged, differs
from laddermill.replay.view import LadderView

_PARTS = {
    "from_play": "Play",
    "from_decay": "Decay",
    "from_carry": "Carry",
    "from_penalties": "Penalties",
    "from_set": "Set",
}


def show_changes(heading: str, rows: pa.Table, places: int | None = None) -> None:
    if not len(rows):
        return
    if places is None:
        places = places_for(rows["rating_to"])

    def move(name: str, digits: int, row: Row) -> str:
        ends = (shown(row[f"{name}_{end}"], digits) or "-" for end in ("from", "to"))
        return " -> ".join(ends)

    columns = {
        "Pool": lambda row: "" if row["pool"] == DEFAULT_POOL else row["pool"],
        "Player": player_cell(rows.to_pylist()),
        ">Rank": lambda row: move("rank", 0, row),
        ">Rating": lambda row: move("rating", places, row),
        ">Change": number("rating_change", places, signed=True),
        "Tier": lambda row: (
            f"{row['tier_from'] or '-'} -> {row['tier_to'] or '-'}"
            if row.get("tier_from") != row.get("tier_to")
            else ""
        ),
        ">Games": text("games"),
        "First match": lambda row: row.get("first_match") or "",
    }
    for name, title in _PARTS.items():
        if name in rows.column_names and pc.any(pc.not_equal(rows[name], 0)).as_py():
            columns[f">{title}"] = number(name, places, signed=True)
    say(heading)
    show_rows(rows.to_pylist(), columns)
    say()


def show_summary(rows: Sequence[Row]) -> None:
    columns = {
        "Pool": lambda row: "" if len(rows) == 1 and row["pool"] == DEFAULT_POOL else row["pool"],
        **{f">{name.title()}": text(name) for name in ("players", *STATUSES)},
        ">Mean change": number("mean_change", 2, signed=True),
        ">Largest": number("largest_change", 2),
        ">Rank correlation": number("rank_correlation", 4),
        ">Top kept": lambda row: "" if row["top_kept"] is None else f"{row['top_kept']:.0%}",
    }
    show_rows(rows, columns)


def show_diff(diff: pa.Table, top: int, view: LadderView | None, sort: str = "rating") -> None:
    """Points on different scales are neither ranked together nor added up."""
    scales: dict[object, list[str]] = defaultdict(list)
    for pool in pc.unique(diff["pool"]).to_pylist():
        era = view and view.era_on(view.as_of, pool)
        scales[era and (era.settings.system, era.rules.traits.centre)].append(pool)
    if len(scales) < 2 or not differs(diff, by_rank=False):
        _show_one_scale(diff, top, sort)
        return
    quiet, gap = [], ""
    for pools in scales.values():
        own = diff.filter(pc.is_in(diff["pool"], pa.array(pools)))
        if differs(own, by_rank=False):
            say(f"{gap}In {plain(listed(pools))}\n", bold=True)
            _show_one_scale(own, top, sort)
            gap = "\n"
        else:
            quiet += pools
    if quiet:
        say(f"\nNobody changed in {plain(listed(quiet))}.")


def _show_one_scale(diff: pa.Table, top: int, sort: str) -> None:
    places = places_for(pc.coalesce(diff["rating_to"], diff["rating_from"]))
    if "tier_to" in diff.column_names and len(diff) in (
        diff["tier_from"].null_count,
        diff["tier_to"].null_count,
    ):
        diff = diff.drop_columns(
            ["tier_from", "tier_to"]
        )  # Nobody has moved to or from a side that has none.
    change, status = pc.field("rating_change"), pc.field("status")
    lists = [
        ("Risers", (change > 0) & (status != "same"), "rating_change", "descending"),
        ("Fallers", (change < 0) & (status != "same"), "rating_change", "ascending"),
        ("Newcomers", status == "new", "rating_to", "descending"),
        ("Gone", status == "gone", "rating_from", "descending"),
    ]
    if sort == "rank":
        show_changes("Most places moved", arranged(diff, sort, top), places)
    for heading, which, key, direction in lists[2:] if sort == "rank" else lists:
        show_changes(heading, diff.filter(which).sort_by([(key, direction)])[:top], places)
    totals = Counter(
        {entry["values"]: entry["counts"] for entry in pc.value_counts(diff["status"]).to_pylist()}
    )
    say(
        "Players: "
        + ", ".join(f"{totals[name]:,} {name}" for name in ("changed", "new", "gone", "same"))
        + "."
    )
    if "from_play" in diff.column_names:
        parts = (
            f"{title.lower()} {shown(pc.sum(diff[name]).as_py() or 0, places, True)}"
            for name, title in _PARTS.items()
        )
        say(f"Points over all players: {', '.join(parts)}.")
