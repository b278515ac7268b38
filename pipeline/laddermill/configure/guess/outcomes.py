"""Every column that could say who won a match of two sides, and how well the others bear it out."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from laddermill.configure.guess import hints
from laddermill.configure.guess.hints import meaning_of_word, words_of
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, naming
from laddermill.configure.guess.sample import Column, Sample
from laddermill.configure.guess.sides import Sides, likeness, marks
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import meaning_of
from laddermill.parse.words import DRAWS, Vocabulary, read_scoreline, result_of

_MOST_NUMBERS, _LONGEST_SERIES = 120, 7
_WHOLE_OR_HALF = re.compile(r"-?\d{1,6}([.,][05]0*)?$")
_MARGIN = re.compile(r"([bw])\+.*", re.I)
_PREFERENCE = re.compile(r"\W*(\w+)\s*(>+|<+|=)\s*(\w+)\W*")


@dataclass(frozen=True)
class Outcome:
    columns: dict[str, list[Column]]
    # For the first side: 1, 0.5, 0, or NaN.
    result: np.ndarray
    # How strongly the headers say that this is the outcome, and whether anything says whose it is.
    weight: float
    is_oriented: bool
    words: Mapping[str, float | str] = field(default_factory=dict)
    # A cell with both scores has the second side's first.
    is_backward: bool = False

    @property
    def sources(self) -> list[Column]:
        return [column for own in self.columns.values() for column in own]

    @property
    def is_score(self) -> bool:
        return not self.columns.keys() & {"winner", "loser", "result"}

    @property
    def is_named(self) -> bool:
        return self.weight > NAMED - CLEAR / 2

    @property
    def is_decided(self) -> np.ndarray:
        return np.asarray(np.abs(self.result - 0.5) == 0.5)

    @property
    def is_lopsided(self) -> bool:
        """Whether one side always wins."""
        decided = self.result[self.is_decided]
        return len(decided) >= 10 and bool(abs(decided.mean() - 0.5) > 0.47)

    def agreement(self, other: Self) -> float:
        """In the matches that both call decided. NaN if these are too few."""
        both = self.is_decided & other.is_decided
        return float((self.result[both] == other.result[both]).mean()) if both.sum() >= 3 else math.nan

    def settings(self) -> Given:
        return naming(**self.columns) | ({"results": dict(self.words)} if self.words else {})

    def reversed(self) -> Self:
        other = {"a": "b", "b": "a"}
        columns = {
            re.sub("(?<=_)[ab]$", lambda found: other[found[0]], name): own
            for name, own in self.columns.items()
        }
        words = {word: value if isinstance(value, str) else 1 - value for word, value in self.words.items()}
        is_backward = "score" in self.columns and not self.is_backward
        return replace(self, columns=columns, result=1 - self.result, words=words, is_backward=is_backward)


def outcomes_of(sample: Sample, sides: Sides, taken: Collection[Column]) -> list[Outcome]:
    """The outcomes that the columns could give. One that does not say whose it is comes both ways round."""
    spare = [column for column in sample.columns if column not in taken and column.counts]
    full = [column for column in spare if column.is_filled.mean() > 0.3]
    found = [read(column, sides) for column in full for read in (_naming_a_player, _coded, _scoreline)]
    numeric = [
        column
        for column in spare
        if column.is_numeric
        and (
            column.says(hints.LOWER_WINS)
            or (not column.says(hints.NOT_A_SCORE) and column.share(_WHOLE_OR_HALF.match) > 0.8)
        )
    ]
    numeric = sorted(numeric, key=lambda column: not column.says(hints.SCORE))[:_MOST_NUMBERS]
    numeric.sort(key=lambda column: column.index)
    pairs = [pair for a, b in itertools.combinations(numeric, 2) if (pair := _scores(a, b, sides))]
    pairs = [pair for pair in pairs if not _has_a_third(pair, numeric)]
    flags = {
        c for pair in pairs if pair.weight == NAMED + DIRECT and 0.5 in pair.result for c in pair.sources
    }
    found = [each for each in found if each and flags.isdisjoint(each.sources)]
    worded = [column for column in full if column.says(hints.RESULT) and not column.is_numeric]
    found += [_ways_to_lose(a, b, sides) for a, b in itertools.permutations(worded[:4], 2)]
    sets = list(_sets(pairs))
    whole = [pair for pair in pairs if not any(pair.sources[0] in own.sources for own in sets)]
    found += [_with_extra_time(pair, pairs) for pair in whole if np.isfinite(pair.result).mean() > 0.3]
    found += sets
    outcomes = [each for each in found if each]
    if any("winner" in each.columns for each in outcomes):
        outcomes = [each for each in outcomes if "loser" not in each.columns]
    if not any(each.is_named for each in outcomes):
        outcomes = [replace(each, weight=NAMED) if _is_a_series(each) else each for each in outcomes]
    return [way for each in outcomes for way in _ways_round(each, sample)]


def _is_a_series(outcome: Outcome) -> bool:
    """Whether two columns count each side's wins in a best of three or the like, and not in a career."""
    if len(outcome.sources) != 2 or not (outcome.is_oriented and outcome.sources[0].says(hints.WINNER)):
        return False
    most = np.fmax(*(column.numbers for column in outcome.sources))
    return bool((most > _LONGEST_SERIES).mean() < 0.02 and (outcome.result == 0.5).mean() < 0.1)


def _ways_round(outcome: Outcome, sample: Sample) -> list[Outcome]:
    if not outcome.is_oriented:
        return [outcome, outcome.reversed()]
    # Under a header that we do not know, and in golf, the lower number may win.
    if "score_a" in outcome.columns and (outcome.weight == CLEAR or sample.is_of_golf):
        return [outcome, replace(outcome.reversed(), is_oriented=False)]
    return [outcome]


def _other_words(column: Column, unread: np.ndarray) -> dict[str, float | str]:
    words = sorted(set(column.cells[unread & column.is_filled]))
    return {word: meaning for word in words if (meaning := meaning_of_word(word))}


def _naming_a_player(column: Column, sides: Sides) -> Outcome | None:
    if column.says(hints.NOT_THE_WINNER) or column.is_of_a_part:
        return None
    result = np.full(len(column.cells), np.nan)
    for side, score in zip(sides.columns, (1, 0), strict=True):
        for player in side:
            result[(column.cells == player.cells) & column.is_filled] = score
    if not np.isfinite(result).any():
        return None
    is_named = column.says_outcome or column.says_loser
    words = _other_words(column, np.isnan(result))
    explained = np.isfinite(result).sum() + sum(column.counts[word] for word in words)
    if explained < (0.5 if is_named else 0.97) * column.is_filled.sum():
        return None
    if not is_named and not (0 in result and 1 in result):
        return None
    result[column.converted(lambda word: words.get(word) == 0.5) == 1] = 0.5
    own = {word: meaning for word, meaning in words.items() if word.casefold() not in DRAWS}
    role, result = ("loser", 1 - result) if column.says_loser else ("winner", result)
    return Outcome({role: [column]}, result, NAMED * is_named + DIRECT, True, own)


def _side_in(word: str, sides: Sides) -> float | None:
    """The first side's score, if this cell names the side that won: `left`, `Home win`, `B+R` or `A>B`."""
    if found := _PREFERENCE.fullmatch(word):
        if found[2] == "=":
            return 0.5
        word = found[1] if ">" in found[2] else found[3]
    elif found := _MARGIN.fullmatch(word):
        word = found[1]
    # A word of both headers names neither side, though "boxer" begins with a B.
    shared = set(sides.columns[0][0].words) & set(sides.columns[1][0].words)
    parts = [part for part in words_of(word) if part not in shared] or words_of(word)
    side = sides.side_named("".join([part for part in parts if part not in hints.WINNER] or parts))
    return None if side is None else 1.0 - side


def _coded(column: Column, sides: Sides) -> Outcome | None:
    """An outcome from a few codes, such as H, D and A; `left` and `right`; or 1 and 0 under `home_win`."""
    if column.says(hints.NOT_THE_WINNER) or column.says_loser or column.is_of_a_part:
        return None
    if column.says(hints.DRAW) and column.is_numeric and len(column.words[-1]) > 1:
        return None
    if len(column.counts) > 12 and column.share(_MARGIN.fullmatch) < 0.8:
        return None
    vocabulary = Vocabulary(Log())
    usual = {word: vocabulary.result(word, wide=True) for word in column.counts}
    by_side = {word: score for word in column.counts if (score := _side_in(word, sides)) is not None}
    are_letters = {"w", "l"} <= set(map(str.casefold, column.counts)) or hints.meanings_of_letters(
        column.counts
    )
    if are_letters and len(set(by_side.values())) < 2:
        by_side = {}  # Beside W and L, a D is a draw and not the Defender.
    meanings: dict[str, float | str]
    if column.counts.keys() == set("310"):
        meanings, is_oriented = {"3": 1.0, "1": 0.5, "0": 0.0}, sides.have_an_order  # A league's points.
    elif {0, 1} <= set(by_side.values()) or (by_side and not any(map(str.isdigit, by_side))):
        # Beside 1 and 2, a third number is a draw, or else all are points.
        third = [word for word in column.counts if word in ("0", "3")]
        meanings = {**dict.fromkeys(third if len(third) == 1 else [], 0.5), **by_side}
        is_oriented = not all(map(str.isdigit, column.counts)) or column.says(hints.WINNER)
    else:
        meanings, is_oriented = _as_scores(column, usual, sides)
    decisive = [word for word, meaning in meanings.items() if meaning != 0.5]
    # Several words that all name one side are more likely misread than a side that never loses.
    is_oriented &= len(decisive) < 2 or len({meanings[word] for word in decisive}) > 1
    meanings = _other_words(column, column.is_filled) | meanings

    is_named = column.says_outcome or column.words[-1:] == ["r"]
    is_named |= set(column.counts) == set("1X2") or (
        len(decisive) > 1
        and all(re.fullmatch(r"[01]\s*[-:]\s*[01]|[HA]|.+[<>].+", word) for word in decisive)
    )
    if not decisive or column.share(meanings.__contains__) < (0.6 if is_named else 0.9):
        return None
    result = column.converted(lambda word: own if isinstance(own := meanings.get(word), float) else np.nan)
    if not is_named and not (0 in result and 1 in result):
        return None
    if is_oriented and all(
        usual[word] == meaning or _MARGIN.fullmatch(word) for word, meaning in meanings.items()
    ):
        meanings = {}
    return Outcome({"result": [column]}, result, (NAMED + DIRECT) * is_named, is_oriented, meanings)


def _ways_to_lose(a: Column, b: Column, sides: Sides) -> Outcome | None:
    """An outcome from a word for each side, such as `win` or `resigned`. One side's explains the other's."""
    if [sides.side_named(mark) for mark in marks(a, b)] != [0, 1]:
        return None
    wins = [column.converted(lambda word: word.casefold() in ("win", "won")) == 1 for column in (a, b)]
    result = np.where(a.is_filled & b.is_filled, 0.5 + wins[0] / 2 - wins[1] / 2, np.nan)
    meanings = {word: set(result[a.cells == word]) for word in itertools.islice(a.counts, 20)}
    if (
        not all(map(np.any, wins))
        or (wins[0] & wins[1]).any()
        or any(len(own) > 1 for own in meanings.values())
    ):
        return None
    words = {word: meaning_of_word(word) or float(own.pop()) for word, own in meanings.items()}
    return Outcome({"result": [a]}, result, NAMED + DIRECT, True, words)


def _as_scores(column: Column, usual: dict[str, float], sides: Sides) -> tuple[dict[str, float | str], bool]:
    """Cells such as W, 1 or yes as the first side's score, and whether it is clear whose they are."""
    others = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0, "t": 0.5 if "W" in usual else math.inf}
    # These name a side, and only the players' headers can say which.
    others |= dict.fromkeys(("a", "h", "home", "away", "white", "black"), math.inf)
    scores = {word: others.get(word.casefold(), score) for word, score in usual.items()}
    scores |= hints.meanings_of_letters(column.counts)
    own_words = [word for word in column.words if word not in hints.WINNER and word not in hints.RESULT]
    owners = {sides.side_named(word) for word in own_words} - {None}
    meanings: dict[str, float | str] = {
        word: 1 - score if owners == {1} else score for word, score in scores.items() if math.isfinite(score)
    }
    # A bare 1 under `winner` may be the first side or, counting from 0, the second.
    is_firsts = meaning_of(column.header) == "result" or "0.5" in column.counts or not column.is_numeric
    is_firsts &= "winner" not in column.words and (sides.have_an_order or not column.says(hints.WINNER))
    is_firsts |= sides.columns[1][0].says(hints.OPPONENT) and "winner" not in column.words
    return meanings, len(owners) == 1 or (is_firsts and not sides.are_against_custom)


def _weight_of_scores(*columns: Column) -> float:
    is_named = all(column.says_any(hints.SCORE, hints.RESULT) for column in columns)
    first = columns[0]
    if first.says(hints.LOWER_WINS):
        return CLEAR
    if first.says(hints.PART) or all(column.says(hints.CONCEDED) for column in columns):
        return 0
    return NAMED + CLEAR * first.says(hints.WHOLE) if is_named else CLEAR


def _scoreline(column: Column, sides: Sides) -> Outcome | None:
    if column.is_numeric or column.says_any(hints.NOT_A_SCORE, hints.YEAR, hints.DATE):
        return None
    if column.share(lambda cell: read_scoreline(cell) or meaning_of_word(cell)) < 0.6:
        return None
    weight = _weight_of_scores(column)
    if column.share(re.compile(r"\d?\d:[0-5]\d$").match) == 1 and weight < NAMED:
        return None
    result = column.converted(lambda cell: found.result if (found := read_scoreline(cell)) else np.nan)
    if not np.isfinite(result).any():
        return None
    words = _other_words(column, np.isnan(result))
    # With the visitor first, the scores may follow the columns or the custom of home first.
    return Outcome({"score": [column]}, result, weight, not sides.are_against_custom, words)


def _scores(a: Column, b: Column, sides: Sides) -> Outcome | None:
    own = marks(a, b)
    differences = sum(one != other for one, other in itertools.zip_longest(a.words, b.words))
    owners = [sides.side_named(mark) for mark in own]
    if None in owners and (same := re.fullmatch(r"(.+?)(.{2,}) (.+)\2", " ".join(own))):
        owners = [sides.side_named(mark) for mark in (same[1], same[3])]  # As in homegoal and visitorgoal.
    if None in owners and sorted(own) == ["a", "b"] and sides.have_an_order:
        owners = [sides.side_named({"a": "1", "b": "2"}[mark]) for mark in own]
    if owners in ([0, 1], [1, 0]):
        stems = [[w for w in c.words if w not in own and sides.side_named(w) is None] for c in (a, b)]
        # "Set 1" and "Set 2" are no pair of scores, though their numbers fit the players'.
        are_parts = own[0].isdigit() and a.says(hints.PART) and sum(map(str.isdigit, a.words)) == 1
        if (
            (are_parts and len(a.words) == 2)
            or (own[0].isdigit() and differences > 1)
            or (stems[0] != stems[1] and likeness(a, b) < (0.5 if len(a.header) == 2 else 0.6))
        ):
            return None
        is_oriented = True
        a, b = (a, b) if owners == [0, 1] else (b, a)
    else:
        first, second = sorted(sides.columns, key=lambda side: side[0].index)
        is_oriented = abs(a.index - first[-1].index) == abs(b.index - second[-1].index) == 1
        are_a_pair = a.says(hints.SCORE) and b.says(hints.SCORE) and b.index == a.index + 1
        are_alike = likeness(a, b) > 0.6 and differences <= 1
        # Two numbers right after the players are worth a question, whatever their headers.
        follow_them = (a.index, b.index) == (second[-1].index + 1, second[-1].index + 2)
        if not (((is_oriented or are_a_pair) and are_alike) or follow_them or (is_oriented and not a.words)):
            return None
        is_oriented &= are_alike
        a, b = (a, b) if first is sides.columns[0] else (b, a)
    # Numbers whose headers name no side may be odds, or a least and a most.
    weight = min(_weight_of_scores(a, b), math.inf if is_oriented else NAMED - CLEAR)
    if (
        a.says(hints.WINNER)
        and not a.says(hints.NOT_THE_WINNER)
        and not a.says(hints.PART)
        and {*a.counts, *b.counts} == {"0", "1"}
    ):
        weight = NAMED + DIRECT  # A flag for each side's win. With neither, the match is drawn.
    may_be_ranks = (
        not a.says(hints.SCORE) and not a.says(hints.PART) and set(a.counts) | set(b.counts) <= {"1", "2"}
    )
    words = _other_words(a, np.isnan(a.numbers)) | _other_words(b, np.isnan(b.numbers))
    unplayed = {word: meaning for word, meaning in words.items() if meaning == "unplayed"}
    result = result_of(a.numbers - b.numbers)
    return Outcome(
        {"score_a": [a], "score_b": [b]}, result, weight, is_oriented and not may_be_ranks, unplayed
    )


def _has_a_third(pair: Outcome, columns: list[Column]) -> bool:
    """Whether a pair of columns numbered 1 and 2 has a third, so that they count rounds and not sides."""
    a, b = pair.sources
    third = [one if one == other else "3" for one, other in zip(a.words, b.words, strict=False)]
    return sorted(marks(a, b)) == ["1", "2"] and any(column.words == third != a.words for column in columns)


def _with_extra_time(pair: Outcome, pairs: list[Outcome]) -> Outcome:
    if not (pair.is_named and pair.is_oriented):
        return pair
    for extra in pairs:
        a, b = extra.sources
        is_filled = np.isfinite(extra.result)
        # Goals in extra time alone may be fewer than those before it. A score after it cannot be.
        is_running = all(
            (later.numbers >= earlier.numbers)[is_filled].all()
            for earlier, later in zip(pair.sources, (a, b), strict=True)
        )
        if a.says(hints.EXTRA_TIME) and extra.is_oriented and is_running:
            columns = pair.columns | {"extra_score_a": [a], "extra_score_b": [b]}
            return replace(pair, columns=columns, result=np.where(is_filled, extra.result, pair.result))
    return pair


def _sets(pairs: list[Outcome]) -> Iterator[Outcome]:
    """Outcomes from numbered pairs of scores. Unlike quarters, sets are not drawn and not all are played."""
    families: dict[tuple[str, ...], list[Outcome]] = defaultdict(list)
    for pair in pairs:
        if pair.is_oriented:
            words = zip(*(column.words for column in pair.sources), strict=False)
            families[tuple("#" if a == b and a.isdigit() else f"{a} {b}" for a, b in words)].append(pair)
    for family in families.values():
        results = np.stack([pair.result for pair in family])
        first = family[0].sources[0]
        are_sets = first.says(hints.SET) or (
            np.isnan(results[-1]).mean() > 0.1 and not first.says(hints.PART)
        )
        if len(family) > 1 and are_sets and (results == 0.5).mean() < 0.02:
            columns = {name: [pair.columns[name][0] for pair in family] for name in ("score_a", "score_b")}
            result = result_of(np.nansum(results - 0.5, axis=0))
            yield Outcome(columns, np.where(np.isnan(results[0]), np.nan, result), NAMED, True)
