"""Stops of the kind `rewind`: an update that would take a ladder back in time."""

import datetime as dt

from laddermill.stops.gate import Stop
from laddermill.store.catalog import Version


def rewind_stops(held: Version, as_of: dt.date, today: dt.date) -> list[Stop]:
    """A nightly job asks for today or yesterday, though a newer match may have moved the ladder past that."""
    if as_of >= held.as_of or as_of in (today, today - dt.timedelta(1)):
        return []
    cause = f"The ladder is as of {held.as_of}, and this would take it and its tables back to {as_of}."
    answer = "Leave --as-of out. To look at an earlier day, use laddermill leaderboard --as-of."
    return [Stop("rewind", cause, answer)]
