"""Which files count as logs: by their endings, by a glob, and by lying in no ladder and no lake's table."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Iterator

from laddermill.base.errors import DataError
from laddermill.io.buckets import AccessDenied
from laddermill.io.locations import LocalPath, Location
from laddermill.model.settings import Given, Settings

PARQUET_MARK = b"PAR1"
PARQUET_ENDINGS = (".parquet", ".pq")
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
WORKBOOK_MARK = b"PK\x03\x04"
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".ods")
_PACKED = ("", ".gz", ".zst")
LOG_ENDINGS = (
    *PARQUET_ENDINGS,
    *WORKBOOK_ENDINGS,
    *(kind + packed for kind in (".csv", ".tsv", *JSON_ENDINGS, ".pgn") for packed in _PACKED),
)
# These may hold matches too, so they are tried.
_MAYBE_LOGS = (".xls", ".zip", ".gz", ".zst", ".db", ".sqlite")
UNREADABLE_ENDINGS = (
    *(".orc", ".avro", ".feather", ".arrow", ".ipc", ".pkl", ".pickle", ".h5", ".bson", ".msgpack"),
    *(".bz2", ".xz", ".lz4", ".br", ".snappy", ".7z", ".rar", ".tar", ".tgz"),
    *(".xlsb", ".numbers", ".fods", ".sqlite3", ".duckdb", ".mdb", ".accdb", ".dbf", ".dta", ".sav", ".rds"),
)
TRIED_ENDINGS = (*LOG_ENDINGS, *_MAYBE_LOGS, ".txt")
DATA_ENDINGS = (*LOG_ENDINGS, *_MAYBE_LOGS, *UNREADABLE_ENDINGS)
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "~")
_HIDDEN = (".", "_", "~$")

# All that a ladder has in its folder.
LEADERBOARD = "leaderboard.parquet"
REJECTED = "rejected.csv"
SNAPSHOTS = "snapshots"
STORE_FOLDER = "_store"

# The folder that a table has at its root, the name of something in that folder, and what the table is.
TABLE_MARKS = {
    "_delta_log": (r".+", "a Delta table"),
    ".hoodie": (r".+", "a Hudi table"),
    "metadata": (r"v?\d.*\.metadata\.json(\.gz)?", "an Iceberg table"),
}


def is_passed_over(name: str) -> bool:
    """Whether the search of a folder skips this name, as hidden or unfinished."""
    return name.startswith(_HIDDEN) or name.lower().endswith(_UNFINISHED)


def _remainders(
    names: list[str], glob: list[str], fits: Callable[[list[str], str], bool]
) -> Iterator[list[str]]:
    """For each way in which the glob's parts match the first names of a path, the names that are left.

    `fits` says whether the first of some names matches one part. `**` stands for any number of names.
    """
    if not glob:
        yield names
        return
    if glob[0] == "**":
        yield from _remainders(names, glob[1:], fits)
    if names and fits(names, glob[0]):
        yield from _remainders(names[1:], glob if glob[0] == "**" else glob[1:], fits)


def _split(path: str) -> list[str]:
    return [name for name in path.replace(os.sep, "/").split("/") if name != "."]


def _is_found(names: list[str], part: str) -> bool:
    """A glob has to ask for a hidden name, such as Spark's _temporary, unless it is a log such as _a.csv."""
    name = names[0]
    if any(name.startswith(mark) and not part.startswith(mark) for mark in _HIDDEN):
        is_log = len(names) == 1 and name.startswith("_") and name.lower().endswith(LOG_ENDINGS)
        if not is_log or part == "**":
            return False
    return name == part or fnmatch.fnmatchcase(name, part)


def matches_glob(path: str, glob: str) -> bool:
    """Whether a search by this glob finds the path itself."""
    return [] in _remainders(_split(path), _split(glob), _is_found)


def is_under(path: str, folder_or_glob: str) -> bool:
    """Whether a search takes in a file of this path, as far as names can tell."""

    def is_taken(inside: list[str]) -> bool:
        name = inside[-1].lower()
        is_data = name.endswith(TRIED_ENDINGS + UNREADABLE_ENDINGS) or "." not in name
        return is_data and not any(name.startswith(_HIDDEN) for name in inside)

    remainders = _remainders(_split(path), _split(folder_or_glob), _is_found)
    return any(not inside or is_taken(inside) for inside in remainders)


def ends_in(path: str, glob: str) -> bool:
    """Whether the last names of a path match a glob. Here no name is hidden."""
    remainders = _remainders(
        _split(path)[::-1], _split(glob)[::-1], lambda names, part: fnmatch.fnmatch(names[0], part)
    )
    return next(remainders, None) is not None


def source_of(settings: Settings, *paths: str) -> Given:
    """The first of [[sources]] that fits one of these spellings of a log's path. Empty if none does."""
    return next((own for own in settings.sources if any(ends_in(path, own["match"]) for path in paths)), {})


def _is_store(folder: Location) -> bool:
    if isinstance(folder, LocalPath):
        return folder.is_dir()
    # A ladder may be kept in a bucket between jobs. The keys may not reach that far.
    try:
        return (folder / "manifest.json").exists()
    except AccessDenied:
        return False


def is_of_ladder(path: Location, is_store: Callable[[Location], bool] = _is_store) -> bool:
    """Whether a ladder publishes or stores something under this name."""
    if path.name in (LEADERBOARD, REJECTED, SNAPSHOTS, STORE_FOLDER):
        return is_store(path.parent / STORE_FOLDER)
    inside = (folder for folder in path.parents if folder.name in (SNAPSHOTS, STORE_FOLDER))
    return any(is_store(folder.parent / STORE_FOLDER) for folder in inside)


def may_be_table_data(name: str) -> bool:
    """Whether a table may keep rows in a file of this name. Trino writes Parquet files with no ending."""
    return name.lower().endswith(PARQUET_ENDINGS) or "." not in name


def names_in(folder: Location) -> list[str]:
    """Empty if it cannot be listed. One on a disk has its own entry, since an empty one is a mark too."""
    try:
        return [os.curdir, *folder.children()] if isinstance(folder, LocalPath) else folder.children()
    except (OSError, AccessDenied):
        return []


def refuse_tables(files: Iterable[Location], names_in: Callable[[Location], list[str]] = names_in) -> None:
    """Raise if one of these files lies in a Delta, Hudi or Iceberg table, at any depth."""
    folders = [folder.normalized() for folder in {file.parent for file in files}]
    for root in sorted({*folders, *(above for folder in folders for above in folder.parents)}, key=str):
        for mark, (pattern, kind) in TABLE_MARKS.items():
            if any(re.fullmatch(pattern, name) for name in names_in(root / mark)):
                raise DataError(
                    f"{root} is {kind}, whose files still hold deleted rows. Export it to plain Parquet "
                    "first, in a folder outside it."
                )
