"""What a reading leaves out that speaks against it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column, groups_of
from laddermill.configure.guess.long import named_in_full
from laddermill.configure.guess.reading import Candidate
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.sides import separator_of
from laddermill.parse.columns import PLAYERS
from laddermill.parse.words import read_scoreline

_NEARLY_ALL = 0.9
# In fewer matches, names are always together by chance. Under a header for people, it takes more.
_FEWEST_MATCHES, _FEWEST_OF_PEOPLE = 6, 20
_MANY_SIDES = 7


def objections(candidate: Candidate, sample: Sample) -> list[str]:
    """What speaks against a reading, as clauses that can follow "But". It goes by `candidate.log` alone.

    Whoever drops a column from a candidate has to call this again, and to ask if there is an objection.
    Only the sample's rows are seen. So an id that first repeats after them must not be dropped on the
    strength of an empty list: that needs a sample that holds the repeats, or a question.
    """
    headers = candidate.headers
    spare = [column for column in sample.columns if column.name not in headers and column.counts]
    found = list(_outcomes_left_out(candidate, spare))
    if players := players_of(candidate, sample):
        matches = _rows_of_matches(candidate, sample)
        separator = candidate.log.get("team_separator")
        columns, skipped = candidate.columns, candidate.log.get("skip_rows", {})
        nobody = {cell for column in players for cell in skipped.get(column.name, ())}
        if surnames := sample.named(columns.get("surname", ())):
            players = [named_in_full(*players, *surnames)]
        names = np.stack([column.names(separator) for column in players], axis=1)
        lineups = [set().union(*names[rows].flat) - nobody for rows in matches]
        found += list(_players_left_out(spare, players, matches, lineups, separator))[:1]
        found += [
            f"it leaves out {column}, by which some matches are there more than once"
            for column in spare
            if (column.says_any(hints.ID, hints.MATCH) and not column.says(hints.PLAYER))
            and repeats_are_copies(column, candidate, sample)
        ][:1]
        if "match_id" not in columns and has_repeats(candidate, sample):
            found.append("many rows repeat another, and each would count as a match")
        has_teams = "team" in columns or candidate.log.get("sides") == "result"
        if together := _always_together(lineups, players, has_teams):
            found.append(f"{listed(together)} are together in every match, so they may be no players")
    return found


def players_of(candidate: Candidate, sample: Sample) -> list[Column]:
    columns = candidate.columns
    roles = (*PLAYERS, "opponent", *(() if columns.keys() & {"player", "player_a"} else ("winner",)))
    return sample.named([header for role in roles for header in columns.get(role, ())])


def _rows_of_matches(candidate: Candidate, sample: Sample) -> list[list[int]]:
    key = sample.named(candidate.columns.get("match_id", ()))
    if not key or len(candidate.columns.get("player", ())) != 1 or "winner" in candidate.columns:
        return [[row] for row in range(len(sample))]
    rows = defaultdict(list)
    for row, cells in enumerate(zip(*(column.cells for column in key), strict=True)):
        rows[cells].append(row)
    return list(rows.values())


def _outcomes_left_out(candidate: Candidate, spare: list[Column]) -> Iterator[str]:
    """Columns that may overrule the scores: those after extra time, or a sentence such as "Kent won by 5"."""
    if candidate.columns.keys() & {"winner", "loser", "result", "rank"}:
        return
    for column in spare:
        rows = zip(*(own.cells[:30] for own in (column, *candidate.players)), strict=True)
        named = [any(name and cell.startswith(f"{name} ") for name in names) for cell, *names in rows]
        if column.says_outcome and np.mean(named) > 0.5:
            yield f"it cannot check the words under {column}"
        elif column.says(hints.EXTRA_TIME) and column.share(read_scoreline) > 0.5:
            yield f"it leaves out {column}"


def has_repeats(candidate: Candidate, sample: Sample) -> bool:
    """Whether a match seems to have several rows. Some may be alike by chance, but not at one time of day."""
    dates = candidate.dates_in(sample)
    rows = groups_of(*sample.named(candidate.headers))
    if any(own.share(lambda cell: ":" in cell and "00:00" not in cell) > 0.5 for own in dates):
        return bool(rows.max() + 1 < 0.9 * len(sample))
    starts = run_starts(rows)
    return bool(
        starts.sum() > len(sample) / 25 > 1
        and (starts & np.append(starts[1:], True)).sum() < starts.sum() / 10
    )


def _players_left_out(
    spare: list[Column],
    players: list[Column],
    matches: list[list[int]],
    lineups: list[set[str]],
    separator: str | None,
) -> Iterator[str]:
    everyone = set().union(*lineups)
    seats = {hints.without_figures(column.header) for column in players if column.words}
    for column in spare:
        # A country or a town may have the name of a team.
        if not column.may_be_names or column.says_any(hints.GROUND, hints.NOT_A_PLAYER):
            continue
        # The further items of a list are players, even if the first item never has their names.
        is_a_seat = hints.without_figures(column.header) in seats
        # A column that lists all who played has a separator of its own.
        names = column.names(separator or separator_of([column]))
        is_known = sum(bool(own & everyone) for own in names) > 0.3 * column.is_filled.sum()
        if is_a_seat or (is_known and (not column.is_numeric or column.says_any(*hints.WHO))):
            others = (
                name
                for rows, lineup in zip(matches, lineups, strict=True)
                for name in sorted(set().union(*names[rows]) - lineup)
                if is_a_seat or name in everyone
            )
            if other := next(others, None):
                yield f"it leaves out {column}, which has further players such as {listed([other])}"


def repeats_are_copies(ids: Column, candidate: Candidate, sample: Sample) -> bool:
    """Whether some matches repeat an id, and nearly all of those have the same players and result."""
    if len(ids.counts) == ids.is_filled.sum():
        return False
    told = [*players_of(candidate, sample), *sample.named(candidate.outcome_headers)]
    cells = list(zip(*(column.cells for column in told), strict=True))
    first: dict[frozenset[str], set[tuple[str, ...]]] = {}
    are_copies = []
    for rows in _rows_of_matches(candidate, sample):
        key, match = frozenset(ids.cells[rows]) - {""}, {cells[row] for row in rows}
        if key in first:
            are_copies.append(first[key] == match)
        elif key:
            first[key] = match
    return bool(are_copies and np.mean(are_copies) >= _NEARLY_ALL)


def _always_together(lineups: list[set[str]], players: Sequence[Column], has_teams: bool) -> list[str]:
    """Names that are in every match, as colours and roles are, or that are parts of one name."""
    if len(lineups) < _FEWEST_MATCHES:
        return []
    always = sorted(set.intersection(*lineups))
    size = np.median([len(lineup) for lineup in lineups])
    # In a field of many sides, where some come and go, regulars are normal.
    are_regulars = size >= _MANY_SIDES and not has_teams and len(set().union(*lineups)) > size
    if len(always) > 1 and not are_regulars:
        if not all(hints.PERSON.are_in(column.header) for column in players):
            return always
        # People may all play each time, as in a season of races.
        is_the_field = len(always) >= 0.8 * size
        if not is_the_field and len(lineups) >= _FEWEST_OF_PEOPLE:
            return always
    matches_of = defaultdict(list)
    for number, lineup in enumerate(lineups):
        for name in lineup:
            matches_of[name].append(number)
    regulars = {name: tuple(own) for name, own in matches_of.items() if len(own) > 2}
    sharing = Counter(regulars.values())
    bound = sorted((own, name) for name, own in regulars.items() if sharing[own] > 1)
    # A row for each player may well list teams that never change.
    return [name for _, name in bound[:2]] if len(players) > 1 and len(bound) > len(regulars) / 2 else []
