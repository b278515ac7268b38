"""How tables are printed."""

import csv
import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from support import (
    command,
    duels,
)

HOSTILE = ["<script>alert(1)</script>", "=1+1", "[bold]x", "\x1b[31mred\x9b0m", "@a\u202eb"]


def test_shown_ratings_round_half_up(cli):
    duels((0, "A", "B", 1)).to_csv("log.csv")
    shown = cli("run", "log.csv", "--out", "out", "--system", "elo", "--set", "rating.k=1").stdout
    assert " 1501? " in shown and " 1500? " in shown


def test_names_stay_text(cli):
    duels(*((0, name, "Bob", 1) for name in HOSTILE)).assign(pool=HOSTILE[3]).to_parquet("log.parquet")
    shown = [cli("run", "log.parquet", "--out", "out").stdout, cli.error("history", "out", "\x1b[31mred")]
    shown += [
        cli(*words).stdout
        for words in (
            ["history", "out"],
            ["diff", "out", "2023-01-01", "2024-01-01"],
            ["predict", "out", *HOSTILE[3:]],
        )
    ]
    as_json = cli("leaderboard", "out", "--format", "json").stdout
    assert not any(code in text for text in [*shown, as_json] for code in "\x1b\x9b\u202e")
    assert "[bold]x" in shown[0] and r"\x1b[31mred" in shown[0]
    assert (
        {row["player"] for row in json.loads(as_json)}
        == {*HOSTILE, "Bob"}
        == set(pd.read_parquet("out/leaderboard.parquet").player)
    )
    for words in (["leaderboard", "out"], ["history", "out"], ["export", "out"]):
        cli(*words, "--to", "table.csv")
        cells = {
            cell for row in csv.reader(Path("table.csv").read_text("utf-8").splitlines()) for cell in row
        }
        assert "'=1+1" in cells and not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_a_closed_pipe_ends_quietly(sample, form):
    with subprocess.Popen(
        command("history", sample, "--format", form), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.read(100)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
