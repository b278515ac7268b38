"""Display names in settings and side files stand for the account that had them when they were first seen."""

import pytest

import laddermill
from support import HEADER, file_contents, tallies

LOG = HEADER + "2024-01-05,11,22,1\n2024-01-06,33,22,1\n2024-01-07,44,22,1\n"
NAMES = "player,name\n11,Ann\n22,Bob\n33,Cy\n44,Dee\n"
# Ann has a new name, and Cy has taken her old one.
RENAMED = "player,name\n11,Zed\n22,Bob\n33,Ann\n44,Dee\n"
BASE = 'names = "n.csv"\nsystem = "elo"\nrating.k = 0\n'
RUN, UPDATE = (command + " a.csv --out L --config s.toml" for command in ("run", "update"))


@pytest.fixture
def night(cli, write):
    write("a.csv", LOG), write("n.csv", NAMES), write("s.toml", BASE)
    return lambda *options, command=UPDATE, status=0: cli(*command.split(), *options, status=status)


def ratings():
    return laddermill.load("L").leaderboard().set_index("player").rating.to_dict()


@pytest.mark.parametrize(
    "setting",
    [
        'banned = ["Ann"]',
        'leaderboard.hidden = ["Ann"]',
        'pools.default.leaderboard.hidden = ["Ann"]',
        'changes = [{ from = "2024-01-01", banned = ["Ann"] }]',
    ],
)
def test_a_rename_lifts_no_ban_and_passes_none_on(night, write, setting):
    write("s.toml", BASE + setting)
    night()
    write("n.csv", RENAMED)
    for command in UPDATE, "update --out L", RUN, UPDATE:
        night(command=command)
        assert set(ratings()) == {"22", "33", "44"}


def test_amending_a_list_means_whoever_has_the_name_now_or_else_had_it(night, write):
    night("--set", "banned+=Ann", "--set", "banned+=Dee")
    write("n.csv", RENAMED.replace("Dee", "Deirdre"))
    night("--set", "banned+=Ann")
    assert set(ratings()) == set()
    night("--set", "banned-=Zed", "--set", "banned-=Dee")
    assert set(ratings()) == {"11", "22", "44"}


def test_rows_of_ratings_stay_with_their_account_and_new_ones_go_to_the_new_bearer(night, write):
    write("s.toml", BASE + 'ratings = "r.csv"')
    rows = "player,rating,change,at\nAnn,1700,,\nAnn,,-100,2024-01-06\n"
    write("r.csv", rows), night()
    write("n.csv", RENAMED), write("r.csv", rows + "Ann,,-30,2024-01-07\n")
    for command in UPDATE, UPDATE, RUN:
        night(command=command)
        assert ratings() == {"11": 1600, "22": 1500, "33": 1470, "44": 1500}


def test_aliases_take_display_names(night, write):
    write("s.toml", BASE + 'aliases = "al.csv"'), write("al.csv", "alias,player\nDee,Ann\n")
    night(), write("n.csv", RENAMED), night()
    assert tallies("L") == {"11": (2, 0, 0), "22": (0, 0, 3), "33": (1, 0, 0)}


def test_an_id_beats_a_display_name_also_if_it_is_only_in_the_logs(night, write):
    write("a.csv", LOG + "2024-01-08,Ann,22,1\n")
    night("--set", "banned=Ann")
    assert set(ratings()) == {"11", "22", "33", "44"}


@pytest.mark.parametrize(
    ("setting", "where"), [("banned+=Ann", "banned"), ("ratings=r.csv", "r.csv, line 2")]
)
def test_a_shared_name_stops_unless_it_was_resolved_before(night, write, setting, where):
    write("r.csv", "player,rating\nAnn,1700\n"), write("n.csv", NAMES + "55,Ann\n")
    message = night("--set", setting, status=1).stderr
    assert f'{where}: "Ann" is the name of the players "11", "55"' in message and "--accept names" in message
    write("n.csv", NAMES), night("--set", setting)
    before = ratings()
    write("n.csv", NAMES + "55,Ann\n"), night()
    assert ratings() == before and before.get("11") != 1500


def test_a_name_that_nobody_has_waits_for_a_newcomer_and_not_for_a_rename(night, write):
    write("s.toml", BASE + 'banned = ["Zed"]')
    night("--set", "banned+=Mallory")
    write("n.csv", RENAMED + "55,Mallory\n"), write("a.csv", LOG + "2024-01-08,55,22,1\n")
    for _ in range(2):
        night()
        assert set(ratings()) == {"11", "22", "33", "44"}


def test_a_forgotten_players_display_name_goes_on_working_and_is_not_stored(cli, night, write):
    write("n.csv", NAMES.replace("Ann", "Quuxy")), write("r.csv", "player,rating\nQuuxy,1700\n")
    write("s.toml", BASE + 'ratings = "r.csv"\nleaderboard.hidden = ["Quuxy"]')
    night()
    (pseudonym,) = laddermill.forget("L", "Quuxy").values()
    night(), cli("verify", "L")
    assert not any(b"Quuxy" in data for data in file_contents("L").values())
    assert set(ratings()) == {"22", "33", "44"}
    assert laddermill.load("L").history(pseudonym).rating_before.tolist() == [1700]


def has_trace(name):
    return any(name.encode() in data for data in file_contents("L").values())


def test_forget_erases_a_display_name_that_was_stored_before_its_account_came(cli, night, write):
    write("s.toml", BASE + 'ratings = "r.csv"\nbanned = ["Quuxy"]')
    write("r.csv", "player,rating\nQuuxy,1700\n")
    night("--set", "leaderboard.hidden+=Quuxy")
    write("n.csv", NAMES + "55,Quuxy\n"), write("a.csv", LOG + "2024-01-08,55,22,1\n"), night()
    assert has_trace("Quuxy") and list(laddermill.forget("L", "Quuxy")) == ["55"]
    for command in UPDATE, RUN:
        assert not has_trace("Quuxy")
        night(command=command), cli("verify", "L")
        assert tallies("L")["22"] == (0, 0, 3) and len(ratings()) == 4


def test_a_display_name_that_is_given_after_forget_means_the_pseudonym(night, write):
    write("n.csv", NAMES.replace("Ann", "Quuxy")), night()
    laddermill.forget("L", "Quuxy")
    night("--set", "banned+=Quuxy")
    assert set(ratings()) == {"22", "33", "44"} and not has_trace("Quuxy")


def test_forget_leaves_a_display_name_to_its_other_bearer(night, write):
    write("n.csv", NAMES.replace("Cy", "Ann")), night("--set", "leaderboard.hidden=Ann", "--accept", "names")
    (pseudonym,) = laddermill.forget("L", "11").values()
    night("--set", "banned+=Ann")
    assert set(ratings()) == {pseudonym, "22", "44"}
