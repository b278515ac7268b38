"""Which columns hold the players: they draw on one set of names, and never have the same one in a row."""

import difflib
import itertools
from collections import Counter
from collections.abc import Iterator

from laddermill.guess import hints
from laddermill.guess.sample import Column, Sample


def _overlap(a: Column, b: Column) -> float:
    """How far two columns draw on one set of names, or -1 if they cannot be opponents."""
    both = a.is_filled & b.is_filled
    if a.is_numeric != b.is_numeric or not both.any() or (a.cells[both] == b.cells[both]).mean() > 0.02:
        return -1
    first, second = (
        {name.strip() for cell in column.counts for name in cell.split("/")} for column in (a, b)
    )
    return len(first & second) / max(len(first), len(second))


def likeness(a: Column, b: Column) -> float:
    """Of two headers, from 0 to 1."""
    if any(
        a.says(one) and b.says(other)
        for one, other in (
            (hints.HOME, hints.AWAY),
            (hints.AWAY, hints.HOME),
            (hints.WINNER, hints.LOSER),
            (hints.LOSER, hints.WINNER),
        )
    ):
        rest = [
            [
                w
                for w in c.words
                if not any(w in side for side in (hints.HOME, hints.AWAY, hints.WINNER, hints.LOSER))
            ]
            for c in (a, b)
        ]
        return 1.0 if rest[0] == rest[1] else 0.3
    return difflib.SequenceMatcher(None, a.header.casefold(), b.header.casefold()).ratio()


def _merit(column: Column) -> float:
    says_who = any(
        column.says(words) for words in (hints.PLAYER, hints.HOME, hints.AWAY, hints.WINNER, hints.LOSER)
    )
    return float(
        says_who
        - 2 * column.says(hints.NOT_A_PLAYER)
        - column.is_numeric
        - column.says(hints.ID) / 2
        + column.is_filled.mean()
    )


def groups_of_players(sample: Sample) -> Iterator[list[Column]]:
    """Sets of columns that could be a match's players, the likeliest first."""
    named = [column for column in sample.columns if column.may_be_names]
    named = sorted(named, key=_merit, reverse=True)[:60]
    overlaps = {(a, b): _overlap(a, b) for a, b in itertools.combinations(named, 2)}
    overlaps |= {(b, a): value for (a, b), value in overlaps.items()}

    def merit(pair: tuple[Column, Column]) -> float:
        # Winner and loser may only repeat two other columns, which also tell who was at home.
        return (
            sum(map(_merit, pair))
            + 2 * overlaps[pair]
            + likeness(*pair)
            - any(c.says(hints.LOSER) for c in pair) / 2
        )

    def belong(a: Column, b: Column) -> bool:
        # In a short log or a knock-out, few names come twice. Then the headers have to be a pair.
        is_pair = likeness(a, b) > 0.75 and min(_merit(a), _merit(b)) > 1
        return overlaps[a, b] >= 0.25 or (overlaps[a, b] >= 0 and is_pair)

    pairs = [
        (a, b)
        for a, b in overlaps
        if a.index < b.index and belong(a, b) and min(a.is_filled.mean(), b.is_filled.mean()) > 0.5
    ]
    seen: list[set[Column]] = []
    for pair in sorted(pairs, key=lambda pair: (-round(merit(pair), 2), pair[0].index)):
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
    """A referee may come from the same names as the players, but has no header like theirs."""
    is_place = all(any(c.says(words) for words in (*hints.PLACES, hints.PLACE_SUFFIX)) for c in (a, b))
    is_neighbour = abs(a.index - b.index) == 1 and not a.says(hints.NOT_A_PLAYER) and _overlap(a, b) > 0.6
    return a.says(hints.NOT_A_PLAYER) <= b.says(hints.NOT_A_PLAYER) and (
        likeness(a, b) >= 0.7 or is_place or is_neighbour
    )


def marks(a: Column, b: Column) -> tuple[str, str]:
    """What tells two headers apart: `home` and `away`, `1` and `2`, or the `h` and `a` of FTHG and FTAG."""
    own = ["".join(word for word in one.words if word not in other.words) for one, other in ((a, b), (b, a))]
    if (
        len(own[0]) == len(own[1])
        and len(differences := [pair for pair in zip(*own, strict=True) if pair[0] != pair[1]]) == 1
    ):
        return differences[0]
    return own[0], own[1]


def two_sides(group: list[Column]) -> tuple[list[Column], list[Column]] | None:
    """The group as two sides, if its headers part it in two: by a word, or by the first of two numbers."""
    if len(group) == 2:
        return group[:1], group[1:]
    for words in (hints.WINNER, hints.LOSER, hints.HOME, hints.AWAY):
        if 2 * len(said := [column for column in group if column.says(words)]) == len(group):
            rest = [column for column in group if column not in said]
            return (said, rest) if said[0].index < rest[0].index else (rest, said)
    for position in range(min(len(column.words) for column in group)):
        first = [column for column in group if column.words[position] == group[0].words[position]]
        if len({column.words[position] for column in group}) == 2 and 2 * len(first) == len(group):
            return first, [column for column in group if column not in first]
    return None


def are_places(group: list[Column]) -> bool:
    """Whether the headers name places, from the first on."""
    if all(column.says(words) for column, words in zip(group, hints.PLACES, strict=False)):
        return len(group) > 2 or not group[0].says(hints.WINNER)
    is_numbered = all(str(number) in column.words for number, column in enumerate(group, 1))
    return is_numbered and all(column.says(hints.RANK) or column.says(hints.PLACE_SUFFIX) for column in group)


def separator_of(group: list[Column]) -> str | None:
    """What parts the names of a team in one cell, if the same players turn up in other line-ups."""
    cells = {cell for column in group for cell in column.counts}
    for separator in ("/", "&", "+", ",", ";", " and ", " und ", " y ", " et "):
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
