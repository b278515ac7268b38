"""A log with a row for each match: its players, and their outcome."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from laddermill.guess import hints
from laddermill.guess.dates import guess_date
from laddermill.guess.outcomes import SCORED, Candidate, Sides, believed, candidates
from laddermill.guess.reading import Guess, Question, naming
from laddermill.guess.sample import Column, Sample
from laddermill.guess.sides import are_places, marks, separator_of, two_sides
from laddermill.ingest.cells.values import read_switch
from laddermill.ingest.cells.words import DRAWS
from laddermill.model.settings import Given, overlay
from laddermill.text import quoted


def guess_wide(sample: Sample, group: list[Column]) -> Guess:
    guess = Guess()
    taken = [*group, *guess_date(sample, group, guess)]
    if separator := separator_of(group):
        guess.set({"team_separator": separator}, "Some cells hold several players.")
    if byes := {
        c.name: words for c in group if (words := [word for word in c.counts if word.casefold() == "bye"])
    }:
        guess.set({"skip": byes}, "A bye is no match.")
    if are_places(group):
        guess.use("places", group, "In order of finish.")
    elif sides := two_sides(group):
        _of_two_sides(sample, Sides(*sides, separator), taken, guess)
        _mind_mirrored_rows(sample, sides, taken[len(group) :], guess)
    else:
        _of_many(sample, group, taken, guess)
    return guess


def _of_two_sides(sample: Sample, sides: Sides, taken: list[Column], guess: Guess) -> None:
    first, second = sides.columns
    found = candidates(sample, sides, taken)
    for winner, loser, won in ((first, second, 1), (second, first, 0)):
        if (
            winner[0].says(hints.WINNER)
            and not loser[0].says(hints.WINNER)
            and (loser[0].says(hints.LOSER) or len(winner[0].words) == 1)
        ):
            _of_winner_and_loser(sample, winner, loser, [w if won else w.reversed() for w in found], guess)
            return

    best, rivals = believed(found)
    if best is None:
        guess.set(
            naming(player_a=first, player_b=second, result=[], score=[], score_a=[], score_b=[], winner=[])
        )
        guess.questions.append(_who_won(first, second, rivals))
        return
    decided = best.result[np.abs(best.result - 0.5) == 0.5]
    if best.standing == SCORED and len(decided) >= 10 and abs(decided.mean() - 0.5) > 0.47:
        # One side always wins. Either the winner is written first, or only the winner's score is.
        winner, loser = (first, second) if decided.mean() > 0.5 else (second, first)
        if (
            first[0].says(hints.HOME)
            or first[0].says(hints.AWAY)
            or marks(first[0], second[0])[0] in ("1", "a")
        ):
            guess.set(
                naming(
                    player_a=first, player_b=second, result=[], score=[], score_a=[], score_b=[], winner=[]
                )
            )
            guess.questions.append(_who_won(first, second, [best]))
        else:
            _of_winner_and_loser(sample, winner, loser, [best if winner is first else best.reversed()], guess)
        return

    if "score" in best.columns and marks(first[0], second[0]) in (("2", "1"), ("b", "a")):
        first, second = second, first
    elif "score" in best.columns and _is_away_first(first[0], second[0], best.columns["score"][0]):
        answers = {
            f"That of {one[0]}.": naming(player_a=one, player_b=other)
            for one, other in ((first, second), (second, first))
        }
        guess.set(naming(player_a=[], player_b=[]))
        guess.set(best.settings())
        guess.questions.append(
            Question(f"Who won: whose score comes first under {best.columns['score'][0]}?", answers)
        )
        return

    # Scores that bear the outcome out also give the margin.
    margins = [
        w
        for w in found
        if w.standing == SCORED
        and w.is_named
        and w.is_oriented
        and w.merit >= -0.5
        and not best.contradicts(w)
    ]
    margins = [w for w in margins if w is not best and best.standing > SCORED]
    chosen = [best, *sorted(margins, key=lambda candidate: -candidate.merit)[:1]]
    # Side A is the one at home, unless a cell with both scores fixes the order.
    if (
        first[0].says(hints.AWAY)
        and second[0].says(hints.HOME)
        and not any("score" in w.columns for w in chosen)
    ):
        first, second, chosen = second, first, [_spelled_out(w).reversed() for w in chosen]
    guess.has_home_side = first[0].says(hints.HOME)
    guess.set(naming(player_a=first, player_b=second))
    for candidate in chosen:
        guess.set(candidate.settings())


def _is_away_first(first: Column, second: Column, scores: Column) -> bool:
    """Then the scores may follow the columns, or the custom of home first. Between the two they are clear."""
    return (
        first.says(hints.AWAY) and second.says(hints.HOME) and not first.index < scores.index < second.index
    )


def _spelled_out(candidate: Candidate) -> Candidate:
    """With each word of a result listed, so that its meaning can be turned round."""
    if "result" not in candidate.columns or candidate.words:
        return candidate
    cells = candidate.columns["result"][0].cells
    return replace(
        candidate,
        words={
            word: float(score)
            for word, score in zip(cells, candidate.result, strict=True)
            if word and score >= 0
        },
    )


def _of_winner_and_loser(
    sample: Sample, winner: list[Column], loser: list[Column], found: list[Candidate], guess: Guess
) -> None:
    guess.set(naming(winner=winner, loser=loser))
    # Even so, some rows may be draws, with a level score or a mark of their own.
    margins = [
        w
        for w in found
        if w.standing == SCORED
        and w.is_named
        and w.merit >= -0.5
        and ("score" in w.columns or not (w.result == 0).any())
    ]
    for margin in sorted(margins, key=lambda candidate: -candidate.merit)[:1]:
        guess.set(naming(**margin.columns), "This gives only the margin.")
    for column in sample.columns:
        is_flag = (
            column.says(hints.DRAW)
            and len(column.header) > 2
            and len(column.counts) <= 2
            and column.share(lambda word: read_switch(word) <= 1) == 1
        )
        draws = {
            word: read_switch(word) == 1 if is_flag else word.casefold() in DRAWS for word in column.counts
        }
        if len(draws) <= 12 and any(draws.values()):
            guess.set(
                naming(result=[column])
                | {"results": {word: 0.5 if is_draw else 1.0 for word, is_draw in draws.items()}},
                "This marks the draws.",
            )
            return


def _who_won(first: list[Column], second: list[Column], rivals: list[Candidate]) -> Question:
    answers: dict[str, Given] = {}
    for rival in rivals:
        ways = [rival] if rival.is_oriented else [_spelled_out(rival), _spelled_out(rival).reversed()]
        for way in ways:
            columns = [column for own in way.columns.values() for column in own]
            row = int(np.argmax(np.abs(way.result - 0.5) == 0.5))
            cells = " and ".join(f"{column} is {quoted(column.cells[row])}" for column in columns)
            winner, loser = (first, second) if way.result[row] == 1 else (second, first)
            answers[f"Where {cells}, {quoted(winner[0].cells[row])} beat {quoted(loser[0].cells[row])}."] = (
                way.settings()
            )
    for winner, loser in ((first, second), (second, first)):
        answers[f"{winner[0]} always won."] = overlay(
            naming(winner=winner, loser=loser), {"columns": {"player_a": "", "player_b": ""}}
        )
    return Question(f"Who won, between {first[0]} and {second[0]}?", answers)


def _mind_mirrored_rows(
    sample: Sample, sides: tuple[list[Column], list[Column]], dates: list[Column], guess: Guess
) -> None:
    """A log of each team's games has every match twice, once from each side."""
    first, second = sides[0][0], sides[1][0]
    rows = list(zip(dates[0].cells, first.cells, second.cells, strict=True)) if dates else []
    row_of = {row: number for number, row in enumerate(rows)}
    twins = np.array(
        [(number, row_of[day, b, a]) for number, (day, a, b) in enumerate(rows) if (day, b, a) in row_of]
    )
    # In a double round robin within one day, too, everyone meets twice. But not always with the same outcome.
    is_mirrored = len(twins) >= 0.7 * len(sample) and len(row_of) >= 0.9 * len(sample)
    outcome, _ = (
        believed(candidates(sample, Sides(*sides, None), [first, second, *dates]))
        if is_mirrored
        else (None, [])
    )
    if not is_mirrored or (outcome and (np.abs(outcome.result[twins].sum(axis=1) - 1) > 0).mean() > 0.1):
        return
    flags = [
        c
        for c in sample.columns
        if len(set(c.cells)) == 2 and (c.cells[twins[:, 0]] != c.cells[twins[:, 1]]).all()
    ]
    for flag in sorted(flags, key=lambda column: column.says(hints.RESULT) or column.says(hints.WINNER))[:1]:
        if not (flag.says(hints.RESULT) or flag.says(hints.WINNER)):
            value = next(
                (cell for cell in flag.counts if hints.HOME.are_in(cell) or cell == "H"), flag.cells[0]
            )
            guess.set({"only": {flag.name: [value]}}, "Each match is there twice, once from each side.")
            return
    guess.questions.append(
        Question(
            "Each match seems to be there twice, once from each side. Keep one of the two under [log.only].",
            {"No, these are all different matches.": {}},
        )
    )


def _of_many(sample: Sample, group: list[Column], taken: list[Column], guess: Guess) -> None:
    """Each player's number is in a column whose header differs from the others as the player's does."""
    own_words = [
        set(column.words) - set.intersection(*(set(other.words) for other in group)) for column in group
    ]
    families: dict[tuple[str, ...], dict[int, Column]] = defaultdict(dict)
    for column in sample.columns:
        for seat, words in enumerate(own_words) if column.is_numeric and column not in taken else ():
            if words and words <= set(column.words):
                families[tuple(word for word in column.words if word not in words)].setdefault(seat, column)
    whole = [
        [family[seat] for seat in range(len(group))]
        for family in families.values()
        if len(family) == len(group)
    ]
    beside = [sample.columns[c.index + 1] for c in group if c.index + 1 < len(sample.columns)]
    whole += [beside] if not whole and len(beside) == len(group) and all(c.is_numeric for c in beside) else []
    guess.use("player", group)
    ranks = [
        family for family in whole if family[0].says(hints.RANK) and not family[0].says(hints.NOT_THE_FINISH)
    ]
    scores = [
        family for family in whole if family[0].says(hints.SCORE) and not family[0].says(hints.NOT_A_SCORE)
    ]
    if len(ranks) == 1:
        guess.use("rank", ranks[0], "The lowest wins.")
    elif len(scores) == 1:
        guess.use("score", scores[0], "The highest wins. If the lowest does, write rank in place of score.")
    else:
        answers = {
            f"The {end} of {family[0]} and its like.": naming(**{name: family})
            for family in whole[:3]
            for end, name in (("highest", "score"), ("lowest", "rank"))
        }
        answers["They are listed in order of finish."] = naming(places=group, player=[])
        guess.questions.append(Question(f"Who won, among {', '.join(map(repr, group))}?", answers))
