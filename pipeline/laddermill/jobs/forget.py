"""`forget`: replace a player with a pseudonym in every file of a ladder.

Spellings that differ only in case go too, unless `log.ignore_case` is false. Settings that list the player
get the pseudonym and go on working. So does a display name in them, while the user's file has it for that
player alone. The hashes outlast a `run` and a `rollback`. If a later alias joins the player to another
account, the two show the pseudonym and no display name.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.base.arrays import one_array
from laddermill.base.text import clean_name, storable
from laddermill.base.workers import Runtime
from laddermill.jobs.publish import derive, published_names, snapshot_names
from laddermill.jobs.side_files import without_forgotten
from laddermill.model.forgotten import Forgotten, are_pseudonyms
from laddermill.model.roster import without_case
from laddermill.model.settings import as_names
from laddermill.parse.columns import SYNONYMS
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader
from laddermill.store.writer import writing

_TABLES = ("roster", "ratings", "aliases", "names", "accounts", "rejected")
_PLAYER_COLUMNS = ("player", "player_a", "player_b", "opponent", "winner", "loser", "places", "disconnected")


def forget(
    folder: Folder, typed: Sequence[str], runtime: Runtime, confirm: Callable[[list[str]], None] | None = None
) -> dict[str, str]:
    """Returns the pseudonym of each player. `confirm` sees who is meant, and raises to stop."""
    folder.require_ladder()
    with writing(folder) as writer, runtime.threads.confined():
        view = LadderView(folder.require_current(writer.manifest))
        labels, is_exact = view.labels, view.settings.log.ignore_case is False
        readers = list(map(folder.reader, writer.manifest.versions))
        known = _knowing_columns(writer.manifest.forgotten, readers)
        meant = [clean_name(labels.player(storable(str(text)))) for text in typed]
        is_anywhere = functools.partial(_is_anywhere, readers=readers, is_exact=is_exact)
        for player in meant:
            # Someone who is forgotten already may be named again, which finishes a call that was cut short.
            if not player or not (known.covers(player) or is_anywhere(player)):
                labels.find(player, None)
        # Skip display names that were already erased.
        players = [p for p in meant if not known.covers(p) or known.pseudonym(p) != p or is_anywhere(p)]
        players = _with_other_names(players, view, is_exact)
        # A pseudonym needs no pseudonym: later logs would still get the first one.
        accounts = pa.array(players, pa.string())
        players = accounts.filter(pc.invert(are_pseudonyms(accounts))).to_pylist()
        if confirm:
            confirm(players)
        names = _names_of(players, readers, is_exact)
        unresolved = _unresolved(names, players, readers, is_exact)
        forgotten = known.adding([*players, *unresolved], names, is_exact)

        @functools.cache
        def cleaned_file(key: str, name: str | None) -> str | None:
            return name and folder.blobs.put(key, _cleaned(forgotten, key, folder.blobs.get(name)))

        def cleaned(version: Version) -> Version:
            return replace(
                version,
                settings=forgotten.in_settings(version.settings),
                file_settings=forgotten.in_settings(version.file_settings),
                overrides=forgotten.in_overrides(version.overrides),
                log_settings={
                    key: forgotten.in_settings({"log": log})["log"]
                    for key, log in version.log_settings.items()
                },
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
    """The forgotten, with every header under which the ladder's logs may have players."""
    logs = [reader.version.settings.get("log", {}) for reader in readers]
    logs += [source for reader in readers for source in reader.version.settings.get("sources", ())]
    headers = {"alias"}
    for column in _PLAYER_COLUMNS:
        headers |= {column, *SYNONYMS[column]}
        headers.update(*(as_names(log.get("columns", {}).get(column) or []) for log in logs))
    separators = {log["team_separator"] for log in logs if log.get("team_separator")}
    surnames = {name for log in logs for name in as_names(log.get("columns", {}).get("surname") or [])}
    return forgotten.knowing(headers, separators, surnames)


def _tables(readers: Sequence[VersionReader], key: str) -> Iterator[pa.Table]:
    return map(readers[0].blobs.get, {getattr(reader.version, key) for reader in readers} - {None})


def _is_anywhere(
    player: str, readers: Sequence[VersionReader], is_exact: bool, keys: Sequence[str] = _TABLES
) -> bool:
    """Whether the settings or one of these tables have the player, in any version."""
    alone = _knowing_columns(Forgotten(), readers).adding([player], [], is_exact)
    for key in keys:
        for table in _tables(readers, key):
            text = table.select([column.name for column in table.schema if column.type == pa.string()])
            if not _cleaned(alone, key, text).equals(text):
                return True
    versions = [reader.version for reader in readers]
    settings = [given for version in versions for given in (version.settings, version.file_settings)]
    return alone.in_settings(settings) != settings or any(
        alone.in_overrides(version.overrides) != version.overrides for version in versions
    )


def _is_among(names: pa.Array, players: Iterable[str], is_exact: bool) -> pa.Array:
    others = pa.array(list(players), pa.string())
    return pc.is_in(names, others) if is_exact else pc.is_in(without_case(names), without_case(others))


def _with_other_names(players: list[str], view: LadderView, is_exact: bool) -> list[str]:
    """These accounts, all that the aliases join with them, and every spelling that goes with those."""
    found, aliases = dict.fromkeys(players), view.reader.table(view.reader.version.aliases)
    count = 0
    while aliases and count < len(found):
        count = len(found)
        are_linked = (_is_among(one_array(column), found, is_exact) for column in aliases.columns)
        linked = aliases.filter(pc.or_(*are_linked))
        found |= dict.fromkeys(name for column in linked.columns for name in column.to_pylist())
    spellings = view.index.names.filter(_is_among(view.index.names, found, is_exact))
    return list(found | dict.fromkeys(spellings.to_pylist()))


def _names_of(players: list[str], readers: Sequence[VersionReader], is_exact: bool) -> set[str]:
    return {
        name
        for table in _tables(readers, "names")
        for name in table.filter(_is_among(one_array(table["player"]), players, is_exact))["name"].to_pylist()
    }


def _unresolved(
    names: set[str], players: list[str], readers: Sequence[VersionReader], is_exact: bool
) -> list[str]:
    """The display names that settings or side files hold as typed, and that can mean nobody else.

    That is how a name is stored if it was given before its account had it.
    """
    current = readers[0].table(readers[0].version.names)
    taken = [one_array(roster["player"]) for roster in _tables(readers, "roster")]
    if current is not None:
        others = current.filter(pc.invert(_is_among(one_array(current["player"]), players, is_exact)))
        taken += [one_array(others["player"]), one_array(others["name"])]
    return [
        name
        for name in names
        if _is_anywhere(name, readers, is_exact, ("ratings", "aliases"))
        and not any(_is_among(own, [name], is_exact).true_count for own in taken)
    ]
