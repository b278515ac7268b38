"""Chess games in Portable Game Notation. Only their tags are read."""

# The tags that say when a game was played, as one column.
import codecs
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill import limits
from laddermill.errors import DataError
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.source import Chunk
from laddermill.ingest.sources.streams import BOM, ENCODING_ADVICE, open_bytes, open_text
from laddermill.runtime.arrays import offsets_of, ranges
from laddermill.runtime.compiling import inlined, kernel, load_word, readonly
from laddermill.runtime.hashing import hash_bytes, string_buffers, word_at
from laddermill.runtime.workers import ignore

PLAYED_AT = "played_at"
_TIME_TAGS = ("UTCDate", "UTCTime", "Date")
_TAG = re.compile(rb'^\s*\[(\w+)\s+"', re.M)
_NEWLINE, _SPACE, _QUOTE, _PERCENT, _SEMICOLON, _OPEN, _BACKSLASH, _CLOSE, _BRACE, _END_BRACE = (
    b'\n "%;[\\]{}'
)
_BLOCK = 1 << 22
# What a scan can end with.
_FINE, _BAD_TAG, _OPEN_COMMENT = range(3)
_EVENT = np.frombuffer(b'[Event "', np.uint64)[0]


@inlined
def _find(data: np.ndarray, at: int, first: int, second: int, third: int) -> int:
    """The next of three bytes, or the end. Eight bytes at a time are tested for them."""
    ones, highs = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
    while at + 8 <= len(data):
        word = load_word(data, at)
        a, b, c = (
            word ^ (ones * np.uint64(first)),
            word ^ (ones * np.uint64(second)),
            word ^ (ones * np.uint64(third)),
        )
        if ((a - ones) & ~a | (b - ones) & ~b | (c - ones) & ~c) & highs:
            break
        at += 8
    while at < len(data) and data[at] != first and data[at] != second and data[at] != third:
        at += 1
    return at


@inlined
def _end_of_value(data: np.ndarray, at: int) -> int:
    """The closing quote, or else the line's end. Many files leave quotes within a value unescaped."""
    while True:
        at = _find(data, at, _QUOTE, _NEWLINE, _BACKSLASH)
        if at >= len(data) or data[at] == _NEWLINE:
            return min(at, len(data))
        after = at + 1
        while after < len(data) and data[after] == _SPACE:
            after += 1
        if data[at] == _QUOTE and after < len(data) and data[after] == _CLOSE:
            return at
        at += 2 if data[at] == _BACKSLASH else 1


@inlined
def _end_of_moves(data: np.ndarray, at: int) -> int:
    """The end of a line of moves, which a comment in braces puts off. -1 if one runs into the next game."""
    at = _find(data, at, _NEWLINE, _BRACE, _SEMICOLON)
    while at < len(data) and data[at] == _BRACE:
        at = _find(data, at, _END_BRACE, _NEWLINE, _NEWLINE)
        while at < len(data) and data[at] == _NEWLINE:
            if word_at(data, at + 1, len(data)) == _EVENT:
                return -1
            at = _find(data, at + 1, _END_BRACE, _NEWLINE, _NEWLINE)
        at = _find(data, at, _NEWLINE, _BRACE, _SEMICOLON)
    return at


@kernel
def _scan(data: np.ndarray, names: np.ndarray, spans: np.ndarray) -> tuple[int, int, int]:
    """Note where each wanted tag's value lies. Returns the number of games, the last one's start, and a
    fault.
    """
    games = start = at = 0
    has_moves, first_name = True, np.uint64(0)
    while at < len(data):
        byte = data[at]
        if byte <= _SPACE or byte >= 0x80:  # The second is a byte order mark, where files were joined.
            at += 1
        elif byte == _OPEN:
            stop = at + 1
            while stop < len(data) and data[stop] > _SPACE and data[stop] != _QUOTE:
                stop += 1
            name = hash_bytes(data, at + 1, stop, 0)
            if has_moves or name == first_name:
                if games == len(spans):
                    return games + 1, at, _FINE
                games, start, has_moves, first_name = games + 1, at, False, name
            opening = _find(data, stop, _QUOTE, _NEWLINE, _NEWLINE)
            closing = (
                _end_of_value(data, opening + 1)
                if opening < len(data) and data[opening] == _QUOTE
                else opening
            )
            if closing == len(data) or data[closing] == _NEWLINE:
                return games, start, _BAD_TAG
            for column in range(len(names)):
                if names[column] == name:
                    spans[games - 1, column, 0], spans[games - 1, column, 1] = opening + 1, closing
            at = _find(data, closing, _CLOSE, _CLOSE, _CLOSE) + 1
        elif byte in (_PERCENT, _SEMICOLON):
            at = _find(data, at, _NEWLINE, _NEWLINE, _NEWLINE)
        else:
            has_moves = True
            at = _end_of_moves(data, at)
            if at < 0:
                return games, start, _OPEN_COMMENT
    return games, start, _FINE


class PgnSource:
    unit = "game"
    is_text, delimiter = False, ""

    def __init__(self, file: LogFile, encoding: str, batch_rows: int) -> None:
        self.label, self._file, self._encoding, self._batch_rows = file.label, file, encoding, batch_rows
        start = next(self._blocks(), b"")
        tags = [tag.decode() for tag in dict.fromkeys(_TAG.findall(start[: 1 << 20].removeprefix(BOM)))]
        self.headers = list(dict.fromkeys([PLAYED_AT, "White", "Black", "Result", *tags])) if tags else []
        if start.strip() and not tags:
            raise DataError(f'{self.label} has no tags such as [White "Ann"]. Is it a PGN file?')

    def _blocks(self, note_position: Callable[[int], None] = ignore) -> Iterator[bytes]:
        """As UTF-8, each ending with a line."""
        if codecs.lookup(self._encoding).name == "utf-8":
            with open_bytes(self._file) as (stream, tell):
                while block := stream.read(_BLOCK) + stream.readline(limits.LINE_LENGTH):
                    note_position(tell())
                    yield block if b"\n" in block else block.replace(b"\r", b"\n")
        else:
            with open_text(self._file, self._encoding) as (text, tell):
                while lines := text.read(_BLOCK) + text.readline(limits.LINE_LENGTH):
                    note_position(tell())
                    yield lines.encode(errors="surrogateescape")

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        tags = list(dict.fromkeys([*(self.headers[index] for index in columns if index), *_TIME_TAGS]))
        names = _hashes(*string_buffers(pa.array(tags)))
        positions, game, rest = [0, 0], 1, b""
        for block in itertools.chain(self._blocks(positions.append), [b""]):
            rest += block
            while rest:
                data = readonly(np.frombuffer(rest, np.uint8))
                spans = np.zeros((min(len(rest) // 64 + 1, self._batch_rows), len(tags), 2), np.int32)
                games, last_start, fault = _scan(data, names, spans)
                if fault:
                    cause = (
                        "a tag is not closed"
                        if fault == _BAD_TAG
                        else "a comment opens with { and runs on into the next game"
                    )
                    raise DataError(
                        f"{self.label}, game {game + games - 1}: {cause}. Close it, or export the file again."
                    )
                is_full = games > len(spans)
                # The last game may go on in the next block.
                count = games - 1 if block or is_full else games
                rest = rest[last_start:] if block or is_full else b""
                if count > 0:
                    values = {tag: self._values(data, spans[:count, n], game) for n, tag in enumerate(tags)}
                    cells = {
                        index: values[self.headers[index]] if index else _played_at(values)
                        for index in columns
                    }
                    yield Chunk(cells, np.arange(game, game + count), positions[-1] - positions[0])
                    positions[0], game = positions[-1], game + count
                if not is_full:
                    break
            if len(rest) > 4 * _BLOCK:
                raise DataError(
                    f"{self.label}, game {game}: longer than the limit of {4 * _BLOCK:,} bytes. Is this a "
                    f"PGN file?"
                )

    def _values(self, data: np.ndarray, spans: np.ndarray, first_game: int) -> pa.Array:
        lengths = spans[:, 1] - spans[:, 0]
        buffers = pa.py_buffer(offsets_of(lengths)), pa.py_buffer(data.take(ranges(spans[:, 0], lengths)))
        values = pa.StringArray.from_buffers(len(spans), *buffers)
        try:
            values.validate(full=True)
        except pa.ArrowInvalid:
            raw = values.cast(pa.binary()).to_pylist()
            game = first_game + next(
                n for n, value in enumerate(raw) if value.decode(errors="ignore").encode() != value
            )
            raise DataError(
                f"{self.label}, game {game}: this is not {self._encoding} text. {ENCODING_ADVICE}"
            ) from None
        if b"\\" in buffers[1].to_pybytes():
            values = pc.replace_substring_regex(values, r'\\(["\\])', r"\1")
        return pc.if_else(pc.equal(values, "?"), "", values)


def _hashes(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    names = np.zeros(len(offsets) - 1, np.uint64)
    _hash_each(offsets, data, names)
    return names


@kernel
def _hash_each(offsets: np.ndarray, data: np.ndarray, hashes: np.ndarray) -> None:
    for index in range(len(hashes)):
        hashes[index] = hash_bytes(data, offsets[index], offsets[index + 1], 0)


def _played_at(values: Mapping[str, pa.Array]) -> pa.Array:
    """The time in UTC where a game has it, and otherwise its local date."""
    utc_date, clock, date = (values[tag] for tag in _TIME_TAGS)

    def is_known(cells: pa.Array) -> pa.Array:
        return pc.and_not(pc.not_equal(cells, ""), pc.match_substring(cells, "?"))

    has_utc = is_known(utc_date)
    is_timed = pc.and_(has_utc, is_known(clock))
    day = pc.if_else(pc.or_(is_timed, pc.and_not(has_utc, is_known(date))), utc_date, date)
    day = pc.replace_substring(day, ".", "-")
    return pc.if_else(is_timed, pc.binary_join_element_wise(day, "T", clock, "Z", ""), day)
