"""`evaluate`, `tune` and `systems`."""

import itertools
import json
import math
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import laddermill
import reference
from support import SAMPLE, SYSTEMS, duels, long_frame, random_matches, seeds, working_with


@given(seed=seeds)
@settings(max_examples=20)
def test_scores_equal_a_plain_count_over_pairs_of_sides(seed):
    matches = random_matches(seed, leaving=0)
    day, plain, pairs = matches[30].time.date(), reference.Reference({"system": "elo"}), []
    for match in matches:
        ratings = [
            [plain.players.get((match.pool, name), plain.newcomer()).rating for name in side]
            for side in match.sides
        ]
        for a, b in itertools.combinations(range(len(ratings)), 2) if match.time.date() >= day else ():
            expected = reference.mean(reference.expectation(x - y) for x in ratings[a] for y in ratings[b])
            pairs.append(
                (
                    expected,
                    (np.sign(match.places[b] - match.places[a]) + 1) / 2,
                    1 / math.comb(len(ratings), 2),
                )
            )
        plain.play(match)
    p, s, weights = np.array(pairs).T
    right = np.where(np.isclose(p, 0.5, rtol=0, atol=1e-12), 0.5, (p > 0.5) == (s == 1))

    elo, coin = laddermill.evaluate(long_frame(matches), systems=["elo"], test_from=day).itertuples()
    assert elo.matches == coin.matches == round(weights.sum())
    assert elo.log_loss == pytest.approx(
        np.average(-s * np.log(p) - (1 - s) * np.log(1 - p), weights=weights)
    )
    assert elo.brier == pytest.approx(np.average((p - s) ** 2, weights=weights))
    assert elo.accuracy == pytest.approx(np.average(right[s != 0.5], weights=weights[s != 0.5]), abs=0.03)
    assert (coin.log_loss, coin.brier) == pytest.approx(
        (math.log(2), np.average((0.5 - s) ** 2, weights=weights))
    )


def test_a_certain_prediction_that_fails_costs_a_bounded_loss(write):
    config = {"ratings": write("r.csv", "player,rating\nA,9000\n")}
    scores = laddermill.evaluate(duels((0, "A", "B", 0)), systems=["elo"], config=config)
    assert (scores.log_loss[0], scores.accuracy[0]) == pytest.approx((-math.log(1e-6), 0))


def test_all_systems_on_the_last_fifth(cli):
    duels(*((day, "A", "B", day % 3 / 2) for day in range(50))).to_csv("log.csv")
    rows = cli.json("evaluate", "log.csv")
    assert [(row["system"], row["matches"]) for row in rows] == [
        (name, 10) for name in [*SYSTEMS, "coin flip"]
    ]
    bands = cli.json("evaluate", "log.csv", "--system", "elo", "--calibration")
    assert sum(band["matches"] for band in bands) == 10
    assert all(band["band_from"] <= band["predicted"] <= band["band_to"] for band in bands)
    assert "--test-from" in cli.error("evaluate", "log.csv", "--test-from", "2030-01-01")


@pytest.mark.parametrize("system", SYSTEMS)
def test_later_matches_and_threads_cannot_change_the_tuned_settings(tmp_path, system):
    log = pd.read_csv(SAMPLE)
    later = log.played_at >= "2025"
    other = log[:-100].copy()
    other.loc[later, ["player_a", "result", "disconnected"]] = "Someone", "0-1", None
    laddermill.tune(log, tmp_path / "a.toml", system=system, test_from="2025-01-01", trials=40)
    with working_with(laddermill.base.limits.Sizes(), threads=3):
        laddermill.tune(other, tmp_path / "b.toml", system=system, test_from="2025-01-01", trials=40)
    a, b = (tomllib.loads((tmp_path / name).read_text()) for name in ("a.toml", "b.toml"))
    assert a == b and a["system"] == system


def test_tune_finds_an_advantage_and_writes_a_file_that_run_takes(cli, write):
    chance = np.random.default_rng(2)
    rows = [
        (day / 9, *chance.choice(list("ABCDEF"), 2, replace=False), int(chance.random() < 0.7))
        for day in range(1500)
    ]
    duels(*rows).rename(columns={"played_at": "Kickoff"}).to_csv("log.csv")
    write("aliases.csv", "alias,player\nA,Ann\n")
    options = ["--system", "elo", "--column", "played_at=Kickoff", "--set", "aliases=aliases.csv"]
    before, after = cli.json("tune", "log.csv", *options, "--to", "conf/tuned.toml", "--trials", 150)
    found = tomllib.loads(Path("conf/tuned.toml").read_text())["rating"]
    assert found["advantage"] == pytest.approx(400 * math.log10(0.7 / 0.3), abs=30) and "margin" not in found
    assert after["log_loss"] < before["log_loss"]
    assert (
        cli.json("evaluate", "log.csv", "--config", "conf/tuned.toml", "--system", "elo")[0]["log_loss"]
        == after["log_loss"]
    )
    assert "Ann" in cli("run", "log.csv", "--config", "conf/tuned.toml", "--out", "out").stdout


@pytest.mark.parametrize("config", [{}, {"system": "elo"}, {"unfinished": "forfeit"}])
def test_all_systems_are_scored_on_the_same_matches(config):
    matches, plain = random_matches(4, 150, leaving=0.6), reference.Reference(config)
    plain.bombs["enabled"], rated = False, 0
    for match in matches:
        games = sum(player.games for player in plain.players.values())
        plain.play(match)
        rated += sum(player.games for player in plain.players.values()) > games
    systems = ["portal-glicko", "elo", "glicko", "hindsight"]
    scores = laddermill.evaluate(long_frame(matches), systems=systems, config=config, test_from="2020-01-01")
    assert set(scores.matches) == {rated}


LIVE = """
system = "glicko"
banned = ["Cy"]
closed = "2024-01-31"
aliases = "lists/aliases.csv"
ratings = "lists/start.csv"
rating.max_deviation = 200
seasons = {yearly = "01-01", carry = 0.5, toward = 1400}
changes = [
    {from = 2024-03-01, banned = ["Di"], rating.advantage = 9},
    {from = 2024-04-01, rating.advantage = 0},
]
"""
KEPT = {
    "banned": ["Cy"],
    "closed": "2024-01-31",
    "aliases": "lists/aliases.csv",
    "seasons": {"yearly": "01-01", "carry": 0.5},
    "changes": [{"from": "2024-03-01", "banned": ["Di"]}],
}


@pytest.fixture
def tune_live(cli, write):
    """Tunes into a settings file that exists, and gives what is then in it."""
    duels(*((day * 3, "A", "B", day % 3 / 2) for day in range(50))).to_csv("log.csv")
    write("conf/lists/aliases.csv", "alias,player\nA,Ann\n")
    write("conf/lists/start.csv", "player,rating\nB,1600\n")
    path = write("conf/live.toml", LIVE)

    def tune(*options):
        cli("tune", "log.csv", "--to", "conf/live.toml", "--trials", 15, *options)
        cli("run", "log.csv", "--config", "conf/live.toml", "--out", "out")
        return json.loads(json.dumps(tomllib.loads(path.read_text()), default=str))

    return tune


def test_tune_replaces_the_system_of_a_file_and_keeps_its_other_keys(tune_live):
    found = tune_live("--system", "elo", "--set", "banned=Ed", "--set", "timezone=Asia/Tokyo")
    assert set(found.pop("rating")) == {"k", "advantage"}
    assert found == KEPT | {"system": "elo", "timezone": "Asia/Tokyo"}


def test_dated_constants_of_the_tuned_system_join_the_files_changes(tune_live, write):
    other = write("other.toml", 'system = "elo"\nchanges = [{from = 2024-05-01, rating.k = 9, banned = []}]')
    changes = tune_live("--config", other)["changes"]
    assert changes == [*KEPT["changes"], {"from": "2024-05-01", "rating": {"k": 9}}]


@pytest.mark.parametrize(
    ("options", "tuned"),
    [(("--config", "conf/live.toml"), "rating"), (("--system", "hindsight"), "hindsight")],
)
def test_tuning_a_files_own_system_or_hindsight_changes_one_table(tune_live, options, tuned):
    found, before = tune_live(*options), json.loads(json.dumps(tomllib.loads(LIVE), default=str))
    assert "variance_per_day" in found.pop(tuned)
    assert found == {key: value for key, value in before.items() if key != tuned}


@pytest.mark.parametrize("text", ["[project]\nname = 'x'", "banned = [", "[[changes]]\nbanned = []"])
def test_tune_refuses_a_file_that_is_not_settings_before_it_reads_the_log(cli, write, text):
    path = write("other.toml", text)
    assert "not a valid settings file" in cli.error("tune", write("log.csv", "?"), "--to", path, status=2)
    assert path.read_text() == text


LAYOUTS = [
    '# Our club\nsystem = "elo"  # since 2020\n\n[rating]\nk = 20  # agreed\n# idle\n[decay]\nfactor = 0.5\n',
    'system = "elo"\nrating.k = 20  # agreed\ndecay.factor = 0.5 # slow\nrating.initial = 1000  # "low"',
    'system = "elo"\nrating = { k = 20 }  # inline\ndecay = { factor = 0.5 }\nlog.id_prefix = "#"  # sign\n',
    'pools.y.system = "elo"  # y\ndecay.factor = 0.5\n',
    "[decay]\nfactor = 0.5\n[pools.x.decay]  # x\nfactor = 0.1\n[log]\n[pools.y]\nunfinished = 'void' # y\n",
    'system = "elo"\n[[changes]]  # new year\nfrom = 2024-03-01\nrating.k = 9  # calmer\n'
    'banned = [\n  "Cy",  # cheated\n]\n[decay]  # idle\nfactor = 0.5\n',
]


@pytest.mark.parametrize("text", LAYOUTS)
@pytest.mark.parametrize("options", [[], ["--system", "glicko"], ["--system", "elo", "--pool", "x"]])
def test_tune_keeps_the_comments_of_the_file_beside_it(cli, write, text, options):
    duels(*((day * 3, "A", "B", day % 3 / 2) for day in range(50))).assign(pool="x").to_csv("log.csv")
    path = write("laddermill.toml", text)
    for _ in range(2):
        _, tuned = cli.json("tune", "log.csv", "--to", path, "--trials", 15, *options)
    after = path.read_text()
    assert set(re.findall("# .*", after)[1:]) == set(re.findall("# .*", text))
    assert all(line in after for line in text.splitlines() if "factor" in line)
    assert tomllib.loads(after)["decay"] == {"factor": 0.5}
    (again, _) = cli.json("evaluate", "log.csv", "--system", tuned["system"].split(",")[0])
    assert again["log_loss"] == tuned["log_loss"]


def test_evaluate_tune_and_annotate_use_the_settings_beside_them(cli, write):
    log = duels(*((day * 3, "A", "B", day % 3 / 2) for day in range(50)))
    log.rename(columns={"player_a": "first"}).to_csv("log.csv")
    write("laddermill.toml", 'system = "elo"\nrating.initial = 1000\nlog.columns.player_a = "first"')
    for words in (["evaluate"], ["tune", "--to", "t.toml", "--trials", 15], ["annotate"]):
        assert "Using the settings in laddermill.toml" in cli(*words, "log.csv").stderr
        assert "player_a" in cli.error(*words, "log.csv", "--no-config")
    assert cli.json("annotate", "log.csv")[0]["rating_a_before"] == 1000


def test_systems_lists_settings_and_defaults(cli):
    shown = cli("systems").stdout
    assert all(f"{name}:" in shown for name in SYSTEMS) and "rating.tau = 0.75" in shown
