"""Each candidate is tried on the sample, to find a clear winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from laddermill.base.errors import DataError
from laddermill.base.text import counted
from laddermill.configure.guess import hints
from laddermill.configure.guess.objections import objections
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, OBJECTION, Candidate
from laddermill.configure.guess.sample import Sample
from laddermill.model.matches import Matches
from laddermill.parse.faults import LISTED_TWICE
from laddermill.parse.reader import ParsedLog
from laddermill.parse.words import read_scoreline

# Bad rows up to this share are slips in the log. More speak against the candidate.
SLIPS = 0.03
_MOST_TRIALS, _MOST_ANSWERS = 16, 6


# Reads the sample as `run` would, and gives the name for each of the log's codes.
_Loader = Callable[[Candidate], tuple[ParsedLog, list[str]]]


@dataclass(frozen=True)
class _Trial:
    candidate: Candidate
    # For each player, a checksum of the days and places of their matches.
    results: dict[str, int]
    matches: int
    rejected: int

    def is_like(self, other: "_Trial") -> bool:
        """Whether two trials give the same results, even if one has ids in place of names."""
        if self.results.keys() == other.results.keys():
            return self.results == other.results
        return sorted(self.results.values()) == sorted(other.results.values())


@dataclass(frozen=True)
class Verdict:
    # One candidate for each set of results, the best first. Only the first counts if it is clear.
    candidates: list[Candidate]
    is_clear: bool = False
    # Why the best candidate that does not load fails.
    error: DataError | None = None

    @property
    def best(self) -> Candidate:
        return self.candidates[0] if self.candidates else Candidate()


def weigh(candidates: Sequence[Candidate], sample: Sample, load: _Loader) -> Verdict:
    trials: list[_Trial] = []
    errors = []
    ranked = sorted(
        (_unexplained(candidate, sample) for candidate in candidates),
        key=lambda candidate: (not candidate.is_plain, -candidate.weight),
    )
    for candidate in ranked[:_MOST_TRIALS]:
        # A trial can only lower a weight.
        if any(trial.candidate.weight > candidate.weight + 2 * OBJECTION for trial in trials):
            break
        try:
            trial = _trial(candidate, *load(candidate))
        except DataError as error:
            errors.append(error)
            continue
        if trial.matches > trial.rejected:
            trials.append(trial)
    trials = [replace(trial, candidate=_beside_the_others(trial, trials)) for trial in trials]
    trials.sort(key=lambda trial: (-trial.candidate.weight, trial.candidate.is_plain))
    distinct = [own for n, own in enumerate(trials) if not any(own.is_like(other) for other in trials[:n])]
    if not distinct:
        return Verdict([], error=next(iter(errors), None))

    best, *rivals = (trial.candidate for trial in distinct)
    plain = [
        trial.candidate for trial in trials if trial.candidate.is_plain and not trial.is_like(distinct[0])
    ]
    # What a plain `run` reads is overruled by a candidate that takes in more, and by no other.
    rivals_left = [own for own in rivals if not (own.is_plain and own.headers < best.headers)]
    is_clear = (
        best.for_outcome >= CLEAR
        and all(rival.weight <= best.weight - CLEAR + 1e-9 for rival in rivals_left)
        and all(own.objections or _roles(own) <= best.headers for own in plain)
    )
    # What is left out lowers no weight, or else a worse candidate could come out clear.
    answers = [
        replace(own, objections=(*own.objections, *objections(own, sample)))
        for own in (best, *rivals)[:_MOST_ANSWERS]
    ]
    return Verdict(answers, is_clear and not answers[0].objections)


def _roles(candidate: Candidate) -> set[str]:
    return candidate.outcome_headers | {column.name for column in candidate.players}


def _unexplained(candidate: Candidate, sample: Sample) -> Candidate:
    """Object if a column that looks more like the players or the outcome is left out."""
    spare = [c for c in sample.columns if c.name not in candidate.headers and len(c.counts) > 1]
    outcomes = [
        c
        for c in spare
        if c.says_outcome
        and not (c.says(hints.NOT_THE_WINNER) or c.is_of_a_part)
        and not (c.says(hints.PLAYER) and "loser" in candidate.columns)
    ]
    if outcomes and candidate.for_outcome < NAMED:
        candidate = candidate.despite(f"it leaves out {outcomes[0]}")
    # A sentence such as "Kent won by 5 runs" cannot be read, but it may overrule the scores.
    if not candidate.columns.keys() & {"winner", "result", "rank"}:
        if later := [c for c in spare if c.says(hints.EXTRA_TIME) and c.share(read_scoreline) > 0.5]:
            candidate = candidate.despite(f"it leaves out {later[0]}")
        for column in outcomes:
            rows = zip(*(own.cells[:30] for own in (column, *candidate.players)), strict=True)
            named = [any(name and cell.startswith(f"{name} ") for name in names) for cell, *names in rows]
            if np.mean(named) > 0.5:
                candidate = candidate.despite(f"it cannot check the words under {column}")
    players = [c for c in spare if c.may_be_names and c.likeness_to_players > CLEAR]
    # Where a row is one player's, any of their attributes would load as well as their name.
    is_an_attribute = len(candidate.players) == 1 and candidate.players[0].likeness_to_players < CLEAR / 2
    if players and (is_an_attribute or all(column.says(hints.NOT_A_PLAYER) for column in candidate.players)):
        candidate = candidate.despite(f"it leaves out {players[0]}")
    return candidate


def _trial(candidate: Candidate, log: ParsedLog, names: list[str]) -> _Trial:
    sums = np.zeros(len(names), np.int64)
    for _, spooled in log.batches:
        matches = Matches.from_arrow(spooled.glance())
        heads = matches.offsets[:-1]
        sides, last = (
            np.maximum.reduceat(own, heads).astype(np.int64) for own in (matches.side, matches.place)
        )
        of_match = np.repeat(matches.time // 10**6 % 1_000_003 + 7919 * sides + 104_729 * last, matches.sizes)
        np.add.at(
            sums, matches.player, (of_match + 15_485_863 * matches.place.astype(np.int64)) ** 2 % (2**31 - 1)
        )
    results = {name: total for name, total in zip(names, sums.tolist(), strict=True) if total}
    # Between two sides, a match against oneself is the log's fault, and any candidate would have it.
    twice = sum(LISTED_TWICE.found_in(log.bad_rows).to_pylist()) if "player_a" in candidate.columns else 0
    if log.rejected - twice > SLIPS * log.matches + 1:
        objection = f"it leaves out {counted(log.rejected, 'match')} of the sample that it cannot read"
        candidate = candidate.despite(objection).setting({"on_bad_rows": "skip"})
        # Rows that cannot be read are no reason to fall back on a candidate with much less to go on.
        candidate = replace(candidate, for_matches=candidate.for_matches + CLEAR)
    return _Trial(candidate, results, log.matches, log.rejected)


def _beside_the_others(trial: _Trial, trials: list[_Trial]) -> Candidate:
    candidate = trial.candidate
    if candidate.is_plain:
        # The plain candidate inherits the objections to any guessed one that gives the same results.
        twins = [other.candidate for other in trials if other.is_like(trial) and not other.candidate.is_plain]
        if twins:
            best = max(twins, key=lambda twin: twin.weight)
            for_outcome = min(best.for_outcome, NAMED)
            candidate = replace(
                candidate, objections=best.objections, for_outcome=for_outcome, for_matches=best.for_matches
            )
    for other in trials:
        is_sound = other.candidate.for_outcome >= NAMED and not other.candidate.objections
        has_its_players = trial.results.keys() <= other.results.keys()
        if is_sound and has_its_players and other.rejected < trial.rejected and other.matches > trial.matches:
            # If the other needs columns that this one does not read, keep this one close enough to be asked
            # about.
            if not candidate.objections and not other.candidate.headers <= candidate.headers:
                candidate = replace(candidate, for_matches=candidate.for_matches + DIRECT)
            return candidate.despite("it cannot read rows that another reading can")
    return candidate
