"""What `init` has to settle before it can see any rows: a database's table, an encoding, a list in JSON."""

import contextlib
import itertools
from collections.abc import Callable

from laddermill.base.errors import DataError, EncodingError, SeveralArrays
from laddermill.base.spool import Spool
from laddermill.base.text import quoted
from laddermill.guess.candidates import readings_of
from laddermill.guess.encodings import question_on_encoding
from laddermill.guess.reading import NAMED, Question
from laddermill.guess.sample import ROWS, Sample, samples_of
from laddermill.io.buckets import in_bucket
from laddermill.io.databases import Database, fetch, identifier
from laddermill.io.listing import LogFile
from laddermill.io.urls import database_url
from laddermill.jobs.interview import Interview
from laddermill.model.settings import Given, Log, as_names, overlay
from laddermill.rating.rules import resolve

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
