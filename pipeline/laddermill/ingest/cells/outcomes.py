"""The outcome of a wide log's rows, from each column that has one."""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from laddermill.errors import DataError
from laddermill.ingest.cells import values as cells
from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.names import same_name
from laddermill.ingest.cells.rows import NUMBER_ADVICE, Rows
from laddermill.ingest.cells.values import BLANK, UNREADABLE
from laddermill.ingest.cells.words import DRAWS, RESULT_ADVICE, SCORELINE, UNPLAYED_ADVICE, Vocabulary
from laddermill.ingest.columns import Columns, option
from laddermill.ingest.sources.source import Source
from laddermill.text import listed, quoted

_WINNER_WORDS = {**dict.fromkeys(DRAWS, 0.5), "white": 1.0, "home": 1.0, "black": 0.0, "away": 0.0, "": BLANK}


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
            if len(outcomes) > 1:
                fault = Fault(fault.cause, UNPLAYED_ADVICE)
            rows.reject(which, name, fault)


def disagreement(source: Source, columns: Columns, line: int, *rivals: tuple[str, ...]) -> DataError:
    headers, options = zip(*(_naming(source, columns, names) for names in rivals), strict=True)
    return DataError(
        f"{source.label}, {source.unit} {line}: the columns {' and '.join(headers)} disagree about the "
        "outcome.\n"
        f"Mend the match, or choose which to go by, here or under [log.columns]: {' or '.join(options)}"
    )


def read_outcome(
    rows: Rows, words: Vocabulary, sides: list[list[tuple[str, int]]]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Side A's score, NaN where there is none; and both sides' points, if the log has them."""
    outcomes = []
    if rows.has("score_a"):
        outcomes.append(_from_scores(rows, words))
    if rows.has("score"):
        outcomes.append(_from_scoreline(rows, words))
    if rows.has("winner"):
        outcomes.append(_from_winner(rows, words, sides))
    if rows.has("result"):
        outcomes.insert(0, _from_result(rows, words))
    reject_unreadable(rows, outcomes)

    for first, second in itertools.combinations(outcomes, 2):
        differ = rows.open & (first.result != second.result) & ~np.isnan(first.result + second.result)
        if differ.any():
            raise disagreement(
                rows.source, rows.columns, rows.lines[differ.argmax()], first.names, second.names
            )
    result = outcomes[0].result
    for other in outcomes[1:]:
        result = np.where(np.isnan(result), other.result, result)
    return result, next((outcome.scores for outcome in outcomes if outcome.scores is not None), None)


def _from_result(rows: Rows, words: Vocabulary) -> Outcome:
    result = rows.convert("result", lambda text: words.result(text, wide=True))
    unreadable = np.isinf(result)
    faults = [(unreadable, "result", Fault("is not a result.", RESULT_ADVICE))]
    if unreadable.any():
        scorelines = rows.convert("result", lambda text: bool(SCORELINE.fullmatch(text))) == 1
        advice = f"If this column holds scores, say so: {option('score', rows.header('result'))}"
        faults.insert(0, (unreadable & scorelines, "result", Fault("is not a result.", advice, True)))
    return Outcome(("result",), result, faults)


def read_points(rows: Rows, words: Vocabulary, name: str) -> np.ndarray:
    with rows.column(name) as array:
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


def _from_scoreline(rows: Rows, words: Vocabulary) -> Outcome:
    def points(text: str, side: int) -> float:
        found = SCORELINE.fullmatch(text)
        return rows.read_number(found[side]) if found and not words.is_unplayed(text) else BLANK

    def meaning(text: str) -> float:
        return BLANK if words.is_unplayed(text) else words.own(text)

    scores = np.stack(
        [rows.convert("score", functools.partial(points, side=side)) for side in (1, 2)], axis=1
    )
    result = np.where(np.isnan(scores[:, 0]), rows.convert("score", meaning), _compare(scores))
    fault = Fault("is not a score like 4-1.", UNPLAYED_ADVICE)
    return Outcome(("score",), result, [(np.isinf(result), "score", fault)], scores)


def _from_winner(rows: Rows, words: Vocabulary, sides: list[list[tuple[str, int]]]) -> Outcome:
    def meaning(text: str) -> float:
        own = words.own(text)
        return _WINNER_WORDS.get(text.casefold(), UNREADABLE) if own == math.inf else own

    winner = rows.text("winner")
    result = np.full(len(rows), UNREADABLE)
    for side, score in zip(sides, (1.0, 0.0), strict=True):
        for seat in side:
            result[same_name(winner, rows.text(*seat), rows.log.ignore_case)] = score
    others = np.isinf(result)
    result[others] = cells.convert(winner.filter(others), meaning)
    advice = f"Expected the name of one of them, or {quoted('draw')}. {UNPLAYED_ADVICE}"
    return Outcome(
        ("winner",), result, [(np.isinf(result), "winner", Fault("did not play in this match.", advice))]
    )
