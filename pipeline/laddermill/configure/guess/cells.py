"""The candidates of a log that has all of a match's players in one cell."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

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
    for column in sample.columns:
        if column.says(hints.NOT_THE_WINNER) or column.is_of_a_part or not column.counts:
            continue
        if has_sides and column.says_any(hints.SCORE, hints.RESULT) and column.share(read_scoreline) > 0.8:
            sentence = f"{column} has the scores of the sides under {players}, in their order."
            yield replace(base, sentence=sentence, for_outcome=NAMED).using(score=[column])
        elif column.says_outcome or column.says_loser:
            named = column.names(separator)
            if (named < players.names(separator))[column.is_filled].mean() > 0.6:
                role = "loser" if column.says_loser else "winner"
                sentence = f"{players} has all who played, and {column} the {role}."
                candidate = replace(base, sentence=sentence, for_outcome=NAMED + DIRECT)
                if not has_sides and np.median(list(map(len, named))) > 1:
                    candidate = candidate.despite(f"those under {column} may be a team")
                yield candidate.using(**{role: [column]})
