"""Display names."""

from pathlib import Path

import pandas as pd
import pytest

from support import HEADER, file_contents


@pytest.fixture
def named(cli, write):
    write("site/accounts.csv", "player,name\n1,Ann\n2,Ann\n3,Cy\n")
    write("site/log.csv", HEADER + "2024-01-05,1,2,1\n2024-02-05,3,4,1\n2024-03-05,3,1,1\n")
    cli("run", "site/log.csv", "--out", "site/out", "--set", "names=site/accounts.csv")


def test_namesakes_stay_apart_and_are_told_apart(cli, named):
    table = pd.read_parquet("site/out/leaderboard.parquet")
    assert table.columns[-1] == "name" and table.set_index("player").name.fillna("").to_dict() == {
        "1": "Ann",
        "2": "Ann",
        "3": "Cy",
        "4": "",
    }
    assert "name" not in pd.read_parquet("site/out/snapshots")
    assert (
        "Ann (2)" in cli("leaderboard", "site/out").stdout
        and "Cy beat Ann (1)" in cli("history", "site/out", "Cy").stdout
    )
    assert '"1", "2"' in cli.error("history", "site/out", "Ann")
    assert cli.json("predict", "site/out", "Cy", "Ann (1)")[0]["name_a"] == "Cy"
    assert cli.json("diff", "site/out", "2024-01-01", "2024-03-05")[0]["name"] == "Cy"
    assert len(cli.json("leaderboard", "site/out", "--hidden", "Cy")) == 3


def test_a_rename_is_picked_up_from_anywhere_and_replays_nothing(cli, named, write, monkeypatch):
    before = file_contents("site/out/snapshots")
    write("site/accounts.csv", "player,name\n3,Cyrus\n")
    monkeypatch.chdir("site")
    assert cli.json("update", "--out", "out")["replayed"] == 0
    assert pd.read_parquet("out/leaderboard.parquet").name[0] == "Cyrus"
    assert list(file_contents("out/snapshots").values()) == list(before.values())
    Path("accounts.csv").unlink()
    assert "copy of the names is used" in cli("update", "--out", "out").stderr
    cli("verify", "out"), cli("rollback", "out")
    assert pd.read_parquet("out/leaderboard.parquet").name[0] == "Cy"


def test_names_given_as_aliases_stop(cli, named, write):
    aliases = write("aliases.csv", "alias,player\n1,Ann\n2,Ann\n3,Cy\n")
    assert "display names" in cli.error("update", "--out", "site/out", "--set", f"aliases={aliases}")
