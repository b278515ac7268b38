"""A log's own columns beside those that `annotate` adds."""

import pytest

import laddermill
from support import duels


def test_a_column_that_is_renamed_never_takes_the_name_of_another():
    log = duels((0, "A", "B", 1)).assign(expected="new", expected_given="old")
    with pytest.warns(laddermill.LaddermillWarning, match="_given"):
        row = laddermill.annotate(log).iloc[0]
    assert (row.expected_given_given, row.expected_given, row.expected) == ("new", "old", 0.5)
