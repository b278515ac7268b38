"""The settings that `init` has guessed, tried on all the logs, and the system that predicts them best."""

import contextlib
import math
import re
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.errors import DataError, DateOrderError, LaddermillWarning, StopError, UsageError, warn
from laddermill.base.text import quoted
from laddermill.base.uncompiled import without_compiling
from laddermill.configure.guess import hints
from laddermill.configure.guess.dates import undated, with_dates
from laddermill.configure.guess.reading import OUTCOMES, Candidate, columns_in
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.weighing import SLIPS
from laddermill.configure.interview import DAY_OR_MONTH, POOLING, SKIPPING, Interview, Question
from laddermill.io.settings_file import merge_settings
from laddermill.jobs.refusals import stored_large_fields, takes_handicaps
from laddermill.jobs.tuning import under_trial
from laddermill.jobs.unstored import Checked, check
from laddermill.model.overrides import parse_override
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Given, overlay, without
from laddermill.parse.faults import BAD_ROW_COLUMNS
from laddermill.parse.feed import bad_rows_message
from laddermill.parse.names import MISSING_PLAYER, MISSING_POOL
from laddermill.queries.scoring import score_replay
from laddermill.rating.rules import defaults_of
from laddermill.rating.systems import SYSTEMS
from laddermill.replay.view import LadderView
from laddermill.stops.gate import KINDS

# The systems are compared on the first matches, up to so many players in all, and so many pairs of them.
_MOST_SEATS, _MOST_PAIRS = 100_000, 20_000_000
# Up to so many pairs of players, Python tries a system several times as fast as numba compiles it.
_MOST_UNCOMPILED = 40_000
# With fewer sides in all, or fewer matches, chance would pick the system.
_FEWEST_SIDES, _FEWEST_MATCHES = 200, 5
_ADVANTAGE = 60
_FOR_FIELDS = "kalman"
_MARGINS = (*(name for name in OUTCOMES if "score" in name), "extra_score_a", "extra_score_b")
_STRAY_DATES = 3
# Shares of the matches: bad rows of any kind, and rows with no player, that are skipped with no question.
_RARE, _MOST_EMPTY = 0.005, 0.1
# A run of `--set` options in a stop's advice.
_ADVISED = re.compile(r"""(?:--set (?:'log\.(?:'"'"'|[^'])*'|log\.[\w.-]+=[a-z\d]*(?![\w-])) ?)+""")
_COIN = math.log(2)


@dataclass(frozen=True)
class Choice:
    settings: Given
    reason: str


def _choose_system(view: LadderView, has_home_side: bool, talk: Interview) -> Choice:
    version = view.reader.version
    matches = next(view.reader.matches())
    is_within = (matches.offsets[:-1] < _MOST_SEATS) & (np.cumsum(matches.sizes**2.0) <= _MOST_PAIRS)
    count = int(np.count_nonzero(is_within))
    largest = max((players for _, players, _ in stored_large_fields(view, version.segments)), default=0)
    has_teams = bool((matches.sizes > np.maximum.reduceat(matches.side, matches.offsets[:-1]) + 1).any())
    has_leavers = bool(matches.left.any())
    sides = matches.side[matches.offsets[1:] - 1] + 1
    is_short = count < _FEWEST_MATCHES or sides[:count].sum() < _FEWEST_SIDES
    names = [name for name in SYSTEMS if matches.handicap is None or takes_handicaps(name)]
    reason = (
        f"Of the {len(names)} systems, it predicts {'the' if count == version.matches else 'the first'} "
        f"{count:,} matches best."
    )
    if largest:
        names, reason = [_FOR_FIELDS], f"It alone can rate a match of {largest:,} players."
    elif is_short and np.median(sides) > 2:
        names, reason = [_FOR_FIELDS], "It is made for races and contests of any size."
    elif is_short:
        names, reason = ["glicko2"], "The log is too short to compare the systems on."
    if count < _FEWEST_MATCHES:
        return Choice({"system": names[0]}, reason)

    trials: list[Given] = []
    for name in names:
        defaults, trial = defaults_of(name), dict[str, Any](system=name)
        if defaults["bombs.enabled"]:
            trial["bombs"] = {"enabled": False}
        # Systems can be compared only if they rate the same matches.
        if has_leavers and defaults["unfinished"] != "result":
            trial["unfinished"] = "result"
        trials.append(trial)
        if has_home_side and "rating.advantage" in defaults and not is_short:
            trials.append(trial | {"rating": {"advantage": _ADVANTAGE}})
        if has_teams and "rating.average_teams" in defaults and not is_short:
            trials.append(trial | {"rating": {"average_teams": True}})
    # As in `evaluate`, the last fifth is scored, from the start of the day on which it begins.
    until = int(matches.time[count - 1])
    after = view.calendar.start_of(view.calendar.day_of(matches.time[count * 4 // 5])) - 1
    is_small = bool((matches.sizes[:count] ** 2.0).sum() <= _MOST_UNCOMPILED)

    def loss_of(trial: Given) -> float:
        with without_compiling(is_small):
            score = score_replay(under_trial(view, trial).replay_input, after, until, False)
        # The last digits depend on whether the system was compiled, and must not decide a tie.
        return round(score.log_loss, 10) if score.matches else math.inf

    scored = []
    # The first time after an install, a large log has each system compiled.
    with talk.runtime.stage("Comparing systems", len(trials), "trials") as advance:
        for trial in trials:
            scored.append((loss_of(trial), trial))
            advance(1)
    loss, settings = min(scored, key=lambda pair: pair[0])
    if not math.isfinite(loss):
        return Choice(settings, "The last matches have no results to test it on.")
    if has_leavers and not is_short and "enabled" not in talk.own.get("bombs", {}):
        with_bombs = settings | {"bombs": {"enabled": True}}
        if (bombed := loss_of(with_bombs)) <= loss:
            loss, settings = bombed, with_bombs
            reason += " Bombs, which penalise frequent leavers, are on, since they predict no worse."
        else:
            reason += " Bombs, which penalise frequent leavers, are off, since they predict worse."
    reason += f" The error of its predictions (log loss) is {loss:.4f}, where a coin has {_COIN:.4f}."
    if round(loss, 4) >= round(_COIN, 4):
        reason += " That is no better than a coin: the columns may be wrong, or the results mostly luck."
    return Choice(settings, reason)


def check_all(
    candidate: Candidate, sample: Sample | None, talk: Interview
) -> tuple[Candidate, Checked | None]:
    """Check a candidate on all the logs, which may hold what the sample did not.

    The result is None if a question is left open. `sample` is None for logs of several shapes, each of which
    has been checked by itself.
    """
    has_home_side = "home" in candidate.columns
    if sample is not None:
        side_a = sample.named(candidate.columns.get("player_a", ()))
        has_home_side |= any(column.says(hints.HOME) or "white" in column.words for column in side_a)

    is_open = not {"system", "rating"} & talk.own.keys()

    def look(view: LadderView) -> Choice | None:
        return _choose_system(view, has_home_side, talk) if is_open else None

    def attempt(candidate: Candidate, accept: frozenset[str]) -> tuple[Checked, list[str]]:
        request = replace(
            talk.request, config=talk.settings(candidate), accept=accept, compares_systems=is_open
        )
        with catch_warnings(record=True) as caught:
            simplefilter("always", LaddermillWarning)
            return check(request, talk.runtime, look), [str(warning.message) for warning in caught]

    checked = None
    try:
        checked, warnings = attempt(candidate, talk.request.accept)
    except DataError as error:
        if sample is None:
            talk.open.append(Question(str(error)))
            return candidate, None
    # Rows that the user has agreed to skip may still hold words that we know.
    is_clean = checked and not (
        isinstance(checked.result, DataError) or any(log.rejected for log in checked.logs)
    )
    if sample is not None and not is_clean:
        # Stops are left to the user, except for the one which says that the ids are not unique.
        lenient = frozenset(KINDS) - {"replacement"} | talk.request.accept
        candidate, surveyed = _survey(candidate, sample, talk, lambda own: attempt(own, lenient)[0])
        if surveyed is None:
            return candidate, None
        checked, warnings = attempt(candidate, talk.request.accept)
    assert checked is not None
    while isinstance(checked.result, StopError):
        if not talk.settle(_question_on_stop(checked.result, talk)):
            return candidate, None
        accept = talk.request.accept.union(talk.own.get("accept", ()))
        talk.request, talk.own = replace(talk.request, accept=accept), without(talk.own, ["accept"])
        checked, warnings = attempt(candidate, accept)
    if isinstance(checked.result, DataError):
        talk.open.append(Question(str(checked.result)))
        return candidate, None
    for warning in warnings:
        warn(warning)
    return candidate, checked


def _question_on_stop(stop: StopError, talk: Interview) -> Question:
    """The answers are those that the stop itself gives: its settings, and to accept it."""
    text = str(stop).replace("Nothing was changed.", "").strip()
    answers: dict[str, Given] = {}
    for options in _ADVISED.findall(text):
        pairs = (word.partition("=") for word in shlex.split(options)[1::2])
        with contextlib.suppress(UsageError):
            settings = merge_settings(None, {key: parse_override(key, value) for key, _, value in pairs})
            if overlay(talk.own, settings) != talk.own:
                answers[f"Go on with {options.strip()}"] = settings
    if kinds := set(re.findall(r"--accept (\w+)\.$", text, re.M)) & set(KINDS) - talk.request.accept:
        answers["Yes, it is right as it is."] = {"accept": sorted(kinds)}
    return Question(f"A run would stop. Is the log right as it is?\n{text}", answers)


def _survey(
    best: Candidate, sample: Sample, talk: Interview, attempt: Callable[[Candidate], Checked]
) -> tuple[Candidate, Checked | None]:
    """Of the candidates that give the sample's results, take the one that loads the most of all the logs."""
    # Neither the ids of rows nor scores beside a winner change who won.
    droppable: list[tuple[str, ...]] = [()]
    if any(len(column.counts) == len(sample) for column in sample.named(best.columns.get("match_id", ()))):
        droppable.append(("match_id",))
    if best.columns.keys() & {"winner", "result"}:
        droppable += [names + _MARGINS for names in droppable]
    loaded, errors = [], []
    for names in droppable:
        candidate = best.without(*names)
        try:
            checked = attempt(candidate.setting(SKIPPING["log"]))
        except DateOrderError:
            return _survey(best, sample, talk, attempt) if talk.settle(DAY_OR_MONTH) else (best, None)
        except DataError as error:
            errors.append(error)
            continue
        if isinstance(checked.result, DataError):
            errors.append(checked.result)
            continue
        if "match_id" in names and _has_copies(best, talk):
            continue
        loaded.append((sum(log.rejected for log in checked.logs), candidate, checked))
        if not loaded[-1][0]:
            break
    named = columns_in(talk.own_log)
    if not loaded and len(droppable) > 1 and named.keys() & _MARGINS:
        directs = named.keys() & {"winner", "result"}
        ways = {"By the winner alone.": named.keys() & _MARGINS, "By the scores alone.": directs}
        answers = {answer: {"log": {"columns": dict.fromkeys(own, "")}} for answer, own in ways.items()}
        is_settled = talk.settle(Question(f"{errors[0]}\nWhich should a match go by?", answers))
        return _survey(best, sample, talk, attempt) if is_settled else (best, None)
    if not loaded:
        talk.open.append(Question(str(errors[0])))
        return best, None
    rejected, candidate, checked = min(loaded, key=lambda each: each[0])
    return _with_bad_rows(candidate, sample, checked, talk, attempt) if rejected else (candidate, checked)


def _has_copies(best: Candidate, talk: Interview) -> bool:
    """Whether ids repeat in the logs, and their rows differ in nothing but the time."""
    given = overlay(talk.settings(undated(best.without("played_at"))), SKIPPING)
    accept = frozenset(KINDS) - {"replacement"}
    with catch_warnings(action="ignore"), contextlib.suppress(DataError):
        request = replace(talk.request, config=given, accept=accept, compares_systems=True)
        found = check(request, talk.runtime).result
        return not isinstance(found, DataError) and found.counts.duplicates > 0
    return False


def _question_on_pools(header: str, talk: Interview) -> Question:
    answers = {f"In a pool of their own, {quoted(DEFAULT_POOL)}.": POOLING}
    if header not in (filled := talk.own_log.get("fill_down", [])):
        answers["In the pool of the row above."] = {"log": {"fill_down": [*filled, header]}}
    return Question(f"Some matches name no pool under {quoted(header)}. Where do they belong?", answers)


def _with_bad_rows(
    candidate: Candidate,
    sample: Sample,
    checked: Checked,
    talk: Interview,
    attempt: Callable[[Candidate], Checked],
) -> tuple[Candidate, Checked | None]:
    """Deal with the rows that a candidate rejects: look their words up, ask, or skip a few slips."""
    may_ask = "on_bad_rows" not in talk.own_log
    table = pa.concat_tables(log.bad_rows.select(BAD_ROW_COLUMNS) for log in checked.logs)
    rows = table.select(["column", "value"]).to_pylist()
    header = next(iter(table["column"].filter(MISSING_POOL.found_in(table)).to_pylist()), None)
    if header and may_ask:
        if not talk.settle(_question_on_pools(header, talk)):
            return candidate, None
        return _survey(candidate, sample, talk, attempt)
    outcomes = candidate.outcome_headers
    if "loser" in candidate.columns:
        outcomes -= set(candidate.columns.get("winner", ()))
    words = Counter(
        row["value"].strip() for row in rows if row["column"] in outcomes and row["value"].strip()
    )
    said = talk.settings(candidate)["log"].get("results", {})
    new = [word for word in words if word not in said]
    # Beside a winner and a loser, any other word is a way to win.
    usual = 1.0 if {"loser", "result"} <= candidate.columns.keys() else None
    if known := {word: meaning for word in new if (meaning := hints.meaning_of_word(word) or usual)}:
        return _survey(candidate.setting({"results": known}), sample, talk, attempt)

    rejected, matches = (sum(getattr(log, name) for log in checked.logs) for name in ("rejected", "matches"))
    # A row that names no player is a note or an empty slot, and no reading could rate it.
    empty = pc.sum(MISSING_PLAYER.found_in(table)).as_py() or 0
    are_slips = rejected - min(empty, _MOST_EMPTY * matches) <= SLIPS * matches + 1
    are_rare = rejected <= _RARE * matches
    is_coded = "result" in candidate.columns and "player_a" in candidate.columns
    if 0 < len(new) <= 3 and (is_coded or not are_slips) and may_ask and not are_rare:
        meanings = {"A draw.": 0.5, "Not played.": "unplayed", "Side A won.": 1, "Side B won.": 0}
        for word in new:
            answers = {answer: {"log": {"results": {word: meaning}}} for answer, meaning in meanings.items()}
            talk.settle(Question(f"What does the outcome {quoted(word)} mean?", answers))
        return (candidate, None) if talk.open else _survey(candidate, sample, talk, attempt)
    # Unread outcomes, and more than a few unread dates, are real matches. Skip only the rarest unasked.
    when = candidate.columns.get("played_at", [])
    dates = [row["value"] for row in rows if row["column"] in when]
    # One player's blank must not cost all the others their match.
    blanks = {row["column"]: [""] for row in rows if row["column"] in outcomes and not row["value"].strip()}
    blanks = blanks if len(candidate.players) == 1 else {}
    if are_slips and not blanks and (are_rare or (not new and len(dates) <= _STRAY_DATES)):
        note = "A few rows cannot be read. A run lists them in rejected.csv."
        return candidate.setting(SKIPPING["log"], note), checked
    if not may_ask:
        return candidate, checked
    ways: dict[str, Given] = {"Yes, leave their matches out.": SKIPPING}
    if blanks:
        ways["Leave out only the players who have no outcome."] = {"log": {"skip_rows": blanks}}
    elif len(dates) > _STRAY_DATES:
        has_one_above = all(column.is_filled[0] for column in sample.named(when[:1]))
        if "" in dates and has_one_above and "fill_down" not in talk.own_log:
            ways["No: a blank date is that of the row above."] = {"log": {"fill_down": when[:1]}}
        ways["No: do without dates, and rate the rows in their order."] = {
            "log": with_dates(Candidate(), [], sample).log
        }
    text = f"Should the rows that cannot be read be left out?\n{bad_rows_message(checked.logs, most=3)}"
    is_settled = talk.settle(Question(text, ways))
    return _survey(candidate, sample, talk, attempt) if is_settled else (candidate, None)
