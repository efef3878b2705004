"""How far a run is from the other runs of its task. No fitted model is needed."""

from __future__ import annotations

from collections.abc import Sequence, Set
from itertools import islice, permutations
from operator import mul
from statistics import fmean
from typing import NamedTuple

from oat._apps.groups.rollouts import Peers, Rollout
from oat._features.answers import agreement
from oat._precedents.diff import Pair, diff

MOST_VOTERS = 16
_ANY_DIFFERENCE = 0.75
"""The part of the distance between two runs' writes that one difference is enough for."""


class Differences(NamedTuple):
    """How far a run is from one other in each respect, from 0 to 1."""

    writes: float
    answer: float
    ending: float
    results: float
    failed_calls: float
    missing_calls: float
    missing_values: float


WEIGHTS = Differences(
    writes=3, answer=4.5, ending=0.2, results=4, failed_calls=0.75, missing_calls=0.6, missing_values=0.2
)


class Vote(NamedTuple):
    voters: list[Rollout]
    distance: float
    """From the nearest success, or on average from the runs with no outcome."""
    excess: float
    """How much farther that is than the voters are from one another."""


class Comparer:
    """Compares the runs of one group, each pair once."""

    def __init__(self) -> None:
        self._diffs: dict[tuple[Rollout, Rollout], list[Pair]] = {}
        self._distances: dict[tuple[Rollout, Rollout, Peers], float] = {}
        self._spreads: dict[tuple[Rollout, ...], float] = {}

    def diff(self, own: Rollout, other: Rollout) -> list[Pair]:
        """Pair the runs' calls, but not their shell commands, since many of those do the same thing."""
        if (own, other) not in self._diffs:
            self._diffs[own, other] = diff(own.summary, other.summary, with_commands=False)
        return self._diffs[own, other]

    def differences(self, own: Rollout, other: Rollout, peers: Peers) -> Differences:
        pairs = self.diff(own, other)
        writes = [_size(pair) for pair in pairs if (call := pair.ours or pair.theirs) and call.writes]
        ours, theirs = own.summary, other.summary
        return Differences(
            writes=_ANY_DIFFERENCE * max(writes) + (1 - _ANY_DIFFERENCE) * fmean(writes) if writes else 0.0,
            answer=answers_apart(own, other, peers),
            ending=own.ending != other.ending,
            results=_apart(ours.last_results, theirs.last_results) if peers.use_commands else 0.0,
            failed_calls=_lacking(other.failed_kinds, own.failed_kinds),
            missing_calls=[pair.status for pair in pairs].count("missing") / len(pairs) if pairs else 0.0,
            missing_values=_lacking(own.values, other.values),
        )

    def distance(self, own: Rollout, other: Rollout, peers: Peers) -> float:
        if (key := (own, other, peers)) not in self._distances:
            self._distances[key] = sum(map(mul, WEIGHTS, self.differences(*key)))
        return self._distances[key]

    def vote(self, own: Rollout, peers: Peers) -> Vote | None:
        """None where no other run can vote. The run's own outcome plays no part."""
        if not (voters := _voters(own, peers.successes) or _voters(own, peers.ungraded)):
            return None
        distances = [self.distance(own, other, peers) for other in voters]
        are_successes = bool(voters[0].run.success)
        found = min(distances) if are_successes else fmean(distances)
        if len(voters) == 1:
            # Of two runs that differ and have no outcome, either may be the wrong one.
            return Vote(voters, found, found if are_successes else 0.0)
        if (key := tuple(voters)) not in self._spreads:
            self._spreads[key] = fmean([self.distance(*pair, peers) for pair in permutations(voters, 2)])
        return Vote(voters, found, max(0.0, found - self._spreads[key]))


def answers_apart(own: Rollout, other: Rollout, peers: Peers) -> float:
    ours, theirs = own.summary.answer, other.summary.answer
    return 1 - agreement(ours, theirs) if peers.is_question and ours != theirs else 0.0


def _voters(own: Rollout, candidates: Sequence[Rollout]) -> list[Rollout]:
    return list(islice((other for other in candidates if other is not own), MOST_VOTERS))


def _size(pair: Pair) -> float:
    return min(1.0, pair.distance) if pair.status in ("same", "changed") else 1.0


def _apart(ours: Set[int], theirs: Set[int]) -> float:
    """The Jaccard distance."""
    common = len(ours & theirs)
    either = len(ours) + len(theirs) - common
    return 1 - common / either if either else 0.0


def _lacking(ours: Set[object], theirs: Set[object]) -> float:
    """Give the share of the union that is theirs alone."""
    only_theirs = len(theirs - ours)
    return only_theirs / (len(ours) + only_theirs) if only_theirs else 0.0
