"""What `init` asks of the user. A database's table, an encoding and a list in JSON come before any rows."""

import contextlib
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from laddermill.base.errors import DataError, EncodingError, SeveralArrays
from laddermill.base.spool import Spool
from laddermill.base.text import listed, quoted
from laddermill.base.workers import Runtime
from laddermill.configure.guess.candidates import readings_of
from laddermill.configure.guess.reading import NAMED, Question, Reading
from laddermill.configure.guess.sample import ROWS, Sample, samples_of
from laddermill.io.buckets import in_bucket
from laddermill.io.databases import Database, fetch, identifier
from laddermill.io.listing import LogFile
from laddermill.io.source import text_blocks
from laddermill.io.urls import database_url
from laddermill.jobs.job import Request
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, Log, as_names, overlay
from laddermill.rating.rules import resolve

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


_ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1254": "Turkish",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][^\x00-@]{0,20}")


def question_on_encoding(file: LogFile) -> Question:
    answers = {}
    for encoding, script in _ENCODINGS.items():
        with contextlib.suppress(EncodingError):
            for block in text_blocks(file, encoding, 1 << 19, limits_lines=False):
                if words := [] if block.text.isascii() else list(dict.fromkeys(_WORD.findall(block.text))):
                    answers[f"{script}: {listed(words[:3])}."] = {"log": {"encoding": encoding}}
                    break
    return Question(f"{file.label} is not UTF-8, so it needs log.encoding. Which reads rightly?", answers)


_MOST_TABLES = 50


def with_query(spool: Spool, talk: Interview) -> Log:
    """The settings for reading, with a query if the log is a SQLite database and none is given."""
    log = resolve(talk.own)[0].log
    url = next(
        filter(None, map(database_url, itertools.filterfalse(in_bucket, as_names(talk.request.logs)))), None
    )
    if log.query or not url or not (database := Database(url)).file:
        return log
    with database.connect(read_only=True) as connection:
        rows = connection.execute("select name from sqlite_master where type in ('table', 'view')").fetchall()
    answers = {
        f"{quoted(name)}.": {"log": {"query": f"select * from {identifier(name)}"}}
        for (name,) in rows[:_MOST_TABLES]
    }

    def samples(keys: Given) -> list[Sample]:
        first_rows = fetch(url, log._replace(query=f"{keys['query']} limit {ROWS}"), spool)
        return list(samples_of(first_rows, log, spool))

    question = Question("Which table holds the matches? For a join, give --query.", answers)
    return _settled(_narrowed(question, samples), log, talk) if answers else log


def samples_in(file: LogFile, log: Log, spool: Spool, talk: Interview) -> list[Sample]:
    try:
        return list(samples_of(file, log, spool))
    except EncodingError:
        question = question_on_encoding(file)
        if log.encoding != Log().encoding or not question.answers:
            raise
    except SeveralArrays as error:
        if log.records:
            raise
        answers = {f"{quoted(path)}.": {"log": {"records": path}} for path in error.paths}
        question = _narrowed(
            Question("Which list holds the matches?", answers),
            lambda keys: list(samples_of(file, log._replace(**keys), spool)),
        )
    return samples_in(file, _settled(question, log, talk), spool, talk)


def _narrowed(question: Question, samples: Callable[[Given], list[Sample]]) -> Question:
    """Only the answers that lead to rows with players and, if any do, with a named outcome."""
    weights = {}
    for answer, settings in question.answers.items():
        with contextlib.suppress(DataError):
            readings = [
                own for each in samples(settings["log"]) if len(each) for own in readings_of(each, {})
            ]
            if readings:
                weights[answer] = max(reading.for_outcome for reading in readings)
    likely = [answer for answer in weights if weights[answer] >= NAMED] or list(weights)
    answers = {answer: question.answers[answer] for answer in likely or question.answers}
    return Question(question.text, answers, is_formality=len(likely) == 1)


def _settled(question: Question, log: Log, talk: Interview) -> Log:
    """With the question left open, its first answer serves to work out the rest."""
    first = next(iter(question.answers.values()))
    if question.is_formality:
        talk.own = overlay(talk.own, first)
    said = talk.own if question.is_formality or talk.settle(question) else first
    return log._replace(**{key: said["log"][key] for key in first["log"]})
