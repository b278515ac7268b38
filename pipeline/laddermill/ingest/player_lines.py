"""The line of one player in a long log. Matches note only their first line, so the file is read again."""

import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.ingest.cells.values import as_text, cleaned
from laddermill.io.source import Source


def line_of_player(source: Source, column: int, name: str, match_line: int) -> int:
    """The first line with this name from the match's on, or else the match's."""
    for chunk in source.chunks([column]):
        has_name = pc.equal(cleaned(as_text(chunk.cells[column])), name).fill_null(False)
        lines = chunk.lines[to_numpy(has_name) & (chunk.lines >= match_line)]
        if len(lines):
            return int(lines[0])
    return match_line
