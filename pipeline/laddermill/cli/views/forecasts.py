"""What `predict`, `evaluate` and `tune` print."""

from collections.abc import Callable

import pyarrow as pa

from laddermill.base.text import decimals_for, plain
from laddermill.cli.console import say
from laddermill.cli.output import Row, number, show_rows, shown, text
from laddermill.io.tables import AS_TYPED
from laddermill.model.roster import DEFAULT_POOL
from laddermill.replay.view import LadderView


def show_chances(table: pa.Table, view: LadderView, is_neutral: bool) -> None:
    for row in table.to_pylist():
        traits = view.era_on(row["as_of"], row["pool"]).rules.traits
        places = decimals_for(traits.centre)
        at_home = ", with the advantage," if traits.advantage and not is_neutral else ""
        first, second = (
            f"{row.get(f'name_{side}') or row[f'player_{side}']} ({shown(row[f'rating_{side}'], places)})"
            for side in "ab"
        )
        where = "" if row["pool"] == DEFAULT_POOL else f" in {row['pool']}"
        say(
            plain(
                f"{first}{at_home} is expected to score {row['expected']:.3f} against {second}{where}, "
                f"as of {row['as_of']}."
            )
        )
        if row["p_draw"]:
            say(f"Win {row['p_a']:.1%}, draw {row['p_draw']:.1%}, loss {row['p_b']:.1%}.")


def show_fixtures(table: pa.Table) -> None:
    def cell(name: str) -> Callable[[Row], str]:
        return lambda row: "" if row[name] is None else str(row[name])

    own = {plain(field.name): cell(field.name) for field in table.schema if field.metadata == AS_TYPED}
    figures = {">Expected": "expected", ">Win": "p_a", ">Draw": "p_draw", ">Loss": "p_b"}
    show_rows(table.to_pylist(), own | {heading: number(name, 3) for heading, name in figures.items()})


_ERRORS_AT_95 = 1.96


def show_scores(scores: pa.Table, heading: str) -> None:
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
        say(f"The lead of {best['system']} over {second['system']}, {lead:.4f} ± {noise:.4f}, {verdict}.")


def show_calibration(bands: pa.Table) -> None:
    say("\nCalibration, by the favourite's expected score")
    columns = {
        "System": text("system"),
        "Band": lambda row: f"{row['band_from']:.2f} to {row['band_to']:.2f}",
        ">Matches": number("matches", 0),
        ">Predicted": number("predicted", 3),
        ">Observed": number("observed", 3),
    }
    show_rows(bands.to_pylist(), columns)
