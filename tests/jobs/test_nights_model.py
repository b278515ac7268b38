"""Files and tables as people keep them, night after night, against the model in nights_model.py.

The model says which stops each night must have, and what the ladder then holds. A failure is shrunk, and its
notes are the files and the commands that lead to it.
"""

import contextlib
import datetime as dt
import random
import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import event, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import laddermill
from jobs.nights_model import Copy, Model, Row, Unsettled
from laddermill import limits
from support import IS_LONG, assert_same_ladder, file_contents, working_with

PLAYERS = ["Ann", "Bob", "Cy", "Zelda"]
ALIASES = {"Cyril": "Cy"}
HEADER = ("match_id", "void", "played_at", "pool", "player_a", "player_b", "score_a", "score_b")
TABLE = "table"
MODES = ["mirror", "additions", None]
EDITS = ["result", "day", "time", "player", "players", "pool", "spelling", "delete", "blank", "move"]

# Each step has a seed of its own, so that it stays the same when the shrinker drops the steps before it.
chances = st.integers(0, 9999).map(random.Random)
# What the user does about a stop, and whether the job names the folder or only the file that changed.
habits = st.tuples(st.sampled_from(["mirror", "additions", "take it back"]), st.booleans())


def day(number):
    return str(dt.date(2024, 1, 25) + dt.timedelta(number))


def stops_of(error):
    kinds = set(re.findall(r"give --accept (\w+)\.", str(error)))
    return kinds | {"mode"} if "log.mode=mirror" in str(error) else kinds


class Nights(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = contextlib.ExitStack()
        self.home = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.ladder = self.home / "ladder"

    def teardown(self):
        self.cleanup.close()

    @initialize(
        has_ids=st.booleans(),
        mode=st.sampled_from(MODES),
        has_times=st.booleans(),
        has_table=st.booleans(),
        is_cramped=st.sampled_from([False, False, True]),
        chance=chances,
    )
    def start(self, has_ids, mode, has_times, has_table, is_cramped, chance):
        if is_cramped:
            self.cleanup.enter_context(working_with())
        (self.home / "aliases.csv").write_text("alias,player\nCyril,Cy\n")
        self.model, self.has_times = Model(has_ids), has_times
        self.undo, self.pseudonyms, self.disk, self.compared = [], {}, {}, None
        self.today = self.last_id = self.files = self.query = self.spaces = 0
        for name in (self.new_name(), TABLE if has_table else self.new_name()):
            self.today += 1
            self.night({name: Copy(self.new_rows(chance, 5))}, mode=mode)
        self.undo.clear()

    # The user's files and table

    def new_name(self):
        """Several files of one name, in folders that sort as they were made."""
        self.files += 1
        return f"logs/{self.files:02}/log.csv"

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
                (self.home / name).write_text(text[:-1] if each.lacks_newline else text)
        self.disk = disk

    # One night

    def night(self, edits, habit=("mirror", False), reread=False, **changed):
        """Save the edits, where None deletes a file, and feed them. Returns whether they went through."""
        answer, feeds_folder = habit
        disk = {name: each for name, each in (self.disk | edits).items() if each}
        names = [name for name in sorted(edits) if edits[name]]
        logs, options = [self.home / "logs" / ".." / name for name in names], {}
        copies = {name: disk[name] for name in names}
        query = f"select * from games where {self.query} = {self.query} order by rowid"
        if names == [TABLE]:
            logs, copies = [f"sqlite:///{self.home / 'game.db'}"], {query: disk[TABLE]}
            options["log.query"] = query.replace(" ", " " * (1 + self.spaces), 1)
        elif names and feeds_folder and not reread:
            logs, copies = [self.home / "logs"], {name: disk[name] for name in sorted(disk) if name != TABLE}
        # A query that is not fed counts as gone only for another query.
        places = self.model.places.keys() - disk.keys()
        vanished = {name for name in places if names == [TABLE] or not name.startswith("select")}

        def expected():
            return self.model.after(copies, vanished, reread, **changed)

        def update(accept=()):
            overrides = options | {key: value or None for key, value in changed.items() if key == "closed"}
            if "mode" in changed:
                overrides["log.mode"] = changed["mode"]
            if "aliases" in changed:
                overrides["aliases"] = str(self.home / "aliases.csv") if changed["aliases"] else None
            asked = {"overrides": overrides, "accept": sorted(accept)} | ({"reread": True} if reread else {})
            note(f"update({[str(log) for log in logs]}, {asked})".replace(f"{self.home}/", ""))
            return laddermill.update(logs, self.ladder, **asked)

        try:
            model = expected()
        except Unsettled:
            event("night: unsettled")
            return False
        before = self.disk
        self.save(disk)
        for name, each in edits.items():
            if each != before.get(name):
                content = self.text(each.rows, model.has_ids) if each else "is deleted\n"
                note(f"--- {name}{' (no last newline)' * bool(each and each.lacks_newline)}\n{content}")
        event(f"night: {' '.join(sorted(model.stops)) or 'no stop'}")
        if model.stops:
            self.must_stop(update, model.stops)
            if answer == "take it back" or "refused" in model.stops:
                note("The edit is taken back.")
                self.save(before)
                return False
            if "mode" in model.stops:
                self.save(before)
                return self.night(edits, habit, reread, **changed | {"mode": answer})
        version = self.version()
        summary = update(model.stops)
        if self.version() != version:
            self.undo = [*self.undo, self.model][-limits.UNDO_STEPS :]
        self.model = model
        self.compare()
        assert summary.matches == len(model.held)
        if model.has_ids:
            # Another spelling of the same player is no correction.
            changes = [pair for pair in model.changes if len(set(model.known_as(filter(None, pair)))) == 2]
            added = [new for old, new in model.changes if not old]
            assert (summary.added, summary.corrected) == (len(added), len(changes)), summary
        return True

    def must_stop(self, update, kinds):
        before = file_contents(self.ladder)
        try:
            update()
        except laddermill.UsageError as error:
            assert kinds == {"refused"} and "closed" in str(error), error
        except laddermill.DataError as error:
            found = stops_of(error)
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
            for match in laddermill.export(self.ladder).itertuples()
        ]
        stored, held = model.known_as(stored), sorted(model.known_as(model.held), key=lambda row: row.time)
        assert Counter(stored) == Counter(held)
        if model.knows_ties:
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

    @rule(chance=chances, habit=habits, count=st.integers(0, 1))
    def rename(self, chance, habit, count):
        name, rows = self.some_place(chance)
        new = Copy(rows + self.new_rows(chance, count))
        if name != TABLE:
            self.night({name: None, name.replace(".csv", "2.csv"): new}, habit)
            return
        self.query += 1
        if not self.night({TABLE: new}, habit):
            self.query -= 1

    @precondition(lambda self: len(self.disk.keys() - {TABLE}) > 1)
    @rule(chance=chances, habit=habits)
    def delete_a_file(self, chance, habit):
        self.night({self.some_place(chance, files_only=True)[0]: None}, habit)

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
    max_examples=40 if IS_LONG else 12, stateful_step_count=14, report_multiple_bugs=False
)
