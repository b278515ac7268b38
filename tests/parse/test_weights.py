"""Weights, as logs give them."""

import pandas as pd
import pytest

import laddermill
from support import board

LOG = "match_id,date,winner,loser,weight,kind\n1,2024-01-01,A,B,{},FRIENDLY\n2,2024-01-01,C,D,,Cup\n"
NAMED = {"log.columns.weight": "weight"}
TABLE = {"log.weights.kind.Friendly": 0.25}


@pytest.mark.parametrize(("overrides", "gain"), [({}, 16), (NAMED, 32), (TABLE, 4), (NAMED | TABLE, 8)])
def test_a_weight_is_read_only_where_it_is_named(write, overrides, gain):
    found = board(write("log.csv", LOG.format(2)), system="elo", overrides=overrides).rating
    assert (found["A"], found["C"]) == (1500 + gain, 1516)


@pytest.mark.parametrize("cell", ["-1", "heavy", "1e9"])
def test_a_bad_weight_is_a_bad_row(write, cell):
    with pytest.raises(laddermill.DataError, match=f'line 2, column "weight": "{cell}"'):
        board(write("log.csv", LOG.format(cell)), overrides=NAMED)


def test_a_misspelt_header_of_weights_is_an_error(write):
    with pytest.raises(laddermill.DataError, match='no header "knd"'):
        board(write("log.csv", LOG.format(1)), overrides={"log.weights.knd.Cup": 2})


def test_the_rows_of_a_match_must_agree_on_its_weight():
    log = pd.DataFrame(
        {"id": 1, "date": "2024-01-01", "player": ["A", "B"], "rank": [1, 2], "weight": [1, 2]}
    )
    with pytest.raises(laddermill.DataError, match="another weight"):
        board(log, overrides=NAMED)


def test_a_corrected_weight_is_a_correction_and_an_export_keeps_it(cli, write):
    laddermill.run(write("log.csv", LOG.format(1)), "out", system="elo", overrides=NAMED)
    summary = laddermill.update(write("log.csv", LOG.format(0.5)), "out")
    assert (summary.corrected, summary.duplicates) == (1, 1)
    cli("export", "out", "--to", "all.csv")
    assert board("all.csv", system="elo").rating["A"] == 1508
    assert laddermill.update("all.csv", "out").duplicates == 2
