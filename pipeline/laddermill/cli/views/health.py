"""A ladder's health for reading: small charts, and what stands out."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.text import counted, decimals_for, plain
from laddermill.cli.console import say
from laddermill.cli.output import Row, show_rows, shown, text
from laddermill.model.roster import DEFAULT_POOL
from laddermill.queries.health import PARTS, Health, findings
from laddermill.queries.pairs import Pairs
from laddermill.queries.standings import pool_by_pool
from laddermill.replay.view import LadderView

_BARS = "▁▂▃▄▅▆▇█"
_WIDEST_CHART, _POOLS_CHARTED, _CLOSE_PAIRS = 48, 5, 10


def _chart(values: np.ndarray) -> str:
    """From the lowest value to the highest. Where the periods are many, a bar is the mean of several."""
    groups = [own[~np.isnan(own)] for own in np.array_split(values, min(len(values), _WIDEST_CHART))]
    means = np.array([own.mean() if len(own) else np.nan for own in groups])
    low, high = np.nanmin(means), np.nanmax(means)
    heights = (means - low) / (high - low) if high - low > 1e-9 else means * 0 + 0.5
    return "".join(" " if np.isnan(own) else _BARS[round(own * (len(_BARS) - 1))] for own in heights)


def show_health(health: Health, view: LadderView, every: str) -> None:
    pools = sorted(pool_by_pool(health.table), key=lambda rows: -pc.sum(rows["matches"]).as_py())
    quiet = 0
    for index, rows in enumerate(pools):
        pool, last = rows["pool"][0].as_py(), rows["as_of"][-1].as_py()
        era = view.era_on(last, pool)
        said = findings(health, rows, era)
        if index >= _POOLS_CHARTED and not said:
            quiet += 1
            continue
        where = "" if pool == DEFAULT_POOL and len(pools) == 1 else f" in {plain(pool)}"
        say(
            "\n" * (index > 0) + f"{counted(len(rows), every)}{where}, up to {last}",
            bold=True,
        )
        if index < _POOLS_CHARTED:
            _show_figures(rows, decimals_for(era.rules.traits.centre))
        say("\n".join(map(plain, said)) or "Nothing stands out.")
    if quiet:
        say(f"\nNothing stands out in the {counted(quiet, 'other pool')}. --pool shows one.")
    if not pools:
        say("Nobody has played by then.")


def _show_figures(rows: pa.Table, places: int) -> None:
    figures: dict[str, tuple[str, Callable[[float], str]]] = {
        "matches": ("Matches", "{:,.0f}".format),
        "active": ("Active players", "{:,.0f}".format),
        "newcomers": ("Newcomers", "{:,.0f}".format),
        "returning": ("Returning", "{:.0%}".format),
        "mean_rating": ("Mean rating", lambda value: shown(value, places)),
        "spread": ("Spread", lambda value: shown(value, places)),
        "log_loss": ("Log loss", "{:.3f}".format),
    }
    lines = []
    for name, (title, form) in figures.items():
        values = to_numpy(rows[name]).astype(float)
        if len(known := values[~np.isnan(values)]):
            ends = {"First": known[0], "Last": known[-1], "Lowest": known.min(), "Highest": known.max()}
            lines.append(
                {"Figure": title, "Over time": _chart(values)}
                | {key: form(float(own)) for key, own in ends.items()}
            )
    show_rows(lines, {">" * (n > 1) + key: text(key) for n, key in enumerate(lines[0])})
    parts = (
        f"{name.removeprefix('from_')} {shown(pc.sum(rows[name]).as_py(), places, True)}" for name in PARTS
    )
    say(f"Points over all players: {', '.join(parts)}.")


def show_pairs(pairs: Pairs, view: LadderView, top: int) -> None:
    def name(row: Row, key: str) -> str:
        label = row.get("name" if key == "player" else "opponent_name")
        return f"{label} ({row[key]})" if label else str(row[key])

    def points(row: Row) -> str:
        return shown(
            row["points"], decimals_for(view.era_on(view.as_of, row["pool"]).rules.traits.centre), True
        )

    columns = {
        "Pool": lambda row: "" if row["pool"] == DEFAULT_POOL else row["pool"],
        "Player": lambda row: name(row, "player"),
        "Opponent": lambda row: name(row, "opponent"),
        ">Games": text("games"),
        ">Share": lambda row: f"{row['share']:.0%}",
        ">Points": points,
    }
    if not len(pairs.table):
        say("No match is rated in these days.")
        return
    say("Most points from one opponent", bold=True)
    show_rows(pairs.table[:top].to_pylist(), columns)
    if not len(pairs.close):
        say("\nNothing stands out.")
        return
    close = len(pairs.close.group_by(["pool", "player"]).aggregate([]))
    say(
        f"\n{counted(close, 'player')} had half or more of their games against one opponent",
        bold=True,
    )
    show_rows(pairs.close.sort_by([("games", "descending")])[:_CLOSE_PAIRS].to_pylist(), columns)
