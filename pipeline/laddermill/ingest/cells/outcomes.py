"""The outcome of a wide log's rows, from each column that has one."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from laddermill.errors import DataError
from laddermill.ingest.cells import values as cells
from laddermill.ingest.cells.faults import VALUE, Fault
from laddermill.ingest.cells.names import Seat, same_name, split_names
from laddermill.ingest.cells.rows import NUMBER_ADVICE, Rows
from laddermill.ingest.cells.scorelines import SCORELINE, is_a_date, is_cut_short, read_scoreline
from laddermill.ingest.cells.values import BLANK, UNREADABLE
from laddermill.ingest.cells.words import DRAWS, RESULT_ADVICE, UNPLAYED_ADVICE, Vocabulary
from laddermill.ingest.columns import Columns, option, squeezed
from laddermill.ingest.sources.source import Source
from laddermill.text import clean_name, listed, quoted

_WINNER_WORDS = {**dict.fromkeys(DRAWS, 0.5), "white": 1.0, "home": 1.0, "black": 0.0, "away": 0.0}
_MADE_A_DATE = Fault(
    "is not a score, but looks like one that a spreadsheet has turned into a date.",
    "Format the column as text in the spreadsheet, and enter its scores again.",
)
_NOT_A_SCORELINE = Fault(
    "is not the score of a whole match, like 4-1, 2-1 aet or 6-4 3-6 7-6(5).",
    f'Mend it, or say what {VALUE} means under [log.results]: 1, 0.5 or 0 for side A, or "unplayed".',
)


@dataclass(frozen=True)
class Outcome:
    names: tuple[str, ...]
    result: np.ndarray  # Side A's score, BLANK or UNREADABLE.
    # The rows that each of `names` cannot be read in, and why.
    faults: list[tuple[np.ndarray, str, Fault]]
    scores: np.ndarray | None = None


def _naming(source: Source, columns: Columns, names: tuple[str, ...]) -> tuple[str, str]:
    """These columns' headers, and the options that choose them."""
    headers = [source.headers[columns[name][0]] for name in names]
    return listed(headers), " ".join(map(option, names, headers))


def reject_unreadable(rows: Rows, outcomes: list[Outcome]) -> None:
    """Where another column can read the rows, suggest it, and not words that would force this one."""
    for outcome in outcomes:
        for which, name, fault in outcome.faults:
            for other in outcomes if which.any() else ():
                if other is not outcome:
                    headers, options = _naming(rows.source, rows.columns, other.names)
                    advice = f"The outcome is also in {headers}. To go by that alone: {options}"
                    rows.reject(which & np.isfinite(other.result), name, Fault(fault.cause, advice, True))
            if len(outcomes) > 1 and name == "result":
                fault = Fault(fault.cause, UNPLAYED_ADVICE)
            rows.reject(which, name, fault)


def disagreement(source: Source, columns: Columns, line: int, *rivals: tuple[str, ...]) -> DataError:
    headers, options = zip(*(_naming(source, columns, names) for names in rivals), strict=True)
    return DataError(
        f"{source.label}, {source.unit} {line}: the columns {' and '.join(headers)} disagree about the "
        "outcome.\n"
        f"Mend the match, or choose which to go by, here or under [log.columns]: {' or '.join(options)}"
    )


def read_outcome(rows: Rows, words: Vocabulary, seats: list[Seat]) -> tuple[np.ndarray, np.ndarray | None]:
    """Side A's score, NaN where there is none; and both sides' points, if the log has them."""
    outcomes = []
    if rows.has("score_a"):
        outcomes.append(_from_scores(rows, words))
    if rows.has("score"):
        outcomes.append(_from_scoreline(rows, words, is_alone=not (rows.has("winner") or rows.has("result"))))
    if rows.has("winner"):
        outcomes.append(_from_winner(rows, words, seats))
    if rows.has("result"):
        outcomes.insert(0, _from_result(rows, words))
    reject_unreadable(rows, outcomes)

    # In an export, the winner of most sets may have the lower total.
    for first, second in itertools.combinations(() if rows.is_export else outcomes, 2):
        differ = rows.open & (first.result != second.result) & ~np.isnan(first.result + second.result)
        if differ.any():
            raise disagreement(
                rows.source, rows.columns, rows.lines[differ.argmax()], first.names, second.names
            )
    result = outcomes[0].result if outcomes else np.full(len(rows), BLANK)
    for other in outcomes[1:]:
        result = np.where(np.isnan(result), other.result, result)
    return result, next((outcome.scores for outcome in outcomes if outcome.scores is not None), None)


def _from_result(rows: Rows, words: Vocabulary) -> Outcome:
    result = rows.convert("result", lambda text: words.result(text, wide=True))
    unreadable = np.isinf(result)
    faults = [(unreadable, "result", Fault("is not a result.", RESULT_ADVICE))]
    if unreadable.any():
        scorelines = rows.convert("result", lambda text: read_scoreline(text) is not None) == 1
        advice = f"If this column holds scores, say so: {option('score', rows.header('result'))}"
        faults.insert(0, (unreadable & scorelines, "result", Fault("is not a result.", advice, True)))
        faults.insert(0, (unreadable & (rows.convert("result", is_a_date) == 1), "result", _MADE_A_DATE))
    return Outcome(("result",), result, faults)


def read_points(rows: Rows, words: Vocabulary, name: str, part: int = 0) -> np.ndarray:
    with rows.column(name, part) as array:
        return cells.numbers(array, lambda text: BLANK if words.is_unplayed(text) else rows.read_number(text))


def _compare(scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(
            np.isinf(scores).any(axis=1), UNREADABLE, (np.sign(scores[:, 0] - scores[:, 1]) + 1) / 2
        )


def _from_scores(rows: Rows, words: Vocabulary) -> Outcome:
    names = ("score_a", "score_b")
    scores = np.stack([read_points(rows, words, name) for name in names], axis=1)
    faults = []
    for side, name in enumerate(names):
        faults.append(
            (np.isinf(scores[:, side]), name, Fault("is not a score.", f"{UNPLAYED_ADVICE} {NUMBER_ADVICE}"))
        )
        alone = np.isnan(scores[:, side]) & np.isfinite(scores[:, 1 - side])
        faults.append((alone, name, Fault("One score is missing.", "Give both scores, or neither.")))
    return Outcome(names, _compare(scores), faults, scores)


def _from_scoreline(rows: Rows, words: Vocabulary, is_alone: bool) -> Outcome:
    """Beside another outcome, the score of a match that was cut short is merely missing."""

    def read(text: str) -> tuple[float, float, float, bool]:
        if words.is_unplayed(text) or (is_cut_short(text) and not is_alone):
            return BLANK, BLANK, BLANK, False
        if found := SCORELINE.fullmatch(text):
            scores = np.array([list(map(rows.read_number, found.groups()))])
            return scores[0, 0], scores[0, 1], _compare(scores)[0], False
        if math.isfinite(own := words.own(text)):
            return BLANK, BLANK, own, False
        return *(read_scoreline(text) or (BLANK, BLANK, UNREADABLE)), is_a_date(text)

    with rows.column("score") as array:
        values, indexes = cells.distinct(array)
    readings = np.array([read(clean_name(value)) for value in values.to_pylist()], float)[indexes]
    unreadable = np.isinf(readings[:, 2])
    faults = [
        (unreadable & (readings[:, 3] > 0), "score", _MADE_A_DATE),
        (unreadable, "score", _NOT_A_SCORELINE),
    ]
    return Outcome(("score",), readings[:, 2], faults, readings[:, :2])


def read_winners_outcome(rows: Rows, words: Vocabulary) -> tuple[np.ndarray, np.ndarray | None]:
    """`read_outcome` for a log that names the winner and the loser. Its scores give only the margin."""
    result, scores = np.ones(len(rows)), None
    if rows.has("score_a"):
        outcome = _from_scores(rows, words)
        reject_unreadable(rows, [outcome])
        scores = outcome.scores
    elif rows.has("score"):
        outcome = _from_scoreline(rows, words, is_alone=False)
        assert outcome.scores is not None
        # Some logs write the score from the home side's view, and not the winner's.
        scores = np.where((outcome.result == 0)[:, None], outcome.scores[:, ::-1], outcome.scores)
        result[rows.convert("score", lambda text: math.isnan(words.own(text))) == 1] = BLANK
    if rows.has("result"):
        outcome = _from_result(rows, words)
        reject_unreadable(rows, [outcome])
        is_blank = rows.convert("result", lambda text: text.casefold() in cells.BLANK_WORDS) == 1
        result = np.where(is_blank, result, outcome.result)
        advice = "Beside winner and loser, a result is the winner's: a win, a draw or unplayed."
        rows.reject(result == 0, "result", Fault("says that the winner lost.", advice))
    return result, scores


def _from_winner(rows: Rows, words: Vocabulary, seats: list[Seat]) -> Outcome:
    headers = {squeezed(rows.header(seat.column, seat.part)): 1.0 - seat.side for seat in seats}

    def meaning(text: str) -> float:
        if (own := words.own(text)) != UNREADABLE:
            return own
        return (
            BLANK
            if words.is_unplayed(text)
            else headers.get(squeezed(text), _WINNER_WORDS.get(text.casefold(), UNREADABLE))
        )

    winner = rows.text("winner")
    result = np.full(len(rows), UNREADABLE)
    for name in split_names(winner, rows.log.team_separator)[:1]:
        for seat in seats:
            result[same_name(name, seat.names, rows.log.ignore_case)] = 1 - seat.side
    others = np.isinf(result)
    result[others] = cells.convert(winner.filter(others), meaning)
    advice = (
        f"Expected the name of one of them, or {quoted('draw')}. If {VALUE} is a word for an outcome, say "
        f"which under [log.results]: {VALUE} = 1 for side A's win, 0.5 for a draw, 0 for a loss, or "
        f'"unplayed".'
    )
    return Outcome(
        ("winner",), result, [(np.isinf(result), "winner", Fault("did not play in this match.", advice))]
    )
