"""What is written in a form that the manual lists is read back as it was."""

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import laddermill

pytestmark = pytest.mark.fuzz

games = st.tuples(st.integers(0, 30), st.integers(0, 30)).filter(lambda pair: pair[0] != pair[1])


@given(
    sets=st.lists(games, min_size=1, max_size=5),
    dash=st.sampled_from(["-", "–", ":", " - "]),
    gap=st.sampled_from([" ", ", ", "(5) "]),
)
@example(sets=[(6, 4), (2, 6), (6, 4)], dash="-", gap=" ")
def test_a_scoreline_gives_its_totals_and_the_winner_of_most_sets(tmp_path_factory, sets, dash, gap):
    score = gap.join(f"{a}{dash}{b}" for a, b in sets)
    log = pd.DataFrame([{"date": "2024-01-05", "player_a": "Ann", "player_b": "Bob", "score": score}])
    ladder = tmp_path_factory.mktemp("sets")
    laddermill.run(log, ladder)
    # A win with equal totals is exported with a row for each player.
    scores = laddermill.export(ladder).filter(["score_a", "score_b", "score"]).to_numpy().ravel()
    assert list(scores) == list(map(sum, zip(*sets, strict=True)))
    lead = sum(1 if a > b else -1 for a, b in sets)
    ann = laddermill.load(ladder).leaderboard(min_games=0).set_index("player").loc["Ann"]
    assert (ann.wins, ann.draws, ann.losses) == (lead > 0, lead == 0, lead < 0)


@given(name=st.text('ab é李"\\[]{};%', max_size=20), ending=st.sampled_from(["\n", "\r\n"]))
@settings(max_examples=15)
def test_a_name_in_pgn_is_read_back(tmp_path_factory, name, ending):
    name = f"A{' '.join(name.split())}z"
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    lines = '[Date "2024.01.05"]', f'[White "{escaped}"]', '[Black "Bob"]', '[Result "1-0"]', "", "1. e4 1-0"
    path = tmp_path_factory.mktemp("pgn") / "log.pgn"
    path.write_bytes(ending.join(lines).encode())
    ladder = laddermill.rate(path, config={"log": {"ignore_case": False}})
    assert list(ladder.leaderboard(min_games=0).player) == [name, "Bob"]
