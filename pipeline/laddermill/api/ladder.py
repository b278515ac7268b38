"""The ladder that Python users hold, stored or in memory."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from laddermill.api.calls import Names, Overrides, Place, protect_ladder, working
from laddermill.api.fixtures import predict_fixtures
from laddermill.io.locations import locate
from laddermill.io.settings_file import Config
from laddermill.io.tables import destination, save_tables
from laddermill.jobs.outputs import protect
from laddermill.model.calendar import Day
from laddermill.model.settings import Period, Snapshots, read_section
from laddermill.parse.feed import Logs
from laddermill.queries.diff.changes import arranged, diff_days, summarised, with_games
from laddermill.queries.diff.comparison import diff_sides
from laddermill.queries.health import health
from laddermill.queries.hindsight import Question, hindsight
from laddermill.queries.history import history
from laddermill.queries.leaderboard import leaderboard
from laddermill.queries.pairs import pairs as find_pairs
from laddermill.queries.predict import predict
from laddermill.queries.standings import snapshot, standings_on
from laddermill.replay.view import LadderView, StatesAt
from laddermill.report.page import write_report, write_site
from laddermill.stops.gate import accepted_kinds
from laddermill.store.folder import Folder

if TYPE_CHECKING:
    import pandas as pd


class Ladder:
    """Get one from `rate` or `load`. A day is a date, its ISO text or a season's name."""

    def __init__(self, view: LadderView) -> None:
        self._view = view

    def __repr__(self) -> str:
        version = self._view.reader.version
        holds = f"{version.matches:,} matches, {version.players:,} players"
        systems = " and ".join(dict.fromkeys(book.system for book in self._view.pool_rules.books))
        return f"<Ladder: {holds}, {systems}, as of {self.as_of}>"

    @property
    def as_of(self) -> dt.date:
        return self._view.as_of

    def leaderboard(
        self,
        as_of: Day | None = None,
        *,
        pool: str | None = None,
        top: int | None = None,
        min_games: int | None = None,
        max_idle_days: float | None = None,
        max_deviation: float | None = None,
        hidden: Sequence[str] | None = None,
        season: str | None = None,
        peak: bool = False,
    ) -> pd.DataFrame:
        """The ranked players on a day. `top` counts in each pool; the rest override `[leaderboard]`."""
        filters = {
            "min_games": min_games,
            "max_idle_days": max_idle_days,
            "max_deviation": max_deviation,
            "hidden": hidden,
        }
        return leaderboard(self._view, as_of, pool, top, filters, season, peak).to_pandas()

    def snapshots(self) -> pd.DataFrame:
        """Every player so far at the end of each period, as in the ladder's `snapshots` folder."""
        view = self._view
        days = view.snapshot_days()
        with working() as runtime:
            states = StatesAt(view, list(map(view.calendar.end_of, days)), runtime)
            tables = list(
                runtime.threads.map(lambda pair: snapshot(view, *pair), zip(states, days, strict=True))
            )
        # Tiers may begin on a date. With no period over yet, the columns are those of the ladder's day.
        tables = tables or [standings_on(view)[:0]]
        return pa.concat_tables(tables, promote_options="default").to_pandas()

    def history(
        self,
        player: str | None = None,
        *,
        pool: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
    ) -> pd.DataFrame:
        """A row for each match of one player, or of everyone, with the cause of each change."""
        return pa.concat_tables(history(self._view, player, pool, since, until)).to_pandas()

    def diff(
        self,
        a: Day,
        b: Day,
        *,
        pool: str | None = None,
        min_games: int | None = None,
        tolerance: float | None = None,
        summary: bool = False,
        sort: str = "rating",
    ) -> pd.DataFrame:
        """What changed from day `a` to day `b`, and why."""
        table = with_games(diff_days(self._view, a, b, pool, tolerance), min_games)
        return (summarised(table) if summary else arranged(table, sort)).to_pandas()

    def health(
        self,
        *,
        every: Period = "month",
        pool: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
        pairs: bool = False,
        top: int | None = None,
    ) -> pd.DataFrame:
        """A row for each pool and period or, with `pairs`, who gains most from one opponent."""
        if pairs:
            with working() as runtime:
                return find_pairs(self._view, pool, since, until, top, runtime).table.to_pandas()
        if top is not None:
            raise TypeError("health() takes top= only with pairs=True")
        read_section(Snapshots, {"every": every})
        return health(self._view, every, pool, since, until).table.to_pandas()

    def predict(
        self, a: str, b: str, as_of: Day | None = None, *, pool: str | None = None, neutral: bool = False
    ) -> pd.DataFrame:
        """The `expected` score of `a` against `b`, with a row for each pool that they share."""
        return predict(self._view, a, b, as_of, pool, neutral).to_pandas()

    def predict_fixtures(
        self,
        fixtures: Logs,
        as_of: Day | None = None,
        *,
        pool: str | None = None,
        neutral: bool = False,
        accept: Names = (),
    ) -> pd.DataFrame:
        """The rows of matches to come, laid out like a log, with ratings and chances beside them."""
        kinds = accepted_kinds(accept)
        return predict_fixtures(self._view, fixtures, as_of, pool, neutral, kinds).to_pandas()

    def hindsight(
        self,
        as_of: Day | None = None,
        *,
        pool: str | None = None,
        top: int | None = None,
        min_games: int | None = None,
        max_idle_days: float | None = None,
        peak: bool = False,
        every: Period | None = None,
        static: bool = False,
        since: Day | None = None,
        until: Day | None = None,
        anchors: Mapping[str, float] | None = None,
        config: Config = None,
        overrides: Overrides = None,
    ) -> pd.DataFrame:
        """Strengths on a past day from all the matches, or with `static` one for each player."""
        if every is not None:
            read_section(Snapshots, {"every": every})
        asked = Question(
            as_of,
            pool,
            top,
            min_games,
            max_idle_days,
            peak,
            every,
            static,
            since,
            until,
            anchors or {},
            config,
            overrides or {},
        )
        with working() as runtime:
            return pa.concat_tables(hindsight(self._view, asked, runtime)).to_pandas()

    def report(
        self,
        to: Place | None = None,
        *,
        title: str = "Leaderboard",
        top: int | None = None,
        site: Place | None = None,
    ) -> None:
        """Write one HTML page that works offline, or the same as a `site` for a web host."""
        if not to and not site:
            raise TypeError("report() needs a file to write to, or site=, a folder")
        places = [(locate(path), write) for path, write in ((to, write_report), (site, write_site)) if path]
        for path, _ in places:
            protect_ladder(path, self._view.reader.version)
        for path, write in places:
            write(self._view, path, title, top)


def write(frame: pd.DataFrame, to: Place, *, table: str | None = None) -> None:
    """Write a table as `--to` does: to a file, or in place of the rows of a database's `table`."""
    place = destination(to, table)
    protect(place)
    rows = pa.Table.from_pandas(frame, preserve_index=False)
    kinds = [pa.string() if kind in (pa.large_string(), pa.null()) else kind for kind in rows.schema.types]
    save_tables([rows.cast(pa.schema(zip(rows.column_names, kinds, strict=True)))], place)


def load(path: Place) -> Ladder:
    """Open a stored ladder as it is now. Later updates do not change the object."""
    return Ladder(LadderView(Folder(path).open()))


def diff(
    a: Ladder | Place | pd.DataFrame | pa.Table,
    b: Ladder | Place | pd.DataFrame | pa.Table,
    *,
    as_of: Day | None = None,
    min_games: int | None = None,
    pool: str | None = None,
    tolerance: float | None = None,
    summary: bool = False,
    sort: str = "rating",
) -> pd.DataFrame:
    """Compare two ladders, or any tables with `player` and `rating`. For two days, use `Ladder.diff`."""
    sides = (
        side._view
        if isinstance(side, Ladder)
        else locate(side)
        if isinstance(side, str | os.PathLike)
        else side
        for side in (a, b)
    )
    table = with_games(diff_sides(*sides, as_of=as_of, pool=pool, tolerance=tolerance).table, min_games)
    return (summarised(table) if summary else arranged(table, sort)).to_pandas()
