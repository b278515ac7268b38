"""Stops of the kind `names` for what is new in the logs: a name that may be another player's, or nobody's."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.text import listed, quoted
from laddermill.model.spellings import is_slip, lookalikes, simplified
from laddermill.parse.feed import Feed
from laddermill.replay.renames import first_arrivals
from laddermill.stops.blanks import BLANK, blank_answers
from laddermill.stops.census import EXACT, Census
from laddermill.stops.gate import Stop

_SEPARATORS = ("/", "&", "+", " and ", ",")
_CLAN_TAG = re.compile(r"\[.*?\]")
# The matches that make a player someone whom a new name may be a slip for.
_REGULAR = 5

# For each subject, the code of a new name, and what is wrong with it.
Cases = dict[str, tuple[int, str]]


class NameAudit:
    """Spellings are tested first, since that is cheap, and matches are read only for the suspects."""

    def __init__(self, census: Census, feed: Feed, where: Callable[[int, str], str]) -> None:
        """`where` gives the file and line at which the match of an arrival has a name."""
        self._census, self._feed, self._where = census, feed, where
        self._view, self._names = census.view, census.names

    def stops(self) -> Iterator[Stop]:
        census = self._census
        if not census.has_new_names:
            return
        yield from self._pools()
        yield from self._blanks()
        if census.ignore_case is None:
            yield from self._lookalikes()
        if census.ignore_case is not False and census.is_small:
            yield from self._pairs()
            yield from self._slips()

    def _worded(self, cases: Cases, answer: str) -> Iterator[Stop]:
        @functools.cache
        def arrivals() -> np.ndarray:
            codes = np.array([code for code, _ in cases.values()])
            return first_arrivals(self._view.reader, codes, len(self._names))

        def cause(subject: str) -> str:
            code, text = cases[subject]
            return f"{self._where(int(arrivals()[code]), self._names[code].as_py())}: {text}"

        return self._census.stops(cases, cause, answer)

    def _new_names(self, among: pa.Array) -> dict[str, int]:
        """The new names under this mask, each with one of its codes."""
        codes = self._census.new_codes(among)
        return dict(zip(self._names.take(codes).to_pylist(), codes.tolist(), strict=True))

    def _have_met(self, codes: Sequence[int] | np.ndarray) -> bool:
        """Whether two of these are in one match, which joining them would make void."""
        for matches in self._view.reader.matches(with_ids=False):
            if (np.add.reduceat(1 * np.isin(matches.player, codes), matches.offsets[:-1]) > 1).any():
                return True
        return False

    def _pools(self) -> Iterator[Stop]:
        pools, pool_of_code = self._view.roster.pools.strings, self._view.roster.names.tags
        cases: Cases = {}
        for numbers in lookalikes(pools, simplified(pc.utf8_rtrim(pools, "."))):
            plays = self._census.matches > 0
            numbers = numbers[np.isin(numbers, pool_of_code[plays])]
            is_old = to_numpy(pc.is_in(pools.take(numbers), self._census.had["pool"]))
            if len(numbers) > 1 and not is_old.all():
                names = listed(pools.take(numbers).to_pylist())
                text = f"pools {names} look alike, but would be separate ladders."
                code = int(np.argmax(plays & (pool_of_code == numbers[~is_old][-1])))
                cases[f"The {text}"] = code, f"the {text}"
        return self._worded(cases, "If they are one pool, spell them the same in the logs.")

    def _blanks(self) -> Iterator[Stop]:
        blanks = self._new_names(pc.match_substring_regex(self._names, BLANK))
        if blanks and self._view.settings.banned:
            # The matches of a banned name are left out already.
            banned = self._census.true_names([str(name) for name in self._view.settings.banned])
            blanks = {
                name: code
                for name, code in blanks.items()
                if self._census.true_names([name])[0] not in banned
            }
        text = "looks like a bye or a blank, and would be rated as a player."
        for answer, names in blank_answers(list(blanks), self._view, self._feed).items():
            yield from self._worded(
                {name: (blanks[name], f"{quoted(name)} {text}") for name in names}, answer
            )

    def _lookalikes(self) -> Iterator[Stop]:
        census = self._census
        by_case: Cases = {}
        others: Cases = {}
        groups = [
            codes for codes in lookalikes(self._names, simplified(self._names)) if census.is_new[codes].any()
        ]
        for codes in groups:
            codes = codes[census.matches[codes] > 0]
            names = list(dict.fromkeys(self._names.take(codes).to_pylist()))
            if census.is_new[codes].any() and len(set(census.true_names(names))) > 1:
                is_by_case = len({name.casefold() for name in names}) == 1
                how = "differ only in case" if is_by_case else "look alike"
                cases = by_case if is_by_case and census.is_small and not self._have_met(codes) else others
                text = f"the names {listed(names, 4)} {how}, and would be rated apart."
                cases[listed(sorted(names))] = int(codes[census.is_new[codes]][-1]), text
        if not by_case and not others:
            return
        if not census.is_small:
            answer = (
                f"If each account has its own exact name, give {EXACT} once. If case does not tell your "
                "players apart, give --set log.ignore_case=true instead."
            )
        elif others:
            answer = f"If they are one player, mend the spelling in the log. If they are two, give {EXACT}"
        else:
            answer = f"If they are one player, give --set log.ignore_case=true once. If not, give {EXACT}"
        yield from self._worded(others | by_case, answer)

    def _pairs(self) -> Iterator[Stop]:
        if self._view.settings.log.team_separator == "":
            return
        players = pc.unique(self._names.filter(pc.invert(pc.match_substring_regex(self._names, BLANK))))
        for separator in _SEPARATORS:
            pairs = pa.array(pairs_among(players.to_pylist(), separator), pa.string())
            cases = {
                name: (code, f"{quoted(name)} looks like a pair, and would be rated as one player.")
                for name, code in self._new_names(pc.is_in(self._names, pairs)).items()
            }
            answer = (
                f"If such names are teams, give --set 'log.team_separator=\"{separator}\"'. If none is, "
                "give --set 'log.team_separator=\"\"'"
            )
            yield from self._worded(cases, answer)

    def _slips(self) -> Iterator[Stop]:
        census, true_names = self._census, self._view.aliases.true_names
        players = true_names(self._names)
        is_newcomer = pc.invert(pc.is_in(players, true_names(one_array(census.had["player"]))))
        newcomers = self._new_names(is_newcomer)
        if not newcomers:
            return
        number = to_numpy(players.dictionary_encode().indices)
        matches = np.bincount(number, census.matches)[number]
        # The most active first, so that the likeliest is shown.
        codes = [code for code in np.argsort(-matches, kind="stable") if matches[code] >= _REGULAR]
        regulars = {self._names[code].as_py(): code for code in codes if census.matches[code]}
        simple = simplified(self._names)
        cases: Cases = {}
        for name, code in sorted(newcomers.items(), key=lambda pair: matches[pair[1]]):
            others = (meant for meant, other in regulars.items() if number[other] != number[code])
            meant = next((meant for meant in others if is_slip(name, meant)), None)
            # Unless log.ignore_case is set, names that look the same have a stop of their own.
            if meant and (census.ignore_case or simple[code] != simple[regulars[meant]]):
                text = f"{quoted(name)} would be a new player, but looks like a slip for {quoted(meant)}."
                cases.setdefault(listed(sorted([name, meant])), (code, text))
        answer = "If that player is meant, mend the spelling in the log, or add a row to the aliases."
        yield from self._worded(cases, answer)


def pairs_among(names: list[str], separator: str) -> list[str]:
    """Real pairs share players with each other or with singles. Trinidad and Tobago does not."""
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
