"""House rules, limits, idle growth, handicaps, shares and `teammates_loss`, against the plain reference."""

import random
from dataclasses import replace

import pytest

import laddermill
import reference
from support import SYSTEMS, board, duels, frame_of, random_matches

K_RULES = [
    {"games_below": 4, "k": 60},
    {"rating_below": 1490.5, "games_below": 12, "k": 45},
    {"peak_below": 1545.5, "k": 20},
]
HOUSE_RULES = {
    "k_rules": K_RULES,
    "max_gap": 30,
    "divisor": 250,
    "max_change": 14,
    "min_change": 11,
    "round": "nearest",
    "floor": 1470,
    "ceiling": 1550,
    "teams": "mean",
}
LIMITS = {"min_deviation": 200, "max_change": 90, "floor": 1400}
ALL_ON = {
    "portal-glicko": {"min_deviation": 135},
    "ron-elo": {},
    "elo": HOUSE_RULES | {"margin": True},
    "glicko": LIMITS,
    "glicko2": LIMITS,
    "openskill": {"variance_per_day": 0.02},
    "trueskill": {"variance_per_day": 0.02},
    "kalman": {"unit": 120, "newcomer_pull": 0.7},
}
WITH_ADVANTAGE = ("elo", "glicko", "glicko2", "kalman")
LICHESS = {"max_deviation": 500, "min_deviation": 45, "volatility": 0.09, "floor": 400, "max_change": 700}


def compare(config, seed, wide, *, has_terms=False, later=None):
    """Each row of history. `has_terms` adds handicaps or shares, and `later` holds from halfway on."""
    system, by_period = config["system"], "period" in config["rating"]
    chance = random.Random(seed)
    matches = random_matches(seed, 70, wide, leaving=0 if by_period else 0.25, pools=["x"])
    matches = [replace(match, weight=chance.choice([1, 1, 1, 0, 0.5, 2])) for match in matches]
    log, columns = frame_of(matches, wide), {"weight": "w", "home": ""}
    log["w"] = log.match_id.map({match.id: match.weight for match in matches})
    handicaps, shares = {}, {}
    if has_terms and wide:
        handicaps = {match.id: chance.choice([0, 2, -3.5]) for match in matches}
        log["stones"], columns["handicap"] = log.match_id.map(handicaps), "stones"
    elif has_terms:
        # The `trueskill` package takes a share of 0 as 0.0001.
        choices = [1, 0.8, 0.3] + [0] * (system != "trueskill")
        for match in matches:
            shares[match.id] = {
                name: chance.choice(choices if index else [1, 0.6])
                for side in match.sides
                for index, name in enumerate(side)
            }
        log["part"] = [shares[match][name] for match, name in zip(log.match_id, log.player, strict=True)]
        columns["share"] = "part"
    day = matches[35].time.date()
    changes = {"changes": [{"from": str(day), "rating": later}]} if later else {}
    history = laddermill.rate(log, config=config | changes | {"log": {"columns": columns}}).history()
    rows = {(row.match_id, row.player): row for row in history.itertuples()}

    plain = (reference.Monthly if by_period else reference.Reference)(config)
    tolerance = 1e-4 if system in ("glicko2", "trueskill") else 1e-7
    if system == "kalman" and not wide:
        tolerance = reference.OF_A_CURVE
    for match in matches:
        if later and match.time.date() >= day:
            plain.rating = config["rating"] | later
        plain.play(match, handicaps.get(match.id, 0), shares.get(match.id))
        for name in (name for side in match.sides for name in side):
            row, player = rows[match.id, name], plain.players["x", name]
            if row.event != "void":
                assert row.rating_after == pytest.approx(player.rating, abs=tolerance), (match, name)
            if row.event != "void" and player.deviation:
                assert row.deviation_after == pytest.approx(player.deviation, abs=tolerance), (match, name)
            # Under periods, predictions come from the live ratings.
            if row.event == "rated" and not by_period and (match.id, name) in plain.predictions:
                expected = plain.predictions[match.id, name]
                assert row.expected == pytest.approx(expected, abs=min(tolerance, 1e-3)), (match, name)


@pytest.mark.parametrize(
    "rule", [*HOUSE_RULES.items(), *(("round", way) for way in ("half_up", "down", "toward_zero"))], ids=str
)
def test_each_house_rule_equals_the_reference(rule):
    for wide in (True, False):
        compare({"system": "elo", "rating": dict([rule]), "bombs": {"enabled": True}}, 1, wide)


@pytest.mark.parametrize("system", SYSTEMS)
def test_all_rules_together_equal_the_reference(system):
    for seed, unfinished in enumerate(["result", "forfeit", "finishers"]):
        config = {
            "system": system,
            "rating": ALL_ON[system],
            "unfinished": unfinished,
            "teammates_loss": 0.25,
            "bombs": {"enabled": True},
        }
        compare(config, seed, wide=False, has_terms=seed > 0)
    if system in WITH_ADVANTAGE:
        config["rating"] = ALL_ON[system] | {"advantage": 20, "handicap_points": 15}
    compare(config, 3, wide=True, has_terms=system in WITH_ADVANTAGE)


@pytest.mark.parametrize(
    ("system", "rating"),
    [("elo", {"margin": True}), ("elo", {"teams": "mean"}), ("trueskill", {"average_teams": True})],
)
def test_shares_with_no_limits_equal_the_reference(system, rating):
    compare({"system": system, "rating": rating}, 4, wide=False, has_terms=True)


@pytest.mark.parametrize("system", ["elo", "glicko"])
def test_rules_can_change_on_a_date(system):
    before = {"k_rules": [{"games_below": 9, "k": 5}], "round": "down"} if system == "elo" else {}
    compare({"system": system, "rating": before}, 5, wide=False, later=ALL_ON[system])


@pytest.mark.parametrize("system", ["elo", "glicko", "glicko2"])
@pytest.mark.parametrize("wide", [True, False])
def test_under_periods_limits_hold_for_the_periods_sum(system, wide):
    rating = {key: value for key, value in ALL_ON[system].items() if key not in ("min_change", "margin")}
    compare({"system": system, "rating": rating | {"period": "month"}}, 6, wide, has_terms=True)


@pytest.mark.parametrize(
    ("rating", "result", "way", "changes"),
    [
        (1500, 1, "nearest", (13, -13)),
        (2100, 1, "nearest", (3, -3)),
        (2100, 0, "nearest", (-23, 23)),
        (1500, 1, "half_up", (13, -12)),
        (1500, 1, "down", (12, -13)),
        (1500, 1, "toward_zero", (12, -12)),
    ],
)
def test_worked_examples(write, rating, result, way, changes):
    config = {
        "ratings": write("r.csv", f"player,rating\nA,{rating}\n"),
        "rating": {"k": 25, "max_gap": 400, "min_change": 3, "round": way},
    }
    found = board(duels((0, "A", "B", result)), system="elo", config=config).rating
    assert (found["A"] - rating, found["B"] - 1500) == changes


def test_fides_k(write):
    start = (
        "player,rating,games,peak_rating\nNew,2000,29,\nOld,2000,30,\nMaster,2000,30,2400\nRival,2000,0,\n"
    )
    config = {
        "ratings": write("r.csv", start),
        "rating": {"k": 10, "k_rules": [{"games_below": 30, "k": 40}, {"peak_below": 2400, "k": 20}]},
    }
    for name, k in (("New", 40), ("Old", 20), ("Master", 10)):
        assert board(duels((0, name, "Rival", 1)), system="elo", config=config).rating[name] == 2000 + k / 2


def test_a_first_win_on_lichess():
    found = board(duels((0, "A", "B", 1)), system="glicko2", config={"rating": LICHESS})
    assert found.rating["A"] == pytest.approx(1741.48, abs=0.005)


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"rating": {"k_rules": [{"games_below": 3}]}}, "needs a k"),
        ({"rating": {"k_rules": [{"game_below": 3, "k": 1}]}}, "games_below"),
        ({"rating": {"k_rules": [40]}}, "k_rules"),
        ({"rating": {"k_rules": [{"k": 1}] * 13}}, "over 12 rows"),
        ({"rating": {"floor": 2, "ceiling": 1}}, "floor is above"),
        ({"rating": {"min_change": 2, "max_change": 1}}, "min_change is above"),
        ({"rating": {"min_change": 2, "period": "month"}}, "rating.period"),
        ({"rating": {"period": "month"}, "teammates_loss": 0.5}, "rating.period"),
        ({"rating": {"round": "up"}}, "half_up"),
        ({"system": "glicko", "rating": {"min_deviation": 400}}, "min_deviation is above"),
    ],
)
def test_rules_that_cannot_be_are_refused(config, said):
    with pytest.raises(laddermill.UsageError, match=said):
        board(duels((0, "A", "B", 1)), config={"system": "elo"} | config)
