"""A ladder as it is and as a command would leave it, which is what the stops about its matches look at."""

import functools
from collections.abc import Sequence

import numpy as np

from laddermill.base.text import listed
from laddermill.ledger.diff import Difference, Side, difference
from laddermill.replay.view import LadderView
from laddermill.store.reader import VersionReader


class Comparison:
    def __init__(
        self, held: VersionReader, view: LadderView, times: np.ndarray | None, mirrored: Sequence[str]
    ) -> None:
        """An update knows the `times` that it changes, and a run does not. `mirrored` files have changed.

        The inputs of `held` have the places that they have now.
        """
        self.held, self.view, self.is_run = held, view, times is None
        self.old, self.new = held.version, view.reader.version
        self.times, self.mirrored = times, list(mirrored)

    @functools.cached_property
    def old_side(self) -> Side:
        # An update only adds to the roster.
        is_same = not self.is_run or self.old.roster == self.new.roster
        return Side(
            self.held, self.view.roster if is_same else self.held.roster(), self.view.aliases.true_names
        )

    @functools.cached_property
    def difference(self) -> Difference:
        is_same = (self.old.segments, self.old.roster) == (self.new.segments, self.new.roster)
        if is_same or (self.times is not None and not len(self.times)):
            return Difference()
        new_side = Side(self.view.reader, self.view.roster, self.view.aliases.true_names)
        return difference(self.old_side, new_side, self.times, self.mirrored)

    def in_words(self, match: np.void) -> str:
        """One of the matches that the ladder has."""
        names = self.old_side.roster.names.strings.take(match["named"]).to_pylist()
        source = self.old.input_of(match["arrival"])
        unit = "row" if "\n" in source.place else "line"
        return (
            f"that of {listed(names)} on {self.view.calendar.day_of(match['time'])} ({source.path}, {unit} "
            f"{match['arrival'] - source.arrival_base})"
        )
