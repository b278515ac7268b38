"""The scores of systems, as `evaluate` and `tune` print them."""

import pyarrow as pa

from laddermill.cli.console import say
from laddermill.cli.output import number, show_rows, text


def show_scores(scores: pa.Table, heading: str) -> None:
    say(heading)
    figures = {
        ">Log loss": number("log_loss", 4),
        ">Brier": number("brier", 4),
        ">Accuracy": number("accuracy", 3),
    }
    show_rows(scores.to_pylist(), {"System": text("system"), ">Matches": text("matches"), **figures})
