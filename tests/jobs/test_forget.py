"""Erasure: nothing of the player is left in any file, and no rating changes."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import laddermill
from laddermill.store.folder import Folder
from support import HEADER, WITH_IDS, assert_same, file_contents, tallies, wrecks_of

ID, ALT, NAME = "76561198000013630", "Old-Account", "Zed Quux"
LOG = (
    WITH_IDS[:-1]
    + f",note\n1,2024-01-05,{ID},Bob,1,,\n2,2024-02-05,{ALT},Cy,0,,\n3,2024-03-05,{ALT.upper()},Bob,1,,\n"
)
BAD = f"4,soon,{ID},Bob,1,,reported by {NAME}!\n"


def traces(folder):
    """The files in which the player can be found, once each is decoded."""

    def decoded(path, data):
        if path.suffix == ".arrow":
            return str(pa.ipc.open_file(data).read_all().to_pydict())
        return (
            str(pq.read_table(pa.BufferReader(data)).to_pydict())
            if path.suffix == ".parquet"
            else data.decode(errors="replace")
        )

    texts = {path: decoded(path, data).casefold() for path, data in file_contents(folder).items()}
    return [path for path, text in texts.items() if any(word.casefold() in text for word in (ID, ALT, NAME))]


@pytest.fixture
def game(cli, write):
    (
        write("aliases.csv", f"alias,player\n{ALT},{ID}\n"),
        write("names.csv", f"player,name\n{ID},{NAME}\nBob,Robert\n"),
    )
    write("ratings.csv", f"player,rating\n{ID},6000\n")
    write(
        "s.toml",
        f'aliases = "aliases.csv"\nnames = "names.csv"\nratings = "ratings.csv"\nlog.on_bad_rows = "skip"\n'
        f"[[changes]]\nfrom = 2024-06-01\nbanned = [{ID}]\n",
    )
    cli("run", write("log.csv", LOG + BAD), "--config", "s.toml", "--out", "old", "--accept", "names")
    cli("update", write("more.csv", HEADER + f"2024-04-01,Cy,{ID},1"), "--out", "old")
    return laddermill.load("old").leaderboard().drop(columns=["player", "name"])


def stored_log():
    folder = Folder("old")
    return folder.require_current(folder.read_manifest()).version.settings["log"]


def figures(folder):
    return laddermill.load(folder).leaderboard().drop(columns=["player", "name"])


@pytest.mark.parametrize("who", [ID, ALT, NAME])
def test_nothing_is_left_and_nothing_comes_back(cli, game, write, who):
    assert len(traces("old")) > 10
    assert "--yes" in cli.error("forget", "old", who, status=2) and traces("old")
    cli("forget", "old", who, "--yes")
    write("log.csv", LOG + BAD + BAD.replace("4,", "5,"))
    for arguments in (
        ["verify", "old"],
        ["forget", "old", who, "--yes"],
        ["update", "log.csv", "more.csv", "--out", "old", "--config", "s.toml"],
        ["run", "log.csv", "more.csv", "--out", "old", "--config", "s.toml", "--force"],
        *[["rollback", "old"]] * 2,
    ):
        cli(*arguments)
        assert traces("old") == []
        assert_same(figures("old"), game)
    cli("rollback", "old"), cli("verify", "old")
    assert traces("old") == [] and "Robert" in cli("leaderboard", "old").stdout


def test_spellings_merge_as_they_would_have(cli, game):
    shutil.copytree("old", "kept")
    laddermill.forget("old", ID)
    for folder in ("old", "kept"):
        cli("update", "--out", folder, "--set", "log.ignore_case=true")
    assert len(figures("old")) == len(game) - 1
    assert_same(figures("old"), figures("kept"))


def test_a_stranger_is_a_slip(cli, game):
    assert 'The nearest: "Robert"' in cli.error("forget", "old", "Roberta", "--yes")


@pytest.mark.slow
def test_killed_at_every_step_a_second_call_finishes(cli, game):
    for wreck in wrecks_of("kill", "forget", Path("wrecks/work").absolute(), NAME, "--yes"):
        assert_same(figures(wreck), game)
        cli("forget", wreck, NAME, "--yes"), cli("verify", wreck)
        assert traces(wreck) == []


def test_a_last_line_with_no_newline_keeps_no_name(cli, write):
    name = f'{NAME} "Z" Smith'
    quoted = name.replace('"', '""')
    cli("run", write("log.csv", HEADER + f'2024-01-05,Bob,"{quoted}",1'), "--out", "old")
    cli("forget", "old", name, "--yes")
    assert traces("old") == []


def test_settings_lose_the_name_and_go_on_working(cli, write):
    config = write(
        "s.toml",
        f'[log.weights.player_a]\n"{NAME}" = 0.25\n[log.results]\n"{NAME}" = 1\n"{NAME} gave up" = 0\n'
        f'[log.skip]\numpire = "{NAME}"\n[log.only]\nplayer_b = ["Bob", "{NAME}"]\n',
    )
    rows = [f"{NAME},Bob,{NAME},", f"{NAME},Bob,{NAME.upper()} gave up,", f"Cy,Bob,1,{NAME}", f"Cy,{NAME},1,"]
    for month in (1, 2, 3):
        lines = (f"2024-0{month}-0{day + 1},{row}\n" for day, row in enumerate(rows))
        write(f"{month}.csv", HEADER[:-1] + ",umpire\n" + "".join(lines))
    for folder in ("old", "kept"):
        cli("run", "1.csv", "--config", config, "--out", folder)
    cli("forget", "old", NAME, "--yes")
    for more in (["2.csv"], ["3.csv", "--config", config], ["--set", f"log.weights.player_a.{NAME}="]):
        for folder in ("old", "kept"):
            cli("update", *more, "--out", folder)
        assert traces("old") == []
        old, kept = (laddermill.load(each).leaderboard().drop(columns="player") for each in ("old", "kept"))
        assert_same(old, kept)
    assert not stored_log()["weights"]["player_a"]


def test_only_what_names_the_player_is_replaced(cli, write):
    write(
        "s.toml",
        '[log]\non_bad_rows = "skip"\nteam_separator = "-"\ncolumns.player_a = "one"\n'
        "only.ranked = 1\nweights.ranked.1 = 2\nresults.1 = 1\nweights.one.1 = 3\n",
    )
    log = "match_id,played_at,one,player_b,result,ranked\n" + "".join(
        f"{n},2024-01-0{n},1,2,1,1\n" for n in (3, 4, 5)
    )
    write("log.csv", log + "1,2024-1-32,1-3,Agent 1,1,1\n2,2024-01-01,1,1,1,1\n")
    cli("run", "log.csv", "--config", "s.toml", "--out", "old")
    before = pd.read_csv("old/rejected.csv", dtype=str)
    pseudonym = laddermill.forget("old", "1")["1"]
    before["one"] = [f"{pseudonym}-3", pseudonym]
    before.loc[1, ["player_b", "value"]] = pseudonym
    assert_same(pd.read_csv("old/rejected.csv", dtype=str), before)
    stored = stored_log()
    assert (stored["only"], stored["results"]) == ({"ranked": 1}, {"1": 1})
    assert stored["weights"] == {"ranked": {"1": 2}, "one": {pseudonym: 3}}


@pytest.mark.parametrize("alias", ["u1,u9", "u9,u1"])
def test_an_alias_gives_an_erased_history_no_name(cli, write, alias):
    names = write("names.csv", "player,name\nu1,Zelda\nu9,Zelda\nu2,Bob\n")
    log = write("log.csv", HEADER + "2024-01-05,u1,u2,1\n2024-01-06,u9,u2,1\n")
    cli("run", log, "--out", "old", "--set", f"names={names}")
    pseudonym = laddermill.forget("old", "u1")["u1"]
    aliases = write("aliases.csv", f"alias,player\n{alias}\n")
    cli("update", "--out", "old", "--set", f"aliases={aliases}")
    shown = cli("leaderboard", "old").stdout
    assert pseudonym in shown and "Bob" in shown and "Zelda" not in shown

    assert list(laddermill.forget("old", "u9")) == ["u9"]
    cli("update", write("more.csv", HEADER + "2024-01-07,u1,u2,1\n"), "--out", "old")
    assert laddermill.load("old").leaderboard().games.tolist() == [3, 3]


def test_under_exact_names_only_that_spelling_is_erased(cli, write):
    write("s.toml", "[log]\nignore_case = false\nweights.player_a.Wolf = 0.5\n")
    log = write("log.csv", HEADER + "2024-01-05,Wolf,Rook,1\n2024-01-06,wolf,Wolf,1\n")
    later = write("more.csv", HEADER + "2024-01-07,WOLF,Wolf,1\n2024-01-08,Wolf,Rook,0\n")
    cli("run", log, "--config", "s.toml", "--out", "old")
    (pseudonym,) = laddermill.forget("old", "Wolf").values()
    cli("update", later, "--out", "old")
    assert tallies("old") == {pseudonym: (1, 0, 3), "wolf": (1, 0, 0), "WOLF": (1, 0, 0), "Rook": (1, 0, 1)}


def test_what_was_erased_in_every_case_stays_so_under_exact_names(cli, write):
    cli("run", write("log.csv", HEADER + f"2024-01-05,{ALT},Rook,1\n"), "--out", "old")
    assert list(laddermill.forget("old", ALT.lower())) == [ALT.lower(), ALT]
    later = write("more.csv", HEADER + f"2024-01-07,{ALT.upper()},Rook,1\n")
    cli("update", later, "--out", "old", "--set", "log.ignore_case=false")
    assert traces("old") == [] and len(tallies("old")) == 3


@pytest.mark.parametrize("closed", ["", "2024-01-31"])
def test_the_printed_command_hides_the_player_and_leaves_closed_days(cli, write, closed):
    write("log.csv", HEADER + "2024-01-05,Cy,Bob,1\n2024-02-05,Bob,Ann,1\n")
    write("s.toml", f'closed = "{closed}"' if closed else "")
    cli("run", "log.csv", "--config", "s.toml", "--out", "old")
    command = re.search("laddermill (update .*)", cli("forget", "old", "cy", "--yes").stdout)[1]
    cli(*command.split()), cli("verify", "old")
    cli("update", write("more.csv", HEADER + "2024-03-05,Cy,Ann,1\n"), "--out", "old")
    assert set(tallies("old")) == {"Ann", "Bob"}
    assert pd.read_parquet("old/snapshots/2024-01-31.parquet")["rank"].count() == (2 if closed else 1)


def test_both_layers_of_the_settings_lose_the_name(cli, write):
    write("log.csv", HEADER + f"2024-01-05,{ALT},Bob,1\n2024-01-06,{ID},Bob,1\n2024-01-07,Ann,Bob,1\n")
    cli("run", "log.csv", "--out", "old", "--config", write("s.toml", f'leaderboard.hidden = ["{ID}"]'))
    summary = cli("update", "--out", "old", "--set", f"banned+={ALT}", "--set", "log.mode=mirror").stdout
    assert f'banned+=["{ALT}"]' in summary and "log.mode=mirror" in summary
    pseudonyms = laddermill.forget("old", [ID, ALT])
    assert traces("old") == []
    summary = laddermill.update("log.csv", "old", config="s.toml")
    assert summary.overrides == {"banned+": [pseudonyms[ALT]], "log.mode": "mirror"}
    assert tallies("old") == {"Ann": (1, 0, 0), "Bob": (0, 0, 2)} and traces("old") == []


def test_a_player_is_erased_from_a_bad_row_that_has_both_sides_in_one_cell(cli, write):
    log = write("log.csv", f"date,game,winner\n2024-01-05,{ALT} vs. Bob,Bob\nsoon,Bob vs. {ALT},Bob\n")
    columns = {"player_a": "game", "player_b": "game"}
    laddermill.run(log, "out", columns=columns, overrides={"log.on_bad_rows": "skip"})
    cli("forget", "out", ALT, "--yes")
    assert not traces("out")


def test_a_name_that_is_split_over_the_cells_of_a_rejected_row_is_forgotten(tmp_path):
    rows = ["1,Zyx,Quorra,1", "1,Bob,Stone,2", "2,Zyx,Quorra,what", "2,Zyx,Lee,nothing", "2,Bob,Stone,1"]
    (log := tmp_path / "log.csv").write_text("\n".join(["match_id,first,last,rank", *rows, ""]))
    columns = {"player": "first", "surname": "last"}
    config = {"system": "elo", "log": {"columns": columns, "date": "2020-01-01", "on_bad_rows": "skip"}}
    out = tmp_path / "ladder"
    with pytest.warns(laddermill.LaddermillWarning):
        laddermill.run(log, out=out, config=config)
    assert "Quorra" in (out / "rejected.csv").read_text()
    laddermill.forget(out, ["Zyx Quorra"])
    rejected = (out / "rejected.csv").read_text()
    assert "Quorra" not in rejected
    assert '"Zyx","Lee"' in rejected
