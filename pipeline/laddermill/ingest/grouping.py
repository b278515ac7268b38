"""The rows of a long log, gathered into sides and matches."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill import limits
from laddermill.arrays import offsets_of, one_array, run_heads, run_starts, to_numpy
from laddermill.errors import DataError
from laddermill.hashing import mixed
from laddermill.ingest.columns import Layout
from laddermill.ingest.faults import COMPANION, NO_COLUMN, Fault
from laddermill.ingest.long import OUTCOMES
from laddermill.ingest.outcomes import disagreement
from laddermill.ingest.reading import Reading
from laddermill.ingest.rows import compact_ids
from laddermill.ingest.source import Source
from laddermill.ingest.wide import LISTED_TWICE
from laddermill.matches import HOME, NO_PLACE, Matches
from laddermill.text import COMPOUND_ID_ADVICE, quoted


class Grouping:
    """Takes rows from `read_seats` that hold whole matches, and narrows them to the sound ones."""

    def __init__(self, table: pa.Table, source: Source, layout: Layout, reading: Reading) -> None:
        self._source, self._layout, self._reading = source, layout, reading
        self._outcomes = [name for name in OUTCOMES if name in table.column_names]
        self._ids = one_array(table["id"])
        self._rows = {
            name: to_numpy(one_array(table[name]))
            for name in table.column_names
            if name not in ("id", "team")
        }
        self._rows["id"] = np.arange(len(table))
        match = _first_seen(self._ids)
        # A player with no team is a side alone.
        team = self._rows["player"].astype(np.int64) + len(table) + 1
        if "team" in table.column_names:
            named = one_array(table["team"])
            team = np.where(to_numpy(pc.equal(named, "")), team, _first_seen(named))
        self._rows |= {"match": match, "side": _first_seen(pa.array(match << 32 | team))}
        self._keep(np.argsort(match << 32 | self._rows["side"], kind="stable"))

    def _keep(self, rows: np.ndarray) -> None:
        if rows.dtype != bool or not rows.all():
            self._rows = {name: column[rows] for name, column in self._rows.items()}
            self._opens_match, self._opens_side = (
                run_starts(self._rows["match"]),
                run_starts(self._rows["side"]),
            )
            self._match_starts, self._side_starts = (
                np.flatnonzero(self._opens_match),
                np.flatnonzero(self._opens_side),
            )
            self._match, self._side = np.cumsum(self._opens_match) - 1, np.cumsum(self._opens_side) - 1

    def _in_match(self, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        """For each row, the reduction over its match."""
        return np.asarray(reduce.reduceat(values, self._match_starts)[self._match])

    def _in_side(self, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.asarray(reduce.reduceat(values, self._side_starts)[self._side])

    def _drop(self, marked: np.ndarray) -> int:
        """Drop each match that has a marked row, and say how many."""
        dropped = self._in_match(np.logical_or, marked)
        count = int(np.count_nonzero(dropped & self._opens_match))
        self._keep(~dropped)
        return count

    def _reject(self, which: np.ndarray, name: str, fault: Fault) -> None:
        if which.any():
            self._reading.faults.add(self._rows["line"][which], self._layout.columns[name][0], fault)
            self._drop_rejected(which)

    def _drop_rejected(self, bad: np.ndarray) -> None:
        companions = self._in_match(np.logical_or, bad) & ~bad
        self._reading.faults.add(self._rows["line"][companions], NO_COLUMN, COMPANION)
        self._reading.rejected += self._drop(bad)

    def _where(self, row: int) -> str:
        match_id = quoted(self._ids[self._rows["id"][row]].as_py())
        return f"{self._source.label}, {self._source.unit} {self._rows['line'][row]}: match {match_id}"

    def matches(self) -> Matches:
        void = self._rows["void"]
        if void.any():
            first = np.flatnonzero(void)[run_starts(self._match[void])]
            self._reading.add_voids(self._ids.take(self._rows["id"][first]), self._rows["line"][first])
            self._drop(void)
        self._drop_rejected(self._rows["bad"])
        self._check_matches_are_one()
        self._drop_copies()

        no_outcome = np.isnan([self._rows[name] for name in self._outcomes]).all(axis=0)
        self._reading.unplayed += self._drop(self._in_match(np.logical_and, no_outcome & ~self._rows["left"]))
        self._reject(
            self._repeats(self._reading.names.persons(self._rows["player"])) > 0, "player", LISTED_TWICE
        )
        one_side = self._in_match(np.add, self._opens_side.astype(np.int64)) == 1
        self._reject(one_side & self._opens_match, "match_id", Fault("has one side only."))
        self._settle_sides()
        return self._build()

    def _check_matches_are_one(self) -> None:
        heads = self._match_starts[self._match]
        pools = self._reading.names.roster.names.tags[self._rows["player"]]
        for what, values in (
            ("time", self._rows["time"]),
            ("pool", pools),
            ("order", self._rows.get("order")),
        ):
            if values is not None and (differs := values != values[heads]).any():
                row = int(differs.argmax())
                raise DataError(
                    f"{self._where(row)} has another {what} than on {self._source.unit} "
                    f"{self._rows['line'][heads[row]]}.\n"
                    f"The rows of one match must agree. {COMPOUND_ID_ADVICE}"
                )
        if (crowded := np.arange(len(heads)) - heads >= limits.PLAYERS_PER_MATCH).any():
            raise DataError(
                f"{self._where(int(crowded.argmax()))} has more players than the limit of "
                f"{limits.PLAYERS_PER_MATCH:,}. Is match_id the right column?"
            )

    def _repeats(self, values: np.ndarray) -> np.ndarray:
        """For each row, how many earlier rows of its match have its value."""
        keys = mixed(mixed(self._match) ^ values.astype(np.uint64))
        repeats = np.zeros(len(keys), np.int64)
        if not run_starts(np.sort(keys)).all():
            order = np.lexsort((self._rows["line"], values, self._match))
            repeats[order] = np.arange(len(keys)) - run_heads(run_starts(self._match[order], values[order]))
        return repeats

    def _drop_copies(self) -> None:
        """A match whose every row is there as often is one match, pasted again."""
        content = mixed(
            mixed(self._rows["side"] << 1 | self._rows["left"]) ^ self._rows["player"].astype(np.uint64)
        )
        for name in self._outcomes:
            content = mixed(content ^ self._rows[name].view(np.uint64))
        repeats = self._repeats(content)
        copies = self._in_match(np.maximum, repeats)
        originals = self._in_match(np.add, (repeats == 0).astype(np.int64))
        whole = self._in_match(np.add, (repeats == copies).astype(np.int64)) == originals
        self._reading.duplicates += int(copies[whole & self._opens_match].sum())
        self._keep(~whole | (repeats == 0))

    def _settle_sides(self) -> None:
        """Give each row its side's value in each outcome column, and a `standing`: lower is better."""
        for name in self._outcomes:
            values = self._rows[name]
            if name == "score":
                # Rounded, so that 0.1 + 0.2 ties with 0.3 and the order of the rows cannot matter.
                totals = self._in_side(np.add, np.nan_to_num(values))
                totals = np.where(
                    self._in_side(np.add, (~np.isnan(values)).astype(int)) > 1, totals.round(9), totals
                )
                self._rows[name] = np.where(self._in_side(np.logical_and, np.isnan(values)), np.nan, totals)
            else:
                self._rows[name] = self._in_side(np.fmin, values)
                self._reject(
                    values > self._rows[name], name, Fault("is not the place of this player's teammates.")
                )

        standing = np.full(len(self._match), np.nan)
        decider = np.zeros(len(self._match), int)
        for number, name in reversed(list(enumerate(self._outcomes))):
            present = self._in_match(np.logical_or, ~np.isnan(self._rows[name]))
            standing[present], decider[present] = self._standing_by(name)[present], number
        self._rows |= {"standing": standing, "decider": decider}
        unexplained = np.isnan(standing) & ~self._in_side(np.logical_or, self._rows["left"])
        fault = Fault("This side has no place and no leaver, beside sides that have a place.")
        self._reject(
            unexplained & self._in_match(np.logical_or, ~np.isnan(standing)), self._outcomes[0], fault
        )

    def _standing_by(self, name: str) -> np.ndarray:
        return self._rows[name] if name == "rank" else -self._rows[name]

    def _places(self) -> np.ndarray:
        standing = self._rows["standing"]
        # A leaver's side with no place is last.
        value = np.nan_to_num(standing, nan=np.inf)[self._side_starts]
        match = self._match[self._side_starts]
        order = np.lexsort((value, match))
        steps = np.cumsum(run_starts(match[order], value[order]))
        places = np.empty(len(order), np.int16)
        places[order] = steps - steps[run_heads(run_starts(match[order]))] + 1
        for name in self._outcomes[1:]:
            self._check_agreement(name, self._side_starts[order])
        return np.where(
            self._in_match(np.logical_and, np.isnan(standing)), NO_PLACE, places[self._side]
        ).astype(np.int16)

    def _check_agreement(self, name: str, sides: np.ndarray) -> None:
        """A later outcome column may tie sides that the deciding one parts, as "loss" does, but no more."""
        sides = sides[~np.isnan(self._rows["standing"][sides] + self._rows[name][sides])]
        above, below = sides[:-1], sides[1:]
        parted = self._rows["standing"][above] < self._rows["standing"][below]
        step = self._standing_by(name)[below] - self._standing_by(name)[above]
        drawn = (
            (name == "result")
            & (self._rows[name][above] == 0.5)
            & (step == 0)
            & run_starts(self._match[sides])[:-1]
        )
        wrong = (self._match[above] == self._match[below]) & np.where(parted, (step < 0) | drawn, step != 0)
        if wrong.any():
            row = below[wrong.argmax()]
            decider = self._outcomes[self._rows["decider"][row]]
            raise disagreement(
                self._source, self._layout.columns, self._rows["line"][row], (decider,), (name,)
            )

    def _build(self) -> Matches:
        self._rows["place"] = self._places()
        home = self._in_side(np.logical_or, self._rows["home"])
        if home.any():
            self._keep(np.argsort(2 * self._match + ~home, kind="stable"))
        rows, starts = self._rows, self._match_starts
        score = rows.get("score")
        return Matches(
            time=rows["time"][starts],
            arrival=self._in_match(np.minimum, rows["line"])[starts],
            flags=self._in_match(np.logical_or, rows["home"])[starts].astype(np.uint8) * np.uint8(HOME),
            offsets=offsets_of(np.diff(starts, append=len(self._match))),
            player=rows["player"],
            side=(self._side - self._side[starts][self._match]).astype(np.int16),
            place=rows["place"],
            left=rows["left"].astype(np.uint8),
            score=None if score is None else np.where(np.isnan(rows["standing"]), np.nan, score),
            order=rows["order"][starts] if "order" in rows else None,
            ids=compact_ids(self._ids.take(rows["id"][starts])),
        )


def _first_seen(values: pa.Array) -> np.ndarray:
    return to_numpy(values.dictionary_encode().indices).astype(np.int64)
