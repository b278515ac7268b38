"""The look that all plots share, and a figure that keeps it when it is saved."""

import contextlib
import io
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pyarrow as pa
from matplotlib import dates, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from laddermill.base.errors import warn
from laddermill.base.text import decimals_for, plain

# Okabe and Ito's colours for the colour-blind, with grey for their yellow, which is faint on white.
COLOURS = BLUE, ORANGE, GREEN, RED, PINK, SKY, BLACK, GREY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#777777",
)  # fmt: skip
CAUSES = {
    "from_play": ("play", BLUE),
    "from_decay": ("decay", ORANGE),
    "from_carry": ("season carry", GREEN),
    "from_penalties": ("penalties", BLACK),
    "from_set": ("set ratings", PINK),
    "from_other_pools": ("other pools", SKY),
}
# For the scripts that matplotlib's own font lacks, as Linux, macOS and Windows have them.
_FALLBACKS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Zen Hei",
    "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI",
)  # fmt: skip
_STYLE = {
    "font.size": 12,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 12),
    "grid.color": "#E8E8E8",
    "legend.fontsize": 10,
    "legend.edgecolor": "none",
    "savefig.dpi": 144,
    "svg.fonttype": "none",
    "svg.hashsalt": "laddermill",
    "pdf.fonttype": 42,
}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Apply the style to matplotlib's global settings for a while. It has no other way to set some."""
    installed = set(font_manager.get_font_names())
    fonts = ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed), "sans-serif"]
    with matplotlib.style.context(["default", {**_STYLE, "font.family": fonts}]):
        yield


class Slide(Figure):
    def savefig(self, fname: Any, **options: Any) -> None:
        form = (options.get("format") or Path(str(fname)).suffix[1:]).lower()
        if form in _NO_DATE:
            options.setdefault("metadata", _NO_DATE[form])
        with styled(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            super().savefig(fname, **options)
        # Matplotlib warns of each missing letter, even in an SVG file, which the viewer's own fonts draw.
        others = [each for each in caught if not re.search("missing from|natively", str(each.message))]
        for each in others:
            warnings.warn(each.message, stacklevel=2)
        if form != "svg" and len(others) < len(caught):
            warn("Some letters show as boxes, since no font here has them. An .svg file keeps them as text.")

    def _repr_png_(self) -> bytes:
        """For notebooks, which otherwise show only the figures of pyplot."""
        self.savefig(picture := io.BytesIO(), format="png", dpi=72)
        return picture.getvalue()


def label(text: str, most: int = 24) -> str:
    """The text without characters that SVG cannot hold, and short enough to leave room for the plot."""
    text = plain(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    return text if len(text) <= most else f"{text[: most - 1]}…"


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.split("\n"))


def names_of(rows: pa.Table, column: str = "player") -> list[str]:
    """Display names where there are any, with the player beside those of namesakes."""
    players, name = rows[column].to_pylist(), "name" if column == "player" else f"{column}_name"
    given = rows[name].to_pylist() if name in rows.column_names else players
    pairs = [(label(name or player), player) for name, player in zip(given, players, strict=True)]
    bearers = Counter(name for name, _ in set(pairs))
    return [name if bearers[name] == 1 else f"{name} ({label(player[-12:])})" for name, player in pairs]


def numbers(rows: pa.Table, name: str) -> np.ndarray:
    return np.asarray(rows[name].cast(pa.float64()).to_numpy())


def points(value: float, typical: float) -> str:
    """Format points with the decimals of a `typical` rating, or more if the value would show as 0."""
    places = decimals_for(typical)
    form = ".2g" if 0 < abs(value) < 10**-places else f",.{places}f"
    return f"{value:{form}}".replace("-", "−")


def time_axis(axes: Axes, times: np.ndarray, name: str) -> None:
    first, last = times.min(), times.max()
    margin = max((last - first) / 40, np.timedelta64(3, "D"))
    years = " to ".join(np.unique(np.datetime_as_string(np.array([first, last]), "Y")))
    axes.set(xlabel=f"{name}, {years}", xlim=(first - margin, last + margin))
    # With a smaller maximum, matplotlib finds no step for spans of about three years.
    ticks: Any = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(ticks)
    forms = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S"]
    texts = dates.ConciseDateFormatter(ticks, formats=forms, show_offset=False)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(texts)


def name_axis(axes: Axes, names: list[str], name: str = "Player") -> None:
    """Label the vertical axis with these names, the first on top."""
    axes.set_yticks(range(len(names)), names)
    axes.set(ylabel=name, ylim=(max(len(names), 3) - 0.4, -0.6))
    axes.grid(False, axis="y")
    axes.locator_params(axis="x", nbins=4)


def legend(axes: Axes, *entries: Any) -> None:
    """Put a legend above the plot, where it hides nothing. Given entries may begin with an underscore."""
    if entries or axes.get_legend_handles_labels()[0]:
        texts = entries[1] if entries else axes.get_legend_handles_labels()[1]
        # In points: a letter takes about 6, and a mark with its gaps 34.
        room, widths = axes.bbox.width * 72 / axes.figure.dpi, [6 * len(text) + 34 for text in texts]
        columns = len(texts) if sum(widths) < room else max(1, int(room / max(widths)))
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1}
        axes.legend(*entries, ncols=columns, columnspacing=1, handlelength=1.6, **place)
