"""The candidates of a log with a row for each match."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed, quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.cells import with_winners
from laddermill.configure.guess.long import WHO_WINS, ends_of, unless_strokes, with_unplaced
from laddermill.configure.guess.outcomes import Outcome, outcomes_of
from laddermill.configure.guess.reading import CLEAR, CONFIRMED, DIRECT, NAMED, Candidate, naming
from laddermill.configure.guess.sample import Column, Sample
from laddermill.configure.guess.sides import Sides, are_places, separator_of, two_sides
from laddermill.parse.values import read_switch
from laddermill.parse.words import DRAWS, SCORELINE


def wide_candidates(base: Candidate, sample: Sample) -> Iterator[Candidate]:
    """The candidates that add an outcome to `base`, which has the players and the dates."""
    group = list(base.players)
    dates = sample.named(base.headers)
    if separator := separator_of(group):
        base = base.setting({"team_separator": separator}, "Some cells hold several players.")
    byes = {column.name: [word for word in column.counts if word.casefold() == "bye"] for column in group}
    if any(byes.values()):
        base = base.setting({"skip": {name: own for name, own in byes.items() if own}}, "A bye is no match.")
    if places := are_places(group):
        # A list may be in order of finish and still have ties, which only its ranks show.
        ranked = [
            own
            for own in _of_many(base, sample, group, dates)
            if own.for_outcome > NAMED and "rank" in own.columns
        ]
        yield from ranked or [in_order(replace(base, for_outcome=NAMED + DIRECT), places)]
        return
    if sides := two_sides(group):
        base = _with_strangers(base, sides)
        outcomes = outcomes_of(sample, sides, [*group, *dates])
        twins = twins_of(sides.columns[0][0], sides.columns[1][0], dates)
        for outcome in outcomes:
            candidate = _by_outcome(base, sides, outcome, outcomes)
            candidate = _without_fixtures(candidate, sample, outcome)
            candidate = _with_colours(candidate, sample, sides, outcome)
            yield from _with_rare_code(_counted_once(candidate, sample, twins, outcome.result), outcome)
        yield from _winner_first(base, sample, sides, outcomes)
    elif len(group) > 2:
        yield from with_winners(base.using(player=group), sample)
    if len(group) > 2:
        yield from _of_many(base, sample, group, dates)


def _with_strangers(base: Candidate, sides: Sides) -> Candidate:
    """Object if players play often but hardly any is on both sides, which suggests two spellings."""
    first, second = ({name for column in side for name in column.counts} for side in sides.columns)
    rows, fewest = len(base.players[0].cells), min(len(first), len(second))
    if 2 < fewest <= max(len(first), len(second)) < rows / 3 and len(first & second) < 0.2 * fewest:
        return base.despite("hardly a name is on both sides, so each player may have two, which need aliases")
    return base


def _by_outcome(base: Candidate, sides: Sides, outcome: Outcome, outcomes: list[Outcome]) -> Candidate:
    others = [
        other for other in outcomes if other.is_oriented and not set(other.sources) & set(outcome.sources)
    ]
    agreeing = [other for other in others if outcome.agreement(other) > 0.97]
    is_confirmed = any(other.columns.keys() != outcome.columns.keys() for other in agreeing)
    first, second = sides.columns[::-1] if outcome.is_backward else sides.columns
    candidate = replace(
        base,
        sentence=_in_words(sides, outcome),
        for_outcome=outcome.weight + CONFIRMED * (is_confirmed and outcome.weight > 0),
    )
    candidate = candidate.using(player_a=first, player_b=second)
    candidate = candidate.setting((outcome.reversed() if outcome.is_backward else outcome).settings())

    # Scores that bear the outcome out also give the margin, and the draws where it is blank.
    margins = [
        other
        for other in others
        if other.is_score
        and other.is_named
        and not other.is_backward
        and not (np.abs(outcome.result - other.result) > 0).any()
    ]
    if margins and not outcome.is_score:
        candidate = candidate.setting(max(margins, key=lambda other: other.weight).settings())
    elif any(other.is_named and (other.result[np.isnan(outcome.result)] == 0.5).any() for other in agreeing):
        candidate = candidate.despite("it leaves out draws")

    for other in others:
        # Scores that always have the winner's first say nothing of who that is.
        is_telling = other.is_named and not ("score" in other.columns and other.is_lopsided)
        is_outweighed = is_confirmed or (other.weight <= outcome.weight - CLEAR and outcome.is_score)
        if is_telling and outcome.agreement(other) < 0.8 and (not is_outweighed or not other.is_score):
            return candidate.despite(f"{other.sources[0]} often says otherwise")
    # The points of all sets together mostly go with the winner, and are no rival to a column that names them.
    if outcome.is_score:
        for other in others:
            if other.is_named and not other.is_score and outcome.agreement(other) < 1:
                return candidate.despite(f"{other.sources[0]} sometimes says otherwise")
    is_by_seat = sides.have_an_order and not first[0].says(hints.WINNER)
    if "score" in outcome.columns and outcome.is_lopsided and not is_confirmed and is_by_seat:
        return candidate.despite("one side would always win, so the winner's score may be written first")
    return candidate


def _with_rare_code(candidate: Candidate, outcome: Outcome) -> list[Candidate]:
    """The candidate, or two if a rare number could mean either a draw or a match with no result."""
    column = outcome.sources[0]
    for word, meaning in outcome.words.items():
        if word.isdigit() and meaning == 0.5 and column.counts[word] < 0.03 * len(column.cells):
            unplayed = candidate.setting({"results": {word: "unplayed"}})
            return [
                replace(candidate, sentence=f"{candidate.sentence} {quoted(word)} is a draw."),
                replace(unplayed, sentence=f"{candidate.sentence} {quoted(word)} has no result."),
            ]
    return [candidate]


def _with_colours(candidate: Candidate, sample: Sample, sides: Sides, outcome: Outcome) -> Candidate:
    """Object if, in a log of someone's own games, `0-1` may be written for White or the home side."""
    has_both = len(outcome.sources) == 1 and outcome.sources[0].share(SCORELINE.match) > 0.5
    if has_both and sides.columns[1][0].says(hints.OPPONENT):
        for column in sample.columns:
            words = {word.casefold() for word in column.counts}
            if any(pair <= words for pair in ({"white", "black"}, {"home", "away"}, {"h", "a"}, {"w", "b"})):
                return candidate.despite(f"the order of the scores may follow {column}")
    return candidate


def _without_fixtures(candidate: Candidate, sample: Sample, outcome: Outcome) -> Candidate:
    """Skip the matches still to come, where they have a score of 0-0 and another column says so."""
    is_nil = np.all([np.isin(column.cells, ("0", "0.0", "0-0", "0:0")) for column in outcome.sources], axis=0)
    if not (outcome.is_score and is_nil.any()):
        return candidate
    for column in sample.columns:
        if 1 < len(column.counts) <= 12 and column.name not in candidate.headers:
            is_flag = column.says(hints.FINISHED)
            words = [
                word
                for word in column.counts
                if (read_switch(word) == 0 if is_flag else len(word) > 2 and hints.UNPLAYED.are_in(word))
                and is_nil[column.cells == word].mean() > 0.8
            ]
            if words:
                return candidate.setting({"skip": {column.name: words}}, "These were not played.")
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
    base: Candidate, sample: Sample, sides: Sides, outcomes: list[Outcome]
) -> Iterator[Candidate]:
    for score, (winner, loser) in ((1, sides.columns), (0, sides.columns[::-1])):
        is_named = winner[0].says(hints.WINNER) and not loser[0].says(hints.WINNER)
        is_named &= loser[0].says(hints.LOSER) or len(winner[0].words) == 1
        # Beside an outcome that goes either way, nobody would say that one column always won.
        if not is_named and any(each.weight >= CLEAR and not each.is_lopsided for each in outcomes):
            continue
        own = [outcome if score else outcome.reversed() for outcome in outcomes if outcome.is_oriented]
        scores = [outcome for outcome in own if outcome.is_score and outcome.is_named]
        margins = [each for each in scores if "score" in each.columns or not (each.result == 0).any()]
        candidate = replace(base, sentence=f"{' and '.join(map(repr, winner))} always won.").using(
            winner=winner, loser=loser
        )
        if is_named:
            # Other columns may have the same players, and also say who was at home.
            candidate = replace(candidate, for_outcome=NAMED + DIRECT + CONFIRMED - 0.1)
        if margins:
            margin = max(margins, key=lambda outcome: outcome.weight)
            candidate = candidate.setting(naming(**margin.columns), "This gives only the margin.")
        marked = _with_draws(candidate, sample) if is_named else None
        if not marked and any(
            (each.result == 0.5).mean() > 0.02 * ("score" in each.columns) for each in margins
        ):
            # Level scores may be draws, or may have been settled otherwise.
            candidate = replace(
                candidate, for_outcome=min(candidate.for_outcome, NAMED * (not winner[0].says(hints.DRAW)))
            )
        yield marked or candidate


def _with_draws(candidate: Candidate, sample: Sample) -> Candidate | None:
    """The candidate with a column that marks draws beside a winner and a loser, or None if there is none."""
    for column in sample.columns:
        is_flag = (
            column.says(hints.DRAW)
            and len(column.header) > 2
            and not column.is_of_a_part
            and len(column.counts) <= 2
            and column.is_switch
        )
        draws = {
            word: read_switch(word) == 1 if is_flag else _is_a_draw(word)
            for word in itertools.islice(column.counts, 41)
        }
        if len(draws) <= 40 and any(draws.values()) and column not in candidate.players:
            results = {word: 0.5 if is_draw else 1.0 for word, is_draw in draws.items()}
            return candidate.using("This marks the draws.", result=[column]).setting({"results": results})
    return None


def _is_a_draw(note: str) -> bool:
    """Whether a cell plainly says "draw". A letter, or a word such as `both`, could mean anything."""
    first = "".join(hints.words_of(note)[:1])
    is_plain = first in DRAWS or (
        first in hints.DRAW and len(first) > 4 and first not in ("equal", "neither")
    )
    return is_plain and not hints.PART.are_in(note)


def twins_of(first: Column, second: Column, dates: list[Column]) -> np.ndarray:
    """Pairs of rows with the same time and the same players, the other way round."""
    rows_of: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for number, key in enumerate(zip(*(column.cells for column in (first, second, *dates)), strict=True)):
        rows_of[key].append(number)
    pairs = [
        pair
        for (a, b, *day), rows in rows_of.items()
        for pair in zip(rows, rows_of.get((b, a, *day), ()), strict=False)
    ]
    return np.array(pairs, int).reshape(-1, 2)


def _counted_once(candidate: Candidate, sample: Sample, twins: np.ndarray, result: np.ndarray) -> Candidate:
    """Count each match once, if the log has every match twice, once from each side."""
    # In a double round robin, too, everyone meets twice. But not always with the same winner.
    if len(twins) < 4 or (np.abs(result[twins].sum(axis=1) - 1) > 0).mean() > 0.05:
        return candidate
    if len(twins) < min(0.7 * len(sample), 40):
        return candidate
    if len(twins) < 0.7 * len(sample):
        candidate = candidate.despite("only some matches are there twice, once from each side")
    columns = {"opponent": candidate.log["columns"]["player_b"], "player_b": None}
    # A reading with a row for each player also knows who was at home.
    candidate = replace(candidate, for_matches=-CLEAR)
    return candidate.setting({"columns": columns}, "Each match is there twice, once from each side.")


def in_order(base: Candidate, places: list[Column]) -> Candidate:
    sentence = f"The players under {listed(column.name for column in places)} are in order of finish."
    return replace(base, sentence=sentence).using("In order of finish.", places=places)


def _of_many(
    base: Candidate, sample: Sample, group: list[Column], dates: list[Column]
) -> Iterator[Candidate]:
    """The candidates with a number for each player, under a header that is marked as the player's is."""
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
        ends = unless_strokes(ends_of(family[0]), family[0], sample.is_of_golf, is_a_field=True)
        for name, weight in ends.items():
            sentence = f"The {'lowest' if name == 'rank' else 'highest'} of {family[0]} and its like won."
            candidate = replace(base, sentence=sentence, for_outcome=weight).using(player=group)
            candidate = candidate.using(WHO_WINS[name], **{name: family})
            yield with_unplaced(candidate, family) if name == "rank" else candidate
    yield in_order(base, group)
