"""A container's limits."""

import os

import pytest

from laddermill.base import workers
from laddermill.base.workers import thread_count


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 12),
        ({"cpu.max": "max 100000\n"}, 12),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 12),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        # A service under systemd, or a container that shares the host's tree. The tightest limit counts.
        ({"own": "0::/a/b\n", "a/b/cpu.max": "200000 100000\n"}, 2),
        ({"own": "0::/a/b\n", "a/b/cpu.max": "max 100000\n", "a/cpu.max": "400000 100000\n"}, 4),
        ({"own": "0::/a/b\n", "a/b/cpu.max": "900000 100000\n", "cpu.max": "500000 100000\n"}, 5),
        ({"own": "0::/a/b\n", "a/c/cpu.max": "200000 100000\n"}, 12),
        ({"own": "0::/of/the/host\n", "cpu.max": "300000 100000\n"}, 3),
        (
            {
                "own": "5:cpuset:/x\n4:cpu,cpuacct:/a\n0::/y\n",
                "cpu/a/cpu.cfs_quota_us": "150000\n",
                "cpu/a/cpu.cfs_period_us": "100000\n",
            },
            2,
        ),
    ],
)
def test_threads_follow_the_cpu_quota(monkeypatch, tmp_path, write, files, threads):
    for name, text in files.items():
        write(name, text)
    monkeypatch.setattr(workers, "CGROUP", tmp_path)
    monkeypatch.setattr(workers, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.delenv("LADDERMILL_THREADS", raising=False)
    assert thread_count() == threads
