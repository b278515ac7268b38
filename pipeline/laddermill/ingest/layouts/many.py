"""The places of a row that has many players."""

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.names import MISSING_PLAYER, Seat
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.cells.scores import read_points
from laddermill.ingest.layouts.long import read_seat_outcome
from laddermill.ingest.layouts.state import ParseState
from laddermill.model.matches import NO_PLACE


def read_places(
    rows: Rows, state: ParseState, seats: list[Seat], is_taken: np.ndarray, left: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """A place for each seat, and a score for each side if the log has scores."""
    side = np.array([seat.side for seat in seats])
    firsts = np.flatnonzero(run_starts(side))
    has_players, has_leaver = (np.logical_or.reduceat(each, firsts, axis=1) for each in (is_taken, left))
    values = {}
    for name in filter(rows.has, ("rank", "score")):
        outcomes = [read_seat_outcome(rows, state, name, part) for part in range(len(firsts))]
        for part, outcome in enumerate(outcomes):
            for which, _, fault, _ in outcome.flaws:
                rows.reject(which & has_players[:, part], name, fault, part)
            # A zero is what a formula leaves in an empty seat. Anything else belongs to someone.
            is_unclaimed = ~has_players[:, part] & (np.nan_to_num(outcome.result) != 0)
            if is_unclaimed.any():
                is_unclaimed &= read_points(rows, state.words, name, part) != 0  # log.results may place a 0.
                rows.reject(is_unclaimed, "player", MISSING_PLAYER, part)
        values[name] = np.stack([outcome.result for outcome in outcomes], axis=1)

    # Lower is better.
    standing = (
        values["rank"]
        if "rank" in values
        else -values["score"]
        if values
        else np.arange(len(firsts), dtype=float)
    )
    standing = np.where(has_players, standing, np.nan)
    is_played = ~np.isnan(standing).all(axis=1)
    for name in list(values)[:1]:
        for part in range(len(firsts)):
            unplaced = is_played & has_players[:, part] & np.isnan(standing[:, part]) & ~has_leaver[:, part]
            rows.reject(
                unplaced,
                name,
                Fault("This player has no place, beside others who have one.", kind="sides"),
                part,
            )

    if "rank" in values:
        rated = rows.open & is_played
        places, lines = standing[rated].ravel(), np.repeat(rows.lines[rated], len(firsts))
        state.low_places.note(places, lines, np.arange(0, len(places), len(firsts)))

    standing = np.nan_to_num(standing, nan=np.inf, posinf=np.inf)
    order = np.argsort(standing, axis=1)
    ordered = np.take_along_axis(standing, order, axis=1)
    place = np.ones(standing.shape, np.int16)
    np.put_along_axis(place, order[:, 1:], 1 + np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1), axis=1)
    place[~is_played] = NO_PLACE
    return place[:, side], values.get("score")
