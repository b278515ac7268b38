"""kalman's terms where dated rules, set ratings and new pools meet."""

import datetime as dt
import warnings

import pandas as pd
import pytest

import laddermill
from support import assert_same_ladder

LINKED = {"system": "kalman", "pools": {"overall": {"includes": "*"}}}


def season(days=120):
    """A duel a day. Cy comes in for the last month."""
    return pd.DataFrame(
        {
            "match_id": range(days),
            "date": pd.date_range("2024-01-01", periods=days),
            "winner": ["Ann" if day < days - 30 else "Cy" for day in range(days)],
            "loser": "Bob",
            "pool": "duel",
        }
    )


@pytest.fixture
def early_offset(write):
    return LINKED | {"ratings": str(write("r.csv", "player,pool,change,at\nCy,duel,30,2024-02-01\n"))}


def test_an_update_keeps_the_level_under_an_offset_that_was_set_before_any_match(early_offset, tmp_path):
    changes = [{"from": dt.date(2024, 4, 20), "rating": {"noise": 250}}]
    config = early_offset | {"rating": {"growth": 400, "steady": True}, "changes": changes}
    laddermill.run(season(), out=tmp_path / "rebuilt", config=config)
    laddermill.run(season()[:70], out=tmp_path / "updated", config=config)
    laddermill.update(season()[70:], out=tmp_path / "updated")
    assert_same_ladder(tmp_path / "updated", tmp_path / "rebuilt")


def test_steady_changes_no_prediction_for_such_an_offset(early_offset):
    loose, steady = (
        laddermill.annotate(season(), config=early_offset | {"rating": {"growth": 400, "steady": is_steady}})
        for is_steady in (False, True)
    )
    assert steady.expected.to_numpy() == pytest.approx(loose.expected.to_numpy())


def test_a_form_that_is_switched_off_fades_as_a_tiny_one_does():
    def ratings(deviation):
        changes = [{"from": dt.date(2024, 2, 1), "rating": {"form_deviation": deviation}}]
        config = {"system": "kalman", "rating": {"form_deviation": 80}, "changes": changes}
        return laddermill.rate(season(), config=config).leaderboard().rating.to_numpy()

    assert ratings(0) == pytest.approx(ratings(1e-6))


def test_a_known_player_is_no_newcomer_in_a_new_linked_pool():
    fixtures = pd.DataFrame({"date": ["2024-06-01"], "player_a": "Ann", "player_b": "Zoe", "pool": "siege"})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        laddermill.rate(season(), config=LINKED).predict_fixtures(fixtures)
    (message,) = (str(warning.message) for warning in caught)
    assert "Zoe" in message and "Ann" not in message
