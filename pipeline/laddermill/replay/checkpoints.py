"""When to save every player's state, so that a later replay can start there."""

from laddermill.limits import Sizes
from laddermill.model.calendar import NEVER
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Checkpoint


def plan_checkpoints(view: LadderView, end: int, sizes: Sizes) -> tuple[list[Checkpoint], dict[int, bool]]:
    """The checkpoints to keep, and the times of those to take, with whether each is the head."""
    version = view.reader.version
    head = min(end, version.segments[-1].extent.last_time if version.segments else NEVER + 1)
    kept = [
        checkpoint for checkpoint in version.checkpoints if not checkpoint.is_head or checkpoint.time == head
    ]
    latest = max((checkpoint.time for checkpoint in kept if not checkpoint.is_head), default=NEVER)
    wanted, since = {}, 0
    for segment in view.reader.segments(latest, head):
        since += segment.extent.count
        if since >= sizes.checkpoint_matches_per_player * len(view.index) and segment.extent.last_time < head:
            wanted[segment.extent.last_time], since = False, 0
    if all(checkpoint.time != head for checkpoint in kept):
        wanted[head] = True
    return kept, wanted
