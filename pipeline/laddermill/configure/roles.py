"""The readings that are left once the user has named the columns of the time, the players and the outcome."""

import copy
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed, quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.candidates import candidates_of, dated, undated
from laddermill.configure.guess.cells import names_its_players
from laddermill.configure.guess.long import (
    distinct_in_each,
    keys_among,
    named_in_full,
    share_of_alike,
    with_unplaced,
)
from laddermill.configure.guess.reading import OUTCOMES, Candidate, columns_in
from laddermill.configure.guess.sample import Column, Sample
from laddermill.configure.guess.sides import SEPARATORS, separator_of
from laddermill.configure.guess.wide import in_order, twins_of
from laddermill.model.settings import Given, without
from laddermill.parse.columns import PLAYERS, meaning_of
from laddermill.parse.names import VERSUS
from laddermill.parse.words import LAST_PLACE, SCORELINE

_MOST_KEYS, _MOST_WORDS = 2, 3
_BETWEEN_SIDES = (" - ", " V ")
_ROLES = ("winner", "loser")


def with_dates(candidate: Candidate, when: Sequence[Column], sample: Sample) -> Candidate:
    """The candidate with these columns as its time, in the form that reads them, whatever their headers."""
    log = without(candidate.log, ["date", "date_format", "first_year", "columns.played_at"])
    candidate = replace(candidate, log=log, notes=without(dict(candidate.notes), ["date"]))
    if not when:
        return undated(candidate).setting({"columns": {"played_at": ""}})
    columns = list(map(copy.copy, when))
    for column in columns:
        column.words = ["date", "time"] if len(when) < 3 else column.words
    # A year, a month and a day are known only by their own headers.
    for own in (columns, list(when)):
        found = dated(Candidate(), replace(sample, columns=own))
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
    base: Candidate, who: list[Column], outcome: list[Column], sample: Sample, key: Sequence[Column] = ()
) -> Iterator[Candidate]:
    """All that these players and this outcome could mean. `base` has the dates, and `key` names a match."""
    # A header that `run` would know by itself must not take a role that the user gave to another.
    known = {meaning_of(header) for header in sample.headers} & {*PLAYERS, *OUTCOMES, "team"}
    base = replace(base, players=who).setting({"columns": dict.fromkeys(sorted(map(str, known)), "")})
    dates = base.dates_in(sample)
    if len(who) == 1:
        yield from _of_one_cell(base, outcome)
    if may_be_long(who, outcome):
        yield from _of_rows(base, outcome[0], sample, key)
    if len(who) == 1 or key:
        return
    if separator := separator_of(who):
        base = base.setting({"team_separator": separator})
    if set(outcome) <= set(who):
        # The user may point at the winners, or at no column at all.
        who, outcome = [*outcome, *(column for column in who if column not in outcome)], []
    if len(outcome) == len(who) > 2:
        each = base.using(player=who)
        has_numbers = any(map(_has_numbers, outcome))
        yield from _by_numbers(each, outcome, "score") if has_numbers else _by_winning_word(each, outcome)
    for first, second in _halves(who):
        is_mirrored = dates and len(twins_of(first[0], second[0], dates)) > 0.7 * len(sample)
        for own in _of_two_sides(base, first, second, outcome):
            if "player_b" in own.columns and is_mirrored:
                twice = {"player_b": "", "opponent": own.log["columns"]["player_b"], "match_id": ""}
                yield _saying(own, "Each match is there twice.").setting({"columns": twice})
            yield own
    if len(who) > 2 and len(outcome) == 1:
        yield from _by_name(_saying(base, "Each is alone.").using(player=who), outcome[0])
    if len(who) > 2 and not outcome:
        yield in_order(base, who)


def may_be_long(who: Sequence[Column], outcome: Sequence[Column]) -> bool:
    """Whether a row could be one player's. Beside places or scores, two columns may be one name."""
    if len(who) == 2 and len(outcome) == 1:
        return outcome[0].is_numeric and len(outcome[0].counts) > 2 * _MOST_WORDS
    return len(who) == 1 and bool(outcome)


def _of_one_cell(base: Candidate, outcome: list[Column]) -> Iterator[Candidate]:
    (cell,) = who = list(base.players)
    separator = max(
        (*SEPARATORS, "|", ">", *_BETWEEN_SIDES), key=lambda own: cell.share(lambda text: own in text)
    )
    is_parted = cell.share(lambda text: separator in text) > 0.5
    if is_parted:
        base = base.setting({"team_separator": separator})
    if outcome and (
        cell.share(re.compile(VERSUS).search) > 0.5 or (is_parted and separator in _BETWEEN_SIDES)
    ):
        yield from _of_two_sides(base, who, who, outcome)
    elif is_parted and outcome:
        yield from _by_name(base.using(player=who), outcome[0])
    elif is_parted:
        yield in_order(base, who)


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
    if not names_its_players(column, base):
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
        sentence = f"Under {column}, {quoted(win)} is a win for {who}, and {quoted(loss)} a loss."
        rest = [word for word in words if word not in (win, loss)]
        for meaning, said in ((0.5, "a draw"), ("unplayed", "not played"))[: 1 + bool(rest)]:
            reading = _saying(_saying(base, sentence), f"{listed(rest)} means {said}." * bool(rest))
            yield reading.setting({"results": known | dict.fromkeys(rest, meaning) | {win: 1, loss: 0}})


def _has_numbers(column: Column) -> bool:
    return column.share(lambda cell: any(map(str.isdigit, cell))) > 0.5


def _by_winning_word(base: Candidate, columns: list[Column]) -> Iterator[Candidate]:
    """With a word for each player, one word wins and the others share last place. The rarest is likeliest."""
    counts = sum((column.counts for column in columns), Counter[str]())
    for win in sorted(counts, key=lambda word: (not hints.WINNER.are_in(word), counts[word]))[:_MOST_WORDS]:
        sentence = f"Under {_names(columns)}, {quoted(win)} won, and the others lost."
        places = dict.fromkeys(counts, 2) | {win: 1}
        yield _saying(base, sentence).using(rank=columns).setting({"results": places})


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


def _of_rows(
    base: Candidate, outcome: Column, sample: Sample, given: Sequence[Column]
) -> Iterator[Candidate]:
    """The readings of a log with a row for each player, for each likely id and team."""
    parts = sorted(base.players, key=lambda part: part.says(hints.SURNAME))
    player, dates = named_in_full(*parts), base.dates_in(sample)
    if parts[1:]:
        base = _saying(base, f"{_names(parts)} are one name.").using(surname=parts[1:])
    spare = [c for c in sample.columns if c not in (*parts, outcome, *dates) and c.is_filled.mean() > 0.9]
    spare = sorted(spare, key=lambda column: -column.says(hints.MATCH) - column.says(hints.ID))[:30]
    found: dict[int, tuple[list[Column], np.ndarray]] = {}
    for key, match in keys_among(spare, dates):
        is_sound = (distinct_in_each(match, player) == np.bincount(match)).mean() > 0.9
        is_decided = (distinct_in_each(match, outcome) > 1).mean() > 0.5
        if is_sound and is_decided and distinct_in_each(match, *dates).mean() < 1.05:
            found.setdefault(int(match.max()), (key, match))
    if given:
        match = np.unique([column.codes for column in given], axis=1, return_inverse=True)[1].ravel()
        found = {0: (list(given), match)}
    # A key that makes more matches mostly cuts the true ones up.
    for count in sorted(found)[:_MOST_KEYS]:
        key, match = found[count]
        own = _saying(base, f"A match is the rows of one {_names(key)}.").using(player=[player], match_id=key)
        for team in (*_teams(match, spare, player, outcome), None):
            sided = _saying(own, f"{team} is the team.").using(team=[team]) if team else own
            is_shared = team and share_of_alike(team, outcome, match) == 1
            if _has_numbers(outcome):
                yield from _by_numbers(sided, [outcome], "team_score" if is_shared else "player_score")
            elif team or np.median(distinct_in_each(match, player)) == 2:
                yield from _by_words(sided, outcome, str(player))
            else:
                for sides, sentence in (("result", "The winners are a team."), ("players", "Each is alone.")):
                    yield from _by_words(
                        _saying(own, sentence).setting({"sides": sides}), outcome, str(player)
                    )


def _teams(match: np.ndarray, spare: list[Column], player: Column, outcome: Column) -> list[Column]:
    """The likeliest team: a column whose players share their outcome, or else that makes two sides."""
    sizes, ranked = distinct_in_each(match, player), []
    for column in (*spare, outcome):
        sides = distinct_in_each(match, column)
        is_shared = share_of_alike(column, outcome, match) > 0.95
        # A few ties in a race make no teams.
        are_teams = sides <= sizes / 2 if column is outcome else sides < sizes
        if (sides > 1).mean() > 0.7 and are_teams.mean() > 0.3 and (is_shared or (sides == 2).all()):
            ranked.append(
                (column is outcome, not is_shared, not column.says(hints.TEAM), column.index, column)
            )
    return [entry[-1] for entry in sorted(ranked)[:1]]
