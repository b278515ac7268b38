"""The gathered rows of a long log as matches, with what is void, unplayed or bad counted and set aside."""

import numpy as np
import pyarrow as pa

from laddermill import limits
from laddermill.errors import DataError
from laddermill.ingest.cells.faults import NO_COLUMN, SAME_MATCH, Fault
from laddermill.ingest.cells.outcomes import disagreement
from laddermill.ingest.cells.rows import compact_ids
from laddermill.ingest.columns import EXPORT_MARK, Layout
from laddermill.ingest.layouts import sides
from laddermill.ingest.layouts.long import OUTCOMES
from laddermill.ingest.layouts.state import ParseState
from laddermill.ingest.layouts.wide import LISTED_TWICE, for_prediction
from laddermill.ingest.sources.source import Source
from laddermill.model.matches import HOME, Matches
from laddermill.runtime.arrays import offsets_of, one_array, to_numpy
from laddermill.runtime.compiling import readonly
from laddermill.text import COMPOUND_ID_ADVICE, quoted

_TEAMMATES = Fault("is not the place of this player's teammates.")
_UNPLACED = Fault("This side has no place and no leaver, beside sides that have a place.")
_DIFFERENCES = {
    sides.OTHER_TIME: "time",
    sides.OTHER_POOL: "pool",
    sides.OTHER_ORDER: "order",
    sides.OTHER_WEIGHT: "weight",
}


def group(table: pa.Table, bounds: np.ndarray, source: Source, layout: Layout, state: ParseState) -> Matches:
    """`table` has rows from `read_seats`, with those of each match whole and adjacent."""
    ids = one_array(table["id"])
    column = {name: to_numpy(one_array(table[name])) for name in table.column_names if name != "id"}
    settled, seat_count = _settle(column, bounds, EXPORT_MARK in source.headers, state.first_row is not None)
    verdicts, lines = settled.verdicts, column["line"]
    for match in np.flatnonzero(verdicts["fate"] >= sides.OTHER_TIME)[:1]:
        row = verdicts["row"][match]
        raise _refusal(verdicts[match], ids[row].as_py(), lines[row], lines[bounds[match]], source, layout)

    fates = np.bincount(verdicts["fate"], minlength=sides.OTHER_TIME).tolist()
    state.duplicates += int(verdicts["copies"].sum())
    state.unplayed += fates[sides.UNPLAYED]
    state.rejected += fates[sides.REJECTED]
    if fates[sides.REJECTED]:
        if "is_borrowed" in column:
            settled.faults[column["is_borrowed"]] = sides.FINE  # Their own file reports them.
        _note_faults(settled.faults, lines, layout, state)
    if fates[sides.IS_STRUCK]:
        void = verdicts["row"][verdicts["fate"] == sides.IS_STRUCK]
        state.add_strikes(ids.take(void), lines[void])

    sound = verdicts["fate"] == sides.SOUND
    heads, seats = bounds[:-1][sound], settled.row[:seat_count]
    matches = Matches(
        time=column["time"][heads],
        arrival=lines[heads],
        flags=(verdicts["home"][sound] > 0) * np.uint8(HOME),
        offsets=offsets_of(verdicts["size"][sound]),
        player=column["player"].take(seats),
        side=settled.side[:seat_count],
        place=settled.place[:seat_count],
        left=(column["marks"].take(seats) & sides.HAS_LEFT > 0).view(np.uint8),
        score=settled.score[:seat_count] if "score" in column else None,
        order=column["order"][heads] if "order" in column else None,
        order_rest=column["order_rest"][heads] if "order" in column and column["order_rest"].any() else None,
        weight=column["weight"][heads] if "weight" in column else None,
        ids=compact_ids(ids.take(heads)) if ids.type == pa.string() else ids.take(heads),
    )
    rows = column.get("row", lines)
    return matches if state.first_row is None else for_prediction(matches, rows.take(seats), state)


def _settle(
    column: dict[str, np.ndarray], bounds: np.ndarray, is_export: bool, keeps_unplayed: bool
) -> tuple[sides.Settled, int]:
    def given(name: str) -> np.ndarray:
        return readonly(column.get(name, np.zeros(0)))

    count, outcomes = bounds[-1], (given("rank"), given("score"), given("result"))
    rows = sides.SeatColumns(
        outcomes=outcomes,
        may_disagree=is_export,
        keeps_unplayed=keeps_unplayed,
        **{name: given(name) for name in sides.SeatColumns._fields[:-3]},
    )
    settled = sides.Settled(
        verdicts=np.zeros(len(bounds) - 1, sides.VERDICT),
        faults=np.zeros(count, np.uint8),
        row=np.empty(count, np.int64),
        side=np.empty(count, np.int16),
        place=np.empty(count, np.int16),
        score=np.empty(len(given("score"))),
    )
    seats, teams = (np.empty(limits.PLAYERS_PER_MATCH, kind) for kind in (sides.SEATED_ROW, sides.SIDE))
    return settled, sides.settle(rows, bounds, seats, teams, settled)


def _note_faults(faults: np.ndarray, lines: np.ndarray, layout: Layout, state: ParseState) -> None:
    state.faults.add(lines[faults == sides.WITH_ITS_MATCH], NO_COLUMN, SAME_MATCH)
    for code, name, fault in (
        (sides.TWICE, "player", LISTED_TWICE),
        (sides.ONE_SIDE, "match_id", Fault("has one side only.")),
        (sides.UNPLACED, next(name for name in OUTCOMES if name in layout.columns), _UNPLACED),
        (sides.TEAMMATES + sides.RANK, "rank", _TEAMMATES),
        (sides.TEAMMATES + sides.RESULT, "result", _TEAMMATES),
    ):
        if name in layout.columns:
            state.faults.add(lines[faults == code], layout.columns[name][0], fault)


def _refusal(
    verdict: np.void, match_id: object, line: int, first_line: int, source: Source, layout: Layout
) -> DataError:
    if verdict["fate"] == sides.DISAGREES:
        rivals = ((OUTCOMES[verdict[role]],) for role in ("decider", "rival"))
        return disagreement(source, layout.columns, line, *rivals)
    where = f"{source.label}, {source.unit} {line}: match {quoted(match_id)}"
    if verdict["fate"] == sides.CROWDED:
        return DataError(
            f"{where} has more players than the limit of {limits.PLAYERS_PER_MATCH:,}. "
            "Is match_id the right column?"
        )
    return DataError(
        f"{where} has another {_DIFFERENCES[verdict['fate']]} than on {source.unit} {first_line}.\n"
        f"The rows of one match must agree. {COMPOUND_ID_ADVICE}"
    )
