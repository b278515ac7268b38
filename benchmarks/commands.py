"""Time every command on each log, through the command line and through Python, against that log's rebuild.

The command line is timed as a whole process. In Python the imports are left out, and `load` is counted.
"""

import argparse
import csv
import importlib
import io
import json
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, laddermill, process

# These are methods of a `Ladder` in Python.
METHODS = ("leaderboard", "diff", "history", "predict", "forecast", "hindsight", "report", "health")


def calls(log: Path, folder: Path) -> Iterator[tuple[str, list[object], dict[str, object]]]:
    """Each command, with its arguments and options. The first builds the ladder that others ask."""
    ladder, copy, field = folder / "ladder", folder / "copy", folder / "field.csv"
    table, settings = {"to": folder / "out.parquet"}, {"to": folder / "out.toml"}
    yield "run", [log], {"out": ladder}
    leaders = laddermill("leaderboard", ladder, "--top", 8, "--format", "csv").output
    field.write_text(leaders)
    first, second, *_ = csv.DictReader(io.StringIO(leaders))
    year = int(first["as_of"][:4])
    yield "init", [log], settings
    yield "update", [log], {"out": copy}
    yield "check", [log], {}
    yield "systems", [], {}
    yield "evaluate", [log], {}
    yield "tune", [log], settings | {"trials": 20}
    yield "annotate", [log], table
    yield "compile", [], {}
    yield "leaderboard", [ladder], {}
    yield "diff", [ladder, f"{year - 1}-01-01", first["as_of"]], {}
    yield "history", [ladder, first["player"]], {}
    yield "history", [ladder], table
    yield "predict", [ladder, first["player"], second["player"]], {}
    yield "forecast", [ladder], {"bracket": field}
    yield "hindsight", [ladder], {}
    yield "report", [ladder], {"to": folder / "out.html"}
    yield "health", [ladder], {}
    yield "info", [ladder], {}
    yield "export", [ladder], table
    yield "verify", [ladder], {}
    yield "rollback", [copy], {}
    yield "forget", [copy, first["player"]], {}


def prepare(name: str, folder: Path) -> None:
    """Give each of the two ways the same start. Commands that change a ladder get a copy."""
    (folder / "out.toml").unlink(missing_ok=True)
    if name == "run":
        shutil.rmtree(folder / "ladder", ignore_errors=True)
    if name in ("update", "rollback", "forget"):
        shutil.rmtree(folder / "copy", ignore_errors=True)
        shutil.copytree(folder / "ladder", folder / "copy")
    if name == "rollback":
        laddermill("update", "--out", folder / "copy", "--set", "decay.factor=0.5")


def in_python(name: str, arguments: list[str], options: dict[str, object]) -> None:
    """Print the seconds of one call. This runs in a process of its own."""
    package = importlib.import_module("laddermill")
    for module in ("pandas", "laddermill.api.logs", "laddermill.api.keeping"):
        importlib.import_module(module)
    start = time.perf_counter()
    owner = package.load(arguments.pop(0)) if name in METHODS else package
    getattr(owner, name)(*arguments, **options)
    print(time.perf_counter() - start)


def rows(log: Path, bench: Bench, only: list[str]) -> Iterator[str]:
    rebuild = None
    for name, arguments, options in calls(log, bench.folder):
        if only and name not in ("run", *only):
            continue
        words = [word for key, value in options.items() for word in (f"--{key}", value)]
        prepare(name, bench.folder)
        whole = laddermill(name, *arguments, *words, *["--yes"] * (name == "forget"))
        prepare(name, bench.folder)
        given = json.dumps([name, arguments, options], default=str)
        call = process(__file__, "--call", given)
        seconds = whole.seconds, whole.processor_seconds, float(call.output)
        rebuild = rebuild or seconds
        cells = (f"{own:.2f} | {own / unit:.2f}" for own, unit in zip(seconds, rebuild, strict=True))
        label = " ".join([name, *(f"--{key}" for key in options if key != "out")])
        yield f"| `{label}` | {' | '.join(cells)} | {whole.megabytes:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="*", help="by default, 400 duels and a million")
    parser.add_argument("--only", nargs="+", default=[], metavar="COMMAND")
    parser.add_argument("--folder", type=Path, default=Path("scratch/bench"), help="for logs and results")
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        in_python(*given.call)
        return
    given.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.folder, rounds=1)
    # So that no command is timed while it compiles.
    laddermill("compile")
    for log in given.logs or [bench.log(400, 24, ending=".csv"), bench.log(1_000_000, 20_000)]:
        print(f"\n{log}\n\n| Command | Seconds | Rebuilds | Processor | Rebuilds | Python | Rebuilds | MB |")
        print("|---" * 8 + "|")
        for row in rows(log, bench, given.only):
            print(row, flush=True)


if __name__ == "__main__":
    main()
