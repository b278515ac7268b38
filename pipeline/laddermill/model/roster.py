"""Names: their integer codes, which follow first appearance and never change, and which look alike."""

import functools
import re
import unicodedata
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, run_starts, to_numpy
from laddermill.base.compiling import inlined, kernel, prefetch, readonly, store_word
from laddermill.base.hashing import hash_bytes, mix, string_buffers, word_at
from laddermill.base.text import without_accents

DEFAULT_POOL = "default"

# A short name lives in its bucket as two words, so finding it costs one memory access. For a longer one
# the words are its hash and its position in the text. `number` is the code plus one, and 0 when empty.
_BUCKET = np.dtype([("head", "u8"), ("tail", "u8"), ("length", "i4"), ("tag", "i4"), ("number", "i8")])
_SHORT = 16
_ODD = np.uint64(0x9E3779B97F4A7C15)
_LOOKAHEAD = 32


@inlined
def _words(data: np.ndarray, start: int, stop: int) -> tuple[np.uint64, np.uint64]:
    if stop - start <= _SHORT:
        return word_at(data, start, stop), word_at(data, start + 8, stop)
    return hash_bytes(data, start, stop, 0), np.uint64(0)


@inlined
def _holds(bucket: Any, text: np.ndarray, data: np.ndarray, start: int, stop: int, tail: np.uint64) -> bool:
    if stop - start <= _SHORT:
        return bool(bucket["tail"] == tail)
    shift = int(np.int64(bucket["tail"])) - start
    for position in range(start, stop, 8):
        if word_at(data, position, stop) != word_at(text, position + shift, stop + shift):
            return False
    return True


@kernel
def _intern(
    buckets: np.ndarray,
    text: np.ndarray,
    bounds: np.ndarray,
    known_tags: np.ndarray,
    known: int,
    offsets: np.ndarray,
    data: np.ndarray,
    tags: np.ndarray,
    codes: np.ndarray,
) -> int:
    mask = len(buckets) - 1
    # `codes` first holds each string's first bucket, so that later buckets load while earlier ones are read.
    for row in range(len(codes)):
        head, tail = _words(data, offsets[row], offsets[row + 1])
        codes[row] = mix(head + _ODD * (tail ^ tail >> np.uint64(29) ^ np.uint64(tags[row]))) & np.uint64(
            mask
        )
    for row in range(len(codes)):
        later = codes[min(row + _LOOKAHEAD, len(codes) - 1)]
        prefetch(buckets, later)
        prefetch(buckets, (later + 1) & mask)
        start, stop, tag, index = offsets[row], offsets[row + 1], tags[row], np.int64(codes[row])
        head, tail = _words(data, start, stop)
        while True:
            bucket = buckets[index]
            if bucket["number"] == 0:
                bucket["head"], bucket["length"], bucket["tag"] = head, stop - start, tag
                bucket["tail"] = tail if stop - start <= _SHORT else np.uint64(bounds[known])
                for position in range(stop - start):
                    text[bounds[known] + position] = data[start + position]
                bounds[known + 1], known_tags[known] = bounds[known] + stop - start, tag
                known += 1
                bucket["number"] = known
                break
            alike = bucket["head"] == head and bucket["length"] == stop - start and bucket["tag"] == tag
            if alike and _holds(bucket, text, data, start, stop, tail):
                break
            index = (index + 1) & mask
        codes[row] = bucket["number"] - 1
    return known


class Codes:
    """A growing dictionary of (tag, string) pairs. Arrow's own cannot be carried from batch to batch."""

    def __init__(self) -> None:
        self._known = 0
        self._allocate(16, 16)

    def _allocate(self, capacity: int, text_size: int) -> None:
        self._buckets = np.zeros(capacity, _BUCKET)
        self._text = np.zeros(text_size, np.uint8)
        self._bounds = np.zeros(capacity + 1, np.int32)
        self._tags = np.zeros(capacity, np.int32)

    def __len__(self) -> int:
        return self._known

    @property
    def strings(self) -> pa.Array:
        return pa.StringArray.from_buffers(self._known, pa.py_buffer(self._bounds), pa.py_buffer(self._text))

    @property
    def tags(self) -> np.ndarray:
        return self._tags[: self._known]

    def encode(self, strings: pa.Array, tags: np.ndarray | None = None) -> np.ndarray:
        offsets, data = string_buffers(strings)
        self._reserve(len(strings), int(offsets[-1] - offsets[0]))
        codes = np.empty(len(strings), np.int32)
        tags = readonly(np.zeros(len(strings), np.int32) if tags is None else tags)
        table = self._buckets, self._text, self._bounds, self._tags, self._known
        self._known = _intern(*table, offsets, data, tags, codes)
        return codes

    def _reserve(self, count: int, size: int) -> None:
        """Make room in case every one of these strings is new."""
        capacity = max(2 * self._known, (self._known + count) * 5 // 4 + 1)
        text_size = int(self._bounds[self._known]) + size
        if capacity > len(self._buckets):
            strings, tags = self.strings, self.tags
            self._known = 0
            self._allocate(1 << capacity.bit_length(), 2 * text_size)
            self.encode(strings, tags)
        elif text_size > len(self._text):
            self._text = np.concatenate([self._text, np.zeros(text_size, np.uint8)])


class Roster:
    """Each name in each pool, as the logs gave it."""

    def __init__(self) -> None:
        self.pools = Codes()
        self.names = Codes()

    def __len__(self) -> int:
        return len(self.names)

    def add(self, table: pa.Table) -> np.ndarray:
        """Give the code of each row of a table with `pool` and `player`, adding those that are new."""
        pools = self.pools.encode(one_array(table["pool"]))
        return self.names.encode(one_array(table["player"]), pools)

    def to_arrow(self) -> pa.Table:
        # Taken, so that the spare room in the buffers stays behind.
        players = self.names.strings.take(np.arange(len(self)))
        return pa.table({"pool": self.pools.strings.take(self.names.tags), "player": players})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        roster = cls()
        roster.add(table)
        return roster


def first_of_each(strings: pa.Array) -> np.ndarray:
    """For each string, the index of the first one that equals it."""
    codes = to_numpy(strings.dictionary_encode().indices)
    result: np.ndarray = np.unique(codes, return_index=True)[1][codes]
    return result


def without_case(names: pa.Array) -> pa.Array:
    """Case-folded names."""
    accented = pc.invert(pc.string_is_ascii(names))
    folded = [unicodedata.normalize("NFC", name.casefold()) for name in names.filter(accented).to_pylist()]
    return pc.replace_with_mask(pc.ascii_lower(names), accented, pa.array(folded, pa.string()))


def gather(strings: pa.Array, rows: np.ndarray) -> pa.Array:
    """`take` for rows that come once each, in no order. Arrow's own waits for memory at every one."""
    offsets, data = string_buffers(strings)
    bounds, text = np.zeros(len(rows) + 1, np.int32), np.empty(len(data) + 8, np.uint8)
    _gather(offsets, data, readonly(rows), bounds, text)
    return pa.StringArray.from_buffers(len(rows), pa.py_buffer(bounds), pa.py_buffer(text[: bounds[-1]]))


@kernel
def _gather(
    offsets: np.ndarray, data: np.ndarray, rows: np.ndarray, bounds: np.ndarray, text: np.ndarray
) -> None:
    last, end = len(rows) - 1, 0
    for index in range(len(rows)):
        prefetch(offsets, rows[min(index + 2 * _LOOKAHEAD, last)])
        prefetch(data, offsets[rows[min(index + _LOOKAHEAD, last)]])
        start, stop = offsets[rows[index]], offsets[rows[index] + 1]
        for position in range(start, stop, 8):
            store_word(text, end + position - start, word_at(data, position, stop))
        end += stop - start
        bounds[index + 1] = end


# Cyrillic and Greek letters that pass for Latin ones, after case folding; then apostrophes and dashes.
_TWINS = str.maketrans("авекмнорстухіјѕαβεζηικμνορτυχ‘’ʼ‐‑–—−", "abekmhopctyxijsabezhikmnoptyx'''-----")
# Format marks, variation selectors, the grapheme joiner, and the fillers of Hangul and Braille.
INVISIBLE = r"[\p{Cf}\x{FE00}-\x{FE0F}\x{034F}\x{115F}\x{1160}\x{3164}\x{FFA0}\x{2800}]"
_FEWEST_LETTERS = 5


def simplified(names: pa.Array) -> pa.Array:
    """The names without case, wide letters, odd spaces, look-alike letters, or the .0 of an id as a float."""
    names = without_case(names)
    is_odd = pc.invert(pc.string_is_ascii(names))
    for test, text in ((pc.ends_with, ".0"), (pc.match_substring, "  "), (pc.match_substring, "\t")):
        is_odd = pc.or_(is_odd, test(names, text))
    odd = pc.replace_substring_regex(pc.utf8_normalize(names.filter(is_odd), "NFKD"), INVISIBLE, "")
    odd = pc.replace_substring_regex(odd, r"^(\d+)\.0$", r"\1")
    tidy = [" ".join(name.translate(_TWINS).split()) for name in odd.to_pylist()]
    return pc.replace_with_mask(names, is_odd, pa.array(tidy, pa.string()))


def lookalikes(names: pa.Array, simple: pa.Array) -> list[np.ndarray]:
    """Each set of names that have one `simple` form and more than one spelling, as indexes."""
    if names.equals(simple):
        return []
    groups = Codes().encode(simple)
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    starts = run_starts(groups[rows])
    differs = to_numpy(pc.not_equal(names.take(rows), names.take(rows[starts][np.cumsum(starts) - 1])))
    rows = rows[np.isin(groups[rows], groups[rows[differs]])]
    return np.split(rows, np.flatnonzero(run_starts(groups[rows]))[1:]) if len(rows) else []


def not_among(names: pa.Array, known: pa.Array) -> pa.Array:
    """For each name, whether it is not one of the known. Only the names are hashed, as they are fewer."""
    return pc.invert(pc.is_in(names, known.filter(pc.is_in(known, names))))


def near_misses(strangers: pa.Array, known: pa.Array) -> dict[str, str]:
    """Each of the strangers who is the same to the eye as one of the known, with that one."""
    if not len(strangers):
        return {}
    likes = known.take(pc.index_in(simplified(strangers), simplified(known)))
    found = likes.is_valid()
    return dict(zip(strangers.filter(found).to_pylist(), likes.filter(found).to_pylist(), strict=True))


class _Spelling(NamedTuple):
    """A name without case, accents and punctuation."""

    words: list[str]
    joined: str
    digits: list[str]
    first_name: str
    is_short: bool


def _words_of(text: str) -> list[str]:
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()


@functools.lru_cache(maxsize=1024)
def _spelling(name: str) -> _Spelling:
    text = without_accents(unicodedata.normalize("NFKC", name).casefold())
    words = _words_of(re.sub("['’ʼ]", "", text))
    # A comma follows a surname, and a hyphen does not end a first name.
    given = text.rpartition(",")[2].split() or [""]
    is_short = sum(map(str.isalpha, name)) < _FEWEST_LETTERS
    return _Spelling(words, "".join(words), re.findall(r"\d+", text), "".join(_words_of(given[0])), is_short)


def is_slip(name: str, meant: str) -> bool:
    """Whether they differ by a letter, accents, punctuation or the order of words, or it is a first name."""
    one, other = _spelling(name), _spelling(meant)
    if one.is_short or other.is_short or one.digits != other.digits:
        return False
    if one.joined in (other.joined, other.first_name) or sorted(one.words) == sorted(other.words):
        return True
    # A letter that stands alone tells namesakes apart, as a digit does: Chris B and Chris T.
    differing = set(one.words) ^ set(other.words)
    if len(differing) == 2 and all(len(word) == 1 and word.isascii() for word in differing):
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(one.joined, other.joined, score_cutoff=1) == 1
