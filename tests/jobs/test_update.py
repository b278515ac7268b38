"""What an update replays and publishes, dry runs, rollbacks and exports."""

import datetime as dt
import hashlib
import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import laddermill
from laddermill.base import limits
from laddermill.rating.systems import portal_glicko
from support import (
    FIRST,
    HEADER,
    SAMPLE,
    SAMPLE_SETTINGS,
    WITH_IDS,
    assert_same_ladder,
    file_contents,
    published,
    working_with,
)


def test_later_files_follow_the_settled_date_order(update, cli):
    update(HEADER + "01/31/2024,Ann,Bob,1\n")
    update(HEADER + "02/03/2024,Ann,Bob,1\n")
    assert cli.json("info", "out")["as_of"] == "2024-02-03"


def test_only_what_a_change_touches_is_replayed(cli, write, update):
    with working_with():
        update(
            WITH_IDS
            + "".join(f"{n},2024-{n // 4 + 1:02}-{n % 4 + 1:02},Ann,Bob,{n % 2},\n" for n in range(40))
        )
        assert (
            cli.json("update", write("new.csv", WITH_IDS + "50,2024-10-20,Cy,Bob,1,\n"), "--out", "out")[
                "replayed"
            ]
            == 1
        )
        summary = laddermill.update(write("late.csv", WITH_IDS + "51,2024-08-20,Cy,Bob,1,\n"), "out")
    assert (summary.replayed, summary.changed_from) == (12, dt.date(2024, 8, 20))
    written_by = [
        pq.read_schema(path).metadata[b"laddermill.version"]
        for path in sorted(Path("out/snapshots").iterdir())
    ]
    assert written_by == [b"1"] * 7 + [b"3"] * 2


def test_the_day_moves_and_stays_moved(cli, update):
    update(FIRST)
    assert cli.json("update", "--out", "out", "--as-of", "today")["as_of"] == str(
        dt.datetime.now(dt.UTC).date()
    )
    cli("update", "--out", "out", "--as-of", "2024-06-30", "--accept", "rewind")
    update(WITH_IDS + "4,2024-04-05,Ann,Bob,1,\n")
    assert list(published("out"))[-1] == "2024-06-30.parquet"


def test_a_ladder_needs_no_original_file_and_can_be_moved(cli, write):
    (
        write("in/log.csv", FIRST),
        write("in/a.csv", "alias,player\nCy,Cyrus\n"),
        write("in/r.csv", "player,rating\nAnn,1700\n"),
    )
    options = ["--set", "aliases=in/a.csv", "--set", "ratings=in/r.csv"]
    cli("run", "in/log.csv", "--out", "expected", "--system", "elo", *options)
    cli("run", "in/log.csv", "--out", "out", "--set", "rating.scale=3000", *options)
    shutil.rmtree("in")
    shutil.move("out", "moved")
    cli("update", "--out", "moved", "--system", "elo", "--accept", "settings")
    assert_same_ladder("moved", "expected")
    assert "laddermill run" in cli.error("update", "--out", "moved", "--set", "timezone=Asia/Tokyo", status=2)


@pytest.mark.parametrize(("command", "removed", "duplicates"), [("update", 0, 1), ("run", 1, 1)])
def test_a_dry_run_says_what_would_change(cli, write, update, command, removed, duplicates):
    update(FIRST)
    before = file_contents("out")
    log = write(
        "b.csv", WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n3,2024-03-05,Cy,Ann,0,\n4,2024-03-06,Cy,Dee,0,\n"
    )
    summary = cli.json(command, log, "--out", "out", "--dry-run", "--accept", "loss")
    assert [summary[key] for key in ("added", "corrected", "removed", "duplicates")] == [
        1,
        1,
        removed,
        duplicates,
    ]
    assert summary["movers"][0]["player"] == "Bob"
    assert "Would move most" in cli(command, log, "--out", "out", "--dry-run", "--accept", "loss").stdout
    assert file_contents("out") == before
    cli(command, log, "--out", "elsewhere", "--dry-run")
    assert not Path("elsewhere").exists()


@pytest.mark.parametrize("content", [WITH_IDS + "1,2024-01-05,Ann,Bob,1,\n", FIRST.replace("2024", "2025")])
def test_a_run_that_drops_most_matches_stops(cli, write, update, content):
    update(FIRST)
    before = published("out")
    assert "--accept loss" in cli.error("run", write("b.csv", content), "--out", "out")
    cli("run", "b.csv", "--out", "out", "--force")
    cli("rollback", "out")
    assert_same_ladder("out", before)


def test_old_versions_are_cleaned_up_and_rollback_ends(cli, update):
    file_counts = []
    for night in range(2 * limits.UNDO_STEPS + 3):
        update(WITH_IDS + f"{night},2024-01-{night + 1:02},Ann,Bob,1,\n")
        file_counts.append(len(file_contents("out/_store")))
    assert len(set(file_counts[limits.UNDO_STEPS + 1 :])) == 1
    for _ in range(limits.UNDO_STEPS):
        cli("rollback", "out")
    assert "no earlier version" in cli.error("rollback", "out")
    assert cli.json("info", "out")["matches"] == limits.UNDO_STEPS + 3
    cli("verify", "out")


def test_info_gives_provenance(cli, update):
    update(FIRST, "--set", "decay.factor=0.8")
    about = cli.json("info", "out")
    assert (Path(about["inputs"][0]["path"]).name, about["inputs"][0]["sha256"]) == (
        "next.csv",
        hashlib.sha256(FIRST.encode()).hexdigest(),
    )
    assert (about["settings"], about["versions"][0]["laddermill"]) == (
        {"decay": {"factor": 0.8}},
        laddermill.__version__,
    )
    assert "decay.factor = 0.8" in cli("info", "out").stdout


def test_an_export_is_read_as_written_whatever_the_log_settings(cli, write):
    config = write(
        "s.toml",
        '[log]\nencoding = "cp1252"\ndate_format = "%d/%m/%y"\n'
        '[log.columns]\nplayed_at = "When"\n[log.results]\n1 = 0\n',
    )
    write("log.csv", "When,team1,team2,result\n01/02/24,Zoë,'=x,1\n01/04/24,-5,Zoë,1\n".encode("cp1252"))
    cli("run", "log.csv", "--out", "out", "--config", config)
    cli("export", "out", "--to", "export.csv")
    cli("run", "export.csv", "--out", "again", "--config", config)
    assert_same_ladder("again", "out")
    assert cli.json("update", "export.csv", "--out", "out")["duplicates"] == 2


def test_the_python_api_gives_what_is_published(tmp_path):
    summary = laddermill.run(SAMPLE, out=tmp_path, config=SAMPLE_SETTINGS)
    ladder = laddermill.load(tmp_path)
    assert (summary.matches, summary["as_of"]) == (len(pd.read_csv(SAMPLE)), ladder.as_of)
    pd.testing.assert_frame_equal(ladder.snapshots(), pd.read_parquet(tmp_path / "snapshots"))
    pd.testing.assert_frame_equal(ladder.leaderboard(), pd.read_parquet(tmp_path / "leaderboard.parquet"))


def test_the_present_day_holds_once_it_is_given(cli, update):
    update(FIRST)
    cli("update", "--out", "out", "--as-of", "2024-03-05")
    update(WITH_IDS + "3,,,,,true\n", name="fix.csv")
    assert cli.json("info", "out")["as_of"] == "2024-03-05"


@pytest.mark.parametrize(
    ("start", "since", "written"), [("2025-01-01", None, 0), ("2024-02-01", "2024-02-01", 1)]
)
def test_a_new_season_changes_nothing_before_it(cli, update, start, since, written):
    update(FIRST, "--set", "seasons.starts.one=2024-01-01", "--set", "seasons.carry=0.5")
    said = cli("update", "--out", "out", "--set", f"seasons.starts.two={start}").stdout
    assert re.findall(r"changed from (\S+)", said) == [since] * bool(since)
    assert said.count("1 snapshot written") == written
    cli("verify", "out")


def test_a_release_that_changes_a_default_replays_from_the_start(cli, update, monkeypatch):
    update(FIRST.replace("03-05", "06-05"))
    monkeypatch.setitem(portal_glicko.SYSTEM.presets["decay"], "factor", 0.8)
    done = cli("update", "--out", "out")
    assert "another default for decay.factor" in done.stderr and "3 replayed" in done.stdout
    cli("verify", "out")
    assert not cli("update", "--out", "out").stderr
