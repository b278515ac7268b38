"""Stops about the side files: one that has moved, shrunk or changed shape, and aliases of closed days."""

import datetime as dt
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import is_in, one_array, to_numpy
from laddermill.base.hashing import id_keys
from laddermill.base.text import counted, listed, quoted
from laddermill.ledger.rows import numbered
from laddermill.model.calendar import NEVER
from laddermill.model.settings import FILE_KEYS
from laddermill.parse.side_files import SideTable, in_full
from laddermill.stops.gate import Stop
from laddermill.stops.loss import ON_PURPOSE, RESTORE, WHEN_WHOLE, Comparison, is_many


def closed_alias_stops(
    label: str, added: pa.Table, removed: pa.Table, closed: dt.date | None
) -> Iterator[Stop]:
    """For the rows that would join two players of the closed days, or split one."""
    answer = (
        "To keep those days, give --accept names, which leaves the change out and lists it in rejected.csv. "
        "To rewrite them instead, reopen them with --set closed="
    )
    for what, rows in (("adding", added), ("removing", removed)):
        for row in rows.to_pylist():
            where = label if row["line"] is None else f"{label}, line {row['line']}"
            cause = (
                f"{where}: {what} {quoted(row['alias'])} as an alias of {quoted(row['player'])} would change "
                f"the figures up to {closed}, which are closed."
            )
            subject = f"{what} alias {row['alias']}\n{row['player']}"
            yield Stop("names", cause, answer, subject, "the closed days are to stay as they are")


# Opens the side file of this key, with these columns wanted. It is only called once something looks amiss.
Opener = Callable[[str, list[str]], SideTable]
_TIMES = ("at", "as_of", "last_played")


def side_file_stops(both: Comparison, opened: Opener) -> Iterator[Stop]:
    for key in FILE_KEYS:
        was, now = (getattr(version, key) for version in (both.old, both.new))
        is_same_file = both.old.settings.get(key) == both.new.settings.get(key) or (
            both.old.side_origins.get(key) == both.new.side_origins.get(key)
        )
        if was and now and was != now and is_same_file:
            old, new = both.held.blobs.get(was), both.view.reader.blobs.get(now)
            if len(old) and (stop := _stop(both, key, _cells(key, old), _cells(key, new), opened)):
                yield stop


def _cells(key: str, table: pa.Table) -> pa.Table:
    """As text, with "" for a blank."""
    if key == "ratings":
        table = in_full(table).drop_columns("line")
    columns = (column.cast(pa.string()) for column in table.columns)
    blanks = pa.array(["nan", str(NEVER)] if key == "ratings" else [], pa.string())
    return pa.table([pc.if_else(pc.is_in(own, blanks), "", own) for own in columns], table.column_names)


def _stop(both: Comparison, key: str, old: pa.Table, new: pa.Table, opened: Opener) -> Stop | None:
    label = getattr(both.view.settings, key)
    # A row that still has its first column is corrected, and not lost.
    names = [one_array(table[0]) for table in (old, new)]
    if key != "aliases":
        names = list(map(both.view.aliases.true_names, names))
    is_kept = is_in(*(numbered(id_keys(own)[0]) for own in names))
    if not len(new) or is_many(len(old) - int(is_kept.sum()), len(old)):
        cause = (
            f"{label} would lose {int((~is_kept).sum()):,} of its {counted(len(old), 'row')}, such as those "
            f"of {listed(old[0].filter(~is_kept).to_pylist(), 3)}."
        )
        return Stop("loss", cause, RESTORE, accept_if=ON_PURPOSE)

    if (whole := _longer_row(old, new)) and any(chunk.tail for chunk in opened(key, []).source.chunks([0])):
        cause = f"The last line of {label} has no newline, and may be cut short: it had {listed(whole, 5)}."
        return Stop("loss", cause, WHEN_WHOLE)

    kept = old.filter(is_kept)
    blanked = [name for name in new.column_names if _has_values(kept[name]) and not _has_values(new[name])]
    if blanked and (lacking := sorted(set(blanked) - set(opened(key, blanked).columns))):
        cause = f"{label} lacks the header {quoted(lacking[0])}, under which it had values."
        return Stop("columns", cause, "Put that header back.", accept_if=ON_PURPOSE)
    return None


def _has_values(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(column, "")).as_py())


def _longer_row(old: pa.Table, new: pa.Table) -> list[str]:
    """The filled cells of an old row that is gone, and of which the new last row has only the start."""
    (last,) = new[-1:].to_pylist()
    starts_so = np.all([to_numpy(_may_be_cut_to(old, name, cell)) for name, cell in last.items()], axis=0)
    still_there = new.filter(pc.starts_with(new[0], last[new.column_names[0]]))[:-1].to_pylist()
    rows = old.filter(starts_so).to_pylist()
    longer = [] if last in rows else [row for row in rows if row not in still_there]
    return [cell for name, cell in longer[0].items() if cell and name not in _TIMES] if longer else []


def _may_be_cut_to(table: pa.Table, name: str, cell: str) -> pa.ChunkedArray:
    """A time is stored as a number, and one that has lost its last digits reads as an earlier one."""
    if name in _TIMES and cell:
        times = pc.if_else(pc.equal(table[name], ""), str(NEVER), table[name]).cast(pa.int64())
        return pc.greater_equal(times, int(cell))
    return pc.starts_with(table[name], cell)
