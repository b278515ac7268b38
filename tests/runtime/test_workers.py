"""Readers that are given up before their end."""

import os
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

import laddermill
from laddermill.api import logs
from laddermill.runtime.workers import THREADS_VARIABLE, read_ahead

# The collector may run at any allocation, so also while a lock is held that the reader's thread needs.
_COLLECTED_UNDER_A_LOCK = """
import gc, threading
from laddermill.runtime import workers

workers._LAST_ITEM_SECONDS = 0.1
lock, is_busy = {lock}, threading.Event()

def items():
    yield 1
    is_busy.set()
    is_held.wait()
    with lock:
        pass
    yield 2

is_held = threading.Event()
gc.disable()
cycle = [workers.read_ahead(items())]
cycle.append(cycle)
next(cycle[0])
is_busy.wait()
del cycle
with lock:
    is_held.set()
    gc.collect()
print("collected")
"""


@pytest.mark.parametrize("lock", ["threading.Lock()", "threading._active_limbo_lock"])
def test_collecting_an_abandoned_reader_does_not_hang(lock):
    done = subprocess.run(
        [sys.executable, "-c", _COLLECTED_UNDER_A_LOCK.format(lock=lock)],
        env={**os.environ, THREADS_VARIABLE: "2"},
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert (done.stdout, done.stderr) == ("collected\n", "")


def test_closing_a_reader_finishes_the_item_in_hand_and_starts_no_other(monkeypatch):
    monkeypatch.setenv(THREADS_VARIABLE, "2")
    is_busy, made = threading.Event(), []

    def items():
        yield 0
        is_busy.set()
        for number in range(1, 9):
            time.sleep(0.5)
            made.append(number)
            yield number

    reader = read_ahead(items())
    assert next(reader) == 0
    is_busy.wait()
    reader.close()
    assert made == [1]


def test_annotate_leaves_no_scratch_folder_when_its_output_fails(monkeypatch, tmp_path):
    def fail(tables, to):
        next(tables)
        raise OSError("No space left on device")

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(logs, "frame_unless_saved", fail)
    log = pd.DataFrame({"date": ["2024-01-01"], "winner": ["Ada"], "loser": ["Bo"]})
    # The error is kept, as a notebook keeps it, and with it every frame that it passed through.
    with pytest.raises(Exception, match="No space left") as kept:
        laddermill.annotate(log)
    assert kept.value.__traceback__
    assert not list(tmp_path.iterdir())
