"""JSON Lines, and a JSON array of matches. A nested field has a dotted header, such as `meta.language`."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from laddermill import limits
from laddermill.errors import DataError
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.source import Source
from laddermill.ingest.sources.staged import StagedSource, column_of
from laddermill.ingest.sources.streams import ENCODING_ADVICE, checked_text, open_text
from laddermill.limits import Sizes
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.runtime.spool import Spool
from laddermill.text import listed

# The items of a short list are columns too: `team.1`, `team.2`.
_MOST_ITEMS = 20
# Numbers keep their digits, and the NaN that Python writes for a blank is one.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)


def open_json(file: LogFile, encoding: str, sizes: Sizes, spool: Spool, most_rows: int | None) -> Source:
    with open_text(file, encoding) as (text, _):
        first = text.read(1 << 16).lstrip("\ufeff").lstrip()
    # A document may be one long line, or spread an object over several. JSON Lines do neither.
    is_lines = re.match(r"\{.*\}\s*\n\s*\{", first) or re.search(r"\.(jsonl|ndjson)\b", file.label, re.I)
    unit, read = ("line", _of_lines) if is_lines and not first.startswith("[") else ("item", _of_document)
    tables = read(file, encoding, sizes)
    if most_rows:
        tables = itertools.takewhile(lambda pair: not len(pair[1]) or pair[1][0] <= most_rows, tables)
    return StagedSource(file.label, unit, tables, spool)


def _of_lines(file: LogFile, encoding: str, sizes: Sizes) -> Iterator[tuple[pa.Table, np.ndarray]]:
    line, schema = 1, None
    with open_text(file, encoding) as (text, _):
        while block := text.read(sizes.csv_block_characters) + text.readline(limits.LINE_LENGTH + 1):
            data = checked_text(block.replace("\ufeff", ""), file.label, encoding, line)
            count = data.count(b"\n") + (not data.endswith(b"\n"))
            table, schema = _by_arrow(data, schema)
            if table is not None and len(table) == count:
                yield _flat(table), np.arange(line, line + count)
            else:
                # Blank lines, a field of two types, or an error to find.
                filled = {
                    number: row for number, row in enumerate(data.decode().split("\n"), line) if row.strip()
                }
                records = [_decoded(row, file.label, number) for number, row in filled.items()]
                yield _by_python(records, np.array(list(filled), np.int64), f"{file.label}, line")
            line += count


def _by_arrow(data: bytes, schema: pa.Schema | None) -> tuple[pa.Table | None, pa.Schema | None]:
    """The table, and the types to read the next block with. pyarrow would drop the zones of times."""

    def without_times(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct({item.name: without_times(item.type) for item in kind})
        return pa.string() if pa.types.is_timestamp(kind) else kind

    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        while True:
            table = pyarrow.json.read_json(pa.BufferReader(data), options, pyarrow.json.ParseOptions(schema))
            schema = pa.schema(without_times(pa.struct(table.schema)))
            if schema == table.schema:
                return table, pa.schema(item for item in schema if not pa.types.is_null(item.type))
    except pa.ArrowException:
        return None, None


def _of_document(file: LogFile, encoding: str, sizes: Sizes) -> Iterator[tuple[pa.Table, np.ndarray]]:
    with open_text(file, encoding) as (text, _):
        whole = text.read(limits.WHOLE_FILE_BYTES + 1) if file.size <= limits.WHOLE_FILE_BYTES else None
    if whole is None or len(whole) > limits.WHOLE_FILE_BYTES:
        raise DataError(
            f"{file.label} holds more than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for a JSON "
            "document. Save it as JSON Lines, with one match on each line, which has no limit."
        )
    if (undecodable := re.search("[\udc80-\udcff]", whole)) is not None:
        line = whole.count("\n", 0, undecodable.start()) + 1
        raise DataError(f"{file.label}, line {line}: this is not {encoding} text. {ENCODING_ADVICE}")
    items = _decoded(whole.lstrip("\ufeff").rstrip() or "[]", file.label, 1)
    if isinstance(items, dict):
        # As in {"name": "League", "matches": [...]}. With no such list, the object is one match.
        lists = [
            key
            for key, value in items.items()
            if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if len(lists) > 1:
            raise DataError(
                f"{file.label} has several lists: {listed(lists)}. Save that of the matches alone."
            )
        items = items[lists[0]] if lists else [items]
    items = items if isinstance(items, list) else [items]
    for start in range(0, len(items), sizes.batch_rows):
        records = items[start : start + sizes.batch_rows]
        yield _by_python(records, np.arange(len(records)) + start + 1, f"{file.label}, item")


def _decoded(text: str, label: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "too large")
        raise DataError(
            f"{label}, line {line}: this is not valid JSON ({cause}). Mend it, or export it again."
        ) from None


def _by_python(records: list[Any], numbers: np.ndarray, where: str) -> tuple[pa.Table, np.ndarray]:
    for record, number in zip(records, numbers, strict=True):
        if not isinstance(record, dict):
            raise DataError(
                f'{where} {number}: expected an object, such as {{"winner": "Ann", "loser": "Bob"}}.'
            )
    return pa.table(dict(_fields(records, ""))), numbers


def _fields(values: list[Any], name: str) -> Iterator[tuple[str, pa.Array]]:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list} and max(map(len, filter(None, values)), default=0) <= _MOST_ITEMS:
        values, kinds = [dict(enumerate(value or (), 1)) for value in values], {dict}
    if kinds == {dict} and name.count(".") < _MOST_ITEMS:
        for key in itertools.islice(
            dict.fromkeys(itertools.chain.from_iterable(filter(None, values))), limits.COLUMNS + 1
        ):
            yield from _fields([value.get(key) if value else None for value in values], f"{name}{key}.")
    elif kinds != {list}:
        yield (
            name[:-1],
            column_of(
                [None if value is None else str(value) for value in values]
                if kinds & {dict, list}
                else values
            ),
        )


def _flat(table: pa.Table) -> pa.Table:
    def columns(name: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        if pa.types.is_struct(array.type):
            for item, child in zip(array.type, array.flatten(), strict=True):
                yield from columns(f"{name}.{item.name}", child)
        elif pa.types.is_list(array.type):
            starts, lengths = to_numpy(array.offsets)[:-1], to_numpy(array.value_lengths().fill_null(0))
            for index in range(lengths.max() if lengths.max() <= _MOST_ITEMS else 0):
                yield from columns(
                    f"{name}.{index + 1}", array.values.take(pa.array(starts + index, mask=lengths <= index))
                )
        else:
            yield name, array

    return pa.table(
        dict(pair for name in table.column_names for pair in columns(name, one_array(table[name])))
    )
