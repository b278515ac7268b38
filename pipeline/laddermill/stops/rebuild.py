"""Stops of the kind `loss` that only a run has: what it would undo in the ladder that it replaces."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import among, to_records
from laddermill.base.hashing import id_keys
from laddermill.base.text import counted, listed
from laddermill.base.workers import Runtime
from laddermill.io.locations import origin_path
from laddermill.io.tables import DatabaseTable, Destination
from laddermill.ledger.rows import entries
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Matches
from laddermill.replay.differences import settings_differ_from, with_renames
from laddermill.replay.schedule import Schedule
from laddermill.stops.closed import first_changed_day
from laddermill.stops.gate import Stop
from laddermill.stops.loss import ON_PURPOSE, USE_UPDATE, Comparison, is_struck_out, missing, shares_id
from laddermill.store.reader import VersionReader

# One version of a match that has an id.
_VERSION = np.dtype([("key", "u8"), ("content", "u8"), ("time", "i8")])


def rebuild_stops(versions: Comparison, runtime: Runtime) -> Iterator[Stop]:
    """Stop a run that would drop most players, change closed days, or undo what updates did."""
    old = versions.old
    causes = [*_dropped_players(versions)]
    if any(copy.version > old.run_number for copy in old.inputs):
        causes += [*_dropped_matches(versions), *_undone_fixes(versions)]
    for cause in causes:
        yield Stop("loss", cause, USE_UPDATE, accept_if=ON_PURPOSE)
    yield from _closed_day_stops(versions, runtime)


def first_update_stops(folder: Path, to: Destination) -> Iterator[Stop]:
    """Stop an update that finds no ladder and would replace a table's rows: its `--out` may be mistyped."""
    has_rows = to.has_rows() if isinstance(to, DatabaseTable) else to.size()
    if has_rows:
        yield Stop(
            "loss",
            f"There is no ladder at {folder}. A new one would replace the rows of {to}.",
            "If --out is mistyped, mend it. To build a ladder from these logs alone, use laddermill run.",
        )


def _dropped_players(versions: Comparison) -> Iterator[str]:
    if versions.old.roster == versions.new.roster:
        return
    names = pc.unique(versions.old_side.roster.names.strings)
    lost = len(names) - pc.sum(pc.is_in(names, versions.view.roster.names.strings)).as_py()
    if 2 * lost > len(names):
        yield f"This run would drop {lost:,} of the ladder's {counted(len(names), 'player')}."


def _dropped_matches(versions: Comparison) -> Iterator[str]:
    """The matches that updates took from logs which the run was not given."""
    old, new = versions.old, versions.new
    read = {origin_path(name) for c in new.inputs for name in (c.origin, c.dataset, c.sha256)} - {""}
    is_read = np.array([bool({origin_path(c.origin), c.dataset, c.sha256} & read) for c in old.inputs])
    is_unread = ~is_read & np.array([copy.version > old.run_number for copy in old.inputs])
    if not is_unread.any():
        return
    gone, come = missing(versions)
    sources = old.sources_of(gone["arrival"][~shares_id(gone, come)])
    if len(lost := sources[is_unread[sources]]):
        paths = dict.fromkeys(old.inputs[source].path for source in np.unique(lost))
        yield f"This run would drop {counted(len(lost), 'match')} that updates took from {listed(paths, 5)}."


def _undone_fixes(versions: Comparison) -> Iterator[str]:
    """The matches that would return to a version that was replaced, or return though they were struck out."""
    held, own_codes = versions.held, np.arange(len(versions.old_side.roster), dtype=np.int32)
    parts = [_with_ids(held.load(segment), own_codes) for segment in versions.old.inactive]
    if retired := held.table(versions.old.retired):
        parts.append(to_records(retired, _VERSION))
    replaced = np.concatenate([np.zeros(0, _VERSION), *parts])
    # Rows that closed days refused are inactive too, and have a stop of their own.
    replaced = replaced[replaced["time"] > Schedule.of(versions.old).closed_until]
    if not len(replaced):
        return
    times = np.unique(replaced["time"])

    def at_those_times(reader: VersionReader, codes: np.ndarray) -> np.ndarray:
        batches = (each.filter(among(each.time, times)) for each in reader.matches(times[0] - 1, times[-1]))
        return np.concatenate([replaced[:0], *(_with_ids(each, codes) for each in batches)])

    was, now = at_those_times(held, own_codes), at_those_times(versions.view.reader, _old_codes(versions))
    marks = now["key"] + now["content"]
    is_back = np.isin(marks, replaced["key"] + replaced["content"])
    is_back |= is_struck_out(now, held) & ~np.isin(now["key"], was["key"])
    if len(undone := now[is_back & ~np.isin(marks, was["key"] + was["content"])]):
        count, day = counted(len(undone), "match"), versions.view.calendar.day_of(undone["time"][0])
        yield f"This run would undo the correction or the cancellation of {count}, the first of {day}."


def _with_ids(matches: Matches, codes: np.ndarray) -> np.ndarray:
    """Records of the matches that have ids. The contents are hashed as stored ones are, by roster code."""
    matches = matches.filter(matches.has_id)
    rows = np.zeros(len(matches), _VERSION)
    if matches.ids is not None:
        rows["key"], rows["time"] = id_keys(matches.ids)[0], matches.time
        rows["content"] = entries(matches, codes, codes.astype(np.uint64))["content"]
    return rows


def _old_codes(versions: Comparison) -> np.ndarray:
    """For each player's code in the new version, the code that they have, or would get, in the old."""
    if versions.old.roster == versions.new.roster:
        return np.arange(len(versions.view.roster), dtype=np.int32)
    return versions.held.roster().add(versions.view.roster.to_arrow())


def _closed_day_stops(versions: Comparison, runtime: Runtime) -> Iterator[Stop]:
    held, view = versions.held, versions.view
    # Only days that both versions close count. Reopening days has a stop of its own.
    was_closed = Schedule.of(versions.old).closed_day
    if not was_closed or not view.schedule.closed_day:
        return
    closed = min(was_closed, view.schedule.closed_day)
    if _is_same_until(versions, view.calendar.end_of(closed)):
        return
    if day := first_changed_day(with_renames(held, view), view, closed, runtime):
        cause = f"This run would change the standings of {day}, and all up to {closed} is closed."
        yield Stop("loss", cause, "laddermill update leaves closed days as they are.", accept_if=ON_PURPOSE)


def _is_same_until(versions: Comparison, end: int) -> bool:
    """Whether the codes, settings and stored matches are equal up to `end`, which saves two replays."""
    old, new, codes = versions.held, versions.view.reader, _old_codes(versions)
    was, now = old.segments(NEVER, end), new.segments(NEVER, end)
    known = min(len(versions.old_side.roster), len(codes))
    if len(was) != len(now) or not np.array_equal(codes[:known], np.arange(known)):
        return False
    return settings_differ_from(old, versions.view)[1] > end and all(
        old.load(a).between(NEVER, end).to_arrow().equals(new.load(b).between(NEVER, end).to_arrow())
        for a, b in zip(was, now, strict=True)
        if a.file != b.file
    )
