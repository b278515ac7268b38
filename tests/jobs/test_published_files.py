"""The published Parquet files, as other programs read them."""

import datetime as dt

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import laddermill
from laddermill.jobs.publish import encode
from support import long_frame, random_matches, working_with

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
    """In runs of equal values, which encodings treat apart."""
    rows, fields, columns = draw(st.sampled_from([0, 1, 7, 129, 400])), [], []
    for name, (kind, values) in VALUES.items():
        nullable = draw(st.booleans())
        runs = st.tuples(values | st.none() if nullable else values, st.sampled_from([1, 1, 3, 60, 130]))
        cells = [value for value, count in draw(st.lists(runs, min_size=1, max_size=5)) for _ in range(count)]
        fields.append(pa.field(name, kind, nullable))
        columns.append(pa.array((cells * 400)[:rows], kind))
    return pa.table(columns, schema=pa.schema(fields))


@given(tables(), st.booleans())
def test_a_table_is_read_back_with_its_types_and_version(tmp_path_factory, table, codes_pools):
    coded = table["pool"].dictionary_encode()
    given = table.set_column(7, table.field("pool").with_type(coded.type), coded) if codes_pools else table
    path = tmp_path_factory.getbasetemp() / "table.parquet"
    path.write_bytes(encode(given, 12))
    found = pq.read_table(path)
    found.validate(full=True)
    assert found.equals(table) and found.schema.metadata == {b"laddermill.version": b"12"}
    assert pa.table(duckdb.read_parquet(str(path))).cast(table.schema).equals(table)


@pytest.fixture
def log():
    return long_frame(random_matches(7, 90, pools="wxyz"))


def test_files_have_statistics_of_the_day_and_only_encodings_that_spark_reads(tmp_path, log):
    laddermill.run(log, tmp_path / "out")
    group = pq.read_metadata(tmp_path / "out/snapshots/2024-02-29.parquet").row_group(0)
    columns = [group.column(number) for number in range(group.num_columns)]
    assert columns[0].statistics.min == columns[0].statistics.max == dt.date(2024, 2, 29)
    for column in columns:
        assert set(column.encodings) <= {"PLAIN", "RLE", "RLE_DICTIONARY", "DELTA_BINARY_PACKED"}
        assert column.compression in ("UNCOMPRESSED", "SNAPPY")


def test_the_bytes_do_not_depend_on_how_the_work_is_shared(tmp_path, log):
    def published(threads):
        out = tmp_path / str(threads)
        with working_with(threads=threads):
            laddermill.run(log, out)
        return {path.name: path.read_bytes() for path in out.rglob("*.parquet")}

    # Four threads share the replay out by pools.
    assert published(1) == published(2) == published(4) != {}
