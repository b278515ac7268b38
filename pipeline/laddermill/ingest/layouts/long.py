"""Logs with a row for each player in a match. Rows are read a chunk at a time, and grouped afterwards."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.hashing import id_keys
from laddermill.ingest.cells import values as cells
from laddermill.ingest.cells.faults import VALUE, Fault
from laddermill.ingest.cells.names import MISSING_PLAYER, MISSING_POOL, NO_NAME, Seat
from laddermill.ingest.cells.outcomes import reject_unreadable
from laddermill.ingest.cells.rows import NUMBER_ADVICE, Rows
from laddermill.ingest.cells.scores import Flaw, Outcome, read_points
from laddermill.ingest.cells.words import RESULT_ADVICE
from laddermill.ingest.columns import SEAT_SCORES, Layout
from laddermill.ingest.layouts.sides import HAS_LEFT, IS_BAD, IS_HOME, IS_LEFT_OUT, STRIKES_OUT
from laddermill.ingest.layouts.state import ParseState
from laddermill.model.roster import without_case

_FAULTS = {
    "rank": Fault(
        "is not a rank.",
        f"Give the log's own words a place under [log.results], as in {VALUE} = 99",
        "outcome",
    ),
    "score": Fault("is not a score.", NUMBER_ADVICE, "outcome"),
    "result": Fault(
        "is not a result.", RESULT_ADVICE.replace("side A's", "the player's").replace(" 1-0,", ""), "outcome"
    ),
}


def outcome_columns(layout: Layout) -> tuple[str, str, str]:
    """In the order of their numbers in `sides`, with the score under the name that this log has for it."""
    return "rank", next((name for name in SEAT_SCORES if name in layout.columns), "score"), "result"


def read_seats(rows: Rows, left_out: np.ndarray, layout: Layout, state: ParseState) -> pa.Table:
    """A chunk's rows as numbers. Those that are bad or left out stay in, so that their matches go whole."""
    rows.reject_overflow()
    ids = rows.ids()
    assert ids is not None
    rows.reject_missing_ids(ids, rows.open)
    void = rows.set_aside(rows.switch("void"))
    rows.reject_short(layout.least_width)

    pools, lacks_pool = state.names.pools(rows)
    with rows.column("player") as names:
        is_whole = pa.types.is_signed_integer(names.type) and not names.null_count
    names = names.cast(pa.int64()) if is_whole else rows.text("player")
    players = state.names.players([Seat("player", 0, 0, names)], pools)[:, 0]
    rows.reject(players == NO_NAME, "player", MISSING_PLAYER)
    columns = {"player": players, "person": state.names.persons(players), "pool": pools}
    outcomes = [read_seat_outcome(rows, state, name) for name in outcome_columns(layout) if rows.has(name)]
    reject_unreadable(rows, outcomes)
    columns |= {_role(outcome.names[0]): outcome.result for outcome in outcomes}
    left, home = rows.switch("disconnected"), rows.switch("home" if rows.has("home") else "has_advantage")
    if lacks_pool.any() and not state.are_fixtures:
        is_played = np.any([left, *(~np.isnan(outcome.result) for outcome in outcomes)], axis=0)
        rows.reject(lacks_pool & is_played, "pool", MISSING_POOL)
    columns["time"] = rows.times(state.times, "played_at")
    if rows.has("order"):
        columns |= {"order_rest": np.zeros(len(rows))} | rows.order()
    if (weight := rows.weights()) is not None:
        columns["weight"] = weight
    columns |= {name: own for name in ("handicap", "share") if (own := rows.bounded(name)) is not None}
    columns["team"] = _teams(rows, players)
    columns["marks"] = np.zeros(len(rows), np.uint8)
    marks = {STRIKES_OUT: void, IS_BAD: rows.bad, HAS_LEFT: left, IS_HOME: home, IS_LEFT_OUT: left_out}
    for bit, flag in marks.items():
        columns["marks"] |= flag * np.uint8(bit)

    table = pa.table({"id": ids, "line": rows.lines, **columns})
    if not ids.null_count:
        return table
    has_none = to_numpy(ids.is_null())
    state.rows_without_id += int((has_none & ~left_out).sum())
    state.skipped_without_id += int((has_none & left_out).sum())
    return table.filter(pc.is_valid(ids))


def _role(name: str) -> str:
    return "score" if name in SEAT_SCORES else name


def _teams(rows: Rows, players: np.ndarray) -> np.ndarray:
    """A hash of each row's team. A player with no team is a side alone, under their own code."""
    alone = players.astype(np.uint64)
    if not rows.has("team"):
        return alone
    with rows.column("team") as array:
        if pa.types.is_signed_integer(array.type) and not array.null_count:
            return id_keys(array)[0]
    # Within one match, "Red" and "red" are a slip of the hand and not two teams.
    names, indexes = cells.distinct(rows.text("team"))
    names = without_case(cells.cleaned(names))
    return np.where(to_numpy(pc.equal(names, ""))[indexes], alone, id_keys(names)[0][indexes])


def read_seat_outcome(rows: Rows, state: ParseState, name: str, part: int = 0) -> Outcome:
    words = state.words
    if name == "rank":
        with rows.column(name, part) as array:
            # A typed number is shown to the user's words with a point, whatever log.decimal is.
            is_typed = cells.is_number(array) or pa.types.is_decimal(array.type)
            read = functools.partial(rows.read_number, decimal=".") if is_typed else rows.read_number
            values = cells.numbers(array, lambda text: words.rank(text, read), words.has_own_words)
    elif name in SEAT_SCORES:
        values = read_points(rows, words, name, part)
    else:
        values = rows.convert(name, lambda text: words.result(text, wide=False))
    return Outcome((name,), values, [Flaw(np.isinf(values), name, _FAULTS[_role(name)])])
