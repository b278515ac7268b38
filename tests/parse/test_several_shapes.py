"""Logs of several shapes, against the same matches written as one clean log."""

import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from laddermill.base.errors import StopError

pytestmark = pytest.mark.usefixtures("cli")

CLEAN = """match_id,played_at,pool,player_a,player_b,result,disconnected_b
old-1,2020-01-02T02:00:00Z,8ball,Ann,Bob,1,
old-2,2020-01-03T02:00:00Z,8ball,Bob,Cy,0,
1,2021-02-13,8ball,Cy,Ann,1,yes
2,2021-03-04,9ball,Bob,Ann,1,
L1,2022-01-01,9ball,Ann,Cy,0,
3,2023-01-01,8ball,Ann,Bob,0.5,
"""
FILES = {
    "logs/archive/2020.csv": "no,when,p1,p2,won\n1,2020-01-01 20:00,Ann,Bob,P1\n"
    "2,2020-01-02 20:00,Bob,Cy,P2\n",
    "logs/server-21.csv": "id;date;game;winner;loser;End\n1;13/02/2021;Billiards;Cy;Ann;DISCONNECT\n"
    "2;04/03/2021;9ball;Bob;Ann;normal\n",
    "logs/seats.jsonl": '{"g": "L1", "date": "2022-01-01", "who": "Ann", "rank": 2}\n'
    '{"g": "L1", "date": "2022-01-01", "who": "Cy", "rank": 1}\n',
    "logs/live.csv": "match_id,played_at,pool,player_a,player_b,result\n3,2023-01-01,8ball,Ann,Bob,0.5\n",
}
SETTINGS = """
[[sources]]
match = "archive/*.csv"
timezone = "America/Chicago"
pool = "8ball"
id_prefix = "old-"
columns = { match_id = "no", played_at = "when", player_a = "p1", player_b = "p2", result = "won" }
results = { P1 = 1, P2 = 0 }

[[sources]]
match = "server-*.csv"
columns = { pool = "game" }
pool_names = { billiards = "8ball" }
leavers.End.DISCONNECT = "loser"

[[sources]]
match = "logs/**/*.jsonl"
pool = "9ball"
columns = { match_id = "g", player = "who" }
"""


@pytest.fixture
def config(write):
    for name, text in FILES.items():
        write(name, text)
    return write("ladder.toml", SETTINGS)


def assert_same(cli, clean=CLEAN):
    Path("clean.csv").write_text(clean)
    laddermill.run("clean.csv", "clean")
    tables = []
    for folder in ("out", "clean"):
        cli("export", folder, "--to", f"{folder}.parquet")
        tables.append(pd.read_parquet(f"{folder}.parquet").sort_values("match_id"))
    for table in tables:  # Who is written first depends on the layout.
        table["players"] = [sorted(pair) for pair in zip(table.player_a, table.player_b, strict=True)]
    pd.testing.assert_frame_equal(*(table[["match_id", "played_at", "pool", "players"]] for table in tables))
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(f"{out}/leaderboard.parquet") for out in ("out", "clean"))
    )


def test_four_shapes_equal_one_clean_log(cli, config):
    laddermill.run("logs", "out", config=config)
    assert_same(cli)


@pytest.mark.parametrize("step", [1, -1])
def test_they_may_come_one_at_a_time(cli, config, step):
    first, *others = list(FILES)[::step]
    # The live log has no source, and could be read by the server's, which has no file yet.
    laddermill.run(first, "out", config=config, accept=["columns"] * (first == "logs/live.csv"))
    for name in others:
        laddermill.update(name, "out")
    assert_same(cli)


def test_a_mistyped_glob_stops_until_it_is_mended_or_accepted(cli, write):
    log = write("archive/a.csv", "date,winner,loser\n2024-01-01 23:00,Ann,Bob\n")

    def config(glob):
        return {"sources": [{"match": glob, "timezone": "America/Chicago"}]}

    with pytest.raises(StopError, match=r"No log so far.*archiv/"):
        laddermill.run(log, "out", config=config("archiv/*.csv"))
    assert str(laddermill.run(log, "mended", config=config("archive/*.csv")).as_of) == "2024-01-02"

    laddermill.run(log, "out", config=config("later/*.csv"), accept="columns")
    assert laddermill.update(write("b.csv", "date,winner,loser\n2024-01-05,Bob,Ann\n"), "out").added == 1
    # A file that has not changed is not parsed again, and has to stop all the same.
    laddermill.run(log, "held")
    with pytest.raises(StopError, match="No log so far"):
        laddermill.update(log, "held", config=config("archiv/*.csv"))


def test_a_changed_source_reads_only_its_files_again(cli, config, write):
    laddermill.run("logs", "out", config=config)
    summary = laddermill.update(
        "logs", "out", config=write("new.toml", SETTINGS.replace("Chicago", "Denver"))
    )
    assert (summary.added, summary.corrected) == (0, 2)
    assert_same(cli, CLEAN.replace("T02", "T03"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (SETTINGS.replace('timezone = "America/Chicago"', ""), "would drop: sources"),
        (SETTINGS.replace("old-", "older-"), "another id_prefix"),
        (SETTINGS + "ignore_case = true", "A source cannot set ignore_case"),
        (SETTINGS + 'timezone = "Chicago"', "Unknown timezone"),
        (SETTINGS + "colums = {}", "sources.columns"),
        (SETTINGS + "[[sources]]\npool = 'a'", "needs a glob"),
        (SETTINGS + "leavers.rank.2 = 'a'", "no sides A and B"),
        (SETTINGS.replace("leavers.End", "leavers.Ending"), 'no header "Ending"'),
    ],
    ids=lambda text: "" if "\n" in text else text,
)
def test_refusals(config, write, settings, message):
    laddermill.run("logs", "out", config=config)
    with pytest.raises(laddermill.LaddermillError, match=message):
        laddermill.update("logs", "out", config=write("new.toml", settings))


def test_a_file_that_misses_its_source_is_a_stop(config, write):
    laddermill.run("logs", "out", config=config)
    stray = write(
        "server_22.csv", FILES["logs/server-21.csv"].replace("2021", "2022").replace("\n", "\n9")[:-1]
    )
    with pytest.raises(laddermill.DataError, match="has the headers of the source"):
        laddermill.update(stray, "out")


def test_one_source_does_not_settle_the_dates_of_another(write):
    logs = [
        write(f"{name}.csv", f"date,winner,loser\n{day},A,B\n")
        for name, day in (("eu", "13/01/2024"), ("us", "02/01/2024"))
    ]
    with pytest.raises(laddermill.DataError, match="in its source, day_first"):
        laddermill.run(logs, "out", config={"sources": [{"match": "us.csv"}]})


@pytest.mark.parametrize(
    ("who", "counts"), [("a", [1, 0]), ("b", [0, 1]), ("both", [1, 1]), ("loser", [1, 0])]
)
def test_leavers_by_a_value(write, who, counts):
    log = write("a.csv", "date,player_a,player_b,result,End\n2024-01-01,A,B,0,v1.quit\n2024-01-02,A,B,1,\n")
    board = laddermill.rate(log, overrides={"log.leavers.End.V1.QUIT": who}).leaderboard()
    assert board.sort_values("player").disconnects.tolist() == counts


def test_a_draw_has_no_loser_to_leave(write):
    log = write("a.csv", "date,player_a,player_b,result,End\n2024-01-01,A,B,0.5,quit\n")
    with pytest.raises(laddermill.DataError, match="has no loser"):
        laddermill.rate(log, overrides={"log.leavers.End.quit": "loser"})


def test_init_writes_a_source_for_each_shape(cli, write):
    names = ["Ann", "Bob", "Cy", "Di", "Ed"]
    games = [(n, names[n % 5], names[(n + 1 + n % 3) % 5]) for n in range(1, 29)]
    shapes = {
        "old/2019.csv": ("Played,Victor,Defeated", "2019-01-{0:02},{1},{2}"),
        "old/2020.csv": ("Played,Victor,Defeated", "2020-01-{0:02},{1},{2}"),
        "cup-21.csv": ("Day;Home;Away;Home goals;Away goals", "{0:02}/02/2021;{2};{1};{3};{0}"),
        "seats.csv": ("game,date,player,place", "g{0},2022-01-{0:02},{1},1\ng{0},2022-01-{0:02},{2},2"),
    }
    for name, (header, row) in shapes.items():
        write(f"logs/{name}", "\n".join([header, *(row.format(*game, game[0] // 2) for game in games), ""]))
    cli("init", "logs", "--to", "ladder.toml")
    sources = tomllib.loads(Path("ladder.toml").read_text())["sources"]
    assert {own["match"] for own in sources} == {"old/*.csv", "cup-*.csv", "seats.csv"}
    wins = laddermill.rate("logs", config="ladder.toml").leaderboard().set_index("player").wins
    assert wins.to_dict() == {name: 4 * sum(game[1] == name for game in games) for name in names}


def test_init_asks_about_the_shape_that_is_in_doubt(cli, write):
    names = ["Ann", "Bob", "Cy", "Di", "Ed"]
    games = [f"2020-01-{n:02},{names[n % 5]},{names[(n + 1 + n % 3) % 5]}" for n in range(1, 29)]
    write("logs/a.csv", "\n".join(["Played,Victor,Defeated", *games * 2, ""]).replace("2020", "2019"))
    write("logs/b.csv", "\n".join(["date,north,south,flag", *(f"{g},{len(g) % 2}" for g in games), ""]))
    with pytest.raises(laddermill.DataError, match=r'In the source "b\.csv": Who won') as raised:
        laddermill.init("logs", to="ladder.toml")
    command = next(line for line in str(raised.value).splitlines() if line.startswith("laddermill init"))
    cli(*shlex.split(command)[1:])
    sources = tomllib.loads(Path("ladder.toml").read_text())["sources"]
    assert {own["match"] for own in sources} == {"a.csv", "b.csv"}
