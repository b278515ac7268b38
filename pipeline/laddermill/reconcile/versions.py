"""Which version of each id is wanted. Compiled: arrays in, arrays out."""

import numpy as np

from laddermill.base.compiling import inlined, kernel
from laddermill.reconcile.copies import RETIRED, VOIDS
from laddermill.reconcile.precedence import NEW
from laddermill.store.catalog import LINE_BITS

NOTHING, SAID_BEFORE, DUPLICATE, PASSED_OVER, ADDS, CORRECTS, STRIKES, COMES_STRUCK, CLASHES = range(9)
FATE = np.dtype(
    [
        ("previous", "i8"),  # Given: the same place's assertion before this one, or -1.
        ("is_partial", "?"),  # Given: it only drops players of the version that stands.
        ("fate", "u1"),
        ("rival", "i8"),  # The row that it corrects or clashes with.
        ("position", "i8"),
        ("is_wanted", "?"),
        ("is_retired", "?"),
        ("undoes_fix", "?"),
        # Its place's last version and standing void, as of this row, or -1.
        ("last", "i8"),
        ("void", "i8"),
    ],
    align=True,
)
# A copy. Those with one `history` follow each other, and the last three fields are of the one before it.
SOURCE = np.dtype(
    [
        (name, "i8")
        for name in (
            "place",
            "history",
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
def _was_retired(rows: np.ndarray, fates: np.ndarray, start: int, index: int, is_mirrored: bool) -> bool:
    turn = rows[index]["turn"]
    for earlier in range(start, index):
        # A later turn has settled that it beats the earlier ones, except for a new row outside a mirror.
        is_like = rows[earlier]["turn"] == turn or (turn == NEW and not is_mirrored)
        is_retired = fates[earlier]["is_retired"] or (rows[earlier]["home"] == RETIRED and not is_mirrored)
        is_retired = is_retired and is_like
        if is_retired and rows[earlier]["content"] == rows[index]["content"]:
            return True
    return False


@kernel
def judge(rows: np.ndarray, bounds: np.ndarray, sources: np.ndarray, fates: np.ndarray) -> None:
    """Each group of `rows` is one id, turn by turn and copy by copy, with a copy's voids before its matches.

    A row is *edited* if its place's previous copy had another version of the id, or its void. An edited void
    is lifted, and a row that insists lifts any void of an earlier command. Then the first line that fits
    applies:

    | the row                              | the id so far | fate                                    |
    |--------------------------------------|---------------|-----------------------------------------|
    | a void that its place gave before    | any           | duplicate, unless it insists            |
    | any other void                       | any           | strikes the id out                      |
    | has an id from further up its copy   | any           | said before if equal, or else clashes   |
    | equals its place's last version      | any           | said before, unless it insists          |
    | equals the version that stands       | stands        | duplicate                               |
    | equals a replaced version            | any           | passed over, unless edited or insisting |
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
            if row["home"] == RETIRED:
                known = index
            if not row["is_asserted"]:
                continue
            last = void = -1
            if fate["previous"] >= 0:
                last, void = fates[fate["previous"]]["last"], fates[fate["previous"]]["void"]

            if row["home"] == VOIDS:
                fate["last"], fate["void"] = last, index
                if struck >= 0 or (void >= 0 and not row["insists"]):
                    fate["fate"] = DUPLICATE
                    # Of a void that is repeated night after night, the first and the latest are enough.
                    if void > last and fates[void]["fate"] == DUPLICATE and fates[void]["previous"] >= 0:
                        repeats = fates[fates[void]["previous"]]["void"] >= 0
                        fates[void]["fate"] = SAID_BEFORE if repeats else DUPLICATE
                else:
                    fate["fate"], struck = STRIKES, index
                    if live >= 0:
                        fates[live]["is_retired"], live = True, -1
                continue

            is_voided = _same_copy(rows, void, index)
            fate["last"], fate["void"] = index, void if is_voided else -1
            is_as_last = last >= 0 and rows[last]["content"] == row["content"]
            is_as_live = live >= 0 and rows[live]["content"] == row["content"]
            if _same_copy(rows, last, index):
                fate["fate"], fate["rival"] = SAID_BEFORE if is_as_last else CLASHES, last
                continue
            lifts_void = void >= 0 and not is_voided and rows[void]["arrival"] >= source["base_before"]
            if is_as_last and not lifts_void and (is_as_live or not row["insists"]):
                fate["fate"], fate["rival"] = SAID_BEFORE, live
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
                    row["insists"] and sources[rows[struck]["source"]]["version"] < source["version"]
                )
                struck = -1 if lifts_void or fate["undoes_fix"] else struck

            is_old = not is_as_live and _was_retired(rows, fates, start, index, source["is_mirrored"] > 0)
            if is_as_live:
                fate["fate"], fate["rival"] = DUPLICATE, live
            elif is_old and (struck >= 0 or not (is_edited or row["insists"])):
                fate["fate"] = PASSED_OVER
            elif struck >= 0:
                fate["fate"], fate["rival"], fate["is_retired"], known = COMES_STRUCK, known, True, index
            elif live < 0:
                fate["fate"], fate["position"], fate["rival"] = ADDS, row["position"], known
                live = known = index
            elif fate["is_partial"]:
                fate["fate"], fate["is_retired"] = PASSED_OVER, True
            else:
                fate["fate"], fate["rival"], fates[live]["is_retired"] = CORRECTS, live, True
                fate["undoes_fix"] = is_old and not is_edited
                fate["position"] = (
                    fates[live]["position"] if rows[live]["time"] == row["time"] else row["position"]
                )
                live = known = index
        if live >= 0:
            fates[live]["is_wanted"] = not rows[live]["annuls"]
