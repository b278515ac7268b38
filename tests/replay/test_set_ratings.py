"""Starting ratings, and ratings that are set on a date."""

import pytest

import laddermill
from support import HEADER, duels

LOG = HEADER + "2024-01-05,Ann,Bob,1\n2024-04-02,Ann,Cy,0.5\n"


def test_a_starting_rating_waits_for_the_first_match(write):
    ratings = write("r.csv", "player,pool,rating,deviation\nA,,7000,50\nA,y,6000,\nGhost,,9000,\n")
    log = duels((0, "B", "C", 1), (400, "A", "B", 1), (400, "A", "B", 1)).assign(pool=["x", "x", "y"])
    ladder = laddermill.rate(log, config={"ratings": ratings})
    assert ladder.history("A")[["rating_before", "deviation_before"]].to_numpy().tolist() == [
        [7000, 50],
        [6000, 150],
    ]
    assert set(ladder.leaderboard("2024-06-01", min_games=0).player) == {"B", "C"}


def test_a_dated_rating_comes_before_the_matches_of_its_time_and_blanks_keep_values(write):
    ratings = write("r.csv", "player,rating,games,at\nA,2000,,2024-01-03\nB,,40,2024-01-02\n")
    ladder = laddermill.rate(
        duels((0, "A", "B", 1), (2, "A", "B", 1)).assign(order=-5),
        config={"system": "elo", "ratings": ratings},
    )
    history = ladder.history("A")
    assert list(zip(history.event, history.rating_before, strict=True)) == [
        ("rated", 1500),
        ("set", 1516),
        ("rated", 2000),
    ]
    assert list(ladder.history("B").rating_before) == [1500, 1484, 1484]
    assert list(ladder.leaderboard().games) == [2, 41]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("player,rating\nA,10001\n", ["line 2", "10001", "scale"]),
        ("player,rating,deviation\nA,1,151\n", ["line 2", "deviation"]),
        ("player,rating,deviation\nA,1,0\n", ["line 2", "deviation"]),
        ("player,rating\nA,high\n", ["line 2", "high"]),
        ("player,rating\nA,1\nA,2\n", ["line 3", "another starting rating"]),
        ("player,rating,at\nA,1,01/02/2024\n", ["day_first"]),
        ("player,elo\nA,1\n", ["rating", "elo"]),
    ],
)
def test_a_bad_ratings_file(write, content, words):
    with pytest.raises(laddermill.DataError) as error:
        laddermill.rate(duels((0, "A", "B", 1)), config={"ratings": write("r.csv", content)})
    assert all(word in str(error.value) for word in words)
