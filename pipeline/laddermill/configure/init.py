"""`init`: weigh the candidates of a sample, check the best on all the logs, and write it down."""

import contextlib
import functools
import glob
import itertools
import os
import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from laddermill.base.errors import DataError, DateOrderError, LaddermillWarning, UsageError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool, temporary_spool
from laddermill.base.text import listed, quoted
from laddermill.base.workers import Runtime
from laddermill.configure.choosing import Trials, choose
from laddermill.configure.commands import (
    first_run_note,
    job_of,
    joined,
    open_message,
    options_of,
    password_advice,
)
from laddermill.configure.guess.candidates import as_named, guessed_within
from laddermill.configure.guess.column import groups_of
from laddermill.configure.guess.dates import times_left_out, undated
from laddermill.configure.guess.hints import Words
from laddermill.configure.guess.objections import objections, repeats_are_copies
from laddermill.configure.guess.reading import CLEAR, NAMED, OUTCOMES, Candidate, columns_in
from laddermill.configure.guess.sample import ROWS, Sample
from laddermill.configure.guess.weighing import Verdict, weigh
from laddermill.configure.interview import (
    POOLING,
    SKIPPING,
    Dialogue,
    Interview,
    Question,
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
from laddermill.parse.columns import PLAYERS, find_layout, indexes_of, meaning_of
from laddermill.parse.feed import bad_rows_message, find_logs
from laddermill.parse.reader import ParsedLog, open_log
from laddermill.rating.rules import resolve
from laddermill.stops.gate import KINDS

# How many files that seem to be no logs are looked at.
_MOST_UNLIKE = 8
_KINDS_OF_GAME = Words("mode modus gamemode gametype queue playlist variant discipline surface speed")


@dataclass(frozen=True)
class _Shape:
    files: list[LogFile]
    sample: Sample
    candidate: Candidate
    talk: Interview


def init(request: Request, path: Location, runtime: Runtime, dialogue: Dialogue) -> tuple[Given, Checked]:
    """Work out the settings and write them to `path`. An open question raises DataError instead."""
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
            if not talk.open:
                _with_pool(shapes[0].candidate, sample, talk)
            candidate, checked = _settled(shapes[0].candidate, sample, talk)
            label = sample.label
        else:
            label, candidate = "logs of several shapes", Candidate()
            for shape in shapes:
                _add_source(shape, files, talk)
                if talk.open:
                    break
            checked = None if talk.open else check_all(candidate, None, talk)[1]

    if talk.open or checked is None:
        raise DataError(open_message(talk.open, replace(request, accept=talk.request.accept), path, talk.own))
    choice: Choice | None = checked.seen
    given = overlay(talk.settings(candidate), overlay(choice.settings, talk.own) if choice else {})
    # A workbook is edited in place, so a row that is mended or deleted there has to change in the ladder.
    if books and "mode" not in given["log"]:
        given["log"]["mode"] = "mirror"
    settings = resolve(given)[0]
    given |= job_of(request, path)
    notes = {f"log.{key}": note for key, note in candidate.notes.items()}
    notes |= {"system": choice.reason} if choice else {}
    text = settings_text(label, given, notes) + first_run_note(talk.request)
    path.write_whole(lambda sink: sink.write(text.encode()))
    if left_out := _left_out(checked.logs, settings):
        dialogue.tell(f"Left out: {listed(left_out, len(left_out))}.")
    for header in settings.log.skip_rows:
        dialogue.tell(f"Some rows are left out by their {quoted(header)}: see log.skip_rows in the settings.")
    if "date" in given.get("log", {}):
        dialogue.tell(
            "With no dates, the first row is taken as the oldest. If it is the newest, reverse the rows."
        )
    if choice:
        dialogue.tell(f"The system is {given['system']}. {choice.reason}")
    for line in (*_on_wins(settings, checked.logs), *password_advice(request)):
        dialogue.tell(line)
    return given, checked


def _on_wins(settings: Settings, logs: list[ParsedLog]) -> Iterator[str]:
    """Say if a win can lose points."""
    if settings.system == "ron-elo" and settings.rating.get("provisional_games") != 0:
        yield "A win can lose points: in a player's first games, against a far weaker opponent."
    if settings.system == "kalman" and any("score" in name for log in logs for name in log.layout.columns):
        yield "A win can lose points, if its margin is less than was expected."
    if settings.system == "kalman" and any("stat" in name for log in logs for name in log.layout.columns):
        yield "A win can lose points, if the player's own stat is less than was expected."


def _with_pool(candidate: Candidate, sample: Sample, talk: Interview) -> None:
    """Offer a column such as `mode` as the pool. After the questions on roles, it is only a hint."""
    spare = [own for own in sample.columns if own.name not in candidate.headers and own.is_filled.all()]
    column = next(
        (
            own
            for own in spare
            if own.says(_KINDS_OF_GAME) and 1 < len(own.counts) <= 12 and not own.is_numeric
        ),
        None,
    )
    if not column or "pool" in candidate.columns or "pool" in talk.own_log.get("columns", {}):
        return
    name = "all pools" if "overall" in map(str.casefold, column.counts) else "overall"
    pooled = {"log": {"columns": {"pool": column.name}}, "pools": {name: {"includes": "*"}}}
    text = f"{column} could be the pool: a ladder for each of {listed(column.counts, 3)}, and an overall one."
    answers: dict[str, Given] = {"No, one ladder for all.": {}, "Yes.": pooled}
    if not talk.has_asked_roles and (chosen := talk.dialogue.ask(Question(f"{text} Take it?", answers))):
        talk.own = overlay(talk.own, answers[chosen[0]])
    else:
        talk.dialogue.tell(f"{text} For that, add --force {shlex.join(options_of(pooled, {}))}")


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
    # The largest file may be a list of players. It is taken only if none of the next few is more like a log.
    likely = (file for file in rest[:_MOST_UNLIKE] if _is_a_log(file, _weighed_aside(file, log, spool, talk)))
    if can_differ and len(rest) > 1 and (first := next(likely, None)):
        rest = [first, *(file for file in rest if file is not first)]
    unlike = 0
    while rest and (can_differ or not shapes) and unlike < _MOST_UNLIKE:
        first, *rest = rest
        own = replace(
            talk, open=list(talk.open), dialogue=_about(first, talk.dialogue) if shapes else talk.dialogue
        )
        if shapes and not _is_a_log(first, _weighed_aside(first, log, spool, talk)):
            unlike += 1
            continue  # The check of all the files will say what is wrong with it.
        sample, verdict = _weigh_file(first, log, spool, own)
        best = verdict.best
        weigher = functools.partial(weigh, sample=sample, load=functools.partial(_load, sample, spool, own))
        examples, fault = functools.partial(_examples, sample, own), functools.partial(_fault, sample, own)
        candidate = choose(sample, verdict, own, Trials(weigher, examples, fault))
        how = resolve(own.settings(best if own.open else candidate))[0].log
        fitting = [can_differ and _fits(file, how, spool) for file in rest]
        shapes.append(_Shape([first, *itertools.compress(rest, fitting)], sample, candidate, own))
        rest = [file for file, is_taken in zip(rest, fitting, strict=True) if not is_taken]
        if not verdict.candidates:
            break
    return shapes


def _weighed_aside(file: LogFile, log: Log, spool: Spool, talk: Interview) -> Verdict:
    """The verdict on a file, with no question put to the user."""
    with contextlib.suppress(DataError):
        return _weigh_file(file, log, spool, replace(talk, open=[], dialogue=Dialogue()))[1]
    return Verdict([])


def _is_a_log(file: LogFile, verdict: Verdict) -> bool:
    best = verdict.best
    is_likely = best.for_outcome + best.for_matches >= NAMED - CLEAR / 2
    return (
        verdict.is_clear
        or is_likely
        or bool(best.players and (file.named_singly or "played_at" in best.columns))
    )


def _about(file: LogFile, dialogue: Dialogue) -> Dialogue:
    return replace(
        dialogue, ask=lambda asked: dialogue.ask(replace(asked, text=f"{file.label}: {asked.text}"))
    )


def _settled(candidate: Candidate, sample: Sample, talk: Interview) -> tuple[Candidate, Checked | None]:
    """Ask about the dates, and check the candidate on all the logs. None means that a question is open."""
    for question in questions_on_dates(candidate, sample):
        if not ("timezone" in talk.own if "played_at" in candidate.columns else _has_dates(talk.own_log)):
            talk.settle(question)
    if "date" not in talk.own_log and (column := times_left_out(candidate, sample)):
        # Unless the user has said to do without dates, a run has to fail until they can be read.
        candidate = candidate.setting({"date": None}).using(played_at=[column])
    if talk.open:
        return candidate, None
    # Show some of the sample's matches before the slow check of all the logs.
    is_shown = talk.has_asked_roles
    if not (is_shown or sample.is_defined) and (examples := _examples(sample, talk, candidate)):
        talk.dialogue.show(examples)
        is_shown = True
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
    talk.request = replace(talk.request, accept=own.request.accept)
    log = own.settings(candidate)["log"]
    orders = {each.dates.day_first for each in checked.logs} - {None} if checked else set()
    log = ({"day_first": orders.pop()} if len(orders) == 1 else {}) | log
    general = talk.own_log
    source = {key: value for key, value in without(log, OF_ALL_LOGS).items() if value != general.get(key)}
    talk.own = overlay(talk.own, without(own.own, ["system", "log"]))
    talk.own = overlay(talk.own, {"log": {key: log[key] for key in OF_ALL_LOGS if key in log}})

    def sources(changes: Given) -> Given:
        added = ({"match": glob} | overlay(source, changes) for glob in globs)
        return {"sources": [*talk.own.get("sources", ()), *added]}

    if not own.open:
        talk.own |= sources({})
        return
    question = joined(own.open)
    answers = {
        answer: without(settings, ["log"]) | sources(settings.get("log", {}))
        for answer, settings in question.answers.items()
    }
    talk.open.append(Question(f"In the source {listed(globs)}: {question.text}", answers))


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
        headers = itertools.chain(*columns_in(talk.own_log).values())
        has_them = len(sample) and all(indexes_of(sample.headers, header) for header in headers)
        if has_them and (named := as_named(sample, talk.own_log)):
            return sample, _verdict_on_named(named, sample, talk)
        candidates = guessed_within(sample, talk.own_log) if len(sample) else []
        tried.append((sample, weigh(candidates, sample, functools.partial(_load, sample, spool, talk))))

    def standing(pair: tuple[Sample, Verdict]) -> tuple[float, ...]:
        sample, verdict = pair
        best = verdict.best
        # Unfolded, a list of players may be longer than any in the sample.
        is_unfolded = "unfold" in sample.settings
        if is_unfolded and not any(own.header.startswith(sample.settings["unfold"]) for own in best.players):
            return (False,)
        return bool(best.players), round(verdict.weight), verdict.is_clear, is_unfolded, len(sample)

    sample, verdict = max(tried, key=standing)
    if not len(sample):
        raise DataError(f"{sample.label} has no rows, so there is nothing to go by.")
    return sample, verdict


def _verdict_on_named(named: Candidate, sample: Sample, talk: Interview) -> Verdict:
    """What the user has named is clear. But they have not agreed to do without an id that marks copies."""
    ids = [
        own
        for own in sample.columns
        if meaning_of(own.header) == "match_id" and own.name not in named.headers
    ]
    if "match_id" in talk.own_log["columns"] or not any(
        repeats_are_copies(own, named, sample) for own in ids
    ):
        return Verdict([named], is_clear=True)
    return Verdict([replace(named, objections=tuple(objections(named, sample)))])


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


def _examples(sample: Sample, talk: Interview, candidate: Candidate) -> list[str]:
    """Some of the sample's matches as sentences, or none if it does not load."""
    given, table = overlay(talk.settings(candidate), SKIPPING), sample.table
    if not sample.is_whole and (key := sample.named(candidate.columns.get("match_id", ()))):
        # The sample may end in the middle of a match.
        match = groups_of(*key)
        table = table.filter(match != match[-1])
    with _quietly(), contextlib.suppress(DataError):
        request = Request(table, given, accept=frozenset(KINDS), compares_systems=True)
        return check(request, talk.runtime).examples
    return []


def _fault(sample: Sample, talk: Interview, candidate: Candidate) -> str:
    """What the reader says against the sample, read in this way."""
    request = Request(sample.table, talk.settings(candidate), accept=frozenset(KINDS), compares_systems=True)
    try:
        with _quietly():
            checked = check(request, talk.runtime)
    except DataError as error:
        return str(error)
    if any(log.bad_row_count for log in checked.logs):
        return bad_rows_message(checked.logs, most=1)
    return str(checked.result) if isinstance(checked.result, DataError) else ""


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
