"""Logs with a row for each match, of two sides or of many players."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import offsets_of, run_starts, to_numpy
from laddermill.model.calendar import NEVER
from laddermill.model.matches import HOME, NO_PLACE, PER_MATCH, Matches
from laddermill.parse.columns import Layout, is_pgn
from laddermill.parse.faults import LISTED_TWICE, Fault, RowFault
from laddermill.parse.names import (
    MISSING_PLAYER,
    MISSING_POOL,
    NO_NAME,
    NameReader,
    Seat,
    split_names,
    split_sides,
)
from laddermill.parse.outcomes import (
    find_byes,
    read_outcome,
    read_points,
    read_seat_outcome,
    read_standing,
    read_winners_outcome,
)
from laddermill.parse.rows import Rows
from laddermill.parse.state import ParseState, for_prediction
from laddermill.parse.stats import STAT_OF
from laddermill.parse.values import BLANK_WORDS, UNREADABLE, cleaned, convert

_NO_LOSER = Fault(
    "says that the loser left, but this match has no loser.", "Give it a winner, or another value."
)
_UNPLACED = RowFault("This player has no place, beside others who have one.")
_ONE_SIDE = Fault(
    "has only one side.", 'Expected "vs" between the sides, or the text that log.team_separator gives.'
)
_THIRD_SIDE = Fault(
    "has more than two sides.", "For such matches, give this header as player, and another as winner."
)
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
        advice = "This file has no players, so it can only cancel matches."
        rows.reject(rows.open, "void", Fault("does not cancel the match.", advice))
        state.rejected += int(rows.bad.sum())
        return None
    rows.reject_short(layout.least_width)

    seats = _seats(rows, layout)
    side = np.array([seat.side for seat in seats], np.int32)
    pools, lacks_pool = state.names.pools(rows)
    players = state.names.players(seats, pools)
    is_taken = players != NO_NAME
    if layout.has_two_sides:
        byes = find_byes(rows, state.words)
        if is_pgn(rows.source):
            byes |= is_taken.sum(axis=1) == 1  # The opponent is "?".
        state.unplayed += int(np.count_nonzero(rows.set_aside(byes)))
    is_full = bool(is_taken.all())
    if not is_full:
        _reject_missing_players(rows, layout, seats, side, is_taken)
    left = _leavers(rows, state.names, seats, side) & is_taken
    has_home = layout.kind == "wide" and not rows.has("opponent")
    home = ~rows.switch("neutral") if has_home else np.zeros(len(rows), bool)
    if not layout.has_two_sides:
        place, scores = _read_places(rows, state, seats, is_taken, left)
    else:
        # A winner is written first only because they won, so that side gets no home advantage.
        result, scores = (
            read_outcome(rows, state.words, state.names, seats)
            if layout.kind == "wide"
            else read_winners_outcome(rows, state.words)
        )
        place = np.ones(players.shape, np.int32)
        for number, seat in enumerate(seats):
            place[:, number] += result == seat.side
        place[np.isnan(result)] = NO_PLACE
        for index, who in rows.looked_up(rows.log.leavers, ""):
            rows.reject_under((who == "loser") & (result != 0) & (result != 1), index, _NO_LOSER)
            for number, letter in enumerate("ab"):
                has_left = (who == letter) | (who == "both") | (who == "loser") & (result == number)
                left |= has_left[:, None] & (side == number) & is_taken
    no_result = place[:, 0] == NO_PLACE
    unplayed = np.zeros(len(rows), bool)
    if no_result.any() and not state.are_fixtures:
        unplayed = rows.set_aside(no_result & ~left.any(axis=1))
        state.unplayed += int(unplayed.sum())

    if not state.are_fixtures:
        rows.reject(lacks_pool, "pool", MISSING_POOL)
        if ids is not None:
            rows.reject_missing_ids(ids, rows.open)
            if (gives_none := ~(rows.open | rows.bad | void)).any():
                state.add_unplayed(ids.filter(gives_none), rows.lines[gives_none])
    time = rows.times(state.times, "played_at", may_be_blank=state.are_fixtures)
    numbers, stats = rows.order() | rows.named_numbers(PER_MATCH), _stats(rows, seats)
    persons = state.names.persons(players)
    for later, seat in enumerate(seats):
        for earlier in range(later):
            twice = persons[:, later] == persons[:, earlier]
            if not is_full:
                twice &= is_taken[:, later] & is_taken[:, earlier]
            rows.reject(twice, seat.column, LISTED_TWICE, seat.part)
    if rows.has("opponent"):
        teams = [np.where(is_taken, persons, NO_NAME)[:, side == number] for number in (0, 1)]
        state.duplicates += state.listed_twice.drop_seconds(rows, time, teams, result)
    state.rejected += int(np.count_nonzero(rows.bad))

    sides = np.tile(side, (len(rows), 1))
    if not is_full and not layout.has_two_sides:
        sides = _without_gaps(side, is_taken)

    def taken(values: np.ndarray) -> np.ndarray:
        return values.ravel() if is_full else values[is_taken]

    matches = Matches(
        time=time,
        arrival=rows.lines,
        flags=home.view(np.uint8) * np.uint8(HOME),
        offsets=np.arange(0, players.size + 1, len(seats), dtype=np.int32)
        if is_full
        else offsets_of(is_taken.sum(axis=1)),
        player=taken(players),
        side=taken(sides),
        place=taken(place),
        left=taken(left.view(np.uint8)),
        score=None if scores is None else taken(scores[:, side]),
        stat=None if stats is None else taken(stats),
        ids=ids,
        **numbers,
    )
    if state.first_row is None:
        return matches.filter(rows.open)
    # An undated fixture is predicted at the earliest time. An undated unplayed row of a log is dropped.
    matches = replace(matches, time=np.where(time == NEVER, 0, time))
    keep = rows.open | unplayed & (time != NEVER)
    return for_prediction(matches.filter(keep), np.repeat(rows.lines[keep], matches.sizes[keep]), state)


def _read_places(
    rows: Rows, state: ParseState, seats: list[Seat], is_taken: np.ndarray, left: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """A place for each seat, and a score for each side if the log has scores."""
    side = np.array([seat.side for seat in seats])
    firsts = np.flatnonzero(run_starts(side))
    has_players, has_leaver = (np.logical_or.reduceat(each, firsts, axis=1) for each in (is_taken, left))
    values = {}
    for name in filter(rows.has, ("rank", "score")):
        outcomes = [read_seat_outcome(rows, state.words, name, part) for part in range(len(firsts))]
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
    if "rank" in values:
        standing = values["rank"]
    elif "score" in values:
        standing = -values["score"]
    elif rows.has("winner") or rows.has("loser"):
        standing = read_standing(rows, state.words, state.names, seats)[:, firsts]
    else:
        standing = np.arange(len(firsts), dtype=float)
    standing = np.where(has_players, standing, np.nan)
    is_played = ~np.isnan(standing).all(axis=1)
    if values:
        name = "rank" if "rank" in values else "score"
        for part in range(len(firsts)):
            unplaced = is_played & has_players[:, part] & np.isnan(standing[:, part]) & ~has_leaver[:, part]
            rows.reject(unplaced, name, _UNPLACED, part)

    if "rank" in values:
        rated = rows.open & is_played
        places, lines = standing[rated].ravel(), np.repeat(rows.lines[rated], len(firsts))
        state.low_places.note(places, lines, np.arange(0, len(places), len(firsts)))

    standing = np.nan_to_num(standing, nan=np.inf, posinf=np.inf)
    order = np.argsort(standing, axis=1)
    ordered = np.take_along_axis(standing, order, axis=1)
    place = np.ones(standing.shape, np.int32)
    np.put_along_axis(place, order[:, 1:], 1 + np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1), axis=1)
    place[~is_played] = NO_PLACE
    return place[:, side], values.get("score")


def _seats(rows: Rows, layout: Layout) -> list[Seat]:
    """The seats of a row, ordered by side. In a layout of many players, each header is a side."""
    columns = {
        "wide": ("player_a", "player_b"),
        "winner-loser": ("winner", "loser"),
        "many": ("player",),
    }.get(layout.kind, ("places",))
    if rows.has_sides_in_one_cell:
        return _seats_in_one_cell(rows, columns)
    seats = []
    for number, column in enumerate(columns):
        for part in range(len(rows.columns[column])):
            with rows.column(column, part):
                names = split_names(rows.text(column, part), rows.log.team_separator)
            seats += [Seat(column, part, number if len(columns) == 2 else part, each) for each in names]
    return seats


def _seats_in_one_cell(rows: Rows, columns: tuple[str, ...]) -> list[Seat]:
    separator = rows.log.team_separator
    with rows.column(columns[0]):
        sides = split_sides(rows.text(columns[0]), separator)
        if len(columns) == 2:
            for further in sides[2:]:
                rows.reject(to_numpy(pc.not_equal(cleaned(further), "")), columns[0], _THIRD_SIDE)
            sides = sides[:2]
        return [
            Seat(columns[number % len(columns)], 0, number, each)
            for number, names in enumerate(sides)
            for each in split_names(names, separator)
        ]


def _stats(rows: Rows, seats: list[Seat]) -> np.ndarray | None:
    """Each seat's own figure, if the log has any. A side's only header serves all its players."""
    if not any(rows.has(STAT_OF[seat.column]) for seat in seats):
        return None
    figures = []
    for seat in seats:
        name = STAT_OF[seat.column]
        figures.append(rows.bounded("stat", name, seat.part if len(rows.columns.get(name, ())) > 1 else 0))
    return np.stack(figures, axis=1)


def _reject_missing_players(
    rows: Rows, layout: Layout, seats: list[Seat], side: np.ndarray, is_taken: np.ndarray
) -> None:
    sizes = np.stack([is_taken[:, side == number].sum(axis=1) for number in range(side.max() + 1)], axis=1)
    is_short = (sizes > 0).sum(axis=1) < 2
    if layout.has_two_sides and [seat.part for seat in seats] == [0, 1, 0, 1]:
        # Singles among doubles are usual. One against two is more likely a name that was left out.
        is_short |= sizes[:, 0] != sizes[:, 1]
    if rows.has_sides_in_one_cell:
        rows.reject(is_short & is_taken.any(axis=1), seats[0].column, _ONE_SIDE)
    for number, seat in enumerate(seats):
        is_blamed = sizes[:, seat.side] == sizes.min(axis=1)
        rows.reject(is_short & is_blamed & ~is_taken[:, number], seat.column, MISSING_PLAYER, seat.part)


def _without_gaps(side: np.ndarray, is_taken: np.ndarray) -> np.ndarray:
    """Each seat's side, counted among the sides that have a player in its row."""
    has_players = np.logical_or.reduceat(is_taken, np.flatnonzero(run_starts(side)), axis=1)
    return np.asarray(np.cumsum(has_players, axis=1, dtype=np.int32)[:, side] - np.int32(1))


def _leavers(rows: Rows, names: NameReader, seats: list[Seat], side: np.ndarray) -> np.ndarray:
    def meaning(text: str) -> float:
        if text.casefold() == "both":
            return _EVERYBODY
        return _NOBODY if text.casefold() in ("no", "false", "none", "-", *BLANK_WORDS) else UNREADABLE

    left = np.zeros((len(rows), len(seats)), bool)
    if rows.has("disconnected"):
        filled = np.flatnonzero(pc.not_equal(rows.text("disconnected"), ""))
        leaver = rows.text("disconnected").take(filled)
        left[filled] = names.find(leaver, [seat.names.take(filled) for seat in seats])
        unnamed = ~left[filled].any(axis=1)
        meant = np.full(len(rows), _NOBODY)
        meant[filled[unnamed]] = convert(leaver.filter(unnamed), meaning)
        left[meant == _EVERYBODY] = True
        advice = "Expected the leaver's name, or both. For yes or no, use disconnected_a and disconnected_b."
        rows.reject(np.isinf(meant), "disconnected", Fault("did not play in this match.", advice))
    for number, name in enumerate(("disconnected_a", "disconnected_b")):
        if rows.has(name):
            left[:, side == number] |= rows.switch(name)[:, None]
    return left
