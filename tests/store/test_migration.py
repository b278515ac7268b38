"""Ladders that earlier releases kept night by night go on rightly. See ladders/README.md."""

import shutil
from pathlib import Path

import pytest

import laddermill
from laddermill.ledger.rows import line_of
from laddermill.store.folder import Folder
from nights import LATE, Game, assert_rated, save_workbook
from support import ROOT, assert_same_ladder, published

UPDATE, RUN = ("update", "logs", "--out", "L"), ("run", "logs", "--out", "L")
CONFIG = "--config", "settings.toml"


def games(text):
    """From words such as Ann>Bob. Only the order matters."""
    return [Game(0, "", *pair.split(">")) for pair in text.split()]


AS_WRITTEN, BY_ID = games("Bob>Ann Ann>Bob Cy>Ann Ann>Cy"), games("Ann>Bob Bob>Ann Ann>Cy Cy>Ann")
PLAIN, CORRECTED = games("Ann>Bob Cy>Bob Cy>Ann"), games("Ann>Bob Bob>Cy Cy>Ann")


@pytest.fixture
def stored(cli):
    return lambda name: shutil.copytree(ROOT / "tests/ladders" / name, ".", dirs_exist_ok=True)


def add_late(path="logs/games.csv", start="9,"):
    with Path(path).open("a") as file:
        file.write(f"{start}{LATE.at},{LATE.winner},{LATE.loser}\n")


def close_in_the_file(day):
    Path("settings.toml").write_text(f'closed = "{day}"\n{Path("settings.toml").read_text()}')


@pytest.mark.parametrize("night", [UPDATE, (*UPDATE, *CONFIG), (*RUN, *CONFIG)], ids=" ".join)
def test_closed_days_keep_their_order(cli, stored, night):
    stored("nights-3/closed-ties"), close_in_the_file("2024-01-05")
    cli(*night, "--dry-run"), cli(*night), assert_rated(AS_WRITTEN)
    add_late()
    assert "log.order_by_id" in cli(*night).stdout
    assert_rated([*AS_WRITTEN, LATE])
    cli("verify", "L"), cli("rollback", "L"), cli("verify", "L")
    cli(*night), assert_rated([*AS_WRITTEN, LATE])


def test_the_order_of_closed_days_may_be_given_up_with_them(cli, stored):
    stored("nights-3/closed-ties")
    cli(*UPDATE, "--set", "log.order_by_id=true", status=2), assert_rated(AS_WRITTEN)
    cli(*UPDATE, "--set", "log.order_by_id=true", "--set", "closed="), assert_rated(BY_ID)


@pytest.mark.parametrize(
    ("night", "expected"),
    [
        (UPDATE, BY_ID),
        (("update", "--out", "L"), BY_ID),
        ((*UPDATE, "--set", "log.mode=mirror"), BY_ID),
        ((*UPDATE, "--set", "log.order_by_id=false"), AS_WRITTEN),
    ],
)
def test_open_days_are_sorted_by_id(cli, stored, night, expected):
    stored("nights-3/open-ties")
    cli("verify", "L"), cli(*night), assert_rated(expected)
    add_late(), cli(*UPDATE), assert_rated([*expected, LATE])
    cli("verify", "L")


@pytest.mark.parametrize("night", [UPDATE, RUN], ids=" ".join)
def test_what_set_gave_an_older_ladder_is_in_the_first_layer(cli, stored, night):
    stored("nights-3/open-ties")
    message = cli.error(*night, *CONFIG)
    assert "--accept settings" in message and "closed" in message
    cli(*night, *CONFIG, "--set", "closed=2024-01-04", "--set", "leaderboard.min_games=0")
    add_late(), cli(*night, *CONFIG), assert_rated([*BY_ID, LATE])


SPRING = [["date", "winner", "loser"], ["2024-01-05", "Ann", "Bob"], ["2024-01-06", "Cy", "Bob"]]
SUMMER = [SPRING[0], ["2024-01-12", "Cy", "Ann"], ["2024-01-13", "Bob", "Ann"]]
AUTUMN = [SPRING[0], [LATE.at, LATE.winner, LATE.loser]]


@pytest.mark.parametrize("was_fed", [False, True])
@pytest.mark.parametrize(
    ("sheets", "expected"),
    [
        ({"Autumn": AUTUMN, "Summer": SUMMER, "Spring": SPRING}, "Ann>Bob Cy>Bob Cy>Ann Bob>Ann Fay>Ann"),
        ({"2024": SPRING[:2], "Summer": SUMMER}, "Ann>Bob Cy>Ann Bob>Ann"),
        ({"Summer": SUMMER}, "Cy>Ann Bob>Ann"),
        ({"Spring": SPRING}, "Ann>Bob Cy>Bob"),
    ],
)
def test_a_mirrored_workbooks_sheets_are_known_by_name(cli, stored, sheets, expected, was_fed):
    stored("nights-3/workbook")
    if was_fed:
        assert cli.json(*UPDATE)["duplicates"] == 4
    save_workbook("logs/club.xlsx", sheets)
    cli(*UPDATE), assert_rated(games(expected))


@pytest.mark.parametrize("name", ["nights-1/corrected", "nights-3/corrected"])
@pytest.mark.parametrize(("logs", "mode"), [("logs/games.csv", "mirror"), ("logs", "dataset")])
@pytest.mark.parametrize("was_fed", [False, True])
def test_a_correction_in_another_file_holds_under_a_mirror(cli, stored, name, logs, mode, was_fed):
    stored(name)
    night = "update", logs, "--out", "L"
    if was_fed:
        cli(*night), assert_rated(CORRECTED)
    cli(*night, "--set", f"log.mode={mode}"), assert_rated(CORRECTED)
    add_late(), cli(*night), assert_rated([*CORRECTED, LATE])


def test_a_correction_of_format_1_holds_in_its_position_when_the_corrected_file_grows(cli, stored):
    def lines():
        return [int(n) for matches in Folder("L").open().matches() for n in line_of(matches.arrival)]

    stored("nights-1/corrected"), add_late()
    assert cli.json("update", "logs/games.csv", "--out", "L")["corrected"] == 0
    assert_rated([*CORRECTED, LATE])
    assert lines() == [2, 3, 4, 5]
    cli(*UPDATE), assert_rated([*CORRECTED, LATE]), cli("verify", "L")


@pytest.mark.parametrize("was_fed", [False, True])
def test_a_refused_correction_waits_until_its_day_is_reopened(cli, stored, was_fed):
    stored("nights-3/refused")
    late = [LATE] if was_fed else []
    if was_fed:
        add_late(), cli(*UPDATE), assert_rated([*PLAIN, LATE])
        assert "later.csv" in Path("L/rejected.csv").read_text()
    assert cli.json("update", "--out", "L", "--set", "closed=")["corrected"] == 1
    cli(*UPDATE), assert_rated([*CORRECTED, *late])


@pytest.mark.parametrize("mode", ["", "mirror", "dataset"])
@pytest.mark.parametrize("was_fed", [False, True])
def test_format_1_is_not_doubled_where_files_never_overlap(cli, stored, mode, was_fed):
    stored("nights-1/two-files")
    expected = games("Ann>Bob Cy>Dee Bob>Ann Eve>Dee")
    if was_fed:
        cli(*UPDATE), assert_rated(expected)
    cli(*UPDATE, "--set", "log.overlap=false", "--set", f"log.mode={mode}"), assert_rated(expected)
    add_late("logs/us.csv", ""), cli(*UPDATE), assert_rated([*expected, LATE])
    cli("verify", "L")


@pytest.mark.parametrize("was_fed", [False, True])
def test_format_1_knows_the_rows_of_a_files_earlier_copies(cli, stored, was_fed):
    stored("nights-1/grown")
    if was_fed:
        cli(*UPDATE), assert_rated(PLAIN)
    path = Path("logs/games.csv")
    path.write_text(path.read_text().replace("Cy,Bob", "Bob,Cy"))
    assert "--set log.mode=mirror" in cli.error(*UPDATE)
    cli(*UPDATE, "--set", "log.mode=mirror"), assert_rated(CORRECTED)


def test_a_kalman_ladder_of_format_4_predicts_and_stops_for_its_closed_days(cli, stored):
    stored("kalman-4")
    cli("verify", "ladder")
    assert "Ann" in cli("predict", "ladder", "Ann", "Bob").stdout
    with Path("games.csv").open("a") as file:
        file.write("7,2024-03-01,Ann,Bob,1,0\n")
    update, before = ("update", "games.csv", "--out", "ladder"), published("ladder")
    said = cli.error(*update)
    assert "corrected a formula" in said and "2024-01-31" in said and "--accept settings" in said
    assert_same_ladder("ladder", before)
    cli(*update, "--accept", "settings")
    cli("run", "games.csv", "--out", "rebuilt", "--system", "kalman")
    assert_same_ladder("ladder", "rebuilt")
    cli(*update)


@pytest.mark.parametrize("closed", ["", "2024-02-29"])
def test_the_snapshots_of_format_4_gain_their_state_without_a_stop(cli, stored, closed):
    stored("format-4")
    assert "opening_rating" not in published("ladder")["2024-01-31.parquet"].column_names
    cli("update", "--out", "ladder", "--set", f"closed={closed}")
    assert "opening_rating" in published("ladder")["2024-01-31.parquet"].column_names
    cli("verify", "ladder")


def test_state_that_format_4_kept_in_place_of_a_volatility_is_not_shown(cli, stored):
    stored("kalman-4")
    assert laddermill.load("ladder").leaderboard().volatility.isna().all()
