"""The answers of `health`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.api.answers import LadderAnswer
from laddermill.api.arguments import Output, working
from laddermill.base.errors import UsageError
from laddermill.model.calendar import Day
from laddermill.model.settings import Period
from laddermill.queries.findings import findings
from laddermill.queries.health import health
from laddermill.queries.newcomers import newcomers as find_newcomers
from laddermill.queries.pairs import pairs as find_pairs
from laddermill.queries.pairs import teammates as find_teammates
from laddermill.queries.standings import pool_by_pool
from laddermill.replay.schedule import Era
from laddermill.replay.view import LadderView


@dataclass
class Health(LadderAnswer):
    # What stands out in one pool's rows, under its rules at their end.
    _findings: Callable[[pa.Table, Era], list[str]]
    every: str

    def pools(self) -> Iterator[tuple[pa.Table, list[str]]]:
        """Each pool's rows and what stands out in them, the pool with most matches first."""
        for rows in sorted(pool_by_pool(self.table), key=lambda rows: -pc.sum(rows["matches"]).as_py()):
            era = self.era(rows["pool"][0].as_py(), rows["as_of"][-1].as_py())
            yield rows, self._findings(rows, era)


@dataclass
class Pairs(LadderAnswer):
    # The pairs that stand out, whatever their points.
    close: pa.Table
    top: int | None


@dataclass
class Teammates(LadderAnswer):
    top: int | None


@dataclass
class Newcomers(LadderAnswer):
    top: int | None


def health_answer(
    view: LadderView,
    output: Output,
    every: Period | None,
    pool: str | None,
    since: Day | None,
    until: Day | None,
    *,
    pairs: bool,
    teammates: bool,
    newcomers: bool,
    top: int | None,
) -> LadderAnswer:
    asked = {"--pairs": pairs, "--teammates": teammates, "--newcomers": newcomers}
    lists = [option for option, is_asked in asked.items() if is_asked]
    if len(lists) > 1:
        raise UsageError(f"{' and '.join(lists)} give different tables. Ask for one at a time.")
    if top is not None and not lists:
        raise UsageError("--top goes with --pairs, --teammates or --newcomers.")
    if lists and every not in (None, "month"):
        raise UsageError(
            f"{lists[0]} has no periods, so it takes no --every. Choose its days with --from and --until."
        )
    if newcomers:
        table = find_newcomers(view, pool, since, until, top)
        return Newcomers([table], output, view, top, drawn=table)
    if teammates:
        with working() as runtime:
            table = find_teammates(view, pool, since, until, top, runtime)
        return Teammates([table], output, view, top, drawn=table)
    if pairs:
        with working() as runtime:
            found = find_pairs(view, pool, since, until, top, runtime)
        return Pairs([found.table], output, view, found.close, top, drawn=found.table)
    every = every or "month"
    figures = health(view, every, pool, since, until)
    return Health([figures.table], output, view, partial(findings, figures), every, drawn=figures.table)
