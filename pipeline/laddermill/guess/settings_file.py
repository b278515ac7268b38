"""A guess as a settings file, with its reasons and its questions as comments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomli_w

from laddermill.guess.reading import Question
from laddermill.model.settings import Given, as_names
from laddermill.text import plain


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).rpartition(" = ")[0]


def _line(key: str, value: Any) -> str:
    if value == {}:
        return f"{_key(key)} = {{}}"
    if isinstance(value, list):
        items = (tomli_w.dumps({"": item}).partition(" = ")[2].strip() for item in value)
        return f"{_key(key)} = [{', '.join(items)}]"
    return tomli_w.dumps({key: value}).strip()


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
        yield _line(key, value) + (f"  # {plain(notes[name + key])}" if name + key in notes else "")
    for key, value in table.items():
        for own in as_names(value) if key not in values else ():
            yield from _table(f"{name}{_key(key)}.", own, notes, isinstance(value, list))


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
