"""Stops of the kinds `overlap` and `rename`: a file that may hold matches which the ladder has already."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from laddermill.base.arrays import is_in, nth_of_each
from laddermill.base.text import counted
from laddermill.io.locations import origin_part
from laddermill.ledger.engine import Plan
from laddermill.ledger.files import Copy
from laddermill.ledger.overlaps import Overlaps, Pair, are_dates, are_one, meetings
from laddermill.ledger.policy import Assertions, expects_windows
from laddermill.ledger.rows import Context, joined, lacking, numbered, rematches
from laddermill.model.calendar import DAY
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Input

_IF_COPY = (
    "If one is an edited copy of the other, leave the old one out and rebuild with laddermill run. If "
    "identical rows are one match and all others are new, give --set log.overlap=true."
)
_NEVER_OVERLAP = "If every row is a match of its own, give --set log.overlap=false."
_IF_COMPACTED = (
    "If files are being compacted, try again when that is done. If they overlap as exports do, give --set "
    "log.overlap=true. If every row is a match of its own, give --set log.overlap=false."
)
_AS_EXPORTS = "identical rows are one match this once, and all others are new"
_TIME_THE_REMATCH = "If it is a rematch, give the later row a time of day, and accept this stop."
# Fewer identical rows in the files of a dataset may well be rematches, if they have no time of day.
_LEAST_REPEATED = 3

Compared = list[tuple[Input, Input, Pair]]


def overlap_stops(plan: Plan) -> Iterator[Stop]:
    """Stop where rows without ids may be matches that the ladder has, unless `log.overlap` decides that."""
    assertions, log = plan.assertions, plan.assertions.batches.context.log
    for copy in assertions.copies.values():
        if expects_windows(log) and not log.overlap and copy.is_rewritten and not copy.record.has_ids:
            yield from _within_a_file(assertions, copy.as_read_before or copy)
    if log.overlap is not None or not assertions.copies or len((search := Overlaps(plan)).copies) < 2:
        return
    separate: Compared = []
    by_dataset: dict[str, Compared] = defaultdict(list)
    for one, other in sorted(search.suspect_pairs()):
        first, second = search.copies[one][-1], search.copies[other][-1]
        if not search.is_settled(first, second):
            pairs = by_dataset[first.dataset] if are_one(first.dataset, second.dataset) else separate
            pairs.append((first, second, search.compared(one, other)))
    yield from _between_files(assertions, separate)
    for pairs in by_dataset.values():
        yield from _within_a_dataset(assertions.batches.context, search, pairs)
    for one, other, here, there in search.shifted():
        first, second = search.copies[one][-1], search.copies[other][-1]
        if not search.is_settled(first, second):
            yield Stop(
                "overlap",
                f"From {assertions.where_is(there)} on, three rows repeat the players and results from "
                f"{assertions.where_is(here)} on, at other times of day.",
                "If one file is a copy of the other with other times, as in another time zone, leave it out.",
                _subjects(first, second, ["shifted"]),
                "they are different matches",
            )


def rename_stops(plan: Plan) -> Iterator[Stop]:
    """Stop where a mirrored file, query or dataset is gone, and another has only some of its matches."""
    for gone, successor in plan.assertions.taken_over:
        what = f"{gone.path} is gone"
        if gone.dataset:
            what = f"{gone.dataset} is not given"
        elif gone.path == successor:
            query = origin_part(gone.origin)
            what = f"The query {query!r} is not given"
        yield Stop(
            "rename",
            f"{what}, and {successor} has or had some of its matches.",
            "If both should count, put the first back, and give both.",
            accept_if="the ladder should follow the one that is given, and forget the other",
        )


def _subjects(first: Input, second: Input, topics: list[object]) -> tuple[str, ...]:
    origins = sorted([first.origin, second.origin])
    return tuple(f"{origins} {topic}" for topic in topics) if all(origins) else ()


def _between_files(assertions: Assertions, pairs: Compared) -> Iterator[Stop]:
    """Stop for files that share players and a day unlike two exports, or share a single row with no time."""
    context = assertions.batches.context
    long_overlaps = [pair for _, _, pair in pairs if len(pair.shared) > 1]
    in_long_overlaps = joined(pair.shared for pair in long_overlaps)["rated"]
    # Once some files do overlap, log.overlap=false would count their shared rows twice, so it is not offered.
    may_never_overlap = all(len(pair.unexplained_days) for pair in long_overlaps) and not any(
        segment.extent.without_id for segment in context.reader.version.inactive
    )
    for first, second, (days, shared, newly_shared, _) in pairs:
        rests_on_one = len(shared) == len(newly_shared) == 1 and shared["rated"][0] not in in_long_overlaps
        # Only open days are compared, and the overlap may begin before them.
        rests_on_one &= max(first.first_time, second.first_time) > context.closed_until
        if len(days):
            more = f" and {counted(len(days) - 1, 'more day')}" if len(days) > 1 else ""
            cause = (
                f"{first.path} and {second.path} have matches of the same players on "
                f"{days[0].astype('datetime64[D]')}{more}, and do not overlap as two exports of one log "
                "would."
            )
            answer = f"{_IF_COPY} {_NEVER_OVERLAP}" if may_never_overlap else _IF_COPY
            yield Stop("overlap", cause, answer, _subjects(first, second, days.tolist()), _AS_EXPORTS)
        elif rests_on_one and are_dates(context, shared["time"])[0]:
            yield _one_row_stop(
                assertions, shared, second, _NEVER_OVERLAP if may_never_overlap else _TIME_THE_REMATCH
            )


def _one_row_stop(assertions: Assertions, row: np.ndarray, other: Input, answer: str) -> Stop:
    day = assertions.batches.context.calendar.day_of(row["time"][0])
    return Stop(
        "overlap",
        f"{other.path} repeats one earlier row and no other ({assertions.where_is(row['arrival'][0])}, of "
        f"{day}). With no time of day, it may be the same match or a rematch.",
        answer,
        f"{other.origin} {day}" if other.origin else (),
        "it is the same match",
    )


def _within_a_dataset(context: Context, search: Overlaps, pairs: Compared) -> Iterator[Stop]:
    """Stop if files of one dataset share rows. All count, so a half-done compaction would double matches."""
    pairs = [each for each in pairs if len(each[2].newly_shared)]
    times = joined(pair.newly_shared for _, _, pair in pairs)["time"]
    if len(times) >= _LEAST_REPEATED or not are_dates(context, times).all():
        first, second, _ = max(pairs, key=lambda each: len(each[2].newly_shared))
        cause = (
            f"Files of one dataset, such as {first.path} and {second.path}, have "
            f"{counted(len(times), 'row')} in common, and each would count twice."
        )
        # With the number of files, so that accepting one copy does not accept the next.
        subjects = tuple(
            " ".join(f"{copy.sha256} {search.files_with[copy.sha256]}" for copy in each[:2]) for each in pairs
        )
        yield Stop("overlap", cause, _IF_COMPACTED, subjects, "these rows are rematches")


def _within_a_file(assertions: Assertions, copy: Copy) -> Iterator[Stop]:
    """Stop if a rewritten export has its earlier matches in another form, or repeats only one of them."""
    context, record = assertions.batches.context, copy.record
    had = assertions.batches.rows_of(
        copy.fed.earlier, max(record.first_time - DAY, context.closed_until + 1), record.last_time + DAY
    )
    now = copy.rows(context)
    days = context.calendar.days_of(np.concatenate([[record.first_time, record.last_time], had["time"]]))
    had = had[(days[2:] >= days[0]) & (days[2:] <= days[1])]
    lost, new = lacking(had, now), lacking(now, had)
    lost = lost[nth_of_each(rematches(lost)) == 0]
    if len(lost) > 1 and is_in(numbered(meetings(context, lost)), numbered(meetings(context, new))).all():
        if context.log.overlap is None:
            yield Stop(
                "overlap",
                f"{record.path} has {len(lost):,} of its earlier matches in another form, such as that of "
                f"{context.calendar.day_of(lost['time'][0])}. They would be rated twice.",
                "Take those rows out of the file, or rebuild from logs of one form with laddermill run.",
                accept_if="they are other matches",
            )
    elif len(new) and len(now) - len(new) == 1 and copy.fed.earlier[-1].rows > 1:
        shared = had[is_in(rematches(had), rematches(now))][:1]
        if are_dates(context, shared["time"])[0] and record.first_time > context.closed_until:
            yield _one_row_stop(assertions, shared, record, _TIME_THE_REMATCH)
