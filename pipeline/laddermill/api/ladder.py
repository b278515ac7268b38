"""The ladder that Python users hold, stored or in memory, with a method for each question to it.

Each query but the leaderboard is imported when it is asked, so that commands start quickly.
"""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

import pyarrow as pa

from laddermill.api import public
from laddermill.api.answers import FOR_PEOPLE, Chances, Fixtures, History, LadderAnswer, Standings
from laddermill.api.arguments import Names, Output, Overrides, Place, working
from laddermill.base.errors import UsageError, warn
from laddermill.base.text import listed, quoted
from laddermill.base.workers import read_ahead
from laddermill.io.locations import locate
from laddermill.io.settings_file import Config
from laddermill.model.calendar import Day
from laddermill.model.settings import Period
from laddermill.queries.leaderboard import leaderboard
from laddermill.queries.standings import check_top, ranked_players, with_state
from laddermill.replay.view import LadderView, StatesAt
from laddermill.store.folder import Folder

if TYPE_CHECKING:
    import pandas as pd

    from laddermill.api.comparing import Diff
    from laddermill.parse.feed import Logs


class Ladder:
    """Get one from `rate` or `load`. A day is a date, its ISO text or a season's name.

    With `to`, a method writes its table to that file, or to `table` in that database, and returns None.
    With `plot`, it also draws the table in that file.
    """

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

    @public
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
        to: Place | None = None,
        table: str | None = None,
    ) -> Standings:
        """The ranked players on a day. `top` counts in each pool; the rest override `[leaderboard]`."""
        output = self._output(to, table)
        filters = {
            "min_games": min_games,
            "max_idle_days": max_idle_days,
            "max_deviation": max_deviation,
            "hidden": hidden,
        }

        def ranked(top: int | None, also: Sequence[str] = ()) -> Iterator[pa.Table]:
            yield leaderboard(self._view, as_of, pool, top, filters, season, peak, also)

        return Standings(ranked(top), output, self._view, top, parts_for_people=ranked(None, FOR_PEOPLE))

    def snapshots(self) -> pd.DataFrame:
        """Every player so far at the end of each period, as in the ladder's `snapshots` folder."""
        view = self._view
        days = view.snapshot_days()
        # With no period over yet, the columns are those of the ladder's day.
        shown = days or [view.as_of]
        with working() as runtime:
            states = StatesAt(view, list(map(view.calendar.end_of, shown)), runtime)
            tables = list(
                runtime.threads.map(
                    lambda pair: with_state(view, *pair, ranked_players(view, pair[0].players, pair[1])),
                    zip(states, shown, strict=True),
                )
            )
        table = pa.concat_tables(tables, promote_options="default")  # Tiers may begin on a date.
        return (table if days else table[:0]).to_pandas()

    @public
    def history(
        self,
        player: str | None = None,
        *,
        match: str | int | None = None,
        largest: int | None = None,
        pool: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
        to: Place | None = None,
        table: str | None = None,
        plot: Place | None = None,
    ) -> History:
        """A row for each match of one player, or of everyone, with the cause of each change.

        With `match`, the rows of the match that has this id, by place. `largest` keeps the events that moved
        a rating most.
        """
        from laddermill.queries.history import history

        output, view = self._output(to, table, plot), self._view
        parts = read_ahead(history(view, player, pool, since, until, match, largest=largest))
        # A plot of everyone is not put into words as well.
        in_words = player is not None or not plot
        for_people = history(view, player, pool, since, until, match, in_words, largest)
        return History(
            parts, output, view, player, pool, until, in_words, match, largest, parts_for_people=for_people
        )

    @public
    def diff(
        self,
        a: Day,
        b: Day,
        *,
        pool: str | None = None,
        top: int | None = None,
        min_games: int | None = None,
        within: int | None = None,
        tolerance: float | None = None,
        summary: bool = False,
        sort: str = "rating",
        to: Place | None = None,
        table: str | None = None,
        plot: Place | None = None,
    ) -> Diff:
        """What changed from day `a` to day `b`, and why. `top` keeps those who moved most."""
        from laddermill.api.comparing import diff_answer
        from laddermill.queries.diff.changes import diff_days
        from laddermill.queries.diff.comparison import RatingsDiff

        output, view = self._output(to, table, plot), self._view
        found = RatingsDiff(diff_days(view, a, b, pool, tolerance), [view, view])
        return diff_answer(
            found,
            output,
            top=top,
            min_games=min_games,
            within=within,
            tolerance=tolerance,
            summary=summary,
            sort=sort,
        )

    @public
    def health(
        self,
        *,
        every: Period | None = None,
        pool: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
        pairs: bool = False,
        teammates: bool = False,
        newcomers: bool = False,
        top: int | None = None,
        to: Place | None = None,
        table: str | None = None,
        plot: Place | None = None,
    ) -> LadderAnswer:
        """A row for each pool and period (by default, month).

        `pairs`, `teammates` and `newcomers` each give a list for a moderator to review instead.
        """
        from laddermill.api.health import health_answer

        _check_period(every)
        output = self._output(to, table, plot)
        lists = {"pairs": pairs, "teammates": teammates, "newcomers": newcomers}
        return health_answer(self._view, output, every, pool, since, until, top=top, **lists)

    @public
    def predict(
        self,
        a: str,
        b: str,
        as_of: Day | None = None,
        *,
        pool: str | None = None,
        neutral: bool = False,
        to: Place | None = None,
        table: str | None = None,
    ) -> Chances:
        """The `expected` result of `a` against `b`, with a row for each pool that they share."""
        from laddermill.queries.predict import predict

        output = self._output(to, table)
        return Chances([predict(self._view, a, b, as_of, pool, neutral)], output, self._view, neutral)

    @public
    def predict_fixtures(
        self,
        fixtures: Logs,
        as_of: Day | None = None,
        *,
        pool: str | None = None,
        neutral: bool = False,
        accept: Names = (),
        to: Place | None = None,
        table: str | None = None,
    ) -> Fixtures:
        """The rows of matches to come, laid out like a log, with ratings and chances beside them."""
        from laddermill.queries.annotate import predicted, read_fixtures
        from laddermill.stops.gate import accepted_kinds, pass_gate
        from laddermill.stops.misses import fixture_stops

        kinds, output = accepted_kinds(accept), self._output(to, table, fixtures=fixtures)
        found = read_fixtures(self._view, fixtures, as_of, pool)
        pass_gate(fixture_stops(self._view, found, neutral), kinds)
        if found.newcomers:
            warn(f"The ladder does not know {listed(found.newcomers)}. They are predicted as newcomers.")
        return Fixtures([predicted(found, neutral)], output)

    @public
    def forecast(
        self,
        *,
        fixtures: Logs | None = None,
        bracket: Names | Place | pd.DataFrame | None = None,
        field: Names | Place | pd.DataFrame | None = None,
        as_of: Day | None = None,
        pool: str | None = None,
        since: Day | None = None,
        points: str | Sequence[float] | None = None,
        neutral: bool = False,
        places: int = 4,
        runs: int = 10_000,
        seed: int = 0,
        accept: Names = (),
        to: Place | None = None,
        table: str | None = None,
        plot: Place | None = None,
    ) -> LadderAnswer:
        """Each player's chances in a league's remaining `fixtures`, in a `bracket`, or in one race's `field`.

        The last two are a list of names, or a table with the column `player`. `since` adds the `points` won
        from that day on, which are by default (3, 1, 0).
        """
        from laddermill.api.forecast import forecast_answer
        from laddermill.queries.forecast import Runs
        from laddermill.stops.gate import accepted_kinds

        files = {"fixtures": fixtures, "bracket": bracket, "field": field}
        output = self._output(to, table, plot, () if fixtures is None else fixtures)
        output.protect([own for own in (bracket, field) if isinstance(own, str | os.PathLike)])
        how = Runs(runs, seed, places), as_of, pool, since, points, neutral, accepted_kinds(accept)
        return forecast_answer(self._view, output, files, *how)

    @public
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
        to: Place | None = None,
        table: str | None = None,
        plot: Place | None = None,
    ) -> Standings:
        """Strengths on a past day from all the matches, or with `static` one for each player."""
        from laddermill.queries.hindsight import Question, hindsight

        check_top(top)
        _check_period(every)
        output = self._output(to, table, plot)
        question = Question(
            as_of=as_of,
            pool=pool,
            min_games=min_games,
            max_idle_days=max_idle_days,
            peak=peak,
            every=every,
            static=static,
            since=since,
            until=until,
            anchors=anchors or {},
            config=config,
            overrides=overrides or {},
        )

        def ranked(top: int | None) -> Iterator[pa.Table]:
            with working() as runtime:
                yield from hindsight(self._view, replace(question, top=top), runtime)

        return Standings(ranked(top), output, self._view, top, parts_for_people=ranked(None))

    def report(
        self,
        to: Place | None = None,
        *,
        title: str = "Leaderboard",
        top: int | None = None,
        site: Place | None = None,
    ) -> None:
        """Write one HTML page that works offline, or the same as a `site` for a web host."""
        from laddermill.report.page import write_report, write_site

        if not to and not site:
            raise UsageError("Give --to FILE.html, or --site FOLDER.")
        places = [(locate(path), write) for path, write in ((to, write_report), (site, write_site)) if path]
        for path, _ in places:
            Output(path).protect_ladder(self._view.reader.version)
        for path, write in places:
            write(self._view, path, title, top)

    def _output(
        self, to: Place | None, table: str | None, plot: Place | None = None, fixtures: Logs = ()
    ) -> Output:
        output = Output.of(to, table, plot)
        output.protect_ladder(self._view.reader.version, fixtures)
        return output


def _check_period(every: Period | None) -> None:
    periods = [period for period in get_args(Period) if period != "none"]
    if every is not None and every not in periods:
        raise UsageError(f"every cannot be {quoted(every)}. Give a period: {listed(periods)}.")


def load(path: Place) -> Ladder:
    """Open a stored ladder as it is now. Later updates do not change the object."""
    return Ladder(LadderView(Folder(path).open()))


@public
def diff(
    a: Ladder | Place | pd.DataFrame | pa.Table,
    b: Ladder | Place | pd.DataFrame | pa.Table,
    *,
    as_of: Day | None = None,
    pool: str | None = None,
    top: int | None = None,
    min_games: int | None = None,
    within: int | None = None,
    tolerance: float | None = None,
    summary: bool = False,
    sort: str = "rating",
    to: Place | None = None,
    table: str | None = None,
    plot: Place | None = None,
) -> Diff:
    """Compare two ladders, or any tables with `player` and `rating`. For two days, use `Ladder.diff`."""
    from laddermill.api.comparing import diff_answer, open_sides
    from laddermill.queries.diff.comparison import diff_sides

    output = Output.of(to, table, plot)
    sides = open_sides([side._view if isinstance(side, Ladder) else side for side in (a, b)], output)
    return diff_answer(
        diff_sides(*sides, as_of=as_of, pool=pool, tolerance=tolerance),
        output,
        as_of=as_of,
        top=top,
        min_games=min_games,
        within=within,
        tolerance=tolerance,
        summary=summary,
        sort=sort,
    )
