"""Stops of the kind `rename`: a mirrored place is gone, and another has some of its matches."""

from collections.abc import Iterator

from laddermill.ledger.engine import Plan
from laddermill.stops.gate import Stop


def rename_stops(plan: Plan) -> Iterator[Stop]:
    for gone, successor in plan.said.taken_over:
        what = f"{gone.path} is gone"
        if gone.dataset:
            what = f"{gone.dataset} is not fed"
        elif gone.path == successor:
            query = gone.place.partition("\n")[2]
            what = f"The query {query!r} is not fed"
        yield Stop(
            "rename",
            f"{what}, and {successor} has or had some of its matches.",
            "If both should count, put the first back, and feed both.",
            accept_if="the ladder should follow the one that is fed, and forget the other",
        )
