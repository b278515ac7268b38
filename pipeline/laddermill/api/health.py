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
from laddermill.queries.health import findings, health
from laddermill.queries.pairs import pairs as find_pairs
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


def health_answer(
    view: LadderView,
    output: Output,
    every: Period | None,
    pool: str | None,
    since: Day | None,
    until: Day | None,
    *,
    pairs: bool,
    top: int | None,
) -> LadderAnswer:
    if top is not None and not pairs:
        raise UsageError("--top goes with --pairs.")
    if pairs and every not in (None, "month"):
        raise UsageError(
            "--pairs has no periods, so it takes no --every. Choose its days with --from and --until."
        )
    if pairs:
        with working() as runtime:
            found = find_pairs(view, pool, since, until, top, runtime)
        return Pairs([found.table], output, view, found.close, top, drawn=found.table)
    every = every or "month"
    figures = health(view, every, pool, since, until)
    return Health([figures.table], output, view, partial(findings, figures), every, drawn=figures.table)
