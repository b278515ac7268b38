"""The guards of log.mode = "mirror". The model in jobs/test_nights_model.py checks its results."""

import datetime as dt
from pathlib import Path

import pytest

import laddermill
from support import HEADER, duels

ROWS = [f"2024-01-0{day},Ann,Bob,1\n" for day in range(1, 6)]


@pytest.fixture
def sheet(update):
    update(HEADER + "".join(ROWS), "--set", "log.mode=mirror")


def test_losing_most_of_a_file_stops(sheet, update):
    assert "--accept loss" in update(HEADER + "".join(ROWS[:2]), status=1)
    assert "--accept loss" in update(HEADER + "".join(ROWS).replace("2024", "2025"), status=1)
    assert update(HEADER + "".join(ROWS[:2]), "--accept", "loss") == {
        "matches": 2,
        "removed": 3,
        "duplicates": 2,
    }


def test_a_renamed_file_stops_until_it_takes_the_old_ones_place(sheet, update):
    Path("next.csv").unlink()
    assert "next.csv is gone" in update(HEADER + "".join(ROWS[1:]), name="new.csv", status=1)
    assert update(HEADER + "".join(ROWS[1:]), "--accept", "rename", name="new.csv")["removed"] == 1
    assert update(HEADER + "".join(ROWS[2:]), name="new.csv")["matches"] == 3


def test_only_what_follows_an_edit_is_said_to_change(sheet, write):
    edited = write("next.csv", HEADER + "\n" + "".join(ROWS).replace("04,Ann,Bob,1", "04,Ann,Bob,"))
    assert laddermill.update(edited, "out").changed_from == dt.date(2024, 1, 4)


def test_a_mended_row_leaves_rejected_csv(update):
    update(HEADER + ROWS[0] + "x,Ann,Bob,1\n", "--set", "log.mode=mirror", "--set", "log.on_bad_rows=skip")
    assert Path("out/rejected.csv").exists()
    update(HEADER + "".join(ROWS))
    assert not Path("out/rejected.csv").exists()


def test_a_table_in_memory_cannot_be_mirrored(sheet):
    with pytest.raises(laddermill.UsageError, match="Save it to a file"):
        laddermill.update(duels((0, "A", "B", 1)), "out")


def test_reopening_an_archived_season_stops_until_its_rows_are_back(sheet, update):
    update(HEADER + "".join(ROWS[3:]), "--set", "closed=2024-01-03")
    assert "remove 3 matches" in update(HEADER + "".join(ROWS[3:]), "--set", "closed=", status=1)
    assert update(HEADER + "".join(ROWS[:3]), "--set", "closed=", name="archive.csv")["matches"] == 5
