"""Timing whole processes. Nothing heavy is imported, as a child's peak memory starts at its parent's."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
Row = tuple[str, str, str, str]


def at_most(what: str, ours: float, base: float, limit: float | None, unit: str = "s") -> Row:
    verdict = "" if limit is None else f"at most {limit:g}: {'met' if ours / base <= limit else 'MISSED'}"
    digits = 2 if unit == "s" else 0
    return what, f"{ours:,.{digits}f} / {base:,.{digits}f} {unit}", f"{ours / base:.3g}", verdict


def faster(what: str, ours: float, peer: float, target: float) -> Row:
    verdict = f"at least {target:g}: {'met' if peer / ours >= target else 'MISSED'}"
    return what, f"{peer:,.2f} / {ours:,.2f} s", f"{peer / ours:.3g}", verdict


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float = 0
    output: str = ""
    processor_seconds: float = 0


def process(*arguments: object, **environment: object) -> Measure:
    os.sync()  # So that nobody pays for what the one before left unwritten.
    start = time.perf_counter()
    command, changed = [sys.executable, *map(str, arguments)], {k: str(v) for k, v in environment.items()}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | changed) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"Failed: {arguments}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Measure(time.perf_counter() - start, megabytes, output, usage.ru_utime + usage.ru_stime)


def laddermill(*arguments: object, **environment: object) -> Measure:
    return process("-m", "laddermill", *arguments, **environment)


def contender(name: str, *arguments: object) -> Measure:
    return process(HERE / "contenders.py", name, *arguments)


def self_timed(name: str, *arguments: object, times: float = 1) -> Measure:
    return Measure(times * float(contender(name, *arguments).output))


class Bench:
    def __init__(self, folder: Path, rounds: int) -> None:
        self.folder, self._rounds = folder, rounds
        self.ladder = folder / "ladder"

    def log(self, matches: int, players: int, form: str = "plain", ending: str = ".parquet") -> Path:
        path = self.folder / f"{form}-{matches}-{players}{ending}"
        if not path.exists():
            draft = path.with_name(f"draft{ending}")
            process(HERE / "generate.py", draft, matches, players, form)
            draft.rename(path)
        return path

    def rebuild(self, log: Path, *options: object, **environment: object) -> Measure:
        shutil.rmtree(self.ladder, ignore_errors=True)
        return laddermill("run", log, "--out", self.ladder, *options, **environment)

    def in_turns(self, *contenders: Callable[[], Measure], rounds: int | None = None) -> list[Measure]:
        """Each one's median. They take turns, so that a slow spell of the machine falls on all alike."""
        results = [[measure() for measure in contenders] for _ in range(rounds or self._rounds)]
        return [
            Measure(
                statistics.median(m.seconds for m in own),
                max(m.megabytes for m in own),
                processor_seconds=statistics.median(m.processor_seconds for m in own),
            )
            for own in zip(*results, strict=True)
        ]

    def self_timed_together(self, name: str, *arguments: object) -> list[float]:
        """The median of each time that a contender prints, where one process runs both sides."""
        results = [map(float, contender(name, *arguments).output.split()) for _ in range(self._rounds)]
        return [statistics.median(own) for own in zip(*results, strict=True)]

    def files(self, below: str = "") -> dict[tuple[Path, int], int]:
        """The size of each of the ladder's files, by its path and when it was written."""
        paths = filter(Path.is_file, (self.ladder / below).rglob("*"))
        return {(path, path.stat().st_mtime_ns): path.stat().st_size for path in paths}
