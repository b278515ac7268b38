"""The plots of `health`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from laddermill.base.text import counted
from laddermill.plots.kinds import BARS, DASHES, Kind, Words, causes_in, dots
from laddermill.plots.slide import (
    BLUE,
    GREY,
    RED,
    SKY,
    legend,
    name_axis,
    names_of,
    numbers,
    points,
    time_axis,
    wrapped,
)
from laddermill.queries.findings import drift, penalties
from laddermill.queries.health import PARTS

_REVIEW = "for a moderator to review, and no proof"


def health(rows: pa.Table, spread: Axes, causes: Axes, evenness: Axes | None = None) -> Words:
    rows = rows.sort_by("as_of")
    days, mean = rows["as_of"].to_numpy(), numbers(rows, "mean_rating")
    band = numbers(rows, "p10"), numbers(rows, "p90")
    spread.fill_between(days, *band, color=BLUE, alpha=0.2, label="middle 80%")
    for name, text, colour, dashes in (
        ("p99", "99th percentile", GREY, ":"),
        ("p50", "median", BLUE, "-"),
        ("mean_rating", "mean", RED, "--"),
    ):
        spread.plot(days, numbers(rows, name), c=colour, ls=dashes, label=text, **dots(mean))
    for (name, (text, colour)), dashes in zip(causes_in(rows).items(), DASHES, strict=False):
        total = np.nancumsum(numbers(rows, name))
        if name == "from_play" or total.any():
            # Where play only moves points between players, rounding errors would fill the plot.
            causes.plot(days, total.round(4), c=colour, ls=dashes, lw=2, label=text, **dots(total))
    causes.axhline(0, c=GREY, lw=0.8)
    panels = {spread: "Rating of the active", causes: "Points added so far"}
    if evenness is not None:
        _evenness(rows, evenness)
        panels[evenness] = "Uneven matches"
    for axes, name in panels.items():
        axes.set_ylabel(name)
        time_axis(axes, days, "End of period")
        legend(axes)
    if sentence := drift(rows) or ("newcomers" in rows.column_names and penalties(rows)):
        finding, _, caption = sentence.partition(": ")
        return finding, caption
    if not len(known := np.flatnonzero(~np.isnan(mean))):
        return "Nobody played", "no active players"
    ends = [f"{points(mean[n], mean[n])} on {days[n]}" for n in sorted({known[0], known[-1]})]
    can_tell = pc.count(rows["spread"]).as_py() > 1
    return (
        "No clear inflation or deflation" if can_tell else "Too few periods to tell whether ratings inflate",
        f"the mean of the active players was {', and '.join(ends)}",
    )


def _evenness(rows: pa.Table, axes: Axes) -> None:
    for name, text, colour, dashes in (
        ("favourite_expected", "favourite's odds", BLUE, "-"),
        ("lopsided_share", "share above 90%", RED, "--"),
    ):
        values = numbers(rows, name)
        axes.plot(rows["as_of"].to_numpy(), values, c=colour, ls=dashes, lw=2, label=text, **dots(values))
    axes.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def teammates(rows: pa.Table, axes: Axes) -> Words:
    top = rows.sort_by([("share", "descending"), ("games", "descending")])[:BARS]
    names = [f"{a} with {b}" for a, b in zip(names_of(top), names_of(top, "teammate"), strict=True)]
    shares, games, surprises = (numbers(top, name) for name in ("share", "games", "surprise"))
    notes = [f"{count:,.0f} games, {own:+.2f}" for count, own in zip(games, surprises, strict=True)]
    axes.bar_label(axes.barh(range(len(top)), shares, color=SKY), notes, label_type="center", size=10)
    name_axis(axes, [wrapped(name, 28) for name in names], "Player and teammate")
    axes.set_xlabel("Share of the player's games")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return (
        f"The largest share is {names[0]}: {shares[0]:.0%} of their games",
        f"games together, and the result less the expected result; {_REVIEW}",
    )


def newcomers(rows: pa.Table, axes: Axes) -> Words:
    top = rows.sort_by([("z", "descending")])[:BARS]
    names, z = names_of(top), numbers(top, "z")
    axes.barh(range(len(top)), z, color=BLUE)
    axes.axvline(2, c=RED, ls="--", label="1 in 40 passes this by chance")
    name_axis(axes, names)
    axes.set_xlabel("z, in standard deviations")
    legend(axes)
    return (
        f"{names[0]} has the highest z of the newcomers: {z[0]:.1f}",
        f"how far above expectation in their first games; {_REVIEW}",
    )


def pairs(rows: pa.Table, axes: Axes) -> Words:
    top = rows.sort_by([("points", "descending")])[:BARS]
    names = [f"{a} from {b}" for a, b in zip(names_of(top), names_of(top, "opponent"), strict=True)]
    gains = numbers(top, "points")
    axes.barh(range(len(top)), gains, color=BLUE)
    name_axis(axes, [wrapped(name, 28) for name in names], "Player and opponent")
    axes.set_xlabel("Points gained")
    games = counted(int(numbers(top, "games")[0]), "game")
    gain = points(gains[0], 10 * gains[0])
    return f"The largest gain is {names[0]}: {gain} in {games}", "gains from one opponent"


_HEALTH = f"pool as_of matches active mean_rating spread p10 p50 p90 p99 {' '.join(PARTS)}"
KINDS = (
    Kind(health, f"{_HEALTH} lopsided_share favourite_expected", 3, "matches"),
    # A table that an earlier release wrote.
    Kind(health, _HEALTH, 2, "matches"),
    Kind(pairs, "pool player opponent games points"),
    Kind(teammates, "pool player teammate games share surprise"),
    Kind(newcomers, "pool player games score expected z"),
)
