"""`compile`: every kernel, compiled ahead of time by running the commands on made-up logs."""

import contextlib
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from laddermill.base.errors import StoreError
from laddermill.base.workers import Runtime, no_progress
from laddermill.jobs.job import Request
from laddermill.jobs.tuning import evaluate
from laddermill.jobs.update import update
from laddermill.queries.health import health
from laddermill.queries.hindsight import Question, hindsight
from laddermill.queries.history import history
from laddermill.queries.predict import predict
from laddermill.queries.scoring import HINDSIGHT
from laddermill.rating.systems import all_systems, find_system
from laddermill.replay.view import LadderView
from laddermill.store.folder import Folder

_LOGS = {
    "duels.csv": "id,date,player_a,player_b,result\n1,2024-01-01,A,B,1\n2,2024-02-01,B,C,0.5\n",
    "teams.csv": "id,date,player,rank\nx,2024-01-02,A,1\nx,2024-01-02,B,2\nx,2024-01-02,C,3\n",
    "games.pgn": '[White "A"]\n[Black "C"]\n[Date "2024.01.03"]\n[Result "1-0"]\n\n1. e4 1-0\n',
    "corrections.csv": "id,date,player_a,player_b,result\n1,2024-01-01,A,B,0\n",
}


def compile_kernels(names: Sequence[str], runtime: Runtime) -> Path:
    """Compile for these systems, or else for all. Returns the folder that the kernels are kept in."""
    systems = [find_system(name) for name in names or all_systems()]
    variants = [{"system": system.name} for system in systems]
    variants += [{"system": system.name, "rating.period": "month"} for system in systems if system.by_period]
    quiet = replace(runtime, progress=no_progress)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        logs = [Path(scratch, name) for name in _LOGS]
        for path in logs:
            path.write_text(_LOGS[path.name])
        with runtime.stage("Compiling", len(variants), "systems") as advance:
            for number, overrides in enumerate(variants):
                folder = Folder(Path(scratch, str(number)))
                update(Request(logs[:-1], overrides=overrides), folder, quiet, "run")
                update(Request(logs[-1]), folder, quiet)
                view = LadderView(folder.open())
                predict(view, "A", "B", None, None, False)
                evaluate(
                    Request(logs, overrides=overrides),
                    [overrides["system"], HINDSIGHT],
                    None,
                    None,
                    True,
                    quiet,
                )
                list(history(view, "A", None, None, None))
                health(view, "month", None, None, None)
                list(hindsight(view, Question(peak=True), quiet))
                advance(1)
    return _home()


def _home() -> Path:
    with contextlib.suppress(Exception):  # With a numba whose internals differ, there is no cache.
        from laddermill.base.kernel_cache import folders

        return next(folder for folder in folders() if any(folder.glob("*.nbc")))
    raise StoreError(
        "The compiled code could not be kept. Set NUMBA_CACHE_DIR to the absolute path of a folder that can "
        "be written."
    )
