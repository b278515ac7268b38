"""The states of a replay as stored tables, and the choice of the times at which they are kept."""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import one_array, to_numpy, to_table
from laddermill.base.limits import Sizes
from laddermill.model.calendar import DAY, NEVER
from laddermill.rating.state import States
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import Checkpoint
from laddermill.store.reader import VersionReader

# These follow from the roster and the settings.
_NOT_STORED = ("pool", "to_level")


def as_table(records: np.ndarray) -> pa.Table:
    table = to_table(records)
    return table.select([name for name in table.column_names if name not in _NOT_STORED])


def store(blobs: BlobStore, states: States, time: int) -> Checkpoint:
    players, pools = (blobs.put("checkpoint", as_table(records)) for records in states)
    return Checkpoint(players, time, pools=pools)


def restore(blobs: BlobStore, checkpoint: Checkpoint, states: States) -> None:
    """Overwrite what the checkpoint has. Players, pools and fields that came later keep their values."""
    # Earlier formats kept other state in place of a volatility that the system lacks.
    lacks_volatility = np.isnan(states.players["volatility"])
    for file, records in zip(checkpoint.files, states, strict=False):
        table = blobs.get(file)
        for name in set(table.column_names).intersection(records.dtype.names or ()):
            records[name][: len(table)] = to_numpy(one_array(table[name]))
    states.players["volatility"][lacks_volatility] = np.nan


def plan_checkpoints(
    reader: VersionReader, players: int, end: int, earlier: int, sizes: Sizes
) -> tuple[list[Checkpoint], dict[int, bool]]:
    """The checkpoints to keep, and the times of new ones, each with whether it is only for the next update.

    `earlier` is the first time that the leaderboard looks back to, or else `end`.
    """
    version = reader.version
    head = min(end, version.segments[-1].extent.last_time if version.segments else NEVER + 1)
    behind = [own.time for own in version.checkpoints if earlier - DAY < own.time <= earlier]
    heads = {head, min(head, max(behind, default=earlier))} if earlier < end else {head}
    kept = [own for own in version.checkpoints if not own.is_head or own.time in heads]
    latest = max((checkpoint.time for checkpoint in kept if not checkpoint.is_head), default=NEVER)
    wanted, since = {}, 0
    for segment in reader.segments(latest, head):
        since += segment.extent.duels
        if since >= sizes.checkpoint_matches_per_player * players and segment.extent.last_time < head:
            wanted[segment.extent.last_time], since = False, 0
    return kept, dict.fromkeys(heads - {own.time for own in kept}, True) | wanted
