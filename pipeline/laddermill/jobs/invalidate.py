"""The third stage of a job: from when on the new version's ratings and standings differ from the old."""

from msgspec.structs import replace

from laddermill.errors import UsageError, warn
from laddermill.jobs.job import Job
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.settings import flattened
from laddermill.replay.differences import changed_formulas, in_words, settings_differ_from
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.stops.closed import closed_stops, formula_stops
from laddermill.stops.gate import Stop
from laddermill.text import quoted


def invalidate(job: Job, view: LadderView) -> tuple[LadderView, list[Stop]]:
    """The version with its `changed_from`, and with the checkpoints that still hold."""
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
    # Checkpoints of earlier formats lack the games with which each player's rating period began.
    are_lacking = "periods" in version.revisions and job.held is not None and job.held.version.format < 3
    stale_from = NEVER if formulas or are_lacking else min(version.changed_from, rated_from)
    valid = tuple(checkpoint for checkpoint in base.checkpoints if checkpoint.time < stale_from)
    view = view.with_version(replace(version, checkpoints=valid))
    if ranked_from > max(view.last_time or NEVER, view.calendar.end_of(max(base.as_of, version.as_of))):
        ranked_from = FOREVER  # No day that the ladder has reached is touched.
    changed_from, stops = min(version.changed_from, ranked_from), []
    if closed and changed_from <= job.closed_until:
        stops = closed_stops(job.base, view, job.runtime)
        changed_from = changed_from if stops else job.closed_until + 1
    if formulas:
        changed_from = NEVER
        stops += (
            formula_stops(in_words(formulas), job.folder, view, job.runtime) if closed and job.folder else []
        )
    return view.with_version(replace(view.reader.version, changed_from=changed_from)), stops
