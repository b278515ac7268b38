"""What `health` prints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.api.health import Health, Newcomers, Pairs, Teammates
from laddermill.base.arrays import to_numpy
from laddermill.base.text import counted, plain
from laddermill.cli.options import SHOWN_BY_DEFAULT
from laddermill.cli.output import Row, say, show_rows, shown, text
from laddermill.cli.views import in_pool, points_by_cause, pool_cell

_POOLS_SHOWN, _CLOSE_PAIRS, _WIDEST_CHART = 5, 10, 48
_BARS = "▁▂▃▄▅▆▇█"
_NO_PROOF = "This is a list for a moderator to review, and no proof."


def show_any(answer: Any) -> None:
    views: dict[type, Callable[[Any], None]] = {
        Health: show_health,
        Pairs: show_pairs,
        Teammates: show_teammates,
        Newcomers: show_newcomers,
    }
    views[type(answer)](answer)


def show_health(health: Health) -> None:
    pools, quiet = list(health.pools()), 0
    for index, (rows, findings) in enumerate(pools):
        pool, last = rows["pool"][0].as_py(), rows["as_of"][-1].as_py()
        if index >= _POOLS_SHOWN and not findings:
            quiet += 1
            continue
        if index:
            say()
        say(f"{counted(len(rows), health.every)}{in_pool(pool, len(pools))}, up to {last}", bold=True)
        if index < _POOLS_SHOWN:
            _show_figures(rows, health.decimals(pool, last))
        say("\n".join(map(plain, findings)) or "Nothing stands out.")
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
        "favourite_expected": ("Favourite's odds", "{:.0%}".format),
        "lopsided_share": ("Lopsided matches", "{:.0%}".format),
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
    show_rows(lines, {key if n < 2 else f">{key}": text(key) for n, key in enumerate(lines[0])})
    say(points_by_cause(rows, places))


def _chart(values: np.ndarray) -> str:
    """From the lowest value to the highest. Where the periods are many, a bar is the mean of several."""
    groups = [own[~np.isnan(own)] for own in np.array_split(values, min(len(values), _WIDEST_CHART))]
    means = np.array([own.mean() if len(own) else np.nan for own in groups])
    low, high = np.nanmin(means), np.nanmax(means)
    heights = (means - low) / (high - low) if high - low > 1e-9 else means * 0 + 0.5
    return "".join(" " if np.isnan(own) else _BARS[round(own * (len(_BARS) - 1))] for own in heights)


def _player(key: str) -> Callable[[Row], str]:
    def cell(row: Row) -> str:
        label = row.get("name" if key == "player" else f"{key}_name")
        return f"{label} ({row[key]})" if label else str(row[key])

    return cell


def _show_list(
    answer: Pairs | Teammates | Newcomers, title: str, columns: dict[str, Callable[[Row], str]]
) -> None:
    say(title, bold=True)
    top = answer.top * answer.pool_count if answer.top else SHOWN_BY_DEFAULT
    show_rows(answer.table[:top].to_pylist(), columns)


def show_teammates(teammates: Teammates) -> None:
    if not len(teammates.table):
        say("No two players had ten games together in these days.")
        return
    columns = {
        "Pool": pool_cell,
        "Player": _player("player"),
        "Teammate": _player("teammate"),
        ">Games": text("games"),
        ">Share": lambda row: f"{row['share']:.0%}",
        ">Surprise": lambda row: shown(row["surprise"], 2, signed=True),
    }
    _show_list(teammates, "Largest share of games with one teammate", columns)
    say(f"\n{_NO_PROOF} Friends play together too.")


def show_newcomers(newcomers: Newcomers) -> None:
    if not len(newcomers.table):
        say("Nobody had their first game in these days.")
        return
    columns = {
        "Pool": pool_cell,
        "Player": _player("player"),
        ">Games": text("games"),
        ">Result": lambda row: f"{row['score']:.0%}",
        ">Expected": lambda row: f"{row['expected']:.0%}",
        ">z": lambda row: shown(row["z"], 1, signed=True),
    }
    _show_list(newcomers, "Furthest above expectation in their first 15 games", columns)
    say(f"\n{_NO_PROOF} Up to one ordinary newcomer in 40 has a z above 2.")


def show_pairs(pairs: Pairs) -> None:
    columns = {
        "Pool": pool_cell,
        "Player": _player("player"),
        "Opponent": _player("opponent"),
        ">Games": text("games"),
        ">Share": lambda row: f"{row['share']:.0%}",
        ">Points": lambda row: shown(row["points"], pairs.decimals(row["pool"]), signed=True),
    }
    if not len(pairs.table):
        say("No match is rated in these days.")
        return
    _show_list(pairs, "Most points from one opponent", columns)
    if not len(pairs.close):
        say("\nNothing stands out.")
        return
    close = len(pairs.close.group_by(["pool", "player"]).aggregate([]))
    say(f"\n{counted(close, 'player')} had half or more of their games against one opponent", bold=True)
    show_rows(pairs.close.sort_by([("games", "descending")])[:_CLOSE_PAIRS].to_pylist(), columns)
