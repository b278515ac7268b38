"""What `forecast` prints."""

from laddermill.api.forecast import Forecast
from laddermill.base.text import counted
from laddermill.cli.output import number, player_cell, say, show_rows

_ROWS_SHOWN = 64
_MEANS = {
    ">Expected points": "expected_points",
    ">Expected wins": "expected_wins",
    ">Expected place": "expected_place",
}


def _percent(chance: float) -> str:
    """Runs cannot show that something is certain, or impossible."""
    return "<0.1%" if chance < 0.0005 else ">99.9%" if chance > 0.9995 else f"{chance:.1%}"


def show_forecast(forecast: Forecast) -> None:
    table, runs = forecast.table, forecast.runs
    rows = table[:_ROWS_SHOWN].to_pylist()
    say(f"From {counted(runs.count, 'run')}, with the ratings of {forecast.as_of}")
    columns = {"Player": player_cell(rows)}
    if "points" in table.column_names:
        columns[">Points"] = lambda row: f"{row['points']:g}"
    columns |= {heading: number(name, 1) for heading, name in _MEANS.items() if name in table.column_names}
    columns[">First"] = lambda row: _percent(row["p_first"])
    if 1 < runs.places < len(table):
        columns[f">Top {runs.places}"] = lambda row: _percent(row["p_top"])
    show_rows(rows, columns)
    if len(table) > len(rows):
        say(f"--to FILE writes the other {len(table) - len(rows):,} too.")
