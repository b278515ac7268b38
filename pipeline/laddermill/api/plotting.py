"""Tables as pictures."""

from pathlib import Path
from typing import TYPE_CHECKING

from laddermill.base.errors import UsageError
from laddermill.io.locations import locate
from laddermill.plots import need_matplotlib

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from matplotlib.figure import Figure


def plot(table: "pd.DataFrame | pa.Table") -> "Figure":
    """Draw a table of `health`, `diff`, `history`, `hindsight`, or `evaluate` with `calibration`.

    It needs the extra `plot`. The figure's `savefig` writes it to a file.
    """
    need_matplotlib()
    import pyarrow as pa

    from laddermill.plots.drawing import draw

    try:
        rows = pa.table(table)
    except (TypeError, ValueError) as error:
        cause = (
            error.args[-1] if isinstance(error, pa.ArrowException) else f"This is a {type(table).__name__}"
        )
        raise UsageError(f"plot takes a DataFrame or an Arrow table that Laddermill gave. {cause}.") from None
    return draw(rows)


def save_plot(table: "pa.Table", path: Path) -> None:

    figure = plot(table)
    locate(path).write_whole(lambda sink: figure.savefig(sink, format=path.suffix[1:].lower()))
