"""The state of a file while it is read, and the rows of a log that has one for each player in a match."""

import functools
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys
from laddermill.model.calendar import FOREVER
from laddermill.model.roster import without_case
from laddermill.parse.columns import SEAT_SCORES, Layout
from laddermill.parse.faults import VALUE, Fault, Faults
from laddermill.parse.names import MISSING_PLAYER, MISSING_POOL, NO_NAME, NameReader, Seat
from laddermill.parse.outcomes import reject_unreadable
from laddermill.parse.rows import NUMBER_ADVICE, Rows
from laddermill.parse.scores import Flaw, Outcome, read_points
from laddermill.parse.sides import HAS_LEFT, IS_BAD, IS_HOME, IS_LEFT_OUT, STRIKES_OUT
from laddermill.parse.times import TimeReader
from laddermill.parse.values import cleaned, distinct, is_number, numbers
from laddermill.parse.words import SEAT_RESULT_ADVICE, LowPlaces, Vocabulary

STRIKES = pa.schema({"id": pa.string(), "line": pa.int64()})
# The id of a row that is unplayed or skipped, as `id_keys` gives it.
UNPLAYED_ID = np.dtype([("key", "u8"), ("check", "i8"), ("line", "i8"), ("is_skipped", "?")])


@dataclass
class ParseState:
    names: NameReader
    times: TimeReader
    words: Vocabulary
    first_row: int | None = None  # That of the `LogFile`.
    are_fixtures: bool = False
    faults: Faults = field(default_factory=Faults)
    low_places: LowPlaces = field(default_factory=LowPlaces)
    strikes: list[pa.Table] = field(default_factory=lambda: [STRIKES.empty_table()])
    unplayed_ids: list[np.ndarray] = field(default_factory=lambda: [np.zeros(0, UNPLAYED_ID)])
    # These count matches, which in a long log are several rows each.
    rejected: int = 0
    unplayed: int = 0
    duplicates: int = 0
    skipped: int = 0
    # The lines of rows that were noted as bad before their match turned out to be skipped.
    excused: list[np.ndarray] = field(default_factory=list)
    # How many matches have teammates who all have one score, and how many have some who do not. The first
    # whose winner depends on whether scores are summed is refused, if the file shows that they are repeated.
    repeating: int = 0
    varying: int = 0
    unclear_score: DataError | None = None
    # Each is a rejected match. They are counted apart, since a long log's rows are read on another thread.
    rows_without_id: int = 0
    skipped_without_id: int = 0
    # So are the matches that are dated in the future, the earliest of which is at this time.
    postponed: int = 0
    waits_until: int = FOREVER

    def add_strikes(self, ids: pa.Array, lines: np.ndarray) -> None:
        self.strikes.append(pa.table([ids.cast(pa.string()), lines], schema=STRIKES))

    def add_unplayed(self, ids: pa.Array | None, lines: np.ndarray, is_skipped: bool = False) -> None:
        if ids is not None:
            rows = np.zeros(len(ids), UNPLAYED_ID)
            (rows["key"], rows["check"]), rows["line"], rows["is_skipped"] = id_keys(ids), lines, is_skipped
            self.unplayed_ids.append(rows[to_numpy(ids.is_valid())])


_FAULTS = {
    "rank": Fault(
        "is not a rank.", f"Give the log's own words a place under [log.results], as in {VALUE} = 99"
    ),
    "score": Fault("is not a score.", NUMBER_ADVICE),
    "result": Fault("is not a result.", SEAT_RESULT_ADVICE),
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
    names, indexes = distinct(rows.text("team"))
    names = without_case(cleaned(names))
    return np.where(to_numpy(pc.equal(names, ""))[indexes], alone, id_keys(names)[0][indexes])


def read_seat_outcome(rows: Rows, state: ParseState, name: str, part: int = 0) -> Outcome:
    words = state.words
    if name == "rank":
        with rows.column(name, part) as array:
            # A typed number is shown to the user's words with a point, whatever log.decimal is.
            is_typed = is_number(array) or pa.types.is_decimal(array.type)
            read = functools.partial(rows.read_number, decimal=".") if is_typed else rows.read_number
            values = numbers(array, lambda text: words.rank(text, read), words.has_own_words)
    elif name in SEAT_SCORES:
        values = read_points(rows, words, name, part)
    else:
        values = rows.convert(name, lambda text: words.result(text, wide=False))
    return Outcome((name,), values, [Flaw(np.isinf(values), name, _FAULTS[_role(name)])])
