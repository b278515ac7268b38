"""How many cores and how much memory this process may use. In a container, that is less than the host has."""

import contextlib
import math
import os
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def _numbers(*names: str) -> list[int]:
    """Those in these files of the container's control group. Where there is no limit, there are none."""
    with contextlib.suppress(OSError, ValueError):
        numbers = [int(word) for name in names for word in (CGROUP / name).read_text().split()]
        return numbers if min(numbers) > 0 else []
    return []


def cores() -> int:
    count = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(count, math.ceil(quota[0] / quota[1])) if quota else count


def memory_bytes() -> float:
    installed = (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    )
    return min([installed, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])
