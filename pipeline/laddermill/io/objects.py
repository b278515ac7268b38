"""Logs in a bucket: which objects a URL names, and their download, after which they are read like files."""

import glob
import itertools
import tempfile
import weakref
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from laddermill.base.errors import UsageError
from laddermill.base.limits import STORE_FOLDER
from laddermill.io.buckets import AccessDenied, BucketPath, Stamp
from laddermill.io.listing import (
    LogFile,
    hive_keys,
    is_under,
    may_be_table_data,
    name_order,
    refuse_objects_of_tables,
)


def find_objects(url: BucketPath, not_logs: Collection[object] = ()) -> list[LogFile]:
    """One object, or those of a prefix or a glob by name. They are yet to be fetched."""
    try:
        single, denial = url.listed(), None
    except AccessDenied as error:
        # Keys that are limited to logs/* may list that prefix, but may not ask for an object called logs.
        single, denial = None, error
    # Some tools mark a folder by an empty object of the same name.
    if single and (single.size or not url.objects()):
        if may_be_table_data(single.name):
            refuse_objects_of_tables([single], url, [])
        return [as_log(single)]
    prefix = "/".join(itertools.takewhile(lambda part: not glob.has_magic(part), url.path.split("/")))
    # As on a disk, a folder whose name only looks like a glob is that folder.
    objects = url.objects() if prefix != url.path else []
    objects = objects or BucketPath(url.scheme, prefix).objects()
    if denial and not objects:
        raise denial
    ladders = tuple(
        {
            f"{each.path.partition(f'/{STORE_FOLDER}/')[0]}/{own}"
            for each in objects
            if f"/{STORE_FOLDER}/" in each.path
            for own in ("leaderboard.parquet", "rejected.csv", "snapshots/")
        }
    )
    logs = [
        each
        for each in objects
        if is_under(each.path, url.path)
        # An empty object with no ending marks a folder.
        and (each.size or "." in each.name)
        and not each.path.startswith(ladders)
        and each not in not_logs
    ]
    if not logs:
        raise UsageError(f"No log found at {url}. Check the names of the bucket and the prefix.")
    refuse_objects_of_tables(logs, BucketPath(url.scheme, prefix), objects)
    return [
        as_log(each, str(url)) for each in sorted(logs, key=lambda each: name_order(each.path.split("/")))
    ]


def as_log(listed: BucketPath, found_in: str = "") -> LogFile:
    keys = hive_keys(Path(listed.path).parent) if "=" in listed.path else {}
    return LogFile(str(listed), listed, str(listed), keys, listed.size, found_in)


def fetched(file: LogFile, known: Stamp | None = None, scratch: Path | None = None) -> LogFile:
    """With its stamp, and with a file as its content unless it is still as `known` says.

    That file lies in a ladder's scratch folder, which a cluster shares, or else lasts as long as the result.
    """
    listed: BucketPath = file.content
    if known and listed.is_as(known):
        return replace(file, stamp=known, digest=known.sha256)
    with tempfile.NamedTemporaryFile(prefix="laddermill-", dir=scratch, delete=False) as saved:
        path = Path(saved.name)
    if not scratch:
        weakref.finalize(saved, path.unlink, missing_ok=True)
    is_settled = listed.is_settled
    tag = listed.download(path, known.tag if known else "")
    if known and tag and tag == known.tag:
        file = replace(file, digest=known.sha256)
    else:
        # Google unpacks an object that is stored with gzip, and lists its packed size.
        file = replace(file, content=path, size=path.stat().st_size, temporary=None if scratch else saved)
    return replace(file, stamp=Stamp(listed.size, listed.written, is_settled, tag, file.sha256()))
