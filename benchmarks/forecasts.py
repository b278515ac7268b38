"""Backtest `forecast` on public logs, against runs that draw each match by itself from `predict`."""

import argparse
import datetime as dt
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import laddermill

RUNS = 4000
PLACES = 4


def independent(
    ladder: laddermill.Ladder, fixtures: pd.DataFrame, day: dt.date, won: pd.Series
) -> pd.DataFrame:
    """Each player's chances of the first place and of the first few, at 2, 1 and 0 points."""
    rows, chance = ladder.predict_fixtures(fixtures, day), np.random.default_rng(0)
    drawn = chance.random((RUNS, len(rows)))
    points = (drawn < rows.p_a.to_numpy()) * 1.0 + (drawn < 1 - rows.p_b.to_numpy())
    a, b = (np.equal.outer(rows[side].to_numpy(), won.index.to_numpy()) * 1.0 for side in ("team1", "team2"))
    totals = won.to_numpy() + points @ a + (2 - points) @ b + chance.random((RUNS, len(won))) / 2
    places = 1 + np.argsort(np.argsort(-totals))
    return pd.DataFrame({"p_first": (places == 1).mean(0), "p_top": (places <= PLACES).mean(0)}, won.index)


def outcomes(merit: pd.Series) -> pd.DataFrame:
    """Those who tie share the places that they stand on."""
    ahead, tied = merit.rank(method="min", ascending=False) - 1, merit.map(merit.value_counts())
    return pd.DataFrame({"p_first": (1 - ahead) / tied, "p_top": (PLACES - ahead) / tied}).clip(0, 1)


def points_in(games: pd.DataFrame) -> pd.Series:
    sides = games.result1.groupby(games.team1).sum(), (1 - games.result1).groupby(games.team2).sum()
    return 2 * sides[0].add(sides[1], fill_value=0)


def nfl(folder: Path, seasons: Iterable[int], system: str = "elo") -> pd.DataFrame:
    """Who ends the regular season with the best record, as seen when half of its games are played."""
    log, parts = pd.read_csv(folder / "nfl_games.csv", parse_dates=["date"]), []
    overrides = {} if system == "elo" else {"rating.k": None, "rating.margin": None, "ratings": None}
    overrides |= {} if system == "elo" else {"seasons.toward": None}
    ladder = laddermill.rate(log, config=folder / "settings.toml", system=system, overrides=overrides)
    for season in seasons:
        games = log[(log.season == season) & (log.playoff == 0)]
        day = games.date.iloc[len(games) // 2]
        fixtures = games.loc[games.date > day, ["date", "team1", "team2", "neutral"]]
        asked = {"as_of": day.date(), "since": games.date.min().date(), "points": (2, 1, 0), "runs": RUNS}
        ours = ladder.forecast(fixtures=fixtures, **asked).set_index("player")
        plain = independent(ladder, fixtures, day.date(), points_in(games[games.date <= day]))
        parts.append(pd.concat({"ours": ours, "plain": plain, "real": outcomes(points_in(games))}, axis=1))
    return pd.concat(parts)


def formula1(folder: Path, count: int) -> pd.DataFrame:
    """Each of the last so many races, from the day before. A retirement is last."""
    log, parts = pd.read_csv(folder / "races.csv", parse_dates=["played_at"]), []
    ladder = laddermill.rate(log, system="kalman")
    for day, race in list(log.groupby("played_at"))[-count:]:
        eve, drivers = day.date() - dt.timedelta(1), list(race.player)
        ours = ladder.forecast(field=drivers, as_of=eve, runs=RUNS).set_index("player")
        pairs = pd.DataFrame(itertools.combinations(drivers, 2), columns=["team1", "team2"])
        plain = independent(ladder, pairs, eve, pd.Series(0, drivers))
        real = outcomes(-race.set_index("player")["rank"].fillna(len(race)))
        parts.append(pd.concat({"ours": ours, "plain": plain, "real": real}, axis=1))
    return pd.concat(parts)


def log_loss(rows: pd.DataFrame, whose: str, column: str) -> float:
    """For each player, whether it came about. No chance counts as less than half a run."""
    chance, real = rows[whose, column].clip(0.5 / RUNS, 1 - 0.5 / RUNS), rows["real", column]
    return -(real * np.log(chance) + (1 - real) * np.log(1 - chance)).mean()


def calibration(rows: pd.DataFrame, whose: str) -> pd.DataFrame:
    both = pd.DataFrame({"predicted": rows[whose, "p_top"], "observed": rows["real", "p_top"]})
    bands = both.groupby(pd.cut(both.predicted, [-1, 0.02, 0.1, 0.3, 0.6, 0.9, 1]), observed=True)
    return bands.mean().assign(players=bands.size())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with nfl/ and formula1/")
    folder, seasons = parser.parse_args().folder, range(1970, 2021)
    for name, rows in (
        ("NFL, elo", nfl(folder / "nfl", seasons)),
        ("NFL, kalman", nfl(folder / "nfl", seasons, "kalman")),
        ("Formula 1, kalman", formula1(folder / "formula1", 300)),
    ):
        print(name)
        for whose in ("ours", "plain"):
            print(
                whose, *(f"{column} {log_loss(rows, whose, column):.4f}" for column in ("p_first", "p_top"))
            )
            print(calibration(rows, whose).round(3))


if __name__ == "__main__":
    main()
