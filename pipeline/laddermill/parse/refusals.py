"""Why a whole log cannot be read with these settings. `init` tells the causes apart by their classes."""

from collections.abc import Sequence

from laddermill.base.errors import DataError


class MissingColumns(DataError):
    def __init__(self, message: str, missing: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = missing


class RivalHeaders(DataError):
    """Several headers fit one column."""

    def __init__(self, message: str, column: str = "", headers: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.column, self.headers = column, headers


class UnusedColumn(DataError):
    """A column that was named, or a third player, has no place in the layout."""


class OutcomesDisagree(DataError):
    """Two columns give one match different winners."""


class RowsDisagree(DataError):
    """The rows under one id cannot be one match."""


class UnclearCode(DataError):
    """The results are A and B, or 0, 1 and 2."""


class UnclearSides(DataError):
    """It takes `log.sides` to say whether the winners of a match were a team."""


class UnclearScore(DataError):
    """A long log's `score` may be the player's or the side's."""


class NoHome(DataError):
    """There is an advantage, and a long log does not say whose."""


class NoYear(DataError):
    """`log.date_format` has no year, and `log.first_year` gives none."""
