"""In which order the versions of an id are judged. The one that is judged last wins.

That is the order of arrival. But a mirror's arrivals follow the order of its files, and not that of the
commands, and its files forget what they had. So where a mirror has an id, the ladder notes each version that
is replaced. Those are judged first, then the version that stands, and then new ones.
"""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import find, is_in, nth_of_each, one_array, to_numpy
from laddermill.base.hashing import mixed
from laddermill.reconcile.copies import FRESH, HELD, VOIDS, version_of
from laddermill.store.reader import VersionReader

# A version in a file of corrections has its turn plus TURNS.
KNOWN, STANDING, REFUSED, NEW, TURNS = range(5)


def replaced_versions(reader: VersionReader) -> np.ndarray:
    """Hashes, in the order in which the versions were replaced."""
    table = reader.table(reader.version.replaced)
    return np.zeros(0, np.uint64) if table is None else to_numpy(one_array(table["version"]))


def store_replaced(reader: VersionReader, news: list[np.ndarray]) -> str | None:
    if not any(map(len, news)):
        return reader.version.replaced
    latest_first = np.concatenate([replaced_versions(reader), *news])[::-1]
    versions = latest_first[nth_of_each(latest_first) == 0][::-1]
    return reader.blobs.put("replaced", pa.table({"version": versions}))


def set_turns(rows: np.ndarray, sources: np.ndarray, waited: np.ndarray, replaced: np.ndarray) -> np.ndarray:
    """`rows` are all those of some ids, and `waited` has the changes that `closed` has refused.

    Returns a number for each row, by which to sort.
    """
    is_mirrored = sources["is_mirrored"][rows["source"]] > 0
    rows["turn"], ages = NEW, np.zeros(len(rows), np.int64)
    if is_mirrored.any():
        key, version, home = rows["key"], version_of(rows), rows["home"]
        is_match, is_held, ages = home != VOIDS, home == HELD, find(version, replaced) + 1
        is_standing = np.where(rows["annuls"], ~is_in(key, key[is_held]), is_in(version, version[is_held]))
        # A refusal that notes no version is of a void, of a removal, or of an earlier format.
        is_unnoted = is_in(key, waited["key"]) & ~is_in(key, waited["key"][waited["content"] > 0])
        is_refused = is_in(version, version_of(waited)) | (is_unnoted & (rows["annuls"] | ~is_match))
        is_known = (is_in(version, version[is_match & (home != FRESH)]) | (ages > 0)) & ~rows["annuls"]
        has_moved = is_in(version, version[rows["is_withdrawn"]])
        # An edit counts even if it goes back to a version that was replaced.
        own = key + mixed(sources["place"][rows["source"]])
        is_edit = np.where(is_mirrored, ~rows["is_new"], is_in(own, own[home != FRESH]) | rows["insists"])
        is_new = np.where(is_match, (home == FRESH) & ~has_moved & (~is_known | is_edit), rows["is_new"])
        # So do the corrections that are parted from a file of the first format, in a copy of version 0.
        is_new |= (home == FRESH) & (sources["version"][rows["source"]] == 0)
        is_plain = ~is_in(key, key[is_mirrored & rows["is_asserted"]])
        rows["turn"] = np.select(
            [is_plain | is_new, is_refused, is_standing & ~is_unnoted], [NEW, REFUSED, STANDING], KNOWN
        )
        rows["is_new"] &= (rows["turn"] == NEW) | ~is_match
        ages[rows["turn"] != KNOWN] = 0
    rows["turn"][sources["corrects"][rows["source"]] > 0] += TURNS
    return np.asarray(rows["turn"].astype(np.int64) << 32 | ages)


def newly_replaced(
    rows: np.ndarray, is_wanted: np.ndarray, sources: np.ndarray, replaced: np.ndarray
) -> np.ndarray:
    """The versions that a mirror has to note. `rows` are in the order in which they were judged."""
    is_mirrored = sources["is_mirrored"][rows["source"]] > 0
    if not is_mirrored.any():
        return replaced[:0]
    key, version, turn = rows["key"], version_of(rows), rows["turn"] % TURNS
    # A version that only leaves its file is not replaced.
    is_beaten = is_in(key, key[(turn == NEW) & (rows["home"] == FRESH)])
    is_news = np.where(turn == KNOWN, ~is_in(version, replaced), is_beaten)
    is_news &= (rows["home"] <= FRESH) & is_in(key, key[is_mirrored]) & ~is_in(version, version[is_wanted])
    return np.asarray(version[is_news])


def positions(rows: np.ndarray, is_wanted: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """As in a run, a mirrored match stands where its files first have it, whichever version has won."""
    found, wanted = rows["position"].copy(), np.flatnonzero(is_wanted)
    is_mirrored = sources["is_mirrored"][rows["source"]] > 0
    versions = np.flatnonzero(is_mirrored & rows["is_asserted"] & ~rows["annuls"])
    if len(versions) and not is_wanted.all():
        marks = rows["key"] + mixed(rows["time"])
        winners = find(marks[versions], marks[wanted])
        np.minimum.at(found, wanted[winners[winners >= 0]], rows["arrival"][versions[winners >= 0]])
    return found
