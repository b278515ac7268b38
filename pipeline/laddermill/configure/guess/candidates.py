"""The candidates that a sample allows. The first is the one that `run` would take with no settings."""

import datetime as dt
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from laddermill.base.errors import DataError
from laddermill.base.text import listed
from laddermill.configure.guess import hints
from laddermill.configure.guess.cells import one_cell_candidates
from laddermill.configure.guess.long import long_candidates
from laddermill.configure.guess.objections import repeats_are_copies
from laddermill.configure.guess.reading import NAMED, OUTCOMES, Candidate, columns_in
from laddermill.configure.guess.sample import ROWS, Column, Sample
from laddermill.configure.guess.sides import groups_of_players
from laddermill.configure.guess.wide import wide_candidates
from laddermill.io.parquet import FrameSource
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import PLAYERS, find_layout, indexes_of, meaning_of
from laddermill.parse.times import TimeReader
from laddermill.parse.words import WALKOVER

_MOST_GROUPS = 4
_USUAL_WALKOVERS = ("W/O", "WO", "Walkover")
_FIRST_YEAR = 1950
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:\d\d)?\s*([ap]m)?", re.I)


def candidates_of(sample: Sample, own: Given) -> list[Candidate]:
    """All the candidates for a sample. `own` is what the user has said under [log], and overrules guesses."""
    named = {
        name: [sample.columns[index] for header in headers for index in indexes_of(sample.headers, header)]
        for name, headers in columns_in(own).items()
    }
    players = [column for name in PLAYERS for column in named.get(name, ())]
    if "loser" in named:
        players += named.get("winner", [])
    knows_outcome = bool(named.keys() & {*OUTCOMES, "places"})
    base = dated(Candidate(), sample)
    plain = list(_plain(base, sample, own))
    if plain and knows_outcome:
        return [_with_further_columns(plain[0], sample)]

    groups = list(itertools.islice(groups_of_players(sample), _MOST_GROUPS))
    found = [
        own
        for group in ([players] if len(players) > 1 else groups)
        for own in wide_candidates(dated(Candidate(players=group), sample), sample)
    ]
    found += [*long_candidates(base, sample, groups), *one_cell_candidates(base, sample)]
    found = [own for own in found if set(players) <= set(own.players)]
    if knows_outcome:
        fitting = [
            own for own in found if own.headers >= {c.name for name in OUTCOMES for c in named.get(name, ())}
        ]
        found = [
            replace(
                own.without(*(() if "loser" in own.columns else OUTCOMES)), for_outcome=NAMED, objections=()
            )
            for own in fitting or found
            if "loser" not in own.columns or "winner" in named
        ]
    return [_with_further_columns(candidate, sample) for candidate in (*plain, *found)]


def _plain(candidate: Candidate, sample: Sample, own: Given) -> Iterator[Candidate]:
    columns = candidate.log.get("columns", {}) | own.get("columns", {})
    try:
        layout = find_layout(
            FrameSource(sample.table, ROWS), Log(columns=columns, date=candidate.log.get("date"))
        )
    except DataError:
        return
    named = {name: [sample.columns[index] for index in own] for name, own in layout.columns.items()}
    roles = {*PLAYERS, *OUTCOMES, *(("match_id", "team") if layout.kind == "long" else ())}
    named = {name: own for name, own in named.items() if name in roles}
    players = [column for name in PLAYERS for column in named.get(name, ())]
    sentence = f"{listed(column.name for own in named.values() for column in own)} mean what they say."
    if players:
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


def _with_further_columns(candidate: Candidate, sample: Sample) -> Candidate:
    """Add the id, the pool, leavers and the like, where a column's values fit its header."""
    candidate = candidate.setting(sample.settings)
    spare = [column for column in sample.columns if column.name not in candidate.headers]
    used = sample.named(candidate.headers)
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
    # Rows may be alike by chance, but not at one time of day.
    dates = candidate.dates_in(sample)
    has_clock = any(c.share(lambda cell: ":" in cell and "00:00" not in cell) > 0.5 for c in dates)
    distinct = set(zip(*(column.cells for column in used), strict=True))
    if has_clock and "match_id" not in candidate.columns and len(distinct) < 0.9 * len(sample):
        candidate = candidate.despite("many rows repeat another, and each would count as a match")
    # A header that `run` would know by itself has to be switched off.
    unwanted = {meaning_of(column.header) for column in spare if column.name not in candidate.headers}
    candidate = candidate.setting(
        {"columns": dict.fromkeys(sorted(filter(None, unwanted - candidate.columns.keys())), "")}
    )
    return _without_walkovers(candidate, sample)


def _times(column: Column, log: Given) -> np.ndarray:
    """The times of the cells that can be read with these settings, in the file's order."""
    cells = pa.array(column.cells[column.is_filled].tolist(), pa.string())
    parsed: list[np.ndarray] = []
    for day_first in (True, False):
        times = TimeReader(Log(**log, day_first=day_first), ZoneInfo("UTC"), True).read(
            [cells], np.arange(len(cells))
        )
        parsed.append(times[times != NEVER])
    return max(parsed, key=len)


def _forms(column: Column) -> Iterator[Given]:
    if column.is_numeric:
        middle = np.nanmedian([*column.numbers, 0])
        # An id may look like a time, so a number needs its header's word, or the shape of a date.
        if column.says(hints.DATE) and 10_000 < middle < 80_000:
            yield {"date_format": "serial"}
        elif column.says(hints.DATE) or 18e6 < middle < 21e6 or column.may_be_unix_times:
            # Unless it is named, a Unix time before 1973 has too few digits to be taken for one.
            yield {"date_format": "unix"} if 1e8 < middle < 1.9e9 else {}
            yield from (
                {"date_format": form} for form in ("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S") if middle > 1e9
            )
    elif column.share(lambda value: len(re.findall(r"\d+", value)) >= 2 and len(value) < 60) > 0.8:
        yield {}
        if not column.share(re.compile(r"\d\d?-\d\d?$").match):
            yield {"first_year": _FIRST_YEAR}
        if column.share(re.compile(r"\d\d([-/.])\d\d\1\d\d$").match) > 0.8:
            yield {
                "first_year": _FIRST_YEAR,
                "date_format": "%y{0}%m{0}%d".format(next(iter(column.counts))[2]),
            }


def _best_form(column: Column) -> tuple[Given, np.ndarray] | None:
    parsed = [(form, _times(column, form)) for form in _forms(column)]
    parsed = [(form, times) for form, times in parsed if len(times) >= 0.8 * column.is_filled.sum()]
    # Where the year could be the day, the wrong form scatters the matches over decades.
    return min(parsed, key=lambda pair: (-len(pair[1]), np.ptp(pair[1])), default=None)


def dated(candidate: Candidate, sample: Sample) -> Candidate:
    """The candidate with the likeliest column of dates."""
    players, scored = candidate.players, []
    for column in sample.columns:
        is_full = column.is_filled.mean() >= 0.5 or _is_written_once(column)
        if is_full and column not in players and (found := _best_form(column)):
            form, times = found
            steps = np.sign(np.diff(times))
            orderliness = abs(steps.sum()) / max(np.abs(steps).sum(), 1)
            # A long number under an unknown header is the last resort, and only if the rows go by it.
            is_doubtful = column.may_be_unix_times and not column.says(hints.DATE)
            if is_doubtful and (orderliness < 0.9 or column.says_any(hints.MATCH, hints.PLAYER)):
                continue
            if not column.says(hints.NOT_THE_DATE) and (
                column.says(hints.DATE) or not _is_a_players_own(column, players)
            ):
                weight = (
                    column.says(hints.DATE)
                    + (meaning_of(column.header) == "played_at")
                    + orderliness
                    + 2 * (1 if _is_written_once(column) else len(times) / len(sample))
                    + (len(column.counts) > 1)
                    - 5 * is_doubtful
                )
                scored.append(
                    (round(weight, 1), bool((times % DAY).any()), -column.index, column, form, times)
                )
    if not scored:
        return _from_parts(candidate, sample)
    _, has_clock, _, column, form, times = max(scored, key=lambda entry: entry[:3])
    if "first_year" in form:
        # No match lies in the future, so a log that would has begun before the usual century.
        years = times.astype("datetime64[us]").astype("datetime64[Y]").astype(int) + 1970
        form = form | {
            "first_year": int(years[years > dt.date.today().year + 1].min(initial=_FIRST_YEAR + 100)) - 100
        }
    near = [c for c in sample.columns if abs(c.index - column.index) <= 2 or meaning_of(c.header)]
    clocks = [c for c in near if c.says(hints.CLOCK) and c.share(_CLOCK.fullmatch) == 1]
    if has_clock or "date_format" in form:
        clocks = []
    if _is_written_once(column):
        candidate = candidate.setting(
            {"fill_down": [column.name]}, "A date stands for the rows below it, too."
        )
    return candidate.setting(form).using(played_at=[column, *clocks[:1]])


def _is_written_once(column: Column) -> bool:
    """Whether a date is written only where it changes, as in the first row of each evening."""
    filled = column.is_filled
    is_sparse = bool(filled[0] and filled.mean() < 0.8)
    return is_sparse and column.says(hints.DATE) and len(column.counts) >= 0.9 * filled.sum()


def _is_a_players_own(column: Column, players: Sequence[Column]) -> bool:
    """Whether a column is the same in all of a player's rows, as a birth date is."""
    return any(
        len(set(zip(player.cells, column.cells, strict=True))) == len(player.counts) < len(player.cells) / 2
        and len(column.counts) > 1
        for player in players
    )


def _from_parts(candidate: Candidate, sample: Sample) -> Candidate:
    parts: dict[str, Column] = {}
    for code, words, low, high in (
        ("%Y", hints.YEAR, 1700, 2200),
        ("%m", hints.MONTH, 1, 12),
        ("%d", hints.DAY_OF_MONTH, 1, 31),
    ):
        fits = [
            c
            for c in sample.columns
            if c.says(words) and c.is_numeric and ((c.numbers >= low) & (c.numbers <= high)).all()
        ]
        if not fits:
            break
        parts[code] = fits[0]
    if parts:
        return candidate.setting({"date_format": " ".join(parts)}).using(played_at=list(parts.values()))
    return undated(candidate)


def undated(candidate: Candidate) -> Candidate:
    note = "No dates were found, so the rows are rated in order, all on this day."
    return candidate.setting({"date": dt.date.today()}, note)


def unread_dates(candidate: Candidate, sample: Sample) -> Column | None:
    """A column that seems to hold dates, if the candidate has found none that it can read."""
    if "date" not in candidate.log or sample.is_defined:
        return None
    for column in sample.columns:
        is_dated = column.share(re.compile(r"\d\d?\W+[^\W\d]{3}|[^\W\d]{3,9}\W+\d|\d\d?[/.]\d\d?\.?$").match)
        says_so = meaning_of(column.header) == "played_at" or (
            column.says(hints.DATE)
            and not column.says(hints.NOT_THE_DATE)
            and not column.is_numeric
            and is_dated > 0.8
        )
        if says_so and column.counts and not column.share(_CLOCK.fullmatch):
            return column
    return None
