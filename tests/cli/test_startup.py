"""What is imported when."""

from laddermill.cli import main
from support import SAMPLE, python


def imported_by(*arguments):
    call = f"main({list(map(str, arguments))}, standalone_mode=False)"
    code = f"import sys; from laddermill.cli import main; {call}; print(*sys.modules)"
    return set(python(code).splitlines()[-1].split())


def test_heavy_libraries_are_imported_only_when_needed(tmp_path):
    assert not {"numba", "pandas", "pyarrow", "numpy"} & (
        imported_by("--help") | imported_by("run", "--help")
    )
    modules = imported_by("run", SAMPLE, "--out", tmp_path)
    assert "numba" in modules and not {"dask", "distributed", "pandas", "jinja2"} & modules
    assert not {"laddermill.configure", "laddermill.queries.tuning"} & modules
    for name in ("info", "leaderboard"):
        assert not {"pandas", "jinja2", "laddermill.jobs"} & imported_by(name, tmp_path)


def test_each_command_has_its_own_help(cli):
    for name, command in main.commands.items():
        assert command.callback.__doc__.splitlines()[0] in cli(name, "--help").stdout


def test_a_pyarrow_that_insists_on_pandas_only_costs_speed(tmp_path):
    code = f"""
import sys, pyarrow
plain = pyarrow.array
def insisting(*arguments, **options):
    import pandas
    return plain(*arguments, **options)
pyarrow.array = insisting
from laddermill.cli import main
from laddermill.api import startup
startup._keep_pandas_out()
main(["run", {str(SAMPLE)!r}, "--out", {str(tmp_path)!r}], standalone_mode=False)
print("pandas" in sys.modules)
"""
    assert python(code).endswith("True\n") and (tmp_path / "leaderboard.parquet").exists()
