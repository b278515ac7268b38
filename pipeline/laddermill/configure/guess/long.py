"""The candidates for a log with a row for each player: which rows make a match, who played, and who won."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, Candidate
from laddermill.configure.guess.sample import Column, Sample
from laddermill.io.json import NUMBER
from laddermill.model.settings import Log
from laddermill.parse.columns import meaning_of
from laddermill.parse.values import read_number, read_switch
from laddermill.parse.words import LAST_PLACE, Vocabulary

_MOST_PLAYERS, _MOST_KEYS = 4, 3
_NOBODY = ("nan", "none", "-", "?")
_OUR_WORDS = Vocabulary(Log())
WHO_WINS = {
    "rank": "The lowest wins.",
    "score": "The highest wins. If the lowest does, write rank in place of score.",
}


def _joined(match: np.ndarray, *columns: Column) -> np.ndarray:
    """A number for each combination of a match and cells."""
    for column in columns:
        match = np.unique(match * len(match) + column.codes, return_inverse=True)[1]
    return match


def distinct_in_each(match: np.ndarray, *columns: Column) -> np.ndarray:
    return np.bincount(match[np.unique(_joined(match, *columns), return_index=True)[1]])


def share_of_alike(team: Column, outcome: Column, match: np.ndarray) -> float:
    """The share of the matches in which all teammates have the same outcome."""
    return float((distinct_in_each(match, team, outcome) == distinct_in_each(match, team)).mean())


def keys_among(columns: list[Column], dates: Sequence[Column]) -> Iterator[tuple[list[Column], np.ndarray]]:
    """The sets of columns that could be an id, each with the number of each row's match."""
    named = [column for column in columns[:12] if column.says_any(hints.MATCH, hints.YEAR)]
    keys = [[column] for column in columns] + [[*dates, column] for column in columns if dates]
    keys += map(list, itertools.combinations(columns[:8], 2))
    keys += [list(dates), *map(list, itertools.combinations(named, 3))]
    keys += [[*dates, *pair] for pair in itertools.combinations(named, 2) if dates]
    return ((key, _joined(key[0].codes, *key[1:])) for key in keys if key)


def _keys(sample: Sample, dates: Sequence[Column]) -> list[tuple[float, list[Column], np.ndarray]]:
    """Columns that could tell matches apart, the likeliest first, with their weight and each row's match."""
    if "unfold" in sample.settings:
        # The file itself says which rows are one match.
        numbers = sample.named([NUMBER])
        # A record's number starts again in each file, so its own id is better.
        ids = [
            column
            for column in sample.columns
            if meaning_of(column.header) == "match_id" or column.says(hints.MATCH, hints.ID)
            if column.is_filled.all() and any((column.codes == own.codes).all() for own in numbers)
        ]
        return [(CLEAR / 2, [column], column.codes) for column in (*ids, *numbers)[:1]]

    def weight(key: list[Column]) -> float:
        first = key[0]
        if len(key) == 1 and (meaning_of(first.header) == "match_id" or first.says(hints.MATCH, hints.ID)):
            return CLEAR / 2
        is_named = all(column.says_any(hints.MATCH, hints.ID) or column in dates for column in key)
        return -CLEAR / 2 if is_named and key != dates else -CLEAR

    full = [
        c
        for c in sample.columns
        if c.is_filled.mean() > 0.98
        and len(c.counts) <= len(sample) / 1.8
        and c not in dates
        and (c.says(hints.MATCH) or not c.says_any(hints.PLAYER, hints.RANK, hints.SCORE))
    ]
    full = sorted(full, key=lambda c: (-c.says(hints.MATCH) - c.says(hints.ID), -len(c.counts)))[:12]
    found, seen = [], set()
    for key, match in sorted(keys_among(full, dates), key=lambda pair: -weight(pair[0])):
        sizes = np.bincount(match)
        is_one_day = not dates or (distinct_in_each(match, dates[0]) == 1).mean() > 0.98
        is_adjacent = run_starts(match).sum() <= 1.2 * len(sizes) or weight(key) > -CLEAR
        heads = np.sort(np.unique(match, return_index=True)[1]).tobytes()
        if is_one_day and is_adjacent and (sizes > 1).mean() > 0.9 and heads not in seen:
            seen.add(heads)
            found.append((weight(key), key, match))
    # A match is the rows under which a place starts again from 1.
    places = [column for column in sample.columns if column.says(hints.RANK) and column.is_numeric]
    return sorted(found, key=lambda entry: not any(_counts_up(column, entry[2]) for column in places))


def _counts_up(column: Column, match: np.ndarray) -> bool:
    """Whether most matches have a 1 and a 2 once each, as places do and the numbers on shirts do not."""
    return all((np.bincount(match, column.numbers == place) == 1).mean() > 0.8 for place in (1, 2))


def named_in_full(first: Column, *others: Column) -> Column:
    """The first column, with the cells of the others after its own."""
    rows = zip(first.cells, *(other.cells for other in others), strict=True)
    return Column(first.index, first.header, first.name, [" ".join(row).strip() for row in rows], "")


def _names_among(columns: list[Column]) -> list[list[Column]]:
    """The columns of each likely name: a first name and a surname, or else one alone."""
    surnames = [column for column in columns if column.says(hints.SURNAME)]
    firsts = [c for c in columns if c.says(hints.GIVEN_NAME) or c.words in (["name"], ["nombre"], ["nome"])]
    pairs = [[first, last] for first in firsts for last in surnames if abs(first.index - last.index) == 1]
    alone = [[column] for column in columns if not any(column in pair for pair in pairs)]
    return [*pairs, *alone][:_MOST_PLAYERS]


def long_candidates(base: Candidate, sample: Sample, groups: list[list[Column]]) -> Iterator[Candidate]:
    """The candidates that add to `base`, which has the dates. Each of `groups` shares one set of names."""
    dates = sample.named(base.headers)
    players = [c for c in sample.columns if c.may_be_names and c.is_filled.mean() > 0.4 and c not in dates]
    players = [c for c in players if not c.says(hints.OPPONENT)]
    players.sort(key=lambda c: (-c.likeness_to_players, c.says(hints.TEAM), -len(c.counts)))
    keys = _keys(sample, dates)
    for name in _names_among(players):
        player = name[0]
        opponents = [
            other
            for group in groups
            for other in group
            if player in group and other is not player and other.share(player.counts.__contains__) > 0.25
        ]
        fitting = (
            (replace(base, players=name, for_matches=weight).using(match_id=key, player=[player]), match)
            for weight, key, match in keys
            if set(name).isdisjoint(key)
            and all(_are_in_the_match(other, player, match) for other in opponents)
        )
        seated = ((own, match) for candidate, match in fitting if (own := _seated(candidate, match, sample)))
        for candidate, match in itertools.islice(seated, _MOST_KEYS):
            spare = [
                c
                for c in sample.columns
                if c.name not in candidate.headers
                and c not in opponents
                and c.is_filled.any()
                and (distinct_in_each(match, c) > 1).mean() > 0.5
            ]
            for own in _with_outcomes(candidate, spare, match, sample.is_of_golf):
                # Rows that name one opponent each are duels, unless a team ties them together.
                if not opponents or "team" in own.columns or np.median(distinct_in_each(match, player)) == 2:
                    yield own


def _are_in_the_match(opponent: Column, player: Column, match: np.ndarray) -> bool:
    seats = set(zip(match, player.cells, strict=True))
    return bool(np.mean([seat in seats for seat in zip(match, opponent.cells, strict=True)]) > 0.8)


def _seated(candidate: Candidate, match: np.ndarray, sample: Sample) -> Candidate | None:
    """The candidate, skipping rows that name no player, or None if matches list a player twice."""
    candidate, player = candidate.using(surname=candidate.players[1:]), named_in_full(*candidate.players)
    count = match.max() + 1
    repeats = Counter(zip(match.tolist(), player.cells, strict=True))
    twice = Counter(name for (_, name), rows in repeats.items() if rows > 1 or not name)
    # A blank, or a word that most matches have several times, stands for no player.
    fillers = [
        name
        for name, matches in twice.items()
        if matches > count / 2 and len(twice) < len(player.counts) / 2 and (matches > 2 or not name)
    ]
    fillers += [name for name in twice if name.casefold() in _NOBODY and name not in fillers]
    clashes = {number for (number, name), rows in repeats.items() if rows > 1 and name not in fillers}
    if len(clashes) > 0.05 * count:
        # A large field has a few namesakes, whom only a number such as a bib can single out.
        seats = zip(match.tolist(), player.cells, strict=True)
        is_twice = np.array([repeats[seat] > 1 and seat[1] not in fillers for seat in seats])
        labels = [c for c in sample.columns if c.is_numeric and c.says(hints.ID) and not c.says(hints.RANK)]
        skips = ((label, sorted(set(label.cells[is_twice]))) for label in labels)
        few = [{label.name: cells} for label, cells in skips if np.isin(label.cells, cells).mean() <= 0.05]
        if not few:
            return None
        candidate = candidate.setting(
            {"skip_rows": few[0]}, "These share a name with another in their match."
        )
    if len(player.counts) <= np.median(np.bincount(match)) and meaning_of(player.header) != "player":
        # What is the same in every match is more likely a seat, a colour or a role.
        candidate = replace(candidate, for_matches=candidate.for_matches - 1.5 * CLEAR)
    if fillers:
        return candidate.setting({"skip_rows": {player.name: fillers}}, "These rows are no players.")
    return candidate


def _with_outcomes(
    base: Candidate, spare: list[Column], match: np.ndarray, is_golf: bool
) -> Iterator[Candidate]:
    player, sizes = " and ".join(map(repr, base.players)), np.bincount(match)
    teams = [c for c in spare if c.says(hints.TEAM) and (distinct_in_each(match, c) < sizes).mean() > 0.3]
    teams = [c for c in teams if not c.says(hints.SCORE)]
    teams.sort(key=lambda column: meaning_of(column.header) != "team")
    homes = [
        c
        for c in spare
        if (c.says(hints.HOME) and c.is_switch)
        or c.share(lambda word: word.casefold() in ("home", "away", "neutral")) == 1
    ]
    base = base.using(home=homes[:1])
    where = f"among the {player} of one {listed(base.columns['match_id'])}"
    places: list[Column] = []
    is_a_field = not teams and bool(np.median(sizes) > 2)
    spare = sorted(spare, key=lambda column: not _counts_up(column, match))
    # Of several ranks that tell one story, the fullest also places those who did not finish.
    for column in sorted(spare, key=lambda c: -np.isfinite(c.numbers).sum() if c.says(hints.RANK) else 0):
        for name, weight in unless_strokes(_kinds_of(column, match), column, is_golf, is_a_field).items():
            if name == "rank" and weight:
                if any((np.abs(column.numbers - other.numbers) > 0).mean() <= 0.02 for other in places):
                    continue
                places.append(column)
            end = {"rank": "The lowest", "score": "The highest", "result": "A win under"}[name]
            candidate = replace(base, sentence=f"{end} {column} won, {where}.", for_outcome=weight)
            candidate = _with_sides(candidate, name, column, teams, match)
            if name == "rank" and weight and "team" not in candidate.columns:
                candidate = _without_the_placeless(candidate, column, spare, match)
            # A "position" may be a seat or a role. A place goes with the highest score, or with the lowest.
            scores = [c for c in spare if c.is_numeric and c.is_filled.all() and ends_of(c).get("score")]
            is_checked = name == "rank" and weight and scores and "team" not in candidate.columns
            if is_checked and not any(_decides(own, column, match) for own in scores):
                # The scores may just as well be the column that means something else.
                candidate = replace(candidate, for_matches=candidate.for_matches + DIRECT)
                candidate = candidate.despite(f"{scores[0]} often says otherwise")
            yield candidate


def _without_the_placeless(
    candidate: Candidate, rank: Column, spare: list[Column], match: np.ndarray
) -> Candidate:
    """Skip the rows with no place, if they would cost many large fields their match and are no leavers."""
    sizes, placed = np.bincount(match), np.bincount(match, rank.is_filled)
    is_costly = ((placed < sizes) & (placed > 2)).mean() > 0.05
    if is_costly and not any(column.says(hints.LEAVER) for column in spare):
        return candidate.setting({"skip_rows": {rank.name: [""]}}, "These players have no place.")
    return candidate


def _decides(score: Column, rank: Column, match: np.ndarray) -> bool:
    is_first = rank.numbers == 1
    if not is_first.any():
        return True
    for points in (score.numbers, -score.numbers):
        best = np.full(match.max() + 1, -np.inf)
        np.fmax.at(best, match, points)
        if (points == best[match])[is_first].mean() > 0.8:
            return True
    return False


def _kinds_of(column: Column, match: np.ndarray) -> dict[str, float]:
    """What outcomes this column could be, each with its weight."""
    if column.says(hints.RESULT) and hints.meanings_of_letters(column.counts):
        return {"result": NAMED + DIRECT}
    if column.share(lambda word: _OUR_WORDS.result(word, wide=False) <= 1 or read_switch(word) <= 1) == 1:
        is_named = column.says_outcome
        is_named |= column.share(lambda word: word[0] in "wWlLdD") == 1
        if is_named and not column.says_loser and not column.says(hints.NOT_THE_WINNER):
            return {"result": NAMED + DIRECT}
        if not column.says(hints.SCORE):
            return {}
    ranks = column.converted(_rank)
    if np.isfinite(ranks).mean() < 0.4:
        return {}
    kinds = ends_of(column)
    # A place in the match, unlike one in a world ranking, is 1 for somebody.
    if kinds.get("rank") and column.header.endswith(NUMBER):
        return {"rank": NAMED}  # The order of a list cannot show ties.
    if kinds.get("rank") and (np.bincount(match, ranks == 1) > 0).mean() < 0.8:
        return {"rank": CLEAR / 2} | ({"score": 0} if column.says(hints.RESULT) else {})
    return kinds


def _with_sides(
    candidate: Candidate, name: str, column: Column, teams: list[Column], match: np.ndarray
) -> Candidate:
    letters = hints.meanings_of_letters(column.counts) if name == "result" else {}
    words = Vocabulary(Log(results=letters))
    # Teammates share their outcome. Two drivers of one make do not, and are rivals.
    sharing = [team for team in teams if share_of_alike(team, column, match) > 0.95]
    if name == "score" and sharing:
        return candidate.using(team=sharing[:1], team_score=[column])
    candidate = candidate.using(WHO_WINS.get(name, ""), **{name: [column]})
    if name == "score":
        pairs = [team for team in teams if np.median(distinct_in_each(match, team)) == 2]
        return candidate.using(team=pairs[:1])
    if name == "rank":
        candidate = with_unplaced(candidate, [column])
    elif letters:
        candidate = candidate.setting({"results": letters})
    elif unknown := [word for word in column.counts if words.result(word, wide=False) == math.inf]:
        candidate = candidate.setting({"results": {word: read_switch(word) for word in unknown}})
    if sharing:
        return candidate.using(team=sharing[:1])
    firsts = np.bincount(
        match, column.converted(lambda w: 1 in (words.result(w, False), read_switch(w))) == 1
    )
    if name == "result":
        if (firsts > 1).mean() > 0.2:
            note = "The winners are one side, and the losers the other."
            return candidate.setting({"sides": "result"}, note)
        return candidate.setting({"sides": "players"}) if firsts.max() > 1 else candidate
    if np.median(firsts) > 1 and candidate.for_outcome:
        # Those who share a place may be a team, or else these rows are several matches.
        sentence = f"{candidate.sentence} Those who share a place are a team."
        return replace(candidate, sentence=sentence, for_matches=candidate.for_matches - CLEAR).using(
            team=[column]
        )
    return candidate


def _rank(word: str) -> float:
    return _OUR_WORDS.rank(word, lambda text: read_number(text, None, ""))


def with_unplaced(candidate: Candidate, ranks: list[Column]) -> Candidate:
    """Give the last place to words such as DNF, and to a 0 where places count from 1."""
    counts = sum((column.counts for column in ranks), Counter[str]())
    unplaced = [word for word in counts if _rank(word) == math.inf]
    if 0 < counts["0"] < counts["1"] / 2:
        unplaced.insert(0, "0")
    results = dict.fromkeys(unplaced[:20], LAST_PLACE)
    return candidate.setting({"results": results}, "These share the last place.") if results else candidate


def unless_strokes(
    ends: dict[str, float], score: Column, is_golf: bool, is_a_field: bool
) -> dict[str, float]:
    """`ends`, or both if the lowest may win: many scores are negative, or all are close, as strokes are."""
    numbers = score.numbers[np.isfinite(score.numbers)]
    if "score" not in ends or not len(numbers):
        return ends
    spread = np.subtract(*np.percentile(numbers, [75, 25]))
    are_close = spread < (0.25 if is_a_field else 0.1) * np.median(numbers)
    return {"score": 0, "rank": 0} if is_golf or are_close or (numbers < 0).mean() > 0.2 else ends


def ends_of(column: Column) -> dict[str, float]:
    """Whether the header of a column of numbers says that the lowest wins, or the highest."""
    if column.says(hints.SCORE) and not column.says_any(hints.NOT_A_SCORE, hints.PART, hints.CONCEDED):
        return {"score": NAMED + CLEAR * column.says(hints.WHOLE)}
    is_never_nil = column.counts["0"] < 0.02 * len(column.cells)
    says_place = column.says(hints.RANK) or (column.says(hints.RESULT) and is_never_nil)
    if says_place and not column.says(hints.NOT_THE_FINISH):
        # A header with a word that we do not know may be of another ranking, such as the bookmakers'.
        known = hints.RANK, hints.RESULT, hints.PLAYER, hints.MATCH, hints.WHOLE, hints.ID, hints.ORDER
        is_plain = all(word.isdigit() or any(word in own for own in known) for word in column.words)
        return {"rank": NAMED + DIRECT * is_plain}
    return {"score": 0, "rank": 0}
