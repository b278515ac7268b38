"""Whether a map, a side or a weapon scores more than the ratings of those who played with it explain."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import as_strings, decoded, to_numpy
from laddermill.base.errors import UsageError, warn
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import listed, nearest, quoted
from laddermill.io.listing import LogFile
from laddermill.model.matches import Matches
from laddermill.model.settings import Log
from laddermill.parse.columns import indexes_of
from laddermill.parse.reader import ParsedLog
from laddermill.queries.annotate import RowFigures, own_fields
from laddermill.rating.disconnects import as_rated
from laddermill.rating.forecast import expectations
from laddermill.rating.system import Formulas

_FIGURES = pa.schema(
    {
        "matches": pa.int64(),
        **dict.fromkeys(("score", "expected", "surprise", "surprise_error"), pa.float64()),
    }
)
# If side A has lost none of so many matches, the log lists the winner first.
_TOO_MANY_WINS = 20
# Two sides with one value cancel exactly, but for what is beyond so many decimals.
_DECIMALS = 10


def check_headers(logs: Sequence[ParsedLog], headers: Sequence[str]) -> None:
    logs = [log for log in logs if log.matches]
    for header in headers:
        lacking = [log.label for log in logs if not indexes_of(log.headers, header)]
        if lacking and len(lacking) == len(logs):
            near = nearest(header, (name for log in logs for name in log.headers if name), most=3)
            raise UsageError(f"--by: no log has the header {quoted(header)}. The nearest are {listed(near)}.")
        if lacking:
            others = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            warn(f"The header {quoted(header)} is not in {lacking[0]}{others}, whose rows count as blank.")


class Balance(RowFigures):
    """The score and the expected score of the logs' rows, summed for each value of some headers."""

    def __init__(self, logs: Sequence[ParsedLog], spool: Spool, sizes: Sizes, headers: Sequence[str]) -> None:
        super().__init__(logs, spool, sizes)
        self._headers = headers
        # The values go by number until the end, since a header may be any text.
        self._keys = [str(number) for number in range(len(headers))]
        self._names_winners = any(log.layout.kind == "winner-loser" and log.matches for log in logs)
        self.matches = self._seats = self._losses_of_a = 0

    def add(self, system: Formulas, matches: Matches, events: np.ndarray) -> None:
        """Only what was rated counts: no void match, and no side that a match was rated without."""
        matches, events = as_rated(matches, events)
        is_rated = events["counts"][matches.offsets[:-1]]
        if not is_rated.all():
            matches, events = matches.filter(is_rated), events[np.repeat(is_rated, matches.sizes)]
        if not matches:
            return
        score, expected = expectations(system, matches, events)
        figures = {"score": score, "expected": expected}
        if self._is_long:
            figures["match"] = np.repeat(self.matches + np.arange(len(matches)), matches.sizes)
        self._put(matches, figures)
        self.matches += len(matches)
        self._seats += len(score)
        self._losses_of_a += int(np.count_nonzero(score[matches.offsets[:-1]] == 0))

    def _columns_among(self, headers: list[str]) -> dict[str, int]:
        return {name: found[0] for name in self._headers if (found := indexes_of(headers, name))}

    def table(self, files: Sequence[LogFile], log: Log) -> pa.Table:
        """A row for each value, in their order, with blanks last."""
        parts = self._rated_rows(files, log)
        if self._is_long:
            # The rows of a match may lie anywhere in the logs.
            keys = [*self._keys, "key"]
            pieces = (_summed([part], keys) for part in parts)
            whole = self._spool.partition(pieces, self._seats, self._sizes.working_rows)
            parts = (_summed([part], keys).drop_columns("key") for part in whole)
        sums = self._totals(parts)
        sums = sums.take(_in_order(sums.select(self._keys)))
        matches, rows, score, expected, surprise, squares = (
            to_numpy(sums[name]) for name in ("matches", "rows", "score", "expected", "surprise", "squares")
        )
        self._warn_if_meaningless(int(matches.sum()))
        # The squares are about 0, and not about the value's own mean. Otherwise a rare value that won
        # its few matches would seem certain.
        means = (total / rows for total in (score, expected, surprise, np.sqrt(squares)))
        values = sums.select(self._keys)
        own = own_fields(dict(zip(self._headers, values.schema.types, strict=True)), _FIGURES.names)
        return pa.table([*values.columns, matches, *means], schema=pa.schema([*own, *_FIGURES]))

    def _rated_rows(self, files: Sequence[LogFile], log: Log) -> Iterator[pa.Table]:
        found = self._kinds(files, log)
        kinds = {name: pa.string() if found[name] == pa.null() else found[name] for name in self._headers}
        for rows, cells in self._cells(files, log, kinds):
            figures = self._figures_of(rows, ("score", "expected", "match"))
            match, is_rated = figures.pop("match"), ~np.isnan(figures["score"])
            if self._is_long:
                figures["key"] = np.nan_to_num(match).astype(np.uint64)
            values = dict(zip(self._keys, map(_as_values, cells), strict=True))
            table = pa.table({**values, **figures, "rows": np.ones(len(rows))})
            yield table if is_rated.all() else table.filter(is_rated)

    def _totals(self, parts: Iterable[pa.Table]) -> pa.Table:
        """Sum tables that have one row for each match and value."""
        sums: list[pa.Table] = []
        for part in parts:
            surprise = (to_numpy(part["score"]) - to_numpy(part["expected"])).round(_DECIMALS)
            added = {"surprise": surprise, "squares": surprise**2, "matches": np.ones(len(part), np.int64)}
            own = dict(zip(part.column_names, part.columns, strict=True))
            sums.append(_summed([pa.table(own | added)], self._keys))
            if sum(map(len, sums[1:])) > max(len(sums[0]), self._sizes.working_rows):
                sums = [_summed(sums, self._keys)]
        return _summed(sums, self._keys)

    def _warn_if_meaningless(self, matches_of_all_values: int) -> None:
        a_never_loses = not self._losses_of_a and self.matches >= _TOO_MANY_WINS
        if self._is_long and matches_of_all_values == self.matches:
            warn(
                f"All the players of a match have the same {listed(self._headers)}, so their wins and losses "
                "cancel. To see who is favoured, add a --by that tells the sides apart, such as the faction."
            )
        elif not self._is_long and (self._names_winners or a_never_loses):
            warn(
                "The log lists the winner first, and the figures are that side's. So surprise says how "
                "unexpected the results were, and nothing of balance. For that, give a log with a row for "
                "each player, or with sides that were fixed before the match."
            )


def _summed(tables: list[pa.Table], keys: list[str]) -> pa.Table:
    """The sum of every other column for each value of the keys, under its own name."""
    table = pa.concat_tables(tables)
    others = [name for name in table.column_names if name not in keys]
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in others])
    return sums.rename_columns({f"{name}_sum": name for name in others})


def _as_values(cells: pa.Array) -> pa.Array:
    """Numbers and dates as they are, all else as trimmed text, and every kind of blank as null."""
    cells = decoded(cells)
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64()) if cells.type == pa.float16() else cells
        return pc.if_else(pc.is_nan(cells), None, cells)
    if pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type):
        return cells
    texts = pc.utf8_trim_whitespace(as_strings(cells).cast(pa.string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)


def _in_order(values: pa.Table) -> pa.Array:
    """The indexes that sort the rows. A column of text that holds only numbers is sorted as numbers."""
    columns = []
    for column in values.columns:
        if column.type == pa.string():
            with contextlib.suppress(pa.ArrowInvalid):
                columns.append(column.cast(pa.float64()))
        columns.append(column)
    keys = pa.table(columns, [str(number) for number in range(len(columns))])
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
