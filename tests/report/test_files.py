"""The files that `report` writes. What they show is tested in a browser."""

import fcntl
import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.base.limits import Sizes
from support import HEADER, START, SYSTEMS, TINY, duels, file_contents, frame_of, random_matches, working_with


def parts_of(path):
    found = re.findall(
        r'<script id="part-(.*?)" type="application/json">(.*?)</script>', path.read_text("utf-8")
    )
    return {name: json.loads(text) for name, text in found}


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_file_and_the_site_have_the_same_parts(tmp_path, system, every_step):
    log = frame_of(random_matches(1, 200), False)
    laddermill.rate(log, system=system, config=every_step).report(
        tmp_path / "page.html", site=tmp_path / "site"
    )
    scripts = {path.stem: path.read_text("utf-8") for path in tmp_path.glob("site/*/*.js")}
    assert {name: json.loads(text.partition(",")[2][:-2]) for name, text in scripts.items()} == parts_of(
        tmp_path / "page.html"
    )


def test_a_big_ladder_is_cut_to_fit_in_one_file(tmp_path):
    names = np.array([f"{n:05}" + "<" * 900 for n in range(3000)], object)
    log = pd.DataFrame(
        {
            "date": pd.date_range(end=START, periods=3000, freq="D"),
            "winner": names,
            "loser": np.roll(names, 1),
        }
    )
    laddermill.rate(log).report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 10_000_000
    assert 0 < parts_of(tmp_path / "page.html")["ladder"]["left_out"]["players"] < 2950


def test_a_rebuild_replaces_its_own_files_and_leaves_nothing_of_the_hidden_or_forgotten(cli, write):
    laddermill.run(duels((0, "Annabel", "Roberto", 1), (1, "Roberto", "Cyprian", 1)), "out")
    cli("report", "out", "--site", "site")
    first = file_contents("site")
    cli("report", "out", "--site", "site")
    assert file_contents("site") == first
    (old,) = Path("site").glob("laddermill-*")
    foreign = [write("site/CNAME", "x"), write("site/data/players-0.js", "x"), write(old / "notes.txt", "x")]

    cli("update", "--out", "out", "--set", "leaderboard.hidden=Annabel")
    laddermill.forget("out", "Cyprian")
    cli("report", "out", "--site", "site")
    before, after = b"".join(first.values()), b"".join(file_contents("site").values())
    assert b"Roberto" in after and all(
        name in before and name not in after for name in (b"Annabel", b"Cyprian")
    )
    assert all(path.exists() for path in foreign) and [path.name for path in old.iterdir()] == ["notes.txt"]


def test_someone_elses_index_is_not_replaced(cli, write, sample):
    index = write("www/index.html", "<h1>Our club</h1>")
    assert "folder of its own" in cli.error("report", sample, "--site", "www", status=2)
    assert list(index.parent.iterdir()) == [index] and index.read_text() == "<h1>Our club</h1>"


def test_a_report_replaces_no_log_and_nothing_of_a_ladder(cli, write):
    log = HEADER + "2024-01-05,Ann,Bob,1\n"
    cli("run", write("log.csv", log), "--out", "out")
    Path("link.html").symlink_to("log.csv")
    before = file_contents(".")
    for option, path in (
        ("--to", "link.html"),
        ("--to", "out/snapshots/page.html"),
        ("--to", "ftp://bucket/page.html"),
        ("--site", "log.csv"),
        ("--site", "out/snapshots"),
        ("--site", "ftp://bucket/site"),
    ):
        cli.error("report", "out", option, path, status=2)
    assert file_contents(".") == before and not Path("ftp:").exists()

    named_like_a_part = write("site/laddermill-0123456789abcdef/results-1.js", log)
    cli("report", "out", "--site", "site")
    assert named_like_a_part.read_text() == log


def test_pools_that_rate_alike_share_their_odds(tmp_path):
    log = duels(*[(0, "Ann", "Bob", 1)] * 6).assign(pool=["a1", "a2", "a3", "b1", "b2", "c"])
    pools = {
        "a2": {"leaderboard": {"min_games": 3}},
        "b*": {"system": "elo"},
        "c": {"rating": {"scale": 3000}},
    }
    laddermill.rate(log, config={"pools": pools}).report(tmp_path / "page.html")
    parts = parts_of(tmp_path / "page.html")
    assert [pool["odds"] for pool in parts["ladder"]["pools"]] == [0, 0, 0, 1, 1, 2]
    assert [name for name in parts if name.startswith("odds")] == ["odds-0", "odds-1", "odds-2"]


def test_a_site_that_is_being_written_is_left_alone(cli, sample):
    Path("site").mkdir()
    descriptor = os.open("site", os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert "Another process" in cli.error("report", sample, "--site", "site", status=3)
    os.close(descriptor)
    assert not list(Path("site").iterdir())


def test_a_display_name_hides_its_player_and_forget_says_how_to_hide(cli, write):
    names = write("names.csv", "player,name\nu1,Wren\n")
    cli(
        "run",
        write("log.csv", "date,winner,loser\n2024-01-01,u1,u2\n"),
        "--out",
        "L",
        "--set",
        f"names={names}",
    )
    cli("update", "--out", "L", "--set", "leaderboard.hidden+=Wren")
    assert list(laddermill.load("L").leaderboard().player) == ["u2"]
    cli("rollback", "L")
    advice = next(line for line in cli("forget", "L", "u1", "--yes").stdout.splitlines() if "--set" in line)
    cli(*shlex.split(advice)[1:])
    assert list(laddermill.load("L").leaderboard().player) == ["u2"]


def test_a_page_is_the_same_whoever_shares_its_part(tmp_path, every_step, monkeypatch):
    ladder, found = laddermill.rate(frame_of(random_matches(2, 200), False), config=every_step), []
    monkeypatch.setattr("laddermill.report.players._COST_PER_PART", 40)
    for rows_per_shard, sizes in ((10**6, Sizes()), (1, TINY)):
        monkeypatch.setattr("laddermill.report.page._ROWS_PER_SHARD", rows_per_shard)
        with working_with(sizes):
            ladder.report(tmp_path / "page.html")
        parts = parts_of(tmp_path / "page.html")
        pages = (page for name in parts if name.startswith("players") for page in parts[name]["pages"])
        earlier = {name: part for name, part in parts.items() if name.startswith("matches")}
        found.append(({page["number"]: page for page in pages}, earlier))
    assert found[0] == found[1] and all(found[0])


def test_a_page_has_local_times_on_the_days_when_clocks_change(tmp_path):
    times = pd.DatetimeIndex(
        [
            *pd.date_range("2024-03-09", periods=60, freq="59min"),
            *pd.date_range("2024-11-02", periods=60, freq="59min"),
        ],
        tz="UTC",
    )
    log = pd.DataFrame({"played_at": times, "winner": "Ann", "loser": "Bob"})
    laddermill.rate(log, config={"timezone": "America/New_York"}).report(tmp_path / "page.html")
    gaps = parts_of(tmp_path / "page.html")["players-0"]["pages"][0]["latest"]["minute"]
    local = times.tz_convert("America/New_York").tz_localize(None)
    assert list(pd.to_datetime(np.cumsum(gaps), unit="m")) == list(local)
