"""Each stop: it changes nothing, its own advice gives the right tables, and it is not asked again."""

import datetime as dt
import json
import re
import shlex
import shutil
import sqlite3
import stat
import tomllib
from pathlib import Path
from unittest import mock

import openpyxl
import pandas as pd
import pytest

import laddermill
from support import FIRST, HEADER, ROOT, WITH_IDS, assert_same_ladder, file_contents, tallies

GAMES = HEADER + "2024-01-05,Ann,Bob,1\n2024-01-20,Cy,Bob,1\n2024-02-05,Dee,Ann,0\n2024-03-05,Cy,Dee,1\n"
RECORD = {"Ann": (2, 0, 0), "Bob": (0, 0, 2), "Cy": (2, 0, 0), "Dee": (0, 0, 2)}
TODAY = dt.datetime.now(dt.UTC).date()
RUN, UPDATE = ("run", "a.csv", "--out", "L"), ("update", "a.csv", "--out", "L")


@pytest.fixture
def stop(cli):
    def stop(kinds, *arguments):
        before = file_contents("L")
        message = cli.error(*arguments, status=4 if kinds == "checks" else 1)
        assert re.findall(r"--accept (\w+)\.", message) == kinds.split(), message
        assert "--force" not in message and file_contents("L") == before
        return message

    return stop


@pytest.fixture
def ladder(cli, write):
    write("a.csv", GAMES)
    cli(*RUN)


def advised(message, start):
    """The --set that a message gives, as a shell would pass it on."""
    return "--set", shlex.split(re.search(rf"--set ('{start}.*?'|{start}\S*?(?=,?\s))", message)[1])[0]


def ranked():
    return set(pd.read_parquet("L/leaderboard.parquet").player)


@pytest.mark.parametrize("command", ["run", "update"])
@pytest.mark.parametrize(
    "setting",
    [
        "closed=2024-01-31",
        "banned=Cy",
        "leaderboard.hidden=Cy",
        "names=n.csv",
        "aliases=al.csv",
        "system=elo",
    ],
)
def test_a_settings_file_does_not_drop_what_was_set(cli, write, stop, ladder, command, setting):
    write("n.csv", "player,name\nAnn,Annie\n"), write("al.csv", "alias,player\nDee,Bob\n")
    write("job.toml", "[decay]\nfactor = 0.9\n")
    cli(*UPDATE, "--set", setting)
    shutil.copytree("L", "before")
    night = command, "a.csv", "--out", "L", "--config", "job.toml"
    lines = stop("settings", *night).split("\n\n")[1]
    write("job.toml", lines + "\n[decay]\nfactor = 0.9\n")
    cli(*night)
    assert_same_ladder("L", "before")

    write("job.toml", "")
    cli(*night, *advised(stop("settings", *night), setting.split("=")[0]))
    cli(*night)
    assert tallies("L") == RECORD


def test_a_backfill_with_its_own_columns_keeps_the_rules(cli, write, stop):
    write("a.csv", GAMES), write("old.csv", "when,p,q,result\n2023-12-01,Ann,Cy,1\n")
    cli(*RUN, "--system", "elo", "--set", "rating.k=24", "--set", 'changes=[{from="2024-02-01",rating.k=10}]')
    write("old.toml", '[log.columns]\nplayed_at = "when"\nplayer_a = "p"\nplayer_b = "q"\n')
    message = stop("settings", "update", "old.csv", "--out", "L", "--config", "old.toml")
    assert tomllib.loads(message[message.index("\n\n") : message.index("To reset")]) == {
        "system": "elo",
        "rating": {"k": 24},
        "changes": [{"from": "2024-02-01", "rating": {"k": 10}}],
    }


def test_dropped_settings_are_named_before_the_trouble_that_they_cause(cli, write, stop):
    write("a.csv", GAMES.replace("player_a", "first"))
    cli(*RUN, "--column", "player_a=first")
    assert "log.columns.player_a" in stop("settings", *RUN)


def test_bans_add_up_and_are_lifted_only_by_name(cli, stop, ladder):
    cli(*UPDATE, "--set", "banned=Cy")
    assert '"Cy" would not be banned' in stop("settings", *UPDATE, "--set", "banned=Dee")
    cli(*UPDATE, "--set", "banned+=Dee")
    assert ranked() == {"Ann", "Bob"}
    cli(*UPDATE, "--set", "banned-=Cy")
    assert ranked() == {"Ann", "Bob", "Cy"}


def test_a_dated_list_does_not_undo_a_hide(cli, stop, ladder):
    cli(*UPDATE, "--set", 'changes=[{from="2024-02-01", leaderboard.hidden=["Bob"]}]')
    assert "from 2024-02-01 on" in stop("settings", *UPDATE, "--set", "leaderboard.hidden=Cy")
    cli(*UPDATE, "--set", "leaderboard.hidden+=Cy")
    assert ranked() == {"Ann", "Dee"}


def test_a_settings_file_does_not_move_closed_back(cli, write, stop, ladder):
    write("job.toml", 'closed = "2024-01-31"')
    cli(*UPDATE, "--set", "closed=2024-02-29")
    stop("settings", *UPDATE, "--config", "job.toml")
    cli(*UPDATE, "--set", "closed=2024-01-31")
    cli(*UPDATE, "--config", "job.toml")


def test_an_old_night_does_not_rewind_the_table(cli, stop, ladder):
    cli(*UPDATE, "--as-of", "2024-06-01", "--to", "board.csv")
    table = Path("board.csv").read_bytes()
    stop("rewind", *UPDATE, "--as-of", "2024-05-01", "--to", "board.csv")
    assert Path("board.csv").read_bytes() == table
    cli(*UPDATE, "--as-of", "2024-05-01", "--accept", "rewind")
    stop("rewind", *UPDATE, "--as-of", "2024-04-01")


@pytest.mark.parametrize("day", ["2052-03-06", "3022-03-06", "2014-03-06", str(TODAY + dt.timedelta(3))])
def test_a_mistyped_year_stops(cli, write, stop, ladder, day):
    write("a.csv", GAMES + f"{day},Ann,Cy,1\n")
    for command in (RUN, UPDATE, ("check", "a.csv"), ("evaluate", "a.csv"), ("annotate", "a.csv")):
        assert "a.csv, line 6" in stop("dates", *command)
    with pytest.raises(laddermill.DataError, match="--accept dates"):
        laddermill.rate("a.csv")


def test_an_accepted_date_is_not_asked_again_but_the_next_is(cli, write, stop, ladder):
    write("a.csv", GAMES + "2014-03-06,Ann,Cy,1\n")
    cli(*UPDATE, "--accept", "dates")
    write("a.csv", GAMES + "2014-03-06,Ann,Cy,1\n2024-03-07,Ann,Cy,1\n")
    cli(*UPDATE), cli(*RUN)
    write("b.csv", HEADER + "2004-03-06,Ann,Cy,1\n")
    stop("dates", "update", "b.csv", "--out", "L")


def test_an_evening_with_one_mistyped_date_stops(cli, write, stop):
    rows = [f"{day},Ann,Bob,1\n" for day in ["2002-03-01"] * 12 + ["2022-03-01", "2022-04-01"] * 9]
    write("a.csv", HEADER + "".join(rows))
    assert "2 more" in stop("dates", *RUN)


def test_dates_that_are_no_slips_pass(cli, write, ladder):
    write("a.csv", GAMES + f"{TODAY + dt.timedelta(1)},Ann,Cy,1\n2052-01-01,Ann,TBD,\n")
    assert cli.json(*UPDATE)["added"] == 1
    cli(*UPDATE, "--as-of", "today")
    finals = [f"{year}-07-01,Ann,Bob,1\n" for year in (1990, 1994, 1994, 1998, 2002)]
    cli("run", write("finals.csv", HEADER + "".join(finals)), "--out", "finals", "--every", "none")


def test_future_matches_wait_for_their_day_when_bad_rows_are_skipped(cli, write, stop, ladder):
    day = TODAY + dt.timedelta(5)
    write("a.csv", GAMES + "".join(f"{day},Ann,{name},0.5\n" for name in ("Bob", "Cy", "Dee")))
    summary = cli.json(*UPDATE, *advised(stop("dates", *UPDATE), "log.on_bad_rows"))
    assert (summary["rejected"], summary["as_of"], tallies("L")) == (3, "2024-03-05", RECORD)
    later = int(dt.datetime.combine(day + dt.timedelta(1), dt.time(), dt.UTC).timestamp() * 1e6)
    with mock.patch("laddermill.jobs.job.Job.latest", later):
        assert cli.json(*UPDATE)["added"] == 3


@pytest.mark.parametrize("name", ["ann", "Ann.", "A\u200bnn", "Ａnn", "\u0410nn"])
def test_a_name_that_only_looks_new_stops_until_it_has_an_alias(cli, write, stop, ladder, name):
    write("a.csv", GAMES + f"2024-03-06,{name},Cy,1\n")
    stop("names", *UPDATE), stop("names", *RUN)
    cli(*UPDATE, "--set", f"aliases={write('al.csv', f'alias,player{chr(10)}{name},Ann')}")
    assert tallies("L")["Ann"] == (3, 0, 0)


@pytest.mark.parametrize(("answer", "wins"), [("true", 3), ("false", 2)])
def test_ignore_case_answers_either_way(cli, write, stop, ladder, answer, wins):
    write("a.csv", GAMES + "2024-03-06,ann,Cy,1\n")
    cli(*UPDATE, *advised(stop("names", *UPDATE), f"log.ignore_case={answer}"))
    write("a.csv", GAMES + "2024-03-06,ann,Cy,1\n2024-03-07,BOB,Cy,0\n")
    cli(*UPDATE)
    assert tallies("L")["Ann"] == (wins, 0, 0)


def test_an_acceptance_covers_only_the_names_that_were_shown(cli, write, stop, ladder):
    write("b.csv", HEADER + "2024-03-06,ann,Cy,1\n")
    assert '"Ann", "ann"' in cli("update", "b.csv", "--out", "L", "--accept", "names").stderr
    cli(*RUN, "--accept", "loss")
    cli("update", "b.csv", "--out", "L")
    stop("names", "update", write("c.csv", HEADER + "2024-03-07,bob,Cy,1\n"), "--out", "L")


@pytest.mark.parametrize("name", ["BYE", "(bye)", "-", "N/A", "NULL", "#REF!"])
def test_a_bye_or_a_blank_is_no_player(cli, write, stop, ladder, name):
    write("a.csv", GAMES + f"2024-03-06,Ann,{name},\n")
    cli(*UPDATE)
    write("a.csv", GAMES + f"2024-03-06,Ann,{name},1\n")
    for _ in range(2):
        cli(*UPDATE, *shlex.split(re.search("give (--set .*)", stop("names", *UPDATE))[1]))
        assert tallies("L") == RECORD
        write("a.csv", GAMES + f"2024-03-06,Ann,{name},1\n2024-03-07,TBD,Ann,0\n")


@pytest.mark.parametrize("separator", ["/", " & ", " and ", ", "])
def test_a_pair_is_no_player(cli, write, stop, ladder, separator):
    write("b.csv", HEADER + f'2024-03-06,"Ann{separator}Bob","Cy{separator}Dee",1\n')
    night = "update", "b.csv", "--out", "L"
    message = stop("names", *night)
    cli(*night, "--dry-run", "--set", 'log.team_separator=""')
    cli(*night, *advised(message, "log.team_separator"))
    assert tallies("L") == {"Ann": (3, 0, 0), "Bob": (1, 0, 2), "Cy": (2, 0, 1), "Dee": (0, 0, 3)}


def test_names_that_are_no_slips_pass(cli, write, ladder):
    rows = "2024-03-06,Trinidad and Tobago,Bosnia & Herzegovina,1\n2024-03-07,NA,C++,1\n"
    rows += '2024-03-07,Texas A&M,Florida A&M,1\n2024-03-07,"Lee, Ann","Lee, Bob",1\n2024-03-07,1+1,10001,1\n'
    write("a.csv", GAMES + rows + "2024-03-08,José,Jose,1\n2024-03-09,eve,Ann,1\n")
    cli(*UPDATE, "--set", "log.mode=mirror", "--set", 'banned=["Mallory", 10009]')
    write("a.csv", GAMES + rows + "2024-03-08,José,Jose,1\n2024-03-09,Eve,Ann,1\n")
    cli(*UPDATE)
    assert "Eve" in ranked() and "eve" not in ranked()


def test_pools_that_look_alike_stop(cli, write, stop):
    write("a.csv", "pool," + HEADER + "chess,2024-01-05,Ann,Bob,1\nCHESS,2024-01-06,Ann,Bob,1\n")
    assert '"chess", "CHESS"' in stop("names", *RUN)


@pytest.mark.parametrize(
    ("setting", "content"),
    [
        ("ratings=side.csv", "player,rating\nann,6000\n"),
        ("ratings=side.csv", "player,pool,rating\nAnn,Default,6000\n"),
        ("aliases=side.csv", "alias,player\nDee,bob\n"),
        ("aliases=side.csv", "alias,player\nAnn,Sam\nBob,Sam\nCy,Kim\n"),
        ("names=side.csv", "player,name\nANN,Annie\n"),
        ("banned=cy", ""),
        ("banned=Annn", ""),
        ("leaderboard.hidden=ann", ""),
    ],
)
def test_a_list_that_just_misses_a_player_stops_once(cli, write, stop, ladder, setting, content):
    write("side.csv", content)
    stop("names", *UPDATE, "--set", setting)
    cli(*UPDATE, "--set", setting, "--accept", "names")
    write("a.csv", GAMES + "2024-03-06,Eve,Cy,1\n")
    cli(*UPDATE), cli(*RUN, "--set", setting)


def test_a_banned_player_does_not_return_in_another_case_and_pool(cli, write, stop, ladder):
    cli(*UPDATE, "--set", "banned=Ann")
    stop("names", "update", write("b.csv", f"pool,{HEADER}go,2024-03-06,ann,Cy,1\n"), "--out", "L")


def test_a_fixture_that_nearly_names_a_player_stops(cli, write, stop, ladder):
    stop("names", "predict", "L", "--fixtures", write("f.csv", "player_a,player_b\nann,Bob\n"))


@pytest.mark.parametrize(
    "setting", ["log.only.kind=ranked", "log.columns.pool=kind", "log.weights.kind.ranked=2", None]
)
def test_a_renamed_header_stops(cli, write, stop, setting):
    header = "kind," if setting else "pool,"
    write("a.csv", header + HEADER + "ranked,2024-01-05,Ann,Bob,1\n")
    cli(*RUN, *(["--set", setting] if setting else []))
    night = "update", write("b.csv", "type," + HEADER + "ranked,2024-01-06,Ann,Bob,1\n"), "--out", "L"
    stop("columns", *night)
    cli(*night, "--accept", "columns")
    write("b.csv", "type," + HEADER + "ranked,2024-01-06,Ann,Bob,1\nranked,2024-01-07,Ann,Bob,1\n")
    assert cli.json(*night)["added"] == 1


def test_a_renamed_pool_stops_a_first_build_too(write, stop):
    write("e/1.csv", "pool," + HEADER + "go,2024-01-05,Ann,Bob,1\n")
    write("e/2.csv", "game," + HEADER + "go,2024-01-06,Ann,Bob,1\n")
    stop("columns", "run", "e", "--out", "L")


def test_an_old_ladder_does_not_take_another_file_of_the_same_name(cli, write, stop):
    shutil.copytree(ROOT / "tests/ladders/format-2/ladder", "L")
    write("aliases.csv", "alias,player\nAnn,Bob\n")
    stop("settings", "update", "--out", "L")


def test_a_folder_yields_every_log_and_passes_over_what_is_ours(cli, write):
    write("logs/a.csv", HEADER + "2024-01-05,Ann,Bob,1\n")
    write("logs/b.jsonl", '{"date": "2024-01-06", "winner": "Ann", "loser": "Bob"}\n')
    write("logs/c.txt", HEADER + "2024-01-07,Ann,Bob,1\n")
    book = openpyxl.Workbook()
    book.active.append(["date", "winner", "loser"]), book.active.append(["2024-01-08", "Ann", "Bob"])
    book.save("logs/d.xlsx")
    (
        write("logs/empty.csv", ""),
        write("logs/README.txt", "Exports."),
        write("logs/n.csv", "player,name\nAnn,A"),
    )
    for options in (["--set", "names=logs/n.csv"], []):
        done = cli("update", "logs", "--out", "logs/L", "--to", "logs/board.csv", *options)
        assert "Warning" not in done.stderr and tallies("logs/L")["Ann"] == (4, 0, 0)


@pytest.mark.parametrize("name", ["members.csv", "old.xls", "link.csv", "link"])
def test_a_file_in_a_folder_that_is_no_log_stops_once(cli, write, stop, name):
    write("logs/a.csv", GAMES)
    if name.startswith("link"):
        Path("logs", name).symlink_to("nowhere")
    else:
        write(f"logs/{name}", b"\xd0\xcf\x11\xe0" if name.endswith("xls") else "member,fee\nAnn,10\n")
    assert name in stop("columns", "update", "logs", "--out", "L")
    cli("update", "logs", "--out", "L", "--accept", "columns")
    cli("update", "logs", "--out", "L"), cli("run", "logs", "--out", "L")
    assert tallies("L") == RECORD
    Path("logs", name).unlink(), write("logs/members.csv", GAMES.replace("result", "won"))
    write("logs/2.txt", GAMES.replace("result", "won"))
    assert {"members.csv", "2.txt"} <= set(
        re.findall(r"[\w.]+", stop("columns", "update", "logs", "--out", "L"))
    )


@pytest.mark.parametrize("row", ["2,2024-02-05,Cy,Bob,0,", "2,,,,,true", "4,2024-03-06,Cy,Bob,0,"])
def test_a_run_does_not_undo_an_update(cli, write, stop, row):
    write("a.csv", FIRST), write("b.csv", f"{WITH_IDS}{row}\n")
    cli(*RUN), cli("update", "b.csv", "--out", "L")
    shutil.copytree("L", "before")
    stop("loss", *RUN), stop("loss", *RUN, "--dry-run")
    cli("export", "L", "--to", "all.csv"), cli("run", "all.csv", "--out", "L", "--dry-run")
    cli("run", "a.csv", "b.csv", "--out", "L")
    assert_same_ladder("L", "before")


@pytest.mark.parametrize(
    "log",
    [
        GAMES.replace("Ann", "Eve").replace("Bob", "Fay").replace("Cy", "Gus"),
        GAMES.replace("-05,", "-06,"),
        HEADER + "2024-01-05,Ann,Bob,1\n",
    ],
)
def test_a_run_with_another_log_stops(cli, write, stop, ladder, log):
    write("a.csv", log)
    stop("loss", *RUN)
    assert cli.json(*RUN, "--accept", "loss")["matches"] == log.count("\n") - 1


def test_a_run_does_not_change_closed_days(cli, write, stop, ladder):
    closed = "--set", "closed=2024-01-31"
    write("a.csv", GAMES.replace("Cy,Dee,1", "Cy,Dee,0"))
    cli(*UPDATE[:1], *UPDATE[2:], *closed), cli(*RUN, *closed)
    write("a.csv", GAMES.replace("Cy,Bob,1", "Cy,Bob,0"))
    assert "standings of 2024-01-31" in stop("loss", *RUN, *closed)


def test_a_run_may_read_the_same_log_in_another_way(cli, write, ladder):
    cli(*RUN, "--set", "timezone=Pacific/Auckland")
    assert tallies("L") == RECORD


def test_a_mistyped_out_does_not_replace_the_games_table(cli, write, stop):
    to = "--to", "sqlite:///game.db", "--table", "ratings"
    cli("update", write("a.csv", GAMES), "--out", "ladder", *to)
    stop("loss", "update", write("b.csv", HEADER + "2024-03-06,Ann,Cy,1\n"), "--out", "L", *to)
    assert sqlite3.connect("game.db").execute("select count(*) from ratings").fetchone() == (4,)
    assert not Path("L").exists()


def test_a_night_of_bad_rows_fails_however_long_the_file_is(cli, write, stop):
    good = HEADER + "".join(f"2024-01-01 10:{minute:02},Ann,Bob,1\n" for minute in range(60))
    write("a.csv", good)
    cli(*RUN, "--set", "log.on_bad_rows=skip")
    bad = [f"2024-01-02 10:{minute:02},Ann,Bob,maybe\n" for minute in range(4)]
    write("a.csv", good + "".join(bad[:3]))
    stop("checks", *UPDATE), stop("checks", *RUN, "--set", "log.on_bad_rows=skip")
    with pytest.raises(laddermill.CheckError):
        laddermill.update("a.csv", "L")
    cli(*UPDATE, "--accept", "checks")
    write("a.csv", good + "".join(bad))
    assert cli.json(*UPDATE)["rejected"] == 4


@pytest.mark.parametrize(
    ("key", "fails", "passes", "rows", "options"),
    [
        ("max_unrated_share", 0.4, 0.5, "8,2024-03-06,Ann,Cy,1,,Cy\n9,2024-03-06,Ann,Cy,1,,\n", ()),
        ("max_removed", 0, 1, "1,,,,,true,\n", ()),
        ("max_quiet_days", 2, 3, "", ("--as-of", "2024-03-08")),
        ("min_top_kept", 0.7, 0.6, "", ("--set", "leaderboard.hidden=Ann")),
    ],
)
def test_each_check(cli, write, stop, key, fails, passes, rows, options):
    cli("run", write("a.csv", FIRST), "--out", "L")
    night = "update", write("b.csv", WITH_IDS.replace("\n", ",leaver\n") + rows), "--out", "L", *options
    assert f"checks.{key}" in stop("checks", *night, "--set", f"checks.{key}={fails}")
    cli(*night, "--set", f"checks.{key}={passes}")


@pytest.mark.parametrize("mode", ["additions", "mirror"])
def test_unrated_counts_what_this_command_added(cli, write, mode):
    log = "id,date,player_a,player_b,result,leaver\n1,2024-01-01,Ann,Bob,1,Bob\n2,2024-01-02,Ann,Bob,1,\n"
    write("a.csv", log), write("al.csv", "alias,player\nAnnie,Ann\n")
    settings = "--set", f"log.mode={mode}", "--set", "banned=Mallory", "--set", "aliases=al.csv"
    assert cli.json(*RUN, *settings)["unrated"] == 1
    rows = "3,2024-01-03,Ann,Mallory,1,\n4,2024-01-04,Ann,Annie,1,\n5,2024-01-05,Ann,Bob,1,\n"
    write("a.csv", log.replace("Bob,1,\n", "Bob,1,Ann\n") + rows)
    summary = cli.json(*UPDATE)
    assert (summary["added"], summary["corrected"], summary["unrated"]) == (3, 1, 2)
    assert list(summary)[-1] == "unrated" and cli.json(*UPDATE)["unrated"] == 0


def test_all_stops_come_together_and_force_accepts_them(cli, write, stop, ladder):
    cli(*UPDATE, "--set", "banned=Cy")
    write("a.csv", GAMES + "2014-01-01,ann,Bob,1\n")
    night = *UPDATE, "--set", "banned=Dee", "--as-of", "2024-01-10", "--set", "checks.min_top_kept=1"
    stop("settings rewind dates names checks", *night)
    stop("settings dates", *night, "--accept", "rewind", "--accept", "names", "--accept", "checks")
    cli(*night, "--force")


@pytest.mark.parametrize("to", ["a.csv", "./logs/../a.csv", "n.csv", "L/leaderboard.parquet", "logs/b.csv"])
def test_to_never_replaces_an_input(cli, write, to):
    write("a.csv", GAMES), write("n.csv", "player,name\nAnn,A\n"), write("logs/b.csv", GAMES)
    before = file_contents(".")
    cli("run", "a.csv", "logs", "--out", "L", "--set", "names=n.csv", "--to", to, status=2)
    assert file_contents(".") == before


def test_side_files_are_read_again_from_anywhere_and_may_go(cli, write, ladder, monkeypatch):
    write("al.csv", "alias,player\nEve,Ann\n")
    cli(*UPDATE, "--set", "aliases=al.csv")
    write("al.csv", "alias,player\nDee,Bob\n"), write("elsewhere/al.csv", "alias,player\nAnn,Bob\n")
    monkeypatch.chdir("elsewhere")
    cli("update", "--out", "../L")
    Path("../al.csv").unlink()
    assert "is gone" in cli("update", "--out", "../L").stderr
    assert tallies("../L") == {"Ann": (2, 0, 0), "Bob": (0, 0, 4), "Cy": (2, 0, 0)}


@pytest.mark.parametrize(
    ("key", "header", "closed_row", "open_row"),
    [
        ("aliases", "alias,player\nEve,Ann\n", "Cy,Ann\n", "Dee,Bob\n"),
        ("ratings", "player,rating,at\nEve,1,\n", "Ann,9000,2024-01-10\n", "Dee,9000,2024-02-01\n"),
        ("ratings", "player,rating\nEve,1\n", "Ann,9000\n", "Dee,9000\n"),
    ],
)
def test_a_side_files_row_for_closed_days_is_refused_alone(
    cli, write, ladder, key, header, closed_row, open_row
):
    write("side.csv", header)
    cli(*UPDATE, "--set", f"{key}=side.csv", "--set", "closed=2024-01-31")
    write("side.csv", header + closed_row + open_row)
    assert cli.json(*UPDATE)["rejected"] == 1 and "Nothing changed" in cli(*UPDATE).stdout
    assert "closed" in Path("L/rejected.csv").read_text()
    write("side.csv", header + open_row)
    cli("run", "a.csv", "--out", "expected", "--set", f"{key}=side.csv")
    assert_same_ladder("L", "expected")


def test_rejected_rows_hold_no_other_columns_and_files_keep_their_permissions(cli, write):
    log = "date,winner,loser,email\n2024-01-05,Ann,Bob,a@example.org\nsoon,Ann,Bob,b@example.org\n"
    write("a.csv", log + "2024-01-06,Ann,Bob,Jr,c@example.org\n")
    cli(*RUN, "--set", "log.on_bad_rows=skip")
    assert "soon" in Path("L/rejected.csv").read_text() and "@" not in Path("L/rejected.csv").read_text()
    Path("L/leaderboard.parquet").chmod(0o600)
    cli(*UPDATE, "--as-of", "2024-02-01")
    assert stat.S_IMODE(Path("L/leaderboard.parquet").stat().st_mode) == 0o600


def test_a_corrected_formula_is_replayed_and_is_no_damage(cli, stop, ladder):
    with mock.patch("laddermill.jobs.reconcile.revisions_of", lambda settings: {"portal-glicko": 0}):
        cli(*RUN, "--set", "closed=2024-01-31")
    assert "corrected a formula" in cli("verify", "L").stderr
    shutil.copy("L/snapshots/2024-02-29.parquet", "L/snapshots/2024-01-31.parquet")
    stop("settings", *UPDATE)
    done = cli(*UPDATE, "--accept", "settings", "--format", "json")
    assert "corrected a formula" in done.stderr and json.loads(done.stdout)["replayed"] == 4
    assert not cli("verify", "L").stderr and cli.json(*UPDATE)["replayed"] == 0


def test_a_corrected_default_is_replayed_but_not_through_closed_days(cli, write, stop):
    shutil.copytree(ROOT / "tests/ladders/races-2", "races")
    shutil.copytree("races/ladder", "L")
    cli("verify", "L")
    assert tallies("L")["Ann"] == (0, 0, 0)
    lines = stop("settings", "update", "--out", "L").split("settings:\n")[1].split("If it is")[0]
    cli("update", "--out", "L", "--config", write("job.toml", 'closed = "2024-01-31"\n' + lines))
    assert tallies("L")["Ann"] == (1, 0, 0)
    cli("rollback", "L"), cli("verify", "L")
    assert "another default for unfinished" in cli("update", "--out", "L", "--accept", "settings").stderr
    assert tallies("L")["Ann"] == (2, 0, 0)
    cli("verify", "L")
