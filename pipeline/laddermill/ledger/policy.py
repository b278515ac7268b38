"""What `log.mode` means: which rows each origin asserts once its new copy is taken.

| Mode | An origin asserts |
|---|---|
| none, `additions` | all that it ever gave |
| `mirror` | its latest copy |
| `dataset` | the latest copies of the files that it holds now |

Other modules ask the questions at the top of this file, and do not read the mode.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from msgspec import structs

from laddermill.base.arrays import among, is_in, one_array, sorted_distinct, to_numpy
from laddermill.base.hashing import id_keys
from laddermill.io.locations import origin_path
from laddermill.ledger import alignment, renames
from laddermill.ledger.files import Copy, FedFile
from laddermill.ledger.rows import NO_ROWS, Batches, FreshBatch, identity, joined, line_of
from laddermill.model.calendar import Calendar
from laddermill.model.matches import FORCED, Matches
from laddermill.model.settings import Log
from laddermill.store.catalog import COPY_STEP, LINE_BITS, VOID_ROWS, Input, sources_of


def follows_files(log: Log) -> bool:
    """Whether a row that leaves its file leaves the ladder."""
    return log.mode in ("mirror", "dataset")


def has_datasets(log: Log) -> bool:
    """Whether a folder, prefix or glob is one origin, so that a file which leaves it takes its rows along."""
    return log.mode == "dataset"


def expects_windows(log: Log) -> bool:
    """Whether the user has said that files lose old rows, as rolling exports do, and that those stay."""
    return log.mode == "additions"


def asks_about_lost_rows(log: Log) -> bool:
    """Whether the user has not said what becomes of a row that leaves its file."""
    return log.mode is None


@dataclass
class Assertions:
    """What the origins assert after this command, as changes to what is stored.

    New rows join `batches.fresh`. New voids follow the first `old_voids` rows of `voids`.
    """

    batches: Batches
    inputs: list[Input]
    voids: pa.Table
    old_voids: int
    # For each origin, the stored rows that it no longer asserts. A dataset's come a file at a time.
    withdrawals: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    withdrawn_voids: list[np.ndarray] = field(default_factory=list)
    # The new copies by their arrival bases, and those of them that were found to repeat a known id.
    copies: dict[int, Copy] = field(default_factory=dict)
    confirmed: set[int] = field(default_factory=set)
    # For each origin, those of its withdrawn rows that only get another position.
    moved: dict[str, list[np.ndarray]] = field(default_factory=lambda: defaultdict(list))
    # The withdrawn rows of the files that have given up all their closed days at once.
    archived: list[np.ndarray] = field(default_factory=list)
    # The mirrored origins that another has taken over from: each one's last record, and the other's name.
    taken_over: list[tuple[Input, str]] = field(default_factory=list)

    @functools.cached_property
    def withdrawn(self) -> dict[str, np.ndarray]:
        return {origin: joined(parts) for origin, parts in self.withdrawals.items()}

    @functools.cached_property
    def _withdrawn_identities(self) -> dict[str, np.ndarray]:
        return {origin: sorted_distinct(identity(rows)) for origin, rows in self.withdrawn.items()}

    @functools.cached_property
    def _bases(self) -> np.ndarray:
        return np.array([copy.arrival_base for copy in self.inputs], np.int64)

    def sources_of(self, arrivals: np.ndarray) -> np.ndarray:
        """For each arrival, an index of `inputs`, or -1."""
        return sources_of(self._bases, arrivals)

    def by_source(self, condition: Callable[[Input], bool], otherwise: bool = False) -> np.ndarray:
        """A mask to index with the `source` of rows. Its last value is for rows that are from no copy."""
        return np.array([*map(condition, self.inputs), otherwise])

    def had(self, source: int, identities: np.ndarray) -> np.ndarray:
        """Which of these identities are of rows that this source's origin has just withdrawn."""
        return among(identities, self._withdrawn_identities.get(self.inputs[source].owner, identities[:0]))

    def withdrawn_addresses(self) -> np.ndarray:
        return np.sort(np.concatenate([rows["address"] for rows in (NO_ROWS, *self.withdrawn.values())]))

    def where(self, row: np.void) -> str:
        """For a message: a new row's file and line, or the file that a stored row came from."""
        if row["source"] < 0:
            return "the ladder"
        record = self.inputs[row["source"]]
        if record.arrival_base in self.copies:
            return self.where_is(row["arrival"])
        return f"the ladder, from {record.path}"

    def where_is(self, arrival: int) -> str:
        record = self.inputs[self.sources_of(np.array(arrival))]
        copy = self.copies.get(record.arrival_base)
        return f"{record.path}, {copy.log.unit if copy else 'line'} {arrival - record.arrival_base}"

    def add(self, matches: Matches, base: int = 0) -> None:
        if matches:
            self.batches.fresh.append(FreshBatch.of(matches, self.batches.context.spool, base))

    def add_voids(self, ids: pa.Array, arrivals: np.ndarray, is_forced: bool = False) -> None:
        if len(ids):
            new = pa.table([*id_keys(ids), arrivals, ids, np.full(len(ids), is_forced)], schema=VOID_ROWS)
            self.voids = pa.concat_tables([self.voids, new])

    def take_whole(self, copy: Copy, base: int) -> None:
        self.batches.fresh += [replace(batch, arrival_base=base) for batch in copy.batches]


def assertions_after(
    batches: Batches,
    inputs: Sequence[Input],
    files: Sequence[FedFile],
    copies: Sequence[Copy],
    gone: Sequence[Input],
) -> Assertions:
    """`files` are the command's logs, `copies` those that were parsed, and `gone` what left a dataset."""
    reader = batches.context.reader
    voids = reader.table(reader.version.voids) or VOID_ROWS.empty_table()
    # A change of `log.corrections` applies to a file's earlier copies too.
    outdated = {(copy.record.origin, not copy.record.corrects) for copy in copies if copy.record.origin}
    inputs = [
        structs.replace(record, corrects=not record.corrects)
        if (record.origin, record.corrects) in outdated
        else record
        for record in inputs
    ]
    assertions = Assertions(batches, inputs, voids, len(voids))
    if follows_files(batches.context.log):
        _mirror(assertions, files, copies, gone)
    else:
        for copy in copies:
            _add(assertions, copy)
    return assertions


def _next_base(inputs: Sequence[Input]) -> int:
    return (inputs[-1].arrival_base if inputs else 0) + COPY_STEP


def _note(assertions: Assertions, copy: Copy, record: Input, is_forced: bool = False) -> None:
    """Add a new copy's record and its voids."""
    assertions.inputs.append(record)
    assertions.copies[record.arrival_base] = replace(copy, record=record)
    assertions.add_voids(
        copy.void_ids(), to_numpy(one_array(copy.log.strikes["line"])) + record.arrival_base, is_forced
    )


# Without a mirror, an origin asserts all that it ever gave.


def _add(assertions: Assertions, copy: Copy) -> None:
    fed, context, base = copy.fed, assertions.batches.context, _next_base(assertions.inputs)
    # The copies whose lines this one still begins with.
    start = max((n for n, earlier in enumerate(fed.earlier) if not earlier.has_grown), default=0)
    grown = fed.earlier[start:] if fed.keeps_its_bytes else ()
    if grown and "played_at" not in copy.log.layout.columns and not fed.is_reread:
        copy = alignment.with_stored_dates(assertions.batches, copy, grown)
    record = structs.replace(copy.record, arrival_base=base)
    # The lines that are stored as they are, and the stored rows that other lines of this copy replace.
    is_same, misread, lines = np.zeros(record.last_line + 1, bool), NO_ROWS, np.zeros(0, np.int64)
    if copy.as_read_before:
        misread, lines = alignment.misread(assertions.batches, copy, copy.as_read_before)
    elif grown:
        # The same bytes give another match once a line has grown, or a time zone's rules have changed.
        is_same, misread = alignment.by_line(assertions.batches, copy, grown)
        lines = line_of(misread["arrival"])
    if fed.earlier and not fed.keeps_its_bytes and record.has_matches:
        if fed.earlier[-1].ends_in_mid_line and not len(misread):
            misread, lines = alignment.regrown(assertions.batches, copy)
        record = structs.replace(record, is_rotation=_is_rotation(record, fed.earlier, context.calendar))
    if len(misread):
        _read_again(assertions, copy, misread, lines)

    is_forced = fed.is_reread and record.has_ids and bool(assertions.batches.stored)
    if is_forced:
        for matches in copy.matches():
            assertions.add(replace(matches, flags=matches.flags | np.uint8(FORCED)), base)
    elif is_same.any():
        assertions.confirmed.add(base)
        _add_new_lines(assertions, copy, is_same, base)
    else:
        assertions.take_whole(copy, base)
    _note(assertions, copy, record, is_forced)


def _is_rotation(record: Input, earlier: Sequence[Input], calendar: Calendar) -> bool:
    """Whether all of a copy's matches are later than those of its origin's last copy that had any."""
    last = next((each.last_time for each in reversed(earlier) if each.has_matches), None)
    return last is None or bool(record.first_time > calendar.covered_until(np.array([last]))[0])


def _add_new_lines(assertions: Assertions, copy: Copy, is_same: np.ndarray, base: int) -> None:
    """Add the new lines, with the old ones that share an id or, without ids, a time with one of them."""

    def id_or_time(matches: Matches) -> np.ndarray:
        return matches.time if matches.ids is None else id_keys(matches.ids)[1]

    new = [id_or_time(matches.filter(~is_same[matches.arrival])) for matches in copy.matches()]
    touched = sorted_distinct(np.concatenate(new))
    if len(touched):
        for matches in copy.matches():
            assertions.add(matches.filter(among(id_or_time(matches), touched)), base)


def _read_again(assertions: Assertions, copy: Copy, misread: np.ndarray, lines: np.ndarray) -> None:
    """Replace the `misread` rows by these lines, under their old arrivals so that later corrections hold."""
    assertions.withdrawals[copy.record.owner].append(misread)
    for matches in copy.matches():
        order = np.argsort(matches.arrival)
        is_here = among(lines, matches.arrival[order])
        again = matches.take(order[np.searchsorted(matches.arrival[order], lines[is_here])])
        flags = again.flags | misread["is_forced"][is_here] * np.uint8(FORCED)
        assertions.add(replace(again, arrival=misread["arrival"][is_here], flags=flags))
    new = copy.record
    for number, old in enumerate(assertions.inputs):
        if old.origin == new.origin:
            first, last = min(old.first_time, new.first_time), max(old.last_time, new.last_time)
            assertions.inputs[number] = structs.replace(old, first_time=first, last_time=last)


# Under a mirror, an origin asserts its latest copy. A dataset asserts those of the files that it holds now.


def _mirror(
    assertions: Assertions, files: Sequence[FedFile], copies: Sequence[Copy], gone: Sequence[Input]
) -> None:
    if not copies and not any(fed.dataset for fed in files):
        return
    old = assertions.inputs
    left = _departures(assertions, files, copies, gone)
    bases = {record.arrival_base for records in left.values() for record in records}
    assertions.inputs = [record for record in old if record.arrival_base not in bases]
    fresh = {copy.record.origin or str(number): copy for number, copy in enumerate(copies)}
    successors = {}
    for record, origin in renames.successors_of_vanished(assertions.batches, assertions.inputs, files, fresh):
        successors[record.origin] = origin
        assertions.taken_over.append((record, fresh[origin].record.path))
    # By origin for those with a new copy, and by base for the others.
    earlier: dict[str | int, list[Input]] = {}
    for record in assertions.inputs:
        origin = successors.get(record.origin, record.origin)
        # An origin that is not fed keeps each of its copies where it is.
        earlier.setdefault(origin if origin in fresh else record.arrival_base, []).append(record)
    order = _order_of_copies(files, fresh, earlier)

    assertions.inputs, highest = [], _next_base(old) - COPY_STEP
    moved_ahead = _moved_ahead([earlier[key][0].arrival_base for key in order if key in earlier])
    for key in order:
        records, previous = earlier.get(key, []), _next_base(assertions.inputs) - COPY_STEP
        # Bases are far apart, so that a new file fits between two others and they keep theirs.
        base = previous + (COPY_STEP if previous >= highest else 1 << LINE_BITS)
        if records and records[0].arrival_base > previous and records[0].arrival_base not in moved_ahead:
            base = records[0].arrival_base
        if isinstance(key, str):
            _replace(assertions, fresh[key], records, base)
        elif base == records[0].arrival_base:
            assertions.inputs.append(records[0])
        else:
            _move(assertions, records[0], base)
    for owner, records in left.items():
        _withdraw_voids(assertions, records)
        assertions.withdrawals[owner].append(rows := assertions.batches.rows_of(records))
        assertions.archived.append(_archived(assertions, rows))


def _order_of_copies(
    files: Sequence[FedFile], fresh: dict[str, Copy], earlier: dict[str | int, list[Input]]
) -> list[str | int]:
    """The command's logs take its order, as in a run, in the positions that they hold between them."""
    keys = (
        fed.file.origin if fed.file.origin in fresh or not fed.earlier else fed.earlier[-1].arrival_base
        for fed in files
    )
    named = dict.fromkeys([*(key for key in keys if key in fresh or key in earlier), *fresh])
    in_turn = iter(named)
    return [next(in_turn) if key in named else key for key in dict.fromkeys([*earlier, *named])]


def _archived(assertions: Assertions, rows: np.ndarray) -> np.ndarray:
    """The closed rows of each deleted file or sheet that was not written anew under another name."""
    is_closed = rows["time"] <= assertions.batches.context.closed_until
    if not is_closed.any():
        return rows[:0]
    batches = assertions.batches
    fresh = joined(map(batches.rows, range(len(batches.stored), len(batches))))
    file, is_back = rows["arrival"] >> LINE_BITS, is_in(identity(rows), identity(fresh))
    return rows.compress(is_closed & ~is_in(file, file[is_closed & is_back]))


def _moved_ahead(in_new_order: list[int]) -> set[int]:
    """The bases that have jumped ahead of others, if it is less work to move them than those others."""
    bases = np.array(in_new_order, np.int64)
    is_ahead = bases > np.minimum.accumulate(bases[::-1])[::-1]
    is_behind = bases < np.maximum.accumulate(bases)
    return set(bases[is_ahead].tolist()) if is_ahead.sum() < is_behind.sum() else set()


def _departures(
    assertions: Assertions, files: Sequence[FedFile], copies: Sequence[Copy], gone: Sequence[Input]
) -> dict[str, list[Input]]:
    """By owner: the sheets that a workbook no longer has, and the files that a dataset no longer holds.

    The files of a dataset that another takes over from are among the latter.
    """
    fed, left = list(dict.fromkeys(file.dataset for file in files if file.dataset)), defaultdict(list)
    for record in gone:
        left[record.dataset if record.dataset in fed else fed[0]].append(record)
    origins = {*(file.file.origin for file in files), *(record.origin for record in gone)}
    # With `log.sheet`, the other sheets are only not fed.
    log = assertions.batches.context.log
    sheets = (each.file for each in files if each.file.sheet and not log.under(each.file.source).sheet)
    workbooks = {origin_path(sheet.origin) for sheet in sheets} - {""}
    others = defaultdict(list)
    for record in assertions.inputs:
        if record.origin in origins:
            continue
        if origin_path(record.origin) in workbooks:
            left[record.owner].append(record)
        elif record.dataset and record.dataset not in fed:
            others[record.dataset].append(record)
    known = {record.dataset for record in assertions.inputs}
    new = [name for name in fed if name not in known]
    for records in others.values():
        if name := renames.successor_of_dataset(assertions.batches, records, new, copies):
            assertions.taken_over.append((records[-1], name))
            left[name] += records
    return left


def _withdraw_voids(assertions: Assertions, records: Sequence[Input]) -> np.ndarray:
    slots = to_numpy(one_array(assertions.voids["arrival"]))[: assertions.old_voids] >> LINE_BITS
    rows = np.flatnonzero(np.isin(slots, [record.arrival_base >> LINE_BITS for record in records]))
    assertions.withdrawn_voids.append(rows)
    return rows


def _replace(assertions: Assertions, copy: Copy, earlier: list[Input], base: int) -> None:
    """Assert a mirrored copy in place of the `earlier` ones. The rows that they share stay as stored."""
    if earlier:
        is_same, withdrawn = alignment.by_order(assertions.batches, copy, earlier, base)
        assertions.withdrawals[copy.record.owner].append(withdrawn)
        _withdraw_voids(assertions, earlier)
        if is_same.any():
            assertions.confirmed.add(base)
        for matches in copy.matches():
            assertions.add(matches.filter(~is_same[matches.arrival]), base)
        closed = assertions.batches.context.closed_until
        if copy.record.first_time > closed and len(rows := withdrawn[withdrawn["time"] <= closed]) > 1:
            assertions.archived.append(rows)
    else:
        assertions.take_whole(copy, base)
    _note(
        assertions, copy, structs.replace(copy.record, arrival_base=base, is_mirrored=True, has_grown=False)
    )


def _move(assertions: Assertions, record: Input, base: int) -> None:
    """Give another base to a copy that has not changed, but has another position among the others."""
    rows = assertions.batches.rows_of([record])
    assertions.withdrawals[record.owner].append(rows)
    assertions.moved[record.owner].append(rows)
    for _, matches, own in assertions.batches.of_copies([record]):
        assertions.add(replace(matches.take(own), arrival=line_of(matches.arrival[own])), base)
    voids = assertions.voids.take(_withdraw_voids(assertions, [record]))
    assertions.add_voids(one_array(voids["id"]), line_of(to_numpy(one_array(voids["arrival"]))) + base)
    assertions.inputs.append(structs.replace(record, arrival_base=base))
