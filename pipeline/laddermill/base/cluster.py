"""The runtime of a command: this machine's threads, and a Dask cluster if one is asked for."""

import contextlib
import functools
import hashlib
import importlib
import io
import logging
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from laddermill.base.errors import LaddermillError, UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import (
    THREADS_VARIABLE,
    Item,
    Progress,
    Result,
    Runtime,
    Workers,
    delaying_ctrl_c,
    local_runtime,
    no_progress,
    waits,
)
from laddermill.version import __version__

_PATIENCE_SECONDS = 10
_LOOPBACK = "127.0.0.1"
# Elsewhere, the system's own libraries are not safe to fork.
_FORKS = sys.platform == "linux"
_LOCAL_SETTINGS = {
    "distributed.worker.multiprocessing-method": "forkserver" if _FORKS else "spawn",
    # These feed a dashboard, and there is none.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


@contextlib.contextmanager
def open_runtime(
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    preload: Sequence[str] = (),
) -> Iterator[Runtime]:
    """`preload` names the modules that a worker imports first, if it is started here."""
    if workers is not None and (scheduler is not None or workers < 1):
        raise UsageError("Give either --workers, with 1 or more, or --scheduler.")
    with local_runtime(progress) as runtime:
        if workers is None and scheduler is None:
            yield runtime
        else:
            if workers and _FORKS:
                start_fork_server(preload)
            with _quiet_dask(), _client(workers, scheduler, preload) as client:
                yield replace(runtime, workers=_Cluster(client))


def start_fork_server(preload: Sequence[str]) -> None:
    """The server imports these modules once for all workers, while this process imports Dask."""
    multiprocessing.set_forkserver_preload(list(preload))
    # Ctrl-C must not reach the server before it can ignore it. Starting the tracker would unblock it again.
    multiprocessing.resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask would log a page of tracebacks for each failure that we explain in a sentence."""
    try:
        importlib.import_module("distributed")
    except ImportError:
        raise UsageError(
            'A cluster needs Dask. Install Laddermill with its extra: pip install ".[cluster]"'
        ) from None
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado.application")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


@contextlib.contextmanager
def _client(workers: int | None, scheduler: str | None, preload: Sequence[str]) -> Iterator[Any]:
    import distributed

    with contextlib.ExitStack() as stack:
        # A cluster that is only half started cannot be closed.
        with delaying_ctrl_c():
            target = scheduler or stack.enter_context(_local_cluster(workers, preload))
        try:
            client = distributed.Client(
                target, timeout=_PATIENCE_SECONDS, set_as_default=False, direct_to_workers=not scheduler
            )
            stack.callback(_close, client)
            client.wait_for_workers(1, timeout=3 * _PATIENCE_SECONDS)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot use the Dask scheduler at {quoted(target)}: {error}. Check the address, and that "
                "the scheduler is running and has workers. Nothing was changed."
            ) from None
        yield client


@contextlib.contextmanager
def _local_cluster(workers: int | None, preload: Sequence[str]) -> Iterator[Any]:
    import dask
    import distributed

    with (
        dask.config.set(_LOCAL_SETTINGS),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            env={THREADS_VARIABLE: "1"},
            preload=list(preload),
            host=_LOOPBACK,
            # Scheduler and workers serve HTTP even with no dashboard, by default on all interfaces.
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _close(client: Any) -> None:
    # By now the command has its outcome, which a scheduler that is gone must not change.
    with contextlib.suppress(Exception, CancelledError):
        client.close(timeout=_PATIENCE_SECONDS / 5)


@functools.cache
def _source_version() -> str:
    """The release and a digest of its files. It is cached, as a worker keeps the modules it has imported."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    return f"Laddermill {__version__} (code {digest[:8]})"


def _checked(name: str) -> Callable[[str, bytes], Any]:
    # A nested function is sent whole, so it also runs where Laddermill is missing. Its task stays bytes
    # until the check has passed, so the scheduler needs neither Laddermill nor the files.
    def run(expected: str, task: bytes) -> Any:
        from pickle import loads

        from distributed import get_worker

        try:
            found = _source_version()
        except ImportError:
            found = "no Laddermill, or an older one"
        if found != expected:
            worker = get_worker()
            raise ImportError(
                f"This is {expected}, but the worker {worker.address} has {found}.", name="source"
            )
        return loads(task)()

    run.__name__ = name  # For Dask's dashboard.
    return run


def _packed(task: Callable[[Item], Result], item: Item) -> bytes:
    """Pickle a task, and note the access that this process has to each path in it."""
    import cloudpickle

    rights: dict[Path, int] = {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Path):
                wanted = (os.R_OK | os.W_OK) if value.is_dir() else os.R_OK
                if os.access(value, wanted):
                    rights[value] = wanted
            return super().reducer_override(value)

    call = io.BytesIO()
    Pickler(call).dump(functools.partial(task, item))
    return pickle.dumps(functools.partial(_on_worker, call.getvalue(), rights))


def _on_worker(call: bytes, rights: dict[Path, int]) -> Any:
    from distributed import get_worker

    try:
        return pickle.loads(call)()
    except Exception:
        # The task's own error would blame the file or the ladder, which are sound.
        for path, wanted in rights.items():
            if not os.access(path, wanted):
                lack = "write to" if os.access(path, os.R_OK) else "see"
                raise UsageError(
                    f"The worker {get_worker().address} cannot {lack} {path}. Every worker needs the logs "
                    "and the output's folder under the same paths as this command, and with the same "
                    "rights. Share them, or leave out --scheduler. Nothing was changed."
                ) from None
        raise


class _Cluster(Workers):
    remote = True

    def __init__(self, client: Any) -> None:
        super().__init__(client.get_executor(pure=False), 0)
        self._client, self._address = client, client.scheduler.address

    @property
    def count(self) -> int:
        """Asked anew each time, since workers may join and leave."""
        return max(self._threads(), 1)

    def _threads(self) -> int:
        client = self._client
        try:
            return int(
                sum(client.sync(client.scheduler.ncores, callback_timeout=3 * _PATIENCE_SECONDS).values())
            )
        except (OSError, CancelledError, AttributeError, RuntimeError):
            raise self._lost() from None

    def _lost(self) -> LaddermillError:
        return LaddermillError(
            f"Lost the Dask scheduler at {self._address}, and nothing was changed. Run the command again "
            "when the scheduler is back, or without it."
        )

    def _submit(self, task: Callable[[Item], Result], item: Item) -> Future[Result]:
        from distributed.client import ClosedClientError

        name = getattr(task, "func", task).__name__
        try:
            return self.executor.submit(_checked(name), _source_version(), _packed(task, item))
        except (ClosedClientError, OSError):
            raise self._lost() from None

    def _result(self, future: Future[Result], given_up: threading.Event | None = None) -> Result:
        from distributed import KilledWorker

        last_seen = time.monotonic()
        for _ in waits(future, given_up):
            if self._threads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > 3 * _PATIENCE_SECONDS:
                raise LaddermillError(
                    f"The cluster has had no worker for {3 * _PATIENCE_SECONDS} seconds, and nothing was "
                    "changed. Start its workers, and run the command again."
                )
        try:
            return future.result()
        except CancelledError:
            raise self._lost() from None
        except KilledWorker:
            raise LaddermillError(
                "Each worker that took one of the tasks died, perhaps for lack of memory. Nothing was "
                "changed."
            ) from None
        except ImportError as error:
            if error.name != "source":
                raise
            raise UsageError(
                f"{error} Install the same on every worker, and restart them. Nothing was changed."
            ) from None
