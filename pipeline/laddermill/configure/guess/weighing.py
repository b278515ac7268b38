"""Each candidate is tried on the sample, to find a clear winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from laddermill.base.errors import DataError
from laddermill.base.text import counted
from laddermill.configure.guess.objections import objections
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, Candidate
from laddermill.configure.guess.sample import Sample
from laddermill.model.matches import Matches
from laddermill.parse.faults import LISTED_TWICE
from laddermill.parse.names import MISSING_PLAYER
from laddermill.parse.reader import ParsedLog

# Bad rows up to this share are slips in the log. More speak against the candidate.
SLIPS = 0.03
_MOST_ANSWERS = 6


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

    @property
    def weight(self) -> float:
        """To compare tables by. Duels count for more, since standings read as well as a race does."""
        best = self.best
        is_a_duel = best.for_outcome >= NAMED and "player" not in best.columns and len(best.players) <= 4
        return best.weight + 2 * CLEAR * is_a_duel - CLEAR * bool(best.objections)


def weigh(candidates: Sequence[Candidate], sample: Sample, load: _Loader) -> Verdict:
    """Try the candidates with the real reader, and keep one for each set of results."""
    trials: list[_Trial] = []
    errors = []
    for candidate in candidates:
        try:
            trial = _trial(candidate, *load(candidate))
        except DataError as error:
            errors.append(error)
            continue
        if trial.matches > trial.rejected:
            trials.append(trial)
    # The plain candidate comes last, since a guessed one with its results knows more about them.
    trials.sort(key=lambda trial: (trial.candidate.is_plain, -trial.candidate.weight))
    distinct = [own.candidate for n, own in enumerate(trials) if not any(map(own.is_like, trials[:n]))]
    if not distinct:
        return Verdict([], error=next(iter(errors), None))
    best, *rivals = sorted(distinct, key=lambda own: -own.weight)
    answers = [own.despite(*objections(own, sample)) for own in (best, *rivals)[:_MOST_ANSWERS]]
    is_clear = best.for_outcome >= NAMED and not any(_contends(rival, best) for rival in rivals)
    return Verdict(answers, is_clear and not answers[0].objections)


def _contends(rival: Candidate, best: Candidate) -> bool:
    """Whether a candidate with other results is too likely to be passed over without a question."""
    if rival.is_plain:
        # What a plain `run` reads is overruled by a candidate that takes in more, and by no other.
        return not (
            rival.outcome_headers | {own.name for own in rival.players} <= best.headers
            or rival.objections
            or best.for_outcome > DIRECT
        )
    # A side may be named in several ways, as by a team and by its players. Any plain header for it will do.
    is_another_name = set(rival.players).isdisjoint(best.players) and rival.outcome_headers <= best.headers
    if "loser" in rival.columns and not best.outcome_headers.isdisjoint(own.name for own in rival.players):
        return False
    if is_another_name and best.for_players > min(CLEAR, rival.for_players):
        return False
    return rival.weight > best.weight - CLEAR + 1e-9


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
    # A match that lacks a date or a side, or has one side twice, is the log's fault under any reading.
    causes = (LISTED_TWICE.cause, MISSING_PLAYER.cause) if "player" not in candidate.columns else ()
    dates, rows = candidate.columns.get("played_at", ()), log.bad_rows.select(["column", "cause"]).to_pylist()
    excused = sum(row["column"] in dates for row in rows)
    excused += min(sum(row["cause"] in causes for row in rows), log.matches // 4)
    lost = max(log.rejected - excused, 0)
    if lost > SLIPS * log.matches + 1:
        objection = f"it leaves out {counted(log.rejected, 'match')} of the sample that it cannot read"
        candidate = candidate.despite(objection).setting({"on_bad_rows": "skip"})
    for_matches = candidate.for_matches - 3 * CLEAR * lost / (log.matches + log.rejected or 1)
    return _Trial(replace(candidate, for_matches=for_matches), results, log.matches, lost)
