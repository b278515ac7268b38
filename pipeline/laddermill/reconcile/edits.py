"""Whether a file without ids looks edited. It is only asked where `log.mode` does not say."""

from typing import cast

import numpy as np

from laddermill.model.calendar import DAY, FOREVER, Calendar
from laddermill.reconcile.fingerprints import numbered
from laddermill.runtime.hashing import mixed


def edited_row(before: np.ndarray, now: np.ndarray, calendar: Calendar) -> np.void | None:
    """A match of the previous copy that seems to have been changed or deleted, and not just to have aged out.

    Both arguments are fingerprints in order of line.
    """
    was, are = numbered(before["content"]), numbered(now["content"])
    is_kept = np.isin(was, are)
    kept, gone, new = before[is_kept], before[~is_kept], now[~np.isin(are, was)]
    if not len(gone):
        return None

    # A match is gone, and a new row with its players may be the same one.
    new = new[np.isin(new["players"], gone["players"])]
    suspects = np.isin(gone["players"], new["players"][new["time"] <= before["time"].max()])
    suspects |= np.isin(
        gone["players"] + gone["time"].view(np.uint64), new["players"] + days_of(new, calendar)
    )
    if np.isin(on_line(kept, "content"), on_line(now, "content")).any():
        # Rows have not shifted, so one on the same line is the same match, as when a year is mended.
        suspects |= np.isin(on_line(gone, "players"), on_line(new, "players"))
    if suspects.any():
        return cast(np.void, gone[suspects][0])
    if not len(kept):
        return None

    # A window only loses matches that are older than all that it keeps.
    first_kept = kept[np.argsort(kept["time"], kind="stable")[0]]
    last_gone: np.void = gone[np.argsort(gone["time"], kind="stable")[-1]]
    has_gap = (last_gone["time"], last_gone["arrival"]) > (first_kept["time"], first_kept["arrival"])
    # An edit to the very first match leaves no gap: it shows as one gone and one new, both at the start.
    first_new = now["time"][~np.isin(are, was)].min(initial=FOREVER)
    starts_anew = first_new < first_kept["time"] or first_new == first_kept["time"] == last_gone["time"]
    return last_gone if has_gap or (starts_anew and last_gone["time"] >= now["time"].min()) else None


def on_line(rows: np.ndarray, name: str) -> np.ndarray:
    return np.asarray(rows[name] + mixed(rows["arrival"]))


def days_of(rows: np.ndarray, calendar: Calendar) -> np.ndarray:
    """The start of each row's day, which is the time that a bare date has."""
    # Every zone's days begin on a quarter of an hour.
    quarters, indexes = np.unique(rows["time"] // (DAY // 96), return_inverse=True)
    starts = [calendar.start_of(calendar.day_of(quarter * (DAY // 96))) for quarter in quarters.tolist()]
    return np.array(starts, np.int64)[indexes].view(np.uint64)
