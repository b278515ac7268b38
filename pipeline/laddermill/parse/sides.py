"""The rows of one match of a long log, settled into sides and places. Compiled: arrays in, arrays out."""

import math
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.compiling import inlined, kernel
from laddermill.base.hashing import mix
from laddermill.model.matches import NO_PLACE
from laddermill.parse.in_place import GROUPED, SORTED, group, sort

# The bits of a row's marks.
STRIKES_OUT, IS_BAD, HAS_LEFT, IS_HOME, IS_LEFT_OUT = 1, 2, 4, 8, 16
# The outcome columns, in the order in which they are trusted for the places: a later one may be coarser.
RANK, SCORE, RESULT = range(3)
# What becomes of a match. From OTHER_TIME on, it stops the run.
SOUND, IS_STRUCK, REJECTED, UNPLAYED, SKIPPED = range(5)
OTHER_TIME, OTHER_POOL, OTHER_ORDER, OTHER_WEIGHT, CROWDED, DISAGREES, UNCLEAR_SIDES = range(5, 12)
# What is wrong with a row. Teammates who differ get TEAMMATES plus the outcome column.
FINE, WITH_ITS_MATCH, TWICE, ONE_SIDE, UNPLACED, BOTH_AT_HOME, TEAMMATES = range(7)
# What the scores of a match's teammates are like. With TWO_WINNERS they repeat, and sums change the places.
NO_SIGN, VARIED, REPEATED, TWO_WINNERS = range(4)
# `sides_by` where no outcome column forms the sides: they follow `team`, or nothing says what they are.
BY_TEAM, UNSAID = -1, -2

# `row` is the one to blame. The places follow the outcome column `decider`, which `rival` may contradict.
VERDICT = np.dtype(
    [(name, "i4") for name in ("fate", "row", "copies", "size", "home", "decider", "rival", "scoring")]
)
SEATED_ROW = np.dtype([("row", "i8"), ("side", "i8"), ("copies", "i8"), *GROUPED])
SIDE = np.dtype(
    [
        *SORTED,  # A lower `standing` is better.
        ("outcomes", "f8", 3),
        ("one_score", "f8"),  # The first score among the side's rows.
        (
            "best_from_here",
            "f8",
        ),  # For the n-th side: a later column's best standing from the n-th place down.
        *((name, "i8") for name in ("row", "marks", "scorers", "is_varied", "place", "size", "number", "at")),
    ]
)


class SeatColumns(NamedTuple):
    """`order`, `weight`, and each of `outcomes`, is empty where the log lacks it."""

    time: np.ndarray
    order: np.ndarray
    weight: np.ndarray
    player: np.ndarray
    person: np.ndarray
    pool: np.ndarray
    team: np.ndarray
    marks: np.ndarray
    outcomes: tuple[np.ndarray, np.ndarray, np.ndarray]
    # In an export, the winner of most sets may have the lower total.
    may_disagree: bool
    keeps_unplayed: bool
    sums_scores: bool
    # The outcome column in which teammates are alike, or BY_TEAM or UNSAID.
    sides_by: int


class Settled(NamedTuple):
    """A verdict for each match, a fault for each row, and the seats of the sound matches, end to end."""

    verdicts: np.ndarray
    faults: np.ndarray
    row: np.ndarray
    side: np.ndarray
    place: np.ndarray
    score: np.ndarray


@kernel
def settle(rows: SeatColumns, bounds: np.ndarray, seats: np.ndarray, sides: np.ndarray, out: Settled) -> int:
    """Settle each match into `out`, and return the number of seats. `seats` and `sides` are work space."""
    written = 0
    for match in range(len(bounds) - 1):
        verdict = out.verdicts[match]
        verdict.fate = _screen(rows, bounds[match], bounds[match + 1], len(seats), verdict, out.faults)
        if verdict.fate != SOUND:
            continue
        players = seats[: _seat(rows, bounds[match], bounds[match + 1], seats, verdict)]
        teams = sides[: _form_sides(rows, players, sides)]
        verdict.scoring = _scoring(teams) if rows.sums_scores and len(teams) < len(players) else NO_SIGN
        verdict.fate = _judge(rows, players, teams, verdict, out.faults)
        if verdict.fate == SOUND:
            _write(players, teams, verdict, out, written)
            written += len(players)
        elif verdict.fate == REJECTED:
            for seat in range(len(players)):
                out.faults[players[seat].row] = max(out.faults[players[seat].row], WITH_ITS_MATCH)
    return written


@inlined
def _screen(rows: SeatColumns, start: int, stop: int, most: int, verdict: Any, faults: np.ndarray) -> int:
    """The fate of a match that is skipped or void, has a bad row, or cannot be one match."""
    marks = 0
    for row in range(start, stop):
        if rows.marks[row] & STRIKES_OUT and not marks & STRIKES_OUT:
            verdict.row = row
        marks |= rows.marks[row]
    if marks & (IS_LEFT_OUT | STRIKES_OUT):
        return SKIPPED if marks & IS_LEFT_OUT else IS_STRUCK
    if marks & IS_BAD:
        for row in range(start, stop):
            faults[row] = FINE if rows.marks[row] & IS_BAD else WITH_ITS_MATCH  # Bad rows are noted already.
        return REJECTED
    for row in range(start + 1, stop):
        verdict.row = row
        if rows.time[row] != rows.time[start]:
            return OTHER_TIME
        if rows.pool[row] != rows.pool[start]:
            return OTHER_POOL
        if len(rows.order) and rows.order[row] != rows.order[start]:
            return OTHER_ORDER
        if len(rows.weight) and rows.weight[row] != rows.weight[start]:
            return OTHER_WEIGHT
        if row - start >= most:
            return CROWDED
    return SOUND


@inlined
def _outcome(rows: SeatColumns, column: int, row: int) -> float:
    return rows.outcomes[column][row] if len(rows.outcomes[column]) else math.nan


@inlined
def _bits(value: float) -> np.uint64:
    """A number as a key, with one for all NaNs and one for both zeros."""
    return np.uint64(np.float64(math.inf if math.isnan(value) else value + 0.0).view(np.uint64))


@inlined
def _count_copies(rows: SeatColumns, seats: np.ndarray) -> int:
    """Group the seats whose rows are alike. Returns the size that all groups have, or else 1."""
    for index in range(len(seats)):
        row = seats[index].row
        key = mix(np.uint64(np.int64(rows.player[row]) << 8 | rows.marks[row] & HAS_LEFT))
        key = mix(key ^ rows.team[row])
        for column in range(3):
            key = mix(key ^ _bits(_outcome(rows, column, row)))
        seats[index].key, seats[index].copies = key, 0
    group(seats)
    for index in range(len(seats)):
        seats[seats[index].first].copies += 1
    for index in range(len(seats)):
        if seats[seats[index].first].copies != seats[0].copies:
            return 1
    return int(seats[0].copies)


@inlined
def _seat(rows: SeatColumns, start: int, stop: int, seats: np.ndarray, verdict: Any) -> int:
    """Seat a match's rows, and return how many. If the whole match is repeated, only one copy is seated."""
    times = 0
    for row in range(start, stop):
        seats[row - start].row = row
        times += rows.player[row] == rows.player[start]
    if times > 1:
        times = _count_copies(rows, seats[: stop - start])
    verdict.copies, count = times - 1, 0
    for index in range(stop - start):
        if times == 1 or seats[index].first == index:
            seats[count].row = start + index
            count += 1
    return count


@inlined
def _form_sides(rows: SeatColumns, seats: np.ndarray, sides: np.ndarray) -> int:
    """Sides in order of appearance, each with its score, and its lowest rank and result."""
    count = 0
    by = rows.sides_by if len(seats) > 2 else BY_TEAM  # Two players who draw are no team.
    for index in range(len(seats)):
        row = seats[index].row
        outcome = _outcome(rows, by, row) if by >= 0 else math.nan
        # Inverted, so that an outcome of 0 is not taken for the team of the player whose code is 0.
        seats[index].key = rows.team[row] if math.isnan(outcome) else ~_bits(outcome)
    group(seats)
    for index in range(len(seats)):
        row, first = seats[index].row, seats[index].first
        number = count if first == index else seats[first].side
        side, seats[index].side = sides[number], number
        if number == count:
            side.row, side.size, side.marks, side.scorers, side.is_varied = row, 0, 0, 0, 0
            side.outcomes[RANK] = side.outcomes[SCORE] = side.outcomes[RESULT] = math.nan
            count += 1
        side.size += 1
        side.marks |= rows.marks[row]
        side.outcomes[RANK] = np.fmin(side.outcomes[RANK], _outcome(rows, RANK, row))
        side.outcomes[RESULT] = np.fmin(side.outcomes[RESULT], _outcome(rows, RESULT, row))
        points = _outcome(rows, SCORE, row)
        if not math.isnan(points):
            if not side.scorers:
                side.outcomes[SCORE] = side.one_score = points
            elif rows.sums_scores:
                side.outcomes[SCORE] += points
            side.is_varied |= points != side.one_score
            side.scorers += 1
    for number in range(count):
        if sides[number].scorers > 1 and rows.sums_scores:
            # Rounded, so that 0.1 + 0.2 ties with 0.3 and the order of the rows cannot matter.
            sides[number].outcomes[SCORE] = np.rint(sides[number].outcomes[SCORE] * 1e9) / 1e9
    return count


@inlined
def _scoring(sides: np.ndarray) -> int:
    sign = NO_SIGN
    for number in range(len(sides)):
        if sides[number].is_varied:
            return VARIED
        if sides[number].scorers > 1 and sides[number].one_score != 0:
            sign = REPEATED
    if sign != REPEATED:
        return sign
    for number in range(len(sides)):
        sides[number].standing = sides[number].one_score if sides[number].scorers else math.inf
    sort(sides)
    for at in range(1, len(sides)):
        low, high = sides[sides[at - 1].order], sides[sides[at].order]
        step = high.outcomes[SCORE] - low.outcomes[SCORE]
        if high.scorers and np.sign(step) != np.sign(high.one_score - low.one_score):
            return TWO_WINNERS
    return sign


@inlined
def _standing(side: Any, column: int) -> float:
    return float(side.outcomes[column] if column == RANK else -side.outcomes[column])


@inlined
def _judge(rows: SeatColumns, seats: np.ndarray, sides: np.ndarray, verdict: Any, faults: np.ndarray) -> int:
    decider, marks = RESULT + 1, 0
    for number in range(len(sides)):
        marks |= sides[number].marks
        for column in range(3):
            decider = decider if math.isnan(sides[number].outcomes[column]) else min(decider, column)
    has_result, verdict.decider = decider <= RESULT, min(decider, RESULT)
    if not has_result and not marks & HAS_LEFT:
        if not rows.keeps_unplayed or len(sides) == 1:
            return UNPLAYED
    elif _has_bad_seats(rows, seats, sides, faults):
        return REJECTED

    unplaced = False
    for number in range(len(sides)):
        sides[number].standing, sides[number].place = _standing(sides[number], verdict.decider), NO_PLACE
    if not has_result:
        return SOUND
    for index in range(len(seats)):
        side = sides[seats[index].side]
        if math.isnan(side.standing) and not side.marks & HAS_LEFT:
            faults[seats[index].row], unplaced = UNPLACED, True
    if unplaced:
        return REJECTED
    _place(sides)
    if rows.sides_by == UNSAID and verdict.decider != RANK and _may_be_teams(rows, sides):
        verdict.row = seats[0].row
        return UNCLEAR_SIDES
    return DISAGREES if not rows.may_disagree and _disagrees(rows, sides, verdict) else SOUND


@inlined
def _may_be_teams(rows: SeatColumns, sides: np.ndarray) -> bool:
    """Whether there are several winners and several losers, and no scores that rank them one by one."""
    winners = losers = firsts = last = 0
    for number in range(len(sides)):
        winners += sides[number].outcomes[RESULT] == 1
        losers += sides[number].outcomes[RESULT] == 0
        firsts += sides[number].place == 1
        last = max(last, sides[number].place if sides[number].standing < math.inf else 0)
    if not rows.sums_scores and not winners:
        winners, losers = firsts, len(sides) - firsts
    return winners > 1 and losers > 1 and not (firsts == winners and last > 2)


@inlined
def _has_bad_seats(rows: SeatColumns, seats: np.ndarray, sides: np.ndarray, faults: np.ndarray) -> bool:
    found = False
    for index in range(len(seats)):
        seats[index].key = rows.person[seats[index].row]
    group(seats)
    for index in range(len(seats)):
        if seats[index].first != index:
            faults[seats[index].row], found = TWICE, True
    if not found and len(sides) == 1:
        faults[seats[0].row], found = ONE_SIDE, True
    for column in (RANK, RESULT):
        if not found and len(rows.outcomes[column]):
            for index in range(len(seats)):
                if rows.outcomes[column][seats[index].row] > sides[seats[index].side].outcomes[column]:
                    faults[seats[index].row], found = TEAMMATES + column, True
    if not found and not rows.sums_scores:
        for index in range(len(seats)):
            if sides[seats[index].side].is_varied:
                faults[seats[index].row], found = TEAMMATES + SCORE, True
    at_home = 0
    for number in range(len(sides)):
        at_home += sides[number].marks & IS_HOME > 0
        if not found and at_home > 1:
            faults[sides[number].row], found = BOTH_AT_HOME, True
    return found


@inlined
def _place(sides: np.ndarray) -> None:
    """Number the sides' places from 1, without gaps. A leaver's side with no place is last."""
    for number in range(len(sides)):
        if math.isnan(sides[number].standing):
            sides[number].standing = math.inf
    sort(sides)
    place, standing = 0, math.nan
    for at in range(len(sides)):
        side = sides[sides[at].order]
        place += side.standing != standing
        side.place, standing = place, side.standing


@inlined
def _disagrees(rows: SeatColumns, sides: np.ndarray, verdict: Any) -> bool:
    """Whether a later outcome column contradicts the deciding one. It may tie sides, as "loss" does."""
    for column in range(verdict.decider + 1, 3):
        if not len(rows.outcomes[column]):
            continue
        best, has_lower_draw = math.inf, False
        for at in range(len(sides) - 1, -1, -1):
            side = sides[sides[at].order]
            if side.standing < math.inf:
                best = np.fmin(best, _standing(side, column))
                has_lower_draw |= column == RESULT and side.place > 1 and side.outcomes[RESULT] == 0.5
            sides[side.place - 1].best_from_here = best
        for first in range(len(sides)):
            above = sides[first]
            has_drawn = has_lower_draw and above.place == 1 and above.outcomes[RESULT] == 0.5
            if not has_drawn and not sides[above.place - 1].best_from_here < _standing(above, column):
                continue
            # Some side contradicts this one, so this search is made once at most.
            for second in range(len(sides)):
                below = sides[second]
                if above.standing <= below.standing < math.inf:
                    step = _standing(below, column) - _standing(above, column)
                    if step < 0 or (has_drawn and step == 0 and below.place > 1):
                        verdict.row, verdict.rival = below.row, column
                        return True
    return False


@inlined
def _write(seats: np.ndarray, sides: np.ndarray, verdict: Any, out: Settled, at: int) -> None:
    """Write a match's seats side by side, starting with the side at home."""
    verdict.size, written = len(seats), 0
    for home in (IS_HOME, 0):
        for number in range(len(sides)):
            side = sides[number]
            if side.marks & IS_HOME == home:
                verdict.home |= home
                side.number, side.at = written, at
                written, at = written + 1, at + side.size
    for index in range(len(seats)):
        side = sides[seats[index].side]
        out.row[side.at], out.side[side.at], out.place[side.at] = seats[index].row, side.number, side.place
        if len(out.score):
            out.score[side.at] = side.outcomes[SCORE] if side.standing < math.inf else math.nan
        side.at += 1
