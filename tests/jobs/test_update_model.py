"""Any sequence of updates leaves what one run on the merged log leaves."""

import copy
import datetime as dt
import random
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from click.testing import CliRunner
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import laddermill
from laddermill import limits
from laddermill.cli import main
from laddermill.model.settings import merge_settings
from support import assert_same_ladder, frame_of, random_matches, seeds, working_with

CHANGES = [
    {"decay.factor": 0.5},
    {"unfinished": "forfeit"},
    {"system": "elo", "rating.advantage": 50, "rating.margin": True},
    {"banned": ["Bob"]},
    {"banned": []},
    {"snapshots.every": "year"},
    {"leaderboard.min_games": 3},
    {"seasons.yearly": "03-01", "seasons.carry": 0.5},
    {"aliases": "aliases.csv"},
    {"ratings": "ratings.csv"},
    {"names": "names.csv"},
    {
        "changes": [
            {"from": "2024-04-01", "unfinished": "forfeit", "banned": ["Ann"], "decay": {"factor": 0.7}}
        ]
    },
    {"changes": [{"from": "2024-08-01", "leaderboard": {"rank_by": "conservative"}}]},
]


@dataclass
class Model:
    """The merged log, by the identity rules. `live` is in order of arrival."""

    live: dict = field(default_factory=dict)
    void: set = field(default_factory=set)
    retired: set = field(default_factory=set)
    overrides: dict = field(default_factory=lambda: {"snapshots.every": "quarter"})
    as_of: dt.date | None = None

    def feed(self, match):
        old = self.live.get(match.id)
        if match.id in self.void or match == old or match in self.retired:
            return "duplicates"
        if old:
            self.retired.add(old)
            if old.time != match.time:
                del self.live[match.id]
        self.live[match.id] = match
        return "corrected" if old else "added"


class Updates(RuleBasedStateMachine):
    @initialize(seed=seeds, wide=st.booleans(), numeric_ids=st.booleans())
    def start(self, seed, wide, numeric_ids):
        self.home = Path(tempfile.mkdtemp())
        self.ladder, self.wide, self.chance = self.home / "ladder", wide, random.Random(seed)
        (self.home / "aliases.csv").write_text("alias,player\nNA,007\n")
        (self.home / "names.csv").write_text("player,name\n007,Bond\nAnn,Bond\n")
        (self.home / "ratings.csv").write_text(
            "player,pool,rating,at\nAnn,,2000,\nZoë,x,1200,2024-03-10\n", "utf-8"
        )
        self.unfed = [replace(m, id=m.id[numeric_ids:]) for m in random_matches(seed, 60, wide)]
        self.model, self.undo, self.files = Model(), [], []
        self.send([self.unfed.pop(0) for _ in range(12)])
        self.undo.clear()

    def teardown(self):
        if hasattr(self, "home"):
            shutil.rmtree(self.home)

    def update(self, logs=(), **options):
        def version():
            return self.ladder.exists() and laddermill.load(self.ladder)._view.reader.version.number

        before = version()
        with working_with():
            summary = laddermill.update(logs, self.ladder, overrides=self.model.overrides, **options)
        if version() != before:
            self.undo = [*self.undo, self.saved][-limits.UNDO_STEPS :]

        return summary

    def save(self):
        self.saved = copy.deepcopy(self.model)

    def send(self, matches):
        self.save()
        fates = [self.model.feed(match) for match in matches]
        self.files.append(matches)
        summary = self.update(frame_of(matches, self.wide))
        assert [summary[key] for key in ("added", "corrected", "duplicates")] == list(
            map(fates.count, ("added", "corrected", "duplicates"))
        )

    def some(self, items, most=3):
        return self.chance.sample(list(items), min(len(items), self.chance.randint(1, most)))

    @precondition(lambda self: self.unfed)
    @rule(late=st.booleans())
    def new_matches(self, late):
        batch = self.some(self.unfed, 6) if late else self.unfed[:5]
        self.unfed = [match for match in self.unfed if match not in batch]
        self.send(batch)

    @rule(change=st.sampled_from(["result", "time", "player"]))
    def correct(self, change):
        (match,) = self.some(self.model.live.values(), 1)
        if change == "result":
            places = range(1, len(match.sides) + 1)
            match = replace(match, places=tuple(places), scores=tuple(9 - place for place in places))
        elif change == "time":
            match = replace(match, time=match.time + dt.timedelta(self.chance.choice([-100, -1, 40])))
        else:
            playing = [name for side in match.sides for name in side]
            stand_in = f"stand-in {len(self.files)}"
            match = replace(
                match,
                sides=((stand_in, *match.sides[0][1:]), *match.sides[1:]),
                leavers=match.leavers - {playing[0]},
            )
            if None in match.places:
                return
        self.send([match])

    @precondition(lambda self: len(self.model.live) > 8)
    @rule(early=st.booleans())
    def void(self, early):
        self.save()
        ids = [
            match.id for match in self.some(self.unfed if early and self.unfed else self.model.live.values())
        ]
        new = set(ids) - self.model.void
        self.model.void |= new
        for match_id in ids:
            self.model.live.pop(match_id, None)
        assert self.update(pd.DataFrame({"match_id": ids, "void": True})).removed == len(new)

    @rule()
    def repeat_a_file(self):
        matches = self.chance.choice(self.files)
        # After a rollback, an old correction may differ from the stored match in both time and players.
        if all(self.keeps_enough(match) for match in matches):
            self.send(matches)

    def keeps_enough(self, match):
        versions = [m for batch in self.files for m in batch if m.id == match.id]
        return all(m.sides == match.sides for m in versions) or all(m.time == match.time for m in versions)

    @rule(change=st.sampled_from(CHANGES))
    def change_settings(self, change):
        self.save()
        lifts_a_ban = bool({"changes", "banned"} & change.keys())
        self.model.overrides |= {
            k: str(self.home / v) if k in ("aliases", "ratings", "names") else v for k, v in change.items()
        }
        self.update(accept=["settings"] * lifts_a_ban)

    @rule(days=st.integers(-200, 200))
    def move_the_day(self, days):
        self.save()
        self.model.as_of = laddermill.load(self.ladder).as_of + dt.timedelta(days)
        self.update(as_of=self.model.as_of, accept=["rewind"] * (days < 0))

    @precondition(lambda self: self.undo)
    @rule()
    def roll_back(self):
        self.model = self.undo.pop()
        with working_with():
            assert (
                CliRunner().invoke(main, ["rollback", str(self.ladder)], catch_exceptions=False).exit_code
                == 0
            )

    @invariant()
    def equals_one_run(self):
        as_of, config = laddermill.load(self.ladder).as_of, merge_settings(None, self.model.overrides)
        dated = [change for change in config.get("changes", ()) if "banned" in change]

        def banned(match):
            return ([config] + [c for c in dated if c["from"] <= str(match.time.date())])[-1].get(
                "banned", ()
            )

        counted = [
            m for m in self.model.live.values() if not any(set(side) & set(banned(m)) for side in m.sides)
        ]
        last_day = max(match.time for match in counted).date()
        assert as_of in (self.model.as_of, max(last_day, self.model.as_of or last_day))

        export = self.home / self.chance.choice(["export.csv", "export.parquet"])
        for arguments in (["export", self.ladder, "--to", export], ["verify", self.ladder]):
            assert CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
        for log in (frame_of(self.model.live.values(), self.wide), export):
            laddermill.run(log, self.home / "rebuilt", config=config, as_of=as_of)
            assert_same_ladder(self.ladder, self.home / "rebuilt")
            shutil.rmtree(self.home / "rebuilt")


TestUpdates = Updates.TestCase
TestUpdates.settings = settings(max_examples=20, stateful_step_count=14, phases=[Phase.generate])
