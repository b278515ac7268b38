"""How the matches of one version differ from another's, where one takes the other's place whole."""

import itertools
from collections.abc import Callable, Iterator

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.limits import Sizes
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.reconcile.fingerprints import ENTRY, NEW, STORED, entries, numbered
from laddermill.runtime.arrays import to_records, to_table
from laddermill.runtime.hashing import id_keys, mixed
from laddermill.runtime.spool import Spool
from laddermill.store.catalog import Counts
from laddermill.store.reader import VersionReader


def replacement_counts(
    old: VersionReader,
    new: VersionReader,
    roster: Roster,
    spool: Spool,
    sizes: Sizes,
    are_unrated: Callable[[Matches], np.ndarray],
) -> Counts:
    """The new version's counts, with its matches that the old one holds as they are among the duplicates."""
    tables = itertools.chain(_entries(old, old.roster(), STORED), _entries(new, roster, NEW, are_unrated))
    paired = corrected = unrated = 0
    for table in spool.partition(tables, old.version.matches + new.version.matches, sizes.working_rows):
        rows = to_records(table, ENTRY)
        is_new = rows["kind"] == NEW
        _, was, now = np.intersect1d(
            numbered(rows["key"][~is_new]), numbered(rows["key"][is_new]), return_indices=True
        )
        paired += len(now)
        unrated += int(rows["source"].sum() - rows["source"][is_new][now].sum())
        corrected += int(np.count_nonzero(rows["content"][~is_new][was] != rows["content"][is_new][now]))
    counts = new.version.counts
    return msgspec.structs.replace(
        counts,
        added=new.version.matches - paired,
        corrected=corrected,
        unrated=unrated,
        removed=old.version.matches - paired,
        duplicates=counts.duplicates + paired - corrected,
    )


def _entries(
    reader: VersionReader,
    roster: Roster,
    kind: int,
    are_unrated: Callable[[Matches], np.ndarray] | None = None,
) -> Iterator[pa.Table]:
    # The two rosters number players differently, so a hash of pool and name stands in for the code.
    persons = mixed(id_keys(roster.pools.strings)[0])[roster.names.tags] ^ id_keys(roster.names.strings)[0]
    codes = persons.astype(np.int32)
    for matches in reader.matches():
        rows = entries(matches, kind, are_unrated(matches) if are_unrated else 0, codes, persons)
        rows["key"] = rows["content"]
        if matches.ids is not None:
            rows["key"] = np.where(matches.has_id, id_keys(matches.ids)[0], rows["content"])
        yield to_table(rows)
