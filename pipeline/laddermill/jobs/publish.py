"""A version rated, with its checkpoints and published files, and then committed or previewed."""

import contextlib
import datetime as dt
import functools
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.disk import Parts
from laddermill.base.spool import Spool, Spooled, SpooledBytes
from laddermill.base.workers import Runtime
from laddermill.io.filters import LEADERBOARD, REJECTED, SNAPSHOTS
from laddermill.io.tables import write_csv
from laddermill.jobs.job import Job
from laddermill.jobs.parallel import SharedReplay, SharedView, SpooledStates
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.roster import not_among
from laddermill.queries.diff.changes import compare, movers, named, summarised
from laddermill.queries.leaderboard import Board, board_of, earlier_days
from laddermill.queries.places import pools_of_fields
from laddermill.queries.standings import STANDINGS, Ranked, ranked_players, standings_on, with_state
from laddermill.replay.checkpoints import plan_checkpoints, store
from laddermill.replay.declared import COLUMNS, fields_of, moves_a_clock
from laddermill.replay.differences import changed_settings, changes_anything
from laddermill.replay.view import LadderView
from laddermill.store.catalog import FORMAT_WITH_STATE, Checkpoint, Counts, Version
from laddermill.store.reader import VersionReader
from laddermill.store.writer import Writer


@dataclass(frozen=True)
class Summary(Mapping[str, Any]):
    """The fields up to `unrated` can also be read as a mapping, which is what `--format json` prints."""

    matches: int
    players: int
    as_of: dt.date
    added: int
    corrected: int
    removed: int
    duplicates: int
    unplayed: int
    rejected: int
    replayed: int
    skipped: int = 0
    unrated: int = 0
    # The first day whose standings may have changed, or None if no day's have.
    changed_from: dt.date | None = field(default=None, kw_only=True)
    # In a dry run, the rows of a diff for the players who would move most.
    movers: list[dict[str, Any]] = field(default_factory=list, kw_only=True)
    # In a dry run, the summary of that diff: a row for each pool.
    pools: list[dict[str, Any]] = field(default_factory=list, kw_only=True)
    # The players whom the ladder did not have, as tables show them. Empty if there are more than ten.
    new_players: list[str] = field(default_factory=list, kw_only=True)
    # The ladder's second layer of settings, by their dotted keys.
    overrides: dict[str, Any] = field(default_factory=dict, kw_only=True)

    def __iter__(self) -> Iterator[str]:
        return (item.name for item in fields(self) if not item.kw_only)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, key: str) -> Any:
        if key not in list(self):
            raise KeyError(key)
        return getattr(self, key)


Stage = Callable[[str, Parts], None]


@dataclass(frozen=True)
class Derived:
    version: Version  # With its checkpoints and its number of players.
    board: Board  # Of the as-of day.
    replayed: int


def snapshot_names(view: LadderView) -> dict[str, dt.date]:
    return {f"{SNAPSHOTS}/{day}.parquet": day for day in view.snapshot_days()}


def published_names(view: LadderView) -> list[str]:
    return [
        *snapshot_names(view),
        LEADERBOARD,
        *([REJECTED] if view.reader.version.rejected else []),
    ]


def stale_snapshots(view: LadderView, intact: Collection[str], changed_from: int) -> dict[str, dt.date]:
    end_of = view.calendar.end_of
    return {
        name: day
        for name, day in snapshot_names(view).items()
        if name not in intact or end_of(day) >= changed_from
    }


# Mostly one value, for which Snappy is several times as fast as any encoding.
_CONSTANT_COLUMNS = ("as_of", "disconnects", "bombs")


def encode(table: pa.Table, version: int) -> memoryview:
    """A snapshot or a leaderboard as Parquet. A column of Arrow's dictionary type is read back as its values.

    Names, ratings and times are left plain, since packing them would slow a rebuild. BYTE_STREAM_SPLIT would
    be faster for the integers, but Spark 3 cannot read it.
    """
    varying = [column for column in table.schema if column.name not in _CONSTANT_COLUMNS]
    sink = io.BytesIO()  # Arrow's own buffer would be copied each time it grows.
    with pq.ParquetWriter(
        sink,
        table.schema,
        use_dictionary=["pool", "tier"],
        column_encoding={
            column.name: "DELTA_BINARY_PACKED" for column in varying if column.type == pa.int32()
        },
        compression=dict.fromkeys(_CONSTANT_COLUMNS, "snappy") | {column.name: "none" for column in varying},
        # These let a query on all snapshots skip other days, and the lower ranks.
        write_statistics=["as_of", "rank"],
        data_page_version="1.0",
        write_batch_size=1 << 14,
        store_schema=False,
    ) as writer:
        writer.write_table(table, row_group_size=1 << 18)
        writer.add_key_value_metadata({"laddermill.version": str(version), **(table.schema.metadata or {})})
    return sink.getbuffer()


class _Task(NamedTuple):
    """What to write for one time: a published file, a checkpoint, or both."""

    time: int
    source: SpooledStates | Spooled  # The players' states, or a table that is ready.
    name: str | None  # Of the published file.
    day: dt.date | None = None  # Of a snapshot that is to be made from the states.
    has_checkpoint: bool = False


class _Written(NamedTuple):
    task: _Task
    parquet: SpooledBytes | None
    checkpoint: Checkpoint | None


def write_day(shared: SharedView, spool: Spool, task: _Task) -> _Written:
    """A task for threads or a cluster. A published file goes to the spool, for the caller to stage."""
    view, table, parquet, checkpoint = shared.view, None, None, None
    if isinstance(task.source, Spooled):
        table = task.source.load()
    else:
        states = task.source.load(view)
        if task.has_checkpoint:
            checkpoint = store(view.reader.blobs, states, task.time)
        if task.day:
            table = with_state(view, states, task.day)
    if table is not None:
        parquet = spool.put_bytes(np.frombuffer(encode(table, view.reader.version.number), np.uint8))
    return _Written(task, parquet, checkpoint)


def derive(view: LadderView, runtime: Runtime, snapshots: dict[str, dt.date], stage: Stage | None) -> Derived:
    """Replay what is needed, and stage these snapshots, the leaderboard and the rejected rows."""
    version, end_of = view.reader.version, view.calendar.end_of
    end = end_of(version.as_of)
    snapshot_at = {end_of(day): (name, day) for name, day in snapshots.items()}
    last_snapshot, _ = snapshot_at.pop(end, (None, None))  # It comes from the board, which is ranked anyway.
    earlier_at = {end_of(day): day for day in earlier_days(view, version.as_of)}
    checkpoints, wanted = plan_checkpoints(
        view.reader, len(view.index), end, min(earlier_at, default=end), runtime.sizes
    )
    replay = SharedReplay(view, sorted({*snapshot_at, *wanted, *earlier_at, end}), runtime)
    earlier: dict[dt.date, Future[Ranked]] = {}
    boards: list[Board] = []

    def tasks(stops: Iterable[tuple[int, SpooledStates]]) -> Iterator[_Task]:
        """This thread makes the leaderboard, while the workers do the rest."""
        for time, spooled in stops:
            if day := earlier_at.get(time):
                earlier[day] = runtime.threads.executor.submit(
                    ranked_players, view, spooled.load(view).players, day
                )
            if time == end:
                last_states = spooled.load(view)
            name, day = snapshot_at.get(time, (None, None))
            if name or time in wanted:
                yield _Task(time, spooled, name, day, time in wanted)
        boards.append(board_of(view, last_states.players, version.as_of, lambda day: earlier[day].result()))
        if last_snapshot:
            table = with_state(view, last_states, version.as_of, boards[0].ranked)
            yield _Task(end, replay.spool.put(table), last_snapshot)
        if stage:
            yield _Task(end, replay.spool.put(boards[0].leaderboard()), LEADERBOARD)

    def save(written: _Written) -> Checkpoint | None:
        task, parquet, checkpoint = written
        task.source.discard()
        if stage and task.name and parquet:
            stage(task.name, [parquet.collect().data])
        return msgspec.structs.replace(checkpoint, is_head=wanted[task.time]) if checkpoint else None

    write = functools.partial(write_day, replay.shared, replay.spool)
    # After an error or Ctrl-C, the replay must not go on once the ladder's lock is gone.
    with contextlib.closing(replay.stops()) as stops:
        taken = filter(None, runtime.map_then(replay.workers, write, save, tasks(stops)))
    checkpoints = sorted([*checkpoints, *taken], key=lambda checkpoint: checkpoint.time)
    (board,) = boards
    players = view.index.count_persons(board.states["listed"])
    if stage and version.rejected:
        buffer = io.BytesIO()
        write_csv([view.reader.blobs.get(version.rejected)], buffer)
        stage(REJECTED, [buffer.getvalue()])
    version = msgspec.structs.replace(version, players=players, checkpoints=tuple(checkpoints))
    return Derived(version, board, replay.replayed)


_MOVERS = 10
_NEW_PLAYERS = 10


@dataclass(frozen=True)
class BuildResult:
    summary: Summary
    # Where nothing had to be rated, it is only worked out if asked for.
    board: Callable[[], Board]
    view: LadderView
    is_unchanged: bool = False
    changed_settings: tuple[str, ...] = ()
    snapshots_written: int = 0
    snapshots_removed: int = 0
    # Noted in a dry run, whose new matches cannot be read once it is over.
    pools_of_fields: frozenset[str] = frozenset()


def commit(job: Job, writer: Writer, view: LadderView) -> BuildResult:
    before, runtime = None if job.is_new else job.base, job.runtime
    manifest, intact, names = writer.manifest, writer.intact(), published_names(view)
    counts, versions = view.reader.version.counts, manifest.versions
    changed_from = view.reader.version.changed_from
    if job.held and job.held.version.format < FORMAT_WITH_STATE and _has_further_columns(view):
        intact = set()
    if before and not changes_anything(before.version, view.reader.version):
        # No version is added for `rollback` to undo. But files that were read, and the day, are noted.
        view, versions = (
            view.with_version(_same_but_for_records(before.version, view.reader.version)),
            versions[1:],
        )
        if intact.issuperset(names):
            if job.held and view.reader.version != job.held.version:
                writer.commit([writer.store_version(view.reader.version), *versions], names)
            summary = _summary(view, counts, 0, FOREVER)
            return BuildResult(
                summary,
                lambda: board_of(view, view.states_on(view.as_of), view.as_of),
                view,
                is_unchanged=True,
            )

    snapshots = stale_snapshots(view, intact, changed_from)
    derived = derive(view, runtime, snapshots, writer.stage)
    writer.commit([writer.store_version(derived.version), *versions], names)
    removed = [name for name in manifest.published.keys() - set(names) if name.endswith(".parquet")]
    result = _result(before, job.held, view, counts, derived, changed_from)
    return replace(result, snapshots_written=len(snapshots), snapshots_removed=len(removed))


def _has_further_columns(view: LadderView) -> bool:
    fields = {name for book in view.pool_rules.books for name in fields_of(book, FOREVER)}
    return not fields.isdisjoint(COLUMNS) or moves_a_clock(view.replay_input.set_ratings, FOREVER)


def _same_but_for_records(before: Version, after: Version) -> Version:
    kept = ("number", "command", "created", "laddermill", "counts", "changed_from", "players")
    fresh = (msgspec.structs.replace(c, version=min(c.version, before.number)) for c in after.inputs)
    return msgspec.structs.replace(
        after, inputs=tuple(fresh), **{name: getattr(before, name) for name in kept}
    )


def preview(held: VersionReader | None, view: LadderView, counts: Counts, runtime: Runtime) -> BuildResult:
    view.snapshot_days()  # Too many would stop the real thing.
    standings = standings_on(LadderView(held)) if held else STANDINGS.empty_table()
    derived = derive(view, runtime, {}, None)
    result = _result(held, held, view, counts, derived, view.reader.version.changed_from)
    diff = compare(standings, derived.board.snapshot())
    moved, pools = named(view, movers(diff, _MOVERS)).to_pylist(), summarised(diff).to_pylist()
    summary = replace(result.summary, movers=moved, pools=pools)
    return replace(result, summary=summary, pools_of_fields=frozenset(pools_of_fields(view)))


def _result(
    before: VersionReader | None,
    held: VersionReader | None,
    view: LadderView,
    counts: Counts,
    derived: Derived,
    changed_from: int,
) -> BuildResult:
    """`before` is what the version builds on, and `held` what it replaces. They differ in a run."""
    settings = changed_settings(before.version, view.reader.version) if before else []
    summary = _summary(view.with_version(derived.version), counts, derived.replayed, changed_from)
    return BuildResult(
        replace(summary, new_players=_new_players(held, view, derived)),
        lambda: derived.board,
        view,
        changed_settings=tuple(settings),
    )


def _new_players(held: VersionReader | None, view: LadderView, derived: Derived) -> list[str]:
    """One who has only a new name, by an alias or in another case, is not new."""
    had = held.version if held else Version()
    if had.roster == view.reader.version.roster or (not held and derived.version.players > _NEW_PLAYERS):
        return []
    is_listed, true_names = derived.board.states["listed"], view.aliases.true_names
    players = np.arange(len(is_listed))
    if held and held.version.roster:
        known, roster = one_array(held.blobs.get(held.version.roster)["player"]), view.roster.names.strings
        # An update only adds to the roster, which spares hashing all of it.
        codes = np.arange(len(known) if roster[: len(known)].equals(known) else 0, len(roster))
        codes = codes[to_numpy(not_among(true_names(roster.take(codes)), true_names(known)))]
        players = codes if view.index.of_code is None else view.index.of_code[codes]
    players = players[is_listed[players]]
    if not 0 < pc.count_distinct(view.index.names.take(players)).as_py() <= _NEW_PLAYERS:
        return []
    return sorted(set(view.labels.shown.take(players).to_pylist()))


def _summary(view: LadderView, counts: Counts, replayed: int, changed_from: int) -> Summary:
    version = view.reader.version
    day: dt.date | None = None
    if changed_from != FOREVER:
        day = view.first_day if changed_from == NEVER else view.calendar.day_of(changed_from)
    tallies = msgspec.structs.asdict(counts)
    return Summary(
        version.matches,
        version.players,
        version.as_of,
        **tallies,
        replayed=replayed,
        changed_from=day,
        overrides=dict(version.overrides),
    )
