"""Grouping and sorting for kernels, which may not allocate. The records' own fields are the work space."""

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.base.hashing import mix

# The fields that `group` and `sort` need in a record.
GROUPED = [("key", "u8"), ("first", "i8"), ("bucket", "i8"), ("next", "i8")]
SORTED = [("standing", "f8"), ("order", "i8")]


@inlined
def group(items: np.ndarray) -> None:
    """Set each item's `first` to the index of the first with its `key`, by a hash table with chaining."""
    for index in range(len(items)):
        items[index].bucket = -1
    for index in range(len(items)):
        item = items[index]
        owner = items[np.int64(mix(item.key) >> np.uint64(32)) * len(items) >> 32]
        first = owner.bucket
        while first >= 0 and items[first].key != item.key:
            first = items[first].next
        if first < 0:
            item.next, owner.bucket, first = owner.bucket, index, index
        item.first = first


@inlined
def sort(items: np.ndarray) -> None:
    """Fill `order` with the items' indexes by rising `standing`, which must not be NaN. A heapsort."""
    is_sorted = True
    for index in range(len(items)):
        items[index].order = index
        is_sorted &= items[max(index - 1, 0)].standing <= items[index].standing
    if is_sorted:
        return
    for root in range(len(items) // 2 - 1, -1, -1):
        _sift_down(items, root, len(items))
    for end in range(len(items) - 1, 0, -1):
        items[0].order, items[end].order = items[end].order, items[0].order
        _sift_down(items, 0, end)


@inlined
def _sift_down(items: np.ndarray, root: int, end: int) -> None:
    moved = items[root].order
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and items[items[child].order].standing < items[items[child + 1].order].standing:
            child += 1
        if items[items[child].order].standing <= items[moved].standing:
            break
        items[root].order, root = items[child].order, child
    items[root].order = moved
