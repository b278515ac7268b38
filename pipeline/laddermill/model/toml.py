"""Settings as TOML. tomlkit is imported late, since a night that does not stop writes none."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

# Strings are matched too, since a # within one begins no comment.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)''', re.S
)


def key_text(*path: str) -> str:
    import tomlkit

    return ".".join(tomlkit.key(str(part)).as_string() for part in path)


def value_text(value: Any) -> str:
    """A value on one line, with any tables inline."""
    import tomlkit

    array = tomlkit.array()
    array.append(value)
    return array.as_string()[1:-1]


def dotted_lines(given: Mapping[str, Any], *path: str) -> Iterator[str]:
    """A line for each setting, and no headings."""
    for key, value in given.items():
        if isinstance(value, Mapping) and value:
            yield from dotted_lines(value, *path, key)
        else:
            yield f"{key_text(*path, key)} = {value_text(value)}"


def file_text(given: Mapping[str, Any], before: str = "") -> str:
    """A file of these settings, with the layout and all the comments of the text `before`."""
    import tomlkit

    document = tomlkit.parse(before.rstrip("\n") + "\n")
    _edit(document, document.unwrap(), given)
    text = document.as_string()
    # A comment whose key has gone moves to the end.
    lost = _comments(before) - _comments(text)
    return "\n".join([text.strip("\n"), *lost.elements(), ""])


def _edit(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    import tomlkit
    from tomlkit.items import AoT

    for key, value in new.items():
        was = old.get(key)
        if isinstance(value, Mapping) and isinstance(was, Mapping):
            _edit(table[key], was, value)
        elif msgspec.to_builtins(was) != msgspec.to_builtins(value):
            # Among dotted keys, tomlkit would put a heading that takes in the lines below it.
            is_last = isinstance(table, tomlkit.TOMLDocument) and was is None
            may_have_heading = is_last or isinstance(table.get(key), AoT)
            table[key] = value if may_have_heading else tomlkit.value(value_text(value))
    for key in old.keys() - new.keys():
        del table[key]


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _STRING_OR_COMMENT.findall(text) if comment)
