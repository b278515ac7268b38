"""Writes that survive a power cut."""

import os
import uuid
from pathlib import Path


def write_synced(path: Path, data: bytes | memoryview) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace_with(path: Path, data: bytes | memoryview, scratch: Path) -> None:
    """Readers see the old file or the new one. The rename lasts once its folder is synced."""
    draft = scratch / uuid.uuid4().hex
    write_synced(draft, data)
    draft.replace(path)


def sync_folder(folder: Path) -> None:
    # Windows cannot open a folder, and journals its renames anyway.
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
