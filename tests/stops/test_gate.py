"""What all stops share, and what a command must never replace."""

import pytest

import laddermill
from laddermill.stops.gate import KINDS, Stop, pass_gate
from stopping import GAMES, UPDATE
from support import file_contents


def test_all_stops_come_together_and_force_accepts_them(cli, write, stop, ladder):
    cli(*UPDATE, "--set", "banned=Cy")
    write("a.csv", GAMES + "2014-01-01,ann,Bob,1\n")
    night = *UPDATE, "--set", "banned=Dee", "--as-of", "2024-01-10", "--set", "checks.min_top_kept=1"
    stop("settings rewind dates names checks", *night)
    stop("settings dates", *night, "--accept", "rewind", "--accept", "names", "--accept", "checks")
    cli(*night, "--force")


@pytest.mark.parametrize("to", ["a.csv", "./logs/../a.csv", "n.csv", "L/leaderboard.parquet", "logs/b.csv"])
def test_to_never_replaces_an_input(cli, write, to):
    write("a.csv", GAMES), write("n.csv", "player,name\nAnn,A\n"), write("logs/b.csv", GAMES)
    before = file_contents(".")
    cli("run", "a.csv", "logs", "--out", "L", "--set", "names=n.csv", "--to", to, status=2)
    assert file_contents(".") == before


@pytest.mark.parametrize("kinds", [1, 2, 6, len(KINDS)])
@pytest.mark.parametrize("answers", [1, 30])
def test_no_message_is_over_twenty_lines_and_an_acceptance_covers_what_it_did_not_show(kinds, answers):
    stops = [Stop(k, f"Case {n}.", f"Mend {n % answers}.", str(n)) for k in KINDS[:kinds] for n in range(99)]
    with pytest.raises(laddermill.DataError) as raised:
        pass_gate(stops, ())
    message = str(raised.value)
    assert len(message.splitlines()) <= 20 and all(kind in message for kind in KINDS[:kinds])
    with pytest.warns(laddermill.LaddermillWarning, match="96 more"):
        marks = pass_gate(stops, KINDS)
    assert pass_gate(stops, (), marks) == marks
