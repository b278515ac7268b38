"""Settings, and the rules that only settings bring in: seasons, set ratings, aliases, bans and filters."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import HEADER, SAMPLE, assert_same, board, duels

LOG = HEADER + "2024-01-05,Ann,Bob,1\n2024-04-02,Ann,Cy,0.5\n"


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("decay.facter=0.5", ["decay.facter", "decay.factor"]),
        ("min_games=3", ["leaderboard.min_games"]),
        ("decay.factor=1.5", ["decay.factor", "1.5"]),
        ("decay.factor=nan", ["decay.factor"]),
        ("rating.scale=0", ["rating.scale"]),
        ("rating.k=20", ["rating.k"]),
        ("system=glicko-2", ["glicko2"]),
        ("timezone=Europe/Berln", ["Europe/Berlin"]),
        ("unfinished=lose", ["forfeit"]),
        ("snapshots.every=season", ["seasons.yearly"]),
        ("seasons.yearly=02-29", ["seasons.yearly"]),
        ("log.columns.playera=x", ["player_a"]),
        ("log.encoding=hex", ["log.encoding"]),
        ("log.date_format=%Q", ["log.date_format"]),
        ("bombs.opponent_rating=-5", ["opponent_rating"]),
        ("decay=3", ["decay", "period_days"]),
        ("nonsense", ["--set"]),
    ],
)
def test_a_bad_setting_is_named(cli, write, assignment, words):
    message = cli.error("run", write("log.csv", LOG), "--out", "out", "--set", assignment, status=2)
    assert all(word in message for word in words)
    assert not Path("out").exists()


def test_options_go_over_the_file_whose_paths_are_its_own(cli, write):
    write("conf/start.csv", "player,rating\nAnn,1600\n")
    config = write("conf/s.toml", '\ufeffsystem = "elo"\nratings = "start.csv"\n[rating]\nk = 10\n')
    cli(
        "run",
        write("log.csv", HEADER + "2024-01-05,Ann,Bob,1\n"),
        "--out",
        "out",
        "--config",
        config,
        "--set",
        "rating.k=20",
    )
    assert cli.json("leaderboard", "out")[0]["rating"] == pytest.approx(1600 + 20 * (1 - 1 / (1 + 10**-0.25)))


def test_a_broken_settings_file_gives_its_line(cli, write):
    assert "line 2" in cli.error(
        "run", write("log.csv", LOG), "--out", "o", "--config", write("s.toml", "\nsystem = elo"), status=2
    )


@pytest.mark.parametrize(
    ("every", "days"),
    [
        ("month", ["2024-01-31", "2024-02-29", "2024-03-31"]),
        ("quarter", ["2024-03-31"]),
        ("year", []),
        ("season", ["2024-02-09"]),
        ("week", [str(dt.date(2024, 1, 7) + dt.timedelta(7 * n)) for n in range(13)]),
        ("day", [str(dt.date(2024, 1, 5) + dt.timedelta(n)) for n in range(89)]),
    ],
)
def test_snapshot_days(cli, write, every, days):
    cli("run", write("log.csv", LOG), "--out", "out", "--every", every, "--set", "seasons.yearly=02-10")
    assert sorted(path.stem for path in Path("out/snapshots").iterdir()) == days


def test_days_end_in_the_ladders_time_zone(write):
    log = write("log.csv", HEADER + "2024-01-31T23:30:00Z,Ann,Bob,1\n")
    assert laddermill.rate(log).as_of == dt.date(2024, 1, 31)
    in_berlin = laddermill.rate(log, config={"timezone": "Europe/Berlin"})
    assert in_berlin.as_of == dt.date(2024, 2, 1)
    assert in_berlin.leaderboard("2024-01-31").empty


def test_named_seasons_carry_once_and_name_their_last_days():
    starts = {"spring": dt.date(2024, 1, 1), "summer": dt.date(2024, 2, 1), "autumn": dt.date(2024, 3, 1)}
    ladder = laddermill.rate(
        duels((0, "A", "B", 1)), config={"system": "elo", "seasons": {"starts": starts, "carry": 0.5}}
    )
    rows = [ladder.leaderboard(season).iloc[0] for season in starts]
    assert [(str(row.as_of), row.rating) for row in rows] == [
        ("2024-01-31", 1516),
        ("2024-02-29", 1508),
        ("2024-03-01", 1508),
    ]


def test_a_starting_rating_waits_for_the_first_match(write):
    ratings = write("r.csv", "player,pool,rating,deviation\nA,,7000,50\nA,y,6000,\nGhost,,9000,\n")
    log = duels((0, "B", "C", 1), (400, "A", "B", 1), (400, "A", "B", 1)).assign(pool=["x", "x", "y"])
    ladder = laddermill.rate(log, config={"ratings": ratings})
    assert ladder.history("A")[["rating_before", "deviation_before"]].to_numpy().tolist() == [
        [7000, 50],
        [6000, 150],
    ]
    assert set(ladder.leaderboard("2024-06-01", min_games=0).player) == {"B", "C"}


def test_a_correction_comes_before_the_matches_of_its_time_and_blanks_keep_values(write):
    ratings = write("r.csv", "player,rating,games,at\nA,2000,,2024-01-03\nB,,40,2024-01-02\n")
    ladder = laddermill.rate(
        duels((0, "A", "B", 1), (2, "A", "B", 1)).assign(order=-5),
        config={"system": "elo", "ratings": ratings},
    )
    history = ladder.history("A")
    assert list(zip(history.event, history.rating_before, strict=True)) == [
        ("rated", 1500),
        ("set", 1516),
        ("rated", 2000),
    ]
    assert list(ladder.history("B").rating_before) == [1500, 1484, 1484]
    assert list(ladder.leaderboard().games) == [2, 41]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("player,rating\nA,10001\n", ["line 2", "10001", "scale"]),
        ("player,rating,deviation\nA,1,151\n", ["line 2", "deviation"]),
        ("player,rating,deviation\nA,1,0\n", ["line 2", "deviation"]),
        ("player,rating\nA,high\n", ["line 2", "high"]),
        ("player,rating\nA,1\nA,2\n", ["line 3", "another starting rating"]),
        ("player,rating,at\nA,1,01/02/2024\n", ["day_first"]),
        ("player,elo\nA,1\n", ["rating", "elo"]),
    ],
)
def test_a_bad_ratings_file(write, content, words):
    with pytest.raises(laddermill.DataError) as error:
        laddermill.rate(duels((0, "A", "B", 1)), config={"ratings": write("r.csv", content)})
    assert all(word in str(error.value) for word in words)


def test_aliases_merge_accounts_and_void_their_meetings(write):
    config = {"aliases": write("a.csv", "alias;player\nOld;Mid\nMid;New\n")}
    merged = laddermill.rate(
        duels((0, "Old", "B", 1), (1, "Old", "New", 1), (2, "Mid", "B", 0)), config=config
    )
    assert_same(
        merged.leaderboard(), laddermill.rate(duels((0, "New", "B", 1), (2, "New", "B", 0))).leaderboard()
    )
    assert list(merged.history("Old").event) == ["rated", "void", "void", "rated"]


@pytest.mark.parametrize(("content", "word"), [("A,B\nB,A\n", "circle"), ("A,B\nA,C\n", "two players")])
def test_contradictory_aliases(write, content, word):
    with pytest.raises(laddermill.DataError, match=word):
        laddermill.rate(
            duels((0, "A", "B", 1)), config={"aliases": write("a.csv", "alias,player\n" + content)}
        )


def test_a_ban_strikes_matches_out():
    fair = [(40, "A", "B", 1), (41, "B", "C", 0.5)]
    banned = laddermill.rate(
        duels((0, "X", "A", 1), *fair, (90, "D", "X", 0)), config={"banned": ["X"]}, as_of="2024-06-30"
    )
    assert_same(banned.snapshots(), laddermill.rate(duels(*fair), as_of="2024-06-30").snapshots())
    with pytest.warns(laddermill.LaddermillWarning, match="in no match"):
        laddermill.rate(duels(*fair), config={"banned": ["x"]})


def test_ranks_are_shared_and_filters_leave_rows_unranked():
    log = duels((0, "D", "E", 1), (0, "A", "F", 1), (0, "H", "G", 0.5), (30, "H", "G", 0.5))
    found = board(log, system="elo")
    assert list(zip(found.index, found["rank"], strict=True)) == [
        ("A", 1),
        ("D", 1),
        ("G", 3),
        ("H", 3),
        ("E", 5),
        ("F", 5),
    ]
    for filters, ranked in [
        ({"hidden": ["A", "G"]}, "DHEF"),
        ({"min_games": 2}, "GH"),
        ({"max_idle_days": 5}, "GH"),
    ]:
        ladder = laddermill.rate(log, config={"system": "elo", "leaderboard": filters})
        assert "".join(ladder.leaderboard().player) == ranked
        assert pd.isna(ladder.snapshots()["rank"]).sum() == 6 - len(ranked)
    assert set(laddermill.rate(log).leaderboard(max_deviation=140).player) == {"G", "H"}


def test_a_constant_of_another_system_names_that_system(cli):
    message = cli.error("run", SAMPLE, "--out", "out", "--set", "rating.k=20", status=2)
    assert '"portal-glicko" has no setting "rating.k"' in message and '("elo")' in message
