"""An answer that is a table, and the ways out for a table: as a DataFrame, in a file, or as a plot."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import pyarrow as pa

from laddermill.api.arguments import Output, Place
from laddermill.base.errors import UsageError
from laddermill.io.locations import Location
from laddermill.io.tables import WRITERS, save_tables, to_json
from laddermill.model.roster import DEFAULT_POOL
from laddermill.plots import need_matplotlib

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# DEFAULT_POOL, WRITERS and to_json are passed on to the command line, which prints tables.
__all__ = ["DEFAULT_POOL", "WRITERS", "Frame", "TableAnswer", "plot", "to_json", "write"]

# None if the table went to `to`. With Any, a caller who gave no `to` need not check for that.
Frame: TypeAlias = "pd.DataFrame | Any"


@dataclass
class TableAnswer:
    # The table, in one part or more. A generator does its work only when the answer is delivered.
    parts: Iterable[pa.Table]
    output: Output
    _: KW_ONLY
    # What a view reads in place of `parts`, if it needs other rows or columns.
    parts_for_people: Iterable[pa.Table] | None = None
    # What `plot` draws. Without it, the rows to draw are picked from the parts as they pass.
    drawn: pa.Table | None = None

    @functools.cached_property
    def table(self) -> pa.Table:
        return pa.concat_tables(self.parts)

    def result(self) -> Frame:
        return self.deliver(lambda answer: answer.table.to_pandas())

    def deliver(self, read: Callable[[Self], Any], for_people: bool = False) -> Any:
        """Write the table to `to`, or else return what `read` makes of the answer. Then draw the plot."""
        to, plot = self.output.to, self.output.plot
        chosen = self.parts_for_people if for_people and to is None else None
        with contextlib.closing(_each(chosen or self.parts)) as source:
            # Whatever can go wrong before the first part does so before anything is written.
            parts: Iterable[pa.Table] = itertools.chain([next(source)], source)
            thinned = None
            if plot and self.drawn is None:
                from laddermill.plots.thinning import Thinned

                thinned = Thinned(parts)
                parts = thinned.tables
            result = None
            if to is None:
                result = read(replace(self, parts=parts))
            else:
                save_tables(parts, to)
            if plot:
                _save_plot(thinned.rows() if thinned else self.drawn, plot)
        return result


def _each(parts: Iterable[pa.Table]) -> Generator[pa.Table, None, None]:
    """Closing this closes a generator of parts too, which ends its threads and deletes its scratch files."""
    yield from parts


def write(frame: pd.DataFrame, to: Place, *, table: str | None = None) -> None:
    """Write a table as `--to` does: to a file, or replacing the rows of a database's `table`."""
    output = Output.of(to or "", table)
    output.protect()
    rows = pa.Table.from_pandas(frame, preserve_index=False)
    kinds = [pa.string() if kind in (pa.large_string(), pa.null()) else kind for kind in rows.schema.types]
    TableAnswer([rows.cast(pa.schema(zip(rows.column_names, kinds, strict=True)))], output).result()


def plot(table: pd.DataFrame | pa.Table) -> Figure:
    """Draw a table of any function that takes `plot`.

    It needs the extra `plot`. The figure's `savefig` writes it to a file.
    """
    need_matplotlib()
    from laddermill.plots.drawing import draw

    try:
        rows = pa.table(table)
    except (TypeError, ValueError) as error:
        cause = (
            error.args[-1] if isinstance(error, pa.ArrowException) else f"This is a {type(table).__name__}"
        )
        raise UsageError(f"plot takes a DataFrame or an Arrow table that Laddermill gave. {cause}.") from None
    return draw(rows)


def _save_plot(table: pa.Table, path: Location) -> None:
    figure = plot(table)
    path.write_whole(lambda sink: figure.savefig(sink, format=path.suffix[1:].lower()))
