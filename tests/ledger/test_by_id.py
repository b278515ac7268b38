"""Which match is which, by id."""

import pandas as pd
import pytest

import laddermill
from support import (
    FIRST,
    WITH_IDS,
    assert_same_ladder,
    counts,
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
    assert update(WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n2,,,,,true\n", name="fix.csv") == {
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
    update(FIRST + "2,,,,,true\n", "--set", "log.mode=additions")
    message = update(WITH_IDS + row, "--set", "log.on_bad_rows=skip", status=1)
    assert all(word in message for word in ("next.csv, line 2", "compound match_id", "--accept replacement"))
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


def test_force_on_a_folder_leaves_fixes_alone_and_reports_those_that_it_undoes(cli, write):
    write("ex/1.csv", FIRST)
    cli("update", "ex", "--out", "out")
    cli("update", write("fix.csv", WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n2,,,,,true\n"), "--out", "out")
    write("ex/1.csv", FIRST + "4,2024-03-06,Cy,Ann,0,\n")
    write("ex/2.csv", WITH_IDS + "3,2025-03-05,Dee,Eve,0,\n")
    assert "--accept replacement" in cli.error("update", "ex", "--out", "out")
    forced = counts(cli.json("update", "ex", "--out", "out", "--force"))
    assert forced == {"matches": 3, "added": 1, "corrected": 1, "duplicates": 3}
    warnings = cli("update", "ex/1.csv", "--out", "out", "--force").stderr
    assert [f'"{n}" is back' in warnings for n in (1, 2, 3, 4)] == [True, True, True, False]


@pytest.mark.parametrize("more", ["", "9,2024-04-01,Ann,Bob,1,\n"])
def test_a_restored_match_is_not_struck_out_again_by_the_old_row(cli, write, more):
    write("ex/1.csv", FIRST), write("ex/2.csv", WITH_IDS + "2,,,,,true\n")
    cli("update", "ex", "--out", "out")
    cli("update", write("ex/3.csv", FIRST), "--out", "out", "--force")
    write("ex/2.csv", WITH_IDS + "2,,,,,true\n" + more)
    assert cli.json("update", "ex", "--out", "out")["matches"] == 3 + bool(more)


def test_a_file_may_change_its_mind_but_another_files_old_version_is_passed_over_once(cli, update, write):
    update(FIRST)
    original = published("out")
    for result in "01":
        assert update(FIRST.replace("Ann,Bob,1", f"Ann,Bob,{result}"))["corrected"] == 1
    assert_same_ladder("out", original)
    write("old.csv", WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n")
    assert ["passed over" in cli("update", "old.csv", "--out", "out").stderr for _ in range(2)] == [
        True,
        False,
    ]
    assert update(FIRST.replace("Cy,Bob,1,", "Cy,Bob,1,true"))["removed"] == 1
    assert update(FIRST)["added"] == 1
    assert_same_ladder("out", original)


@pytest.mark.parametrize(
    ("options", "players"), [((), 3), (("--force",), 2), (("--set", "log.mode=mirror"), 2)]
)
def test_a_window_that_starts_in_mid_match_drops_no_player(cli, write, options, players):
    header, rows = (
        "match_id,date,player,rank\n",
        [f"1,2024-01-01,{name},{n}\n" for n, name in enumerate("ABC", 1)],
    )
    cli("update", write("w.csv", header + "".join(rows)), "--out", "out")
    said = cli("update", write("w.csv", header + "".join(rows[1:])), "--out", "out", *options).stderr
    assert cli.json("info", "out")["players"] == players
    assert ("stays whole" in said) == (players == 3)


@pytest.mark.parametrize(
    ("row", "new"), [("1,2025-01-01,Bob,Ann,1,", "2025-01-01"), ("1,2024-01-05,Ann,Zed,1,", "Zed")]
)
def test_a_correction_that_may_be_another_match_names_both(cli, update, write, row, new):
    update(FIRST)
    said = cli.error("update", write("other.csv", WITH_IDS + row), "--out", "out")
    assert all(word in said for word in (new, '"Ann", "Bob" on 2024-01-05', "other.csv, line 2", "next.csv"))


def test_a_compound_id_takes_a_run(cli, update):
    update("season," + WITH_IDS + "2024,1,2024-01-05,Ann,Bob,1,\n")
    both = "season," + WITH_IDS + "2024,1,2024-01-05,Ann,Bob,1,\n2025,1,2025-01-05,Cy,Dee,1,\n"
    assert "laddermill run" in update(both, status=1)
    compound = "--column", "match_id=season", "--column", "match_id=match_id"
    assert "laddermill run" in update(both, *compound, status=2)
    assert cli.json("run", "next.csv", "--out", "out", *compound)["matches"] == 2
