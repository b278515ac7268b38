"""A version of format 1, filled in with what an update of format 2 needs."""

import numpy as np
from msgspec.structs import replace

from laddermill.store.reader import VersionReader


def upgraded(reader: VersionReader) -> VersionReader:
    version = reader.version
    if version.home is not None:
        return reader
    bases = np.array([*(copy.arrival_base for copy in version.inputs), version.next_arrival])
    segments, holds_matches = [], np.zeros(len(bases), bool)
    for segment in version.segments:
        arrivals = reader.load(segment).arrival
        segments.append(replace(segment, arrivals=(int(arrivals.min()), int(arrivals.max()))))
        holds_matches[np.searchsorted(bases, arrivals, side="right") - 1] = True

    # Format 1 recorded a file again each time that it was fed, even unchanged.
    inputs, last_seen = [], {"": ""}
    for number, copy in enumerate(version.inputs):
        if holds_matches[number] or last_seen.get(copy.path) != copy.sha256:
            inputs.append(replace(copy, last_line=int(bases[number + 1] - bases[number]) - 1))
        last_seen[copy.path] = copy.sha256
    return VersionReader(replace(version, segments=tuple(segments), inputs=tuple(inputs)), reader.blobs)
