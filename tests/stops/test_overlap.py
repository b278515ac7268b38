"""Files without ids that may hold the same matches, and files that have another name."""

import gzip
import random
from pathlib import Path

import pytest

from nights import LATE, MODES, PLAYERS, Game, Log, assert_goes_on, assert_rated, job, season
from stopping import advised

GAMES, DATED = season(12), season(12, has_clock=False)


def plain(name, games):
    return Log(name, has_ids=False).save(games)


def setting(message, text):
    return advised(message.replace(". ", " ").replace(".\n", "\n"), text)


@pytest.mark.parametrize(("mode", "overlap"), [*((mode, False) for mode in MODES), ("mirror", None)])
def test_logrotate_gzip_and_mv_double_nothing(cli, mode, overlap):
    night = job("update", mode, "logs", overlap=overlap)
    plain("logs/log.csv", GAMES[:3]), cli(*night)
    plain("logs/log.1.csv", GAMES[:4]), plain("logs/log.csv", GAMES[4:8]), cli(*night)
    assert_rated(GAMES[:8])
    Path("logs/log.2.csv.gz").write_bytes(gzip.compress(Path("logs/log.1.csv").read_bytes()))
    plain("logs/log.1.csv", GAMES[4:9]), plain("logs/log.csv", GAMES[9:]), cli(*night)
    assert_rated(GAMES)
    Path("logs").rename("moved")
    night = job("update", mode, "moved", overlap=overlap)
    cli(*night), assert_goes_on(cli, night, plain("moved/log.csv", GAMES[9:]), GAMES)


@pytest.mark.parametrize(
    ("mode", "name"), list(zip(MODES, ["b.parquet", "b.xlsx", "b.jsonl", "b.parquet"], strict=True))
)
def test_a_file_in_another_format_that_begins_with_a_vanished_one_is_that_file(cli, mode, name):
    plain("a.csv", DATED[:8]), cli(*job("update", mode, "a.csv", overlap=False))
    Path("a.csv").unlink()
    log = plain(name, DATED)
    night = job("update", mode, log, overlap=False)
    cli(*night), assert_goes_on(cli, night, log, DATED)


@pytest.mark.parametrize(("old", "new"), [("csv.gz", "csv.gz"), ("xlsx", "xlsx"), ("parquet", "csv")])
def test_a_file_that_was_written_anew_as_it_grew_is_known_under_another_name(cli, old, new):
    night = job("update", None, "logs", overlap=False)
    for count in (4, 8):
        plain(f"logs/a.{old}", GAMES[:count]), cli(*night)
    Path(f"logs/a.{old}").unlink(), plain(f"logs/b.{new}", GAMES), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize(("mode", "games"), [("mirror", GAMES), ("dataset", DATED)])
def test_a_file_that_takes_a_match_back_may_be_compressed(cli, mode, games):
    night, rows = job("update", mode, "logs"), [games[1].but("unplayed"), games[3]]
    Log("logs/1.csv").save(games), cli(*night), Log("logs/2.csv").save(rows), cli(*night)
    Path("logs/2.csv").unlink(), Log("logs/2.csv.gz").save(rows), cli(*night)
    assert_rated(games[:1] + games[2:])


@pytest.mark.parametrize("mode", ["additions", "mirror"])
def test_a_copy_of_a_file_that_is_still_there_is_another_file(cli, mode):
    cli(*job("update", mode, plain("a.csv", GAMES[:1]), overlap=False))
    cli(*job("update", mode, plain("b.csv", GAMES[:2]), overlap=False))
    assert_rated([GAMES[0], *GAMES[:2]])


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize(
    ("mode", "old", "new"),
    [("mirror", "a.csv", "b.csv"), ("dataset", "a/1.csv", "b/1.csv"), ("mirror", "a.xlsx", "b.xlsx")],
)
def test_a_mirror_that_is_renamed_and_edited_is_followed_once_accepted(cli, stop, has_ids, mode, old, new):
    Log(old, has_ids).save(GAMES), cli(*job("update", mode, Path(old).parts[0]))
    Path(old).unlink()
    log, night = Log(new, has_ids).save(GAMES[:3] + GAMES[4:]), job("update", mode, Path(new).parts[0])
    stop("rename", *night), cli(*night, "--accept", "rename")
    assert_goes_on(cli, night, log, log.games)


@pytest.mark.parametrize("has_ids", [True, False])
def test_two_datasets_that_share_matches_both_count_if_both_are_fed(cli, stop, has_ids):
    Log("a/1.csv", has_ids).save(GAMES[:8]), cli(*job("update", "dataset", "a"))
    log = Log("b/1.csv", has_ids).save(GAMES[3:])
    assert "give both" in stop("rename", "update", "b", "--out", "L")
    night = job("update", "dataset", "a", "b")
    cli(*night), assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize(("where", "expected"), [("match_id + 0 > 2", GAMES[2:]), ("1", GAMES)])
def test_a_changed_query_takes_over(cli, where, expected):
    log = Log("a.db").save(GAMES)
    night = job("update", "mirror", log)
    cli(*night)
    changed = *night, "--query", f"select * from games where {where}"
    if expected != GAMES:
        assert "--accept rename" in cli.error(*changed)
        changed += "--accept", "rename"
    cli(*changed), assert_goes_on(cli, night, log, expected)


@pytest.mark.parametrize(("command", "mode"), [("update", "mirror"), ("update", "dataset"), ("run", None)])
@pytest.mark.parametrize("has_ids", [True, False])
def test_a_sheet_is_known_by_its_name_or_its_rows(cli, command, mode, has_ids):
    games, book = season(30), Log("logs/club.xlsx", has_ids)
    spring, summer, autumn = games[:18], games[18:27], games[27:]
    night = job(command, mode, "logs", overlap=False)
    for sheets in (
        {"Spring": spring},
        {"Summer": summer, "Spring": spring},
        {"Autumn": autumn, "Old": spring[1:], "Summer": summer},
        {"Old": summer, "Summer": spring[1:], "Autumn": autumn},
        {"Old": summer, "Summer": spring[1:]},
    ):
        book.save(sheets), cli(*night)
        assert_rated(sorted(game for own in sheets.values() for game in own))


def test_two_sheets_whose_names_differ_only_in_spaces_are_not_taken_for_one(cli):
    book = Log("club.xlsx").save({"Jan-Feb": GAMES[:6], "Jan - Feb": GAMES[6:]})
    night = job("update", None, book)
    assert "Rename one" in cli.error(*night)
    book.save({"JanFeb": GAMES[:6], "Jan Feb": GAMES[6:]}), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize(("command", "mode"), [("update", "mirror"), ("run", "mirror")])
@pytest.mark.parametrize("kept", ["First", "Last"])
def test_deleting_a_long_sheet_is_a_loss(cli, stop, command, mode, kept):
    games = season(16)
    sheets = {"First": games[:8], "Last": games[8:]}
    book = Log("club.xlsx", has_ids=False).save(sheets)
    night = job(command, mode, book)
    cli(*night), book.save({kept: sheets[kept]})
    if kept == "Last":  # The oldest may leave whole.
        cli(*night)
    else:
        stop("loss", *night), cli(*night, "--accept", "loss")
    assert_goes_on(cli, night, book, sheets[kept])


@pytest.mark.parametrize(("mode", "rotates"), [(None, False), ("dataset", True)])
def test_two_servers_without_ids_never_stop(cli, mode, rotates):
    """Most nights, some players meet on both, and often with the same result."""
    chance, night, played = random.Random(1), job("update", mode, "logs"), {"eu": [], "us": []}
    for day in range(1, 26):
        for server, games in played.items():
            seconds = sorted(chance.sample(range(server == "us", 86400, 2), 8))
            times = (f"2024-01-{day:02} {at // 3600:02}:{at // 60 % 60:02}:{at % 60:02}" for at in seconds)
            tonight = [Game(0, at, *chance.sample(PLAYERS, 2)) for at in times]
            games += tonight
            plain(f"logs/{server}-{day}.csv", tonight) if rotates else plain(f"logs/{server}.csv", games)
        cli(*night)
    assert_rated(sorted(played["eu"] + played["us"]))


@pytest.mark.parametrize(("command", "mode"), [("update", None), ("update", "dataset"), ("run", "mirror")])
@pytest.mark.parametrize("answer", ["leave out", "accept"])
def test_three_rows_that_repeat_at_other_times_stop_and_two_do_not(cli, stop, command, mode, answer):
    shifted = [game._replace(at=game.at.replace(" 10:", " 12:")) for game in GAMES[8:11]]
    night, log = job(command, mode, "logs"), plain("logs/eu.csv", GAMES)
    cli(*night), plain("logs/us.csv", shifted)
    stop("overlap", *night)
    if answer == "accept":
        cli(*night, "--accept", "overlap")
        assert_goes_on(cli, night, log, GAMES + shifted)
    else:
        plain("logs/us.csv", shifted[:2]), cli(*night)
        assert_goes_on(cli, night, log, GAMES + shifted[:2])


@pytest.mark.parametrize(
    ("command", "mode", "name"),
    [
        ("update", None, "2.csv"),
        ("update", "mirror", "2.csv"),
        ("run", None, "2.csv"),
        ("update", "additions", "1.csv"),
    ],
)
@pytest.mark.parametrize("answer", ["rematch", "accept"])
def test_an_overlap_of_one_row_with_no_time_of_day_stops(cli, stop, command, mode, name, answer):
    night = job(command, mode, "logs")
    plain("logs/1.csv", DATED[:8]), cli(*night)
    log = plain(f"logs/{name}", DATED[7:])
    message = stop("overlap", *night)
    if answer == "accept":
        cli(*night, "--accept", "overlap")
    elif "log.overlap=false" in message:
        cli(*night, *setting(message, "log.overlap=false"))
    else:
        assert "give the later row a time of day, and accept" in message
        log.save([DATED[7]._replace(at="2024-01-02 21:00"), *DATED[8:]]), cli(*night, "--accept", "overlap")
    assert_goes_on(cli, night, log, DATED if answer == "accept" else DATED[:8] + DATED[7:])


@pytest.mark.parametrize("mode", [None, "mirror"])
@pytest.mark.parametrize(("games", "start"), [(DATED, 6), (GAMES, 7)], ids=["two rows", "a time of day"])
def test_a_surer_overlap_does_not_stop(cli, mode, games, start):
    night = job("update", mode, "logs")
    plain("logs/1.csv", games[:8]), cli(*night)
    plain("logs/2.csv", games[start:]), cli(*night)
    assert_rated(games)


@pytest.mark.parametrize("mode", [None, "mirror"])
@pytest.mark.parametrize("answer", ["rebuild", "log.overlap=true", "log.overlap=false", "accept"])
def test_the_answers_to_what_may_be_an_edited_copy(cli, stop, mode, answer):
    first = DATED[:4]
    second = [*first[:3], first[3].reversed]
    night = job("update", mode, "logs")
    plain("logs/a.csv", first), cli(*night)
    log = plain("logs/b.csv", second)
    message = stop("overlap", *night)
    if answer == "rebuild":
        Path("logs/a.csv").unlink(), cli("run", *night[1:])
    else:
        cli(*night, *(("--accept", "overlap") if answer == "accept" else setting(message, answer)))
    expected = {"rebuild": second, "log.overlap=false": first + second}.get(answer, first + second[3:])
    assert_goes_on(cli, night, log, expected)


@pytest.mark.parametrize("answer", ["compacted", "log.overlap=true", "log.overlap=false", "accept"])
def test_the_answers_to_files_of_a_dataset_that_repeat_each_other(cli, stop, answer):
    night = job("update", "dataset", "logs")
    plain("logs/1.csv", GAMES[:4]), cli(*night)
    log = plain("logs/2.parquet", GAMES)
    message = stop("overlap", *night)
    if answer == "compacted":
        Path("logs/1.csv").unlink(), cli(*night)
    else:
        cli(*night, *(("--accept", "overlap") if answer == "accept" else setting(message, answer)))
    are_rematches = answer in ("log.overlap=false", "accept")
    assert_goes_on(cli, night, log, sorted(GAMES[:4] + GAMES) if are_rematches else GAMES)


@pytest.mark.parametrize("answer", ["take out", "rebuild", "accept"])
def test_the_answers_to_earlier_matches_in_another_form(cli, stop, answer):
    log = plain("a.csv", DATED[:8])
    night = job("update", "additions", log)
    cli(*night), log.save(GAMES)
    stop("overlap", *night)
    if answer == "take out":
        log.save(GAMES[8:]), cli(*night)
    elif answer == "rebuild":
        cli("run", *night[1:])
    else:
        cli(*night, "--accept", "overlap")
    both = sorted(DATED[:8] + GAMES, key=lambda game: game.at)
    assert_goes_on(cli, night, log, both if answer == "accept" else GAMES)


def test_an_export_of_a_table_that_has_since_grown_does_not_take_its_rows(cli):
    night = job("update", "additions")
    pairs = ("Ann", "Bob"), ("Bob", "Ann"), ("Ann", "Cy")
    games = [Game(0, "2024-01-01", "Cy", "Dee"), *(Game(0, "2024-01-04", *pair) for pair in pairs)]
    grown = [*games, Game(0, "2024-01-05", "Cy", "Bob")]
    for name, rows in (("games.db", games), ("games.db", grown), ("export.csv", games)):
        plain(name, rows), cli(*night, name)
    plain("edited.csv", [games[2], games[3].reversed]), cli(*night, "edited.csv", "--accept", "overlap")
    plain("games.db", [*grown, LATE])
    assert cli.json(*night, "games.db")["added"] == 1
