"""Erasure: nothing of the player is left in any file, and no rating changes."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import laddermill
from support import HEADER, WITH_IDS, assert_same, file_contents, wrecks_of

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


def test_killed_at_every_step_a_second_call_finishes(cli, game):
    for wreck in wrecks_of("kill", "forget", Path("wrecks/work").absolute(), NAME, "--yes"):
        assert_same(figures(wreck), game)
        cli("forget", wreck, NAME, "--yes"), cli("verify", wreck)
        assert traces(wreck) == []
