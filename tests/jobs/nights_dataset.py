"""What an update of a dataset has to do, and its stops, in plain Python and from the manual alone.

The ladder follows what the folder holds now. Of the past, only the order in which versions arrived counts.
"""

import copy
import itertools
from collections import Counter
from dataclasses import dataclass, field

from jobs.nights_model import Model, Place, Row, Unsettled, agreed, is_unplayed, less
from jobs.nights_stops import FEW, Night, are_a_series, common, flips, is_shifted, unpaired


@dataclass
class Dataset(Model):
    """Each of its `places` is a file, with its latest copy alone."""

    # For each row that the folder holds, the night on which it came, and its turn in that night.
    arrivals: dict[Row, tuple[int, int]] = field(default_factory=dict)
    # The rows that have left the folder.
    departed: set[Row] = field(default_factory=set)

    @property
    def rows(self):
        return [row for place in self.places.values() for row in place.latest.rows]

    def files_with(self, row):
        return [name for name in self.places if row in self.latest(name).rows]

    def after(self, copies, **settings):
        """`copies` is the whole folder in order, or empty if it is not fed."""
        new = copy.deepcopy(self)
        vars(new).update(settings, night=self.night + 1)
        new.gains = {name: less(new.known_as(each.rows), new.asserted(name)) for name, each in copies.items()}
        if copies:
            new.places = {name: Place([((new.night, 0), each)]) for name, each in copies.items()}
        new.arrivals = {row: self.arrivals.get(row, (new.night, turn)) for turn, row in enumerate(new.rows)}
        for row in filter(is_unplayed, new.rows):
            # An unplayed row is judged by its file, so it arrives again in each new one.
            if less(new.files_with(row), self.files_with(row)):
                new.arrivals[row] = new.night, 0
        new.departed |= self.arrivals.keys() - new.arrivals.keys()
        new.knows_ties = not new.closed
        if new.has_ids:
            ids = dict.fromkeys(row.id for row in new.rows)
            wanted = list(filter(None, map(new.version_of, ids)))
        else:
            wanted = new.as_read(new.rows)
            lost, gained = less(self.rows, wanted), less(wanted, self.rows)
            # That a lost and a gained match are one change is laid down for mirrored files only.
            for pair in itertools.product(new.known_as(lost), new.known_as(gained)):
                agreed(False, pair[0].players == pair[1].players and not all(map(new.is_open, pair)))
        new.apply(wanted)
        if not new.held:
            raise Unsettled
        return new

    def version_of(self, match_id):
        rows = [row for row in self.rows if row.id == match_id]
        versions = self.as_read(rows)
        self.knows_ties &= len(rows) == 1
        if not versions or any(row.void for row in rows):
            return None
        last = max(versions, key=self.arrivals.get)
        night = self.arrivals[last][0]
        # Only a fixture that was there before its result surely removes nothing.
        agreed(True, *(self.arrivals[row][0] < night for row in rows if is_unplayed(row)))
        if len(set(rows)) > 1:
            # A version that has come back may be an old export, or an edit.
            agreed(False, *(row in self.departed for row in rows))
        # Versions of one night may keep their turns when their files are renamed, or not.
        return agreed(last, [row for row in versions if self.arrivals[row][0] == night][-1])


def dataset_stops(old, new):
    night = DatasetNight(old, new)
    for name in new.gains:
        night.cut_line(name)
        # Whether a file of a dataset may be sorted anew is not laid down.
        agreed(False, not new.goes_by_ids and bool(flips(night.had(name), night.has(name))))
    if new.has_ids:
        night.new_versions()
        night.parted_matches()
    elif new.overlap is None:
        night.repeats()
    night.losses()
    return night.stops


class DatasetNight(Night):
    def new_versions(self):
        old, new = self.old, self.new
        held, wanted = {row.id: row for row in old.held}, new.as_read(old.rows)
        fresh = [row for row in new.as_read(new.rows) if row not in old.rows]
        for one, other in itertools.combinations(fresh, 2):
            if one.id == other.id and one != other:
                agreed(*(row.meeting for row in (one, other)))
                agreed(True, self.is_open(one) and new.version_of(one.id) is not None)
                if not are_a_series(new.files_with(one)[-1], new.files_with(other)[-1]):
                    self.stop("replacement", one.id)
        for row in fresh:
            earlier = [each for each in [*wanted, *old.departed] if each.id == row.id and each.is_match]
            was = held.get(row.id)
            if len({each.meeting for each in self.known_as([row, *earlier])}) == 1:
                continue
            agreed(True, was is not None and all(map(self.is_open, (was, row))))
            agreed(row, new.version_of(row.id))
            name = agreed(*new.files_with(row))
            is_edit = was in old.latest(name).rows
            # A file that gave an earlier version than the standing one may count as edited, or not.
            agreed(is_edit, row.id in [each.id for each in self.had(name)])
            others = [each for each in new.latest(name).rows if each.id != row.id]
            # A version in another file of the same dataset may count as an edit, once the old one is gone.
            agreed(True, is_edit or was in new.rows)
            was, row = self.known_as([was, row])
            if is_edit or was.meeting == row.meeting:
                continue
            has_known = agreed(*(any(each in known for each in others) for known in (old.held, wanted)))
            is_another = not was.players & row.players or (
                was.players != row.players and was.time != row.time
            )
            if is_another or not has_known:
                self.stop("replacement", row.id)

    def repeats(self):
        """Rows that are newly in several files may come of a compaction that is half done."""

        def repeated(model):
            files = [Counter(self.known_as(place.latest.rows)) for place in model.places.values()]
            every = sum(files, Counter())
            return Counter({row: count - max(each[row] for each in files) for row, count in every.items()})

        def is_doubted(rows):
            return len(rows) > 2 or any(row.time != row.day for row in rows)

        newly = repeated(self.new) - repeated(self.old)
        # Rematches that a split has only parted may count or not, and so may those of closed days.
        added = list((newly & Counter(less(*map(self.known_as, (self.new.rows, self.old.rows))))).elements())
        readings = list(newly.elements()), added, set(added), list(filter(self.is_open, added))
        if agreed(*map(is_doubted, readings)):
            self.stops.add("half done")
        for name, other in itertools.permutations(self.new.gains, 2):
            agreed(False, is_shifted(self.has(name), self.has(other), self.new.gains[name]))

    def losses(self):
        old, new = self.old, self.new
        voids = {row.id for row in new.rows if row.void}
        gone = self.known_as(was for was, now in new.changes if not now and was.id not in voids)
        come = self.known_as(now for was, now in new.changes if not was)
        if any(not old.is_open(row) for row in gone):
            # Reopening is a stop for the matches of a deleted file, but perhaps not for a deleted row.
            raise Unsettled
        if new.aliases != old.aliases:
            return
        lost, come = unpaired(gone, come, lambda row: (row.day, row.players))
        lost, come = unpaired(lost, come, lambda row: row.time)
        # A row with another date may count as corrected, and one that is now unplayed as struck out.
        unplayed = {row.id for row in new.rows if is_unplayed(row)}
        fewest = [row for row in unpaired(lost, come, lambda row: row.players)[0] if row.id not in unplayed]
        for name in new.gains:
            had = self.had(name)
            if not common(had, lost) or less(had, new.lacking(had, new.latest(name).rows)):
                continue
            # The file is still there, and has lost all its rows. But some may have moved to another file,
            # and a rotation may overwrite the oldest.
            is_oldest = max(row.time for row in had) <= min(row.time for row in new.held)
            agreed(False, bool(less(had, fewest)), is_oldest and bool(self.has(name)))
            agreed(False, len(had) == 1 and bool(self.has(name)))
            self.stops.add("loss")
        if "loss" not in self.stops and agreed(self.is_loss(lost, come), self.is_loss(fewest, come)):
            self.stops.add("loss")

    def is_loss(self, lost, come):
        old, new = self.old, self.new
        if agreed(*(2 * len(lost) > len(rows) for rows in (old.held, old.as_read(old.rows)))):
            return agreed(True, len(lost) > 1)
        if len(lost) <= FEW:
            return False
        first = min(row.time for row in new.as_read(new.rows))
        if max(row.time for row in lost) < first:
            deleted = [row for name in old.places.keys() - new.places.keys() for row in self.had(name)]
            return bool(less(lost, deleted)) and agreed(
                *(len(rows) > 2 * len(come) for rows in (lost, less(lost, deleted)))
            )
        # The oldest may be excused although others leave with them.
        return agreed(True, sum(row.day > first[:10] for row in lost) > FEW)
