"""The best reading of a sample, of those that its columns allow."""

import itertools

from laddermill.guess import hints
from laddermill.guess.long import guess_long
from laddermill.guess.reading import Guess
from laddermill.guess.sample import Sample
from laddermill.guess.sides import groups_of_players
from laddermill.guess.wide import guess_wide
from laddermill.ingest.cells.values import read_switch
from laddermill.ingest.columns import meaning_of

_OPTIONAL = (
    "match_id",
    "pool",
    "order",
    "void",
    "neutral",
    "disconnected",
    "disconnected_a",
    "disconnected_b",
    "has_advantage",
)
_GROUPS_TRIED = 3


def guess_log(sample: Sample) -> Guess | None:
    """None if nothing in it looks like players."""
    if not len(sample):
        return None
    groups = list(itertools.islice(groups_of_players(sample), _GROUPS_TRIED))
    # Only the likeliest players are taken without a question: umpires and coaches come in pairs, too.
    likely = [
        group
        for group in groups
        if group is groups[0] or not any(column.says(hints.NOT_A_PLAYER) for column in group)
    ]
    guesses = [guess_wide(sample, group) for group in likely]
    if not any(not guess.questions for guess in guesses) and (long := guess_long(sample)):
        guesses.insert(len(guesses) if long.questions else 0, long)
    guess = min(guesses, key=lambda guess: bool(guess.questions), default=None)
    if guess:
        _settle_other_columns(sample, guess)
        guess.set({"sheet": sample.sheet} if sample.sheet else {})
    return guess


def _settle_other_columns(sample: Sample, guess: Guess) -> None:
    """Headers that `run` would know by themselves are kept only if their values fit."""
    columns = guess.log["columns"]
    used = {
        header
        for headers in columns.values()
        for header in ([headers] if isinstance(headers, str) else headers)
    }
    spare = [column for column in sample.columns if column.name not in used]
    is_long = isinstance(columns.get("player"), str)
    for name in _OPTIONAL:
        known = [column for column in spare if meaning_of(column.header) == name]
        if name in columns or not known:
            continue
        if name == "match_id":
            guess.use(name, [column for column in known if len(column.counts) == len(sample)][:1])
        elif name == "order":
            guess.use(name, [column for column in known if column.is_numeric][:1])
        elif name != "pool" and (name != "disconnected" or is_long):
            if (
                not all(
                    column.share(lambda word: read_switch(word) <= 1) == bool(column.counts)
                    for column in known
                )
                or len(known) > 1
            ):
                guess.use(name, [])
        elif name == "pool" and known[0].share(lambda word: len(word) == 1):
            guess.use(name, [], "A group of a tournament is no ladder of its own.")
    numbers = [
        c
        for c in spare
        if c.is_numeric and c.says(hints.MATCH) and c.words[-1] in ("num", "no", "nr", "number")
    ]
    if numbers and "order" not in guess.log["columns"] and not is_long and numbers[0].share(str.isdigit) == 1:
        guess.use("order", numbers[:1], "This orders the matches of one day.")
    # An empty name only has to be written where it overrules a header that would be known.
    known_names = {meaning_of(column.header) for column in spare}
    guess.log["columns"] = {
        name: headers or ""
        for name, headers in guess.log["columns"].items()
        if headers or name in known_names
    }
