"""A query for a table of SQLite that has the names and dates of the tables to which it refers."""

import contextlib
import sqlite3
from collections.abc import Iterator

from laddermill.configure.guess import hints
from laddermill.configure.guess.hints import Words, words_of
from laddermill.io.databases import identifier

_NAME = Words("name* nick* handle login nom nombre nome")
_PART_OF_NAME = Words("first* last* given family surname")
_OF_NAME = Words("full display user screen short")
_DEEPEST, _MOST_NAMESAKES = 3, 1000


class Schema:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.columns: dict[str, list[str]] = {}
        self._keys: dict[str, str] = {}
        self._declared: dict[tuple[str, str], tuple[str, str | None]] = {}
        tables = connection.execute("select name from sqlite_master where type in ('table', 'view')")
        for (table,) in tables.fetchall():
            # A view may be broken, and a virtual table may need an extension.
            with contextlib.suppress(sqlite3.OperationalError):
                rows = connection.execute("select name, pk from pragma_table_xinfo(?)", [table]).fetchall()
                self.columns[table] = [name for name, _ in rows]
                if len(keys := [name for name, place in rows if place]) == 1:
                    self._keys[table] = keys[0]
                query = 'select "from", "table", "to" from pragma_foreign_key_list(?)'
                for column, other, key in connection.execute(query, [table]):
                    self._declared[table, column] = other, key

    def query(self, table: str) -> str:
        joins: list[str] = []
        selected: dict[str, str] = {}
        for name, value in self._selected([table], "t", "", joins):
            while name in selected:
                name += "_"
            selected[name] = f"{value} as {identifier(name)}"
        if not joins:
            return f"select * from {identifier(table)}"
        return f"select {', '.join(selected.values())} from {identifier(table)} t {' '.join(joins)}"

    def _target(self, table: str, column: str) -> str | None:
        """The table to whose primary key a column refers, by a foreign key or else by its name."""
        others = [other for other in self._keys if other != table]
        if (table, column) in self._declared:
            name, key = self._declared[table, column]
            found = [other for other in others if other.lower() == name.lower()]
            found = [other for other in found if not key or key.lower() == self._keys[other].lower()]
            return found[0] if found else None
        words = [word for word in words_of(column) if len(word) > 1 and not word.isdigit()]
        if words[-1:] != ["id"] or column.lower() == "id":
            return None
        stem = "".join(words[-2:-1])
        found = [other for other in others if "".join(words_of(other)) in (stem, f"{stem}s", f"{stem}es")]
        found = found or [other for other in others if self._keys[other] == column]
        if not found and any(who.are_in(column) for who in hints.WHO):
            # `winner_id` names no table. It is clear only if one table alone holds those who play.
            found = [other for other in others if hints.PLAYER.are_in(other) and self._name(other)]
            found = [other for other in found if stem not in hints.PLAYER or stem in hints.OPPONENT]
        return found[0] if len(found) == 1 else None

    def _name(self, table: str) -> str:
        """The expression for the name of a table's row, if it has one."""
        names = list(filter(_NAME.are_in, self.columns[table]))
        parts = list(filter(_PART_OF_NAME.are_in, names))
        whole = [name for name in names if name not in parts]
        # A player's `club_name` is the name of something else.
        own = [
            name
            for name in whole
            if all(word in _NAME or word in _OF_NAME or word in table.lower() for word in words_of(name))
        ]
        chosen = own[:1] or parts or whole[:1]
        return " || ' ' || ".join(f"ifnull({identifier(name)}, '')" for name in chosen)

    def _is_namesake(self, table: str, name: str) -> str:
        """The condition that a row is not the first with its name. One that is so now stays so for good."""
        key = identifier(self._keys[table])
        is_later = f"row_number() over (partition by lower(trim({name})) order by {key}) > 1"
        rows = (
            f"select quote({key}) as id, {is_later} and trim({name}) > '' as later from {identifier(table)}"
        )
        known = self._connection.execute(f"select id from ({rows}) where later limit {_MOST_NAMESAKES}")
        ids = ", ".join(own for (own,) in known)
        return f"{is_later} or {key} in ({ids})" if ids else is_later

    def _selected(
        self, path: list[str], alias: str, prefix: str, joins: list[str]
    ) -> Iterator[tuple[str, str]]:
        """The header and the expression of each column of the last table in `path`. It adds to `joins`."""
        table = path[-1]
        for column in self.columns[table]:
            if prefix and column == self._keys[table]:
                continue
            value, other = f"{alias}.{identifier(column)}", self._target(table, column)
            if not other or other in path or len(path) == _DEEPEST:
                yield prefix + column, value
                continue
            stem = prefix + ("_".join(word for word in words_of(column) if word != "id") or other)
            own, key = f"t{len(joins) + 1}", identifier(self._keys[other])
            if not any(who.are_in(f"{column} {other}") for who in hints.WHO):
                joins.append(f"left join {identifier(other)} {own} on {own}.{key} = {value}")
                yield prefix + column, value
                yield from self._selected([*path, other], own, f"{stem}_", joins)
            elif name := self._name(other):
                # The first with a name keeps it, so a namesake who joins later renames nobody.
                joins.append(
                    f"left join (select {key} as id, nullif(trim({name}), '') || "
                    f"iif({self._is_namesake(other, name)}, ' #' || {key}, '') as name "
                    f"from {identifier(other)}) {own} on {own}.id = {value}"
                )
                # A player's other columns, such as a total of wins, would pass for the match's.
                yield stem, f"ifnull({own}.name, '' || {value})"
            else:
                yield prefix + column, value
