"""Chess games in Portable Game Notation. Only their tags are read."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import offsets_of, ranges
from laddermill.base.compiling import inlined, kernel, load_word, readonly
from laddermill.base.errors import DataError
from laddermill.base.hashing import hash_bytes, string_buffers
from laddermill.io.listing import LogFile
from laddermill.io.source import NO_FLAWS, Block, Chunk, text_blocks

# The tags that say when a game was played, as one column.
PLAYED_AT = "played_at"
_TIME_TAGS = ("UTCDate", "UTCTime", "Date", "Time")
_USUAL_TAGS = ("White", "Black", "Result", "Event", "Site", "Round")
_TAG = re.compile(r'\[[ \t]*(\w+)[ \t]*".*?"[ \t]*\]', re.A)
_NEWLINE, _SPACE, _QUOTE, _PERCENT, _SEMICOLON, _OPEN, _BACKSLASH, _CLOSE, _BRACE, _END_BRACE = (
    b'\n "%;[\\]{}'
)
_BLOCK = 1 << 22
# What a scan can end with.
_FINE, _BAD_TAG, _OPEN_COMMENT = range(3)
_WHITE = tuple(b"White")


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
def _opens_white(data: np.ndarray, quote: int) -> bool:
    """Whether this quote is that of `[White "`, which every game has."""
    at = quote - 1
    while at > 0 and data[at] == _SPACE:
        at -= 1
    for letter in _WHITE[::-1]:
        if at <= 0 or data[at] != letter:
            return False
        at -= 1
    while at > 0 and data[at] == _SPACE:
        at -= 1
    return bool(data[at] == _OPEN)


@inlined
def _end_of_comment(data: np.ndarray, at: int) -> int:
    """Just past the closing brace. -1 if the comment runs into the next game."""
    while True:
        at = _find(data, at + 1, _END_BRACE, _QUOTE, _QUOTE)
        if at >= len(data) or data[at] == _END_BRACE:
            return at + 1
        if _opens_white(data, at):
            return -1


@inlined
def _tag_name(data: np.ndarray, bracket: int) -> tuple[int, int, int]:
    """Where the name after a bracket starts and stops, and where the next thing after it is."""
    start = bracket + 1
    while start < len(data) and data[start] <= _SPACE:
        start += 1
    stop = start
    while stop < len(data) and data[stop] > _SPACE and data[stop] != _QUOTE:
        stop += 1
    after = stop
    while after < len(data) and data[after] <= _SPACE:
        after += 1
    return start, stop, after


@kernel
def _scan(data: np.ndarray, names: np.ndarray, spans: np.ndarray) -> tuple[int, int, int]:
    """Note where each wanted tag's value lies. The first of the names is White.

    Returns the number of games, the last one's start, and a fault.
    """
    games = start = at = newlines = gap = repeat = 0
    has_moves, first_name = True, np.uint64(0)
    while at < len(data):
        byte = data[at]
        if byte <= _SPACE or byte >= 0x80:
            newlines += byte == _NEWLINE
            at += 1
        elif byte == _OPEN:
            first, stop, opening = _tag_name(data, at)
            if opening == len(data) or data[opening] != _QUOTE:
                if not has_moves or newlines or not games:
                    return games + has_moves, at if has_moves else start, _BAD_TAG
                at += 1  # A bracket among the moves.
                continue
            name = hash_bytes(data, first, stop, 0)
            if not has_moves:
                gap = at if newlines > 1 else gap
                if name == first_name or (name == names[0] and spans[games - 1, 0, 0]):
                    # The last game had no moves. This one began after an empty line, or at a repeated tag.
                    at, has_moves = gap if gap else repeat if repeat else at, True
                    for column in range(len(names)):
                        if spans[games - 1, column, 0] > at:
                            spans[games - 1, column, 0] = spans[games - 1, column, 1] = 0
                    continue
            else:
                if games == len(spans):
                    return games + 1, at, _FINE
                games, start, has_moves, first_name, gap, repeat = games + 1, at, False, name, 0, 0
            closing = _end_of_value(data, opening + 1)
            if closing == len(data) or data[closing] == _NEWLINE:
                return games, start, _BAD_TAG
            for column in range(len(names)):
                if names[column] == name and not spans[games - 1, column, 0]:
                    spans[games - 1, column, 0], spans[games - 1, column, 1] = opening + 1, closing
                elif names[column] == name and not repeat:
                    repeat = at
            at, newlines = _find(data, closing, _CLOSE, _CLOSE, _CLOSE) + 1, 0
        elif byte == _SEMICOLON or (byte == _PERCENT and (at == 0 or newlines)):
            at, newlines = _find(data, at, _NEWLINE, _NEWLINE, _NEWLINE), 0
        elif byte == _BRACE:
            has_moves, at, newlines = True, _end_of_comment(data, at), 0
            if at < 0:
                return games, start, _OPEN_COMMENT
        else:
            end = _find(data, at, _NEWLINE, _BRACE, _OPEN)
            semicolon = _find(data[:end], at, _SEMICOLON, _SEMICOLON, _SEMICOLON)
            has_moves, at, newlines = True, semicolon, 0
    return games, start, _FINE


class PgnSource:
    unit = "game"
    is_text, delimiter = False, ""
    flawed = NO_FLAWS

    def __init__(self, file: LogFile, encoding: str, batch_rows: int) -> None:
        self.label, self._file, self._encoding, self._batch_rows = file.label, file, encoding, batch_rows
        start = "".join(block.text for block in itertools.islice(text_blocks(file, encoding, 1 << 20), 1))
        tags = _TAG.findall(start)
        self.headers = list(dict.fromkeys([PLAYED_AT, "White", "Black", "Result", *tags])) if tags else []
        if start.strip() and not tags:
            raise DataError(f'{self.label} has no tags such as [White "Ann"]. Is it a PGN file?')

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        # Column 0 is PLAYED_AT, which is no tag.
        wanted = dict.fromkeys([*_TIME_TAGS, *(self.headers[index] for index in columns if index)])
        tags = list(dict.fromkeys([*_USUAL_TAGS, *wanted]))
        names = _hashes(*string_buffers(pa.array(tags)))
        bytes_read, game, rest = 0, 1, b""
        blocks = text_blocks(self._file, self._encoding, _BLOCK)
        for block, _, size in itertools.chain(blocks, [Block("", 0, 0)]):
            rest, bytes_read = rest + block.encode(), bytes_read + size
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
                    values = {tag: _values(data, spans[:count, tags.index(tag)]) for tag in wanted}
                    cells = {
                        index: values[self.headers[index]] if index else _played_at(values)
                        for index in columns
                    }
                    yield Chunk(cells, np.arange(game, game + count), bytes_read)
                    bytes_read, game = 0, game + count
                if not is_full:
                    break
            if len(rest) > 4 * _BLOCK:
                raise DataError(
                    f"{self.label}, game {game}: longer than the limit of {4 * _BLOCK:,} bytes. Is this a "
                    f"PGN file?"
                )


def _values(data: np.ndarray, spans: np.ndarray) -> pa.Array:
    lengths = spans[:, 1] - spans[:, 0]
    buffers = pa.py_buffer(offsets_of(lengths)), pa.py_buffer(data.take(ranges(spans[:, 0], lengths)))
    values = pa.StringArray.from_buffers(len(spans), *buffers)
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
    """The time in UTC where a game has it, and otherwise its local date and time."""
    utc_date, clock, date, local_clock = (values[tag] for tag in _TIME_TAGS)

    def is_known(cells: pa.Array) -> pa.Array:
        return pc.and_not(pc.not_equal(cells, ""), pc.match_substring(cells, "?"))

    has_utc = is_known(utc_date)
    is_timed = pc.and_(has_utc, is_known(clock))
    day = pc.if_else(pc.or_(is_timed, pc.and_not(has_utc, is_known(date))), utc_date, date)
    day = pc.replace_substring(day, ".", "-")
    # Some programs put the time control, or the time used, in this tag.
    is_clock = pc.match_substring_regex(local_clock, r"^([01]?\d|2[0-3]):[0-5]\d:[0-5]\d$")
    is_local = pc.and_not(pc.and_(is_clock, is_known(date)), is_timed)
    day = pc.if_else(is_local, pc.binary_join_element_wise(day, local_clock, " "), day)
    return pc.if_else(is_timed, pc.binary_join_element_wise(day, "T", clock, "Z", ""), day)
