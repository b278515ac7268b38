"""Which match is which, by id."""

import pandas as pd
import pytest

import laddermill
from support import (
    FIRST,
    WITH_IDS,
    assert_same_ladder,
    file_contents,
    published,
)


def test_the_same_file_again_changes_nothing(update):
    assert update(FIRST) == {"matches": 3, "added": 3}
    before = file_contents("out")
    assert update(FIRST) == {"matches": 3, "duplicates": 3}
    assert update(WITH_IDS) == {"matches": 3}
    assert file_contents("out") == before


def test_an_old_export_never_undoes_a_correction_but_force_does(update):
    update(FIRST)
    original = published("out")
    assert update(WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n2,,,,,true\n") == {
        "matches": 2,
        "corrected": 1,
        "removed": 1,
    }
    assert update(FIRST) == {"matches": 2, "duplicates": 3}
    assert update(FIRST, "--force") == {"matches": 3, "added": 1, "corrected": 1, "duplicates": 1}
    assert_same_ladder("out", original)
    assert update(FIRST) == {"matches": 3, "duplicates": 3}


@pytest.mark.parametrize(
    "row",
    [
        "1,2025-01-05,Dee,Eve,1,",
        "1,2024-01-05,Dee,Eve,1,",
        "1,2025-01-05,Ann,Eve,1,",
        "2,2025-01-05,Dee,Eve,1,",
    ],
)
def test_ids_that_restart_never_wipe_or_lose_matches(update, row):
    update(FIRST + "2,,,,,true\n")
    message = update(WITH_IDS + row, "--set", "log.on_bad_rows=skip", status=1)
    assert all(word in message for word in ("next.csv, line 2", "compound match_id", "--force"))
    assert update(WITH_IDS + row, "--force")["matches"] == 2 + (row[0] == "2")


def test_ids_are_exact(update):
    ids = [
        "7",
        "007",
        "-7",
        "+7",
        "9223372036854775807",
        "9223372036854775808",
        "18446744073709551623",
        "x" * 40,
        "x" * 39 + "y",
    ]
    assert update(WITH_IDS + "".join(f"{i},2024-01-05,Ann,Bob,1,\n" for i in ids))["added"] == len(ids)
    again = pd.DataFrame(
        {"id": [7, -7, 2**63 - 1], "date": "2024-01-05", "player1": "Ann", "player2": "Bob", "result": 1}
    )
    assert laddermill.update(again, "out").duplicates == 3
