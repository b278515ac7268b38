"""Sorted matches stored as one file, with an index of their ids if those are text."""

import numpy as np
import pyarrow as pa

from laddermill.base.hashing import id_keys
from laddermill.model.matches import Matches
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import Segment


def store_segment(blobs: BlobStore, matches: Matches) -> Segment:
    extent = matches.extent()
    needs_index = extent.without_id < extent.count and extent.id_range is None
    index = store_index(blobs, matches) if needs_index else None
    arrivals = int(matches.arrival.min()), int(matches.arrival.max())
    return Segment(blobs.put("segment", matches.to_arrow()), extent, index, arrivals)


def store_index(blobs: BlobStore, matches: Matches) -> str:
    assert matches.ids is not None
    return blobs.put("index", pa.table({"key": np.sort(id_keys(matches.ids.drop_null())[0])}))
