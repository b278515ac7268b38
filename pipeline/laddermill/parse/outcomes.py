"""Who won each row's match, from each column that says: a result, a winner, scores or a rank."""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.hashing import string_buffers
from laddermill.base.text import clean_name, listed, quoted
from laddermill.io.source import Source
from laddermill.parse.columns import SEAT_SCORES, Columns, option, squeezed
from laddermill.parse.faults import VALUE, Fault, RowFault
from laddermill.parse.names import NameReader, Seat, split_names
from laddermill.parse.rows import NUMBER_ADVICE, Rows
from laddermill.parse.values import (
    BLANK,
    BLANK_WORDS,
    UNREADABLE,
    cleaned,
    convert,
    distinct,
    is_number,
    numbers,
)
from laddermill.parse.words import (
    DRAWS,
    RESULT_ADVICE,
    SCORELINE,
    SEAT_RESULT_ADVICE,
    UNPLAYED_ADVICE,
    WALKOVER,
    Vocabulary,
    by_colour,
    is_a_date,
    is_cut_short,
    read_scoreline,
    result_of,
)

_WINNER_WORDS = {**dict.fromkeys(DRAWS, 0.5), "home": 1.0, "away": 0.0}
_MADE_A_DATE = Fault(
    "is not a score, but looks like one that a spreadsheet has turned into a date.",
    "Format the column as text in the spreadsheet, and enter its scores again.",
)
_NOT_A_SCORELINE = Fault(
    "is not the score of a whole match, like 4-1, 2-1 aet or 6-4 3-6 7-6(5).",
    f'Mend it, or say what {VALUE} means under [log.results]: 1, 0.5 or 0 for side A, or "unplayed".',
)
_NOT_AMONG_THEM = Fault(
    "is someone who did not play in this match.",
    f"Expected one of its players, several with log.team_separator between them, or {quoted('draw')}. "
    f"{UNPLAYED_ADVICE}",
)
_NOT_A_SCORE = Fault("is not a score.", f"{NUMBER_ADVICE} {UNPLAYED_ADVICE}")
_ONE_SCORE = RowFault("One score is missing.", "Give both scores, or neither.")
_LOWER = Fault(
    "is lower than the score at full time.", "The score after extra time includes that of full time."
)


_SEAT_FAULTS = {
    "rank": Fault(
        "is not a rank.", f"Give the log's own words a place under [log.results], as in {VALUE} = 99"
    ),
    "score": Fault("is not a score.", NUMBER_ADVICE),
    "result": Fault("is not a result.", SEAT_RESULT_ADVICE),
}


class _Flaw(NamedTuple):
    """The rows that a column cannot be read in, and why."""

    which: np.ndarray
    name: str
    fault: Fault
    part: int = 0


@dataclass(frozen=True)
class Outcome:
    names: tuple[str, ...]
    result: np.ndarray  # Side A's score, BLANK or UNREADABLE.
    flaws: list[_Flaw]
    scores: np.ndarray | None = None
    # The matches that were not played, whatever other columns say.
    called_off: np.ndarray | None = None


def _naming(source: Source, columns: Columns, names: tuple[str, ...]) -> tuple[str, str]:
    """The headers of the columns `names`, and the options that choose them."""
    chosen = [(name, source.headers[index]) for name in names for index in columns[name]]
    return listed([header for _, header in chosen]), " ".join(itertools.starmap(option, chosen))


def reject_unreadable(rows: Rows, outcomes: list[Outcome]) -> None:
    """Reject the rows that an outcome column cannot read. If another column can, the advice suggests it."""
    for outcome in outcomes:
        for which, name, fault, part in outcome.flaws:
            if not which.any():
                continue
            for other in outcomes:
                if other is not outcome:
                    headers, options = _naming(rows.source, rows.columns, other.names)
                    advice = f"The outcome is also in {headers}. To go by that alone: {options}"
                    doubt = replace(fault, advice=advice, doubts_column=True)
                    rows.reject(which & np.isfinite(other.result), name, doubt, part)
            if len(outcomes) > 1 and name == "result":
                fault = replace(fault, advice=UNPLAYED_ADVICE, doubts_column=False)
            rows.reject(which, name, fault, part)


def disagreement(source: Source, columns: Columns, line: int, *rivals: tuple[str, ...]) -> DataError:
    headers, options = zip(*(_naming(source, columns, names) for names in rivals), strict=True)
    return DataError(
        f"{source.label}, {source.unit} {line}: the columns {' and '.join(headers)} disagree about the "
        "outcome.\n"
        f"Mend the match, or choose which to go by, here or under [log.columns]: {' or '.join(options)}"
    )


def find_byes(rows: Rows, words: Vocabulary) -> np.ndarray:
    """The rows that have "Bye" for a score or a result, whoever else they name as the winner."""
    byes = np.zeros(len(rows), bool)
    for name in filter(rows.has, ("score", "score_a", "score_b", "result", "byes")):
        with rows.column(name) as array:
            if _may_have_bye(array):
                byes |= convert(array, words.is_bye) == 1
    return byes


def _may_have_bye(array: pa.Array) -> bool:
    if array.type != pa.string():
        return bool(pa.types.is_dictionary(array.type) or array.type == pa.large_string())
    # One look at the bytes clears most columns.
    offsets, data = string_buffers(array)
    return bool((data[offsets[0] : offsets[-1]] | 32 == ord("y")).any())


def read_outcome(
    rows: Rows, words: Vocabulary, names: NameReader, seats: list[Seat]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Side A's score, NaN where there is none; and both sides' points, if the log has them."""
    outcomes = []
    if rows.has("score_a"):
        outcomes.append(_from_scores(rows, words))
    if rows.has("score"):
        is_alone = not any(map(rows.has, ("winner", "loser", "result")))
        outcomes.append(_from_score(rows, words, is_alone))
    for name in filter(rows.has, ("winner", "loser")):
        outcomes.append(_from_winner(rows, words, names, seats, name))
    if rows.has("result"):
        outcomes.insert(0, _from_result(rows, words))
    reject_unreadable(rows, outcomes)
    marked = [each.called_off for each in outcomes if each.called_off is not None]
    called_off = np.logical_or.reduce(marked) if marked else None
    is_played = rows.open if called_off is None else rows.open & ~called_off

    # In an export, the winner of most sets may have the lower total.
    if not rows.is_export:
        for first, second in itertools.combinations(outcomes, 2):
            differ = is_played & (first.result != second.result) & ~np.isnan(first.result + second.result)
            if differ.any():
                raise disagreement(
                    rows.source, rows.columns, rows.lines[differ.argmax()], first.names, second.names
                )
    result = outcomes[0].result if outcomes else np.full(len(rows), BLANK)
    for other in outcomes[1:]:
        result = np.where(np.isnan(result), other.result, result)
    if called_off is not None:
        result = np.where(called_off, BLANK, result)
    return result, next((outcome.scores for outcome in outcomes if outcome.scores is not None), None)


def _white(rows: Rows) -> float | None:
    """Side A's score when White wins, if the players' headers show the colours."""
    if not rows.has("player_a"):
        return None
    a, b = (squeezed(rows.header(name)) for name in ("player_a", "player_b"))
    for score, (white, black) in ((1.0, (a, b)), (0.0, (b, a))):
        if ("white" in white and "black" in black) or (white, black) in (("pw", "pb"), ("w", "b")):
            return score
    return None


def _from_result(rows: Rows, words: Vocabulary) -> Outcome:
    white = _white(rows)
    result = rows.convert("result", lambda text: words.result(text, True, white))
    unreadable = np.isinf(result)
    flaws = [_Flaw(unreadable, "result", Fault("is not a result.", RESULT_ADVICE))]
    if unreadable.any():
        scorelines = rows.convert("result", lambda text: read_scoreline(text) is not None) == 1
        advice = f"If this column holds scores, say so: {option('score', rows.header('result'))}"
        flaws = [
            _Flaw(unreadable & (rows.convert("result", is_a_date) == 1), "result", _MADE_A_DATE),
            _Flaw(unreadable & scorelines, "result", Fault("is not a result.", advice, doubts_column=True)),
            *flaws,
        ]
    return Outcome(("result",), result, flaws)


def _from_score(rows: Rows, words: Vocabulary, is_alone: bool) -> Outcome:
    outcome = _from_scoreline(rows, words, "score", is_alone)
    if rows.has("extra_score"):
        return _after_extra_time(outcome, _from_scoreline(rows, words, "extra_score", is_alone))
    return outcome


def _from_scoreline(rows: Rows, words: Vocabulary, name: str, is_alone: bool) -> Outcome:
    """Read a column of scores such as 4-1. Unless it `is_alone`, a match cut short merely has no score."""

    def read(text: str) -> tuple[float, float, float, bool]:
        if words.is_unplayed(text) or (is_cut_short(text) and not is_alone):
            return BLANK, BLANK, BLANK, False
        if found := SCORELINE.fullmatch(" ".join(text.split())):
            scores = np.array([list(map(rows.read_number, found.groups()))])
            return scores[0, 0], scores[0, 1], _compare(scores)[0], False
        if math.isfinite(own := words.own(text)):
            return BLANK, BLANK, own, False
        return *(read_scoreline(text) or (BLANK, BLANK, UNREADABLE)), is_a_date(text)

    with rows.column(name) as array:
        values, indexes = distinct(array)
    texts = list(map(clean_name, values.to_pylist()))
    parsed = np.array(list(map(read, texts)), float)[indexes]
    unreadable = np.isinf(parsed[:, 2])
    flaws = [
        _Flaw(unreadable & (parsed[:, 3] > 0), name, _MADE_A_DATE),
        _Flaw(unreadable, name, _NOT_A_SCORELINE),
    ]
    # A walkover has a winner, who must not count if the user says that it was not played.
    is_off = np.array([bool(WALKOVER.fullmatch(text)) and words.is_unplayed(text) for text in texts], bool)
    return Outcome((name,), parsed[:, 2], flaws, parsed[:, :2], is_off[indexes] if is_off.any() else None)


def read_winners_outcome(rows: Rows, words: Vocabulary) -> tuple[np.ndarray, np.ndarray | None]:
    """The result and the scores of a log that names the winner and the loser. Scores give only the margin."""
    result, scores = np.ones(len(rows)), None
    if rows.has("score_a"):
        outcome = _from_scores(rows, words)
        reject_unreadable(rows, [outcome])
        scores = outcome.scores
        if outcome.called_off is not None:
            result[outcome.called_off] = BLANK
    elif rows.has("score"):
        outcome = _from_score(rows, words, is_alone=False)
        assert outcome.scores is not None
        # Some logs write the score from the home side's view, and not the winner's.
        scores = np.where((outcome.result == 0)[:, None], outcome.scores[:, ::-1], outcome.scores)
        result[rows.convert("score", lambda text: math.isnan(words.own(text))) == 1] = BLANK
    if rows.has("result"):
        outcome = _from_result(rows, words)
        reject_unreadable(rows, [outcome])
        is_blank = rows.convert("result", lambda text: text.casefold() in BLANK_WORDS) == 1
        result = np.where(is_blank, result, outcome.result)
        advice = "Beside winner and loser, a result is the winner's: a win, a draw or unplayed."
        rows.reject(result == 0, "result", Fault("says that the winner lost.", advice))
    return result, scores


def named_seats(rows: Rows, names: NameReader, seats: list[Seat], name: str) -> np.ndarray:
    """For each row and seat, whether the column names that player. It names none if any name did not play."""
    with rows.column(name):
        listed_names = split_names(rows.text(name), rows.log.team_separator)
    if rows.has("player_a") and not rows.has_sides_in_one_cell:
        listed_names = listed_names[:1]  # One name tells the side.
    found = np.array([names.find(each, [seat.names for seat in seats]) for each in listed_names])
    is_blank = np.array([to_numpy(pc.equal(cleaned(each), "")) for each in listed_names])
    return np.asarray(found.any(axis=0) & (found.any(axis=2) | is_blank).all(axis=0)[:, None])


def read_standing(rows: Rows, words: Vocabulary, names: NameReader, seats: list[Seat]) -> np.ndarray:
    """For each row and seat, 0 for a win and 1 for a loss, by `winner` or `loser`. NaN is unplayed."""
    name = "winner" if rows.has("winner") else "loser"

    def meaning(text: str) -> float:
        if words.is_unplayed(text):
            return BLANK
        return 0.0 if text.casefold() in DRAWS or words.own(text) == 0.5 else UNREADABLE

    found, side = named_seats(rows, names, seats, name), np.array([seat.side for seat in seats])
    standing = ((found @ (side[:, None] == side)) == (name == "loser")).astype(float)
    others = ~found.any(axis=1)
    standing[others] = convert(rows.text(name).filter(others), meaning)[:, None]
    rows.reject(np.isinf(standing[:, 0]), name, _NOT_AMONG_THEM)
    return np.asarray(standing)


def _from_winner(rows: Rows, words: Vocabulary, names: NameReader, seats: list[Seat], name: str) -> Outcome:
    """Read a column that names the winner or, if `name` says so, the loser."""
    headers = {squeezed(rows.header(seat.column, seat.part)): 1.0 - seat.side for seat in seats}
    white = _white(rows)

    def meaning(text: str) -> float:
        if (own := words.own(text)) != UNREADABLE:
            return own
        if words.is_unplayed(text):
            return BLANK
        word = text.casefold()
        score = headers.get(squeezed(text), _WINNER_WORDS.get(word, by_colour(word, white)))
        return abs(1 - score) if name == "loser" else score

    found, side = named_seats(rows, names, seats, name), np.array([seat.side for seat in seats])
    has_a, has_b = (found[:, side == number].any(axis=1) for number in (0, 1))
    result = np.where(has_a & has_b, 0.5, has_b if name == "loser" else has_a)
    others = ~(has_a | has_b)
    result[others] = convert(rows.text(name).filter(others), meaning)
    advice = (
        f"Expected the name of one of them, or {quoted('draw')}. If {VALUE} is a word for an outcome, say "
        f"which under [log.results]: {VALUE} = 1 for side A's win, 0.5 for a draw, 0 for a loss, or "
        f'"unplayed".'
    )
    return Outcome(
        (name,), result, [_Flaw(np.isinf(result), name, Fault("did not play in this match.", advice))]
    )


def read_points(rows: Rows, words: Vocabulary, name: str, part: int = 0) -> np.ndarray:
    with rows.column(name, part) as array:
        return numbers(array, lambda text: BLANK if words.is_unplayed(text) else rows.read_number(text))


def _compare(scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(np.isinf(scores).any(axis=1), UNREADABLE, result_of(scores[:, 0] - scores[:, 1]))


def _from_scores(rows: Rows, words: Vocabulary) -> Outcome:
    sets = [_pair(rows, words, ("score_a", "score_b"), part) for part in range(len(rows.columns["score_a"]))]
    outcome = _without_disqualified(sets[0], words) if len(sets) == 1 else _by_sets(sets)
    if words.is_unplayed("0-0") and outcome.scores is not None:
        outcome = replace(outcome, result=np.where((outcome.scores == 0).all(axis=1), BLANK, outcome.result))
    if rows.has("extra_score_a"):
        return _after_extra_time(outcome, _pair(rows, words, ("extra_score_a", "extra_score_b")))
    return outcome


def _pair(rows: Rows, words: Vocabulary, names: tuple[str, str], part: int = 0) -> Outcome:
    scores = np.stack([read_points(rows, words, name, part) for name in names], axis=1)
    flaws = []
    for side, name in enumerate(names):
        flaws.append(_Flaw(np.isinf(scores[:, side]), name, _NOT_A_SCORE, part))
        flaws.append(
            _Flaw(np.isnan(scores[:, side]) & np.isfinite(scores[:, 1 - side]), name, _ONE_SCORE, part)
        )
    return Outcome(names, _compare(scores), flaws, scores)


def _by_sets(sets: list[Outcome]) -> Outcome:
    """Combine the sets: whoever wins most of them wins, and each side's score is its total."""
    results = np.stack([each.result for each in sets])
    is_played = np.isfinite(results)
    lead = np.where(is_played, results - 0.5, 0).sum(axis=0)
    totals = np.where(is_played[:, :, None], np.array([each.scores for each in sets]), 0).sum(axis=0)
    result = np.where(is_played.any(axis=0), result_of(lead), BLANK)
    totals[np.isnan(result)] = BLANK
    result[np.isinf(results).any(axis=0)] = UNREADABLE
    return Outcome(sets[0].names, result, [flaw for each in sets for flaw in each.flaws], totals)


def _after_extra_time(full: Outcome, extra: Outcome) -> Outcome:
    assert full.scores is not None
    assert extra.scores is not None
    # Some logs write 0-0 where there was no extra time.
    is_given = ~np.isnan(extra.result) & ((extra.scores != 0).any(axis=1) | np.isnan(full.result))
    is_lower = is_given[:, None] & (extra.scores < full.scores)
    lower = [_Flaw(is_lower[:, side], extra.names[-side], _LOWER) for side in (0, 1)]
    return replace(
        full,
        result=np.where(is_given, extra.result, full.result),
        flaws=[*full.flaws, *extra.flaws, *lower],
        scores=np.where(is_given[:, None], extra.scores, full.scores),
    )


def _without_disqualified(outcome: Outcome, words: Vocabulary) -> Outcome:
    """Mark a match with a score of -1 as not played. Bracket sites give that to a player who is absent."""
    scores = outcome.scores
    assert scores is not None
    if not (scores < 0).any() or math.isfinite(meaning := words.minus_one):
        return outcome
    is_marked = (scores == -1).any(axis=1)
    if math.isinf(meaning):
        is_beaten = is_marked & (scores > 0).any(axis=1)
        is_marked &= ~is_beaten
        words.negatives.update(
            marks=int(is_marked.sum()),
            beaten=int(is_beaten.sum()),
            others=int(((scores < 0) & (scores != -1)).sum()),
        )
    return replace(
        outcome,
        flaws=[flaw._replace(which=flaw.which & ~is_marked) for flaw in outcome.flaws],
        called_off=is_marked,
    )


def role_of(name: str) -> str:
    return "score" if name in SEAT_SCORES else name


def read_seat_outcome(rows: Rows, words: Vocabulary, name: str, part: int = 0) -> Outcome:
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
    return Outcome((name,), values, [_Flaw(np.isinf(values), name, _SEAT_FAULTS[role_of(name)])])
