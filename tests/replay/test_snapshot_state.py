"""A ladder that starts from a snapshot goes on as the original does."""

import datetime as dt
import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import laddermill
from laddermill.rating.plugins import PLUGINS
from support import assert_same_ladder, file_contents, published

SNAPSHOT, CUT = "whole/snapshots/2023-08-31.parquet", dt.datetime(2023, 9, 1)
IDLE = {"decay": {"enabled": True, "period_days": 10}, "seasons": {"yearly": "07-01", "carry": 0.7}}
FORM = {"form_deviation": 60, "form_days": 30, "rust": 40, "steady": True, "newcomer_pull": 0.3}
STAT = {"log": {"columns": {"stat_a": "kills_a", "stat_b": "kills_b"}}}
LINKS = {"pools": {"overall": {"includes": "*"}}}
OPENING = [f"opening_{name}" for name in ("rating", "deviation", "volatility", "peak", "games")]
PERIOD = [*OPENING, "period_information", "period_surprise"]
TERMS = ["form", "form_variance", "drift_taken"]
# The settings, and the further columns that they bring.
CASES = {
    "plain": ({"system": "elo"}, []),
    "unit": ({"system": "kalman"}, []),
    "stat": ({"system": "kalman", "rating": {"unit": 90}} | STAT, []),
    "form": ({"system": "kalman", "rating": FORM} | IDLE, TERMS),
    "links": ({"system": "kalman"} | LINKS | IDLE, []),
    "all": ({"system": "kalman", "rating": FORM} | LINKS | IDLE | STAT, TERMS),
    "memory": ({"system": "streaks"} | IDLE, ["memory"]),
    "period": ({"system": "glicko2", "rating": {"period": "quarter"}} | IDLE, PERIOD),
}


@pytest.fixture(autouse=True)
def formulas(cli):
    @laddermill.system("streaks")
    def streaks(me, them, match, settings):
        me.memory = me.memory + 1 if match.score == 1 else 0
        return me.rating + 20 * (match.score - 0.5) + me.memory

    @laddermill.system("forgetful")
    def forgetful(me, them, match, settings):
        return me.rating + match.score

    yield
    del PLUGINS["streaks"], PLUGINS["forgetful"]


def write_logs(seed=0):
    """Players come and go, so that some are long idle at the cut, and some are new after it."""
    chance, rows = random.Random(seed), []
    for number in range(150):
        a, b = chance.sample([0, 1, *range(2 + number // 25, 7 + number // 25)], 2)
        rows.append(
            {
                "played_at": dt.datetime(2023, 1, 1) + dt.timedelta(hours=59 * number),
                "pool": chance.choice(["clay", "grass"]),
                "player_a": f"player {a}",
                "player_b": f"player {b}",
                **{f"{name}_{side}": chance.randint(0, 4) for name in ("score", "kills") for side in "ab"},
            }
        )
    log = pd.DataFrame(rows)
    log.to_csv("all.csv", index=False)
    log[log.played_at >= CUT].to_csv("later.csv", index=False)
    return log


def assert_goes_on(config, ratings=SNAPSHOT):
    laddermill.run("later.csv", "resumed", config=config | {"ratings": ratings})
    whole = published("whole")
    for name, table in published("resumed").items():
        found, expected = (
            each.to_pandas().set_index(["pool", "player"]).sort_index().drop(columns="rank")
            for each in (table, whole[name])
        )
        pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_a_ladder_from_a_snapshot_equals_the_full_replay(case, seed):
    config, further = CASES[case]
    write_logs(seed)
    laddermill.run("all.csv", "whole", config=config)
    usual = pq.read_schema("whole/leaderboard.parquet").names
    assert usual[-1] == "last_played" and pq.read_schema(SNAPSHOT).names == usual + further
    assert list(laddermill.load("whole").snapshots()) == usual + further
    assert_goes_on(config)
    fixtures = pd.DataFrame({"player_a": ["player 0"], "player_b": "player 1", "pool": "clay"})
    fixtures.to_csv("fixtures.csv", index=False)
    found, expected = (
        laddermill.load(name).predict_fixtures("fixtures.csv") for name in ("resumed", "whole")
    )
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("case", ["all", "period"])
def test_an_idle_clock_that_a_set_rating_has_moved_goes_on(write, case):
    config, further = CASES[case]
    write_logs()
    rows = "player 2,clay,90,2023-07-20\nplayer 3,grass,70,2023-08-11\nplayer 99,clay,50,2023-06-02\n"
    write("fines.csv", "player,pool,change,at\n" + rows)
    laddermill.run("all.csv", "whole", config=config | {"ratings": "fines.csv"}, accept="names")
    assert pq.read_schema(SNAPSHOT).names[-len(further) - 1 :] == [*further, "idle_since"]
    assert_goes_on(config)


def test_updates_equal_a_rebuild_and_forget_leaves_no_trace(cli):
    config, log = CASES["all"][0], write_logs()
    laddermill.run("all.csv", "whole", config=config)
    assert_goes_on(config)
    later = log[log.played_at >= CUT]
    for night in (later[20:], later[:10], later[10:20]):
        laddermill.update(night, "nightly", config=config | {"ratings": SNAPSHOT})
    assert_same_ladder("nightly", "resumed")
    cli("diff", SNAPSHOT, "nightly/snapshots/2023-09-30.parquet")
    cli("forget", "nightly", "player 3", "--yes")
    cli("verify", "nightly")
    assert not any(b"player 3" in data for data in file_contents("nightly").values())


def test_an_edited_rating_counts():
    config = CASES["all"][0]
    write_logs()
    laddermill.run("all.csv", "whole", config=config)
    table = pq.read_table(SNAPSHOT)
    ratings = [rating + 10 * (row % 3) for row, rating in enumerate(table["rating"].to_pylist())]
    table = table.set_column(4, "rating", pa.array(ratings))
    metadata = pq.read_metadata(SNAPSHOT).metadata
    assert set(json.loads(metadata[b"laddermill.pools"])) == {"clay", "grass", "overall"}
    pq.write_table(table.replace_schema_metadata(metadata), "edited.parquet")
    laddermill.run("later.csv", "resumed", config=config | {"ratings": "edited.parquet"})
    found = published("resumed")["2023-08-31.parquet"]
    found, expected = (
        each.sort_by([("pool", "ascending"), ("player", "ascending")]) for each in (found, table)
    )
    assert found["rating"].to_pylist() == pytest.approx(expected["rating"].to_pylist(), abs=1e-9)


@pytest.mark.parametrize(
    ("config", "lacking"),
    [
        (CASES["unit"][0], "margins"),
        (CASES["stat"][0], "stats"),
        (CASES["form"][0], "form_variance"),
        (CASES["memory"][0], "memory"),
        (CASES["period"][0], "opening_rating"),
        ({"system": "glicko2", "rating": {"period": "month"}}, None),
        ({"system": "kalman", "rating": {"unit": 90}}, None),
        ({"system": "forgetful"}, None),
        ({"system": "elo"}, None),
    ],
)
def test_a_snapshot_that_lacks_needed_state_stops_once(config, lacking):
    write_logs()
    laddermill.run("all.csv", "whole", config=config)
    bare = pd.read_parquet(SNAPSHOT).loc[:, :"last_played"]
    bare[["player", "pool", "rating", "as_of"]].assign(form="WWD").to_csv("other.csv", index=False)
    laddermill.run("later.csv", "other", config=config | {"ratings": "other.csv"})
    bare.to_csv("bare.csv", index=False)
    config = config | {"ratings": "bare.csv"}
    if lacking:
        with pytest.raises(laddermill.DataError, match=f"(?s){lacking}.*--accept settings"):
            laddermill.run("later.csv", "resumed", config=config)
    laddermill.run("later.csv", "resumed", config=config, accept="settings" if lacking else ())
    bare.assign(rating=bare.rating + 1).to_csv("bare.csv", index=False)
    laddermill.update("later.csv", "resumed")


def test_damaged_metadata_is_an_error():
    write_logs()
    laddermill.run("all.csv", "whole", system="elo")
    pq.write_table(pq.read_table(SNAPSHOT).replace_schema_metadata({"laddermill.pools": "["}), "copy.parquet")
    with pytest.raises(laddermill.DataError, match=r"copy\.parquet has damaged metadata"):
        laddermill.run("later.csv", "resumed", config={"system": "elo", "ratings": "copy.parquet"})
