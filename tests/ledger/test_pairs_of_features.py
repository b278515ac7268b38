"""Modes, ids, closed days, queries and `forget`, where two of them meet."""

import contextlib
import gzip
import re
import sqlite3
from pathlib import Path

import pytest

import laddermill
from support import HEADER, WITH_IDS, assert_same_ladder, counts, file_contents, working_with

MIRROR, ADDITIONS, CLOSED = {"log.mode": "mirror"}, {"log.mode": "additions"}, {"closed": "2024-01-31"}
SCORES = "played_at,player_a,player_b,score_a,score_b\n"
FOUR = ["2024-01-05,Ann,Bob,1", "2024-01-10,Cy,Dee,1", "2024-02-05,Ann,Cy,0", "2024-02-12,Bob,Dee,1"]
SIX = [f"2024-01-0{day},{pair},1" for day in (1, 2, 3) for pair in ("Ann,Bob", "Cy,Dee")]

pytestmark = pytest.mark.usefixtures("cli")


def save(name, rows, header=HEADER, end="\n"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(header + "\n".join(rows) + end, "utf-8")
    return name


def numbered(rows):
    return [f"{number},{row}," for number, row in enumerate(rows, 1)]


def feed(logs=(), overrides=None, **options):
    return counts(laddermill.update(logs, "out", overrides=overrides, **options))


def stops(logs, overrides=None):
    """The kinds of stop that an update has, after which nothing may have changed."""
    before = file_contents("out")
    with pytest.raises(laddermill.DataError) as caught:
        feed(logs, overrides)
    assert file_contents("out") == before
    kinds = re.findall(r"give --accept (\w+)\.", str(caught.value))
    return kinds + ["mode"] * ("log.mode=mirror" in str(caught.value))


def held(columns=("result",)):
    matches = laddermill.export("out")
    matches["played_at"] = matches["played_at"].dt.strftime("%Y-%m-%d")
    cells = matches[["played_at", "player_a", "player_b", *columns]].itertuples(index=False)
    return sorted(",".join(cell if isinstance(cell, str) else f"{cell:g}" for cell in row) for row in cells)


def test_a_query_is_one_place_whatever_its_white_space():
    url = "sqlite:///game.db"
    with contextlib.closing(sqlite3.connect("game.db", isolation_level=None)) as database:
        database.execute(f"create table games ({HEADER})")
        database.executemany("insert into games values (?, ?, ?, ?)", [row.split(",") for row in FOUR])
        feed(url, MIRROR | {"log.query": "select * from games"})
        feed(url, {"log.query": "select *  from games"})
        database.execute("delete from games where played_at = '2024-01-10'")
    assert feed(url)["removed"] == 1
    assert held() == [FOUR[0], *FOUR[2:]]


@pytest.mark.parametrize("days", [("01-10", "02-10"), ("02-10", "01-10")])
def test_a_row_that_is_redated_across_the_closed_day_is_refused_whole(days):
    old, new = ([FOUR[0], f"2024-{day},Cy,Dee,1", *FOUR[2:]] for day in days)
    feed(save("s.csv", old), MIRROR | CLOSED)
    assert feed(save("s.csv", new))["rejected"] == 1
    assert held() == sorted(old)
    later = "2024-02-20,Ann,Dee,1"
    feed(save("s.csv", [*new, later]))
    assert held() == sorted([*old, later])
    feed(overrides={"closed": None})
    assert held() == sorted([*new, later])


def test_a_match_does_not_fall_back_into_closed_days():
    moved, later = "2024-02-03,Ann,Bob,1", "2024-02-20,Ann,Dee,1"
    feed(save("s.csv", numbered(FOUR), WITH_IDS), MIRROR)
    unchanged = numbered(FOUR)[2:]
    feed(save("f.csv", [f"1,{moved},", *unchanged], WITH_IDS))
    feed(overrides=CLOSED)
    summary = feed(save("f.csv", [*unchanged, f"5,{later},"], WITH_IDS))
    assert (summary["added"], summary["rejected"]) == (1, 1)
    feed(["s.csv", "f.csv"])
    assert held() == sorted([moved, *FOUR[1:], later])


@pytest.mark.parametrize("fix", ["s.csv", "f.csv"])
def test_a_file_that_agrees_with_the_ladder_can_be_mirrored_and_closed(fix):
    rows, later = numbered(FOUR), "2024-02-20,Ann,Dee,1"
    feed(save("s.csv", rows, WITH_IDS), ADDITIONS)
    for result in "01":
        summary = feed(save(fix, [f"1,2024-01-05,Ann,Bob,{result},", *rows[1:]], WITH_IDS))
        assert summary["corrected"] == 1
    feed(overrides=MIRROR | CLOSED)
    assert feed(save("s.csv", [*rows, f"5,{later},"], WITH_IDS)) == {
        "matches": 5,
        "added": 1,
        "duplicates": 4,
    }
    assert held() == [*FOUR, later]


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_closed_season_can_be_archived_out_of_a_sheet(has_ids):
    matches = [*SIX, "2024-02-05,Ann,Cy,0", "2024-02-06,Ann,Bob,1", "2024-02-07,Cy,Dee,1"]
    rows, header = (numbered(matches), WITH_IDS) if has_ids else (matches, HEADER)
    feed(save("s.csv", rows[:7], header), MIRROR | CLOSED)
    for end in (7, 8, 9):
        feed(save("s.csv", rows[6:end], header))
        assert held() == matches[:end]


def test_a_replacement_is_accepted_once():
    first, second = numbered(FOUR), ["1,2024-03-01,Eve,Fay,1,"]
    feed(save("s.csv", first, WITH_IDS), MIRROR)
    assert stops(save("f.csv", second, WITH_IDS)) == ["replacement"]
    feed("f.csv", accept="replacement")
    feed(save("f.csv", [*second, "5,2024-03-02,Ann,Bob,1,"], WITH_IDS))
    feed(save("s.csv", [*first, "6,2024-03-03,Ann,Bob,0,"], WITH_IDS))
    assert held() == [*FOUR[1:], "2024-03-01,Eve,Fay,1", "2024-03-02,Ann,Bob,1", "2024-03-03,Ann,Bob,0"]


def test_a_deleted_copy_does_not_keep_an_edited_row_alive():
    save("logs/a.csv", FOUR[:3]), save("logs/copy.csv", FOUR[:3])
    feed("logs", MIRROR)
    mended = ["2024-01-05,Ann,Bob,0", *FOUR[1:3]]
    save("logs/a.csv", mended), Path("logs/copy.csv").unlink()
    assert stops("logs") == ["rename"]
    with pytest.raises(laddermill.DataError, match=r"copy\.csv"):
        feed("logs")
    feed("logs", accept="rename")
    assert held() == mended


def test_the_as_of_day_stays_at_the_closed_day():
    feed(save("s.csv", FOUR[:3]), MIRROR | CLOSED)
    summary = laddermill.update(save("s.csv", FOUR[:2]), "out")
    assert (summary.removed, str(summary.as_of)) == (1, "2024-01-31")
    assert held() == FOUR[:2]


def test_a_setting_is_refused_if_it_changes_a_closed_day_between_snapshots():
    feed(save("s.csv", [FOUR[0], *FOUR[2:]]), CLOSED | {"snapshots.every": "month"})
    before = file_contents("out")
    ban = [{"from": "2024-01-10", "banned": ["Ann"]}, {"from": "2024-01-20", "banned": []}]
    with pytest.raises(laddermill.UsageError, match="closed"):
        feed(overrides={"changes": ban})
    assert file_contents("out") == before


def test_a_half_written_line_grows_after_a_forget():
    header, first = "played_at,result,player_a,player_b\n", "2024-01-05,1,Ann,Bob"
    feed(save("s.csv", [first, "2024-01-06,1,Zelda,Bo"], header, end=""), ADDITIONS)
    pseudonym = laddermill.forget("out", "Zelda")["Zelda"]
    feed(save("s.csv", [first, "2024-01-06,1,Zelda,Bob"], header))
    assert held() == [FOUR[0], f"2024-01-06,{pseudonym},Bob,1"]
    assert set(laddermill.load("out").leaderboard(min_games=0).player) == {"Ann", "Bob", pseudonym}


@pytest.mark.parametrize("forgets", [False, True])
def test_a_void_match_stays_void_when_it_is_redated(forgets):
    rows = numbered(["2024-01-05,Zelda,Bob,1", "2024-01-06,Zelda,Cy,1", FOUR[2]])
    feed(save("s.csv", rows, WITH_IDS))
    feed(save("void.csv", ["1,,,,,true"], WITH_IDS))
    if forgets:
        laddermill.forget("out", "Zelda")
    assert feed(save("s.csv", ["1,2024-01-08,Zelda,Bob,1,", *rows[1:]], WITH_IDS)) == {
        "matches": 2,
        "duplicates": 3,
    }


@pytest.mark.parametrize("is_newest_first", [False, True])
def test_only_a_line_that_grew_in_place_is_a_correction(is_newest_first):
    header = "played_at,result,player_a,player_b\n"
    other, bob, bobby = "2024-01-05,1,Cy,Dee", "2024-01-05,1,Ann,Bob", "2024-01-05,1,Ann,Bobby"
    feed(save("s.csv", [other, bob], header, end=""), ADDITIONS | {"log.overlap": True})
    summary = feed(save("s.csv", [bobby, other] if is_newest_first else [other, bob, bobby], header, end=""))
    assert (summary.get("added"), summary.get("corrected")) == (1, None)
    assert held() == ["2024-01-05,Ann,Bob,1", "2024-01-05,Ann,Bobby,1", "2024-01-05,Cy,Dee,1"]


ANNS = ["2024-01-05,Ann,Bob,1", "2024-01-06,Ann,Cy,1", "2024-01-07,Dee,Ann,1"]
MISDATED = ["2023-01-01,Eve,Fay,1", *SIX]


@pytest.mark.parametrize(
    ("old", "new", "has_ids"),
    [
        pytest.param(ANNS, [row.replace("Ann", "Anne") for row in ANNS], False, id="a renamed player"),
        pytest.param(MISDATED, ["2024-01-01,Eve,Fay,1", *SIX], False, id="the oldest row's year"),
        pytest.param(FOUR, FOUR[1:], False, id="the oldest row deleted"),
        pytest.param(FOUR, FOUR[:3], True, id="a row with an id deleted"),
    ],
)
def test_a_file_that_has_lost_a_match_asks_for_the_mode(old, new, has_ids):
    def saved(rows):
        return save("s.csv", numbered(rows), WITH_IDS) if has_ids else save("s.csv", rows)

    feed(saved(old))
    assert stops(saved(new)) == ["mode"]
    feed("s.csv", MIRROR, accept=[] if set(old) & set(new) else ["loss"])
    assert held() == sorted(new)


def test_a_rotated_file_needs_no_mode():
    feed(save("s.csv", FOUR[:2])), feed(save("s.csv", FOUR[2:3])), feed(save("s.csv", FOUR[2:]))
    assert held() == FOUR


def timed(time):
    return [row.replace(",", f" {time},", 1) for row in SIX]


@pytest.mark.parametrize("name", ["monday.csv", "tuesday.csv"])
@pytest.mark.parametrize(
    ("old", "new", "header"),
    [
        pytest.param(SIX, [row[:-1] + "21,15" for row in SIX], SCORES, id="scores"),
        pytest.param(SIX, timed("18:00"), HEADER, id="times of day"),
        pytest.param(timed("18:00"), timed("18:00+01:00"), HEADER, id="offsets"),
        pytest.param(timed("18:00+02:00"), timed("18:00+01:00"), HEADER, id="a zone's new rules"),
    ],
)
def test_an_export_in_another_form_is_not_counted_again(old, new, header, name):
    feed(save("monday.csv", old), ADDITIONS)
    assert stops(save(name, new, header)) == ["overlap"]


@pytest.mark.parametrize("at", [0, 3, 5])
def test_a_sheet_under_a_new_name_with_a_mended_result_stops(at):
    feed(save("sheet.csv", SIX))
    assert stops(save("sheet 2.csv", [*SIX[:at], SIX[at][:-1] + "0", *SIX[at + 1 :]])) == ["overlap"]


@pytest.mark.parametrize(
    ("answer", "matches"), [({"log.overlap": False}, 4), ({"log.overlap": True}, 3), ({}, 3)]
)
def test_two_files_of_one_day_may_hold_a_rematch(answer, matches):
    feed(save("morning.csv", ["2024-01-05,Ann,Bob,1", "2024-01-05,Cy,Dee,1"]))
    assert stops(save("evening.csv", ["2024-01-05,Ann,Bob,1", "2024-01-05,Ann,Cy,1"])) == ["overlap"]
    assert feed("evening.csv", answer, accept=[] if answer else ["overlap"])["matches"] == matches
    assert feed(["morning.csv", "evening.csv"])["matches"] == matches


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("mode", [{}, ADDITIONS, MIRROR], ids=["no mode", "additions", "mirror"])
def test_a_file_follows_a_mended_reading(mode, has_ids):
    rows = ["01/02/2024,Ann,Bob,1", "03/02/2024,Cy,Dee,1", "05/02/2024,Ann,Cy,0", "06/02/2024,Bob,Dee,1"]
    rows, header = (numbered(rows), WITH_IDS) if has_ids else (rows, HEADER)
    right = ["2024-02-01,Ann,Bob,1", "2024-02-03,Cy,Dee,1", "2024-02-05,Ann,Cy,0", "2024-02-06,Bob,Dee,1"]
    feed(save("monday.csv", rows[:3], header), mode | {"log.day_first": False})
    feed("monday.csv", {"log.day_first": True})
    assert held() == right[:3]
    feed(save("tuesday.csv", rows[1:], header))
    assert held() == right


@pytest.mark.parametrize("is_one_command", [False, True])
@pytest.mark.parametrize(
    "other",
    [
        pytest.param("1,2024-01-05,go,Ann,Bob,0", id="another pool"),
        pytest.param("1,2024-01-12,chess,Ann,Bob,0", id="another week"),
        pytest.param("1,2024-01-05,chess,Ann,Cy,0", id="another event"),
    ],
)
def test_an_id_that_is_used_again_stops(other, is_one_command):
    header = "match_id,played_at,pool,player_a,player_b,result\n"
    first = save("a.csv", ["1,2024-01-05,chess,Ann,Bob,1"], header)
    feed(save("old.csv", ["7,2024-01-02,chess,Cy,Dee,1"], header) if is_one_command else first)
    assert stops([first] * is_one_command + [save("b.csv", [other], header)]) == ["replacement"]


def test_an_export_that_is_cut_in_a_score_does_not_change_the_winner():
    header = "match_id," + SCORES
    rows = ["1,2024-01-05,Cy,Dee,21,3", "2,2024-01-06,Ann,Bob,15,21", "3,2024-01-07,Ann,Cy,21,9"]
    feed(save("monday.csv", rows[:2], header))
    assert stops(save("tuesday.csv", [rows[0], rows[1][:-1]], header, end="")) == ["replacement"]
    feed(save("wednesday.csv", rows, header))
    assert "2024-01-06,Ann,Bob,15,21" in held(["score_a", "score_b"])
    laddermill.run("wednesday.csv", "rebuilt")
    assert_same_ladder("out", "rebuilt")


@pytest.mark.parametrize("name", ["a.csv", "z.csv"])
def test_a_refused_edit_stays_whole_when_another_file_repeats_it(name):
    redated = [*FOUR[:3], "2024-01-12,Bob,Dee,1"]
    feed(save("logs/s.csv", FOUR), MIRROR | CLOSED)
    feed(save("logs/s.csv", redated))
    save(f"logs/{name}", redated)
    feed("logs")
    assert held() == FOUR


def test_a_night_goes_on_after_two_closed_rows_were_edited_alike():
    old = ["2024-01-30 12:00,Cy,Dee,1", "2024-01-30 13:00,Cy,Dee,1"]
    save("logs/a.csv", old), save("logs/b.csv", FOUR[2:3])
    feed("logs", MIRROR | CLOSED)
    save("logs/a.csv", ["2024-01-30 21:30,Cy,Dee,1"] * 2)
    feed("logs")
    save("logs/c.csv", FOUR[3:])
    feed("logs")
    assert held() == ["2024-01-30,Cy,Dee,1"] * 2 + FOUR[2:]


def test_rows_in_the_middle_of_two_files_are_no_overlap_of_exports():
    feed(save("a.csv", ["2024-01-27,Ann,Cy,1", "2024-01-28,Ann,Bob,1", "2024-01-28,Ann,Dee,1"]))
    later = ["2024-01-28,Eve,Fay,1", "2024-01-28,Ann,Bob,1", "2024-02-04,Bob,Cy,1"]
    assert stops(save("b.csv", later)) == ["overlap"]


MENDED = ["2024-01-05,Ann,Bob,0", *FOUR[1:]]


@pytest.mark.parametrize("later_mode", [MIRROR, ADDITIONS], ids=["mirror", "additions"])
@pytest.mark.parametrize("first", [MENDED[0], "2024-01-05,Ann,Bob,"], ids=["mended", "unplayed"])
def test_a_backup_does_not_undo_an_edit_of_a_mirrored_file(first, later_mode):
    feed(save("s.csv", numbered(FOUR), WITH_IDS), MIRROR)
    feed(save("s.csv", numbered([first, *FOUR[1:]]), WITH_IDS))
    later = "2024-02-20,Ann,Dee,1"
    feed(save("s.csv", numbered([first, *FOUR[1:], later]), WITH_IDS))
    feed(save("backup.csv", numbered(FOUR)[:3], WITH_IDS), later_mode)
    assert held() == [*(MENDED if first == MENDED[0] else FOUR[1:]), later]


def test_a_row_that_is_put_back_in_a_mirrored_file_does_not_undo_a_correction():
    rows = numbered(FOUR)
    feed(save("s.csv", rows, WITH_IDS), MIRROR)
    feed(save("fix.csv", numbered(MENDED)[:1], WITH_IDS))
    feed(save("s.csv", rows[1:], WITH_IDS))
    feed(save("s.csv", rows, WITH_IDS))
    assert held() == MENDED


def test_a_withdrawn_correction_gives_way_to_the_version_that_arrived_last():
    others, draw = numbered(FOUR)[1:], "2024-01-05,Ann,Bob,0.5"
    save("logs/a.csv", others, WITH_IDS), save("logs/b.csv", numbered(FOUR), WITH_IDS)
    feed("logs", MIRROR)
    for name, rows in (("a", numbered(MENDED)), ("c", [f"1,{draw},", *others]), ("c", others)):
        save(f"logs/{name}.csv", rows, WITH_IDS)
        feed("logs")
    assert held() == MENDED


def test_a_renamed_schedule_does_not_take_a_result_back():
    schedule = numbered(["2024-01-05,Ann,Bob,", *FOUR[1:]])
    feed(save("schedule.csv", schedule, WITH_IDS))
    feed(save("results.csv", numbered(FOUR)[:1], WITH_IDS))
    Path("schedule.csv").unlink()
    # With a blank line, its rows are no longer on their lines.
    feed(save("season.csv", ["", *schedule], WITH_IDS))
    assert held() == FOUR


SCORED = ["1,2024-01-05,Cy,Dee,21,3", "2,2024-01-06,Ann,Bob,15,21"]


def test_a_cut_line_does_not_bring_back_a_replaced_version():
    feed(save("s.csv", SCORED, "match_id," + SCORES), ADDITIONS)
    feed(save("fix.csv", ["2,2024-01-06,Ann,Bob,15,13"], "match_id," + SCORES))
    assert stops(save("s.csv", [SCORED[0], SCORED[1][:-1]], "match_id," + SCORES, end="")) == ["loss"]


def test_a_cut_copy_that_was_completed_is_no_correction():
    header, cut = "match_id," + SCORES, [SCORED[0], SCORED[1][:-1]]
    feed(save("s.csv", cut, header, end=""))
    feed(save("s.csv", SCORED, header))
    assert stops(save("copy.csv", cut, header, end="")) == ["replacement"]


def test_an_overwritten_archive_is_known_when_it_comes_back():
    feed(save("log.csv", FOUR[:2]), {"log.overlap": False})
    feed([save("log.1.csv", FOUR[:2]), save("log.csv", FOUR[2:3])])
    feed([save("log.1.csv", FOUR[2:3]), save("log.csv", FOUR[3:])])
    feed(save("restored.csv", FOUR[:2]))
    assert held() == FOUR


def test_a_copy_in_another_zone_stops_wherever_the_batches_end():
    rows = [f"2024-01-{day:02} {{}}:00,P{day},P{day + 1},1" for day in range(1, 15)]
    with working_with():
        feed(save("all.csv", [row.format(18) for row in rows]))
        for start in range(8):
            assert stops(save("part.csv", [row.format(17) for row in rows[start : start + 3]])) == ["overlap"]


def test_a_copy_that_differs_only_in_summer_time_stops():
    winter = timed("18:00")
    summer = [
        f"2024-07-0{day} {{}}:00,Ann,{player},1" for day, player in enumerate(["Bob", "Cy", "Dee"] * 2, 1)
    ]
    feed(save("utc.csv", [*winter, *(row.format(17) for row in summer)]))
    assert stops(save("london.csv", [*winter, *(row.format(18) for row in summer)])) == ["overlap"]


def week(number):
    return [f"2024-0{number}-0{day},P{day},P{day + number},1" for day in range(1, 8)]


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize("how", ["mirror", "dataset", "run"])
def test_logrotate_may_overwrite_the_oldest_file(how, grows):
    for newest in (3, 4, 5):
        for age in range(3):
            save(f"logs/log{age}.csv", week(newest - age)[: 6 if grows and not age else 7])
        if how == "run":
            laddermill.run("logs", "out")
        else:
            feed("logs", {"log.mode": how})
    assert held() == [*week(3), *week(4), *week(5)[: 6 if grows else 7]]


def test_a_file_that_is_copied_over_the_oldest_is_a_loss():
    for number in (1, 2, 3):
        save(f"logs/{number}.csv", week(number))
    feed("logs", MIRROR)
    save("logs/1.csv", week(2))
    assert stops("logs") == ["loss"]


@pytest.mark.parametrize("mode", [ADDITIONS, MIRROR], ids=["additions", "mirror"])
def test_a_corrected_closed_match_that_returns_unplayed_is_refused_until_it_is_reopened(mode):
    feed(save("s.csv", numbered(FOUR), WITH_IDS), mode)
    feed(save("fix.csv", numbered(MENDED)[:1], WITH_IDS))
    feed(overrides=CLOSED)
    assert feed(save("new.csv", numbered(["2024-01-05,Ann,Bob,", *FOUR[1:]]), WITH_IDS)).get("rejected") == 1
    assert held() == MENDED
    feed(overrides={"closed": None})
    assert held() == FOUR[1:]


def test_a_window_that_is_then_mirrored_would_lose_what_has_aged_out():
    feed(save("s.csv", [*week(1), *week(2)[:2]]), ADDITIONS)
    feed(save("s.csv", week(2)[:4]))
    assert stops(save("s.csv", week(2)[:5]), MIRROR) == ["loss"]


def test_an_edit_keeps_its_position_though_another_mirrored_file_has_the_old_version():
    rows = ["b,2024-01-05,Ann,Bob,1,", "a,2024-01-05,Ann,Cy,1,"]
    save("logs/1.csv", rows, WITH_IDS), save("logs/2.csv", rows[:1], WITH_IDS)
    feed("logs", MIRROR)
    save("logs/1.csv", ["b,2024-01-05,Ann,Bob,0,", rows[1]], WITH_IDS)
    feed("logs")
    assert laddermill.export("out")[["match_id", "result"]].to_numpy().tolist() == [["b", 0], ["a", 1]]


def test_exports_may_overlap_in_a_rematch():
    first = ["2024-01-05,Ann,Bob,1", "2024-01-05,Cy,Dee,1", "2024-01-05,Ann,Bob,1"]
    feed(save("monday.csv", first))
    feed(save("tuesday.csv", [*first[1:], "2024-01-05,Ann,Cy,1"]))
    assert held() == sorted([*first, "2024-01-05,Ann,Cy,1"])


def test_an_overwritten_file_that_was_once_mirrored_is_no_part_of_its_successor():
    rows = numbered([*FOUR, "2024-02-20,Ann,Dee,1"])
    feed([save("old.csv", rows[:2], WITH_IDS), save("log.csv", rows[2:4], WITH_IDS)], MIRROR)
    feed([save("old.csv", rows[2:4], WITH_IDS), save("log.csv", rows[4:], WITH_IDS)], {"log.mode": None})
    assert feed(save("old.csv", [rows[3], rows[2]], WITH_IDS)) == {"matches": 5, "duplicates": 2}


def test_a_half_written_line_of_a_compressed_file_grows_without_a_mode():
    text = SCORES + "2024-01-05,Cy,Dee,21,3\n2024-01-06,Ann,Bob,15,2"
    for end in ("", "1\n"):
        Path("s.csv.gz").write_bytes(gzip.compress((text + end).encode()))
        feed("s.csv.gz")
    assert held(["score_a", "score_b"]) == ["2024-01-05,Cy,Dee,21,3", "2024-01-06,Ann,Bob,15,21"]
