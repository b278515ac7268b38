"""File systems and operating systems that differ from this one."""

import errno
import gc
import io
import os
import sys

import pytest

from laddermill.base.disk import replace_with, sync_folder, write_synced
from laddermill.io.listing import standard_input
from support import FIRST

fcntl = pytest.importorskip("fcntl")


def failing(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP])
def test_a_file_system_without_locks_is_named(cli, write, monkeypatch, number):
    cli("run", write("log.csv", FIRST), "--out", "out")
    monkeypatch.setattr(fcntl, "flock", failing(number))
    message = cli.error("update", "--out", "out")
    assert "has no locks" in message and "Another process" not in message
    cli("leaderboard", "out")


def test_macos_is_asked_to_empty_the_drives_cache(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda file, what: asked.append((os.fstat(file).st_ino, what)))
    write_synced(tmp_path / "a", [b"1"]), replace_with(tmp_path / "b", b"2"), sync_folder(tmp_path)
    assert asked == [((tmp_path / name).stat().st_ino, 51) for name in ("a", "b", ".")]

    monkeypatch.setattr(fcntl, "fcntl", failing(errno.ENOTSUP))
    replace_with(tmp_path / "b", b"3")
    monkeypatch.setattr(fcntl, "fcntl", failing(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        replace_with(tmp_path / "b", b"4")
    assert (tmp_path / "b").read_bytes() == b"3"


def test_standard_input_is_closed_before_it_is_read_and_deleted_afterwards(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n")))
    file = standard_input()
    path = file.content
    assert file.temporary.closed and (path.read_bytes(), file.size) == (b"a,b\n", 4)
    del file
    gc.collect()
    assert not path.exists()
