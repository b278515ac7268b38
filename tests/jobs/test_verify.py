"""Damage is named, and what is derived is repaired."""

import shutil
from pathlib import Path

import pytest

from laddermill.jobs import publish
from support import (
    FIRST,
    WITH_IDS,
    assert_same_ladder,
    file_contents,
    published,
)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
def test_verify_names_each_damaged_file_and_repairs_what_is_derived(cli, update, damage):
    update(
        WITH_IDS + "a,2024-01-05,Ann,Bob,1,\nb,2024-02-05,Cy,Bob,1,\nc,,,,,true\nd,2024-02-06,Cy,,1,\n",
        "--set",
        "log.on_bad_rows=skip",
    )
    expected = published("out")
    for original in file_contents("out"):
        shutil.rmtree("copy", ignore_errors=True)
        path = shutil.copytree("out", Path("copy")) / original.relative_to("out")
        damage(path)
        assert path.name in cli.error("verify", "copy")
        if path.name.startswith(("segment", "roster", "voids", "rejected-", "version")):
            assert path.name in cli.error("verify", "copy", "--repair")
        else:
            cli("verify", "copy", "--repair")
            cli("verify", "copy")
            assert_same_ladder("copy", expected)


def test_verify_replays_and_does_not_only_trust_checksums(cli, update, monkeypatch):
    encode = publish.encode
    monkeypatch.setattr(publish, "encode", lambda table, version: encode(table[1:], version))
    update(FIRST)
    assert "2024-02-29.parquet differs from a full replay" in cli.error("verify", "out")


def test_an_update_publishes_deleted_files_again(cli, update):
    update(FIRST)
    expected = published("out")
    shutil.rmtree("out/snapshots")
    update(FIRST)
    assert_same_ladder("out", expected)
