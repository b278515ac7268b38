"""Doubts about a place whose new copy lacks matches that it had."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from laddermill.model.calendar import DAY
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import Batches, fingerprints, identity, in_order, joined, line_of
from laddermill.reconcile.fingerprints import numbered
from laddermill.reconcile.incoming import Copy
from laddermill.runtime.arrays import is_in, nth_of_each
from laddermill.runtime.hashing import mixed
from laddermill.stops.gate import Stop
from laddermill.store.catalog import LINE_BITS, Input
from laddermill.text import counted


def meetings(context: Context, rows: np.ndarray) -> np.ndarray:
    """A hash of each row's pool, day and players."""
    return np.asarray(mixed(context.calendar.days_of(rows["time"]) << 32 | rows["pool"]) + rows["players"])


def rematches(rows: np.ndarray) -> np.ndarray:
    """For rows in order of arrival, a hash that is equal for the n-th such row of any two copies."""
    return mixed(rows["rated"] + nth_of_each(rows["rated"], rows["arrival"] >> LINE_BITS))


def _lacking(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those of the rows that the others have neither by id nor by content."""
    is_lacking = ~is_in(rematches(rows), rematches(others))
    return rows.compress(is_lacking & ~(rows["has_id"] & is_in(rows["key"], others["key"])))


def mode_stops(batches: Batches, copy: Copy) -> Iterator[Stop]:
    """Without `log.mode`, a match that a place has lost may have been deleted, or may only have aged out."""
    context, earlier = batches.context, copy.fed.earlier
    start = max(number for number, each in enumerate(earlier) if each.is_rotation or not number)
    lost = batches.rows_of(earlier[start:], first=context.closed_until + 1)
    for each in filter(None, (copy, copy.as_read_before)):
        lost = _lacking(lost, each.rows(context))
    if len(lost := lost[~is_in(lost["key"], copy.void_keys())]):
        count = len(np.unique(np.where(lost["has_id"], lost["key"], rematches(lost))))
        yield Stop(
            "loss",
            f"{copy.record.path} has lost or changed {counted(count, 'match')}, "
            f"such as that of {context.calendar.day_of(lost['time'][0])}, which was on {copy.log.unit} "
            f"{line_of(lost['arrival'])[0]}.",
            "Say how your files are kept:\n"
            "--set log.mode=mirror if they are edited in place, and the ladder should follow them;\n"
            "--set log.mode=additions if they only bring new matches, as exports and rolling windows do.",
            accept_if=None,
        )


def respelling_stops(batches: Batches, copy: Copy) -> Iterator[Stop]:
    """An export without ids whose old rows come back in another form, as with scores or times of day."""
    context, record = batches.context, copy.record
    had = batches.rows_of(
        copy.fed.earlier, max(record.first_time - DAY, context.closed_until + 1), record.last_time + DAY
    )
    now = copy.rows(context)
    days = context.calendar.days_of(np.concatenate([[record.first_time, record.last_time], had["time"]]))
    had = had[(days[2:] >= days[0]) & (days[2:] <= days[1])]
    lost, new = _lacking(had, now), _lacking(now, had)
    lost = lost[nth_of_each(rematches(lost)) == 0]
    if len(lost) > 1 and is_in(numbered(meetings(context, lost)), numbered(meetings(context, new))).all():
        yield Stop(
            "overlap",
            f"{record.path} has {len(lost):,} of its earlier matches in another form, such as that of "
            f"{context.calendar.day_of(lost['time'][0])}. They would be rated twice.",
            "Take those rows out of the file, or rebuild from logs of one form with laddermill run.",
        )


def rename_stop(what: str, successor: str) -> Stop:
    return Stop(
        "rename",
        f"{what}, and {successor} has or had some of its matches.",
        "Once accepted, the ladder follows the one that is fed and forgets the other. If both should count, "
        "feed both.",
    )


class MirrorLoss:
    """A mirrored file that was cut short or overwritten must not empty the ladder."""

    def __init__(
        self,
        context: Context,
        copy: Copy,
        earlier: Sequence[Input],
        is_same: np.ndarray,
        withdrawn: np.ndarray,
    ) -> None:
        self._context, self._copy, self._earlier, self._is_same = context, copy, earlier, is_same
        # A place with several copies may have several versions of a match.
        withdrawn = in_order(withdrawn)
        marks = np.where(withdrawn["has_id"], withdrawn["key"], rematches(withdrawn))
        self._withdrawn = withdrawn.compress(nth_of_each(marks) == 0)
        self._is_closed = self._withdrawn["time"] <= context.closed_until

    @functools.cached_property
    def changed(self) -> np.ndarray:
        batches = (matches.filter(~self._is_same[matches.arrival]) for matches in self._copy.matches())
        return joined(fingerprints(self._context, matches) for matches in batches)

    @functools.cached_property
    def _is_lost(self) -> np.ndarray:
        """An edited row is not a lost one."""
        old, new, context = self._withdrawn, self.changed, self._context
        keys = np.concatenate([new["key"][new["has_id"]], self._copy.void_keys()])
        is_edited = is_in(numbered(meetings(context, old)), numbered(meetings(context, new)))
        # Nor is a row of the latest copy whose line has the same time, or the same bytes.
        weight = int(not self._copy.fed.keeps_its_bytes)
        was, now = (
            mixed(mixed(line_of(rows["arrival"])) + mixed(rows["time"] * weight)) for rows in (old, new)
        )
        is_edited |= is_in(was, now) & (old["arrival"] > self._earlier[-1].arrival_base)
        return np.asarray(~is_in(old["key"], keys) & ~is_edited)

    def lost(self) -> np.ndarray:
        return self._withdrawn.compress(self._is_lost)

    def is_archive(self) -> bool:
        return self._copy.record.first_time > self._context.closed_until and self._is_closed.sum() > 1

    def stops(self) -> Iterator[Stop]:
        if self._is_closed.all():
            return
        path = self._copy.record.path
        lost = int((self._is_lost & ~self._is_closed).sum())
        total = int(self._is_same.sum() + (~(self._is_lost & self._is_closed)).sum())
        # The rows of a dataset may only have moved to another of its files.
        if not self._copy.record.dataset and 2 * lost > total and (lost > 1 or not self._copy.batches):
            yield Stop(
                "loss",
                f'{path} has lost {lost:,} of its {counted(total, "match")}, and under log.mode = "mirror" '
                "they would leave the ladder.",
                "If the file is only a part of the log, restore the rest, or give --set log.mode=additions.",
            )
        elif lost and self._is_cut_off():
            cause = (
                f"{path} ends in the middle of line {self._copy.record.last_line}, and "
                f"{counted(lost, 'match')} would leave the ladder."
            )
            yield Stop("loss", cause, "Feed it again when it is whole.")

    def _is_cut_off(self) -> bool:
        """Whether only the end has changed, to a line with no newline that the file did not have."""
        log, changed = self._copy.log, self.changed
        if not log.tail or len(changed) > 1 or self._copy.record.size >= self._earlier[-1].size:
            return False
        if len(changed):
            return changed["content"][0] not in self._withdrawn["content"]
        return log.rejected > self._earlier[-1].rejected or log.unplayed > self._earlier[-1].unplayed


class DatasetLoss:
    """Nor must a dataset whose files are missing, as they are halfway through some compactions."""

    def __init__(self, context: Context, name: str, copies: Sequence[Copy]) -> None:
        self._context, self._name = context, name
        self._copies = [copy for copy in copies if copy.record.dataset == name]
        # The rows that its files have lost, and those that its known files have gained.
        self.lost: list[np.ndarray] = []
        self.gained: list[np.ndarray] = []

    @functools.cached_property
    def _news(self) -> np.ndarray:
        new_files = (copy.rows(self._context) for copy in self._copies if not copy.fed.earlier)
        return joined([*self.gained, *new_files])

    def archived(self, rows: np.ndarray) -> np.ndarray:
        """The closed rows of each deleted file that was not rewritten under another name."""
        is_closed = rows["time"] <= self._context.closed_until
        if not is_closed.any():
            return rows[:0]
        file, is_back = rows["arrival"] >> LINE_BITS, is_in(identity(rows), identity(self._news))
        return rows.compress(is_closed & ~is_in(file, file[is_closed & is_back]))

    def stops(self, holds: int) -> Iterator[Stop]:
        """`holds` is how many rows it has now."""
        old = joined(self.lost)
        if not len(old := old[old["time"] > self._context.closed_until]):
            return
        new = self._news
        is_back = old["has_id"] & is_in(old["key"], new["key"])
        is_back |= is_in(*(numbered(meetings(self._context, rows)) for rows in (old, new)))
        lost, total = int((~is_back).sum()), holds - len(new) + len(old)
        if 2 * lost > total and (lost > 1 or not holds):
            yield Stop(
                "loss",
                f"{self._name} has lost {lost:,} of its {counted(total, 'match')}, and under log.mode = "
                '"dataset" they would leave the ladder.',
                "If its files are still being written or compacted, try again when that is done.",
            )
