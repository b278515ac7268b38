"""`init`: guess how to read a log from a sample, check the guess on all of it, and write it down."""

import contextlib
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from laddermill.doubts import KINDS
from laddermill.errors import DataError, LaddermillWarning, StopError, UsageError, warn
from laddermill.guess.hints import meaning_of_word
from laddermill.guess.log import guess_log
from laddermill.guess.reading import Guess, Question
from laddermill.guess.sample import Sample, samples_of
from laddermill.guess.settings_file import question_lines, settings_text
from laddermill.ingest.feed import find_logs
from laddermill.ingest.reader import ParsedLog
from laddermill.ingest.sources.files import LOG_ENDINGS, LogFile
from laddermill.ingest.sources.streams import ENCODING_ADVICE, first_bytes
from laddermill.jobs.check import Checked, check
from laddermill.jobs.request import Request
from laddermill.model.settings import Given, Log, merge_settings, overlay
from laddermill.outputs import side_files_of
from laddermill.rating.rules import resolve
from laddermill.runtime.spool import Spool, temporary_folder
from laddermill.runtime.workers import Runtime
from laddermill.tables import save
from laddermill.text import listed, quoted

_MOST_REPAIRS = 5
# Bad rows up to this share are slips in the log. More mean that the guess is wrong.
_SLIPS = 0.03


@dataclass(frozen=True)
class Dialogue:
    """Who is told of the reading, and asked where it is in doubt."""

    show: Callable[[list[str]], None] = lambda sentences: None
    ask: Callable[[Question], str | None] = lambda question: None


def init(request: Request, path: Path, runtime: Runtime, dialogue: Dialogue) -> tuple[Given, Checked]:
    """Raises DataError, after writing the file, if a question is left open."""
    if path.exists() and not request.force:
        raise UsageError(f"{path} is there already. Give another --to, or --force to replace it.")
    own = merge_settings(request.config, request.overrides)
    with temporary_folder(Path(), runtime) as scratch:
        spool = Spool(scratch, runtime.sizes.spool_bytes)
        settings, _ = resolve(own)
        files = find_logs(request.logs, settings, spool, map(Path, filter(None, side_files_of(settings))))
        sample, guess = _first_guess(
            max(files, key=lambda file: (file.label.lower().endswith(LOG_ENDINGS), file.size)),
            settings.log,
            spool,
        )
        _ask(guess, dialogue)
        checked = None
        if not guess.questions:
            with warnings.catch_warnings(), contextlib.suppress(DataError):
                warnings.simplefilter("ignore", LaddermillWarning)
                trial = overlay(_settings(guess, own, None), {"log": {"on_bad_rows": "skip"}})
                dialogue.show(check(Request(sample.table, trial, accept=frozenset(KINDS)), runtime).examples)
            checked = _check_and_repair(
                replace(request, logs=files, overrides={}), guess, own, runtime, dialogue
            )

    given = _settings(guess, own, checked)
    notes = {f"log.{key}": note for key, note in guess.notes.items()} | {
        "system": "laddermill evaluate compares the systems on this log."
    }
    save(path, lambda sink: sink.write(settings_text(sample.label, given, notes, guess.questions).encode()))
    if guess.questions or checked is None:
        asked = "\n".join(line for question in guess.questions for line in question_lines(question))
        raise DataError(
            f"{asked}\nThe rest is in {path}. Answer there, and then try it with laddermill check."
        )
    if isinstance(checked.result, StopError):
        raise type(checked.result)(f"Wrote {path}, but a run would stop:\n{checked.result}")
    return given, checked


def _first_guess(file: LogFile, log: Log, spool: Spool) -> tuple[Sample, Guess]:
    tried = []
    try:
        for sample in samples_of(file, log, spool):
            tried.append((sample, guess_log(sample)))
            if (guess := tried[-1][1]) and not guess.questions:
                break
    except DataError as error:
        if ENCODING_ADVICE not in str(error) or log.encoding != Log().encoding:
            raise
        encoding = "utf-16" if first_bytes(file)[:2] in (b"\xff\xfe", b"\xfe\xff") else "cp1252"
        sample, guess = _first_guess(file, log._replace(encoding=encoding), spool)
        guess.set({"encoding": encoding}, "The file is not UTF-8. If names look wrong, this is.")
        return sample, guess
    sample, guess = min(tried, key=lambda pair: (pair[1] is None, bool(pair[1] and pair[1].questions)))
    if not len(sample):
        raise DataError(f"{sample.label} has no rows, so there is nothing to go by.")
    if guess is None and log.columns:
        guess = Guess()
    text = (
        f"Which columns hold the players and the outcome? Name them under [log.columns]. The headers: "
        f"{listed(sample.table.column_names)}."
    )
    guess = guess or Guess(questions=[Question(text)])
    if {"result", "score", "score_a", "winner", "rank", "places"} & log.columns.keys():
        # The user has said what the outcome is.
        guess.questions.clear()
        kept = guess.log.get("columns", {}).items()
        guess.log["columns"] = {
            name: header
            for name, header in kept
            if name not in ("result", "score", "score_a", "score_b", "rank")
            and (name != "winner" or "loser" in dict(kept))
        }
    return sample, guess


def _ask(guess: Guess, dialogue: Dialogue) -> None:
    for question in list(guess.questions):
        if question.answers and (answer := dialogue.ask(question)):
            guess.set(question.answers[answer])
            guess.questions.remove(question)


def _settings(guess: Guess, own: Given, checked: Checked | None) -> Given:
    given: Given = {"system": "openskill" if checked and checked.has_teams else "glicko2"}
    if guess.has_home_side and given["system"] == "glicko2" and "system" not in own:
        given["rating"] = {"advantage": 60}
    return overlay(given | {"log": guess.log}, own)


def _check_and_repair(
    request: Request, guess: Guess, own: Given, runtime: Runtime, dialogue: Dialogue
) -> Checked | None:
    """The whole log may hold what the sample did not. Gives None, and a question, if that cannot be
    mended.
    """
    for _ in range(_MOST_REPAIRS):
        logs: list[ParsedLog] = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", LaddermillWarning)
            try:
                checked = check(replace(request, config=_settings(guess, own, None)), runtime)
                logs, result = checked.logs, checked.result
            except DataError as error:
                result = error
        if not isinstance(result, DataError):
            for warning in caught:
                warn(str(warning.message))
            return checked
        before = guess.log
        _repair(guess, str(result), logs)
        _ask(guess, dialogue)
        if isinstance(result, StopError) and not guess.questions and guess.log == before:
            return checked
        if guess.questions or guess.log == before:
            break
    guess.questions = guess.questions or [Question(line) for line in str(result).splitlines()]
    return None


def _repair(guess: Guess, error: str, logs: list[ParsedLog]) -> None:
    columns = guess.log.get("columns", {})
    if "could have the day or the month first" in error:
        answers: dict[str, Given] = {
            "The day: 05/01 is 5 January.": {"day_first": True},
            "The month: 05/01 is May 1.": {"day_first": False},
        }
        guess.questions.append(Question("Which comes first in a date? None in the log settles it.", answers))
    elif ENCODING_ADVICE in error:
        guess.set({"encoding": "cp1252"}, "The file is not UTF-8. If names look wrong, this is.")
    elif "belongs to a different match" in error and not isinstance(columns.get("player"), str):
        guess.set({"columns": {"match_id": ""}}, "These ids are not unique.")
    elif "disagree about the outcome" in error and (columns.get("winner") or columns.get("result")):
        guess.set({"columns": dict.fromkeys(("score", "score_a", "score_b"))})
    elif not guess.log.get("on_bad_rows") and (
        bad_rows := [row for log in logs for row in log.bad_rows.select(["column", "value"]).to_pylist()]
    ):
        outcomes = [columns.get(name) for name in ("result", "winner", "score", "score_a", "score_b")]
        words = Counter(
            row["value"].strip() for row in bad_rows if row["column"] in outcomes and row["value"].strip()
        )
        known = {
            word: meaning
            for word in words
            if (meaning := meaning_of_word(word)) and word not in guess.log.get("results", {})
        }
        if known:
            guess.set({"results": known})
        elif len(bad_rows) <= _SLIPS * sum(log.matches for log in logs) + 1:
            guess.set({"on_bad_rows": "skip"}, "A few rows cannot be read. A run lists them in rejected.csv.")
        elif words and len(words) <= 3:
            meanings = {"A draw.": 0.5, "Not played.": "unplayed", "Side A won.": 1, "Side B won.": 0}
            for word in words:
                answers = {answer: {"results": {word: meaning}} for answer, meaning in meanings.items()}
                guess.questions.append(Question(f"What does the outcome {quoted(word)} mean?", answers))
