"""`laddermill predict`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import say
from laddermill.text import plain


@options.command
@options.ladder
@click.argument("a")
@click.argument("b")
@options.as_of
@options.pool
@click.option("--neutral", is_flag=True, help="Give A no advantage, in a system that has one.")
@options.output
def predict(
    folder: Path,
    a: str,
    b: str,
    as_of: str | None,
    pool: str | None,
    neutral: bool,
    form: str,
    to: options.To,
) -> None:
    """Give A's expected score against B."""
    from laddermill.cli.output import deliver, places_for, shown
    from laddermill.model.roster import DEFAULT_POOL
    from laddermill.queries.predict import predict

    view = options.open_ladder(folder)
    table = predict(view, a, b, as_of, pool, neutral)
    if not deliver([table], form, to):
        places = places_for(table["rating_a"])
        at_home = (
            ", with the advantage,"
            if view.era_on(view.day(as_of)).rules.traits.advantage and not neutral
            else ""
        )
        for row in table.to_pylist():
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
