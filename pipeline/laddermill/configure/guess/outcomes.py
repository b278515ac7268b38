"""Every column that could say who won a match of two sides, and how strongly its header says so."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.hints import meaning_of_word, words_of
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, SCORES, naming
from laddermill.configure.guess.sides import Sides, likeness, marks
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import meaning_of
from laddermill.parse.words import DRAWS, Vocabulary, read_scoreline, result_of

_MOST_NUMBERS, _MOST_CODES, _MOST_OUTCOMES = 30, 12, 12
_MARGIN = re.compile(r"([bw])\+.*", re.I)
_PREFERENCE = re.compile(r"\W*(\w+)\s*(>+|<+|=)\s*(\w+)\W*")
_PLAIN_RESULT = re.compile(r"[01]\s*[-:]\s*[01]|[HAWL]|(?i:win|won|loss|lost)|.+[<>].+")
Meanings = dict[str, float | str]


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
        other = {"winner": "loser", "loser": "winner", "score_a": "score_b", "score_b": "score_a"}
        columns = {other.get(name, name): own for name, own in self.columns.items()}
        words = {word: value if isinstance(value, str) else 1 - value for word, value in self.words.items()}
        is_backward = "score" in self.columns and not self.is_backward
        return replace(self, columns=columns, result=1 - self.result, words=words, is_backward=is_backward)


def outcomes_of(spare: Sequence[Column], sides: Sides, separator: str | None) -> list[Outcome]:
    """The likeliest outcomes among these columns. One that does not say whose it is comes both ways round."""
    lineups = [np.bitwise_or.reduce([own.names(separator) for own in side]) for side in sides.columns]
    everyone = set().union(*lineups[0], *lineups[1])
    found = _of_pairs([column for column in spare if column.is_numeric], sides)
    # One side's count of wins is no code.
    counts = {column for pair in found if pair.is_oriented and pair.weight > 0.5 for column in pair.sources}
    for column in spare:
        # Early in a season, most rows have no outcome yet.
        is_named = column.says_any(hints.WINNER, hints.RESULT, hints.SCORE)
        if (is_named or column.is_filled.mean() > 0.3) and column not in counts:
            named = _naming_a_player(column, sides, lineups, everyone, separator)
            found += [named] if named else [*_coded(column, sides), *_scoreline(column, sides)]
    # A count of something else, such as cards, is level most of the time.
    found = [
        replace(each, weight=min(each.weight, CLEAR)) if (each.result == 0.5).mean() > 0.7 else each
        for each in found
    ]
    # Of equals, the one that is level less often is more likely the whole score.
    found = sorted(found, key=lambda each: (-each.weight, -each.is_decided.sum()))[:_MOST_OUTCOMES]
    return [way for each in found for way in ([each] if each.is_oriented else [each, each.reversed()])]


def _weight(full: float, column: Column, sides: Sides, *meant: hints.Words) -> float:
    """`full`, less what the header's other words take away."""
    if column.is_of_a_part:
        return 0
    theirs = {word for side in sides.columns for own in side for word in own.words}
    strange = column.strange_words(
        *meant, {word for word in column.words if word in theirs or sides.side_named(word) is not None}
    )
    return max(full - CLEAR * strange, CLEAR)


def _weight_as_winner(column: Column, sides: Sides, unnamed: float) -> float:
    if column.says(hints.NOT_THE_WINNER):
        return 0
    is_named = column.says_outcome or column.says_loser or column.words[-1:] == ["r"]
    return _weight(DIRECT, column, sides, hints.RESULT) if is_named else unnamed


def _other_words(column: Column, unread: np.ndarray) -> Meanings:
    words = sorted(set(column.cells[unread & column.is_filled]))
    return {word: meaning for word in words if (meaning := meaning_of_word(word))}


def _naming_a_player(
    column: Column, sides: Sides, lineups: list[np.ndarray], everyone: set[str], separator: str | None
) -> Outcome | None:
    if column.share(lambda cell: (cell.split(separator)[0].strip() if separator else cell) in everyone) < 0.4:
        return None
    names = column.names(separator)
    has_a, has_b = ((names & lineup).astype(bool) for lineup in lineups)
    result = np.select([has_a & has_b, has_a, has_b], [0.5, 1, 0], np.nan)
    words = _other_words(column, np.isnan(result))
    explained = (has_a != has_b).sum() + sum(column.counts[word] for word in words)
    weight = _weight_as_winner(column, sides, CLEAR + 0.25)
    if explained < (0.5 if weight >= NAMED else 0.9) * column.is_filled.sum():
        return None
    result[column.converted(lambda word: words.get(word) == 0.5) == 1] = 0.5
    own = {word: meaning for word, meaning in words.items() if word.casefold() not in DRAWS}
    outcome = Outcome({"winner": [column]}, result, weight, weight >= NAMED, own)
    return outcome.reversed() if column.says_loser else outcome


def _side_in(word: str, sides: Sides) -> float | None:
    """The first side's score, if this cell names the side that won: `left`, `Home win`, `B+R` or `A>B`."""
    if "bye" in words_of(word):
        return None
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


def _coded(column: Column, sides: Sides) -> Iterator[Outcome]:
    """Outcomes from a few codes, such as H, D and A; `left` and `right`; or 1 and 0 under `home_win`."""
    is_a_count = column.is_numeric and len(column.counts) > 3
    if is_a_count or (len(column.counts) > _MOST_CODES and column.share(_MARGIN.fullmatch) < 0.8):
        return
    vocabulary = Vocabulary(Log())
    usual = {word: vocabulary.result(word, wide=True) for word in column.counts}
    meanings, is_oriented = _meanings(column, usual, sides)
    if column.says_loser:
        meanings = {word: own if isinstance(own, str) else 1 - own for word, own in meanings.items()}
    decisive = [word for word, meaning in meanings.items() if meaning != 0.5]
    # Several words that all name one side are more likely misread than a side that never loses.
    is_oriented &= len(decisive) < 2 or len({meanings[word] for word in decisive}) > 1
    meanings = _other_words(column, column.is_filled) | meanings
    is_plain = set(column.counts) == set("1X2") or (
        len(decisive) > 1 and all(map(_PLAIN_RESULT.fullmatch, decisive))
    )
    weight = _weight_as_winner(column, sides, NAMED if is_plain else CLEAR if column.words else 2 * CLEAR)
    if not decisive or column.share(meanings.__contains__) < 0.6:
        # Of words that we do not know, the commonest two are a win and a loss.
        unknown = [
            word for word, _ in column.counts.most_common() if len(word) == 1 or not meaning_of_word(word)
        ]
        if not 1 < len(unknown) <= 3 or column.share(read_scoreline):
            return
        meanings = _other_words(column, column.is_filled) | dict(zip(unknown, (1.0, 0.0, 0.5), strict=False))
        is_oriented, weight = False, min(weight, 2 * CLEAR) if column.says_outcome or not column.words else 0
    result = column.converted(lambda word: own if isinstance(own := meanings.get(word), float) else np.nan)
    is_a_draw_flag = column.says(hints.DRAW) and not column.says_outcome and column.is_switch
    if is_a_draw_flag or (weight < NAMED and not (0 in result and 1 in result)):
        weight = 0
    elif (
        column.is_switch and column.counts.most_common(1)[0][1] > 0.9 * len(result) and not sides.is_ones_own
    ):
        weight = min(
            weight, CLEAR
        )  # A flag that hardly changes, such as `no_result`, is about something else.
    elif (weight < DIRECT or column.says_loser) and (column.is_numeric or column.is_switch) and not is_plain:
        weight = min(weight, 2 * CLEAR)  # Figures prove nothing, so only a plain header can vouch for them.
    elif not is_oriented:
        weight = min(weight, DIRECT - CLEAR / 2)
    if is_oriented and all(usual[word] == own or _MARGIN.fullmatch(word) for word, own in meanings.items()):
        meanings = {}
    yield Outcome({"result": [column]}, result, weight, is_oriented, meanings)


def _meanings(column: Column, usual: dict[str, float], sides: Sides) -> tuple[Meanings, bool]:
    """The first side's score for each code that we know, and whether it is clear that it is the first's."""
    if column.counts.keys() == set("310"):
        return {"3": 1.0, "1": 0.5, "0": 0.0}, sides.have_an_order  # A league's points.
    by_side = {word: score for word in column.counts if (score := _side_in(word, sides)) is not None}
    letters = hints.meanings_of_letters(column.counts)
    # Beside W and L, a D is a draw and not the Defender.
    has_letters = bool(letters) or {"w", "l"} <= set(map(str.casefold, column.counts))
    if {0, 1} <= set(by_side.values()) or (by_side and not has_letters and not column.is_numeric):
        # Beside 1 and 2, a third number is a draw.
        draws = dict.fromkeys(column.counts.keys() & {"0", "3"}, 0.5)
        return {**draws, **by_side}, not column.is_numeric or column.says(hints.WINNER)
    others = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0, "t": 0.5 if "W" in usual else math.inf}
    # These name a side, and only the players' headers can say which.
    others |= dict.fromkeys(("a", "h", "home", "away", "white", "black"), math.inf)
    usual = {word: hints.score_of_words(word) if own == math.inf else own for word, own in usual.items()}
    scores = {word: others.get(word.casefold(), score) for word, score in usual.items()} | letters
    own_words = [word for word in column.words if word not in hints.WINNER and word not in hints.RESULT]
    owners = {sides.side_named(word) for word in own_words} - {None}
    meanings: Meanings = {
        word: abs((owners == {1}) - own) for word, own in scores.items() if math.isfinite(own)
    }
    # A bare 1 under `winner` may be the first side or, counting from 0, the second.
    is_firsts = meaning_of(column.header) == "result" or "0.5" in column.counts or not column.is_numeric
    is_firsts &= sides.have_an_order or not column.says(hints.WINNER) or has_letters
    is_firsts |= sides.is_ones_own
    is_firsts &= "winner" not in column.words and not sides.are_against_custom
    return meanings, len(owners) == 1 or is_firsts


def _scoreline(column: Column, sides: Sides) -> Iterator[Outcome]:
    if column.is_numeric or column.share(read_scoreline) < 0.5 or column.says_any(hints.YEAR, hints.DATE):
        return
    is_a_clock = column.share(re.compile(r"\d?\d:[0-5]\d$").match) == 1
    weight = 0 if column.is_of_a_part or is_a_clock else NAMED - CLEAR * bool(column.words)
    if column.says_any(hints.SCORE, hints.RESULT):
        weight = _weight(SCORES + CLEAR * column.says(hints.WHOLE), column, sides, hints.SCORE, hints.RESULT)
    result = column.converted(lambda cell: found.result if (found := read_scoreline(cell)) else np.nan)
    words = _other_words(column, np.isnan(result))
    # With the visitor first, the scores may follow the columns or the custom of home first.
    yield Outcome({"score": [column]}, result, weight, not sides.are_against_custom, words)


def _of_pairs(numeric: list[Column], sides: Sides) -> list[Outcome]:
    """The outcomes with a number for each side: alone, with extra time, or as sets."""
    players = [column.index for side in sides.columns for column in side]

    def likeliest(column: Column) -> tuple[bool, int, int]:
        is_named = column.says_any(hints.SCORE, hints.WINNER, hints.SET)
        return (
            not is_named,
            column.strange_words(hints.SCORE),
            min(abs(column.index - own) for own in players),
        )

    numeric = sorted(sorted(numeric, key=likeliest)[:_MOST_NUMBERS], key=lambda column: column.index)
    found = (_pair(a, b, sides, len(numeric) == 2) for a, b in itertools.combinations(numeric, 2))
    pairs = [pair for pair in found if pair]
    sets = list(_sets(pairs)) if len(players) <= 4 else []
    whole = [pair for pair in pairs if not any(pair.sources[0] in own.sources for own in sets)]
    whole = [
        _with_extra_time(pair, pairs)
        for pair in whole
        if pair.weight >= NAMED or np.isfinite(pair.result).mean() > 0.3
    ]
    # The only figures that the sides have need no more of a header than `G`.
    likely = [pair for pair in whole if pair.weight >= CLEAR]
    if len(likely) == 1 and likely[0].is_oriented and len("".join(likely[0].sources[0].words)) < 3:
        whole = [replace(likely[0], weight=max(likely[0].weight, NAMED))]
    return [*whole, *sets]


def _pair(a: Column, b: Column, sides: Sides, is_the_only: bool) -> Outcome | None:
    own = marks(a, b)
    # "Set 1" and "Set 2" are no pair of scores, though their numbers fit the players'.
    words_before = (
        before for before, one, other in zip(a.words, a.words[1:], b.words[1:], strict=False) if one != other
    )
    are_parts = any(word in hints.SET or word in hints.PART for word in words_before)
    if are_parts and own[0].isdigit() and not a.says(hints.EXTRA_TIME):
        return None
    owners = [sides.side_named(mark) for mark in own]
    if None in owners and (same := re.fullmatch(r"(.+?)(.{2,}) (.+)\2", " ".join(own))):
        owners = [sides.side_named(mark) for mark in (same[1], same[3])]  # As in homegoal and visitorgoal.
    if None in owners and sides.have_an_order and own in (("a", "b"), ("b", "a")):
        owners = [ord(mark) - ord("a") for mark in own]
    if None in owners and sides.is_ones_own and a.says(hints.CONCEDED) != b.says(hints.CONCEDED):
        owners = [column.says(hints.CONCEDED) for column in (a, b)]
    first, second = sorted(sides.columns, key=lambda side: side[0].index)
    stems = [[word for word in c.words if word not in own and sides.side_named(word) is None] for c in (a, b)]
    is_oriented = owners in ([0, 1], [1, 0]) and (
        stems[0] == stems[1] or (not own[0].isdigit() and likeness(a, b) >= 0.5)
    )
    if is_oriented:
        is_turned = owners == [1, 0]
    else:
        # With no marks, the numbers have to stand as the players do, each beside their own or both behind.
        are_alike = a.words == b.words or likeness(a, b) > 0.6
        are_beside = (a.index - first[-1].index, b.index - second[-1].index) in ((1, 1), (-1, -1), (1, -1))
        are_behind = (a.index, b.index) == (second[-1].index + 1, second[-1].index + 2)
        is_oriented = are_alike and (are_beside or (are_behind and not a.words))
        are_scores = a.says(hints.SCORE) and b.says(hints.SCORE) and b.index == a.index + 1
        if not (are_beside or are_behind or are_scores or is_the_only):
            return None
        is_turned = first is not sides.columns[0]
    a, b = (b, a) if is_turned else (a, b)
    weight = min(_weight_of_scores(column, a, b, sides) for column in (a, b))
    # Under a header that we do not know, the lower number may win.
    is_oriented &= not a.says_any(hints.LOWER_WINS, hints.GOLF, hints.RANK) and not all(
        c.says(hints.CONCEDED) for c in (a, b)
    )
    words = _other_words(a, np.isnan(a.numbers)) | _other_words(b, np.isnan(b.numbers))
    unplayed = {word: meaning for word, meaning in words.items() if meaning == "unplayed"}
    weight = weight if is_oriented else min(weight, NAMED - CLEAR) - 0.1 * (likeness(a, b) < 0.6)
    return Outcome(
        {"score_a": [a], "score_b": [b]}, result_of(a.numbers - b.numbers), weight, is_oriented, unplayed
    )


def _weight_of_scores(column: Column, a: Column, b: Column, sides: Sides) -> float:
    if column.says(hints.LOWER_WINS):
        return CLEAR
    are_whole = np.nanmean([*(column.numbers * 2 % 1 == 0)[column.is_filled], 1]) > 0.9
    if column.says(hints.NOT_A_SCORE) or (column.numbers < -1).mean() > 0.2:
        return 0
    if column.says_any(hints.SCORE, hints.RESULT) and (are_whole or not column.strange_words(hints.SCORE)):
        full = SCORES + (CLEAR * column.says(hints.WHOLE) if are_whole else -CLEAR / 4)
        full -= CLEAR / 4 * column.says(hints.RESULT)
        return _weight(full, column, sides, hints.SCORE, hints.RESULT, hints.CONCEDED)
    if not are_whole or _stays_with_players(a, b, sides):
        return 0
    if a.says(hints.WINNER) and b.says(hints.WINNER) and not column.says(hints.NOT_THE_WINNER):
        # A flag for each side's win, or their wins in a best of seven at most. With neither, it is a draw.
        most = np.nanmax([*np.fmax(a.numbers, b.numbers), 0])
        return _weight(DIRECT + CLEAR if most == 1 else SCORES if most < 8 else CLEAR, column, sides)
    return _weight(CLEAR, column, sides)


def _stays_with_players(a: Column, b: Column, sides: Sides) -> bool:
    """Whether a player's figure is much the same in their next match, as an age or a rating is."""
    names = np.stack([side[0].cells for side in sides.columns], axis=1).ravel()
    order = np.argsort(names.astype(str), kind="stable")
    figures = np.stack([a.numbers, b.numbers], axis=1).ravel()[order]
    steps = np.diff(figures)[names[order][1:] == names[order][:-1]]
    steps = steps[np.isfinite(steps)]
    return len(steps) > 10 and bool(np.mean(steps**2) <= 0.6 * np.nanvar(figures))


def _with_extra_time(pair: Outcome, pairs: list[Outcome]) -> Outcome:
    for extra in pairs:
        a, b = extra.sources
        is_filled = np.isfinite(extra.result)
        # Goals in extra time alone may be fewer than those before it. A score after it cannot be.
        steps = (later.numbers - earlier.numbers for earlier, later in zip(pair.sources, (a, b), strict=True))
        is_running = a.says(hints.EXTRA_TIME) and all((own >= 0)[is_filled].all() for own in steps)
        if is_running and pair.weight >= NAMED and extra.is_oriented:
            columns = pair.columns | {"extra_score_a": [a], "extra_score_b": [b]}
            return replace(pair, columns=columns, result=np.where(is_filled, extra.result, pair.result))
    return pair


def _sets(pairs: list[Outcome]) -> Iterator[Outcome]:
    """Outcomes from numbered pairs of scores. Unlike quarters, sets are not drawn and not all are played."""
    families: dict[tuple[str, ...], list[Outcome]] = defaultdict(list)
    for pair in filter(lambda pair: pair.is_oriented, pairs):
        words = zip(*(column.words for column in pair.sources), strict=False)
        families[tuple("#" if a == b and a.isdigit() else f"{a} {b}" for a, b in words)].append(pair)
    for family in families.values():
        results, first = np.stack([pair.result for pair in family]), family[0].sources[0]
        are_sets = first.says(hints.SET) or (
            np.isnan(results[-1]).mean() > 0.1 and not first.says(hints.PART)
        )
        are_sets &= first.strange_words(hints.SET, hints.SCORE) == 0
        if len(family) > 1 and are_sets and (results == 0.5).mean() < 0.02:
            columns = {name: [pair.columns[name][0] for pair in family] for name in ("score_a", "score_b")}
            result = result_of(np.nansum(results - 0.5, axis=0))
            yield Outcome(columns, np.where(np.isnan(results[0]), np.nan, result), SCORES, True)
