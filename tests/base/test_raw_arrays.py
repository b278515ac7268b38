"""The routines that work on raw memory, against plain Python."""

import re

import numpy as np
import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from laddermill.base.arrays import sort_order
from laddermill.base.hashing import id_keys
from laddermill.model.roster import Codes, gather

# What the first release gave. Ladders store these keys, so none may ever change.
RELEASED = {
    "": (10451216379200822465, -7541218347953203506),
    "0": (16294208416658607535, 0),
    "7": (7191089600892374487, 7),
    "-7": (7790691224305936752, -7),
    "007": (6857401052369324299, -4014741527301470265),
    "-0": (9571437652686512935, -837610058617951070),
    "7.0": (2358542547246602764, 6223266976471129963),
    "m1": (7570293237069757345, -1425360479185419833),
    "12345678": (1285161397399512697, 12345678),
    "abcdefgh": (17891672764600664606, 1069153106171961921),
    "abcdefghi": (11194285937853210062, -6180144128454962410),
    "9223372036854775807": (3055647633038352039, 9223372036854775807),
    "9223372036854775808": (2466837389191223008, -618987691351788757),
    "-9223372036854775808": (15190074451695116782, -7302175960983848549),
    "Zoë/李雷": (12116770592270587466, 5842616798968037788),
    "0b0e7a52-9c1d-4f6e-8a3b-5d2c1e0f9a87": (15481200187331514036, -5206474636556808431),
}
# Texts that share their start, and end on either side of a word of eight bytes.
texts = st.builds(
    lambda n, end: "x" * n + end, st.sampled_from([0, 6, 7, 14, 15, 23]), st.text("ab\0é", max_size=3)
)
whole_numbers = st.integers(-(2**63) + 1, 2**63 - 1)


def sliced(strings):
    """An array that begins in the middle of its buffers."""
    return pa.array(["before", *strings], pa.string())[1:]


@given(st.lists(st.lists(st.tuples(texts, st.integers(0, 2)), max_size=60), max_size=6))
@example([[(f"player number {n % 700}", n % 2) for n in range(size)] for size in (3, 40, 3000, 10)])
def test_codes_number_pairs_by_first_appearance(batches):
    codes, known = Codes(), {}
    for batch in batches:
        found = codes.encode(sliced(text for text, _ in batch), np.array([tag for _, tag in batch], np.int32))
        assert found.tolist() == [known.setdefault(pair, len(known)) for pair in batch]
        assert list(zip(codes.strings.to_pylist(), codes.tags.tolist(), strict=True)) == list(known)


@given(st.lists(texts, max_size=100), st.randoms())
def test_gather_takes_rows(strings, chance):
    rows = chance.sample(range(len(strings)), chance.randint(0, len(strings)))
    found = gather(sliced(strings), np.array(rows, np.int64))
    found.validate(full=True)
    assert found.to_pylist() == [strings[row] for row in rows]


@given(
    st.lists(
        st.tuples(
            st.builds(int.__add__, st.sampled_from([0, -(2**63), 2**40, 2**63 - 4]), st.integers(0, 3))
            | whole_numbers,
            st.sampled_from([-1.5, 0.0, np.inf]),
            st.integers(0, 1),
        ),
        max_size=70,
    )
)
@example([(n * 7 % 5, 0.0, n % 2) for n in range(64)])
def test_sort_order_is_a_stable_sort(rows):
    keys = [np.array([row[n] for row in rows], kind) for n, kind in enumerate((np.int64, float, np.int64))]
    for count in (1, 3):
        assert sort_order(*keys[:count]).tolist() == sorted(range(len(rows)), key=lambda n: rows[n][:count])


def split_mix(value):
    value = (value + 0x9E3779B97F4A7C15) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    return value ^ value >> 31


def plain_keys(text):
    if re.fullmatch(r"0|-?[1-9][0-9]*", text) and abs(int(text)) < 2**63:
        return split_mix(int(text)), int(text)
    data = text.encode()
    key, check = (split_mix(seed ^ len(data) << 32) for seed in (1, 2))
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        key, check = split_mix(key ^ word), split_mix(check ^ word)
    return key, check - 2**64 * (check >= 2**63)


def keys_of(ids):
    return list(zip(*(each.tolist() for each in id_keys(ids)), strict=True))


@given(st.lists(texts | st.text("-019", max_size=21) | st.integers(-(2**64), 2**64).map(str)))
def test_id_keys_equal_the_plain_ones(ids):
    assert keys_of(sliced(ids)) == list(map(plain_keys, ids))


@given(st.lists(whole_numbers))
def test_a_number_has_the_keys_of_its_text(ids):
    assert keys_of(pa.array(ids, pa.int64())) == [plain_keys(str(number)) for number in ids]


def test_id_keys_are_those_of_the_first_release():
    assert keys_of(pa.array(list(RELEASED))) == list(RELEASED.values())
