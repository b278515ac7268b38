"""Which reading is true, where that is not clear: the questions role by role, or one left open."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from laddermill.base.text import listed
from laddermill.configure.guess.candidates import candidates_of
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.dates import dated, times_left_out, with_dates
from laddermill.configure.guess.reading import CLEAR, NAMED, Candidate, Roles
from laddermill.configure.guess.sample import Sample
from laddermill.configure.guess.weighing import Verdict
from laddermill.configure.interview import DAY_OR_MONTH, Interview, Question, questions_on_dates
from laddermill.model.settings import Given, overlay, without

_SHOWN_ROWS = _MOST_GUESSES = _MOST_FAILURES = 3
_MOST_ROUNDS = 8
_WHEN, _WHO, _OUTCOME, _MATCH = "the time", "the players", "the outcome", "what identifies a match"
_EITHER_ORDER = re.compile(r"(0?\d|1[0-2])([-/.])(0?\d|1[0-2])\2\d{2,4}\b")
_FORM = """Run init in a terminal, or give the columns after the log, in one of these forms:
  --column played_at=WHEN --column winner=WHO --column loser=WHO
  --column played_at=WHEN --column player_a=WHO --column player_b=WHO --column score_a=N --column score_b=N
  --column played_at=WHEN --column player_a=WHO --column player_b=WHO --column winner=WHO
  --column played_at=WHEN --column match_id=ID --column player=WHO --column rank=PLACE
  --column played_at=WHEN --column player=ALL --column winner=WHO --set log.team_separator=+"""


@dataclass(frozen=True)
class Trials:
    """The ways to try candidates on the sample."""

    weigh: Callable[[Sequence[Candidate]], Verdict]
    # A few matches as sentences.
    examples: Callable[[Candidate], list[str]]
    # The reader's message on what it cannot read.
    fault: Callable[[Candidate], str]


def choose(sample: Sample, verdict: Verdict, talk: Interview, trials: Trials) -> Candidate:
    """The clear candidate, or the one that the user confirms. Failing that, a question is left open."""
    if verdict.is_clear:
        return verdict.best
    with contextlib.suppress(_NoAnswerError):
        return _asked(sample, verdict, talk, trials)
    guesses = verdict.candidates
    if not guesses:
        cause = f" The likeliest do not load: {verdict.error}" if verdict.error else ""
        cause = cause.replace("the DataFrame", sample.label)
        headers = "; ".join(map(_with_values, sample.columns[:40]))
        text = f"Who won? Which columns hold the players and the outcome? The headers: {headers}."
        talk.open.append(Question(f"{text}\n{_FORM}\n{cause}".strip()))
        return Candidate()
    answers: dict[str, Given] = {}
    for own in guesses[:_MOST_GUESSES]:
        # Dates that cannot be read get a question of their own, which this answer must not settle.
        log = without(own.log, ["date", "columns.played_at"]) if times_left_out(own, sample) else own.log
        examples = trials.examples(own) or trials.examples(own.setting({"day_first": True}))
        example = "".join(f" For example: {text.partition(': ')[2]}." for text in examples[:1])
        answers.setdefault(_with_doubts(own) + example, {"log": overlay(log, talk.own_log)})
    talk.open.append(Question("Who won? If nothing below is true, give the columns with --column.", answers))
    talk.open += _on_dates(guesses[0].dates_in(sample), sample, talk)
    return Candidate()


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
    is_either = len(when) in (1, 2) and sample.is_whole and when[0].share(_EITHER_ORDER.match) == 1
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


def _beyond_doubt(verdict: Verdict, sample: Sample, talk: Interview) -> dict[str, list[Column]]:
    """The roles that need no question of their own. The last question lets the user take any of them back."""
    best, known = verdict.best if verdict.candidates else dated(Candidate(), sample), {}
    when = best.dates_in(sample)
    if not times_left_out(best, sample) and not _on_dates(when, sample, talk):
        known[_WHEN] = when
    if best.players and (best.for_players > CLEAR or best.for_outcome >= NAMED):
        known[_WHO] = list(best.players)
        if best.for_outcome >= NAMED:
            known[_OUTCOME] = _outcome_of(best, sample)
    return known


def _ask_when(best: Candidate, sample: Sample, talk: Interview) -> list[Column]:
    dates = (best if best.log else dated(best, sample)).dates_in(sample)
    # Whatever a time leaves open is a part of its answer, to save a question.
    times, settled = {}, {}
    for answer, own in _answers(dates, sample.columns, "No column: rate the rows in their order.").items():
        more = next((question.answers for question in _on_dates(own, sample, talk)), {"": {}})
        for words, settings in more.items():
            label = f"{answer} {words}".strip()
            times[label], settled[label] = own, settings
    chosen, when = _pick("When was each match played?", times, talk)
    talk.own = overlay(talk.own, settled[chosen[0]])
    return when


def _ask_role(
    role: str, roles: dict[str, list[Column]], best: Candidate, sample: Sample, talk: Interview
) -> list[Column]:
    if role == _WHEN:
        return _ask_when(best, sample, talk)
    columns = [own for own in sample.columns if own not in roles[_WHEN]]
    if role == _WHO:
        text = "Who played? Give all the columns that hold players, one side after the other."
        return _pick(text, _answers(best.players, columns), talk)[1]
    if role == _MATCH:
        text = "Which columns name the match? Give all that its rows share and that tell it from others."
        columns = [own for own in sample.columns if own not in (*roles[_WHO], *roles[_OUTCOME])]
        return _pick(text, _answers(sample.named(best.columns.get("match_id", ())), columns), talk)[1]
    none = "No column: the players are in order, as winner and loser are."
    answers = _answers(_outcome_of(best, sample), [own for own in columns if own not in roles[_WHO]], none)
    return _pick("Which columns give the outcome: a winner, a result, scores or places?", answers, talk)[1]


def _with_first_rows(sample: Sample, talk: Interview) -> Interview:
    """An interview whose first question shows how the log begins."""
    rows = [sample.headers, *zip(*(column.cells[:_SHOWN_ROWS] for column in sample.columns), strict=True)]
    table = "\n".join("  " + " | ".join(cell[:30] for cell in row[:30]) for row in rows)
    openings = iter([f"The log begins:\n{table}\n"])

    def ask(question: Question) -> list[str]:
        return talk.dialogue.ask(replace(question, text=next(openings, "") + question.text))

    return replace(talk, dialogue=replace(talk.dialogue, ask=ask))


def _asked(sample: Sample, verdict: Verdict, outer: Interview, trials: Trials) -> Candidate:
    """Ask for each role that is in doubt, and then for the reading, until the user confirms one."""
    talk, roles, failures = _with_first_rows(sample, outer), _beyond_doubt(verdict, sample, outer), 0
    pending = [role for role in (_WHEN, _WHO, _OUTCOME) if role not in roles]
    for _ in range(_MOST_ROUNDS):
        for role in pending:
            roles[role] = _ask_role(role, roles, verdict.best, sample, talk)
        outer.own = talk.own
        is_long = len(roles[_WHO]) == 1 or (len(roles[_WHO]), len(roles[_OUTCOME])) == (2, 1)
        possible = _possible(roles, verdict, sample)
        found = trials.weigh(possible).candidates
        if not found:
            if len(roles[_WHO]) == len(roles[_OUTCOME]) == 1 and _MATCH not in roles and not possible:
                pending = [_MATCH]
                continue
            fault = (
                trials.fault(possible[0])
                if possible
                else f"No outcome is under {', '.join(map(_with_values, roles[_OUTCOME]))}."
            )
            for line in f"Those columns give no matches. {fault}".replace(
                "the DataFrame", sample.label
            ).splitlines():
                talk.dialogue.tell(line)
            failures += 1
            if failures == _MOST_FAILURES:
                break
            named = [role for role, columns in roles.items() if any(str(own) in fault for own in columns)]
            pending = named[:1] or [_WHO, _OUTCOME]
            continue
        readings = {_with_doubts(own): own for own in found}
        (sentence, first), *others = readings.items()
        answers = {f"Yes. {sentence}": first}
        answers |= {f"No. {text} {''.join(trials.examples(own)[:1])}": own for text, own in others}
        back = {f"No. Ask me about {role}.": role for role in (_WHEN, _WHO, _OUTCOME, *[_MATCH] * is_long)}
        text = "\n  ".join(["It reads like this:", *trials.examples(first)]) + "\nIs that right?"
        chosen, _ = _pick(text, {answer: [] for answer in (*answers, *back)}, talk)
        if reading := answers.get(chosen[0]):
            outer.has_asked_roles = True
            if not roles[_WHEN]:
                outer.own = overlay(outer.own, {"log": {"date": reading.log["date"]}})
            return reading
        pending = [role for answer, role in back.items() if answer in chosen]
        pending += [_OUTCOME] * (pending == [_WHO])
    raise _NoAnswerError


def _possible(roles: dict[str, list[Column]], verdict: Verdict, sample: Sample) -> list[Candidate]:
    """The readings of the columns that have these roles, the likeliest first."""
    when, who, outcome = roles[_WHEN], roles[_WHO], roles[_OUTCOME]
    key = roles.get(_MATCH, []) if len(who) < 3 else []
    base = with_dates(Candidate(), when, sample)
    # A guess has seen the other columns too, and may know the margins or what was not played.
    guessed = [
        own if set(when) == set(own.dates_in(sample)) else with_dates(own, when, sample)
        for own in verdict.candidates
    ]
    fitting = [
        own
        for own in guessed
        if set(own.players) == set(who) and set(_outcome_of(own, sample)) == set(outcome) and not key
    ]
    # While the best guess stands, its rivals may save the user from going back.
    if fitting and fitting[0] is guessed[0]:
        fitting = guessed[:_MOST_GUESSES] + fitting
    # The user may point at the winners, or at no column at all.
    if len(who) > 1 and set(outcome) <= set(who):
        who, outcome = list(dict.fromkeys([*outcome, *who])), []
    return [*fitting, *candidates_of(sample, Roles(who, outcome, key), base)]
