"""The cache of compiled kernels can only ever cost speed."""

import os
import shutil
from pathlib import Path

import pytest

import laddermill
from support import python

PACKAGE = Path(laddermill.__file__).parent
ONE_DUEL = """
import laddermill, pyarrow as pa
from laddermill.rating.loop import _replay
log = pa.table({"date": ["2024-01-01"], "winner": ["A"], "loser": ["B"]})
print(laddermill.rate(log, system="elo").leaderboard().rating[0], sum(_replay.stats.cache_hits.values()))
"""


def test_the_loop_is_cached_and_an_edit_to_a_callee_is_noticed(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "laddermill")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert python(ONE_DUEL, env=environment).split()[0] == "1516.0"
    assert python(ONE_DUEL, env=environment).split() == ["1516.0", "1"]
    seats = copy / "rating" / "seats.py"
    seats.write_text(seats.read_text().replace("return 1 / (1 + math.exp", "return 1 / (3 + math.exp"))
    assert python(ONE_DUEL, env=environment).split() == ["1524.0", "0"]


def test_an_install_with_nowhere_to_cache_still_works(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "laddermill", ignore=shutil.ignore_patterns("__pycache__"))
    # Files stand where the cache folders would go, which stops even root.
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        (folder / "__pycache__").touch()
    blocked = str(copy / "__pycache__")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "HOME": blocked, "XDG_CACHE_HOME": blocked}
    assert python(ONE_DUEL, env=environment).split() == ["1516.0", "0"]


@pytest.mark.parametrize(
    "change",
    [
        "del caching.FunctionCache",
        "caching.FunctionCache.__init__ = lambda self, function, new_argument: None",
        "del caching.CompileResultCacheImpl.rebuild, caching.CompileResultCacheImpl.reduce",
        "caching.CompileResultCacheImpl.rebuild = caching.CompileResultCacheImpl.reduce = None",
    ],
)
def test_a_numba_whose_internals_differ_only_costs_speed(change):
    code = f"""
import numba, numpy as np
from numba.core import caching
numba.njit(lambda: 0)()  # numba first imports what it needs itself.
{change}
from laddermill.rating.ranking import _ranks, ranks
print(*ranks(np.zeros(3, np.int32), np.array([2.0, 2, 1]), np.ones(3, bool)), len(_ranks.stats.cache_hits))
"""
    assert python(code).split() == ["1", "1", "3", "0"]
