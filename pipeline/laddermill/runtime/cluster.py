"""The runtime of a command: this machine's threads, and a Dask cluster if one is asked for."""

import contextlib
import importlib
import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from laddermill.errors import LaddermillError, UsageError
from laddermill.runtime.workers import Progress, Runtime, Workers, local_runtime, no_progress
from laddermill.text import quoted
from laddermill.version import __version__

_PATIENCE_SECONDS = 10
_LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def open_runtime(
    workers: int | None = None, scheduler: str | None = None, progress: Progress = no_progress
) -> Iterator[Runtime]:
    if workers is not None and (scheduler is not None or workers < 1):
        raise UsageError("Give either --workers, with 1 or more, or --scheduler.")
    with local_runtime(progress) as runtime:
        if workers is None and scheduler is None:
            yield runtime
        else:
            with _cluster(workers, scheduler) as remote:
                yield replace(runtime, workers=remote)


@contextlib.contextmanager
def _cluster(workers: int | None, scheduler: str | None) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError:
        raise UsageError(
            'A cluster needs Dask. Install Laddermill with its extra: pip install ".[cluster]"'
        ) from None

    with contextlib.ExitStack() as stack:
        target = scheduler or stack.enter_context(
            distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                # Scheduler and workers serve HTTP even with no dashboard, by default on all interfaces.
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(
                distributed.Client(target, timeout=_PATIENCE_SECONDS, set_as_default=False)
            )
            client.wait_for_workers(1, timeout=3 * _PATIENCE_SECONDS)
        except (OSError, ValueError, TimeoutError) as error:
            raise UsageError(
                f"Cannot use the Dask scheduler at {quoted(target)}: {error}. Check the address, and that "
                "the scheduler is running and has workers. Nothing was changed."
            ) from None
        _check_versions(client)

        def check_alive() -> None:
            try:
                client.wait_for_workers(1, timeout=3 * _PATIENCE_SECONDS)
            except (OSError, TimeoutError):
                raise LaddermillError(
                    f"The cluster has had no worker for {3 * _PATIENCE_SECONDS} seconds, and nothing was "
                    "changed. Start its workers, and run the command again."
                ) from None

        try:
            yield Workers(client.get_executor(pure=False), sum(client.nthreads().values()), True, check_alive)
        except (distributed.KilledWorker, CancelledError, distributed.comm.CommClosedError) as error:
            raise LaddermillError(f"The cluster failed, and nothing was changed: {error}") from None


def _check_versions(client: Any) -> None:
    # A nested function is sent whole, so it also runs where Laddermill is missing.
    def installed() -> str:
        try:
            return str(importlib.import_module("laddermill.version").__version__)
        except ImportError:
            return "none"

    for address, found in client.run(installed).items():
        if found != __version__:
            raise UsageError(
                f"This is Laddermill {__version__}, but the worker {address} has {found}. Install the same "
                "version on every worker. Nothing was changed."
            )
