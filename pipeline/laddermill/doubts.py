"""The gate. Stages return their doubts as values, and `pass_gate` stops a command before anything changes."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from laddermill.errors import CheckError, StopError, UsageError, warn
from laddermill.text import listed, quoted, storable

Kind = Literal[
    "settings", "rewind", "dates", "names", "columns", "loss", "rename", "replacement", "overlap", "checks"
]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Doubt:
    """Input that has two readings, which would give different tables."""

    # Only a setting answers the kind "mode".
    kind: Kind | Literal["mode"]
    cause: str
    # What to do so that it does not arise again.
    answer: str = ""
    # What an acceptance covers from now on. With none, an acceptance is for one command.
    subjects: str | tuple[str, ...] = ()

    @property
    def marks(self) -> set[str]:
        """Ladders store these in place of the subjects, which may name a player who is later forgotten."""
        subjects = [self.subjects] if isinstance(self.subjects, str) else self.subjects
        return {
            hashlib.sha256(storable(f"{self.kind} {each}").encode()).hexdigest()[:16]
            for each in subjects
            if each
        }


def accepted_kinds(accept: str | Iterable[str], force: bool = False) -> frozenset[str]:
    kinds = frozenset([accept] if isinstance(accept, str) else accept)
    for kind in kinds.difference(KINDS):
        raise UsageError(f"There is no stop of the kind {quoted(kind)}. The kinds are {listed(KINDS)}.")
    return frozenset(KINDS) if force else kinds


def pass_gate(doubts: Iterable[Doubt], kinds: Collection[str], marks: Iterable[str] = ()) -> tuple[str, ...]:
    """Stop with every doubt that is not accepted, now by its kind or earlier by its mark.

    Returns the marks to store.
    """
    known = set(marks)
    raised = [doubt for doubt in dict.fromkeys(doubts) if not doubt.marks or doubt.marks - known]
    stops = [doubt for doubt in raised if doubt.kind not in kinds]
    if stops:
        error = CheckError if all(doubt.kind == "checks" for doubt in stops) else StopError
        raise error(explained(stops))
    for kind in KINDS:
        if causes := _causes(raised, kind):
            warn("\n".join([f"Accepted ({kind}):", *causes]))
    return tuple(sorted(known.union(*(doubt.marks for doubt in raised))))


def _causes(doubts: list[Doubt], kind: str) -> list[str]:
    """All of them, since an acceptance must cover nothing that was not shown."""
    return [doubt.cause for doubt in doubts if doubt.kind == kind]


def explained(stops: list[Doubt]) -> str:
    paragraphs = []
    for kind in ("mode", *KINDS):
        if causes := _causes(stops, kind):
            answers = list(dict.fromkeys(doubt.answer for doubt in stops if doubt.kind == kind))
            lines = [*causes, *filter(None, answers)]
            lines += [f"If it is right as it is, give --accept {kind}."] if kind in KINDS else []
            paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs) + "\nNothing was changed."
