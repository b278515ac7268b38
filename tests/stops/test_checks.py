"""Stops of the kind `checks`: each changes nothing, and its answers give the right tables."""

import stat
from pathlib import Path

import pytest

import laddermill
from nights import Log, assert_goes_on, job, season
from stopping import RUN, UPDATE
from support import FIRST, HEADER, WITH_IDS


def test_a_night_of_bad_rows_fails_however_long_the_file_is(cli, write, stop):
    good = HEADER + "".join(f"2024-01-01 10:{minute:02},Ann,Bob,1\n" for minute in range(60))
    write("a.csv", good)
    cli(*RUN, "--set", "log.on_bad_rows=skip")
    bad = [f"2024-01-02 10:{minute:02},Ann,Bob,maybe\n" for minute in range(4)]
    write("a.csv", good + "".join(bad[:3]))
    stop("checks", *UPDATE), stop("checks", *RUN, "--set", "log.on_bad_rows=skip")
    with pytest.raises(laddermill.CheckError):
        laddermill.update("a.csv", "L")
    cli(*UPDATE, "--accept", "checks")
    write("a.csv", good + "".join(bad))
    assert cli.json(*UPDATE)["rejected"] == 1


@pytest.mark.parametrize(
    ("key", "fails", "passes", "rows", "options"),
    [
        ("max_unrated_share", 0.4, 0.5, "8,2024-03-06,Ann,Cy,1,,Cy\n9,2024-03-06,Ann,Cy,1,,\n", ()),
        ("max_removed", 0, 1, "1,,,,,true,\n", ()),
        ("max_quiet_days", 2, 3, "", ("--as-of", "2024-03-08")),
        ("min_top_kept", 0.7, 0.6, "", ("--set", "leaderboard.hidden=Ann")),
    ],
)
def test_each_check(cli, write, stop, key, fails, passes, rows, options):
    cli("run", write("a.csv", FIRST), "--out", "L")
    night = "update", write("b.csv", WITH_IDS.replace("\n", ",leaver\n") + rows), "--out", "L", *options
    assert f"checks.{key}" in stop("checks", *night, "--set", f"checks.{key}={fails}")
    cli(*night, "--set", f"checks.{key}={passes}")


@pytest.mark.parametrize("answer", ["mend", "limit", "accept"])
@pytest.mark.parametrize("key", ["max_rejected_share", "max_removed"])
def test_the_answers_to_a_broken_limit(cli, stop, key, answer):
    games, log = season(12), Log("a.csv")
    night = job("update", "mirror", log, on_bad_rows="skip")
    log.save(games[:8]), cli(*night, "--set", "checks.max_removed=1")
    bad = [game._replace(at="soon") for game in games[8:]]
    log.save(games[2:] if key == "max_removed" else games[:8] + bad)
    assert f"checks.{key}" in stop("checks", *night)
    if answer == "mend":
        log.save(games)
    limit = "--set", f"checks.{key}={2 if key == 'max_removed' else 1}"
    cli(*night, *{"limit": limit, "accept": ("--accept", "checks")}.get(answer, ()))
    assert_goes_on(cli, night, log, [game for game in log.games if game not in bad])


@pytest.mark.parametrize("mode", ["additions", "mirror"])
def test_unrated_counts_what_this_command_added(cli, write, mode):
    log = "id,date,player_a,player_b,result,leaver\n1,2024-01-01,Ann,Bob,1,Bob\n2,2024-01-02,Ann,Bob,1,\n"
    write("a.csv", log), write("al.csv", "alias,player\nAnnie,Ann\n")
    settings = "--set", f"log.mode={mode}", "--set", "banned=Mallory", "--set", "aliases=al.csv"
    assert cli.json(*RUN, *settings)["unrated"] == 1
    rows = "3,2024-01-03,Ann,Mallory,1,\n4,2024-01-04,Ann,Annie,1,\n5,2024-01-05,Ann,Bob,1,\n"
    write("a.csv", log.replace("Bob,1,\n", "Bob,1,Ann\n") + rows)
    summary = cli.json(*UPDATE)
    assert (summary["added"], summary["corrected"], summary["unrated"]) == (3, 1, 2)
    assert list(summary)[-1] == "unrated" and cli.json(*UPDATE)["unrated"] == 0


def test_rejected_rows_hold_no_other_columns_and_files_keep_their_permissions(cli, write):
    log = "date,winner,loser,email\n2024-01-05,Ann,Bob,a@example.org\nsoon,Ann,Bob,b@example.org\n"
    write("a.csv", log + "2024-01-06,Ann,Bob,Jr,c@example.org\n")
    cli(*RUN, "--set", "log.on_bad_rows=skip")
    assert "soon" in Path("L/rejected.csv").read_text() and "@" not in Path("L/rejected.csv").read_text()
    Path("L/leaderboard.parquet").chmod(0o600)
    cli(*UPDATE, "--as-of", "2024-02-01")
    assert stat.S_IMODE(Path("L/leaderboard.parquet").stat().st_mode) == 0o600
