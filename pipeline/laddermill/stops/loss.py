"""Stops of the kind `loss`: an input that has shrunk or been cut short, in a run or in an update."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import find, is_in, one_array, run_starts, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.base.text import counted, listed, quoted
from laddermill.io.locations import origin_part
from laddermill.ledger.diff import Difference, Side, difference, unpaired
from laddermill.ledger.policy import follows_files, has_datasets
from laddermill.ledger.renames import is_still_there
from laddermill.ledger.rows import line_of, numbered
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.settings import FILE_KEYS
from laddermill.parse.side_files import SideTable, in_full
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Input, Version
from laddermill.store.reader import VersionReader

_FEW, _SMALL_SHARE = 5, 0.01
ON_PURPOSE = "that is meant"
WHEN_WHOLE = "Feed the file again when it is whole. If the line is right, end it with a newline."
USE_UPDATE = (
    "Give the run all the logs, whole. To add these logs to the ladder, use laddermill update. To build "
    "another ladder, give another --out."
)
_RESTORE = "Restore it, or feed it again when it is whole."
_KEEP_OLD = "If it holds only the latest matches, and old ones should stay, give --set log.mode=additions."
# Opens the side file of this key, with these columns wanted. It is only called once something looks amiss.
Opener = Callable[[str, list[str]], SideTable]
_TIME_COLUMNS = ("at", "as_of", "last_played")


class Comparison:
    def __init__(
        self, held: VersionReader, view: LadderView, times: np.ndarray | None, mirrored: Sequence[str]
    ) -> None:
        """An update knows the `times` that it changes, and a run does not. `mirrored` files have changed.

        The inputs of `held` have the origins that they have now.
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
        """One of the matches that the ladder has."""
        names = self.old_side.roster.names.strings.take(match["named"]).to_pylist()
        source = self.old.input_of(match["arrival"])
        unit = "row" if origin_part(source.origin) else "line"
        return (
            f"that of {listed(names)} on {self.view.calendar.day_of(match['time'])} ({source.path}, {unit} "
            f"{match['arrival'] - source.arrival_base})"
        )


def loss_stops(both: Comparison) -> Iterator[Stop]:
    is_read_anew = _are_read_anew(both)
    if is_read_anew.all() or not len(both.difference.gone):
        return
    gone, come = missing(both)
    gone = gone[~is_read_anew[both.old.sources_of(gone["arrival"])]]
    is_reused = gone["has_id"] & is_in(gone["key"], come["key"])
    lost, come = unpaired(gone[~is_reused], come, lambda rows: mixed(rows["time"]))
    lost = np.concatenate([gone[is_reused], lost])
    if not both.is_run:
        lost = np.concatenate([lost, _with_fewer_players(both, is_read_anew)])
        lost = lost[np.argsort(lost["time"], kind="stable")]
    if len(lost):
        yield from _Losses(both, lost, come).stops()


def side_file_stops(both: Comparison, opened: Opener) -> Iterator[Stop]:
    for key in FILE_KEYS:
        was, now = (getattr(version, key) for version in (both.old, both.new))
        is_same_file = both.old.settings.get(key) == both.new.settings.get(key) or (
            both.old.side_origins.get(key) == both.new.side_origins.get(key)
        )
        if was and now and was != now and is_same_file:
            old, new = both.held.blobs.get(was), both.view.reader.blobs.get(now)
            if len(old) and (
                stop := _side_file_stop(both, key, _as_text(key, old), _as_text(key, new), opened)
            ):
                yield stop


def missing(both: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The matches that are neither corrected nor struck out, and the new ones that are left."""
    gone, come = both.difference.gone, both.difference.come
    if voids := both.view.reader.table(both.new.voids):
        gone = gone[~is_in(gone["key"], to_numpy(one_array(voids["key"])))]
    gone, come = unpaired(
        gone, come, lambda rows: mixed(both.view.calendar.days_of(rows["time"])) + rows["players"]
    )
    if both.is_run:
        return gone, come  # Here an id with another day or other players is another match.
    is_gone, is_new = (
        ~(one["has_id"] & is_in(one["key"], other["key"])) for one, other in ((gone, come), (come, gone))
    )
    return gone[is_gone], come[is_new]


def _is_many(lost: int, total: int) -> bool:
    return lost > _FEW and lost > _SMALL_SHARE * total


def _is_most(lost: int, total: int) -> bool:
    return lost > 1 and 2 * lost > total


def _with_fewer_players(both: Comparison, is_read_anew: np.ndarray) -> np.ndarray:
    """The matches of a long log that have lost rows in their own file. In another, that is a correction."""
    gone, come = (rows[rows["has_id"]] for rows in (both.difference.gone, both.difference.come))
    partner = find(gone["key"], come["key"])
    gone, come = gone[partner >= 0], come[partner[partner >= 0]]
    was, now = both.old.sources_of(gone["arrival"]), both.new.sources_of(come["arrival"])
    old_origins, new_origins = (np.array([copy.origin for copy in v.inputs]) for v in (both.old, both.new))
    is_same_file = old_origins[was] == new_origins[now]
    return np.asarray(gone[is_same_file & ~is_read_anew[was] & (come["seats"] < gone["seats"])])


def _are_read_anew(both: Comparison) -> np.ndarray:
    """For each earlier input, whether it is still whole, and only read under other settings."""
    old, new = both.old, both.new
    has_other_rules = (old.settings, old.aliases) != (new.settings, new.aliases)
    latest = _latest(new)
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
        return not both.is_run or is_still_there(copy, [])

    return np.array([is_read_anew(copy) for copy in old.inputs], bool)


def _latest(version: Version) -> dict[str, Input]:
    return {copy.origin: copy for copy in version.inputs if copy.origin}


class _Losses:
    def __init__(self, both: Comparison, lost: np.ndarray, come: np.ndarray) -> None:
        self._both, self._lost, self._come = both, lost, come
        self._was, self._now = _latest(both.old), _latest(both.new)
        self._files: dict[str, list[Input]] = defaultdict(list)
        for copy in self._now.values():
            self._files[copy.owner].append(copy)
        self._arrived = both.new.matches - both.old.matches + len(lost)
        # Without a mirror, an update loses only the matches that came back as unplayed.
        self._follows_files = both.is_run or follows_files(both.view.settings.log)

    def stops(self) -> Iterator[Stop]:
        old, lost, found = self._both.old, self._lost, False
        owners = [copy.owner or str(copy.arrival_base) for copy in old.inputs]
        numbers = np.unique(owners, return_inverse=True)[1][old.sources_of(lost["arrival"])]
        order = np.argsort(numbers, kind="stable")
        for rows in np.split(lost[order], np.flatnonzero(run_starts(numbers[order]))[1:]):
            if stop := self._of_input(rows):
                found = True
                yield stop
        if not found and self._follows_files and _is_most(len(lost), old.matches):
            yield self._stop("The ladder", lost, old.matches)

    def _as_it_was(self, copy: Input) -> Input:
        latest = self._was.get(copy.origin, copy)
        return copy if copy.is_mirrored and latest.is_mirrored else latest

    def _still_there(self, copy: Input) -> Input | None:
        """The file as it is now. The oldest is gone once another has been moved over it, as by logrotate."""
        now, segments = self._now.get(copy.origin), self._both.new.segments
        if now is None or not segments or copy.first_time >= segments[0].extent.first_time:
            return now
        # A mirror keeps one copy of an origin, so a second one is of a file that was followed there.
        others = (
            each
            for each in self._both.old.inputs
            if each.origin != copy.origin or (each.is_mirrored and copy.is_mirrored)
        )
        was, are = (
            {each.origin for each in inputs if each.first_time == now.first_time}
            for inputs in (others, self._now.values())
        )
        return None if now.rows and len(are) <= len(was) else now

    def _of_input(self, lost: np.ndarray) -> Stop | None:
        """An input is a file, a sheet, a query or a whole dataset."""
        old = self._both.old
        sources = old.sources_of(lost["arrival"])
        for source, count in zip(*np.unique(sources, return_counts=True), strict=True):
            copy = old.inputs[source]
            now = self._still_there(copy)
            if (
                self._follows_files
                and now
                and count >= self._as_it_was(copy).rows
                and (count > 1 or not now.rows)
            ):
                return self._stop(copy.path, lost[sources == source], count)

        copy = old.inputs[sources[0]]
        files = self._files.get(copy.owner, []) if copy.dataset or self._still_there(copy) else []
        had = (
            [each for each in self._was.values() if each.owner == copy.owner]
            if copy.dataset
            else [self._as_it_was(copy)]
        )
        total = max(len(lost), sum(each.rows for each in had))
        has_changed = bool(files) and {each.sha256 for each in files} != {each.sha256 for each in had}
        is_excused = self._are_oldest(lost, files) | self._are_redated(lost)
        is_most = self._follows_files and has_changed and _is_most(len(lost), total)
        if is_most or _is_many(int((~is_excused).sum()), total):
            return self._stop(copy.dataset or copy.path, lost, total)
        return None

    def _are_oldest(self, lost: np.ndarray, files: list[Input]) -> np.ndarray:
        """Which leave as from a rolling window: as whole files, or up to twice as many as arrive."""
        both = self._both
        spans = [(each.first_time, each.last_time) for each in files] or [
            (each.extent.first_time, each.extent.last_time) for each in both.new.segments
        ]
        first, last = min((s[0] for s in spans), default=FOREVER), max((s[1] for s in spans), default=NEVER)
        if first > last or not self._follows_files:
            return np.zeros(len(lost), bool)
        # A window may be cut within one date. Whole files may overlap the next ones by a few hours.
        end_of_day = both.view.calendar.end_of(both.view.calendar.day_of(first))
        sources, of_row = np.unique(both.old.sources_of(lost["arrival"]), return_inverse=True)
        is_whole = np.array([not self._still_there(both.old.inputs[source]) for source in sources])
        until = np.where(is_whole[of_row], end_of_day, first)
        is_oldest = lost["time"] <= np.where(until < last, until, first - 1)
        is_whole &= np.bincount(of_row, ~is_oldest) <= _FEW
        is_rolling = (is_oldest & ~is_whole[of_row]).sum() <= 2 * self._arrived
        return np.asarray(is_oldest & (is_whole[of_row] | is_rolling))

    def _are_redated(self, lost: np.ndarray) -> np.ndarray:
        """Which have the same players on the same line. Without ids, that is how a mended date looks."""
        was, now = (mixed(line_of(rows["arrival"])) + rows["players"] for rows in (lost, self._come))
        return np.asarray(is_in(was, now) & ~lost["has_id"])

    def _are_before_the_rest(self, lost: np.ndarray) -> bool:
        """Whether their file now begins where they end. Only then is it safe to feed it as additions."""
        now = self._now.get(self._both.old.input_of(int(lost["arrival"][-1])).origin)
        return now is not None and lost["time"].max() <= now.first_time

    def _stop(self, name: str, lost: np.ndarray, total: int) -> Stop:
        both, answer = self._both, _RESTORE
        if both.is_run:
            answer = USE_UPDATE
        elif (
            follows_files(log := both.view.settings.log)
            and not has_datasets(log)
            and self._are_before_the_rest(lost)
        ):
            answer = f"{_RESTORE} {_KEEP_OLD}"
        cause = (
            f"{name} would lose {len(lost):,} of its {counted(total, 'match')}, such as "
            f"{both.in_words(lost[-1])}."
        )
        return Stop("loss", cause, answer, accept_if=ON_PURPOSE)


def _side_file_stop(both: Comparison, key: str, old: pa.Table, new: pa.Table, opened: Opener) -> Stop | None:
    label = getattr(both.view.settings, key)
    # A row that still has its first column is corrected, and not lost.
    names = [one_array(table[0]) for table in (old, new)]
    if key != "aliases":
        names = list(map(both.view.aliases.true_names, names))
    is_kept = is_in(*(numbered(id_keys(own)[0]) for own in names))
    if not len(new) or _is_many(len(old) - int(is_kept.sum()), len(old)):
        cause = (
            f"{label} would lose {int((~is_kept).sum()):,} of its {counted(len(old), 'row')}, such as those "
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
    """As text, with "" for a blank."""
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
    longer = [] if last in rows else [row for row in rows if row not in still_there]
    return [cell for name, cell in longer[0].items() if cell and name not in _TIME_COLUMNS] if longer else []


def _may_be_cut_to(table: pa.Table, name: str, cell: str) -> pa.ChunkedArray:
    """A time is stored as a number, and one that has lost its last digits reads as an earlier one."""
    if name in _TIME_COLUMNS and cell:
        times = pc.if_else(pc.equal(table[name], ""), str(NEVER), table[name]).cast(pa.int64())
        return pc.greater_equal(times, int(cell))
    return pc.starts_with(table[name], cell)
