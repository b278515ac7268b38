"""The fate of each row that has an id. Compiled: arrays in, arrays out."""

import numpy as np

from laddermill.reconcile.fingerprints import (
    NEW,
    PREVIOUS,
    PREVIOUS_STRIKE,
    RETIRED,
    STORED,
    STRIKE,
    STRUCK_OUT,
)
from laddermill.reconcile.incoming import ALL_ROWS, CHANGED_ROWS
from laddermill.runtime.compiling import inlined, kernel

NOTHING, ADDED, DUPLICATE, CORRECTS, REMOVES, IS_CLOSED, CLASH_IN_FILE, CLASH_WITH_STRUCK = range(8)
FATE = np.dtype(
    [
        ("rival", "i8"),  # The row that this one replaces or clashes with.
        ("place", "i8"),  # The arrival that it is stored under.
        ("fate", "u1"),
        ("retires", "?"),
        ("restored", "?"),  # An id that is struck out no longer.
        ("passed_over", "?"),  # An old version, from a file that has not brought it before.
        ("undoes_fix", "?"),
    ],
    align=True,
)


@inlined
def _was_retired(rows: np.ndarray, fates: np.ndarray, start: int, index: int) -> bool:
    """Whether this row is a version of its match that was replaced or struck out before."""
    for earlier in range(start, index):
        is_retired = rows[earlier]["kind"] == RETIRED or fates[earlier]["retires"]
        if is_retired and rows[earlier]["content"] == rows[index]["content"]:
            return True
    return False


@kernel
def judge(
    rows: np.ndarray,
    bounds: np.ndarray,
    force: np.ndarray,
    is_partial: np.ndarray,
    closed: int,
    fates: np.ndarray,
) -> None:
    """Each group of `rows` is one id: its past, and then each file in turn, after its own previous copy.

    A row is *edited* if its file's previous copy had the id and said something else. A struck-out id is first
    restored by a forced row, or by a row that stands where its file had the strike. Then the first line that
    fits applies:

    | the row                            | the id so far | fate                                |
    |------------------------------------|---------------|-------------------------------------|
    | a strike                           | struck out    | duplicate                           |
    | a strike that its file had before  | any           | duplicate, unless forced            |
    | any other strike                   | any           | removes the match                   |
    | has an id from further up its file | any           | duplicate if equal, else a clash    |
    | equals the version that stands     | stands        | duplicate                           |
    | equals a retired version           | struck out    | duplicate                           |
    | equals a retired version           | any other     | duplicate, unless edited or forced  |
    | has other players and another time | struck out    | a clash                             |
    | any other                          | struck out    | duplicate                           |
    | any other                          | unknown       | added                               |
    | only drops players (`is_partial`)  | stands        | duplicate                           |
    | any other                          | stands        | corrects it                         |

    Where that would remove, restore or correct a match of a time up to `closed`, the row is refused instead.
    """
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        # Indexes of rows, or -1: the version that stands, the strike, and the last known version.
        live = struck = known = -1
        # Of the file at hand: its first row, and the row and the strike of its previous copy.
        source = first = before = struck_before = -1
        for index in range(start, stop):
            row, fate = rows[index], fates[index]
            fate["place"] = row["arrival"]
            if row["kind"] >= NEW and row["source"] != source:
                source, first, before, struck_before = row["source"], -1, -1, -1
            if row["kind"] == RETIRED:
                known = index
            elif row["kind"] == STRUCK_OUT:
                struck = index
            elif row["kind"] == STORED:
                live = known = index
            elif row["kind"] == PREVIOUS:
                before = index
            elif row["kind"] == PREVIOUS_STRIKE:
                struck_before = index
            elif row["kind"] == STRIKE:
                if struck >= 0 or (struck_before >= 0 and force[source] != ALL_ROWS):
                    fate["fate"] = DUPLICATE
                elif live >= 0 and rows[live]["time"] <= closed:
                    fate["fate"] = IS_CLOSED
                else:
                    fate["fate"], fate["retires"], struck = REMOVES, True, index
                    if live >= 0:
                        fates[live]["retires"], live = True, -1
            elif first >= 0:
                is_copy = rows[first]["content"] == row["content"]
                fate["fate"], fate["rival"] = DUPLICATE if is_copy else CLASH_IN_FILE, first
            else:
                first = index
                is_same = before >= 0 and rows[before]["content"] == row["content"]
                was_strike = before < 0 <= struck_before
                is_edited = was_strike or (before >= 0 and not is_same)
                is_forced = force[source] == ALL_ROWS or (force[source] == CHANGED_ROWS and not is_same)
                if (is_forced or was_strike) and struck >= 0 and rows[struck]["kind"] == STRUCK_OUT:
                    if row["time"] <= closed:
                        fate["fate"] = IS_CLOSED
                        continue
                    fates[struck]["restored"], fate["undoes_fix"] = True, not was_strike
                    struck = struck_before = -1
                is_old = _was_retired(rows, fates, start, index)
                if live >= 0 and rows[live]["content"] == row["content"]:
                    fate["fate"] = DUPLICATE
                elif is_old and (struck >= 0 or not (is_forced or is_edited)):
                    fate["fate"], fate["passed_over"] = DUPLICATE, not is_same
                elif struck >= 0:
                    other = rows[known if known >= 0 else index]
                    is_another = other["players"] != row["players"] and other["time"] != row["time"]
                    fate["fate"], fate["rival"] = (
                        CLASH_WITH_STRUCK if is_another else DUPLICATE,
                        max(known, 0),
                    )
                    fate["retires"], known = True, index
                elif live < 0:
                    fate["fate"], live, known = ADDED, index, index
                elif is_partial[index]:
                    fate["fate"], fate["rival"], fate["retires"] = DUPLICATE, live, True
                elif min(row["time"], rows[live]["time"]) <= closed:
                    fate["fate"] = IS_CLOSED
                else:
                    fate["fate"], fate["rival"], fates[live]["retires"] = CORRECTS, live, True
                    fate["undoes_fix"] = is_old and not is_edited
                    if rows[live]["time"] == row["time"]:
                        fate["place"] = fates[live]["place"]
                    live = known = index
