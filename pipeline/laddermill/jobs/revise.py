"""The next version of a ladder: its settings, its matches and its as-of day. Rating comes after."""

import datetime as dt
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.errors import DataError, UsageError, warn
from laddermill.ingest.cells.faults import with_unseen_rows
from laddermill.ingest.feed import (
    Feed,
    check_bad_rows,
    check_chosen_headers,
    check_not_empty,
    find_logs,
    read_feed,
)
from laddermill.ingest.reader import ReadOptions
from laddermill.ingest.warnings import (
    warn_of_lookalikes,
    warn_of_names_as_aliases,
    warn_of_near_misses,
    warn_of_non_players,
    warn_of_stray_dates,
    warn_of_wrong_century,
)
from laddermill.jobs.closed import check_closed_day, guard_closed_days
from laddermill.jobs.differences import has_other_maths, settings_differ_from
from laddermill.jobs.request import Request
from laddermill.jobs.settings_checks import check_readable_as_before, reading_of, warn_of_new_reading
from laddermill.jobs.side_files import side_files
from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import merge_settings
from laddermill.rating.probe import probe
from laddermill.rating.rules import resolve
from laddermill.reconcile.additions import take_additions
from laddermill.reconcile.incoming import Copy
from laddermill.reconcile.mirror import take_mirrored
from laddermill.reconcile.places import FedFile, recognise
from laddermill.reconcile.reconciliation import Comparer
from laddermill.reconcile.take import pair_again
from laddermill.replay.aliases import Aliases
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array
from laddermill.runtime.spool import Spool
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Input, Version
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader
from laddermill.store.upgrade import upgraded
from laddermill.text import counted, quoted, storable
from laddermill.version import __version__


class Intake(NamedTuple):
    """The logs of a command. `feed` has those of `files` that had to be parsed."""

    files: list[FedFile]
    feed: Feed
    inputs: tuple[Input, ...]


class Revision:
    """Builds on `base`, which for a run is an empty version. New files go to the blobs of `base`."""

    def __init__(
        self,
        request: Request,
        base: VersionReader,
        spool: Spool,
        runtime: Runtime,
        folder: Folder | None = None,
        forgotten: Forgotten | None = None,
    ) -> None:
        self._forgotten = forgotten or Forgotten()
        self._request, self._base, self._spool, self._runtime = request, upgraded(base), spool, runtime
        self._home = storable(str(folder.path.resolve())) if folder else ""
        self._is_new = base.version.roster is None
        self._given = self._forgotten.in_settings(
            merge_settings(request.config, request.overrides, base.version.settings)
        )
        self._schedule = Schedule(self._given)
        self.settings = self._schedule.settings
        self._closed_until = NEVER if self._is_new else self._schedule.closed_until
        self._before, _ = resolve(base.version.settings)
        self._reading = reading_of(self.settings)
        if not self._is_new:
            check_readable_as_before(self._before, self.settings, base.version)
        self._calendar = Calendar(self.settings)
        if request.as_of is not None:
            self._calendar.resolve(request.as_of, dt.date.today())  # A slip shows before the logs are read.
        self._roster = base.roster()
        self._known_names = len(self._roster)

    def read(self, all_bad_rows: bool = False) -> Intake:
        base, settings, runtime = self._base.version, self.settings, self._runtime
        found = find_logs(self._request.logs, settings, self._spool)
        if self._is_new and not found:
            raise UsageError("There is no ladder yet, and no log to build one from. Name a log.")
        for file in found:
            if self._home and settings.log.mode == "mirror" and not file.place:
                raise UsageError(
                    f'Under log.mode = "mirror", a log is known by where it is, and {file.label} has no such '
                    "place. Save it to a file, and feed that."
                )
        files, inputs = recognise(
            found, base, self._home, self._reading, self._request.force, self._closed_until, runtime.threads
        )
        changed = [fed.file for fed in files if fed.must_parse]
        how = ReadOptions(
            settings.log,
            settings.timezone,
            runtime.sizes,
            self._spool,
            all_bad_rows=all_bad_rows,
            forgotten=self._forgotten,
        )
        feed = read_feed(changed, how, self._roster, base.day_first, runtime)
        check_chosen_headers(feed, settings.log, self._before.log)
        return Intake(files, feed, inputs)

    def next_version(self, intake: Intake, command: str = "run", number: int = 1) -> LadderView:
        """The five steps from parsed logs to a version that is ready to be rated."""
        version = self._begin(intake, command, number)
        comparer = self._check(intake.feed, version)
        version = self._reconcile(version, intake, comparer)
        view = self._dated(LadderView(VersionReader(version, self._base.blobs), self._roster))
        return self._with_valid_checkpoints(view)

    def _check(self, feed: Feed, version: Version) -> Comparer:
        """Warn of what looks mistaken in the logs and the side files."""
        base, settings, names = self._base.version, self.settings, self._roster.names.strings
        aliases = self._base.table(version.aliases)
        true_names = Aliases(aliases, settings).true_names
        if not self._is_new:
            warn_of_new_reading(base.settings, self._given, bool(feed.logs))
        warn_of_stray_dates(feed.logs, [segment.extent for segment in base.segments], self._calendar)
        warn_of_wrong_century(feed.logs, settings.log, self._calendar)
        warn_of_lookalikes(self._roster, self._known_names, true_names)
        warn_of_non_players(names, self._known_names, settings.log)
        if version.ratings and version.ratings != base.ratings:
            named = one_array(self._base.blobs.get(version.ratings)["player"])
            warn_of_near_misses(settings.ratings, true_names(named), true_names(names))
        if aliases is not None and version.aliases != base.aliases:
            warn_of_names_as_aliases(settings.aliases, aliases, names)
            if not settings.log.ignore_case:
                warn_of_near_misses(settings.aliases, one_array(aliases["alias"]), names)
        return Comparer(
            self._roster,
            true_names,
            settings,
            self._request.force,
            self._spool,
            self._runtime,
            self._closed_until,
        )

    def _begin(self, intake: Intake, command: str, number: int) -> Version:
        """Stop at bad rows. Then give the new version all but its matches."""
        check_bad_rows(intake.feed, self.settings)
        check_not_empty(intake.feed, self._is_new)
        base, blobs = self._base.version, self._base.blobs
        has_new_names = self._is_new or len(self._roster) > self._known_names
        return replace(
            base,
            number=number,
            command=command,
            created=dt.datetime.now(dt.UTC).replace(microsecond=0),
            laddermill=__version__,
            settings=self._given,
            home=self._home,
            probe=probe(self._schedule.eras[0].rules),
            day_first=tuple(sorted(intake.feed.day_first)),
            inputs=intake.inputs,
            roster=blobs.put("roster", self._roster.to_arrow()) if has_new_names else base.roster,
            **side_files(self._request, self.settings, self._base, self._home, self._forgotten),
        )

    def _reconcile(self, version: Version, intake: Intake, comparer: Comparer) -> Version:
        base, settings, reader = self._base.version, self.settings, VersionReader(version, self._base.blobs)

        if (version.aliases, settings.log.ignore_case) != (base.aliases, self._before.log.ignore_case):
            reader = pair_again(reader, comparer)
        repaired = reader.version.matches - base.matches

        parsed = zip(intake.feed.logs, intake.feed.codes, strict=True)
        fed = [
            (
                file,
                Copy.parsed(file.file, *next(parsed), self._reading, reader.blobs)
                if file.must_parse
                else None,
            )
            for file in intake.files
        ]
        # An empty file says nothing, so its previous copy stays the one to compare the next with.
        fed = [
            (file, copy) for file, copy in fed if not (copy and file.earlier and not copy.record.last_line)
        ]
        if settings.log.mode == "mirror" and not self._is_new:
            version = take_mirrored(reader, fed, comparer).version
        else:
            version = take_additions(reader, [(file, copy) for file, copy in fed if copy], comparer).version
        if self._is_new and not version.segments:
            raise DataError("Every match in the logs is void, so there is nothing to rate.")

        counts = version.counts
        counts.added, counts.removed = counts.added + max(repaired, 0), counts.removed - min(repaired, 0)
        for file, copy in fed:
            record = copy.record if copy else intake.inputs[file.earlier[-1]]
            counts.duplicates += record.duplicates + (0 if copy else record.rows)
            counts.unplayed += record.unplayed
            counts.rejected += record.rejected
            counts.skipped += record.skipped
        if comparer.refusals:
            warn(
                f"Left out {counted(sum(map(len, comparer.refusals)), 'row')} that would change the closed "
                f"days, up to {self._schedule.closed_day}."
            )
        return replace(version, rejected=self._rejected(intake, comparer.refusals))

    def _with_valid_checkpoints(self, view: LadderView) -> LadderView:
        """Work out from when on ratings and standings differ from those of the version before."""
        base, version = self._base.version, view.reader.version
        rated_from, ranked_from = (NEVER, NEVER) if self._is_new else settings_differ_from(base, view)
        if is_corrected := has_other_maths(base):
            closed = ", closed days too" if self._closed_until != NEVER else ""
            warn(
                f"This release of Laddermill rates differently from the last, so all matches are rated "
                f"again{closed}."
            )
        stale_from = NEVER if is_corrected else min(version.changed_from, rated_from)
        valid = tuple(checkpoint for checkpoint in base.checkpoints if checkpoint.time < stale_from)
        view = view.with_version(replace(version, checkpoints=valid))

        if ranked_from > max(view.last_time or NEVER, self._calendar.end_of(max(base.as_of, version.as_of))):
            ranked_from = FOREVER  # No day that the ladder has reached is touched.
        changed_from = min(version.changed_from, ranked_from)
        check_closed_day(view)
        if self._closed_until != NEVER and changed_from <= self._closed_until:
            guard_closed_days(self._base, view, self._runtime)
            changed_from = self._closed_until + 1
        return view.with_version(
            replace(view.reader.version, changed_from=NEVER if is_corrected else changed_from)
        )

    def _rejected(self, intake: Intake, refusals: list[pa.Table]) -> str | None:
        """The rows that were rejected before, and those of these logs that are not among them."""
        stored = self._base.table(self._base.version.rejected)
        new = [log.bad_rows.drop_columns("advice") for log in intake.feed.logs if len(log.bad_rows)]
        new = list(map(self._forgotten.in_rejected, [*new, *refusals]))
        if stored is None and not new:
            return None
        old = stored or new[0][:0]
        if self.settings.log.mode == "mirror":
            parsed = zip((file for file in intake.files if file.must_parse), intake.feed.logs, strict=True)
            replaced = [
                intake.inputs[source].path for file, log in parsed if log.last_line for source in file.earlier
            ]
            old = old.filter(pc.invert(pc.is_in(old["file"], pa.array(replaced, pa.string()))))
        table = with_unseen_rows(old, new)
        if stored and table.equals(stored):
            return self._base.version.rejected
        return self._base.blobs.put("rejected", table) if len(table) else None

    def _dated(self, view: LadderView) -> LadderView:
        given = self._base.version.as_of_given
        if self._request.as_of is not None:
            as_of = given = view.day(self._request.as_of)
        else:
            as_of = max(view.last_day, given or view.last_day)
        view = view.with_version(replace(view.reader.version, as_of=as_of, as_of_given=given))

        waiting = int((view.replay_input.set_ratings["time"] > self._calendar.end_of(as_of)).sum())
        if waiting and self._request.as_of is None:
            warn(
                f"{counted(waiting, 'set rating')} dated after {as_of} will show once --as-of or a match "
                "reaches that day."
            )
        for key, names in (
            ("banned", self.settings.banned),
            ("leaderboard.hidden", self.settings.leaderboard.hidden),
        ):
            for name in view.index.strangers(names):
                warn(f"{quoted(name)} is listed under {key}, but is in no match.")
        return view
