"""A diff for people: totals, risers, fallers and newcomers, and why another program's table differs."""

from __future__ import annotations

import datetime as dt
from collections import Counter
from collections.abc import Sequence, Set
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import counted, decimals_for, listed, plain
from laddermill.cli.output import Row, number, player_cell, say, show_rows, shown, text, when
from laddermill.cli.views import CAUSES, points_by_cause, pool_cell

if TYPE_CHECKING:
    from laddermill.api.comparing import Diff, OtherGames

_TOP, _DAYS, _PLAYERS = 10, 3, 10


def show_diff(diff: Diff) -> None:
    if diff.summary:
        show_summary(diff.table.to_pylist())
        return
    _show_scales(diff)
    if diff.found.earliest is not None:
        say()
        _show_earliest(diff, diff.found.earliest.to_pylist())
    if others := diff.other_games():
        _show_other_games(others)


def _decimals(ratings: pa.ChunkedArray) -> int:
    return decimals_for(pc.max(pc.abs(ratings)).as_py() or 0)


def show_changes(
    heading: str, rows: pa.Table, places: int | None = None, pools_of_fields: Set[str] = frozenset()
) -> None:
    if not len(rows):
        return
    if places is None:
        places = _decimals(rows["rating_to"])

    def move(name: str, digits: int, row: Row) -> str:
        ends = (shown(row[f"{name}_{end}"], digits) or "-" for end in ("from", "to"))
        return " -> ".join(ends)

    columns = {
        "Pool": pool_cell,
        "Player": player_cell(rows.to_pylist()),
        ">Rank": lambda row: move("rank", 0, row),
        ">Rating": lambda row: move("rating", places, row),
        ">Change": number("rating_change", places, signed=True),
        "Tier": lambda row: (
            f"{row['tier_from'] or '-'} -> {row['tier_to'] or '-'}"
            if row.get("tier_from") != row.get("tier_to")
            else ""
        ),
        ">Events" if set(rows["pool"].to_pylist()) <= pools_of_fields else ">Games": text("games"),
        "First match": lambda row: row.get("first_match") or "",
    }
    for name, title in CAUSES.items():
        if name in rows.column_names and pc.any(pc.not_equal(rows[name], 0)).as_py():
            columns[f">{title}"] = number(name, places, signed=True)
    say(heading)
    show_rows(rows.to_pylist(), columns)
    say()


def show_summary(rows: Sequence[Row]) -> None:
    columns = {
        "Pool": pool_cell if len(rows) == 1 else text("pool"),
        **{f">{name.title()}": text(name) for name in ("players", "same", "changed", "new", "gone")},
        ">Mean change": number("mean_change", 2, signed=True),
        ">Largest": number("largest_change", 2),
        ">Rank correlation": number("rank_correlation", 4),
        ">Top kept": lambda row: "" if row["top_kept"] is None else f"{row['top_kept']:.0%}",
    }
    show_rows(rows, columns)


def _show_scales(diff: Diff) -> None:
    """Points on different scales are neither ranked together nor added up."""
    scales = diff.scales()
    changed = [scale for scale in scales if scale.has_changed]
    if len(scales) < 2 or not changed:
        _show_one_scale(diff, diff.players)
        return
    for scale in changed:
        if scale is not changed[0]:
            say()
        say(f"In {plain(listed(scale.pools))}\n", bold=True)
        _show_one_scale(diff, scale.rows)
    if quiet := [pool for scale in scales if not scale.has_changed for pool in scale.pools]:
        say(f"\nNobody changed in {plain(listed(quiet))}.")


def _show_one_scale(diff: Diff, rows: pa.Table) -> None:
    top, places = diff.top or _TOP, _decimals(pc.coalesce(rows["rating_to"], rows["rating_from"]))
    tiers = ["tier_from", "tier_to"]
    # Nobody has moved to or from a side that has no tiers.
    if "tier_to" in rows.column_names and any(rows[name].null_count == len(rows) for name in tiers):
        rows = rows.drop_columns(tiers)
    change, status = pc.field("rating_change"), pc.field("status")
    lists = [
        ("Risers", (change > 0) & (status != "same"), "rating_change", "descending"),
        ("Fallers", (change < 0) & (status != "same"), "rating_change", "ascending"),
        ("Newcomers", status == "new", "rating_to", "descending"),
        ("Gone", status == "gone", "rating_from", "descending"),
    ]
    if diff.sort == "rank":
        show_changes("Most ranks moved", diff.most_moved(rows, top), places, diff.pools_of_fields)
        lists = lists[2:]
    for heading, which, key, direction in lists:
        chosen = rows.filter(which).sort_by([(key, direction)])[:top]
        show_changes(heading, chosen, places, diff.pools_of_fields)
    totals = Counter({each["values"]: each["counts"] for each in pc.value_counts(rows["status"]).to_pylist()})
    counts = (f"{totals[name]:,} {name}" for name in ("changed", "new", "gone", "same"))
    say(f"Players: {', '.join(counts)}.")
    if "from_play" in rows.column_names:
        say(points_by_cause(rows, places))


def _show_earliest(diff: Diff, rows: list[dict[str, Any]]) -> None:
    has_ladder, players = diff.found.view is not None, diff.found.table
    if not diff.found.shared_rows:
        say("The two sides have no match_id in common, so no match can be compared.")
    elif not rows:
        say("The two agree after every match.")
        if pc.any(pc.equal(players["status"], "changed")).as_py():
            say("What differs came after the players' last matches: decay, a season's carry or a set rating.")
    else:
        first, count = rows[0], len(players) - players["first_match"].null_count
        say(plain(f"The earliest difference is at match {first['match_id']}."), bold=True)
        if has_ladder and first["ours"] is None:
            names = listed(list(dict.fromkeys(row["player"] for row in rows)), _PLAYERS)
            say(plain(f"The table has it for {names}, and the ladder does not. Is it in the logs?"))
        elif has_ladder:
            _show_inputs(diff, rows)
        if count > len(rows):
            say(f"{count:,} players differ at some match, but the rest may only follow from this one.")


def _show_inputs(diff: Diff, rows: list[dict[str, Any]]) -> None:
    """What went into the ladder's rating of the earliest match that differs."""
    pool = rows[0]["pool"]
    theirs = {row["player"]: row["theirs"] for row in rows if row["pool"] == pool}
    history = diff.match_history(rows[0])
    seats = sorted(history.table.to_pylist(), key=lambda row: row["player"] not in theirs)[:_PLAYERS]
    for row in seats:
        row["theirs"] = theirs.get(row["player"])
        row["change"] = row["rating_after"] - row["rating_before"]
        row["their_change"] = None if row["theirs"] is None else row["theirs"] - row["rating_before"]
        row["idle"] = row["decay_change"] + row["carry_change"] + row.get("other_pools_change", 0) or None
    local = history.local(seats[0]["played_at"])
    system = history.era(pool, local.date()).settings.system
    where = f" in {pool}" if history.pool_count > 1 else ""
    say(plain(f"It was played{where} on {when(local)}, and rated by {system}:"))
    compared = [row for row in seats if row["theirs"] is not None]
    gap = min((abs(row["theirs"] - row["rating_after"]) for row in compared), default=1)
    places = next((places for places in range(3, 12) if gap >= 10**-places), 12)
    columns = {
        "Player": player_cell(seats),
        ">Side": text("side"),
        "Event": lambda row: "" if row["event"] == "rated" else row["event"],
        ">Idle": number("idle", places, signed=True),
        ">Before": number("rating_before", places),
        ">Deviation": number("deviation_before", 1),
        ">Result": number("score", 2),
        ">Expected": number("expected", 3),
        ">Ladder": lambda row: f"{shown(row['rating_after'], places)} ({shown(row['change'], places, True)})",
        ">Table": lambda row: (
            ""
            if row["theirs"] is None
            else f"{shown(row['theirs'], places)} ({shown(row['their_change'], places, True)})"
        ),
    }
    show_rows(seats, columns)
    say(_likely_cause(compared))


def _likely_cause(rows: list[Row]) -> str:
    if not rows:
        return "The table lacks this match."
    if all(row["theirs"] % 1 == 0 and abs(row["theirs"] - row["rating_after"]) < 1 for row in rows):
        return "The table has whole numbers, less than a point from ours: it may have a rule for rounding."
    if any(row["change"] * row["their_change"] < 0 for row in rows):
        return "The table moves a rating the other way: it may have another result for this match."
    return "Compare the result, the ratings before the match, and the settings that scale a change."


def _show_other_games(others: OtherGames) -> None:
    players, days = others
    rows = players.take(pc.sort_indices(pc.negate(pc.abs(players["games"])))[:_PLAYERS]).to_pylist()
    name = player_cell(rows)
    some = [f"{name(row)} ({row['games']:+})" for row in rows]
    if len(players) > _PLAYERS:
        some.append("…")
    heading = f"The table has other games than the ladder for {counted(len(players), 'player')}"
    say(plain(f"{heading}: {', '.join(some)}"), bold=True)
    for day in sorted(days, key=lambda day: (-days[day][0], days[day][1]))[:_DAYS]:
        if days[day][0]:
            say(f"On {day}, {days[day][0]:,} of them played, and {counted(days[day][1], 'other')}.")
    if days and pc.any(pc.greater(players["games"], 0)).as_py():
        span = (min(days) + dt.timedelta(n) for n in range((max(days) - min(days)).days))
        gaps = [str(day) for day in span if day not in days]
        empty = f" The ladder has none on {', '.join(gaps)}." if 0 < len(gaps) <= _DAYS else ""
        say(f"Where the table has more, the logs may lack matches.{empty}")
