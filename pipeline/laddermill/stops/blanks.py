"""Blanks and byes in a player's place, and how to leave each out without losing a match of real players."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.io.grid import ERROR
from laddermill.model.roster import without_case
from laddermill.model.settings import as_names
from laddermill.model.spellings import INVISIBLE
from laddermill.parse.feed import Feed
from laddermill.parse.reader import ParsedLog
from laddermill.parse.values import cell_key
from laddermill.replay.view import LadderView

BLANK = (
    rf"{ERROR}|^(NaT|<NA>|({INVISIBLE}|\s)+)$"
    r"|(?i)^([(\[<]?(bye|tbd|tba|freilos|[-–—?]+|#?n/a|null|none|nan|undefined|\\N)[)\]>]?|\(blank\))$"
)
_PLAYER_COLUMNS = ("player", "player_a", "player_b", "places", "loser")
_MEND = (
    "Other players have a result in its matches, so mend the log: name the player, or take the blank out of "
    "the match."
)


def blank_answers(names: list[str], view: LadderView, feed: Feed) -> dict[str, list[str]]:
    """Each answer, with the names that it is for."""
    if not names:
        return {}
    in_byes, in_contests = _matches_of(names, view)
    headers = {tuple(_player_headers(log)) for log in feed.logs if log.matches}
    # A setting of [log] names headers, and so only serves logs of one shape.
    is_one_shape = len(headers) == 1 and not view.settings.sources
    is_long = all(log.layout.kind == "long" for log in feed.logs if log.matches)
    has_own_cells = not view.settings.log.team_separator and not any(
        "places" in log.layout.columns for log in feed.logs
    )
    ways = defaultdict(list)
    for name in names:
        can_skip = is_one_shape and has_own_cells and not _has_namesake(name, names, view)
        if name not in in_contests:
            ways["skip" if can_skip else "banned"].append(name)
        else:
            ways["skip_rows" if can_skip and is_long and name not in in_byes else "mend"].append(name)
    return {_answer(way, own, view, min(headers, default=())): own for way, own in ways.items()}


def _answer(way: str, names: list[str], view: LadderView, headers: Iterable[str]) -> str:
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
