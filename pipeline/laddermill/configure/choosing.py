"""Which reading is true, where that is not clear: the questions role by role, or one left open."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from laddermill.base.text import listed
from laddermill.configure.guess.candidates import dated, unread_dates
from laddermill.configure.guess.reading import CLEAR, NAMED, Candidate
from laddermill.configure.guess.sample import ROWS, Column, Sample
from laddermill.configure.guess.weighing import Verdict
from laddermill.configure.interview import DAY_OR_MONTH, Interview, Question, questions_on_dates
from laddermill.configure.roles import as_named, readings_of, with_dates, with_low_places
from laddermill.model.settings import Given, overlay, without

_SHOWN_ROWS = _MOST_GUESSES = _MOST_TRIES = 3
_AGAIN = "No. Ask me again."
_EITHER_ORDER = re.compile(r"(0?\d|1[0-2])([-/.])(0?\d|1[0-2])\2\d{2,4}\b")
_FORM = """Run init in a terminal, or name the columns after the log, in one of these forms:
  --column played_at=WHEN --column winner=WHO --column loser=WHO
  --column played_at=WHEN --column player_a=WHO --column player_b=WHO --column score_a=N --column score_b=N
  --column played_at=WHEN --column match_id=ID --column player=WHO --column rank=PLACE
  --column played_at=WHEN --column player=ALL --column winner=WHO --set log.team_separator=+"""

Weigher = Callable[[Sequence[Candidate]], Verdict]
# Gives a few of a candidate's matches as sentences.
Teller = Callable[[Candidate], list[str]]


def choose(sample: Sample, verdict: Verdict, talk: Interview, weigh: Weigher, told: Teller) -> Candidate:
    """The clear candidate, or the one that the user confirms. Failing that, a question is left open."""
    if verdict.is_clear:
        return verdict.best
    verdict = replace(verdict, candidates=_guesses(verdict, sample, weigh))
    with contextlib.suppress(_NoAnswerError):
        for _ in range(_MOST_TRIES):
            if candidate := _asked(sample, verdict, talk, weigh, told):
                return candidate
    if not verdict.candidates:
        cause = f" The likeliest do not load: {verdict.error}" if verdict.error else ""
        headers = "; ".join(map(_with_values, sample.columns[:40]))
        text = f"Which columns hold the players and the outcome? The headers: {headers}.\n{_FORM}\n{cause}"
        talk.open.append(Question(text.strip()))
        return Candidate()
    answers: dict[str, Given] = {}
    for own in list(with_low_places(verdict.candidates, sample))[:_MOST_GUESSES]:
        # Dates that cannot be read get a question of their own, which this answer must not settle.
        log = without(own.log, ["date", "columns.played_at"]) if unread_dates(own, sample) else own.log
        answers.setdefault(_with_doubts(own), {"log": overlay(log, talk.own_log)})
    talk.open.append(
        Question("Who won? If no reading below is true, name the columns with --column.", answers)
    )
    talk.open += _on_dates(verdict.best.dates_in(sample), sample, talk)
    return Candidate()


def _guesses(verdict: Verdict, sample: Sample, weigh: Weigher) -> list[Candidate]:
    """The candidates. If the best has no outcome, those with a column that is named as one come first."""
    best = verdict.best
    who = list(best.players) or [own for own in sample.columns if own.likeness_to_players > CLEAR]
    spare = [own for own in sample.columns if own.says_outcome and own not in best.players][:1]
    who = [own for own in who if own not in spare]
    if _outcome_of(best, sample) or not (spare and who):
        return verdict.candidates
    base = dated(Candidate(), sample).setting(sample.settings)
    return [*weigh(list(readings_of(base, who, spare, sample))).candidates, *verdict.candidates]


class _NoAnswerError(Exception):
    """There is no terminal, or the user has given up."""


def _with_values(column: Column) -> str:
    return f"{column} ({listed(list(column.counts)[:2])})"


def _with_doubts(candidate: Candidate) -> str:
    return candidate.sentence + "".join(
        f" But {objection}." for objection in dict.fromkeys(candidate.objections)
    )


def _on_dates(when: list[Column], sample: Sample, talk: Interview) -> list[Question]:
    """What these columns leave open as a time: the order of day and month, or the time zone."""
    is_either = len(when) in (1, 2) and len(sample) < ROWS and when[0].share(_EITHER_ORDER.match) == 1
    if is_either and "day_first" not in talk.own_log:
        return [DAY_OR_MONTH]
    return (
        [] if "timezone" in talk.own else list(questions_on_dates(Candidate().using(played_at=when), sample))
    )


def _pick(text: str, answers: dict[str, list[Column]], talk: Interview) -> tuple[list[str], list[Column]]:
    chosen = talk.dialogue.ask(Question(text, {answer: {} for answer in answers}))
    if not chosen:
        raise _NoAnswerError
    return chosen, list(dict.fromkeys(column for answer in chosen for column in answers[answer]))


def _answers(guess: Sequence[Column], columns: list[Column], none: str = "") -> dict[str, list[Column]]:
    """The guess first, then each column, and then `none`, which is first if nothing was guessed."""
    nothing: dict[str, list[Column]] = {none: []} if none else {}
    first = {" and ".join(map(_with_values, guess)): list(guess)} if guess else nothing
    return first | {_with_values(column): [column] for column in columns if column.counts} | nothing


def _outcome_of(candidate: Candidate, sample: Sample) -> list[Column]:
    return [own for own in sample.named(candidate.outcome_headers) if own not in candidate.players]


def _asked(
    sample: Sample, verdict: Verdict, talk: Interview, weigh: Weigher, told: Teller
) -> Candidate | None:
    """Four answers: when, who, which outcome, and which reading. None means that the user starts again."""
    best, columns = verdict.best, sample.columns
    rows = [sample.headers, *zip(*(column.cells[:_SHOWN_ROWS] for column in columns), strict=True)]
    table = "\n".join("  " + " | ".join(cell[:30] for cell in row[:30]) for row in rows)
    dates = (best if best.log else dated(best, sample)).dates_in(sample)
    # Whatever a time leaves open is a part of its answer, to save a question.
    times, settled = {}, {}
    for answer, own in _answers(dates, columns, "No column: rate the rows in their order.").items():
        more = next((question.answers for question in _on_dates(own, sample, talk)), {"": {}})
        for words, settings in more.items():
            label = f"{answer} {words}".strip()
            times[label], settled[label] = own, settings
    chosen, when = _pick(f"The log begins:\n{table}\nWhen was each match played?", times, talk)
    talk.own = overlay(talk.own, settled[chosen[0]])

    text = "Who played? Give all the columns that hold players, one side after the other."
    _, who = _pick(text, _answers(best.players, [own for own in columns if own not in when]), talk)
    answers = _answers(
        _outcome_of(best, sample),
        [own for own in columns if own not in (*when, *who)],
        "No column: the players are in order, as winner and loser are.",
    )
    _, outcome = _pick("Which columns give the outcome: a winner, a result, scores or places?", answers, talk)

    guessed = [
        own if set(when) == set(own.dates_in(sample)) else with_dates(own, when, sample)
        for own in verdict.candidates
        if set(own.players) == set(who) and set(_outcome_of(own, sample)) == set(outcome)
    ]
    base = with_dates(Candidate().setting(sample.settings), when, sample)
    possible = [*guessed, *readings_of(base, who, outcome, sample)]
    # The user has vouched for the columns, so only the order of likelihood sets the readings apart.
    found = weigh(
        [
            replace(own, for_outcome=NAMED - number / 100, for_matches=0, is_plain=False)
            for number, own in enumerate(with_low_places(possible, sample))
        ]
    )
    if not found.candidates:
        talk.dialogue.tell(f"Those columns give no matches. {found.error or ''}".strip())
        return None
    first, *others = found.candidates
    readings = {f"Yes. {_with_doubts(first)}": first}
    readings |= {f"No. {_with_doubts(own)} {''.join(told(own)[:1])}": own for own in others}
    text = "\n  ".join(["It reads like this:", *told(first)]) + "\nIs that right?"
    (answer, *_), _ = _pick(text, {answer: [] for answer in (*readings, _AGAIN)}, talk)
    if answer == _AGAIN:
        return None
    talk.has_asked_roles = True
    reading = readings[answer]
    if not when:
        talk.own = overlay(talk.own, {"log": {"date": reading.log["date"]}})
    return (
        reading
        if reading.sentence in {own.sentence for own in guessed}
        else as_named(sample, reading.log) or reading
    )
