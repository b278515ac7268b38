"""When to save every player's state, so that a later replay can start there."""

from laddermill.base.limits import Sizes
from laddermill.model.calendar import DAY, NEVER
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Checkpoint


def plan_checkpoints(
    view: LadderView, end: int, earlier: int, sizes: Sizes
) -> tuple[list[Checkpoint], dict[int, bool]]:
    """The checkpoints to keep, and the times of those to take, with whether each serves just the next night.

    `earlier` is the first time that the leaderboard looks back to, or else `end`.
    """
    version = view.reader.version
    head = min(end, version.segments[-1].extent.last_time if version.segments else NEVER + 1)
    behind = [own.time for own in version.checkpoints if earlier - DAY < own.time <= earlier]
    heads = {head, min(head, max(behind, default=earlier))} if earlier < end else {head}
    kept = [own for own in version.checkpoints if not own.is_head or own.time in heads]
    latest = max((checkpoint.time for checkpoint in kept if not checkpoint.is_head), default=NEVER)
    wanted, since = {}, 0
    for segment in view.reader.segments(latest, head):
        since += segment.extent.count
        if since >= sizes.checkpoint_matches_per_player * len(view.index) and segment.extent.last_time < head:
            wanted[segment.extent.last_time], since = False, 0
    return kept, dict.fromkeys(heads - {own.time for own in kept}, True) | wanted
