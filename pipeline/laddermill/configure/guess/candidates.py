"""The candidates that a sample allows, each with the further columns that fit it."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from laddermill.base.errors import DataError
from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.dates import dated, with_dates
from laddermill.configure.guess.long import long_candidates
from laddermill.configure.guess.objections import has_repeats, repeats_are_copies
from laddermill.configure.guess.reading import NAMED, OUTCOMES, Candidate, Roles, columns_in
from laddermill.configure.guess.sample import ROWS, Sample
from laddermill.configure.guess.sides import (
    SEPARATORS,
    are_apart,
    groups_of_players,
    overlap,
    sides_in_one_cell,
)
from laddermill.configure.guess.wide import wide_candidates
from laddermill.io.parquet import FrameSource
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import PLAYERS, find_layout, indexes_of_all, meaning_of
from laddermill.parse.words import WALKOVER

_MOST_GROUPS, _MOST_CANDIDATES = 4, 12
_USUAL_WALKOVERS = ("W/O", "WO", "Walkover")


def candidates_of(sample: Sample, roles: Roles, base: Candidate | None = None) -> list[Candidate]:
    """The likeliest candidates in which these columns have these roles. `base` may have the dates."""
    groups = [list(roles.who)] if roles.who else _groups(sample)
    when = base or dated(Candidate(players=groups[0] if groups else ()), sample)
    dates = when.dates_in(sample)
    found: list[Candidate] = []
    for group in groups:
        among = sample.columns if roles.outcome is None else roles.outcome
        spare = [own for own in among if own.counts and own not in group and own not in dates]
        if not roles.match:
            found += wide_candidates(replace(when, players=group), spare, sample)
    # A row that plainly has two sides is a match, unless it is there for each side or for each player.
    best = max(found, key=lambda own: own.weight, default=Candidate())
    is_wide = best.for_outcome >= NAMED and bool(best.columns.keys() & {"player_b", "loser"})
    is_wide &= (best.for_players >= 0 or "winner" in best.columns) and not best.objections
    is_one_name = len(roles.who) < 2 or (len(roles.who) == 2 and overlap(*roles.who) < 0.25)
    if is_one_name and not (is_wide and not has_repeats(best, sample)):
        found += long_candidates(when, sample, roles)
    if roles.outcome:
        found = [own for own in found if own.headers.issuperset(column.name for column in roles.outcome)]
    found = sorted(found, key=lambda own: -own.weight)[:_MOST_CANDIDATES]
    found += _plain(when, sample) if not (roles.who or roles.match) and roles.outcome is None else []
    return [with_further_columns(candidate, sample) for candidate in found]


def _groups(sample: Sample) -> list[list[Column]]:
    """The likeliest sets of columns that hold a match's players, and the columns that hold them all."""
    named = [column for column in sample.columns if column.may_be_names]
    lists = [[own] for own in named if len(own.counts) > 1 and (sides_in_one_cell(own) or _is_a_list(own))]
    groups = list(itertools.islice(groups_of_players(named), _MOST_GROUPS))
    # In one round of a tournament, no name comes twice.
    texts = [own for own in named if not own.is_numeric and own.likeness_to_players >= 0][:3]
    groups = groups or [[a, b] for a, b in itertools.combinations(texts, 2) if are_apart(a, b)]
    return [*groups, *lists[:_MOST_GROUPS]]


def _is_a_list(column: Column) -> bool:
    return any(column.share(re.compile(re.escape(own)).search) > 0.8 for own in SEPARATORS)


def roles_in(log: Given, sample: Sample) -> Roles:
    """The roles that these keys of [log] give."""
    named = columns_in(log)

    def under(*names: str) -> list[Column]:
        headers = (header for name in names for header in named.get(name, ()))
        return [sample.columns[index] for index in dict.fromkeys(indexes_of_all(sample.headers, headers))]

    is_in_order = {"winner", "loser"} <= named.keys()
    who = under(*(("winner", "loser") if is_in_order else (*PLAYERS[:-1], "opponent", "surname")))
    outcome = [] if is_in_order or "places" in named else under(*OUTCOMES, "loser") or None
    if ("score_a" in named) != ("score_b" in named):
        outcome = None
    has_both_sides = ("player_a" in named) == bool(named.keys() & {"player_b", "opponent"})
    return Roles(who if has_both_sides else (), outcome, under("match_id") if "player" in named else ())


def guessed_within(sample: Sample, log: Given) -> list[Candidate]:
    """The candidates for what these keys of [log] leave open. An outcome that they name needs no header."""
    found = candidates_of(sample, roles_in(log, sample))
    if not (named := {name: own for name, own in columns_in(log).items() if name in OUTCOMES}):
        return found
    agreeing = [
        own for own in found if all(own.columns.get(name) == headers for name, headers in named.items())
    ]
    others = (
        replace(own.without(*OUTCOMES), sentence="As you gave it.")
        for own in found
        if "loser" not in own.columns
    )
    return [own.weighing(max(own.for_outcome, NAMED)) for own in agreeing or others]


def as_named(sample: Sample, log: Given) -> Candidate | None:
    """The candidate for settings that say who played and who won, or None if they leave some of that open."""
    named, roles = columns_in(log), roles_in(log, sample)
    is_long = len(named.get("player", ())) == 1 and not named.keys() & {"winner", "loser"}
    if not roles.who or roles.outcome is None or (is_long and not roles.match):
        return None
    candidate = dated(Candidate(players=roles.who), sample)
    if "played_at" in named or "date" in log:
        when = [column for name in named.get("played_at", ()) for column in sample.named([name])]
        candidate = with_dates(candidate, when, sample)
    return with_further_columns(candidate.setting(log), sample).setting(log)


def _plain(candidate: Candidate, sample: Sample) -> Iterator[Candidate]:
    """The candidate that `run` would take with no settings, if there is one."""
    try:
        layout = find_layout(FrameSource(sample.table, ROWS), Log(**candidate.log))
    except DataError:
        return
    roles = {*PLAYERS, *OUTCOMES, *(("match_id", "team") if layout.kind == "long" else ())}
    named = {
        name: [sample.columns[index] for index in own]
        for name, own in layout.columns.items()
        if name in roles
    }
    if players := [column for name in PLAYERS for column in named.get(name, ())]:
        sentence = f"{listed(column.name for own in named.values() for column in own)} mean what they say."
        yield replace(candidate, sentence=sentence, players=players, for_outcome=NAMED, is_plain=True).using(
            **named
        )


def _without_walkovers(candidate: Candidate, sample: Sample) -> Candidate:
    """Mark walkovers as unplayed. They name a winner, so they would otherwise be rated."""
    columns = candidate.columns
    if "player" in columns or not columns.keys() & {"winner", "result"}:
        return candidate
    outcomes = sample.named([*columns.get("score", ()), *columns.get("result", ())])
    # The sample may have no walkover, while the rest of the log or a later file has.
    words = list(_USUAL_WALKOVERS) if {"winner", "score"} <= columns.keys() else []
    for column in sample.columns:
        found = list(filter(WALKOVER.fullmatch, column.counts))
        if column in outcomes:
            words += found
        # Elsewhere, "WO" may be someone's initials.
        elif (found := [word for word in found if len(word) > 2]) and not column.says(hints.PLAYER):
            candidate = candidate.setting({"skip": {column.name: found}}, "A walkover is no match.")
    spellings = {word.casefold(): word for word in words}.values()
    return candidate.setting({"results": dict.fromkeys(spellings, "unplayed")}) if words else candidate


def with_further_columns(candidate: Candidate, sample: Sample) -> Candidate:
    """Add the id, the pool, leavers and the like, where a column's values fit its header."""
    candidate = candidate.setting(sample.settings)
    spare = [column for column in sample.columns if column.name not in candidate.headers]
    ids = [column for column in spare if column.says(hints.MATCH, hints.ID) and "id" in column.words]
    is_long, is_twice = "match_id" in candidate.columns, "opponent" in candidate.columns

    def names_a_player(column: Column) -> bool:
        named = sum(((column.cells == own.cells) & column.is_filled).sum() for own in candidate.players)
        return bool(named > 0.5 * column.is_filled.sum())

    def is_id(column: Column) -> bool:
        # An export may repeat some rows, ids and all.
        is_unique = len(column.counts) == len(sample)
        return bool(column.is_filled.all()) and (is_unique or repeats_are_copies(column, candidate, sample))

    def known(name: str) -> list[Column]:
        return [column for column in spare if meaning_of(column.header) == name]

    def switches(*names: str) -> dict[str, list[Column]]:
        return {name: [column for column in known(name) if column.is_switch] for name in names}

    leavers = [c for c in spare if meaning_of(c.header) == "disconnected" or c.says(hints.LEAVER)]
    numbers = [c for c in spare if c.says(hints.MATCH) and c.words[-1] in ("num", "no", "nr", "number")]
    further = {
        "match_id": [] if is_long or is_twice else [c for c in (*known("match_id"), *ids) if is_id(c)],
        # A group of a tournament is no ladder of its own.
        "pool": [c for c in known("pool") if not c.share(lambda word: len(word) == 1)],
        "order": [c for c in known("order") if c.is_numeric]
        + [c for c in numbers if not is_long and c.share(str.isdigit) == 1],
        "disconnected": [
            c for c in leavers if (c.is_switch if is_long else names_a_player(c) or not c.counts)
        ],
        **switches("void"),
    }
    if is_long:
        further |= switches("has_advantage", "home")
    elif "player_a" in candidate.columns:
        further |= switches("disconnected_a", "disconnected_b", "neutral")
        further["neutral"] += [c for c in spare if set(map(str.casefold, c.counts)) == {"home", "neutral"}]
    candidate = candidate.using(
        **{name: own[:1] for name, own in further.items() if name not in candidate.columns}
    )
    if further["pool"] and not further["pool"][0].counts:
        candidate = candidate.setting({"pool": DEFAULT_POOL}, "For rows that name no pool.")
    # A header that `run` would know by itself has to be switched off.
    unwanted = {meaning_of(column.header) for column in spare if column.name not in candidate.headers}
    candidate = candidate.setting(
        {"columns": dict.fromkeys(sorted(filter(None, unwanted - candidate.columns.keys())), "")}
    )
    return _without_walkovers(candidate, sample)
