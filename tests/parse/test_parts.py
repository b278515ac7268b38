"""Long logs whose matches lie in several files, or in several chunks of one."""

import itertools

import pandas as pd
import pytest

import laddermill
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.workers import local_runtime
from laddermill.io.listing import log_files
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.model.settings import Log
from laddermill.parse.feed import read_feed
from laddermill.parse.reader import ReadOptions
from support import assert_same, board, long_frame, random_matches, working_with

RACE = "match_id,played_at,player,rank\n"


def saved(parts, folder):
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"part-{number}.parquet")
    return folder


@pytest.mark.parametrize("seed", range(4))
def test_parts_equal_the_whole_wherever_they_are_cut(tmp_path, seed):
    log = long_frame(random_matches(seed, 12, ties_in_time=False))
    cuts = [0, 1 + seed, 9 + seed, 10 + seed, 23 + seed, len(log)]
    with working_with():
        found = board(saved((log[a:b] for a, b in itertools.pairwise(cuts)), tmp_path))
    assert_same(found.reset_index(), board(log).reset_index())


def test_rows_dealt_out_among_the_parts(tmp_path):
    log = long_frame(random_matches(5, 40, ties_in_time=False))
    found = board(saved((log[start::3] for start in range(3)), tmp_path))
    assert_same(found.reset_index(), board(log).reset_index())


@pytest.mark.parametrize(("name", "wins"), [("split-teams", 3), ("split-race", 2)])
def test_parts_as_spark_writes_them(shared, name, wins):
    found = board(shared / "awkward" / name)
    assert (len(found), found.wins["Wren"], found.games["Wren"]) == (4, wins, 6)


def test_a_half_may_contradict_itself(write):
    header = "match_id,played_at,player,team,score,result\n"
    a = write("a.csv", header + "1,2024-01-05,Ann,Red,1,1\n1,2024-01-05,Bob,Blue,2,0\n")
    b = write("b.csv", header + "1,2024-01-05,Cy,Red,5,1\n1,2024-01-05,Dee,Blue,0,0\n")
    assert board([a, b]).wins.to_dict() == {"Ann": 1, "Cy": 1, "Bob": 0, "Dee": 0}
    with pytest.raises(laddermill.DataError, match="disagree"):
        board([a, write("c.csv", header + "2,2024-01-05,Cy,Red,5,1\n2,2024-01-05,Dee,Blue,0,0\n")])


def test_a_bad_row_takes_both_halves_with_it(cli, write):
    a = write("a.csv", RACE + "1,2024-01-04,Ann,1\n1,2024-01-04,Bob,2\n2,2024-01-05,Cy,1\n2,2024-01-05,Dee,2")
    b = write("b.csv", RACE + "2,2024-01-05,Eve,what\n3,2024-01-06,Ann,1\n3,2024-01-06,Bob,2\n")
    assert "1 bad row in all" in cli.error("run", a, b, "--out", "out")
    cli("run", a, b, "--out", "out", "--set", "log.on_bad_rows=skip")
    assert set(laddermill.load("out").leaderboard(min_games=0).player) == {"Ann", "Bob"}
    assert sorted(pd.read_csv("out/rejected.csv").player) == ["Cy", "Dee", "Eve"]


@pytest.mark.parametrize(
    "other",
    [
        "2,2024-01-06,Eve,3\n2,2024-01-06,Fay,4\n",
        "2,2024-01-05,Eve,1\n2,2024-01-05,Cy,2\n",
        "1,2024-01-05,Eve,1\n1,2024-01-05,Fay,2\n2,2024-01-05,Gus,1\n2,2024-01-05,Hal,2\n",
    ],
    ids=["another day", "a player in both", "another event"],
)
def test_other_matches_under_one_id_are_not_joined(cli, write, other):
    first = "1,2024-01-05,Ann,1\n1,2024-01-05,Bob,2\n2,2024-01-05,Cy,1\n2,2024-01-05,Dee,2\n"
    logs = write("a.csv", RACE + first), write("b.csv", RACE + other)
    how = ReadOptions(Log(), "UTC", Sizes(), Spool(None))
    with local_runtime() as runtime:
        feed = read_feed(list(log_files(logs)), how, Roster(), (), runtime)
    sizes = [Matches.from_arrow(batch.load()).sizes for log in feed.logs for _, batch in log.batches]
    assert set(itertools.chain(*sizes)) == {2}


def test_each_row_of_a_cut_match_is_annotated(cli, write):
    rows = ["1,2024-01-04,Ann,1", "1,2024-01-04,Bob,2"]
    rows += [f"2,2024-01-05,{name},{n + 1}" for n, name in enumerate(["Cy", "Bob", "Ann"])]
    for name, part in (("a", rows[:3]), ("b", rows[3:]), ("all", rows)):
        write(f"{name}.csv", RACE + "\n".join(part) + "\n")
    cli("annotate", "a.csv", "b.csv", "--to", "parts.csv"), cli("annotate", "all.csv", "--to", "whole.csv")
    assert_same(pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))


def test_a_skipped_match_counts_once_however_far_apart_its_rows_are(cli):
    log = long_frame(random_matches(3, 30, leaving=0))
    log["mode"] = ["casual" if int(name[1:]) % 3 == 0 else "ranked" for name in log.match_id]
    log.sample(frac=1, random_state=0).to_csv("log.csv", index=False)
    with working_with():
        summary = cli.json("run", "log.csv", "--out", "out", "--set", "log.skip.mode=casual")
    assert (summary["matches"], summary["skipped"]) == (20, 10)


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("later", ["2024-01-05", "2024-01-06"], ids=["a copy", "a correction"])
def test_a_match_in_two_parts_may_be_whole_in_a_third_file(write, size, later):
    def rows(day):
        return [f"1,{day},{name},{rank}\n" for rank, name in enumerate(["Ann", "Bob", "Cy", "Dee"][:size], 1)]

    other = "2,2024-01-09,Eve,1\n2,2024-01-09,Fay,2\n"
    write("logs/1.csv", RACE + "".join(rows("2024-01-05")[: size // 2]))
    write("logs/2.csv", RACE + "".join(rows("2024-01-05")[size // 2 :]) + other)
    whole = write("logs/3.csv", RACE + "".join(rows(later)) + other)
    assert_same(board(whole.parent).reset_index(), board(whole).reset_index())
