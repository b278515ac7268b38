"""Stops of the kind `replacement`: a version that may be another match, or a line that may be cut short."""

import numpy as np

from laddermill.errors import DataError, warn
from laddermill.reconcile.copies import FRESH, RETIRED, in_order, joined
from laddermill.reconcile.policy import Assertions
from laddermill.reconcile.versions import (
    ADDS,
    CLASHES,
    COMES_STRUCK,
    CORRECTS,
    DUPLICATE,
    PASSED_OVER,
    SAID_BEFORE,
)
from laddermill.runtime.hashing import mixed
from laddermill.stops.gate import Stop
from laddermill.text import COMPOUND_ID_ADVICE, listed, quoted

_MOST_SHOWN = 10
_ID_ADVICE = f"{COMPOUND_ID_ADVICE} Logs of two systems can each have an id_prefix, in [[sources]]."


class Replacements:
    def __init__(self, said: Assertions, sources: np.ndarray) -> None:
        self._said, self._batches, self._context, self._sources = (
            said,
            said.batches,
            said.batches.context,
            sources,
        )
        self._is_confirmed = np.array([*(copy.arrival_base in said.confirmed for copy in said.inputs), False])
        self._is_known = np.array([*(copy.sha256 in self._context.known_files for copy in said.inputs), True])
        self._suspects: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._is_wide_mirror = np.array(
            [*(copy.is_mirrored and not copy.is_long for copy in said.inputs), False]
        )
        self._told: dict[str, list[np.ndarray]] = {}

    def _shared_players(
        self, rows: np.ndarray, rivals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For pairs of versions: how many players they share, and how many each has."""
        both = [self._batches.fetch(each) for each in (rows, rivals)]
        pairs = [np.repeat(np.arange(len(each)), each.sizes) for each in both]
        own, other = (
            mixed(pair) + self._context.persons[each.player] for pair, each in zip(pairs, both, strict=True)
        )
        return np.bincount(pairs[0], np.isin(own, other)), both[0].sizes, both[1].sizes

    def only_drop_players(self, rows: np.ndarray, fates: np.ndarray) -> np.ndarray:
        """The corrections that are their rivals less some players, as when a window begins in mid-match."""
        found = np.flatnonzero(fates["fate"] == CORRECTS)
        new, old = rows.take(found), rows.take(fates["rival"][found])
        # A mirror takes it, unless it may be the half of a match that is cut across two part files.
        is_taken = new["insists"] | self._is_wide_mirror[new["source"]]
        is_partial = ~is_taken & (new["time"] == old["time"]) & (new["players"] != old["players"])
        if is_partial.any():
            shared, size, rival_size = self._shared_players(new[is_partial], old[is_partial])
            is_partial[is_partial] = (shared == size) & (size < rival_size)
        for index in np.flatnonzero(is_partial):
            is_partial[index] = self._keeps_the_order(new[[index]], old[[index]])
        return np.asarray(found[is_partial])

    def _keeps_the_order(self, row: np.ndarray, rival: np.ndarray) -> bool:
        some, whole = self._batches.fetch(row), self._batches.fetch(rival)
        # A side's score is the sum of its rows, so a side that lost a row may also have lost its place.
        if some.score is not None and not np.isnan(some.score).all():
            return True
        place_of = dict(zip(self._context.persons[whole.player].tolist(), whole.place.tolist(), strict=True))
        there = [place_of[person] for person in self._context.persons[some.player].tolist()]
        own, other = (np.unique(places, return_inverse=True)[1] for places in (some.place, there))
        return np.array_equal(own, other)

    def look_at(self, rows: np.ndarray, fates: np.ndarray) -> None:
        has_rival, repeats = fates["rival"] >= 0, np.isin(fates["fate"], (DUPLICATE, SAID_BEFORE))
        sources = rows["source"]
        self._is_confirmed[sources[repeats & has_rival & (sources != sources[fates["rival"]])]] = True
        found = np.flatnonzero(~repeats & (has_rival | (fates["fate"] == PASSED_OVER)) | fates["undoes_fix"])
        rows, rivals, fates = rows.take(found), rows.take(fates["rival"][found]), fates.take(found)
        fate, has_rival, closed = fates["fate"], has_rival[found], self._context.closed_until
        for index in np.flatnonzero(fate == CLASHES)[:1]:
            raise DataError(
                f"{self._clash(rows[[index]], rivals[[index]])}\n{_ID_ADVICE}\nRemove the wrong row, "
                "or put a correction in a later file."
            )
        for words, which in {
            "is back as this file has it, which undoes a later correction or void.": fates["undoes_fix"],
            "has only some of its players here, so the match stays whole.": fates["is_partial"],
            "has since been corrected or struck out, so this old version is passed over.": (
                fate == PASSED_OVER
            )
            & ~fates["is_partial"],
        }.items():
            self._told.setdefault(words, []).append(rows[which & rows["is_new"] & (rows["home"] == FRESH)])

        has_others = rows["players"] != rivals["players"]
        is_another = np.isin(fate, (ADDS, COMES_STRUCK)) & has_others & (rows["time"] != rivals["time"])
        is_suspect = ((fate == CORRECTS) | is_another) & has_rival & (rows["is_new"] | rivals["is_new"])
        is_suspect &= (
            ~rows["insists"]
            & (rows["time"] > closed)
            & ~(
                self._is_known[rows["source"]] & self._is_known[rivals["source"]] & (not self._batches.stored)
            )
        )
        rows, rivals, is_another = rows[is_suspect], rivals[is_suspect], is_another[is_suspect]
        days = self._context.calendar.days_of
        has_others = rows["players"] != rivals["players"]
        # A correction with other players must keep the exact time, and one of them.
        is_another |= has_others & (rows["time"] != rivals["time"])
        if (unsure := has_others & ~is_another & (rivals["home"] != RETIRED)).any():
            is_another[unsure] = self._shared_players(rows[unsure], rivals[unsure])[0] == 0
        differs = has_others | (rows["pool"] != rivals["pool"]) | (days(rows["time"]) != days(rivals["time"]))
        is_suspect = is_another | (differs & (rivals["time"] > closed))
        self._suspects.append((rows[is_suspect], rivals[is_suspect], is_another[is_suspect]))

    def conclude(self) -> None:
        """Whether a copy repeats a known match is only settled once all ids have been looked at."""
        for words, parts in self._told.items():
            rows = in_order(joined(parts))
            for index in range(min(len(rows), _MOST_SHOWN)):
                warn(f"{self._naming(rows[[index]])} {words}")
            if len(rows) > _MOST_SHOWN:
                warn(f"And {len(rows) - _MOST_SHOWN:,} more like that.")
        kept = [
            (rows, rivals, is_another | ~self._is_confirmed[rows["source"]])
            for rows, rivals, is_another in self._suspects
        ]
        rows, rivals = (joined(each[side][each[2]] for each in kept) for side in (0, 1))
        order = np.argsort(rows["arrival"])
        subjects = [
            f"{key} {time} {players}"
            for key, time, players in rows[order][["key", "time", "players"]].tolist()
        ]
        for index, subject in zip(order[:_MOST_SHOWN], subjects, strict=False):
            self._said.stops.append(
                Stop("replacement", self._clash(rows[[index]], rivals[[index]]), _ID_ADVICE, subject)
            )
        if rest := tuple(subjects[_MOST_SHOWN:]):
            self._said.stops.append(
                Stop("replacement", f"The same goes for {len(rest):,} more ids.", "", rest)
            )

    def _naming(self, row: np.ndarray) -> str:
        ids = self._batches.fetch(row).ids
        assert ids is not None
        return f"{self._said.where(row[0])}: the match_id {quoted(ids[0].as_py())}"

    def _in_words(self, row: np.ndarray) -> str:
        day = self._context.calendar.day_of(row["time"][0])
        if row["home"][0] == RETIRED:
            return str(day)
        names = self._context.roster.names.strings.take(self._batches.fetch(row).player)
        return f"{listed(names.to_pylist(), 4)} on {day}"

    def _clash(self, row: np.ndarray, rival: np.ndarray) -> str:
        return (
            f"{self._naming(row)} ({self._in_words(row)}) belongs to a different match in "
            f"{self._said.where(rival[0])} ({self._in_words(rival)})."
        )
