"""What `init` asks of the user, and what it has been told."""

from collections.abc import Callable
from dataclasses import dataclass, field

from laddermill.base.workers import Runtime
from laddermill.guess.reading import Question, Reading
from laddermill.jobs.request import Request
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, overlay

SKIPPING: Given = {"log": {"on_bad_rows": "skip"}}
POOLING: Given = {"log": {"pool": DEFAULT_POOL}}


@dataclass(frozen=True)
class Dialogue:
    """Who is shown some matches, asked where the reading is in doubt, and told the rest."""

    show: Callable[[list[str]], None] = lambda sentences: None
    ask: Callable[[Question], str | None] = lambda question: None
    tell: Callable[[str], None] = lambda text: None


@dataclass
class Interview:
    """What the user has said so far, and the questions that are left open."""

    request: Request
    runtime: Runtime
    dialogue: Dialogue
    own: Given
    open: list[Question] = field(default_factory=list)

    def settings(self, reading: Reading) -> Given:
        return overlay({"system": "glicko2", "log": reading.log}, self.own)

    def settle(self, question: Question) -> bool:
        if question.answers and (answer := self.dialogue.ask(question)):
            self.own = overlay(self.own, question.answers[answer])
            return True
        self.open.append(question)
        return False
