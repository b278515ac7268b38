"""`log.mode = "dataset"`: a folder is one place, however its rows are spread over files."""

import collections
import itertools
import random
import shutil
from pathlib import Path
from unittest import mock

import pytest

import laddermill
from laddermill.base.errors import StopError
from laddermill.ledger.overlaps import Overlaps
from laddermill.parse import feed
from support import IS_LONG, counts, tallies

HEAD = "date,winner,loser\n"
SETTINGS = {"log.mode": "dataset", "snapshots.every": "none"}


def days(*numbers, winner="Ann", loser="Bob"):
    return HEAD + "".join(f"2024-01-{number:02},{winner},{loser}\n" for number in numbers)


@pytest.fixture
def night(cli):
    def night(*options, log="lake", status=0):
        words = "update", log, "--out", "out", "--set", "log.mode=dataset", *options
        return cli.error(*words, status=status) if status else counts(cli.json(*words))

    return night


class Lake:
    """Files of rows with many ties of time, and the changes that a lake's tools make to them."""

    def __init__(self, seed, form):
        self.chance, self.form, self.count, self.files = random.Random(seed), form, 0, {}
        self.first_open_day = 1
        for _ in range(4):
            self.add()

    def name(self):
        self.count += 1
        return f"{self.chance.choice(['', 'a/', 'z/'])}{self.chance.randrange(100):02}-{self.count}.csv"

    def row(self, number=None):
        self.count += 1
        players = self.chance.sample(["Ann", "Bob", "Cyd", "Dee"], 2)
        return number or self.count, self.chance.randint(self.first_open_day, 6), *players

    def pick(self):
        return self.chance.choice(sorted(self.files))

    def add(self):
        self.files[self.name()] = [self.row() for _ in range(self.chance.randint(1, 6))]

    def rename(self):
        self.files[self.name()] = self.files.pop(self.pick())

    def compact(self):
        names = self.chance.sample(sorted(self.files), min(3, len(self.files)))
        rows = [row for name in names for row in self.files.pop(name)]
        self.files[self.chance.choice([names[0], self.name()])] = rows

    def split(self):
        rows = self.files.pop(name := self.pick())
        cut = self.chance.randint(0, len(rows))
        self.files |= {self.chance.choice([name, self.name()]): rows[:cut], self.name(): rows[cut:]}

    def delete(self):
        del self.files[self.pick()]
        self.add()

    def edit(self):
        if rows := self.files[self.pick()]:
            index = self.chance.randrange(len(rows))
            rows[index] = self.row(rows[index][0])

    def change(self, *kinds):
        for kind in self.chance.choices(
            kinds or ["add", "rename", "compact", "split", "delete", "edit"], k=2
        ):
            getattr(self, kind)()

    def save(self):
        head, line = {
            "bare": (HEAD, "2024-01-0{1},{2},{3}\n"),
            "ids": (f"id,{HEAD}", "{0},2024-01-0{1},{2},{3}\n"),
            "long": ("match_id,date,player,rank\n", "{0},2024-01-0{1},{2},1\n{0},2024-01-0{1},{3},2\n"),
        }[self.form]
        shutil.rmtree("lake", ignore_errors=True)
        for name, rows in self.files.items():
            Path("lake", name).parent.mkdir(parents=True, exist_ok=True)
            Path("lake", name).write_text(head + "".join(line.format(*row) for row in rows))

    def tallies(self):
        rows = [row for rows in self.files.values() for row in rows]
        wins, losses = (collections.Counter(row[side] for row in rows) for side in (2, 3))
        return {name: (wins[name], 0, losses[name]) for name in wins | losses}


def assert_as_a_run(lake):
    shutil.rmtree("fresh", ignore_errors=True)
    laddermill.run("lake", "fresh", overrides=SETTINGS, accept="overlap")
    assert laddermill.load("out").leaderboard().equals(laddermill.load("fresh").leaderboard())
    assert tallies("out") == lake.tallies()


@pytest.mark.parametrize("form", ["bare", "ids", "long"])
@pytest.mark.parametrize("seed", range(10 if IS_LONG else 1))
def test_each_night_equals_a_run(cli, seed, form):
    lake = Lake(seed, form)

    def update(**overrides):
        lake.save()
        return laddermill.update("lake", "out", overrides=SETTINGS | overrides, accept=["loss", "overlap"])

    update()
    for _ in range(8):
        lake.change()
        if update().changed_from and lake.chance.random() < 0.3:
            laddermill.rollback("out")
            update()
        assert_as_a_run(lake)

    # Rows of closed days may move from file to file, and keep their order.
    lake.first_open_day = 4
    lake.add()
    update(closed="2024-01-03")
    closed = laddermill.load("out").leaderboard("2024-01-03")
    for _ in range(3):
        lake.change("add", "rename", "compact", "split")
        assert not update().rejected and tallies("out") == lake.tallies()
        assert laddermill.load("out").leaderboard("2024-01-03").equals(closed)
    for _ in range(2):
        lake.change()
        update()
        assert laddermill.load("out").leaderboard("2024-01-03").equals(closed)
    update(closed=None)
    assert_as_a_run(lake)
    laddermill.verify("out")


def test_unchanged_and_renamed_files_are_not_parsed(night, write):
    for number in (1, 2, 3):
        write(f"lake/{number}.csv", days(number))
    night()
    Path("lake/3.csv").rename("lake/0.csv")
    Path("lake/2.csv").unlink()
    with mock.patch.object(feed, "read_log", side_effect=AssertionError):
        assert night() == {"matches": 2, "removed": 1, "duplicates": 2}
    assert [Path(each["path"]).name for each in laddermill.info("out")["inputs"]] == ["0.csv", "1.csv"]


def test_a_compaction_replays_nothing_and_one_half_done_stops(cli, night, write):
    write("lake/1.csv", days(1, 2, 3))
    write("lake/2.csv", days(3, 4))
    assert night()["matches"] == 5
    write("lake/all.csv", days(1, 2, 3, 3, 4))
    assert "would count twice" in night(status=1)
    Path("lake/1.csv").unlink(), Path("lake/2.csv").unlink()
    assert night() == {"matches": 5, "duplicates": 5}
    write("lake/export.csv", days(2, 3, 3, 4, 5))
    assert night("--set", "log.overlap=true")["matches"] == 6


@pytest.mark.parametrize("old", [[(1, 4), (2, 5), (3, 6)], [(n,) for n in range(1, 7)]])
def test_old_files_beside_their_rewrite_stop_however_the_rows_are_dealt(night, write, old):
    for number, part in enumerate(old):
        write(f"lake/old-{number}.csv", days(*part))
    night()
    write("lake/new-0.csv", days(1, 3, 5))
    write("lake/new-1.csv", days(2, 4, 6))
    assert "6 rows in common" in night(status=1)


def test_a_copy_stops_a_run_over_the_ladder_too(cli, night, write):
    write("lake/old.csv", days(1, 2, 3))
    night()
    write("lake/new.csv", days(1, 2, 3))
    assert "3 rows in common" in cli.error("run", "lake", "--out", "out", "--set", "log.mode=dataset")


def session(hour, minutes=("00", "10")):
    return HEAD + "".join(f"2024-01-05 {hour}:{minute},Ann,Bob\n" for minute in minutes)


def test_a_rewrite_stops_when_its_players_meet_in_other_files_that_day(night, write):
    sessions = [session(10), session(19), session("09") + session(20).removeprefix(HEAD)]
    for number, text in enumerate(sessions):
        write(f"lake/old-{number}.csv", text)
    assert night()["matches"] == 8
    for number, text in enumerate(sessions):
        write(f"lake/new-{number}.csv", text)
    assert "8 rows in common" in night(status=1)


def test_an_edited_copy_stops_with_another_session_between_them(cli, write):
    logs = (
        write("a.csv", session(10)),
        write("b.csv", session(19)),
        write("c.csv", session(10).replace("Ann,Bob", "Bob,Ann")),
    )
    other = write("d.csv", f"{HEAD}2024-01-05 19:05,Cy,Dee\n")
    assert f"{logs[0]} and {logs[2]} have matches of" in cli.error("run", *logs, other, "--out", "out")


def test_an_edited_copy_stops_when_a_shorter_export_begins_between_them(cli, write):
    whole = session(10, ["00"]) + "".join(session(hour).removeprefix(HEAD) for hour in (11, 19))
    edited = session(19).replace("Ann,Bob", "Bob,Ann", 1)
    logs = write("a.csv", session(11)), write("b.csv", whole), write("c.csv", edited)
    assert f"{logs[1]} and {logs[2]} have matches of" in cli.error("run", *logs, "--out", "out")


@pytest.mark.parametrize("command", ["update", "run"])
@pytest.mark.parametrize(
    "before",
    [["lake"], ["lake", "--set", "log.mode=mirror"], ["lake/a", "lake/b", "--set", "log.mode=dataset"]],
)
def test_overlapping_exports_stop_when_they_become_one_dataset(cli, write, command, before):
    write("lake/a/1.csv", days(1, 2, 3, 4))
    write("lake/b/2.csv", days(2, 3, 4, 5))
    assert cli.json("update", *before, "--out", "out")["matches"] == 5
    words = command, "lake", "--out", "out", "--set", "log.mode=dataset"
    assert "3 rows in common" in cli.error(*words)
    assert cli.json(*words, "--set", "log.overlap=true", "--accept", "rename")["matches"] == 5


@pytest.mark.parametrize("command", ["update", "run"])
def test_accepting_one_copy_does_not_accept_the_next(cli, night, write, command):
    for name in "ab":
        write(f"lake/{name}.csv", days(1, 2, 3))
    night("--accept", "overlap")
    words = command, "lake", "--out", "out", "--set", "log.mode=dataset"
    assert cli.json(*words)["matches"] == 6
    write("lake/c.csv", days(1, 2, 3))
    assert "rows in common" in cli.error(*words)


@pytest.mark.parametrize("seed", range(400 if IS_LONG else 20))
@pytest.mark.usefixtures("cli")
def test_overlap_stops_are_those_of_a_fresh_run_that_compares_every_pair_of_files(write, seed):
    chance = random.Random(seed)
    log = [(f"2024-01-{5 + n // 8:02} {10 + n % 8}:00", *chance.sample("ABC", 2)) for n in range(16)]
    before, after = (chance.choice(["mirror", "dataset"]) for _ in range(2))

    def export(name):
        rows = log[chance.randrange(15) :][: chance.randint(1, chance.choice([3, 10]))]
        if chance.random() < 0.2:
            time, winner, loser = rows[edited := chance.randrange(len(rows))]
            rows[edited] = time, loser, winner
        write(f"lake/{name}.csv", HEAD + "".join(",".join(row) + "\n" for row in rows))

    def outcome(job, out, mode):
        try:
            return job("lake", out, overrides=SETTINGS | {"log.mode": mode}).matches
        except StopError as error:
            return "--accept overlap" in str(error) and "overlap"

    def every_pair(self):
        return {pair for pair in itertools.combinations(self.copies, 2) if self._meet(*pair)}

    for name in range(chance.randint(2, 4)):
        export(name)
    outcome(laddermill.update, "out", before)
    export("last")
    with mock.patch.object(Overlaps, "suspect_pairs", every_pair):
        expected = outcome(laddermill.run, "fresh", after)
    assert expected
    assert outcome(chance.choice([laddermill.update, laddermill.run]), "out", after) == expected


def test_accepted_repeats_are_not_counted_again(night, write):
    write("lake/1.csv", days(1, 2, 3, 5))
    write("lake/2.csv", days(1, 2, 3))
    night("--accept", "overlap")
    write("lake/2.csv", days(1, 2, 3, 5))
    assert night()["matches"] == 8


def test_one_repeated_row_is_a_rematch_only_without_a_time_of_day(night, write):
    write("lake/1.csv", days(1))
    write("lake/2.csv", days(1))
    assert night()["matches"] == 2
    for name in (3, 4):
        write(f"lake/{name}.csv", f"{HEAD}2024-01-02 18:30,Ann,Bob\n")
    assert "1 row in common" in night(status=1)


def test_a_loss_is_measured_on_the_whole(night, write):
    write("lake/1.csv", days(1, 2, 3, 4))
    write("lake/2.csv", days(5, 6, 7))
    night()
    write("lake/1.csv", days(1))
    assert night()["removed"] == 3
    Path("lake/2.csv").unlink()
    assert "Error: lake would lose 3 of its 4 matches" in night(status=1)
    assert night("--accept", "loss")["matches"] == 1


def test_closed_days_outlast_their_files(cli, night, write):
    write("lake/1.csv", days(1, 2))
    write("lake/2.csv", days(3, 4))
    night("--set", "closed=2024-01-04")
    # A deleted file is an archive, and has nothing to do with the same players' next match.
    Path("lake/1.csv").unlink()
    write("lake/3.csv", days(5))
    assert night() == {"matches": 5, "added": 1, "duplicates": 2, "rejected": 2}
    assert Path("out/rejected.csv").read_text().count("1.csv") == 2
    # A rewritten one has moved a match out of the closed days, which is refused whole.
    Path("lake/2.csv").unlink()
    write("lake/4.csv", days(3, 6))
    assert night()["matches"] == 5
    assert "--accept loss" in night("--set", "closed=", status=1)


def test_a_forgotten_player_stays_so_in_a_compacted_file(cli, night, write):
    write("lake/1.csv", days(1))
    write("lake/2.csv", days(2))
    night()
    (pseudonym,) = laddermill.forget("out", "Bob").values()
    shutil.rmtree("lake")
    write("lake/all.csv", days(1, 2))
    assert night() == {"matches": 2, "duplicates": 2}
    assert tallies("out") == {"Ann": (2, 0, 0), pseudonym: (0, 0, 2)}


def test_a_match_that_is_cut_across_files_follows_them_all(night, write):
    head = "match_id,date,player,rank\n"
    rows = [
        f"{n},2024-01-0{n},{name},{rank}\n" for n in (1, 2, 3, 4) for rank, name in ((1, "Ann"), (2, "Bob"))
    ]
    for number, part in enumerate((rows[:3], rows[3:6])):
        write(f"lake/{number}.csv", head + "".join(part))
    night()
    write("lake/2.csv", head + "".join(rows[6:]))
    night()
    assert tallies("out") == {"Ann": (4, 0, 0), "Bob": (0, 0, 4)}


@pytest.mark.parametrize("mode", ["dataset", "additions"])
@pytest.mark.parametrize("cut", [1, 2, 3])
def test_the_pieces_of_a_match_need_not_be_in_neighbouring_files(cli, write, cut, mode):
    def race(day):
        return [f"{day},2024-01-0{day},{name},{rank}\n" for rank, name in enumerate("ABCD", 1)]

    def night(**files):
        for name, rows in files.items():
            write(f"lake/{name}.csv", "match_id,date,player,rank\n" + "".join(rows))
        settings = {"log.mode": mode, "log.on_bad_rows": "skip"}
        with mock.patch.object(feed, "read_log", wraps=feed.read_log) as read:
            laddermill.update("lake", "out", overrides=settings)
        return {Path(call.args[1].label).stem for call in read.call_args_list}

    night(b=race(2) + race(3)[:cut])
    assert night(c=race(1)) == {"c"}
    assert night(d=race(3)[cut:] + race(4)) == {"b", "d"}
    assert tallies("out") == {"A": (4, 0, 0)} | dict.fromkeys("BCD", (0, 0, 4))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_match_in_three_pieces_is_whole_in_whichever_order_they_come(cli, write, order):
    rows = [f"2,2024-01-02,{name},{rank}\n" for rank, name in enumerate("ABCDEF", 1)]
    before, after = (f"{day},2024-01-0{day},A,1\n{day},2024-01-0{day},B,2\n" for day in (1, 3))
    files = [before, *rows[:2]], rows[2:4], [*rows[4:], after]
    for number in order:
        write(f"lake/{number}.csv", "match_id,date,player,rank\n" + "".join(files[number]))
        laddermill.update("lake", "out", overrides=SETTINGS)
    assert tallies("out") == {"A": (3, 0, 0), "B": (0, 0, 3)} | dict.fromkeys("CDEF", (0, 0, 1))


def test_other_ways_to_name_it(cli, night, write):
    for number in (1, 2, 3, 4):
        write(f"lake/{number}.csv", days(number))
    cli("run", "lake", "--out", "out")
    Path("lake/4.csv").unlink()
    assert "in quotes" in night("lake/2.csv", log="lake/1.csv", status=2)
    assert night(log="lake/*.csv")["matches"] == 3
    assert night()["matches"] == 3
    Path("lake/3.csv").unlink()
    Path("lake").rename("pond")
    assert "--accept rename" in night(log="pond", status=1)
    assert night("--accept", "rename", log="pond")["matches"] == 2
    # The ladder and its logs move together.
    Path("moved").mkdir(), Path("out").rename("moved/out"), Path("pond").rename("moved/pond")
    Path("moved/pond/2.csv").unlink()
    assert cli.json("update", "moved/pond", "--out", "moved/out")["removed"] == 1


def test_a_repeated_row_stops_although_its_file_has_to_make_room(night, write):
    # No position is left between a.csv and y.csv, so y.csv is moved for b.csv.
    write("lake/a.csv", days(1))
    night()
    write("lake/z.csv", days(20))
    night()
    write("lake/y.csv", days(2, 3, 4, 5))
    night()
    write("lake/b.csv", days(3, 4, 5))
    assert "would count twice" in night(status=1)
