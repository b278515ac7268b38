"""Our Parquet files, as pyarrow and DuckDB read them."""

import datetime as dt

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laddermill.store import parquet
from laddermill.store.parquet import encode, whole_file

VALUES = {
    "flag": (pa.bool_(), st.booleans()),
    "games": (pa.int32(), st.integers(-3, 9)),
    "rank": (pa.int32(), st.integers(-(2**31), 2**31 - 1)),
    "as_of": (pa.date32(), st.dates(dt.date(1969, 12, 28), dt.date(1970, 1, 3))),
    "when": (pa.timestamp("us", "UTC"), st.integers(-(10**16), 10**16)),
    "rating": (pa.float64(), st.floats(allow_nan=False)),
    "player": (pa.string(), st.text(max_size=20)),
    "pool": (pa.string(), st.sampled_from(["", "a", "échecs"])),
}


@st.composite
def tables(draw):
    """In runs of equal values, which reach across the encoder's own runs."""
    rows, fields, columns = draw(st.sampled_from([0, 1, 7, 55, 56, 57, 113, 400])), [], []
    for name, (kind, values) in VALUES.items():
        nullable = draw(st.booleans())
        runs = st.tuples(values | st.none() if nullable else values, st.sampled_from([1, 1, 3, 60, 130]))
        cells = [value for value, count in draw(st.lists(runs, min_size=1, max_size=5)) for _ in range(count)]
        fields.append(pa.field(name, kind, nullable))
        columns.append(pa.array((cells * 400)[:rows], kind))
    return pa.table(columns, schema=pa.schema(fields))


def written(path, *pieces):
    path.write_bytes(b"".join(whole_file(list(map(encode, pieces)), {"made by": "a test"})))
    return path


def assert_read_back(path, table):
    found = pq.read_table(path)
    found.validate(full=True)
    assert found.equals(table) and found.schema.metadata == {b"made by": b"a test"}
    by_duckdb = pa.table(duckdb.read_parquet(str(path)))
    assert by_duckdb.cast(table.schema).equals(table)


@given(tables(), st.lists(st.integers(0, 400), max_size=3))
def test_pieces_are_read_back_as_one_table(tmp_path_factory, table, cuts):
    bounds = [0, *sorted(min(cut, len(table)) for cut in cuts), len(table)]
    pieces = [table[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False)]  # noqa: RUF007
    assert_read_back(written(tmp_path_factory.getbasetemp() / "pieces.parquet", *pieces), table)


@pytest.mark.parametrize("bits", [1, 7, 8, 9, 15, 16])
def test_counts_of_every_width(tmp_path, bits):
    counts = np.random.default_rng(bits).integers(5, 5 + 2**bits, 2**18 + 9, np.int32)
    counts[1000:2000] = counts.max()
    table = pa.table({"games": counts})
    path = written(tmp_path / "counts.parquet", table)
    assert_read_back(path, table)
    assert path.stat().st_size < 4 * 2**bits + 1.2 * len(counts) * bits / 8


def test_a_query_passes_over_other_days_and_many_row_groups_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_ROWS", 10)
    days = [dt.date(1969, 12, 20) + dt.timedelta(number // 5) for number in range(200)]
    path = written(tmp_path / "days.parquet", pa.table({"as_of": days}))
    statistics = pq.ParquetFile(path).metadata.row_group(19).column(0).statistics
    assert (statistics.min, statistics.max) == (days[190], days[199])
    assert pq.read_table(path, filters=[("as_of", "=", days[57])])["as_of"].to_pylist() == days[55:60]
