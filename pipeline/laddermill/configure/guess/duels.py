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
from laddermill.parse.values import read_switch
from laddermill.parse.words import DRAWS, SCORELINE

_COLOURS = ({"white", "black"}, {"home", "away"}, {"h", "a"}, {"w", "b"})


def duel_candidates(
    base: Candidate, sides: Sides, spare: Sequence[Column], sample: Sample
) -> Iterator[Candidate]:
    """The candidates that add an outcome among `spare` to `base`, which has the players and the dates."""
    first, second = ({name for column in side for name in column.counts} for side in sides.columns)
    fewest, most = sorted([len(first), len(second)])
    # Where several players list their opponents, most are each other's.
    least = (
        0.7 if sides.columns[1][0].says(hints.OPPONENT) else 0.2 * (most < min(len(sample) / 3, 5 * fewest))
    )
    if fewest > 2 and len(sample) > 10 * fewest * (least > 0.5) and len(first & second) < least * fewest:
        base = base.despite("few names are on both sides, so a player may have two, which need aliases")
    if not are_opponents(sides.columns[0][0], sides.columns[1][0]):
        base = replace(base.despite("no name is on both sides"), for_matches=base.for_matches - 1.5 * CLEAR)
    if not sides.are_marked:
        base = base.despite("no header says who is on which side")
    outcomes = outcomes_of(spare, sides, base.log.get("team_separator"))
    if sample.is_of_golf:
        outcomes += [own.reversed() for own in outcomes if own.is_oriented and "score_a" in own.columns]
    twins = _twins_of(sides, base.dates_in(sample))
    in_order = list(_winner_first(base, sides, outcomes, spare))
    yield from in_order
    if any(own.for_outcome >= NAMED for own in in_order) or sides.columns[0][0].says(
        hints.WINNER, hints.DRAW
    ):
        # Beside a winner and a loser, only level scores can say otherwise.
        is_sure = any(own.for_outcome > DIRECT for own in in_order)
        outcomes = [own for own in outcomes if own.is_score and own.weight >= NAMED and not is_sure]
    for outcome in outcomes:
        candidate = _without_fixtures(_by_outcome(base, sides, outcome, outcomes), outcome, spare)
        is_ones_own = (
            sides.columns[1][0].says(hints.OPPONENT) and outcome.sources[0].share(SCORELINE.match) > 0.5
        )
        for column in spare:
            if is_ones_own and any(pair <= set(map(str.casefold, column.counts)) for pair in _COLOURS):
                candidate = candidate.despite(f"the order of the scores may follow {column}")
        for own in _counted_once(candidate, twins, outcome):
            yield from _with_rare_code(own, outcome)


def _by_outcome(base: Candidate, sides: Sides, outcome: Outcome, outcomes: list[Outcome]) -> Candidate:
    apart = [own for own in outcomes if own.is_oriented and set(own.sources).isdisjoint(outcome.sources)]
    named = [other for other in apart if other.weight >= NAMED]
    is_confirmed = any(
        other.weight >= CLEAR
        and other.columns.keys() != outcome.columns.keys()
        and outcome.agreement(other) > 0.97
        for other in apart
    )
    weight = outcome.weight + CLEAR * (is_confirmed and outcome.weight > 0)
    if outcome.is_score and any(own.weight >= DIRECT and not own.is_score for own in apart):
        weight -= max(outcome.weight - SCORES, 0)
    # A flag for one side's win shows no draws: the level scores then all go to the other side.
    levels = (outcome.result[(own.result == 0.5) & outcome.is_decided] for own in named if own.is_score)
    if "result" in outcome.columns and any(len(own) > 2 and np.ptp(own) == 0 for own in levels):
        weight -= 2 * CLEAR
    # Scores that agree with a winner also decide the rows in which the winner is misspelt.
    is_unread = (
        np.isnan(outcome.result)
        & outcome.sources[0].is_filled
        & ~np.isin(outcome.sources[0].cells, list(outcome.words))
    )
    fuller = (own for own in named if own.is_score and own.is_decided[is_unread].any())
    if not outcome.is_score and any(outcome.agreement(own) == 1 for own in fuller):
        weight -= 2 * CLEAR
    first, second = sides.columns[::-1] if outcome.is_backward else sides.columns
    candidate = base.saying(_in_words(sides, outcome)).weighing(weight).using(player_a=first, player_b=second)
    candidate = candidate.setting((outcome.reversed() if outcome.is_backward else outcome).settings())

    # Scores that bear the outcome out also give the margin, and the draws where it is blank.
    margins = [own for own in named if own.is_score and not (np.abs(outcome.result - own.result) > 0).any()]
    if margins and not outcome.is_score:
        candidate = candidate.setting(margins[0].settings())
    elif any(
        (own.result[np.isnan(outcome.result)] == 0.5).mean() > 0.5
        for own in named
        if np.isnan(outcome.result).any()
    ):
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
    # Where 0-0 is a real draw, some matches end 1-0 or 1-1 too.
    totals = sum(
        column.converted(lambda cell: sum(map(float, hints.figures_in(cell)))) for column in outcome.sources
    )
    is_close = (totals == 1) | ((totals == 2) & (outcome.result == 0.5))
    if (
        outcome.is_decided.sum() >= 20
        and is_close.sum() < 0.2 * is_nil.sum()
        and (outcome.result == 0.5).sum() < len(is_nil) / 20 + is_nil.sum()
    ):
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


def _winner_first(
    base: Candidate, sides: Sides, outcomes: list[Outcome], spare: Sequence[Column]
) -> Iterator[Candidate]:
    """The candidates in which one side's columns always hold the winner."""
    for score, (winner, loser) in ((1, sides.columns), (0, sides.columns[::-1])):
        is_named = winner[0].says(hints.WINNER) and not loser[0].says(hints.WINNER)
        is_named &= loser[0].says(hints.LOSER) or len(winner[0].words) == 1
        # Beside an outcome that goes either way, nobody would say that one column always won.
        is_contested = any(each.weight >= CLEAR and not each.is_lopsided for each in outcomes)
        if winner[0].name == loser[0].name or (is_contested and not is_named):
            continue
        candidate = base.saying(f"{listed(own.name for own in winner)} always won.").using(
            winner=winner, loser=loser
        )
        candidate = candidate.weighing(DIRECT + 0.9 if is_named else 0.4 + score / 10)
        own = [
            each if score else each.reversed()
            for each in outcomes
            if each.is_oriented and each.weight >= NAMED
        ]
        # Scores that are mostly level, or that use -1 for "unknown", do not give the margin.
        own = [each for each in own if each.is_score and (each.result == 0.5).mean() < 0.4]
        own = [each for each in own if not any((column.numbers < 0).any() for column in each.sources)]
        margins = [each for each in own if "score" in each.columns or 0 not in each.result]
        if margins:
            candidate = candidate.setting(naming(**margins[0].columns), "This gives only the margin.")
        marked = _with_draws(candidate, spare)
        # Level scores may be draws, or may have been settled otherwise.
        wholes = (
            own
            for own in margins
            if "score" not in own.columns or own.sources[0].share(SCORELINE.fullmatch) > 0.5
        )
        levels = ((each.result == 0.5).mean() - 0.02 * ("score" in each.columns) for each in wholes)
        if not marked and any(share > 0 for share in levels):
            candidate = candidate.weighing(
                min(candidate.for_outcome, NAMED * (not winner[0].says(hints.DRAW)))
            )
        yield marked or candidate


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
            word: 1 - read_switch(word) / 2 if is_flag else _meaning_of_note(word)
            for word in itertools.islice(column.counts, 41)
        }
        if len(meanings) <= 40 and 0.5 in meanings.values():
            return candidate.using("This marks the draws.", result=[column]).setting({"results": meanings})
    return None


def _meaning_of_note(note: str) -> float | str:
    """The winner's score by a note on the match. A letter, or a word such as `both`, could mean anything."""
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
