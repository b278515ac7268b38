"""One way to read a log, with its evidence and its questions, and the settings file that it becomes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from laddermill.base.text import plain
from laddermill.configure.guess.sample import Column
from laddermill.model.overrides import key_text, value_text
from laddermill.model.settings import Given, as_names, flattened, overlay

# The weights of evidence. A reading is taken without a question if it leads all that differ by CLEAR.
CLEAR = 1.0
# A header says that its column is the outcome.
NAMED = 2.5
# A winner, a result or a place counts for more than scores, which a shoot-out or a rain rule can overrule.
DIRECT = 1.25
# A column of another kind tells the same story.
CONFIRMED = 1.5
OBJECTION = 2.5

OUTCOMES = ("result", "score", "score_a", "score_b", "team_score", "player_score", "rank", "winner")


@dataclass(frozen=True)
class Question:
    text: str
    # Each answer, and the settings that it makes. With none, the user has to edit the file.
    answers: Mapping[str, Given] = field(default_factory=dict)
    # Its one answer is known to be true, so it is not asked.
    is_formality: bool = False


@dataclass(frozen=True)
class Reading:
    # What it comes to, in words that tell it from its rivals.
    sentence: str = ""
    players: Sequence[Column] = ()
    # How well the headers and the other columns bear out its outcome, and its idea of what one match is.
    for_outcome: float = 0
    for_matches: float = 0
    # What in the file speaks against it. A reading with an objection is never taken without a question.
    objections: tuple[str, ...] = ()
    # Whether `run` would read the log so with no settings.
    is_plain: bool = False
    log: Given = field(default_factory=dict)
    # Why a key is set, by its dotted name below [log].
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        for_players = sum(column.likeness_to_players for column in self.players) / max(len(self.players), 1)
        return for_players + self.for_outcome + self.for_matches - OBJECTION * len(self.objections)

    @property
    def columns(self) -> dict[str, list[str]]:
        return columns_in(self.log)

    @property
    def headers(self) -> set[str]:
        """All that it reads."""
        tables = (self.log.get(name, {}) for name in ("only", "skip", "skip_rows", "weights"))
        return set(itertools.chain(*self.columns.values(), *tables))

    def setting(self, changes: Given, note: str = "") -> Self:
        notes = {key: note for key, _ in itertools.islice(flattened(changes), bool(note))}
        return replace(self, log=overlay(self.log, changes), notes={**self.notes, **notes})

    def using(self, note: str = "", /, **columns: Sequence[Column]) -> Self:
        return self.setting(naming(**columns), note)

    def without(self, *names: str) -> Self:
        return self.setting({"columns": {name: "" for name in names if name in self.columns}})

    def despite(self, objection: str) -> Self:
        return replace(self, objections=(*self.objections, objection))


def naming(**columns: Sequence[Column]) -> Given:
    """The keys of [log] that put these columns under these names."""
    headers = {name: [column.name for column in own] for name, own in columns.items() if own}
    return {"columns": {name: own[0] if len(own) == 1 else own for name, own in headers.items()}}


def columns_in(log: Given) -> dict[str, list[str]]:
    named = log.get("columns", {}).items()
    return {name: [own] if isinstance(own, str) else list(own) for name, own in named if own}


def _has_heading(value: Any) -> bool:
    """An empty table needs a line, since in a source it replaces that of [log]."""
    return bool(value) and isinstance(value[0] if isinstance(value, list) else value, Mapping)


def _table(
    name: str, table: Mapping[str, Any], notes: Mapping[str, str], is_item: bool = False
) -> Iterator[str]:
    values = {
        key: value for key, value in table.items() if not _has_heading(value) and (is_item or value != {})
    }
    if values and name:
        yield f"\n[[{name[:-1]}]]" if is_item else f"\n[{name[:-1]}]"
    for key, value in values.items():
        note = f"  # {plain(notes[name + key])}" if name + key in notes else ""
        yield f"{key_text(key)} = {value_text(value)}{note}"
    for key, value in table.items():
        for own in as_names(value) if key not in values else ():
            yield from _table(f"{name}{key_text(key)}.", own, notes, isinstance(value, list))


def question_lines(question: Question) -> Iterator[str]:
    yield from map(plain, question.text.splitlines())
    for answer, settings in question.answers.items():
        yield f"- {plain(answer)}"
        for line in _table("", settings, {}):
            yield f"    {plain(line.strip())}"


def settings_text(label: str, given: Given, notes: Mapping[str, str], questions: Sequence[Question]) -> str:
    lines = [f"# How to read {plain(label)}. Check it against what laddermill init has shown."]
    for question in questions:
        lines += [
            "#",
            "# OPEN QUESTION. Put the lines of the true answer under their headings below,",
            "# in place of any line that has the same key.",
            *(f"# {line}" for line in question_lines(question)),
        ]
    return "\n".join([*lines, "", *_table("", given, notes), ""])
