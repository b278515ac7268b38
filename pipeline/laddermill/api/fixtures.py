"""`predict --fixtures`: the fixtures are read, put to the gate, and predicted."""

import pyarrow as pa

from laddermill.base.errors import warn
from laddermill.base.text import listed
from laddermill.model.calendar import Day
from laddermill.parse.feed import Logs
from laddermill.queries.annotate import predicted, read_fixtures
from laddermill.replay.view import LadderView
from laddermill.stops.gate import pass_gate
from laddermill.stops.misses import fixture_stops


def predict_fixtures(
    view: LadderView, logs: Logs, as_of: Day | None, pool: str | None, neutral: bool, accept: frozenset[str]
) -> pa.Table:
    fixtures = read_fixtures(view, logs, as_of, pool)
    pass_gate(fixture_stops(view, fixtures, neutral), accept)
    if fixtures.newcomers:
        warn(f"The ladder does not know {listed(fixtures.newcomers)}. They are predicted as newcomers.")
    return predicted(fixtures, neutral)
