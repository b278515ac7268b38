"""Delta, Hudi and Iceberg tables. Their files keep deleted rows, and only their own readers know which."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path, PurePath

from laddermill.base.errors import DataError
from laddermill.runtime.buckets import AccessDenied, BucketPath

# The folder that a table has at its root, the name of something in that folder, and what the table is.
_MARKS = {
    "_delta_log": (r".+", "a Delta table"),
    ".hoodie": (r".+", "a Hudi table"),
    "metadata": (r"v?\d.*\.metadata\.json(\.gz)?", "an Iceberg table"),
}


def may_be_table_data(name: str) -> bool:
    """Whether a table may keep rows in a file of this name. Trino writes Parquet files with no ending."""
    return name.lower().endswith((".parquet", ".pq")) or "." not in name


def refuse_files_of_tables(files: Iterable[Path]) -> None:
    """Raise if one of these files lies in a table, at any depth."""

    def names_in(folder: str) -> list[str]:
        try:
            # With its own entry, since an empty _delta_log is a mark too.
            return [os.curdir, *os.listdir(folder)]  # noqa: PTH208
        except OSError:
            return []

    folders = {file.parent for file in files}
    _refuse((Path(os.path.normpath(folder.absolute())) for folder in folders), names_in)


def refuse_objects_of_tables(
    logs: Collection[BucketPath], prefix: BucketPath, under: list[BucketPath]
) -> None:
    """Raise if one of these objects lies in a table. `under` is the listing of `prefix`."""
    listed: dict[str, list[str]] = {}
    for each in under:
        parts = each.path.split("/")
        for depth in (depth for depth, part in enumerate(parts[:-1]) if part in _MARKS):
            listed.setdefault("/".join(parts[: depth + 1]), []).append(parts[depth + 1])

    def names_in(folder: str) -> list[str]:
        if folder.startswith(f"{prefix.path}/"):
            return listed.get(folder, [])
        try:
            return BucketPath(prefix.scheme, folder).names()
        except AccessDenied:  # The keys may be limited to the prefix.
            return []

    folders = {each.parent.path for each in logs}
    _refuse(map(PurePath, folders), names_in, f"{prefix.scheme}://")


def _refuse(folders: Iterable[PurePath], names_in: Callable[[str], list[str]], scheme: str = "") -> None:
    roots = {root.as_posix() for folder in folders for root in (folder, *folder.parents)} - {"."}
    for root in sorted(roots):
        for mark, (pattern, kind) in _MARKS.items():
            if any(re.fullmatch(pattern, name) for name in names_in(f"{root.rstrip('/')}/{mark}")):
                raise DataError(
                    f"{scheme}{root} is {kind}, whose files still hold deleted rows. Export it to plain "
                    "Parquet first, in a folder outside it."
                )
