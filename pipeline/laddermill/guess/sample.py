"""The first rows of a log as text, and what each column looks like."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from laddermill.guess import hints
from laddermill.guess.hints import Words, words_of
from laddermill.ingest.cells.faults import shown_as_text
from laddermill.ingest.cells.values import BLANK_WORDS, cleaned, read_number
from laddermill.ingest.reader import damage_reported
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.formats import open_source
from laddermill.ingest.sources.source import Source
from laddermill.ingest.sources.workbook import WorkbookSource
from laddermill.limits import Sizes
from laddermill.model.settings import Log
from laddermill.runtime.spool import Spool
from laddermill.text import quoted

ROWS = 3_000
_MOST_COLUMNS = 400


class Column:
    def __init__(self, index: int, header: str, name: str, values: list[str], delimiter: str) -> None:
        # `name` is how a settings file refers to it, which differs where a header is blank or there twice.
        self.index, self.header, self.name, self._delimiter = index, header, name, delimiter
        self.cells = np.array(["" if value.casefold() in BLANK_WORDS else value for value in values], object)
        self.is_filled: np.ndarray = self.cells != ""
        self.counts = Counter(self.cells[self.is_filled].tolist())
        self.words = words_of(header)

    def __repr__(self) -> str:
        return quoted(self.name)

    def says(self, words: Words) -> bool:
        return any(word in words for word in self.words)

    def converted(self, read: Callable[[str], float]) -> np.ndarray:
        """NaN for a blank."""
        meanings = {value: read(value) for value in self.counts}
        return np.array([meanings.get(cell, np.nan) for cell in self.cells], float)

    def share(self, test: Callable[[str], object]) -> float:
        """Of the filled cells, going by the first values."""
        some = list(itertools.islice(self.counts.items(), 200))
        return sum(count for value, count in some if test(value)) / max(sum(count for _, count in some), 1)

    @functools.cached_property
    def is_numeric(self) -> bool:
        return (
            self.share(lambda value: re.fullmatch(r"[-+−]?[\d.,]*\d", value) and value.count(".") < 2) >= 0.8
        )

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """NaN for whatever is no number."""
        numbers = self.converted(lambda value: read_number(value, None, self._delimiter))
        return np.where(np.isinf(numbers), np.nan, numbers)

    @functools.cached_property
    def may_be_names(self) -> bool:
        """Text, or numbers under a header that says that they stand for someone."""
        if len(self.counts) < 2 or not self.header:
            return False
        if self.is_numeric:
            says_who = any(
                self.says(words)
                for words in (hints.PLAYER, hints.WINNER, hints.LOSER, hints.HOME, hints.AWAY, hints.ID)
            )
            rest = [word for word in self.words if not word.isdigit() and len(word) > 1]
            is_only_who = all(
                any(
                    word in words
                    for words in (hints.PLAYER, hints.WINNER, hints.LOSER, hints.HOME, hints.AWAY, hints.ID)
                )
                or word in ("white", "black", "api", "account")
                for word in rest
            )
            return says_who and is_only_who and not self.says(hints.SCORE) and self.share(str.isdigit) == 1
        is_outcome = self.share(
            lambda value: (
                value.casefold() in ("w", "l", "d", "win", "loss", "draw", "true", "false", "yes", "no")
            )
        )
        return (
            is_outcome < 0.9
            and self.share(lambda value: re.fullmatch(r"[\d\s:./,()%T+Z–-]+", value) or len(value) > 100)
            < 0.5
        )


@dataclass(frozen=True)
class Sample:
    label: str
    columns: list[Column]
    table: pa.Table
    sheet: str | None

    def __len__(self) -> int:
        return len(self.table)


def _header_likeness(row: list[str]) -> int:
    """A header has the most cells that are distinct words. Where rows tie, the first wins."""
    cells = {cell.strip() for cell in row[:1000]}
    return sum(bool(re.search(r"[^\W\d]", cell)) and not re.search(r"\d[-:/.]\d", cell) for cell in cells)


def samples_of(file: LogFile, log: Log, spool: Spool) -> Iterator[Sample]:
    """One sample, or one for each sheet of a workbook."""
    sizes = Sizes(batch_rows=ROWS, csv_block_characters=1 << 19)
    source = open_source(replace(file, keys={}), log, sizes, spool, _header_likeness, most_rows=ROWS)
    if not isinstance(source, WorkbookSource):
        yield _sample(source, None)
        return
    for sheet in source.sheets if log.sheet is None else [log.sheet]:
        own = source if sheet == source.sheet else WorkbookSource(file, sheet, ROWS, _header_likeness)
        yield _sample(own, sheet if len(source.sheets) > 1 else None)


def _sample(source: Source, sheet: str | None) -> Sample:
    headers = source.headers[:_MOST_COLUMNS]
    values: list[list[str]] = [[] for _ in headers]
    with damage_reported(source.label):
        for chunk in source.chunks(range(len(headers))) if headers else ():
            for index, cells in chunk.cells.items():
                values[index] += cleaned(shown_as_text(cells[: ROWS - len(values[index])])).to_pylist()
            if len(values[0]) >= ROWS:
                break
    columns = []
    for index, header in enumerate(headers):
        is_unique = header and headers.count(header) == 1
        name = header if is_unique else f"{header}#{headers[: index + 1].count(header)}"
        columns.append(Column(index, header, name, values[index], source.delimiter))
    return Sample(
        source.label, columns, pa.table([pa.array(own, pa.string()) for own in values], headers), sheet
    )
