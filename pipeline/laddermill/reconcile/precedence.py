"""In which order the versions of an id are judged. The one that is judged last wins.

That is the order of arrival. But a mirror's arrivals follow the order of its files, and not that of the
commands. So where a mirror has an id, the version that stands is judged after the other known ones, and new
ones after that.
"""

import numpy as np

from laddermill.reconcile.copies import FRESH, HELD, VOIDS, version_of
from laddermill.runtime.arrays import is_in

# A version in a file of corrections has its turn plus TURNS.
KNOWN, STANDING, REFUSED, NEW, TURNS = range(5)


def set_turns(rows: np.ndarray, sources: np.ndarray, waited: np.ndarray) -> None:
    """`rows` are all those of some ids, and `waited` has the changes that `closed` has refused."""
    is_mirrored = sources["is_mirrored"][rows["source"]] > 0
    rows["turn"] = NEW
    if is_mirrored.any():
        key, version, home = rows["key"], version_of(rows), rows["home"]
        is_match, is_held = home != VOIDS, home == HELD
        is_standing = np.where(rows["annuls"], ~is_in(key, key[is_held]), is_in(version, version[is_held]))
        # A refusal that notes no version is of a void, of a removal, or of an earlier format.
        is_unnoted = is_in(key, waited["key"]) & ~is_in(key, waited["key"][waited["content"] > 0])
        is_refused = is_in(version, version_of(waited)) | (is_unnoted & (rows["annuls"] | ~is_match))
        is_known = is_in(version, version[is_match & (home != FRESH)])
        # An edit counts even if it goes back to a version that another place still has.
        is_edit = ~rows["is_new"] & ~is_in(version, version[rows["is_withdrawn"]])
        is_new = np.where(is_match, (home == FRESH) & (~is_known | is_edit | ~is_mirrored), rows["is_new"])
        is_plain = ~is_in(key, key[is_mirrored & rows["is_asserted"]])
        rows["turn"] = np.select(
            [is_plain | is_new, is_refused, is_standing & ~is_unnoted], [NEW, REFUSED, STANDING], KNOWN
        )
        rows["is_new"] &= (rows["turn"] == NEW) | ~is_match
    rows["turn"][sources["corrects"][rows["source"]] > 0] += TURNS
