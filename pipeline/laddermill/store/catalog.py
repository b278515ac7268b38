"""The store's JSON documents: a version of the ladder, and the manifest that says which is current.

docs/store.md describes the format. Every later release has to read what these structs have written, and
`migrate` turns what earlier ones wrote into them.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Meta, Struct

from laddermill.base.errors import StoreError
from laddermill.io.buckets import Stamp
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.forgotten import Forgotten
from laddermill.model.matches import Extent
from laddermill.store.blobs import checksum

FORMAT = 5
# The snapshots of earlier formats lack the further columns of state.
FORMAT_WITH_STATE = 5
# An arrival has its copy in the high bits and its line in the low ones. Copies are numbered with gaps.
LINE_BITS = 32
COPY_STEP = 1024 << LINE_BITS
VOID_ROWS = pa.schema(
    {"key": pa.uint64(), "check": pa.int64(), "arrival": pa.int64(), "id": pa.string(), "insists": pa.bool_()}
)
# A change of these keys of [log] leaves stored matches as they are.
NOT_OF_READING = (
    *("mode", "overlap", "order_by_id", "corrections"),
    *("on_bad_rows", "ignore_case", "sheet", "query", "date"),
)

# A ladder may come from anywhere, so the names in it must not be able to lead out of its folder.
FILE_NAME = r"^[a-z]+-[0-9a-f]{32}\.[a-z]+$"
FileName = Annotated[str, Meta(pattern=FILE_NAME)]
PublishedName = Annotated[
    str, Meta(pattern=r"^(leaderboard\.parquet|rejected\.csv|snapshots/[0-9-]{10}\.parquet)$")
]


class Segment(Struct, frozen=True):
    file: FileName
    extent: Extent
    # The keys of its ids, where they are text and so have no range to search by.
    index: FileName | None = None
    # The lowest and the highest arrival.
    arrivals: tuple[int, int] = (NEVER, FOREVER)
    # How many of its matches have over two sides. Earlier releases did not note it.
    fields: int | None = None


class Checkpoint(Struct, frozen=True):
    """Every player's state, and every pool's, after all that happened up to and including `time`."""

    file: FileName
    time: int
    # Whether it is the one after the last rated match, which the next version replaces.
    is_head: bool = False
    pools: FileName | None = None

    @property
    def files(self) -> list[str]:
        return [self.file, self.pools] if self.pools else [self.file]


class Input(Struct, frozen=True, omit_defaults=True):
    """One copy of a log, as the ladder took it."""

    path: str  # As the user spelled it.
    sha256: str  # Empty for a table in memory.
    # A row's `arrival` is this plus its line.
    arrival_base: int
    version: int
    last_line: int = 0
    # Copies with one origin are the same log over time. Empty for a table in memory.
    origin: str = msgspec.field(default="", name="place")
    keys: dict[str, str] = {}
    size: int = 0
    # A digest of the [log] settings that it was read with.
    settings_hash: str = msgspec.field(default="", name="reading")
    has_ids: bool = False
    # Whether it has a row for each player, runs backward in time, and has a last line with no newline.
    is_long: bool = False
    is_newest_first: bool = False
    ends_in_mid_line: bool = False
    # The span of its matches.
    first_time: int = NEVER
    last_time: int = FOREVER
    # Against its origin's copy before it: it begins with the same bytes; all its matches are later; it
    # replaced that copy.
    has_grown: bool = False
    is_rotation: bool = False
    is_mirrored: bool = False
    # Its matches and voids, and how many more were in it twice, had no outcome, were bad or were not wanted.
    rows: int = 0
    duplicates: int = 0
    unplayed: int = 0
    rejected: int = 0
    skipped: int = 0
    # If some were dated in the future, the earliest of their times. The file is then read again.
    waits_until: int = FOREVER
    # The folder, prefix or glob that is mirrored as one origin, if it is a file of one.
    dataset: str = ""
    # Whether it has a piece of a match whose other rows are in another file.
    has_pieces: bool = False
    # Of a long log: the span of all its rows, also those that gave no match.
    span_of_rows: tuple[int, int] | None = None
    # Whether its versions win over those of other files, by `log.corrections`.
    corrects: bool = False

    @property
    def has_matches(self) -> bool:
        return self.first_time <= self.last_time

    @property
    def owner(self) -> str:
        """The origin that asserts its rows, which for a file of a dataset is not the file."""
        return self.dataset or self.origin


def sources_of(bases: Sequence[int] | np.ndarray, arrivals: np.ndarray) -> np.ndarray:
    """Given the arrival bases of some copies, the index of the one that each arrival is from, or -1."""
    return np.asarray(np.searchsorted(bases, arrivals, side="right") - 1)


class Shape(Struct, frozen=True):
    """What the files of one source have had so far."""

    # For each column, the header that it was last read from.
    columns: dict[str, str] = {}
    # Hashes of all their headers, which in JSON may be anything, such as players' names.
    headers: tuple[str, ...] = ()


class Counts(Struct):
    added: int = 0
    corrected: int = 0
    removed: int = 0
    duplicates: int = 0
    unplayed: int = 0
    rejected: int = 0
    skipped: int = 0
    unrated: int = 0


class Version(Struct, frozen=True):
    format: int = FORMAT
    number: int = 0
    command: str = ""
    created: dt.datetime | None = None
    laddermill: str = ""
    settings: dict[str, Any] = {}
    # The two layers that `settings` were made from: those of the settings file, and on top those of `--set`,
    # by their dotted keys.
    file_settings: dict[str, Any] = {}
    overrides: dict[str, Any] = {}
    as_of: dt.date = dt.date(1970, 1, 1)
    as_of_given: dt.date | None = None
    players: int = 0
    counts: Counts = msgspec.field(default_factory=Counts)
    # Standings from this time on may differ from those of the version before.
    changed_from: int = NEVER
    day_first: tuple[bool, ...] = ()
    # Whether some match of its logs had 1 for its best place. The segments do not show that.
    counts_from_one: bool = False
    inputs: tuple[Input, ...] = ()
    segments: tuple[Segment, ...] = ()
    # Whether matches of one time were stored in the order of their ids.
    is_ordered_by_id: bool = False
    # The assertions that are not in the segments as themselves, and those that are voids.
    inactive: tuple[Segment, ...] = msgspec.field(default=(), name="shelved")
    voids: FileName | None = None
    # What the changes that `closed` has refused are known by.
    waiting: FileName | None = None
    # Hashes of each origin with the ids that it has listed as unplayed.
    unplayed: FileName | None = None
    # Hashes of the versions that were replaced in mirrored files, in the order in which that happened.
    replaced: FileName | None = None
    # By the glob of each of [[sources]], and under "" for all other files.
    shapes: dict[str, Shape] = {}
    # The [log] settings behind each `settings_hash` of the inputs.
    log_settings: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict, name="readings")
    checkpoints: tuple[Checkpoint, ...] = ()
    roster: FileName | None = None
    # Hashes of replaced versions of matches whose rows are not stored.
    retired: FileName | None = None
    rejected: FileName | None = None
    ratings: FileName | None = None
    aliases: FileName | None = None
    names: FileName | None = None
    # The accounts that display names in settings and side files stood for when they were first seen.
    accounts: FileName | None = None
    # Under log.ignore_case, the codes whose spelling is shown, though the roster has an earlier one.
    spellings: tuple[int, ...] = ()
    # The forgotten who were hidden while days were closed, each with the end of those days.
    hidden_after: dict[str, int] = {}
    # Where each side file is read from again.
    side_origins: dict[str, str] = msgspec.field(default_factory=dict, name="side_places")
    # The side files whose origin no command has noted, so that the migration has had to work it out.
    unsure_origins: tuple[str, ...] = ()
    # By their URLs, the objects that need not be fetched again while they stay as they are.
    stamps: dict[str, Stamp] = {}
    # The ladder's real path, by which its logs are found again after a move.
    ladder_path: str = msgspec.field(default="", name="home")
    # Which defaults it was rated with, and the revision of each formula. One that is not listed is 1.
    defaults: dict[str, Any] = {}
    revisions: dict[str, int] = {}
    # The number of the run that it goes back to, or 0 if an update began it. Later inputs came by updates.
    run_number: int = msgspec.field(default=0, name="built_by_run")
    # The marks of the stops that were accepted for good.
    accepted: tuple[str, ...] = ()

    @property
    def matches(self) -> int:
        return sum(segment.extent.count for segment in self.segments)

    def how_read(self, copy: Input) -> dict[str, Any]:
        """The [log] settings that made a copy's matches what they are."""
        log = self.log_settings[copy.settings_hash]
        return {key: value for key, value in log.items() if key not in NOT_OF_READING}

    def sources_of(self, arrivals: np.ndarray) -> np.ndarray:
        """For each arrival, an index of the inputs."""
        return sources_of([copy.arrival_base for copy in self.inputs], arrivals)

    def input_of(self, arrival: int) -> Input:
        return self.inputs[self.sources_of(np.array(arrival))]

    def files(self) -> Iterator[str]:
        for segment in (*self.segments, *self.inactive):
            yield from filter(None, (segment.file, segment.index))
        yield from filter(None, (self.voids, self.waiting, self.accounts, self.unplayed, self.replaced))
        yield from (file for checkpoint in self.checkpoints for file in checkpoint.files)
        yield from filter(
            None, (self.roster, self.retired, self.rejected, self.ratings, self.aliases, self.names)
        )


class Published(Struct, frozen=True):
    """Noted when the file is written, so that `verify` passes though a later pyarrow writes other bytes."""

    size: int
    crc32: int


class Manifest(Struct, frozen=True):
    generation: int = 0
    # The current version, and then those that `rollback` can return to.
    versions: tuple[FileName, ...] = ()
    # The version that the last commit dropped. Its files stay one more turn, for those still reading it.
    leaving: FileName | None = None
    published: dict[PublishedName, Published] = {}
    format: int = 1
    # It is here, and not in a version, so that it outlasts a run and a rollback.
    forgotten: Forgotten = Forgotten()
    # The key of the report's tags and addresses, which outlasts them too.
    secret: str = ""

    @property
    def site_key(self) -> str:
        # An earlier release stored none. Its version's name is a hash that only the ladder's owner can know.
        return self.secret or "".join(self.versions[:1])


class _Envelope(Struct):
    format: int
    checksum: str = ""
    manifest: msgspec.Raw = msgspec.Raw()


class NewerFormatError(StoreError):
    pass


def encode_manifest(manifest: Manifest) -> bytes:
    body = msgspec.json.encode(manifest, order="deterministic")
    return msgspec.json.encode(_Envelope(manifest.format, checksum(body), msgspec.Raw(body)))


def read_manifest(path: Path) -> Manifest:
    try:
        envelope = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        if envelope.format > FORMAT:
            raise NewerFormatError(
                f"{path} is of format {envelope.format}, from a newer Laddermill. This one reads up to "
                f"format {FORMAT}. Upgrade Laddermill; the ladder is untouched."
            )
        manifest = msgspec.json.decode(envelope.manifest, type=Manifest)
        if envelope.format == manifest.format and envelope.checksum == checksum(bytes(envelope.manifest)):
            return manifest
    except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
        pass
    raise StoreError(
        f"{path} is {'damaged' if path.exists() else 'missing'}. Run laddermill verify --repair."
    )
