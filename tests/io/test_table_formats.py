"""Delta, Hudi and Iceberg tables are refused, however they are laid out and named."""

import io

import pandas as pd
import pytest

ROWS = "date,winner,loser\n2024-01-05,Ann,Bob\n"
# What it is, the file that marks it, and one of its data files.
TABLES = [
    ("a Delta", "_delta_log/00000000000000000000.json", "part-0.parquet"),
    ("a Delta", "_delta_log/00000000000000000000.json", "3f/part-0.snappy.parquet"),
    ("a Delta", "_delta_log/_commits/1.json", "day=1/20240105_0001_abcde"),
    ("an Iceberg", "metadata/v1.metadata.json", "data/0101/0110/1001/10110010/0.parquet"),
    ("an Iceberg", "metadata/00001-9c12.gz.metadata.json", "data/Xy3/day=1/0.parquet"),
    ("a Hudi", ".hoodie/hoodie.properties", "2024/01/05/a_1.parquet"),
]


@pytest.fixture(scope="module")
def parquet():
    return pd.read_csv(io.StringIO(ROWS)).to_parquet()


@pytest.fixture(params=["disk", "bucket"])
def lake(request, cli, write, tmp_path):
    """Where files lie, and a function that puts one there."""
    if request.param == "disk":
        return str(tmp_path), write
    return "s3://lake", request.getfixturevalue("bucket").put


@pytest.mark.parametrize(("kind", "mark", "data"), TABLES)
def test_a_table_is_refused_however_it_is_named(cli, lake, parquet, kind, mark, data):
    root, put = lake
    put(f"db/t/{mark}", "{}")
    put(f"db/t/{data}", parquet)
    folder, _, name = f"db/t/{data}".rpartition("/")
    for log in ("db", "db/t", folder, f"{folder}/{name}", f"{folder}/*", f"db/**/{name}"):
        assert f"{root}/db/t is {kind} table" in cli.error(
            "update", f"{root}/{log}", "--out", "out", "--force"
        )


def test_what_only_lies_near_a_table_is_read(cli, lake, parquet):
    root, put = lake
    put("db/t/_delta_log/0.json", "{}")
    put("db/t/export.csv", ROWS)
    put("db/t2/a.parquet", parquet)
    put("db/metadata/club.metadata.json", "{}")
    for log in ("db/t/export.csv", "db/t2", "db/t2/a.parquet", "db/*2/*.parquet"):
        assert cli.json("run", f"{root}/{log}", "--out", "out")["matches"] == 1


def test_a_link_or_the_working_folder_hides_no_table(cli, write, parquet, tmp_path, monkeypatch):
    (tmp_path / "t/_delta_log").mkdir(parents=True)
    part = write("t/3f/a.parquet", parquet)
    (tmp_path / "links").mkdir()
    (tmp_path / "links/a.parquet").symlink_to(part)
    (tmp_path / "t/elsewhere").symlink_to(write("disk/b.parquet", parquet).parent)
    for log in ("links", "links/a.parquet", "t/elsewhere", "t/elsewhere/b.parquet"):
        assert "is a Delta table" in cli.error("check", log)
    monkeypatch.chdir(part.parent)
    assert "is a Delta table" in cli.error("check", "a.parquet")
