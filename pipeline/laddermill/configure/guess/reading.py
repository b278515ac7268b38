"""A candidate is one way to read a log."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from laddermill.configure.guess.column import Column
from laddermill.configure.guess.sample import Sample
from laddermill.model.settings import Given, flattened, overlay

# The weights of evidence. A candidate is taken without a question only if its outcome weighs NAMED or more,
# and it leads all that give other results by CLEAR.
CLEAR, NAMED = 1.0, 2.5
# What an outcome weighs if its header plainly says what it is. Each strange word in the header costs CLEAR,
# and another column that tells the same story adds as much. Scores weigh less than a winner, a result or a
# place, since a shoot-out or a rain rule can overrule them.
SCORES, DIRECT = 3.0, 4.0

OUTCOMES = ("result", "score", "score_a", "score_b", "team_score", "player_score", "rank", "winner")


@dataclass(frozen=True)
class Roles:
    """The columns that the user has named. What is not named is guessed."""

    who: Sequence[Column] = ()
    # Empty if the order of the players is the outcome.
    outcome: Sequence[Column] | None = None
    match: Sequence[Column] = ()


@dataclass(frozen=True)
class Candidate:
    # What the candidate means, in words that tell it from its rivals.
    sentence: str = ""
    players: Sequence[Column] = ()
    # How well the headers and the other columns bear out its outcome, and its idea of what one match is.
    for_outcome: float = 0
    for_matches: float = 0
    # What in the file speaks against it. A candidate with an objection is never taken without a question.
    objections: tuple[str, ...] = ()
    # Whether `run` would read the log so with no settings.
    is_plain: bool = False
    log: Given = field(default_factory=dict)
    # Why a key is set, by its dotted name below [log].
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def for_players(self) -> float:
        return sum(column.likeness_to_players for column in self.players) / max(len(self.players), 1)

    @property
    def weight(self) -> float:
        return self.for_players + self.for_outcome + self.for_matches

    @property
    def columns(self) -> dict[str, list[str]]:
        return columns_in(self.log)

    @property
    def headers(self) -> set[str]:
        """The headers of all the columns that the candidate reads."""
        tables = (self.log.get(name, {}) for name in ("only", "skip", "skip_rows", "weights"))
        return set(itertools.chain(*self.columns.values(), *tables))

    @property
    def outcome_headers(self) -> set[str]:
        return {header for name in OUTCOMES for header in self.columns.get(name, ())}

    def dates_in(self, sample: Sample) -> list[Column]:
        return sample.named(self.columns.get("played_at", ()))

    def setting(self, changes: Given, note: str = "") -> Self:
        """With these keys of [log] changed. The note is written beside the first of them."""
        notes = dict(self.notes)
        if note and (keys := list(dict(flattened(changes)))):
            notes[keys[0]] = note
        return replace(self, log=overlay(self.log, changes), notes=notes)

    def using(self, note: str = "", /, **columns: Sequence[Column]) -> Self:
        return self.setting(naming(**columns), note)

    def without(self, *names: str) -> Self:
        return self.setting({"columns": {name: "" for name in names if name in self.columns}})

    def saying(self, sentence: str) -> Self:
        return replace(self, sentence=f"{self.sentence} {sentence}".strip())

    def weighing(self, for_outcome: float) -> Self:
        return replace(self, for_outcome=for_outcome)

    def despite(self, *objections: str) -> Self:
        return replace(self, objections=(*self.objections, *objections))


def naming(**columns: Sequence[Column]) -> Given:
    """The keys of [log] that put these columns under these names."""
    headers = {name: [column.name for column in own] for name, own in columns.items() if own}
    return {"columns": {name: own[0] if len(own) == 1 else own for name, own in headers.items()}}


def columns_in(log: Given) -> dict[str, list[str]]:
    named = log.get("columns", {}).items()
    return {name: [own] if isinstance(own, str) else list(own) for name, own in named if own}
