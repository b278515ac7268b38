"""kalman's linked pools, form and players' own figures, against docs/rules.md in plain Python."""

import datetime as dt
import math
import random
import statistics
import tomllib
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import laddermill

Q = math.log(10) / 400
START = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
RATING = {
    "max_deviation": 180,
    "variance_per_day": 20,
    "unit": 60,
    "power": 1,
    "win_bonus": 20,
    "noise": 300,
    "form_deviation": 70,
    "form_days": 20,
    "rust": 40,
    "pool_deviation": 90,
    "growth": 200,
    "growth_games": 30,
    "size_bonus": 25,
    "sharpness": 1.2,
    "stat_points": 150,
    "stat_noise": 350,
}
OWN = {"arena": {"unit": 15, "pool_deviation": 40}, "siege": {}, "duel": {"win_bonus": 80}}
COLUMNS = {"stat": "kills", "stat_against": "deaths", "team_score": "points", "rank": "rank"}


def random_log(seed, matches=150):
    """Two sides of up to three. Some matches have no scores, and some players no figure."""
    chance, rows, time = random.Random(seed), [], START
    for number in range(matches):
        time += dt.timedelta(hours=chance.choice([0, 5, 30, 900]))
        sizes, pool = [chance.randint(1, 3), chance.randint(1, 3)], chance.choice(list(OWN))
        points, has_scores = [chance.randint(0, 5), chance.randint(0, 5)], chance.random() < 0.7
        for index, player in enumerate(chance.sample("ABCDEFGHIJKL", sum(sizes))):
            side = int(index >= sizes[0])
            kills = chance.randint(0, 20) if chance.random() < 0.8 else None
            outcome = 1 + (points[side] < points[1 - side]), points[side] if has_scores else None
            rows.append((number, time, pool, player, side, *outcome, kills, chance.randint(0, 9)))
    names = "match_id", "played_at", "pool", "player", "team", "rank", "points", "kills", "deaths"
    return pd.DataFrame(rows, columns=names)


def config(**rating):
    pools = {"overall": {"includes": "*"}} | {name: {"rating": own} for name, own in OWN.items()}
    return {"system": "kalman", "rating": RATING | rating, "pools": pools, "log": {"columns": COLUMNS}}


def g(variance):
    return 1 / math.sqrt(1 + 3 * Q**2 * variance / math.pi**2)


class Plain:
    """Each term is a list of its mean and its variance."""

    def __init__(self):
        self.level, self.form = defaultdict(lambda: [1500, 180**2]), defaultdict(lambda: [0, 70**2])
        self.offset, self.last, self.games, self.expected = {}, {}, defaultdict(int), {}
        self.squares = defaultdict(list)

    def idle(self, player, time):
        level, form = self.level[player], self.form[player]
        if player not in self.last:
            return list(level), list(form)
        days = (time - self.last[player]) / dt.timedelta(1)
        r = math.exp(-days / 20)
        faded = [r * form[0] - 40 * (1 - math.exp(-days / 110)), r**2 * form[1] + (1 - r**2) * 70**2]
        return [level[0], min(level[1] + 20 * days, 180**2)], faded

    def play(self, rows):
        pool, time = rows[0].pool, rows[0].played_at
        own, terms = RATING | OWN[pool], {}
        for row in rows:
            self.level[row.player], self.form[row.player] = self.idle(row.player, time)
            offset = self.offset.setdefault((pool, row.player), [0, own["pool_deviation"] ** 2])
            terms[row] = self.level[row.player], self.form[row.player], offset
        before = {row: [sum(term[part] for term in terms[row]) for part in (0, 1)] for row in rows}
        after = {row: self.after_result(row, before, own) for row in rows}
        self.observe_figures(pool, after)
        for row in rows:
            (mean, variance), (new_mean, new_variance) = before[row], after[row]
            for term in terms[row]:
                share = term[1] / variance
                term[:] = term[0] + share * (new_mean - mean), term[1] - share**2 * (variance - new_variance)
            self.level[row.player][0] += 200 * 30 / (30.5 + self.games[row.player]) ** 2
            self.last[row.player] = time
            self.games[row.player] += 1

    def after_result(self, me, before, own):
        mates, rivals = ([row for row in before if (row.team == me.team) == same] for same in (True, False))
        (ours, our_variance), (theirs, their_variance) = (
            np.mean([before[row] for row in side], axis=0) for side in (mates, rivals)
        )
        bonus, score = 25 * (len(mates) - len(rivals)), (np.sign(rivals[0].rank - me.rank) + 1) / 2
        lead, (mean, variance) = ours - theirs + bonus, before[me]
        logit = Q * g(our_variance + their_variance) * 1.2 * lead
        self.expected[me.match_id, me.player] = 1 / (1 + math.exp(-logit))
        if not math.isnan(me.points):
            z = own["unit"] * (me.points - rivals[0].points) + own["win_bonus"] * (2 * score - 1)
            gain = variance / (variance + their_variance + 300**2)
            return [mean + gain * (z - lead), variance * (1 - gain)]
        information, surprise = [], []
        for other, other_variance in map(before.get, rivals):
            expected = 1 / (1 + math.exp(-Q * g(other_variance) * (mean - other + bonus)))
            information.append(g(other_variance) ** 2 * expected * (1 - expected))
            surprise.append(g(other_variance) * (score - expected))
        variance = 1 / (1 / variance + Q**2 * statistics.mean(information))
        return [mean + Q * variance * statistics.mean(surprise), variance]

    def observe_figures(self, pool, after):
        figures = {row: row.kills - row.deaths for row in after if not math.isnan(row.kills)}
        if len(figures) < 2 or (len(set(figures.values())) == 1 and not self.squares[pool]):
            return
        self.squares[pool].append(statistics.pvariance(figures.values()))
        scale, mean = math.sqrt(statistics.mean(self.squares[pool])), statistics.mean(figures.values())
        strength = statistics.mean(after[row][0] for row in figures)
        for row, figure in figures.items():
            rating, variance = after[row]
            gain, miss = variance / (variance + 350**2), 150 * (figure - mean) / scale - (rating - strength)
            after[row] = [rating + gain * miss, variance * (1 - gain)]

    def standings(self, time):
        found = {}
        for (pool, player), offset in self.offset.items():
            shared = np.sum(self.idle(player, time), axis=0)
            for name, (mean, variance) in (("overall", shared), (pool, shared + offset)):
                found[name, player] = mean, math.sqrt(variance)
        return found


@pytest.mark.parametrize("seed", range(4))
def test_linked_pools_equal_the_plain_rules(seed):
    log, plain = random_log(seed), Plain()
    for _, match in log.groupby("match_id"):
        plain.play(list(match.itertuples(index=False)))
    ladder = laddermill.rate(log, config=config())
    day = ladder.as_of + dt.timedelta(30)
    expected = plain.standings(dt.datetime.combine(day, dt.time.max, dt.UTC))
    board = ladder.leaderboard(day)
    assert set(zip(board.pool, board.player, strict=True)) == set(expected)
    for row in board.itertuples():
        assert (row.rating, row.deviation) == pytest.approx(expected[row.pool, row.player], abs=1e-7)
    predicted = [plain.expected[row.match_id, row.player] for row in log.itertuples()]
    assert list(laddermill.annotate(log, config=config()).expected) == pytest.approx(predicted, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_rests_on_a_later_match(seed):
    log, settings = random_log(seed), config(unit=0, steady=True, newcomer_pull=0.5)
    whole = laddermill.annotate(log, config=settings)
    for matches in (7, 40, 110):
        cut = laddermill.annotate(log[log.match_id < matches], config=settings)
        pd.testing.assert_frame_equal(cut, whole[: len(cut)], check_exact=True)


def test_a_prediction_by_day_knows_nothing_of_that_day_in_another_pool():
    log = random_log(0)
    last = log.played_at.max().normalize() + dt.timedelta(1)
    rows = [(900, last, "arena", "A", 0, 1, 50, 40, 0), (900, last, "arena", "B", 1, 2, 0, 0, 40)]
    later = last + dt.timedelta(hours=1)
    rows += [(901, later, "duel", "A", 0, 1, 1, 1, 0), (901, later, "duel", "B", 1, 2, 0, 0, 1)]

    def loss(rows, by_day):
        both = pd.concat([log, pd.DataFrame(rows, columns=log.columns)])
        options = {"pool": "duel", "test_from": last.date(), "by_day": by_day}
        return laddermill.evaluate(both, systems=["kalman"], config=config(), **options).log_loss[0]

    assert loss(rows, by_day=True) == pytest.approx(loss(rows[2:], by_day=True), abs=1e-3)
    assert loss(rows, by_day=False) < loss(rows[2:], by_day=False) - 0.1


def test_one_absurd_figure_counts_as_five_standard_deviations():
    log = random_log(1, 400)
    seat = log[log.match_id == 350].index[0]

    def ratings(kills):
        changed = log.assign(kills=log.kills.fillna(5).mask(log.index == seat, kills))
        return laddermill.rate(changed, config=config()).leaderboard().set_index(["pool", "player"]).rating

    assert (ratings(1e9) - ratings(10)).abs().max() < 30


def careers(years=12, entrants=40):
    """Duels among people who improve with practice, and who retire after six years."""
    chance, rows = np.random.default_rng(0), []
    talent, games = chance.normal(0, 100, years * entrants), np.zeros(years * entrants)
    for day in range(years * 365):
        active = np.arange(max(day // 365 - 5, 0) * entrants, (day // 365 + 1) * entrants)
        for a, b in chance.choice(active, (4, 2), replace=False):
            skill = talent[[a, b]] + 600 * games[[a, b]] / (games[[a, b]] + 30)
            a_wins = chance.random() < 1 / (1 + 10 ** ((skill[1] - skill[0]) / 400))
            rows.append((START + dt.timedelta(day), *((a, b) if a_wins else (b, a))))
            games[[a, b]] += 1
    return pd.DataFrame(rows, columns=["played_at", "winner", "loser"])


def test_a_steady_scale_changes_no_prediction_and_does_not_inflate():
    log, rating = careers(), {"growth": 600, "growth_games": 30, "newcomer_pull": 0.9}
    free, steady = (
        laddermill.annotate(log, config={"system": "kalman", "rating": rating | {"steady": is_steady}})
        for is_steady in (False, True)
    )
    assert list(steady.expected) == pytest.approx(list(free.expected), abs=1e-9)
    rise = [own.groupby(log.played_at.dt.year).rating_a_after.mean() for own in (free, steady)]
    assert rise[0][2011] - rise[0][2002] > 200 and abs(rise[1][2011] - rise[1][2002]) < 70


def test_tune_models_practice_on_a_steady_scale_and_searches_only_what_the_log_can_use(tmp_path):
    laddermill.tune(careers(), tmp_path / "tuned.toml", system="kalman", trials=100)
    found = tomllib.loads((tmp_path / "tuned.toml").read_text())["rating"]
    assert found["steady"] and found["growth"] > 200
    assert not found.keys() & {"advantage", "noise", "size_bonus", "pool_deviation", "stat_points"}


LINKED = {"system": "kalman", "pools": {"overall": {"includes": "*"}}}


@pytest.mark.parametrize(
    ("log", "columns", "test_from", "most"),
    [
        (
            "atp-tour/matches",
            {"pool": "surface", "score": "sets", "stat_a": "winner_serve", "stat_b": "loser_serve"},
            "2018-01-01",
            0.615,  # Ingram, JQAS 2021.
        ),
        ("halo/matches", {"pool": "context", "team_score": "team_score", "stat": "stat"}, None, 0.660),
        ("cwl/games", {"pool": "mode", "stat": "kills", "stat_against": "deaths"}, None, 0.6503),
    ],
)
def test_one_tune_on_public_logs(shared, tmp_path, log, columns, test_from, most):
    path = shared / f"real/{log}.parquet"
    scores = laddermill.tune(path, tmp_path / "t.toml", config=LINKED, columns=columns, test_from=test_from)
    assert scores.log_loss.iloc[1] < most
