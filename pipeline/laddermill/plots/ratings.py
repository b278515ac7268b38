"""The plots of `diff`, `history` and `hindsight`."""

import itertools
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from laddermill.base.text import counted
from laddermill.plots.kinds import BARS, DASHES, Kind, Words, causes_in, dots
from laddermill.plots.slide import (
    BLACK,
    BLUE,
    CAUSES,
    COLOURS,
    GREY,
    ORANGE,
    RED,
    legend,
    name_axis,
    names_of,
    numbers,
    points,
    time_axis,
)
from laddermill.plots.thinning import last_rows, leaders
from laddermill.queries.diff.changes import STATUSES, movers
from laddermill.queries.history import DEVIATION_SCALES


def diff(rows: pa.Table, spread: Axes, moves: Axes) -> Words:
    sides = [own[~np.isnan(own)] for own in (numbers(rows, "rating_from"), numbers(rows, "rating_to"))]
    both = np.concatenate(sides)
    typical, has_causes = np.abs(both).max(initial=0), "from_play" in rows.column_names
    edges = np.histogram_bin_edges(both.round(4), int(np.clip(len(rows) ** 0.5 * 1.5, 8, 50)))
    sides_names = ("before", "after") if has_causes else ("first", "second")
    looks: Any = {"color": ORANGE, "fill": True, "alpha": 0.5}, {"color": BLUE, "lw": 2.5}
    for own, name, look in zip(sides, sides_names, looks, strict=True):
        text = f"{name}: {len(own):,}" + (f", mean {points(own.mean(), typical)}" if len(own) else "")
        spread.stairs(np.histogram(own.round(4), edges)[0], edges, label=text, **look)
    spread.set(xlabel="Rating", ylabel="Players")
    spread.locator_params(axis="y", integer=True)
    spread.locator_params(axis="x", nbins=5)
    legend(spread)

    top = movers(rows, BARS)
    names, change, places = names_of(top), numbers(top, "rating_change"), np.arange(len(top))
    name_axis(moves, names)
    moves.set_xlabel("Change of rating" if has_causes else "Second less first rating")
    counts = {status: pc.sum(pc.equal(rows["status"], status)).as_py() for status in STATUSES}
    caption = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    caption = f"of {counted(len(rows), 'player')}, {caption}"
    if not len(top):
        moves.set_xticks([])
        moves.text(0.5, 0.5, "No changes", c=GREY, ha="center", transform=moves.transAxes)
        return "No player's rating differs", caption
    moves.axvline(0, c=GREY, lw=0.8)
    size = points(abs(change[0]), typical)
    if not has_causes:
        moves.barh(places, change, color=BLUE)
        way = "higher" if change[0] > 0 else "lower"
        return f"{names[0]} differs most, and is {size} {way} in the second", caption
    gains, losses = np.zeros((2, len(top)))
    for name, (text, colour) in causes_in(top).items():
        if (part := numbers(top, name)).any():
            moves.barh(places, part, left=np.where(part > 0, gains, losses), color=colour, label=text)
            gains, losses = gains + part.clip(min=0), losses + part.clip(max=0)
    moves.plot(change, places, "D", mfc="white", mec=BLACK, label="net")
    moves.use_sticky_edges = False
    legend(moves)
    cause = CAUSES[max(causes_in(top), key=lambda name: numbers(top, name)[0] * change[0])][0]
    verb = "rose" if change[0] > 0 else "fell"
    return f"{names[0]} {verb} most, by {size}, chiefly through {cause}", caption


def diff_summary(rows: pa.Table, axes: Axes) -> Words:
    counts = [int(numbers(rows, status).sum()) for status in STATUSES]
    axes.bar_label(axes.bar(STATUSES, counts, color=BLUE), fmt="{:,.0f}")
    axes.set(xlabel="Status", ylabel="Players")
    axes.locator_params(axis="y", integer=True)
    return f"{counts[1]:,} of {counted(sum(counts), 'player')} changed", "players by status"


def _lines(rows: pa.Table) -> tuple[list[str], list[pa.Table], str]:
    last = last_rows(rows)
    top = leaders(last)
    caption = f"the {len(top)} who end highest, of {len(last):,}" if len(top) < len(last) else ""
    return names_of(top), [rows.filter(pc.equal(rows["player"], one)) for one in top["player"]], caption


def _uncertainty(rows: pa.Table) -> np.ndarray:
    """One pool's deviations before and after each event, in points of rating. NaN where that is unknown."""
    scales = json.loads((rows.schema.metadata or {}).get(DEVIATION_SCALES.encode(), "{}"))
    scales = scales or (rows.schema.pandas_metadata or {}).get("attributes", {}).get(DEVIATION_SCALES, {})
    columns = "deviation_before", "deviation_after"
    if not set(columns) <= set(rows.column_names):
        return np.full(2 * len(rows), np.nan)
    deviations = np.column_stack([numbers(rows, name) for name in columns]).ravel()
    return np.asarray(deviations * scales.get(rows["pool"][0].as_py(), np.nan))


def history(rows: pa.Table, axes: Axes) -> Words:
    rows = rows.take(np.argsort(rows["played_at"].to_numpy(), kind="stable"))
    (names, players, caption), lines, times, curves = _lines(rows), [], [], []
    for number, own in enumerate(players):
        times.append(own["played_at"].to_numpy())
        # A match is a step, so what happens between matches, such as decay, is a slope.
        curves.append(np.column_stack([numbers(own, "rating_before"), numbers(own, "rating_after")]).ravel())
        look: Any = {"c": COLOURS[number], "marker": "osD^v"[number], "markevery": [-1], "zorder": 9 - number}
        lines += axes.plot(times[-1].repeat(2), curves[-1], lw=1.3, **look)
    time_axis(axes, np.concatenate(times), "Date")
    axes.set_ylabel("Rating")
    curve = curves[0][~np.isnan(curves[0])]
    first, last, peak = (points(value, curve.max()) for value in (curve[0], curve[-1], curve.max()))
    if len(players) > 1:
        legend(axes, lines, names)
        return f"{names[0]} ends highest, at {last}", caption or "ratings up to each player's last match"
    if not np.isnan(width := _uncertainty(players[0])).all():
        band = times[0].repeat(2), curves[0] - width, curves[0] + width
        axes.fill_between(*band, color=BLUE, alpha=0.15, lw=0, label="how uncertain (±)")
    for event, marker, colour in (("penalty", "X", RED), ("set", "s", BLACK)):
        if (found := pc.equal(rows["event"], event).to_numpy()).any():
            axes.plot(times[0][found], curves[0][1::2][found], marker, c=colour, ms=8, label=event, zorder=10)
    legend(axes)
    return f"{names[0]} went from {first} to {last}", f"the highest rating was {peak}"


def hindsight(rows: pa.Table, axes: Axes) -> Words:
    days = np.unique(rows["as_of"].to_numpy())
    claim = "had the highest peak" if "peak_at" in rows.column_names else "is rated highest"
    if len(days) > 1:
        (names, players, caption), lines = _lines(rows.sort_by("as_of")), []
        for own, colour, dashes in zip(players, itertools.cycle(COLOURS), itertools.cycle(DASHES)):
            rating, deviation = np.full((2, len(days)), np.nan)
            at = np.searchsorted(days, own["as_of"].to_numpy())
            rating[at], deviation[at] = numbers(own, "rating"), numbers(own, "deviation")
            lines += axes.plot(days, rating, c=colour, ls=dashes, lw=2, **dots(rating))
            if len(lines) == 1:
                axes.fill_between(days, rating - 1.96 * deviation, rating + 1.96 * deviation, alpha=0.15)
        time_axis(axes, days, "Date")
        axes.set_ylabel("Estimated rating")
        legend(axes, lines, names)
        best = numbers(players[0], "rating")[-1]
        caption = f"{caption or 'every player'}, with the first's 95% interval"
    else:
        # Ratings of groups that never met cannot be compared.
        groups = numbers(rows, "group") if "group" in rows.column_names else np.zeros(len(rows))
        rows = rows.filter(groups == groups.min())
        top = rows.sort_by([("rating", "descending"), ("player", "ascending")])[:BARS]
        names, rating = names_of(top), numbers(top, "rating")
        axes.errorbar(rating, range(len(top)), xerr=1.96 * numbers(top, "deviation"), fmt="o", c=BLUE, ms=8)
        name_axis(axes, names)
        axes.set_xlabel("Estimated rating")
        best, caption = rating[0], f"the first {len(top)} of {len(rows):,}, with 95% intervals"
        if len(rows) < len(groups):
            claim += f" in group {groups.min():.0f}"
    return f"In hindsight, {names[0]} {claim}, at {points(best, best)}", f"{caption}, as of {days[-1]}"


KINDS = (
    Kind(diff, "pool player status rating_from rating_to rating_change", 2),
    Kind(diff_summary, "pool players same changed new gone", weight="players"),
    Kind(history, "pool player played_at event rating_before rating_after"),
    Kind(hindsight, "pool player as_of rating deviation"),
)
