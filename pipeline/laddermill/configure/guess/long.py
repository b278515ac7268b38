"""The candidates of a log with a row for each player: who played, on which side, and who won."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column, distinct_in_each, groups_of
from laddermill.configure.guess.keys import NOBODY, Key, for_all_rows, keys_of
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, Candidate, Roles
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.sides import overlap
from laddermill.configure.guess.standings import Standing, standings_of

_MOST_PLAYERS, _MOST_TRIED, _MOST_STANDINGS = 3, 50, 8
_GROUNDS = {"home", "away", "neutral"}
_SEVERAL = "a match has several winners, so its rows may be those of several matches, which need ids"
_WHO_WINS = {
    "rank": "The lowest wins.",
    "score": "The highest wins. If the lowest does, write rank instead of score.",
}


def named_in_full(first: Column, *others: Column) -> Column:
    """The first column, with the cells of the others after its own."""
    rows = zip(first.cells, *(other.cells for other in others), strict=True)
    return first.with_cells([" ".join(row).strip() for row in rows]) if others else first


def long_candidates(base: Candidate, sample: Sample, roles: Roles) -> Iterator[Candidate]:
    """The candidates that add to `base`, which has the dates."""
    dates = base.dates_in(sample)
    columns = [column for column in sample.columns if column.counts and column not in dates]
    outcomes = columns if roles.outcome is None else roles.outcome
    standings = [way for column in outcomes for way in standings_of(column, sample.is_of_golf)]
    # Of several ranks that tell one story, the fullest also places those who did not finish.
    standings.sort(key=lambda way: (-way.weight, -np.isfinite(way.values).sum()))
    for name in [list(roles.who)] if roles.who else _names_among(columns):
        player, spare = named_in_full(*name), [column for column in columns if column not in name]
        if not (ways := [way for way in standings if way.column not in name][:_MOST_TRIED]):
            continue
        if roles.match:
            keys = [Key(list(roles.match), groups_of(*roles.match))]
        else:
            keys = [
                for_all_rows(own, spare, dates, sample.is_whole)
                for own in keys_of(player, ways[0], spare, dates)
            ]
        for key in keys:
            if not roles.who and _names_outsiders(spare, player, key.match):
                continue
            who, what = (listed(column.name for column in own) for own in (name, key.columns))
            own = replace(
                base, players=name[:1], for_matches=-4 * key.misfit - (0 if key.is_an_id else CLEAR / 2)
            )
            own = own.using(player=name[:1], surname=name[1:], match_id=key.columns)
            own = _seated(own.saying(f"A match is the {who} of one {what}."), player, key.match)
            varying = [
                way
                for way in ways
                if _varies(way.column, key.match, 0.4 * (way.weight < DIRECT or way.name != "result"))
            ]
            yield from _with_outcomes(own, varying[:_MOST_STANDINGS], spare, key.match)


def _varies(column: Column, match: np.ndarray, least: float = 0.4) -> bool:
    """Whether a column differs within more than this share of the matches."""
    return bool((distinct_in_each(match, column) > 1).mean() > least)


def _names_among(columns: list[Column]) -> list[list[Column]]:
    """The columns of each likely name: a first name and a surname, or else one alone."""
    named = [c for c in columns if c.may_be_names and (not c.is_numeric or c.says_any(*hints.WHO))]
    named = [c for c in named if c.is_filled.mean() > 0.15 and not c.says(hints.OPPONENT)]
    named.sort(key=lambda c: (-c.likeness_to_players, c.says(hints.TEAM), -len(c.counts)))
    surnames = [column for column in named if column.says(hints.SURNAME)]
    firsts = [c for c in named if c.says(hints.GIVEN_NAME) or c.words in (["name"], ["nombre"], ["nome"])]
    pairs = [[first, last] for first in firsts for last in surnames if abs(first.index - last.index) == 1]
    alone = [[column] for column in named if not any(column in pair for pair in pairs)]
    return [*pairs, *alone][:_MOST_PLAYERS]


def _names_outsiders(spare: list[Column], player: Column, match: np.ndarray) -> bool:
    """Whether rows name further players, such as an opponent, who have no row in their match."""
    seats = set(zip(match, player.cells, strict=True))
    for column in spare:
        may_be_players = column.may_be_names and not column.says_any(hints.NOT_A_PLAYER, hints.GROUND)
        if may_be_players and not column.is_numeric and overlap(column, player) > 0.25:
            named = (seat for seat in zip(match, column.cells, strict=True) if seat[1] in player.counts)
            if np.mean([seat in seats for seat in named]) <= 0.8:
                return True
    return False


def _seated(candidate: Candidate, player: Column, match: np.ndarray) -> Candidate:
    """Skip the rows that name no player, and the names that would cost many matches by being there twice."""
    count = match.max() + 1
    if count > 3 and len(player.counts) <= np.median(np.bincount(match)) and not player.says(hints.PERSON):
        # What is the same in every match is more likely a seat, a colour or a role.
        candidate = replace(candidate, for_matches=candidate.for_matches - 1.5 * CLEAR)
    seats = Counter(zip(match.tolist(), player.cells, strict=True))
    twice = Counter(name for (_, name), rows in seats.items() if rows > 1 or not name)
    most = max(count / 2, 2) if len(twice) < len(player.counts) / 2 else count
    skipped = [name for name, matches in twice.items() if name.casefold() in NOBODY or matches > most]
    namesakes = [name for name in twice if name not in skipped]
    clashes = {number for (number, name), rows in seats.items() if rows > 1 and name not in skipped}
    can_skip = "surname" not in candidate.columns and np.isin(player.cells, namesakes).mean() < 0.05
    if can_skip and len(clashes) > 0.1 * count:
        skipped += namesakes
        candidate = candidate.despite(f"it leaves out {listed(namesakes, 3)}, who are in one match twice")
    if skipped:
        return candidate.setting({"skip_rows": {player.name: skipped}}, "These rows are no players.")
    return candidate


def _with_outcomes(
    base: Candidate, ways: list[Standing], spare: list[Column], match: np.ndarray
) -> Iterator[Candidate]:
    homes = (
        c
        for c in spare
        if (c.says(hints.HOME) and c.is_switch) or set(map(str.casefold, c.counts)) <= _GROUNDS
    )
    base = base.using(home=[own for own in homes if _varies(own, match)][:1])
    teams = sorted(
        (own for own in spare if _makes_teams(own, match)),
        key=lambda own: (not own.says(hints.TEAM), own.strange_words()),
    )
    named = [way for way in ways if way.weight >= NAMED]
    # A column says which end wins only if one of its ways leads the others.
    telling = [
        a
        for a in named
        if not any(b is not a and b.column is a.column and b.weight >= a.weight for b in ways)
    ]
    ranks: list[Standing] = []
    for way in ways:
        if way.name == "rank":
            if any(way.agreement(own, match) > 0.98 for own in ranks):
                continue
            ranks.append(way)
        others = (own for own in (named if way.name == "rank" else telling) if own.column is not way.column)
        agreements = [way.agreement(own, match) for own in others if own.name != way.name]
        weight = way.weight + CLEAR * (way.weight > 0 and max(agreements, default=0) > 0.97)
        if way.name == "score" and min(agreements, default=1) < 0.03:
            weight -= 2 * CLEAR  # Strokes and times run against the places.
        candidate = (
            base.saying(way.sentence).weighing(weight).setting({"results": way.words} if way.words else {})
        )
        candidate = candidate.despite(*way.objections)
        candidate = _with_sides(candidate, way, teams, match)
        yield _with_places(candidate, way, telling, spare, match) if way.name == "rank" else candidate


def _makes_teams(column: Column, match: np.ndarray) -> bool:
    sides, sizes = distinct_in_each(match, column), np.bincount(match)
    if column.says_any(hints.SCORE, hints.OPPONENT, hints.RESULT, hints.WINNER):
        return False
    if column.says(hints.TEAM):
        return bool((sides < sizes).mean() > 0.3 and np.median(sides) > 1)
    return column.may_be_names and not column.is_numeric and bool(((sides == 2) & (sizes > 3)).all())


def _with_places(
    candidate: Candidate, way: Standing, telling: list[Standing], spare: list[Column], match: np.ndarray
) -> Candidate:
    rank, weight = way.column, candidate.for_outcome
    if rank.says(hints.RANK) and (np.bincount(match, way.values <= 1) > 0).mean() < 0.7:
        # A place in the match, unlike one in a world ranking, is 1 for somebody, or 0.
        candidate = candidate.weighing(min(weight, NAMED - CLEAR))
    elif weight < CLEAR and all((np.bincount(match, way.values == n) == 1).mean() > 0.8 for n in (1, 2)):
        candidate = candidate.weighing(min(weight + CLEAR, CLEAR))
    if "team" in candidate.columns:
        return candidate
    # A "position" may be a seat or a role. A place goes with the highest score, or with the lowest.
    scores = [own for own in telling if own.name == "score" and own.column.is_filled.all()]
    if scores and all(0.2 < way.agreement(own, match) < 0.8 for own in scores):
        candidate = candidate.despite(f"{scores[0].column} often says otherwise")
    sizes, placed = np.bincount(match), np.bincount(match, rank.is_filled)
    if ((placed < sizes) & (placed > 2)).any() and not any(column.says(hints.LEAVER) for column in spare):
        return candidate.setting({"skip_rows": {rank.name: rank.blanks}}, "These players have no place.")
    return candidate


def _with_sides(candidate: Candidate, way: Standing, teams: list[Column], match: np.ndarray) -> Candidate:
    name, column = way.name, way.column
    teams = [own for own in teams if own is not column]
    # Teammates share their outcome. Two drivers of one make do not, and are rivals.
    sharing = [
        c for c in teams if (distinct_in_each(match, c, column) == distinct_in_each(match, c)).mean() > 0.9
    ]
    if name == "score" and sharing:
        return candidate.using(team=sharing[:1], team_score=[column])
    candidate = candidate.using(_WHO_WINS.get(name, ""), **{name: [column]})
    if name == "score":
        if team := next(
            (own for own in teams if own.says(hints.TEAM) and np.median(distinct_in_each(match, own)) == 2),
            None,
        ):
            return candidate.saying(f"It is summed over each {team}.").using(team=[team])
        return candidate
    is_first = way.values == (-1 if name == "result" else 1)
    firsts, are_several = np.bincount(match, is_first), False
    if sharing:
        candidate = candidate.using(team=sharing[:1])
        winning = np.unique(groups_of(sharing[0], within=match)[is_first], return_index=True)[1]
        are_several = len(winning) > 0 and (np.bincount(match[is_first][winning]) > 1).mean() > 0.1
    elif name == "result" and (firsts > 1).mean() > 0.2:
        candidate = candidate.setting(
            {"sides": "result"}, "The winners are one side, and the losers the other."
        )
        # As many winners as losers, but other numbers each time, are more likely several duels.
        are_several = (2 * firsts == np.bincount(match)).mean() > 0.9 and len(set(firsts)) > 3
    elif name == "result" and firsts.max() > 1:
        candidate = candidate.setting({"sides": "players"})
    elif name == "rank" and np.median(firsts) > 1 and candidate.for_outcome > 0:
        candidate = candidate.saying("Those who share a place are a team.").using(team=[column])
        candidate = replace(candidate, for_matches=candidate.for_matches - CLEAR / 2)
    return candidate.despite(_SEVERAL) if are_several else candidate
