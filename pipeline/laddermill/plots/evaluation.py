"""The plots of `evaluate`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from laddermill.base.text import counted
from laddermill.plots.kinds import Kind, Words
from laddermill.plots.slide import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    label,
    legend,
    name_axis,
    numbers,
)

_VALUES, _FEW_MATCHES = 20, 10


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
    axes.set(xlabel="The favourite's predicted result", ylabel="The favourite's observed result")
    names = [f"{label(system)}: off by {gap:.3f}" for system, gap in gaps.items()]
    axes.legend(lines, [*names, "perfect"], loc="upper left", bbox_to_anchor=(1, 1), fontsize=12)
    best = min(gaps, key=gaps.__getitem__)
    claim = "is best calibrated:" if len(gaps) > 1 else "is"
    return (
        f"{label(best)} {claim} off by {gaps[best]:.3f} on average",
        "a mark for each band of predictions, larger where it has more matches",
    )


def balance(rows: pa.Table, axes: Axes) -> Words:
    surprise, error = numbers(rows, "surprise"), numbers(rows, "surprise_error")
    errors_away = np.abs(surprise) / np.where(error > 0, error, np.inf)
    is_beyond, furthest = errors_away > 2, np.argsort(-errors_away, kind="stable")
    # The long bars of rare values would leave no room to see the others.
    is_telling = is_beyond | (numbers(rows, "matches") >= _FEW_MATCHES)
    if len(rows) > _VALUES and is_telling.any():
        furthest = furthest[is_telling[furthest]]
    furthest = furthest[:_VALUES]
    drawn = furthest[np.argsort(-surprise[furthest], kind="stable")]
    headers = rows.column_names[: rows.column_names.index("matches")]
    names = [
        ", ".join("(blank)" if value in (None, "") else label(str(value)) for value in row.values())
        for row in rows.take(drawn).select(headers).to_pylist()
    ]
    for own, colour, marker, text in ((is_beyond, RED, "D", "beyond"), (~is_beyond, BLUE, "o", "within")):
        if len(places := np.flatnonzero(own[drawn])):
            x, bars = surprise[drawn[places]], 2 * error[drawn[places]]
            axes.errorbar(
                x, places, xerr=bars, fmt=marker, c=colour, ms=7, label=f"{text} two standard errors"
            )
    axes.axvline(0, c=GREY, lw=1)
    name_axis(axes, [label(name, 50) for name in names], label(", ".join(map(str.strip, headers)), 50))
    axes.set_xlabel("Result less expected result")
    legend(axes)
    caption = f"{is_beyond.sum():,} of {counted(len(rows), 'value')} beyond two standard errors"
    caption += ", where chance puts one in twenty"
    if len(drawn) < len(rows):
        caption += f". Only the {len(drawn)} clearest are drawn"
    if (numbers(rows, "score") == 1).all():
        return "The figures are the winners', so they say nothing of balance", caption
    if not is_beyond.any():
        return "No value does clearly better or worse than expected", caption
    first = furthest[0]
    name, way = names[list(drawn).index(first)], "more" if surprise[first] > 0 else "less"
    return f"{name} stands out most, and gets {abs(surprise[first]):.3f} {way} than expected", caption


KINDS = (
    Kind(calibration, "system matches predicted observed"),
    Kind(balance, "matches score expected surprise surprise_error"),
)
