"""The readings that a sample allows. The first is the one that `run` would take with no settings."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from laddermill.base.errors import DataError
from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.dates import dated
from laddermill.configure.guess.long import long_readings
from laddermill.configure.guess.reading import NAMED, OUTCOMES, Reading, columns_in
from laddermill.configure.guess.sample import ROWS, Column, Sample
from laddermill.configure.guess.sides import groups_of_players
from laddermill.configure.guess.wide import wide_readings
from laddermill.io.parquet import FrameSource
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import PLAYERS, find_layout, indexes_of, meaning_of
from laddermill.parse.scores import WALKOVER
from laddermill.parse.values import read_switch

_MOST_GROUPS = 4
_USUAL_WALKOVERS = ("W/O", "WO", "Walkover")


def readings_of(sample: Sample, own: Given) -> list[Reading]:
    """`own` is what the user has said under [log], which goes before every guess."""
    told = {
        name: [sample.columns[index] for header in headers for index in indexes_of(sample.headers, header)]
        for name, headers in columns_in(own).items()
    }
    players = [column for name in PLAYERS for column in told.get(name, ())]
    players += told.get("winner", []) if "loser" in told else []
    knows_outcome = bool(told.keys() & {*OUTCOMES, "places"})
    plain = list(_plain(sample, own))
    if plain and knows_outcome:
        return [_with_further_columns(plain[0], sample)]

    groups = list(itertools.islice(groups_of_players(sample), _MOST_GROUPS))
    found = [
        own for group in ([players] if len(players) > 1 else groups) for own in wide_readings(sample, group)
    ]
    found = [own for own in (*found, *long_readings(sample, groups)) if set(players) <= set(own.players)]
    if knows_outcome:
        fitting = [
            own for own in found if own.headers >= {c.name for name in OUTCOMES for c in told.get(name, ())}
        ]
        found = [
            replace(
                own.without(*(() if "loser" in own.columns else OUTCOMES)), for_outcome=NAMED, objections=()
            )
            for own in fitting or found
            if "loser" not in own.columns or "winner" in told
        ]
    return [_with_further_columns(reading, sample) for reading in (*plain, *found)]


def _plain(sample: Sample, own: Given) -> Iterator[Reading]:
    reading = dated(Reading(), sample)
    columns = reading.log.get("columns", {}) | own.get("columns", {})
    try:
        layout = find_layout(
            FrameSource(sample.table, ROWS), Log(columns=columns, date=reading.log.get("date"))
        )
    except DataError:
        return
    named = {name: [sample.columns[index] for index in own] for name, own in layout.columns.items()}
    roles = {*PLAYERS, *OUTCOMES, *(("match_id", "team") if layout.kind == "long" else ())}
    named = {name: own for name, own in named.items() if name in roles}
    players = [column for name in PLAYERS for column in named.get(name, ())]
    sentence = f"{listed(column.name for own in named.values() for column in own)} mean what they say."
    if players:
        yield replace(reading, sentence=sentence, players=players, for_outcome=NAMED, is_plain=True).using(
            **named
        )


def _without_walkovers(reading: Reading, sample: Sample) -> Reading:
    """Beside a winner, nothing else would show that a match was not played."""
    columns = reading.columns
    if "player" in columns or not columns.keys() & {"winner", "result"}:
        return reading
    outcomes = sample.named([*columns.get("score", ()), *columns.get("result", ())])
    # The rest of the log, or a later night, may have the first one.
    words = list(_USUAL_WALKOVERS) if {"winner", "score"} <= columns.keys() else []
    for column in sample.columns:
        found = list(filter(WALKOVER.fullmatch, column.counts))
        if column in outcomes:
            words += found
        # Elsewhere, "WO" may be someone's initials.
        elif (found := [word for word in found if len(word) > 2]) and not column.says(hints.PLAYER):
            reading = reading.setting({"skip": {column.name: found}}, "A walkover is no match.")
    spellings = {word.casefold(): word for word in words}.values()
    return reading.setting({"results": dict.fromkeys(spellings, "unplayed")}) if words else reading


def _distinct_rows(columns: list[Column]) -> int:
    return len(set(zip(*(column.cells for column in columns), strict=True)))


def _with_further_columns(reading: Reading, sample: Sample) -> Reading:
    """Columns that are neither players nor outcomes are read only if their values fit their headers."""
    reading = reading.setting(sample.settings)
    spare = [column for column in sample.columns if column.name not in reading.headers]
    used = sample.named(reading.headers)
    ids = [column for column in spare if column.says(hints.MATCH, hints.ID) and "id" in column.words]
    is_long = "match_id" in reading.columns

    def is_switch(column: Column) -> bool:
        return all(read_switch(word) <= 1 for word in column.counts)

    def names_a_player(column: Column) -> bool:
        named = sum(((column.cells == own.cells) & column.is_filled).sum() for own in reading.players)
        return bool(named > 0.5 * column.is_filled.sum())

    def has_word(column: Column, word: str) -> bool:
        return {cell.casefold() for cell in column.counts} == {word, "neutral"}

    def is_id(column: Column) -> bool:
        # An export may repeat some rows, ids and all.
        return bool(column.is_filled.all()) and len(column.counts) == _distinct_rows([column, *used])

    def known(name: str) -> list[Column]:
        return [column for column in spare if meaning_of(column.header) == name]

    leavers = [c for c in spare if meaning_of(c.header) == "disconnected" or c.says(hints.LEAVER)]
    numbers = [c for c in spare if c.says(hints.MATCH) and c.words[-1] in ("num", "no", "nr", "number")]
    further = {
        "match_id": [] if is_long else [c for c in (*known("match_id"), *ids) if is_id(c)],
        # A group of a tournament is no ladder of its own.
        "pool": [c for c in known("pool") if not c.share(lambda word: len(word) == 1)],
        "order": [c for c in known("order") if c.is_numeric]
        + [c for c in numbers if not is_long and c.share(str.isdigit) == 1],
        "disconnected": [
            c for c in leavers if (is_switch(c) if is_long else names_a_player(c) or not c.counts)
        ],
        "void": list(filter(is_switch, known("void"))),
    }
    if is_long:
        further |= {name: list(filter(is_switch, known(name))) for name in ("has_advantage", "home")}
    elif "player_a" in reading.columns:
        further |= {
            name: list(filter(is_switch, known(name))) for name in ("disconnected_a", "disconnected_b")
        }
        further["neutral"] = [
            *filter(is_switch, known("neutral")),
            *(c for c in spare if has_word(c, "home")),
        ]
    reading = reading.using(**{name: own[:1] for name, own in further.items() if name not in reading.columns})
    if any(not column.counts for column in further["pool"][:1]):
        reading = reading.setting({"pool": DEFAULT_POOL}, "For rows that name no pool.")
    # Rows may be alike by chance, but not with one id or at one time of day.
    dates = sample.named(reading.columns.get("played_at", ()))
    marks = [
        *known("match_id"),
        *ids,
        *(c for c in dates if c.share(lambda cell: ":" in cell and "00:00" not in cell) > 0.5),
    ]
    if marks and "match_id" not in reading.columns and _distinct_rows([*marks, *used]) < 0.9 * len(sample):
        reading = reading.despite("many rows repeat another, and each would count as a match")
    # A header that `run` would know by itself has to be switched off.
    unwanted = {meaning_of(column.header) for column in spare if column.name not in reading.headers}
    reading = reading.setting(
        {"columns": dict.fromkeys(sorted(filter(None, unwanted - reading.columns.keys())), "")}
    )
    return _without_walkovers(reading, sample)
