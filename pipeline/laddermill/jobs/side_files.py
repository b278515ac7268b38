"""The ladder's own copies of the files of ratings, aliases and names, which every update reads again."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array
from laddermill.base.errors import warn
from laddermill.base.text import storable
from laddermill.io.buckets import BucketPath, Stamp
from laddermill.io.listing import LogFile, fetched, file_at
from laddermill.io.locations import LocalPath, Location, locate, origin_path
from laddermill.jobs.job import Job
from laddermill.ledger.renames import origin_now
from laddermill.model.calendar import NEVER
from laddermill.model.forgotten import Forgotten
from laddermill.model.roster import Roster
from laddermill.model.settings import FILE_KEYS
from laddermill.parse.side_files import ALIASES, SideTable, in_full, read_aliases, read_names, read_ratings
from laddermill.replay.declared import COLUMNS
from laddermill.replay.differences import ClosedNames, rows_among
from laddermill.replay.players import Aliases, DisplayNames, players_with_matches
from laddermill.stops.closed import closed_alias_stops
from laddermill.stops.gate import Stop
from laddermill.stops.settings import other_file_stop
from laddermill.version import __version__

# The aliases come first, since they say whose ratings lie in closed days.
_READERS: dict[str, Callable[..., pa.Table]] = {
    "aliases": read_aliases,
    "ratings": functools.partial(read_ratings, further=[*COLUMNS.values(), "idle_since"]),
    "names": read_names,
}


@dataclass(frozen=True)
class SideFiles:
    # For each of FILE_KEYS, the stored table, and where it was read from. `files` also has the accounts.
    files: dict[str, str | None]
    origins: dict[str, str]
    # Changes to closed days, as rows of rejected.csv.
    refusals: list[pa.Table]
    stops: list[Stop]
    stamps: dict[str, Stamp]


def _stored_origin(job: Job, key: str) -> Location | None:
    base = job.base.version
    origin = base.side_origins.get(key)
    return locate(origin_now(origin, base, job.ladder_path)) if origin else None


def side_origins(job: Job) -> dict[str, Location]:
    """A path that this command gives is taken from the working folder, and any other from the ladder."""
    origins: dict[str, Location] = {}
    for key in _READERS:
        if typed := getattr(job.settings, key):
            path = locate(typed)
            is_new = typed != job.base.version.settings.get(key)
            if is_new or isinstance(path, BucketPath) or (_is_named(job, key) and path.exists()):
                origins[key] = path
            else:
                origins[key] = _stored_origin(job, key) or _by_name_alone(job, path)
    return origins


def _by_name_alone(job: Job, path: Location) -> Location:
    """A file whose origin is unknown is looked for in the working folder, and then beside the ladder."""
    if job.folder and not path.exists() and (beside := job.folder.path.parent / str(path)).exists():
        return locate(beside)
    return path


def _is_named(job: Job, key: str) -> bool:
    return job.request.config is not None or key in job.resolved.overrides


def _opened(job: Job, key: str, path: Location) -> LocalPath | LogFile | None:
    """None if it is gone. An object is not fetched if the ladder's copy was made from it as it is."""
    if isinstance(path, Path):
        return path if path.exists() else None
    if key not in job.side_objects:
        base, file = job.base.version, file_at(path)
        known = base.stamps.get(f"{path}\n{key}")
        is_as_before = job.schedule.given == base.settings and base.laddermill == __version__
        job.side_objects[key] = fetched(file, known if is_as_before else None) if file else None
    return job.side_objects[key]


def _is_unchanged(file: LocalPath | LogFile | None) -> bool:
    return isinstance(file, LogFile) and file.is_unfetched


def _read(job: Job, key: str, path: Location) -> pa.Table | None:
    """None if the file is gone, or the ladder's copy was made from it as it is."""
    file = _opened(job, key, path)
    if not file or _is_unchanged(file):
        return None
    if key not in job.files_read:
        emptied = _if_emptied(job, key, file)
        job.files_read[key] = _READERS[key](file, job.settings) if emptied is None else emptied
    return job.files_read[key]


def _if_emptied(job: Job, key: str, file: LocalPath | LogFile) -> pa.Table | None:
    """A file of 0 bytes in place of one that the ladder has is a table that has lost its rows."""
    size = file.stat().st_size if isinstance(file, Path) else file.size
    if size or not job.held or not (held := getattr(job.held.version, key)):
        return None
    schema = job.held.blobs.get(held).schema
    return (schema if "line" in schema.names else schema.append(pa.field("line", pa.int64()))).empty_table()


def _as_given(job: Job, key: str) -> pa.Table | None:
    """The rows of the file, or else of the ladder's copy."""
    path = side_origins(job).get(key)
    if path is None:
        return None
    table = _read(job, key, path)
    return job.base.table(getattr(job.base.version, key)) if table is None else table


def side_table(job: Job, key: str, wanted: list[str]) -> SideTable:
    """The file itself, with these columns beside those that it must have."""
    path, needed = side_origins(job)[key], ["alias", "player"] if key == "aliases" else ["player"]
    return SideTable(_opened(job, key, path) or path, job.settings, [*needed, *wanted], needed)


def aliases_of(job: Job) -> Aliases:
    """The aliases as the file gives them, which reading the logs needs."""
    return Aliases(_as_given(job, "aliases"), job.settings)


def with_display_names(job: Job, roster: Roster) -> Job:
    """The job with its settings resolved anew, now that the players of its logs are known."""
    names = _as_given(job, "names")
    if names is None:
        return job
    names = _with_pseudonyms(job.forgotten, names)
    aliases = _as_given(job, "aliases")
    if aliases is not None:
        # Rows that lead to a display name must not make its bearers look like one player.
        is_label = pc.is_in(aliases["player"], names["name"])
        aliases = aliases.filter(pc.or_(pc.invert(is_label), pc.is_in(aliases["player"], names["player"])))
    known = DisplayNames(names, roster.names.strings, Aliases(aliases, job.settings))
    return replace(job, display_names=known)


def _with_pseudonyms(forgotten: Forgotten, names: pa.Table) -> pa.Table:
    """The display name of someone forgotten leads to their pseudonym, unless another player has it too."""
    if not forgotten:
        return names
    players = forgotten.pseudonyms(one_array(names["player"]))
    is_kept = pc.equal(players, names["player"])
    is_own = pc.invert(pc.is_in(names["name"], names["name"].filter(is_kept)))
    names = names.set_column(names.column_names.index("player"), "player", players)
    return names.filter(pc.or_(is_kept, is_own))


def without_forgotten(forgotten: Forgotten, table: pa.Table) -> pa.Table:
    """The table with pseudonyms, also in a `reason`, which is free text like a rejected row."""
    if "reason" in table.column_names:
        reasons = forgotten.in_rejected(table.select(["reason"]))["reason"]
        table = table.set_column(table.column_names.index("reason"), "reason", reasons)
    return forgotten.in_table(table)


def side_files(job: Job) -> SideFiles:
    base = job.base.version
    found = SideFiles(dict.fromkeys(FILE_KEYS), {}, [], [], {})
    for key, path in side_origins(job).items():
        origin = path.normalized()
        file, stored, held = _opened(job, key, path), _stored_origin(job, key), getattr(base, key)
        is_known = held and (origin == stored or getattr(job.settings, key) == base.settings.get(key))
        if is_known and not file:
            warn(f"{path} is gone, so the ladder's copy of the {key} is used.")
            found.files[key] = held
            found.origins.update({key: storable(str(stored))} if stored else {})
            continue
        refused = len(found.refusals)
        if _is_unchanged(file):
            table = job.blobs.get(held)
        else:
            # Reading a file that is not there raises the error that says so.
            table = _read(job, key, path) if file else _READERS[key](path, job.settings)
            table = without_forgotten(job.forgotten, job.resolved.accounts.in_table(key, table))
        if is_known and _may_be_another_file(job, key, origin) and _differ(table, job.blobs.get(held)):
            found.stops.append(other_file_stop(key, origin))
        if key == "aliases" and job.closed_until != NEVER:
            table = _closed_aliases_kept(job, table, found)
        if key == "ratings" and job.closed_until != NEVER and is_known:
            table = _closed_ratings_kept(job, table, found)
        if key != "ratings":
            # Without their lines, the rows are stored as the same file wherever they stand.
            table = table.select([name for name in table.column_names if name != "line"]).combine_chunks()
        found.files[key], found.origins[key] = job.blobs.put(key, table), storable(str(origin))
        if isinstance(file, LogFile) and file.stamp and len(found.refusals) == refused:
            found.stamps[f"{path}\n{key}"] = file.stamp
    tables = {key: job.base.table(found.files[key]) for key in ("ratings", "aliases")}
    accounts = job.resolved.accounts.to_store(job.schedule, tables, job.resolved.layers.file)
    found.files["accounts"] = None if accounts is None else job.blobs.put("accounts", accounts)
    return found


def _may_be_another_file(job: Job, key: str, origin: Location) -> bool:
    """Whether nothing but its name says that this is the file which the ladder read before."""
    base = job.base.version
    if _is_named(job, key) or base.side_origins.get(key) == str(origin):
        return False
    if key not in base.side_origins:
        return True
    # A ladder that has moved with its logs has taken its side files along too.
    logs = (origin_now(copy.origin, base, job.ladder_path) for copy in base.inputs if copy.origin)
    return key in base.unsure_origins and not any(Path(origin_path(log)).exists() for log in logs)


def _differ(one: pa.Table, other: pa.Table) -> bool:
    return bool(_not_among(one, other).true_count or _not_among(other, one).true_count)


def _closed_aliases_kept(job: Job, new: pa.Table, found: SideFiles) -> pa.Table:
    """The aliases, but for the changes that would join two players of the closed days, or split one."""
    old = job.base.table(job.base.version.aliases) or ALIASES.empty_table()
    if new.select(ALIASES.names).equals(old):
        return new
    Aliases(new, job.settings)  # Rows that contradict each other are an error, as in open days.
    closed = ClosedNames(job.base, job.closed_until, Aliases(None, job.settings))
    table, added, removed = closed.allowed_aliases(old, new)
    # An edited row is one refusal, and not two.
    removed = removed.filter(pc.invert(pc.is_in(removed["alias"], added["alias"])))
    found.stops.extend(closed_alias_stops(job.settings.aliases, added, removed, job.schedule.closed_day))
    found.refusals.extend(_refusals(job, "aliases", added, removed))
    return table


def _closed_ratings_kept(job: Job, new: pa.Table, found: SideFiles) -> pa.Table:
    """The rows that bear on closed days as the ladder has them, and the others as the file has them."""
    old = job.base.table(job.base.version.ratings)
    if old is None or new.equals(old):
        return new
    names = list(dict.fromkeys([*new.column_names, *old.column_names]))
    old, new = in_full(old, names), in_full(new, names)
    aliases = Aliases(job.base.table(found.files["aliases"]), job.settings)
    played = players_with_matches(job.base, job.closed_until)["player"]
    played = aliases.true_names(one_array(played))

    def by_player(table: pa.Table) -> pa.Table:
        """A row that only follows its player's rename is the same row."""
        players = aliases.true_names(one_array(table["player"]))
        return table.set_column(names.index("player"), "player", players)

    def split(table: pa.Table) -> tuple[pa.Table, pa.Table]:
        has_played = pc.is_in(by_player(table)["player"], played)
        is_dated = pc.not_equal(table["at"], NEVER)
        is_closed = pc.if_else(is_dated, pc.less_equal(table["at"], job.closed_until), has_played)
        return table.filter(is_closed), table.filter(pc.invert(is_closed))

    (kept, _), (wanted, rest) = split(old), split(new)
    added = wanted.filter(_not_among(by_player(wanted), by_player(kept)))
    removed = kept.filter(_not_among(by_player(kept), by_player(wanted)))
    if not len(added) and not len(removed):
        return new
    # An edited row is one refusal, and not two.
    removed = removed.filter(pc.invert(pc.is_in(removed["player"], added["player"])))
    found.refusals.extend(_refusals(job, "ratings", added, removed))
    return pa.concat_tables([kept, rest])


def _refusals(job: Job, key: str, added: pa.Table, removed: pa.Table) -> Iterator[pa.Table]:
    """The refused changes of a side file, as rows of rejected.csv."""
    for what, rows in (("This row", added), ("Removing this row", removed)):
        blank = pa.repeat("", len(rows))
        columns = {
            "file": pa.repeat(storable(getattr(job.settings, key)), len(rows)),
            "line": rows["line"],
            "column": blank,
            "value": blank,
            "cause": pa.repeat(f"{what} of the {key} would change days that are closed.", len(rows)),
        }
        cells = {
            name: rows[name].cast(pa.string())
            for name in ("alias", "player", "rating")
            if name in rows.column_names
        }
        if len(rows):
            yield pa.table(columns | cells)


def where_named(job: Job, key: str, name: str) -> str:
    """The file and line of the first row of a side file with this name. For a setting, its key."""
    path = side_origins(job).get(key)
    if path is None:
        return key
    table, label = _read(job, key, path), str(getattr(job.settings, key))
    if table is None:
        return label
    for column in ("alias", "player", "pool"):
        if column in table.column_names and (row := pc.index(table[column], name).as_py()) >= 0:
            return f"{label}, line {table['line'][row]}"
    return label


def _not_among(rows: pa.Table, others: pa.Table) -> pa.Array:
    """For each row, whether the others lack it."""
    compared = (
        table.select([name for name in table.column_names if name not in ("line", "reason")])
        for table in (rows, others)
    )
    return pc.invert(rows_among(*compared))
