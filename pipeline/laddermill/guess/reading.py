"""A guess at how to read a log, and what has to be asked."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from laddermill.guess.sample import Column
from laddermill.model.settings import Given, flattened, overlay


@dataclass(frozen=True)
class Question:
    text: str
    # Each answer, and the keys of [log] that it sets. With none, the user has to edit the file.
    answers: Mapping[str, Given] = field(default_factory=dict)


@dataclass
class Guess:
    log: Given = field(default_factory=dict)
    # Why a key is set, by its dotted name below [log].
    notes: dict[str, str] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)
    has_home_side: bool = False

    def set(self, changes: Given, note: str = "") -> None:
        self.log = overlay(self.log, changes)
        for key, _ in itertools.islice(flattened(changes), bool(note)):
            self.notes[key] = note

    def use(self, name: str, columns: Sequence[Column], note: str = "") -> None:
        self.set(naming(**{name: columns}), note)


def naming(**columns: Sequence[Column]) -> Given:
    """The settings that put these columns under these names."""
    return {
        "columns": {
            name: own[0].name if len(own) == 1 else [c.name for c in own] for name, own in columns.items()
        }
    }
