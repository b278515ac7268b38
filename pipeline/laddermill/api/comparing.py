"""The answer of `diff`: two days of a ladder, or two ladders or tables, compared."""

import datetime as dt
import functools
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.api.answers import History
from laddermill.api.arguments import Output
from laddermill.api.tables import Frame, TableAnswer
from laddermill.io.locations import locate
from laddermill.model.calendar import Day
from laddermill.queries.diff.changes import arranged, differs, summarised, with_games, within_top
from laddermill.queries.diff.comparison import RatingsDiff, days_of, is_table
from laddermill.queries.diff.tables import RatingsTable
from laddermill.queries.history import history
from laddermill.queries.places import pools_of_fields
from laddermill.queries.standings import check_top
from laddermill.replay.view import LadderView
from laddermill.store.folder import Folder


class Scale(NamedTuple):
    """The part of a diff whose pools have ratings on one scale."""

    pools: list[str]
    rows: pa.Table
    has_changed: bool


class OtherGames(NamedTuple):
    """The players for whom a table counts other games than the ladder."""

    # Their rows of the diff, in which `games` is how many more the table has.
    rows: pa.Table
    # For each day with matches, how many of these players played, and how many others.
    days: dict[dt.date, tuple[int, int]]


@dataclass
class Diff(TableAnswer):
    found: RatingsDiff
    # A row for each player who passes `min_games` and `within`, whatever `top` and `summary` say.
    players: pa.Table
    as_of: Day | None
    tolerance: float | None
    top: int | None
    summary: bool
    sort: str

    @property
    def differs(self) -> bool:
        return differs(self.players, by_rank=self.tolerance is None and self.found.has_ranks)

    @functools.cached_property
    def pools_of_fields(self) -> set[str]:
        return pools_of_fields(self.found.view) if self.found.view else set()

    def result(self) -> Frame:
        frame = super().result()
        if frame is not None:
            frame.attrs["differs"] = self.differs
        return frame

    def scales(self) -> list[Scale]:
        view, pools = self.found.view, defaultdict(list)
        for pool in pc.unique(self.players["pool"]).to_pylist():
            era = view and view.era_on(view.as_of, pool)
            pools[era and (era.settings.system, era.rules.traits.centre)].append(pool)
        scales = []
        for names in pools.values():
            rows = self.players.filter(pc.is_in(self.players["pool"], pa.array(names)))
            scales.append(Scale(names, rows, differs(rows, by_rank=False)))
        return scales

    def most_moved(self, rows: pa.Table, count: int) -> pa.Table:
        return arranged(rows, self.sort, count)

    def match_history(self, row: dict[str, Any]) -> History:
        """The ladder's history of the match in a row of `found.earliest`."""
        view = self.found.view
        assert view
        day, is_match = view.calendar.day_of(row["time"]), pc.field("match_id") == row["match_id"]
        parts = [part.filter(is_match) for part in history(view, None, row["pool"], day, day)]
        return History(parts, Output(), view, None, row["pool"], day)

    def other_games(self) -> OtherGames | None:
        view, sides = self.found.view, self.found.sides
        if not view or not any(isinstance(side, RatingsTable) for side in sides):
            return None
        rows = self.found.table.filter((pc.field("games") != 0) & pc.field("rating_change").is_valid())
        if not len(rows):
            return None
        if sides[1] is view:
            rows = rows.drop_columns("games").append_column("games", pc.negate(rows["games"]))
        return OtherGames(rows, days_of(view, rows, view.day(self.as_of)))


def open_sides(given: list[Any], output: Output) -> list[Any]:
    """Views of the ladders, and the tables as they are. `output` may replace no file of either."""
    sides = [locate(side) if isinstance(side, str | os.PathLike) else side for side in given]
    opened = [
        LadderView(Folder(side).open()) if isinstance(side, Path) and not is_table(side) else side
        for side in sides
    ]
    for side in opened:
        if isinstance(side, LadderView):
            output.protect_ladder(side.reader.version)
    output.protect([side for side in sides if isinstance(side, os.PathLike)])
    return opened


def diff_answer(
    found: RatingsDiff,
    output: Output,
    *,
    as_of: Day | None = None,
    top: int | None,
    min_games: int | None,
    within: int | None,
    tolerance: float | None,
    summary: bool,
    sort: str,
) -> Diff:
    check_top(top)
    players = with_games(within_top(found.table, within), min_games)
    table = summarised(players) if summary else arranged(players, sort, top)
    # A plot's distributions are everyone's, whatever `top` says.
    drawn = table if summary else players
    return Diff([table], output, found, players, as_of, tolerance, top, summary, sort, drawn=drawn)
