"""The next version of a ladder: its settings, its matches and its as-of day. Rating comes after."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.errors import DataError, UsageError, warn
from laddermill.ingest.feed import (
    Feed,
    check_bad_rows,
    check_chosen_headers,
    check_not_empty,
    find_logs,
    read_feed,
)
from laddermill.ingest.side_files import read_aliases, read_ratings
from laddermill.ingest.warnings import warn_of_lookalikes, warn_of_near_misses, warn_of_stray_dates
from laddermill.jobs.request import Request
from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.settings import FILE_KEYS, Settings, flattened, merge_settings
from laddermill.rating.rules import resolve
from laddermill.reconcile.by_content import reconcile_content
from laddermill.reconcile.by_id import reconcile_ids
from laddermill.reconcile.incoming import Incoming
from laddermill.reconcile.merge import merge
from laddermill.reconcile.reconciliation import Reconciliation
from laddermill.replay.aliases import Aliases
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array, to_table
from laddermill.runtime.spool import Spool
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Segment, Version
from laddermill.store.reader import VersionReader
from laddermill.text import counted, quoted
from laddermill.version import __version__


class _SideFiles(NamedTuple):
    ratings: str | None
    aliases: str | None
    true_names: Callable[[pa.Array], pa.Array]


class Revision:
    """Builds on `base`, which for a run is an empty version. New files go to the blobs of `base`."""

    def __init__(self, request: Request, base: VersionReader, spool: Spool, runtime: Runtime) -> None:
        self._request, self._base, self._spool, self._runtime = request, base, spool, runtime
        self._is_new = base.version.roster is None
        self._given = merge_settings(request.config, request.overrides, base.version.settings)
        self.settings, _ = resolve(self._given)
        self._before, _ = resolve(base.version.settings)
        if not self._is_new and self.settings.timezone != self._before.timezone:
            raise UsageError(
                f"The ladder's timezone is {quoted(self._before.timezone)}, and its matches were read in "
                f"it. To change it to {quoted(self.settings.timezone)}, rebuild from the logs with "
                "laddermill run."
            )
        self._calendar = Calendar(self.settings)
        if request.as_of is not None:
            self._calendar.resolve(request.as_of, dt.date.today())  # A slip shows before the logs are read.
        self._roster = base.roster()
        self._known_names = len(self._roster)

    def read(self, all_bad_rows: bool = False) -> Feed:
        items = find_logs(self._request.logs, self.settings)
        if self._is_new and not items:
            raise UsageError("There is no ladder yet, and no log to build one from. Name a log.")
        day_first = self._base.version.day_first
        feed = read_feed(
            items, self.settings, self._roster, day_first, self._runtime, self._spool, all_bad_rows
        )
        chosen, before = self.settings.log.columns, self._before.log.columns
        check_chosen_headers(
            feed, self.settings, [name for name in chosen if chosen[name] != before.get(name)]
        )
        return feed

    def next_version(self, feed: Feed, command: str = "run", number: int = 1) -> LadderView:
        """The five steps from parsed logs to a version that is ready to be rated."""
        side_files = self._check(feed)
        job = self._reconcile(feed, side_files, number)
        segments, changed_from = merge(job, self._runtime)
        version = self._record(feed, side_files, job, segments, changed_from)
        version = replace(version, command=command, number=number)
        return self._dated(LadderView(VersionReader(version, self._base.blobs), self._roster))

    def _check(self, feed: Feed) -> _SideFiles:
        """Stop at bad rows, read the side files, and warn of what looks mistaken in either."""
        base, blobs, settings = self._base.version, self._base.blobs, self.settings
        check_bad_rows(feed, settings)
        check_not_empty(feed, self._is_new)
        ratings, aliases = self._side_file("ratings", read_ratings), self._side_file("aliases", read_aliases)
        alias_table = self._base.table(aliases)
        true_names = Aliases(alias_table, settings).true_names
        warn_of_stray_dates(feed.logs, [segment.extent for segment in base.segments], self._calendar)
        warn_of_lookalikes(self._roster, self._known_names, true_names)
        if ratings and ratings != base.ratings:
            named = one_array(blobs.get(ratings)["player"])
            warn_of_near_misses(settings.ratings, true_names(named), true_names(self._roster.names.strings))
        if alias_table is not None and aliases != base.aliases and not settings.log.ignore_case:
            warn_of_near_misses(settings.aliases, one_array(alias_table["alias"]), self._roster.names.strings)
        return _SideFiles(ratings, aliases, true_names)

    def _reconcile(self, feed: Feed, side_files: _SideFiles, number: int) -> Reconciliation:
        incoming, sizes = Incoming(feed, self._base.version, number), self._runtime.sizes
        job = Reconciliation(self._base, incoming, self._roster, side_files.true_names, self._spool, sizes)
        with self._runtime.stage("Looking for duplicates", 0, ""):
            reconcile_ids(job, self._request.force)
            reconcile_content(job)
        return job

    def _record(
        self,
        feed: Feed,
        side_files: _SideFiles,
        job: Reconciliation,
        segments: tuple[Segment, ...],
        changed_from: int,
    ) -> Version:
        if self._is_new and not segments:
            raise DataError("Every match in the logs is void, so there is nothing to rate.")
        base, blobs, settings, incoming = self._base.version, self._base.blobs, self.settings, job.incoming
        ratings, aliases = side_files.ratings, side_files.aliases
        retired, retired_before = job.decisions.retired, len(self._base.table(base.retired) or ())
        is_retired_same = len(retired) == retired_before and (changed_from == FOREVER or not len(retired))
        has_new_names = self._is_new or len(self._roster) > self._known_names
        rerate = self._is_new or (ratings, aliases) != (base.ratings, base.aliases)
        rerate = rerate or _rating_basis(self._given) != _rating_basis(base.settings)
        return replace(
            base,
            created=dt.datetime.now(dt.UTC).replace(microsecond=0),
            laddermill=__version__,
            settings=self._given,
            counts=job.decisions.counts,
            changed_from=NEVER
            if rerate or settings.leaderboard != self._before.leaderboard
            else changed_from,
            day_first=tuple(sorted(feed.day_first)),
            next_arrival=incoming.next_arrival,
            inputs=tuple(incoming.inputs),
            segments=segments,
            checkpoints=() if rerate else tuple(c for c in base.checkpoints if c.time < changed_from),
            roster=blobs.put("roster", self._roster.to_arrow()) if has_new_names else base.roster,
            retired=base.retired if is_retired_same else blobs.put("retired", to_table(retired)),
            rejected=self._rejected(feed),
            ratings=ratings,
            aliases=aliases,
        )

    def _side_file(self, key: str, read: Callable[[Path, Settings], pa.Table]) -> str | None:
        """The ladder has its own copy, so the file is read only when this command names it."""
        path = getattr(self.settings, key)
        if not path:
            return None
        if self._request.config is None and key not in self._request.overrides:
            return str(getattr(self._base.version, key))
        return self._base.blobs.put(key, read(Path(path).expanduser(), self.settings))

    def _rejected(self, feed: Feed) -> str | None:
        """The rows that were rejected before, and those of these logs that are not among them."""
        new = [log.bad_rows.drop_columns("advice") for log in feed.logs if len(log.bad_rows)]
        if not new:
            return self._base.version.rejected
        old = self._base.table(self._base.version.rejected) or new[0][:0]
        table = pa.concat_tables([old, *new], promote_options="default")
        cells = pc.binary_join_element_wise(
            *table.drop_columns(["file", "line"]).columns, "\0", null_handling="replace"
        )
        unseen = table[len(old) :].filter(pc.invert(pc.is_in(cells[len(old) :], cells[: len(old)])))
        if not len(unseen):
            return self._base.version.rejected
        return self._base.blobs.put("rejected", pa.concat_tables([table[: len(old)], unseen]))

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


def _rating_basis(given: dict[str, Any]) -> tuple[Any, ...]:
    """The settings that ratings depend on. Checkpoints hold only as long as these do."""
    settings, rules = resolve(given)
    kept = settings.system, settings.unfinished, settings.decay, settings.bombs, settings.seasons
    return *kept, rules.system, set(settings.banned), settings.log.ignore_case


def changed_settings(before: Version, after: Version) -> list[str]:
    old, new = (dict(flattened(version.settings)) for version in (before, after))
    changed = {
        key for key in old.keys() | new.keys() if key not in FILE_KEYS and old.get(key) != new.get(key)
    }
    return sorted(changed | {key for key in FILE_KEYS if getattr(before, key) != getattr(after, key)})


def changes_anything(before: Version, after: Version) -> bool:
    stored = ("segments", "retired", "rejected", "as_of", "day_first")
    return any(getattr(before, name) != getattr(after, name) for name in stored) or bool(
        changed_settings(before, after)
    )
