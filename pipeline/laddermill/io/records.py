"""Where in a JSON document the matches are."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from laddermill.base.errors import DataError, SeveralArrays
from laddermill.base.text import listed, quoted
from laddermill.model.settings import Log

# As `log.records`, the document itself. As a part of it, any key.
WHOLE, ANY = ".", "*"
PARENT = "parent"
_MOST_OUTER_FIELDS, _MOST_PATHS, _MOST_LOOKED_AT, _DEEPEST = 40, 24, 50, 6


def matches_in(document: Any, log: Log, label: str) -> list[Any]:
    items = document if isinstance(document, list) else [document]
    if log.records == WHOLE or not items:
        return items
    if log.records:
        found = _along(items, log.records.split("."), {})
        if found is None:
            raise DataError(
                f"{label} has no {quoted(log.records)}, which log.records asks for. "
                f"Its arrays: {listed(paths_in(document)) or 'none'}."
            )
        return found
    arrays = [keys for keys in _outermost(document) if not f"{log.unfold}.".startswith(f"{'.'.join(keys)}.")]
    if len(arrays) > 1:
        raise SeveralArrays(
            f"{label} has several lists: {listed(paths_in(document))}. "
            "Name the matches with --set log.records=NAME"
        )
    if arrays:
        return _along(items, arrays[0], {}) or []
    # A wrapper with no matches yet has too few other fields to be a match itself.
    is_empty = isinstance(document, dict) and [] in document.values() and len(document) < 3
    return [] if is_empty else items


def _along(items: list[Any], keys: Sequence[str], outer: dict[str, Any]) -> list[Any] | None:
    """What lies at the end of a path, with the fields passed on the way. None if it leads nowhere."""
    if not keys:
        if not outer:
            return items
        return [{**own, PARENT: own.get(PARENT, outer)} if isinstance(own, dict) else own for own in items]
    found: list[list[Any] | None] = []
    for item in items:
        if not isinstance(item, dict):
            continue
        if keys[0] in item:
            rest = {key: value for key, value in item.items() if key != keys[0]}
            if "key" in outer:
                rest.pop("key", None)
            steps = [(item[keys[0]], dict(itertools.islice(_plain_fields(rest), _MOST_OUTER_FIELDS)))]
        elif keys[0] == ANY:
            steps = [(own, {"key": key}) for key, own in item.items() if isinstance(own, dict | list)]
            found.append([] if not item else None)
        else:
            continue
        for value, fields in steps:
            found.append(_along(value if isinstance(value, list) else [value], keys[1:], outer | fields))
    if items and all(own is None for own in found):
        return None
    return list(itertools.chain.from_iterable(filter(None, found)))


def _plain_fields(item: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The single values of an object, and then those of the objects directly in it."""
    inner = (
        (f"{name}.{key}", value)
        for name, own in item.items()
        if isinstance(own, dict)
        for key, value in own.items()
    )
    return (pair for pair in itertools.chain(item.items(), inner) if not isinstance(pair[1], dict | list))


def _outermost(document: Any) -> list[tuple[str, ...]]:
    """The paths of the outermost arrays of objects within an object."""
    level: dict[tuple[str, ...], Any] = {(): document}
    while level:
        level = {
            (*path, key): value
            for path, parent in level.items()
            if isinstance(parent, dict)
            for key, value in parent.items()
        }
        if arrays := [path for path, value in level.items() if isinstance(value, list) and _objects(value)]:
            return arrays
    return []


def _objects(value: Any) -> list[dict[str, Any]]:
    """The first objects of a list, or the object itself."""
    items = value[:_MOST_LOOKED_AT] if isinstance(value, list) else [value]
    return [own for own in items if isinstance(own, dict)] if items and isinstance(items[0], dict) else []


def _is_keyed(item: dict[str, Any]) -> bool:
    """Whether an object's keys are data, such as ids: three or more lead to objects of one shape."""
    shapes = [own[0].keys() for own in map(_objects, item.values()) if own]
    alike = sum(len(shape & shapes[0]) > len(shape | shapes[0]) / 2 for shape in shapes)
    return alike >= max(3, 0.7 * len(shapes))


def paths_in(document: Any) -> list[str]:
    """The values of `log.records` that lead to several objects, the outermost first."""
    paths: dict[str, None] = {}
    level = {"": _objects(document)}
    for _ in range(_DEEPEST):
        below: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for path, items in itertools.islice(level.items(), 10 * _MOST_PATHS):
            for item in items[:_MOST_LOOKED_AT]:
                is_keyed = _is_keyed(item)
                for key, value in itertools.islice(item.items(), _MOST_LOOKED_AT):
                    # A few lists of one shape may still differ in meaning, as played and cancelled do.
                    is_named = not is_keyed or (len(item) < 6 and isinstance(value, list))
                    for step in itertools.compress((ANY, key), (is_keyed, is_named)):
                        below[f"{path}{step}."] += _objects(value)
                        if _objects(value) and (step == ANY or isinstance(value, list)):
                            paths[path + step] = None
        level = {path: items for path, items in below.items() if items}
    return list(paths)[:_MOST_PATHS]
