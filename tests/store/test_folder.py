"""Which folders a new ladder may be built in."""

from stopping import GAMES, RECORD, RUN
from support import tallies


def test_what_a_killed_dry_run_left_does_not_keep_a_ladder_out(cli, write):
    write("a.csv", GAMES), write("L/.laddermill-0123abcd/segment.arrow", "half")
    notes = write("L/notes.txt", "mine")
    assert 'other things: "notes.txt".' in cli.error(*RUN, status=2)
    notes.unlink()
    cli(*RUN)
    assert tallies("L") == RECORD
