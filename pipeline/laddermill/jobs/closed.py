"""The guard of `closed` against changes of settings. Matches are guarded as they are reconciled."""

import datetime as dt
import functools
import json

from msgspec.structs import replace

from laddermill.errors import UsageError
from laddermill.jobs.differences import changed_settings
from laddermill.queries.standings import snapshot
from laddermill.replay.schedule import can_be_dated
from laddermill.replay.states_at import StatesAt
from laddermill.replay.view import LadderView
from laddermill.runtime.workers import Runtime
from laddermill.store.reader import VersionReader
from laddermill.text import quoted


def check_closed_day(view: LadderView) -> None:
    if view.schedule.closed_day and view.schedule.closed_day > view.as_of:
        raise UsageError(
            f'The setting "closed" cannot be {quoted(view.settings.closed)}, which ends after the as-of day, '
            f"{view.as_of}. Close an earlier day, or give a later --as-of."
        )


def guard_closed_days(before: VersionReader, view: LadderView, runtime: Runtime) -> None:
    """Refuse the new version if it has other standings at the end of a closed year, snapshot or day."""
    closed = view.schedule.closed_day
    assert closed is not None
    # Checkpoints may be of another release's formulas, and the question here is the settings.
    old = LadderView(VersionReader(replace(before.version, checkpoints=()), before.blobs))
    days = sorted(
        {
            closed,
            *(
                day
                for each in (old, view)
                for day in (*each.snapshot_days(), *each.snapshot_days("year"))
                if day < closed
            ),
        }
    )
    times = list(map(view.calendar.end_of, days))
    for day, *states in zip(days, StatesAt(old, times, runtime), StatesAt(view, times, runtime), strict=True):
        if not snapshot(old, states[0], day).equals(snapshot(view, states[1], day)):
            raise UsageError(_refusal(old, view, closed, day))


def _refusal(old: LadderView, view: LadderView, closed: dt.date, day: dt.date) -> str:
    keys = [
        key
        for key in changed_settings(old.reader.version, view.reader.version)
        if not key.startswith(("closed", "names", "snapshots.", "log.mode"))
    ]
    first_open = closed + dt.timedelta(1)
    start = next(
        (
            name
            for name, begins in view.calendar.season_starts(closed, first_open).items()
            if begins == first_open
        ),
        str(first_open),
    )
    lines = [
        f"{', '.join(keys) or 'These logs'} would change the standings of {day}, and all up to {closed} is "
        f"closed. Nothing was changed."
    ]
    if keys and all(map(can_be_dated, keys)):
        _, settings, rules = view.schedule.eras[0]
        lines += [
            "Leave the setting as it was, and change it from the first open day:",
            "",
            "[[changes]]",
            f"from = {json.dumps(start, ensure_ascii=False)}",
        ]
        for key in keys:
            value = (
                functools.reduce(getattr, key.split(".")[1:], rules.system)
                if key.startswith("rating.")
                else functools.reduce(getattr, key.split("."), settings)
            )
            lines.append(
                f"{key} = {json.dumps(value, ensure_ascii=False)}"
                if value is not None
                else f"# {key} cannot be unset on a date: give it a value."
            )
    elif keys == ["changes"]:
        lines.append(f'Leave the changes up to then as they were, and date new ones from "{start}" on.')
    else:
        lines.append(
            "It has no dated form. To rewrite those days, reopen them: move closed back, or give --set "
            "closed="
        )
    return "\n".join(lines)
