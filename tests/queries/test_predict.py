"""Predictions."""

import math

import pytest

import laddermill
import reference
from support import (
    duels,
)


def test_predictions():
    log = duels((0, "A", "B", 1))
    row = laddermill.rate(log).predict("A", "B", "2024-01-10").iloc[0]
    weight = reference.g(math.hypot(row.deviation_a, row.deviation_b))
    assert row.expected == pytest.approx(reference.expectation(weight * 0.3 * (5169.197557 - 4830.802443)))
    at_home = laddermill.rate(log, config={"system": "elo", "rating": {"advantage": 100, "k": 0}})
    assert [
        at_home.predict("B", "A", neutral=neutral).expected[0] for neutral in (True, False)
    ] == pytest.approx([0.5, reference.expectation(100)])
