"""What `history` prints. A moderator can paste it as it is."""

from __future__ import annotations

import datetime as dt
import itertools
import math
from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING

from laddermill.base.text import plain
from laddermill.cli.output import Row, number, say, show_rows, shown, text, when
from laddermill.cli.views import in_pool

if TYPE_CHECKING:
    from laddermill.api.answers import History

_OPPONENTS_LENGTH = 60
_VERBS = {1.0: "beat", 0.5: "drew with", 0.0: "lost to"}


def show_history(history: History) -> None:
    if not history.in_words:
        return
    if history.match is not None:
        _show_match(history)
        return
    row = None
    for batch in (batch for part in history.parts for batch in part.to_batches(1000)):
        for row in batch.to_pylist():
            local = history.local(row["played_at"])
            pool = f" ({row['pool']})" if history.pool_count > 1 else ""
            for line in _lines(history, row, local.date()):
                say(plain(f"{when(local)}{pool}  {line}"))
    if row is None:
        say("There is no match on these days.")
    _show_last_ratings(history)


def _show_match(history: History) -> None:
    # The lists of names would be most of a large match's size as Python's objects.
    unused = ["opponents", "leavers", "shown_opponents", "own_leavers", "other_leavers"]
    parts = (part.drop_columns(unused).to_pylist() for part in history.parts if len(part))
    pools = itertools.groupby(itertools.chain.from_iterable(parts), lambda row: row["pool"])
    index = None
    for index, (_, rows) in enumerate(pools):
        if index:
            say()
        _show_places(history, list(rows))
    if index is None:
        say("That match has no row for this player, pool and days, or it has a banned player.")


def _show_places(history: History, rows: list[Row]) -> None:
    """One match, as one pool rated it."""
    first = rows[0]
    local, pool = history.local(first["played_at"]), first["pool"]
    places = history.decimals(pool, local.date())
    rated = f": {first['sides']:,} sides rated" if first["sides"] else ""
    say(f"Match {plain(first['match_id'])}{in_pool(pool, history.pool_count)}, {when(local)}{rated}")

    def note(row: Row) -> str:
        notes = ["disconnected"] * row["left"] + [row["event"]] * (row["event"] != "rated")
        return ", ".join(notes + _reasons(history, row, local.date()))

    columns = {
        ">Place": _place,
        "Player": text("shown"),
        "With": lambda row: _shortened(row["shown_teammates"]),
        ">Expected": lambda row: _ordinal(row["expected_place"]),
        ">Performance": number("performance", places),
        ">Before": number("rating_before", places),
        ">After": number("rating_after", places),
        ">Change": lambda row: _change(row["rating_before"], row["rating_after"], places),
        "Note": note,
    }
    show_rows(rows, columns)


def _ordinal(place: float | None) -> str:
    """Of the nearest whole place."""
    if place is None:
        return ""
    whole = math.floor(place + 0.5)
    ending = "th" if whole % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(whole % 10, "th")
    return f"{whole:,}{ending}"


def _place(row: Row) -> str:
    return ("joint " if row["is_joint"] else "") + _ordinal(row["place"])


def _outcome(row: Row, opponents: str, places: int) -> str:
    """How a rated match went, and how it was expected to."""
    if row["sides"] <= 2:
        verb = _VERBS.get(row["score"]) or f"got a result of {row['score']:.0%} against"
        expected = f"expected result {row['expected']:.0%}"
        if row["expected_margin"] is None or math.isinf(row["expected_margin"]):
            return f"{verb} {opponents}, {expected}"
        scores, margin = f"{row['score_for']:.12g}-{row['score_against']:.12g}", row["expected_margin"]
        return f"{verb} {opponents} {scores}, {expected} with a margin of {shown(margin, 2, signed=True)}"
    words = f"came {_place(row)} of {row['sides']:,}, expected {_ordinal(row['expected_place'])}"
    if row["performance"] is None:
        return words
    return f"{words}, performance {Decimal(shown(row['performance'], places)):,}"


def _change(before: float, after: float, places: int) -> str:
    # The change is that of the rounded figures, or a player who checks the sum would find it one off.
    return shown(float(shown(after, places)) - float(shown(before, places)), places, signed=True)


def _reasons(history: History, row: Row, day: dt.date) -> list[str]:
    """Why a winner fell or a loser rose, if that shows in the rounded figures."""
    if row["event"] != "rated" or not (reasons := history.reasons(row, day)):
        return []
    places = history.decimals(row["pool"], day)
    return reasons if shown(row["rating_before"], places) != shown(row["rating_after"], places) else []


def _move(before: float, after: float, places: int) -> str:
    return f"{shown(before, places)} -> {shown(after, places)} ({_change(before, after, places)})"


def _steps(ratings: Iterable[float], phrases: Iterable[str], places: int) -> Iterable[str]:
    """A sentence for each step from one rating to the next, if it shows in the rounded figures."""
    for phrase, (before, after) in zip(phrases, itertools.pairwise(ratings), strict=True):
        if shown(before, places) != shown(after, places):
            yield f"{phrase}: {_move(before, after, places)}."


def _has_form(history: History, pool: str, day: dt.date) -> bool:
    """The fading of a form counts as decay, though it may raise a rating."""
    rating = history.era(pool, day).settings.rating
    return bool(rating.get("form_deviation") or rating.get("rust"))


def _lines(history: History, row: Row, day: dt.date) -> Iterable[str]:
    settings, places = history.era(row["pool"], day).settings, history.decimals(row["pool"], day)
    player, before, event = row["shown"], row["rating_before"], row["event"]
    after_decay = before - row["carry_change"]
    after_others = after_decay - row["decay_change"]
    ratings = after_others - row.get("other_pools_change", 0), after_others, after_decay, before
    decayed = "decayed while they were away"
    if _has_form(history, row["pool"], day):
        decayed = "moved between matches, by fading form or decay"
    verbs = "moved with their results in other pools", decayed, "was carried into a new season"
    if not history.largest:
        yield from _steps(ratings, (f"{player}'s rating {verb}" for verb in verbs), places)

    move = _move(before, row["rating_after"], places)
    if event == "set":
        yield f"{player}'s rating was set by hand: {move}." + (
            f" Reason: {row['reason']}" if row.get("reason") else ""
        )
        return
    opponents, teammates, own_leavers, other_leavers = (
        _shortened(row[name])
        for name in ("shown_opponents", "shown_teammates", "own_leavers", "other_leavers")
    )
    match = f" [match {row['match_id']}]" if row["match_id"] is not None else ""
    bombs = settings.bombs
    count = ""
    # Linked pools count their own bombs, so the pool that includes them has none to tell of.
    if bombs.enabled and row["bombs"]:
        count = f" Bombs now {row['bombs']}; above {bombs.threshold}, a disconnect costs points."
    leavers = " and ".join(filter(None, (player if row["left"] else "", own_leavers, other_leavers)))
    void = "unrated for their side" if row["is_split"] else "unrated"
    if event == "penalty":
        yield f"{player} disconnected against {opponents}, and took the penalty: {move}.{count}{match}"
    elif event == "void" and row["left"]:
        free = f"That one was free: the match is {void}."
        yield f"{player} disconnected against {opponents}. {free}{count}{match}"
    elif event == "void":
        cause = f"{leavers} disconnected" if leavers else "two of its accounts are one player"
        yield (
            f"{player}'s match against {opponents} is {void}, as {cause}. The rating stays "
            f"{shown(before, places)}.{match}"
        )
    else:
        cause = f" {leavers} disconnected, and the recorded result stands." if leavers else ""
        if row["is_split"]:
            cause = f" {leavers} disconnected, so only the sides that finished are rated."
        elif leavers and settings.unfinished == "forfeit":
            cause = (
                f" {leavers} disconnected, which forfeits the match for the whole side, whatever the result."
            )
        if row["left"] and bombs.enabled:
            cause += f" There was no further penalty.{count}"
        if reasons := _reasons(history, row, day):
            cause = f" It {'fell' if row['score'] else 'rose'} because {', and '.join(reasons)}.{cause}"
        who = f"{player}, with {teammates}," if teammates else player
        yield f"{who} {_outcome(row, opponents, places)}: {move}.{cause}{match}"


def _shortened(names: str | None) -> str:
    names = names or ""
    return names if len(names) <= _OPPONENTS_LENGTH else f"{names[:_OPPONENTS_LENGTH]}…"


def _show_last_ratings(history: History) -> None:
    for day, pool, player, *ratings in history.last_ratings():
        places = history.decimals(pool, day)
        where = f" ({pool})" if history.pool_count > 1 else ""
        line = f"{day}{where}  {player} stands at {shown(ratings[-1], places)}."
        decay = "Fading form or decay" if _has_form(history, pool, day) else "Decay"
        phrases = "From other pools", f"{decay} since the last match", "Carried into a new season"
        say(plain(" ".join([line, *_steps(ratings, phrases, places)])))
