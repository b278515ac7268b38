"""`init`: weigh the candidates of a sample, check the best on all the logs, and write it down."""

import contextlib
import functools
import glob
import itertools
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from laddermill.base import limits
from laddermill.base.errors import DataError, DateOrderError, LaddermillWarning, StopError, UsageError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool, temporary_spool
from laddermill.base.text import listed
from laddermill.base.workers import Runtime
from laddermill.configure.guess.candidates import candidates_of, undated, unread_dates
from laddermill.configure.guess.sample import ROWS, Sample
from laddermill.configure.guess.weighing import (
    NAMED,
    OUTCOMES,
    Candidate,
    Verdict,
    weigh,
)
from laddermill.configure.interview import (
    POOLING,
    SKIPPING,
    Dialogue,
    Interview,
    Question,
    question_lines,
    questions_on_dates,
    samples_in,
    settings_text,
    with_query,
)
from laddermill.configure.survey import Choice, check_all
from laddermill.io.filters import LOG_ENDINGS, ends_in
from laddermill.io.listing import LogFile
from laddermill.io.locations import Location, locate
from laddermill.io.settings_file import merge_settings
from laddermill.jobs.intake import parse
from laddermill.jobs.job import Request, unstored_job
from laddermill.jobs.outputs import side_files_of
from laddermill.jobs.scan import scan
from laddermill.jobs.unstored import Checked, check
from laddermill.model.settings import BY_HEADER, OF_ALL_LOGS, Given, Log, Settings, overlay, without
from laddermill.parse.columns import PLAYERS, find_layout, meaning_of
from laddermill.parse.feed import find_logs
from laddermill.parse.reader import ParsedLog, open_log
from laddermill.rating.rules import resolve
from laddermill.stops.gate import KINDS


@dataclass(frozen=True)
class _Shape:
    files: list[LogFile]
    sample: Sample
    candidate: Candidate
    talk: Interview


def init(request: Request, path: Location, runtime: Runtime, dialogue: Dialogue) -> tuple[Given, Checked]:
    """Work out the settings and write them to `path`. If a question is left open, then raise DataError."""
    if path.exists() and not request.force:
        raise UsageError(f"{path} is there already. Give another --to, or --force to replace it.")
    own = merge_settings(request.config, request.overrides)
    with temporary_spool(runtime) as spool:
        talk = Interview(replace(request, overrides={}), runtime, dialogue, own)
        settings = resolve(own)[0]._replace(log=with_query(spool, talk))
        files = find_logs(
            request.logs, settings, spool, [locate(own) for own in side_files_of(settings) if own]
        )
        # Which sheets of a workbook are logs depends on the candidate.
        books = {file.label: replace(file, sheet=None) for file in reversed(files) if file.sheet}
        files = [*(file for file in files if not file.sheet), *reversed(books.values())]
        talk.request = replace(talk.request, logs=files)
        shapes = _shapes(files, settings.log, spool, talk)
        if len(shapes) == 1 and not settings.sources:
            sample, talk = shapes[0].sample, replace(shapes[0].talk, request=talk.request)
            candidate, checked = _settled(shapes[0].candidate, sample, talk)
            label = sample.label
        else:
            label, candidate = "logs of several shapes", Candidate()
            for shape in shapes:
                _add_source(shape, files, talk)
            checked = None if talk.open else check_all(candidate, None, talk)[1]

    choice: Choice | None = checked.seen if checked else None
    given = overlay(talk.settings(candidate), overlay(choice.settings, talk.own) if choice else {})
    notes = {f"log.{key}": note for key, note in candidate.notes.items()}
    notes |= {"system": choice.reason} if choice else {}
    path.write_whole(lambda sink: sink.write(settings_text(label, given, notes, talk.open).encode()))
    if talk.open or checked is None:
        lines = [line for question in talk.open for line in question_lines(question)]
        if len(lines) >= limits.MESSAGE_LINES:
            lines[limits.MESSAGE_LINES - 2 :] = ["…"]
        asked = "\n".join(lines)
        raise DataError(
            f"{asked}\nThe rest is in {path}. Answer there, and then try it with laddermill check."
        )
    if left_out := _left_out(checked.logs, resolve(given)[0]):
        dialogue.tell(f"Left out: {listed(left_out, len(left_out))}.")
    if choice:
        dialogue.tell(f"The system is {given['system']}. {choice.reason}")
    if isinstance(checked.result, StopError):
        raise type(checked.result)(f"Wrote {path}, but a run would stop: {checked.result}")
    return given, checked


def _shapes(files: list[LogFile], log: Log, spool: Spool, talk: Interview) -> list[_Shape]:
    """Group the files by shape: guess from the largest, take all that its candidate fits, and repeat."""
    rest = sorted(
        (file for file in files if not file.source),
        key=lambda file: (file.label.lower().endswith(LOG_ENDINGS), file.size),
        reverse=True,
    )
    # An entry of [[sources]] selects by path, so only logs with paths can have settings of their own.
    can_differ = all(file.origin and isinstance(file.content, Path) for file in files)
    shapes: list[_Shape] = []
    while rest and (can_differ or not shapes):
        first, *rest = rest
        own = replace(
            talk, open=list(talk.open), dialogue=_about(first, talk.dialogue) if shapes else talk.dialogue
        )
        try:
            sample, verdict = _weigh_file(first, log, spool, own)
        except DataError:
            if not shapes:
                raise
            continue
        best = verdict.best
        is_like_a_log = best.players and (first.named_singly or "played_at" in best.columns)
        if shapes and not (verdict.is_clear or best.for_outcome >= NAMED or is_like_a_log):
            continue  # It may be no log. The check of all the files will say what is wrong with it.
        candidate = _choose(sample, verdict, own)
        how = resolve(own.settings(best if own.open else candidate))[0].log
        fitting = [can_differ and _fits(file, how, spool) for file in rest]
        shapes.append(_Shape([first, *itertools.compress(rest, fitting)], sample, candidate, own))
        rest = [file for file, is_taken in zip(rest, fitting, strict=True) if not is_taken]
        if not verdict.candidates:
            break
    return shapes


def _about(file: LogFile, dialogue: Dialogue) -> Dialogue:
    return replace(
        dialogue, ask=lambda asked: dialogue.ask(replace(asked, text=f"{file.label}: {asked.text}"))
    )


def _settled(candidate: Candidate, sample: Sample, talk: Interview) -> tuple[Candidate, Checked | None]:
    """Ask about the dates, and check the candidate on all the logs. None means that a question is open."""
    for question in questions_on_dates(candidate, sample):
        if not ("timezone" in talk.own if "played_at" in candidate.columns else _has_dates(talk.own_log)):
            talk.settle(question)
    if column := unread_dates(candidate, sample):
        # Unless the user has said to do without dates, a run has to fail until they can be read.
        candidate = candidate.setting({"date": None}).using(played_at=[column])
    if talk.open:
        return candidate, None
    is_shown = _show_sample(sample, candidate, talk)
    candidate, checked = check_all(candidate, sample, talk)
    if checked and checked.examples and not is_shown:
        talk.dialogue.show(checked.examples)
    return candidate, checked


def _add_source(shape: _Shape, files: list[LogFile], talk: Interview) -> None:
    """Settle one shape by itself, and add it to what `talk` has been told."""
    origins = {file.origin for file in shape.files}
    globs = _globs_for(shape.files, [file for file in files if file.origin not in origins])
    talk.dialogue.tell(f"The source {listed(globs)}:")
    # The system is chosen later, on all the logs.
    given = {"system": "glicko2"} | without(talk.own, ["sources"]) | without(shape.talk.own, ["sources"])
    own = replace(shape.talk, request=replace(talk.request, logs=shape.files), own=given)
    with _quietly():
        candidate, checked = _settled(shape.candidate, shape.sample, own)
    log = own.settings(candidate)["log"]
    orders = {each.dates.day_first for each in checked.logs} - {None} if checked else set()
    log = ({"day_first": orders.pop()} if len(orders) == 1 else {}) | log
    general = talk.own_log
    source = {key: value for key, value in without(log, OF_ALL_LOGS).items() if value != general.get(key)}
    talk.own = overlay(talk.own, without(own.own, ["system", "log"]))
    talk.own = overlay(talk.own, {"log": {key: log[key] for key in OF_ALL_LOGS if key in log}})
    talk.own["sources"] = [*talk.own.get("sources", ()), *({"match": glob} | source for glob in globs)]
    for question in own.open:
        answers = {
            answer: {"sources" if key == "log" else key: value for key, value in settings.items()}
            for answer, settings in question.answers.items()
        }
        text = question.text.replace("[log.", "[sources.")
        talk.open.append(Question(f"In the source {listed(globs)}: {text}", answers))


def _has_dates(log: Given) -> bool:
    return bool({"date", "date_format"} & log.keys()) or "played_at" in log.get("columns", {})


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LaddermillWarning)
        yield


def _weigh_file(file: LogFile, log: Log, spool: Spool, talk: Interview) -> tuple[Sample, Verdict]:
    """Weigh the candidates for each way to open a file, and return the way with the best one."""
    tried = []
    for sample in samples_in(file, log, spool, talk):
        if sample.is_defined:
            is_dated = any(column.counts for column in sample.named(["played_at"]))
            return sample, Verdict([Candidate() if is_dated else undated(Candidate())], is_clear=True)
        candidates = candidates_of(sample, talk.own_log) if len(sample) else []
        tried.append((sample, weigh(candidates, sample, functools.partial(_load, sample, spool, talk))))

    def standing(pair: tuple[Sample, Verdict]) -> tuple[float, ...]:
        sample, verdict = pair
        best = verdict.best
        # Unfolded, a list of players may be longer than any in the sample.
        is_unfolded = "unfold" in sample.settings
        if is_unfolded and not any(own.header.startswith(sample.settings["unfold"]) for own in best.players):
            return (False,)
        return best.for_outcome >= NAMED, verdict.is_clear, bool(best.players), is_unfolded, len(sample) > 0

    sample, verdict = max(tried, key=standing)
    if not len(sample):
        raise DataError(f"{sample.label} has no rows, so there is nothing to go by.")
    return sample, verdict


def _load(sample: Sample, spool: Spool, talk: Interview, candidate: Candidate) -> tuple[ParsedLog, list[str]]:
    # Rows with no pool must not count against a candidate. They get a question of their own.
    given = overlay(overlay(POOLING, talk.settings(candidate)), SKIPPING)
    for order in ({}, {"log": {"day_first": True}}):
        request = Request(sample.table, overlay(given, order), accept=frozenset(KINDS))
        with _quietly(), contextlib.suppress(DateOrderError):
            job = unstored_job(request, spool, talk.runtime)
            intake = parse(job, scan(job))
            break
    log, names = intake.feed.logs[0], intake.roster.names.strings
    return log, names.take(intake.feed.codes[0]).to_pylist() if len(names) else []


def _choose(sample: Sample, verdict: Verdict, talk: Interview) -> Candidate:
    """The clear candidate, or the one that the user picks. Failing that, what all the answers share."""
    if verdict.is_clear:
        return verdict.best
    # Until the question is answered, a run with the file has to fail.
    known = {meaning_of(header) for header in sample.headers}
    unsaid = Candidate().setting({"columns": {name: "" for name in (*OUTCOMES, "loser") if name in known}})
    if not verdict.candidates:
        text = "Which columns hold the players and the outcome? Name them under [log.columns]."
        cause = f" The likeliest do not load: {verdict.error}" if verdict.error else ""
        talk.open.append(Question(f"{text} The headers: {listed(sample.headers)}.{cause}"))
        return Candidate()
    candidates: dict[str, Candidate] = {}
    for candidate in verdict.candidates:
        doubts = "".join(f" But {objection}." for objection in candidate.objections)
        candidates.setdefault(candidate.sentence + doubts, candidate)
    common = _common([candidate.log for candidate in candidates.values()])
    common = overlay(common, {"columns": dict.fromkeys((*OUTCOMES, "loser", "places"))})
    answers = {
        sentence: {"log": _beyond(candidate.log, common)} for sentence, candidate in candidates.items()
    }
    question = Question(
        "Who won? Choose the reading that is true. If none is, name the columns under [log.columns].", answers
    )
    if answer := talk.dialogue.ask(question):
        return candidates[answer]
    talk.open.append(question)
    return replace(unsaid.setting(common), notes=verdict.best.notes)


def _common(tables: list[Given]) -> Given:
    shared = {key: [table[key] for table in tables] for key in tables[0] if all(key in own for own in tables)}
    return {
        key: _common(values) if key == "columns" else values[0]
        for key, values in shared.items()
        if key == "columns" or all(value == values[0] for value in values)
    }


def _beyond(table: Given, common: Given) -> Given:
    columns = {name: own for name, own in table["columns"].items() if name not in common["columns"]}
    return {key: value for key, value in table.items() if key not in common} | {"columns": columns}


def _show_sample(sample: Sample, candidate: Candidate, talk: Interview) -> bool:
    """Show some of the sample's matches before the slow check of all the logs. Returns whether it did."""
    with _quietly(), contextlib.suppress(DataError):
        request = Request(sample.table, overlay(talk.settings(candidate), SKIPPING), accept=frozenset(KINDS))
        if not sample.is_defined and (examples := check(request, talk.runtime).examples):
            talk.dialogue.show(examples)
            return True
    return False


def _left_out(logs: list[ParsedLog], settings: Settings) -> list[str]:
    hows = map(settings.log.under, ({}, *settings.sources))
    choosing = {header for how in hows for table in BY_HEADER for header in getattr(how, table)}
    unused = (
        header
        for log in logs
        for index, header in enumerate(log.headers)
        if header and index not in log.layout.indexes and header not in choosing
    )
    return list(dict.fromkeys(unused))


def _fits(file: LogFile, log: Log, spool: Spool) -> bool:
    """Whether these settings read a file. It may lack columns other than players, outcome and date."""
    try:
        source, own = open_log(file, log, Sizes(batch_rows=ROWS), spool)
        layout = find_layout(source, own)
    except DataError:
        return False
    is_apart = layout.kind in ("voids", "empty") or own.columns != log.columns
    return is_apart or not {*PLAYERS, *OUTCOMES, "played_at"} & set(layout.not_found)


def _path(file: LogFile) -> PurePath:
    return PurePath(file.label.partition("://")[2] if file.stamp else file.content)


def _globs_for(files: Sequence[LogFile], others: Sequence[LogFile]) -> list[str]:
    """One glob that fits all of `files` and none of `others` or, if there is none, one for each file."""
    paths = list(map(_path, files))
    names = [path.name for path in paths]
    folder, ending = glob.escape(paths[0].parent.name), glob.escape(paths[0].suffix)
    start = glob.escape(os.path.commonprefix(names).rstrip("0123456789"))  # noqa: RUF071
    by_name = [re.sub(r"\d[\d_-]*(?<=\d)", "*", glob.escape(names[0])), f"{start}*{ending}"]
    above = glob.escape(PurePath(os.path.commonpath([path.parent for path in paths])).name)
    tails = [PurePath(*paths[0].parts[-n:]).as_posix() for n in range(1, len(paths[0].parts) + 1)]
    patterns = [
        *by_name,
        *(f"{folder}/{name}" for name in by_name),
        f"{above}/**/*{ending}",
        *map(glob.escape, tails),
    ]
    if all(_path(file).parent != paths[0].parent for file in others):
        patterns.insert(0, f"{folder}/*{ending}")
    for pattern in patterns:
        if all(ends_in(str(path), pattern) for path in paths) and not any(
            ends_in(str(_path(file)), pattern) for file in others
        ):
            return [pattern]
    if len(files) == 1:
        return [glob.escape(paths[0].as_posix())]
    return list(dict.fromkeys(pattern for file in files for pattern in _globs_for([file], others)))
