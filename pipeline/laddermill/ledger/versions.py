"""The order in which the versions of an id are judged, and which of them is wanted.

That is the order of arrival. But a mirror's arrivals follow the order of its files, and not that of the
commands, and its files forget what they had. So where a mirror has an id, the ladder notes each version that
is replaced. Those are judged first, then the version that stands, and then new ones.
"""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import find, is_in, nth_of_each, one_array, to_numpy, to_records
from laddermill.base.compiling import inlined, kernel
from laddermill.base.hashing import mixed
from laddermill.ledger.rows import FRESH, HELD, VOIDS, version_of
from laddermill.store.catalog import LINE_BITS
from laddermill.store.reader import VersionReader

# The turns: a replaced version, the one that stands, one that `closed` has refused, and a new one.
# A version in a file of corrections has its turn plus TURNS.
KNOWN, STANDING, REFUSED, NEW, TURNS = range(5)
_RETIRED = np.dtype([("key", "u8"), ("content", "u8")])


def replaced_versions(reader: VersionReader) -> np.ndarray:
    """Hashes of the versions that were replaced in mirrored files, in the order in which that happened."""
    table = reader.table(reader.version.replaced)
    return np.zeros(0, np.uint64) if table is None else to_numpy(one_array(table["version"]))


def retired_versions(reader: VersionReader) -> np.ndarray:
    """The replaced versions of which the ladder has only hashes, and no rows."""
    table = reader.table(reader.version.retired)
    return np.zeros(0, _RETIRED) if table is None else to_records(table, _RETIRED)


def are_retired(rows: np.ndarray, retired: np.ndarray) -> np.ndarray:
    return is_in(version_of(rows), version_of(retired)) if len(retired) else np.zeros(len(rows), bool)


def store_replaced(reader: VersionReader, news: list[np.ndarray]) -> str | None:
    if not any(map(len, news)):
        return reader.version.replaced
    latest_first = np.concatenate([replaced_versions(reader), *news])[::-1]
    versions = latest_first[nth_of_each(latest_first) == 0][::-1]
    return reader.blobs.put("replaced", pa.table({"version": versions}))


def set_turns(
    rows: np.ndarray, sources: np.ndarray, waited: np.ndarray, replaced: np.ndarray, retired: np.ndarray
) -> np.ndarray:
    """Set the `turn` of all the rows of some ids, and return a number for each by which to sort them.

    `waited` has the changes that `closed` has refused.
    """
    is_mirrored = sources["is_mirrored"][rows["source"]] > 0
    rows["turn"], ages = NEW, np.zeros(len(rows), np.int64)
    if is_mirrored.any():
        key, version, storage = rows["key"], version_of(rows), rows["storage"]
        is_match, is_held, ages = storage != VOIDS, storage == HELD, find(version, replaced) + 1
        is_standing = np.where(rows["annuls"], ~is_in(key, key[is_held]), is_in(version, version[is_held]))
        # A refusal that notes no version is taken for that of a void or of a removal.
        is_unnoted = is_in(key, waited["key"]) & ~is_in(key, waited["key"][waited["content"] > 0])
        is_refused = is_in(version, version_of(waited)) | (is_unnoted & (rows["annuls"] | ~is_match))
        is_known = (
            is_in(version, version[is_match & (storage != FRESH)]) | (ages > 0) | are_retired(rows, retired)
        ) & ~rows["annuls"]
        has_moved = is_in(version, version[rows["is_withdrawn"]])
        # An edit counts even if it goes back to a version that was replaced.
        own = key + mixed(sources["origin"][rows["source"]])
        is_edit = np.where(
            is_mirrored, ~rows["is_new"], is_in(own, own[storage != FRESH]) | rows["is_forced"]
        )
        is_new = np.where(is_match, (storage == FRESH) & ~has_moved & (~is_known | is_edit), rows["is_new"])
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
    is_beaten = is_in(key, key[(turn == NEW) & (rows["storage"] == FRESH)])
    is_news = np.where(turn == KNOWN, ~is_in(version, replaced), is_beaten)
    is_news &= (rows["storage"] != VOIDS) & is_in(key, key[is_mirrored]) & ~is_in(version, version[is_wanted])
    return np.asarray(version[is_news])


def positions(
    rows: np.ndarray, is_wanted: np.ndarray, sources: np.ndarray, retired: np.ndarray
) -> np.ndarray:
    """As in a run, a mirrored match stands where its files first have it, whichever version has won."""
    found, wanted = rows["position"].copy(), np.flatnonzero(is_wanted)
    is_mirrored = sources["is_mirrored"][rows["source"]] > 0
    versions = np.flatnonzero(is_mirrored & rows["is_asserted"] & ~rows["annuls"])
    if len(versions) and not is_wanted.all():
        marks = rows["key"] + mixed(rows["time"])
        winners = find(marks[versions], marks[wanted])
        np.minimum.at(found, wanted[winners[winners >= 0]], rows["arrival"][versions[winners >= 0]])
    if len(retired):
        # The version that first had the position is not stored, so the match stays where it is held.
        key, marks = rows["key"], rows["key"] + mixed(rows["time"])
        held = np.flatnonzero(
            (rows["storage"] == HELD) & is_in(key, retired["key"]) & ~is_in(key, key[is_mirrored])
        )
        there = find(marks[wanted], marks[held])
        found[wanted[there >= 0]] = rows["arrival"][held[there[there >= 0]]]
    return found


# The fates, as in the table of `judge`.
NOTHING, REPEATED, DUPLICATE, PASSED_OVER, ADDS, CORRECTS, STRIKES, COMES_STRUCK, CLASHES = range(9)
FATE = np.dtype(
    [
        ("previous", "i8"),  # Given: the same origin's assertion before this one, or -1.
        ("is_partial", "?"),  # Given: it only drops players of the version that stands.
        ("is_retired", "?"),  # Given: it equals a replaced version whose row is not stored.
        ("fate", "u1"),
        ("rival", "i8"),  # The row that it corrects or clashes with.
        ("position", "i8"),
        ("is_wanted", "?"),
        ("is_replaced", "?"),
        ("undoes_fix", "?"),
        # Its origin's last version and standing void, as of this row, or -1.
        ("last", "i8"),
        ("void", "i8"),
    ],
    align=True,
)
# What `judge` needs to know of a copy. The last three fields are of its origin's previous copy.
SOURCE = np.dtype(
    [
        (name, "i8")
        for name in (
            "origin",
            "version",
            "is_mirrored",
            "corrects",
            "base_before",
            "first_before",
            "last_before",
        )
    ]
)


@inlined
def _same_copy(rows: np.ndarray, one: int, other: int) -> bool:
    return one >= 0 and bool(rows[one]["arrival"] >> LINE_BITS == rows[other]["arrival"] >> LINE_BITS)


@inlined
def _was_replaced(rows: np.ndarray, fates: np.ndarray, start: int, index: int, is_mirrored: bool) -> bool:
    turn = rows[index]["turn"]
    # A later turn has settled that it beats the earlier ones, except for a new row outside a mirror.
    heeds_all_turns = turn == NEW and not is_mirrored
    if heeds_all_turns and fates[index]["is_retired"]:
        return True
    for earlier in range(start, index):
        counts = fates[earlier]["is_replaced"] and (heeds_all_turns or rows[earlier]["turn"] == turn)
        if counts and rows[earlier]["content"] == rows[index]["content"]:
            return True
    return False


@kernel
def judge(rows: np.ndarray, bounds: np.ndarray, sources: np.ndarray, fates: np.ndarray) -> None:
    """Each group of `rows` is one id, turn by turn and copy by copy, with a copy's voids before its matches.

    A row is *edited* if its origin's previous copy had another version of the id, or its void. An edited void
    is lifted, and a forced row lifts any void of an earlier command. Then the first line that fits
    applies:

    | the row                              | the id so far | fate                                    |
    |--------------------------------------|---------------|-----------------------------------------|
    | a void that its origin gave before    | any           | duplicate, unless it is forced          |
    | any other void                       | any           | strikes the id out                      |
    | has an id from further up its copy   | any           | repeated    if equal, or else clashes   |
    | equals its origin's last version      | any           | repeated   , unless it is forced        |
    | equals the version that stands       | stands        | duplicate                               |
    | equals a replaced version            | any           | passed over, unless edited or forced    |
    | any other                            | struck out    | comes struck out                        |
    | any other                            | unknown       | adds the match                          |
    | only drops players                   | stands        | passed over                             |
    | any other                            | stands        | corrects it                             |
    """
    for group in range(len(bounds) - 1):
        start = bounds[group]
        # Indexes of rows, or -1: the version that stands, the void, and the last known version.
        live = struck = known = -1
        for index in range(start, bounds[group + 1]):
            row, fate, source = rows[index], fates[index], sources[rows[index]["source"]]
            if not row["is_asserted"]:
                continue
            last = void = -1
            if fate["previous"] >= 0:
                last, void = fates[fate["previous"]]["last"], fates[fate["previous"]]["void"]

            if row["storage"] == VOIDS:
                fate["last"], fate["void"] = last, index
                if struck >= 0 or (void >= 0 and not row["is_forced"]):
                    fate["fate"] = DUPLICATE
                    # Of a void that is repeated night after night, the first and the latest are enough.
                    if void > last and fates[void]["fate"] == DUPLICATE and fates[void]["previous"] >= 0:
                        repeats = fates[fates[void]["previous"]]["void"] >= 0
                        fates[void]["fate"] = REPEATED if repeats else DUPLICATE
                else:
                    fate["fate"], struck = STRIKES, index
                    if live >= 0:
                        fates[live]["is_replaced"], live = True, -1
                continue

            is_voided = _same_copy(rows, void, index)
            fate["last"], fate["void"] = index, void if is_voided else -1
            is_as_last = last >= 0 and rows[last]["content"] == row["content"]
            is_as_live = live >= 0 and rows[live]["content"] == row["content"]
            if _same_copy(rows, last, index):
                fate["fate"], fate["rival"] = REPEATED if is_as_last else CLASHES, last
                continue
            lifts_void = void >= 0 and not is_voided and rows[void]["arrival"] >= source["base_before"]
            if is_as_last and not lifts_void and (is_as_live or not row["is_forced"]):
                fate["fate"], fate["rival"] = REPEATED, live
                continue
            is_edited = lifts_void or (
                last >= 0
                and not is_as_last
                and (
                    rows[last]["arrival"] >= source["base_before"]
                    or source["first_before"] <= rows[last]["time"] <= source["last_before"]
                )
            )
            if struck >= 0 and not is_voided:
                fate["undoes_fix"] = (
                    row["is_forced"] and sources[rows[struck]["source"]]["version"] < source["version"]
                )
                struck = -1 if lifts_void or fate["undoes_fix"] else struck

            is_old = not is_as_live and _was_replaced(rows, fates, start, index, source["is_mirrored"] > 0)
            if is_as_live:
                fate["fate"], fate["rival"] = DUPLICATE, live
            elif is_old and (struck >= 0 or not (is_edited or row["is_forced"])):
                fate["fate"] = PASSED_OVER
            elif struck >= 0:
                fate["fate"], fate["rival"], fate["is_replaced"], known = COMES_STRUCK, known, True, index
            elif live < 0:
                fate["fate"], fate["position"], fate["rival"] = ADDS, row["position"], known
                live = known = index
            elif fate["is_partial"]:
                fate["fate"], fate["is_replaced"] = PASSED_OVER, True
            else:
                fate["fate"], fate["rival"], fates[live]["is_replaced"] = CORRECTS, live, True
                fate["undoes_fix"] = is_old and not is_edited
                fate["position"] = (
                    fates[live]["position"] if rows[live]["time"] == row["time"] else row["position"]
                )
                live = known = index
        if live >= 0:
            fates[live]["is_wanted"] = not rows[live]["annuls"]
