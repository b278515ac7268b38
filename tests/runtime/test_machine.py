"""A container's limits."""

import os

import pytest

from laddermill.runtime import machine
from laddermill.runtime.workers import thread_count


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 12),
        ({"cpu.max": "max 100000\n"}, 12),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 12),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_threads_follow_the_cpu_quota(monkeypatch, tmp_path, write, files, threads):
    for name, text in files.items():
        write(name, text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.delenv("LADDERMILL_THREADS", raising=False)
    assert thread_count() == threads
