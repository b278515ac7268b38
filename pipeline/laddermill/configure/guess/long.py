"""The candidates for a log with a row for each player: which rows make a match, who played, and who won."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column, groups_of
from laddermill.configure.guess.reading import CLEAR, NAMED, Candidate, Roles
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.sides import overlap
from laddermill.configure.guess.standings import Standing, standings_of
from laddermill.io.json import NUMBER

_MOST_PLAYERS, _MOST_STANDINGS, _MOST_PARTS, _LONGEST_KEY, _BEAM = 3, 8, 16, 5, 3
_NOBODY = ("", "nan", "none", "null", "-", "?")
_SEVERAL = "a match has several winners, so its rows may be those of several matches"
_WHO_WINS = {
    "rank": "The lowest wins.",
    "score": "The highest wins. If the lowest does, write rank in place of score.",
}


@dataclass(frozen=True)
class _Key:
    """Columns that may tell matches apart, each row's match by them, and the share of misfit rows."""

    columns: list[Column]
    match: np.ndarray
    misfit: float


def named_in_full(first: Column, *others: Column) -> Column:
    """The first column, with the cells of the others after its own."""
    rows = zip(first.cells, *(other.cells for other in others), strict=True)
    return first.with_cells([" ".join(row).strip() for row in rows]) if others else first


def _distinct_in_each(match: np.ndarray, *columns: Column) -> np.ndarray:
    return np.bincount(match[np.unique(groups_of(*columns, within=match), return_index=True)[1]])


def long_candidates(base: Candidate, sample: Sample, roles: Roles) -> Iterator[Candidate]:
    """The candidates that add to `base`, which has the dates."""
    dates = base.dates_in(sample)
    columns = [column for column in sample.columns if column.counts and column not in dates]
    outcomes = columns if roles.outcome is None else roles.outcome
    standings = [way for column in outcomes for way in standings_of(column, sample.is_of_golf)]
    # Of several ranks that tell one story, the fullest also places those who did not finish.
    standings.sort(key=lambda way: (-way.weight, -np.isfinite(way.values).sum()))
    for name in [list(roles.who)] if roles.who else _names_among(columns):
        player, ways = named_in_full(*name), [way for way in standings if way.column not in name]
        own = replace(base, players=name[:1]).using(player=name[:1], surname=name[1:])
        spare = [column for column in columns if column not in name]
        rivals = [c for c in spare if c.may_be_names and not c.is_numeric and overlap(c, player) > 0.25]
        for key in _keys(player, ways[0], spare, dates, sample, roles) if ways else []:
            # Whoever a row names besides its player, such as the opponent, has a row in that match too.
            if not roles.who and not all(_are_in_the_match(own, player, key.match) for own in rivals):
                continue
            seated = _seated(own.using(match_id=key.columns), player, key.match)
            # A rank that is another's, or a figure of the whole match, decides nothing here.
            varying = [
                way for way in ways[:50] if (_distinct_in_each(key.match, way.column) > 1).mean() > 0.4
            ]
            who, what = (listed(column.name for column in own) for own in (name, key.columns))
            where = f"A match is the {who} of one {what}."
            for_matches = seated.for_matches - 4 * key.misfit - CLEAR / 2 * (not _is_an_id(key.columns))
            seated = replace(seated.saying(where), for_matches=for_matches)
            yield from _with_outcomes(seated, varying[:_MOST_STANDINGS], spare, key.match)


def _are_in_the_match(others: Column, player: Column, match: np.ndarray) -> bool:
    seats = set(zip(match, player.cells, strict=True))
    named = (seat for seat in zip(match, others.cells, strict=True) if seat[1] in player.counts)
    return bool(np.mean([seat in seats for seat in named]) > 0.8)


def _names_among(columns: list[Column]) -> list[list[Column]]:
    """The columns of each likely name: a first name and a surname, or else one alone."""
    named = [
        c for c in columns if c.may_be_names and c.is_filled.mean() > 0.15 and not c.says(hints.OPPONENT)
    ]
    named = [c for c in named if not c.is_numeric or c.says_any(*hints.WHO)]
    named.sort(key=lambda c: (-c.likeness_to_players, c.says(hints.TEAM), -len(c.counts)))
    surnames = [column for column in named if column.says(hints.SURNAME)]
    firsts = [c for c in named if c.says(hints.GIVEN_NAME) or c.words in (["name"], ["nombre"], ["nome"])]
    pairs = [[first, last] for first in firsts for last in surnames if abs(first.index - last.index) == 1]
    return [*pairs, *([column] for column in named if not any(column in pair for pair in pairs))][
        :_MOST_PLAYERS
    ]


def _is_an_id(key: Sequence[Column]) -> bool:
    return len(key) == 1 and (key[0].says(hints.MATCH, hints.ID) or key[0].header in (NUMBER, "id"))


def _keys(
    player: Column, way: Standing, spare: list[Column], dates: list[Column], sample: Sample, roles: Roles
) -> list[_Key]:
    """The likeliest keys. A beam search adds one column at a time, while that makes more rows fit."""
    # Where each row names an opponent, a match has two rows.
    named = [own for own in spare if own.may_be_names and not own.is_numeric]
    opponents = [own for own in named if own.says(hints.OPPONENT) and not own.strange_words(hints.OPPONENT)]
    is_a_duel = bool(opponents) and not any(own.says(hints.TEAM) and own not in opponents for own in named)

    def tried(columns: list[Column]) -> _Key:
        match = groups_of(*columns)
        return _Key(columns, match, _misfit(match, player, way, dates, is_a_duel))

    def standing(key: _Key) -> tuple[float, ...]:
        unnamed = sum(
            not (own in dates or own.says_any(hints.MATCH, hints.ID, hints.YEAR)) for own in key.columns
        )
        return (
            round(key.misfit + 0.02 * (unnamed - _is_an_id(key.columns)), 2),
            len(key.columns),
            -key.columns[0].says(hints.MATCH),
            key.match.max(),
        )

    if roles.match:
        return [replace(tried(list(roles.match)), misfit=0)]
    parts = [*dates, *_parts_of_keys([own for own in spare if own is not way.column], is_a_duel)]
    found: dict[bytes, _Key] = {}
    beam = [_Key([], np.zeros(0), np.inf)]
    for _ in range(_LONGEST_KEY):
        longer = [
            (key, tried([*key.columns, own])) for key in beam for own in parts if own not in key.columns
        ]
        beam = []
        for key in sorted((new for old, new in longer if new.misfit < old.misfit - 0.005), key=standing):
            if found.setdefault(key.match.tobytes(), key) is key and len(beam) < _BEAM:
                beam.append(key)
    best = sorted(found.values(), key=standing)[:2]
    best = [key for key in best if key.misfit < 0.6 and standing(key)[0] < standing(best[0])[0] + 0.015]
    return [_widened(key, [*dates, *spare], sample) for key in best]


def _parts_of_keys(columns: list[Column], is_a_duel: bool) -> list[Column]:
    """The columns that may be the same in a match's rows. Those with no telling header have to run on."""
    rows = len(columns[0].cells) if columns else 0
    named = [c for c in columns if c.says_any(hints.MATCH, hints.YEAR, hints.DATE) or _is_an_id([c])]
    running = [c for c in columns if is_a_duel or run_starts(c.codes).sum() < 0.6 * rows]
    running.sort(key=lambda column: (column.is_numeric and not column.says(hints.ID), -len(column.counts)))
    parts = dict.fromkeys([*sorted(named, key=lambda column: column.strange_words(hints.MATCH)), *running])
    return [c for c in parts if c.is_filled.mean() > 0.15 and len(c.counts) < rows / 1.5][:_MOST_PARTS]


def _misfit(match: np.ndarray, player: Column, way: Standing, dates: list[Column], is_a_duel: bool) -> float:
    """The share of the rows that speak against these matches."""
    is_someone = ~np.isin(player.cells, _NOBODY)
    sizes, best = np.bincount(match, is_someone), np.full(match.max() + 1, np.inf)
    np.fmin.at(best, match, way.values)
    firsts = np.bincount(match, way.values == best[match])
    flaws = np.where(sizes != 2 if is_a_duel else sizes < 2, 1.0, 0)
    if way.name == "result":
        flaws += (best != -0.5) & (firsts == sizes)
    elif way.weight >= NAMED and way.name == "rank":
        # A match has a first place, and only a team shares one.
        flaws += 0.3 * (best > 1) + 0.1 * (firsts > 1) * (np.bincount(match, way.values == 2) > 1)
    if dates:
        flaws += _distinct_in_each(match, dates[0]) > 1
    seat = groups_of(player, within=match)
    is_twice = np.bincount(seat)[seat] > 1
    # A name that is there several times in most matches is no player.
    is_filler = np.bincount(player.codes, is_twice)[player.codes] > max(len(sizes), 2) * (
        len(player.counts) > 20 or np.inf
    )
    scatter = run_starts(match)[is_someone].mean() - len(sizes) / len(match)
    return float(
        (flaws[match] + (is_twice & ~is_filler))[is_someone].mean() + 0.2 * max(scatter, 0) * (not is_a_duel)
    )


def _widened(key: _Key, columns: list[Column], sample: Sample) -> _Key:
    """The key with the date or the year, unless it is an id. A name such as `Final` comes again next year."""
    when = [c for c in columns if c.says(hints.YEAR) or (c is columns[0] and c.says(hints.DATE))]
    when = [c for c in when if c.is_filled.all() and _distinct_in_each(key.match, c).max() == 1]
    if key.columns[0].header == NUMBER:
        # A record's number starts again in each file, so its own id is better.
        ids = [c for c in columns if _is_an_id([c]) and c.header != NUMBER and (c.codes == key.match).all()]
        return replace(key, columns=ids[:1] or key.columns)
    if sample.is_whole or _is_an_id(key.columns) or set(when) & set(key.columns):
        return key
    return replace(key, columns=[*when[:1], *key.columns])


def _seated(candidate: Candidate, player: Column, match: np.ndarray) -> Candidate:
    """Skip the rows that name no player, and the names that would cost many matches by being there twice."""
    count = match.max() + 1
    seats = Counter(zip(match.tolist(), player.cells, strict=True))
    twice = Counter(name for (_, name), rows in seats.items() if rows > 1 or not name)
    are_few = len(twice) < len(player.counts) / 2
    fillers = [
        name
        for name, matches in twice.items()
        if name.casefold() in _NOBODY or (are_few and matches > max(count / 2, 2))
    ]
    clashes = {number for (number, name), rows in seats.items() if rows > 1 and name not in fillers}
    namesakes = [name for name in twice if name not in fillers]
    if (
        len(clashes) > 0.1 * count
        and "surname" not in candidate.columns
        and np.isin(player.cells, namesakes).mean() < 0.05
    ):
        fillers += namesakes
        candidate = candidate.despite(f"it leaves out {listed(namesakes, 3)}, who are in one match twice")
    if count > 3 and len(player.counts) <= np.median(np.bincount(match)) and not player.says(hints.PERSON):
        # What is the same in every match is more likely a seat, a colour or a role.
        candidate = replace(candidate, for_matches=-1.5 * CLEAR)
    return (
        candidate.setting({"skip_rows": {player.name: fillers}}, "These rows are no players.")
        if fillers
        else candidate
    )


def _with_outcomes(
    base: Candidate, ways: list[Standing], spare: list[Column], match: np.ndarray
) -> Iterator[Candidate]:
    spare = [own for own in spare if len(own.counts) > 1]
    grounds = ("home", "away", "neutral")
    homes = [
        c
        for c in spare
        if (c.says(hints.HOME) and c.is_switch) or all(w.casefold() in grounds for w in c.counts)
    ]
    base = base.using(home=[own for own in homes if (_distinct_in_each(match, own) > 1).mean() > 0.5][:1])
    sizes = np.bincount(match)
    teams = [
        c for c in spare if c.says(hints.TEAM) and not c.says_any(hints.SCORE, hints.OPPONENT, hints.RESULT)
    ]
    teams = [
        c
        for c in teams
        if ((sides := _distinct_in_each(match, c)) < sizes).mean() > 0.3 and np.median(sides) > 1
    ]
    teams.sort(key=lambda column: column.strange_words())
    # Only a way that leads the others of its column says which end wins.
    telling = [
        a
        for a in ways
        if a.weight >= NAMED and all(a is b or a.column is not b.column or a.weight > b.weight for b in ways)
    ]
    taken: list[Standing] = []
    for way in ways:
        others = [own for own in ways if own.weight >= NAMED] if way.name == "rank" else telling
        agreements = [
            way.agreement(own, match)
            for own in others
            if own.column is not way.column and own.name != way.name
        ]
        if way.name == "rank" and any(
            own.name == "rank" and way.agreement(own, match) > 0.98 for own in taken
        ):
            continue
        taken.append(way)
        weight = way.weight + CLEAR * (way.weight > 0 and max(agreements, default=0) > 0.97)
        # Strokes and times run against the places.
        weight -= 2 * CLEAR * (way.name == "score" and min(agreements, default=1) < 0.03)
        candidate = base.saying(way.sentence).weighing(weight)
        candidate = candidate.setting({"results": way.words} if way.words else {})
        candidate = _with_sides(candidate, way, teams, match)
        yield _with_places(candidate, way, telling, spare, match) if way.name == "rank" else candidate


def _with_places(
    candidate: Candidate, way: Standing, telling: list[Standing], spare: list[Column], match: np.ndarray
) -> Candidate:
    rank = way.column
    # A place in the match, unlike one in a world ranking, is 1 for somebody, or 0.
    if rank.says(hints.RANK) and (np.bincount(match, way.values <= 1) > 0).mean() < 0.7:
        candidate = candidate.weighing(min(candidate.for_outcome, NAMED - CLEAR))
    elif all((np.bincount(match, way.values == place) == 1).mean() > 0.8 for place in (1, 2)):
        candidate = candidate.weighing(max(candidate.for_outcome, min(candidate.for_outcome + CLEAR, CLEAR)))
    if "team" in candidate.columns:
        return candidate
    # A "position" may be a seat or a role. A place goes with the highest score, or with the lowest.
    scores = [own for own in telling if own.name == "score" and own.column.is_filled.all()]
    if scores and all(0.2 < way.agreement(own, match) < 0.8 for own in scores):
        candidate = candidate.despite(f"{scores[0].column} often says otherwise")
    sizes, placed = np.bincount(match), np.bincount(match, rank.is_filled)
    if ((placed < sizes) & (placed > 2)).any() and not any(column.says(hints.LEAVER) for column in spare):
        return candidate.setting({"skip_rows": {rank.name: [""]}}, "These players have no place.")
    return candidate


def _with_sides(candidate: Candidate, way: Standing, teams: list[Column], match: np.ndarray) -> Candidate:
    name, column = way.name, way.column
    # Teammates share their outcome. Two drivers of one make do not, and are rivals.
    sharing = [
        c for c in teams if (_distinct_in_each(match, c, column) == _distinct_in_each(match, c)).mean() > 0.9
    ]
    if name == "score" and sharing:
        return candidate.using(team=sharing[:1], team_score=[column])
    candidate = candidate.using(_WHO_WINS.get(name, ""), **{name: [column]})
    if name == "score":
        pairs = [team for team in teams if np.median(_distinct_in_each(match, team)) == 2]
        return (
            candidate.saying(f"It is summed over each {pairs[0]}.").using(team=pairs[:1])
            if pairs
            else candidate
        )
    is_first = way.values == (-1 if name == "result" else 1)
    firsts = np.bincount(match, is_first)
    if sharing:
        winning = np.unique(groups_of(sharing[0], within=match)[is_first], return_index=True)[1]
        candidate = candidate.using(team=sharing[:1])
        return (
            candidate.despite(_SEVERAL)
            if (np.bincount(match[is_first][winning]) > 1).mean() > 0.1
            else candidate
        )
    if name == "result" and (firsts > 1).mean() > 0.2:
        candidate = candidate.setting(
            {"sides": "result"}, "The winners are one side, and the losers the other."
        )
        # Equal numbers of winners and losers, but other numbers each time, are more likely several duels.
        are_even = (2 * firsts == np.bincount(match)).mean() > 0.9 and len(set(firsts)) > 3
        return candidate.despite(_SEVERAL) if are_even else candidate
    if name == "result":
        return candidate.setting({"sides": "players"}) if firsts.max() > 1 else candidate
    if np.median(firsts) > 1 and candidate.for_outcome > 0:
        candidate = candidate.saying("Those who share a place are a team.").using(team=[column])
        return replace(candidate, for_matches=candidate.for_matches - CLEAR / 2)
    return candidate
