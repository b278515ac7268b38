"""A table, recognised by its columns and drawn pool by pool, each with its finding and a caption."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.axes import Axes

from laddermill.base.errors import UsageError
from laddermill.base.text import counted
from laddermill.model.roster import DEFAULT_POOL
from laddermill.plots.slide import (
    BLACK,
    BLUE,
    CAUSES,
    COLOURS,
    GREY,
    ORANGE,
    RED,
    Slide,
    label,
    legend,
    name_axis,
    names_of,
    numbers,
    points,
    styled,
    time_axis,
    wrapped,
)
from laddermill.plots.thinning import last_rows, leaders, split_pools
from laddermill.queries.diff.changes import STATUSES, movers
from laddermill.queries.health import PARTS, drift

Words = tuple[str, str]
_BARS = 10
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))


def _causes(rows: pa.Table) -> dict[str, tuple[str, str]]:
    return {name: look for name, look in CAUSES.items() if name in rows.column_names}


def _dots(values: np.ndarray) -> dict[str, Any]:
    """Options that mark each value with gaps on both sides, which a line alone would not show."""
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    return {"marker": "o", "markersize": 3 if len(values) > 1 else 7, "markevery": gaps[:-2] & gaps[2:]}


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
        spread.plot(days, numbers(rows, name), c=colour, ls=dashes, label=text, **_dots(mean))
    for (name, (text, colour)), dashes in zip(_causes(rows).items(), _DASHES, strict=False):
        total = np.nancumsum(numbers(rows, name))
        if name == "from_play" or total.any():
            # Where play only moves points between players, rounding errors would fill the plot.
            causes.plot(days, total.round(4), c=colour, ls=dashes, lw=2, label=text, **_dots(total))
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

    top = movers(rows, _BARS)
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
    for name, (text, colour) in _causes(top).items():
        if (part := numbers(top, name)).any():
            moves.barh(places, part, left=np.where(part > 0, gains, losses), color=colour, label=text)
            gains, losses = gains + part.clip(min=0), losses + part.clip(max=0)
    moves.plot(change, places, "D", mfc="white", mec=BLACK, label="net")
    moves.use_sticky_edges = False
    legend(moves)
    cause = CAUSES[max(_causes(top), key=lambda name: numbers(top, name)[0] * change[0])][0]
    verb = "rose" if change[0] > 0 else "fell"
    return f"{names[0]} {verb} most, by {size}, chiefly through {cause}", caption


def diff_summary(rows: pa.Table, axes: Axes) -> Words:
    counts = [int(numbers(rows, status).sum()) for status in STATUSES]
    axes.bar_label(axes.bar(STATUSES, counts, color=BLUE), fmt="{:,.0f}")
    axes.set(xlabel="Status", ylabel="Players")
    axes.locator_params(axis="y", integer=True)
    return f"{counts[1]:,} of {counted(sum(counts), 'player')} changed", "players by status"


def pairs(rows: pa.Table, axes: Axes) -> Words:
    top = rows.sort_by([("points", "descending")])[:_BARS]
    names = [f"{a} from {b}" for a, b in zip(names_of(top), names_of(top, "opponent"), strict=True)]
    gains = numbers(top, "points")
    axes.barh(range(len(top)), gains, color=BLUE)
    name_axis(axes, [wrapped(name, 28) for name in names], "Player and opponent")
    axes.set_xlabel("Points gained")
    games = counted(int(numbers(top, "games")[0]), "game")
    gain = points(gains[0], 10 * gains[0])
    return f"The largest gain is {names[0]}: {gain} in {games}", "gains from one opponent"


def _lines(rows: pa.Table) -> tuple[list[str], list[pa.Table], str]:
    last = last_rows(rows)
    top = leaders(last)
    caption = f"the {len(top)} who end highest, of {len(last):,}" if len(top) < len(last) else ""
    return names_of(top), [rows.filter(pc.equal(rows["player"], one)) for one in top["player"]], caption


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
        for own, colour, dashes in zip(players, COLOURS, _DASHES, strict=False):
            rating, deviation = np.full((2, len(days)), np.nan)
            at = np.searchsorted(days, own["as_of"].to_numpy())
            rating[at], deviation[at] = numbers(own, "rating"), numbers(own, "deviation")
            lines += axes.plot(days, rating, c=colour, ls=dashes, lw=2, **_dots(rating))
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
        top = rows.sort_by([("rating", "descending"), ("player", "ascending")])[:_BARS]
        names, rating = names_of(top), numbers(top, "rating")
        axes.errorbar(rating, range(len(top)), xerr=1.96 * numbers(top, "deviation"), fmt="o", c=BLUE, ms=8)
        name_axis(axes, names)
        axes.set_xlabel("Estimated rating")
        best, caption = rating[0], f"the first {len(top)} of {len(rows):,}, with 95% intervals"
        if len(rows) < len(groups):
            claim += f" in group {groups.min():.0f}"
    return f"In hindsight, {names[0]} {claim}, at {points(best, best)}", f"{caption}, as of {days[-1]}"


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


class _Kind(NamedTuple):
    draw: Callable[..., Words]
    columns: str
    plots: int = 1
    weight: str | None = None


_WIDTH, _HEIGHT = 40 / 3, 7.5
_HEALTH = f"pool as_of matches active mean_rating spread p10 p50 p90 p99 {' '.join(PARTS)}"
_KINDS = (
    _Kind(health, _HEALTH, 2, "matches"),
    _Kind(diff, "pool player status rating_from rating_to rating_change", 2),
    _Kind(diff_summary, "pool players same changed new gone", weight="players"),
    _Kind(pairs, "pool player opponent games points"),
    _Kind(history, "pool player played_at event rating_before rating_after"),
    _Kind(hindsight, "pool player as_of rating deviation"),
    _Kind(calibration, "system matches predicted observed"),
)
_TEXTS = ("pool", "player", "name", "opponent", "opponent_name", "status", "event", "system")
_TYPES = {**dict.fromkeys(_TEXTS, pa.string()), "as_of": pa.date32(), "played_at": pa.timestamp("us", "UTC")}


def _kind_of(table: pa.Table) -> _Kind:
    for kind in _KINDS:
        # A leaderboard has hindsight's columns too, but its deviation need not be in points.
        is_leaderboard = kind.draw is hindsight and "wins" in table.column_names
        if set(kind.columns.split()) <= set(table.column_names) and not is_leaderboard:
            return kind
    raise UsageError(
        "Only a table of health, diff, history, hindsight or evaluate with calibration can be plotted. "
        "Give one, with all its columns."
    )


def _typed(table: pa.Table, kind: _Kind) -> pa.Table:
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


def _fill(slide: Slide, table: pa.Table, kind: _Kind) -> str:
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
        heights = [2, 3] if kind.draw is diff and len(pools) > 1 else None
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
