"""One column of a sample, and what its header and its cells look like."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Container, Sequence

import numpy as np
import pyarrow as pa

from laddermill.base.text import quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.hints import Words, words_of
from laddermill.io.json import NUMBER
from laddermill.parse.names import VERSUS
from laddermill.parse.values import BLANK_WORDS, read_number, read_switch

# An outcome, a ground, a date, a score, a quantity with its unit, a link or a long text.
_NOT_A_NAME = re.compile(
    r"(?i:[wldt]|win|won|loss|lost|draw|true|false|yes|no|home|away|neutral)"
    r"|[\d\s:./,()%T+Z–-]+|\$?[\d.,]+ ?[a-z/]{1,4}|.*\d ?: ?\d\d\b.*\b(19|20)\d\d|https?://.*|.{101,}"
)
_HASH = re.compile(r"(?=(\D*\d){3})\S{12,}")


class Column:
    def __init__(self, index: int, header: str, name: str, values: Sequence[str], delimiter: str) -> None:
        # `name` is how a settings file refers to the column. It differs from a header that is blank or
        # repeated.
        self.index, self.header, self.name, self._delimiter = index, header, name, delimiter
        blanks = {value for value in set(values) if value.casefold() in BLANK_WORDS}
        # How the log writes a missing value, as `log.skip_rows` needs it.
        self.blanks = sorted({"", *blanks})
        self.cells = np.array(["" if value in blanks else value for value in values], object)
        self.is_filled: np.ndarray = self.cells != ""
        self.counts = Counter(self.cells[self.is_filled].tolist())
        # "#2" stands for a header that is not there.
        self.words = [] if header.startswith("#") and header[1:].isdigit() else words_of(header)

    def __repr__(self) -> str:
        return quoted(self.name)

    def with_cells(self, values: Sequence[str]) -> "Column":
        """A column under the same header, such as one half of each cell."""
        column = Column(self.index, self.header, self.name, values, self._delimiter)
        column.words = self.words
        return column

    def says(self, *all_of: Words) -> bool:
        return all(any(word in words for word in self.words) for words in all_of)

    def says_any(self, *any_of: Words) -> bool:
        return any(map(self.says, any_of))

    def strange_words(self, *meant: Container[str]) -> int:
        """How many of the header's other words may change its meaning, as in `wins_last_3`."""
        known = *meant, *hints.WHO, hints.WHOLE, hints.ID, hints.FILLER
        own = {word for word in self.words if len(word) > 1 and not word.isdigit()}
        return sum(not any(word in words for words in known) for word in own)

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
        """Each cell as `read` converts it, with NaN for a blank or for a cell that it cannot read."""
        meanings = {value: read(value) for value in self.counts}
        values = np.array([meanings.get(cell, np.nan) for cell in self.cells], float)
        return np.where(np.isinf(values), np.nan, values)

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
            self.share(lambda value: re.fullmatch(r"[-+−]?[\d.,]*\d", value) and value.count(".") < 2) > 0.8
        )

    @functools.cached_property
    def numbers(self) -> np.ndarray:
        """The cells as numbers, with NaN for any that is none."""
        return self.converted(lambda value: read_number(value, None, self._delimiter))

    @functools.cached_property
    def likeness_to_players(self) -> float:
        """The weight of the evidence that this column holds players. Names are better than ids."""
        by_header = 0.0
        if self.says(hints.NOT_A_PLAYER) or re.search("(first|last|sur)name", "".join(self.words)):
            by_header = -1.5
        elif self.says_any(*hints.WHO) or re.fullmatch(r"p\d", "".join(self.words[-2:])):
            by_header = 0.4 if self.strange_words() else 1.5
        if self.is_numeric and not self.says(hints.ID) and by_header < 1:
            by_header = min(by_header, 0) - 1  # Most columns of numbers are figures.
        return by_header - (self.is_numeric or self.share(_HASH.fullmatch) > 0.8) - self.says(hints.ID) / 4

    @functools.cached_property
    def may_be_names(self) -> bool:
        """Whether the cells could be names, or ids that stand for names."""
        if self.header.endswith(NUMBER):
            return False
        if not self.is_numeric:
            some = list(itertools.islice(self.counts, 200))
            return sum(not _NOT_A_NAME.fullmatch(cell) for cell in some) > len(some) / 2
        is_a_figure = self.says_any(hints.SCORE, hints.RESULT, hints.NOT_A_SCORE, hints.NOT_A_PLAYER)
        is_whole = (len(self.counts) > 2 or self.says(hints.ID)) and self.share(
            re.compile(r"-?\d+(\.0)?").fullmatch
        ) == 1
        is_a_figure |= self.strange_words() > 1
        # Small counts are mostly 0 somewhere, and ids seldom.
        return is_whole and (
            self.says(hints.ID) or not (is_a_figure or self.counts["0"] > len(self.cells) / 10)
        )


def groups_of(*columns: Column, within: np.ndarray | None = None) -> np.ndarray:
    """A number for each row, from 0, which is the same where these cells and `within` are."""
    numbers = np.zeros(len(columns[0].cells), np.int64) if within is None else within
    for column in columns:
        numbers = np.asarray(
            pa.array(numbers * len(numbers) + column.codes).dictionary_encode().indices, np.int64
        )
    return numbers


def distinct_in_each(group: np.ndarray, *columns: Column) -> np.ndarray:
    """For each group of rows, how many combinations of these cells it has."""
    return np.bincount(group[np.unique(groups_of(*columns, within=group), return_index=True)[1]])
