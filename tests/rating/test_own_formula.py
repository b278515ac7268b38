"""A user's own formula. Each distinct one that is replayed costs a compile, so there are few."""

import importlib
import math
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean
from types import SimpleNamespace

import pytest

import laddermill
from laddermill import load_plugin
from laddermill.rating.plugins import PLUGINS, load_from_environment
from support import HEADER, ROOT, assert_same_ladder, file_contents, frame_of, python, random_matches

HOUSE = (ROOT / "data/house.py").read_text()
EVERY_FIELD = """
import math
import laddermill

BONUS = 5

def bonus(streak):
    return BONUS if streak >= 2 else 0

@laddermill.system("house", initial=1200.0, k=24.0, search={"k": (8, 64)})
def house(me, them, match, settings):
    if match.weight == 13:
        return math.nan
    expected = 1 / (1 + 10 ** ((them.rating - me.side_rating - 30 * me.home) / 400))
    me.memory = me.memory + 1 if match.score == 1 else 0
    own = me.games / 7 + (me.peak_rating - me.rating) / 11 - me.idle_days / 130 + me.side_size / 3
    others = them.games / 17 + them.size / 19 + (0 if math.isnan(match.margin) else match.margin)
    return me.rating + match.weight * settings.k * (match.score - expected) + bonus(me.memory) + own - others
"""
GAMES = HEADER + "2024-01-01,Ann,Bob,1\n2024-01-02,Ann,Cy,1\n2024-03-01,Cy,Bob,0\n"
RUN = "run", "games.csv", "--out", "out", "--system", "house", "--plugin", "house.py"


@pytest.fixture(autouse=True)
def files(cli, write):
    write("house.py", EVERY_FIELD), write("games.csv", GAMES)
    yield
    PLUGINS.clear()
    load_from_environment.cache_clear()


def plainly(formula, matches, decay):
    players = defaultdict(lambda: SimpleNamespace(rating=1200, peak_rating=1200, games=0, memory=0, at=None))
    for match in matches:
        seats = [(side, players[match.pool, name]) for side, team in enumerate(match.sides) for name in team]
        for _, me in seats:
            me.idle_days = (match.time - (me.at or match.time)).total_seconds() / 86400
            me.rating -= max(me.rating - 1200, 0) * (1 - decay ** (me.idle_days // 30))
        for side, me in seats:
            team, others = ([p for s, p in seats if (s == side) == is_own] for is_own in (True, False))
            me.side_rating, me.side_size = mean(p.rating for p in team), len(team)
            me.home = int(match.home and side == 0)
            them = SimpleNamespace(
                rating=mean(p.rating for p in others), games=mean(p.games for p in others), size=len(others)
            )
            gaps = [match.places[s] - match.places[side] for s, _ in seats if s != side]
            game = SimpleNamespace(
                score=mean((gap > 0) + (gap == 0) / 2 for gap in gaps),
                margin=match.scores[side] - match.scores[1 - side] if len(match.sides) == 2 else math.nan,
                weight=1 + int(match.id[1:]) % 3,
            )
            me.new = formula(me, them, game, SimpleNamespace(k=30))
        for _, me in seats:
            me.rating, me.peak_rating = me.new, max(me.peak_rating, me.new)
            me.games, me.at = me.games + 1, match.time
    return {key: me.rating for key, me in players.items()}


@pytest.mark.parametrize(
    ("source", "wide"),
    [(HOUSE, True), (EVERY_FIELD, True), (EVERY_FIELD, False)],
    ids=["house", "duels", "teams"],
)
def test_it_equals_a_plain_loop(write, source, wide):
    load_plugin(write("house.py", source))
    matches = random_matches(5, 80, wide, leaving=0, ties_in_time=False)
    log = frame_of(matches, wide).assign(weight=lambda log: 1 + log.match_id.str[1:].astype(int) % 3)
    config = {"system": "house", "rating": {"k": 30}, "decay": {"enabled": True, "factor": 0.5}}
    config["log"] = {"columns": {"weight": "weight"}}
    laddermill.run(log, "whole", config=config)
    found = laddermill.load("whole").history().groupby(["pool", "player"]).rating_after.last().to_dict()
    assert found == pytest.approx(plainly(PLUGINS["house"].formula, matches, 0.5), abs=1e-9)
    for part in (log[log.played_at < matches[50].time], log):
        laddermill.update(part, "nightly", config=config)
    assert_same_ladder("nightly", "whole")


def test_the_other_commands_work_with_it(cli):
    frame_of(random_matches(5, 200, wide=True), wide=True).to_csv("games.csv", index=False)
    cli(*RUN)
    assert cli.json("evaluate", "games.csv", "--system", "house")[0]["system"] == "house"
    cli("tune", "games.csv", "--system", "house", "--trials", 10, "--to", "tuned.toml")
    assert 'system = "house"' in Path("tuned.toml").read_text()
    cli("report", "out", "--to", "page.html")
    cli("diff", "out", "2024-06-30", "2024-12-31")
    cli("verify", "out")


def test_it_is_loaded_from_the_environment_or_by_import(cli, monkeypatch):
    assert "--plugin" in cli.error(*RUN[:-2], status=2)
    with monkeypatch.context() as patch:
        patch.setenv("LADDERMILL_PLUGINS", "house.py")
        load_from_environment.cache_clear()
        cli(*RUN[:-2])
    digest = PLUGINS.pop("house").digest
    monkeypatch.syspath_prepend(Path.cwd())
    importlib.import_module("house")
    assert PLUGINS["house"].digest == digest
    del sys.modules["house"]


def test_a_new_process_does_not_compile_it_again(cli):
    cli(*RUN)
    code = """
import laddermill
from laddermill.rating.loop import _replay
laddermill.rate("games.csv", system="house").leaderboard()
print(len(_replay.stats.cache_hits), len(_replay.stats.cache_misses))
"""
    assert python(code, env=os.environ | {"LADDERMILL_PLUGINS": "house.py"}).split() == ["1", "0"]


def test_without_it_only_what_needs_no_replay_works(cli):
    cli(*RUN)
    expected, before = cli.json("leaderboard", "out"), file_contents("out")
    PLUGINS.clear()
    assert cli.json("leaderboard", "out") == expected
    cli("info", "out"), cli("export", "out", "--to", "export.csv")
    for arguments in (("update", "--out", "out"), ("history", "out", "Ann"), ("verify", "out")):
        PLUGINS.clear()
        assert "--plugin" in cli.error(*arguments, status=2)
    assert file_contents("out") == before


def test_a_changed_one_is_replayed_unless_closed_days_would_change(cli, write):
    cli(*RUN), cli(*RUN, "--out", "closed", "--set", "closed=2024-01-31")
    write("house.py", HOUSE)
    assert "has changed" in cli("update", "--out", "out", "--plugin", "house.py").stderr
    assert [row["rating"] for row in cli.json("leaderboard", "out")] == [1224, 1200, 1176]
    assert "closed" in cli.error("update", "--out", "closed", "--plugin", "house.py", status=1)


def digest(path):
    load_plugin(path)
    return PLUGINS["house"].digest


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("BONUS = 5", "BONUS = 6", False),
        ("streak >= 2", "streak >= 3", False),
        ("    expected =", "    # As in chess.\n\n    expected  =", True),
    ],
)
def test_helpers_and_constants_count_as_the_formula_and_comments_do_not(write, old, new, is_same):
    assert (digest("house.py") == digest(write("house.py", EVERY_FIELD.replace(old, new)))) == is_same


@pytest.mark.parametrize(
    ("definition", "use"),
    [
        ("import enum\nclass K(enum.IntEnum):\n    LOW = NUMBER", "K.LOW"),
        ("import types\nk = types.ModuleType('k')\nk.of = types.ModuleType('of')\nk.of.n = NUMBER", "k.of.n"),
        ("import functools\n@functools.wraps(bonus)\ndef more(n):\n    return NUMBER", "more(1)"),
    ],
)
def test_a_constant_counts_wherever_it_is_kept(write, definition, use):
    source = EVERY_FIELD.replace("+ own", f"+ {use}") + definition
    assert len({digest(write("house.py", source.replace("NUMBER", n))) for n in "12"}) == 2


def test_the_digest_is_of_the_code_that_was_loaded(write):
    expected = digest("house.py")
    load_plugin("house.py")
    write("house.py", EVERY_FIELD.replace("streak >= 2", "streak >= 20"))
    assert PLUGINS["house"].digest == expected


def test_a_helper_is_not_used_with_the_constant_that_it_was_compiled_with():
    digest("house.py")
    cells = vars(sys.modules["laddermill_plugin_house"])
    cells["BONUS"] = 6
    exec(EVERY_FIELD[EVERY_FIELD.index("@laddermill") :], cells)
    with pytest.raises(laddermill.UsageError, match=r"bonus\(\) uses has changed"):
        laddermill.rate("games.csv", system="house")


def test_nan_names_the_match_and_stores_nothing(cli, write):
    write("games.csv", "played_at,winner,loser,weight\n2024-01-01,Ann,Bob,1\n2024-01-02,Ann,Bob,13\n")
    assert "games.csv, line 3" in cli.error(*RUN, "--column", "weight=weight")
    assert not Path("out/leaderboard.parquet").exists()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return me.rating + 'five'", 'line 4: "+" cannot be used with a number and text'),
        ("return me.elo", 'line 4: there is no "elo"'),
        ("return nowhere", 'line 4: there is no "nowhere"'),
        ("return half(them)\ndef half(n):\n    return n / 2", 'line 6: "/" cannot be used with them and a'),
        ("return (", "line 4: SyntaxError"),
        ("me.memory = 1", "has to return a number"),
    ],
)
def test_a_broken_one_gets_its_line(cli, write, body, words):
    head = "import laddermill\n@laddermill.system('house')\ndef house(me, them, match, settings):\n"
    write("house.py", f"{head}    {body}\n")
    assert words in cli.error(*RUN, status=2)
    assert not Path("out/leaderboard.parquet").exists()


def test_it_crosses_a_cluster(cli):
    distributed = pytest.importorskip("distributed")
    frame_of(random_matches(5, 60), wide=False).to_csv("games.csv", index=False)
    cli(*RUN)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        cli(*RUN, "--out", "far", "--scheduler", cluster.scheduler_address)
    assert_same_ladder("far", "out")
