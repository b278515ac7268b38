"""Stops of the kind `names` for what is new in the logs: a name that may be another player's, or nobody's."""

import functools
import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, run_starts, to_numpy
from laddermill.base.text import listed, quoted
from laddermill.io.workbook import ERROR
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import UNPLAYED
from laddermill.model.roster import INVISIBLE, is_slip, lookalikes, simplified, without_case
from laddermill.model.settings import as_names
from laddermill.parse.feed import Feed
from laddermill.parse.reader import ParsedLog
from laddermill.parse.values import cell_key
from laddermill.replay.differences import first_arrivals, rows_among
from laddermill.replay.players import players_with_matches
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop, examples
from laddermill.store.reader import VersionReader

# Among more players than this, names that are a slip apart are more often two players than one.
_SMALL = 100
EXACT = "--set log.ignore_case=false"
_BLANK = (
    rf"{ERROR}|^(NaT|<NA>|({INVISIBLE}|\s)+)$"
    r"|(?i)^([(\[<]?(bye|tbd|tba|freilos|[-–—?]+|#?n/a|null|none|nan|undefined|\\N)[)\]>]?|\(blank\))$"
)
_PLAYER_COLUMNS = ("player", "player_a", "player_b", "places", "loser")
_MEND = (
    "Other players have a result in its matches, so mend the log: name the player, or take the blank out of "
    "the match."
)
_SEPARATORS = ("/", "&", "+", " and ", ",")
_CLAN_TAG = re.compile(r"\[.*?\]")
# The matches that make a player someone whom a new name may be a slip for.
_REGULAR = 5
# For each subject, the code of a new name, and what is wrong with it.
Cases = dict[str, tuple[int, str]]
# Cases that have one answer, and that answer.
Found = tuple[Cases, str]


class RosterDiff:
    """The names of the new version, and which of them the ladder did not have. Each is found on demand."""

    def __init__(self, held: VersionReader | None, view: LadderView) -> None:
        self.held, self.view, self.names = held, view, view.roster.names.strings
        self.ignore_case = view.settings.log.ignore_case

    def held_column(self, key: str, column: str) -> pa.Array:
        """A column of one of the old version's side files, which is empty if there is none."""
        table = self.held.table(getattr(self.held.version, key)) if self.held else None
        return pa.array([], pa.string()) if table is None else one_array(table[column])

    @functools.cached_property
    def had(self) -> pa.Table:
        """The pools and names that the ladder had. In a small one, a slip that was mended is new again."""
        if self.held is None or self.held.version.roster is None:
            return self.view.roster.to_arrow()[:0]
        if self.held.version.players < _SMALL:
            return players_with_matches(self.held)
        return self.held.blobs.get(self.held.version.roster)

    @functools.cached_property
    def has_new_names(self) -> bool:
        version = self.view.reader.version
        if self.held is None or self.held.version.roster != version.roster:
            return True
        held = self.held.version
        return held.players < _SMALL and held.segments != version.segments and len(self.had) < len(self.names)

    @functools.cached_property
    def is_new(self) -> np.ndarray:
        """For each code, whether the ladder did not have that name in that pool."""
        return ~to_numpy(rows_among(self.view.roster.to_arrow(), self.had))

    @functools.cached_property
    def matches(self) -> np.ndarray:
        """For each code, how many matches it is in. A roster also keeps names that were mended."""
        counts = np.zeros(len(self.names), np.int64)
        for matches in self.view.reader.matches(with_ids=False):
            counts += np.bincount(matches.filter(matches.flags & UNPLAYED == 0).player, minlength=len(counts))
        return counts

    def new_names(self, among: pa.Array) -> dict[str, int]:
        """The names under this mask that are new and are in a match, each with one of its codes."""
        codes = np.flatnonzero(to_numpy(among))
        if len(codes):
            codes = codes[self.is_new[codes]]
        if len(codes):
            codes = codes[self.matches[codes] > 0]
        return dict(zip(self.names.take(codes).to_pylist(), codes.tolist(), strict=True))

    @functools.cached_property
    def is_small(self) -> bool:
        """Whether the ladder has under a hundred players, as the summary counts them."""
        index = self.view.index
        if len(index) >= 10 * _SMALL * len(index.pools):
            return False
        has_played = np.zeros(len(index), bool)
        for matches in self.view.replay_input.batches(NEVER, FOREVER):
            has_played[matches.player] = True
            if index.count_persons(has_played) >= _SMALL:
                return False
        return True

    def true_names(self, names: list[str]) -> list[str]:
        return list(self.view.aliases.true_names(pa.array(names, pa.string())).to_pylist())

    def stops(self, subjects: Iterable[str], cause: Callable[[str], str], answer: str) -> Iterator[Stop]:
        """Stops for the subjects that were not accepted earlier. `cause` is called only for those shown."""
        accepted = set(self.held.version.accepted if self.held else ())
        new = [each for each in subjects if Stop("names", "", subjects=each).marks - accepted]
        return examples("names", map(cause, new), answer, new)


def name_stops(diff: RosterDiff, feed: Feed, where: Callable[[int, str], str]) -> Iterator[Stop]:
    """Stop for each new name that looks like a blank, a pair, or another player's or pool's name.

    `where(arrival, name)` gives the file and line. Spellings are tested first, since that is cheap, and
    matches are read only for the suspects.
    """
    if not diff.has_new_names:
        return
    found = [*_pools(diff), *_blanks(diff, feed)]
    if diff.ignore_case is None:
        found += _lookalikes(diff)
    if diff.ignore_case is not False and diff.is_small:
        found += [*_pairs(diff), *_slips(diff)]
    for cases, answer in found:
        yield from _as_stops(diff, cases, answer, where)


def _as_stops(
    diff: RosterDiff, cases: Cases, answer: str, where: Callable[[int, str], str]
) -> Iterator[Stop]:
    @functools.cache
    def arrivals() -> np.ndarray:
        codes = np.array([code for code, _ in cases.values()])
        return first_arrivals(diff.view.reader, codes, len(diff.names))

    def cause(subject: str) -> str:
        code, text = cases[subject]
        return f"{where(int(arrivals()[code]), diff.names[code].as_py())}: {text}"

    return diff.stops(cases, cause, answer)


def _pools(diff: RosterDiff) -> Iterator[Found]:
    """New pools whose names look like another pool's."""
    pools, pool_of_code = diff.view.roster.pools.strings, diff.view.roster.names.tags
    cases: Cases = {}
    for numbers in lookalikes(pools, simplified(pc.utf8_rtrim(pools, "."))):
        plays = diff.matches > 0
        numbers = numbers[np.isin(numbers, pool_of_code[plays])]
        is_old = to_numpy(pc.is_in(pools.take(numbers), diff.had["pool"]))
        if len(numbers) > 1 and not is_old.all():
            names = listed(pools.take(numbers).to_pylist())
            text = f"pools {names} look alike, but would be separate ladders."
            code = int(np.argmax(plays & (pool_of_code == numbers[~is_old][-1])))
            cases[f"The {text}"] = code, f"the {text}"
    yield cases, "If they are one pool, spell them the same in the logs."


def _blanks(diff: RosterDiff, feed: Feed) -> Iterator[Found]:
    """New names that stand for no player, such as BYE or #N/A."""
    blanks = diff.new_names(pc.match_substring_regex(diff.names, _BLANK))
    if blanks and diff.view.settings.banned:
        # The matches of a banned name are left out already.
        banned = diff.true_names([str(name) for name in diff.view.settings.banned])
        blanks = {name: code for name, code in blanks.items() if diff.true_names([name])[0] not in banned}
    text = "looks like a bye or a blank, and would be rated as a player."
    for answer, names in _blank_answers(list(blanks), diff.view, feed).items():
        yield {name: (blanks[name], f"{quoted(name)} {text}") for name in names}, answer


def _lookalikes(diff: RosterDiff) -> Iterator[Found]:
    """New names that differ from another only in case, or in characters that cannot be seen."""
    by_case: Cases = {}
    others: Cases = {}
    groups = [codes for codes in lookalikes(diff.names, simplified(diff.names)) if diff.is_new[codes].any()]
    for codes in groups:
        codes = codes[diff.matches[codes] > 0]
        names = list(dict.fromkeys(diff.names.take(codes).to_pylist()))
        if diff.is_new[codes].any() and len(set(diff.true_names(names))) > 1:
            is_by_case = len({name.casefold() for name in names}) == 1
            how = "differ only in case" if is_by_case else "look alike"
            cases = by_case if is_by_case and diff.is_small and not _have_met(diff, codes) else others
            text = f"the names {listed(names, 4)} {how}, and would be rated apart."
            cases[listed(sorted(names))] = int(codes[diff.is_new[codes]][-1]), text
    if not by_case and not others:
        return
    if not diff.is_small:
        answer = (
            f"If each account has its own exact name, give {EXACT} once. If case does not tell your "
            "players apart, give --set log.ignore_case=true instead."
        )
    elif others:
        answer = f"If they are one player, mend the spelling in the log. If they are two, give {EXACT}"
    else:
        answer = f"If they are one player, give --set log.ignore_case=true once. If not, give {EXACT}"
    yield others | by_case, answer


def _have_met(diff: RosterDiff, codes: Sequence[int] | np.ndarray) -> bool:
    """Whether two of these players are in one match, which joining them would make void."""
    for matches in diff.view.reader.matches(with_ids=False):
        if (np.add.reduceat(np.isin(matches.player, codes), matches.offsets[:-1], dtype=int) > 1).any():
            return True
    return False


def _pairs(diff: RosterDiff) -> Iterator[Found]:
    """New names that look like two players, such as Ann/Bob."""
    if diff.view.settings.log.team_separator == "":
        return
    players = pc.unique(diff.names.filter(pc.invert(pc.match_substring_regex(diff.names, _BLANK))))
    for separator in _SEPARATORS:
        pairs = pa.array(pairs_among(players.to_pylist(), separator), pa.string())
        cases = {
            name: (code, f"{quoted(name)} looks like a pair, and would be rated as one player.")
            for name, code in diff.new_names(pc.is_in(diff.names, pairs)).items()
        }
        answer = (
            f"If such names are teams, give --set 'log.team_separator=\"{separator}\"'. If none is, "
            "give --set 'log.team_separator=\"\"'"
        )
        yield cases, answer


def pairs_among(names: list[str], separator: str) -> list[str]:
    """The names with a part that is also a player, or is in another pair. Trinidad and Tobago has none."""
    split = {name: [part.strip() for part in _CLAN_TAG.sub("", name).split(separator)] for name in names}
    split = {name: parts for name, parts in split.items() if len(parts) > 1}
    pairs_with = Counter(part for parts in split.values() for part in set(parts))
    singles = set(names)

    def is_pair(parts: list[str]) -> bool:
        # A comma follows a surname, and a single letter is more likely an initial, as in Texas A&M.
        if separator == ",":
            return singles.issuperset(parts)
        return any(part in singles or (pairs_with[part] > 1 and len(part) > 1) for part in parts)

    return [name for name, parts in split.items() if all(parts) and is_pair(parts)]


def _slips(diff: RosterDiff) -> Iterator[Found]:
    """New names that look like a misspelling of a regular player's."""
    true_names = diff.view.aliases.true_names
    players = true_names(diff.names)
    is_newcomer = pc.invert(pc.is_in(players, true_names(one_array(diff.had["player"]))))
    newcomers = diff.new_names(is_newcomer)
    if not newcomers:
        return
    number = to_numpy(players.dictionary_encode().indices)
    matches = np.bincount(number, diff.matches)[number]
    # The most active first, so that the likeliest is shown.
    codes = [code for code in np.argsort(-matches, kind="stable") if matches[code] >= _REGULAR]
    regulars = {diff.names[code].as_py(): code for code in codes if diff.matches[code]}
    simple = simplified(diff.names)
    cases: Cases = {}
    for name, code in sorted(newcomers.items(), key=lambda pair: matches[pair[1]]):
        others = (meant for meant, other in regulars.items() if number[other] != number[code])
        meant = next((meant for meant in others if is_slip(name, meant)), None)
        # Unless log.ignore_case is set, names that look the same have a stop of their own.
        is_own_case = meant and (diff.ignore_case or simple[code] != simple[regulars[meant]])
        # Two names that have been in one match are two players, as Derry and Kerry are.
        if meant and is_own_case and not _have_met(diff, [code, regulars[meant]]):
            text = f"{quoted(name)} would be a new player, but looks like a slip for {quoted(meant)}."
            cases.setdefault(listed(sorted([name, meant])), (code, text))
    answer = "If that player is meant, mend the spelling in the log, or add a row to the aliases."
    yield cases, answer


def _blank_answers(names: list[str], view: LadderView, feed: Feed) -> dict[str, list[str]]:
    """Each way to leave blanks out of the ladder, as an answer, with the names that it suits."""
    if not names:
        return {}
    in_byes, in_contests = _matches_of(names, view)
    headers = {tuple(_player_headers(log)) for log in feed.logs if log.matches}
    # A setting of [log] names headers, and so only serves logs of one shape.
    is_one_shape = len(headers) == 1 and not view.settings.sources
    is_long = all(log.layout.kind == "long" for log in feed.logs if log.matches)
    has_own_cells = not view.settings.log.team_separator and not any(
        "places" in own or own.get("player_a", 0) == own.get("player_b")
        for own in (log.layout.columns for log in feed.logs)
    )
    ways = defaultdict(list)
    for name in names:
        can_skip = is_one_shape and has_own_cells and not _has_namesake(name, names, view)
        if name not in in_contests:
            ways["skip" if can_skip else "banned"].append(name)
        else:
            ways["skip_rows" if can_skip and is_long and name not in in_byes else "mend"].append(name)
    return {_blank_answer(way, own, view, min(headers, default=())): own for way, own in ways.items()}


def _blank_answer(way: str, names: list[str], view: LadderView, headers: Iterable[str]) -> str:
    if way == "mend":
        return _MEND
    if way == "banned":
        settings = {"banned+": names}
    else:
        skipped = getattr(view.settings.log, way)
        settings = {f"log.{way}.{header}": [*as_names(skipped.get(header, [])), *names] for header in headers}
    options = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    what = "rows" if way == "skip_rows" else "matches"
    return f"To leave its {what} out, give " + " ".join(f"--set {shlex.quote(option)}" for option in options)


def _player_headers(log: ParsedLog) -> list[str]:
    # In a wide log, the winner is an outcome.
    names = (*_PLAYER_COLUMNS, "winner") if log.layout.kind == "winner-loser" else _PLAYER_COLUMNS
    return sorted(log.headers[index] for name in names for index in log.layout.columns.get(name, ()))


def _has_namesake(name: str, blanks: list[str], view: LadderView) -> bool:
    """Whether a player has this name in another case, and would be skipped with it."""
    names = view.roster.names.strings
    return not set(names.filter(pc.equal(without_case(names), cell_key(name))).to_pylist()) <= set(blanks)


def _matches_of(blanks: list[str], view: LadderView) -> tuple[set[str], set[str]]:
    """The blanks in matches that have no two sides without them, and those in matches that have."""
    names = view.roster.names.strings
    is_blank = to_numpy(pc.is_in(names, pa.array(blanks)))
    in_byes, in_contests = set(), set()
    for stored in view.reader.matches(with_ids=False):
        matches = stored.filter(stored.any_seat(is_blank.take(stored.player)))
        match, is_real = np.repeat(np.arange(len(matches)), matches.sizes), ~is_blank.take(matches.player)
        sides = match[is_real][run_starts(match[is_real], matches.side[is_real])]
        is_contest = (np.bincount(sides, minlength=len(matches)) > 1)[match]
        in_byes.update(names.take(np.unique(matches.player[~is_real & ~is_contest])).to_pylist())
        in_contests.update(names.take(np.unique(matches.player[~is_real & is_contest])).to_pylist())
    return in_byes, in_contests
