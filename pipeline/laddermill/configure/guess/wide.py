"""The candidates of a log with a row for each match."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.duels import duel_candidates
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, Candidate
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.sides import (
    SEPARATORS,
    are_places,
    separator_of,
    sides_in_one_cell,
    ways_to_part,
)
from laddermill.configure.guess.standings import standings_of
from laddermill.parse.names import VERSUS


def wide_candidates(base: Candidate, spare: Sequence[Column], sample: Sample) -> Iterator[Candidate]:
    """The candidates that add an outcome among `spare` to `base`, which has the players and the dates."""
    group = list(base.players)
    ways = ways_to_part(group)
    separator = separator_of([column for side in ways[0].columns for column in side] if ways else group)
    if len(group) == 1 and (between := sides_in_one_cell(group[0])) != VERSUS:
        separator = between or max(SEPARATORS, key=lambda own: sum(own in cell for cell in group[0].counts))
    if separator:
        base = base.setting({"team_separator": separator}, "Some cells hold several players.")
    byes = {column.name: [word for word in column.counts if word.casefold() == "bye"] for column in group}
    if any(byes.values()):
        base = base.setting({"skip": {name: own for name, own in byes.items() if own}}, "A bye is no match.")
    places = are_places(group) if len(group) > 1 else []
    for number, sides in enumerate([] if places else ways):
        for_matches = 0 if sides.are_marked else -1.25 * CLEAR - number / 5
        yield from duel_candidates(replace(base, for_matches=for_matches), sides, spare, sample)
    # Where the headers make two sides, it is less likely that everyone plays alone.
    has_sides = not places and any(sides.are_marked for sides in ways)
    alone = replace(base, for_matches=-CLEAR if has_sides else -0.1)
    if len(group) > 1:
        yield from _by_own_columns(alone, spare, sample)
    if len(group) > 2 or places or (not ways and separator):
        yield from _by_winners(alone, spare)
        sentence = f"The players under {listed(own.name for own in places or group)} are in order of finish."
        # A list may be in order of finish and still have ties, which only its ranks show.
        if len(group) > 1 or not spare or separator_of(group):
            yield (
                alone.saying(sentence).weighing(NAMED + 0.5 if places else -0.8).using(places=places or group)
            )


def _by_winners(base: Candidate, spare: Sequence[Column]) -> Iterator[Candidate]:
    """A candidate for each column that names winners, or losers, among players who each play alone."""
    separator = base.log.get("team_separator")
    lineups = np.bitwise_or.reduce([own.names(separator) for own in base.players])
    for column in filter(lambda column: column.may_be_names and not column.is_of_a_part, spare):
        named = column.names(separator)[column.is_filled]
        if (named < lineups[column.is_filled]).mean() > 0.5:
            role = "loser" if column.says_loser else "winner"
            is_named = (column.says_outcome or column.says_loser) and not column.says(hints.NOT_THE_WINNER)
            sentence = f"All who played are under {listed(own.name for own in base.players)}."
            candidate = base.saying(f"{sentence} {column} gives the {role}.").weighing(
                DIRECT if is_named else CLEAR
            )
            if np.median(list(map(len, named))) > 1:
                candidate = candidate.despite(f"those under {column} may be a team")
            elif len(base.players) == 4 and all(own.is_filled.all() for own in base.players):
                candidate = candidate.despite("the players may be two teams")
            yield candidate.using(player=base.players, **{role: [column]})


def _by_own_columns(base: Candidate, spare: Sequence[Column], sample: Sample) -> Iterator[Candidate]:
    """The candidates with a column for each player: under a header that is marked as theirs, or beside it."""
    group = base.players
    shared = set.intersection(*(set(column.words) for column in group))
    families: dict[tuple[str, ...], dict[int, Column]] = defaultdict(dict)
    for column in spare:
        for seat, player in enumerate(group):
            if (mark := set(player.words) - shared) and mark <= set(column.words):
                families[tuple(word for word in column.words if word not in mark)].setdefault(seat, column)
    whole = [[own[seat] for seat in range(len(group))] for own in families.values() if len(own) == len(group)]
    beside = [column for column in spare if any(column.index == own.index + 1 for own in group)]
    for family in whole or [own for own in (beside, list(spare)) if len(own) == len(group)]:
        # Two sides' numbers are read as scores. A number that never changes is a seat's, such as a shirt's.
        is_a_seats = len(family[0].counts) < 2 and not are_places(list(group))
        if is_a_seats or (len(group) == 2 and family[0].is_numeric):
            continue
        stacked = family[0].with_cells([cell for column in family for cell in column.cells])
        stacked.words = [word for word in stacked.words if all(word in own.words for own in family)]
        for way in standings_of(stacked, sample.is_of_golf):
            name, words = way.name, way.words
            if name == "result":
                # A row of many players takes no results, so the words become places.
                name, scores = "rank", dict(zip(stacked.cells, way.values, strict=True))
                known = (word for word in stacked.counts if np.isfinite(scores[word]))
                words = {**words, **{word: 1 if scores[word] == -1 else 2 for word in known}}
            candidate = base.saying(f"{way.sentence[:-1]}, and so for the other players.").weighing(
                way.weight
            )
            if len(group) > 2:
                candidate = candidate.despite(*way.objections)
            yield candidate.using(player=group, **{name: family}).setting({"results": words} if words else {})
