"""A history in words that a moderator can paste."""

from collections.abc import Iterable

import pyarrow as pa

from laddermill.base.text import decimals_for, plain
from laddermill.cli.console import say
from laddermill.cli.output import Row, shown
from laddermill.replay.schedule import Era
from laddermill.replay.view import LadderView

_OPPONENTS_LENGTH = 60
_VERBS = {1.0: "beat", 0.5: "drew with", 0.0: "lost to"}


def show_history(tables: Iterable[pa.Table], view: LadderView) -> None:
    row = None
    for batch in (batch for table in tables for batch in table.to_batches(1000)):
        for row in batch.to_pylist():
            local = row["played_at"].astimezone(view.calendar.zone)
            when = f"{local:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
            pool = f" ({row['pool']})" if len(view.index.pools) > 1 else ""
            for line in _lines(row, view.era_on(local.date(), row["pool"])):
                say(plain(f"{when}{pool}  {line}"))
    if row is None:
        say("There is no match on these days.")


def _move(before: float, after: float, places: int) -> str:
    # The change is that of the rounded figures, or a player who checks the sum would find it one off.
    first, second = shown(before, places), shown(after, places)
    return f"{first} -> {second} ({shown(float(second) - float(first), places, signed=True)})"


def _lines(row: Row, era: Era) -> Iterable[str]:
    settings, places = era.settings, decimals_for(era.rules.traits.centre)
    player, before, event = row["shown"], row["rating_before"], row["event"]
    after_decay = before - row["carry_change"]
    if row["decay_change"]:
        decay = _move(after_decay - row["decay_change"], after_decay, places)
        yield f"{player}'s rating decayed while they were away: {decay}."
    if row["carry_change"]:
        yield f"{player}'s rating was carried into a new season: {_move(after_decay, before, places)}."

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
    count = f" Bombs now {row['bombs']}; above {bombs.threshold}, a disconnect costs points." * bombs.enabled
    leavers = " and ".join(filter(None, (player * row["left"], own_leavers, other_leavers)))
    void = "void for their side" if row["is_split"] else "void"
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
        verb = _VERBS.get(row["score"]) or f"scored {row['score']:.0%} against"
        cause = f" {leavers} disconnected, and the recorded result stands." if leavers else ""
        if row["is_split"]:
            cause = f" {leavers} disconnected, so only the sides that finished are rated."
        elif leavers and settings.unfinished == "forfeit":
            cause = (
                f" {leavers} disconnected, which forfeits the match for the whole side, whatever the result."
            )
        cause += (" There was no further penalty." + count) * (row["left"] and bombs.enabled)
        who = f"{player}, with {teammates}," if teammates else player
        yield f"{who} {verb} {opponents}, expected to score {row['expected']:.0%}: {move}.{cause}{match}"


def _shortened(names: str | None) -> str:
    return (names or "")[:_OPPONENTS_LENGTH] + "…" * (len(names or "") > _OPPONENTS_LENGTH)


def show_idle_since(view: LadderView, player: str, pool: str | None, until: str | None) -> None:
    """Decay and carry that show on the last day, though no match has stored them yet."""
    day, index = view.day(until), view.index
    states = view.states_on(day)
    idle = view.after_idle(states, day)
    for number in (view.labels.find(player, pool) & states["listed"]).nonzero()[0]:
        stored, after_decay, rating = (
            float(v[number]) for v in (states["rating"], idle.after_decay, idle.rating)
        )
        own = view.pool_rules.pools[index.pool[number]]
        places = decimals_for(view.era_on(day, own).rules.traits.centre)
        where = f" ({own})" if len(index.pools) > 1 else ""
        line = f"{day}{where}  {view.labels.shown[number].as_py()} stands at {shown(rating, places)}."
        if after_decay != stored:
            line += f" Decay since the last match: {_move(stored, after_decay, places)}."
        if rating != after_decay:
            line += f" Carried into a new season: {_move(after_decay, rating, places)}."
        say(plain(line))
