"""What reaches the terminal. Every message passes through `plain`, since it may hold users' text."""

from __future__ import annotations

import contextlib
import datetime as dt
import io
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import TYPE_CHECKING, Any, TypeVar

import click

from laddermill.base.text import plain
from laddermill.base.workers import Advance, ignore

if TYPE_CHECKING:
    import pyarrow as pa

    from laddermill.api.tables import TableAnswer

Shown = TypeVar("Shown", bound="TableAnswer")
Row = Mapping[str, Any]
# A heading, and a cell from a row. Numbers are right-aligned, which a heading that starts with ">" asks for.
Columns = Mapping[str, Callable[[Row], str]]


def say(text: str = "", aside: bool = False, **style: Any) -> None:
    """Print to stdout, or as an aside to stderr."""
    stream = sys.stderr if aside else sys.stdout
    safe = "\n".join(map(plain, text.split("\n")))
    encoding = getattr(stream, "encoding", None) or "utf-8"
    safe = safe.encode(encoding, "backslashreplace").decode(encoding)
    click.echo(click.style(safe, **style) if style else safe, file=stream)


def show_error(message: str) -> None:
    say(f"Error: {message}", aside=True, fg="red")


def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    say(f"Warning: {message}", aside=True, fg="yellow")


@contextlib.contextmanager
def progress_bar(name: str, total: int, unit: str) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield ignore
        return
    from rich import progress
    from rich.console import Console
    from rich.text import Text

    class Rate(progress.ProgressColumn):
        def render(self, task: progress.Task) -> Text:
            if not task.speed:
                return Text()
            return Text(f"{task.speed / 1e6:,.0f} MB/s" if unit == "bytes" else f"{task.speed:,.0f} {unit}/s")

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        Rate(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(name, total=total or None)
        yield lambda amount: bar.advance(task, amount)


def show(answer: Shown, form: str, view: Callable[[Shown], None] | None = None) -> None:
    """Deliver a table as `--to`, `--format` and `--plot` ask. Without a view, people get CSV."""
    if form == "table" and view:
        answer.deliver(view, for_people=True)
    else:
        answer.deliver(lambda answer: print_table(answer.parts, "csv" if form == "table" else form))
    say_written(answer.output.to, answer.output.plot)


def say_written(*places: object) -> None:
    for place in filter(None, places):
        say(f"Wrote {place}.", aside=True)


def print_json(value: object) -> None:
    from laddermill.api.tables import to_json

    say(to_json(value).decode())


def print_table(parts: Iterable[pa.Table], form: str) -> None:
    from laddermill.api.tables import WRITERS

    if sys.stdout.isatty():
        buffer = io.BytesIO()
        WRITERS[f".{form}"](parts, buffer)
        say(buffer.getvalue().decode().rstrip("\n"))
    else:
        sys.stdout.flush()
        WRITERS[f".{form}"](parts, sys.stdout.buffer)


def shown(value: float | None, places: int = 0, signed: bool = False) -> str:
    """Rounded half up."""
    if value is None:
        return ""
    rounded = Decimal(repr(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP) + 0
    return f"{rounded:+}" if signed and rounded else f"{rounded}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def show_rows(rows: Sequence[Row], columns: Columns) -> None:
    """Columns with nothing in them are left out."""
    cells = {heading: [plain(cell(row)) for row in rows] for heading, cell in columns.items()}
    padded = []
    for heading, texts in cells.items():
        if any(texts):
            texts = [heading.lstrip(">"), *texts]
            width = max(map(_width, texts))
            gaps = (" " * (width - _width(text)) for text in texts)
            padded.append(
                [
                    gap + text if heading[0] == ">" else text + gap
                    for gap, text in zip(gaps, texts, strict=True)
                ]
            )
    lines = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
    if lines:
        say(lines[0], bold=True)
        say("\n".join(lines[1:]))


def text(name: str) -> Callable[[Row], str]:
    return lambda row: (
        "" if row[name] is None else f"{row[name]:,}" if isinstance(row[name], int) else str(row[name])
    )


def number(name: str, places: int, signed: bool = False) -> Callable[[Row], str]:
    return lambda row: shown(row[name], places, signed)


def player_cell(rows: Iterable[Row], column: str = "player") -> Callable[[Row], str]:
    """The name where there is one, with the player beside it if these rows have namesakes."""
    name = column.replace("player", "name")
    bearers = Counter(label for label, _ in {(row.get(name), row[column]) for row in rows})
    return lambda row: (
        row[column]
        if not row.get(name)
        else row[name]
        if bearers[row[name]] == 1
        else f"{row[name]} ({row[column]})"
    )


def when(time: dt.datetime) -> str:
    """Midnight stands for a day with no time."""
    return f"{time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
