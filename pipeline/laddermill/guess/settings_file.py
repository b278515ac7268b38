"""A guess as a settings file, with its reasons and its questions as comments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from laddermill.base.text import plain
from laddermill.guess.reading import Question
from laddermill.model.settings import Given, as_names
from laddermill.model.toml import key_text, value_text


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
