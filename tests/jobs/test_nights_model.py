"""Files as people keep them, night after night, against a model of the rules in docs/logs.md."""

import datetime as dt
import itertools
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import laddermill
from laddermill.cli import main
from support import assert_same_ladder, seeds, working_with

PLAYERS = ["Ann", "Bob", "Cy", "Dee"]
# Several files of one name.
FILES = ["logs/eu/log.csv", "logs/us/log.csv", "logs/z.csv"]


class Row(NamedTuple):
    id: int
    date: str
    a: str
    b: str
    score_a: int | str
    score_b: int | str


def merged_without_ids(copies, aliases):
    """The n-th such row of any copy is one match."""
    matches, held = [], Counter()
    for rows in copies:
        seen = Counter()
        for row in rows:
            key = row.date, aliases.get(row.a, row.a), aliases.get(row.b, row.b), row.score_a, row.score_b
            seen[key] += 1
            if seen[key] > held[key]:
                held[key] += 1
                matches.append(row)
    return matches


def merged_with_ids(copies, names):
    """A version corrects its match, unless it is an old one that its own file has not gone back to."""
    live, retired, previous = {}, set(), {}
    for name, rows in zip(names, copies, strict=True):
        for row in rows:
            is_edited = previous.get(name, {}).get(row.id, row) != row
            old = live.get(row.id)
            if old != row and (row not in retired or is_edited):
                retired.add(old)
                if old and old.date != row.date:
                    del live[row.id]
                live[row.id] = row
        previous[name] = {row.id: row for row in rows}
    return list(live.values())


class Nights(RuleBasedStateMachine):
    """Sheets are edited in place. Exports grow, roll on, are rotated, and are caught half written."""

    @initialize(seed=seeds, has_ids=st.booleans(), are_sheets=st.booleans(), says_mode=st.booleans())
    def start(self, seed, has_ids, are_sheets, says_mode):
        self.home, self.chance = Path(tempfile.mkdtemp()), random.Random(seed)
        self.has_ids, self.are_sheets = has_ids, are_sheets
        self.true_mode = "mirror" if are_sheets else "additions"
        self.mode = self.true_mode if says_mode else None
        (self.home / "aliases.csv").write_text("alias,player\nCy,Ann\n")
        self.ids, self.day, self.aliases, self.files, self.copies = itertools.count(1), 1, {}, {}, []
        for name in FILES:
            self.save(name, self.new_rows(5))
        self.feed(FILES, *(["--set", f"log.mode={self.mode}"] if says_mode else []))

    def teardown(self):
        if hasattr(self, "home"):
            shutil.rmtree(self.home)

    def new_rows(self, count, days_late=0):
        date = str(dt.date(2024, 1, 25) + dt.timedelta(self.day - days_late))
        players = (sorted(self.chance.sample(PLAYERS, 2)) for _ in range(count))
        return [Row(next(self.ids), date, *pair, 15, self.chance.choice([13, 21])) for pair in players]

    def text(self, rows, has_ids):
        header = "match_id", "date", "player_a", "player_b", "score_a", "score_b"
        return "".join(",".join(map(str, row[not has_ids :])) + "\n" for row in [header, *rows])

    def save(self, name, rows, cut=0):
        self.files[name] = rows
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(self.text(rows, self.has_ids)[: -cut or None])

    def command(self, *arguments):
        with working_with():
            return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def feed(self, names, *options, must_stop=False):
        if self.chance.random() < 0.5 or names == FILES:
            names, logs = FILES, [self.home / "logs"]
        else:
            logs = [self.home / "logs" / ".." / name for name in names]
        arguments = ["update", *logs, "--out", self.home / "ladder", *options]
        done = self.command(*arguments)
        assert done.exit_code or not must_stop
        if "looks edited" in done.stderr:
            assert (
                self.mode is None and not self.has_ids and f"--set log.mode={self.true_mode}" in done.stderr
            )
            self.mode, names = self.true_mode, FILES
            arguments = [
                "update",
                self.home / "logs",
                *arguments[len(logs) + 1 :],
                "--set",
                f"log.mode={self.mode}",
            ]
            done = self.command(*arguments)
        if "has lost" in done.stderr:
            assert self.mode == "mirror"
            done = self.command(*arguments, "--force")
        assert done.exit_code == 0, done.output
        self.copies += [(name, [row for row in self.files[name] if row.score_a != ""]) for name in names]

    @rule(name=st.sampled_from(FILES), days=st.integers(0, 3), late=st.sampled_from([0, 0, 9]))
    def append(self, name, days, late):
        self.day += days
        self.save(name, self.files[name] + self.new_rows(3, late))
        self.feed([name])

    @rule(name=st.sampled_from(FILES), other=st.sampled_from(FILES))
    def overlap(self, name, other):
        known = {row.id for row in self.files[name]}
        self.save(name, self.files[name] + [row for row in self.files[other][-2:] if row.id not in known])
        self.feed([name])

    @precondition(lambda self: not self.are_sheets)
    @rule(name=st.sampled_from(FILES), kept=st.integers(0, 4), newest_first=st.booleans())
    def roll_on(self, name, kept, newest_first):
        self.day += 1
        rows = sorted(self.files[name], key=lambda row: row.id)[::-1][:kept][::-1] + self.new_rows(
            2, self.chance.choice([0, 5])
        )
        self.save(name, rows[::-1] if newest_first else rows)
        self.feed([name])

    @rule(name=st.sampled_from(FILES))
    def catch_half_written(self, name):
        rows = self.files[name] + self.new_rows(2)
        self.save(name, rows, cut=2)
        self.feed([name])
        self.save(name, rows)
        self.feed([name])

    @precondition(lambda self: self.are_sheets or self.has_ids)
    @rule(name=st.sampled_from(FILES), change=st.sampled_from(["result", "time", "delete", "blank", "move"]))
    def edit(self, name, change):
        rows = list(self.files[name])
        index = self.chance.randrange(len(rows))
        row = rows[index]
        if change == "result":
            rows[index] = row._replace(score_a=15, score_b=13 if row.score_b == 21 else 21)
        elif change == "time":
            rows[index] = row._replace(date=row.date[:10] + " 18:00")
        elif sum(row.score_a != "" for row in rows) > 2 and change != "move":
            rows[index : index + 1] = [row._replace(score_a="", score_b="")] if change == "blank" else []
        else:
            rows.insert(0, rows.pop(index))
        would_double = change in ("result", "time") and rows[index] != row and row.score_a != ""
        self.save(name, rows)
        self.feed([name], must_stop=would_double and self.mode is None and not self.has_ids)

    @rule()
    def switch_the_alias(self):
        self.aliases = {} if self.aliases else {"Cy": "Ann"}
        assert self.command("update", "--out", self.home / "ladder", *self.alias_option()).exit_code == 0

    def alias_option(self):
        return "--set", f"aliases={self.home / 'aliases.csv' if self.aliases else ''}"

    @invariant()
    def equals_the_model(self):
        copies = dict(self.copies).items() if self.mode == "mirror" else self.copies
        names, rows = zip(*copies, strict=True)
        matches = merged_with_ids(rows, names) if self.has_ids else merged_without_ids(rows, self.aliases)
        (self.home / "model.csv").write_text(self.text(matches, has_ids=False))
        shutil.rmtree(self.home / "rebuilt", ignore_errors=True)
        self.command("run", self.home / "model.csv", "--out", self.home / "rebuilt", *self.alias_option())
        assert_same_ladder(self.home / "ladder", self.home / "rebuilt")
        assert laddermill.load(self.home / "ladder")._view.reader.version.matches == len(matches)


TestNights = Nights.TestCase
TestNights.settings = settings(max_examples=40, stateful_step_count=12, phases=[Phase.generate])
