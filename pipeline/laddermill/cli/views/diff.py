"""A diff for reading: totals, risers, fallers and newcomers, and why another program's table differs."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import counted, listed, plain
from laddermill.cli.console import say
from laddermill.cli.output import Row, number, places_for, player_cell, show_rows, shown, text
from laddermill.model.roster import DEFAULT_POOL
from laddermill.queries.diff.changes import STATUSES, arranged, differs
from laddermill.queries.diff.comparison import RatingsDiff, days_of
from laddermill.queries.diff.tables import RatingsTable
from laddermill.queries.history import history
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


_DAYS, _PLAYERS = 3, 10


def show_leads(found: RatingsDiff, as_of: str | None) -> None:
    view = found.view
    if found.earliest is not None:
        say()
        _show_earliest(found, found.earliest.to_pylist())
    if view and any(isinstance(side, RatingsTable) for side in found.sides):
        _show_other_games(view, found.table, 1 if found.sides[1] is view else -1, view.day(as_of))


def _show_earliest(found: RatingsDiff, rows: list[Row]) -> None:
    view, diff = found.view, found.table
    if not found.shared_rows:
        say("The two sides have no match_id in common, so no match can be compared.")
    elif not rows:
        say("The two agree after every match.")
        if pc.any(pc.equal(diff["status"], "changed")).as_py():
            say("What differs came after the players' last matches: decay, a season's carry or a set rating.")
    else:
        first, count = rows[0], len(diff) - diff["first_match"].null_count
        say(plain(f"The earliest difference is at match {first['match_id']}."), bold=True)
        if view and first["ours"] is None:
            players = listed([row["player"] for row in rows], _PLAYERS)
            say(plain(f"The table has it for {players}, and the ladder does not. Is it in the logs?"))
        elif view:
            _show_inputs(view, rows)
        if count > len(rows):
            say(f"{count:,} players differ at some match, but the rest may only follow from this one.")


def _show_inputs(view: LadderView, rows: list[Row]) -> None:
    first, theirs = rows[0], {row["player"]: row["theirs"] for row in rows}
    day = view.calendar.day_of(first["time"])
    is_match = pc.field("match_id") == first["match_id"]
    seats = [
        row
        for own in history(view, None, first["pool"], day, day)
        for row in own.filter(is_match).to_pylist()
    ]
    seats = sorted(seats, key=lambda row: row["player"] not in theirs)[:_PLAYERS]
    for row in seats:
        row["theirs"] = theirs.get(row["player"])
        row["change"] = row["rating_after"] - row["rating_before"]
        row["their_change"] = None if row["theirs"] is None else row["theirs"] - row["rating_before"]
        row["idle"] = row["decay_change"] + row["carry_change"] or None
    system, local = (
        view.era_on(day, first["pool"]).settings.system,
        seats[0]["played_at"].astimezone(view.calendar.zone),
    )
    where = f" in {first['pool']}" * (len(view.index.pools) > 1)
    say(
        plain(
            f"It was played{where} on {local:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
            + f", and rated by {system}:"
        )
    )
    compared = [row for row in seats if row["theirs"] is not None]
    gap = min((abs(row["theirs"] - row["rating_after"]) for row in compared), default=1)
    places = next((places for places in range(3, 12) if gap >= 10**-places), 12)
    columns = {
        "Player": player_cell(seats),
        ">Side": text("side"),
        "Event": lambda row: row["event"] * (row["event"] != "rated"),
        ">Idle": number("idle", places, signed=True),
        ">Before": number("rating_before", places),
        ">Deviation": number("deviation_before", 1),
        ">Score": number("score", 2),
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


def _show_other_games(view: LadderView, diff: pa.Table, sign: int, until: dt.date) -> None:
    others = diff.filter((pc.field("games") != 0) & pc.field("rating_change").is_valid())
    if not len(others):
        return
    rows = others.take(pc.sort_indices(pc.negate(pc.abs(others["games"])))[:_PLAYERS]).to_pylist()
    name = player_cell(rows)
    some = ", ".join(f"{name(row)} ({-sign * row['games']:+})" for row in rows) + ", …" * (
        len(others) > _PLAYERS
    )
    say(
        plain(f"The table has other games than the ladder for {counted(len(others), 'player')}: {some}"),
        bold=True,
    )
    days = days_of(view, others, until)
    for day in sorted(days, key=lambda day: (-days[day][0], days[day][1]))[:_DAYS]:
        if days[day][0]:
            say(f"On {day}, {days[day][0]:,} of them played, and {counted(days[day][1], 'other')}.")
    if days and pc.any(pc.less(pc.multiply(others["games"], sign), 0)).as_py():
        span = (min(days) + dt.timedelta(n) for n in range((max(days) - min(days)).days))
        gaps = [str(day) for day in span if day not in days]
        empty = f" The ladder has none on {', '.join(gaps)}." * (0 < len(gaps) <= _DAYS)
        say(f"Where the table has more, the logs may lack matches.{empty}")
