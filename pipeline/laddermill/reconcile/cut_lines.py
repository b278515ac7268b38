"""A last line with no newline, which may have been caught half written."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.reconcile.copies import Batches, digests, line_of, version_of
from laddermill.reconcile.incoming import Copy


def regrown(batches: Batches, copy: Copy) -> tuple[np.ndarray, np.ndarray]:
    """In a window that has moved on: the previous copy's last row if it was cut short, and its line now."""
    context, previous = batches.context, copy.fed.earlier[-1]
    rows = batches.rows_of([previous])
    cut = rows[line_of(rows["arrival"]) == previous.last_line]
    if len(cut) and copy.batches:
        now = matches_at(copy, int(cut["time"][0]))
        had = batches.rows_of(copy.fed.earlier, cut["time"][0], cut["time"][0])
        if version_of(cut)[0] not in digests(context, now):
            now = now.filter(~np.isin(digests(context, now), version_of(had)))
            now = among_players_of(batches.fetch(cut), context.roster, now, context.roster)
            for index, _, _ in longer_cells(
                cells_of(batches.fetch(cut), context.roster)[0], cells_of(now, context.roster)
            ):
                # It has grown in place only if nothing that the file had comes after it.
                later = copy.rows(context)
                if not np.isin(
                    later["content"][later["arrival"] > now.arrival[index]],
                    batches.rows_of(copy.fed.earlier, previous.first_time)["content"],
                ).any():
                    return cut, now.arrival[[index]]
    return rows[:0], np.zeros(0, np.int64)


def matches_at(copy: Copy, time: int) -> Matches:
    return Matches.concat([matches.filter(matches.time == time) for matches in copy.matches()])


def among_players_of(match: Matches, roster: Roster, others: Matches, their_roster: Roster) -> Matches:
    """Those of the others that have one of this match's players. Many matches may share a time."""
    names = their_roster.names.strings.take(others.player)
    is_shared = to_numpy(pc.is_in(names, roster.names.strings.take(match.player)))
    return others.filter(others.any_seat(is_shared)) if others else others


def cells_of(matches: Matches, roster: Roster) -> list[list[str]]:
    """For each of a few matches: its id, its players, its outcome and its leavers."""

    def cells(match: Matches) -> list[str]:
        names = roster.names.strings.take(match.player).to_pylist()
        outcome = [f"{(np.sign(match.place[-1] - match.place[0]) + 1) / 2:g}"]
        if match.score is not None and not np.isnan(match.score).any():
            outcome = [f"{score:.15g}" for score in match.score]
        leavers = "".join(name for name, left in zip(names, match.left, strict=True) if left)
        return [str(match.ids[0].as_py() if match.ids is not None else None), *names, *outcome, leavers]

    return [cells(matches.slice(index, index + 1)) for index in range(len(matches))]


def longer_cells(short: list[str], others: list[list[str]]) -> Iterator[tuple[int, str, str]]:
    """Each of the others that differs only in a cell that goes on: its index, and both forms of the cell."""
    for index, long in enumerate(others):
        differences = [pair for pair in zip(short, long, strict=False) if pair[0] != pair[1]]
        is_alike = len(short) == len(long) and short[0] == long[0] and len(differences) == 1
        if is_alike and differences[0][1].startswith(differences[0][0]):
            yield index, *differences[0]
