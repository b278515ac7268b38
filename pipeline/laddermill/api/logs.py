"""Questions about logs, for which no ladder is stored: `init`, `check`, `rate` and the testing of systems."""

from __future__ import annotations

import datetime as dt
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.api import public
from laddermill.api.arguments import Columns, Names, Output, Overrides, Place, as_list, files_of, working
from laddermill.api.building import request
from laddermill.api.ladder import Ladder
from laddermill.api.tables import Frame, TableAnswer
from laddermill.base.errors import DataError, StopError, UsageError
from laddermill.base.text import plain
from laddermill.io.locations import locate
from laddermill.io.settings_file import Config, merge_settings
from laddermill.jobs import unstored
from laddermill.model.calendar import Calendar, Day
from laddermill.model.settings import FILE_KEYS
from laddermill.parse.faults import BAD_ROW_COLUMNS, SAME_MATCH
from laddermill.parse.feed import Logs, bad_rows_message
from laddermill.parse.reader import ParsedLog

if TYPE_CHECKING:
    import pandas as pd


class CheckResult:
    """`error` is what would stop a run, or None. `counts` is what a run would hold, and else empty."""

    def __init__(self, checked: unstored.Checked) -> None:
        self._checked = checked
        rows = pa.concat_tables([log.bad_rows.select(BAD_ROW_COLUMNS) for log in checked.logs])
        self._bad_rows = rows.filter(pc.not_equal(rows["cause"], SAME_MATCH.cause))
        self.error: DataError | None = None
        self.counts: dict[str, int] = {}
        if isinstance(checked.result, DataError):
            self.error = checked.result
        else:
            holds = {"matches": checked.result.matches, "players": checked.players}
            self.counts = holds | msgspec.structs.asdict(checked.result.counts)

    def __repr__(self) -> str:
        return f"<CheckResult: {len(self._bad_rows):,} bad rows, {self.error or self.counts!r}>"

    @property
    def bad_rows(self) -> pd.DataFrame:
        return self._bad_rows.to_pandas()

    @functools.cached_property
    def logs(self) -> list[dict[str, Any]]:
        """How each log was read."""
        return [_how_read(log, self._checked.calendar) for log in self._checked.logs]


def _how_read(log: ParsedLog, calendar: Calendar) -> dict[str, Any]:
    day_first = log.dates.assumed_day_first if log.dates.day_first is None else log.dates.day_first
    order = "day first" if day_first else "month first"
    extents = [extent for extent, _ in log.batches]
    return {
        "log": log.label,
        "layout": log.layout.kind,
        "columns": {name: [log.headers[i] for i in indexes] for name, indexes in log.layout.columns.items()},
        "ignored": [header for i, header in enumerate(log.headers) if header and i not in log.layout.indexes],
        "dates": [order if form == "day and month" else form for form in log.dates.forms],
        "timezone": calendar.zone.key,
        "first_day": calendar.day_of(min(extent.first_time for extent in extents)) if extents else None,
        "last_day": calendar.day_of(max(extent.last_time for extent in extents)) if extents else None,
        "matches": log.matches,
        "void": len(log.strikes),
        "unplayed": log.unplayed,
        "rejected": log.rejected,
    }


@dataclass
class Check(TableAnswer):
    """The table has the bad rows."""

    found: CheckResult
    strict: bool

    def result(self) -> CheckResult:
        self.deliver(lambda answer: None)
        if self.strict and self.found.error:
            raise self.found.error
        return self.found

    @property
    def stops_at_bad_rows(self) -> bool:
        is_stop = isinstance(self.found.error, StopError)
        return bool(len(self.table)) and self.found._checked.stopped_by_rows and not is_stop

    def bad_rows_in_words(self) -> str:
        return bad_rows_message(self.found._checked.logs, most=None)


@public
def check(
    logs: Logs,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    accept: Names = (),
    to: Place | None = None,
    table: str | None = None,
    strict: bool = True,
) -> Check:
    """Read logs as a run would, and keep nothing. `to` gets the bad rows.

    It raises what would stop a run. Without `strict` that is the result's `error`, if the logs can be read.
    """
    output = Output.of(to, table)
    asked = request(logs, system, config, overrides, columns, query, accept, to=output.to)
    with working() as runtime:
        found = CheckResult(unstored.check(asked, runtime))
    return Check([found._bad_rows], output, found, strict)


@dataclass(frozen=True)
class Configured:
    settings: dict[str, Any]
    found: CheckResult
    # The command that builds the ladder.
    next_command: str

    def result(self) -> dict[str, Any]:
        return self.settings


@public
def init(
    logs: Logs,
    to: Place = "laddermill.toml",
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    accept: Names = (),
    force: bool = False,
    ask: Callable[[str, list[str]], str | list[str] | None] = lambda question, answers: None,
    tell: Callable[[str], None] = lambda text: None,
) -> Configured:
    """Work out how to read logs, write the settings to the file `to`, and return them.

    Where it cannot tell, `ask` gets the question and its answers, the best guess first. It returns one of
    them, or a list where several columns have one role. If it returns None, nothing is written, and this
    raises DataError with the commands that would answer. `force` only replaces the file.
    """
    from laddermill.configure import init as init_job
    from laddermill.configure.commands import next_command
    from laddermill.configure.interview import Dialogue

    def show(examples: list[str]) -> None:
        tell("\n".join(["It reads like this:", *(f"  {plain(example)}" for example in examples)]))

    dialogue = Dialogue(
        show,
        lambda question: as_list(ask(question.text, list(question.answers)) or ()),
        lambda text: tell(plain(text)),
    )
    asked = replace(request(logs, system, config, overrides, columns, query, accept), force=force)
    path = locate(to)
    Output(path).protect(files_of(logs))
    with working() as runtime:
        settings, checked = init_job.init(asked, path, runtime, dialogue)
    return Configured(settings, CheckResult(checked), next_command(asked, path))


def rate(
    logs: Logs,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    accept: Names = (),
    as_of: Day | None = None,
) -> Ladder:
    """Rate logs in memory, and write nothing.

    `logs` is a DataFrame, an Arrow table, a file, a folder or a glob, or a list of these. `config` is a
    settings file or a dict of the same shape, and `overrides` has dotted keys, as `--set` does.
    """
    asked = request(logs, system, config, overrides, columns, query, accept, as_of=as_of)
    with working() as runtime:
        return Ladder(unstored.rate(asked, runtime))


@dataclass
class Annotated(TableAnswer):
    _logs: Logs

    def result(self) -> Frame:
        frame = super().result()
        if frame is None or not hasattr(self._logs, "iloc"):
            return frame
        index = cast("pd.DataFrame", self._logs).index
        # An index with names is read like the first columns, and goes back to being the index.
        return frame.iloc[:, index.nlevels if any(index.names) else 0 :].set_axis(index)


@public
def annotate(
    logs: Logs,
    to: Place | None = None,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    accept: Names = (),
    table: str | None = None,
) -> Annotated:
    """The logs' own rows, with ratings and predictions. With `to` they are streamed there instead."""
    output = Output.of(to, table)
    asked = request(logs, system, config, overrides, columns, query, accept, to=output.to)

    def parts() -> Iterator[pa.Table]:
        with working() as runtime:
            yield from unstored.annotate(asked, runtime)

    return Annotated(parts(), output, logs)


@dataclass
class Evaluated(TableAnswer):
    test_from: dt.date
    scores: pa.Table
    # None unless it was asked for.
    calibration: pa.Table | None


@dataclass
class Balanced(TableAnswer):
    """The table begins with this many headers of the log."""

    headers: int


@public
def evaluate(
    logs: Logs,
    *,
    systems: Names = (),
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    accept: Names = (),
    pool: str | None = None,
    test_from: Day | None = None,
    calibration: bool = False,
    by_day: bool = False,
    to: Place | None = None,
    table: str | None = None,
    plot: Place | None = None,
    by: Names = (),
    until: Day | None = None,
) -> Evaluated | Balanced:
    """How well each system (by default, all) predicts the matches from `test_from` on.

    With `by`, a header of the log or a list of them: how far each of their values does better or worse than
    what the settings' system expects, in all matches or in those from `test_from` to `until`.
    """
    from laddermill.jobs import tuning
    from laddermill.queries.scoring import HINDSIGHT

    output = Output.of(to, table, plot)
    names, headers = as_list(systems), list(dict.fromkeys(map(str, as_list(by))))
    if plot and not (calibration or headers):
        raise UsageError("--plot goes with --calibration or --by.")
    if until is not None and not headers:
        raise UsageError("--until goes with --by.")
    if headers and (calibration or by_day or len(names) > 1 or HINDSIGHT in names):
        raise UsageError(
            "--by uses one system, match by match. So it does not go with --calibration, --by-day, "
            "hindsight or a second --system."
        )
    system = names[0] if headers and names else None
    asked = request(logs, system, config, overrides, columns, query, accept, to=output.to)
    if plot:
        # The job guards only `to`.
        settings = merge_settings(asked.config, asked.overrides)
        Output(plot=output.plot).protect(
            [*files_of(logs), *(str(settings.get(key, "")) for key in FILE_KEYS)]
        )
    with working() as runtime:
        if headers:
            values = unstored.balance(asked, headers, pool, test_from, until, runtime)
            # A plot would cast a header such as played_at to the type that it has in our own tables.
            drawn = values.rename_columns({name: f"{name} " for name in values.column_names[: len(headers)]})
            return Balanced([values], output, len(headers), drawn=drawn)
        found = tuning.evaluate(asked, names, pool, test_from, by_day, runtime)
    bands = found.calibration if calibration else None
    rows = found.calibration if calibration else found.scores
    return Evaluated([rows], output, found.test_from, found.scores, bands, drawn=bands)


@dataclass
class Tuned(TableAnswer):
    test_from: dt.date
    settings: dict[str, Any]


@public
def tune(
    logs: Logs,
    to: Place,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    accept: Names = (),
    pool: str | None = None,
    test_from: Day | None = None,
    by_day: bool = False,
    trials: int = 400,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Tuned:
    """Search a system's settings, write them to the file `to`, and return the log loss before and after."""
    from laddermill.jobs import tuning

    if trials < 1 or seed < 0:
        raise UsageError(f"trials has to be 1 or more, and seed 0 or more, not {trials} and {seed}.")
    asked = request(logs, system, config, overrides, columns, query, accept)
    with working(workers, scheduler) as runtime:
        found = tuning.tune(asked, locate(to), pool, test_from, by_day, trials, seed, runtime)
    return Tuned([found.scores], Output(), found.test_from, found.settings)
