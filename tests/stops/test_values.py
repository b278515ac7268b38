"""Stops of the kind `values`: each changes nothing, and its answers give the right tables."""

import pandas as pd
import pytest

import laddermill
from stopping import RUN, UPDATE, advised
from support import TINY, tallies, working_with

LONG = "race,date,player,rank\n"
MANY = "date,p1,r1,p2,r2,p3,r3,p4,r4\n"
SETTINGS = {
    LONG: '[log.columns]\nmatch_id = "race"\n',
    MANY: '[log.columns]\nplayer = ["p1", "p2", "p3", "p4"]\nrank = ["r1", "r2", "r3", "r4"]\n',
}
CONFIG = ("--config", "c.toml")


def races(header, *places, first=1):
    """Ann, Bob and Cy have these places. A row of many has an empty seat, in which a formula has left 0."""
    rows = []
    for day, own in enumerate(places, first):
        seats = [f"{name},{place}" for name, place in zip(("Ann", "Bob", "Cy"), own, strict=True)]
        if header == LONG:
            rows += [f"{day},2024-01-{day:02},{seat}\n" for seat in seats]
        else:
            rows.append(f"2024-01-{day:02},{','.join(seats)},,0\n")
    return header + "".join(rows)


@pytest.fixture(params=[LONG, MANY], ids=["long", "many"])
def header(request, write):
    write("c.toml", SETTINGS[request.param])
    return request.param


@pytest.mark.parametrize("mark", ["-1", "-1.0", "0", "-99"])
def test_a_place_below_the_first_stops_and_the_answer_ranks_it_last(cli, write, stop, header, mark):
    write("a.csv", races(header, (1, 2, 3)))
    cli(*RUN, *CONFIG)
    write("a.csv", races(header, (1, 2, 3), (2, 1, mark)))
    stop("values", *RUN, *CONFIG)
    with working_with(TINY):
        message = stop("values", *UPDATE)
    assert f"a.csv, line {7 if header == LONG else 3}: a place of {float(mark):g}" in message
    cli(*UPDATE, *advised(message, "log.results"))
    cli("update", write("b.csv", races(header, (1, 2, mark), first=3)), "--out", "L")
    assert tallies("L") == {"Ann": (2, 0, 1), "Bob": (1, 0, 2), "Cy": (0, 0, 3)}


def test_a_nought_stops_beside_another_file_that_counts_from_one(write, stop, header):
    write("a.csv", races(header, (1, 2, 3)))
    write("b.csv", races(header, (1, 2, 0), first=2))
    assert "b.csv, line" in stop("values", *RUN, "b.csv", *CONFIG)


def test_a_nought_stops_alone_in_a_nights_file(cli, write, stop, header):
    write("a.csv", races(header, (1, 2, 3)))
    cli(*RUN, *CONFIG)
    night = ("update", write("b.csv", races(header, (1, 2, 0), first=2)), "--out", "L")
    cli(*night, *advised(stop("values", *night), "log.results"))
    assert tallies("L")["Cy"] == (0, 0, 2)


def test_two_marks_get_one_answer(cli, write, stop, header):
    write("a.csv", races(header, (1, 2, -1), (1, -2, 2)))
    message = stop("values", *RUN, *CONFIG)
    cli(*RUN, *CONFIG, *advised(message, "log.results.-1"), *advised(message, "log.results.-2"))
    assert tallies("L") == {"Ann": (2, 0, 0), "Bob": (0, 0, 2), "Cy": (0, 0, 2)}


@pytest.mark.parametrize("places", [[(0, 1, 2), (0, 2, 1)], [(-3, 0, 2), (-1, 1, 4)]])
def test_places_from_nought_and_strokes_against_par_pass(cli, write, header, places):
    write("a.csv", races(header, *places))
    cli(*RUN, *CONFIG)
    assert tallies("L")["Ann"] == (2, 0, 0)


def test_an_accepted_place_wins_and_is_not_asked_again(cli, write, header):
    write("a.csv", races(header, (1, 2, -1)))
    cli(*RUN, *CONFIG, "--accept", "values")
    cli("update", write("b.csv", races(header, (1, 3, -2), first=2)), "--out", "L")
    assert tallies("L")["Cy"] == (2, 0, 0)


def test_a_nought_that_is_ranked_last_is_still_a_loss_under_result(cli, write, stop):
    rows = ["1,Ann,1,1", "1,Bob,2,0", "2,Ann,1,1", "2,Bob,0,"]
    write("a.csv", "date,id,player,rank,result\n" + "".join(f"2024-01-01,{row}\n" for row in rows))
    cli(*RUN, *advised(stop("values", *RUN), "log.results"))
    assert tallies("L") == {"Ann": (2, 0, 0), "Bob": (0, 0, 2)}


def test_init_stops_at_a_place_of_minus_one(cli, write, stop):
    write("a.csv", races(LONG, (1, 2, 3), (2, 1, -1), (1, 2, -1), (1, 3, 2)))
    cli("init", "a.csv", *advised(stop("values", "init", "a.csv"), "log.results"))
    cli(*RUN, "--config", "laddermill.toml")
    assert tallies("L")["Cy"] == (0, 0, 4)


WEIGHTED = ("--column", "weight=weight", "--system", "elo")


def duels(*weights, first=1):
    rows = (f"{day},2024-01-{day:02},Ann,Bob,{weight}\n" for day, weight in enumerate(weights, first))
    return "id,date,winner,loser,weight\n" + "".join(rows)


@pytest.mark.parametrize("others", [[1], [1, "", 2], [0, 0, 0, 1, 1]])
def test_a_weight_far_above_the_median_stops(write, stop, others):
    write("a.csv", duels(50_000, *others))
    assert "a.csv, line 2: a weight of 50,000" in stop("values", *RUN, *WEIGHTED)
    with pytest.raises(laddermill.DataError, match="--accept values"):
        laddermill.rate("a.csv", overrides={"log.columns.weight": "weight"})


def test_a_weight_stops_alone_in_a_nights_file_until_it_is_mended_or_accepted(cli, write, stop):
    night = ("update", "b.csv", "--out", "L")
    write("a.csv", duels(0, 0, 1))
    cli(*RUN, *WEIGHTED)
    write("b.csv", duels(1001, first=4))
    assert "b.csv, line 2" in stop("values", *night)
    write("b.csv", duels(1, first=4))
    cli(*night)
    gain = 16 + 32 / (1 + 10 ** (32 / 400))
    assert pd.read_parquet("L/leaderboard.parquet").rating[0] == pytest.approx(1500 + gain)
    write("b.csv", duels(1, 1000, 5000, first=4))
    cli(*night, "--accept", "values")
    write("b.csv", duels(1, 1000, 5000, 1, first=4))
    cli(*night)
    write("b.csv", duels(1, 1000, 5000, 1, 5000, first=4))
    assert "line 6" in stop("values", *night)


def test_weights_that_are_all_large_pass(cli, write):
    write("a.csv", duels(20_000, 50_000, 900_000))
    assert cli.json(*RUN, *WEIGHTED)["added"] == 3


def test_a_weight_of_the_settings_is_asked_about_once(cli, write, stop):
    table = ("--set", "log.weights.weight.final=5000")
    write("a.csv", duels("heat", "heat", "final"))
    stop("values", *RUN, *table)
    cli(*RUN, *table, "--accept", "values")
    assert cli.json("update", write("b.csv", duels("final", first=4)), "--out", "L")["added"] == 1
