"""Settings, and the rules that only settings bring in: seasons, set ratings, aliases, bans and filters."""

from pathlib import Path

import pytest

from support import HEADER, SAMPLE

LOG = HEADER + "2024-01-05,Ann,Bob,1\n2024-04-02,Ann,Cy,0.5\n"


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("decay.facter=0.5", ["decay.facter", "decay.factor"]),
        ("min_games=3", ["leaderboard.min_games"]),
        ("decay.factor=1.5", ["decay.factor", "1.5"]),
        ("decay.factor=nan", ["decay.factor"]),
        ("rating.scale=0", ["rating.scale"]),
        ("rating.k=20", ["rating.k"]),
        ("system=glicko-2", ["glicko2"]),
        ("timezone=Europe/Berln", ["Europe/Berlin"]),
        ("unfinished=lose", ["forfeit"]),
        ("snapshots.every=season", ["seasons.yearly"]),
        ("seasons.yearly=02-29", ["seasons.yearly"]),
        ("log.columns.playera=x", ["player_a"]),
        ("log.encoding=hex", ["log.encoding"]),
        ("log.date_format=%Y%Q", ["log.date_format"]),
        ("bombs.opponent_rating=-5", ["opponent_rating"]),
        ("decay=3", ["decay", "period_days"]),
        ("nonsense", ["--set"]),
    ],
)
def test_a_bad_setting_is_named(cli, write, assignment, words):
    message = cli.error("run", write("log.csv", LOG), "--out", "out", "--set", assignment, status=2)
    assert all(word in message for word in words)
    assert not Path("out").exists()


def test_options_go_over_the_file_whose_paths_are_its_own(cli, write):
    write("conf/start.csv", "player,rating\nAnn,1600\n")
    config = write("conf/s.toml", '\ufeffsystem = "elo"\nratings = "start.csv"\n[rating]\nk = 10\n')
    cli(
        "run",
        write("log.csv", HEADER + "2024-01-05,Ann,Bob,1\n"),
        "--out",
        "out",
        "--config",
        config,
        "--set",
        "rating.k=20",
    )
    assert cli.json("leaderboard", "out")[0]["rating"] == pytest.approx(1600 + 20 * (1 - 1 / (1 + 10**-0.25)))


def test_a_broken_settings_file_gives_its_line(cli, write):
    assert "line 2" in cli.error(
        "run", write("log.csv", LOG), "--out", "o", "--config", write("s.toml", "\nsystem = elo"), status=2
    )


def test_a_constant_of_another_system_names_that_system(cli):
    message = cli.error("run", SAMPLE, "--out", "out", "--set", "rating.k=20", status=2)
    assert '"portal-glicko" has no setting "rating.k"' in message and '("elo")' in message
