"""A kernel's file is named by all that is compiled into it, and by nothing else."""

import os
import sys
import types

import pytest

from laddermill.base import kernel_cache
from support import python

CONSTANTS = """
import enum
import numpy as np
STEP, TABLE = 1, np.zeros(2000)
class Kind(enum.IntEnum):
    WIN = 1
def unrelated():
    return 1
"""
KERNEL = """
from typing import NamedTuple
import constants
from constants import Kind, TABLE
from laddermill.base.compiling import compile_method, inlined, kernel

BONUS = 10

class Rule(NamedTuple):
    k: float = 2.0
    def scaled_for_test(self, x):
        return self.k * x + BONUS

compile_method(Rule.scaled_for_test)

@inlined
def helper(x, extra=100):
    return x + constants.STEP + TABLE[1000] + Kind.WIN.value + extra

@kernel
def total(rule, x):
    return rule.scaled_for_test(helper(x))
"""


@pytest.mark.parametrize(
    ("old", "new", "expected", "hits"),
    [
        ("STEP, TABLE = 1", "STEP, TABLE = 2", 216, 0),
        ("np.zeros(2000)", "1.0 * (np.arange(2000) == 1000)", 216, 0),
        ("WIN = 1", "WIN = 2", 216, 0),
        ("extra=100", "extra=101", 216, 0),
        ("x + constants", "x - constants", 210, 0),
        ("BONUS = 10", "BONUS = 11", 215, 0),
        ("return 1", "return 2", 214, 1),
        ("@inlined", "# A comment.\n@inlined", 214, 1),
    ],
)
def test_a_kernel_is_compiled_again_only_if_its_code_changed(tmp_path, monkeypatch, old, new, expected, hits):
    def result(sources):
        for name, source in sources.items():
            module = types.ModuleType(name)
            monkeypatch.setitem(sys.modules, name, module)
            exec(source, vars(module))
        return module.total(module.Rule(), 0.0), len(module.total.stats.cache_hits)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    sources = {"constants": CONSTANTS, "kernels": KERNEL}
    assert result(sources) == (214, 0)
    assert result({name: source.replace(old, new) for name, source in sources.items()}) == (expected, hits)


def test_every_kernel_and_system_has_the_same_digest_in_each_process():
    code = """
import importlib, pathlib, numba, laddermill
from laddermill.rating.systems import SYSTEMS
from laddermill.base.kernel_cache import code_digest
package = pathlib.Path(laddermill.__file__).parent
for path in sorted(package.rglob("*.py")):
    if "@kernel" in path.read_text():
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for value in vars(importlib.import_module(name)).values():
            if isinstance(value, numba.core.dispatcher.Dispatcher):
                print(value.__name__, code_digest(value))
for name, system in SYSTEMS.items():
    print(name, code_digest(system.formulas))
"""
    first, second = (python(code, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second and "_replay " in first


@pytest.mark.parametrize("variable", [None, "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"])
def test_no_kernel_is_loaded_from_the_working_folder(tmp_path, monkeypatch, variable):
    def no_such_user(number):
        raise KeyError(number)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "~" / ".cache").mkdir(parents=True)
    monkeypatch.setattr("pwd.getpwuid", no_such_user)
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    if variable:
        monkeypatch.setenv(variable, "cache")
    assert [folder.name for folder in kernel_cache.folders()] == ["__pycache__"]
