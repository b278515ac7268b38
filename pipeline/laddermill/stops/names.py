"""Stops of the kind `names`: players who may be one, or none, or two, and lists that just miss a player."""

import functools
import json
import re
import shlex
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import warn
from laddermill.ingest.sources.grid import ERROR
from laddermill.model.matches import UNPLAYED
from laddermill.model.pools import nearly_fitting
from laddermill.model.settings import FILE_KEYS, PLAYER_LISTS, as_names
from laddermill.model.spellings import lookalikes, near_misses, simplified
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.stops.gate import Stop
from laddermill.store.reader import VersionReader
from laddermill.text import clean_name, listed, nearest, quoted

_NOBODY = ERROR + r"|(?i)^[(\[]?(bye|tbd|tba|freilos|[-–—?]+|#?n/a|null|none|nan|\\N)[)\]]?$"
_SEPARATORS = ("/", "&", "+", " and ", ",")
_EXACT = "If names are exact as they are, say so with --set log.ignore_case=false"
_LIKENESS = 0.8


class NameAudit:
    """Only what is new to the ladder is doubted. Spellings are tested first, since that is cheap."""

    def __init__(self, held: VersionReader | None, view: LadderView, headers: list[str]) -> None:
        """`headers` are those under which the command's logs have players."""
        self._headers = headers
        self._held, self._view, self._version = held, view, view.reader.version
        self._names, self._log = view.roster.names.strings, view.settings.log
        self._has_new_names = held is None or held.version.roster != self._version.roster

    def stops(self) -> Iterator[Stop]:
        if self._has_new_names:
            yield from self._pools()
            if self._log.ignore_case is not False:
                yield from self._lookalikes()
                yield from self._nobodies()
                yield from self._pairs()
        yield from self._pool_tables()
        for key in FILE_KEYS:
            yield from self._side_file(key)
        for key in PLAYER_LISTS:
            yield from self._player_list(key)
        yield from self._names_as_aliases()

    def _of_held(self, key: str, column: str) -> pa.Array:
        table = self._held.table(getattr(self._held.version, key)) if self._held else None
        return pa.array([], pa.string()) if table is None else one_array(table[column])

    @functools.cached_property
    def _is_new(self) -> np.ndarray:
        """For each code, whether the ladder did not have that name in that pool."""
        own = self._view.roster.to_arrow()
        pairs = (
            pc.binary_join_element_wise(pools, players, "\n")
            for pools, players in (own.columns, [self._of_held("roster", name) for name in own.column_names])
        )
        return ~to_numpy(pc.is_in(*pairs))

    @functools.cached_property
    def _plays(self) -> np.ndarray:
        """For each code, whether it is in a match. A roster also keeps the names of rows that were mended."""
        plays = np.zeros(len(self._names), bool)
        for matches in self._view.reader.matches(with_ids=False):
            plays[matches.filter(matches.flags & UNPLAYED == 0).player] = True
        return plays

    def _new_players(self, among: pa.Array) -> list[str]:
        codes = np.flatnonzero(to_numpy(among))
        if len(codes):
            codes = codes[self._is_new[codes]]
        if len(codes):
            codes = codes[self._plays[codes]]
        return list(pc.unique(self._names.take(codes)).to_pylist())

    def _are_one(self, *names: str) -> bool:
        return len(pc.unique(self._view.aliases.true_names(pa.array(names)))) == 1

    def _pools(self) -> Iterator[Stop]:
        roster = self._view.roster
        for codes in lookalikes(roster.pools.strings, roster.pools.tags):
            pools = roster.pools.strings.take(codes[np.isin(codes, roster.names.tags[self._plays])])
            if len(pools) > 1 and not pc.all(pc.is_in(pools, self._of_held("roster", "pool"))).as_py():
                cause = f"The pools {listed(pools.to_pylist())} look alike, but would be separate ladders."
                yield Stop("names", cause, "If they are one pool, spell them the same in the logs.", cause)

    def _pool_tables(self) -> Iterator[Stop]:
        """A table may be for a pool that is still to come, but hardly for one so like a present one."""
        names, pools = self._view.schedule.names, self._view.pool_rules.pools
        if not names:
            return
        had = Schedule.of(self._held.version).names if self._held else []
        new_pools = sorted(set(pools) - set(self._of_held("roster", "pool").to_pylist()))
        for name in sorted(set(names) - set(pools)):
            if like := nearly_fitting(name, pools, new_pools if name in had else pools):
                yield Stop(
                    "names",
                    f"The settings for {quoted(name)} would not apply to the pool {quoted(like)}.",
                    "If that one is meant, spell it as the logs do. A * stands for any text.",
                    listed([name, like]),
                )

    def _lookalikes(self) -> Iterator[Stop]:
        for codes in lookalikes(self._names, self._view.roster.names.tags):
            if not self._is_new[codes].any() or self._are_one(*self._names.take(codes).to_pylist()):
                continue
            codes = codes[self._plays[codes]]
            names = self._names.take(codes).to_pylist()
            if self._is_new[codes].any() and not self._are_one(*names):
                by_case = len({name.casefold() for name in names}) == 1
                yield Stop(
                    "names",
                    f"The names {listed(names)} {'differ only in case' if by_case else 'look alike'}, and "
                    "would be rated apart.",
                    f"If they are one player, {'give --set log.ignore_case=true, or ' * by_case}add a row to "
                    f"the aliases file. {_EXACT}",
                    listed(sorted(names)),
                )

    def _nobodies(self) -> Iterator[Stop]:
        names = self._new_players(pc.match_substring_regex(self._names, _NOBODY))
        lists = {header: [*as_names(self._log.skip.get(header, [])), *names] for header in self._headers}
        settings = (
            f"log.skip.{header}={json.dumps(skipped, ensure_ascii=False)}"
            for header, skipped in lists.items()
        )
        answer = "To leave its rows out, give " + " ".join(
            f"--set {shlex.quote(setting)}" for setting in settings
        )
        for name in names:
            cause = f"{quoted(name)} looks like a bye or a blank, and would be rated as a player."
            yield Stop("names", cause, answer, name)

    def _pairs(self) -> Iterator[Stop]:
        for separator in _SEPARATORS if self._log.team_separator != "" else ():
            pairs = pc.unique(self._names.filter(pc.match_substring(self._names, separator)))
            if not len(pairs):
                continue
            split = pc.split_pattern(pairs, separator)
            parts = pc.utf8_trim_whitespace(split.flatten())
            codes = to_numpy(parts.dictionary_encode().indices)
            # Real pairs share players with each other or with singles. Trinidad and Tobago does not.
            owner = to_numpy(pc.list_parent_indices(split))
            pairs_with_part = np.bincount(np.unique([codes, owner], axis=1)[0])
            is_player = to_numpy(pc.is_in(parts, self._names))
            # A single letter is more likely an initial, as in Texas A&M, and a comma follows a surname.
            recurs = (pairs_with_part[codes] > 1) & (to_numpy(pc.utf8_length(parts)) > 1)
            is_pair = np.bincount(owner, ~is_player) == 0
            if separator != ",":
                is_pair |= np.bincount(owner, is_player | recurs) > 0
            is_pair &= np.bincount(owner, to_numpy(pc.equal(parts, ""))) == 0
            is_pair &= ~to_numpy(pc.match_substring_regex(pairs, _NOBODY))
            for name in self._new_players(pc.is_in(self._names, pairs.filter(is_pair))):
                yield Stop(
                    "names",
                    f"{quoted(name)} looks like a pair, and would be rated as one player.",
                    f"If such names are teams, give --set 'log.team_separator=\"{separator}\"'. If none is, "
                    "give --set 'log.team_separator=\"\"'",
                    name,
                )

    def _is_new_player(self, name: str) -> bool:
        """Whether a list that has not changed could now be taken to mean this player."""
        is_exact = self._log.ignore_case is False
        return self._has_new_names and not is_exact and bool(self._new_players(pc.equal(self._names, name)))

    def _side_file(self, key: str) -> Iterator[Stop]:
        """It may name someone who has yet to play, but hardly one so like a player who has."""
        file = getattr(self._version, key)
        is_same = self._held is not None and getattr(self._held.version, key) == file
        if file is None or (is_same and not self._has_new_names):
            return
        table = self._view.reader.blobs.get(file)
        for column in [name for name in ("alias", "player", "pool") if name in table.column_names]:
            known = self._view.roster.pools.strings if column == "pool" else self._names
            misses = near_misses(one_array(table[column]), known)
            had = set(self._of_held(key, column).to_pylist()) if misses else set()
            for named, like in misses:
                is_meant = column != "pool" and self._are_one(named, like)
                if not is_meant and (named not in had or self._is_new_player(like)):
                    yield _near_miss(getattr(self._view.settings, key), named, like)

    def _player_list(self, key: str) -> Iterator[Stop]:
        named = _listed_under(key, self._view.schedule)
        new = named - _listed_under(key, Schedule.of(self._held.version)) if self._held and named else named
        if not new and not (named and self._has_new_names):
            return
        # Someone may come back under a name that only looks like their banned one, and in another pool.
        typed = pa.array(sorted(named))
        which = pc.index_in(simplified(self._names), simplified(typed))
        misses = zip(
            typed.take(which.drop_null()).to_pylist(),
            self._names.filter(which.is_valid()).to_pylist(),
            strict=True,
        )
        strangers = new.intersection(self._view.index.strangers(sorted(new)))
        for name, like in misses:
            if not self._are_one(name, like) and (name in strangers or self._is_new_player(like)):
                strangers.discard(name)
                yield _near_miss(key, name, like)
        labels, players = self._view.labels.names, self._view.index.names
        for name in sorted(strangers):
            bearers = [] if labels is None else players.filter(pc.equal(labels, name)).to_pylist()
            # Account numbers all look like each other.
            others = [] if re.search(r"\d", name) else players.to_pylist()
            if likes := bearers or nearest(name, others, cutoff=_LIKENESS):
                yield _near_miss(key, name, likes[0])
            else:
                warn(f"{quoted(name)} is listed under {key}, but is in no match.")

    def _names_as_aliases(self) -> Iterator[Stop]:
        """A table of accounts and their display names, used as aliases, would merge all namesakes."""
        file = self._version.aliases
        if file is None or (self._held and self._held.version.aliases):
            return
        aliases = self._view.reader.blobs.get(file)
        to_outsiders = aliases.filter(pc.invert(pc.is_in(aliases["player"], self._names)))
        renamed = to_outsiders.filter(pc.is_in(to_outsiders["alias"], self._names))["player"]
        merged = len(renamed) - pc.count_distinct(renamed).as_py()
        if merged and 2 * len(renamed) > pc.count_distinct(self._names).as_py():
            yield Stop(
                "names",
                f"{self._view.settings.aliases} renames most players, and merges {merged:,} of them "
                "with others.",
                "If these are display names, give the file as names, and not as aliases.",
                "aliases",
            )


def _listed_under(key: str, schedule: Schedule) -> set[str]:
    return set().union(*(map(clean_name, map(str, era.settings.players_under(key))) for era in schedule.eras))


def _near_miss(label: str, named: str, like: str) -> Stop:
    return Stop(
        "names",
        f"{label} has {quoted(named)}, which would not count for {quoted(like)} of the logs.",
        "If that one is meant, spell it as the logs do.",
        listed([named, like]),
    )
