"""Which stops a night must have, in plain Python and from the manual alone."""

import itertools
import re
from collections import Counter

from jobs.nights_model import Unsettled, agreed, begins_with, is_unplayed, less

FEW = 5


def stops_between(old, new, is_folder):
    """The kinds of stop on the way from one model to the next. "mode" is the one that asks for `log.mode`."""
    night = Night(old, new)
    if new.has_taken_over:
        night.stops.add("rename")
    for name in new.gains:
        night.cut_line(name)
        if new.mode == "mirror":
            night.reordering(name)
        else:
            night.edits(name)
        if new.has_ids:
            night.replacements(name)
        elif new.overlap is None:
            night.overlaps(name)
    if new.has_ids and is_folder:
        night.rivals()
    night.parted_matches()
    night.losses()
    return night.stops


def changes_closed_figures(old, aliases):
    """Whether these aliases join or part two players who both have closed matches."""
    names = {*aliases, *old.aliases}
    given = [row for place in old.places.values() for _, each in place.copies for row in each.rows]
    held = [row for row in old.held if not old.is_open(row)]
    if any(not old.is_open(row) and row.players & names for row in given):
        # Which of two spellings of one match is held is not laid down.
        spellings = {row.renamed(aliases | old.aliases) for row in given if row.players & names}
        agreed(False, bool(spellings & set(given)))
        agreed(True, any(row.players & names for row in held))
    seats = {(row.pool, player) for row in held for player in row.players}
    pairs = (aliases | old.aliases).items()
    in_one_pool = any(
        (pool, player) in seats for pool, name in seats for alias, player in pairs if name == alias
    )
    return agreed(in_one_pool, any(set(pair) <= {name for _, name in seats} for pair in pairs))


class Night:
    def __init__(self, old, new):
        self.old, self.new, self.stops = old, new, set()
        self.known_as, self.is_open = new.known_as, new.is_open

    def stop(self, kind, subject):
        """How much of a later doubt about the same subject an acceptance covers is not laid down."""
        if any(key[:2] == (kind, subject) and key[2] < self.new.night for key in self.new.accepted):
            raise Unsettled
        self.stops.add(kind)
        self.new.accepted.add((kind, subject, self.new.night))

    def had(self, name):
        """What the place asserted before, under tonight's names."""
        return self.known_as(self.new.merged(self.old.places[name].copies)) if name in self.old.places else []

    def has(self, name):
        return self.known_as(self.new.latest(name).rows)

    # Inputs that shrink

    def cut_line(self, name):
        copy = self.new.latest(name)
        if not copy.lacks_newline or not copy.rows[-1].is_match:
            return
        last, held = self.has(name)[-1], self.known_as(self.old.held)
        # A cut line whose whole form is not held yet, but comes in the same command.
        others = [row for other in self.new.gains.keys() - {name} for row in self.has(other)]
        agreed(True, *(row in held for row in others if last.is_cut_from(row)))
        wholes = [row for row in self.known_as(self.old.latest(name).rows) + held if last.is_cut_from(row)]
        replaced = [row for other in self.old.places for row in self.had(other) if last.is_cut_from(row)]
        agreed(bool(wholes), bool(wholes + replaced))
        if last in self.new.gains[name] and self.is_open(last) and wholes:
            # A version that was replaced stays so, but accepting this stop says that the line is right.
            if wholes[0] in self.has(name) or last in held or last in self.known_as(self.old.replaced):
                raise Unsettled
            self.stop("loss" if wholes[0] in self.had(name) else "replacement", last.id or last)
        elif len(copy.rows) < len(self.old.latest(name).rows) and last not in held:
            raise Unsettled

    def edits(self, name):
        """Outside `mirror`: has the place lost a match, or given its old ones in another form?"""
        new, before, rows = self.new, self.old.latest(name), self.new.latest(name).rows
        previous, now, gained = self.known_as(before.rows), self.has(name), new.gains[name]
        if before.lacks_newline and any(before.rows[-1].is_cut_from(row) for row in rows):
            previous = previous[:-1]
        lost = [row for row in new.lacking(previous, rows) if self.is_open(row)]
        if new.mode is None and lost:
            if not now:
                raise Unsettled
            first = min(row.time for row in now)
            # A date with no time of day covers its whole day.
            readings = (
                all(first > row.time and not first.startswith(row.time) for row in had)
                for had in (previous, self.had(name))
            )
            if not agreed(*readings):
                self.stops.add("mode")
        if new.mode is None and not lost and new.places[name].has_rolled_on:
            # What it lost under `additions` may count, or may have been answered for.
            agreed(True, begins_with(rows, before.rows))
        if new.has_ids or not now or new.overlap or begins_with(now, previous):
            return

        def come_back(earlier):
            lost = [row for row in less(earlier, now) if self.is_open(row)]
            back = Counter(row.meeting for row in lost) & Counter(row.meeting for row in gained)
            if back.total() < 2:
                return False
            others = [day for day, *_ in Counter(row.meeting for row in lost) - back]
            spans = [row.day for row in now], [day for day, *_ in back]
            return agreed(*(not any(min(days) <= day <= max(days) for day in others) for days in spans))

        def rests_on_one(earlier):
            shared = common(earlier, now)
            if len(shared) != 1 or shared[0].time != shared[0].day or not self.is_open(shared[0]):
                return False
            # A row that is all of one copy is hardly an overlap.
            return agreed(True, bool(gained), len(previous) > 1)

        if agreed(come_back(previous), come_back(self.had(name))):
            agreed(new.overlap, None)
            self.stop("overlap", name)
        elif agreed(rests_on_one(previous), rests_on_one(self.had(name))):
            self.stop("overlap", common(previous, now)[0].day)

    def losses(self):
        old, new = self.old, self.new
        gone = self.known_as(was for was, now in new.changes if not now)
        come = self.known_as(now for was, now in new.changes if not was)
        gone = [row for row in gone if not any(a.row.void and a.row.id == row.id for a in new.assertions)]
        if any(not old.is_open(row) and row in self.known_as(new.archived) for row in gone):
            self.stops.add("loss")
            return
        if new.aliases != old.aliases:
            return  # These are read anew.
        gone, come = unpaired(gone, come, lambda row: (row.day, row.players))
        gone, come = unpaired(gone, come, lambda row: row.time)
        readings = [gone]
        if new.has_ids:
            # A match that came back as unplayed may count as struck out.
            unplayed = {row.id for name in new.gains for row in new.latest(name).rows if is_unplayed(row)}
            readings.append([row for row in gone if row.id not in unplayed])
        else:
            # A row with another date may count as corrected.
            readings.append(unpaired(gone, come, lambda row: row.players)[0])
        if "loss" not in self.stops and agreed(*(self.is_loss(lost, come) for lost in readings)):
            self.stops.add("loss")

    def is_loss(self, lost, come):
        old, new = self.old, self.new
        if not lost:
            return False
        if len(lost) > 1 and (new.closed < old.closed or new.has_taken_over):
            raise Unsettled
        if new.mode != "mirror":
            return len(lost) > FEW
        found = len(lost) > 1 and 2 * len(lost) > len(old.held)
        for name in old.places:
            had = new.lacking(self.had(name), ())
            own = (
                [row for row in lost if row.id in {each.id for each in had}]
                if new.has_ids
                else common(lost, had)
            )
            if found or not own or (name not in new.gains and name in new.places):
                continue
            if new.overlap is False:
                # A match of which another file has a twin may count as moved there.
                twins = {row for other in new.places.keys() - {name} for row in new.asserted(other)}
                agreed(False, len(own) > 1 and bool(twins & set(own)))
            if name not in new.places and min(row.time for row in had) < min(row.time for row in new.held):
                # Another file was moved over the oldest, which so leaves whole.
                agreed(True, max(row.time for row in own) <= min(row.time for row in new.held))
                continue
            if len(had) == 1 or (name not in new.places and len(own) == 1):
                raise Unsettled
            first = min((row.time for row in self.has(name)), default="")
            oldest = [row for row in own if row.time <= first]
            is_many = len(own) > FEW and (len(oldest) < len(own) or len(own) > 2 * len(come))
            sizes = len(had), len(old.latest(name).rows)
            found = agreed(*(len(own) > 1 and 2 * len(own) > size for size in sizes))
            if not found and is_many:
                # The oldest may be excused although others leave with them.
                on_its_day = [row for row in own if row.day <= first[:10]]
                found = agreed(True, len(own) - len(on_its_day) > FEW or len(on_its_day) > 2 * len(come))
        return found

    # Versions and their order

    def replacements(self, name):
        old, new = self.old, self.new
        held, wanted = (
            {row.id: row for row in self.known_as(rows)} for rows in (old.held, new.wanted_by_id())
        )
        rows, given = self.has(name), self.known_as(a.row for a in old.assertions)
        tonight = [row for each in new.gains.values() for row in each]
        for row in rows:
            was, winner = held.get(row.id), wanted.get(row.id)
            if row in new.gains[name] and row not in given:
                # A version that is itself overruled is in no change, but it may be another match.
                rivals = [each for each in [*tonight, winner] if each and each.id == row.id]
                if not was:
                    others = [each for each in given if each.id == row.id]
                    rivals += [each for each in others if winner or each.players != row.players]
                agreed(row.meeting, *(each.meeting for each in rivals))
            if not was or row != winner or was.meeting == row.meeting or not self.is_open(row):
                continue
            if not any(
                a.night == new.night and a.place == name and a.row.id == row.id for a in new.assertions
            ):
                continue
            is_own = new.mode == "mirror" and was in self.had(name)
            if new.mode == "mirror" and not is_own:
                agreed(False, row.id in [each.id for each in self.had(name)])
            if not was.players & row.players:
                stops = agreed(True, not is_own)
            elif not self.is_open(was) or is_own:
                stops = False
            else:
                others = [each for each in rows if each.id != row.id]
                stops = not agreed(
                    *(any(each in known for each in others) for known in (held.values(), given))
                )
            if not stops and self.is_open(was) and was.players != row.players:
                agreed(was.time, row.time)
            if stops:
                agreed(row in given, False)
                self.stop("replacement", row.id)

    def parted_matches(self):
        """Other players under the id and time of a long log's match may be the rest of that match."""
        old, new = self.old, self.new
        if not new.is_long:
            return
        fed = [(name, row) for name in new.gains for row in self.has(name)]
        known = [row for name in old.places for row in self.had(name)] + self.known_as(old.held)

        def is_rest(row, other):
            return (row.id, row.time) == (other.id, other.time) and not row.players & other.players

        # Files that are fed together may share a match.
        agreed(False, any(is_rest(row, other) for (_, row), (_, other) in itertools.combinations(fed, 2)))
        for name, row in fed:
            if row in new.gains[name] and any(is_rest(row, other) for other in known):
                agreed(True, any(is_rest(row, other) for other in self.known_as(old.held)))
                agreed(True, self.is_open(row) and row not in known)
                # In the match's own file, the rules for an edit fit as well.
                agreed(False, row.id in [each.id for each in self.had(name)])
                self.stops.add("parted")

    def rivals(self):
        """Two files of a folder that bring different new versions of one id must be a series."""
        old, new = self.old, self.new
        tonight = [a for a in new.assertions if a.night == new.night and not a.row.void]
        for one, other in itertools.combinations(tonight, 2):
            rows = [a.row.renamed(new.aliases) for a in (one, other)]
            if rows[0].id != rows[1].id or rows[0] == rows[1] or are_a_series(one.place, other.place):
                continue
            are_known = [a.is_old or a.row in [each.row for each in old.assertions] for a in (one, other)]
            if any(is_known and not a.returns for a, is_known in zip((one, other), are_known, strict=True)):
                continue
            if not all(map(self.is_open, rows)) or not all(row.is_match for row in rows) or any(are_known):
                raise Unsettled
            agreed(False, any(a.row.void and a.row.id == one.row.id for a in new.assertions))
            # The later version may no longer be new if a file between the two has brought it.
            between = tonight[tonight.index(one) : tonight.index(other)]
            agreed(False, other.row in [a.row for a in between])
            self.stop("replacement", one.row.id)

    def reordering(self, name):
        old, new = self.old, self.new
        if new.goes_by_ids:
            return
        now = self.has(name)
        flipped = agreed(*(flips(had, now) for had in (self.had(name), self.known_as(old.latest(name).rows))))
        flipped = {pair for pair in flipped if all(map(self.is_open, pair))}
        if not flipped:
            return
        elsewhere = {row.id or row for other in new.places.keys() - {name} for row in new.asserted(other)}
        if new.overlap is not False and any((row.id or row) in elsewhere for pair in flipped for row in pair):
            agreed(True, new.knows_ties)
            flipped &= flips(self.known_as(old.held), self.known_as(new.held))
        held = self.known_as(new.held)
        flipped = {pair for pair in flipped if all(row in held for row in pair)}
        if flipped:
            # Ratings stay if only equal results of the same players change places, and may if they tie.
            agreed(True, any(outcome(one) != outcome(other) for one, other in flipped))
            agreed(
                1, *(each.count(row) for pair in flipped for row in pair for each in (held, self.had(name)))
            )
            self.stops.add("replacement")

    # Files without ids

    def overlaps(self, name):
        new, gained = self.new, [row for row in self.new.gains[name] if self.is_open(row)]
        others = {other: new.asserted(other) for other in new.places.keys() - {name}}
        mine = new.asserted(name)
        shares = [common(mine, theirs) for theirs in others.values()]
        unknown = less(gained, self.known_as(self.old.held))
        for other, theirs in others.items():
            doubted = at_odds(mine, theirs, gained)
            agreed(bool(doubted), bool(at_odds(self.has(name), theirs, gained)))
            for day in doubted:
                # A mere copy of a third file brings no new doubt.
                agreed(False, any(rows == mine for third, rows in others.items() if third != other))
                self.stop("overlap", day)
            shared = common(mine, theirs)
            if len(shared) == 1 and shared[0] in gained and shared[0].time == shared[0].day:
                if not any(len(rows) > 1 and shared[0] in rows for rows in shares):
                    self.stop("overlap", shared[0].day)
            elif not doubted and agreed(
                *(
                    is_shifted(rows, theirs, news)
                    for rows in (mine, self.has(name))
                    for news in (gained, unknown)
                )
            ):
                agreed(True, all(map(self.is_open, mine + theirs)))
                self.stop("overlap", frozenset((name, other)))


def common(rows, others):
    return list((Counter(rows) & Counter(others)).elements())


def unpaired(olds, news, mark):
    """The rows of each that are left once those with equal marks are paired."""
    left, news = [], list(news)
    for old in olds:
        partners = [row for row in news if mark(row) == mark(old)]
        if partners:
            news.remove(partners[0])
        else:
            left.append(old)
    return left, news


def outcome(row):
    return row.players, row.a if row.score_a > row.score_b else row.b


def flips(before, after):
    """The pairs of one time, pool and player that are in another order than before."""

    def pairs(rows):
        counts = Counter()
        numbered = []
        for row in rows:
            counts[row] += 1
            numbered.append((row, counts[row]))
        return set(itertools.combinations(numbered, 2))

    turned = pairs(before) & {(other, one) for one, other in pairs(after)}
    return {
        (one, other)
        for (one, _), (other, _) in turned
        if (one.time, one.pool) == (other.time, other.pool) and one.players & other.players
    }


def are_a_series(name, other):
    first = next(pair for pair in zip(name.split("/"), other.split("/"), strict=False) if pair[0] != pair[1])
    return len({re.sub(r"\d+", "0", each) for each in first}) == 1


def may_be_at_once(row, other):
    return row.time.startswith(other.time) or other.time.startswith(row.time)


def at_odds(mine, theirs, gained):
    """The days with new rows on which two places have the same players, and are not as two exports."""
    days = {row.day for row in gained}
    meetings = {
        row.meeting
        for row, other in itertools.product(mine, theirs)
        if row.meeting == other.meeting and may_be_at_once(row, other) and row.day in days
    }
    only = itertools.product(less(mine, theirs), less(theirs, mine))
    odd = {row.day for row, other in only if may_be_at_once(row, other)}
    if not meetings or not odd:
        return set()
    in_time = (sorted(rows, key=lambda row: row.time) for rows in (mine, theirs))
    if agreed(follow_on(mine, theirs), follow_on(*in_time)):
        return set()
    # The two may disagree only on some other day, or share only players whose rows are not new.
    doubted = {meeting for meeting in meetings if meeting[0] in odd}
    agreed(bool(doubted & {row.meeting for row in gained}), True)
    return {day for day, *_ in doubted}


def follow_on(mine, theirs):
    """Whether the shared rows are the end of one and the start of the other."""
    shared = Counter(mine) & Counter(theirs)
    count = shared.total()
    return count > 0 and any(
        Counter(first[-count:]) == shared == Counter(second[:count])
        for first, second in ((mine, theirs), (theirs, mine))
    )


def is_shifted(mine, theirs, gained):
    """Whether three in a row, one of them new, repeat the others' players and results at other times."""

    def repeats(mine, theirs):
        found = set()
        for own, other in itertools.product(triples(mine), triples(theirs)):
            pairs = list(zip(own, other, strict=True))
            is_like = set(own) & set(gained) and all(a._replace(time=b.time) == b for a, b in pairs)
            if is_like and less(own, theirs) and less(other, mine):
                is_unshared = not common(own, theirs) and not common(other, mine)
                found.add(is_unshared and all(a.day == b.day and not may_be_at_once(a, b) for a, b in pairs))
        # Repeats on other days, or of which only a part has other times, may count or not.
        return True in found or agreed(False, bool(found))

    if all(row.time == row.day for row in mine) or all(row.time == row.day for row in theirs):
        return False
    in_time = (sorted(rows, key=lambda row: row.time) for rows in (mine, theirs))
    return agreed(repeats(mine, theirs), repeats(*in_time))


def triples(rows):
    return list(zip(rows, rows[1:], rows[2:], strict=False))
