"""What a name stands for: a `Location`, which is on a disk or in a bucket, or else a database's URL."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import parse_qsl, quote, unquote, unquote_to_bytes, urlsplit

from laddermill.base.disk import replacing, user_path
from laddermill.base.errors import UsageError
from laddermill.base.text import UNPRINTABLE, storable
from laddermill.io.buckets import BucketPath, in_bucket

# Before Python 3.12, Path itself cannot be subclassed.
if sys.platform == "win32":
    from pathlib import WindowsPath as _SystemPath
else:
    from pathlib import PosixPath as _SystemPath

_PASSWORD = re.compile(r"(password|passwd|pwd)\s*=", re.I)
# Other ways to name a database: JDBC, a URL with a slash missing, libpq's keywords, and user:password@host.
_CONNECTION = re.compile(
    r"\s*(jdbc:|(sqlite|postgres(ql)?)(\+\w+)?:|(host|hostaddr|dbname)\s*=\s*\S+\s+\w+\s*=|[^/\\:]{2,}:.*@)",
    re.I,
)
_SECRET_KEYS = ("password", "secret", "scram_client_key", "scram_server_key")
# How libpq's usual parameters begin. Any other may be a misspelt password, or a part of one after an &.
_PLAIN_KEYS = (
    *("host", "port", "dbname", "user", "service", "passfile", "options", "application_name", "ssl", "gss"),
    *("connect_timeout", "client_encoding", "channel_binding", "keepalives", "target_session_attrs"),
)
_SQLITE_ENDINGS = (".db", ".sqlite", ".sqlite3")
ESCAPE_ADVICE = "In a password, write / as %2F, @ as %40 and & as %26, or set PGPASSWORD instead."


class LocalPath(_SystemPath):
    """A `Path` with the further methods of a `Location`."""

    def normalized(self) -> "LocalPath":
        """Absolute and without `..`. Unlike `resolve`, this follows no link."""
        return LocalPath(os.path.normpath(self.absolute()))

    def is_same_file(self, other: str | os.PathLike[str]) -> bool:
        """By the file's identity, since a link or another case may spell the same file."""
        return Path(other).is_file() and self.samefile(other)

    def size(self) -> int:
        """In bytes, and 0 if there is no such file."""
        return self.stat().st_size if self.is_file() else 0

    def children(self) -> list[str]:
        """The names in this folder."""
        return [child.name for child in self.iterdir()]

    def read_start(self, size: int) -> bytes:
        with self.open("rb") as file:
            return file.read(size)

    def write_whole(self, write: Callable[[IO[bytes]], object]) -> None:
        """Replace the file whole, or not at all. A link stays a link, and the file keeps its permissions."""
        path = Path(os.path.realpath(self))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as sink:
                if path.exists():
                    shutil.copymode(path, sink.name)
                write(sink)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from None


# Each has name, suffix, parts, parent, parents, `/`, exists, resolve, read_text and the methods above.
Location = LocalPath | BucketPath


def locate(name: str | os.PathLike[str]) -> Location:
    """What a user means by a path or a bucket's URL. Any other URL is refused."""
    return in_bucket(name) or LocalPath(user_path(name))


# An origin says where a log comes from: a real path or a URL, and on a second line the sheet or the query.


def origin_path(origin: str) -> str:
    return origin.partition("\n")[0]


def origin_part(origin: str) -> str:
    """The sheet or the query, or "" for a whole file."""
    return origin.partition("\n")[2]


def with_part(path: str, part: str) -> str:
    return f"{path}\n{part}"


def plain_origin(origin: str) -> str:
    """A query is one origin whatever its white space outside quotes, and under either name of PostgreSQL."""
    path, newline, part = origin.partition("\n")
    words = re.findall(r"""'[^']*'|"[^"]*"|\w+|\S""", part)
    return re.sub("^postgres://", "postgresql://", path) + newline + " ".join(words)


def is_url(text: object) -> bool:
    """Whether this is meant for a database or a server, in any spelling. It may then hold a password."""
    if not isinstance(text, str | os.PathLike):
        return False
    name = os.fsdecode(text)
    if re.match(r"\s*[a-z][\w+.:-]+://", name, re.I):
        return True
    return bool(
        "://" in name[2:] or _PASSWORD.search(name) or _CONNECTION.match(name)
    ) and not os.path.lexists(name)


def is_database_url(text: object) -> bool:
    return is_url(text) and not in_bucket(text)


def database_url(log: object) -> str | None:
    """The URL that a log is, or that a SQLite file's name stands for."""
    if not isinstance(log, str | os.PathLike):
        return None
    name = os.fsdecode(log)
    if in_bucket(name):
        return None
    if is_url(name):
        return name
    return f"sqlite:///{name}" if name.lower().endswith(_SQLITE_ENDINGS) and Path(name).is_file() else None


@dataclass(frozen=True, repr=False)
class Url:
    """A database's URL, split into what may be shown or stored, and what only the driver may see."""

    is_sqlite: bool
    # What the driver gets: a file's path, or a URL with its password.
    target: str
    label: str
    # Ladders store this, so it must never change for a URL that connects.
    origin: str = ""
    passwords: tuple[str, ...] = ()
    # The driver may take a piece of a password for something else, and quote it.
    is_unclear: bool = False


def parse_url(text: str) -> Url:
    """What cannot be parsed is refused, and no part of it is shown."""
    scheme, found, rest = text.lstrip().partition("://")
    kind = scheme.lower().partition("+")[0] if found and re.fullmatch(r"[\w+]+", scheme) else ""
    if kind in ("postgres", "postgresql"):
        try:
            return _postgresql(scheme, rest.rstrip())
        except ValueError:
            raise UsageError(
                "Cannot read the database's URL, which is not shown since it may hold a password. Write it "
                f"as postgresql://USER:PASSWORD@HOST:PORT/NAME. {ESCAPE_ADVICE}"
            ) from None
    if kind == "sqlite" and not _PASSWORD.search(rest) and not re.match(r"[^/]*:.*@", rest):
        return Url(True, rest.removeprefix("/"), f"{scheme}://{rest}")
    raise UsageError(
        "Cannot use that URL or connection string, which is not shown since it may hold a password. A "
        "database's URL is sqlite:///FILE or postgresql://USER@HOST/NAME. A bucket's begins with s3://, "
        "gs:// or "
        "az://. Download or export anything else to a file."
    )


def _postgresql(scheme: str, rest: str) -> Url:
    login, address, parameters = _parts(rest)
    user, colon, password = login.removesuffix("@").partition(":")
    if "?" in user or _PASSWORD.search(login) or storable(rest) != rest or UNPRINTABLE.search(address):
        raise ValueError
    for host in address.partition("/")[0].split(","):
        _ = urlsplit(f"//{host}").port  # This raises unless it is a number.
    public, keys, passwords = [], [], [password]
    for parameter in parameters:
        key = parse_qsl(parameter, keep_blank_values=True, strict_parsing=True)[0][0] if parameter else ""
        if key.lower().endswith(_SECRET_KEYS):
            passwords.append(parameter.partition("=")[2])
        else:
            public.append(parameter)
            keys.append(key)
    location = _joined(address, public)
    # All from the first colon to the last @ may be a password that was pasted without escapes.
    start, _, end = (login + location).partition(":")
    cut = f"{start}@{end.rpartition('@')[2]}" if "@" in end else login + location
    origin = cut if colon or not {"/", "@"} & set(start) else login + location
    is_odd = bool(_PASSWORD.search(unquote(location))) or not all(
        key.startswith(_PLAIN_KEYS) for key in filter(None, keys)
    )
    escaped = f"{_escaped(user)}{colon}{_escaped(password)}@" if login else ""
    return Url(
        is_sqlite=False,
        target=f"postgresql://{escaped}{_joined(address, parameters)}",
        label="the PostgreSQL database" if is_odd else f"{scheme}://{cut}",
        origin=f"{scheme}://{origin}",
        passwords=tuple(form for each in passwords if each for form in (_escaped(each), each, unquote(each))),
        is_unclear=is_odd or "@" in location,
    )


def _parts(rest: str) -> tuple[str, str, list[str]]:
    """`user:password@`, `host:port/name` and the parameters.

    They are cut where libpq cuts them, since `urlsplit` would end a password at a ? or a #. Unlike libpq,
    this also lets a user or a password hold an @.
    """
    start = rest.partition("/")[0].find("@") + 1
    start += rest[start:].partition("?")[0].partition("/")[0].rfind("@") + 1
    address, mark, query = rest[start:].partition("?")
    return rest[:start], address, query.split("&") if mark else []


def _joined(address: str, parameters: list[str]) -> str:
    return f"{address}?{'&'.join(parameters)}" if parameters else address


def _escaped(text: str) -> str:
    return quote(unquote_to_bytes(text), safe="")
