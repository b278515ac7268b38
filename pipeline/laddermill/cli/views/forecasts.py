"""What `predict`, `systems`, `evaluate` and `tune` print."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from laddermill.base.text import counted, plain, quoted
from laddermill.cli.output import Row, number, say, show_rows, shown, text
from laddermill.cli.views import in_pool

if TYPE_CHECKING:
    from laddermill.api.answers import Chances, Fixtures
    from laddermill.api.logs import Balanced, Evaluated, Tuned
    from laddermill.api.systems import Systems

_ERRORS_AT_95 = 1.96
_VALUES_SHOWN = 40


def show_chances(chances: Chances) -> None:
    for row in chances.table.to_pylist():
        has_advantage = chances.era(row["pool"], row["as_of"]).rules.traits.advantage and not chances.neutral
        places = chances.decimals(row["pool"], row["as_of"])
        at_home = ", with the advantage," if has_advantage else ""
        first, second = (
            f"{row.get(f'name_{side}') or row[f'player_{side}']} ({shown(row[f'rating_{side}'], places)})"
            for side in "ab"
        )
        expects = f"{first}{at_home} has an expected result of {row['expected']:.3f} against {second}"
        say(plain(f"{expects}{in_pool(row['pool'])}, as of {row['as_of']}."))
        if row["p_draw"]:
            say(f"Win {row['p_a']:.1%}, draw {row['p_draw']:.1%}, loss {row['p_b']:.1%}.")


def show_fixtures(fixtures: Fixtures) -> None:
    def cell(name: str) -> Callable[[Row], str]:
        return lambda row: "" if row[name] is None else str(row[name])

    own = {plain(name): cell(name) for name in fixtures.own_columns}
    figures = {">Expected": "expected", ">Win": "p_a", ">Draw": "p_draw", ">Loss": "p_b"}
    show_rows(
        fixtures.table.to_pylist(), own | {heading: number(name, 3) for heading, name in figures.items()}
    )


def show_systems(systems: Systems) -> None:
    rows = systems.table.to_pylist()
    for name, summary in systems.summaries.items():
        say(f"{name}: {summary}", bold=True)
        say("".join(f"  {row['setting']} = {row['default']}\n" for row in rows if row["system"] == name))


def show_evaluation(found: Evaluated) -> None:
    _show_scores(
        found.scores, f"Matches from {found.test_from} on. A lower log loss or Brier score is better."
    )
    if found.calibration is not None:
        _show_calibration(found.calibration)


def show_balance(found: Balanced) -> None:
    def value(name: str) -> Callable[[Row], str]:
        return lambda row: "(blank)" if row[name] is None else str(row[name])

    table = found.table
    surprise, error = table["surprise"].to_numpy(), table["surprise_error"].to_numpy()
    errors_away = np.abs(surprise) / np.where(error > 0, error, np.inf)
    furthest = np.sort(np.argsort(-errors_away, kind="stable")[:_VALUES_SHOWN])
    headers = table.column_names[: found.headers]
    # A heading that begins with > would lose it, as the mark of numbers.
    own = {quoted(name) if name.startswith(">") else plain(name): value(name) for name in headers}
    figures = {
        ">Matches": text("matches"),
        ">Result": number("score", 3),
        ">Expected": number("expected", 3),
        ">Surprise": number("surprise", 4, signed=True),
        ">Error": number("surprise_error", 4),
        " ": lambda row: "*" if abs(row["surprise"]) > 2 * row["surprise_error"] else "",
    }
    say("The results are side A's or, in a log with a row for each player, that player's.")
    show_rows(table.take(furthest).to_pylist(), own | figures)
    say(
        f"* Beyond two standard errors: {np.count_nonzero(errors_away > 2):,} of "
        f"{counted(len(table), 'value')}. Chance alone puts about one in twenty there."
    )
    if len(table) > _VALUES_SHOWN:
        say(f"These are the {_VALUES_SHOWN} that are the most errors from 0. --to and --format give all.")


def show_tuning(tuned: Tuned) -> None:
    _show_scores(tuned.table, f"Matches from {tuned.test_from} on, which the search did not see")


def _show_scores(scores: pa.Table, heading: str) -> None:
    say(heading)
    figures = {
        ">Log loss": number("log_loss", 4),
        ">Brier": number("brier", 4),
        ">Accuracy": number("accuracy", 3),
        ">Win, draw or loss": number("log_loss_3", 4),
    }
    rows = scores.to_pylist()
    show_rows(rows, {"System": text("system"), ">Matches": text("matches"), **figures})
    ranked = sorted((row for row in rows if row["behind"] is not None), key=lambda row: row["behind"])
    if len(ranked) > 1:
        best, second = ranked[:2]
        lead, noise = second["behind"], _ERRORS_AT_95 * second["behind_error"]
        verdict = "is more than noise" if lead > noise else "may be noise"
        ahead = f'"{best["system"]}" is ahead of "{second["system"]}"'
        say(f"{ahead} by {lead:.4f} ± {noise:.4f}, which {verdict}.")


def _show_calibration(bands: pa.Table) -> None:
    say("\nCalibration, by the favourite's expected result")
    columns = {
        "System": text("system"),
        "Band": lambda row: f"{row['band_from']:.2f} to {row['band_to']:.2f}",
        ">Matches": number("matches", 0),
        ">Predicted": number("predicted", 3),
        ">Observed": number("observed", 3),
    }
    show_rows(bands.to_pylist(), columns)
