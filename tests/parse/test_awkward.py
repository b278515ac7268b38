"""Files that are easy to read wrongly give what their table expects."""

import csv
from pathlib import Path

import pytest

from support import tallies

AWKWARD = Path(__file__).resolve().parents[3] / "shared" / "awkward"
TABLE = AWKWARD / "expected.csv"
CASES = list(csv.DictReader(TABLE.read_text("utf-8").splitlines())) if TABLE.exists() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_an_awkward_file(cli, case):
    options = [word for setting in case["settings"].split() for word in ("--set", setting)]
    arguments = "run", str(AWKWARD / case["file"]), "--out", "out", *options
    if case["outcome"] == "refused":
        assert case["mentions"] in cli.error(*arguments)
        assert not Path("out/leaderboard.parquet").exists()
        return
    assert cli.json(*arguments)["matches"] == int(case["matches"])
    found = tallies("out")
    assert (len(found), found[case["player"]][0]) == (int(case["players"]), int(case["wins"]))
