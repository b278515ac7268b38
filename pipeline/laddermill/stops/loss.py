"""Stops of the kind `loss`: a log or a side file that has shrunk, in a run or in an update.

A match is not lost if it was corrected, cancelled, moved to another file, read again under other settings, or
replaced by a row of the same time. It is lost if its own long log drops any of its rows or, in a run, if its
id now has another day or other players.
"""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import find, is_in, one_array, run_starts, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.base.text import counted, listed, quoted
from laddermill.io.locations import origin_part, origin_path
from laddermill.ledger.diff import Difference, Side, difference, unpaired
from laddermill.ledger.policy import follows_files, has_datasets
from laddermill.ledger.renames import is_still_there
from laddermill.ledger.rows import line_of, numbered
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Extent
from laddermill.model.settings import FILE_KEYS
from laddermill.parse.side_files import SideTable, in_full
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Input, Version
from laddermill.store.reader import VersionReader

# An input may lose this many matches or rows, or this share of them, without a stop.
_FEW, _SMALL_SHARE = 5, 0.01
ON_PURPOSE = "that is meant"
WHEN_WHOLE = "Give the file again when it is whole. If the line is right, end it with a newline."
USE_UPDATE = (
    "Give the run all the logs, whole, with any corrections last. To add these logs to the ladder, use "
    "laddermill update. To build another ladder, give another --out."
)
_RESTORE = "Restore it, or give it again when it is whole."
_KEEP_OLD = "If it holds only the latest matches, and old ones should stay, give --set log.mode=additions."
# Opens the side file of this key, with these columns wanted. It is only called once something looks amiss.
Opener = Callable[[str, list[str]], SideTable]
_TIME_COLUMNS = ("at", "as_of", "last_played")


class Comparison:
    """The version that a ladder has and the one that would replace it, with their diff on demand."""

    def __init__(
        self, held: VersionReader, view: LadderView, times: np.ndarray | None, mirrored: Sequence[str]
    ) -> None:
        """`times` are those that an update changes, or None for a run.

        `mirrored` are the origins of the mirrored files that have changed. The inputs of `held` have the
        origins that they have now, after any renames.
        """
        self.held, self.view, self.is_run = held, view, times is None
        self.old, self.new = held.version, view.reader.version
        self.times, self.mirrored = times, list(mirrored)

    @functools.cached_property
    def old_side(self) -> Side:
        # An update only adds to the roster.
        is_same = not self.is_run or self.old.roster == self.new.roster
        return Side(
            self.held, self.view.roster if is_same else self.held.roster(), self.view.aliases.true_names
        )

    @functools.cached_property
    def difference(self) -> Difference:
        is_same = (self.old.segments, self.old.roster) == (self.new.segments, self.new.roster)
        if is_same or (self.times is not None and not len(self.times)):
            return Difference()
        new_side = Side(self.view.reader, self.view.roster, self.view.aliases.true_names)
        return difference(self.old_side, new_side, self.times, self.mirrored)

    def in_words(self, match: np.void) -> str:
        """A match of the old version, with its players, day, file and line."""
        names = self.old_side.roster.names.strings.take(match["named"]).to_pylist()
        source = self.old.input_of(match["arrival"])
        unit = "row" if origin_part(source.origin) else "line"
        return (
            f"that of {listed(names)} on {self.view.calendar.day_of(match['time'])} ({source.path}, {unit} "
            f"{match['arrival'] - source.arrival_base})"
        )


def loss_stops(versions: Comparison) -> Iterator[Stop]:
    """Stop for each log or dataset that would lose many of its matches, or if the ladder would lose most."""
    is_read_anew = _are_read_anew(versions)
    if is_read_anew.all() or not len(versions.difference.gone):
        return
    gone, come = missing(versions)
    gone = gone[~is_read_anew[versions.old.sources_of(gone["arrival"])]]
    is_reused = shares_id(gone, come)
    # A row of the same time replaces a match, unless that match's id now belongs to another.
    lost, come = unpaired(gone[~is_reused], come, lambda rows: mixed(rows["time"]))
    lost = np.concatenate([gone[is_reused], lost])
    if not versions.is_run:
        lost = np.concatenate([lost, _with_fewer_players(versions, is_read_anew)])
        lost = lost[np.argsort(lost["time"], kind="stable")]
    if len(lost):
        yield from _Losses(versions, lost, come).stops()


def side_file_stops(versions: Comparison, opened: Opener) -> Iterator[Stop]:
    """Stop for a side file that has lost many rows, ends in part of a line, or has lost a header."""
    for key in FILE_KEYS:
        was, now = getattr(versions.old, key), getattr(versions.new, key)
        is_same_file = versions.old.settings.get(key) == versions.new.settings.get(key) or (
            versions.old.side_origins.get(key) == versions.new.side_origins.get(key)
        )
        if was and now and was != now and is_same_file:
            old, new = versions.held.blobs.get(was), versions.view.reader.blobs.get(now)
            if len(old) and (
                stop := _side_file_stop(versions, key, _as_text(key, old), _as_text(key, new), opened)
            ):
                yield stop


def missing(versions: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The old matches that are gone without a correction or a void, and the new ones that correct none."""
    gone, come = versions.difference.gone, versions.difference.come
    gone = gone[~is_struck_out(gone, versions.view.reader)]
    days_of = versions.view.calendar.days_of
    gone, come = unpaired(gone, come, lambda rows: mixed(days_of(rows["time"])) + rows["players"])
    if versions.is_run:
        return gone, come  # In a run, an id with another day or other players is another match.
    return gone[~shares_id(gone, come)], come[~shares_id(come, gone)]


def is_struck_out(matches: np.ndarray, by: VersionReader) -> np.ndarray:
    """For each of these records, whether that version has a void row for its id."""
    if voids := by.table(by.version.voids):
        return is_in(matches["key"], to_numpy(one_array(voids["key"])))
    return np.zeros(len(matches), bool)


def shares_id(matches: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of these records, whether one of the others has its id."""
    return np.asarray(matches["has_id"] & is_in(matches["key"], others["key"]))


def latest_copies(version: Version) -> dict[str, Input]:
    return {copy.origin: copy for copy in version.inputs if copy.origin}


def _is_many(lost: int, total: int) -> bool:
    return lost > _FEW and lost > _SMALL_SHARE * total


def _is_most(lost: int, total: int) -> bool:
    return lost > 1 and 2 * lost > total


def _with_fewer_players(versions: Comparison, is_read_anew: np.ndarray) -> np.ndarray:
    """The matches of a long log that have lost rows in their own file, and not by another's correction."""
    gone, come = (rows[rows["has_id"]] for rows in (versions.difference.gone, versions.difference.come))
    partner = find(gone["key"], come["key"])
    gone, come = gone[partner >= 0], come[partner[partner >= 0]]
    was, now = versions.old.sources_of(gone["arrival"]), versions.new.sources_of(come["arrival"])
    old_origins, new_origins = (
        np.array([copy.origin for copy in v.inputs]) for v in (versions.old, versions.new)
    )
    is_same_file = old_origins[was] == new_origins[now]
    return np.asarray(gone[is_same_file & ~is_read_anew[was] & (come["seats"] < gone["seats"])])


def _are_read_anew(versions: Comparison) -> np.ndarray:
    """For each earlier input, whether it is still whole, and only read under other settings."""
    old, new = versions.old, versions.new
    has_other_rules = (old.settings, old.aliases) != (new.settings, new.aliases)
    latest = latest_copies(new)
    hashes = {latest.get(copy.origin, copy).sha256 for copy in new.inputs} - {""}
    had = {(copy.origin, copy.sha256) for copy in old.inputs}
    moved = {copy.sha256 for copy in latest.values() if (copy.origin, copy.sha256) not in had}

    def is_read_anew(copy: Input) -> bool:
        now = latest.get(copy.origin)
        # A file that has changed is not whole just because another has always had its old bytes.
        is_changed = now is not None and now.sha256 != copy.sha256 and copy.sha256 not in moved
        if has_other_rules and copy.sha256 in hashes and not is_changed:
            return True
        if now is None or now.last_line < copy.last_line or old.how_read(copy) == new.how_read(now):
            return False
        # A run may have been given another log under the same name, which may well need other settings.
        return not versions.is_run or is_still_there(copy, [])

    return np.array([is_read_anew(copy) for copy in old.inputs], bool)


class _Losses:
    """Judges the lost matches input by input. An input is a file, a sheet, a query or a whole dataset."""

    def __init__(self, versions: Comparison, lost: np.ndarray, come: np.ndarray) -> None:
        self._versions, self._lost, self._come = versions, lost, come
        self._was, self._now = latest_copies(versions.old), latest_copies(versions.new)
        self._files: dict[str, list[Input]] = defaultdict(list)
        for copy in self._now.values():
            self._files[copy.owner].append(copy)
        self._arrived = versions.new.matches - versions.old.matches + len(lost)
        # Without a mirror, an update loses only the matches that came back as unplayed.
        self._follows_files = versions.is_run or follows_files(versions.view.settings.log)

    def stops(self) -> list[Stop]:
        old, lost = self._versions.old, self._lost
        owners = [copy.owner or str(copy.arrival_base) for copy in old.inputs]
        numbers = np.unique(owners, return_inverse=True)[1][old.sources_of(lost["arrival"])]
        order = np.argsort(numbers, kind="stable")
        by_input = np.split(lost[order], np.flatnonzero(run_starts(numbers[order]))[1:])
        stops = [stop for rows in by_input if (stop := self._of_input(rows))]
        if not stops and self._follows_files and _is_most(len(lost), old.matches):
            return [self._stop("The ladder", lost, old.matches)]
        return stops

    def _as_it_was(self, copy: Input) -> Input:
        """The copy that says how many rows a file had: its latest, unless its origin mirrors several."""
        latest = self._was.get(copy.origin, copy)
        return copy if copy.is_mirrored and latest.is_mirrored else latest

    def _still_there(self, copy: Input) -> Input | None:
        """The file's present copy, or None if it is gone.

        The oldest file also counts as gone once another has been moved over it, as by logrotate.
        """
        now, segments = self._now.get(copy.origin), self._versions.new.segments
        if now is None or not segments or copy.first_time >= segments[0].extent.first_time:
            return now
        # A mirror keeps one copy of an origin, so a second one is of a file that was followed there.
        began_so = {
            each.origin
            for each in self._versions.old.inputs
            if each.first_time == now.first_time
            and (each.origin != copy.origin or (each.is_mirrored and copy.is_mirrored))
        }
        begin_so = {each.origin for each in self._now.values() if each.first_time == now.first_time}
        return None if now.rows and len(begin_so) <= len(began_so) else now

    def _of_input(self, lost: np.ndarray) -> Stop | None:
        """The stop for one input's lost matches: all of a file, over half, or many that have no excuse."""
        old = self._versions.old
        sources = old.sources_of(lost["arrival"])
        for source, count in zip(*np.unique(sources, return_counts=True), strict=True):
            copy = old.inputs[source]
            now = self._still_there(copy)
            loses_all = count >= self._as_it_was(copy).rows
            # A file whose only match is replaced by another is a correction.
            if self._follows_files and now and loses_all and (count > 1 or not now.rows):
                return self._stop(copy.path, lost[sources == source], count)

        copy = old.inputs[sources[0]]
        files, had = [], [self._as_it_was(copy)]
        if copy.dataset:
            had = [each for each in self._was.values() if each.owner == copy.owner]
        if copy.dataset or self._still_there(copy):
            files = self._files.get(copy.owner, [])
        total = max(len(lost), sum(each.rows for each in had))
        has_changed = bool(files) and {each.sha256 for each in files} != {each.sha256 for each in had}
        is_excused = self._are_oldest(lost, files) | self._are_redated(lost)
        is_most = self._follows_files and has_changed and _is_most(len(lost), total)
        if is_most or _is_many(int((~is_excused).sum()), total):
            return self._stop(_dataset_as_typed(copy) if copy.dataset else copy.path, lost, total)
        return None

    def _are_oldest(self, lost: np.ndarray, files: list[Input]) -> np.ndarray:
        """Which matches leave as from a rolling window: as whole files, or up to twice as many as arrive."""
        versions = self._versions
        spans: Sequence[Input | Extent] = files or [segment.extent for segment in versions.new.segments]
        first = min((span.first_time for span in spans), default=FOREVER)
        last = max((span.last_time for span in spans), default=NEVER)
        if first > last or not self._follows_files:
            return np.zeros(len(lost), bool)
        # A window may be cut within one date. Whole files may overlap the next ones by a few hours.
        end_of_day = versions.view.calendar.end_of(versions.view.calendar.day_of(first))
        sources, of_row = np.unique(versions.old.sources_of(lost["arrival"]), return_inverse=True)
        is_whole = np.array([not self._still_there(versions.old.inputs[source]) for source in sources])
        until = np.where(is_whole[of_row], end_of_day, first)
        is_oldest = lost["time"] <= np.where(until < last, until, first - 1)
        is_whole &= np.bincount(of_row, ~is_oldest) <= _FEW
        is_rolling = (is_oldest & ~is_whole[of_row]).sum() <= 2 * self._arrived
        return np.asarray(is_oldest & (is_whole[of_row] | is_rolling))

    def _are_redated(self, lost: np.ndarray) -> np.ndarray:
        """Which matches have no id, and a new one of their players on their line, as after a mended date."""
        was, now = (mixed(line_of(rows["arrival"])) + rows["players"] for rows in (lost, self._come))
        return np.asarray(is_in(was, now) & ~lost["has_id"])

    def _are_before_the_rest(self, lost: np.ndarray) -> bool:
        """Whether the file now begins where the lost matches end. Only then is `additions` safe."""
        now = self._now.get(self._versions.old.input_of(int(lost["arrival"][-1])).origin)
        return now is not None and lost["time"].max() <= now.first_time

    def _stop(self, name: str, lost: np.ndarray, total: int) -> Stop:
        versions, log, answer = self._versions, self._versions.view.settings.log, _RESTORE
        if versions.is_run:
            answer = USE_UPDATE
        elif follows_files(log) and not has_datasets(log) and self._are_before_the_rest(lost):
            answer = f"{_RESTORE} {_KEEP_OLD}"
        cause = (
            f"{name} would lose {len(lost):,} of its {counted(total, 'match')}, such as "
            f"{versions.in_words(lost[-1])}."
        )
        return Stop("loss", cause, answer, accept_if=ON_PURPOSE)


def _dataset_as_typed(copy: Input) -> str:
    """The name of a file's dataset, which is stored in full, spelled as the user spelled the file's path."""
    # By characters, since a dataset may be a glob.
    common = len(os.path.commonprefix([copy.dataset, copy.origin]))  # noqa: RUF071
    start, found, _ = copy.path.rpartition(origin_path(copy.origin)[common:] or copy.origin)
    return start + copy.dataset[common:] if found else copy.dataset


def _side_file_stop(
    versions: Comparison, key: str, old: pa.Table, new: pa.Table, opened: Opener
) -> Stop | None:
    label = getattr(versions.view.settings, key)
    # A row that still has its first column is corrected, and not lost.
    names = [one_array(table[0]) for table in (old, new)]
    if key != "aliases":
        names = list(map(versions.view.aliases.true_names, names))
    is_kept = is_in(*(numbered(id_keys(own)[0]) for own in names))
    lost = int((~is_kept).sum())
    if not len(new) or _is_many(lost, len(old)):
        cause = (
            f"{label} would lose {lost:,} of its {counted(len(old), 'row')}, such as those "
            f"of {listed(old[0].filter(~is_kept).to_pylist(), 3)}."
        )
        return Stop("loss", cause, _RESTORE, accept_if=ON_PURPOSE)

    if (whole := _longer_row(old, new)) and any(chunk.tail for chunk in opened(key, []).source.chunks([0])):
        cause = f"The last line of {label} has no newline, and may be cut short: it had {listed(whole, 5)}."
        return Stop("loss", cause, WHEN_WHOLE)

    kept = old.filter(is_kept)
    blanked = [name for name in new.column_names if _has_values(kept[name]) and not _has_values(new[name])]
    if blanked and (lacking := sorted(set(blanked) - set(opened(key, blanked).columns))):
        cause = f"{label} lacks the header {quoted(lacking[0])}, under which it had values."
        return Stop("columns", cause, "Put that header back.", accept_if=ON_PURPOSE)
    return None


def _as_text(key: str, table: pa.Table) -> pa.Table:
    """A side file's table with every cell as text, and "" for a blank."""
    if key == "ratings":
        table = in_full(table).drop_columns("line")
    columns = (column.cast(pa.string()) for column in table.columns)
    blanks = pa.array(["nan", str(NEVER)] if key == "ratings" else [], pa.string())
    return pa.table([pc.if_else(pc.is_in(own, blanks), "", own) for own in columns], table.column_names)


def _has_values(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(column, "")).as_py())


def _longer_row(old: pa.Table, new: pa.Table) -> list[str]:
    """The filled cells of an old row that is gone, and of which the new last row has only the start."""
    (last,) = new[-1:].to_pylist()
    starts_so = np.all([to_numpy(_may_be_cut_to(old, name, cell)) for name, cell in last.items()], axis=0)
    still_there = new.filter(pc.starts_with(new[0], last[new.column_names[0]]))[:-1].to_pylist()
    rows = old.filter(starts_so).to_pylist()
    longer = [row for row in rows if row not in still_there]
    if last in rows or not longer:
        return []
    return [cell for name, cell in longer[0].items() if cell and name not in _TIME_COLUMNS]


def _may_be_cut_to(table: pa.Table, name: str, cell: str) -> pa.ChunkedArray:
    """Which rows have a value that begins with `cell`. A time that is cut short reads as an earlier one."""
    if name in _TIME_COLUMNS and cell:
        times = pc.if_else(pc.equal(table[name], ""), str(NEVER), table[name]).cast(pa.int64())
        return pc.greater_equal(times, int(cell))
    return pc.starts_with(table[name], cell)
