"""The cache of compiled kernels can only ever cost speed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import laddermill
from support import ROOT, command, python

pytestmark = pytest.mark.slow
PACKAGE = Path(laddermill.__file__).parent
# For copies of the package only: the kernels that other tests run are optimised, as users' are.
QUICKLY = {**os.environ, "NUMBA_OPT": "0"}
ONE_DUEL = """
import gc, laddermill, pyarrow as pa
gc.disable()
from laddermill.rating.loop import _replay
log = pa.table({"date": ["2024-01-01"], "winner": ["A"], "loser": ["B"]})
print(laddermill.rate(log, system="elo").leaderboard().rating[0], sum(_replay.stats.cache_hits.values()))
"""


def test_the_loop_is_cached_and_an_edit_to_a_callee_is_noticed(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "laddermill")
    environment = {**QUICKLY, "PYTHONPATH": str(tmp_path)}
    assert python(ONE_DUEL, env=environment).split()[0] == "1516.0"
    assert python(ONE_DUEL, env=environment).split() == ["1516.0", "1"]
    seats = copy / "rating" / "seats.py"
    seats.write_text(seats.read_text().replace("return 1 / (1 + math.exp", "return 1 / (3 + math.exp"))
    assert python(ONE_DUEL, env=environment).split() == ["1524.0", "0"]


def test_an_upgrade_during_a_job_leaves_no_old_formula_behind(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "laddermill", ignore=shutil.ignore_patterns("*.nbc"))
    environment = {**QUICKLY, "PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    upgrade = f"""
import pathlib, laddermill.rating.loop
seats = pathlib.Path({str(copy / "rating" / "seats.py")!r})
seats.write_text(seats.read_text().replace("return 1 / (1 + math.exp", "return 1 / (3.0 + math.exp"))
"""
    assert python(upgrade + ONE_DUEL, env=environment).split() == ["1516.0", "0"]
    assert python(ONE_DUEL, env=environment).split() == ["1524.0", "0"]


def test_an_install_with_nowhere_to_cache_still_works(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "laddermill", ignore=shutil.ignore_patterns("__pycache__"))
    # Files stand where the cache folders would go, which stops even root.
    for folder in [copy, *filter(Path.is_dir, copy.rglob("*"))]:
        (folder / "__pycache__").touch()
    blocked = str(copy / "__pycache__")
    environment = {**QUICKLY, "PYTHONPATH": str(tmp_path), "HOME": blocked, "XDG_CACHE_HOME": blocked}
    assert python(ONE_DUEL, env=environment).split() == ["1516.0", "0"]


@pytest.mark.parametrize(
    "change",
    [
        "del caching.NullCache",
        "caching.NullCache = None",
        "del numba.core.codegen.JITCodeLibrary",
        "del compiler.CompileResult._rebuild, compiler.CompileResult._reduce",
        "compiler.CompileResult._rebuild = compiler.CompileResult._reduce = None",
    ],
)
def test_a_numba_whose_internals_differ_only_costs_speed(change):
    code = f"""
import numba, numpy as np
from numba.core import caching, compiler
numba.njit(lambda: 0)()  # numba first imports what it needs itself.
{change}
from laddermill.queries.standings import _ranks, ranks
print(*ranks(np.zeros(3, np.int32), np.array([2.0, 2, 1]), np.ones(3, bool)), len(_ranks.stats.cache_hits))
"""
    assert python(code).split() == ["1", "1", "3", "0"]


def test_init_compiles_no_system_for_a_small_log_and_a_run_always_does(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "laddermill", ignore=shutil.ignore_patterns("*.nbc"))
    environment = {**QUICKLY, "PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    init, run = ("init", ROOT / "data/sample.csv", "--to", "own.toml"), ("run", "--config", "own.toml")
    for words, compiled in ((init, 0), (run, 1)):
        subprocess.run(command(*words), env=environment, cwd=tmp_path, check=True)
        assert len(list(copy.rglob("_replay.*.nbc"))) == compiled
    assert "Of the 8 systems" in (tmp_path / "own.toml").read_text()


def test_after_compile_no_command_compiles_even_where_nothing_can_be_written(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "laddermill", ignore=shutil.ignore_patterns("*.nbc"))
    environment = {**QUICKLY, "PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = subprocess.run(
        command("compile", "--system", "kalman"), env=environment, check=True, capture_output=True
    )
    assert str(tmp_path / "laddermill") in done.stdout.decode()
    code = f"""
import os, tempfile, laddermill, pandas as pd
from numba.core import dispatcher
dispatcher._FunctionCompiler.compile = None
# Permissions do not stop root, so the install is made read-only in this way.
def refuse(event, arguments):
    is_inside = event == "open" and str(arguments[0]).startswith({str(tmp_path / "laddermill")!r})
    if is_inside and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError
__import__("sys").addaudithook(refuse)
data = {str(ROOT / "data")!r}
laddermill.run(data + "/sample.csv", "out", config={{"seasons": {{"yearly": "01-01"}}}}, system="kalman")
laddermill.update(data + "/late.csv", "out")
ladder = laddermill.load("out")
ladder.history(), ladder.diff("2024", "2025"), ladder.leaderboard(peak=True), ladder.report("page.html")
ladder.hindsight(), ladder.hindsight(static=True), ladder.predict_fixtures(data + "/fixtures.csv")
laddermill.annotate(pd.read_csv(data + "/sample.csv"), system="kalman")
print(len(laddermill.evaluate(data + "/sample.csv", systems="kalman")))
"""
    assert python(code, env=environment, cwd=tmp_path).strip() == "2"
