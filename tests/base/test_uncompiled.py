"""A kernel that Python runs gives what the compiled one gives."""

import functools
import math
import random

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.base import uncompiled
from laddermill.base.compiling import kernel
from laddermill.rating import draws, forecast, loop
from laddermill.rating.systems import SYSTEMS


def _invert(records):
    for record in records:
        record.calls += 1
        record.value = 1 / record.value


@pytest.fixture
def invert(tmp_path, monkeypatch):
    monkeypatch.setattr("laddermill.base.kernel_cache.folders", lambda: [tmp_path])
    return kernel(_invert)


def records_of(*values):
    return np.array([(0, value) for value in values], [("calls", "i8"), ("value", "f8")])


def test_a_kernel_is_left_uncompiled_only_where_allowed_and_not_on_disk(invert):
    records = records_of(2, 4)
    with uncompiled.without_compiling(True):
        invert(records)
    assert records.tolist() == [(1, 0.5), (1, 0.25)] and not invert.signatures
    invert(records)
    assert records.tolist() == [(2, 2), (2, 4)] and invert.signatures
    again = kernel(_invert)
    with uncompiled.without_compiling(True):
        again(records)
    assert again.stats.cache_hits


def test_where_python_raises_the_compiled_kernel_starts_afresh(invert):
    records = records_of(2, 0)
    with uncompiled.without_compiling(True):
        invert(records)
    assert records.tolist() == [(1, 0.5), (1, math.inf)]


def mixed_log():
    """Duels, teams and races, with ties, scores and leavers."""
    chance, rows = random.Random(1), []
    for match in range(150):
        sides, size = chance.choice([(2, 1), (2, 1), (2, 3), (3, 2), (5, 1), (35, 1)])
        scores, day = [chance.randrange(6) for _ in range(sides)], pd.Timestamp(2024, 1, 1)
        for seat, player in enumerate(chance.sample(range(40), sides * size)):
            outcome = seat // size, scores[seat // size], chance.random() < 0.03
            rows.append((match, day + pd.Timedelta(days=3 * match), f"P{player}", *outcome))
    return pd.DataFrame(rows, columns=["match_id", "date", "player", "team", "score", "disconnected"])


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_system_scores_alike_either_way(system, monkeypatch):
    config = {"unfinished": "finishers", "bombs": {"enabled": True}, "decay": {"enabled": True}}
    compiled = laddermill.evaluate(mixed_log(), systems=system, config=config)

    def in_python(function, *arguments):
        return uncompiled._run_on_copies(function, arguments)

    for module, name in ((loop, "_replay"), (forecast, "_tally"), (draws, "_fit")):
        monkeypatch.setattr(module, name, functools.partial(in_python, getattr(module, name).py_func))
    plain = laddermill.evaluate(mixed_log(), systems=system, config=config)
    assert compiled.log_loss.notna().all()
    pd.testing.assert_frame_equal(plain, compiled, rtol=1e-12, atol=0)
