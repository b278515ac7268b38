"""The plots of `evaluate`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from laddermill.plots.kinds import Kind, Words
from laddermill.plots.slide import (
    COLOURS,
    GREY,
    label,
    numbers,
)


def calibration(rows: pa.Table, axes: Axes) -> Words:
    gaps, lines, most = {}, [], numbers(rows, "matches").max()
    for number, system in enumerate(pc.unique(rows["system"]).to_pylist()):
        own = rows.filter(pc.equal(rows["system"], system)).sort_by("predicted")
        predicted, observed, matches = (numbers(own, name) for name in ("predicted", "observed", "matches"))
        gaps[system] = np.average(np.abs(observed - predicted), weights=matches)
        colour, marker = COLOURS[number % len(COLOURS)], "osD^vPX<>"[number % 9]
        lines += axes.plot(predicted, observed, c=colour, marker=marker, markevery=[], lw=1.2)
        axes.scatter(predicted, observed, 12 + 130 * matches / most, colour, marker=marker, zorder=3)
    lines += axes.plot([0.5, 1], [0.5, 1], "--", c=GREY, zorder=1)
    axes.set(xlabel="The favourite's predicted score", ylabel="The favourite's observed score")
    names = [f"{label(system)}: off by {gap:.3f}" for system, gap in gaps.items()]
    axes.legend(lines, [*names, "perfect"], loc="upper left", bbox_to_anchor=(1, 1), fontsize=12)
    best = min(gaps, key=gaps.__getitem__)
    claim = "is best calibrated:" if len(gaps) > 1 else "is"
    return (
        f"{label(best)} {claim} off by {gaps[best]:.3f} on average",
        "a mark for each band of predictions, larger where it has more matches",
    )


KINDS = (Kind(calibration, "system matches predicted observed"),)
