"""What `predict` prints."""

from collections.abc import Callable

import pyarrow as pa

from laddermill.base.text import decimals_for, plain
from laddermill.cli.console import say
from laddermill.cli.output import Row, number, show_rows, shown
from laddermill.io.tables import AS_TYPED
from laddermill.model.roster import DEFAULT_POOL
from laddermill.replay.view import LadderView


def show_chances(table: pa.Table, view: LadderView, is_neutral: bool) -> None:
    for row in table.to_pylist():
        traits = view.era_on(row["as_of"], row["pool"]).rules.traits
        places = decimals_for(traits.centre)
        at_home = ", with the advantage," if traits.advantage and not is_neutral else ""
        first, second = (
            f"{row.get(f'name_{side}') or row[f'player_{side}']} ({shown(row[f'rating_{side}'], places)})"
            for side in "ab"
        )
        where = "" if row["pool"] == DEFAULT_POOL else f" in {row['pool']}"
        say(
            plain(
                f"{first}{at_home} is expected to score {row['expected']:.3f} against {second}{where}, "
                f"as of {row['as_of']}."
            )
        )
        if row["p_draw"]:
            say(f"Win {row['p_a']:.1%}, draw {row['p_draw']:.1%}, loss {row['p_b']:.1%}.")


def show_fixtures(table: pa.Table) -> None:
    def cell(name: str) -> Callable[[Row], str]:
        return lambda row: "" if row[name] is None else str(row[name])

    own = {plain(field.name): cell(field.name) for field in table.schema if field.metadata == AS_TYPED}
    figures = {">Expected": "expected", ">Win": "p_a", ">Draw": "p_draw", ">Loss": "p_b"}
    show_rows(table.to_pylist(), own | {heading: number(name, 3) for heading, name in figures.items()})
