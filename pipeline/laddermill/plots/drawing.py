"""A table, recognised by its columns and drawn pool by pool, each with its finding and a caption."""

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.errors import UsageError
from laddermill.model.roster import DEFAULT_POOL
from laddermill.plots import evaluation, forecast, health, ratings
from laddermill.plots.kinds import Kind
from laddermill.plots.slide import (
    GREY,
    Slide,
    label,
    styled,
    wrapped,
)
from laddermill.plots.thinning import split_pools

_WIDTH, _HEIGHT = 40 / 3, 7.5
_KINDS = (*health.KINDS, *ratings.KINDS, *evaluation.KINDS, *forecast.KINDS)
_TEXTS = (
    "pool",
    "player",
    "name",
    "opponent",
    "opponent_name",
    "teammate",
    "teammate_name",
    "status",
    "event",
    "system",
)
_TYPES = {**dict.fromkeys(_TEXTS, pa.string()), "as_of": pa.date32(), "played_at": pa.timestamp("us", "UTC")}


def _kind_of(table: pa.Table) -> Kind:
    for kind in _KINDS:
        # A leaderboard has hindsight's columns too, but its deviation need not be in points.
        is_leaderboard = kind.draw is ratings.hindsight and "wins" in table.column_names
        if set(kind.columns.split()) <= set(table.column_names) and not is_leaderboard:
            return kind
    raise UsageError(
        "Only a table of health, diff, history, hindsight, forecast or evaluate can be plotted. "
        "Give one, with all its columns."
    )


def _typed(table: pa.Table, kind: Kind) -> pa.Table:
    """Cast the columns back to their types, which pandas or CSV may have changed."""
    for number, name in enumerate(table.column_names):
        if name in _TYPES or name in kind.columns.split():
            try:
                column = table[name].cast(_TYPES.get(name, pa.float64()), safe=False)
            except pa.ArrowException as error:
                raise UsageError(f"The column {name} cannot be plotted: {error}") from None
            # pandas reads a player who is called NA as missing.
            column = column.fill_null("") if name in _TEXTS else column
            table = table.set_column(number, name, column)
    return table


def draw(table: pa.Table) -> Slide:
    with styled():
        slide = Slide((_WIDTH, _HEIGHT), layout="constrained")
        slide.get_layout_engine().set(w_pad=0.12, h_pad=0.08)  # type: ignore[union-attr, call-arg]
        # With no match to score, a calibration has no columns either.
        kind = _kind_of(table) if table.num_columns else None
        title = _fill(slide, _typed(table, kind), kind) if kind and len(table) else "There is nothing to show"
        size = 19 if wrapped(title, 77).count("\n") < 2 else 14
        zoom = slide.get_figwidth() / _WIDTH
        slide.suptitle(wrapped(title, 1480 // size), x=0.01, ha="left", size=size * zoom, weight="bold")
    return slide


def _fill(slide: Slide, table: pa.Table, kind: Kind) -> str:
    has_pools = "pool" in kind.columns
    pools = split_pools(table, kind.weight) if has_pools else [("", table)]
    count = len(pc.unique(table["pool"])) if has_pools else 1
    if count > len(pools):
        slide.supxlabel(f"The {len(pools)} largest of {count:,} pools", x=0.99, ha="right", size=11, c=GREY)
    # Pools stand side by side, each with its plots above each other. A lone pool has the whole width.
    shape = (2, 2) if kind.plots == 1 and len(pools) == 4 else (1, len(pools))
    findings: dict[str, list[str]] = {}
    # A larger page of the same shape has room for more pools, and looks like smaller type.
    captions, zoom = {}, max(1, 0.4 * shape[1])
    slide.set_size_inches(_WIDTH * zoom, _HEIGHT * zoom)
    for (pool, rows), panel in zip(pools, slide.subfigures(*shape, squeeze=False).flat, strict=True):
        inner = (1, kind.plots) if len(pools) == 1 else (kind.plots, 1)
        heights = [2, 3] if kind.draw is ratings.diff and len(pools) > 1 else None
        plots = panel.subplots(*inner, squeeze=False, height_ratios=heights).flat
        finding, caption = kind.draw(rows, *plots)
        findings.setdefault(finding, []).append(label(pool))
        caption = f"{label(pool)}: {caption}" if count > 1 else caption[0].upper() + caption[1:]
        captions[panel] = wrapped(caption, int(120 * zoom / shape[1]))
    # Captions of one height keep the pools level with each other.
    breaks = max(caption.count("\n") for caption in captions.values())
    for panel, caption in captions.items():
        panel.suptitle(caption + "\n" * (breaks - caption.count("\n")), x=0.01 * shape[1], ha="left", size=13)
    if count == 1 and pools[0][0] in ("", DEFAULT_POOL):
        return finding
    return "\n".join(f"{', '.join(names)}: {finding}" for finding, names in findings.items())
