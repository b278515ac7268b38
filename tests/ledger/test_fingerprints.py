"""A match's fingerprint follows every column that `Matches` declares, and keeps its values."""

from dataclasses import replace

import numpy as np
import pytest

from laddermill.ledger import rows
from laddermill.model.matches import ABSENT, PER_MATCH, PER_SEAT, Matches

DUEL = Matches(
    time=np.array([1_700_000_000_000_000]),
    arrival=np.array([2]),
    flags=np.zeros(1, np.uint8),
    offsets=np.array([0, 2], np.int32),
    player=np.array([0, 1], np.int32),
    side=np.array([0, 1], np.int32),
    place=np.array([1, 2], np.int32),
    left=np.zeros(2, np.uint8),
)


def content(matches):
    codes = np.arange(3, dtype=np.int32)
    return int(rows.entries(matches, codes, codes.astype(np.uint64))["content"][0])


def with_columns(**columns):
    matches = replace(DUEL)
    vars(matches).update({name: np.array(values) for name, values in columns.items()})
    return matches


@pytest.mark.parametrize("name", sorted({*PER_MATCH, *PER_SEAT} - {"arrival", "row"}))
def test_a_correction_to_any_column_is_another_version(name):
    column = getattr(DUEL, name)
    if column is None:
        column = np.full(2 if name in PER_SEAT else 1, ABSENT[name])
        assert content(with_columns(**{name: column})) == content(DUEL)
    changed = column.copy()
    changed[0] = 0.5 if name in ABSENT else 2 if name == "player" else column[0] + 1
    assert content(with_columns(**{name: changed})) != content(DUEL)


@pytest.mark.parametrize(("declared", "size"), [("PER_MATCH", 1), ("PER_SEAT", 2)])
def test_a_newly_declared_column_counts_where_it_has_a_value(monkeypatch, declared, size):
    plain = content(DUEL)
    monkeypatch.setattr(rows, declared, [*getattr(rows, declared), "kills", "goals"])
    monkeypatch.setattr(rows, "ABSENT", ABSENT | {"kills": np.nan, "goals": np.nan})
    blank, three, four = ([value] * size for value in (np.nan, 3.0, 4.0))
    assert content(with_columns(kills=blank, goals=blank)) == plain
    versions = [(three, blank), (four, blank), (blank, three)]
    assert len({plain, *(content(with_columns(kills=a, goals=b)) for a, b in versions)}) == 4


def test_hashes_are_those_that_stored_ladders_have():
    """The values come from the implementation that listed these columns by hand."""
    full = with_columns(
        score=[3.0, 1.0], order=[7.0], order_rest=[1.0], weight=[2.0], handicap=[0.5], share=[1.0, 0.25]
    )
    assert (content(DUEL), content(full)) == (12844584886040040526, 672829984782578119)
