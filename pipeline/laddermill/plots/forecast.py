"""The plot of `forecast`."""

import pyarrow as pa
from matplotlib.axes import Axes

from laddermill.plots.kinds import BARS, Kind, Words
from laddermill.plots.slide import BLUE, legend, name_axis, names_of, numbers


def forecast(rows: pa.Table, axes: Axes) -> Words:
    top = rows.sort_by([("p_first", "descending"), ("p_top", "descending")])[:BARS]
    names, first = names_of(top), 100 * numbers(top, "p_first")
    if (numbers(top, "p_top") > first / 100).any():
        axes.barh(
            range(len(top)), 100 * numbers(top, "p_top"), color=BLUE, alpha=0.25, label="in the top places"
        )
    labels = ["<1%" if 0 < chance < 0.5 else f"{chance:.0f}%" for chance in first]
    axes.bar_label(axes.barh(range(len(top)), first, color=BLUE, label="first"), labels, padding=3)
    name_axis(axes, names)
    axes.set(xlabel="Chance, in percent", xlim=(0, 105))
    legend(axes)
    return f"{names[0]} is the favourite, at {first[0]:.0f}%", f"the likeliest {len(top)} of {len(rows):,}"


KINDS = (Kind(forecast, "player p_first p_top"),)
