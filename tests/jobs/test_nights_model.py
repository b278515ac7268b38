"""Files and tables as people keep them, night after night, against the model in nights_model.py.

The model says which stops each night must have, and what the ladder then holds. A failure is shrunk, and its
notes are the files and the commands that lead to it.
"""

import contextlib
import datetime as dt
import gzip
import itertools
import random
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import event, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import laddermill
from jobs.nights_dataset import Dataset, dataset_stops
from jobs.nights_model import Copy, Model, Row, Unsettled, in_folder_order, less
from jobs.nights_stops import changes_closed_figures, stops_between
from laddermill.base import limits
from support import IS_LONG, assert_same_ladder, file_contents, working_with

pytestmark = pytest.mark.fuzz

PLAYERS = ["Ann", "Bob", "Cy", "Zelda"]
ALIASES = {"Cyril": "Cy"}
HEADER = ("match_id", "void", "played_at", "pool", "player_a", "player_b", "score_a", "score_b")
LONG_HEADER = ("match_id", "void", "played_at", "pool", "player", "score")
TABLE = "table"
MODES = ["mirror", "additions", None]
OLD_FILES = ["deleted", "emptied", "deleted later"]
EDITS = ["result", "day", "time", "player", "players", "pool", "spelling", "delete", "blank", "move"]

# Each step has a seed of its own, so that it stays the same when the shrinker drops the steps before it.
chances = st.integers(0, 9999).map(random.Random)
# What the user does about a stop, and whether the job names the folder or only the file that changed.
habits = st.tuples(st.sampled_from(["mirror", "additions", "take it back"]), st.booleans())
patterns = st.sampled_from(
    ["logs/{}/log.csv", "logs/{}/fix.csv", "logs/day{}.csv", "logs/day{}-fixes.csv.gz"]
)


def day(number):
    return str(dt.date(2024, 1, 25) + dt.timedelta(number))


def stops_of(error):
    kinds = set(re.findall(r"give --accept (\w+)\.", str(error)))
    return kinds | {"mode"} if "log.mode=mirror" in str(error) else kinds


def long_lines(row):
    if row.void:
        return [(row.id, "true", "", "", "", "")]
    seats = (row.a, row.score_a), (row.b, row.score_b)
    return [(row.id, "", row.time, row.pool, *seat) for seat in seats]


def duels_of(export):
    """An export with a row for each match, whichever layout it has."""
    if "player" not in export:
        return export
    a, b = (export[side::2].reset_index(drop=True) for side in (0, 1))
    assert list(a.match_id) == list(b.match_id)
    return a.assign(player_a=a.player, player_b=b.player, score_a=a.score, score_b=b.score)


class Nights(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = contextlib.ExitStack()
        self.home = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.ladder = self.home / "ladder"

    def teardown(self):
        self.cleanup.close()

    @initialize(
        layout=st.sampled_from(["no ids", "ids", "long"]),
        is_usual=st.sampled_from([True, True, False]),
        mode=st.sampled_from([*MODES, "dataset"]),
        has_times=st.booleans(),
        has_table=st.booleans(),
        is_cramped=st.sampled_from([False, False, True]),
        chance=chances,
    )
    def start(self, layout, is_usual, mode, has_times, has_table, is_cramped, chance):
        event(f"ladder: {layout}, {mode}")
        has_ids, self.is_dataset = layout != "no ids", mode == "dataset"
        if is_cramped:
            self.cleanup.enter_context(working_with())
        (self.home / "aliases.csv").write_text("alias,player\nCyril,Cy\n")
        # The unusual ladder has ids that say nothing of the order, or files that never overlap.
        overlap = None if has_ids or is_usual else False
        kind = Dataset if self.is_dataset else Model
        self.model = kind(has_ids, is_usual or not has_ids, overlap, is_long=layout == "long")
        self.has_times = has_times
        self.undo, self.pseudonyms, self.disk, self.compared = [], {}, {}, None
        self.today = self.last_id = self.query = self.spaces = 0
        self.files, self.old_copies = 7, []
        for name in (self.new_name(), TABLE if has_table and not self.is_dataset else self.new_name()):
            self.today += 1
            self.night({name: Copy(self.new_rows(chance, chance.choice([5, 5, 5, 14])))}, mode=mode)
        self.undo.clear()

    # The user's files and table

    def new_name(self, pattern="logs/{}/log.csv"):
        """By default, files of one name in folders that are a series, which runs from 9 into 10."""
        self.files += 1
        return pattern.format(self.files)

    def new_rows(self, chance, count, late=0):
        rows = []
        for _ in range(count):
            self.today += chance.choice([0, 0, 1, 2]) * (not late)
            self.last_id += 1
            time = day(self.today - late) + f" {8 + self.last_id % 12:02}:00" * self.has_times
            players = sorted(chance.sample(PLAYERS, 2))
            pool, score = chance.choice(["chess"] * 5 + ["go"]), chance.choice([13, 21])
            rows.append(
                Row(self.last_id if self.model.has_ids else None, False, time, pool, *players, 15, score)
            )
        return tuple(rows)

    def some_place(self, chance, files_only=False):
        name = chance.choice([name for name in sorted(self.disk) if name != TABLE or not files_only])
        return name, self.disk[name].rows

    def cells(self, rows, has_ids):
        lines = [HEADER, *((row.id, "true" if row.void else "", *row[2:]) for row in rows)]
        if has_ids and self.model.is_long:
            lines = [LONG_HEADER, *(line for row in rows for line in long_lines(row))]
        return [["" if cell is None else str(cell) for cell in line[0 if has_ids else 2 :]] for line in lines]

    def text(self, rows, has_ids):
        return "".join(",".join(line) + "\n" for line in self.cells(rows, has_ids))

    def save(self, disk):
        for name in self.disk.keys() - disk.keys():
            (self.home / name).unlink()
        for name, each in disk.items():
            if self.disk.get(name) == each:
                continue
            if name == TABLE:
                header, *lines = self.cells(each.rows, self.model.has_ids)
                with contextlib.closing(sqlite3.connect(self.home / "game.db")) as database, database:
                    database.execute("pragma synchronous = off")
                    database.execute("drop table if exists games")
                    database.execute(f"create table games ({', '.join(header)})")
                    database.executemany(f"insert into games values ({','.join('?' * len(header))})", lines)
            else:
                (self.home / name).parent.mkdir(parents=True, exist_ok=True)
                text = self.text(each.rows, self.model.has_ids)
                data = (text[:-1] if each.lacks_newline else text).encode()
                (self.home / name).write_bytes(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)
        self.disk = disk

    # One night

    def night(self, edits, habit=("mirror", False), reread=False, **changed):
        """Save the edits, where None deletes a file, and feed them. Returns whether they went through."""
        answer, feeds_folder = habit
        disk = {name: each for name, each in (self.disk | edits).items() if each}
        names, is_folder = [name for name in edits if edits[name]], False
        logs, options = [self.home / "logs" / ".." / name for name in names], {}
        copies = {name: disk[name] for name in names}
        query = f"select * from games where {self.query} = {self.query} order by rowid"
        if names == [TABLE]:
            logs, copies = [f"sqlite:///{self.home / 'game.db'}"], {query: disk[TABLE]}
            options["log.query"] = query.replace(" ", " " * (1 + self.spaces), 1)
        elif (edits and self.is_dataset) or (names and feeds_folder and not reread):
            logs, is_folder = [self.home / "logs"], True
            copies = {name: disk[name] for name in sorted(disk, key=in_folder_order) if name != TABLE}
        # An empty file says nothing, except in a dataset.
        copies = {name: each for name, each in copies.items() if each.rows or self.is_dataset}
        there = {name: each.rows for name, each in disk.items()}
        if names != [TABLE]:
            # A query that is not fed counts as gone only for another query.
            there |= {name: self.model.latest(name).rows for name in self.model.places if "select" in name}
        there |= {name: each.rows for name, each in copies.items()}

        def expected():
            if "aliases" in changed and changes_closed_figures(self.model, changed["aliases"]):
                return self.model, {"names"}
            if self.is_dataset:
                new = self.model.after(copies, **changed)
                return new, dataset_stops(self.model, new)
            old = self.model.renamed(copies, there)
            new = old.after(copies, old.places.keys() - there.keys(), reread, **changed)
            return new, stops_between(old, new, is_folder)

        def update(accept=()):
            overrides = options | {key: value or None for key, value in changed.items() if key == "closed"}
            if not self.model.night:
                overrides |= {"log.order_by_id": self.model.order_by_id, "log.overlap": self.model.overlap}
            if "mode" in changed:
                overrides["log.mode"] = changed["mode"]
            if "aliases" in changed:
                overrides["aliases"] = str(self.home / "aliases.csv") if changed["aliases"] else None
            asked = {"overrides": overrides, "accept": sorted(accept)} | ({"reread": True} if reread else {})
            note(f"update({[str(log) for log in logs]}, {asked})".replace(f"{self.home}/", ""))
            return laddermill.update(logs, self.ladder, **asked)

        try:
            model, stops = expected()
        except Unsettled:
            event("night: unsettled")
            return False
        before = self.disk
        self.save(disk)
        for name, each in edits.items():
            if each != before.get(name):
                content = self.text(each.rows, model.has_ids) if each else "is deleted\n"
                note(f"--- {name}{' (no last newline)' * bool(each and each.lacks_newline)}\n{content}")
        event(f"night: {' '.join(sorted(stops)) or 'no stop'}")
        if stops:
            self.must_stop(update, stops)
            if answer == "take it back" or stops & {"names", "half done", "parted"}:
                note("The edit is taken back.")
                self.save(before)
                return False
            if "mode" in stops:
                self.save(before)
                return self.night(edits, habit, reread, **changed | {"mode": answer})
        version = self.version()
        summary = update(stops)
        if self.version() != version:
            self.undo = [*self.undo, self.model][-limits.UNDO_STEPS :]
        self.model = model
        self.old_copies += [each for each in copies.values() if each not in self.old_copies]
        self.compare()
        assert summary.matches == len(model.held)
        if model.has_ids:
            # Another spelling of the same player is no correction.
            changes = [pair for pair in model.changes if len(set(model.known_as(filter(None, pair)))) == 2]
            # A match that comes back under another id is neither added nor removed.
            come = model.known_as(new._replace(id=None) for old, new in model.changes if not old)
            gone = model.known_as(old._replace(id=None) for old, new in model.changes if not new)
            counts = len(less(come, gone)), len(changes), len(less(gone, come))
            assert (summary.added, summary.corrected, summary.removed) == counts, summary
        return True

    def must_stop(self, update, kinds):
        before = file_contents(self.ladder)
        try:
            update()
        except laddermill.DataError as error:
            found = stops_of(error)
            if "parted" in kinds:
                # This stop cannot be accepted, and it may hide others.
                assert "one command" in str(error), error
                kinds = found
            kinds = {"overlap" if kind == "half done" else kind for kind in kinds}
            # Until the mode is known, the other stops may not be.
            assert "mode" in found and found <= kinds if "mode" in kinds else found == kinds, (kinds, error)
        else:
            raise AssertionError(f"No stop, though the model has {kinds}")
        assert file_contents(self.ladder) == before

    def version(self):
        return self.ladder.exists() and laddermill.info(self.ladder)["version"]

    def compare(self):
        """The ladder holds the model's matches, and its tables are those of a `run` on them."""
        model, names = self.model, {pseudonym: name for name, pseudonym in self.pseudonyms.items()}
        stored = [
            Row(
                int(match.match_id) if model.has_ids else None,
                False,
                match.played_at.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00"),
                *(match.pool, match.player_a, match.player_b, int(match.score_a), int(match.score_b)),
            ).renamed(names)
            for match in duels_of(laddermill.export(self.ladder)).itertuples()
        ]
        stored, held = model.known_as(stored), model.in_order(model.held)
        assert Counter(stored) == Counter(held), (less(stored, held), less(held, stored))
        if model.knows_ties or model.goes_by_ids:
            assert stored == held
        assert str(laddermill.info(self.ladder)["as_of"]) == model.as_of

        text = self.text([row.renamed(self.pseudonyms) for row in stored], has_ids=False)
        if self.compared != (text, model.as_of):
            self.compared = text, model.as_of
            (self.home / "model.csv").write_text(text)
            shutil.rmtree(self.home / "rebuilt", ignore_errors=True)
            laddermill.run(self.home / "model.csv", self.home / "rebuilt", as_of=model.as_of)
        assert_same_ladder(self.ladder, self.home / "rebuilt")
        if "Zelda" in self.pseudonyms:
            assert not [path for path, data in file_contents(self.ladder).items() if b"Zelda" in data]

    # What happens to logs

    @rule(chance=chances, habit=habits, late=st.sampled_from([0, 0, 2, 9]), count=st.integers(0, 3))
    def append(self, chance, habit, late, count):
        name, rows = self.some_place(chance)
        self.night({name: Copy(rows + self.new_rows(chance, count, late))}, habit)

    def edited(self, row, change, chance):
        if change == "result":
            return row._replace(score_a=15, score_b=13 if row.score_b == 21 else 21)
        if change == "day":
            return row._replace(time=day(chance.choice([-3, 1, self.today])) + row.time[10:])
        if change == "time":
            return row._replace(time=row.day + " 21:30")
        if change == "player":
            return row._replace(b="Eve" if row.b != "Eve" else "Fay")
        if change == "players":
            return row._replace(a="Gus", b="Hal")
        if change == "pool":
            return row._replace(pool="go" if row.pool == "chess" else "chess")
        if change == "spelling":
            return row.renamed({"Cy": "Cyril", "Cyril": "Cy"})
        return row._replace(score_a=None, score_b=None) if change == "blank" else row

    @rule(
        chance=chances, habit=habits, change=st.sampled_from(EDITS), again=st.sampled_from([None, *EDITS[:2]])
    )
    def edit(self, chance, habit, change, again):
        name, rows = self.some_place(chance)
        if not rows:
            return
        at = chance.randrange(len(rows))
        row, rest = rows[at], rows[:at] + rows[at + 1 :]
        if change in ("delete", "move") or row.void:
            self.night({name: Copy((row, *rest) if change == "move" else rest)}, habit)
            return
        for each in filter(None, (change, again)):
            row = self.edited(row, each, chance)
            if not self.night({name: Copy((*rest[:at], row, *rest[at:]))}, habit):
                break

    @rule(chance=chances, habit=habits, change=st.sampled_from(["time", "result", "spelling"]))
    def edit_every_row(self, chance, habit, change):
        name, rows = self.some_place(chance)
        rows = tuple(self.edited(row, change, chance) if row.is_match else row for row in rows)
        self.night({name: Copy(rows)}, habit)

    @rule(chance=chances, habit=habits, kept=st.integers(0, 4), newest_first=st.booleans())
    def roll_on(self, chance, habit, kept, newest_first):
        name, rows = self.some_place(chance)
        self.today += 1
        rows = tuple(sorted(rows, key=lambda row: row.time or "void"))[::-1][:kept][::-1]
        rows += self.new_rows(chance, 2)
        self.night({name: Copy(rows[::-1] if newest_first else rows)}, habit)

    @rule(
        chance=chances,
        habit=habits,
        shared=st.sampled_from([slice(-2, None), slice(None), slice(-1, None), slice(1, 3)]),
        change=st.sampled_from([None, None, *EDITS[:7]]),
        count=st.integers(0, 2),
    )
    def export_again(self, chance, habit, shared, change, count):
        """A new file repeats some rows of another place, perhaps with one of them mended."""
        rows = list(self.some_place(chance)[1][shared])
        if rows and rows[at := chance.randrange(len(rows))].is_match:
            rows[at] = self.edited(rows[at], change, chance)
        self.night({self.new_name(): Copy((*rows, *self.new_rows(chance, count)))}, habit)

    @precondition(lambda self: self.model.has_ids)
    @rule(
        chance=chances, habit=habits, where=st.sampled_from(["in its place", "below", "a new file", "early"])
    )
    def void(self, chance, habit, where):
        name, rows = self.some_place(chance)
        void = Row(chance.choice(rows).id if rows and where != "early" else self.last_id + 1, True)
        rows = tuple(row for row in rows if row != void and (row.id != void.id or where != "in its place"))
        edits = {self.new_name(): Copy((void,))} if where == "a new file" else {name: Copy((*rows, void))}
        self.night(edits, habit)

    @rule(chance=chances, habit=habits, is_known=st.booleans(), is_cut=st.sampled_from([True, True, False]))
    def catch_half_written(self, chance, habit, is_known, is_cut):
        name, rows = self.some_place(chance, files_only=True)
        if is_known:
            name, rows = self.new_name(), tuple(row for row in rows if row.is_match)[-2:]
        if not (is_known and rows):
            rows += self.new_rows(chance, 2)
        last = rows[-1]._replace(score_b=rows[-1].score_b // 10) if is_cut else rows[-1]
        if self.night({name: Copy((*rows[:-1], last), lacks_newline=True)}, habit):
            self.night({name: Copy(rows + self.new_rows(chance, 1))}, habit)

    @rule(chance=chances, habit=habits, is_in_line=st.booleans())
    def cut_short(self, chance, habit, is_in_line):
        """An upload that ended early, and is then finished."""
        name, rows = self.some_place(chance, files_only=True)
        kept = rows[: chance.randrange(len(rows) + 1)]
        if is_in_line and kept and kept[-1].is_match and kept[-1].score_b > 9:
            short = Copy((*kept[:-1], kept[-1]._replace(score_b=kept[-1].score_b // 10)), lacks_newline=True)
        else:
            short = Copy(kept)
        if self.night({name: short}, habit):
            self.night({name: Copy(rows)}, habit)

    @rule(chance=chances, habit=habits, by=st.sampled_from(["player", "newest first", "time"]))
    def sort(self, chance, habit, by):
        name, rows = self.some_place(chance)
        rows = sorted(rows, key=lambda row: (row.b, row.a) if by == "player" else row.time)
        self.night({name: Copy(tuple(rows[::-1] if by == "newest first" else rows))}, habit)

    @precondition(lambda self: self.has_times and not self.model.has_ids)
    @rule(chance=chances, habit=habits, count=st.integers(2, 4))
    def export_in_another_zone(self, chance, habit, count):
        rows = self.some_place(chance)[1][-count:]
        rows = tuple(row._replace(time=f"{row.day} {int(row.time[11:13]) - 1:02}:15") for row in rows)
        self.night({self.new_name(): Copy(rows)}, habit)

    @precondition(lambda self: self.model.has_ids)
    @rule(chance=chances, habit=habits, others=st.sampled_from(["none", "earlier", "all", "new"]))
    def return_unplayed(self, chance, habit, others):
        """A schedule, an old export or a new one has a known match with no result."""
        rows = [row for row in self.some_place(chance)[1] if row.is_match]
        if not rows:
            return
        at = chance.randrange(len(rows))
        before = rows[:at] if others in ("earlier", "all") else ()
        after = rows[at + 1 :] if others == "all" else self.new_rows(chance, int(others == "new"))
        self.night({self.new_name(): Copy((*before, self.edited(rows[at], "blank", chance), *after))}, habit)

    @precondition(lambda self: self.model.has_ids)
    @rule(chance=chances, habit=habits, is_elsewhere=st.booleans())
    def play_a_fixture(self, chance, habit, is_elsewhere):
        name, rows = self.some_place(chance)
        result, later = self.new_rows(chance, 2)
        fixture = self.edited(result, "blank", chance)
        if not self.night({name: Copy((*rows, fixture))}, habit):
            return
        if not is_elsewhere:
            self.night({name: Copy((*rows, result))}, habit)
        elif self.night({self.new_name(): Copy((result,))}, habit):
            self.night({name: Copy((*rows, fixture, later))}, habit)

    @precondition(lambda self: self.model.has_ids)
    @rule(chance=chances, habit=habits, pair=st.tuples(patterns, patterns), is_known=st.booleans())
    def bring_two_versions(self, chance, habit, pair, is_known):
        known = [row for row in self.some_place(chance)[1] if row.is_match]
        row = chance.choice(known) if is_known and known else self.new_rows(chance, 1)[0]
        versions = (row._replace(score_b=score) for score in chance.sample([row.score_b, 11, 30], 2))
        files = zip(map(self.new_name, pair), versions, strict=True)
        self.night({name: Copy((version,)) for name, version in files}, habit)

    @rule(chance=chances, habit=habits)
    def restore_an_old_copy(self, chance, habit):
        self.night({self.new_name(): chance.choice(self.old_copies)}, habit)

    @rule(chance=chances, habit=habits, count=st.integers(0, 1), times=st.integers(1, 2))
    def rotate(self, chance, habit, count, times):
        """As logrotate does it. The second time, the file of the first is overwritten or moved on."""
        name, rows = self.some_place(chance, files_only=True)
        older, oldest = self.new_name("logs/old{}.csv"), self.new_name("logs/old{}.csv.gz")
        for _ in range(times):
            edits = {oldest: self.disk[older]} if older in self.disk and chance.random() < 0.5 else {}
            edits[older] = Copy(rows + self.new_rows(chance, count))
            self.today += 1
            rows = self.new_rows(chance, 2)
            if not self.night(edits | {name: Copy(rows)}, habit):
                break

    @rule(chance=chances, habit=habits, count=st.integers(0, 1), pattern=patterns, is_whole=st.booleans())
    def rename(self, chance, habit, count, pattern, is_whole):
        name, rows = self.some_place(chance)
        new = Copy((rows if is_whole else rows[1:]) + self.new_rows(chance, count))
        if name != TABLE:
            self.night({name: None, self.new_name(pattern): new}, habit)
            return
        self.query += 1
        if not self.night({TABLE: new}, habit):
            self.query -= 1

    @precondition(lambda self: len(self.disk.keys() - {TABLE}) > 1)
    @rule(chance=chances, habit=habits)
    def delete_a_file(self, chance, habit):
        self.night({self.some_place(chance, files_only=True)[0]: None}, habit)

    @precondition(lambda self: self.is_dataset)
    @rule(chance=chances, habit=habits, parts=st.integers(1, 3), old=st.sampled_from(OLD_FILES))
    def compact(self, chance, habit, parts, old):
        """The rows of one or two files are dealt out to new ones."""
        names = sorted({self.some_place(chance)[0] for _ in range(2)}, key=in_folder_order)
        rows = tuple(row for name in names for row in self.disk[name].rows)
        if len({row.id for row in rows}) < len(rows) and self.model.has_ids:
            return  # Two versions in one file are an error.
        cuts = [0, *sorted(chance.randint(0, len(rows)) for _ in range(parts - 1)), len(rows)]
        edits = {self.new_name(): Copy(rows[start:stop]) for start, stop in itertools.pairwise(cuts)}
        removal = dict.fromkeys(names, Copy(()) if old == "emptied" else None)
        if old != "deleted later" or self.night(edits, habit):
            self.night(edits | removal, habit)

    @precondition(lambda self: TABLE in self.disk)
    @rule(habit=habits)
    def respace_the_query(self, habit):
        self.spaces += 1
        self.night({TABLE: self.disk[TABLE]}, habit)

    @precondition(lambda self: self.model.closed)
    @rule(chance=chances, habit=habits, count=st.integers(0, 2))
    def archive(self, chance, habit, count):
        name, rows = self.some_place(chance)
        rows = tuple(row for row in rows if row.void or self.model.is_open(row))
        self.night({name: Copy(rows + self.new_rows(chance, count))}, habit)

    # What the keeper of the ladder does

    @precondition(lambda self: not self.is_dataset)
    @rule(chance=chances, habit=habits)
    def reread(self, chance, habit):
        name, _ = self.some_place(chance, files_only=True)
        self.night({name: self.disk[name]}, habit, reread=True)

    @rule(days=st.integers(0, 8))
    def close(self, days):
        """An earlier day than before reopens the days after it."""
        self.night({}, closed=min(day(days), self.model.as_of))

    @precondition(lambda self: self.model.closed)
    @rule()
    def reopen(self):
        self.night({}, closed="")

    @precondition(lambda self: not self.is_dataset)
    @rule(chance=chances, habit=habits, mode=st.sampled_from(MODES), feeds=st.booleans())
    def switch_the_mode(self, chance, habit, mode, feeds):
        name, _ = self.some_place(chance)
        self.night({name: self.disk[name]} if feeds else {}, habit, mode=mode)

    @rule()
    def switch_the_alias(self):
        self.night({}, aliases={} if self.model.aliases else ALIASES)

    @rule(player=st.sampled_from(["Zelda", "Cy"]))
    def forget(self, player):
        if any(player in row.players for row in self.model.held) and player not in self.pseudonyms:
            note(f"forget({player})")
            self.pseudonyms |= laddermill.forget(self.ladder, player)
            self.compare()

    @precondition(lambda self: self.undo)
    @rule()
    def roll_back(self):
        note("rollback()")
        self.model = self.undo.pop()
        laddermill.rollback(self.ladder)
        self.compare()


TestNights = Nights.TestCase
TestNights.settings = settings(
    max_examples=80 if IS_LONG else 24, stateful_step_count=14, report_multiple_bugs=False
)
