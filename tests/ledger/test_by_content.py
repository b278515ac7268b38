"""Which match is which, without ids."""

import pytest

import laddermill
from support import (
    HEADER,
    assert_same_ladder,
)

ROWS = [f"2024-01-{day:02},Ann,Bob,1\n" for day in (1, 2, 2, 3, 4, 5)]


def test_without_ids_a_file_may_grow_or_roll(update):
    assert update(HEADER + "".join(ROWS[:2])) == {"matches": 2, "added": 2}
    assert update(HEADER + "".join(ROWS[:4])) == {"matches": 4, "added": 2, "duplicates": 2}
    assert "log.mode=additions" in update(HEADER + "".join(ROWS[3:]), "--force", status=1)
    assert update(HEADER + "".join(ROWS[1:]), "--set", "log.mode=additions") == {
        "matches": 6,
        "added": 2,
        "duplicates": 3,
    }
    assert update(HEADER + "".join(ROWS[:3]), name="other.csv") == {"matches": 6, "duplicates": 3}
    assert update(HEADER + "2024-02-01,Ann,Bob,1\n") == {"matches": 7, "added": 1}


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_without_ids_an_edit_stops_the_update(update, row):
    update(HEADER + "".join(ROWS))
    edited = [text.replace(",1\n", ",0\n") if number == row else text for number, text in enumerate(ROWS)]
    assert "log.mode=mirror" in update(HEADER + "".join(edited), status=1)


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


TWO = HEADER + "2024-01-01,Ann,Bob,1\n2024-01-02,Cy,Bob,0\n"


@pytest.mark.parametrize(
    ("first", "edited"),
    [
        (TWO, TWO.replace(",Ann", " 18:00,Ann").replace(",Cy", " 19:00,Cy")),
        (TWO, "date,player_a,player_b,score\n2024-01-01,Ann,Bob,2-1\n2024-01-02,Cy,Bob,0-3\n"),
        (TWO.replace("2024-01-01", "2014-01-01"), TWO),
        (TWO.replace("2024-01-02", "2014-01-02"), TWO),
        (TWO[: TWO.rindex("2024")], HEADER + "2024-01-01 18:00,Ann,Bob,1\n"),
    ],
)
def test_an_edit_of_every_row_stops_and_mirror_takes_it(cli, update, first, edited):
    matches = update(first)["matches"]
    assert "log.mode=additions" in update(edited, status=1)
    assert update(edited, "--set", "log.mode=mirror")["matches"] == matches
    cli("run", "next.csv", "--out", "rebuilt")
    assert_same_ladder("out", "rebuilt")


def test_under_additions_a_window_is_never_an_error(update):
    update(
        HEADER + "2042-01-01,Cy,Dee,1\n" + "".join(ROWS[:4]),
        "--set",
        "log.mode=additions",
        "--accept",
        "dates",
    )
    late = "2023-12-30,Ann,Bob,0\n"
    assert update(HEADER + late + "".join(ROWS[:1:-1])) == {"matches": 8, "added": 3, "duplicates": 2}


@pytest.mark.parametrize("mode", ["additions", "mirror"])
@pytest.mark.parametrize(
    ("name", "setting"), [("Cy", "aliases=aliases.csv"), ("ann", "log.ignore_case=true")]
)
@pytest.mark.parametrize("starts_as_one", [True, False])
def test_merging_names_and_parting_them_gives_a_rebuild(cli, write, mode, name, setting, starts_as_one):
    write("aliases.csv", "alias,player\nCy,Ann\n")
    (
        write("ex/1.csv", HEADER + "2024-01-01 19:00,Ann,Bob,1\n"),
        write("ex/2.csv", HEADER + f"2024-01-01 19:00,{name},Bob,1\n"),
    )
    steps = [(setting, 1), (setting.split("=")[0] + "=", 2)][:: 1 if starts_as_one else -1]
    for number, (change, matches) in enumerate(steps * 2):
        options = "--set", change, "--set", f"log.mode={mode}", "--accept", "names"
        assert cli.json("update", *["ex"][number:], "--out", "out", *options)["matches"] == matches
        cli("run", "ex", "--out", "rebuilt", *options)
        assert_same_ladder("out", "rebuilt")


@pytest.mark.parametrize("kept", ["2024-01-01,A,B,15,3\n", ""], ids=["grown", "rolled"])
def test_a_cut_last_line_is_replaced_once_it_is_whole(cli, update, kept):
    header = "date,player_a,player_b,score_a,score_b\n"
    update(header + "2024-01-01,A,B,15,3\n2024-01-02,A,C,15,2", "--set", "log.mode=additions")
    assert update(header + kept + "2024-01-02,A,C,15,21\n")["corrected"] == 1
    assert list(laddermill.load("out").history("A").score) == [1, 0]
