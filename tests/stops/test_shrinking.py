"""An input that shrinks: what is a `loss`, on both sides of each limit, and what is none."""

from pathlib import Path

import pytest

from nights import FOLLOWING, LATE, Game, Log, assert_goes_on, assert_rated, job, save_table, season
from stopping import advised

GAMES = season(40)


def without(games, start, count):
    return games[:start] + games[start + count :]


def in_files(games, size, ending="csv", **form):
    return [
        Log(f"logs/{start // size}.{ending}", **form).save(games[start : start + size])
        for start in range(0, len(games), size)
    ]


@pytest.mark.parametrize(
    ("command", "mode", "log", "start"),
    [
        ("update", "mirror", Log("a.csv"), 34),
        ("update", "mirror", Log("a.csv.gz", has_ids=False), 10),
        ("update", "mirror", Log("a.xlsx"), 0),
        ("update", "mirror", Log("a.db", is_long=True), 20),
        ("update", "dataset", Log("logs/a.parquet", is_long=True), 34),
        ("run", None, Log("a.jsonl"), 34),
        ("run", "additions", Log("a.csv", is_long=True), 10),
        ("run", "mirror", Log("a.db", has_ids=False), 0),
        ("run", "dataset", Log("logs/a.xlsx", has_ids=False), 20),
    ],
    ids=str,
)
def test_five_matches_may_go_and_not_six(cli, stop, command, mode, log, start):
    night = job(command, mode, Path(log.name).parts[0])
    log.save(GAMES), cli(*night)
    log.save(without(GAMES, start, 6))
    assert "6 of its 40 matches" in stop("loss", *night)
    log.save(without(GAMES, start, 5)), cli(*night)
    assert_rated(log.games)


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
def test_one_percent_may_go_and_no_more(cli, stop, command, mode):
    games, night = season(700, a_day=30), job(command, mode, "logs")
    log = Log("logs/a.csv").save(games)
    cli(*night)
    log.save(without(games, 300, 8)), stop("loss", *night)
    log.save(without(games, 300, 7)), cli(*night)
    assert_rated(log.games)


@pytest.mark.parametrize("command", ["update", "run"])
@pytest.mark.parametrize(
    ("mode", "stops", "passes"), [("dataset", (4, 4), (0, 6)), ("mirror", (0, 6), (4, 4))]
)
def test_a_dataset_is_one_input_and_each_mirrored_file_is_another(cli, stop, command, mode, stops, passes):
    """Four are few in either file, but eight are over 1% of both. Six are many only in the small file."""

    def lose(of_large, of_small):
        large.save(without(games[:700], 300, of_large)), small.save(without(games[700:], 5, of_small))

    games, night = season(720, a_day=30), job(command, mode, "logs")
    large, small = in_files(games, 700)
    cli(*night)
    lose(*stops), stop("loss", *night)
    lose(*passes), cli(*night)
    assert_rated(large.games + small.games)


@pytest.mark.parametrize(("command", "mode"), [("update", "dataset"), ("run", None)])
@pytest.mark.parametrize(("ending", "number"), [("csv", 0), ("csv.gz", 1), ("parquet", 2)])
def test_a_file_that_is_still_there_may_not_lose_all_its_rows(cli, stop, command, mode, ending, number):
    logs, night = in_files(GAMES[:6], 2, ending), job(command, mode, "logs")
    cli(*night)
    logs[number].save([]), stop("loss", *night)
    Path(logs[number].name).write_bytes(b""), stop("loss", *night)
    Path(logs[number].name).unlink(), cli(*night)
    assert_rated(without(GAMES[:6], 2 * number, 2))


@pytest.mark.parametrize("log", [Log("logs/a.csv"), Log("a.xlsx"), Log("a.db")], ids=str)
def test_a_mirror_that_is_fed_empty_keeps_its_matches(cli, log):
    night = job("update", "mirror", Path(log.save(GAMES).name).parts[0])
    cli(*night), log.save([])
    assert "Warning" in cli(*night).stderr
    assert_goes_on(cli, night, log.save(GAMES), GAMES)


@pytest.mark.parametrize(("command", "mode"), [*FOLLOWING, ("update", "additions")])
@pytest.mark.parametrize(("has_ids", "cut"), [(True, 2), (False, 2), (True, 6)])
def test_a_file_may_not_end_in_part_of_a_line_that_it_had_whole(cli, stop, command, mode, has_ids, cut):
    """Without its last digit, the line would give the match to the loser."""
    log = Log("logs/a.csv", has_ids)
    rows = [[*row[:-3], "ok", "11", "21"] for row in log.rows([game.reversed for game in GAMES])]
    rows[0][-3:] = "status", "score_a", "score_b"
    night, path = job(command, mode, "logs"), Path(log.save([]).name)
    save_table(path, rows), cli(*night)
    whole = path.read_bytes()
    path.write_bytes(whole[:-cut])
    assert "when it is whole" in stop("loss", *night)
    path.write_bytes(whole[:-1]), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize(("command", "mode"), [("update", "additions"), ("run", None)])
@pytest.mark.parametrize(
    ("header", "line", "cut"),
    [
        ("winner,loser,date", "Ann,Bob,2024-01-{0:02} 12:30\nAnn,Cy,2024-01-{0:02} 12:40\n", 8),
        ("match_id,date,player,rank", "{0},2024-01-{0:02},Ann,1\n{0},2024-01-{0:02},Bob,2\n", 4),
    ],
    ids=["in its date", "in a long log"],
)
def test_a_line_may_be_cut_anywhere(cli, write, stop, command, mode, header, line, cut):
    whole = f"{header}\n{line.format(1)}{line.format(21)}"
    night = job(command, mode, write("a.csv", whole), **{"skip.status": None})
    cli(*night), write("a.csv", whole[:-cut])
    stop("loss", *night), stop("loss", *night, "--set", "log.on_bad_rows=skip")


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
@pytest.mark.parametrize("how", ["corrected", "struck out", "moved", "read anew", "of the same time"])
def test_matches_that_are_not_lost(cli, command, mode, how):
    log = Log("logs/a.csv", has_ids=how != "of the same time", more={"kind": lambda game: game.id // 10})
    night, options = job(command, mode, "logs"), ()
    log.save(GAMES), cli(*night)
    before, these, after = GAMES[:9], GAMES[9:19], GAMES[19:]
    if how == "corrected":
        these = [game.reversed for game in these]
        log.save(before + these + after)
    elif how == "struck out":
        log.save(before + [game.but("void") for game in these] + after)
        these = []
    elif how == "moved":
        log.save(before + after), Log("logs/b.parquet", more=log.more).save(these)
    elif how == "read anew":
        options, these = ("--set", "log.skip.kind=1"), []
    else:
        these = [game._replace(winner="Gus") for game in these]
        log.save(before + these + after)
    cli(*night, *options)
    assert_rated(before + these + after)


@pytest.mark.parametrize("change", [{"at": "2024-01-20 10:00:00"}, {"winner": "Gus"}], ids=str)
@pytest.mark.parametrize(("name", "prefix"), [("a.csv", ""), ("other.parquet", "m-")])
def test_in_a_run_an_id_with_another_day_or_other_players_is_lost(cli, stop, change, name, prefix):
    games = [game._replace(id=f"{prefix}{game.id}") for game in GAMES]
    cli(*job("run", None, Log("a.csv").save(games)))
    night, changed = job("run", None, name), [game._replace(**change) for game in games]
    Log(name).save(games[:-6] + changed[-6:]), stop("loss", *night)
    Log(name).save(games[:-5] + changed[-5:]), cli(*night)
    assert_rated(games[:-5] + changed[-5:])


def test_another_log_under_the_same_name_is_lost_under_other_settings_too(cli, stop):
    log = Log("a.csv").save(GAMES)
    night = job("run", None, log)
    cli(*night), log.save([game._replace(at=game.at.replace("-01-", "-02-")) for game in GAMES])
    stop("loss", *night, "--set", "log.day_first=true")


@pytest.mark.parametrize(("command", "mode"), [("update", "mirror"), ("run", None)])
def test_the_end_of_the_first_day_is_not_the_oldest(cli, stop, command, mode):
    games = season(48, a_day=40)
    log = Log("a.csv").save(games[:40])
    night = job(command, mode, log)
    cli(*night), log.save(without(games, 26, 14))
    stop("loss", *night)


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
@pytest.mark.parametrize(("has_ids", "has_clock"), [(True, True), (False, False)])
def test_twice_as_many_may_roll_out_as_arrive(cli, stop, command, mode, has_ids, has_clock):
    games, night = season(45, has_clock=has_clock), job(command, mode, "logs")
    log = Log("logs/a.csv", has_ids).save(games[:40])
    cli(*night)
    log.save(games[11:]), stop("loss", *night)
    log.save(without(games, 12, 10)), stop("loss", *night)
    log.save(games[10:]), stop("checks", *night, "--set", "checks.max_removed=9"), cli(*night)
    assert_rated(games[10:])


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
def test_half_may_roll_out_and_no_more(cli, stop, command, mode):
    games, night = season(60), job(command, mode, "logs")
    log = Log("logs/a.csv").save(games[:40])
    cli(*night)
    log.save(games[21:]), stop("loss", *night)
    log.save(games[20:]), cli(*night)
    assert_rated(games[20:])


@pytest.mark.parametrize(("command", "mode"), [("update", "dataset"), ("run", "dataset"), ("run", None)])
def test_only_the_oldest_files_may_leave_whole_and_up_to_half(cli, stop, command, mode):
    logs, night = in_files(GAMES, 10), job(command, mode, "logs")
    cli(*night)
    for gone in ([1], [3], [0, 1, 2], [0, 1]):
        in_files(GAMES, 10)
        for number in gone:
            Path(logs[number].name).unlink()
        if gone != [0, 1]:
            stop("loss", *night)
    cli(*night)
    assert_rated(GAMES[20:])


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
def test_a_file_that_loses_its_newest_rows_stops_though_others_arrive(cli, stop, command, mode):
    games, night = season(60), job(command, mode, "logs")
    first, *_ = in_files(games[:40], 20)
    cli(*night)
    in_files(games, 20), first.save(games[:12])
    stop("loss", *night)


@pytest.mark.parametrize("mode", [None, "additions", "mirror"])
def test_a_schedule_that_wipes_many_results_stops(cli, stop, mode):
    night = job("update", mode, "logs")
    log = Log("logs/a.csv").save(GAMES)
    cli(*night)
    log.save(GAMES[:20] + [game.but("unplayed") for game in GAMES[20:26]] + GAMES[26:])
    stop("loss", *night)


@pytest.mark.parametrize("mode", ["mirror", "dataset"])
def test_closed_days_are_not_lost_and_do_not_hide_a_loss(cli, stop, mode):
    night, log = job("update", mode, "logs"), Log("logs/a.csv").save(GAMES)
    cli(*night, "--set", "closed=2024-01-06")
    log.save(GAMES[24:-6]), stop("loss", *night)
    log.save(GAMES[24:]), cli(*night)
    assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
@pytest.mark.parametrize("answer", ["restore", "accept"])
def test_the_answers_to_a_loss(cli, stop, command, mode, answer):
    night, log = job(command, mode, "logs"), Log("logs/a.csv", has_ids=False).save(GAMES)
    cli(*night)
    log.save(GAMES[:30]), stop("loss", *night)
    cli(*night, "--accept", "loss") if answer == "accept" else (log.save(GAMES), cli(*night))
    assert_goes_on(cli, night, log, log.games)
    log.save(GAMES[:20]), stop("loss", *night)


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_mirror_that_holds_only_the_latest_matches_becomes_additions(cli, stop, has_ids):
    log = Log("a.csv", has_ids).save(GAMES[:30])
    night = job("update", "mirror", log)
    cli(*night), log.save(GAMES[26:])
    cli(*night, *advised(stop("loss", *night).replace(".\n", "\n"), "log.mode="))
    assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize("name", ["a.csv", "b.csv"])
def test_a_run_on_the_latest_matches_alone_becomes_an_update_or_another_ladder(cli, stop, name):
    cli(*job("run", None, Log("a.csv").save(GAMES[:30])))
    log = Log(name).save(GAMES[30:])
    message = stop("loss", "run", name, "--out", "L")
    assert "use laddermill update" in message and "another --out" in message
    cli("run", name, "--out", "other"), assert_rated(GAMES[30:], "other")
    night = job("update", None, name)
    cli(*night), assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("mode", ["mirror", "additions"])
def test_each_answer_to_the_question_for_the_mode(cli, stop, has_ids, mode):
    log = Log("a.csv", has_ids).save(GAMES[:20])
    night = job("update", None, log)
    cli(*night), log.save(GAMES[2:24])
    message = stop("", *night)
    assert stop("", *night, "--accept", "loss") == message
    cli(*night, *advised(message, f"log.mode={mode}"))
    assert_goes_on(cli, night, log, GAMES[2:24] if mode == "mirror" else GAMES[:24])


@pytest.mark.parametrize("answer", ["put back", "own file", "accept"])
def test_the_answers_to_reopening_archived_days(cli, stop, answer):
    night, log = job("update", "mirror", "logs"), Log("logs/a.csv", has_ids=False).save(GAMES)
    cli(*night, "--set", "closed=2024-01-03"), log.save(GAMES[12:]), cli(*night)
    reopen = [*night, "--set", "closed="]
    stop("loss", *reopen)
    if answer == "put back":
        log.save(GAMES)
    elif answer == "own file":
        Log("logs/archive.csv", has_ids=False).save(GAMES[:12])
    else:
        reopen += ["--accept", "loss"]
    cli(*reopen), assert_goes_on(cli, night, log, GAMES[12:] if answer == "accept" else GAMES)


SIDE_FILES = {
    "aliases": [["alias", "player"], *([f"old {number}", f"new {number}"] for number in range(100, 800))],
    "names": [["player", "name"], *([f"id {number}", f"Name {number}"] for number in range(100, 800))],
    "ratings": [["player", "rating"], *([f"id {number}", "1650"] for number in range(100, 800))],
}


@pytest.mark.parametrize(
    ("key", "name", "command", "count", "may_go"),
    [
        ("aliases", "s.csv", "run", 20, 5),
        ("aliases", "s.parquet", "update", 700, 7),
        ("names", "s.xlsx", "update", 20, 5),
        ("names", "s.csv.gz", "run", 700, 7),
        ("ratings", "s.csv", "update", 20, 5),
        ("ratings", "s.parquet", "run", 20, 5),
    ],
)
def test_a_side_file_has_the_same_limits(cli, stop, key, name, command, count, may_go):
    rows, night = SIDE_FILES[key][: count + 1], job(command, None, Log("a.csv").save(GAMES))
    save_table(name, rows), cli(*night, "--set", f"{key}={name}")
    save_table(name, rows[: -may_go - 1])
    assert f"{may_go + 1} of its {count} rows" in stop("loss", *night)
    save_table(name, rows[:-may_go]), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize(("key", "command"), [("aliases", "update"), ("names", "update"), ("ratings", "run")])
def test_a_side_file_may_not_be_emptied_or_cut_in_a_line(cli, write, stop, key, command):
    log = Log("a.csv").save(GAMES)
    night = job(command, None, log)
    save_table("s.csv", SIDE_FILES[key][:4]), cli(*night, "--set", f"{key}=s.csv")
    whole = Path("s.csv").read_text()
    header = whole.splitlines(keepends=True)[0]
    for text in ("", header, whole[:-3], whole[: whole.rindex("\n", 0, -1) - 2]):
        write("s.csv", text), stop("loss", *night)
    write("s.csv", whole[:-1]), cli(*night)
    write("s.csv", whole[:-3] + "\n"), cli(*night)
    write("s.csv", header), cli(*night, "--accept", "loss")
    assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize("cut", ["2024-01-21 12", "2024-01-21", "2024-01-2"])
def test_a_file_of_ratings_may_not_be_cut_in_a_date(cli, write, stop, cut):
    night, start = job("update", None, Log("a.csv").save(GAMES)), "player,rating,at\nAnn,1600,"
    write("s.csv", f"{start}2024-01-21 12:30\n"), cli(*night, "--set", "ratings=s.csv")
    write("s.csv", start + cut), stop("loss", *night)
    write("s.csv", f"{start}2024-01-22"), cli(*night)


def test_a_restored_file_of_aliases_still_merges(cli, write, stop):
    log = Log("a.csv").save([Game(0, "2023-12-31", "Old", "Bob"), *GAMES])
    night = job("update", None, log)
    write("s.csv", "alias,player\nOld,Ann\n"), cli(*night, "--set", "aliases=s.csv")
    write("s.csv", "alias,player\n"), log.add(LATE), stop("loss", *night)
    write("s.csv", "alias,player\nOld,Ann\n"), cli(*night)
    assert_rated([Game(0, "2023-12-31", "Ann", "Bob"), *GAMES, LATE])


def test_a_changed_setting_does_not_excuse_a_loss(cli, stop):
    night = job("update", "additions", Log("a.csv").save(GAMES))
    cli(*night)
    Log("a.csv").save([*GAMES[:20], *(game.but("unplayed") for game in GAMES[20:])])
    assert "20 of its 40" in stop("loss", *night, "--set", "leaderboard.hidden+=Ann")


def test_additions_are_not_offered_for_a_mirror_that_has_lost_its_latest(cli, stop):
    night = job("update", "mirror", Log("a.csv", has_ids=False).save(GAMES))
    cli(*night)
    Log("a.csv", has_ids=False).save(GAMES[:30])
    assert "additions" not in stop("loss", *night)


def test_a_mirrored_long_log_may_not_lose_the_rows_of_a_player(cli, stop):
    def save_races(*players):
        rows = [
            [game.id, game.at, name, rank, "ok"] for game in GAMES for rank, name in enumerate(players, 1)
        ]
        save_table("a.csv", [["match_id", "played_at", "player", "rank", "status"], *rows])

    night = job("update", "mirror", "a.csv")
    save_races("Ann", "Bob", "Cy"), cli(*night)
    save_races("Ann", "Bob")
    assert "40 of its 40" in stop("loss", *night)
    assert cli.json(*night, "--accept", "loss")["corrected"] == 40


def test_new_settings_do_not_excuse_a_file_because_another_has_its_old_bytes(cli, stop):
    night = "update", "logs", "--out", "L", "--set", "log.overlap=false"
    logs = [Log(f"logs/{number}.csv", has_ids=False) for number in (1, 2)]
    for log in logs:
        log.save(GAMES[:10])
    cli(*night)
    logs[1].save(GAMES[:3])
    assert "2.csv would lose 7 of its 10 matches" in stop("loss", *night, "--set", "log.mode=mirror")
