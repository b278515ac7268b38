"""Whether the standings of closed days would change. Matches are guarded as they are reconciled."""

import datetime as dt
from collections.abc import Iterable, Mapping

import pyarrow as pa
import pyarrow.parquet as pq
import tomli_w
from msgspec.structs import replace

from laddermill.errors import UsageError
from laddermill.model.calendar import NEVER
from laddermill.model.settings import flattened, pool_of_key
from laddermill.queries.standings import snapshot
from laddermill.rating.rules import defaults_of
from laddermill.replay.differences import agree, changed_settings, ranking_of
from laddermill.replay.rulebook import Rulebook
from laddermill.replay.schedule import Schedule, can_be_dated
from laddermill.replay.states_at import StatesAt
from laddermill.replay.view import LadderView
from laddermill.runtime.workers import Runtime
from laddermill.stops.gate import Stop
from laddermill.store.folder import SNAPSHOTS, Folder
from laddermill.store.reader import VersionReader


def first_changed_day(
    before: VersionReader, view: LadderView, closed: dt.date, runtime: Runtime
) -> dt.date | None:
    """A closed day on which the two have other standings, if there is one."""
    # Checkpoints may be of another release's formulas, and the question here is the settings.
    old = LadderView(before.from_scratch())
    both = old, view

    def first_among(candidates: Iterable[dt.date]) -> dt.date | None:
        days: list[dt.date] = sorted({closed, *(day for day in candidates if day < closed)})
        replays = (StatesAt(each, list(map(each.calendar.end_of, days)), runtime) for each in both)
        pairs = zip(days, zip(*replays, strict=True), strict=True)
        return next(
            (
                day
                for day, (was, now) in pairs
                if not snapshot(old, was, day).equals(snapshot(view, now, day))
            ),
            None,
        )

    # Most differences last, or show on the day that they begin.
    starts = [era.start for each in both for era in each.schedule.eras if era.start != NEVER]
    starts += [time for each in both for time in each.replay_input.set_ratings["time"].tolist()]
    ends = [day for each in both for day in (*each.snapshot_days(), *each.snapshot_days("year"))]
    first_days = [each.first_day for each in both if each.first_day]
    if day := first_among([*ends, *first_days, *map(view.calendar.day_of, starts)]):
        return day
    # Other rules may differ only for a while, as two limits on idle days do.
    if first_days and _rules_differ(old, view, view.calendar.end_of(closed)):
        return first_among(min(first_days) + dt.timedelta(n) for n in range((closed - min(first_days)).days))
    return None


def _rules_differ(old: LadderView, new: LadderView, until: int) -> bool:
    """But for bans and the rule for leavers, whose differences stay in the counts of games."""
    starts = {start for each in (old, new) for start in each.pool_rules.starts if start <= until}

    def rules_of(book: Rulebook) -> list[object]:
        return [
            (era.rules.system, era.rules.decay, era.rules.bombs, era.settings.seasons, ranking_of(era))
            for era in map(book.at, starts)
        ]

    pairs = {(old.schedule.rulebook(pool), new.schedule.rulebook(pool)) for pool in old.pool_rules.pools}
    return any(rules_of(was) != rules_of(now) for was, now in pairs)


def closed_stops(before: VersionReader, view: LadderView, runtime: Runtime) -> list[Stop]:
    """A corrected default that would change closed days is a stop. The user's own settings are refused."""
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
            cause = f"This release has another default for {', '.join(keys)}, {_would_change(day, closed)}"
            lines = tomli_w.dumps(former) + "\n" + _dated_form(view, closed, keys)
            answer = f"To keep those days, and use the new default after them, add these settings:\n\n{lines}"
            return [Stop("settings", cause, answer)]
    raise UsageError(_refusal(before, view, closed, day))


def formula_stops(change: str, folder: Folder, view: LadderView, runtime: Runtime) -> list[Stop]:
    """The old formulas are gone, so the published snapshots have to show what they gave."""
    closed = view.schedule.closed_day
    assert closed is not None
    if view.first_day is None or closed < view.first_day:
        return []
    days = [day for day in view.snapshot_days() if day < closed] + [closed]
    for day, states in zip(days, StatesAt(view, list(map(view.calendar.end_of, days)), runtime), strict=True):
        path = folder.path / SNAPSHOTS / f"{day}.parquet"
        published = pq.ParquetFile(pa.BufferReader(path.read_bytes())).read() if path.exists() else None
        if published is None or not agree(published, snapshot(view, states, day)):
            cause = f"{change}, {_would_change(day, closed, published is None)}"
            return [Stop("settings", cause, "To keep them, save a copy of those tables first.")]
    return []


def _would_change(day: dt.date, closed: dt.date, is_unsure: bool = False) -> str:
    return (
        f"which {'may' if is_unsure else 'would'} change the standings of {day}. All up to {closed} "
        "is closed."
    )


def _first_open(view: LadderView, closed: dt.date) -> str:
    day = closed + dt.timedelta(1)
    seasons = view.calendar.season_starts(closed, day)
    return next((name for name, start in seasons.items() if start == day), str(day))


def _dated_form(view: LadderView, closed: dt.date, keys: list[str]) -> str:
    """The `[[changes]]` that gives these keys their present values from the first open day on."""
    changes: dict[str | None, list[str]] = {}
    for pool, key in map(pool_of_key, keys):
        settings = view.schedule.rulebook(pool).eras[0].settings
        heading = tomli_w.dumps({"from": _first_open(view, closed)} | ({"pool": pool} if pool else {}))
        lines = changes.setdefault(pool, ["[[changes]]", heading.strip()])
        table, name, *_ = *key.split("."), ""
        if table == "rating":
            value = settings.rating.get(name, defaults_of(settings.system).get(key))
        else:
            value = getattr(getattr(settings, table), name) if name else getattr(settings, table)
        lines += [line for line in _lines(f"{table}.{name}".rstrip("."), value) if line not in lines]
    return "\n\n".join(map("\n".join, changes.values()))


def _lines(key: str, value: object) -> list[str]:
    if value is None:
        return [f"# {key} cannot be unset on a date: give it a value."]
    table, _, name = key.rpartition(".")
    if isinstance(value, Mapping):
        return [f"{key}.{tomli_w.dumps({own: item}).strip()}" for own, item in value.items()] or [
            f"{key} = {{}}"
        ]
    return [f"{table}{'.' * bool(table)}{tomli_w.dumps({name: value}).strip()}"]


def _refusal(before: VersionReader, view: LadderView, closed: dt.date, day: dt.date) -> str:
    keys = [
        key
        for key in changed_settings(before.version, view.reader.version)
        if not key.startswith(("closed", "names", "snapshots.", "checks.", "log.mode"))
    ]
    if keys and all(can_be_dated(pool_of_key(key)[1]) for key in keys):
        advice = (
            "Leave the setting as it was, and change it from the first open day:\n\n"
            f"{_dated_form(view, closed, keys)}"
        )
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
        f"{', '.join(keys) or 'These logs'} would change the standings of {day}, and all up to {closed} is "
        f"closed. Nothing was changed.\n{advice}"
    )
