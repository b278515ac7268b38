"""Stops for settings, aliases, releases and runs that would change the standings of closed days.

An update's changes to closed matches need no stop: the ledger refuses them one by one.
"""

import datetime as dt
import shlex
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import Runtime
from laddermill.io.filters import SNAPSHOTS
from laddermill.io.settings_file import dotted_lines, merge_settings, value_text
from laddermill.model.calendar import NEVER
from laddermill.model.overrides import pool_of_key
from laddermill.model.settings import Given, flattened
from laddermill.queries.standings import STANDINGS, ranked_players, with_state
from laddermill.rating.rules import defaults_of
from laddermill.replay.differences import agree, changed_settings, ranking_of
from laddermill.replay.schedule import Rulebook, Schedule, can_be_dated
from laddermill.replay.view import LadderView, StatesAt
from laddermill.stops.gate import Stop
from laddermill.stops.settings import some_keys
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader

# The most lines of settings that a message shows. More are given as options, on one line.
_MOST_LINES = 12


class ClosedDaysError(UsageError):
    """A command's settings would change the standings of closed days."""


def closed_stops(before: VersionReader, view: LadderView, runtime: Runtime) -> list[Stop]:
    """Stop if a release's new default would change closed days. Refuse the user's settings if they do."""
    closed = view.schedule.closed_day
    assert closed is not None
    day = first_changed_day(before, view, closed, runtime)
    if day is None:
        return []
    former = Schedule(view.reader.version.settings, before.version.defaults).former
    if former:
        as_before = replace(view.reader.version, defaults=before.version.defaults, checkpoints=())
        if not first_changed_day(before, LadderView(VersionReader(as_before, before.blobs)), closed, runtime):
            keys = [key for key, _ in flattened(former)]
            cause = f"This release has another default for {some_keys(keys)}, {_would_change(day, closed)}"
            lines = _settings_to_add(view, former, _dated_form(view, closed, keys)[0])
            answer = f"To keep those days, and use the new default after them, add these settings:\n\n{lines}"
            return [Stop("settings", cause, answer)]
    raise ClosedDaysError(_refusal(before, view, closed, day))


def formula_stops(change: str, folder: Folder, view: LadderView, runtime: Runtime) -> list[Stop]:
    """Stop if a release's corrected formula would change closed days.

    The old formula is gone, so the new standings are compared with the published snapshots.
    """
    closed = view.schedule.closed_day
    assert closed is not None
    if view.first_day is None or closed < view.first_day:
        return []
    days = [day for day in view.snapshot_days() if day < closed] + [closed]
    for day, standings in zip(days, _standings(view, days, runtime), strict=True):
        path = folder.path / SNAPSHOTS / f"{day}.parquet"
        published = pq.ParquetFile(pa.BufferReader(path.read_bytes())).read() if path.exists() else None
        if published is None or not agree(*map(_without_state, (published, standings))):
            cause = f"{change}, {_would_change(day, closed, published is None)}"
            return [Stop("settings", cause, "To keep them, save a copy of those tables first.")]
    return []


def _without_state(snapshot: pa.Table) -> pa.Table:
    """An earlier release may have published other columns of state, or none."""
    return snapshot.select([name for name in snapshot.column_names if name in (*STANDINGS.names, "tier")])


def closed_alias_stops(
    label: str, added: pa.Table, removed: pa.Table, closed: dt.date | None
) -> Iterator[Stop]:
    """Stop for each row of the aliases that would join two players of the closed days, or split one."""
    answer = (
        "To keep those days, give --accept names, which leaves the change out and lists it in rejected.csv. "
        "To rewrite them instead, reopen them with --set closed="
    )
    for what, rows in (("adding", added), ("removing", removed)):
        for row in rows.to_pylist():
            where = label if row["line"] is None else f"{label}, line {row['line']}"
            cause = (
                f"{where}: {what} {quoted(row['alias'])} as an alias of {quoted(row['player'])} would change "
                f"the figures up to {closed}, which are closed."
            )
            subject = f"{what} alias {row['alias']}\n{row['player']}"
            yield Stop("names", cause, answer, subject, "the closed days are to stay as they are")


def first_changed_day(
    before: VersionReader, view: LadderView, closed: dt.date, runtime: Runtime
) -> dt.date | None:
    """A day up to `closed` on which the two versions have different standings, if there is one."""
    # Checkpoints may be of another release's formulas, and the question here is the settings.
    old = LadderView(before.from_scratch())
    views = old, view
    # A pool that includes others may be added, as long as those stay as they were.
    added = [pool for pool in view.schedule.includes if pool not in old.schedule.includes]

    def first_among(candidates: Iterable[dt.date]) -> dt.date | None:
        days: list[dt.date] = sorted({closed, *(day for day in candidates if day < closed)})
        for day, was, now in zip(
            days, _standings(old, days, runtime), _standings(view, days, runtime), strict=True
        ):
            if added:
                now = now.filter(pc.invert(pc.is_in(now["pool"], pa.array(added))))
                now = now.select([name for name in now.column_names if name in was.column_names])
            if not was.equals(now):
                return day
        return None

    # Most differences last, or show on the day that they begin.
    starts = [era.start for each in views for era in each.schedule.eras if era.start != NEVER]
    starts += [time for each in views for time in each.replay_input.set_ratings["time"].tolist()]
    ends = [day for each in views for day in (*each.snapshot_days(), *each.snapshot_days("year"))]
    first_days = [each.first_day for each in views if each.first_day]
    if day := first_among([*ends, *first_days, *map(view.calendar.day_of, starts)]):
        return day
    # Other rules may differ only for a while, as two limits on idle days do.
    if first_days and _rules_differ(old, view, view.calendar.end_of(closed)):
        return first_among(min(first_days) + dt.timedelta(n) for n in range((closed - min(first_days)).days))
    return None


def _standings(view: LadderView, days: list[dt.date], runtime: Runtime) -> Iterator[pa.Table]:
    """The snapshot of each of these sorted days, from one replay."""
    replay = StatesAt(view, list(map(view.calendar.end_of, days)), runtime)
    for day, states in zip(days, replay, strict=True):
        yield with_state(view, states, day, ranked_players(view, states.players, day))


def _rules_differ(old: LadderView, new: LadderView, until: int) -> bool:
    """Whether the rules differ up to `until`, but for bans and leavers, which show in counts of games."""
    starts = {start for each in (old, new) for start in each.pool_rules.starts if start <= until}

    def rules_of(book: Rulebook) -> list[object]:
        return [
            (era.rules.system, era.rules.decay, era.rules.bombs, era.settings.seasons, ranking_of(era))
            for era in map(book.at, starts)
        ]

    pairs = {(old.schedule.rulebook(pool), new.schedule.rulebook(pool)) for pool in old.pool_rules.pools}
    return any(rules_of(was) != rules_of(now) for was, now in pairs)


def _would_change(day: dt.date, closed: dt.date, is_unsure: bool = False) -> str:
    verb = "may" if is_unsure else "would"
    return f"which {verb} change the standings of {day}. All up to {closed} is closed."


def _first_open(view: LadderView, closed: dt.date) -> str:
    """The day after `closed`, as a change would name it: by its season, if one starts then."""
    day = closed + dt.timedelta(1)
    seasons = view.calendar.season_starts(closed, day)
    return next((name for name, start in seasons.items() if start == day), str(day))


def _dated_form(view: LadderView, closed: dt.date, keys: list[str]) -> tuple[list[Given], list[str]]:
    """The changes that give these keys their present values from the first open day on.

    Also the keys that have no value, which a change cannot say.
    """
    changes: dict[str | None, Given] = {}
    unset = []
    for pool, key in map(pool_of_key, keys):
        settings = view.schedule.rulebook(pool).eras[0].settings
        table, _, rest = key.partition(".")
        name = rest.partition(".")[0]
        if table == "rating":
            value = settings.rating.get(name, defaults_of(settings.system).get(key))
        else:
            value = getattr(getattr(settings, table), name) if name else getattr(settings, table)
        if value is None:
            unset.append(key)
        heading = {"from": _first_open(view, closed)} | ({"pool": pool} if pool else {})
        changes[pool] = merge_settings(changes.get(pool, heading), {f"{table}.{name}".rstrip("."): value})
    return list(changes.values()), unset


def _settings_to_add(view: LadderView, undated: Given, changes: list[Given]) -> str:
    """The settings as lines for the settings file or, if those are too many, as options."""
    lines = list(dotted_lines(undated))
    for change in changes:
        lines += ["[[changes]]", *dotted_lines(change)]
    if len(lines) <= _MOST_LINES:
        return "\n".join(lines)
    return _options(undated | {"changes": [*view.settings.changes, *changes]})


def _options(given: Given) -> str:
    settings = (f"{key}={value_text(value)}" for key, value in given.items())
    return " ".join(f"--set {shlex.quote(setting)}" for setting in settings)


def _refusal(before: VersionReader, view: LadderView, closed: dt.date, day: dt.date) -> str:
    """The message for settings that would change closed days, with their dated form if they have one."""
    keys = [
        key
        for key in changed_settings(before.version, view.reader.version)
        if not key.startswith(("closed", "names", "snapshots.", "checks.", "log.mode"))
    ]
    if keys and all(can_be_dated(pool_of_key(key)[1]) for key in keys) and not _unhides(before, view):
        changes, unset = _dated_form(view, closed, keys)
        advice = "Leave the setting as it was, and change it from the first open day"
        if unset:
            advice += f". {some_keys(unset)} cannot be unset on a date, so give it a value there"
        banned = before.version.settings.get("banned", [])
        if "banned" in keys and before.version.overrides.keys() & {"banned+", "banned-"}:
            # An earlier += or -= would amend the dated list too.
            advice += f". Instead of the earlier += and -=, give {_options({'banned': banned})} once"
        if set(banned) - set(view.settings.banned):
            advice += ". Since that lifts a ban, give --accept settings"
        advice += f":\n\n{_settings_to_add(view, {}, changes)}"
    elif keys == ["changes"]:
        advice = (
            "Leave the changes up to then as they were, and date new ones from "
            f'"{_first_open(view, closed)}" on.'
        )
    else:
        advice = (
            "It has no dated form. To rewrite those days, reopen them: move closed back, or give "
            "--set closed="
        )
    return (
        f"{some_keys(keys) or 'These logs'} would change the standings of {day}, and all up to {closed} is "
        f"closed. Nothing was changed.\n{advice}"
    )


def _unhides(before: VersionReader, view: LadderView) -> bool:
    """Whether a hidden player would be shown. No dated change can do that, since `hidden` lists add up."""
    old = Schedule.of(before.version)
    books = ((old.rulebook(pool), view.schedule.rulebook(pool)) for pool in view.pool_rules.pools)
    return any(
        set(was.eras[0].settings.leaderboard.hidden) - set(now.eras[0].settings.leaderboard.hidden)
        for was, now in books
    )
