"""A settings file: reading it, and writing settings as TOML."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from laddermill.base.errors import UsageError
from laddermill.io.locations import LocalPath, Location, is_url, locate
from laddermill.model.overrides import with_overrides
from laddermill.model.settings import FILE_KEYS, Given, JobTable, Settings, as_names, read_section

Config = str | os.PathLike[str] | Mapping[str, Any] | None

_SQLITE = "sqlite:///"
# Strings are matched too, since a # within one begins no comment.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)''', re.S
)


def merge_settings(
    config: Config, overrides: Mapping[str, Any] | None = None, stored: Given | None = None
) -> Given:
    """Lay dotted overrides over a settings file or, if there is none, over a ladder's stored settings."""
    given = read_config(stored if config is None else config)
    return with_overrides(given | side_paths(given, config), overrides)


def read_config(config: Config) -> Given:
    """The settings of a file or a dict, without [job], and with the side files' paths as they are written."""
    given = _read_whole(config)
    read_section(JobTable, given.pop("job", {}), "job.")
    return given


def read_job(config: Config) -> JobTable:
    """The [job] of a file or a dict, with its paths as they lead there from the working folder."""
    job = read_section(JobTable, _read_whole(config).get("job", {}), "job.")
    if config is None or isinstance(config, Mapping):
        return job
    path = locate(config)
    if isinstance(path, LocalPath) and not path.is_file():
        raise UsageError(f"[job] needs a settings file that can be read twice, and {path} is a pipe.")
    logs = tuple(_beside(path, log) for log in as_names(job.logs))
    out, report, site, to = (_beside(path, name) for name in (job.out, job.report, job.site, job.to))
    return job._replace(logs=logs, out=out, report=report, site=site, to=to)


def _beside(file: Location, name: str) -> str:
    """A path that is written in a file, as it leads there from the working folder."""
    if name.startswith(_SQLITE):
        return _SQLITE + _beside(file, name.removeprefix(_SQLITE))
    if name in ("", "-") or is_url(name) or os.path.isabs(os.path.expanduser(name)):  # noqa: PTH111, PTH117
        return name
    return str(file.parent / name)


def _read_whole(config: Config) -> Given:
    if config is None or isinstance(config, Mapping):
        return with_overrides(config or {})
    return with_overrides(_read_file(locate(config)))


def _read_file(path: Location) -> Given:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save the settings file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def side_paths(given: Given, config: Config) -> dict[str, str]:
    """The relative paths in a settings file, as they lead there from the working folder."""
    if config is None or isinstance(config, Mapping):
        return {}
    written = {key: given[key] for key in FILE_KEYS if given.get(key) and isinstance(given[key], str)}
    return {
        key: str(locate(config).parent / path)
        for key, path in written.items()
        if not is_url(path) and not os.path.isabs(path)  # noqa: PTH117
    }


def check_side_paths(settings: Settings) -> None:
    """Refuse a URL that may hold a key, before it gets as far as a file or a message."""
    for key in FILE_KEYS:
        locate(getattr(settings, key))


def key_text(*path: str) -> str:
    import tomlkit

    return ".".join(tomlkit.key(str(part)).as_string() for part in path)


def value_text(value: Any) -> str:
    """A value on one line, with any tables inline."""
    import tomlkit

    array = tomlkit.array()
    array.append(value)
    return array.as_string()[1:-1]


def dotted_lines(given: Mapping[str, Any], *path: str) -> Iterator[str]:
    """A line for each setting, and no headings."""
    for key, value in given.items():
        if isinstance(value, Mapping) and value:
            yield from dotted_lines(value, *path, key)
        else:
            yield f"{key_text(*path, key)} = {value_text(value)}"


def file_text(given: Mapping[str, Any], before: str = "") -> str:
    """A file of these settings, with the layout and all the comments of the text `before`."""
    import tomlkit

    document = tomlkit.parse(before.rstrip("\n") + "\n")
    _edit(document, document.unwrap(), given)
    text = document.as_string()
    # A comment whose key has gone moves to the end.
    lost = _comments(before) - _comments(text)
    return "\n".join([text.strip("\n"), *lost.elements(), ""])


def _edit(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    import tomlkit
    from tomlkit.items import AoT

    for key, value in new.items():
        was = old.get(key)
        if isinstance(value, Mapping) and isinstance(was, Mapping):
            _edit(table[key], was, value)
        elif msgspec.to_builtins(was) != msgspec.to_builtins(value):
            # Among dotted keys, tomlkit would put a heading that takes in the lines below it.
            is_last = isinstance(table, tomlkit.TOMLDocument) and was is None
            may_have_heading = is_last or isinstance(table.get(key), AoT)
            table[key] = value if may_have_heading else tomlkit.value(value_text(value))
    for key in old.keys() - new.keys():
        del table[key]


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _STRING_OR_COMMENT.findall(text) if comment)
