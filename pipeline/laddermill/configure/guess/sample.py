"""The first rows of a log as text, and what each column looks like."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.hints import Words, words_of
from laddermill.io.formats import open_source
from laddermill.io.json import NUMBER, JsonSource
from laddermill.io.listing import LogFile
from laddermill.io.pgn import PgnSource
from laddermill.io.source import Source
from laddermill.io.workbook import WorkbookSource
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import EXPORT_MARK, meaning_of
from laddermill.parse.faults import shown_as_text
from laddermill.parse.names import VERSUS
from laddermill.parse.reader import damage_reported
from laddermill.parse.selection import count_above_footer
from laddermill.parse.values import BLANK_WORDS, cleaned, read_number, read_switch

ROWS = 3_000
MOST_COLUMNS, _MOST_LISTS = 400, 4
_OUTCOME_WORDS = ("w", "l", "d", "win", "loss", "draw", "true", "false", "yes", "no")
# A date, a score, a link or a long text.
_NOT_A_NAME = re.compile(r"[\d\s:./,()%T+Z–-]+|https?://.*|.{101,}")


class Column:
    def __init__(self, index: int, header: str, name: str, values: list[str], delimiter: str) -> None:
        # `name` is how a settings file refers to the column. It differs from a header that is blank or
        # repeated.
        self.index, self.header, self.name, self._delimiter = index, header, name, delimiter
        self.cells = np.array(["" if value.casefold() in BLANK_WORDS else value for value in values], object)
        self.is_filled: np.ndarray = self.cells != ""
        self.counts = Counter(self.cells[self.is_filled].tolist())
        # "#2" stands for a header that is not there.
        self.words = [] if header.startswith("#") and header[1:].isdigit() else words_of(header)

    def __repr__(self) -> str:
        return quoted(self.name)

    def says(self, *all_of: Words) -> bool:
        return all(any(word in words for word in self.words) for words in all_of)

    def says_any(self, *any_of: Words) -> bool:
        return any(map(self.says, any_of))

    @property
    def says_outcome(self) -> bool:
        return self.says_any(hints.WINNER, hints.RESULT)

    @property
    def says_loser(self) -> bool:
        """Whether the header is about the loser alone, which `W/L` is not."""
        return self.says(hints.LOSER) and not self.says(hints.WINNER)

    @property
    def is_switch(self) -> bool:
        """Whether each cell is a word for yes or no, or blank."""
        return all(read_switch(word) <= 1 for word in self.counts)

    @property
    def is_of_a_part(self) -> bool:
        """Whether the column is about one half, set or round, as `rounds.2.winner` is, and not the match."""
        pairs = itertools.pairwise(self.words)
        return self.says(hints.PART) or any(word in hints.NUMBERED and n.isdigit() for word, n in pairs)

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """A number for each distinct cell."""
        return np.asarray(pa.array(self.cells, pa.string()).dictionary_encode().indices, np.int64)

    def converted(self, read: Callable[[str], float]) -> np.ndarray:
        """Each cell as `read` converts it, with NaN for a blank."""
        meanings = {value: read(value) for value in self.counts}
        return np.array([meanings.get(cell, np.nan) for cell in self.cells], float)

    def names(self, separator: str | None) -> np.ndarray:
        """Each cell as the set of the names in it, which "vs" or the separator parts."""
        between = re.compile(f"{VERSUS}|{re.escape(separator)}" if separator else VERSUS)
        names = {cell: {name.strip() for name in between.split(cell)} - {""} for cell in self.counts}
        return np.array([names.get(cell, set()) for cell in self.cells], object)

    def share(self, test: Callable[[str], object]) -> float:
        """The share of the filled cells that pass a test, going by the first 200 distinct values."""
        some = list(itertools.islice(self.counts.items(), 200))
        return sum(count for value, count in some if test(value)) / max(sum(count for _, count in some), 1)

    @functools.cached_property
    def is_numeric(self) -> bool:
        return (
            self.share(lambda value: re.fullmatch(r"[-+−]?[\d.,]*\d", value) and value.count(".") < 2) >= 0.8
        )

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """The cells as numbers, with NaN for any that is none."""
        numbers = self.converted(lambda value: read_number(value, None, self._delimiter))
        return np.where(np.isinf(numbers), np.nan, numbers)

    @functools.cached_property
    def may_be_unix_times(self) -> bool:
        """Whether the cells could be seconds since 1970, or thousandths or less, of a time after 1989."""
        if not self.is_numeric or self.says(hints.ID):
            return False
        return self.share(re.compile(r"(1\d|[6-9])\d{8}(\d{3}){0,3}(\.\d+)?").fullmatch) > 0.9

    @property
    def _says_more(self) -> bool:
        """Whether the header has a word that is not about who played, as `home_league` does."""
        words = [word for word in self.words if not word.isdigit() and len(word) > 1]
        return not all(any(word in known for known in (*hints.WHO, hints.ID)) for word in words)

    @functools.cached_property
    def likeness_to_players(self) -> float:
        """The weight of the evidence that this column holds players."""
        says_who = self.says_any(*hints.WHO) or (meaning_of(self.header) or "").startswith("player")
        by_header = -1.5 if self.says(hints.NOT_A_PLAYER) else 0.4 if self._says_more else 1.5
        return (by_header if says_who else min(by_header, 0)) - self.is_numeric - self.says(hints.ID) / 4

    @functools.cached_property
    def may_be_names(self) -> bool:
        """Whether the cells could be names: text, or numbers that the header says stand for someone."""
        if not self.counts or not self.header:
            return False
        if self.is_numeric:
            # W1 and L1 are more likely the games of a set.
            has_a_word = any(word.isalpha() and len(word) > 1 for word in self.words)
            says_who = (
                (self.says_any(*hints.WHO) or self.says(hints.ID)) and has_a_word and not self._says_more
            )
            return (
                (says_who or not self.words)
                and not self.counts.keys() <= {"0", "1"}
                and not self.says(hints.SCORE)
                and self.share(str.isdigit) == 1
            )
        outcomes = self.share(lambda value: value.casefold() in _OUTCOME_WORDS)
        return outcomes < 0.9 and self.share(_NOT_A_NAME.fullmatch) < 0.5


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
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def named(self, names: Collection[str]) -> list[Column]:
        return [column for column in self.columns if column.name in names]

    @property
    def is_of_golf(self) -> bool:
        return any(column.says(hints.GOLF) for column in self.columns)

    @property
    def lacks_a_header(self) -> bool:
        """Whether the row that was taken for the header looks like the rows below it."""
        names = {cell for column in self.columns for cell in column.counts}

        def is_a_cell(column: Column) -> bool:
            form = re.sub(r"\d+", "0", column.header)
            return (
                column.header in names or column.share(lambda cell: re.sub(r"\d+", "0", cell) == form) > 0.5
            )

        return sum(map(is_a_cell, self.columns)) > 0.7 * len(self.columns)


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
    if log.header and len(sample) and not sample.is_defined and sample.lacks_a_header:
        sample = _sample(opened(header=False), {"header": False}, most_columns)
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
