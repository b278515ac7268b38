"""Checks return their stops as values. `pass_gate` raises them together, before anything changes."""

import hashlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from laddermill.base import limits
from laddermill.base.errors import CheckError, StopError, UsageError, warn
from laddermill.base.text import listed, quoted, storable

Kind = Literal[
    "settings",
    "rewind",
    "dates",
    "values",
    "names",
    "columns",
    "loss",
    "rename",
    "replacement",
    "overlap",
    "checks",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
EXAMPLES = 3
_IS_RIGHT = "it is right as it is"


@dataclass(frozen=True)
class Stop:
    """Input that can be read in two ways, which would give different tables."""

    kind: Kind
    # One line. Stops that have the same answer are examples of one thing, and only a few are shown.
    cause: str
    # What to do, with the recommended way first.
    answer: str = ""
    # The names, rows or files that are not asked about again once accepted. With none, it is asked each time.
    subjects: str | tuple[str, ...] = ()
    # Completes "If ..., give --accept KIND". None for a stop that cannot be accepted.
    accept_if: str | None = _IS_RIGHT
    # How many cases this stands for. A check may find thousands, and need not describe each one.
    count: int = 1

    @property
    def marks(self) -> set[str]:
        """Hashes of the subjects. Ladders store these, since a subject may name a player to be forgotten."""
        subjects = [self.subjects] if isinstance(self.subjects, str) else self.subjects
        return {
            hashlib.sha256(storable(f"{self.kind} {each}").encode()).hexdigest()[:16]
            for each in subjects
            if each
        }


def pass_gate(stops: Iterable[Stop], kinds: Collection[str], marks: Iterable[str] = ()) -> tuple[str, ...]:
    """Raise the stops that are not accepted, now by `kinds` or earlier by `marks`. Return the new marks."""
    known = set(marks)
    raised = [stop for stop in dict.fromkeys(stops) if not stop.marks or stop.marks - known]
    if refused := [stop for stop in raised if stop.kind not in kinds or stop.accept_if is None]:
        error = CheckError if all(stop.kind == "checks" for stop in refused) else StopError
        raise error(explained(refused))
    for kind in KINDS:
        if own := [stop for stop in raised if stop.kind == kind]:
            warn("\n".join([f"Accepted ({kind}):", *_causes(own, EXAMPLES)]))
    return tuple(sorted(known.union(*(stop.marks for stop in raised))))


def explained(stops: list[Stop], most_lines: int = limits.MESSAGE_LINES) -> str:
    """A paragraph for each kind. To fit, it shows fewer examples, and then leaves kinds for the next try."""
    kinds = [kind for kind in KINDS if any(stop.kind == kind for stop in stops)]
    for shown in range(len(kinds), 0, -1):
        ending = "Nothing was changed."
        if kinds[shown:]:
            ending += f" After these, there are stops of the kind {listed(kinds[shown:])}."
        elif len(kinds) > 1 and all(stop.accept_if is not None for stop in stops):
            options = " ".join(f"--accept {kind}" for kind in kinds)
            ending += f" To accept all of this, give {options} in one command."
        for most in range(EXAMPLES, 0, -1):
            paragraphs = (_paragraph([s for s in stops if s.kind == kind], most) for kind in kinds[:shown])
            lines = "\n\n".join(paragraphs).split("\n")
            if len(lines) < most_lines:
                return "\n".join([*lines, ending])
    # One kind is too long by itself. Its last line, which says how to accept it, stays.
    return "\n".join([*lines[: most_lines - 3], "…", lines[-1], ending])


def accepted_kinds(accept: str | Iterable[str], force: bool = False) -> frozenset[str]:
    kinds = frozenset([accept] if isinstance(accept, str) else accept)
    if unknown := sorted(kinds.difference(KINDS)):
        raise UsageError(f"There is no stop of the kind {quoted(unknown[0])}. The kinds are {listed(KINDS)}.")
    return frozenset(KINDS) if force else kinds


def examples(
    kind: Kind, causes: Iterable[str], answer: str, subjects: Sequence[str], accept_if: str = _IS_RIGHT
) -> Iterator[Stop]:
    """Stops for many cases, each with one subject. The last example stands for all the remaining cases."""
    for number, cause in enumerate(itertools.islice(causes, EXAMPLES)):
        is_last = number == EXAMPLES - 1
        own = tuple(subjects[number:]) if is_last else (subjects[number],)
        yield Stop(kind, cause, answer, own, accept_if, len(own))


def _paragraph(stops: list[Stop], most: int) -> str:
    """The causes and answers of stops of one kind, and then when to accept them."""
    lines = []
    for answer in dict.fromkeys(stop.answer for stop in stops):
        lines += _causes([stop for stop in stops if stop.answer == answer], most)
        if answer:
            lines.append(answer)
    conditions = list(dict.fromkeys(stop.accept_if for stop in stops))
    if None not in conditions:
        condition = conditions[0] if len(conditions) == 1 else "all this is right as it is"
        lines.append(f"If {condition}, give --accept {stops[0].kind}.")
    return "\n".join(lines)


def _causes(stops: list[Stop], most: int) -> list[str]:
    lines = [stop.cause for stop in stops[:most]]
    if rest := sum(stop.count for stop in stops) - len(lines):
        lines[-1] += f" The same goes for {rest:,} more."
    return lines
