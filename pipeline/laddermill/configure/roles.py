"""The readings that are left once the user has named the columns of the time, the players and the outcome."""

import copy
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed, quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.candidates import candidates_of, dated, undated
from laddermill.configure.guess.hints import words_of
from laddermill.configure.guess.long import with_unplaced
from laddermill.configure.guess.reading import OUTCOMES, Candidate, columns_in
from laddermill.configure.guess.sample import Column, Sample
from laddermill.configure.guess.sides import separator_of
from laddermill.model.settings import Given, without
from laddermill.parse.columns import PLAYERS, meaning_of
from laddermill.parse.words import LAST_PLACE, SCORELINE

_MOST_KEYS, _MOST_WORDS = 2, 3
_SEPARATORS = ("+", ",", ";", "/", "&", "|", ">", " - ", " and ")
_ROLES = ("winner", "loser")
_VERSUS = re.compile(r"\s(vs?\.?|versus)\s", re.I)


def with_dates(candidate: Candidate, when: Sequence[Column], sample: Sample) -> Candidate:
    """The candidate with these columns as its time, in the form that reads them, whatever their headers."""
    log = without(candidate.log, ["date", "date_format", "first_year", "columns.played_at"])
    candidate = replace(candidate, log=log, notes=without(dict(candidate.notes), ["date"]))
    if not when:
        return undated(candidate).setting({"columns": {"played_at": ""}})
    columns = list(map(copy.copy, when))
    for column in columns:
        column.words = ["date", "time"] if len(when) < 3 else column.words
    found = dated(Candidate(), replace(sample, columns=columns))
    if len(found.columns.get("played_at", ())) == len(when):
        return candidate.setting(found.log)
    return candidate.using(played_at=when)


def as_named(sample: Sample, log: Given) -> Candidate | None:
    """The candidate for settings that say who played and who won, or None if they leave some of that open."""
    named = columns_in(log)
    is_long = len(named.get("player", ())) == 1 and not named.keys() & {"winner", "loser"}
    has_players = named.keys() & {*PLAYERS, "opponent"} - {"player_a"}
    has_outcome = named.keys() & {*OUTCOMES, "places"} or ("loser" in named and len(has_players) > 1)
    if not (has_players and has_outcome) or (is_long and "match_id" not in named):
        return None
    plain = (own for own in candidates_of(sample, log) if own.is_plain)
    candidate = next(plain, dated(Candidate(), sample).setting(sample.settings))
    if "played_at" in named or "date" in log:
        when = [column for name in named.get("played_at", ()) for column in sample.named([name])]
        candidate = with_dates(candidate, when, sample)
    return candidate.setting(log)


def readings_of(
    base: Candidate, who: list[Column], outcome: list[Column], sample: Sample
) -> Iterator[Candidate]:
    """All that these players and this outcome could mean. `base` has the dates."""
    # A header that `run` would know by itself must not take a role that the user gave to another.
    known = {meaning_of(header) for header in sample.headers} & {*PLAYERS, *OUTCOMES, "team"}
    base = replace(base, players=who).setting({"columns": dict.fromkeys(sorted(map(str, known)), "")})
    dates = sample.named(base.columns.get("played_at", ()))
    if len(who) == 1:
        yield from _of_one_cell(base, outcome)
        for column in outcome[:1]:
            yield from _of_rows(base, column, sample)
        return
    if separator := separator_of(who):
        base = base.setting({"team_separator": separator})
    if set(outcome) <= set(who):
        # The user may point at the winners, or at no column at all.
        who, outcome = [*outcome, *(column for column in who if column not in outcome)], []
    if len(outcome) == len(who) > 2:
        yield from _by_numbers(base.using(player=who), outcome, "score")
    for first, second in _halves(who):
        for own in _of_two_sides(base, first, second, outcome):
            if "player_b" in own.columns and _is_mirrored(first[0], second[0], dates):
                twice = {"player_b": "", "opponent": own.log["columns"]["player_b"], "match_id": ""}
                yield _saying(own, "Each match is there twice.").setting({"columns": twice})
            yield own
    if len(who) > 2 and len(outcome) == 1:
        yield from _by_name(_saying(base, "Each is alone.").using(player=who), outcome[0])
    if len(who) > 2 and not outcome:
        yield _saying(base, f"{_names(who)} are in order of finish.").using(places=who)


def _of_one_cell(base: Candidate, outcome: list[Column]) -> Iterator[Candidate]:
    (cell,) = who = list(base.players)
    separator = max(_SEPARATORS, key=lambda own: cell.share(lambda text: own in text))
    is_parted = cell.share(lambda text: separator in text) > 0.5
    if is_parted:
        base = base.setting({"team_separator": separator})
    if outcome and (cell.share(_VERSUS.search) > 0.5 or (is_parted and separator == " - ")):
        yield from _of_two_sides(base, who, who, outcome)
    elif is_parted and outcome:
        yield from _by_name(base.using(player=who), outcome[0])
    elif is_parted:
        yield _saying(base, f"{cell} is in order of finish.").using(places=who)


def _is_mirrored(first: Column, second: Column, dates: list[Column]) -> bool:
    """Whether most rows have another of the same time, with the sides the other way round."""
    rows = set(zip(first.cells, second.cells, *(column.cells for column in dates), strict=True))
    return bool(dates) and sum((b, a, *time) in rows for a, b, *time in rows) > 0.7 * len(rows)


def _names(columns: Sequence[Column]) -> str:
    return listed(column.name for column in columns)


def _saying(candidate: Candidate, sentence: str) -> Candidate:
    return replace(candidate, sentence=f"{candidate.sentence} {sentence}".strip())


def _halves(columns: list[Column]) -> list[tuple[list[Column], list[Column]]]:
    """The usual ways to part columns between two sides: one side after the other, or by turns."""
    half = (len(columns) + 1) // 2
    return [(columns[:half], columns[half:]), (columns[::2], columns[1::2])][: 1 + (half > 1)]


def _of_two_sides(
    base: Candidate, first: list[Column], second: list[Column], outcome: list[Column]
) -> Iterator[Candidate]:
    both_ways = (first, second), (second, first)
    sided = _saying(base, f"{_names(first)} played {_names(second)}.").using(player_a=first, player_b=second)
    if not outcome:
        for winner, loser in both_ways:
            yield _saying(base, f"{_names(winner)} beat {_names(loser)}.").using(winner=winner, loser=loser)
    elif len(outcome) > 1:
        for one, other in _halves(outcome):
            for a, b in ((one, other), (other, one)):
                sentence = f"{_names(first)} won if {_names(a)} is above {_names(b)}."
                yield _saying(sided, sentence).using(score_a=a, score_b=b)
    elif outcome[0].share(SCORELINE.search) > 0.5:
        for a, b in both_ways:
            sentence = f"{outcome[0]} has the score of {_names(a)} first, and then that of {_names(b)}."
            yield _saying(base, sentence).using(player_a=a, player_b=b, score=outcome)
    else:
        yield from _by_name(sided, outcome[0]) or _by_words(sided, outcome[0], _names(first))


def _by_name(base: Candidate, column: Column) -> list[Candidate]:
    """The column as the winners and as the losers, if it names players of its own row."""
    rows = zip(column.cells[:100], *(own.cells for own in base.players), strict=False)
    named = [set(words_of(cell)) <= set(words_of(" ".join(players))) for cell, *players in rows if cell]
    if sum(named) <= len(named) / 2:
        return []
    return [_saying(base, f"{column} names the {role}.").using(**{role: [column]}) for role in _ROLES]


def _by_words(base: Candidate, column: Column, who: str) -> Iterator[Candidate]:
    """The words of a result as `run` knows them, and then each way to make one a win and one a loss."""
    base = base.using(result=[column])
    known = {word: own for word in column.counts if len(word) > 1 and (own := hints.meaning_of_word(word))}
    words = [word for word, _ in column.counts.most_common() if word not in known]
    if not 1 < len(words) <= _MOST_WORDS:
        yield _saying(base, f"{column} is the result of {who}.")
        return
    # The rarest word is the likeliest draw.
    for win, loss in sorted(itertools.permutations(words, 2), key=lambda pair: words[-1] in pair):
        meanings = known | dict.fromkeys(words, 0.5) | {win: 1, loss: 0}
        sentence = f"Under {column}, {quoted(win)} is a win for {who}, and {quoted(loss)} a loss."
        yield _saying(base, sentence).setting({"results": meanings})


def _by_numbers(base: Candidate, columns: list[Column], score: str) -> list[Candidate]:
    lowest = _saying(base, f"The lowest {_names(columns)} won.").using(rank=columns)
    highest = _saying(base, f"The highest {_names(columns)} won.").using(**{score: columns})
    are_places = min(column.numbers[column.numbers >= 0].min(initial=2) for column in columns) == 1
    return [with_unplaced(lowest, columns), highest][:: 1 if are_places else -1]


def with_low_places(candidates: Iterable[Candidate], sample: Sample) -> Iterator[Candidate]:
    """The candidates, each in two ways if it has a place of 0 or -1, at which a run would stop."""
    for own in candidates:
        ranks = sample.named(own.columns.get("rank", ()))
        lows = {int(low) for column in ranks for low in column.numbers if low <= 0}
        if not lows or min(lows) < -1 or set(map(str, lows)) <= own.log.get("results", {}).keys():
            yield own
            continue
        ways = [
            _saying(own, f"{listed(lows)} is the best.").setting({"results": {str(n): n for n in lows}}),
            _saying(own, f"{listed(lows)} is last.").setting({"results": {str(n): LAST_PLACE for n in lows}}),
        ]
        yield from reversed(ways) if ranks[0].says(hints.RANK) else ways


def _groups(*columns: Column) -> np.ndarray:
    """A number for each combination of these columns' cells."""
    return np.unique([column.codes for column in columns], axis=1, return_inverse=True)[1].ravel()


def _distinct(key: list[Column], *columns: Column) -> np.ndarray:
    """For each match, how many combinations of these columns' cells it has."""
    return np.bincount(_groups(*key)[np.unique(_groups(*key, *columns), return_index=True)[1]])


def _of_rows(base: Candidate, outcome: Column, sample: Sample) -> Iterator[Candidate]:
    """The readings of a log with a row for each player, for each likely id and team."""
    (player,), dates = base.players, sample.named(base.columns.get("played_at", ()))
    spare = [c for c in sample.columns if c not in (player, outcome, *dates) and c.is_filled.mean() > 0.9]
    spare = sorted(spare, key=lambda column: -column.says(hints.MATCH) - column.says(hints.ID))[:30]
    keys = [[column] for column in spare] + [[*dates, column] for column in spare] + [dates] * bool(dates)
    found: dict[int, list[Column]] = {}
    for key in (*keys, *map(list, itertools.combinations(spare[:8], 2))):
        match = _groups(*key)
        is_sound = (_distinct(key, player) == np.bincount(match)).mean() > 0.9
        if is_sound and (_distinct(key, outcome) > 1).mean() > 0.5 and _distinct(key, *dates).mean() < 1.05:
            found.setdefault(int(match.max()), key)
    # A key that makes more matches mostly cuts the true ones up.
    for count in sorted(found)[:_MOST_KEYS]:
        key = found[count]
        own = _saying(base, f"A match is the rows of one {_names(key)}.").using(player=[player], match_id=key)
        for team in (*_teams(key, spare, player, outcome), None):
            sided = _saying(own, f"{team} is the team.").using(team=[team]) if team else own
            is_shared = team and (_distinct(key, team, outcome) == _distinct(key, team)).all()
            if outcome.share(lambda cell: any(map(str.isdigit, cell))) > 0.5:
                yield from _by_numbers(sided, [outcome], "team_score" if is_shared else "player_score")
            elif team or np.median(_distinct(key, player)) == 2:
                yield from _by_words(sided, outcome, str(player))
            else:
                for sides, sentence in (("result", "The winners are a team."), ("players", "Each is alone.")):
                    yield from _by_words(
                        _saying(own, sentence).setting({"sides": sides}), outcome, str(player)
                    )


def _teams(key: list[Column], spare: list[Column], player: Column, outcome: Column) -> list[Column]:
    """The likeliest team: a column whose players share their outcome, or else that makes two sides."""
    sizes, ranked = _distinct(key, player), []
    for column in (*spare, outcome):
        sides = _distinct(key, column)
        is_shared = (_distinct(key, column, outcome) == sides).mean() > 0.95
        # A few ties in a race make no teams.
        are_teams = sides <= sizes / 2 if column is outcome else sides < sizes
        if (sides > 1).mean() > 0.7 and are_teams.mean() > 0.3 and (is_shared or (sides == 2).all()):
            ranked.append(
                (column is outcome, not is_shared, not column.says(hints.TEAM), column.index, column)
            )
    return [entry[-1] for entry in sorted(ranked)[:1]]
