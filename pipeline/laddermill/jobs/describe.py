"""`info`: what a ladder holds, and where it came from."""

from typing import Any

import msgspec

from laddermill.analysis.timeline import Timeline
from laddermill.store.catalog import FORMAT
from laddermill.store.folder import SNAPSHOTS, Folder


def describe(folder: Folder) -> dict[str, Any]:
    manifest = folder.read_manifest()
    timeline = Timeline(folder.require_current(manifest))
    current = timeline.archive.version
    versions = [folder.archive(name).version for name in manifest.versions]
    return {
        "format": FORMAT,
        "version": current.number,
        "system": timeline.settings.system,
        "matches": current.matches,
        "players": current.players,
        "pools": len(timeline.cast.pools),
        "as_of": current.as_of,
        "first_day": timeline.first_day,
        "last_day": timeline.last_day,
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
    }
