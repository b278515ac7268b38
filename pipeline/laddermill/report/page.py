"""The page as named parts, in one file or as a site. Names reach it only as JSON, and are shown as text."""

import contextlib
import hashlib
import itertools
import os
import re
import sys
import tempfile
import uuid
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.base.errors import BusyError, UsageError
from laddermill.base.spool import Spool, Spooled, in_groups, temporary_spool
from laddermill.base.text import plain
from laddermill.base.workers import Runtime, local_runtime
from laddermill.io.buckets import BucketPath
from laddermill.io.locations import LocalPath, Location, is_database_url
from laddermill.jobs.outputs import inputs_of_ladder, protect
from laddermill.model.matches import Matches
from laddermill.queries.standings import check_top
from laddermill.rating.draws import draw_rates
from laddermill.rating.rules import Rules
from laddermill.replay.view import LadderView
from laddermill.report.events import Events
from laddermill.report.matches import MOST_NAMED, Seats
from laddermill.report.plan import ONE_FILE, SITE, People, Room, make_plan
from laddermill.report.players import Pages
from laddermill.report.scales import FINE, Scales
from laddermill.report.standings import ROWS_PER_PART, Batcher, Part, Standings, histogram
from laddermill.version import __version__

_RESULTS = 300
_ROWS_PER_SHARD = 1200
# The pages are made in about so many groups. Fewer take more memory, and more take many more scratch files.
_GROUPS = 32
# The events' tables may have so many rows for each that the players' pages may have.
_SHARE_FOR_EVENTS = 0.25


def parts_of(view: LadderView, room: Room, top: int | None, runtime: Runtime) -> Iterator[Part]:
    # The players alone take much memory here, so less than usual waits in it.
    sizes = replace(runtime.sizes, spool_bytes=runtime.sizes.spool_bytes // 16)
    with temporary_spool(replace(runtime, sizes=sizes)) as spool:
        yield from _parts(view, room, top, spool, sizes.working_rows)


def _parts(view: LadderView, room: Room, top: int | None, spool: Spool, most_rows: int) -> Iterator[Part]:
    rates = draw_rates(view.cursor_for_predictions(view.as_of).pools)
    people, scales = People(view), Scales(view)
    plan = make_plan(view, people, room, top)
    standings = Standings(view, people, scales, plan)
    count, shown_pools = int(plan.has_page.sum()), len(np.unique(people.pool[plan.in_tables]))
    results = int(np.clip(room.match_rows / 20 / max(shown_pools, 1), 5, _RESULTS))
    shards = int(np.clip((plan.match_rows + count * 15) // _ROWS_PER_SHARD, 1, max(count, 1)))
    shard = people.shards(shards).astype(np.uint32)
    event_pages = Events(people, plan, spool)
    seats = Seats(view, people, scales, event_pages, plan.has_page, results)
    waiting: list[Spooled] = []
    sizes: list[int] = []

    def add_matches(rules: Rules, matches: Matches, events: np.ndarray, played_in: np.ndarray) -> None:
        for table in seats.tables(rules, matches, events, played_in):
            waiting.append(spool.put(table.append_column("key", [shard[to_numpy(table["player"])]])))
            sizes.append(len(table))

    yield from standings.parts(Batcher(view.pool_rules, add_matches))
    yield from event_pages.parts(room.match_rows * _SHARE_FOR_EVENTS)
    pages = Pages(view, people, scales, plan, standings)
    yield "aliases", people.former_ids(view, plan.has_page)

    players, table = standings.today
    latest = seats.results()
    ratings, is_ranked = to_numpy(table["rating"]), to_numpy(table["rank"].is_valid())
    pools = []
    for start, stop in itertools.pairwise([*np.flatnonzero(run_starts(people.pool[players])), len(players)]):
        pool = int(people.pool[players[start]])
        if pool not in standings.extents:
            continue
        name, shown = plain(view.index.pools[pool].as_py()), ~people.is_hidden[players[start:stop]]
        pools.append({"number": pool, "name": name, "players": int(shown.sum()), **scales.of_pool(pool)})
        yield f"results-{pool}", latest.get(pool)
        details = {
            "extents": standings.extents[pool],
            "podiums": standings.podiums[pool],
            "histogram": histogram(ratings[start:stop][is_ranked[start:stop]]),
            "draw_rate": float(rates[pool]),
        }
        yield f"pool-{pool}", details
    paged = plan.has_page[players]
    yield from scales.odds(players[paged], table.select(["rating", "deviation"]).filter(paged))
    ladder = {
        "as_of": view.as_of,
        "matches": seats.matches,
        "pools": sorted(pools, key=lambda pool: not pool["includes"]),
        "days": plan.days,
        "has_days_played": plan.has_days_played,
        "starts_empty": standings.starts_empty,
        "snapshots": plan.snapshots,
        "previous": plan.previous,
        "seasons": [
            {"name": name, "label": plain(name), "eve": eve, "end": end}
            for name, (eve, end) in plan.seasons.items()
        ],
        "closed": view.schedule.closed_day,
        "reasons": pages.reasons,
        "top": top,
        "left_out": plan.left_out,
        "tiers": scales.tiers,
        "fine": FINE,
        "shards": shards,
        "events": {"first_day": event_pages.first_day, "shards": event_pages.shards},
        "rows_per_part": ROWS_PER_PART,
        "most_named": MOST_NAMED,
    }
    yield "ladder", ladder

    del standings, table  # The pages need their memory.
    yield "search", pages.search()
    rows_each = int(np.clip(sum(sizes) // _GROUPS, most_rows // 16, most_rows))
    yield from pages.parts(spool.partition(map(Spooled.collect, waiting), sum(sizes), rows_each), shards)


_MOST_BYTES = 9_500_000
_BYTES_PER_TASK = 1 << 20
_GENERATOR = b'<meta name="generator" content="Laddermill'
_PART_START = b'loaded("'
# A file is part of a site if its folder and its name fit these patterns, and it begins with _PART_START.
_OWN_FOLDER = re.compile(r"laddermill-[0-9a-f]{16}")
_OWN_FILE = re.compile(
    r"(table|matches|players|results|pool|odds|events|places)-[-\da-z]+\.js|(search|aliases|odds|ladder)\.js"
)


def _json(value: Any) -> bytes:
    # With no "<" in it, nothing can end a script early.
    return msgspec.json.encode(value).replace(b"<", rb"\u003c")


def _page(title: str, folder: str = "", parts: Iterable[tuple[str, Any]] = ()) -> bytes:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("laddermill.report"), autoescape=True)
    embedded = ((name, _json(value).decode()) for name, value in parts)
    template = environment.get_template("page.html")
    return template.render(title=plain(title), folder=folder, parts=embedded, version=__version__).encode()


def _protect(view: LadderView, path: Location) -> None:
    if is_database_url(path):
        raise UsageError("A report is written to a disk or a bucket, and not to a database. Give a path.")
    protect(path, inputs_of_ladder(view.reader.version))


def write_report(view: LadderView, path: Location, title: str, top: int | None) -> None:
    _protect(view, path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The report is a web page, so {path} should end in .html.")
    check_top(top)
    room = ONE_FILE
    with local_runtime() as runtime:
        while True:
            page = _page(title, parts=parts_of(view, room, top, runtime))
            if len(page) <= _MOST_BYTES or room.pages <= 1:
                break
            room = room.times(0.9 * _MOST_BYTES / len(page))
    path.write_whole(lambda sink: sink.write(page))
    if path.name == "index.html":  # It may have replaced a site, whose parts would stay for anyone to read.
        with _writing_to(path.parent):
            _remove_parts(path.parent)


def write_site(view: LadderView, folder: Location, title: str, top: int | None) -> None:
    """Write the site. New parts go into a folder of their own, so a visitor gets the old site or the new."""
    index = folder / "index.html"
    _protect(view, folder)
    _protect(view, index)
    check_top(top)
    with _writing_to(folder):
        old_page = index.read_start(1000) if index.exists() else None
        if old_page is not None and _GENERATOR not in old_page:
            raise UsageError(
                f"{index} is not Laddermill's, and would be replaced. Give the site a folder of its own."
            )
    if isinstance(folder, BucketPath):
        return _upload_site(view, folder, title, top, old_page or b"")
    with _writing_to(folder), _locked(folder):
        draft = folder / f"laddermill-{uuid.uuid4().hex[:16]}"
        draft.mkdir()
        try:
            # Named for its content, so no browser keeps a stale part, and an unchanged site stays as it is.
            current = folder / f"laddermill-{_write_parts(view, top, draft)[:16]}"
            current.mkdir(exist_ok=True)
            for part in list(draft.iterdir()):
                target = current / part.name
                if target.exists() and not _is_part(target):
                    _protect(view, target)
                part.replace(target)
            index.write_whole(lambda sink: sink.write(_page(title, current.name)))
            _remove_parts(folder, but=[current.name])
        finally:
            _remove(draft)


def _upload_site(view: LadderView, site: BucketPath, title: str, top: int | None, old_page: bytes) -> None:
    """Upload the site. The old page's parts stay until the next build, since an open tab needs them."""
    with tempfile.TemporaryDirectory(prefix="laddermill-") as draft, local_runtime() as runtime:
        current = site / f"laddermill-{_write_parts(view, top, Path(draft))[:16]}"
        there = {(each.name, each.listed_size) for each in current.objects()}
        parts = [part for part in Path(draft).iterdir() if (part.name, part.stat().st_size) not in there]
        list(runtime.threads.map(lambda part: (current / part.name).upload(part, is_immutable=True), parts))
    (site / "index.html").write_whole(lambda sink: sink.write(_page(title, current.name)))
    _remove_parts(site, but=[current.name, *_OWN_FOLDER.findall(old_page.decode("latin-1"))])


def _write_parts(view: LadderView, top: int | None, folder: Path) -> str:
    """Write each part as a script, and return a digest of them all."""

    def write(task: list[tuple[str, bytes]]) -> bytes:
        digest = hashlib.sha256()
        for name, text in task:
            # Scripts, and not JSON, since those also load from a folder on a disk.
            script = b'%s%s",%s)\n' % (_PART_START, name.encode(), text)
            (folder / f"{name}.js").write_bytes(script)
            digest.update(script)
        return digest.digest()

    with _one_allocator(), local_runtime() as runtime:
        parts = ((name, _json(value)) for name, value in parts_of(view, SITE, top, runtime))
        tasks = in_groups(parts, _BYTES_PER_TASK, lambda part: len(part[1]))
        return hashlib.sha256(b"".join(runtime.threads.map(write, tasks))).hexdigest()


@contextlib.contextmanager
def _one_allocator() -> Iterator[None]:
    """Have Arrow use NumPy's allocator, so that each can reuse the memory that the other has freed."""
    before = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(before)


@contextlib.contextmanager
def _writing_to(folder: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write the site to {folder}: {error.strerror or error}.") from None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder itself, so that no lock file is published with the site."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(
                    f"Another process is writing {folder}. Try again when it has finished."
                ) from None
            except OSError:
                pass  # A site may well lie on a file system that has no locks.
        yield


def _is_part(file: LocalPath) -> bool:
    """Whether the file is a part of a site. A part that was cut short counts, even if it is empty."""
    is_named_so = _OWN_FILE.fullmatch(file.name) and file.is_file()
    return bool(is_named_so) and _PART_START.startswith(file.read_start(len(_PART_START)))


def _remove_parts(site: Location, but: Collection[str] = ()) -> None:
    if isinstance(site, BucketPath):
        for name, group in itertools.groupby(
            site.objects(), lambda each: each.path[len(site.path) :].split("/")[1]
        ):
            old, objects = site / name, list(group)
            if name not in but and _OWN_FOLDER.fullmatch(name):
                parts = [each for each in objects if each.parent == old and _OWN_FILE.fullmatch(each.name)]
                if parts == objects:
                    old.remove(is_folder=True)
                else:
                    for each in parts:
                        each.remove(is_folder=False)
        return
    for folder in list(site.iterdir()):
        if folder.name not in but and _OWN_FOLDER.fullmatch(folder.name) and not folder.is_symlink():
            _remove(folder)


def _remove(folder: LocalPath) -> None:
    if not folder.is_dir():
        return
    for file in list(folder.iterdir()):
        if _is_part(file):
            file.unlink()
    with contextlib.suppress(OSError):  # It may hold a file that is not ours.
        folder.rmdir()
