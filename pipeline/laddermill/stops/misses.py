"""Stops for settings, side files and fixtures that just miss a player, a pool or a column of the logs."""

import re
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import warn
from laddermill.base.text import listed, nearest, quoted
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Matches
from laddermill.model.pools import nearly_fitting
from laddermill.model.roster import is_slip, near_misses, not_among
from laddermill.model.settings import FILE_KEYS, PLAYER_LISTS
from laddermill.parse.columns import EXPORT_MARK
from laddermill.parse.reader import ParsedLog
from laddermill.queries.annotate import Fixtures
from laddermill.replay.players import listed_under
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop
from laddermill.stops.names import EXACT, RosterDiff

_SPELL = "If that one is meant, spell it as the logs do."
_LIKENESS = 0.8
_NEAREST = 20
_MOST_STRANGERS = 20
# For the key of a setting or side file and a name in it, where the name stands, as in "r.csv, line 2".
Where = Callable[[str, str], str]
# As the header of a column, these say that the logs have none.
_IGNORED: tuple[object, ...] = ("", [])


def miss_stops(diff: RosterDiff, where: Where, shared: Mapping[tuple[str, str], list[str]]) -> Iterator[Stop]:
    """Stop for a name in the settings or a side file that is in no log, but is very like one that is.

    `shared` has the accounts of each display name that several players have.
    """
    yield from _shared_name_stops(shared, where)
    misses = _NearMisses(diff, where, shared)
    yield from misses.in_pool_tables()
    for key in FILE_KEYS:
        yield from misses.in_side_file(key)
    for key in PLAYER_LISTS:
        yield from misses.in_player_list(key)
    yield from misses.display_names_as_aliases()


def fixture_stops(ladder: LadderView, fixtures: Fixtures, is_neutral: bool) -> Iterator[Stop]:
    """Stop for fixtures that lack a header which the ladder needs, or seem to misspell a player."""
    for other in fixtures.feed.no_logs:
        yield Stop("columns", other.cause)
    yield from _fixture_header_stops(ladder, fixtures, is_neutral)
    yield from _fixture_name_stops(ladder, fixtures)


def newcomer_stops(ladder: LadderView, newcomers: Mapping[str, str]) -> Iterator[Stop]:
    """Stop for each player of a forecast whom their pool does not know. `newcomers` says where they stand."""
    answer = "Spell the name as the logs do."
    for number, (name, where) in enumerate(newcomers.items()):
        close = nearest(name, ladder.labels.shown.unique().to_pylist(), 3, cutoff=0.5) if number < 3 else []
        hint = f" The nearest: {listed(close)}." if close else ""
        cause = f"{where}: there is no player {quoted(name)} in this pool.{hint}"
        yield Stop("names", cause, answer, name, "they are newcomers")


def _shared_name_stops(shared: Mapping[tuple[str, str], list[str]], where: Where) -> Iterator[Stop]:
    """Stop for each display name that several players have. `shared` has their accounts."""
    answer = "Give the account's id instead of such display names."
    for (key, name), accounts in shared.items():
        cause = f"{where(key, name)}: {quoted(name)} is the name of the players {listed(accounts, 5)}."
        yield Stop("names", cause, answer, f"{key} {name}", "none of them is meant")


def _likely_players(diff: RosterDiff, strangers: list[str], known: pa.Array, slips: bool) -> dict[str, str]:
    """Each of the strangers who looks like a misspelling of one of the known, with that one."""
    if diff.ignore_case is False or not strangers:
        return {}
    likes = {}
    if slips or diff.ignore_case is None:
        likes = near_misses(pa.array(strangers, pa.string()), known)
    if slips:
        names = pc.unique(known).to_pylist()
        for stranger in strangers:
            # Account numbers all look like each other.
            if stranger not in likes and not stranger.isdigit():
                close = names if diff.is_small else nearest(stranger, names, _NEAREST, cutoff=0.5)
                if like := next((name for name in close if is_slip(stranger, name)), None):
                    likes[stranger] = like
    return likes


def _known_names(diff: RosterDiff) -> pa.Array:
    """Every name that the players have: in the logs, by their aliases, and on display."""
    index, labels = diff.view.index, diff.view.labels.names
    names = [diff.names, index.names_of_codes]
    if labels is not None:
        names.append(labels.drop_null())
    return pa.concat_arrays(names)


class _NearMisses:
    """Finds strangers, the names that are in no log, that look like a misspelling of a player or pool."""

    def __init__(self, diff: RosterDiff, where: Where, shared: Mapping[tuple[str, str], list[str]]) -> None:
        self._diff, self._where, self._shared = diff, where, shared
        self._held, self._view, self._version = diff.held, diff.view, diff.view.reader.version

    def in_pool_tables(self) -> Iterator[Stop]:
        schedule, pools = self._view.schedule, self._view.pool_rules.pools
        if not schedule.names:
            return
        before = Schedule.of(self._held.version) if self._held else Schedule({})
        new_pools = set(pools).difference(self._diff.had["pool"].to_pylist(), before.includes)

        def stops(name: str, is_old: bool, known: list[str], cause: str) -> Iterator[Stop]:
            among = sorted(new_pools.intersection(known)) if is_old else known
            if like := nearly_fitting(name, known, among):
                answer = f"{_SPELL} A * stands for any text."
                yield Stop("names", f"{cause} the pool {quoted(like)}.", answer, listed([name, like]))

        for name in sorted(set(schedule.names).difference(pools, schedule.includes)):
            cause = f"The settings for {quoted(name)} would not apply to"
            yield from stops(name, name in before.names, pools, cause)
        played = [pool for pool in pools if pool not in schedule.includes]
        for pool, patterns in schedule.includes.items():
            for name in sorted(set(patterns) - set(played)):
                cause = f"{quoted(pool)} includes {quoted(name)}, which would leave out"
                yield from stops(name, name in before.includes.get(pool, ()), played, cause)

    def _as_stops(self, key: str, misses: Mapping[str, str], answer: str = _SPELL) -> Iterator[Stop]:
        pairs = {listed(pair): pair for pair in misses.items()}

        def cause(subject: str) -> str:
            named, like = pairs[subject]
            return f"{self._where(key, named)} has {quoted(named)}, which would not count for {quoted(like)}."

        return self._diff.stops(pairs, cause, answer)

    def _strangers(self, key: str, named: pa.Array) -> pa.Array:
        """The names that stand for no player of the logs. An alias must be in the logs as it is spelled."""
        aliases = self._view.aliases
        as_player = aliases.fold if key == "aliases" else aliases.true_names
        strangers = pc.unique(named.filter(not_among(as_player(named), as_player(self._diff.names))))
        shared = [name for own, name in self._shared if own == key]
        return strangers.filter(not_among(strangers, pa.array(shared, pa.string())))

    def _misses(self, key: str, strangers: pa.Array, had: pa.Array, slips: bool) -> dict[str, str]:
        """The player whom each stranger resembles. Strangers in `had` are compared with new players only."""
        diff = self._diff
        if key != "names" and (accounts := self._view.reader.table(self._version.names)):
            strangers = strangers.filter(not_among(strangers, one_array(accounts["player"])))
        is_new = not_among(strangers, had)
        new, old = strangers.filter(is_new).to_pylist(), strangers.filter(pc.invert(is_new)).to_pylist()
        misses: dict[str, str] = {}
        if new:
            misses |= _likely_players(diff, new, diff.names if key == "names" else _known_names(diff), slips)
        if old and diff.has_new_names:
            newcomers = diff.names.filter(diff.is_new)
            misses |= _likely_players(diff, old, newcomers, slips and diff.is_small)
        return {named: like for named, like in misses.items() if self._is_another_player(named, like)}

    def _is_another_player(self, named: str, like: str) -> bool:
        diff = self._diff
        codes = np.flatnonzero(to_numpy(pc.equal(diff.names, like)))
        if len(codes) and not diff.matches[codes].any():
            return False  # The roster keeps a name that was mended.
        return len(set(diff.true_names([named, like]))) > 1

    def in_side_file(self, key: str) -> Iterator[Stop]:
        diff, file = self._diff, getattr(self._version, key)
        is_same = self._held is not None and getattr(self._held.version, key) == file
        if file is None or (is_same and not diff.has_new_names):
            return
        table = self._view.reader.blobs.get(file)
        if key == "ratings":
            yield from self._in_ratings(table)
        elif diff.ignore_case is not False:
            for column in ("alias", "player") if key == "aliases" else ("player",):
                strangers = self._strangers(key, one_array(table[column]))
                if len(strangers):
                    slips = key == "aliases" and diff.is_small
                    misses = self._misses(key, strangers, diff.held_column(key, column), slips)
                    exact = f"If each account has its own exact name, give {EXACT} once. {_SPELL}"
                    yield from self._as_stops(key, misses, _SPELL if diff.is_small else exact)

    def _in_ratings(self, table: pa.Table) -> Iterator[Stop]:
        diff, key = self._diff, "ratings"
        pools, including = pc.unique(table["pool"]), pa.array(list(self._view.schedule.includes), pa.string())
        known = pa.concat_arrays([self._view.roster.pools.strings, including])
        old_pools = pa.concat_arrays([known, diff.held_column(key, "pool")])
        yield from self._as_stops(key, near_misses(pools.filter(not_among(pools, old_pools)), known))

        had, is_dated = diff.held_column(key, "player"), pc.not_equal(table["at"], NEVER)
        if "as_of" in table.column_names:
            is_dated = pc.and_(is_dated, pc.equal(table["as_of"], NEVER))  # Standings are starting values.
        starting = one_array(table.filter(pc.invert(is_dated))["player"])
        if len(strangers := self._strangers(key, starting)):
            misses = self._misses(key, strangers, had, diff.is_small)
            # A table of all members has similar names side by side.
            others = set(starting.to_pylist()) if misses else set()
            yield from self._as_stops(
                key, {name: like for name, like in misses.items() if like not in others}
            )
        dated = self._strangers(key, one_array(table.filter(is_dated)["player"]))
        # A fine for nobody is suspect in a ladder of any size, but so many strangers are an import.
        is_import = len(dated) > _MOST_STRANGERS and not diff.is_small
        yield from self._as_stops(key, self._misses(key, dated, had, slips=not is_import))

    def in_player_list(self, key: str) -> Iterator[Stop]:
        diff = self._diff
        named = listed_under(key, self._view.schedule)
        had = listed_under(key, Schedule.of(self._held.version)) if self._held and named else []
        if not named or not (diff.has_new_names or set(named) - set(had)):
            return
        typed = pa.array(self._view.index.strangers(named), pa.string())
        strangers = self._strangers(key, typed)
        misses = self._misses(key, strangers, pa.array(had, pa.string()), slips=True)
        absent = []
        for name in sorted(set(strangers.to_pylist()).difference(had, misses)):
            # In a small ladder, even a short name is more likely mistyped than someone who has yet to play.
            is_suspect = diff.ignore_case is not False and diff.is_small and not re.search(r"\d", name)
            if is_suspect and (likes := nearest(name, _known_names(diff).to_pylist(), cutoff=_LIKENESS)):
                misses[name] = likes[0]
            else:
                absent.append(name)
        if absent:
            warn(f"Listed under {key}, but in no match: {listed(absent, 10)}.")
        yield from self._as_stops(key, misses)

    def display_names_as_aliases(self) -> Iterator[Stop]:
        """Stop for aliases that look like a table of display names, which would merge all namesakes."""
        file, names = self._version.aliases, self._diff.names
        if file is None or (self._held and self._held.version.aliases):
            return
        aliases = self._view.reader.blobs.get(file)
        # One who renames back and forth has a row several times.
        aliases = aliases.group_by(["alias", "player"]).aggregate([])
        to_outsiders = aliases.filter(pc.invert(pc.is_in(aliases["player"], names)))
        renamed = to_outsiders.filter(pc.is_in(to_outsiders["alias"], names))["player"]
        merged = len(renamed) - pc.count_distinct(renamed).as_py()
        if merged and 2 * len(renamed) > pc.count_distinct(names).as_py():
            yield Stop(
                "names",
                f"{self._view.settings.aliases} renames most players, and merges {merged:,} of them "
                "with others.",
                "If these are display names, give the file under the setting names, not aliases.",
                "aliases",
            )


def _fixture_header_stops(ladder: LadderView, fixtures: Fixtures, is_neutral: bool) -> Iterator[Stop]:
    feed = fixtures.feed
    for file, log, matches in zip(feed.files, feed.logs, fixtures.of_each_log, strict=True):
        if log.layout.kind != "long" or not matches:
            continue
        named, columns = ladder.settings.log.under(file.source).columns, log.layout.columns
        lacks_team = "team" not in columns and named.get("team") not in _IGNORED and matches.most_players > 2
        if lacks_team and ("team" in named or _needs_teams(ladder, log)):
            header = quoted(named.get("team", "team"))
            cause = f"{log.label} has no header {header}, so each player would be a side alone."
            yield Stop("columns", cause, "Give the file that header, with each player's team under it.")
        is_said = is_neutral or named.get("home") in _IGNORED or EXPORT_MARK in log.headers
        if not is_said and not {"home", "has_advantage"} & set(columns) and _has_advantage(fixtures, matches):
            header = quoted(named.get("home", "has_advantage"))
            yield Stop(
                "columns",
                f"{log.label} has no header {header}, so no side would have the advantage.",
                "Give the file that header, with yes on that side's rows. If no side has it, give --neutral.",
            )


def _has_advantage(fixtures: Fixtures, matches: Matches) -> bool:
    """Whether the pool of one of these matches gives one."""
    view, pools = fixtures.view, fixtures.view.roster.pools.strings
    own = pools.take(np.unique(view.roster.names.tags[matches.player])).to_pylist()
    return any(view.era_on(fixtures.day, pool).rules.traits.advantage for pool in own)


def _needs_teams(ladder: LadderView, log: ParsedLog) -> bool:
    """Whether many players in one fixture are more likely teams than a free-for-all."""
    has_fields = False
    for matches in ladder.reader.matches(with_ids=False):
        sides = matches.side[matches.offsets[1:] - 1] + 1
        if (sides < matches.sizes).any():
            return True
        has_fields |= bool((sides > 2).any())
    # A ladder of duels says little, unless its logs could have had teams or a spare header may hold them.
    has_spare_header = len(log.headers) > len(log.layout.indexes)
    return not has_fields and (has_spare_header or any(copy.is_long for copy in ladder.reader.version.inputs))


def _fixture_name_stops(ladder: LadderView, fixtures: Fixtures) -> Iterator[Stop]:
    shared = fixtures.shared
    yield from _shared_name_stops(
        {("", name): own for name, own in shared.items()}, lambda _, name: fixtures.where(name)
    )
    strangers = [name for name in ladder.index.strangers(fixtures.newcomers) if name not in shared]
    if not strangers:
        return
    diff = RosterDiff(None, ladder)
    for name, like in _likely_players(diff, strangers, _known_names(diff), diff.is_small).items():
        cause = f"{fixtures.where(name)}: {quoted(name)} would be a newcomer, and not {quoted(like)}."
        yield Stop("names", cause, "If that player is meant, spell the name as the logs do.")
