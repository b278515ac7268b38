"""What `init` tells the user to type: commands that answer its open questions, and the weekly `[job]`."""

import contextlib
import itertools
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from laddermill.base import limits
from laddermill.base.text import plain
from laddermill.configure.interview import Question
from laddermill.io.locations import Location, database_url, is_database_url, is_url, parse_url
from laddermill.io.settings_file import merge_settings, value_text
from laddermill.jobs.job import Request
from laddermill.model.overrides import parse_override
from laddermill.model.settings import Given, as_names, overlay, without

_MOST_COMMANDS = 3
_UNNAMED, _NEARBY = "LOG", "laddermill.toml"
_FIRST_RUN = "\n# The first run needs: "
_DOTTABLE = re.compile(r"\w+([ /-]\w+)*|-\d+")


def log_names(request: Request) -> list[str]:
    """The logs as a command line names them, with no password. A frame has no name."""
    names = [os.fsdecode(log) if isinstance(log, str | os.PathLike) else "" for log in as_names(request.logs)]
    labels = [parse_url(name).label if is_database_url(name) else name for name in names]
    # A URL that may hide a password anywhere has a label that is no URL.
    return [
        own if own and is_url(own) == is_url(name) else _UNNAMED
        for name, own in zip(names, labels, strict=True)
    ]


def password_advice(request: Request) -> list[str]:
    urls = filter(None, map(database_url, as_names(request.logs)))
    if any(parse_url(url).passwords for url in urls):
        return ["The password is neither written nor shown. Put it in the environment variable PGPASSWORD."]
    return []


def _free_folder(beside: Path) -> str:
    names = itertools.chain(["ladder"], (f"ladder-{number}" for number in itertools.count(2)))
    return next(name for name in names if not any((beside / own).exists() for own in (name, f"{name}.html")))


def job_of(request: Request, path: Location) -> Given:
    """The `[job]` of a settings file at `path`, or nothing if the logs cannot be named from there."""
    names = log_names(request)
    if not isinstance(path, Path) or {"-", _UNNAMED} & set(names):
        return {}

    def relative(name: str) -> str:
        if is_database_url(name) and (url := parse_url(name)).is_sqlite:
            return f"sqlite:///{relative(url.target)}"
        if is_url(name) or name.startswith("~") or Path(name).is_absolute():
            return name
        return Path(os.path.relpath(name, path.parent.resolve())).as_posix()

    logs = list(map(relative, names))
    # The same logs keep their ladder. A new one would not know who has been forgotten.
    with contextlib.suppress(OSError, ValueError):
        old = tomllib.loads(path.read_text("utf-8-sig")).get("job")
        if (
            isinstance(old, dict)
            and "out" in old
            and any(log in logs for log in as_names(old.get("logs", ())))
        ):
            return {"job": old | {"logs": logs}}
    out = _free_folder(path.parent)
    return {"job": {"logs": logs, "out": out, "report": f"{out}.html"}}


def next_command(request: Request, path: Location) -> str:
    words = ["update", *["--config", str(path)] * (str(path) != _NEARBY)]
    if not job_of(request, path):
        words = ["run", *log_names(request), "--config", str(path), "--out", _free_folder(Path())]
    accepting = _accepting(request.accept)
    # The file also knows the stops that were accepted in answer to a question.
    if isinstance(path, Path) and path.is_file():
        accepting = path.read_text("utf-8").partition(_FIRST_RUN)[2].split()
    return shlex.join(["laddermill", *words, *accepting])


def first_run_note(request: Request) -> str:
    """The last line of a settings file, if stops were accepted. No setting accepts them."""
    return f"{_FIRST_RUN}{shlex.join(_accepting(request.accept))}\n" if request.accept else ""


def _accepting(kinds: Iterable[str]) -> list[str]:
    return [word for kind in sorted(kinds) for word in ("--accept", kind)]


def options_of(settings: Given, known: Given, prefix: str = "") -> Iterator[str]:
    """The words of a command line that make these settings, but for those that are `known` anyway."""
    for name, value in settings.items():
        key = prefix + name
        if value == known.get(name):
            continue
        if isinstance(value, Mapping) and prefix.count(".") < 2 and all(map(_DOTTABLE.fullmatch, value)):
            yield from options_of(dict(value), known.get(name, {}), f"{key}.")
        elif prefix == "log.columns." and all(own == plain(own.strip()) for own in as_names(value)):
            for header in as_names(value):
                yield from ("--column", f"{name}={header}")
        else:
            is_bare = isinstance(value, str) and parse_override(key, plain(value.strip())) == value
            yield from ("--set", f"{key}={value if is_bare else value_text(value)}")


def command_of(request: Request, path: Location, own: Given) -> str:
    """The command that the user gave, with `own` as its settings and, under "accept", further stops."""
    request = replace(request, accept=request.accept.union(own.get("accept", ())))
    own = without(own, ["accept"])
    words = [f"./{name}" if name.startswith("-") and name != "-" else name for name in log_names(request)]
    words += ["--to", str(path)] * (str(path) != _NEARBY) + ["--force"] * path.exists()
    words += _accepting(request.accept)
    known = {}
    if isinstance(request.config, str | os.PathLike):
        known = merge_settings(request.config)
        words += ["--config", str(request.config)]
        words += [f"--set={key}=" for key, value in request.overrides.items() if value is None]
    return shlex.join(["laddermill", "init", *words, *options_of(own, known)])


def joined(questions: Sequence[Question]) -> Question:
    """The first questions as one, as long as there is a command for each way to answer them."""
    first, *rest = questions
    for other in rest:
        if not 0 < len(first.answers) * len(other.answers) <= _MOST_COMMANDS:
            break
        pairs = itertools.product(first.answers.items(), other.answers.items())
        answers = {f"{a} {b}": overlay(one, two) for (a, one), (b, two) in pairs}
        first = Question(f"{first.text}\n{other.text}", answers)
    return first


def open_message(questions: Sequence[Question], request: Request, path: Location, own: Given) -> str:
    question = joined(questions)
    answers = list(question.answers.items())
    lines = ["Nothing was written. Paste the command that is true, or run init in a terminal."] * bool(
        answers
    )
    for answer, settings in answers[:_MOST_COMMANDS]:
        lines += [f"# {answer}", command_of(request, path, overlay(own, settings))]
    for answer, settings in answers[_MOST_COMMANDS : 3 * _MOST_COMMANDS]:
        options = [*options_of(without(settings, ["accept"]), {}), *_accepting(settings.get("accept", ()))]
        lines.append(f"# Or with {shlex.join(options)}: {answer}")
    lines += password_advice(request)
    text = question.text.splitlines()[: limits.MESSAGE_LINES - len(lines)]
    return "\n".join(map(plain, [*text, *lines]))
