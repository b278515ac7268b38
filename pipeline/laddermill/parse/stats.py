"""The columns of a player's own figure, and the checks that those which are named fit the log."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import counted, quoted
from laddermill.io.source import Source

STATS = ("stat", "stat_against", "stat_a", "stat_b")
# For each column of players, the column of their own figures.
STAT_OF = {
    "player_a": "stat_a",
    "player_b": "stat_b",
    "winner": "stat_a",
    "loser": "stat_b",
    "player": "stat",
    "places": "stat",
}
_ADVICE = (
    "A log with two sides on a row takes stat_a and stat_b, and any other takes stat. Only a log with a row "
    "for each player takes stat_against, which is subtracted from stat."
)
_Indexes = Mapping[str, Sequence[int]]


def check_stats_are_paired(named: Collection[str]) -> None:
    for name, other in (("stat_against", "stat"), ("stat_a", "stat_b"), ("stat_b", "stat_a")):
        if name in named and other not in named:
            raise UsageError(f"log.columns.{name} needs log.columns.{other} beside it. {_ADVICE}")


def check_stats_fit(source: Source, named: _Indexes, read: _Indexes, needed: Iterable[str]) -> None:
    """Refuse figures that are `named` but not `read`, or whose headers do not pair with the players'."""
    for name in STATS:
        if named.get(name) and name not in read:
            header = quoted(source.headers[named[name][0]])
            raise DataError(
                f"{source.label}: {header} was asked for as {name}, which this log cannot use. {_ADVICE}"
            )
    for players in needed:
        if (name := STAT_OF.get(players, "")) in read:
            count, seats = len(read[name]), len(read[players])
            serves_a_side = count == 1 and name != "stat"
            if count != seats and not serves_a_side:
                raise DataError(
                    f"{source.label}: log.columns.{name} has {counted(count, 'header')}, and {players} has "
                    f"{seats}. Name one for each of those, in the same order."
                )
