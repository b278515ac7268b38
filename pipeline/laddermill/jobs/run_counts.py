"""The counts of a run, against the ladder that it would replace."""

import itertools
from collections.abc import Callable, Iterator

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.ledger.fingerprints import entries, numbered
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Counts
from laddermill.store.reader import VersionReader


def run_counts(old: VersionReader, view: LadderView, spool: Spool, sizes: Sizes) -> Counts:
    """The new version's counts, with its matches that the old one holds as they are among the duplicates."""
    new = view.reader
    tables = itertools.chain(
        _rows(old, old.roster(), None), _rows(new, view.roster, view.replay_input.are_unrated)
    )
    paired = corrected = unrated = 0
    for table in spool.partition(tables, old.version.matches + new.version.matches, sizes.working_rows):
        key, content, is_new, is_unrated = (to_numpy(one_array(column)) for column in table.columns)
        _, was, now = np.intersect1d(numbered(key[~is_new]), numbered(key[is_new]), return_indices=True)
        paired += len(now)
        corrected += int(np.count_nonzero(content[~is_new][was] != content[is_new][now]))
        unrated += int(is_unrated.sum() - is_unrated[is_new][now].sum())
    counts = new.version.counts
    return msgspec.structs.replace(
        counts,
        added=new.version.matches - paired,
        corrected=corrected,
        removed=old.version.matches - paired,
        duplicates=counts.duplicates + paired - corrected,
        unrated=unrated,
    )


def _rows(
    reader: VersionReader, roster: Roster, are_unrated: Callable[[Matches], np.ndarray] | None
) -> Iterator[pa.Table]:
    # The two rosters number players differently, so a hash of pool and name stands in for the code.
    persons = mixed(id_keys(roster.pools.strings)[0])[roster.names.tags] ^ id_keys(roster.names.strings)[0]
    for matches in reader.matches():
        content = entries(matches, persons.astype(np.int32), persons)["content"].copy()
        key = content if matches.ids is None else np.where(matches.has_id, id_keys(matches.ids)[0], content)
        is_new = np.full(len(matches), are_unrated is not None)
        yield pa.table(
            {
                "key": key,
                "content": content,
                "is_new": is_new,
                "is_unrated": are_unrated(matches) if are_unrated else is_new,
            }
        )
