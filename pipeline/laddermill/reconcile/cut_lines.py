"""A last line with no newline, which may have been caught half written."""

from collections.abc import Iterator

import numpy as np

from laddermill.model.matches import Matches
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import FRESH, HELD, Batches, digests, line_of
from laddermill.reconcile.incoming import Copy
from laddermill.stops.gate import Stop
from laddermill.text import quoted


def cut_line_stops(batches: Batches, base: int, copy: Copy) -> Iterator[Stop]:
    """The line is a known match, but for a last cell that is cut short."""
    context, record, tail = batches.context, copy.record, copy.log.tail.rstrip(".")
    if not tail or not copy.batches or record.sha256 in context.known_files:
        return
    last = copy.batches[-1].load()
    last = last.filter((last.arrival == last.arrival.max()) & (last.time > context.closed_until))
    if not last:
        return
    time, known = int(last.time[0]), [last.slice(0, 0)]
    for number in batches.between(time, time):
        matches, home = batches.load(number), batches.home(number)
        known.append(
            matches.filter(
                (matches.time == time) & ((home == HELD) | ((home == FRESH) & (matches.arrival < base)))
            )
        )
    others = Matches.concat(known)
    if digests(context, last)[0] in digests(context, others):
        return
    others = others.filter(~np.isin(digests(context, others), digests(context, _at(copy, time))))
    for _, start, cell in _longer_cells(context, last, others):
        if tail.endswith(start) if start else not tail[-1].isalnum():
            cause = (
                f"{record.path}, line {record.last_line}, has no newline, and may be cut short: the ladder "
                f"has that match with {quoted(cell)}."
            )
            answer = "Feed the file again when it is whole. If the line is right, end it with a newline."
            yield Stop("replacement", cause, answer, f"cut {digests(context, last)[0]}")
            return


def regrown(batches: Batches, copy: Copy) -> tuple[np.ndarray, np.ndarray]:
    """In a window that has moved on: the previous copy's last row if it was cut short, and its line now."""
    context, previous = batches.context, copy.fed.earlier[-1]
    rows = batches.rows_of([previous])
    cut = rows[line_of(rows["arrival"]) == previous.last_line]
    if len(cut) and copy.batches:
        now = _at(copy, int(cut["time"][0]))
        had = batches.rows_of(copy.fed.earlier, cut["time"][0], cut["time"][0])
        if cut["content"][0] + cut["key"] not in digests(context, now):
            now = now.filter(~np.isin(digests(context, now), had["content"] + had["key"]))
            for index, _, _ in _longer_cells(context, batches.fetch(cut), now):
                # It has grown in place only if nothing that the file had comes after it.
                later = copy.rows(context)
                if not np.isin(
                    later["content"][later["arrival"] > now.arrival[index]],
                    batches.rows_of(copy.fed.earlier, previous.first_time)["content"],
                ).any():
                    return cut, now.arrival[[index]]
    return rows[:0], np.zeros(0, np.int64)


def _at(copy: Copy, time: int) -> Matches:
    return Matches.concat([matches.filter(matches.time == time) for matches in copy.matches()])


def _longer_cells(context: Context, cut: Matches, others: Matches) -> Iterator[tuple[int, str, str]]:
    """Each of the others that differs only in a cell that goes on: its index, and both forms of the cell."""

    def cells(match: Matches) -> list[str]:
        names = context.roster.names.strings.take(match.player).to_pylist()
        outcome = [f"{(np.sign(match.place[-1] - match.place[0]) + 1) / 2:g}"]
        if match.score is not None and not np.isnan(match.score).any():
            outcome = [f"{score:.15g}" for score in match.score]
        leavers = "".join(name for name, left in zip(names, match.left, strict=True) if left)
        return [str(match.ids[0].as_py() if match.ids is not None else None), *names, *outcome, leavers]

    short = cells(cut)
    for index in (
        np.flatnonzero(others.any_seat(np.isin(others.player, cut.player))).tolist() if others else ()
    ):
        long = cells(others.slice(index, index + 1))
        differences = [pair for pair in zip(short, long, strict=False) if pair[0] != pair[1]]
        is_alike = len(short) == len(long) and short[0] == long[0] and len(differences) == 1
        if is_alike and differences[0][1].startswith(differences[0][0]):
            yield index, *differences[0]
