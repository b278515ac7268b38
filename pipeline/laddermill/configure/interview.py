"""The questions that `init` asks the user, and the settings file that it writes."""

import contextlib
import datetime as dt
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo

from laddermill.base.errors import DataError, EncodingError, SeveralArrays
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import listed, plain, quoted
from laddermill.base.workers import Runtime
from laddermill.configure.guess.candidates import candidates_of
from laddermill.configure.guess.dates import is_readable, times_left_out, with_dates
from laddermill.configure.guess.joins import Schema
from laddermill.configure.guess.reading import CLEAR, NAMED, Candidate, Roles
from laddermill.configure.guess.sample import MOST_COLUMNS, ROWS, Sample, samples_of
from laddermill.io.databases import Database, fetch
from laddermill.io.json import document_of
from laddermill.io.listing import LogFile
from laddermill.io.locations import database_url
from laddermill.io.records import ANY, PARENT, WHOLE, paths_in
from laddermill.io.settings_file import key_text, value_text
from laddermill.io.source import text_blocks
from laddermill.jobs.job import Request
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, Log, as_names, overlay
from laddermill.rating.rules import resolve

SKIPPING: Given = {"log": {"on_bad_rows": "skip"}}
POOLING: Given = {"log": {"pool": DEFAULT_POOL}}
_MOST_TABLES, _MOST_FILES = 50, 40
# Lists are ranked by their outer fields alone, which is much faster.
_OUTER_COLUMNS = 100
_ENCODINGS = {
    "cp1252": "Western European",
    "latin-1": "Western European, as Latin-1",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1254": "Turkish",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f][^\x00-@]{0,20}")
_OFFSET = re.compile(r"\d:\d\d(?:[.,]\d+)?\s?([+-]\d\d(?::?\d\d)?)$")
# The zones that are offered as answers. Any other can be given with --set.
_ZONES = (
    *(f"Europe/{city}" for city in ("London", "Berlin", "Helsinki", "Moscow")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo")),
    *(f"Asia/{city}" for city in ("Kolkata", "Bangkok", "Shanghai", "Tokyo")),
    "Australia/Sydney",
    "Pacific/Auckland",
)


@dataclass(frozen=True)
class Question:
    text: str
    # Each answer, and the settings that it makes. The first is the default.
    answers: Mapping[str, Given] = field(default_factory=dict)
    # Whether it has one answer that is known to be true, so that it need not be asked.
    is_formality: bool = False


DAY_OR_MONTH = Question(
    "Which comes first in a date? None in the log settles it.",
    {
        "The day: 05/01 is 5 January.": {"log": {"day_first": True}},
        "The month: 05/01 is May 1.": {"log": {"day_first": False}},
    },
)


@dataclass(frozen=True)
class Dialogue:
    """How `init` talks to the user: it shows some matches, asks questions, and tells what it decided."""

    show: Callable[[list[str]], None] = lambda sentences: None
    # It returns the answers that were chosen, which are none without a terminal.
    ask: Callable[[Question], list[str]] = lambda question: []
    tell: Callable[[str], None] = lambda text: None


@dataclass
class Interview:
    """What the user has said so far, and the questions that are left open."""

    request: Request
    runtime: Runtime
    dialogue: Dialogue
    own: Given
    open: list[Question] = field(default_factory=list)
    has_asked_roles: bool = False

    @property
    def own_log(self) -> Given:
        """What the user has said under [log]."""
        return dict(self.own.get("log", {}))

    def settings(self, candidate: Candidate) -> Given:
        return overlay({"system": "glicko2", "log": candidate.log}, self.own)

    def settle(self, question: Question) -> bool:
        if question.answers and (chosen := self.dialogue.ask(question)):
            self.own = overlay(self.own, question.answers[chosen[0]])
            return True
        self.open.append(question)
        return False


def _question_on_encoding(file: LogFile) -> Question:
    answers, seen = {}, set()
    for encoding, script in _ENCODINGS.items():
        with contextlib.suppress(EncodingError):
            for block in text_blocks(file, encoding, 1 << 19, limits_lines=False):
                if not block.text.isascii():
                    if block.text not in seen:
                        words = list(dict.fromkeys(_WORD.findall(block.text)))
                        answers[f"{script}: {listed(words[:3])}."] = {"log": {"encoding": encoding}}
                    seen.add(block.text)
                    break
    return Question(f"{file.label} is not UTF-8, so it needs log.encoding. Which reads rightly?", answers)


def with_query(spool: Spool, talk: Interview) -> Log:
    """The settings for reading, with a query if the log is a SQLite database and none is given."""
    log = resolve(talk.own)[0].log
    url = next(filter(None, map(database_url, as_names(talk.request.logs))), None)
    if log.query or not url or not (database := Database(url)).file:
        return log
    with database.connect(read_only=True) as connection:
        schema = Schema(connection)
        answers = {
            f"{quoted(name)}.": {"log": {"query": schema.query(name)}}
            for name in itertools.islice(schema.columns, _MOST_TABLES)
        }

    def samples(keys: Given) -> list[Sample]:
        first_rows = fetch(url, log._replace(query=f"{keys['query']} limit {ROWS}"), spool)
        return list(samples_of(first_rows, log, spool))

    question = Question("Which table holds the matches? For a query of your own, give --query.", answers)
    return _settled(_narrowed(question, samples)[0], log, talk) if answers else log


def samples_in(file: LogFile, log: Log, spool: Spool, talk: Interview) -> list[Sample]:
    def samples(keys: Given, most_columns: int = _OUTER_COLUMNS) -> list[Sample]:
        how = log._replace(**keys)
        more = _alike(file, log, talk) if how.records == WHOLE else []
        return list(samples_of(file, how, spool, more, most_columns))

    found: list[Sample] = []
    try:
        found = samples({}, _OUTER_COLUMNS if log.records == WHOLE else MOST_COLUMNS)
    except EncodingError:
        question = _question_on_encoding(file)
        if log.encoding != Log().encoding or not question.answers:
            raise
        return samples_in(file, _settled(question, log, talk), spool, talk)
    except SeveralArrays:
        pass
    if log.records:
        # While the question is open, the other files have to be tried with its first answer too.
        return [replace(own, settings={"records": log.records} | own.settings) for own in found]
    if found and not re.search(r"\.json\b", file.label, re.I):
        return found
    document = _document(file, log)
    paths = paths_in(document)
    answers = {f"{quoted(path)}.": {"log": {"records": path}} for path in paths}
    if _alike(file, log, talk):
        answers["None: each file is one match."] = {"log": {"records": WHOLE}}
    # The fields around a list are at hand already if the document is an array, or the list is unfolded.
    is_settled = not answers or isinstance(document, list) or log.unfold
    is_one_row = bool(found) and len(found[0]) == 1 and ANY in paths
    if found and (is_settled or (not is_one_row and _standing(samples({})) >= (NAMED,))):
        return found
    question, best = _narrowed(Question("Which list holds the matches?", answers), samples)
    if found and (best < NAMED or talk.own_log.get("columns")):
        return found
    files = [own for own in as_names(talk.request.logs) if isinstance(own, LogFile)]
    if best < NAMED and not file.named_singly and any(own.size > file.size for own in files):
        raise DataError(f"{file.label} has no list that reads as matches.")
    return samples_in(file, _settled(question, log, talk), spool, talk)


def _document(file: LogFile, log: Log) -> Any:
    with contextlib.suppress(DataError):
        return document_of(file, log, Sizes())
    return None


def _alike(file: LogFile, log: Log, talk: Interview) -> list[LogFile]:
    """Some of the other logs that are JSON objects with the keys of this one."""
    others = [
        own for own in as_names(talk.request.logs) if isinstance(own, LogFile) and own.label != file.label
    ]
    others = [own for own in others if re.search(r"\.json\b", own.label, re.I)][:_MOST_FILES]
    if not others or not isinstance(first := _document(file, log), dict):
        return []
    return [
        own for own in others if isinstance(it := _document(own, log), dict) and it.keys() == first.keys()
    ]


def _is_of_its_rows(candidate: Candidate, sample: Sample) -> bool:
    """Whether a candidate's matches are in the list that is read, and not around it or within an item."""
    names = [own.header for own in candidate.players]
    roles = [*names, *candidate.outcome_headers, *candidate.columns.get("match_id", ())]
    items = {found and found[0] for found in map(re.compile(r".*?\.\d+\.").match, names)}
    is_one_item = len(items) == 1 and None not in items
    inner = sample.settings.get("unfold")
    # Unfolded, a list of matches gives both sides in each row.
    is_within = bool(inner) and len(names) > 1
    return not (is_one_item or is_within or any(name.startswith(f"{PARENT}.") for name in roles))


def _standing(samples: list[Sample]) -> tuple[float, ...]:
    """How well some samples read as matches: by the outcome first. It is empty if they have no players."""
    return max(
        (
            (
                min(own.for_outcome + min(own.for_matches + CLEAR / 2, 0), NAMED)
                * _is_of_its_rows(own, sample),
                "played_at" in own.columns,
                own.weight,
                len(sample),
            )
            for sample in samples
            if len(sample)
            for own in candidates_of(sample, Roles())
        ),
        default=(),
    )


def _narrowed(question: Question, samples: Callable[[Given], list[Sample]]) -> tuple[Question, float]:
    """The question with only the answers that lead to players and, if any do, to a named outcome.

    The likeliest comes first, and the weight of its outcome is returned too.
    """
    standings = {}
    for answer, settings in question.answers.items():
        with contextlib.suppress(DataError):
            if standing := _standing(samples(settings["log"])):
                # Where a whole file reads as a match, its lists are more likely that match's parts.
                is_whole = settings["log"].get("records") == WHOLE
                standings[answer] = (*standing[:2], is_whole, *standing[2:])
    ranked = sorted(standings, key=standings.__getitem__, reverse=True)
    likely = [answer for answer in ranked if standings[answer][0] >= NAMED] or ranked
    most = max((standings[answer][-2] for answer in likely), default=0)
    likely = [answer for answer in likely if standings[answer][-2] > most - 2 * CLEAR]
    answers = {answer: question.answers[answer] for answer in likely or question.answers}
    best = standings[ranked[0]][0] if ranked else 0
    return Question(question.text, answers, is_formality=len(likely) == 1), best


def _settled(question: Question, log: Log, talk: Interview) -> Log:
    """`log` with the question's answer. If it stays open, the first answer serves to work out the rest."""
    first = next(iter(question.answers.values()))
    if question.is_formality:
        talk.own = overlay(talk.own, first)
    said = talk.own if question.is_formality or talk.settle(question) else first
    return log._replace(**{key: said["log"][key] for key in first["log"]})


def questions_on_dates(candidate: Candidate, sample: Sample) -> Iterator[Question]:
    """The questions that the sample's dates raise. The order of day and month needs the whole log."""
    dates = candidate.dates_in(sample)
    if column := times_left_out(candidate, sample):
        times = f"such as {quoted(next(iter(column.counts)))} under {column}"
        answers = {
            "Do without dates, and rate the rows in their order.": {
                "log": with_dates(Candidate(), [], sample).log
            }
        }
        text = (
            f"Dates {times} cannot be read. Give their form, as in --set 'log.date_format=%d %b', and "
            "--set log.first_year=YEAR if they have no year."
        )
        if is_readable(column):
            text = f"There are times {times}."
            answers = {
                f"At the time under {column}.": {"log": with_dates(Candidate(), [column], sample).log}
            } | answers
        yield Question(f"When were the matches played? {text}", answers)
        return
    cells = [cell for column in dates for cell in itertools.islice(column.counts, 500)]
    offsets = {found[1] for cell in cells if (found := _OFFSET.search(cell)) and found[1].strip("+-0:")}
    if offsets:
        text = (
            f"In which time zone do the ladder's days begin? The times have offsets such as {min(offsets)}."
        )
        yield Question(text, {f"{zone}.": {"timezone": zone} for zone in (*_zones_fitting(cells), "UTC")})


def _zones_fitting(cells: list[str]) -> list[str]:
    moments = []
    for cell in cells:
        with contextlib.suppress(ValueError):
            moments.append(dt.datetime.fromisoformat(cell))
    moments = [moment for moment in moments if moment.tzinfo]
    return [
        zone
        for zone in _ZONES
        if moments and all(own.astimezone(ZoneInfo(zone)).utcoffset() == own.utcoffset() for own in moments)
    ][:3]


def _has_heading(value: Any) -> bool:
    """Whether a value gets a TOML heading. An empty table is inline, since in a source it clears [log]'s."""
    return bool(value) and isinstance(value[0] if isinstance(value, list) else value, Mapping)


def _table(
    name: str, table: Mapping[str, Any], notes: Mapping[str, str], is_item: bool = False
) -> Iterator[str]:
    values = {
        key: value for key, value in table.items() if not _has_heading(value) and (is_item or value != {})
    }
    if values and name:
        yield f"\n[[{name[:-1]}]]" if is_item else f"\n[{name[:-1]}]"
    for key, value in values.items():
        note = f"  # {plain(notes[name + key])}" if name + key in notes else ""
        yield f"{key_text(key)} = {value_text(value)}{note}"
    for key, value in table.items():
        if key not in values:
            for own in as_names(value):
                yield from _table(f"{name}{key_text(key)}.", own, notes, isinstance(value, list))


def settings_text(label: str, given: Given, notes: Mapping[str, str]) -> str:
    heading = f"# How to read {plain(label)}. Check it against what laddermill init has shown."
    return "\n".join([heading, "", *_table("", given, notes), ""])
