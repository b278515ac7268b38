"""A side of a diff that is a table: a snapshot, or what another program has made."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.io.parquet import ParquetSource
from laddermill.model.roster import DEFAULT_POOL, Roster
from laddermill.model.settings import Settings
from laddermill.parse.faults import Fault
from laddermill.parse.names import MISSING_PLAYER, NO_NAME, NameReader, Seat
from laddermill.parse.rows import Rows
from laddermill.parse.side_files import SideTable
from laddermill.parse.values import numbers
from laddermill.replay.view import LadderView

TALLIES = ("games", "wins", "draws", "losses")
_WANTED = ("player", "rating", "pool", "rank", "tier", "match_id", "as_of", *TALLIES)


class RatingsTable:
    """A table of ratings. `view` is the ladder on the other side of the diff, if there is one."""

    def __init__(self, source: Any, view: LadderView | None) -> None:
        self._table = SideTable(source, view.settings if view else Settings(), _WANTED, ("player", "rating"))
        self.label, self.columns = self._table.source.label, self._table.columns
        # Snapshots and leaderboards already name each player as their ladder did on that day.
        is_parquet = isinstance(self._table.source, ParquetSource)
        self.is_own = is_parquet and {"as_of", "pool", "rank", "games"} <= set(self.columns)
        self._view = None if self.is_own or not view or view.aliases.change_nothing else view
        self._reader, self._pool = NameReader(ignore_case=False), DEFAULT_POOL

    def infer_pool(self, pools: list[str]) -> None:
        """Give a table without a `pool` column the other side's only pool."""
        if "pool" not in self.columns and pools:
            if len(pools) > 1:
                raise DataError(
                    f"{self.label} has no column {quoted('pool')}, and the other side has several: "
                    f"{listed(pools, 10)}. Add the column, or name the table's pool with --pool."
                )
            self._pool = pools[0]

    def _convert(self, rows: Rows) -> pa.Table:
        reader = self._reader
        if rows.has("pool"):
            pools, _ = reader.pools(rows)
        else:
            pools = np.full(len(rows), reader.roster.pools.encode(pa.array([self._pool]))[0])
        codes = reader.players([Seat("player", 0, 0, rows.text("player"))], pools).ravel()
        rows.reject(codes == NO_NAME, "player", MISSING_PLAYER)
        columns: dict[str, Any] = {"code": codes, "rating": _ratings(rows)}
        for name in filter(rows.has, TALLIES):
            columns[name] = count = rows.numbers(name)
            rows.reject(
                (count < 0) | (count > 1e9) | (count > np.floor(count)), name, Fault("is not a count.")
            )
        if rows.has("match_id"):
            columns["match_id"] = rows.ids()
        elif rows.has("rank"):
            # Other programs have words of their own for those with no rank.
            with rows.column("rank") as array:
                ranks = numbers(array, rows.read_number)
            columns["rank"] = np.where(np.abs(ranks) < 1e9, ranks, np.nan)
        if rows.has("tier"):
            columns["tier"] = pc.if_else(pc.equal(rows.text("tier"), ""), None, rows.text("tier"))
        table, is_kept = pa.table(columns), rows.open & ~np.isnan(columns["rating"])
        return table if is_kept.all() else table.filter(is_kept)

    def _players(self, start: int = 0) -> pa.Table:
        """The `pool` and `player` of each code from `start` on, by the ladder's name for them."""
        roster = self._reader.roster
        names = roster.names.strings[start:]
        if view := self._view:
            true_names = view.aliases.true_names
            known = pc.index_in(true_names(names), true_names(view.index.names))
            names = pc.coalesce(view.index.names.take(known), names)
        return pa.table({"pool": roster.pools.strings.take(roster.names.tags[start:]), "player": names})

    def chunks(self, everyone: Roster) -> Iterator[pa.Table]:
        """The rows in chunks. Their players are added to `everyone`, and `code` is the code there."""
        codes = np.zeros(0, np.int32)
        for chunk in self._table.converted(self._convert):
            if len(codes) < len(self._reader.roster):
                codes = np.concatenate([codes, everyone.add(self._players(len(codes)))])
            yield chunk.set_column(0, "code", pa.array(codes.take(to_numpy(chunk["code"]))))

    def standings(self) -> pa.Table:
        """The whole table, which must have one row for each player."""
        chunks = list(self._table.converted(self._convert))
        table = pa.concat_tables(chunks or [self.no_rows()])
        codes, spelled = to_numpy(table["code"]), self._reader.roster.names.strings
        if (counts := np.bincount(codes, minlength=1)).max() > 1:
            raise DataError(
                f"{self.label} lists a player twice: {quoted(spelled[counts.argmax()].as_py())}. Give the "
                "ratings of one day, or add a column match_id if each row is the rating after a match."
            )
        players = self._players().take(codes)
        # Where the table has two accounts of one player, each keeps its name.
        same = Roster().add(players)
        names = pc.if_else(np.bincount(same)[same] > 1, spelled.take(codes), one_array(players["player"]))
        return table.append_column("pool", players["pool"]).append_column("player", names)

    def no_rows(self) -> pa.Table:
        kinds = {"code": pa.int32(), "rating": pa.float64(), "match_id": pa.string(), "games": pa.float64()}
        return pa.schema(
            {name: kinds[name] for name in kinds if name in (*self.columns, "code")}
        ).empty_table()


def _ratings(rows: Rows) -> np.ndarray:
    """Parse the ratings with one cast if possible. They seldom repeat, so parsing distinct values is slow."""
    with rows.column("rating") as array, contextlib.suppress(pa.ArrowInvalid):
        has_points = rows.read_number("1.234") == 1.234
        if has_points and array.type == pa.string():
            values = to_numpy(array.cast(pa.float64()))
            if np.isfinite(values).all():
                return values
    return rows.numbers("rating")
