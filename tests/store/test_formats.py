"""Ladders of every released format open, and others are refused."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import (
    FIRST,
    ROOT,
    WITH_IDS,
    counts,
    file_contents,
    published,
    tallies,
    wrecks_of,
)


def test_a_ladder_without_its_manifest_is_not_taken_for_a_new_one(cli, update):
    update(FIRST)
    for path in Path("out/_store").glob("manifest*"):
        path.unlink()
    before = file_contents("out")
    assert "manifest.json" in update(WITH_IDS + "9,2024-05-05,Ann,Bob,1,\n", status=1)
    assert file_contents("out") == before
    assert cli.json("run", "next.csv", "--out", "out", "--force")["matches"] == 1


def test_a_newer_format_is_refused_untouched(cli, update):
    update(FIRST)
    Path("out/_store/manifest.json").write_text('{"format": 99, "anything": []}')
    before = file_contents("out")
    for arguments in (
        ["leaderboard", "out"],
        ["verify", "out", "--repair"],
        ["run", "next.csv", "--out", "out", "--force"],
    ):
        assert "newer Laddermill" in cli.error(*arguments)
    assert file_contents("out") == before


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests" / "ladders").glob("format-*")), ids=lambda path: path.name
)
def test_a_ladder_of_each_released_format_opens_and_updates(cli, write, stored):
    shutil.copytree(stored / "ladder", "out")
    logs, config = sorted((stored / "logs").iterdir()), stored / "settings.toml"
    cli("verify", "out")
    # The stored hashes still recognise every row: corrected, void, with an id or without.
    assert counts(cli.json("update", *logs, "--out", "out")).keys() == {"matches", "duplicates"}
    late = write(
        "late.csv", "kind," + WITH_IDS + ",late,2024-01-20,Ann,Zoë,0,\n,final,2024-03-09 18:00,Bob,Ann,1,\n"
    )
    summary = cli.json("update", late, "--out", "out", "--accept", "columns")
    assert counts(summary).keys() == {"matches", "added", "corrected"}
    options = "--config", config, "--accept", "columns", "--set", "log.columns.home="
    cli("run", *logs, late, "--out", "rebuilt", *options)
    for found, expected in zip(published("out").values(), published("rebuilt").values(), strict=True):
        pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-12)
    for command in ("rollback", "rollback", "verify"):
        cli(command, "out")


@pytest.mark.parametrize("options", [(), ("--set", "log.mode=mirror"), ("--set", "log.day_first=true")])
def test_format_1_knows_its_old_files_from_anywhere_and_then_follows_their_edits(cli, write, options):
    shutil.copytree(ROOT / "tests/ladders/format-1", "site")
    before = laddermill.load("site/ladder").leaderboard()
    for _ in range(2):
        done = cli("update", "site/logs", "--out", "site/ladder", *options)
        assert (
            "0 added, 0 corrected, 0 removed, 9 duplicates" in done.stdout
            and "differently" not in done.stderr
        )
    pd.testing.assert_frame_equal(laddermill.load("site/ladder").leaderboard(), before, rtol=1e-12)
    write("site/logs/3-no-ids.csv", "date,winner,loser\n2024-02-20,Zoë,Ann\n2024-02-20,Ann,Zoë\n")
    summary = cli.json("update", "site/logs", "--out", "site/ladder", "--set", "log.mode=mirror")
    assert (summary["matches"], summary["added"], summary["removed"]) == (6, 1, 1)


def test_format_2_still_knows_who_is_forgotten(cli):
    shutil.copytree(ROOT / "tests/ladders/format-2", "site")
    cli("verify", "site/without-bob")
    before = laddermill.load("site/without-bob").leaderboard()
    assert laddermill.update("site/logs", "site/without-bob").added == 0
    assert set(laddermill.load("site/without-bob").leaderboard().player) == set(before.player)
    assert "Bob" not in set(before.player)


@pytest.mark.parametrize("mode", ["mirror", "additions"])
def test_format_2_with_closed_days_and_a_forgotten_player_migrates_whole(cli, write, mode):
    shutil.copytree(ROOT / "tests/ladders/closed-2", "site")
    ladder, before = f"site/{mode}", laddermill.load(f"site/{mode}").history()
    for path in Path("site/logs").iterdir():  # So that each is parsed, and compared row by row.
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    summary = counts(cli.json("update", "site/logs", "--out", ladder))
    assert summary == {"matches": 8, "duplicates": 10, "rejected": 1}
    assert cli.json("info", ladder)["format"] == 5
    pd.testing.assert_frame_equal(laddermill.load(ladder).history(), before, rtol=1e-12)
    assert not any(b"Zelda" in data for data in file_contents(ladder).values())

    assert cli.json("update", "--out", ladder, "--set", "closed=")["corrected"] == 1
    assert tallies(ladder)["Cy"] == (1, 0, 3)
    for matches in (8, 8, 7):
        assert laddermill.rollback(ladder)["matches"] == matches
        cli("verify", ladder)
    assert cli.json("update", "site/logs", "--out", ladder)["added"] == 1


@pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
@pytest.mark.slow
def test_a_kill_during_the_migration_leaves_the_old_ladder_or_the_new(cli, write):
    shutil.copytree(ROOT / "tests/ladders/closed-2/mirror", "old")
    write("new.csv", WITH_IDS + "7,2024-03-02,Ann,Bob,1,\n")
    found = set()
    for wreck in wrecks_of("kill", "update", "new.csv", "--out", Path("wrecks/work").absolute()):
        cli("verify", wreck)
        found.add(tuple(laddermill.info(wreck)[key] for key in ("format", "matches")))
        assert laddermill.update("new.csv", wreck).matches == 9
    assert found == {(2, 8), (5, 9)}
