"""What a stage is handed to work with: workers, scratch space, batch sizes and a progress display."""

import contextlib
import math
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from laddermill.base.errors import UsageError
from laddermill.base.limits import Sizes

CGROUP = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for the process's control group and each one above it that sets a limit.

    The controller is "" for version 2 of control groups, which has one tree for all.
    """
    own = PurePosixPath("/")
    with contextlib.suppress(OSError, ValueError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = PurePosixPath(path)
    # A container may see its own group as the root, under a path that is the host's.
    for group in (own, *own.parents):
        with contextlib.suppress(OSError, ValueError):
            folder = CGROUP / controller / group.relative_to("/")
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _cores() -> int:
    count = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([count, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_bytes() -> float:
    installed = (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    )
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([installed, *(limit for (limit,) in limits)])


Item = TypeVar("Item")
Result = TypeVar("Result")

Advance = Callable[[int], None]
# Opens a stage, given its name, its amount of work and the unit of that.
Progress = Callable[[str, int, str], AbstractContextManager[Advance]]

THREADS_VARIABLE = "LADDERMILL_THREADS"
# Each thread holds a batch or a snapshot, and past this many the sequential replay is the limit anyway.
_MOST_THREADS = 16
# How long to wait for an abandoned reader's last item, which may be writing to the scratch folder.
_LAST_ITEM_SECONDS = 30.0


def ignore(amount: int) -> None:
    """An `Advance` that shows nothing."""


def no_progress(name: str, total: int, unit: str) -> AbstractContextManager[Advance]:
    return contextlib.nullcontext(ignore)


@contextlib.contextmanager
def delaying_ctrl_c() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, for a short step that would answer it with a traceback."""
    heard: list[int] = []
    with contextlib.ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(signal.getsignal(signal.SIGINT)):
            before = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
            stack.callback(signal.signal, signal.SIGINT, before)
        yield
    if heard:
        signal.raise_signal(signal.SIGINT)


def waits(future: Future[Any], given_up: threading.Event | None) -> Iterator[None]:
    """Yields each second until the future is done. On Windows, one long wait would not hear Ctrl-C."""
    while not wait([future], timeout=1).done:
        if given_up and given_up.is_set():
            raise CancelledError
        yield


class Workers:
    """Threads, or in a subclass a cluster. A cluster's tasks must pickle, and be safe to run twice."""

    # For this package alone. A stage does not ask what its workers are.
    remote = False

    def __init__(self, executor: Executor, count: int) -> None:
        self.executor, self._count = executor, count
        self._unfinished: set[Future[Any]] = set()

    @property
    def count(self) -> int:
        return self._count

    @property
    def spare(self) -> int:
        """How many can work while the calling thread is busy. Threads share their cores with it."""
        return self.count if self.remote else self.count - 1

    def split_progress(self, advance: Advance) -> tuple[Advance, Advance]:
        """What a task calls as it goes, and what the caller calls for each result. Only one counts."""
        return (ignore, advance) if self.remote else (advance, ignore)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        """Results in order. Items are drawn only a little ahead of them, which bounds memory."""
        # A cluster's worker should have its next task at hand, and its results are small.
        ahead = self.count * (2 if self.remote else 1)
        if ahead == 1:
            yield from map(task, items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self._submit(task, item))
                if len(pending) > ahead:
                    yield self._result(pending.popleft())
            while pending:
                yield self._result(pending.popleft())
        finally:
            for future in pending:
                future.cancel()

    def call(self, task: Callable[[Item], Result], item: Item, given_up: threading.Event) -> Result:
        """Run one task and wait for it. Ctrl-C reaches only the main thread, so `given_up` ends the wait."""
        return self._result(self._submit(task, item), given_up)

    def _submit(self, task: Callable[[Item], Result], item: Item) -> Future[Result]:
        future = self.executor.submit(task, item)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _result(self, future: Future[Result], given_up: threading.Event | None = None) -> Result:
        for _ in waits(future, given_up):
            pass
        return future.result()

    @contextlib.contextmanager
    def confined(self) -> Iterator[None]:
        """No task outlives this block, however it ends. So none writes after a ladder's lock is gone."""
        try:
            yield
        finally:
            wait([future for future in self._unfinished.copy() if not future.cancel()])


@dataclass(frozen=True)
class Runtime:
    threads: Workers
    # For files, pools, snapshots and trials: the cluster if there is one, and otherwise the same threads.
    workers: Workers
    sizes: Sizes
    progress: Progress

    def map_then(
        self,
        workers: Workers,
        task: Callable[[Item], Any],
        then: Callable[[Any], Result],
        items: Iterable[Item],
    ) -> list[Result]:
        """Run `task` on the workers, and `then` on each of its results in this process."""
        if not workers.remote:
            # In one step, so that no result waits in memory.
            return list(workers.map(lambda item: then(task(item)), items))
        with contextlib.closing(workers.map(task, items)) as results:
            return list(self.threads.map(then, results))

    @contextlib.contextmanager
    def stage(self, name: str, total: int, unit: str) -> Iterator[Advance]:
        """Tasks that report to a stage stop at their next report once it is left, as on Ctrl-C."""
        left = threading.Event()
        with self.progress(name, total, unit) as show:

            def advance(amount: int) -> None:
                if left.is_set():
                    raise CancelledError
                show(amount)

            try:
                yield advance
            finally:
                left.set()


def thread_count() -> int:
    asked = os.environ.get(THREADS_VARIABLE)
    if not asked:
        return min(_cores(), _MOST_THREADS)
    if not asked.isdecimal() or int(asked) < 1:
        raise UsageError(f"{THREADS_VARIABLE} must be a whole number from 1 up.")
    return int(asked)


@contextlib.contextmanager
def local_runtime(progress: Progress = no_progress) -> Iterator[Runtime]:
    count = thread_count()
    # `map` draws one item ahead. A spare thread starts on it while another waits for the disk to sync.
    with ThreadPoolExecutor(count + (count > 1)) as executor:
        workers = Workers(executor, count)
        yield Runtime(workers, workers, Sizes(), progress)


def read_ahead(items: Iterable[Item], depth: int = 2) -> Iterator[Item]:
    """Produce items, none of them None, on a thread of their own while the caller uses earlier ones."""
    if thread_count() == 1:
        yield from items
    else:
        with running_ahead(items, depth) as results:
            yield from results


@contextlib.contextmanager
def running_ahead(items: Iterable[Item], depth: int = 2) -> Iterator[Iterator[Item]]:
    """A `read_ahead` that starts at once, and has its own thread even if only one is allowed."""
    iterator, thread = iter(items), ThreadPoolExecutor(1)
    producer = thread.submit(threading.get_ident).result()
    pending = deque(thread.submit(next, iterator, None) for _ in range(depth))

    def results() -> Iterator[Item]:
        while (item := pending[0].result()) is not None:
            pending.popleft()
            pending.append(thread.submit(next, iterator, None))
            yield item

    timeout = None
    try:
        yield results()
    except GeneratorExit:
        # The garbage collector gets here for an abandoned reader, on any thread and under any lock.
        # Joining the thread, or waiting for its item with no limit, could then hang for ever.
        timeout = 0 if threading.get_ident() == producer else _LAST_ITEM_SECONDS
        raise
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
        wait([future for future in pending if not future.cancelled()], timeout)
