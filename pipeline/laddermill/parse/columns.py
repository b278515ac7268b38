"""Which header is which column."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from laddermill.base import limits
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import counted, listed, plain, quoted
from laddermill.io.pgn import PgnSource
from laddermill.io.source import Source
from laddermill.model.matches import NAMED_NUMBERS
from laddermill.model.settings import Log, unknown
from laddermill.parse.stats import STATS, check_stats_are_paired, check_stats_fit

Chosen = Mapping[str, str | list[str]]
# For each column, the indexes of its headers.
Columns = Mapping[str, tuple[int, ...]]

# Marks a file that `export` wrote. It is read as written, whatever [log] says about the user's own files.
EXPORT_MARK = "laddermill_export"


def _side(letter: str, number: str, ground: str, colour: str) -> dict[str, list[str]]:
    who = [f"{noun}{mark}" for noun in ("player", "team", "side") for mark in (letter, number)]
    who += [f"p{number}", ground, f"{ground}team", f"{ground}player", colour, f"{colour}player"]
    tallies = ("score", "goals", "points")
    return {
        f"player_{letter}": [*who, *(f"{name}name" for name in who), f"name{number}"],
        f"score_{letter}": [
            *(f"{name}{tally}" for name in who for tally in tallies),
            *(f"{tally}{mark}" for tally in tallies for mark in (letter, number, ground)),
            f"{ground}goal",
        ],
        f"disconnected_{letter}": [f"disconnected{number}", *(f"{name}disconnected" for name in who)],
    }


_A, _B = _side("a", "1", "home", "white"), _side("b", "2", "away", "black")
SYNONYMS: dict[str, list[str]] = {
    "match_id": ["id", "gameid"],
    "played_at": ["date", "timestamp", "time", "datetime", "matchdate", "gamedate", "dateplayed", "playedon"],
    "pool": [],
    "order": [],
    **{name: words for pair in zip(_A.items(), _B.items(), strict=True) for name, words in pair},
    "result": ["outcome"],
    "score": ["finalscore"],
    "winner": ["winnername", "winningteam", "winningplayer"],
    "loser": ["losername", "losingteam", "losingplayer"],
    "neutral": ["neutralsite", "neutralvenue", "isneutral"],
    "disconnected": ["disconnect", "leaver"],
    "void": ["voided", "isvoid"],
    "player": ["playername", "playerid", "name", "username"],
    "team": ["teamid", "teamname", "side"],
    "rank": ["place", "position", "placement"],
    "has_advantage": [],
    "team_score": [],
}
# The columns that hold players. `winner` may be an outcome.
PLAYERS = ("player_a", "player_b", "player", "places", "loser")
# Columns that are read only if [log.columns] names them.
_NEVER_GUESSED = (
    "places",
    "opponent",
    "surname",
    "home",
    "player_score",
    "extra_score",
    "extra_score_a",
    "extra_score_b",
    "stat_a",
    "stat_b",
    *NAMED_NUMBERS,
)
SYNONYMS |= {name: [] for name in _NEVER_GUESSED}
# The columns for a long log's score. The first is the side's own, and the others are summed.
SEAT_SCORES = ("team_score", "player_score", "score")
_EXTRA_TIME = {"extra_score": "score", "extra_score_a": "score_a", "extra_score_b": "score_b"}

_ANY_LAYOUT = ("match_id", "played_at", "pool", "order", "void", "weight")
Kind = Literal["wide", "winner-loser", "many", "places", "long", "voids", "empty"]
# For each layout: the columns that it needs, its outcomes (of which it needs one), and further columns.
_LAYOUTS: dict[Kind, tuple[tuple[str, ...], tuple[tuple[str, ...], ...], tuple[str, ...]]] = {
    "wide": (
        ("player_a", "player_b", "played_at"),
        (("result",), ("score_a", "score_b"), ("score",), ("winner",), ("loser",)),
        ("neutral", "disconnected", "disconnected_a", "disconnected_b", "handicap", "stat_a", "stat_b"),
    ),
    "winner-loser": (("winner", "loser", "played_at"), (), ("disconnected", "stat_a", "stat_b")),
    "many": (
        ("player", "played_at"),
        (("rank",), ("score",), ("winner",), ("loser",)),
        ("disconnected", "stat"),
    ),
    "places": (("places", "played_at"), (), ("disconnected", "stat")),
    "long": (
        ("player", "match_id", "played_at"),
        (("rank",), ("score",), ("result",), ("team_score",), ("player_score",)),
        ("surname", "team", "disconnected", "has_advantage", "home", *NAMED_NUMBERS),
    ),
    "voids": (("void", "match_id"), (), ()),
}
_TWO_SIDED = ("wide", "winner-loser")
# The columns that may have several headers.
_COMPOUND = (
    "pool",
    "match_id",
    "played_at",
    "player_a",
    "player_b",
    "opponent",
    "winner",
    "loser",
    "player",
    "surname",
    "rank",
    "score",
    "score_a",
    "score_b",
    "places",
    "stat",
    "stat_a",
    "stat_b",
)
# Columns that this layout reads only if they are named, since its logs may mean something else by them.
_ONLY_IF_NAMED: dict[Kind, tuple[str, ...]] = {
    "winner-loser": ("score", "score_a", "score_b", "result"),
    "wide": ("opponent",),
}
_INIT_ADVICE = "laddermill init LOG works the columns out from their values, and writes the settings."


def squeezed(header: str) -> str:
    return re.sub(r"[\s_.\-\ufeff]", "", unicodedata.normalize("NFKC", header).casefold())


_MEANING = {
    word: name
    for name, words in SYNONYMS.items()
    if name not in _NEVER_GUESSED
    for word in (squeezed(name), *words)
}


def is_own_table(headers: list[str]) -> bool:
    """Whether these are the columns of standings, a history or predictions that a command wrote."""
    signatures = {"as_of", "player", "rating"}, {"expected", "p_a"}, {"expected", "event"}
    return any(signature <= set(headers) for signature in signatures)


def is_pgn(source: Source) -> bool:
    """Whether a source reads PGN. It may be wrapped in another, so its class does not tell."""
    return source.unit == PgnSource.unit


def meaning_of(header: str) -> str | None:
    return _MEANING.get(squeezed(header))


@dataclass(frozen=True)
class Layout:
    kind: Kind
    columns: dict[str, tuple[int, ...]]
    # Columns that [log.columns] puts under a header that this file lacks.
    not_found: tuple[str, ...] = ()

    @property
    def indexes(self) -> list[int]:
        return list(dict.fromkeys(index for indexes in self.columns.values() for index in indexes))

    @property
    def has_two_sides(self) -> bool:
        return self.kind in _TWO_SIDED

    def under(self, *names: str) -> set[int]:
        """The indexes of the headers that hold any of these columns."""
        return {index for name in names for index in self.columns.get(name, ())}

    def misses(self, name: str) -> bool:
        """Whether this column is absent, and would count in a log of this layout."""
        has_margin = (
            name.startswith("score") and self.kind != "long" and not {"score", "score_a"} & set(self.columns)
        )
        if name in _EXTRA_TIME:
            return False  # A JSON file in which no match went to extra time has no such field.
        return name not in self.columns and (has_margin or name in (*_LAYOUTS[self.kind][2], *_ANY_LAYOUT))

    @property
    def least_width(self) -> int:
        """How many cells a row needs: enough to reach its players and its outcome."""
        needed, outcomes, _ = _LAYOUTS[self.kind]
        if self.kind in ("many", "places"):
            return 0  # The last seats may be empty.
        names = [*needed, *(name for outcome in outcomes for name in outcome)]
        # A row may also lack the scores of the later sets.
        wanted = (
            self.columns.get(name, ())[: 1 if name in ("score_a", "score_b") else None] for name in names
        )
        return 1 + max((index for indexes in wanted for index in indexes), default=0)


def option(name: str, header: str) -> str:
    return f"--column {plain(shlex.quote(f'{name}={header}'))}"


def check_chosen(chosen: Chosen) -> None:
    for name, wanted in chosen.items():
        if name not in SYNONYMS:
            raise unknown("setting", f"log.columns.{name}", [f"log.columns.{known}" for known in SYNONYMS])
        if len(_as_list(wanted)) > 1 and name not in _COMPOUND:
            raise UsageError(f"log.columns.{name} takes one header. Only {listed(_COMPOUND)} take several.")
    check_stats_are_paired([name for name, wanted in chosen.items() if _as_list(wanted)])


def _as_list(wanted: str | list[str]) -> list[str]:
    return [header for header in ([wanted] if isinstance(wanted, str) else wanted) if header]


def count_known(chosen: Chosen, row: list[str]) -> int:
    named = {squeezed(header) for wanted in chosen.values() for header in _as_list(wanted)}
    words = {squeezed(cell) for cell in row[:1000] if len(cell) < 1000}
    return len(words & named) + len({_MEANING[word] for word in words - named if word in _MEANING})


def find_layout(source: Source, log: Log, has_outcomes: bool = True) -> Layout:
    """Match the headers to columns, and choose the layout. Fixtures are read without `has_outcomes`."""
    chosen = log.columns
    if not source.headers:
        return Layout("empty", {})
    explicit, not_found = _find_chosen(source, chosen)
    if explicit.get("opponent"):
        explicit["player_b"] = explicit["opponent"]
    taken = {index for indexes in explicit.values() for index in indexes}
    guessed: dict[str, list[int]] = {}
    for index, header in enumerate(source.headers):
        name = meaning_of(header)
        if name and name not in explicit and index not in taken:
            guessed.setdefault(name, []).append(index)
    # A date may be a part of the id, too.
    for index in explicit.get("match_id", ()):
        if meaning_of(source.headers[index]) == "played_at" and "played_at" not in explicit:
            guessed.setdefault("played_at", [index])
    named = {name for name, indexes in explicit.items() if indexes}
    present = named | set(guessed)

    kind = _choose_kind(present, named, len(explicit.get("player", ())))
    needed, outcomes, further = _LAYOUTS[kind]
    further += tuple(name for name in _ONLY_IF_NAMED.get(kind, ()) if name in named)
    missing = [name for name in needed if name not in present and not (name == "played_at" and log.date)]
    preferred = [outcome for outcome in outcomes if any(explicit.get(name) for name in outcome)]
    usable = [outcome for outcome in preferred or outcomes if present.issuperset(outcome)]
    for name in ("team_score", "loser"):
        if (name,) in usable and name not in named and len(usable) > 1:
            usable.remove((name,))  # Unnamed, it is the last resort.
    if kind == "many":
        # A winner or a loser says less than places or scores do.
        usable = [outcome for outcome in usable if outcome in (("rank",), ("score",))] or usable[:1]
    for name in [name for name in SEAT_SCORES if (name,) in usable][1:]:
        usable.remove((name,))
    if not has_outcomes:
        usable, further = [], tuple(name for name in further if name not in STATS)
    elif outcomes and not usable:
        begun = next((outcome for outcome in outcomes if present.intersection(outcome)), outcomes[0])
        missing += [name for name in begun if name not in present]
    names = [*needed, *(name for outcome in usable for name in outcome), *further, *_ANY_LAYOUT]
    if kind in _TWO_SIDED:
        names += [extra for extra, full in _EXTRA_TIME.items() if full in names and full in present]
    columns = {name: tuple(explicit.get(name) or guessed[name]) for name in names if name in present}
    if missing:
        raise _missing_error(source, missing, columns, {name: chosen[name] for name in not_found}, outcomes)
    for name in columns:
        if len(guessed.get(name, ())) > 1:
            raise _rival_error(source, name, guessed[name])
    layout = Layout(kind, columns, tuple(not_found))
    if has_outcomes and kind != "voids":
        check_stats_fit(source, explicit, columns, needed)
        _check_nothing_is_dropped(source, layout, explicit)
    if has_outcomes and kind in _TWO_SIDED and not {"score", "score_a"} & {*columns, *explicit}:
        # A score that is not read may still show that a match was a bye.
        for index, header in enumerate(source.headers):
            if squeezed(header).endswith("score") and index not in layout.indexes:
                return Layout(kind, columns | {"byes": (index,)}, layout.not_found)
    return layout


def _check_nothing_is_dropped(source: Source, layout: Layout, explicit: Mapping[str, list[int]]) -> None:
    columns, label = layout.columns, source.label
    for name, indexes in explicit.items():
        # Settings may serve files of several layouts, so a header that this one reads otherwise is fine.
        if set(indexes) - set(layout.indexes) and name != "neutral":
            raise DataError(
                f"{label}: {quoted(source.headers[indexes[0]])} was asked for as {name}, which a log with "
                f"{' and '.join(list(columns)[:2])} has no use for. Leave that setting out. {_INIT_ADVICE}"
            )
    seats = len(columns["player"]) if layout.kind == "many" else 1
    for name in ("rank", "score"):
        if name in columns and len(columns[name]) != seats:
            raise DataError(
                f"{label}: log.columns.{name} needs {counted(seats, 'header')} here. {_INIT_ADVICE}"
            )
    for a, b in (("score_a", "score_b"), ("extra_score_a", "extra_score_b")):
        if (a in columns) != (b in columns):
            raise DataError(f"{label}: name both {a} and {b}, or neither.")
        if len(columns.get(a, ())) != len(columns.get(b, ())):
            raise DataError(f"{label}: {a} and {b} each need a header for every set.")
    if layout.kind == "wide" and "player_b" not in explicit:
        second = squeezed(source.headers[columns["player_b"][0]])
        third = second.replace("2", "3") if "2" in second else re.sub("b(name)?$", r"c\1", second)
        if third != second and (found := indexes_of(source.headers, third)):
            raise DataError(
                f"{label} has a third player, under {quoted(source.headers[found[0]])}. {_INIT_ADVICE}"
            )


def _find_chosen(source: Source, chosen: Chosen) -> tuple[dict[str, list[int]], list[str]]:
    explicit, not_found = {}, []
    for name, wanted in chosen.items():
        found = [indexes_of(source.headers, header) for header in _as_list(wanted)]
        for indexes in found:
            if len(indexes) > 1:
                raise _rival_error(source, name, indexes)
        if all(found):
            explicit[name] = [indexes[0] for indexes in found]
        else:
            not_found.append(name)
    return explicit, not_found


def indexes_of(headers: list[str], wanted: str) -> list[int]:
    """The indexes of a header. `PTS#2` is the second header `PTS`, and `#1` the first empty one."""
    found = [index for index, header in enumerate(headers) if header == wanted]
    found = found or [index for index, header in enumerate(headers) if squeezed(header) == squeezed(wanted)]
    if not found and (nth := re.fullmatch(r"(.*)#([1-9]\d*)", wanted)):
        return [index for index, header in enumerate(headers) if header == nth[1]][int(nth[2]) - 1 :][:1]
    return found


def indexes_of_all(headers: list[str], wanted: Iterable[str]) -> list[int]:
    return [index for header in wanted for index in indexes_of(headers, header)]


def _choose_kind(present: set[str], named: set[str], player_headers: int) -> Kind:
    if player_headers > 1 or (player_headers and len(named & {"winner", "loser"}) == 1):
        return "many"
    if "places" in named:
        return "places"
    players: dict[Kind, set[str]] = {
        "wide": {"player_a", "player_b"},
        "winner-loser": {"winner", "loser"},
        "long": {"player"},
    }
    whole = [kind for kind, names in players.items() if names <= present]
    if whole:
        # A chosen `winner` alone may be a wide log's outcome, so it does not decide the layout.
        return next((kind for kind in whole if (players[kind] - {"winner"}) & named), whole[0])
    if {"void", "match_id"} <= present and not present & {"player_a", "player_b", "winner", "loser"}:
        return "voids"
    if present & {"rank", "team"} and not present & players["wide"]:
        return "long"
    return "winner-loser" if "loser" in present else "wide"


def _rival_error(source: Source, name: str, indexes: list[int]) -> DataError:
    headers = [source.headers[index] for index in indexes]
    if len(set(headers)) == 1:
        first, second = (option(name, f"{headers[0]}#{number}") for number in (1, 2))
        return DataError(
            f"{source.label}: the header {quoted(headers[0])} is there twice. Rename one, or choose the "
            f"first with {first}, or the second with {second}"
        )
    options = [option(name, header) for header in headers]
    advice = f"Choose one: {' or '.join(options)}."
    if name == "played_at":
        options.sort(key=lambda text: "time" in text.lower())
        advice += f" If they are a date and a time of day, give both: {' '.join(options)}"
    return DataError(f"{source.label}: the headers {listed(headers)} each fit the column {name}.\n{advice}")


def _missing_error(
    source: Source,
    missing: list[str],
    columns: dict[str, tuple[int, ...]],
    not_found: Chosen,
    outcomes: tuple[tuple[str, ...], ...],
) -> DataError:
    used = {index for indexes in columns.values() for index in indexes}
    spare = [header for index, header in enumerate(source.headers) if index not in used and header]
    lines = [
        f"{source.label} has no column for {' or '.join(missing)}.",
        f"Its headers: {listed(source.headers)}.",
    ]
    lines += [
        f"It lacks {listed(_as_list(wanted))}, which was asked for as {name}."
        for name, wanted in not_found.items()
    ]
    if not columns:
        lines.append(f"If that is no header: the limit is {limits.TITLE_ROWS} rows above the header.")
    guesses = " ".join(option(name, _guess(name, spare)) for name in missing)
    lines.append(f"{_INIT_ADVICE}\nOr name the header that holds each yourself. Try: {guesses}")
    if "played_at" in missing:
        lines.append("If the log has no dates, give all its rows one, as in --set log.date=2024-01-01")
    if outcomes and outcomes[0][0] in missing:
        forms = ", ".join(" and ".join(outcome) for outcome in outcomes[:4])
        lines.append(f"The outcome may be any of: {forms}. Cells such as 4-1 can be given as score.")
    return DataError("\n".join(lines))


def _guess(name: str, spare: list[str]) -> str:
    """A header that has one of this column's names in it, if just one does."""
    words = [word for word in (squeezed(name), *SYNONYMS[name]) if len(word) > 3]
    fits = [header for header in spare if any(word in squeezed(header) for word in words)]
    return fits[0] if len(fits) == 1 else "HEADER"
