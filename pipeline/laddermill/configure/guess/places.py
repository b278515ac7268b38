"""Matches of many players: in order of finish, or with a number for each that says how they did."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, Reading
from laddermill.configure.guess.sample import Column, Sample
from laddermill.model.settings import Log
from laddermill.parse.values import read_number
from laddermill.parse.words import LAST_PLACE, Vocabulary


def in_order(base: Reading, places: list[Column]) -> Reading:
    sentence = f"{listed(column.name for column in places)} are in order of finish."
    return replace(base, sentence=sentence).using("In order of finish.", places=places)


def of_many(base: Reading, sample: Sample, group: list[Column], dates: list[Column]) -> Iterator[Reading]:
    """Each player's number is in a column whose header differs from the others as the player's does."""
    shared = set.intersection(*(set(column.words) for column in group))
    families: dict[tuple[str, ...], dict[int, Column]] = defaultdict(dict)
    for column in sample.columns:
        if column.is_numeric and column not in (*group, *dates):
            for seat, player in enumerate(group):
                if (words := set(player.words) - shared) and words <= set(column.words):
                    families[tuple(word for word in column.words if word not in words)].setdefault(
                        seat, column
                    )
    whole = [[own[seat] for seat in range(len(group))] for own in families.values() if len(own) == len(group)]
    beside = [sample.columns[c.index + 1] for c in group if c.index + 1 < len(sample.columns)]
    if not whole and len(beside) == len(group) and all(column.is_numeric for column in beside):
        whole.append(beside)
    for family in whole:
        ends = ends_of(family[0])
        if "score" in ends and (sample.is_of_golf or may_be_strokes(family[0], is_a_field=True)):
            ends = {"score": 0, "rank": 0}
        for name, weight in ends.items():
            sentence = f"The {'lowest' if name == 'rank' else 'highest'} of {family[0]} and its like won."
            reading = replace(base, sentence=sentence, for_outcome=weight).using(player=group)
            reading = reading.using(WHO_WINS[name], **{name: family})
            yield with_unplaced(reading, family) if name == "rank" else reading
    yield in_order(base, group)


WHO_WINS = {
    "rank": "The lowest wins.",
    "score": "The highest wins. If the lowest does, write rank in place of score.",
}


def with_unplaced(reading: Reading, ranks: list[Column]) -> Reading:
    """Words under a rank, such as DNF, and a 0 where places count from 1."""
    counts, words = sum((column.counts for column in ranks), Counter[str]()), Vocabulary(Log())
    unplaced = [
        word for word in counts if words.rank(word, lambda text: read_number(text, None, "")) == math.inf
    ]
    if 0 < counts["0"] < counts["1"] / 2:
        unplaced.insert(0, "0")
    results = dict.fromkeys(unplaced[:20], LAST_PLACE)
    return reading.setting({"results": results}, "These share the last place.") if results else reading


def may_be_strokes(score: Column, is_a_field: bool) -> bool:
    """Against par many are negative. Otherwise strokes, like times, lie close together."""
    numbers = score.numbers[np.isfinite(score.numbers)]
    spread = np.subtract(*np.percentile(numbers, [75, 25])) if len(numbers) else 0
    return bool((numbers < 0).mean() > 0.2 or spread < (0.25 if is_a_field else 0.1) * np.median(numbers))


def ends_of(column: Column) -> dict[str, float]:
    """Whether the header of a column of numbers says that the lowest wins, or the highest."""
    if column.says(hints.SCORE) and not any(
        map(column.says, (hints.NOT_A_SCORE, hints.PART, hints.CONCEDED))
    ):
        return {"score": NAMED + CLEAR * column.says(hints.WHOLE)}
    is_never_nil = column.counts["0"] < 0.02 * len(column.cells)
    says_place = column.says(hints.RANK) or (column.says(hints.RESULT) and is_never_nil)
    if says_place and not column.says(hints.NOT_THE_FINISH):
        # A header with a word that we do not know may be of another ranking, such as the bookmakers'.
        known = hints.RANK, hints.RESULT, hints.PLAYER, hints.MATCH, hints.WHOLE, hints.ID, hints.ORDER
        is_plain = all(word.isdigit() or any(word in own for own in known) for word in column.words)
        return {"rank": NAMED + DIRECT * is_plain}
    return {"score": 0, "rank": 0}
