"""No update changes a standing up to the closed day."""

from pathlib import Path

import pytest

from support import WITH_IDS, assert_same_ladder, published

OLD = [
    "1,2024-01-05,Ann,Bob,1,\n",
    "2,2024-02-05,Cy,Bob,1,\n",
    "3,2024-11-05,Cy,Ann,0,\n",
    "4,2025-01-05,Cy,Ann,0,\n",
]
NEW = "9,2025-02-01,Cy,Bob,1,\n"
CLOSING = "--set", "seasons.yearly=01-01", "--set", "closed=2024"


def closed_tables():
    return {name: table for name, table in published("out").items() if name < "2025"}


EDITS = [
    ([*OLD, "8,2024-06-01,Ann,Cy,1,\n"], "This match"),
    ([OLD[0].replace("Bob,1", "Bob,0"), *OLD[1:]], "This correction"),
    ([OLD[0].replace("2024-01-05", "2025-01-09"), *OLD[1:]], "This correction"),
    ([*OLD[:3], OLD[3].replace("2025-01-05", "2024-01-09")], "This correction"),
    ([OLD[0].replace(",\n", ",true\n"), *OLD[1:]], "This cancellation"),
    (OLD[1:], "Removing"),
]


@pytest.mark.parametrize(
    ("mode", "has_ids", "rows", "cause"),
    [
        *(("mirror", True, *edit) for edit in EDITS),
        *(("mirror", False, *edit) for edit in (EDITS[0], EDITS[-1])),
        *(("additions", True, *edit) for edit in EDITS[:-1]),
        ("additions", False, *EDITS[0]),
    ],
)
def test_a_refused_row_waits_until_its_days_are_reopened(cli, write, mode, has_ids, rows, cause):

    def save(rows):
        write("log.csv", "".join(row if has_ids else row.partition(",")[2] for row in [WITH_IDS, *rows]))

    save(OLD)
    cli("run", "log.csv", "--out", "out", *CLOSING, "--set", f"log.mode={mode}")
    before = closed_tables()
    save([*rows, NEW])
    for added in (1, 0):
        summary = cli.json("update", "log.csv", "--out", "out")
        assert [summary[key] for key in ("matches", "added", "corrected", "removed", "rejected")] == [
            5,
            added,
            0,
            0,
            added,
        ]
    assert closed_tables() == before
    assert Path("out/rejected.csv").read_text().count(cause) == 1
    save([*rows, NEW, NEW.replace("9,2025-02", "10,2025-03")])
    assert cli.json("update", "log.csv", "--out", "out")["matches"] == 6 and closed_tables() == before
    cli("verify", "out")

    cli("update", "--out", "out", "--set", "closed=")
    cli("update", "log.csv", "--out", "out"), cli("run", "log.csv", "--out", "rebuilt")
    assert_same_ladder("out", "rebuilt")


@pytest.mark.parametrize(
    "setting", ["decay.factor=0.5", "banned=Bob", "leaderboard.min_games=2", "rating.max_deviation=99"]
)
def test_a_setting_is_refused_with_the_change_to_write(cli, update, write, setting):
    update(WITH_IDS + "".join(OLD) + NEW, *CLOSING)
    before, last = closed_tables(), published("out")["leaderboard.parquet"]
    message = cli.error("update", "--out", "out", "--set", setting, status=2)
    config = 'closed = "2024"\nseasons.yearly = "01-01"\n' + message[message.index("[[changes]]") :]
    assert 'from = "2025"' in config
    cli("update", "--out", "out", "--config", write("s.toml", config))
    assert closed_tables() == before
    assert (published("out")["leaderboard.parquet"] == last) == setting.startswith("leaderboard")


def test_what_leaves_closed_days_alone_goes_through(cli, update, write):
    update(WITH_IDS + "".join(OLD) + "9,2025-02-01,Dee,Bob,1,\n", *CLOSING)
    ratings = write("r.csv", "player,rating,at\nAnn,6000,2025-01-02\n")
    for setting in ("banned=Dee", f"ratings={ratings}", "seasons.carry=0.5"):
        assert "changed from 2025-01-01 on" in cli("update", "--out", "out", "--set", setting).stdout
    assert "reopen" in cli.error("update", "--out", "out", "--system", "elo", status=2)
    assert "after the as-of day" in cli.error("update", "--out", "out", "--set", "closed=2025", status=2)
