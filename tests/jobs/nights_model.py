"""What an update has to do, in plain Python and from the manual alone.

Places assert rows, the assertions give the wanted matches, and wanted less held is the list of changes.
Times are ISO text, so that they sort, and their first ten characters are the day.
"""

import copy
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
    place: str
    row: Row
    night: int
    line: int
    # The place went back to this version, or was read again.
    returns: bool
    # The last night on which it was fed under `mirror`, or 0.
    mirrored: int


@dataclass
class Place:
    latest: Copy = field(default_factory=lambda: Copy(()))
    # The copies whose rows it asserts, each with its night.
    copies: list[tuple[int, Copy]] = field(default_factory=list)
    has_rolled_on: bool = False


@dataclass
class Model:
    has_ids: bool
    mode: str | None = None
    closed: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    # Used with ids. Without them, the places' copies say it all.
    assertions: list[Assertion] = field(default_factory=list)
    held: list[Row] = field(default_factory=list)
    # Without ids: a lost match and a gained one that are a single change.
    pairs: list[tuple[Row, Row]] = field(default_factory=list)
    accepted: set = field(default_factory=set)
    # Whether the manual fixes the order of the held matches that share a time.
    knows_ties: bool = True
    night: int = 0
    # What the last night came to. "mode" stands for the stop that asks for `log.mode`.
    stops: set[str] = field(default_factory=set)
    changes: list[tuple[Row | None, Row | None]] = field(default_factory=list)

    def after(self, copies, vanished=(), reread=False, **settings):
        """The model after an update whose `stops`, if it has any, are accepted."""
        new = copy.deepcopy(self)
        vars(new).update(settings, night=self.night + 1, stops=set())
        if new.closed or new.aliases or (self.places and (new.mode == "mirror") != (self.mode == "mirror")):
            new.knows_ties = False
        if new.aliases != self.aliases and new.changes_closed_players(self):
            new.stops = {"refused"}
            return new
        copies = {name: each for name, each in copies.items() if each.rows}
        for name, each in copies.items():
            # A cut line whose whole form is not held yet, but comes in the same command.
            others = [row for other in copies.keys() - {name} for row in copies[other].rows]
            wholes = [row for row in others if each.lacks_newline and each.rows[-1].is_cut_from(row)]
            agreed(True, *(row in self.held for row in wholes))
        gains = {name: new.take(name, each, vanished, reread) for name, each in copies.items()}
        # Places that are fed together take one another's turns, in the order of the command.
        turns = iter(copies)
        order = [next(turns) if name in copies else name for name in new.places]
        new.places = {name: new.places[name] for name in order}
        wanted = new.wanted_by_id() if new.has_ids else new.wanted_by_content()
        for name, gained in gains.items():
            if new.has_ids:
                new.doubt_replacements(name, gained, wanted, self, gains)
            else:
                new.doubt_overlaps(name, gained)
        new.apply(wanted)
        if not new.held:
            raise Unsettled
        return new

    @property
    def as_of(self):
        return max(self.closed, *(row.day for row in self.held))

    def is_open(self, row):
        return row is None or row.day > self.closed

    def known_as(self, rows):
        """The matches among the rows, under the names by which they are compared."""
        return [row.renamed(self.aliases) for row in rows if row.is_match]

    def merged(self, copies):
        """The n-th such row of any copy is one match."""
        matches, most = [], Counter()
        for _, each in copies:
            seen = Counter()
            for row in filter(lambda row: row.is_match, each.rows):
                key = row.renamed(self.aliases)
                seen[key] += 1
                if seen[key] > most[key]:
                    most[key] += 1
                    matches.append(row)
        return matches

    def asserted(self, name):
        return self.known_as(self.merged(self.places[name].copies))

    def lacking(self, before, now):
        """The matches of `before` that are no longer among the rows `now`."""
        if not self.has_ids:
            return less(before, self.known_as(now))
        ids = {row.id for row in now if row.is_match or row.void}
        return list({row.id: row for row in before if row.id not in ids}.values())

    def changes_closed_players(self, before):
        names = {*self.aliases, *before.aliases}
        given = [row for place in self.places.values() for _, each in place.copies for row in each.rows]
        held = [row for row in self.held if not self.is_open(row) and row.players & names]
        if any(not self.is_open(row) and row.players & names for row in given) and not held:
            raise Unsettled
        # Which of two spellings of one match is held is not laid down.
        twins = {row.renamed(self.aliases | before.aliases) for row in held} & set(given)
        if twins:
            raise Unsettled
        return bool(held)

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
        self.doubt_a_cut(name, new, gained)
        grown = self.retract_a_grown_line(place, new)
        if reread and less(place.latest.rows, new.rows):
            raise Unsettled
        if is_mirror:
            self.doubt_losses(name, new, gained, gone)
            place.copies = []
        else:
            self.doubt_edits(name, new, less(gained, grown))
        if self.has_ids:
            self.note_assertions(name, new.rows, previous, reread)
        place.copies.append((self.night, new))
        place.latest = new
        return gained

    def take_over(self, name, new, gone):
        def shared(other):
            return less(self.asserted(other), self.lacking(self.asserted(other), new.rows))

        olds = [other for other in gone if shared(other)]
        if not olds:
            return
        old = agreed(*olds)
        if not any(self.is_open(row) and row in self.known_as(new.rows) for row in shared(old)):
            raise Unsettled
        self.stops.add("rename")
        self.places = {name if key == old else key: place for key, place in self.places.items()}
        self.assertions = [a._replace(place=name) if a.place == old else a for a in self.assertions]
        gone.remove(old)

    def retract_a_grown_line(self, place, new):
        old = place.latest
        if self.has_ids or not old.lacks_newline or old.rows == new.rows[: len(old.rows)]:
            return []
        short, at = old.rows[-1], len(old.rows) - 1
        if not any(short.is_cut_from(row) for row in less(new.rows, old.rows)):
            return []
        if new.rows[:at] != old.rows[:at] or not short.is_cut_from(new.rows[at]):
            raise Unsettled
        place.latest = Copy(old.rows[:at])
        place.copies = [(night, place.latest if each == old else each) for night, each in place.copies]
        self.pair(*self.known_as([short, new.rows[at]]))
        self.knows_ties = False
        return self.known_as([new.rows[at]])

    def note_assertions(self, name, rows, previous, reread):
        mirrored = self.night if self.mode == "mirror" else 0
        rows = [row for row in rows if row.is_match or row.void]
        kept = {}
        if mirrored:
            kept = {a.row: a for a in self.assertions if a.place == name}
            self.assertions = [a for a in self.assertions if a.place != name]
        for line, row in enumerate(rows):
            if row in kept and row in previous:
                self.assertions.append(kept[row]._replace(mirrored=mirrored, line=line))
                continue
            had = [old for old in previous if old.id == row.id and (old.is_match or old.void)]
            returns = reread or (any(old not in rows for old in had) and Row(row.id, True) not in rows)
            if row.void and row in previous and any(held.id == row.id for held in self.held):
                # Is a void that was once taken back an old version, or does it strike again?
                agreed(self.resolve([a for a in self.assertions if a.row.id == row.id])[0], None)
            if row not in previous or returns or mirrored:
                if returns and not row.void and not mirrored:
                    returns = self.may_return(row, had, reread)
                self.assertions.append(Assertion(name, row, self.night, line, returns, mirrored))
        if mirrored and reread:
            wanted = self.wanted_by_id()
            agreed(True, *(row in wanted for row in rows if row.is_match))

    def may_return(self, row, had, reread):
        """An edit does not bring back a match that another place has struck out."""
        earlier = [a for a in self.assertions if a.row.id == row.id]
        if reread or not earlier or any(old.void for old in had) or self.resolve(earlier)[0]:
            return True
        if row in [a.row for a in earlier]:
            raise Unsettled
        return False

    # The wanted matches

    def wanted_by_content(self):
        copies = [each for place in self.places.values() for each in place.copies]
        return self.merged(copies if self.mode == "mirror" else sorted(copies, key=lambda each: each[0]))

    def wanted_by_id(self):
        by_id = {}
        for assertion in self.assertions:
            by_id.setdefault(assertion.row.id, []).append(assertion)
        found = sorted((arrival, row) for row, arrival in map(self.resolve, by_id.values()) if row)
        return [row for _, row in found]

    def resolve(self, assertions):
        """One id's wanted version, and its turn among matches of the same time."""
        turn = list(self.places).index
        in_time = sorted(assertions, key=lambda a: (a.night, turn(a.place), a.line))
        # Mirrored places count as in a `run`: in their own order, and with no memory of earlier copies.
        last = max((a.mirrored for a in assertions), default=0)
        early = [a for a in in_time if a.mirrored or a.night <= last]
        as_run = [a._replace(night=0, returns=False) if a.mirrored else a for a in early]
        as_run.sort(key=lambda a: turn(a.place))
        found = self.fold(as_run + [a for a in in_time if a not in early])
        if not all(a.mirrored for a in early):
            agreed(found[0], self.fold(in_time)[0])
        return found

    def fold(self, assertions):
        live, arrival, is_void, seen = None, None, False, set()
        struck_beside = {(a.place, a.night) for a in assertions if a.row.void}
        for a in assertions:
            if a.row.void:
                live, is_void = None, True
            elif (a.returns and (a.place, a.night) not in struck_beside) or not (is_void or a.row in seen):
                if not live or live.time != a.row.time:
                    arrival = a.night, list(self.places).index(a.place), a.line
                self.knows_ties &= not is_void
                live, is_void = a.row, False
            seen.add(a.row)
        return live, arrival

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

    # The stops

    def stop(self, kind, subject):
        """How much of a later doubt about the same subject an acceptance covers is not laid down."""
        if any(key[:2] == (kind, subject) and key[2] < self.night for key in self.accepted):
            raise Unsettled
        self.stops.add(kind)
        self.accepted.add((kind, subject, self.night))

    def doubt_a_cut(self, name, new, gained):
        if not new.lacks_newline or not new.rows[-1].is_match:
            return
        (last,) = self.known_as(new.rows[-1:])
        wholes = [row for row in self.known_as(self.held) if last.is_cut_from(row)]
        if last in gained and self.is_open(last) and wholes:
            is_own = self.mode == "mirror" and wholes[0] in self.asserted(name)
            if is_own or wholes[0] in self.known_as(new.rows) or last in self.known_as(self.held):
                raise Unsettled
            self.stop("replacement", last.id or last)

    def doubt_edits(self, name, new, gained):
        """Outside `mirror`: has the place lost a match, or given its old ones in another form?"""
        previous, now = self.known_as(self.places[name].latest.rows), self.known_as(new.rows)
        lost = [row for row in self.lacking(previous, new.rows) if self.is_open(row)]
        if self.mode is None and lost:
            if not now:
                raise Unsettled
            first = min(row.time for row in now)
            readings = (first > max(row.time for row in had) for had in (previous, self.asserted(name)))
            if not agreed(*readings):
                self.stops.add("mode")
        if self.mode is None and not lost and self.places[name].has_rolled_on:
            # What it lost under `additions` may count, or may have been answered for.
            raise Unsettled
        self.places[name].has_rolled_on |= bool(self.mode and lost)
        if self.has_ids or not now:
            return

        def come_back(earlier):
            lost = [row for row in less(earlier, now) if self.is_open(row)]
            back = Counter(row.meeting for row in lost) & Counter(row.meeting for row in gained)
            if back.total() < 2:
                return False
            others = [day for day, *_ in Counter(row.meeting for row in lost) - back]
            spans = [row.day for row in now], [day for day, *_ in back]
            return agreed(*(not any(min(days) <= day <= max(days) for day in others) for days in spans))

        if agreed(come_back(previous), come_back(self.asserted(name))):
            self.stop("overlap", name)

    def doubt_losses(self, name, new, gained, gone):
        """Under `mirror`: has the place lost too much, or something that a vanished place keeps alive?"""
        had = self.asserted(name)
        lost = self.lacking(had, new.rows)
        lost_open = [row for row in lost if self.is_open(row)]
        everything = self.lacking(had, ())
        if lost_open and (new.lacks_newline or len(everything) == 1):
            raise Unsettled
        wholes = len(everything), sum(map(self.is_open, everything))
        # Without ids, an edited row may count as lost or as still there.
        counts = len(lost_open), len(lost_open) - len(gained) * (not self.has_ids)
        if agreed(*(count >= 2 and 2 * count > whole for count in counts for whole in wholes)):
            if "rename" in self.stops:
                raise Unsettled
            self.stop("loss", name)
        edited = [row for row in less(had, self.known_as(new.rows)) if self.is_open(row)]
        for other in gone:
            kept = self.asserted(other)
            outlives = bool(set(edited) & set(less(kept, self.known_as(new.rows))))
            if self.has_ids:
                # An edited version is no lost match, but the vanished place may still overrule it.
                ids = {row.id for row in lost_open} & {row.id for row in kept}
                outlives = bool(ids) or agreed(outlives, False)
            if outlives:
                # If the place takes over the other's rows, it may be said to lose them too.
                both = self.lacking(had + less(kept, had), ())
                is_loss = 2 * len(self.lacking(both, new.rows)) > len(both)
                if other.startswith("select") or (is_loss and "loss" not in self.stops):
                    raise Unsettled
                self.stops.add("rename")
                del self.places[other]
                self.assertions = [a for a in self.assertions if a.place != other]
        closed = [row for row in had if not self.is_open(row)]
        if self.has_ids or (len(closed) >= 2 and not less(closed, lost)):
            return
        for players in {row.players for row in lost}:
            olds, news = ([row for row in rows if row.players == players] for rows in (lost, gained))
            is_pending = any(pair[1] in olds for pair in self.pairs)
            if news and (is_pending or not all(map(self.is_open, olds + news))):
                agreed(*(row.pool for row in olds + news))
                for old, row in zip(olds, news, strict=False):
                    self.pair(agreed(old, *olds), agreed(row, *news))

    def doubt_replacements(self, name, gained, wanted, before, gains):
        held, wanted = ({row.id: row for row in self.known_as(rows)} for rows in (before.held, wanted))
        rows = self.known_as(self.places[name].latest.rows)
        given = self.known_as(a.row for a in before.assertions)
        tonight = [row for each in gains.values() for row in each]
        for new in rows:
            old, winner = held.get(new.id), wanted.get(new.id)
            if new in gained and new not in given:
                # A version that is itself overruled tonight is in no change, but it may be another match.
                rivals = [row for row in [*tonight, winner] if row and row.id == new.id]
                agreed(new.meeting, *(row.meeting for row in rivals))
            if not old or new != winner or old.meeting == new.meeting or not self.is_open(new):
                continue
            if not any(
                a.night == self.night and a.place == name and a.row.id == new.id for a in self.assertions
            ):
                continue
            is_own = self.mode == "mirror" and name in before.places and old in before.asserted(name)
            if not old.players & new.players:
                stops = agreed(True, not is_own)
            elif not self.is_open(old) or is_own:
                stops = False
            else:
                others = [row for row in rows if row.id != new.id]
                stops = not agreed(*(any(row in known for row in others) for known in (held.values(), given)))
            if not stops and self.is_open(old) and old.players != new.players:
                agreed(old.time, new.time)
            if stops:
                agreed(new in given, False)
                self.stop("replacement", new.id)

    def doubt_overlaps(self, name, gained):
        def meetings(mine, theirs):
            if not mine or not theirs or not times_meet(mine, theirs):
                return set()
            new = {row.meeting for row in gained if self.is_open(row)}
            shared = {row.meeting for row in mine} & {row.meeting for row in theirs}
            shared = {meeting for meeting in shared if meeting[0] in {day for day, *_ in new}}
            if not shared:
                return set()
            days = {row.day for row in mine} & {row.day for row in theirs}
            odd = {day for day in days if not is_nested(mine, theirs, day)}
            doubted = {meeting for meeting in shared if meeting[0] in odd}
            if not odd:
                return set()
            in_time = (sorted(rows, key=lambda row: row.time) for rows in (mine, theirs))
            if agreed(follow_on(mine, theirs), follow_on(*in_time)):
                return set()
            # The two may disagree only on some other day, or share only players whose rows are not new.
            agreed(bool(doubted & new), True)
            return doubted

        for other in self.places.keys() - {name}:
            latest = (self.known_as(self.places[each].latest.rows) for each in (name, other))
            doubted = meetings(self.asserted(name), self.asserted(other))
            agreed(bool(doubted), bool(meetings(next(latest), self.asserted(other))))
            for meeting in doubted:
                self.stop("overlap", meeting[0])


def less(rows, others):
    return list((Counter(rows) - Counter(others)).elements())


def times_meet(mine, theirs):
    def span(rows):
        # A date with no time covers its whole day.
        return min(row.time for row in rows), max(
            row.time + " 24"[: 3 * (row.time == row.day)] for row in rows
        )

    (start, end), (other_start, other_end) = span(mine), span(theirs)
    return start <= other_end and other_start <= end


def is_nested(mine, theirs, day):
    mine, theirs = ([row for row in rows if row.day == day] for rows in (mine, theirs))
    return not less(mine, theirs) or not less(theirs, mine)


def follow_on(mine, theirs):
    """Whether the shared rows are the end of one and the start of the other."""
    shared = Counter(mine) & Counter(theirs)
    count = shared.total()
    return count > 0 and any(
        Counter(first[-count:]) == shared == Counter(second[:count])
        for first, second in ((mine, theirs), (theirs, mine))
    )
