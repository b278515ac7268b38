"""Stops of the kind `replacement`: it is unclear which version of a match counts, or in which order."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from laddermill.base.text import quoted
from laddermill.io.listing import LogFile
from laddermill.ledger.conflicts import ID_ADVICE
from laddermill.ledger.engine import Plan
from laddermill.rating.pace import MatchByMatch
from laddermill.stops.gate import EXAMPLES, Stop, examples
from laddermill.stops.loss import Comparison

_FEED_BOTH = (
    "If the match runs from one file into the other, give both files in one command. If it is another match, "
    "make match_id compound, and build the ladder from all its logs with laddermill run."
)
_NAME_THE_WINNER = (
    "Give the two files one by one, with the one that is right last. Or, to let a file of corrections win "
    "for good, add this to the settings, with that file's name:\n[[sources]]\nmatch = {}\ncorrections = true"
)


def replacement_stops(plan: Plan) -> Iterator[Stop]:
    """Stop where a new version of an id may not be a correction of the match that has it."""
    yield from _other_matches(plan)
    yield from _unordered_versions(plan)


def reordering_stops(versions: Comparison) -> Iterator[Stop]:
    """Stop if a mirrored file has changed the order of matches of one time, so that ratings would change."""
    # Within a rating period, the order of matches makes no difference.
    by_period = all(not isinstance(era.rules.pace, MatchByMatch) for era in versions.view.schedule.eras)
    if not versions.mirrored or versions.old.is_ordered_by_id != versions.new.is_ordered_by_id or by_period:
        return
    if len(rows := versions.difference.reordered):
        yield Stop(
            "replacement",
            f"{len(rows):,} matches have changed their order within one time, which would change ratings. "
            f"One is {versions.in_words(rows[0])}.",
            "Undo the sorting, since a day's matches are rated in the order of their rows. To sort freely, "
            'first number the rows in a column headed "order", or give them times of day or ids that rise.',
            accept_if="the new order is right, or the old one cannot be brought back",
        )


def _other_matches(plan: Plan) -> Iterator[Stop]:
    """Stop for a known id that returns as what looks like another match, or as the rest of its own."""
    rows, rivals = plan.conflicts.other_matches()
    inputs = plan.assertions.inputs
    # Halves of one match in two files of a long log. Whichever won, the other's players would be lost.
    is_half = rows["time"] == rivals["time"]
    for index in np.flatnonzero(is_half):
        one, other = inputs[rows["source"][index]], inputs[rivals["source"][index]]
        is_half[index] = (
            one.is_long
            and other.is_long
            and one.origin != other.origin
            and other.arrival_base not in plan.assertions.copies
        )
    if is_half.any():
        is_half[is_half] = plan.conflicts.shared_players(rows[is_half], rivals[is_half])[0] == 0
    for index in np.flatnonzero(is_half)[:EXAMPLES]:
        cause = (
            f"{plan.conflicts.naming(rows[[index]])} has other players than in "
            f"{plan.assertions.where(rivals[index])}, and may be the rest of that match."
        )
        yield Stop("replacement", cause, _FEED_BOTH, accept_if=None)
    rows, rivals = rows[~is_half], rivals[~is_half]
    subjects = [f"{key} {time} {players}" for key, time, players in rows[["key", "time", "players"]].tolist()]
    causes = (plan.conflicts.clash(rows[[index]], rivals[[index]]) for index in range(len(rows)))
    yield from examples("replacement", causes, ID_ADVICE, subjects, "it is a correction of that match")


def _unordered_versions(plan: Plan) -> Iterator[Stop]:
    """Stop for two new versions of an id in files or sheets whose names do not say which is the later."""
    rows, rivals = plan.conflicts.new_pairs()
    assertions = plan.assertions
    pairs, pair_of_row = np.unique(
        np.stack([rivals["source"], rows["source"]], axis=1), axis=0, return_inverse=True
    )
    for number, sources in enumerate(pairs.tolist()):
        earlier, later = (assertions.copies.get(assertions.inputs[source].arrival_base) for source in sources)
        if not earlier or not later or _have_an_order(earlier.fed.file, later.fed.file):
            continue
        own = np.flatnonzero(pair_of_row == number)
        causes = (
            f"{plan.conflicts.naming(rows[[index]])} has another version in "
            f"{assertions.where(rivals[index])}, and the file names do not say which is the later."
            for index in own
        )
        # Corrections are usually the fewer rows.
        likely = min(earlier, later, key=lambda copy: copy.record.rows)
        answer = _NAME_THE_WINNER.format(quoted(PurePath(likely.fed.file.label).name))
        if earlier.fed.file.label == later.fed.file.label:
            answer = "Delete the wrong row."
        subjects = [
            f"{row['key']} {row['content']} {rival['content']}"
            for row, rival in zip(rows[own], rivals[own], strict=True)
        ]
        yield from examples("replacement", causes, answer, subjects, f"{later.record.path} is right")


def _have_an_order(earlier: LogFile, later: LogFile) -> bool:
    """Whether two files were named one after the other, or are a series, such as day9.csv and day10.csv."""
    if not (earlier.found_in == later.found_in != "" or (earlier.sheet and earlier.label == later.label)):
        return True
    one, other = (
        [*PurePath(re.sub(r"\.(gz|zst)$", "", file.label)).parts, file.sheet or ""]
        for file in (earlier, later)
    )
    first = next(((a, b) for a, b in zip(one, other, strict=False) if a != b), None)
    return first is not None and len({re.sub(r"\d+", "0", name) for name in first}) == 1
