"""A feed's matches, numbered and coded as the ladder will hold them."""

import bisect
from dataclasses import dataclass, replace

import numpy as np

from laddermill.ingest.feed import Feed
from laddermill.model.matches import Extent, Matches
from laddermill.runtime.spool import Spooled
from laddermill.store.catalog import Input, Version


@dataclass(frozen=True)
class IncomingBatch:
    """A batch in the spool."""

    extent: Extent
    spooled: Spooled
    source: int = 0
    arrival_base: int = 0
    codes: np.ndarray | None = None

    def load(self, for_good: bool = False) -> Matches:
        matches = Matches.from_arrow(self.spooled.collect() if for_good else self.spooled.load())
        if self.codes is not None:
            matches = replace(matches, player=self.codes.take(matches.player))
        return replace(matches, arrival=matches.arrival + self.arrival_base) if self.arrival_base else matches


class Incoming:
    def __init__(self, feed: Feed, before: Version, number: int) -> None:
        self.logs = feed.logs
        self.first_arrival = self.next_arrival = before.next_arrival
        # The ladder's inputs so far, and then these logs. A `source` is an index into this.
        self.inputs = list(before.inputs)
        self.first_source = len(self.inputs)
        self.batches: list[IncomingBatch] = []
        for log, codes in zip(feed.logs, feed.codes, strict=True):
            recode = None if np.array_equal(codes, np.arange(len(codes))) else codes
            self.batches += [
                IncomingBatch(*batch, len(self.inputs), self.next_arrival, recode) for batch in log.batches
            ]
            path = log.label.encode(errors="replace").decode()
            self.inputs.append(Input(path, log.sha256, self.next_arrival, number))
            self.next_arrival += log.last_line + 1
        self._bases = np.array([given.arrival_base for given in self.inputs], np.int64)

    def batches_of(self, source: int) -> list[IncomingBatch]:
        start, stop = (
            bisect.bisect_left(self.batches, s, key=lambda batch: batch.source) for s in (source, source + 1)
        )
        return self.batches[start:stop]

    def source_of(self, arrivals: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._bases, arrivals, side="right") - 1

    def where(self, arrival: int) -> str:
        source = int(self.source_of(np.array(arrival)))
        given = self.inputs[source]
        if source < self.first_source:
            return f"the ladder (from {given.path})"
        return f"{given.path}, {self.logs[source - self.first_source].unit} {arrival - given.arrival_base}"
