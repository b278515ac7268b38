"""A diff for reading: totals, risers, fallers and newcomers."""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.cli.console import say
from laddermill.cli.output import Row, number, places_for, player_cell, show_rows, shown, text
from laddermill.model.roster import DEFAULT_POOL
from laddermill.replay.view import LadderView
from laddermill.text import listed, plain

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
    }
    for name, title in _PARTS.items():
        if name in rows.column_names and pc.any(pc.not_equal(rows[name], 0)).as_py():
            columns[f">{title}"] = number(name, places, signed=True)
    say(heading)
    show_rows(rows.to_pylist(), columns)
    say()


def show_diff(diff: pa.Table, top: int, view: LadderView | None) -> None:
    """Points on different scales are neither ranked together nor added up."""
    scales: dict[object, list[str]] = defaultdict(list)
    for pool in pc.unique(diff["pool"]).to_pylist():
        era = view and view.era_on(view.as_of, pool)
        scales[era and (era.settings.system, era.rules.traits.centre)].append(pool)
    if len(scales) < 2:
        _show_one_scale(diff, top)
        return
    for index, pools in enumerate(scales.values()):
        say("\n" * (index > 0) + f"In {plain(listed(pools))}\n", bold=True)
        _show_one_scale(diff.filter(pc.is_in(diff["pool"], pa.array(pools))), top)


def _show_one_scale(diff: pa.Table, top: int) -> None:
    places = places_for(pc.coalesce(diff["rating_to"], diff["rating_from"]))
    change, status = pc.field("rating_change"), pc.field("status")
    for heading, which, key, direction in (
        ("Risers", change > 0, "rating_change", "descending"),
        ("Fallers", change < 0, "rating_change", "ascending"),
        ("Newcomers", status == "new", "rating_to", "descending"),
        ("Gone", status == "gone", "rating_from", "descending"),
    ):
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
