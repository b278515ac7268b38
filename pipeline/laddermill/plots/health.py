"""The plots of `health`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from laddermill.base.text import counted
from laddermill.plots.kinds import BARS, DASHES, Kind, Words, causes_in, dots
from laddermill.plots.slide import (
    BLUE,
    GREY,
    RED,
    legend,
    name_axis,
    names_of,
    numbers,
    points,
    time_axis,
    wrapped,
)
from laddermill.queries.health import PARTS, drift


def health(rows: pa.Table, spread: Axes, causes: Axes) -> Words:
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
    for axes, name in ((spread, "Rating of the active"), (causes, "Points added so far")):
        axes.set_ylabel(name)
        time_axis(axes, days, "End of period")
        legend(axes)
    if sentence := drift(rows):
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


KINDS = (
    Kind(
        health,
        f"pool as_of matches active mean_rating spread p10 p50 p90 p99 {' '.join(PARTS)}",
        2,
        "matches",
    ),
    Kind(pairs, "pool player opponent games points"),
)
