"""A ladder's folder: where everything in it is, and how to open it for reading."""

import os
from dataclasses import replace

import msgspec

from laddermill.base.disk import user_path
from laddermill.base.errors import StoreError, UsageError
from laddermill.base.spool import TEMPORARY_PREFIX
from laddermill.base.text import listed
from laddermill.io.filters import STORE_FOLDER
from laddermill.store.blobs import DiskBlobStore
from laddermill.store.catalog import Manifest, read_manifest
from laddermill.store.migrate import decode_version
from laddermill.store.reader import VersionReader

SNAPSHOT_PATTERN = "????-??-??.parquet"

# What systems and tools leave in a folder that people think of as empty.
_LITTER = {".DS_Store", ".gitkeep", "Thumbs.db", "desktop.ini", "lost+found"}


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path)
        self.store = self.path / STORE_FOLDER
        self.manifest = self.store / "manifest.json"
        self.manifest_copy = self.store / "manifest.copy.json"
        self.lock = self.store / "lock"
        self.data = self.store / "data"
        self.staged = self.store / "staged"
        self.scratch = self.store / "scratch"
        # Absolute, since a cluster's workers have working folders of their own.
        self.blobs = DiskBlobStore(self.data.absolute(), self.scratch.absolute())

    @property
    def is_ladder(self) -> bool:
        return self.manifest.exists() or self.manifest_copy.exists() or any(self.data.glob("version-*"))

    def require_ladder(self) -> None:
        if not self.is_ladder:
            raise self.no_ladder()

    def no_ladder(self) -> UsageError:
        return UsageError(
            f"There is no ladder at {self.path}. Build one with laddermill update after an init, or with: "
            f"laddermill run LOG --out {self.path}"
        )

    def require_ladder_or_empty(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.path} is a file. Give --out a folder.")
        if self.path.exists():
            others = {entry.name for entry in self.path.iterdir()} - _LITTER - {STORE_FOLDER}
            # A dry run on a cluster that was killed leaves its temporary folder.
            others -= {entry.name for entry in self.path.glob(f"{TEMPORARY_PREFIX}*/")}
            # A first run that was killed early leaves no more than these.
            others |= {
                f"{STORE_FOLDER}/{e.name}" for e in self.store.glob("*") if e not in (self.lock, self.scratch)
            }
            if others and not self.is_ladder:
                raise UsageError(
                    f"{self.path} is not a ladder, and holds other things: {listed(sorted(others), 3)}. "
                    "Give --out a new or empty folder."
                )

    def read_manifest(self) -> Manifest:
        return read_manifest(self.manifest) if self.is_ladder else Manifest()

    def reader(self, name: str) -> VersionReader:
        try:
            return VersionReader(decode_version(self.blobs.read(name)), self.blobs)
        except msgspec.DecodeError as error:
            raise StoreError(f"{self.data / name} is not a version of a ladder: {error}") from None

    def current(self, manifest: Manifest) -> VersionReader | None:
        if not manifest.versions:
            return None
        return replace(self.reader(manifest.versions[0]), site_key=manifest.site_key)

    def require_current(self, manifest: Manifest) -> VersionReader:
        reader = self.current(manifest)
        if reader is None:
            raise self.no_ladder()
        return reader

    def open(self) -> VersionReader:
        return self.require_current(self.read_manifest())
