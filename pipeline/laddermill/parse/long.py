"""Logs with a row for each player: the rows as numbers, and then each match's rows as one match."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import offsets_of, one_array, run_starts, to_numpy
from laddermill.base.compiling import readonly
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys
from laddermill.base.text import COMPOUND_ID_ADVICE, quoted
from laddermill.io.source import Source
from laddermill.model.matches import HOME, NAMED_NUMBERS, PER_SEAT, UNPLAYED, Matches
from laddermill.model.roster import without_case
from laddermill.model.settings import Log
from laddermill.parse import sides
from laddermill.parse.columns import EXPORT_MARK, SEAT_SCORES, Layout, option
from laddermill.parse.faults import LISTED_TWICE, NO_COLUMN, SAME_MATCH, Fault, RowFault
from laddermill.parse.names import MISSING_PLAYER, MISSING_POOL, NO_NAME, Seat
from laddermill.parse.outcomes import disagreement, read_seat_outcome, reject_unreadable, role_of
from laddermill.parse.rows import Rows, compact_ids
from laddermill.parse.state import ParseState, for_prediction
from laddermill.parse.values import cleaned, distinct

_TEAMMATES = Fault("is not the place of this player's teammates.")
_OTHER_SCORE = Fault(
    "is not the score of all this player's teammates.",
    "If each player has their own, and they add up to the side's, give the column as score.",
)
_BOTH_AT_HOME = Fault("puts a second side at home.", "Mark one side at most.")
_UNPLACED = RowFault("This side has no place, and is not marked as a leaver. Other sides have a place.")
_OTHER_HANDICAP = Fault(
    "is not the handicap on this match's first row.", "Give it on every row of the match."
)
_NO_HOME = Fault(
    "is a handicap for the side at home, and this match has none.",
    f"Mark the side that gets it, in a column that is yes on its rows: {option('home', 'HEADER')}",
)
_NO_SHARE = Fault("is the share of everyone on this side.", "One player at least needs a share above 0.")
_DIFFERENCES = {
    sides.OTHER_TIME: "time",
    sides.OTHER_POOL: "pool",
    sides.OTHER_ORDER: "order",
    sides.OTHER_WEIGHT: "weight",
}


def _outcome_columns(layout: Layout) -> tuple[str, str, str]:
    """The log's columns for RANK, SCORE and RESULT, in that order."""
    return "rank", next((name for name in SEAT_SCORES if name in layout.columns), "score"), "result"


def read_seats(rows: Rows, left_out: np.ndarray, layout: Layout, state: ParseState) -> pa.Table:
    """A chunk's rows as numbers. Bad and skipped rows stay, marked, so that their whole match is dropped."""
    rows.reject_overflow()
    ids = rows.ids()
    assert ids is not None
    rows.reject_missing_ids(ids, rows.open)
    void = rows.set_aside(rows.switch("void"))
    rows.reject_short(layout.least_width)

    pools, lacks_pool = state.names.pools(rows)
    with rows.column("player") as names:
        is_whole = pa.types.is_signed_integer(names.type) and not names.null_count
    if is_whole and not rows.has("surname"):
        players = state.names.numbered_players(names.cast(pa.int64()), pools)
    else:
        players = state.names.players([Seat("player", 0, 0, _full_names(rows))], pools)[:, 0]
    rows.reject(players == NO_NAME, "player", MISSING_PLAYER)
    columns = {"player": players, "person": state.names.persons(players), "pool": pools}
    outcomes = [
        read_seat_outcome(rows, state.words, name) for name in _outcome_columns(layout) if rows.has(name)
    ]
    reject_unreadable(rows, outcomes)
    columns |= {role_of(outcome.names[0]): outcome.result for outcome in outcomes}
    left, home = rows.switch("disconnected"), rows.switch("home" if rows.has("home") else "has_advantage")
    if lacks_pool.any() and not state.are_fixtures:
        is_played = np.any([left, *(~np.isnan(outcome.result) for outcome in outcomes)], axis=0)
        rows.reject(lacks_pool & is_played, "pool", MISSING_POOL)
    columns["time"] = rows.times(state.times, "played_at")
    if rows.has("order"):
        columns |= {"order_rest": np.zeros(len(rows))} | rows.order()
    columns |= rows.named_numbers()
    columns["team"] = _teams(rows, players)
    columns["marks"] = np.zeros(len(rows), np.uint8)
    marks = {
        sides.STRIKES_OUT: void,
        sides.IS_BAD: rows.bad,
        sides.HAS_LEFT: left,
        sides.IS_HOME: home,
        sides.IS_LEFT_OUT: left_out,
    }
    for bit, flag in marks.items():
        columns["marks"] |= flag * np.uint8(bit)

    table = pa.table({"id": ids, "line": rows.lines, **columns})
    if not ids.null_count:
        return table
    has_none = to_numpy(ids.is_null())
    state.rows_without_id += int((has_none & ~left_out).sum())
    state.skipped_without_id += int((has_none & left_out).sum())
    return table.filter(pc.is_valid(ids))


def _full_names(rows: Rows) -> pa.Array:
    names = rows.text("player")
    for part in range(len(rows.columns.get("surname", ()))):
        parts = map(pc.utf8_trim_whitespace, (names, rows.text("surname", part)))
        names = pc.binary_join_element_wise(*parts, " ")
    return names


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


def group(
    table: pa.Table, bounds: np.ndarray, source: Source, layout: Layout, log: Log, state: ParseState
) -> Matches:
    """The sound matches among rows from `read_seats`. Each match's rows must be complete and adjacent."""
    ids = one_array(table["id"])
    column = {name: to_numpy(one_array(table[name])) for name in table.column_names if name != "id"}
    is_export = EXPORT_MARK in source.headers
    settled, seat_count = _settle(column, bounds, layout, log, is_export, state.first_row is not None)
    verdicts, lines = settled.verdicts, column["line"]

    def where(match: int, row: int) -> str:
        return f"{source.label}, {source.unit} {lines[row]}: match {quoted(ids[bounds[match]].as_py())}"

    if "score" in layout.columns and not is_export:
        signs = np.bincount(verdicts["scoring"], minlength=sides.TWO_WINNERS + 1).tolist()
        state.varying += signs[sides.VARIED]
        state.repeating += signs[sides.REPEATED] + signs[sides.TWO_WINNERS]
        counts = (verdicts["fate"] == sides.DISAGREES) | (verdicts["fate"] == sides.SOUND) & (
            verdicts["decider"] == sides.SCORE
        )
        is_unclear = counts & (verdicts["scoring"] == sides.TWO_WINNERS)
        if is_unclear.any() and not state.unclear_score:
            match = int(is_unclear.argmax())
            header = source.headers[layout.columns["score"][0]]
            state.unclear_score = _unclear_score(where(match, bounds[match]), header)
    if (is_refused := verdicts["fate"] >= sides.OTHER_TIME).any():
        check_scores(state)
        match = int(is_refused.argmax())
        row = verdicts["row"][match]
        raise _refusal(verdicts[match], where(match, row), lines[row], lines[bounds[match]], source, layout)

    fates = np.bincount(verdicts["fate"], minlength=sides.OTHER_TIME).tolist()
    state.duplicates += int(verdicts["copies"].sum())
    state.unplayed += fates[sides.UNPLAYED]
    state.rejected += fates[sides.REJECTED]
    state.skipped += fates[sides.SKIPPED]
    if fates[sides.SKIPPED]:
        is_skipped = np.repeat(verdicts["fate"] == sides.SKIPPED, np.diff(bounds))
        is_bad = is_skipped & (column["marks"] & sides.IS_BAD > 0)
        state.excused.append(lines[is_bad & ~column["is_borrowed"] if "is_borrowed" in column else is_bad])
    if fates[sides.REJECTED]:
        if "is_borrowed" in column:
            settled.faults[column["is_borrowed"]] = sides.FINE  # Their own file reports them.
        _note_faults(settled.faults, lines, layout, log, state)
    if fates[sides.IS_STRUCK]:
        void = verdicts["row"][verdicts["fate"] == sides.IS_STRUCK]
        state.add_strikes(ids.take(void), lines[void])

    for fate in (sides.UNPLAYED, sides.SKIPPED):
        if fates[fate]:
            firsts = bounds[:-1][verdicts["fate"] == fate]
            state.add_unplayed(ids.take(firsts), lines[firsts], is_skipped=fate == sides.SKIPPED)

    sound = verdicts["fate"] == sides.SOUND
    heads, seats = bounds[:-1][sound], settled.row[:seat_count]
    numbers = {
        name: column[name].take(seats if name in PER_SEAT else heads)
        for name in NAMED_NUMBERS
        if name in column
    }
    matches = Matches(
        time=column["time"][heads],
        arrival=lines[heads],
        flags=(verdicts["home"][sound] > 0) * np.uint8(HOME),
        offsets=offsets_of(verdicts["size"][sound]),
        player=column["player"].take(seats),
        side=settled.side[:seat_count],
        place=settled.place[:seat_count],
        left=(column["marks"].take(seats) & sides.HAS_LEFT > 0).view(np.uint8),
        score=settled.score[:seat_count] if "score" in column else None,
        order=column["order"][heads] if "order" in column else None,
        order_rest=column["order_rest"][heads] if "order" in column and column["order_rest"].any() else None,
        ids=compact_ids(ids.take(heads)) if ids.type == pa.string() else ids.take(heads),
        **numbers,
    )
    if "rank" in column:
        state.low_places.note(column["rank"].take(seats), lines.take(seats), matches.offsets[:-1])
    rows = column.get("row", lines)
    if state.first_row is not None:
        matches = for_prediction(matches, rows.take(seats), state)
        unplayed = heads[matches.flags & UNPLAYED > 0]
        state.add_unplayed(ids.take(unplayed), lines[unplayed])
    if matches and numbers.keys() - {"weight"}:
        match_of_row = np.repeat(np.where(sound, np.cumsum(sound) - 1, -1), np.diff(bounds))
        matches = _without_misfits(matches, column, match_of_row, seats, is_export, layout, state)
    return matches


def _without_misfits(
    matches: Matches,
    column: dict[str, np.ndarray],
    match: np.ndarray,
    seats: np.ndarray,
    is_export: bool,
    layout: Layout,
    state: ParseState,
) -> Matches:
    """Reject the matches whose handicaps, shares or figures are inconsistent.

    `match` has the index of each row's match, or -1. `seats` has each seat's row.
    """
    found = []
    if matches.handicap is not None:
        found.append((column["handicap"] != matches.handicap[match], "handicap", _OTHER_HANDICAP))
        # In an export the handicap is the first side's, since a duel on neutral ground may have one.
        if not is_export:
            found.append(
                ((column["handicap"] != 0) & (matches.flags & HOME == 0)[match], "handicap", _NO_HOME)
            )
    if matches.share is not None:
        starts = run_starts(match[seats], matches.side)
        is_empty = np.zeros(len(match), bool)
        is_empty[seats] = (np.add.reduceat(matches.share, np.flatnonzero(starts)) == 0)[np.cumsum(starts) - 1]
        found.append((is_empty, "share", _NO_SHARE))
    own = [column[name] for name in NAMED_NUMBERS if name in PER_SEAT and name in column]
    if own and len(seats) < np.count_nonzero(match >= 0):
        # Rows that were taken for copies of others.
        order, differs = np.lexsort([column["person"], match]), np.zeros(len(match), bool)
        values = (np.nan_to_num(each[order], nan=np.inf) for each in own)
        differs[order] = run_starts(*values) & ~run_starts(match[order], column["person"][order])
        found.append((differs, "player", LISTED_TWICE))
    is_bad = np.zeros(len(matches), bool)
    unsaid = (match >= 0) & ~column.get("is_borrowed", np.False_)
    for which, name, fault in found:
        is_bad[match[which & (match >= 0)]] = True
        state.faults.add(column["line"][which & unsaid], layout.columns[name][0], fault)
        unsaid &= ~which
    state.faults.add(column["line"][unsaid & is_bad[match]], NO_COLUMN, SAME_MATCH)
    state.rejected += int(is_bad.sum())
    return matches.filter(~is_bad)


def check_scores(state: ParseState) -> None:
    """Raise if `score` seems to be the team's own, and summing it would change a winner.

    It takes a large majority of matches, since teammates may have equal scores by chance, and a repeated
    score may have a slip in it.
    """
    if state.unclear_score and state.repeating > 4 * state.varying:
        raise state.unclear_score


def _unclear_score(where: str, header: str) -> DataError:
    return DataError(
        f"{where} has another winner if {quoted(header)} is summed over each team than if it is the team's "
        "own score, which it seems to be, since teammates have the same.\n"
        f"Instead of score, give {option('team_score', header)} or, to have it summed, "
        f"{option('player_score', header)}"
    )


def _sides_by(layout: Layout, log: Log) -> int:
    if "team" in layout.columns or log.sides == "players":
        return sides.BY_TEAM
    if log.sides is None:
        return sides.UNSAID
    names = _outcome_columns(layout)
    present = (each for each in (sides.RESULT, sides.RANK, sides.SCORE) if names[each] in layout.columns)
    return next(present, sides.BY_TEAM)


def _settle(
    column: dict[str, np.ndarray],
    bounds: np.ndarray,
    layout: Layout,
    log: Log,
    is_export: bool,
    keeps_unplayed: bool,
) -> tuple[sides.Settled, int]:
    def given(name: str) -> np.ndarray:
        return readonly(column.get(name, np.zeros(0)))

    count, outcomes = bounds[-1], (given("rank"), given("score"), given("result"))
    rows = sides.SeatColumns(
        outcomes=outcomes,
        may_disagree=is_export,
        keeps_unplayed=keeps_unplayed,
        sums_scores="team_score" not in layout.columns,
        sides_by=_sides_by(layout, log),
        **{
            name: given(name)
            for name in ("time", "order", "weight", "player", "person", "pool", "team", "marks")
        },
    )
    settled = sides.Settled(
        verdicts=np.zeros(len(bounds) - 1, sides.VERDICT),
        faults=np.zeros(count, np.uint8),
        row=np.empty(count, np.int64),
        side=np.empty(count, np.int32),
        place=np.empty(count, np.int32),
        score=np.empty(len(given("score"))),
    )
    most = min(count, limits.PLAYERS_PER_MATCH)
    seats, teams = (np.empty(most, kind) for kind in (sides.SEATED_ROW, sides.SIDE))
    return settled, sides.settle(rows, bounds, seats, teams, settled)


def _note_faults(faults: np.ndarray, lines: np.ndarray, layout: Layout, log: Log, state: ParseState) -> None:
    state.faults.add(lines[faults == sides.WITH_ITS_MATCH], NO_COLUMN, SAME_MATCH)
    outcome = next((name for name in _outcome_columns(layout) if name in layout.columns), "")
    one_side = (
        "" if "team" in layout.columns else "A draw does not show who played together. Name a team column."
    )
    for code, name, fault in (
        (sides.TWICE, "player", LISTED_TWICE),
        (
            sides.ONE_SIDE,
            "match_id",
            Fault("has one side only.", one_side if log.sides == "result" else ""),
        ),
        (sides.UNPLACED, outcome, _UNPLACED),
        (sides.BOTH_AT_HOME, "home" if "home" in layout.columns else "has_advantage", _BOTH_AT_HOME),
        (sides.TEAMMATES + sides.SCORE, "team_score", _OTHER_SCORE),
        (sides.TEAMMATES + sides.RANK, "rank", _TEAMMATES),
        (sides.TEAMMATES + sides.RESULT, "result", _TEAMMATES),
    ):
        if name in layout.columns:
            state.faults.add(lines[faults == code], layout.columns[name][0], fault)


def _refusal(
    verdict: np.void, where: str, line: int, first_line: int, source: Source, layout: Layout
) -> DataError:
    if verdict["fate"] == sides.DISAGREES:
        rivals = ((_outcome_columns(layout)[verdict[role]],) for role in ("decider", "rival"))
        return disagreement(source, layout.columns, line, *rivals)
    if verdict["fate"] == sides.UNCLEAR_SIDES:
        return DataError(
            f"{where} has several winners and several losers, and the log has no team column.\n"
            "If the winners were one side and the losers the other, give --set log.sides=result. If everyone "
            f"played alone, give --set log.sides=players. Or name the teams: {option('team', 'HEADER')}"
        )
    if verdict["fate"] == sides.CROWDED:
        return DataError(
            f"{where} has more players than the limit of {limits.PLAYERS_PER_MATCH:,}. "
            "Is match_id the right column?"
        )
    return DataError(
        f"{where} has another {_DIFFERENCES[verdict['fate']]} than on {source.unit} {first_line}.\n"
        f"The rows of one match must agree. {COMPOUND_ID_ADVICE}"
    )
