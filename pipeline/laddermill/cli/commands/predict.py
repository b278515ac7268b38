"""`laddermill predict`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import say
from laddermill.text import plain


@options.command
@options.ladder
@click.argument("a", required=False)
@click.argument("b", required=False)
@click.option("--fixtures", metavar="FILE", help="Matches to come, laid out like a log, in place of A and B.")
@options.as_of
@options.pool
@click.option("--neutral", is_flag=True, help="Give A no advantage, in a system that has one.")
@options.output
def predict(
    folder: Path,
    a: str | None,
    b: str | None,
    fixtures: str | None,
    as_of: str | None,
    pool: str | None,
    neutral: bool,
    form: str,
    to: options.To,
) -> None:
    """Give A's chances against B, or those of a file of fixtures."""
    from laddermill.cli.output import deliver, places_for, shown
    from laddermill.cli.views.fixtures import show_fixtures
    from laddermill.model.roster import DEFAULT_POOL
    from laddermill.queries.predict import predict, predict_fixtures

    if fixtures and a is None:
        table = predict_fixtures(options.open_ladder(folder), fixtures, as_of, pool, neutral)
        if not deliver([table], form, to):
            show_fixtures(table)
        return
    if fixtures or a is None or b is None:
        raise click.UsageError("Name two players, or else give --fixtures FILE.")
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
            if row["p_draw"]:
                say(f"Win {row['p_a']:.1%}, draw {row['p_draw']:.1%}, loss {row['p_b']:.1%}.")
