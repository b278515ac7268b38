"""The ladder's own copies of the files of ratings, aliases and names, which every update reads again."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import warn
from laddermill.ingest.ratings_file import in_full, read_ratings
from laddermill.ingest.side_files import read_aliases, read_names
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.objects import as_log, fetched
from laddermill.jobs.job import Job
from laddermill.model.calendar import NEVER
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import FILE_KEYS
from laddermill.reconcile.places import place_now
from laddermill.replay.aliases import Aliases
from laddermill.runtime.arrays import one_array
from laddermill.runtime.buckets import AnyPath, BucketPath, Stamp, any_path
from laddermill.stops.gate import Stop
from laddermill.text import storable
from laddermill.version import __version__

_READERS = {"ratings": read_ratings, "aliases": read_aliases, "names": read_names}


@dataclass(frozen=True)
class SideFiles:
    # For each of FILE_KEYS, the stored table, and where it was read from.
    files: dict[str, str | None]
    places: dict[str, str]
    # Changes to closed days, as rows of rejected.csv.
    refusals: list[pa.Table]
    stops: list[Stop]
    stamps: dict[str, Stamp]


def _stored_place(job: Job, key: str) -> AnyPath | None:
    base = job.base.version
    place = base.side_places.get(key) or (base.names_place if key == "names" else "")
    return any_path(place_now(place, base, job.home)) if place else None


def side_places(job: Job) -> dict[str, AnyPath]:
    """A path that this command gives is taken from the working folder, and any other from the ladder."""
    places: dict[str, AnyPath] = {}
    for key in FILE_KEYS:
        if typed := getattr(job.settings, key):
            path = any_path(typed)
            is_new = typed != job.base.version.settings.get(key)
            if is_new or isinstance(path, BucketPath) or (_is_named(job, key) and path.exists()):
                places[key] = path
            else:
                places[key] = _stored_place(job, key) or _looked_for(job, path)
    return places


def _is_named(job: Job, key: str) -> bool:
    return job.request.config is not None or key in job.overrides


def _looked_for(job: Job, typed: Path) -> Path:
    """Earlier releases noted only the path that was typed, and not the folder that it was typed in."""
    likely = _typed_in(job) or [Path()]
    logs = (Path(place_now(copy.place, job.base.version, job.home)) for copy in job.base.version.inputs)
    around = (folder for path in (Path(job.home), *logs) for folder in path.parents)
    paths = (folder / typed for folder in dict.fromkeys([*likely, Path(), *around]))
    return next(filter(os.path.exists, paths), likely[0] / typed)


def _typed_in(job: Job) -> list[Path]:
    """The working folders that the logs were named in, as far as their paths show them."""
    folders = []
    for copy in job.base.version.inputs:
        typed = Path(copy.path)
        place = Path(place_now(copy.place, job.base.version, job.home).partition("\n")[0])
        if copy.sha256 and not typed.is_absolute():
            # Where a moved ladder's logs would be is only a guess, unless they are there.
            is_sure = place.is_absolute() and (job.base.version.home == job.home or place.exists())
            if is_sure and place.parts[-len(typed.parts) :] == typed.parts:
                folders.append(place.parents[len(typed.parts) - 1])
            elif typed.exists():
                folders.append(Path.cwd())
    return list(dict.fromkeys(folders))


def _opened(job: Job, key: str, path: AnyPath) -> Path | LogFile | None:
    """None if it is gone. An object is not fetched if the ladder's copy was made from it as it is."""
    if isinstance(path, Path):
        return path if path.exists() else None
    if key not in job.side_objects:
        base, listed = job.base.version, path.listed()
        known = base.stamps.get(f"{path}\n{key}")
        is_as_before = job.schedule.given == base.settings and base.laddermill == __version__
        job.side_objects[key] = fetched(as_log(listed), known if is_as_before else None) if listed else None
    return job.side_objects[key]


def _is_unchanged(file: Path | LogFile | None) -> bool:
    return isinstance(file, LogFile) and isinstance(file.content, BucketPath)


def aliases_of(job: Job) -> Aliases:
    """For reading the logs: those of the file, or of the ladder's copy if the file is gone."""
    path = side_places(job).get("aliases")
    file = _opened(job, "aliases", path) if path else None
    if file and not _is_unchanged(file):
        return Aliases(read_aliases(file, job.settings), job.settings)
    return Aliases(job.base.table(job.base.version.aliases) if path else None, job.settings)


def without_forgotten(forgotten: Forgotten, table: pa.Table) -> pa.Table:
    """With pseudonyms, also in a `reason`, which is free text like the cells of a rejected row."""
    if "reason" in table.column_names:
        reasons = forgotten.in_rejected(table.select(["reason"]))["reason"]
        table = table.set_column(table.column_names.index("reason"), "reason", reasons)
    return forgotten.in_table(table)


def side_files(job: Job) -> SideFiles:
    base = job.base.version
    found = SideFiles(dict.fromkeys(FILE_KEYS), {}, [], [], {})
    for key, path in side_places(job).items():
        place = Path(os.path.normpath(path.absolute())) if isinstance(path, Path) else path
        file, stored, held = _opened(job, key, path), _stored_place(job, key), getattr(base, key)
        is_known = held and (place == stored or getattr(job.settings, key) == base.settings.get(key))
        is_unsure = is_known and not stored and not _is_found_surely(job, key, path)
        naming = f"Name the right one, with --set {key}=FILE"
        if is_known and not file:
            # Asked once. A ladder that has moved may well have left its files behind.
            if is_unsure and job.held and job.held.version.format < 3 and base.home == job.home:
                cause = f"{place} is not there, and the ladder does not say from which folder it was named."
                found.stops.append(Stop("settings", cause, naming, f"{key} is gone"))
            warn(f"{path} is gone, so the ladder's copy of the {key} is used.")
            found.files[key] = held
            found.places.update({key: storable(str(stored))} if stored else {})
            continue
        refused = len(found.refusals)
        if _is_unchanged(file):
            table = job.blobs.get(held)
        else:
            table = without_forgotten(job.forgotten, _READERS[key](file or path, job.settings))
        if is_unsure and held and _differ(table, job.blobs.get(held)):
            cause = f"{place} differs from the ladder's {key}, and may be another file of that name."
            found.stops.append(Stop("settings", cause, naming))
        if is_known and key != "names" and job.closed_until != NEVER:
            table = _with_closed_rows_kept(job, key, table, found.refusals)
        found.files[key], found.places[key] = job.blobs.put(key, table), storable(str(place))
        if isinstance(file, LogFile) and file.stamp and len(found.refusals) == refused:
            found.stamps[f"{path}\n{key}"] = file.stamp
    return found


def _is_found_surely(job: Job, key: str, path: AnyPath) -> bool:
    typed = any_path(getattr(job.settings, key))
    if isinstance(typed, BucketPath) or typed.is_absolute() or (_is_named(job, key) and typed.exists()):
        return True
    return [folder / typed for folder in _typed_in(job)] == [path]


def _with_closed_rows_kept(job: Job, key: str, new: pa.Table, refusals: list[pa.Table]) -> pa.Table:
    """The rows that bear on closed days as the ladder has them, and the others as the file has them."""
    old = job.blobs.get(getattr(job.base.version, key))
    if new.equals(old):
        return new
    if key == "ratings":
        names = list(dict.fromkeys([*new.column_names, *old.column_names]))
        old, new = in_full(old, names), in_full(new, names)
    aliases = Aliases(job.base.table(job.base.version.aliases), job.settings)
    played = _names_in_closed_days(job)

    def split(table: pa.Table) -> tuple[pa.Table, pa.Table]:
        if key == "aliases":
            names = pa.concat_arrays([aliases.fold(played), aliases.true_names(played)])
            is_closed = pc.is_in(aliases.fold(one_array(table["alias"])), names)
        else:
            has_played = pc.is_in(aliases.true_names(one_array(table["player"])), aliases.true_names(played))
            is_dated = pc.not_equal(table["at"], NEVER)
            is_closed = pc.if_else(is_dated, pc.less_equal(table["at"], job.closed_until), has_played)
        return table.filter(is_closed), table.filter(pc.invert(is_closed))

    (kept, _), (wanted, rest) = split(old), split(new)
    added, removed = _not_among(wanted, kept), _not_among(kept, wanted)
    if not len(added) and not len(removed):
        return new
    # An edited row is one refusal, and not two.
    removed = removed.filter(pc.invert(pc.is_in(removed[0], added[0])))
    for what, rows in (("This row", added), ("Removing this row", removed)):
        blank = pa.repeat("", len(rows))
        columns = {
            "file": pa.repeat(storable(getattr(job.settings, key)), len(rows)),
            "line": rows["line"] if "line" in rows.column_names else pa.nulls(len(rows), pa.int64()),
            "column": blank,
            "value": blank,
            "cause": pa.repeat(f"{what} of the {key} would change days that are closed.", len(rows)),
        }
        cells = {
            name: rows[name].cast(pa.string())
            for name in ("alias", "player", "rating")
            if name in rows.column_names
        }
        refusals.append(pa.table(columns | cells))
    return pa.concat_tables([kept, rest])


def _names_in_closed_days(job: Job) -> pa.Array:
    names = job.base.roster().names.strings
    has_played = np.zeros(len(names), bool)
    for matches in job.base.matches(until=job.closed_until, with_ids=False):
        has_played[matches.player] = True
    return names.filter(has_played)


def _differ(one: pa.Table, other: pa.Table) -> bool:
    """To Arrow, a table with a blank number is not even equal to itself."""
    return bool(len(_not_among(one, other)) or len(_not_among(other, one)))


def _not_among(rows: pa.Table, others: pa.Table) -> pa.Table:
    def cells(table: pa.Table) -> pa.ChunkedArray:
        columns = (
            table[name].cast(pa.string()) for name in table.column_names if name not in ("line", "reason")
        )
        return pc.binary_join_element_wise(*columns, "\n")

    return rows.filter(pc.invert(pc.is_in(cells(rows), cells(others))))
