"""Tables written as files."""

import csv
import io

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from laddermill.io.tables import write_csv

TEXT = pa.array(["=1+1", "@Ann", "Bobs", None])
TYPES = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]
COLUMNS = [
    *(TEXT.cast(kind) for kind in TYPES),
    *(pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, None]), TEXT[:3].cast(kind)) for kind in TYPES[:3]),
    TEXT.cast(pa.binary()).cast(pa.binary(4)),
    pc.run_end_encode(TEXT),
    pa.ExtensionArray.from_storage(pa.json_(), TEXT),
]


@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))
def test_a_formula_is_escaped_in_every_type_of_text(column):
    sink = io.BytesIO()
    table = pa.table({"=x": pa.chunked_array([column[:1], column[1:]]), "n": [-1, -2, -3, -4]})
    write_csv([table[:0], table], sink)
    assert sink.getvalue().decode() == """"'=x","n"\n"'=1+1",-1\n"'@Ann",-2\n"Bobs",-3\n,-4\n"""


def test_annotate_escapes_a_formula_from_parquet(cli):
    cells = {"date": "2024-01-05", "winner": "=1+1", "loser": "Bob", "handicap": "-3"}
    pq.write_table(
        pa.table({name: pa.array([cell], pa.large_string()) for name, cell in cells.items()}), "log.parquet"
    )
    (row,) = csv.DictReader(io.StringIO(cli("annotate", "log.parquet", "--format", "csv").stdout))
    assert (row["winner"], row["handicap"]) == ("'=1+1", "-3")
