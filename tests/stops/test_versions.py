"""Which version of a match counts, and in which order. Where that is unclear, it is a `replacement` stop."""

import re
import shlex
from pathlib import Path

import pytest

from nights import LATE, MODES, Game, Log, assert_goes_on, assert_rated, job, season

GAMES = season(12)
FIX = GAMES[5].reversed
FIXED = [*GAMES[:5], FIX, *GAMES[6:]]
EVERY_JOB = [*(("update", mode) for mode in MODES), ("run", None)]
# One evening, on which each order gives other ratings.
EVENING = [
    Game(8, "2024-01-05", "Ann", "Bob"),
    Game(9, "2024-01-05", "Bob", "Cy"),
    Game(10, "2024-01-05", "Cy", "Ann"),
    Game(11, "2024-01-05", "Bob", "Ann"),
]


def add_to_settings(lines):
    Path("laddermill.toml").write_text(f"{Path('laddermill.toml').read_text()}{lines}\n")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "is_long"), [("corrections.csv", False), ("z.parquet", True)])
def test_a_later_command_wins_and_a_replaced_version_stays_so(cli, mode, name, is_long):
    night, log = job("update", mode, "logs"), Log("logs/matches.csv", is_long=is_long).save(GAMES)
    cli(*night)
    Log(f"logs/{name}", is_long=is_long).save([FIX])
    assert cli.json(*night)["corrected"] == 1
    Log("logs/old export.csv", is_long=is_long).save(GAMES[4:8])
    assert_goes_on(cli, night, log, FIXED)


@pytest.mark.parametrize("mode", ["additions", "mirror", "dataset"])
def test_an_edit_of_the_log_beats_an_earlier_correction(cli, mode):
    night, log = job("update", mode, "logs"), Log("logs/a.csv").save(GAMES)
    cli(*night), Log("logs/fix.csv").save([FIX]), cli(*night)
    log.save([*GAMES[:5], GAMES[5]._replace(at="2024-01-02 10:08:00"), *GAMES[6:]]), cli(*night)
    assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize(("command", "mode"), EVERY_JOB)
def test_files_that_are_named_one_by_one_count_in_that_order(cli, command, mode):
    log = Log("z.csv").save(GAMES)
    night = job(command, mode, log, Log("a.csv").save([FIX]))
    cli(*night), assert_goes_on(cli, night, log, FIXED)


@pytest.mark.parametrize(
    ("command", "mode", "earlier", "later", "given"),
    [
        ("update", None, "day9.csv", "day10.csv", "logs"),
        ("run", None, "day9.csv.gz", "day10.csv.gz", "logs/*.gz"),
        ("update", "mirror", "2024-9-30.parquet", "2024-10-01.parquet", "logs"),
        ("update", "dataset", "week=9/us.csv", "week=10/eu.csv", "logs"),
        ("run", "dataset", "9/z.csv", "10/a.csv", "logs/*/*.csv"),
        ("update", "additions", "v1.9.csv", "v1.10.csv", "logs"),
    ],
)
def test_in_a_series_the_later_file_wins(cli, command, mode, earlier, later, given):
    Log(f"logs/{earlier}").save(GAMES)
    log, night = Log(f"logs/{later}").save([FIX]), job(command, mode, given)
    cli(*night), assert_goes_on(cli, night, log, FIXED)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("day9.csv", "day9b.csv"), ("eu/1.csv", "us/2.csv"), ("day.csv", "day2.csv"), ("1.csv", "2.parquet")],
)
def test_files_that_are_no_series_stop_only_if_they_disagree(cli, stop, earlier, later):
    Log(f"logs/{earlier}").save(GAMES), Log(f"logs/{later}").save([FIX])
    night = job("run", None, "logs/**/*.*")
    message = stop("replacement", *night)
    assert earlier in message and later in message
    Log(f"logs/{later}").save(GAMES[5:6]), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize(("command", "mode"), [("update", None), ("update", "mirror"), ("run", None)])
@pytest.mark.parametrize("answer", ["one by one", "source", "accept"])
def test_the_answers_to_two_new_versions(cli, stop, command, mode, answer):
    night, log = job(command, mode, "logs"), Log("logs/matches.csv").save(GAMES[:4])
    cli(*night)
    log.save(GAMES), Log("logs/corrections.csv").save([FIX])
    message = stop("replacement", *night)
    if answer == "one by one":
        cli(command, log, "logs/corrections.csv", "--out", "L")
        # A run settles nothing for the next, so its job has to name the files too.
        if command == "run":
            night = command, log, "logs/corrections.csv", "--out", "L"
    elif answer == "source":
        add_to_settings(re.search(r"\[\[sources]].*true", message, re.DOTALL)[0])
        cli(*night, "--config", "laddermill.toml")
    else:
        assert "If logs/matches.csv is right" in message
        cli(*night, "--accept", "replacement")
    assert_goes_on(cli, night, log, GAMES if answer == "accept" else FIXED)


@pytest.mark.parametrize(("command", "mode"), EVERY_JOB)
def test_a_file_of_corrections_wins_for_good(cli, command, mode):
    night = job(command, mode, "logs")
    add_to_settings('[[sources]]\nmatch = "fixes.csv"\ncorrections = true')
    log = Log("logs/games.csv").save(GAMES[:4])
    Log("logs/fixes.csv").save([FIX]), cli(*night)
    log.save(GAMES), cli(*night), assert_rated(FIXED)
    Log("logs/later.csv").save([GAMES[5]._replace(at="2024-01-02 10:08:00")]), cli(*night)
    assert_goes_on(cli, night, log, FIXED)


def test_two_sheets_with_two_versions_stop_until_the_wrong_row_is_deleted(cli, stop):
    book = Log("club.xlsx").save({"Fixes": [FIX], "Games": GAMES})
    night = job("update", "mirror", book)
    assert "Delete the wrong row" in stop("replacement", *night)
    book.save({"Fixes": [FIX], "Games": GAMES[:5] + GAMES[6:]}), cli(*night)
    assert_goes_on(cli, night, book, FIXED)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("status", "is_long"), [("unplayed", False), ("annulled", True)])
def test_the_file_that_gave_a_match_may_take_it_back(cli, mode, status, is_long):
    night, log = job("update", mode, "logs"), Log("logs/a.csv", is_long=is_long).save(GAMES)
    cli(*night)
    log.save([*GAMES[:-1], GAMES[-1].but(status)])
    assert cli.json(*night)["removed"] == 1
    assert_goes_on(cli, night, log, GAMES[:-1])
    log.save([*GAMES, LATE]), cli(*night)
    assert_rated([*GAMES, LATE])


@pytest.mark.parametrize("mode", ["additions", "mirror"])
@pytest.mark.parametrize(
    ("status", "log", "settings"),
    [
        ("unplayed", Log("logs/2.parquet", is_long=True), {}),
        ("annulled", Log("logs/2.csv"), {}),
        ("annulled", Log("logs/2.jsonl"), {"skip.status": None, "only.status": "ok"}),
    ],
    ids=["unplayed", "skip", "only"],
)
def test_another_file_takes_a_match_back_only_with_a_later_result(cli, mode, status, log, settings):
    night = job("update", mode, "logs", **settings)
    Log("logs/1.csv", is_long=log.is_long).save(GAMES), cli(*night)
    log.save([GAMES[3].but(status), GAMES[4], *(game.but(status) for game in GAMES[5:])])
    assert cli.json(*night)["removed"] == 1
    assert_rated(GAMES[:3] + GAMES[4:])
    cli(*job("run", mode, "logs/1.csv", log, **settings)), assert_rated(GAMES[:3] + GAMES[4:])


@pytest.mark.parametrize(("command", "mode"), [("update", None), ("update", "mirror"), ("run", None)])
@pytest.mark.parametrize("name", ["fixtures.csv", "schedule.csv"])
def test_a_schedule_beside_the_results_removes_nothing(cli, command, mode, name):
    night, log = job(command, mode, "logs"), Log("logs/results.csv").save(GAMES[:4])
    schedule = Log(f"logs/{name}").save([game.but("unplayed") for game in GAMES[:8]])
    cli(*night)
    log.save(GAMES), schedule.save([game.but("unplayed") for game in GAMES]), cli(*night)
    assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize("mode", [None, "mirror"])
def test_a_copy_of_an_old_export_does_not_take_back_a_postponed_match(cli, mode):
    night, old = job("update", mode, "logs"), [*GAMES[:3], GAMES[3].but("unplayed"), *GAMES[4:8]]
    for name, games in (("1.csv", old), ("2.csv", GAMES), ("copy.csv", old)):
        Log(f"logs/{name}").save(games), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize("mode", [None, "mirror"])
def test_within_one_day_an_old_export_removes_only_what_is_rated_before_its_results(cli, mode):
    cli(*job("update", mode, Log("a.csv").save(EVENING)))
    old = [EVENING[3].but("unplayed"), EVENING[2].but("unplayed"), EVENING[1], EVENING[0].but("unplayed")]
    cli(*job("update", mode, Log("b.csv").save(old)))
    assert_rated(EVENING[1:])


@pytest.mark.parametrize(("mode", "name"), [("mirror", "1.csv"), ("additions", "1.csv"), ("mirror", "2.csv")])
def test_a_closed_match_is_not_taken_back_until_its_day_is_reopened(cli, mode, name):
    night = job("update", mode, "logs")
    Log("logs/1.csv").save(GAMES), cli(*night, "--set", "closed=2024-01-01")
    log = Log(f"logs/{name}").save([GAMES[0].but("unplayed"), *GAMES[1:]])
    assert cli.json(*night)["rejected"] == 1
    assert_goes_on(cli, night, log, GAMES)
    cli(*night, "--set", "closed="), assert_rated([*GAMES[1:], LATE])


@pytest.mark.parametrize("mode", [None, "mirror"])
def test_a_void_that_fits_no_match_is_reported_so(cli, mode):
    night = job("update", mode, "logs")
    Log("logs/a.csv").save(GAMES), cli(*night)
    Log("logs/b.csv").save([LATE.but("void")])
    done = cli(*night)
    assert "0 removed" in done.stdout and "9999" in done.stderr
    assert_rated(GAMES)


@pytest.mark.parametrize(
    ("command", "mode", "is_long"), [(*own, number % 2) for number, own in enumerate(EVERY_JOB)]
)
def test_matches_of_one_time_are_rated_by_their_ids_however_they_arrive(cli, command, mode, is_long):
    night, log = job(command, mode, "logs"), Log("logs/us.csv", is_long=is_long).save(EVENING[2:3])
    cli(*night)
    log.save([EVENING[3], EVENING[2], EVENING[0]]), Log("logs/eu.parquet", is_long=is_long).save(EVENING[1:2])
    cli(*night), assert_rated(EVENING)
    log.save(log.games[::-1]), cli(*night), assert_rated(EVENING)


@pytest.mark.parametrize(
    ("ids", "orders", "by_id", "expected"),
    [
        ([11, 10, 9, 8], [1, 1, 0, ""], None, [2, 1, 0, 3]),
        ([11, 10, 9, 8], [1, 1, 0, ""], False, [2, 0, 1, 3]),
        (["011", "10", "9", "0"], None, None, [3, 2, 1, 0]),
        ([10**30 + 1, 10**30, 2**63, 8], None, None, [3, 2, 1, 0]),
        ([11, 10, "x9", 8], None, None, [0, 1, 2, 3]),
        ([11, 10, "9.5", 8], None, None, [0, 1, 2, 3]),
        ([11, 10, 9, 8], None, False, [0, 1, 2, 3]),
    ],
)
def test_the_order_within_one_time(cli, ids, orders, by_id, expected):
    games = [game._replace(id=own) for game, own in zip(EVENING, ids, strict=True)]
    log = Log("a.csv", more={"order": dict(zip(games, orders, strict=True)).get} if orders else {})
    night = job("update", None, log, order_by_id=by_id)
    log.save(games[:2]), cli(*night), log.save(games), cli(*night)
    assert_rated([games[index] for index in expected])


def test_order_by_id_may_be_switched_but_not_over_closed_days(cli):
    night = job("update", None, Log("a.csv").save(EVENING[::-1]))
    cli(*night), cli(*night, "--set", "log.order_by_id=false"), assert_rated(EVENING[::-1])
    cli(*night, "--set", "closed=2024-01-05")
    assert "closed" in cli.error(*night, "--set", "log.order_by_id=true", status=2)
    assert_rated(EVENING[::-1])


TEXT_IDS = [game._replace(id=f"g{game.id}") for game in EVENING]


@pytest.mark.parametrize("command", ["update", "run"])
@pytest.mark.parametrize(
    ("log", "answer"),
    [
        (Log("a.xlsx", has_ids=False), "undo"),
        (Log("a.db"), "accept"),
        (Log("a.csv", is_long=True), "accept"),
        (Log("a.csv"), "order"),
        (Log("a.csv"), "times"),
        (Log("a.csv", has_ids=False), "order"),
        (Log("a.csv", has_ids=False), "times"),
        (Log("a.csv", has_ids=False), "ids"),
    ],
    ids=str,
)
def test_the_answers_to_a_mirror_that_was_sorted(cli, stop, command, log, answer):
    log = Log(log.name, log.has_ids, log.is_long).save(TEXT_IDS)
    night = job(command, "mirror", log)
    cli(*night), log.save(TEXT_IDS[::-1])
    stop("replacement", *night)
    if answer == "undo":
        log.save(TEXT_IDS)
    elif answer == "order":
        log.more = {"order": lambda game: str(game.id).lstrip("g")}
        log.save(TEXT_IDS[::-1])
    elif answer == "times":
        log.save([game._replace(at=f"{game.at} {game.id[1:]:0>2}:00") for game in TEXT_IDS[::-1]])
    elif answer == "ids":
        log = Log(log.name).save(EVENING[::-1])
    cli(*night, *(["--accept", "replacement"] if answer == "accept" else []))
    assert_goes_on(cli, night, log, EVENING[::-1] if answer == "accept" else EVENING)


def test_a_mirror_may_be_sorted_if_no_rating_changes(cli):
    apart = Game(1, "2024-01-05", "Dee", "Eve")
    log = Log("a.csv", has_ids=False).save([GAMES[0], *EVENING, apart])
    night = job("update", "mirror", log)
    cli(*night)
    games = [apart, *EVENING[:2], Game(2, "2024-01-05", "Ann", "Cy"), *EVENING[2:]]
    log.save([*games, GAMES[0]]), cli(*night)
    assert_rated([GAMES[0], *games])


@pytest.mark.parametrize("mode", [None, "mirror", "dataset"])
def test_a_match_that_runs_into_the_next_nights_file_keeps_all_its_players(cli, write, mode):
    def night(*names, status=0):
        return cli(*job("update", mode, *names), status=status)

    header, when = "match_id,played_at,player,rank,status\n", "2024-01-05 23:50"
    write("1.csv", f"{header}7,{when},Cy,4,ok\n7,{when},Dee,3,ok\n"), night("1.csv")
    write("2.csv", f"{header}7,{when},Ann,2,ok\n7,{when},Bob,1,ok\n")
    assert "give both files" in night("2.csv", status=1).stderr
    night("2.csv", "--accept", "replacement", status=1), night("1.csv", "2.csv")
    write("3.csv", f"{header}8,2024-01-06,Bob,1,ok\n8,2024-01-06,Cy,2,ok\n"), night("2.csv", "3.csv")
    board = cli.json("leaderboard", "L")
    assert [(row["player"], row["games"]) for row in board] == [("Bob", 2), ("Ann", 1), ("Dee", 1), ("Cy", 2)]


@pytest.mark.parametrize("mode", [None, "dataset"])
@pytest.mark.parametrize("answer", ["compound", "prefix", "accept"])
def test_the_answers_to_an_id_that_comes_with_another_match(cli, stop, mode, answer):
    night, other = job("update", mode, "logs"), Game(12, "2024-02-01", "Gus", "Hal")
    more = {"season": lambda game: game.at[:7], "id": lambda game: game.id}
    Log("logs/1.csv", more=more).save(GAMES), cli(*night, "--column", "match_id=match_id")
    log = Log("logs/2.csv", more=more).save([other])
    message = stop("replacement", *night)
    if answer == "compound":
        cli("run", *night[1:], *shlex.split(re.search(r"--column .*?(?=,)", message)[0]))
    elif answer == "prefix":
        add_to_settings('[[sources]]\nmatch = "2.csv"\nid_prefix = "b-"')
        cli(*night, "--config", "laddermill.toml")
    else:
        cli(*night, "--accept", "replacement")
    assert_goes_on(cli, night, log, [*GAMES[: 11 if answer == "accept" else 12], other])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["logs/a.csv", "logs/z.csv"])
def test_a_known_match_vouches_for_a_new_day_wherever_its_file_is_sorted(cli, mode, name):
    night, moved = job("update", mode, "logs"), GAMES[-1]._replace(at="2024-02-01 10:00:00")
    Log("logs/matches.csv").save(GAMES), cli(*night)
    Log(name).save([GAMES[-2], moved]), cli(*night)
    assert_rated([*GAMES[:-1], moved])


def test_a_table_is_not_taken_for_a_file_that_had_one_of_its_rows(cli):
    night, fixture = job("update", "additions"), GAMES[6].but("unplayed")
    for name, games in [
        ("games.db", GAMES[:5]),
        ("a.csv.gz", GAMES[1:2]),
        ("a.csv.gz", [GAMES[1], GAMES[5]]),
        ("games.db", [*GAMES[:5], fixture]),
        ("result.csv", GAMES[6:7]),
        ("games.db", [*GAMES[:5], fixture, GAMES[7]]),
    ]:
        Log(name).save(games), cli(*night, name)
    assert_rated(GAMES[:8])
