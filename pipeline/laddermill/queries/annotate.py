"""The user's own rows, played or still to come, given back in their order with predictions beside them."""

import datetime as dt
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, run_starts, to_numpy
from laddermill.base.errors import DataError, UsageError, warn
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool, Spooled
from laddermill.base.text import listed, quoted
from laddermill.base.workers import Workers, local_runtime, read_ahead
from laddermill.io.listing import LogFile
from laddermill.io.tables import AS_TYPED
from laddermill.model.calendar import Day
from laddermill.model.matches import HOME, Matches
from laddermill.model.roster import Roster
from laddermill.model.settings import Given, Log, without
from laddermill.parse.feed import Feed, Logs, bad_rows_message, check_not_empty, find_logs, read_feed
from laddermill.parse.reader import ParsedLog, ReadOptions, damage_reported, open_log
from laddermill.queries.fields import large_fields, takes_large_fields, too_large
from laddermill.queries.predict import Figures, expected_of_sides, seat_figures, side_figures
from laddermill.queries.standings import nullable
from laddermill.rating.draws import DrawRates, chances
from laddermill.replay.players import DisplayNames
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Segment
from laddermill.store.reader import VersionReader

_LONG = ("rating_before", "deviation_before", "expected", "p_a", "p_draw", "p_b", "rating_after")
_WIDE = (
    *("rating_a_before", "rating_b_before", "deviation_a_before", "deviation_b_before"),
    *("expected", "p_a", "p_draw", "p_b", "rating_a_after", "rating_b_after"),
)
_ROWS_PER_FILE = 1 << 32
# With so many, the figures of a log that is in order of time need no spool.
_OPEN_BLOCKS = 6


def numbered(files: Sequence[LogFile]) -> list[LogFile]:
    return [replace(file, first_row=number * _ROWS_PER_FILE) for number, file in enumerate(files)]


class RowFigures:
    """Puts figures, which arrive in order of time, beside the rows of the log in their own order.

    Meanwhile they wait in blocks of rows: a few in memory, and the others in the spool.
    """

    def __init__(self, logs: Sequence[ParsedLog], spool: Spool, sizes: Sizes) -> None:
        is_long = {log.layout.kind == "long": log.label for log in logs if log.matches}
        if len(is_long) > 1:
            raise DataError(
                f"{is_long[True]} has a row for each player, and {is_long[False]} one for each match, so "
                "they do not make one table. Use what laddermill export writes of their ladder."
            )
        self._is_long, self._spool, self._sizes = True in is_long, spool, sizes
        self._spooled: dict[int, list[Spooled]] = defaultdict(list)
        self._open: dict[int, Figures] = defaultdict(
            lambda: defaultdict(lambda: np.full(sizes.batch_rows, np.nan))
        )

    def _put(self, matches: Matches, figures: Figures) -> None:
        """Keep figures that are given for each seat. A wide log's row gets those of `side_figures`."""
        assert matches.row is not None
        rows = matches.row if self._is_long else matches.row[matches.offsets[:-1]]
        figures = figures if self._is_long else side_figures(matches, figures)
        block, place = np.divmod(rows.astype(np.int64), self._sizes.batch_rows)
        if (block[1:] < block[:-1]).any():
            order = np.argsort(block, kind="stable")
            block, place = block[order], place[order]
            figures = {name: values[order] for name, values in figures.items()}
        starts = np.flatnonzero(run_starts(block))
        for start, stop in zip(starts, [*starts[1:], len(block)], strict=True):
            number, own = int(block[start]), {name: values[start:stop] for name, values in figures.items()}
            if number in self._open or len(self._open) < _OPEN_BLOCKS:
                self._fill(number, place[start:stop], own)
            else:
                table = pa.table({"place": place[start:stop].astype(np.int32), **own})
                self._spooled[number].append(self._spool.put(table))

    def _fill(self, number: int, place: np.ndarray, figures: Figures) -> None:
        for name, values in figures.items():
            self._open[number][name][place] = values

    def _block(self, number: int) -> Figures:
        for earlier in [own for own in self._open if own < number]:
            del self._open[earlier]
        for table in map(Spooled.collect, self._spooled.pop(number, ())):
            figures = {name: to_numpy(one_array(table[name])) for name in table.column_names}
            self._fill(number, figures.pop("place").astype(np.intp), figures)
        return self._open[number]

    def _figures_of(self, rows: np.ndarray, names: Sequence[str]) -> Figures:
        """NaN for a row that got none. Each row is asked for once, in the logs' order."""
        block, place = np.divmod(rows, self._sizes.batch_rows)
        starts = np.flatnonzero(run_starts(block))
        parts = [
            [self._block(int(number))[name].take(places) for name in names]
            for number, places in zip(block[starts], np.split(place, starts[1:]), strict=True)
        ]
        return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))

    def _kinds(self, files: Sequence[LogFile], log: Log) -> dict[str, pa.DataType]:
        """The type of each of the logs' columns, which is text if it varies."""
        kinds: dict[str, pa.DataType] = {}
        for file in files:
            _, cells = next(self._rows_of(file, log), (None, {}))
            for name, column in cells.items():
                kinds[name] = column.type if kinds.get(name, column.type) == column.type else pa.string()
        return kinds

    def _cells(
        self, files: Sequence[LogFile], log: Log, kinds: dict[str, pa.DataType]
    ) -> Iterator[tuple[np.ndarray, list[pa.Array]]]:
        """The rows' numbers, and their cells. A column is null where a file lacks it."""
        for file in files:
            for lines, cells in read_ahead(self._rows_of(file, log)):
                own = [_as(cells.get(name, pa.nulls(len(lines))), kind, name) for name, kind in kinds.items()]
                yield lines + file.first_row, own

    def _columns_among(self, headers: list[str]) -> dict[str, int]:
        """The name and the index of each column to read. A repeated header is numbered, as for `--column`."""
        repeats = [headers[: index + 1].count(name) for index, name in enumerate(headers)]
        names = (name if n == 1 and name else f"{name}#{n}" for name, n in zip(headers, repeats, strict=True))
        return {name: index for index, name in enumerate(names)}

    def _rows_of(self, file: LogFile, log: Log) -> Iterator[tuple[np.ndarray, dict[str, pa.Array]]]:
        with damage_reported(file.label):
            source, _ = open_log(file, log, self._sizes, self._spool)
            if not source.headers:
                return
            columns = self._columns_among(source.headers)
            # The rows of a file that has none of the columns still count.
            for chunk in source.chunks(sorted(set(columns.values())) or [0]):
                if len(chunk.lines):
                    cells = (chunk.cells[index] for index in columns.values())
                    plain = (c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in cells)
                    yield chunk.lines.astype(np.int64), dict(zip(columns, plain, strict=True))


class Annotations(RowFigures):
    def __init__(self, logs: Sequence[ParsedLog], spool: Spool, sizes: Sizes, has_after: bool) -> None:
        super().__init__(logs, spool, sizes)
        names = _LONG if self._is_long else _WIDE
        self._names = [name for name in names if has_after or not name.endswith("_after")]

    def add(self, matches: Matches, figures: Figures) -> None:
        if self._is_long:
            own = figures["expected"]
            figures = figures | {"of_side": own if matches.are_duels else expected_of_sides(matches, own)}
        self._put(matches, figures)

    def tables(self, files: Sequence[LogFile], log: Log, adding: Iterable[float] = ()) -> Iterator[pa.Table]:
        """Each step of `adding` adds figures, and gives the first row that may still get some."""
        steps, first_open = iter(adding), 0.0
        kinds, of_side = self._kinds(files, log), "of_side" if self._is_long else "expected"
        added = pa.schema(dict.fromkeys(self._names, pa.float64()))
        schema = pa.schema([*own_fields(kinds, self._names), *added])
        kept = [*(name for name in self._names if not name.startswith("p_")), of_side, "draw_rate"]
        for rows, own in self._cells(files, log, kinds):
            while first_open <= rows[-1] and (first_open := next(steps, math.inf)) <= rows[-1]:
                # An unsorted log needs the whole replay for its first row, and Ctrl-C must work meanwhile.
                yield schema.empty_table()
            figures = self._figures_of(rows, kept)
            figures |= chances(figures[of_side], figures["draw_rate"])
            yield pa.table([*own, *(nullable(figures[name]) for name in self._names)], schema=schema)


def first_rows(reader: VersionReader, threads: Workers) -> list[tuple[int, float]]:
    """Each segment's last time, and the first of the logs' rows that it holds."""

    def of_segment(segment: Segment) -> tuple[int, float]:
        return segment.extent.last_time, reader.load(segment, with_ids=False).filled("row").min()

    return list(threads.map(of_segment, reader.version.segments))


def own_fields(kinds: dict[str, pa.DataType], ours: Sequence[str]) -> list[pa.Field]:
    """The log's own columns, under names that differ from ours."""
    if taken := [name for name in kinds if name in ours]:
        warn(f"The log's own {listed(taken)} come back with _given added to their headers.")
    headers = {name: name for name in kinds}
    for name in taken:
        while headers[name] in kinds:
            headers[name] += "_given"
    return [pa.field(headers[name], kind, metadata=AS_TYPED) for name, kind in kinds.items()]


def _as(column: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    try:
        return column.cast(kind)
    except pa.ArrowException:
        raise DataError(
            f"The column {quoted(name)} holds {column.type} in some rows, and other values in earlier ones. "
            "Give it one type."
        ) from None


@dataclass(frozen=True)
class Fixtures:
    # The ladder, with the newcomers among its players.
    view: LadderView
    day: dt.date
    feed: Feed
    how: ReadOptions
    # The matches of each of the feed's logs, with the codes of the view's roster.
    of_each_log: list[Matches | None]
    newcomers: list[str]
    # The display names in them that several players have, with their accounts.
    shared: dict[str, list[str]]

    def where(self, name: str) -> str:
        """The file and line of the first fixture with this name."""
        has_it = to_numpy(pc.equal(self.view.roster.names.strings, name))
        for file, log, matches in zip(self.feed.files, self.feed.logs, self.of_each_log, strict=True):
            if matches and matches.row is not None and len(rows := matches.row[has_it.take(matches.player)]):
                return f"{log.label}, {log.unit} {int(rows.min()) - (file.first_row or 0)}"
        return "The fixtures"


def read_fixtures(view: LadderView, logs: Logs, as_of: Day | None, pool: str | None) -> Fixtures:
    day, spool, roster = view.day(as_of), Spool(None), view.reader.roster()
    # What picks the rows of the ladder's own source does not apply to this file.
    fixed: Given = {"date": day, "on_bad_rows": "fail", "sheet": None}
    fixed |= {table: {} for table in ("only", "skip", "weights", "leavers")}
    log, sources = view.settings.log._replace(**fixed), (without(own, fixed) for own in view.settings.sources)
    settings = view.settings._replace(log=log, sources=tuple(sources))
    files, own_roster = numbered(find_logs(logs, settings, spool)), Roster()
    with local_runtime() as runtime:
        how = ReadOptions(log, settings.timezone, runtime.sizes, spool, are_fixtures=True)
        feed = read_feed(files, how, own_roster, view.reader.version.day_first, runtime)
    if any(own.bad_row_count or own.wrong_column for own in feed.logs):
        raise DataError(f"{bad_rows_message(feed.logs)} Mend them, or delete them from the fixtures.")
    check_not_empty(feed, is_all_there_is=True)
    players, shared = with_accounts(view, own_roster.to_arrow())
    pairs = zip(feed.files, feed.logs, strict=True)
    if not all(
        "pool" in each.layout.columns or (log.under(file.source).pool and not pool) for file, each in pairs
    ):
        chosen = view.index.in_pool(pool) if pool is not None else view.predicted_in(None)
        pools = np.unique(view.index.pool if chosen is None else view.index.pool[chosen])
        if len(pools) > 1:
            raise UsageError(
                "The ladder has several pools. Give the fixtures a pool column, or choose with --pool."
            )
        players = players.set_column(0, "pool", pa.repeat(view.index.pools[pools[0]], len(players)))
    codes, known = roster.add(players), len(view.index)
    view = LadderView(view.reader, roster)
    of_each_log: list[Matches | None] = []
    for each, own in zip(feed.logs, feed.codes, strict=True):
        batches = (Matches.from_arrow(spooled.load()) for _, spooled in each.batches)
        coded = [replace(batch, player=codes[own[batch.player]], ids=None) for batch in batches]
        for batch in coded:
            _refuse_large_fields(view, batch, each)
        of_each_log.append(Matches.concat(coded) if coded else None)
    # Whoever is known in one linked pool is no newcomer in another.
    newcomers = view.index.names.filter(view.pool_rules.levels >= known).unique().to_pylist()
    return Fixtures(view, day, feed, how, of_each_log, newcomers, shared)


def _refuse_large_fields(view: LadderView, fixtures: Matches, log: ParsedLog) -> None:
    for row, pool in large_fields(view, fixtures):
        if not takes_large_fields(system := view.schedule.rulebook(pool).system):
            where = f"{log.label}, {log.unit} {fixtures.arrival[row]}"
            raise DataError(f"{where}: {too_large(fixtures.sizes[row], system, pool)}.")


def with_accounts(view: LadderView, players: pa.Table) -> tuple[pa.Table, dict[str, list[str]]]:
    """Replace display names by accounts. Also returns the names that several players share."""
    table, names = view.reader.table(view.reader.version.names), one_array(players["player"])
    if table is None:
        return players, {}
    ids = pa.concat_arrays([view.index.names, view.aliases.names])
    bearers = DisplayNames(table, ids, view.aliases).bearers(names)
    sole = {name: own[0] for name, own in bearers.items() if len(own) == 1}
    accounts = pa.array([sole.get(name, name) for name in names.to_pylist()], pa.string())
    shared = {name: own for name, own in bearers.items() if len(own) > 1}
    return players.set_column(1, "player", accounts), shared


def predicted(fixtures: Fixtures, neutral: bool) -> pa.Table:
    """Predict each fixture from the ladder alone, on its own date or the ladder's, whichever is later."""
    view, day, feed, how = fixtures.view, fixtures.day, fixtures.feed, fixtures.how
    matches = Matches.concat(list(filter(None, fixtures.of_each_log)))
    cursor = view.cursor_for_predictions(day)
    flags = matches.flags & ~np.uint8(HOME if neutral else 0)
    matches = replace(matches, time=np.maximum(matches.time, cursor.time), flags=flags)
    draws = DrawRates(cursor.pools)
    annotated = Annotations(feed.logs, how.spool, how.sizes, has_after=False)
    prepared = replace(view.replay_input, banned=None).prepared(matches.sorted())
    for rules, own, events in cursor.look_ahead(prepared):
        annotated.add(own, seat_figures(rules.system, own, events, view.index.pool, draws))
    return pa.concat_tables(annotated.tables(feed.files, how.log))
