"""The candidates of a log that has all of a match's players in one cell."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.reading import DIRECT, NAMED, Candidate
from laddermill.configure.guess.sample import Column, Sample
from laddermill.configure.guess.sides import SEPARATORS
from laddermill.parse.words import read_scoreline


def one_cell_candidates(base: Candidate, sample: Sample) -> Iterator[Candidate]:
    """The candidates that add to `base`, which has the dates."""
    for column in filter(lambda column: column.may_be_names, sample.columns):
        separators = [own for own in (" - ", *SEPARATORS) if sum(own in c for c in column.cells[:50]) > 1]
        for separator in (None, *separators):
            if np.mean([len(names) > 1 for names in column.names(separator)]) > 0.8:
                candidate = replace(base, players=[column])
                if separator:
                    candidate = candidate.setting({"team_separator": separator})
                elif separators:
                    candidate = candidate.despite(f"a side under {column} may be several players")
                yield from _with_outcomes(candidate, sample, column, separator)


def _with_outcomes(
    base: Candidate, sample: Sample, players: Column, separator: str | None
) -> Iterator[Candidate]:
    has_sides = separator in (None, " - ") or all(len(names) != 1 for names in players.names(None))
    base = base.using(player_a=[players], player_b=[players]) if has_sides else base.using(player=[players])
    for column in _about_the_match(sample):
        if has_sides and column.says_any(hints.SCORE, hints.RESULT) and column.share(read_scoreline) > 0.8:
            sentence = f"{column} has the scores of the sides under {players}, in their order."
            yield replace(base, sentence=sentence, for_outcome=NAMED).using(score=[column])
    yield from with_winners(base, sample)


def _about_the_match(sample: Sample) -> list[Column]:
    return [c for c in sample.columns if c.counts and not (c.says(hints.NOT_THE_WINNER) or c.is_of_a_part)]


def names_its_players(column: Column, candidate: Candidate) -> bool:
    """Whether most of a column's cells name some of their own row's players, but not all of them."""
    separator = candidate.log.get("team_separator")
    lineups = np.bitwise_or.reduce([own.names(separator) for own in candidate.players])
    return bool((column.names(separator) < lineups)[column.is_filled].sum() > column.is_filled.sum() / 2)


def with_winners(base: Candidate, sample: Sample) -> Iterator[Candidate]:
    """A candidate for each column that names winners, or losers, among the players of `base`."""
    for column in _about_the_match(sample):
        if (column.says_outcome or column.says_loser) and names_its_players(column, base):
            role = "loser" if column.says_loser else "winner"
            sentence = f"All who played are under {listed(own.name for own in base.players)}."
            candidate = replace(
                base, sentence=f"{sentence} {column} names the {role}.", for_outcome=NAMED + DIRECT
            )
            named = column.names(base.log.get("team_separator"))
            if "player" in base.columns and np.median(list(map(len, named))) > 1:
                candidate = candidate.despite(f"those under {column} may be a team")
            elif len(base.players) % 2 == 0:
                candidate = candidate.despite("the players may be two teams")
            yield candidate.using(**{role: [column]})
