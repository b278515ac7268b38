"""Which columns hold the players: they draw on one set of names, and never have the same one in a row."""

import difflib
import itertools
from collections import Counter
from collections.abc import Callable, Iterator

from laddermill.configure.guess import hints
from laddermill.configure.guess.reading import CLEAR
from laddermill.configure.guess.sample import Column, Sample
from laddermill.parse.columns import meaning_of

SEPARATORS = ("/", "&", "+", ",", ";", " and ", " und ", " y ", " et ")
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

    def __init__(self, first: list[Column], second: list[Column]) -> None:
        is_turned = _comes_first(second[0], first[0])
        self.have_an_order = is_turned or _comes_first(first[0], second[0])
        # Whether the visitor is written first, as in American logs. Their scores may then be in either order.
        self.are_against_custom = is_turned and second[0].says(hints.HOME)
        self.columns = (second, first) if is_turned else (first, second)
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


def _overlap(a: Column, b: Column) -> float:
    """How far two columns draw on one set of names, or -1 if they cannot be opponents."""
    both = a.is_filled & b.is_filled
    if a.is_numeric != b.is_numeric or not both.any():
        return -1
    # Engines do play themselves, but only headers that are a pair make that believable.
    same = (a.cells[both] == b.cells[both]).mean()
    if same > 0.02 and (same > 0.3 or likeness(a, b) < 0.75 or not a.says(hints.PLAYER)):
        return -1
    first, second = (
        {name.strip() for cell in column.counts for name in cell.split("/")} for column in (a, b)
    )
    return len(first & second) / max(len(first), len(second))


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


def groups_of_players(sample: Sample) -> Iterator[list[Column]]:
    """Sets of columns that could be a match's players, the likeliest first."""
    named = [column for column in sample.columns if column.may_be_names]
    named = sorted(named, key=lambda column: -column.likeness_to_players - column.is_filled.mean())[:60]
    overlaps = {(a, b): _overlap(a, b) for a, b in itertools.combinations(named, 2)}
    overlaps |= {(b, a): value for (a, b), value in overlaps.items()}

    def promise(pair: tuple[Column, Column]) -> float:
        # Winner and loser may only repeat two other columns, which also tell who was at home.
        by_header = sum(c.likeness_to_players + c.is_filled.mean() - c.says(hints.LOSER) / 2 for c in pair)
        return float(by_header + 2 * overlaps[pair] + likeness(*pair))

    def belong(a: Column, b: Column) -> bool:
        # In a short log or a knock-out, few names come twice. Then the headers have to be a pair.
        least = min(a.likeness_to_players, b.likeness_to_players)
        do_recur = max(len(a.counts), len(b.counts)) < len(sample) / 3
        is_pair = likeness(a, b) > 0.75 and least > (CLEAR if do_recur and not overlaps[a, b] else 0.1)
        is_pair |= {meaning_of(a.header), meaning_of(b.header)} == {"player_a", "player_b"}
        # One club's log of its own matches.
        is_pair |= any(len(own.counts) == 1 and other.says(hints.OPPONENT) for own, other in ((a, b), (b, a)))
        if not any(overlaps.get((own, other), 0) >= 0.25 for own in (a, b) for other in named):
            is_pair |= least > 1 and (
                a.says(hints.OPPONENT) != b.says(hints.OPPONENT) or _comes_first(a, b) or _comes_first(b, a)
            )
        return overlaps[a, b] >= 0.25 or (overlaps[a, b] >= 0 and is_pair)

    pairs = [
        (a, b)
        for a, b in overlaps
        if a.index < b.index and belong(a, b) and min(a.is_filled.mean(), b.is_filled.mean()) > 0.5
    ]
    seen: list[set[Column]] = []
    for pair in sorted(pairs, key=lambda pair: (-round(promise(pair), 2), pair[0].index)):
        if not any(set(pair) <= group for group in seen):
            group = list(pair)
            for other in named:
                is_apart = other not in group and all(
                    overlaps[other, own] >= 0 or not (other.is_filled & own.is_filled).any() for own in group
                )
                if is_apart and any(
                    _is_next_seat(other, own) and (overlaps[other, own] > 0.1 or belong(other, own))
                    for own in group
                ):
                    group.append(other)
            seen.append(set(group))
            yield sorted(group, key=lambda column: column.index)


def _is_next_seat(a: Column, b: Column) -> bool:
    """Whether `a` is a further player beside `b`. A referee may have the same names, but no such header."""
    is_place = all(c.says_any(*hints.PLACES, hints.PLACE_SUFFIX) for c in (a, b))
    is_neighbour = abs(a.index - b.index) == 1 and not a.says(hints.NOT_A_PLAYER) and _overlap(a, b) > 0.6
    if a.says(hints.PARTNER) and not b.says(hints.NOT_A_PLAYER):
        return True
    shares_a_word = bool(set(a.words) & set(b.words))
    return a.says(hints.NOT_A_PLAYER) <= b.says(hints.NOT_A_PLAYER) and (
        likeness(a, b) >= 0.7 or is_place or is_neighbour or (shares_a_word and _overlap(a, b) > 0.6)
    )


def marks(a: Column, b: Column) -> tuple[str, str]:
    """What tells two headers apart: `home` and `away`, `1` and `2`, or the `h` and `a` of FTHG and FTAG."""
    own = ["".join(Counter(one.words) - Counter(other.words)) for one, other in ((a, b), (b, a))]
    if (
        len(own[0]) == len(own[1])
        and len(differences := [pair for pair in zip(*own, strict=True) if pair[0] != pair[1]]) == 1
    ):
        return differences[0]
    return own[0], own[1]


def two_sides(group: list[Column]) -> Sides | None:
    """The group as two sides, if its headers part it in two: by a word, or by the first of two numbers."""
    if len(group) == 2:
        return Sides(group[:1], group[1:])
    group = sorted(group, key=lambda column: column.words)
    for words in (hints.WINNER, hints.LOSER, hints.HOME, hints.AWAY, hints.OPPONENT):
        if 2 * len(said := [column for column in group if column.says(words)]) == len(group):
            rest = [column for column in group if column not in said]
            return Sides(said, rest) if said[0].index < rest[0].index else Sides(rest, said)
    for position in range(min(len(column.words) for column in group)):
        first = [column for column in group if column.words[position] == group[0].words[position]]
        kinds = {column.words[position] for column in group}
        if len(kinds) == 2 and 2 * len(first) == len(group) and not any(w in hints.PARTNER for w in kinds):
            return Sides(first, [column for column in group if column not in first])
    return None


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
        if len(teams) > 1 and len(movers) >= 0.3 * len(names):
            return separator
    return None
