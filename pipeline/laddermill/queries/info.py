"""`info`: what a ladder holds, and where it came from."""

from typing import Any

import msgspec

from laddermill.io.filters import SNAPSHOTS
from laddermill.replay.view import LadderView
from laddermill.store.folder import Folder


def describe(folder: Folder) -> dict[str, Any]:
    manifest = folder.read_manifest()
    view = LadderView(folder.require_current(manifest))
    current = view.reader.version
    versions = [folder.reader(name).version for name in manifest.versions]
    return {
        "format": manifest.format,
        "version": current.number,
        "system": view.settings.system,
        "matches": current.matches,
        "players": current.players,
        "pools": len(view.index.pools),
        "as_of": current.as_of,
        "first_day": view.first_day,
        "last_day": view.last_day,
        "snapshots": sum(name.startswith(SNAPSHOTS) for name in manifest.published),
        "settings": current.settings,
        "versions": [
            {
                "version": version.number,
                **{
                    name: getattr(version, name)
                    for name in ("created", "command", "laddermill", "matches", "as_of")
                },
                **msgspec.structs.asdict(version.counts),
                "settings": version.settings,
            }
            for version in versions
        ],
        "inputs": [
            {"version": item.version, "path": item.path, "sha256": item.sha256} for item in current.inputs
        ],
        "systems": list(dict.fromkeys(book.system for book in view.pool_rules.books)),
        "overrides": current.overrides,
        "side_files": current.side_origins,
    }
