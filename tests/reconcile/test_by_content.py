"""Which match is which, without ids."""

import pytest

from support import (
    HEADER,
)

ROWS = [f"2024-01-{day:02},Ann,Bob,1\n" for day in (1, 2, 2, 3, 4, 5)]


def test_without_ids_a_file_may_grow_or_roll(update):
    assert update(HEADER + "".join(ROWS[:2])) == {"matches": 2, "added": 2}
    assert update(HEADER + "".join(ROWS[:4])) == {"matches": 4, "added": 2, "duplicates": 2}
    assert update(HEADER + "".join(ROWS[3:])) == {"matches": 6, "added": 2, "duplicates": 1}
    assert update(HEADER + "".join(ROWS[:3]), name="other.csv") == {"matches": 6, "duplicates": 3}
    assert update(HEADER + "2024-02-01,Ann,Bob,1\n") == {"matches": 7, "added": 1}


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_without_ids_an_edit_stops_the_update(update, row):
    update(HEADER + "".join(ROWS))
    edited = [text.replace(",1\n", ",0\n") if number == row else text for number, text in enumerate(ROWS)]
    assert "laddermill run" in update(HEADER + "".join(edited), status=1)


def test_files_of_one_name_in_different_folders_are_different_files(cli, write):
    write("a/log.csv", HEADER + "".join(ROWS))
    write("b/log.csv", HEADER + "".join(ROWS).replace("Ann", "Cy"))
    cli("run", "a", "b", "--out", "out")
    assert cli.json("update", "a", "--out", "out")["duplicates"] == 6


def test_a_renamed_players_matches_are_known_without_ids(update, write):
    update(HEADER + "".join(ROWS))
    aliases = write("aliases.csv", "alias,player\nAnn,Anna\n")
    assert update(HEADER + "".join(ROWS).replace("Ann", "Anna"), "--set", f"aliases={aliases}") == {
        "matches": 6,
        "duplicates": 6,
    }


def test_a_log_that_gains_ids_is_not_counted_twice(update):
    update(HEADER + "".join(ROWS))
    assert update("id," + HEADER + "".join(f"{n},{row}" for n, row in enumerate(ROWS))) == {
        "matches": 6,
        "duplicates": 6,
    }
    assert update("id,void\n2,yes\n") == {"matches": 5, "removed": 1}
    assert update(HEADER + "".join(ROWS), name="old.csv") == {"matches": 5, "duplicates": 6}
