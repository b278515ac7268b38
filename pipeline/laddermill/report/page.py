"""The report as one HTML file. Names reach it only as JSON, and its script shows them only as text."""

from pathlib import Path

import jinja2

from laddermill.errors import UsageError
from laddermill.queries.standings import check_top
from laddermill.replay.view import LadderView
from laddermill.report.figures import gather_figures
from laddermill.tables import save
from laddermill.text import plain
from laddermill.version import __version__

_MOST_BYTES = 9_500_000
_MOST_PLAYERS = 2_000


def write_report(view: LadderView, path: Path, title: str, top: int | None) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so {path} should end in .html.")
    check_top(top)
    environment = jinja2.Environment(loader=jinja2.PackageLoader("laddermill.report"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    template = environment.get_template("page.html")
    room = _MOST_PLAYERS
    while True:
        figures = gather_figures(view, room, top)
        page = template.render(title=plain(title), figures=figures, version=__version__).encode()
        if len(page) <= _MOST_BYTES or room == 1:
            break
        room //= 2
    save(path, lambda sink: sink.write(page))
