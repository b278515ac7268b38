"""From when on the new version's ratings and standings differ from the old."""

import pyarrow as pa
from msgspec.structs import replace

from laddermill.base.errors import UsageError, warn
from laddermill.base.text import quoted
from laddermill.jobs.job import Job
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.forgotten import are_pseudonyms
from laddermill.model.settings import flattened
from laddermill.replay.differences import (
    changed_formulas,
    in_words,
    renamed_from,
    settings_differ_from,
    shown_spellings,
)
from laddermill.replay.players import listed_under
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.stops.closed import closed_stops, formula_stops
from laddermill.stops.gate import Stop
from laddermill.store.reader import VersionReader


def invalidate(job: Job, view: LadderView) -> tuple[LadderView, list[Stop]]:
    """The version with its `changed_from`, and with the checkpoints that still hold."""
    view = _with_hiding_dated(job, _respelled(job, view))
    base, version, closed = job.base.version, view.reader.version, view.schedule.closed_day
    if closed and closed > view.as_of:
        raise UsageError(
            f'The setting "closed" cannot be {quoted(view.settings.closed)}, which ends after the as-of day, '
            f"{view.as_of}. Close an earlier day, or give a later --as-of."
        )
    if job.is_new:
        return view.with_version(replace(version, changed_from=NEVER)), []
    rated_from, ranked_from = settings_differ_from(job.base, view)
    if former := [key for key, _ in flattened(Schedule(version.settings, base.defaults).former)]:
        warn(
            f"This release or a plug-in has another default for {', '.join(former)}, so all matches are "
            "rated again."
        )
    if formulas := changed_formulas(base):
        warn(f"{in_words(formulas)}, so all matches have to be rated again.")
    stale_from = NEVER if formulas else min(version.changed_from, rated_from)
    valid = tuple(checkpoint for checkpoint in base.checkpoints if checkpoint.time < stale_from)
    view = view.with_version(replace(version, checkpoints=valid))
    if ranked_from > max(view.last_time or NEVER, view.calendar.end_of(max(base.as_of, version.as_of))):
        ranked_from = FOREVER  # No day that the ladder has reached is touched.
    changed_from, stops = min(version.changed_from, ranked_from), []
    if closed and changed_from <= job.closed_until:
        stops = closed_stops(_with_names_of(job.base, view), view, job.runtime)
        changed_from = changed_from if stops else job.closed_until + 1
    # A new name changes no figure, so it reaches closed days too.
    changed_from = min(changed_from, renamed_from(job.base, view))
    if formulas:
        changed_from = NEVER
        stops += (
            formula_stops(in_words(formulas), job.folder, view, job.runtime) if closed and job.folder else []
        )
    return view.with_version(replace(view.reader.version, changed_from=changed_from)), stops


def _respelled(job: Job, view: LadderView) -> LadderView:
    """With the spellings of the matches as they are now. The roster also keeps those that were mended."""
    base, version = job.base.version, view.reader.version
    if (base.segments, base.settings) == (version.segments, version.settings):
        return view
    spellings = shown_spellings(view)
    if spellings == version.spellings:
        return view
    return LadderView(VersionReader(replace(version, spellings=spellings), view.reader.blobs), view.roster)


def _with_hiding_dated(job: Job, view: LadderView) -> LadderView:
    """A pseudonym that joins the hidden is hidden from the first open day, so that closed ranks stay."""
    names = pa.array(listed_under("leaderboard.hidden", view.schedule), pa.string())
    pseudonyms, after = names.filter(are_pseudonyms(names)).to_pylist(), {}
    if job.held and pseudonyms:
        held, until = job.held.version, view.schedule.closed_until
        after = {name: time for name, time in held.hidden_after.items() if name in pseudonyms}
        closed_eras = [era for era in Schedule.of(held).eras if era.start <= until]
        had = {name for era in closed_eras for name in era.settings.leaderboard.hidden}
        if until != NEVER:
            after |= {name: until for name in pseudonyms if name not in had}
    return view.with_version(replace(view.reader.version, hidden_after=after))


def _with_names_of(before: VersionReader, view: LadderView) -> VersionReader:
    """The old version under the new names. Aliases that would change closed figures were refused earlier."""
    old, new = before.version, view.reader.version
    aliases = new.aliases or old.aliases
    if (aliases, new.spellings) == (old.aliases, old.spellings):
        return before
    renamed = replace(old, aliases=aliases, spellings=new.spellings, roster=new.roster)
    return VersionReader(renamed, view.reader.blobs)
