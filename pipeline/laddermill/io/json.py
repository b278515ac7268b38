"""JSON Lines, and JSON documents. A nested field has a dotted header, such as `meta.language`."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.base import limits
from laddermill.base.errors import DataError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import storable
from laddermill.io.listing import LogFile
from laddermill.io.records import matches_in
from laddermill.io.source import StagedSource, column_of, numbered_headers, text_blocks
from laddermill.model.settings import Log

# The items of a short list are columns too: `team.1`, `team.2`.
_MOST_ITEMS = 20
_DEEPEST = 20
# A match's number in its file, and after a list's name an item's position.
NUMBER = "#"

# Records, and the number of the line or item that each is.
Batch = tuple[list[Any], np.ndarray]


class JsonSource(StagedSource):
    def __init__(
        self,
        file: LogFile,
        log: Log,
        sizes: Sizes,
        spool: Spool,
        most_rows: int | None,
        more: Sequence[LogFile] = (),
    ) -> None:
        """The documents of `more` are read as if their matches followed in `file`, which a sample needs."""
        self._decimal = log.decimal
        # The fields that hold a list in some match.
        self.lists: dict[str, None] = {}
        self._nested: dict[str, list[np.ndarray]] = defaultdict(list)
        if _is_lines(file, log):
            unit, read = "line", _of_lines(file, log, sizes)
        else:
            unit, read = "item", _of_documents([file, *more], log, sizes)
        batches = (_checked(batch, f"{file.label}, {unit}") for batch in _keyed(read, log.header) if batch[0])
        rows = _unfolded(batches, log.unfold.split(".")) if log.unfold else batches
        if most_rows:
            rows = itertools.takewhile(lambda batch: batch[1][0] <= most_rows, rows)
        tables = ((pa.table(dict(self._fields(records, "", lines))), lines) for records, lines in rows)
        super().__init__(file.label, "entry" if log.unfold else unit, tables, spool)
        for index, header in enumerate(self.headers):
            if header in self._nested:
                self.flawed[index] = np.concatenate(self._nested[header])
        self._nested.clear()

    def _fields(self, objects: list[Any], prefix: str, lines: np.ndarray) -> Iterator[tuple[str, pa.Array]]:
        keys = dict.fromkeys(itertools.chain.from_iterable(objects))
        for key in itertools.islice(keys, limits.COLUMNS + 1):
            values = list(map(dict.get, objects, itertools.repeat(key)))
            yield from self._columns(values, storable(f"{prefix}{key}"), lines)

    def _columns(self, values: list[Any], name: str, lines: np.ndarray) -> Iterator[tuple[str, pa.Array]]:
        kinds = set(map(type, values)) - {type(None)}
        if not kinds & {dict, list}:
            yield name, column_of(values, self._decimal)
            return
        parts = values if kinds == {dict} and None not in values else list(map(_parts, values))
        is_nested = np.fromiter(map(bool, parts), bool, len(parts))
        self._nested[name].append(lines if is_nested.all() else lines[is_nested])
        if kinds - {dict, list}:
            yield name, column_of(list(map(_shown, values)), self._decimal)
        if list in kinds:
            self.lists[name] = None
        if name.count(".") < _DEEPEST and (list not in kinds or max(map(len, parts)) <= _MOST_ITEMS):
            yield from self._fields(parts, f"{name}.", lines)


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value[: _MOST_ITEMS + 1], 1))
    return value if isinstance(value, dict) else {}


def _shown(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)[:100] if value else None
    return value


def _is_lines(file: LogFile, log: Log) -> bool:
    """A document may be one long line, or spread an object over several. JSON Lines do neither."""
    blocks = itertools.islice(text_blocks(file, log.encoding, 1 << 16, limits_lines=False), 1)
    start = "".join(block.text for block in blocks).lstrip()
    is_named = re.search(r"\.(jsonl|ndjson)\b", file.label, re.I) and not start.startswith("[")
    return bool(is_named or re.match(r"\{.*\}\s*\n\s*\{|\[.*\]\s*\n\s*\[", start))


def _of_lines(file: LogFile, log: Log, sizes: Sizes) -> Iterator[Batch]:
    for text, first_line, _ in text_blocks(file, log.encoding, sizes.csv_block_characters):
        lines = text.removesuffix("\n").split("\n")
        numbers = np.arange(first_line, first_line + len(lines))
        try:
            records = list(map(msgspec.json.decode, lines))
        except (msgspec.DecodeError, RecursionError):
            numbers = numbers[[bool(line.strip()) for line in lines]]
            records = [_decoded(lines[n - first_line], file.label, n) for n in numbers.tolist()]
        yield records, numbers


def document_of(file: LogFile, log: Log, sizes: Sizes) -> Any:
    texts, size = [], 0
    for block in text_blocks(file, log.encoding, sizes.csv_block_characters, limits_lines=False):
        texts.append(block.text)
        size += len(block.text)
        if max(size, file.size) > limits.WHOLE_FILE_BYTES:
            raise DataError(
                f"{file.label} holds more than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for a JSON "
                "document. Save it as JSON Lines, with one match on each line, which has no limit."
            )
    return _decoded("".join(texts).rstrip() or "[]", file.label, 1)


def _of_documents(files: Sequence[LogFile], log: Log, sizes: Sizes) -> Iterator[Batch]:
    items = []
    for file in files:
        items += matches_in(document_of(file, log, sizes), log, file.label)
    for start in range(0, len(items), sizes.batch_rows):
        records = items[start : start + sizes.batch_rows]
        yield records, np.arange(len(records)) + start + 1


def _decoded(text: str, label: str, first_line: int) -> Any:
    try:
        # Unlike msgspec, this names the line of a fault, and takes the NaN that Python writes for a blank.
        return json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "too large")
        raise DataError(
            f"{label}, line {line}: this is not valid JSON ({cause}). Mend it, or export it again."
        ) from None


def _keyed(batches: Iterator[Batch], has_header: bool) -> Iterator[Batch]:
    """Arrays as objects. As in a CSV file, the first is the header unless the log has none."""
    headers: list[str] = []
    for records, numbers in batches:
        if set(map(type, records)) == {list}:
            if has_header and not headers:
                headers, records, numbers = list(map(str, records[0])), records[1:], numbers[1:]
            names = [*headers, *numbered_headers(max(map(len, records), default=0))[len(headers) :]]
            records = [dict(zip(names, row, strict=False)) for row in records]
        yield records, numbers


def _checked(batch: Batch, where: str) -> Batch:
    if set(map(type, batch[0])) != {dict}:
        number = next(number for record, number in zip(*batch, strict=True) if not isinstance(record, dict))
        raise DataError(f'{where} {number}: expected an object, such as {{"winner": "Ann", "loser": "Bob"}}.')
    return batch


def _unfolded(batches: Iterator[Batch], path: list[str]) -> Iterator[Batch]:
    """A row for each item of the lists along this path. The rows are numbered anew."""
    count = 0
    for records, numbers in batches:
        rows = [
            row
            for record, number in zip(records, numbers.tolist(), strict=True)
            for row in _rows_of({NUMBER: number, **record}, path)
        ]
        yield rows, np.arange(len(rows)) + count + 1
        count += len(rows)


def _rows_of(record: dict[str, Any], path: list[str]) -> Iterator[dict[str, Any]]:
    key, value = path[0], record.get(path[0])
    # A match with an empty list still gets a row, so that it does not vanish.
    for position, item in enumerate((value or [None]) if isinstance(value, list) else [value], 1):
        for part in _rows_of(item, path[1:]) if path[1:] and isinstance(item, dict) else [item]:
            if isinstance(value, list):
                yield {**record, key: part, f"{key}.{NUMBER}": position}
            else:
                yield record if part is None else {**record, key: part}
