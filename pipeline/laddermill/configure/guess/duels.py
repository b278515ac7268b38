"""The candidates of a log with a row for each match of two sides."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed, quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.outcomes import Outcome, outcomes_of
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, SCORES, Candidate, naming
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.sides import Sides, are_opponents
from laddermill.model.settings import Log
from laddermill.parse.values import read_switch
from laddermill.parse.words import DRAWS, SCORELINE, Vocabulary

_COLOURS = ({"white", "black"}, {"home", "away"}, {"h", "a"}, {"w", "b"})


def duel_candidates(
    base: Candidate, sides: Sides, spare: Sequence[Column], sample: Sample
) -> Iterator[Candidate]:
    """The candidates that add an outcome among `spare` to `base`, which has the players and the dates."""
    base = _with_doubts_on(sides, base, len(sample))
    outcomes = outcomes_of(spare, sides, base.log.get("team_separator"))
    if sample.is_of_golf:
        outcomes += [own.reversed() for own in outcomes if own.is_oriented and "score_a" in own.columns]
    in_order = list(_winner_first(base, sides, outcomes, spare))
    yield from in_order
    if _is_the_winner(*sides.columns):
        # Beside a winner and a loser, only level scores can say otherwise.
        is_sure = any(own.for_outcome > DIRECT for own in in_order)
        outcomes = [own for own in outcomes if own.is_score and own.weight >= NAMED and not is_sure]
    twins = _twins_of(sides, base.dates_in(sample))
    colours = [c for c in spare if any(pair <= set(map(str.casefold, c.counts)) for pair in _COLOURS)]
    for outcome in outcomes:
        candidate = _without_fixtures(_by_outcome(base, sides, outcome, outcomes), outcome, spare)
        # In a log of someone's own games, `0-1` may be written for White or for the home side.
        if colours and sides.is_ones_own and outcome.sources[0].share(SCORELINE.match) > 0.5:
            candidate = candidate.despite(f"the order of the scores may follow {colours[0]}")
        for own in _counted_once(candidate, twins, outcome):
            yield from _with_rare_code(own, outcome)


def _with_doubts_on(sides: Sides, base: Candidate, rows: int) -> Candidate:
    if not sides.are_marked:
        base = base.despite("no header says who is on which side")
    if not are_opponents(sides.columns[0][0], sides.columns[1][0]):
        return replace(base.despite("no name is on both sides"), for_matches=base.for_matches - 1.5 * CLEAR)
    first, second = ({name for column in side for name in column.counts} for side in sides.columns)
    fewest, most = sorted([len(first), len(second)])
    shared = len(first & second) / max(fewest, 1)
    # Where several players each list their own matches, most are each other's opponents.
    if sides.is_ones_own:
        are_apart = shared < 0.7 and rows > 10 * fewest
    else:
        are_apart = shared < 0.2 and most < min(rows / 3, 5 * fewest)
    if are_apart and fewest > 2:
        return base.despite("few names are on both sides, so a player may have two, which need aliases")
    return base


def _by_outcome(base: Candidate, sides: Sides, outcome: Outcome, outcomes: list[Outcome]) -> Candidate:
    others = [own for own in outcomes if own.is_oriented and set(own.sources).isdisjoint(outcome.sources)]
    named = [own for own in others if own.weight >= NAMED]
    unlike = (own for own in others if own.weight >= CLEAR and own.columns.keys() != outcome.columns.keys())
    is_confirmed = outcome.weight > 0 and any(outcome.agreement(own) > 0.97 for own in unlike)
    weight = _weight_beside(outcome, named) + CLEAR * is_confirmed
    first, second = sides.columns[::-1] if outcome.is_backward else sides.columns
    candidate = base.saying(_in_words(sides, outcome)).weighing(weight).using(player_a=first, player_b=second)
    candidate = candidate.setting((outcome.reversed() if outcome.is_backward else outcome).settings())

    # Scores that bear the outcome out also give the margin, and the draws where it is blank.
    margins = [own for own in named if own.is_score and not (np.abs(outcome.result - own.result) > 0).any()]
    is_blank = np.isnan(outcome.result)
    if margins and not outcome.is_score:
        candidate = candidate.setting(margins[0].settings())
    elif any((own.result[is_blank] == 0.5).sum() > is_blank.sum() / 2 for own in named):
        candidate = candidate.despite("it leaves out draws")
    for other in named:
        # Scores that always have the winner's first say nothing of who that is.
        is_telling = not ("score" in other.columns and other.is_lopsided)
        is_outweighed = other.weight <= outcome.weight - CLEAR and (is_confirmed or outcome.is_score)
        if is_telling and not is_outweighed and outcome.agreement(other) < 0.8:
            return candidate.despite(f"{other.sources[0]} often says otherwise")
    if "score" in outcome.columns and outcome.is_lopsided and not is_confirmed and sides.have_an_order:
        return candidate.despite("one side would always win, so the winner's score may be written first")
    return candidate


def _weight_beside(outcome: Outcome, named: list[Outcome]) -> float:
    """A column that names the winner overrules the scores, unless they show that it misses matches."""
    if outcome.is_score:
        is_overruled = any(own.weight >= DIRECT and not own.is_score for own in named)
        return min(outcome.weight, SCORES) if is_overruled else outcome.weight
    column = outcome.sources[0]
    is_unread = np.isnan(outcome.result) & column.is_filled & ~np.isin(column.cells, list(outcome.words))
    for scores in filter(lambda own: own.is_score, named):
        # A flag for one side's win shows no draws: the level scores then all go to the other side.
        if_level = outcome.result[(scores.result == 0.5) & outcome.is_decided]
        lacks_draws = "result" in outcome.columns and len(if_level) > 2 and np.ptp(if_level) == 0
        is_misspelt = scores.is_decided[is_unread].any() and outcome.agreement(scores) == 1
        if lacks_draws or is_misspelt:
            return outcome.weight - 2 * CLEAR
    return outcome.weight


def _with_rare_code(candidate: Candidate, outcome: Outcome) -> list[Candidate]:
    """The candidate, or two if a rare code could mean either a draw or a match with no result."""
    column = outcome.sources[0]
    for word, meaning in outcome.words.items():
        is_unknown = meaning == 0.5 and not hints.meaning_of_word(word) and (word.isdigit() or len(word) > 3)
        if is_unknown and column.counts[word] < 0.03 * len(column.cells):
            unplayed = candidate.setting({"results": {word: "unplayed"}})
            return [
                candidate.saying(f"{quoted(word)} is a draw."),
                unplayed.saying(f"{quoted(word)} has no result."),
            ]
    return [candidate]


def _without_fixtures(candidate: Candidate, outcome: Outcome, spare: Sequence[Column]) -> Candidate:
    """Leave out the matches that have a score of 0-0 because they were not played."""
    is_nil = np.all([np.isin(column.cells, ("0", "0.0", "0-0", "0:0")) for column in outcome.sources], axis=0)
    if not (outcome.is_score and is_nil.any()):
        return candidate
    for column in spare:
        if 1 < len(column.counts) <= 12:
            is_flag = column.says(hints.FINISHED)
            words = [
                word
                for word in column.counts
                if (read_switch(word) == 0 if is_flag else len(word) > 2 and hints.UNPLAYED.are_in(word))
                and is_nil[column.cells == word].mean() > 0.8
            ]
            if words:
                return candidate.setting({"skip": {column.name: words}}, "These were not played.")
    # Where 0-0 is a real draw, other matches are nearly as low, or at least some others are drawn.
    totals = sum(column.converted(hints.sum_of_figures) for column in outcome.sources)
    is_level, decided = (outcome.result == 0.5) & ~is_nil, outcome.is_decided.sum()
    are_high = decided >= 20 and ((totals <= 2) & ~is_nil).sum() < 0.2 * is_nil.sum()
    if are_high or (decided >= 40 and not (is_level | (totals == 1)).any()):
        return candidate.setting({"results": {"0-0": "unplayed"}}, "Few other scores are as low.")
    return candidate


def _in_words(sides: Sides, outcome: Outcome) -> str:
    row = int(np.argmax(outcome.is_decided))
    cells = [f"{column} is {quoted(column.cells[row])}" for column in outcome.sources if column.cells[row]]
    winner, loser = (
        " and ".join(quoted(column.cells[row]) for column in side if column.cells[row])
        for side in (sides.columns if outcome.result[row] == 1 else sides.columns[::-1])
    )
    verb = "drew with" if outcome.result[row] == 0.5 else "beat"
    return f"Where {' and '.join(cells[:4])}, {winner} {verb} {loser}."


def _is_the_winner(side: list[Column], other: list[Column]) -> bool:
    is_opposed = other[0].says(hints.LOSER) or len(side[0].words) == 1 or side[0].says(hints.DRAW)
    return side[0].says(hints.WINNER) and not other[0].says(hints.WINNER) and is_opposed


def _winner_first(
    base: Candidate, sides: Sides, outcomes: list[Outcome], spare: Sequence[Column]
) -> Iterator[Candidate]:
    """The candidates in which one side's columns always hold the winner."""
    # Beside an outcome that goes either way, nobody would say that one column always won.
    is_contested = any(each.weight >= CLEAR and not each.is_lopsided for each in outcomes)
    scores = [each for each in outcomes if each.is_score and each.is_oriented and each.weight >= NAMED]
    # Scores that are mostly level, or that use -1 for "unknown", give no margin.
    scores = [each for each in scores if (each.result == 0.5).mean() < 0.4]
    scores = [each for each in scores if not any((column.numbers < 0).any() for column in each.sources)]
    for is_first, (winner, loser) in ((True, sides.columns), (False, sides.columns[::-1])):
        is_named = _is_the_winner(winner, loser)
        if winner[0].name == loser[0].name or (is_contested and not is_named):
            continue
        weight = DIRECT + 0.9 * CLEAR if is_named else 0.4 + 0.1 * is_first
        candidate = base.saying(f"{listed(own.name for own in winner)} always won.").weighing(weight)
        candidate = candidate.using(winner=winner, loser=loser)
        own = (each if is_first else each.reversed() for each in scores)
        margins = [each for each in own if "score" in each.columns or 0 not in each.result]
        if margins:
            candidate = candidate.setting(naming(**margins[0].columns), "This gives only the margin.")
        if marked := _with_draws(candidate, spare):
            has_one_role = not margins or margins[0].sources[0].name not in marked.columns["result"]
            yield marked if has_one_role else marked.without("score")
        elif any(map(_may_have_draws, margins)):
            yield candidate.weighing(0 if winner[0].says(hints.DRAW) else min(weight, NAMED))
        else:
            yield candidate


def _may_have_draws(scores: Outcome) -> bool:
    """Level scores may be draws. Level sets, and a few level cells, are matches that were cut short."""
    level = (scores.result == 0.5).mean()
    if "score" in scores.columns:
        return bool(level > 0.02 and scores.sources[0].share(SCORELINE.fullmatch) > 0.5)
    return bool(level > 0)


def _with_draws(candidate: Candidate, spare: Sequence[Column]) -> Candidate | None:
    """The candidate with a column that marks draws beside a winner and a loser, or None if there is none."""
    for column in spare:
        is_flag = (
            column.says(hints.DRAW)
            and len(column.header) > 2
            and not column.is_of_a_part
            and column.is_switch
        )
        meanings = {
            word: 1 - read_switch(word) / 2 if is_flag else _meaning_of_note(word, column)
            for word in itertools.islice(column.counts, 41)
        }
        if len(meanings) <= 40 and 0.5 in meanings.values():
            return candidate.using("This marks the draws.", result=[column]).setting({"results": meanings})
    return None


def _meaning_of_note(note: str, column: Column) -> float | str:
    """The winner's score by a note on the match. Outside a result, a letter could mean anything."""
    if column.says(hints.RESULT) and Vocabulary(Log()).result(note, wide=True) == 0.5:
        return 0.5
    first = "".join(hints.words_of(note)[:1])
    is_plain = first in DRAWS or (
        first in hints.DRAW and len(first) > 4 and first not in ("equal", "neither")
    )
    if is_plain and not hints.PART.are_in(note):
        return 0.5
    return "unplayed" if len(note) > 1 and hints.meaning_of_word(note) == "unplayed" else 1.0


def _twins_of(sides: Sides, dates: list[Column]) -> np.ndarray:
    """Pairs of rows with the same time and the same players, the other way round."""
    rows_of: dict[tuple[str, ...], list[int]] = defaultdict(list)
    columns = sides.columns[0][0], sides.columns[1][0], *dates
    for number, key in enumerate(zip(*(column.cells for column in columns), strict=True)):
        rows_of[key].append(number)
    pairs = [
        pair
        for (a, b, *day), rows in rows_of.items()
        for pair in zip(rows, rows_of.get((b, a, *day), ()), strict=False)
    ]
    return np.array(pairs, int).reshape(-1, 2)


def _counted_once(candidate: Candidate, twins: np.ndarray, outcome: Outcome) -> list[Candidate]:
    """Count a match once if the log has it twice, once from each side. If only some are, it may be either."""
    share = len(twins) / len(outcome.result)
    # In a double round robin, too, everyone meets twice. But not always with the same winner.
    do_agree = len(twins) >= 4 and (np.abs(outcome.result[twins].sum(axis=1) - 1) > 0).mean() < 0.1
    if not do_agree or (share < 0.7 and len(twins) < 40):
        return [candidate]
    columns = {"opponent": candidate.log["columns"]["player_b"], "player_b": None}
    sentence = "Each match is there twice, once from each side."
    once = candidate.saying(sentence).setting({"columns": columns}, sentence)
    if share >= 0.7:
        return [once]
    once = replace(once, sentence=candidate.sentence).despite(
        "only some matches are there twice, once from each side"
    )
    return [
        once,
        replace(candidate.saying("Every row is a match."), for_matches=once.for_matches - CLEAR / 2),
    ]
