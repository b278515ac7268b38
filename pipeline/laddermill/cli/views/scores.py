"""The scores of systems, as `evaluate` and `tune` print them."""

import pyarrow as pa

from laddermill.cli.console import say
from laddermill.cli.output import number, show_rows, text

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
