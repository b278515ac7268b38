"""The page, written as one file or as a site. Names reach it only as JSON, and it shows them only as text."""

import contextlib
import hashlib
import re
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from laddermill.errors import UsageError
from laddermill.queries.standings import check_top
from laddermill.replay.view import LadderView
from laddermill.report.parts import parts_of
from laddermill.report.plan import ONE_FILE, SITE
from laddermill.runtime.workers import local_runtime
from laddermill.tables import save
from laddermill.text import plain
from laddermill.version import __version__

_MOST_BYTES = 9_500_000
_GENERATOR = b'<meta name="generator" content="Laddermill'
# A site's own files are those with such names, in such folders.
_OWN_FOLDER = re.compile(r"laddermill-[0-9a-f]{16}")
_OWN_FILE = re.compile(r"(table|matches|players|results|pool)-[-\da-z]+\.js|(search|odds|ladder)\.js")


def _json(value: Any) -> bytes:
    # With no "<" in it, nothing can end a script early.
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def _page(title: str, folder: str = "", parts: Iterable[tuple[str, Any]] = ()) -> bytes:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("laddermill.report"), autoescape=True)
    embedded = ((name, _json(value).decode()) for name, value in parts)
    template = environment.get_template("page.html")
    return template.render(title=plain(title), folder=folder, parts=embedded, version=__version__).encode()


def write_report(view: LadderView, path: Path, title: str, top: int | None) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so {path} should end in .html.")
    check_top(top)
    room = ONE_FILE
    with local_runtime() as runtime:
        while (
            len(page := _page(title, parts=parts_of(view, room, top, runtime))) > _MOST_BYTES
            and room.pages > 1
        ):
            room = room.times(0.9 * _MOST_BYTES / len(page))
    save(path, lambda sink: sink.write(page))


def write_site(view: LadderView, folder: Path, title: str, top: int | None) -> None:
    """The new parts go into a folder of their own, so a visitor gets the old site or the new one."""
    check_top(top)
    index = folder / "index.html"
    if index.exists() and _GENERATOR not in index.read_bytes()[:1000]:
        raise UsageError(
            f"{index} is not Laddermill's, and would be replaced. Give the site a folder of its own."
        )
    draft, digest = folder / f"laddermill-{uuid.uuid4().hex[:16]}", hashlib.sha256()
    try:
        draft.mkdir(parents=True)
        with local_runtime() as runtime:
            for name, value in parts_of(view, SITE, top, runtime):
                # Scripts, and not JSON, since those also load from a folder on a disk.
                script = b'loaded("%s",%s)\n' % (name.encode(), _json(value))
                (draft / f"{name}.js").write_bytes(script)
                digest.update(script)
        # Named for its content, so that no browser keeps a stale part, and an unchanged site stays as it is.
        current = folder / f"laddermill-{digest.hexdigest()[:16]}"
        current.mkdir(exist_ok=True)
        for part in list(draft.iterdir()):
            part.replace(current / part.name)
        save(index, lambda sink: sink.write(_page(title, current.name)))
        for other in list(folder.iterdir()):
            if other != current and _OWN_FOLDER.fullmatch(other.name) and not other.is_symlink():
                _remove(other)
    except OSError as error:
        raise UsageError(f"Cannot write the site to {folder}: {error.strerror or error}.") from None
    finally:
        _remove(draft)


def _remove(folder: Path) -> None:
    for file in list(folder.iterdir()) if folder.is_dir() else ():
        if _OWN_FILE.fullmatch(file.name):
            file.unlink()
    with contextlib.suppress(OSError):  # It may hold a file that is not ours.
        folder.rmdir()
