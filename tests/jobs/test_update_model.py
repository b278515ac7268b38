"""Any sequence of updates leaves what one run on the merged log leaves."""

import contextlib
import copy
import datetime as dt
import itertools
import random
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import laddermill
from jobs.nights_model import Unsettled
from laddermill.base import limits
from laddermill.io.settings_file import merge_settings
from support import IS_LONG, assert_same_ladder, frame_of, random_matches, seeds, working_with

pytestmark = pytest.mark.fuzz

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


# Each step has a seed of its own, so that it stays the same when the shrinker drops the steps before it.
chances = st.integers(0, 9999).map(random.Random)


def players(match):
    return {name for side in match.sides for name in side}


def banned(overrides, day):
    dated = [c for c in overrides.get("changes", ()) if "banned" in c and c["from"] <= str(day)]
    return set([overrides, *dated][-1].get("banned", ()))


@dataclass
class Model:
    """The merged log, by the identity rules. `live` is in order of arrival."""

    live: dict = field(default_factory=dict)
    void: set = field(default_factory=set)
    retired: set = field(default_factory=set)
    replaced: set = field(default_factory=set)
    overrides: dict = field(default_factory=lambda: {"snapshots.every": "quarter", "log.columns.home": ""})
    # The day that was last asked for, and whether the latest update asked for it.
    asked: dt.date = dt.date.min
    is_asked_now: bool = False
    # The text of a dataset's files, in order. Other ladders are fed frames.
    folder: dict = field(default_factory=dict)

    def is_old(self, match):
        return match.id in self.void or match == self.live.get(match.id) or match in self.retired

    def feed(self, match):
        old = self.live.get(match.id)
        if self.is_old(match):
            return "duplicates"
        if old:
            self.retired.add(old)
            if old.time != match.time:
                del self.live[match.id]
        self.live[match.id] = match
        return "corrected" if old else "added"

    def replacements(self, matches):
        """The ids under which a frame may hold another match."""
        pairs = [(self.live[m.id], m) for m in matches if m.id in self.live and not self.is_old(m)]
        moved = [(a, b) for a, b in pairs if (a.time.date(), players(a)) != (b.time.date(), players(b))]
        if any(match == self.live.get(match.id) for match in matches):
            if any(old.time != new.time and players(old) != players(new) for old, new in moved):
                raise Unsettled
            return set()
        ids = {new.id for _, new in moved}
        if ids & self.replaced or (ids and any(map(self.is_old, matches))):
            raise Unsettled
        return ids

    @property
    def in_order(self):
        """Matches of one time go by their ids if those are whole numbers, and else by their arrival."""
        return sorted(self.live.values(), key=lambda m: (m.time, int(m.id) if m.id.isdigit() else 0))

    @property
    def as_of(self):
        counted = [m for m in self.live.values() if not players(m) & banned(self.overrides, m.time.date())]
        return self.asked if self.is_asked_now else max(self.asked, *(m.time.date() for m in counted))


class Updates(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = contextlib.ExitStack()
        self.home = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.ladder = self.home / "ladder"

    def teardown(self):
        self.cleanup.close()

    @initialize(seed=seeds, wide=st.booleans(), numeric_ids=st.booleans(), is_dataset=st.booleans())
    def start(self, seed, wide, numeric_ids, is_dataset):
        event(f"ladder: {wide=}, {is_dataset=}")
        (self.home / "aliases.csv").write_text("alias,player\nNA,007\n")
        (self.home / "names.csv").write_text("player,name\n007,Bond\nAnn,Bond\n")
        (self.home / "ratings.csv").write_text(
            "player,pool,rating,at\nAnn,,2000,\nZoë,x,1200,2024-03-10\n", "utf-8"
        )
        self.unfed = [replace(m, id=m.id[numeric_ids:]) for m in random_matches(seed, 60, wide)]
        self.model, self.undo, self.files, self.wide = Model(), [], [], wide
        self.is_dataset, self.numbers = is_dataset, itertools.count(7)
        if is_dataset:
            self.model.overrides["log.mode"] = "dataset"
        self.send([self.unfed.pop(0) for _ in range(12)])
        self.undo.clear()

    def deliver(self, model, *frames):
        """The log to feed: the one frame, or the dataset's folder with a new file for each frame."""
        if not self.is_dataset:
            return frames[0]
        model.folder |= {f"part{next(self.numbers)}.csv": frame.to_csv(index=False) for frame in frames}
        folder = self.home / "logs"
        folder.mkdir(exist_ok=True)
        there = {path.name for path in folder.iterdir()}
        for name in there - model.folder.keys():
            (folder / name).unlink()
        for name in model.folder.keys() - there:
            (folder / name).write_text(model.folder[name], "utf-8")
        return folder

    def update(self, model, logs=(), stop=None, as_of=None, overrides=None):
        """Go on to `model`. The update must have this stop, which is then accepted, and no other."""

        def version():
            return self.ladder.exists() and laddermill.info(self.ladder)["version"]

        before = version()
        options = {"overrides": overrides if before else model.overrides, "as_of": as_of}
        with working_with():
            if stop:
                with pytest.raises(laddermill.DataError, match=f"give --accept {stop}"):
                    laddermill.update(logs, self.ladder, **options)
                assert version() == before
            summary = laddermill.update(logs, self.ladder, accept=[stop] if stop else [], **options)
        if version() != before:
            self.undo = [*self.undo, self.model][-limits.UNDO_STEPS :]
        self.model = replace(model, asked=as_of or model.asked, is_asked_now=bool(as_of))
        return summary

    def send(self, matches):
        model = copy.deepcopy(self.model)
        try:
            doubted = model.replacements(matches)
        except Unsettled:
            return
        model.replaced |= doubted
        fates = [model.feed(match) for match in matches]
        self.files.append(matches)
        log = self.deliver(model, frame_of(matches, self.wide))
        summary = self.update(model, log, "replacement" if doubted else None)
        # The matches of a dataset's other files are duplicates too.
        keys = ["added", "corrected"] if self.is_dataset else ["added", "corrected", "duplicates"]
        assert [summary[key] for key in keys] == [fates.count(key) for key in keys]

    @precondition(lambda self: len(self.unfed) >= 6)
    @rule(chance=chances, late=st.booleans(), count=st.integers(1, 6))
    def new_matches(self, chance, late, count):
        batch = chance.sample(self.unfed, count) if late else self.unfed[:count]
        self.unfed = [match for match in self.unfed if match not in batch]
        self.send(batch)

    @rule(chance=chances, change=st.sampled_from(["result", "time", "player"]), is_alone=st.booleans())
    def correct(self, chance, change, is_alone):
        match, unchanged = chance.sample(list(self.model.live.values()), 2)
        if change == "result":
            places = range(1, len(match.sides) + 1)
            match = replace(match, places=tuple(places), scores=tuple(9 - place for place in places))
        elif change == "time":
            match = replace(match, time=match.time + dt.timedelta(chance.choice([-100, -1, 40])))
        elif None not in match.places:
            (first, *rest), *others = match.sides
            sides = (f"stand-in {len(self.files)}", *rest), *others
            match = replace(match, sides=sides, leavers=match.leavers - {first})
        self.send([match] if is_alone else [unchanged, match])

    @precondition(lambda self: len(self.model.live) > 8)
    @rule(chance=chances, early=st.booleans(), count=st.integers(1, 3))
    def void(self, chance, early, count):
        model = copy.deepcopy(self.model)
        among = self.unfed if early and len(self.unfed) >= count else list(model.live.values())
        ids = [match.id for match in chance.sample(among, count)]
        struck = model.live.keys() & ids
        model.void |= set(ids)
        model.live = {key: match for key, match in model.live.items() if key not in ids}
        log = self.deliver(model, pd.DataFrame({"match_id": ids, "void": True}))
        assert self.update(model, log).removed == len(struck)

    @precondition(lambda self: len(self.model.live) > 8)
    @rule(chance=chances)
    def return_unplayed(self, chance):
        """A frame is a new place, so it takes a match back only if it has one that is rated later."""
        model = copy.deepcopy(self.model)
        match, played = chance.sample(list(model.live.values()), 2)
        is_removed = model.in_order.index(match) < model.in_order.index(played)
        if is_removed:
            model.retired.add(model.live.pop(match.id))
        unplayed = replace(match, places=(None,) * len(match.sides), scores=None, leavers=frozenset())
        log = self.deliver(model, frame_of([unplayed, played], self.wide))
        assert self.update(model, log).removed == is_removed

    @precondition(lambda self: not self.wide)
    @rule(chance=chances)
    def begin_within_a_match(self, chance):
        """A version that only drops players is ignored."""
        model = copy.deepcopy(self.model)
        matches = [match for match in model.live.values() if len(match.sides) > 2 and not match.leavers]
        if matches:
            match = chance.choice(matches)
            log = self.deliver(model, frame_of([match], wide=False)[len(match.sides[0]) :])
            summary = self.update(model, log)
            assert (summary.added, summary.corrected, summary.removed) == (0, 0, 0)

    @precondition(lambda self: self.is_dataset and len(self.model.live) > 8)
    @rule(chance=chances, parts=st.integers(1, 3), dropped=st.integers(0, 2))
    def compact(self, chance, parts, dropped):
        """New files hold the standing versions and the voids. A long log's match may run on into the next."""
        model = copy.deepcopy(self.model)
        for key in chance.sample(list(model.live), dropped):
            del model.live[key]
        rows = frame_of(model.live.values(), self.wide)
        cuts = [0, *sorted(chance.sample(range(1, len(rows)), parts - 1)), len(rows)]
        frames = [rows[start:stop] for start, stop in itertools.pairwise(cuts)]
        if model.void:
            frames.append(pd.DataFrame({"match_id": sorted(model.void), "void": True}))
        model.folder = {}
        # Whether a version that has left a dataset is still known as old is not laid down.
        self.files = [list(model.live.values())] * (len(self.files) + 1)
        summary = self.update(model, self.deliver(model, *frames))
        assert (summary.added, summary.corrected, summary.removed) == (0, 0, dropped)

    @rule(chance=chances)
    def repeat_a_file(self, chance):
        self.send(chance.choice(self.files))

    @rule(change=st.sampled_from(CHANGES))
    def change_settings(self, change):
        files = {key: str(self.home / change[key]) for key in change.keys() & {"aliases", "ratings", "names"}}
        old, new = self.model.overrides, self.model.overrides | change | files
        # A dated list replaces the undated one, so it also lifts a ban that is only now given.
        added = banned(new, dt.date.min) - banned(old, dt.date.min)
        lifts_a_ban = any((banned(old, day) | added) - banned(new, day) for day in (dt.date.min, dt.date.max))
        stop = "settings" if lifts_a_ban and change != {"banned": []} else None
        # The ratings file has a row with no pool, which is on the old system's scale.
        if "ratings" in old and old.get("system") != new.get("system"):
            stop = "settings"
        self.update(replace(self.model, overrides=new), stop=stop, overrides=change | files)

    @rule(days=st.integers(-200, 200))
    def move_the_day(self, days):
        day = self.model.as_of + dt.timedelta(days)
        self.update(self.model, stop="rewind" if days < 0 else None, as_of=day)

    @precondition(lambda self: self.undo)
    @rule()
    def roll_back(self):
        self.model = self.undo.pop()
        with working_with():
            laddermill.rollback(self.ladder)

    @invariant()
    def equals_one_run(self):
        as_of, config = self.model.as_of, merge_settings(None, self.model.overrides)
        assert laddermill.load(self.ladder).as_of == as_of
        laddermill.verify(self.ladder)
        export = self.home / ("export.csv" if len(self.files) % 2 else "export.parquet")
        laddermill.export(self.ladder, export)
        for log, by_id in ((frame_of(self.model.in_order, self.wide), False), (export, True)):
            overrides = {"log.order_by_id": by_id, "log.mode": None}
            laddermill.run(log, self.home / "rebuilt", config=config, overrides=overrides, as_of=as_of)
            assert_same_ladder(self.ladder, self.home / "rebuilt")
            shutil.rmtree(self.home / "rebuilt")


TestUpdates = Updates.TestCase
TestUpdates.settings = settings(
    max_examples=15 if IS_LONG else 8, stateful_step_count=14, report_multiple_bugs=False
)
