"""The next version of a ladder: its settings, its matches and its as-of day. Rating comes after."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path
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
from laddermill.ingest.side_files import read_aliases, read_ratings
from laddermill.ingest.warnings import (
    warn_of_lookalikes,
    warn_of_near_misses,
    warn_of_non_players,
    warn_of_stray_dates,
    warn_of_wrong_century,
)
from laddermill.jobs.differences import has_other_maths, ranks_differ_from, ratings_differ_from
from laddermill.jobs.request import Request
from laddermill.jobs.settings_checks import check_readable_as_before, reading_of, warn_of_new_reading
from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.settings import Settings, merge_settings
from laddermill.rating.probe import probe
from laddermill.rating.rules import resolve
from laddermill.reconcile.additions import take_additions
from laddermill.reconcile.incoming import Copy
from laddermill.reconcile.mirror import take_mirrored
from laddermill.reconcile.places import FedFile, recognise
from laddermill.reconcile.reconciliation import Comparer
from laddermill.reconcile.take import pair_again
from laddermill.replay.aliases import Aliases
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array
from laddermill.runtime.disk import user_path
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


class _SideFiles(NamedTuple):
    ratings: str | None
    aliases: str | None
    true_names: Callable[[pa.Array], pa.Array]


class Revision:
    """Builds on `base`, which for a run is an empty version. New files go to the blobs of `base`."""

    def __init__(
        self,
        request: Request,
        base: VersionReader,
        spool: Spool,
        runtime: Runtime,
        folder: Folder | None = None,
    ) -> None:
        self._request, self._base, self._spool, self._runtime = request, upgraded(base), spool, runtime
        self._home = storable(str(folder.path.resolve())) if folder else ""
        self._is_new = base.version.roster is None
        self._given = merge_settings(request.config, request.overrides, base.version.settings)
        self.settings, self._rules = resolve(self._given)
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
            found, base, self._home, self._reading, self._request.force, runtime.threads
        )
        changed = [fed.file for fed in files if fed.must_parse]
        feed = read_feed(changed, settings, self._roster, base.day_first, runtime, self._spool, all_bad_rows)
        check_chosen_headers(feed, settings.log, self._before.log)
        return Intake(files, feed, inputs)

    def next_version(self, intake: Intake, command: str = "run", number: int = 1) -> LadderView:
        """The five steps from parsed logs to a version that is ready to be rated."""
        side_files = self._check(intake.feed)
        version = self._begin(intake, side_files, command, number)
        version = self._reconcile(version, intake, side_files)
        version = self._with_valid_checkpoints(version)
        return self._dated(LadderView(VersionReader(version, self._base.blobs), self._roster))

    def _check(self, feed: Feed) -> _SideFiles:
        """Stop at bad rows, read the side files, and warn of what looks mistaken in either."""
        base, blobs, settings = self._base.version, self._base.blobs, self.settings
        check_bad_rows(feed, settings)
        check_not_empty(feed, self._is_new)
        if not self._is_new:
            warn_of_new_reading(base.settings, self._given, bool(feed.logs))
        ratings, aliases = self._side_file("ratings", read_ratings), self._side_file("aliases", read_aliases)
        alias_table = self._base.table(aliases)
        true_names = Aliases(alias_table, settings).true_names
        warn_of_stray_dates(feed.logs, [segment.extent for segment in base.segments], self._calendar)
        warn_of_lookalikes(self._roster, self._known_names, true_names)
        warn_of_non_players(self._roster.names.strings, self._known_names, settings.log)
        warn_of_wrong_century(feed.logs, settings.log, self._calendar)
        if ratings and ratings != base.ratings:
            named = one_array(blobs.get(ratings)["player"])
            warn_of_near_misses(settings.ratings, true_names(named), true_names(self._roster.names.strings))
        if alias_table is not None and aliases != base.aliases and not settings.log.ignore_case:
            warn_of_near_misses(settings.aliases, one_array(alias_table["alias"]), self._roster.names.strings)
        return _SideFiles(ratings, aliases, true_names)

    def _begin(self, intake: Intake, side_files: _SideFiles, command: str, number: int) -> Version:
        """The new version with all but its matches."""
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
            probe=probe(self._rules),
            day_first=tuple(sorted(intake.feed.day_first)),
            inputs=intake.inputs,
            roster=blobs.put("roster", self._roster.to_arrow()) if has_new_names else base.roster,
            rejected=self._rejected(intake),
            ratings=side_files.ratings,
            aliases=side_files.aliases,
        )

    def _reconcile(self, version: Version, intake: Intake, side_files: _SideFiles) -> Version:
        base, settings, reader = self._base.version, self.settings, VersionReader(version, self._base.blobs)
        comparer = Comparer(
            self._roster, side_files.true_names, settings, self._request.force, self._spool, self._runtime
        )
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
        return version

    def _with_valid_checkpoints(self, version: Version) -> Version:
        """Work out from when on ratings and standings differ from those of the version before."""
        base = self._base.version
        by_settings = NEVER if self._is_new else ratings_differ_from(base, version)
        if has_other_maths(base):
            warn(
                "This release of Laddermill rates differently from the last, so all matches are rated again."
            )
            by_settings = NEVER
        stale_from = min(version.changed_from, by_settings)
        times = (segment.extent.last_time for segment in version.segments)
        if by_settings > max([self._calendar.end_of(base.as_of), *times]):
            by_settings = FOREVER  # No day that the ladder has reached is touched.
        return replace(
            version,
            changed_from=min(version.changed_from, by_settings, ranks_differ_from(base, version)),
            checkpoints=tuple(checkpoint for checkpoint in base.checkpoints if checkpoint.time < stale_from),
        )

    def _side_file(self, key: str, read: Callable[[Path, Settings], pa.Table]) -> str | None:
        """The ladder has its own copy, so the file is read only when this command names it."""
        path = getattr(self.settings, key)
        if not path:
            return None
        if self._request.config is None and key not in self._request.overrides:
            return str(getattr(self._base.version, key))
        return self._base.blobs.put(key, read(user_path(path), self.settings))

    def _rejected(self, intake: Intake) -> str | None:
        """The rows that were rejected before, and those of these logs that are not among them."""
        stored = self._base.table(self._base.version.rejected)
        new = [log.bad_rows.drop_columns("advice") for log in intake.feed.logs if len(log.bad_rows)]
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
