"""Which match is which, and the commands that look after a ladder."""

import datetime as dt
import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import laddermill
from laddermill import limits
from laddermill.jobs import derive
from support import (
    HEADER,
    ROOT,
    SAMPLE,
    SAMPLE_SETTINGS,
    assert_same_ladder,
    file_contents,
    published,
    working_with,
)

WITH_IDS = "match_id,played_at,player_a,player_b,result,void\n"
FIRST = WITH_IDS + "1,2024-01-05,Ann,Bob,1,\n2,2024-02-05,Cy,Bob,1,\n3,2024-03-05,Cy,Ann,0,\n"
ROWS = [f"2024-01-{day:02},Ann,Bob,1\n" for day in (1, 2, 2, 3, 4, 5)]


def counts(summary):
    return {
        key: value for key, value in summary.items() if value and key not in ("players", "as_of", "replayed")
    }


@pytest.fixture
def update(cli, write):
    def update(content, *options, name="next.csv", status=0):
        result = cli(
            "update", write(name, content), "--out", "out", "--format", "json", *options, status=status
        )
        return result.stderr if status else counts(json.loads(result.stdout))

    return update


def test_the_same_file_again_changes_nothing(update):
    assert update(FIRST) == {"matches": 3, "added": 3}
    before = file_contents("out")
    assert update(FIRST) == {"matches": 3, "duplicates": 3}
    assert update(WITH_IDS) == {"matches": 3}
    assert file_contents("out") == before


def test_an_old_export_never_undoes_a_correction_but_force_does(update):
    update(FIRST)
    original = published("out")
    assert update(WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n2,,,,,true\n") == {
        "matches": 2,
        "corrected": 1,
        "removed": 1,
    }
    assert update(FIRST) == {"matches": 2, "duplicates": 3}
    assert update(FIRST, "--force") == {"matches": 3, "added": 1, "corrected": 1, "duplicates": 1}
    assert_same_ladder("out", original)
    assert update(FIRST) == {"matches": 3, "duplicates": 3}


@pytest.mark.parametrize(
    "row",
    [
        "1,2025-01-05,Dee,Eve,1,",
        "1,2024-01-05,Dee,Eve,1,",
        "1,2025-01-05,Ann,Eve,1,",
        "2,2025-01-05,Dee,Eve,1,",
    ],
)
def test_ids_that_restart_never_wipe_or_lose_matches(update, row):
    update(FIRST + "2,,,,,true\n")
    message = update(WITH_IDS + row, "--set", "log.on_bad_rows=skip", status=1)
    assert all(word in message for word in ("next.csv, line 2", "compound match_id", "--force"))
    assert update(WITH_IDS + row, "--force")["matches"] == 2 + (row[0] == "2")


def test_ids_are_exact(update):
    ids = [
        "7",
        "007",
        "-7",
        "+7",
        "9223372036854775807",
        "9223372036854775808",
        "18446744073709551623",
        "x" * 40,
        "x" * 39 + "y",
    ]
    assert update(WITH_IDS + "".join(f"{i},2024-01-05,Ann,Bob,1,\n" for i in ids))["added"] == len(ids)
    again = pd.DataFrame(
        {"id": [7, -7, 2**63 - 1], "date": "2024-01-05", "player1": "Ann", "player2": "Bob", "result": 1}
    )
    assert laddermill.update(again, "out").duplicates == 3


def test_without_ids_a_file_may_grow_or_roll(update):
    assert update(HEADER + "".join(ROWS[:2])) == {"matches": 2, "added": 2}
    assert update(HEADER + "".join(ROWS[:4])) == {"matches": 4, "added": 2, "duplicates": 2}
    assert update(HEADER + "".join(ROWS[3:])) == {"matches": 6, "added": 2, "duplicates": 1}
    assert update(HEADER + "".join(ROWS[:3]), name="other.csv") == {"matches": 6, "duplicates": 3}
    assert update(HEADER + "2024-02-01,Ann,Bob,1\n") == {"matches": 7, "added": 1}


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_without_ids_an_edit_stops_the_update(update, row):
    update(HEADER + "".join(ROWS))
    edited = [text.replace(",1\n", ",0\n") if number == row else text for number, text in enumerate(ROWS)]
    assert "laddermill run" in update(HEADER + "".join(edited), status=1)


def test_files_of_one_name_in_different_folders_are_different_files(cli, write):
    write("a/log.csv", HEADER + "".join(ROWS))
    write("b/log.csv", HEADER + "".join(ROWS).replace("Ann", "Cy"))
    cli("run", "a", "b", "--out", "out")
    assert cli.json("update", "a", "--out", "out")["duplicates"] == 6


def test_a_renamed_players_matches_are_known_without_ids(update, write):
    update(HEADER + "".join(ROWS))
    aliases = write("aliases.csv", "alias,player\nAnn,Anna\n")
    assert update(HEADER + "".join(ROWS).replace("Ann", "Anna"), "--set", f"aliases={aliases}") == {
        "matches": 6,
        "duplicates": 6,
    }


def test_a_log_that_gains_ids_is_not_counted_twice(update):
    update(HEADER + "".join(ROWS))
    assert update("id," + HEADER + "".join(f"{n},{row}" for n, row in enumerate(ROWS))) == {
        "matches": 6,
        "duplicates": 6,
    }
    assert update("id,void\n2,yes\n") == {"matches": 5, "removed": 1}
    assert update(HEADER + "".join(ROWS), name="old.csv") == {"matches": 5, "duplicates": 6}


def test_later_files_follow_the_settled_date_order(update, cli):
    update(HEADER + "01/31/2024,Ann,Bob,1\n")
    update(HEADER + "02/03/2024,Ann,Bob,1\n")
    assert cli.json("info", "out")["as_of"] == "2024-02-03"


def test_only_what_a_change_touches_is_replayed(cli, write, update):
    with working_with():
        update(
            WITH_IDS
            + "".join(f"{n},2024-{n // 4 + 1:02}-{n % 4 + 1:02},Ann,Bob,{n % 2},\n" for n in range(40))
        )
        assert (
            cli.json("update", write("new.csv", WITH_IDS + "50,2024-10-20,Cy,Bob,1,\n"), "--out", "out")[
                "replayed"
            ]
            == 1
        )
        summary = laddermill.update(write("late.csv", WITH_IDS + "51,2024-08-20,Cy,Bob,1,\n"), "out")
    assert (summary.replayed, summary.changed_from) == (12, dt.date(2024, 8, 20))
    written_by = [
        pq.read_schema(path).metadata[b"laddermill.version"]
        for path in sorted(Path("out/snapshots").iterdir())
    ]
    assert written_by == [b"1"] * 7 + [b"3"] * 2


def test_the_day_moves_and_stays_moved(cli, update):
    update(FIRST)
    assert cli.json("update", "--out", "out", "--as-of", "today")["as_of"] == str(
        dt.datetime.now(dt.UTC).date()
    )
    cli("update", "--out", "out", "--as-of", "2024-06-30")
    update(WITH_IDS + "4,2024-04-05,Ann,Bob,1,\n")
    assert list(published("out"))[-1] == "2024-06-30.parquet"


def test_a_ladder_needs_no_original_file_and_can_be_moved(cli, write):
    (
        write("in/log.csv", FIRST),
        write("in/a.csv", "alias,player\nCy,Cyrus\n"),
        write("in/r.csv", "player,rating\nAnn,1700\n"),
    )
    options = ["--set", "aliases=in/a.csv", "--set", "ratings=in/r.csv"]
    cli("run", "in/log.csv", "--out", "expected", "--system", "elo", *options)
    cli("run", "in/log.csv", "--out", "out", "--set", "rating.scale=3000", *options)
    shutil.rmtree("in")
    shutil.move("out", "moved")
    cli("update", "--out", "moved", "--system", "elo")
    assert_same_ladder("moved", "expected")
    assert "laddermill run" in cli.error("update", "--out", "moved", "--set", "timezone=Asia/Tokyo", status=2)


@pytest.mark.parametrize(("command", "removed", "duplicates"), [("update", 0, 1), ("run", 1, 1)])
def test_a_dry_run_says_what_would_change(cli, write, update, command, removed, duplicates):
    update(FIRST)
    before = file_contents("out")
    log = write(
        "b.csv", WITH_IDS + "1,2024-01-05,Ann,Bob,0,\n3,2024-03-05,Cy,Ann,0,\n4,2024-03-06,Cy,Dee,0,\n"
    )
    summary = cli.json(command, log, "--out", "out", "--dry-run")
    assert [summary[key] for key in ("added", "corrected", "removed", "duplicates")] == [
        1,
        1,
        removed,
        duplicates,
    ]
    assert summary["movers"][0]["player"] == "Bob"
    assert "Would move most" in cli(command, log, "--out", "out", "--dry-run").stdout
    assert file_contents("out") == before
    cli(command, log, "--out", "elsewhere", "--dry-run")
    assert not Path("elsewhere").exists()


@pytest.mark.parametrize("content", [WITH_IDS + "1,2024-01-05,Ann,Bob,1,\n", FIRST.replace("2024", "2025")])
def test_a_run_that_drops_most_matches_needs_force(cli, write, update, content):
    update(FIRST)
    before = published("out")
    assert "--force" in cli.error("run", write("b.csv", content), "--out", "out")
    cli("run", "b.csv", "--out", "out", "--force")
    cli("rollback", "out")
    assert_same_ladder("out", before)


def test_old_versions_are_cleaned_up_and_rollback_ends(cli, update):
    file_counts = []
    for night in range(2 * limits.UNDO_STEPS + 3):
        update(WITH_IDS + f"{night},2024-01-{night + 1:02},Ann,Bob,1,\n")
        file_counts.append(len(file_contents("out/_store")))
    assert len(set(file_counts[limits.UNDO_STEPS + 1 :])) == 1
    for _ in range(limits.UNDO_STEPS):
        cli("rollback", "out")
    assert "no earlier version" in cli.error("rollback", "out")
    assert cli.json("info", "out")["matches"] == limits.UNDO_STEPS + 3
    cli("verify", "out")


def test_info_gives_provenance(cli, update):
    update(FIRST, "--set", "decay.factor=0.8")
    about = cli.json("info", "out")
    assert (Path(about["inputs"][0]["path"]).name, about["inputs"][0]["sha256"]) == (
        "next.csv",
        hashlib.sha256(FIRST.encode()).hexdigest(),
    )
    assert (about["settings"], about["versions"][0]["laddermill"]) == (
        {"decay": {"factor": 0.8}},
        laddermill.__version__,
    )
    assert "decay.factor = 0.8" in cli("info", "out").stdout


def test_an_export_is_read_as_written_whatever_the_log_settings(cli, write):
    config = write(
        "s.toml",
        '[log]\nencoding = "cp1252"\ndate_format = "%d/%m/%y"\n'
        '[log.columns]\nplayed_at = "When"\n[log.results]\n1 = 0\n',
    )
    write("log.csv", "When,team1,team2,result\n01/02/24,Zoë,'=x,1\n01/04/24,-5,Zoë,1\n".encode("cp1252"))
    cli("run", "log.csv", "--out", "out", "--config", config)
    cli("export", "out", "--to", "export.csv")
    cli("run", "export.csv", "--out", "again", "--config", config)
    assert_same_ladder("again", "out")
    assert cli.json("update", "export.csv", "--out", "out")["duplicates"] == 2


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink])
def test_verify_names_each_damaged_file_and_repairs_what_is_derived(cli, update, damage):
    update(
        WITH_IDS + "a,2024-01-05,Ann,Bob,1,\nb,2024-02-05,Cy,Bob,1,\nc,,,,,true\nd,2024-02-06,Cy,,1,\n",
        "--set",
        "log.on_bad_rows=skip",
    )
    expected = published("out")
    for original in file_contents("out"):
        shutil.rmtree("copy", ignore_errors=True)
        path = shutil.copytree("out", Path("copy")) / original.relative_to("out")
        damage(path)
        assert path.name in cli.error("verify", "copy")
        if path.name.startswith(("segment", "roster", "retired", "rejected-", "version")):
            assert path.name in cli.error("verify", "copy", "--repair")
        else:
            cli("verify", "copy", "--repair")
            cli("verify", "copy")
            assert_same_ladder("copy", expected)


def test_verify_replays_and_does_not_only_trust_checksums(cli, update, monkeypatch):
    encode = derive.encode
    monkeypatch.setattr(derive, "encode", lambda table, version: encode(table[1:], version))
    update(FIRST)
    assert "2024-02-29.parquet differs from a full replay" in cli.error("verify", "out")


def test_an_update_publishes_deleted_files_again(cli, update):
    update(FIRST)
    expected = published("out")
    shutil.rmtree("out/snapshots")
    update(FIRST)
    assert_same_ladder("out", expected)


def test_a_ladder_without_its_manifest_is_not_taken_for_a_new_one(cli, update):
    update(FIRST)
    for path in Path("out/_store").glob("manifest*"):
        path.unlink()
    before = file_contents("out")
    assert "manifest.json" in update(WITH_IDS + "9,2024-05-05,Ann,Bob,1,\n", status=1)
    assert file_contents("out") == before
    assert cli.json("run", "next.csv", "--out", "out", "--force")["matches"] == 1


def test_a_newer_format_is_refused_untouched(cli, update):
    update(FIRST)
    Path("out/_store/manifest.json").write_text('{"format": 2, "anything": []}')
    before = file_contents("out")
    for arguments in (
        ["leaderboard", "out"],
        ["verify", "out", "--repair"],
        ["run", "next.csv", "--out", "out", "--force"],
    ):
        assert "newer Laddermill" in cli.error(*arguments)
    assert file_contents("out") == before


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests" / "ladders").glob("format-*")), ids=lambda path: path.name
)
def test_a_ladder_of_each_released_format_opens_and_updates(cli, write, stored):
    shutil.copytree(stored / "ladder", "out")
    logs, config = sorted((stored / "logs").iterdir()), stored / "settings.toml"
    cli("verify", "out")
    # The stored hashes still recognise every row: corrected, void, with an id or without.
    assert counts(cli.json("update", *logs, "--out", "out")).keys() == {"matches", "duplicates", "rejected"}
    late = write("late.csv", WITH_IDS + "late,2024-01-20,Ann,Zoë,0,\nfinal,2024-03-09 18:00,Bob,Ann,1,\n")
    assert counts(cli.json("update", late, "--out", "out")).keys() == {"matches", "added", "corrected"}
    cli("run", *logs, late, "--out", "rebuilt", "--config", config)
    for found, expected in zip(published("out").values(), published("rebuilt").values(), strict=True):
        pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas(), rtol=1e-12)
    for command in ("rollback", "rollback", "verify"):
        cli(command, "out")


def test_the_python_api_gives_what_is_published(tmp_path):
    summary = laddermill.run(SAMPLE, out=tmp_path, config=SAMPLE_SETTINGS)
    ladder = laddermill.load(tmp_path)
    assert (summary.matches, summary["as_of"]) == (len(pd.read_csv(SAMPLE)), ladder.as_of)
    pd.testing.assert_frame_equal(ladder.snapshots(), pd.read_parquet(tmp_path / "snapshots"))
    pd.testing.assert_frame_equal(ladder.leaderboard(), pd.read_parquet(tmp_path / "leaderboard.parquet"))
