"""The first rows of a log, as text."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.hints import words_of
from laddermill.io.delimited import CsvSource
from laddermill.io.formats import open_source
from laddermill.io.json import NUMBER, JsonSource
from laddermill.io.listing import LogFile
from laddermill.io.pgn import PgnSource
from laddermill.io.source import Source
from laddermill.io.workbook import WorkbookSource
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import EXPORT_MARK
from laddermill.parse.faults import shown_as_text
from laddermill.parse.reader import damage_reported
from laddermill.parse.selection import count_above_footer
from laddermill.parse.values import cleaned

ROWS = 3_000
MOST_COLUMNS, _MOST_LISTS = 400, 4


@dataclass(frozen=True)
class Sample:
    label: str
    columns: list[Column]
    table: pa.Table
    # The keys of [log] with which the file was opened.
    settings: Given
    # Whether the format itself says what its fields are, as PGN does.
    is_defined: bool

    def __len__(self) -> int:
        return len(self.table)

    @property
    def is_whole(self) -> bool:
        return len(self) < ROWS

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def named(self, names: Collection[str]) -> list[Column]:
        return [column for column in self.columns if column.name in names]

    @property
    def is_of_golf(self) -> bool:
        return any(column.says(hints.GOLF) for column in self.columns)

    def is_like_a_row(self, cells: Sequence[str]) -> bool:
        """Whether these cells, one for each column, look like the later rows and not like headers."""
        names = {cell for column in self.columns for cell in column.cells[1:]}

        def fits(cell: str, column: Column) -> bool:
            form = hints.without_figures(cell)
            return cell in names or (
                form != cell and column.share(lambda own: hints.without_figures(own) == form) > 0.5
            )

        pairs = [
            (cell, column) for cell, column in zip(cells, self.columns, strict=True) if cell and column.counts
        ]
        return len(pairs) > 1 and sum(itertools.starmap(fits, pairs)) > 0.67 * len(pairs)


def _header_likeness(row: list[str]) -> int:
    """How much a row looks like a header: the number of its cells that are distinct words."""
    cells = {cell.strip() for cell in row[:1000]}
    return sum(bool(re.search(r"[^\W\d]", cell)) and not re.search(r"\d[-:/.]\d", cell) for cell in cells)


def samples_of(
    file: LogFile, log: Log, spool: Spool, more: Sequence[LogFile] = (), most_columns: int = MOST_COLUMNS
) -> Iterator[Sample]:
    """A sample for each way to open a file: each sheet of a workbook, or each list in JSON unfolded.

    `more` are JSON documents of the same shape, which add their matches.
    """
    sizes = Sizes(batch_rows=ROWS, csv_block_characters=1 << 19)

    def opened(sheet: str | None = None, **settings: Any) -> Source:
        own = replace(file, keys={}, sheet=sheet)
        if more:
            return JsonSource(own, log._replace(**settings), sizes, spool, ROWS, more)
        return open_source(own, log._replace(**settings), sizes, spool, _header_likeness, most_rows=ROWS)

    source = opened()
    sample = _sample(source, {}, most_columns)
    if log.header and len(sample) and not sample.is_defined:
        is_a_row = sample.is_like_a_row(sample.headers)
        if is_a_row or isinstance(source, CsvSource | WorkbookSource):
            # In a log with no header, any row may have been taken for one.
            bare = _sample(opened(header=False), {"header": False}, most_columns)
            first = [column.cells[0] for column in bare.columns]
            is_above = len(bare) > len(sample) + 1 and first[:2] != sample.headers[:2]
            sample = bare if is_a_row or (is_above and bare.is_like_a_row(first)) else sample
    yield sample
    if isinstance(source, WorkbookSource) and log.sheet is None:
        yield from (
            _sample(opened(sheet), {}, most_columns) for sheet in source.sheets if sheet != source.sheet
        )
    if isinstance(source, JsonSource) and log.unfold is None:
        # A list within a list, such as `teams.2.players`, is unfolded as `teams.players`.
        paths = dict.fromkeys(re.sub(r"\.\d+(?=\.|$)", "", path) for path in source.lists)
        for path in sorted(paths, key=lambda path: path.count("."))[:_MOST_LISTS]:
            yield _sample(opened(unfold=path), {"unfold": path}, most_columns)


def _sample(source: Source, settings: Given, most_columns: int) -> Sample:
    # Of too many nested fields, the outer ones are those of the match.
    depths = np.array([header.count(".") for header in source.headers], int)
    too_deep = np.sort(depths)[most_columns:].min(initial=1 << 30)
    is_taken = depths < too_deep if (depths < too_deep).sum() > 2 else depths <= too_deep
    indexes = np.flatnonzero(is_taken)[:most_columns].tolist()
    headers = [source.headers[index] for index in indexes]
    values: list[list[str]] = [[] for _ in headers]
    with damage_reported(source.label):
        if headers:
            for chunk in source.chunks(indexes):
                for own, index in zip(values, indexes, strict=True):
                    own += cleaned(shown_as_text(chunk.cells[index][: ROWS - len(own)])).to_pylist()
                if len(values[0]) >= ROWS:
                    break
    # A footer would spoil what each column looks like.
    count = count_above_footer(values)
    values = [own[:count] for own in values]
    columns = []
    for index, header in enumerate(headers):
        is_unique = header and headers.count(header) == 1
        name = header if is_unique else f"{header}#{headers[: index + 1].count(header)}"
        columns.append(Column(index, header, name, values[index], source.delimiter))
        # The name of a list, such as `playerScores`, says nothing of the fields in it.
        field = header.removeprefix(f"{settings.get('unfold')}.")
        if field != header and not (field.isdigit() or field == NUMBER):
            columns[-1].words = words_of(field)
    table = pa.table([pa.array(own, pa.string()) for own in values], headers)
    return Sample(
        source.label, columns, table, settings, isinstance(source, PgnSource) or EXPORT_MARK in headers
    )
