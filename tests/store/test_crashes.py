"""After a failure at any moment the store is the old one or the new one, and the next command just works."""

import errno
import itertools
import os
import shutil
import signal
import stat
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.store.folder import Folder
from laddermill.store.writer import locked
from support import (
    START,
    assert_same_ladder,
    command,
    published,
    random_matches,
    wide_frame,
    working_with,
    wrecks_of,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
QUARTERLY = {"snapshots": {"every": "quarter"}}


def side_of(wreck, old, new):
    """Which of the two the store is, given that each published file is whole and one of the two as well."""
    for name, table in published(wreck).items():
        assert any(name in side and table.equals(side[name]) for side in (old, new)), (wreck, name)
    stored = laddermill.load(wreck).leaderboard()
    (side,) = (side for side in (old, new) if stored.equals(side["leaderboard.parquet"].to_pandas()))
    return side


def distinct(wrecks):
    """A failure that is cleaned up leaves the same bytes at many steps, and one of those stands for all."""

    def content(wreck):
        paths = wreck.rglob("*")
        return frozenset((path.relative_to(wreck), path.is_file() and path.read_bytes()) for path in paths)

    return {content(wreck): wreck for wreck in wrecks}.values()


@pytest.fixture
def backfill(cli):
    """The ladder `old`, and `new` after `late.csv`, which rewrites some snapshots and removes one."""
    log = wide_frame(random_matches(5, 22, wide=True))
    log.loc[21, "played_at"] += pd.Timedelta(days=100)
    with working_with():
        laddermill.run(log.drop(index=12), "old", config=QUARTERLY)
    pd.concat([log[12:13], pd.DataFrame({"match_id": ["m21"], "void": True})]).to_csv("late.csv", index=False)
    shutil.copytree("old", "new")
    laddermill.update("late.csv", "new")
    return published("old"), published("new")


@pytest.mark.parametrize(("how", "status"), [("kill", 9), ("full", 1), ("interrupt", 130)])
@pytest.mark.slow
def test_an_update_failed_at_every_step(cli, backfill, how, status):
    old, new = backfill
    wrecks = wrecks_of(how, "update", "late.csv", "--out", Path("wrecks/work").absolute())
    assert len(wrecks) > 30 and {int(wreck.name.split("-")[1]) for wreck in wrecks} - {0} == {status}
    sides = []
    for wreck in distinct(wrecks):
        sides.append(side_of(wreck, old, new) is new)
        if how == "interrupt":
            assert_same_ladder(wreck, new if sides[-1] else old)
        summary = laddermill.update("late.csv", wreck)
        assert (summary.matches, summary.added) == (21, 0 if sides[-1] else 1)
        assert_same_ladder(wreck, new)
        cli("verify", wreck)
    assert set(sides) == {False, True}


@pytest.mark.slow
def test_a_rollback_killed_at_every_step(cli, backfill):
    shutil.rmtree("old")
    shutil.move("new", "old")
    for wreck in wrecks_of("kill", "rollback", Path("wrecks/work").absolute()):
        side = side_of(wreck, *backfill)
        cli("verify", wreck)
        assert_same_ladder(wreck, side)


@pytest.mark.parametrize("how", ["kill", "interrupt"])
@pytest.mark.slow
def test_a_first_run_failed_at_every_step(cli, how):
    wide_frame(random_matches(5, 6, wide=True)).to_csv("log.csv")
    laddermill.run("log.csv", "expected")
    for wreck in distinct(wrecks_of(how, "run", "log.csv", "--out", Path("wrecks/work").absolute())):
        laddermill.update("log.csv", wreck)
        assert_same_ladder(wreck, "expected")


def test_a_real_sigkill_with_readers_and_a_second_writer(cli):
    chance, count = np.random.default_rng(0), 60_000
    first = chance.integers(0, 3000, count)
    times = pd.date_range(end=START, periods=count, freq="h")
    log = pd.DataFrame(
        {
            "match_id": range(count),
            "date": times,
            "winner": first,
            "loser": (first + chance.integers(1, 3000, count)) % 3000,
        }
    )
    laddermill.run(log[log.index % 50 > 0], "old")
    laddermill.run(log, "new")
    log[::50].to_parquet("late.parquet")
    old, new = published("old"), published("new")

    def has_staged(files):
        return lambda: len(list(Path("work/_store").glob("staged/*/*"))) >= files

    def has_committed():
        return Path("work/_store/manifest.json").read_bytes() != Path("old/_store/manifest.json").read_bytes()

    for moment in (has_staged(1), has_staged(40), has_committed):
        shutil.rmtree("work", ignore_errors=True)
        shutil.copytree("old", "work")
        with subprocess.Popen(
            command("update", "late.parquet", "--out", "work"), stdout=subprocess.DEVNULL
        ) as writer:
            while writer.poll() is None and not moment():
                time.sleep(0.001)
            writer.send_signal(signal.SIGSTOP)
            try:
                side_of("work", old, new)
                if moment is not has_committed:
                    assert "Another process" in cli.error("update", "late.parquet", "--out", "work", status=3)
            finally:
                writer.kill()
        assert laddermill.update("late.parquet", "work").matches == count
        assert_same_ladder("work", new)


def test_every_writer_leaves_while_the_lock_is_held(cli, backfill):
    with locked(Folder("new")):
        for arguments in (
            ["update", "--out", "new"],
            ["run", "late.csv", "--out", "new"],
            ["rollback", "new"],
        ):
            assert subprocess.run(command(*arguments), capture_output=True, check=False).returncode == 3
        cli("leaderboard", "new")


def test_a_reader_outlives_a_rollback(cli, backfill):
    reader = laddermill.load("new")
    cli("rollback", "new")
    assert reader.leaderboard().equals(backfill[1]["leaderboard.parquet"].to_pandas())


def test_all_that_a_commit_needs_is_synced_before_the_manifest_is_renamed(cli, backfill, monkeypatch):
    def files():
        paths = [*Path("old/_store/data").iterdir(), *Path("old/_store/staged").glob("*/*")]
        return {path.stat().st_ino for path in paths}

    synced, unsynced, fsync, rename = set(), [], os.fsync, os.replace
    before = files()

    def note_sync(descriptor):
        synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def check_rename(source, target):
        if Path(target).name == "manifest.json":
            folders = [
                Path("old/_store/data"),
                Path("old/_store/staged"),
                *Path("old/_store/staged").iterdir(),
            ]
            needed = (files() - before) | {path.stat().st_ino for path in (Path(source), *folders)}
            unsynced.append((len(needed) > 8, needed - synced))
        rename(source, target)
        # A rename makes the last sync of its folder out of date.
        synced.discard(Path(target).parent.stat().st_ino)

    monkeypatch.setattr(os, "fsync", note_sync)
    monkeypatch.setattr(os, "replace", check_rename)
    laddermill.update("late.csv", "old")
    assert unsynced == [(True, set())]


def test_no_thread_is_still_at_work_when_the_lock_is_given_up(cli, backfill, monkeypatch):
    calls, events, both_started = itertools.count(), [], threading.Barrier(2)

    def stage(*arguments):
        if (call := next(calls)) < 2:
            both_started.wait()
        if call == 0:
            raise KeyboardInterrupt
        time.sleep(0.3)
        events.append("wrote")

    monkeypatch.setattr("laddermill.store.writer.Writer.stage", stage)
    monkeypatch.setattr("laddermill.store.writer._abandon", lambda *arguments: events.append("cleaned up"))
    with working_with():
        cli("update", "--out", "new", "--set", "decay.factor=0.5", status=130)
    assert (events[0], events[-1]) == ("wrote", "cleaned up")


def test_a_network_drives_habits_are_tolerated(cli, backfill, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    Path("old/_store/data/@eaDir").mkdir()
    cli("update", "late.csv", "--out", "old")
    assert_same_ladder("old", backfill[1])
