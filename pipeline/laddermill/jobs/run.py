"""`run`: a ladder built from these logs alone."""

from laddermill.errors import DataError, warn
from laddermill.jobs.build import BuildResult, commit, open_target, preview
from laddermill.jobs.request import Request
from laddermill.jobs.revise import Revision
from laddermill.model.calendar import DAY
from laddermill.reconcile.replacement_counts import replacement_counts
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Version
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader


def run(request: Request, folder: Folder, runtime: Runtime) -> BuildResult:
    # A forced run reads nothing of the old ladder, so it can also replace a damaged one.
    with open_target(folder, runtime, request.dry_run, unread=request.force) as target:
        revision = Revision(
            request, VersionReader(Version(), target.blobs), target.spool, runtime, folder, target.forgotten
        )
        view = revision.next_version(revision.read(), "run", target.number)
        if target.held:
            _guard_replacement(target.held, view.reader.version, request)
        if target.writer:
            return commit(target.writer, None, view, runtime)
        counts = view.reader.version.counts
        if target.held:
            counts = replacement_counts(
                target.held, view.reader, view.reader.roster(), target.spool, runtime.sizes
            )
        return preview(target.held, view, counts, runtime)


def _guard_replacement(held: VersionReader, version: Version, request: Request) -> None:
    if request.force:
        return
    # Stored matches outside the new span are lost for certain. A day's slack allows for a new time zone.
    after, until = version.segments[0].extent.first_time - DAY, version.segments[-1].extent.last_time + DAY
    inside = sum(
        s.extent.count
        if after < s.extent.first_time and s.extent.last_time <= until
        else len(held.load(s).between(after, until))
        for s in held.segments(after, until)
    )
    lost = held.version.matches - min(inside, version.matches)
    if 2 * lost > held.version.matches:
        message = (
            f"This run would drop at least {lost:,} of the ladder's {held.version.matches:,} matches. To add "
            "these logs to it, use laddermill update. To replace it with them, give --force."
        )
        if not request.dry_run:
            raise DataError(message)
        warn(message)
    if request.config is None and (forgotten := sorted(set(held.version.settings) - set(version.settings))):
        warn(
            "A run does not keep the ladder's settings, so these are back at their defaults: "
            f"{', '.join(forgotten)}."
        )
