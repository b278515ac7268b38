"""The settings: their names, defaults and ranges, and the step from nested dicts to a checked `Settings`."""

import datetime as dt
import functools
import itertools
import zoneinfo
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from laddermill.base import limits
from laddermill.base.errors import UsageError
from laddermill.base.text import listed, nearest, quoted

# Settings as the user gave them: nested like the TOML file, and without the defaults.
Given = dict[str, Any]
Section = TypeVar("Section", bound=tuple[Any, ...])

# Every number is bounded, which also keeps out nan and inf.
Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
Positive = Annotated[float, Meta(ge=1e-6, le=1e9)]
NotNegative = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=10**9)]
Cell = str | int | float | bool
Period = Literal["day", "week", "month", "quarter", "year", "season", "none"]

BoardColumn = Literal[
    "previous_rank", "rating_change", "provisional", "uncertainty", "decays_at", "decays_to"
]

FILE_KEYS = ("ratings", "aliases", "names")
PLAYER_LISTS = ("banned", "leaderboard.hidden")
_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Decay(NamedTuple):
    enabled: bool = False
    period_days: Positive = 30.0
    factor: Share = 0.9


class Bombs(NamedTuple):
    enabled: bool = False
    threshold: Count = 20
    per_disconnect: Count = 10
    cap: Count = 50
    per_clean_game: Count = 1
    opponent_rating: Number = 0.0


class Seasons(NamedTuple):
    yearly: str | None = None
    starts: Mapping[str, dt.date] = _EMPTY
    carry: Share = 1.0
    toward: Number | None = None


class Snapshots(NamedTuple):
    every: Period = "month"


class Leaderboard(NamedTuple):
    min_games: Count = 1
    max_idle_days: NotNegative | None = None
    max_deviation: NotNegative | None = None
    hidden: tuple[str | int, ...] = ()
    rank_by: Literal["rating", "conservative"] = "rating"
    caution: NotNegative = 2.0
    columns: tuple[BoardColumn, ...] = ()
    movement_days: Annotated[int, Meta(ge=1, le=36_500)] = 1
    # None leaves it to the system.
    provisional_games: Count | None = None
    tiers: Mapping[str, Number] = _EMPTY


class Checks(NamedTuple):
    max_rejected_share: Share = 0.5
    max_unrated_share: Share | None = None
    max_removed: Count | None = None
    max_quiet_days: Count | None = None
    min_top_kept: Share | None = None


class Hindsight(NamedTuple):
    initial: Number = 1500.0
    deviation: Annotated[float, Meta(ge=1, le=10_000)] = 180.0
    variance_per_day: Annotated[float, Meta(ge=0, le=1e6)] = 35.0
    advantage: Annotated[float, Meta(ge=-10_000, le=10_000)] = 0.0
    draw_margin: Annotated[float, Meta(ge=0, le=1000)] | None = None
    scores: bool = False
    spread: Positive = 330.0
    power: Annotated[float, Meta(ge=0, le=3)] = 1.0
    win_bonus: Number = 30.0


class Log(NamedTuple):
    mode: Literal["additions", "mirror", "dataset"] | None = None
    overlap: bool | None = None
    order_by_id: bool = True
    corrections: bool = False
    on_bad_rows: Literal["fail", "skip"] = "fail"
    date_format: str | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    # For these two, None means not set. False and "" say that names are taken just as they are.
    ignore_case: bool | None = None
    team_separator: str | None = None
    first_year: Annotated[int, Meta(ge=limits.FIRST_YEAR, le=limits.LAST_YEAR - 99)] | None = None
    date: dt.date | None = None
    sheet: str | None = None
    query: str | None = None
    records: str | None = None
    unfold: str | None = None
    header: bool = True
    fill_down: tuple[str, ...] = ()
    sides: Literal["result", "players"] | None = None
    columns: Mapping[str, str | list[str]] = _EMPTY
    only: Mapping[str, Cell | list[Cell]] = _EMPTY
    skip: Mapping[str, Cell | list[Cell]] = _EMPTY
    skip_rows: Mapping[str, Cell | list[Cell]] = _EMPTY
    results: Mapping[str, Number | Literal["unplayed"]] = _EMPTY
    weights: Mapping[str, Mapping[str, Annotated[float, Meta(ge=0, le=limits.WEIGHT)]]] = _EMPTY
    leavers: Mapping[str, Mapping[str, Literal["loser", "a", "b", "both"]]] = _EMPTY
    # Of times that have no offset. None is the ladder's.
    timezone: str | None = None
    pool: str = ""
    pool_names: Mapping[str, str] = _EMPTY
    id_prefix: str = ""

    def under(self, source: Given) -> "Log":
        """How the files of one of `sources` are read."""
        if not source:
            return self
        own = read_section(Log, without(source, ["match"]), "sources.")
        return self._replace(**{key: getattr(own, key) for key in source if key != "match"})


# The keys of [log] that no source can have, and why.
OF_ALL_LOGS = {
    "mode": "it says what becomes of any match that leaves the logs",
    "overlap": "it says how files stand to each other",
    "order_by_id": "it orders the matches of all files",
    "ignore_case": "a player is the same in every file",
}
# The tables of [log] whose keys are headers.
BY_HEADER = ("only", "skip", "skip_rows", "weights", "leavers")


class Settings(NamedTuple):
    system: str = "portal-glicko"
    timezone: str = "UTC"
    unfinished: Literal["void", "finishers", "forfeit", "result"] = "result"
    teammates_loss: Share = 1.0
    ratings: str = ""
    aliases: str = ""
    names: str = ""
    banned: tuple[str | int, ...] = ()
    closed: str | int | None = None
    # Each is checked as settings of its own, laid over those before it.
    changes: tuple[dict[str, Any], ...] = ()
    pools: Mapping[str, dict[str, Any]] = _EMPTY
    # Checked by the chosen system, which defines these keys.
    rating: Mapping[str, Any] = _EMPTY
    decay: Decay = Decay()
    bombs: Bombs = Bombs()
    seasons: Seasons = Seasons()
    snapshots: Snapshots = Snapshots()
    leaderboard: Leaderboard = Leaderboard()
    log: Log = Log()
    # Each has `match`, and keys of [log].
    sources: tuple[dict[str, Any], ...] = ()
    hindsight: Hindsight = Hindsight()
    checks: Checks = Checks()

    def players_under(self, key: str) -> tuple[str | int, ...]:
        """The list that one of PLAYER_LISTS names."""
        return self.banned if key == "banned" else self.leaderboard.hidden


class JobTable(NamedTuple):
    """[job]: what a bare `run` or `update` reads and writes. It is no part of a ladder's settings."""

    logs: str | tuple[str, ...] = ()
    out: str = ""
    report: str = ""
    site: str = ""
    to: str = ""
    table: str = ""
    title: str = "Leaderboard"


def as_names(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set) else [value]


def without(given: Given, keys: Iterable[str]) -> Given:
    """The settings without these keys, each of which is a name or a table and a name."""
    rest = dict(given)
    for key in keys:
        table, _, name = key.partition(".")
        if not name:
            rest.pop(table, None)
        elif isinstance(own := rest.get(table), dict) and name in own:
            rest[table] = without(own, [name])
    return rest


def without_constants(given: Given, keys: Iterable[str], pool: str | None = None) -> Given:
    """The settings without these keys, dated or not, in this pool's table or else in those for all pools."""
    if pool is None:
        given = without(given, keys)
    elif pool in given.get("pools", {}):
        given = given | {"pools": given["pools"] | {pool: without(given["pools"][pool], keys)}}
    changes = [without(own, keys) if own.get("pool") == pool else own for own in given.get("changes", ())]
    return given | ({"changes": changes} if changes else {})


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Given:
    """Tables are merged key by key, and None removes a key."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = overlay(below if isinstance(below, Mapping) else {}, value)
        elif value is None:
            merged.pop(key, None)
        else:
            merged[key] = as_builtins(value)
    return merged


def as_builtins(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=_builtin)


def _builtin(value: Any) -> Any:
    if hasattr(value, "columns"):
        raise UsageError(
            "A setting cannot be a table in memory. Save it as a CSV or Parquet file, and give its path."
        )
    return value.item() if hasattr(value, "item") else str(value)


def flattened(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in given.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


@functools.cache
def _hints_of(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def read_section(kind: type[Section], given: Any, prefix: str = "") -> Section:
    """Check one table of settings against the NamedTuple that defines it."""
    hints = _hints_of(kind)
    if not isinstance(given, Mapping):
        raise UsageError(f"{quoted(prefix[:-1])} is a table of settings, with the keys {listed(hints)}.")
    values: dict[str, Any] = {}
    for key, value in given.items():
        if key not in hints:
            known = [*(prefix + name for name in hints), *_all_keys(Settings)]
            raise unknown("setting", prefix + str(key), known)
        if hasattr(hints[key], "_fields"):
            values[key] = read_section(hints[key], value, f"{prefix}{key}.")
        else:
            values[key] = _read_value(hints[key], value, prefix + key)
    return kind(**values)


def _read_value(hint: Any, value: Any, key: str) -> Any:
    if get_origin(hint) is Mapping and isinstance(value, Mapping):
        inner = get_args(hint)[1]
        return {str(name): _read_value(inner, item, f"{key}.{name}") for name, item in value.items()}
    try:
        return msgspec.convert(value, hint)
    except msgspec.ValidationError as error:
        hint = get_args(hint)[0] if type(None) in get_args(hint) else hint
        choices = next((own for own in (hint, *get_args(hint)[:1]) if get_origin(own) is Literal), None)
        reason = (
            f"Expected {'one' if choices is hint else 'a list'} of {listed(get_args(choices), 9)}"
            if choices
            else error
        )
        # A URL under [job] may hold a password.
        shown = "that" if key.startswith("job.") else quoted(value)
        raise UsageError(f"The setting {quoted(key)} cannot be {shown}. {reason}.") from None


def _all_keys(kind: type, prefix: str = "") -> Iterator[str]:
    for name, hint in get_type_hints(kind).items():
        yield prefix + name
        if hasattr(hint, "_fields"):
            yield from _all_keys(hint, f"{prefix}{name}.")


def unknown(what: str, name: str, known: list[str]) -> UsageError:
    known = [key for key in known if key.endswith(f".{name}")] or known
    return UsageError(
        f"Unknown {what} {quoted(name)}. The nearest valid one is {listed(nearest(name, known))}."
    )


def read_settings(given: Mapping[str, Any]) -> Settings:
    settings = read_section(Settings, given)
    _check_sources(settings.sources)
    logs = [settings.log, *map(settings.log.under, settings.sources)]
    for zone in (settings.timezone, *(log.timezone for log in logs if log.timezone)):
        try:
            zoneinfo.ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            raise unknown("timezone", zone, sorted(zoneinfo.available_timezones())) from None
    for log in logs:
        try:
            "".encode(log.encoding)
        except (LookupError, ValueError):
            raise UsageError(f'Unknown log.encoding {quoted(log.encoding)}. Try "cp1252".') from None
    _check_seasons(settings)
    tiers = settings.leaderboard.tiers
    if len(set(tiers.values())) < len(tiers):
        raise UsageError("Two of leaderboard.tiers begin at the same rating. Give each its own.")
    return settings


def _check_sources(sources: tuple[Given, ...]) -> None:
    for number, source in enumerate(sources):
        glob = source.get("match")
        if not isinstance(glob, str) or not glob.strip(".") or glob.endswith("/"):
            raise UsageError('Each of [[sources]] needs a glob for its files, as in match = "archive/*.csv".')
        if any(glob == earlier["match"] for earlier in sources[:number]):
            raise UsageError(
                f"Two of [[sources]] match {quoted(glob)}. Only the first would apply: join them."
            )
        if key := next((key for key in source if key in OF_ALL_LOGS), None):
            raise UsageError(f"A source cannot set {key}, since {OF_ALL_LOGS[key]}. Set it under [log].")


def _check_seasons(settings: Settings) -> None:
    seasons = settings.seasons
    if seasons.yearly is not None and seasons.starts:
        raise UsageError("Set seasons.yearly or seasons.starts, not both.")
    if seasons.yearly is not None:
        try:
            dt.datetime.strptime(f"2001-{seasons.yearly}", "%Y-%m-%d")
        except ValueError:
            raise UsageError(
                f'The setting "seasons.yearly" cannot be {quoted(seasons.yearly)}. '
                'Expected a month and day that every year has, such as "07-01".'
            ) from None
    elif not seasons.starts and (settings.snapshots.every == "season" or seasons.carry != 1):
        needy = 'snapshots.every = "season"' if seasons.carry == 1 else "seasons.carry"
        raise UsageError(f"{needy} needs seasons. Set seasons.yearly or seasons.starts.")
    days = sorted(seasons.starts.values())
    if any(earlier == later for earlier, later in itertools.pairwise(days)):
        raise UsageError("Two of seasons.starts are on the same day. Give each season a day of its own.")
    if any(not limits.FIRST_YEAR <= day.year <= limits.LAST_YEAR for day in days):
        raise UsageError(f"seasons.starts must lie in the years {limits.FIRST_YEAR} to {limits.LAST_YEAR}.")
