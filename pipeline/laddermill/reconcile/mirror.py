"""Files that are edited in place: the ladder is reconciled anew from the latest copy of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np

from laddermill.doubts import Doubt
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.reconcile.copies import rows_of, strikes_of
from laddermill.reconcile.edits import days_of
from laddermill.reconcile.fingerprints import ENTRY, STORED, STRUCK_OUT, entries, identities, numbered
from laddermill.reconcile.incoming import Copy, Incoming
from laddermill.reconcile.mirror_closed import with_closed_days_kept
from laddermill.reconcile.places import FedFile, is_gone
from laddermill.reconcile.reconciliation import Comparer, retired_of
from laddermill.reconcile.replacement_counts import replacement_counts
from laddermill.reconcile.take import take
from laddermill.runtime.arrays import one_array, to_table
from laddermill.runtime.hashing import id_keys
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader
from laddermill.text import counted


def take_mirrored(
    reader: VersionReader, fed: Sequence[tuple[FedFile, Copy | None]], comparer: Comparer
) -> VersionReader:
    """`fed` has all the files of the command, with no copy for those that were not parsed."""
    version = reader.version
    # Tables in memory, fed before the ladder was mirrored, each count as a file that is never fed again.
    files: dict[str | int, list[Input]] = defaultdict(list)
    for source, record in enumerate(version.inputs):
        files[record.place or (record.path if record.sha256 and not record.reading else source)].append(
            record
        )
    fresh = {file.file.place: copy for file, copy in fed if copy}
    files = _with_renames(reader, files, fresh, comparer)
    # The files of the command take its order, as in a run, in the positions that they hold between them.
    named = dict.fromkeys(file.file.place for file, _ in fed if file.file.place in fresh or file.earlier)
    positions, in_turn = [*files, *(place for place in named if place not in files)], iter(named)
    order = [next(in_turn) if place in named else place for place in positions]
    order = order if comparer.closed_until == NEVER else positions
    if not fresh or (order[: len(files)] == list(files) and not fresh.keys() & files.keys()):
        return take(reader, Incoming.after(version, list(fresh.values())), comparer)

    copies, refused = [], 0
    for place in order:
        if isinstance(place, str) and place in fresh:
            _guard_loss(reader, files.get(place, []), fresh[place], comparer)
            copies += with_closed_days_kept(reader, files.get(place, []), fresh[place], comparer)
            refused += copies[-1].record.rejected - fresh[place].record.rejected
            fresh[place] = copies[-1]
        else:
            copies += [Copy.stored(reader, record, comparer.spool) for record in files[place]]
    empty = msgspec.structs.replace(
        version, segments=(), inputs=(), next_arrival=0, retired=_unexplained_strikes(reader)
    )
    result = take(
        VersionReader(empty, reader.blobs),
        Incoming.after(empty, copies),
        replace(comparer, closed_until=NEVER),
    )
    counts = replacement_counts(
        reader, result, comparer.roster, comparer.spool, comparer.runtime.sizes, comparer.are_unrated
    )
    counts.duplicates = max(
        0, sum(copy.record.rows for copy in fresh.values()) - counts.added - counts.corrected
    )
    counts.rejected = refused
    changed_from = _first_difference(reader, result, comparer)
    return VersionReader(
        msgspec.structs.replace(result.version, counts=counts, changed_from=changed_from), reader.blobs
    )


def _with_renames(
    reader: VersionReader, files: dict[str | int, list[Input]], fresh: Mapping[str, Copy], comparer: Comparer
) -> dict[str | int, list[Input]]:
    """A vanished file could never be edited again, and would hold on to matches that its successor drops."""
    newcomers = [place for place in fresh if place not in files]
    renamed: dict[str | int, str] = {}
    for place, records in files.items() if newcomers else ():
        if not is_gone(records[-1].place):
            continue
        had = identities(comparer.fingerprints(rows_of(reader, records[-1])))
        for other in newcomers:
            if np.isin(had, identities(comparer.fingerprints(fresh[other].matches()))).any():
                cause = (
                    f"{records[-1].path} is gone, and {fresh[other].record.path} is new and has some of its "
                    "matches."
                )
                answer = (
                    "Once accepted, the new file takes the old one's place. If it is another file, put the "
                    "old one back."
                )
                comparer.doubts.append(Doubt("rename", cause, answer))
                renamed[place] = other
    result: dict[str | int, list[Input]] = defaultdict(list)
    for place, records in files.items():
        result[renamed.get(place, place)] += records
    return dict(result)


def _guard_loss(reader: VersionReader, earlier: Sequence[Input], copy: Copy, comparer: Comparer) -> None:
    """A file that was cut short or overwritten must not empty the ladder. An edited row is not a lost one."""
    if not earlier:
        return

    def marks(rows: np.ndarray) -> np.ndarray:
        return numbered(rows["players"] + days_of(rows, comparer.calendar))

    now = comparer.fingerprints(copy.matches())
    ids = np.concatenate([now["key"][now["has_id"]], id_keys(one_array(copy.strikes["id"]))[0]])
    had, kept = [], []
    for record in earlier:
        rows = comparer.fingerprints(rows_of(reader, record))
        had.append(identities(rows))
        kept.append(had[-1][np.isin(rows["key"], ids) | np.isin(marks(rows), marks(now))])
    total = len(np.unique(np.concatenate(had)))
    lost = total - len(np.unique(np.concatenate(kept)))
    if 2 * lost > total and (lost > 1 or not len(now)):
        cause = (
            f"{copy.record.path} has lost {lost:,} of its {counted(total, 'match')}, and under "
            'log.mode = "mirror" they would leave the ladder.'
        )
        answer = "If the file is only a part of the log, restore the rest, or give --set log.mode=additions."
        comparer.doubts.append(Doubt("loss", cause, answer))


def _unexplained_strikes(reader: VersionReader) -> str | None:
    """Format 1 did not note which file struck an id out. Such ids stay struck out."""
    retired = retired_of(reader)
    retired = retired[retired["kind"] == STRUCK_OUT]
    for record in reader.version.inputs:
        if record.strikes:
            retired = retired[
                ~np.isin(retired["key"], id_keys(one_array(strikes_of(reader, record)["id"]))[0])
            ]
    return reader.blobs.put("retired", to_table(retired)) if len(retired) else None


def _first_difference(old: VersionReader, new: VersionReader, comparer: Comparer) -> int:
    """The time from which the two would be replayed differently, or FOREVER."""
    streams = [
        (entries(matches, STORED, 0, comparer.as_read, comparer.persons) for matches in reader.matches())
        for reader in (old, new)
    ]
    heads = [np.zeros(0, ENTRY)] * 2
    while True:
        heads = [
            head if len(head) else next(stream, head) for head, stream in zip(heads, streams, strict=True)
        ]
        count = min(map(len, heads))
        same = np.append(heads[0]["content"][:count] == heads[1]["content"][:count], False).argmin()
        if same < count or not count:
            return min((int(head["time"][same]) for head in heads if len(head)), default=FOREVER)
        heads = [head[count:] for head in heads]
