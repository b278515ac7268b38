"""A segment's columns come back as they were stored."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from laddermill.store.blobs import DiskBlobStore

edges = st.sampled_from([0, 127, 128, -128, -129, 2**15, 2**31, 2**63 - 1, -(2**63)])
numbers = (
    edges | st.integers(-300, 300).map(lambda seconds: seconds * 10**6) | st.integers(-(2**63), 2**63 - 1)
)


@given(
    st.lists(st.tuples(numbers, numbers | st.none(), st.sampled_from([2, 2, 2, 3])), max_size=5),
    st.booleans(),
)
def test_any_steps_and_any_sizes_of_match(tmp_path_factory, rows, is_sliced):
    seat = pa.struct({"player": pa.int32()})
    table = pa.table(
        {
            "time": pa.array([time for time, _, _ in rows], pa.int64()),
            "id": pa.array([key for _, key, _ in rows], pa.int64()),
            "seats": pa.array(
                [[{"player": 9 * n + k} for k in range(row[2])] for n, row in enumerate(rows)], pa.list_(seat)
            ),
        }
    )[int(is_sliced) :]
    blobs = DiskBlobStore(*[tmp_path_factory.getbasetemp()] * 2)
    assert blobs.get(blobs.put("segment", table)).equals(table)
