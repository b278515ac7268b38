"""The compiled cache, what is imported when, and the direction of imports."""

import ast
import os
import shutil
from pathlib import Path

import laddermill
from laddermill.cli import main
from support import SAMPLE, python

PACKAGE = Path(laddermill.__file__).parent
# A module imports only from its own line and those below it. docs/architecture.md shows the same order.
LAYERS = [
    "__main__ __init__",
    "cli",
    "api",
    "jobs ladder",
    "report",
    "analysis",
    "store",
    "ingest",
    "rating",
    "matches roster periods tables spool workshop",
    "settings hashing compiled arrays limits text errors version",
]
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


def imported_by(*arguments):
    call = f"main({list(map(str, arguments))}, standalone_mode=False)"
    code = f"import sys; from laddermill.cli import main; {call}; print(*sys.modules)"
    return set(python(code).splitlines()[-1].split())


def test_heavy_libraries_are_imported_only_when_needed(tmp_path):
    assert not {"numba", "pandas", "pyarrow", "numpy"} & (
        imported_by("--help") | imported_by("run", "--help")
    )
    modules = imported_by("run", SAMPLE, "--out", tmp_path)
    assert "numba" in modules and not {"dask", "distributed", "pandas"} & modules


def test_each_command_has_its_own_help(cli):
    for name, command in main.commands.items():
        assert command.callback.__doc__.splitlines()[0] in cli(name, "--help").stdout


def test_imports_point_one_way():
    depth = {name: number for number, line in enumerate(LAYERS) for name in line.split()}
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("laddermill"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert depth[name] >= depth[own], f"{path} imports {name}"


def test_the_public_names():
    assert all(getattr(laddermill, name) for name in laddermill.__all__)
    methods = {name for name in vars(laddermill.Ladder) if not name.startswith("_")}
    assert methods == {"as_of", "leaderboard", "snapshots", "history", "diff", "predict", "report"}
