"""`forget`: a pseudonym in a player's place, in every file of a ladder."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.ingest.columns import SYNONYMS
from laddermill.jobs.derive import derive, published_names, snapshot_names
from laddermill.jobs.side_files import without_forgotten
from laddermill.model.forgotten import Forgotten, are_pseudonyms
from laddermill.model.roster import without_case
from laddermill.model.settings import as_names
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Version
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader
from laddermill.store.writer import writing
from laddermill.text import clean_name, storable

_TABLES = ("roster", "ratings", "aliases", "names", "rejected")
_PLAYER_COLUMNS = ("player", "player_a", "player_b", "winner", "loser", "places", "disconnected")


def forget(
    folder: Folder, typed: Sequence[str], runtime: Runtime, confirm: Callable[[list[str]], None] | None = None
) -> dict[str, str]:
    """Returns the pseudonym of each player. `confirm` sees who is meant, and raises to stop."""
    folder.require_ladder()
    with writing(folder) as writer, runtime.threads.confined():
        labels = LadderView(folder.require_current(writer.manifest)).labels
        readers = list(map(folder.reader, writer.manifest.versions))
        known = _knowing_columns(writer.manifest.forgotten, readers)
        meant = [clean_name(labels.player(storable(str(text)))) for text in typed]
        for player in meant:
            # Someone who is forgotten already may be named again, which finishes a call that was cut short.
            if not player or not (known.covers(player) or _is_anywhere(player, readers)):
                labels.find(player, None)
        # Skip display names that were already erased.
        players = _with_aliases(
            [p for p in meant if not known.covers(p) or known.pseudonym(p) != p or _is_anywhere(p, readers)],
            readers,
        )
        # A pseudonym needs no pseudonym: later logs would still get the first one.
        accounts = pa.array(players, pa.string())
        players = accounts.filter(pc.invert(are_pseudonyms(accounts))).to_pylist()
        if confirm:
            confirm(players)
        forgotten = known.adding(players, _names_of(players, readers))

        @functools.cache
        def cleaned_file(key: str, name: str | None) -> str | None:
            return name and folder.blobs.put(key, _cleaned(forgotten, key, folder.blobs.get(name)))

        def cleaned(version: Version) -> Version:
            return replace(
                version,
                settings=forgotten.in_settings(version.settings),
                readings={
                    key: forgotten.in_settings({"log": log})["log"] for key, log in version.readings.items()
                },
                inputs=tuple(replace(copy, tail="") for copy in version.inputs),
                **{key: cleaned_file(key, getattr(version, key)) for key in _TABLES},
            )

        current, *earlier = (cleaned(reader.version) for reader in readers)
        view = LadderView(VersionReader(current, folder.blobs))
        current = derive(view, runtime, snapshot_names(view), writer.stage).version
        writer.commit(list(map(writer.store_version, [current, *earlier])), published_names(view), forgotten)
    return {player: forgotten.pseudonym(player) for player in players}


def _cleaned(forgotten: Forgotten, key: str, table: pa.Table) -> pa.Table:
    return forgotten.in_rejected(table) if key == "rejected" else without_forgotten(forgotten, table)


def _knowing_columns(forgotten: Forgotten, readers: Sequence[VersionReader]) -> Forgotten:
    """With every header under which the ladder's logs may have players."""
    logs = [reader.version.settings.get("log", {}) for reader in readers]
    logs += [source for reader in readers for source in reader.version.settings.get("sources", ())]
    headers = {"alias"}
    for column in _PLAYER_COLUMNS:
        headers |= {column, *SYNONYMS[column]}
        headers.update(*(as_names(log.get("columns", {}).get(column) or []) for log in logs))
    return forgotten.knowing(headers, {log["team_separator"] for log in logs if log.get("team_separator")})


def _tables(readers: Sequence[VersionReader], key: str) -> Iterator[pa.Table]:
    return map(readers[0].blobs.get, {getattr(reader.version, key) for reader in readers} - {None})


def _is_anywhere(player: str, readers: Sequence[VersionReader]) -> bool:
    alone = _knowing_columns(Forgotten(), readers).adding([player], [])
    for key in _TABLES:
        for table in _tables(readers, key):
            text = table.select([column.name for column in table.schema if column.type == pa.string()])
            if not _cleaned(alone, key, text).equals(text):
                return True
    return any(alone.in_settings(reader.version.settings) != reader.version.settings for reader in readers)


def _is_among(column: pa.ChunkedArray, players: Iterable[str]) -> pa.Array:
    return pc.is_in(without_case(one_array(column)), without_case(pa.array(list(players), pa.string())))


def _with_aliases(players: list[str], readers: Sequence[VersionReader]) -> list[str]:
    """Every account that the aliases of the current version join with one of these."""
    found = dict.fromkeys(players)
    for aliases in _tables(readers[:1], "aliases"):
        count = 0
        while count < len(found):
            count = len(found)
            linked = aliases.filter(pc.or_(*(_is_among(column, found) for column in aliases.columns)))
            found |= dict.fromkeys(name for column in linked.columns for name in column.to_pylist())
    return list(found)


def _names_of(players: list[str], readers: Sequence[VersionReader]) -> set[str]:
    return {
        name
        for table in _tables(readers, "names")
        for name in table.filter(_is_among(table["player"], players))["name"].to_pylist()
    }
