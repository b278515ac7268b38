"""What an update has to do, in plain Python and from the manual alone.

Places assert rows, the assertions give the wanted matches, and wanted less held is the list of changes.
nights_stops.py says which stops a night has.
Times are ISO text, so that they sort, and their first ten characters are the day.
"""

import copy
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Unsettled(Exception):
    """The rules can be read in two ways here. Such a night is not played, so no outcome is waved through."""


def agreed(*readings):
    if any(reading != readings[0] for reading in readings):
        raise Unsettled
    return readings[0]


class Row(NamedTuple):
    id: int | None
    void: bool = False
    time: str = ""
    pool: str = ""
    a: str = ""
    b: str = ""
    score_a: int | None = None
    score_b: int | None = None

    @property
    def day(self):
        return self.time[:10]

    @property
    def players(self):
        return frozenset((self.a, self.b))

    @property
    def meeting(self):
        return self.day, self.pool, self.players

    @property
    def is_match(self):
        return self.score_a is not None

    def renamed(self, names):
        return self._replace(a=names.get(self.a, self.a), b=names.get(self.b, self.b))

    def is_cut_from(self, whole):
        short, long = str(self.score_b), str(whole.score_b)
        return short != long and long.startswith(short) and self._replace(score_b=whole.score_b) == whole


class Copy(NamedTuple):
    rows: tuple[Row, ...]
    lacks_newline: bool = False


class Assertion(NamedTuple):
    """With ids: a version, a void, or an unplayed row that takes its match back."""

    place: str
    row: Row
    night: int
    line: int
    # The place went back to this version, or was read again.
    returns: bool = False
    lifts_void: bool = False
    # It had been replaced before it arrived.
    is_old: bool = False


@dataclass
class Place:
    # The copies whose rows it asserts, each with its night and its turn in that command.
    copies: list[tuple[tuple[int, int], Copy]] = field(default_factory=list)
    has_rolled_on: bool = False
    unplayed: set[int] = field(default_factory=set)

    @property
    def latest(self):
        return self.copies[-1][1] if self.copies else Copy(())

    def stretches(self):
        """Its copies, in groups within which the file has only grown."""
        groups = []
        for night, each in self.copies:
            if not groups or not begins_with(each.rows, groups[-1][-1][1].rows):
                groups.append([])
            groups[-1].append((night, each))
        return groups


@dataclass
class Model:
    has_ids: bool
    order_by_id: bool = True
    overlap: bool | None = None
    # The logs have a row for each player.
    is_long: bool = False
    mode: str | None = None
    closed: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    # Used with ids, in order of arrival. Without ids, the places' copies say it all.
    assertions: list[Assertion] = field(default_factory=list)
    replaced: set[Row] = field(default_factory=set)
    held: list[Row] = field(default_factory=list)
    # Without ids: a lost match and a gained one that are a single change.
    pairs: list[tuple[Row, Row]] = field(default_factory=list)
    # The closed matches that a mirrored file has given up all at once.
    archived: list[Row] = field(default_factory=list)
    accepted: set = field(default_factory=set)
    # Whether the manual fixes the order in which the held matches of one time have arrived.
    knows_ties: bool = True
    night: int = 0
    # What the last night came to. For each place that was fed, `gains` has the matches that were new to it.
    gains: dict[str, list[Row]] = field(default_factory=dict)
    changes: list[tuple[Row | None, Row | None]] = field(default_factory=list)
    has_taken_over: bool = False

    def renamed(self, copies, disk):
        """The model in which each renamed file has its history under its new name.

        `disk` has the rows of all the places that are still there.
        """
        new, was_at = copy.deepcopy(self), {}
        for name, each in copies.items():
            if found := self.predecessor(name, each.rows, disk):
                if found in was_at.values():
                    raise Unsettled
                was_at[name] = found
        for name, (old, stretch) in was_at.items():
            new.move(old, f"{name} (new)", self.places[old].copies if stretch is None else stretch)
        for name in was_at:
            if name in new.places:
                new.move(name, f"{name} (overwritten on night {self.night + 1})", new.places[name].copies)
                new.knows_ties &= self.mode != "mirror"
            new.move(f"{name} (new)", name, new.places[f"{name} (new)"].copies)
        return new

    def predecessor(self, name, rows, disk):
        """The vanished or overwritten place that these rows begin with, and its copies, or None for all."""
        if name in self.places and begins_with(rows, self.places[name].latest.rows):
            return None
        found = []
        for other, place in self.places.items():
            stretches = place.stretches()
            for stretch in stretches:
                had, is_latest = stretch[-1][1].rows, stretch is stretches[-1]
                if other == name or (is_latest and begins_with(disk.get(other, ()), had)):
                    continue
                # The file may be known by a copy that it had before it grew.
                agreed(False, any(each.rows == rows != had for _, each in stretch))
                # The rows that are no matches may count or not.
                matches = self.as_read(had)
                if agreed(begins_with(rows, had), begins_with(self.as_read(rows), matches or had)):
                    # A file is hardly new if it keeps some of its rows, nor gone if it lives on.
                    agreed(False, bool(set(rows) & set(self.latest(name).rows)))
                    kept = {row for _, each in less(place.copies, stretch) for row in each.rows}
                    agreed(False, self.overlap is False and bool(kept & set(had)))
                    agreed("select" in name, "select" in other)
                    agreed(False, stretch[-1][1].lacks_newline and not is_latest)
                    found.append((len(had), other, stretch if len(stretches) > 1 else None))
        longest = [each[1:] for each in found if each[0] == max(size for size, *_ in found)]
        return agreed(*longest) if longest else None

    def move(self, old, name, copies):
        place, nights = self.places[old], {night for (night, _), _ in copies}
        if copies == place.copies:
            self.places = {name if key == old else key: each for key, each in self.places.items()}
            nights = range(self.night + 1)
        else:
            self.places[name] = Place(list(copies), has_rolled_on=place.has_rolled_on)
            place.copies = less(place.copies, copies)
            self.knows_ties = False
        self.assertions = [
            a._replace(place=name) if a.place == old and a.night in nights else a for a in self.assertions
        ]

    def after(self, copies, vanished=(), reread=False, **settings):
        """The model after an update whose stops, if it has any, are accepted."""
        new = copy.deepcopy(self)
        vars(new).update(settings, night=self.night + 1, has_taken_over=False, gains={})
        if new.closed or new.aliases or (self.places and (new.mode == "mirror") != (self.mode == "mirror")):
            new.knows_ties = False
        for name, each in copies.items():
            new.gains[name] = new.take(name, each, vanished, reread)
        # Places that are fed together take one another's turns, in the order of the command.
        turns = iter(copies)
        order = [next(turns) if name in copies else name for name in new.places]
        new.places = {name: new.places[name] for name in order}
        new.apply(new.wanted_by_id() if new.has_ids else new.wanted_by_content())
        if not new.held:
            raise Unsettled
        return new

    @property
    def as_of(self):
        return max(self.closed, *(row.day for row in self.held))

    @property
    def goes_by_ids(self):
        return self.has_ids and self.order_by_id

    def in_order(self, rows):
        return sorted(self.known_as(rows), key=lambda row: (row.time, row.id if self.goes_by_ids else 0))

    def is_open(self, row):
        return row is None or row.day > self.closed

    def as_read(self, rows):
        return [row for row in rows if row.is_match]

    def known_as(self, rows):
        """The matches among the rows, under the names by which they are compared."""
        return [row.renamed(self.aliases) for row in rows if row.is_match]

    def merged(self, copies, owners=None):
        """The n-th such row of any copy is one match. If `owners` are given, only within each of them."""
        matches, most = [], Counter()
        for number, (_, each) in enumerate(copies):
            seen = Counter()
            for row in self.as_read(each.rows):
                key = row.renamed(self.aliases), owners[number] if owners else None
                seen[key] += 1
                if seen[key] > most[key]:
                    most[key] += 1
                    matches.append(row)
        return matches

    def latest(self, name):
        return self.places.get(name, Place()).latest

    def asserted(self, name):
        return self.known_as(self.merged(self.places.get(name, Place()).copies))

    def lacking(self, before, now):
        """The matches of `before` that are no longer among the rows `now`."""
        if not self.has_ids:
            return less(before, self.known_as(now))
        ids = {row.id for row in now}
        return list({row.id: row for row in before if row.id not in ids}.values())

    # What a place asserts

    def take(self, name, new, vanished, reread):
        """Note a copy, and return the matches that its place has not given before."""
        is_mirror = self.mode == "mirror"
        gone = [other for other in self.places if other in vanished and other != name]
        if name not in self.places and is_mirror:
            self.take_over(name, new, gone)
        place = self.places.setdefault(name, Place())
        gained = less(self.known_as(new.rows), self.asserted(name))
        previous = place.latest.rows
        grown = self.retract_a_grown_line(place, new)
        if reread and less(place.latest.rows, new.rows):
            raise Unsettled
        lost = self.lacking(self.known_as(place.latest.rows), new.rows)
        if not is_mirror and any(self.mode or not self.is_open(row) for row in lost):
            place.has_rolled_on = True
        if is_mirror:
            self.forget_overwritten(f"{name} (overwritten on night {self.night})", gone)
            self.forget_keepers(name, new, gone)
            self.pair_edits(name, new, gained)
            place.copies = []
        if self.has_ids:
            self.note_assertions(name, new.rows, previous, reread)
        place.copies.append(((self.night, len(self.gains)), new))
        place.unplayed |= {row.id for row in new.rows if is_unplayed(row)}
        return gained if is_mirror else less(gained, grown)

    def forget_place(self, name):
        self.places.pop(name, None)
        self.assertions = [a for a in self.assertions if a.place != name]

    def forget_overwritten(self, name, gone):
        if name in self.places:
            kept = {row.id or row for other in gone if other != name for row in self.asserted(other)}
            agreed(False, any((row.id or row) in kept for row in self.asserted(name)))
            # Its closed matches may count as archived or as refused.
            agreed(True, all(map(self.is_open, self.asserted(name))))
            self.forget_place(name)

    def take_over(self, name, new, gone):
        """A new mirrored file that has only some of the matches of a vanished one."""

        def shared(other):
            return less(self.asserted(other), self.lacking(self.asserted(other), self.as_read(new.rows)))

        olds = [other for other in gone if shared(other)]
        if not olds:
            return
        old = agreed(*olds)
        if not any(self.is_open(row) and row in self.known_as(new.rows) for row in shared(old)):
            raise Unsettled
        # Its unplayed rows may be as old as those of the vanished file, or new.
        agreed(False, any(row.id in self.places[old].unplayed for row in filter(is_unplayed, new.rows)))
        self.has_taken_over = True
        self.move(old, name, self.places[old].copies)
        gone.remove(old)

    def forget_keepers(self, name, new, gone):
        """The vanished places that would keep alive what this mirrored file has dropped."""
        had = self.asserted(name)
        lost = {row.id for row in self.lacking(had, new.rows) if self.is_open(row)}
        edited = {row for row in less(had, self.known_as(new.rows)) if self.is_open(row)}
        for other in gone:
            kept = self.asserted(other)
            outlives = bool(edited & set(less(kept, self.known_as(new.rows))))
            if self.has_ids:
                # A new version beats that of the vanished place, which may be forgotten or not.
                outlives = bool(lost & {row.id for row in kept}) or agreed(outlives, False)
            if outlives:
                agreed(other.startswith("select"), False)
                self.has_taken_over = True
                self.forget_place(other)

    def pair_edits(self, name, new, gained):
        had = self.asserted(name)
        lost, closed = self.lacking(had, new.rows), [row for row in had if not self.is_open(row)]
        if len(closed) >= 2 and all(map(self.is_open, self.known_as(new.rows))):
            self.archived += closed
            return
        if self.has_ids or (len(closed) >= 2 and not less(closed, lost)):
            return
        for players in {row.players for row in lost}:
            olds, news = ([row for row in rows if row.players == players] for rows in (lost, gained))
            is_pending = any(pair[1] in olds for pair in self.pairs)
            if news and (is_pending or not all(map(self.is_open, olds + news))):
                agreed(*(row.pool for row in olds + news))
                for old, row in zip(olds, news, strict=False):
                    self.pair(agreed(old, *olds), agreed(row, *news))

    def retract_a_grown_line(self, place, new):
        old = place.latest
        if self.has_ids or not old.lacks_newline or begins_with(new.rows, old.rows):
            return []
        short, at = old.rows[-1], len(old.rows) - 1
        if not any(short.is_cut_from(row) for row in less(new.rows, old.rows)):
            return []
        if new.rows[:at] != old.rows[:at] or not short.is_cut_from(new.rows[at]):
            raise Unsettled
        place.copies = [(night, Copy(old.rows[:at]) if each == old else each) for night, each in place.copies]
        self.pair(*self.known_as([short, new.rows[at]]))
        self.knows_ties = False
        return self.known_as([new.rows[at]])

    def note_assertions(self, name, rows, previous, reread):
        is_mirror, earlier, added = self.mode == "mirror", self.assertions, []
        for line, row in enumerate(rows):
            of_id = [a for a in earlier if a.row.id == row.id]
            standing = self.standing(of_id)
            had = [old for old in previous if old.id == row.id]
            is_edit = any(old not in rows for old in had) and Row(row.id, True) not in rows
            new = Assertion(name, row, self.night, line)
            if row.void:
                # Is a void that was once taken back an old version, or does it strike again?
                agreed(False, row in previous and bool(standing))
            elif not row.is_match:
                if not self.takes_back(name, row, rows, had, of_id):
                    continue
            else:
                # A result in place of an unplayed row is an edit only if the file has had that result.
                is_back = any(a.place == name and a.row == row for a in of_id)
                if is_edit and not self.as_read(had) and row in self.replaced and not is_back:
                    agreed(True, any(a.place == name for a in of_id) or row == standing)
                if not is_mirror and any(old.is_cut_from(row) for old in had):
                    # A line that is whole again may be an edit, or as old as it was before the cut.
                    before = [a for a in of_id if not a.row.is_cut_from(row)]
                    agreed(True, self.standing(before) == row or row not in [a.row for a in before])
                lifts_void = not is_mirror and (reread or (is_edit and any(old.void for old in had)))
                lifts_void &= Row(row.id, True) not in rows
                if is_edit and not lifts_void and not is_mirror and any(a.row.void for a in of_id):
                    agreed(False, not standing and row in [a.row for a in of_id])
                returns = is_edit or (reread and not is_mirror)
                is_old = row in self.replaced and row != standing
                new = new._replace(returns=returns, lifts_void=lifts_void, is_old=is_old)
            if row not in previous or new.returns:
                added.append(new)
        if is_mirror:
            # What the place has kept stays as old as it is.
            lines = {row: line for line, row in enumerate(rows) if row in previous}
            unplayed = {row.id for row in rows if is_unplayed(row)}
            self.assertions = [
                a._replace(line=lines.get(a.row, a.line)) if a.place == name else a
                for a in earlier
                if a.place != name or a.row in lines or (is_unplayed(a.row) and a.row.id in unplayed)
            ]
        self.assertions = self.assertions + added
        for key in {a.row.id for a in added}:
            was, now = (
                self.standing([a for a in each if a.row.id == key]) for each in (earlier, self.assertions)
            )
            if was and was != now:
                self.replaced.add(was)
        if is_mirror and reread:
            wanted = self.wanted_by_id()
            agreed(True, *(row in wanted for row in self.as_read(rows)))

    def takes_back(self, name, row, rows, had, of_id):
        """Whether an unplayed row removes its match."""
        versions = [a for a in of_id if a.row.is_match]
        if not versions or any(map(is_unplayed, had)):
            return False
        if any(a.place == name for a in versions):
            return True
        if row.id in self.places[name].unplayed:
            return False
        # A copy of a file that was fed before may be an old export.
        agreed(False, any(each.rows == rows for place in self.places.values() for _, each in place.copies))

        def is_followed(match):
            is_tie = any(other.time == match.time for other in self.as_read(rows))
            if any(other.time > match.time for other in self.as_read(rows)):
                return True
            agreed(False, is_tie and not self.order_by_id)
            return any((other.time, other.id) > (match.time, match.id) for other in self.as_read(rows))

        standing = self.standing(of_id)
        return agreed(*map(is_followed, [standing] if standing else [a.row for a in versions]))

    # The wanted matches

    def wanted_by_content(self):
        found = [(each, name) for name, place in self.places.items() for each in place.copies]
        if self.mode != "mirror":
            found.sort(key=lambda pair: pair[0][0])
        copies, owners = zip(*found, strict=True)
        return self.merged(copies, owners if self.overlap is False else None)

    def wanted_by_id(self):
        by_id = {}
        for assertion in self.assertions:
            by_id.setdefault(assertion.row.id, []).append(assertion)
        found = [(self.standing(own), own) for own in by_id.values()]
        return [row for _, row in sorted((self.position(row, own), row) for row, own in found if row)]

    def standing(self, assertions):
        """One id's wanted version, or None. The last to arrive wins, unless it was replaced before."""
        live, is_void, seen = None, False, set()
        for a in assertions:
            if a.row.void:
                live, is_void = None, True
            elif a.lifts_void:
                live, is_void = a.row, False
            elif is_void:
                pass
            elif not a.row.is_match:
                live = None
            elif a.returns or not seen or not (a.is_old or a.row in seen):
                live = a.row
            seen.add(a.row)
        return live

    def position(self, row, assertions):
        """A match has the turn of its first version among those of its time."""
        self.knows_ties &= all(a.row.is_match and a.row.time == row.time for a in assertions)
        if self.mode == "mirror":
            return min((list(self.places).index(a.place), a.line) for a in assertions)
        return self.assertions.index(assertions[0])

    # The changes

    def pair(self, old, new):
        """A row that is edited again still stands for the match that it first replaced."""
        first = next((pair for pair in self.pairs if pair[1] == old), None)
        if first:
            self.pairs.remove(first)
        self.pairs.append((first[0] if first else old, new))

    def apply(self, wanted):
        if self.has_ids:
            old, new = ({row.id: row for row in rows} for rows in (self.held, wanted))
            changes = [(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]
        else:
            held, rows = self.known_as(self.held), self.known_as(wanted)
            lost, gained, changes = less(held, rows), less(rows, held), []
            for old, new in self.pairs:
                if old in lost and new in gained:
                    lost.remove(old), gained.remove(new), changes.append((old, new))
            self.pairs = [pair for pair in changes if not all(map(self.is_open, pair))]
            changes += [(row, None) for row in lost] + [(None, row) for row in gained]
        self.changes = [change for change in changes if all(map(self.is_open, change))]
        matches, held = list(wanted), list(self.held)
        for old, new in less(changes, self.changes):
            if new:
                self.pick(matches, new)
            if old:
                matches.append(self.pick(held, old))
        self.held = matches

    def pick(self, rows, row):
        return rows.pop(self.known_as(rows).index(row.renamed(self.aliases)))


def less(rows, others):
    return list((Counter(rows) - Counter(others)).elements())


def begins_with(rows, start):
    return tuple(rows[: len(start)]) == tuple(start)


def is_unplayed(row):
    return not row.is_match and not row.void


def in_folder_order(name):
    return [
        [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", each)]
        for each in name.split("/")
    ]
