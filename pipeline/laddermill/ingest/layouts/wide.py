"""Logs with a row for each match."""

import numpy as np
import pyarrow.compute as pc

from laddermill.ingest.cells import values as cells
from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.names import same_name
from laddermill.ingest.cells.outcomes import read_outcome
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.columns import Layout
from laddermill.ingest.layouts.state import ParseState
from laddermill.model.matches import HOME, NO_PLACE, Matches

LISTED_TWICE = Fault("is in this match twice.")
_NOBODY, _EVERYBODY = 0.0, 1.0


def read_wide(rows: Rows, layout: Layout, state: ParseState) -> Matches | None:
    """The chunk's sound matches, each with its line as its `arrival`."""
    rows.reject_overflow()
    ids = rows.ids()
    void = rows.switch("void")
    rows.reject_missing_ids(ids, void)
    if ids is not None and (void := rows.set_aside(void)).any():
        state.add_strikes(ids.filter(void), rows.lines[void])
    if layout.kind == "voids":
        advice = "This file has no players, so it can only void matches."
        rows.reject(rows.open, "void", Fault("does not void the match.", advice))
        state.rejected += int(rows.bad.sum())
        return None
    rows.reject_short(layout.least_width)

    names = ("player_a", "player_b") if layout.kind == "wide" else ("winner", "loser")
    sides = [[(name, part) for part in range(len(rows.columns[name]))] for name in names]
    seats = sides[0] + sides[1]
    side = np.repeat(np.arange(2, dtype=np.int16), list(map(len, sides)))
    players = state.names.players(rows, seats, state.names.pools(rows))
    if layout.kind == "wide":
        result, scores = read_outcome(rows, state.words, sides)
        home = ~rows.switch("neutral")
    else:
        # The winner is only written first: giving that side the advantage would leak the result.
        result, scores, home = np.ones(len(rows)), None, np.zeros(len(rows), bool)
    left = _leavers(rows, seats, side)
    no_result = np.isnan(result)
    if no_result.any():
        state.unplayed += int(rows.set_aside(no_result & ~left.any(axis=1)).sum())

    if ids is not None:
        rows.reject_missing_ids(ids, rows.open)
    time = rows.times(state.times, "played_at")
    order = np.nan_to_num(rows.numbers("order"), nan=np.inf) if rows.has("order") else None
    persons = state.names.persons(players)
    for later, (name, part) in enumerate(seats):
        for earlier in range(later):
            rows.reject(persons[:, later] == persons[:, earlier], name, LISTED_TWICE, part)
    state.rejected += int(np.count_nonzero(rows.bad))

    place = np.ones(players.shape, np.int16)
    for seat in range(len(seats)):
        place[:, seat] += result == side[seat]
    place[no_result] = NO_PLACE
    matches = Matches(
        time=time,
        arrival=rows.lines,
        flags=home.view(np.uint8) * np.uint8(HOME),
        offsets=np.arange(0, players.size + 1, len(seats), dtype=np.int32),
        player=players.ravel(),
        side=np.tile(side, len(rows)),
        place=place.ravel(),
        left=left.view(np.uint8).ravel(),
        score=None if scores is None else scores[:, side].ravel(),
        order=order,
        ids=ids,
    )
    return matches.filter(rows.open)


def _leavers(rows: Rows, seats: list[tuple[str, int]], side: np.ndarray) -> np.ndarray:
    def meaning(text: str) -> float:
        if text.casefold() == "both":
            return _EVERYBODY
        return _NOBODY if text.casefold() in ("", "no", "false", "none", "-") else cells.UNREADABLE

    left = np.zeros((len(rows), len(seats)), bool)
    if rows.has("disconnected"):
        filled = np.flatnonzero(pc.not_equal(rows.text("disconnected"), ""))
        leaver = rows.text("disconnected").take(filled)
        for column, seat in enumerate(seats):
            left[filled, column] = same_name(leaver, rows.text(*seat).take(filled), rows.log.ignore_case)
        unnamed = ~left[filled].any(axis=1)
        meant = np.full(len(rows), _NOBODY)
        meant[filled[unnamed]] = cells.convert(leaver.filter(unnamed), meaning)
        left[meant == _EVERYBODY] = True
        advice = "Expected the leaver's name, or both. For yes or no, use disconnected_a and disconnected_b."
        rows.reject(np.isinf(meant), "disconnected", Fault("did not play in this match.", advice))
    for number, name in enumerate(("disconnected_a", "disconnected_b")):
        if rows.has(name):
            left[:, side == number] |= rows.switch(name)[:, None]
    return left
