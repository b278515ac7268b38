"""Starting from a table of standings, and adjustments."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import HEADER, board, duels, file_contents, long_frame, random_matches

IDLE = {"decay": {"enabled": True, "period_days": 20}, "bombs": {"enabled": True, "threshold": 5}}
SEASONS = {"seasons": {"yearly": "06-01", "carry": 0.7}}
RULES = {
    "defaults": {},
    "a zone in the west": IDLE | SEASONS | {"timezone": "America/Los_Angeles"},
    "glicko2 in the east": IDLE | SEASONS | {"system": "glicko2", "timezone": "Pacific/Auckland"},
    "a fresh start": IDLE | {"system": "elo", "seasons": {"yearly": "06-01", "carry": 0}},
    "carry to above all peaks": IDLE | {"system": "elo", "seasons": SEASONS["seasons"] | {"toward": 1900}},
    "periods": IDLE | SEASONS | {"system": "glicko2", "rating": {"period": "month"}},
    "pools": {"pools": {"x": {"system": "elo"}, "y": {"system": "glicko2"} | IDLE}},
}
ELO = {"system": "elo"}
HALVING = ELO | {"decay": {"enabled": True, "period_days": 30, "factor": 0.5}}


def assert_resumes(log, config, table, day):
    later = log[log.played_at.dt.tz_convert(config.get("timezone", "UTC")).dt.date > day]
    end = log.played_at.max().date() + dt.timedelta(50)
    found, expected = (
        laddermill.rate(own, config=config | more, as_of=end).snapshots()
        for own, more in ((later, {"ratings": table}), (log, {}))
    )
    found, expected = (
        own[own.as_of >= day].sort_values(["as_of", "pool", "player"], ignore_index=True)
        for own in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-6, check_dtype=False)


@pytest.mark.parametrize("rules", RULES)
def test_a_snapshot_and_the_later_matches_equal_the_full_replay(cli, rules):
    log = long_frame(random_matches(3, 70))
    laddermill.run(log, "full", config=RULES[rules])
    for day in ("2024-05-31", "2024-07-31", "2025-06-30"):
        assert_resumes(log, RULES[rules], f"full/snapshots/{day}.parquet", dt.date.fromisoformat(day))


@pytest.mark.parametrize("table", ["first/leaderboard.parquet", "board.csv"])
def test_a_leaderboard_with_display_names_is_a_ratings_file(cli, write, table):
    log, day = long_frame(random_matches(3, 70, leaving=0)), dt.date(2024, 12, 31)
    names = write("names.csv", "player,name\nAnn,Bob\nBob,Robert\n")
    config = RULES["a zone in the west"] | {"names": names, "leaderboard": {"tiers": {"Gold": 0}}}
    laddermill.run(log[log.played_at < "2025-01-01T08:00Z"], "first", config=config, as_of=day)
    cli("leaderboard", "first", "--to", "board.csv")
    assert_resumes(log, config, table, day)


def test_a_legacy_table_keeps_its_record_and_decays_from_the_last_game(write):
    table = write("old.csv", "player,rating,wins,losses,last_played\nAnn,1900,7,2,2023-11-01\nBob,1600,,,\n")
    ann, bob = board(duels((0, "Ann", "Bob", 0.5)), config=HALVING | {"ratings": table}).sort_index().iloc
    # Two idle periods bring Ann down to Bob, so the draw moves nothing.
    assert (ann.rating, ann.peak_rating, ann.games, ann.wins, ann.losses) == (1600, 1900, 10, 7, 2)
    assert bob.rating == 1600


@pytest.mark.parametrize("last_played", ["", "2024-01-01"])
def test_an_adjustment_comes_after_the_decay_which_counts_once(write, last_played):
    table = write("r.csv", f"player,change,at,last_played\nAnn,10,2024-02-05,{last_played}\n")
    found = board(duels((0, "Ann", "Bob", 1)), config=HALVING | {"ratings": table}, as_of="2024-02-06")
    assert found.rating["Ann"] == 1500 + 16 / 2 + 10


def test_an_adjustment_survives_a_backfill_and_shows_its_reason(cli, write, update):
    write("r.csv", "player,change,at,reason\nAnn,-50,2024-03-01,Rude to the referee\n")
    update(HEADER + "2024-04-01,Cy,Bob,0.5\n", "--system", "elo", "--set", "ratings=r.csv")
    update(HEADER + "2024-01-01,Ann,Dee,1\n", name="older.csv")
    history = cli.json("history", "out", "Ann")
    assert [(row["rating_after"], row["reason"]) for row in history] == [
        (1516, None),
        (1466, "Rude to the referee"),
    ]
    assert "Rude to the referee" in cli("history", "out", "Ann").stdout


def test_an_adjustment_stays_on_the_scale(write):
    table = write("r.csv", "player,change,at\nAnn,1e6,2024-01-02\nBob,-1e6,2024-01-02\n")
    found = board(duels((0, "Ann", "Bob", 1), (3, "Cy", "Dee", 1)), config={"ratings": table})
    assert (found.rating["Ann"], found.rating["Bob"]) == pytest.approx((10000, 0), abs=0.01)


def test_an_adjustment_is_refused_in_closed_days(cli, write, update):
    write("r.csv", "player,rating\nAnn,1500\n")
    options = "--system", "elo", "--set", "ratings=r.csv", "--set", "closed=2024-01-31"
    update(HEADER + "2024-01-01,Ann,Bob,1\n2024-03-01,Cy,Dee,1\n", *options)
    write("r.csv", "player,rating,change,at\nAnn,1500,,\nAnn,,100,2024-01-31\nAnn,,7,2024-02-01\n")
    cli("update", "--out", "out")
    assert laddermill.load("out").leaderboard().rating.max() == 1523
    assert pd.read_csv("out/rejected.csv").line.tolist() == [3]


def test_a_forgotten_name_is_in_no_reason(cli, write, update):
    write("names.csv", "player,name\nZebedee,Old Zeb\n")
    reasons = "Ann,5,2024-01-02,Zebedee's cheating\nZebedee,-5,2024-01-02,Old Zeb cheated\n"
    write("r.csv", "player,change,at,reason\n" + reasons)
    update(HEADER + "2024-01-01,Zebedee,Ann,1\n", "--set", "ratings=r.csv", "--set", "names=names.csv")
    update(HEADER + "2024-01-05,Bob,Ann,1\n", name="later.csv")
    stand_in = laddermill.forget("out", ["Zebedee"])["Zebedee"]
    for _ in ("as it is", "with the file read again"):
        assert stand_in + "'s cheating" in set(laddermill.load("out").history().reason)
        assert "Zeb" not in laddermill.load("out").history().to_csv()
        assert not any(b"Zeb" in content for content in file_contents(Path("out")).values())
        cli("update", "--out", "out")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("rating,change,at\nAnn,1500,5,2024-01-01", "not both"),
        ("change\nAnn,5", "has no time"),
        ("change,at\nAnn,inf,2024-01-01", '"change"'),
        ("rating,at,as_of\nAnn,1500,2024-01-01,2024-01-01", "only one of the two"),
        ("rating,as_of\nAnn,,2024-01-01", "no rating"),
        ("rating,as_of,last_played\nAnn,1500,2024-01-01,2024-02-01", "after the row's own date"),
        ("rating,last_played\nAnn,1500,lately", '"lately"'),
        ("rating,wins\nAnn,1500,1.5", "not a number of wins"),
        ("rating,volatility\nAnn,1500,0", "above 0"),
        ("rating,wins\nAnn,1500,1\nAnn,1500,2", "further up"),
        ("rating,as_of\nAnn,1500,2023-12-31\nAnn,1600,2023-12-31", "further up"),
    ],
)
def test_a_bad_row_gets_its_line_and_cause(write, table, words):
    config = {"system": "glicko2", "ratings": write("r.csv", f"player,{table}\n")}
    with pytest.raises(laddermill.DataError, match=r"r\.csv, line [23]") as caught:
        board(duels((0, "Ann", "Bob", 1)), config=config)
    assert words in str(caught.value)
