"""Fixtures with their chances, as `predict --fixtures` prints them."""

from collections.abc import Callable

import pyarrow as pa

from laddermill.cli.output import Row, number, show_rows
from laddermill.tables import AS_TYPED
from laddermill.text import plain


def show_fixtures(table: pa.Table) -> None:
    def cell(name: str) -> Callable[[Row], str]:
        return lambda row: "" if row[name] is None else str(row[name])

    own = {plain(field.name): cell(field.name) for field in table.schema if field.metadata == AS_TYPED}
    figures = {">Expected": "expected", ">Win": "p_a", ">Draw": "p_draw", ">Loss": "p_b"}
    show_rows(table.to_pylist(), own | {heading: number(name, 3) for heading, name in figures.items()})
