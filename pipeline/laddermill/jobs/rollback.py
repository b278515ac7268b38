"""`rollback`: make the version before the current one current again."""

import contextlib
from dataclasses import dataclass

from laddermill.base import limits
from laddermill.base.errors import DataError, StoreError
from laddermill.base.workers import Runtime
from laddermill.jobs.derive import derive, published_names, stale_snapshots
from laddermill.model.calendar import NEVER
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version
from laddermill.store.folder import Folder
from laddermill.store.writer import writing


@dataclass(frozen=True)
class Restored:
    version: Version
    steps_left: int


def rollback(folder: Folder, runtime: Runtime) -> Restored:
    folder.require_ladder()
    with writing(folder) as writer, runtime.threads.confined():
        versions = writer.manifest.versions
        if len(versions) < 2:
            raise DataError(
                f"There is no earlier version of {folder.path} to go back to. A ladder keeps the last "
                f"{limits.UNDO_STEPS}, and its first build cannot be undone."
            )
        changed_from = NEVER
        with contextlib.suppress(StoreError):  # Rolling back is one way out of a damaged version.
            changed_from = folder.reader(versions[0]).version.changed_from
        view = LadderView(folder.reader(versions[1]))
        derived = derive(view, runtime, stale_snapshots(view, writer.intact(), changed_from), writer.stage)
        writer.commit([writer.store_version(derived.version), *versions[2:]], published_names(view))
        return Restored(derived.version, len(versions) - 2)
