"""Why a winner's rating fell, or a loser's rose."""

from collections.abc import Mapping
from typing import Any

from laddermill.rating.plugins import PLUGINS
from laddermill.rating.state import DRIFT, MARGIN, OWN_FIGURE, PERFORMANCE, PRACTICE, PULL
from laddermill.replay.schedule import Era

# The words for each part of a change, where it lowered a rating and where it raised it.
_PARTS = {
    MARGIN: ("the margin was worse than expected", "the margin was better than expected"),
    PERFORMANCE: ("they performed below their rating", "they performed above their rating"),
    OWN_FIGURE: ("their own stat was worse than expected", "their own stat was better than expected"),
    PULL: ("a newcomer is pulled down toward the opponents", "a newcomer is pulled up toward the opponents"),
    PRACTICE: ("each game costs points under rating.growth", "each game adds points for practice"),
    DRIFT: ("the steady scale took off the pool's drift", "the steady scale made up for the pool's drift"),
}


def reasons_against_result(era: Era, row: Mapping[str, Any]) -> list[str]:
    """For a rated row of history in words: what moved the rating against a win or a loss, if anything did."""
    change = row["rating_after"] - row["rating_before"]
    if not ((row["score"] == 1 and change < 0) or (row["score"] == 0 and change > 0)):
        return []
    if era.settings.system in PLUGINS:
        return [f"the formula {era.settings.system} gives that"]
    if row["moved_by"]:
        return [words[change > 0] for part, words in _PARTS.items() if row["moved_by"] & part]
    # The other systems' changes have no parts. The first of these rules that applies decides the rating.
    system, limit = era.rules.system, "floor" if change > 0 else "ceiling"
    is_provisional = row["games_before"] < getattr(system, "provisional_games", 0)
    rules = {
        f"no rating stays beyond the {limit}": row["rating_after"] == getattr(system, limit, None),
        "a provisional rating is a mean of performances, which go by the opponents' ratings": is_provisional,
        "the formula as printed, under rating.as_printed, gives that": getattr(system, "as_printed", False),
        "all games of the rating period are weighed anew with this one": era.settings.rating.get("period"),
    }
    return [reason for reason, applies in rules.items() if applies][:1]
