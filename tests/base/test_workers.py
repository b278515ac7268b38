"""Readers that are given up before their end."""

import contextlib
import os
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

import laddermill
from laddermill.api import PROGRESS, tables
from laddermill.base.workers import THREADS_VARIABLE, read_ahead
from laddermill.jobs import publish

# A reader is left in a cycle while its thread is in `second_item`.
_ABANDONING = """
import gc, threading
from laddermill.base import workers

is_busy, may_go, is_done = threading.Event(), threading.Event(), threading.Event()
lock = threading.Lock()

def items():
    yield 1
    is_busy.set()
    may_go.wait()
    second_item()
    is_done.set()

gc.disable()
cycle = [workers.read_ahead(items())]
cycle.append(cycle)
next(cycle[0])
is_busy.wait()
del cycle
"""
_COLLECTING = {
    "under a lock that the item needs": """
workers._LAST_ITEM_SECONDS = 0.1
second_item = lock.acquire
with lock:
    may_go.set()
    gc.collect()
""",
    # Before Python 3.13, a thread holds this lock as it starts, and joining another needs it.
    "while another thread starts": """
second_item = int
may_go.set()
is_done.wait()
with getattr(threading, "_shutdown_locks_lock", lock):
    gc.collect()
""",
    "on the reader's own thread": """
workers._LAST_ITEM_SECONDS = 3600
second_item = gc.collect
may_go.set()
""",
}


@pytest.mark.parametrize("when", _COLLECTING)
def test_collecting_an_abandoned_reader_does_not_hang(when):
    done = subprocess.run(
        [sys.executable, "-c", _ABANDONING + _COLLECTING[when] + "print(is_done.wait())"],
        env={**os.environ, THREADS_VARIABLE: "2"},
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_closing_a_reader_waits_for_the_item_in_hand(monkeypatch):
    monkeypatch.setenv(THREADS_VARIABLE, "2")
    is_busy, made = threading.Event(), []

    def items():
        yield 0
        is_busy.set()
        time.sleep(0.3)
        made.append(1)
        yield 1

    reader = read_ahead(items())
    assert next(reader) == 0
    is_busy.wait()
    reader.close()
    assert made == [1]


def test_annotate_leaves_no_scratch_folder_when_its_output_fails(monkeypatch, tmp_path):
    def fail(parts, to):
        next(parts)
        raise OSError("No space left on device")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(tables, "save_tables", fail)
    log = pd.DataFrame({"date": ["2024-01-01"], "winner": ["Ada"], "loser": ["Bo"]})
    # The error is kept, as a notebook keeps it, and with it every frame that it passed through.
    with pytest.raises(Exception, match="No space left") as kept:
        laddermill.annotate(log, tmp_path / "rows.csv")
    assert kept.value.__traceback__
    assert not list(tmp_path.iterdir())


def test_a_run_that_fails_to_save_stops_its_replay(monkeypatch, tmp_path):
    open_stages = []

    @contextlib.contextmanager
    def progress(name, total, unit):
        open_stages.append(name)
        try:
            yield lambda amount: None
        finally:
            open_stages.remove(name)

    def fail(*given, **named):
        assert "Rating" in open_stages
        raise MemoryError

    monkeypatch.setattr(publish, "encode", fail)
    days = pd.date_range("2020-01-01", periods=48, freq="MS")
    log = pd.DataFrame({"date": days, "winner": "Ada", "loser": "Bo"})
    token = PROGRESS.set(progress)
    try:
        with pytest.raises(MemoryError) as kept:
            laddermill.run(log, tmp_path / "ladder")
    finally:
        PROGRESS.reset(token)
    assert kept.value.__traceback__
    assert open_stages == []
