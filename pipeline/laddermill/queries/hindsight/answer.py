"""A question to hindsight, checked and answered."""

from collections.abc import Iterator

import pyarrow as pa

from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import Runtime
from laddermill.model.calendar import NEVER
from laddermill.model.settings import (
    Hindsight,
    merge_settings,
    read_section,
)
from laddermill.queries.evidence import rated_matches
from laddermill.queries.hindsight.over_time import over_time
from laddermill.queries.hindsight.records import Question
from laddermill.queries.hindsight.static import static_table
from laddermill.queries.standings import check_top, top_of_each_pool
from laddermill.replay.view import LadderView


def hindsight(view: LadderView, asked: Question, runtime: Runtime) -> Iterator[pa.Table]:
    """A table for each day that is asked for."""
    check_top(asked.top)
    if asked.static and (asked.peak or asked.every):
        raise UsageError(
            "--static gives each player one strength, so it goes with neither --peak nor --every."
        )
    if not asked.static and (asked.since or asked.until or asked.anchors):
        raise UsageError("--from, --until and --anchor go with --static.")
    if strays := [key for key in asked.overrides if not key.startswith("hindsight.")]:
        raise UsageError(f"Only keys of [hindsight] can be set here, and not {quoted(strays[0])}.")
    given = merge_settings(asked.config, asked.overrides, view.reader.version.settings)
    settings = read_section(Hindsight, given.get("hindsight", {}), "hindsight.")
    day = view.day(asked.until or asked.as_of)
    after = NEVER if asked.since is None else view.calendar.start_of(view.first_of(asked.since)) - 1
    until = view.calendar.end_of(day if asked.static else max(day, view.as_of))
    matches = rated_matches(view.replay_input, after, until, view.index.in_pool(asked.pool))
    if matches is None:
        raise DataError(
            f"No match is rated in those days. The ladder has {view.first_day} to {view.last_day}."
        )
    tables = (
        [static_table(view, matches, settings, asked, day)]
        if asked.static
        else over_time(view, matches, settings, asked, day, runtime)
    )
    for table in tables:
        yield view.labels.with_names(table if asked.top is None else top_of_each_pool(table, asked.top))
