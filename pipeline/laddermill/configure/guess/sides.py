"""Which columns hold the players: they draw on one set of names, and never have the same one in a row."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.reading import CLEAR
from laddermill.parse.names import VERSUS

SEPARATORS = ("/", "&", "+", ",", ";", "|", ">", " and ", " und ", " y ", " et ")
_FIRST_MARKS = ("1", "a", "left", "first", "one", "white", "x")
_SECOND_MARKS = ("2", "b", "right", "second", "two", "black", "y")
_PAIRS = ((hints.HOME, hints.AWAY), (hints.WINNER, hints.LOSER))
_OPPOSITES = (
    (hints.HOME, ("h",)),
    (hints.AWAY, ("a", "v")),
    (hints.WINNER, ()),
    (hints.LOSER, ()),
    (hints.OPPONENT, ("a",)),
)


class Sides:
    """The columns of two sides. Where custom puts one first, it is first, whatever the file's order."""

    def __init__(self, first: list[Column], second: list[Column], are_marked: bool = True) -> None:
        # Whether the headers say who is on which side.
        self.are_marked = are_marked
        is_turned = _comes_first(second[0], first[0])
        self.have_an_order = is_turned or _comes_first(first[0], second[0])
        # Whether the visitor is written first, as in American logs. Their scores may then be in either order.
        self.are_against_custom = is_turned and second[0].says(hints.HOME)
        self.columns = (second, first) if is_turned else (first, second)
        # Whether the log is one of some players' own matches.
        self.is_ones_own = self.columns[1][0].says(hints.OPPONENT)
        self._heads = [side[0] for side in self.columns]
        self._marks = marks(*self._heads)
        self._named: dict[str, int | None] = {}

    def side_named(self, mark: str) -> int | None:
        """The side that a word of a header or a cell stands for."""
        if mark not in self._named:
            self._named[mark] = self._find(mark)
        return self._named[mark]

    def _find(self, mark: str) -> int | None:
        heads, own = self._heads, self._marks
        tests: list[Callable[[int], bool]] = [
            lambda side: mark in (own[side], "".join(heads[side].words)),
            lambda side: any(heads[side].says(w) and (mark in w or mark in short) for w, short in _OPPOSITES),
            lambda side: bool(mark) and own[side].startswith(mark) and len(own[side]) > 1,
            lambda side: own[side].isalpha() and len(mark) > 2 and mark.startswith(own[side]),
            # An X beside 1 and 2 is a draw, and a Y is a yes.
            lambda side: (
                mark not in ("x", "y")
                and any(own[side] in kind and mark in kind for kind in (_FIRST_MARKS, _SECOND_MARKS))
            ),
            lambda side: mark == "12"[side] and not self.are_against_custom,
            lambda side: mark in ("", "f", "for") and heads[1 - side].says(hints.OPPONENT),
        ]
        fits = ([test(0), test(1)] for test in tests)
        return next((pair.index(True) for pair in fits if pair.count(True) == 1), None)


def _comes_first(a: Column, b: Column) -> bool:
    own, other = marks(a, b)
    return (
        any(a.says(first) and b.says(second) for first, second in _PAIRS)
        or (b.says(hints.OPPONENT) and not a.says(hints.OPPONENT))
        or (own in _FIRST_MARKS and other in _SECOND_MARKS)
        or (own, other) == ("0", "1")
    )


def overlap(a: Column, b: Column) -> float:
    """How far two columns draw on one set of names, from 0 to 1."""
    first, second = ({name.strip() for cell in own.counts for name in cell.split("/")} for own in (a, b))
    return min(_share_among(a, second), _share_among(b, first))


def _share_among(column: Column, names: set[str]) -> float:
    return column.share(lambda cell: cell.split("/")[0].strip() in names)


def are_apart(a: Column, b: Column) -> bool:
    """Whether two columns could be of different players. Figures are often equal, and names are not."""
    both = a.is_filled & b.is_filled
    # One name may stand for anyone, as "unknown" does.
    repeats = sorted(Counter(a.cells[both & (a.cells == b.cells)]).values())
    same = sum(repeats if a.is_numeric or len(a.counts) < 10 else repeats[:-1]) / max(both.sum(), 1)
    # Engines do play themselves, but only headers that are a pair make that believable.
    may_repeat = min(a.likeness_to_players, b.likeness_to_players) > CLEAR and likeness(a, b) > 0.75
    return a.is_numeric == b.is_numeric and same <= (0.3 if may_repeat else 0.005 if a.is_numeric else 0.02)


def likeness(a: Column, b: Column) -> float:
    """How alike two headers are, from 0 to 1."""
    if any((a.says(x) and b.says(y)) or (a.says(y) and b.says(x)) for x, y in _PAIRS):
        marking = list(itertools.chain(*_PAIRS))
        first, second = ([w for w in c.words if not any(w in side for side in marking)] for c in (a, b))
        return 1.0 if first == second else 0.3
    # The same words but for a side's mark, as in `p1_won` and `p2_won`, or `Team` and `Team.1`.
    apart = set(a.words) ^ set(b.words)
    if 0 < len(apart) <= 2 and all(len(word) == 1 or word in hints.SIDE for word in apart):
        return 1.0
    return difflib.SequenceMatcher(None, a.header.casefold(), b.header.casefold()).ratio()


def are_opponents(a: Column, b: Column) -> bool:
    """Whether two columns share names or, as a knock-out has few such, have headers that are a pair."""
    least = min(a.likeness_to_players, b.likeness_to_players)
    are_opposed = a.says(hints.OPPONENT) != b.says(hints.OPPONENT)
    if are_opposed and (least > CLEAR or 1 in (len(a.counts), len(b.counts))):
        return True
    return (least > 0 and likeness(a, b) == 1) or overlap(a, b) >= 0.25


def _promise(a: Column, b: Column) -> float:
    """How likely two columns are opponents. It is 0 if they cannot be."""
    if min(a.is_filled.mean(), b.is_filled.mean()) < 0.3 or not (are_apart(a, b) and are_opponents(a, b)):
        return 0
    # Winner and loser may only repeat two other columns, which also tell who was at home.
    by_header = sum(c.likeness_to_players + c.is_filled.mean() - c.says(hints.LOSER) / 2 for c in (a, b))
    return round(10 + float(by_header + 2 * overlap(a, b) + likeness(a, b)), 2)


def groups_of_players(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Sets of columns that could be a match's players, the likeliest first."""
    named = [column for column in columns if column.may_be_names]
    named = sorted(named, key=lambda column: -column.likeness_to_players - column.is_filled.mean())[:40]
    promises = {pair: _promise(*pair) for pair in itertools.combinations(named, 2)}
    seen: list[set[Column]] = []
    for pair in sorted(filter(promises.get, promises), key=lambda pair: -promises[pair]):
        if not any(set(pair) <= group for group in seen):
            group = list(pair)
            for other in named:
                is_next = other not in group and any(_is_next_seat(other, own, pair) for own in group)
                if is_next and all(are_apart(other, own) for own in group):
                    group.append(other)
            seen.append(set(group))
            yield sorted(group, key=lambda column: column.index)


def _is_next_seat(a: Column, b: Column, pair: Sequence[Column]) -> bool:
    """Whether `a` is a further player beside `b`. A referee may have the same names, but no such header."""
    if a.says(hints.NOT_A_PLAYER) > b.says(hints.NOT_A_PLAYER):
        return False
    is_numbered = bool(a.words) and hints.without_figures(a.header) == hints.without_figures(b.header)
    if a.says(hints.PARTNER) or (is_numbered and not a.is_numeric):
        return True
    known = max(a.share(own.counts.__contains__) for own in (b, *pair))
    is_alike = likeness(a, b) >= 0.7 or all(c.says_any(*hints.PLACES, hints.PLACE_SUFFIX) for c in (a, b))
    is_near = abs(a.index - b.index) == 1 or bool(set(a.words) & set(b.words))
    return (is_alike and known > 0.1) or (is_near and known > 0.6 and not a.is_numeric)


def marks(a: Column, b: Column) -> tuple[str, str]:
    """What tells two headers apart: `home` and `away`, `1` and `2`, or the `h` and `a` of FTHG and FTAG."""
    own = ["".join(Counter(one.words) - Counter(other.words)) for one, other in ((a, b), (b, a))]
    if (
        len(own[0]) == len(own[1])
        and len(differences := [pair for pair in zip(*own, strict=True) if pair[0] != pair[1]]) == 1
    ):
        return differences[0]
    return own[0], own[1]


def ways_to_part(group: list[Column]) -> list[Sides]:
    """The group as two sides: as its headers part it, or else one side after the other, or by turns."""
    if len(group) == 1:
        if not (between := sides_in_one_cell(group[0])):
            return []
        halves = [[*map(str.strip, re.split(between, cell)), ""] for cell in group[0].cells]
        first, second = ([group[0].with_cells([own[n] for own in halves])] for n in (0, 1))
        return [Sides(first, second)]
    if len(group) == 2:
        return [Sides(group[:1], group[1:])]
    ordered = sorted(group, key=lambda column: column.words)
    tests = [[c.says(words) for c in ordered] for words in (*itertools.chain(*_PAIRS), hints.OPPONENT)]
    for words in zip(*(column.words for column in ordered), strict=False):
        if len(set(words)) == 2 and not any(word in hints.PARTNER for word in words):
            tests.append([word == words[0] for word in words])
    for test in tests:
        if 2 * sum(test) == len(group):
            first = list(itertools.compress(ordered, test))
            second = [column for column in ordered if column not in first]
            return [Sides(first, second) if first[0].index < second[0].index else Sides(second, first)]
    half = len(group) // 2
    ways = (group[:half], group[half:]), (group[::2], group[1::2])
    return [] if len(group) % 2 else [Sides(*way, are_marked=False) for way in ways]


def sides_in_one_cell(column: Column) -> str | None:
    """What stands between the sides, as a pattern, if most cells hold both."""
    return next((own for own in (VERSUS, " - ", " V ") if column.share(re.compile(own).search) > 0.8), None)


def are_places(group: list[Column]) -> list[Column]:
    """The group in order of finish, if its headers name the places from the first on. Otherwise empty."""

    def place(column: Column) -> int:
        numbers = [int(word) for word in column.words if word.isdecimal()]
        if numbers and column.says_any(hints.RANK, hints.PLACE_SUFFIX):
            return numbers[0]
        return next((number for number, words in enumerate(hints.PLACES, 1) if column.says(words)), 4)

    ordered = sorted(group, key=place)
    is_duel = len(group) == 2 and any(c.says_any(hints.WINNER, hints.PLAYER) for c in group)
    are_in_order = all(min(place(c), 4) == min(number, 4) for number, c in enumerate(ordered, 1))
    return ordered if are_in_order and not is_duel else []


def separator_of(group: list[Column]) -> str | None:
    """What parts the names of a team in one cell, if the same players turn up in other line-ups."""
    cells = {cell for column in group for cell in column.counts}
    for separator in SEPARATORS:
        teams = {
            frozenset(part.strip() for part in cell.split(separator)) for cell in cells if separator in cell
        }
        names = Counter(name for team in teams for name in team)
        # "Lee, Ann" is one player, whose first name may be anyone's. In teams, a name stands in any position.
        positions = [
            {cell.split(separator)[n].strip() for cell in cells if separator in cell} for n in (0, -1)
        ]
        movers = positions[0] & positions[1] | (names.keys() & cells)
        # A few such cells may be names, as of two schools that play together. A stop asks about those.
        is_usual = max(column.share(re.compile(re.escape(separator)).search) for column in group) > 0.1
        if len(teams) > 1 and len(movers) >= 0.3 * len(names) and is_usual:
            return separator
    return None
