"""The ladder's own copies of the files of ratings, aliases and names."""

import os
from pathlib import Path
from typing import Any

from laddermill.errors import warn
from laddermill.ingest.side_files import read_aliases, read_names, read_ratings
from laddermill.jobs.request import Request
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import FILE_KEYS, Settings
from laddermill.reconcile.places import place_now
from laddermill.runtime.disk import user_path
from laddermill.store.reader import VersionReader
from laddermill.text import storable

_READERS = {"ratings": read_ratings, "aliases": read_aliases, "names": read_names}


def side_files(
    request: Request, settings: Settings, base: VersionReader, home: str, forgotten: Forgotten
) -> dict[str, Any]:
    """The fields of the next version. A file is read when a command names it, and that of names every
    time.
    """
    fields: dict[str, Any] = {**dict.fromkeys(FILE_KEYS), "names_place": ""}
    for key in filter(lambda key: getattr(settings, key), FILE_KEYS):
        path, fields[key] = user_path(getattr(settings, key)), getattr(base.version, key)
        is_named = request.config is not None or key in request.overrides
        if key == "names":
            path = path if is_named else Path(place_now(base.version.names_place, base.version, home))
            fields["names_place"] = storable(os.path.normpath(path.absolute()))
            if not is_named and not path.exists():
                warn(f"{path} is gone, so the names stay as they were. To stop this warning: --set names=")
                continue
        if is_named or key == "names":
            fields[key] = base.blobs.put(key, forgotten.in_table(_READERS[key](path, settings)))
    return fields
