"""A folder and a bucket's prefix give the same answers."""

import pytest

from laddermill.io.listing import find_files
from laddermill.io.locations import locate


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    if request.param == "disk":
        return locate(tmp_path / "logs")
    request.getfixturevalue("bucket")
    return locate("s3://lake/logs")


def test_a_file_is_replaced_whole_or_not_at_all(folder):
    def fail(sink):
        sink.write(b"half")
        raise KeyboardInterrupt

    file = folder / "a.csv"
    assert (file.exists(), file.size()) == (False, 0)
    file.write_whole(lambda sink: sink.write(b"whole"))
    with pytest.raises(KeyboardInterrupt):
        file.write_whole(fail)
    assert (file.size(), file.read_start(2), file.read_text("utf-8")) == (5, b"wh", "whole")
    assert (file.name, file.parent, folder.children()) == ("a.csv", folder, ["a.csv"])


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("", ["day9.csv", "day10.csv", "old/b.csv"]),
        ("/*.csv", ["_a.csv", "day9.csv", "day10.csv"]),
        ("/**/b.csv", ["old/b.csv"]),
        ("/_t*/*.csv", ["_temporary/b.csv"]),
        ("/o*", ["old/b.csv"]),
    ],
)
def test_a_search_skips_hidden_names_and_a_ladders_own(folder, glob, found):
    own = ["out/_store/manifest.json", "out/rejected.csv", "out/snapshots/2024-01-31.parquet"]
    for name in ["day10.csv", "day9.csv", "_a.csv", ".c.csv", "old/b.csv", "_temporary/b.csv", *own]:
        (folder / name).write_whole(lambda sink: sink.write(b"x"))
    assert [file.label for file in find_files(f"{folder}{glob}")] == [str(folder / name) for name in found]
