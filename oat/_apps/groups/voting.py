"""How far a run is from the other runs of its task. No fitted model is needed."""

from __future__ import annotations

from collections.abc import Sequence, Set
from functools import cache
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from oat._apps.groups.ballots import Ballot

MOST_VOTERS = 16
_ANY_DIFFERENCE = 0.75
"""The part of the distance between two runs' writes that one difference is enough for."""


class Differences(NamedTuple):
    """Between a run and one other, each from 0 to 1."""

    writes: float
    answer: float
    ending: float
    results: float
    refusals: float
    lacking_calls: float
    lacking_values: float


WEIGHTS = Differences(writes=3, answer=5, ending=1.5, results=3, refusals=0.5, lacking_calls=1, lacking_values=1)


class Vote(NamedTuple):
    voters: list[Ballot]
    distance: float
    """From the nearest success, or on average from the runs with no outcome."""
    dissent: float
    """How much farther that is than the voters are from one another."""


def votes_in(ballots: Sequence[Ballot], weights: Differences = WEIGHTS) -> list[Vote | None]:
    """The vote on each run of a group, or None where no other run can vote. Its own outcome plays no part."""

    @cache
    def distance(own: Ballot, other: Ballot) -> float:
        return sum(weight * value for weight, value in zip(weights, differences(own, other), strict=True))

    @cache
    def spread(voters: tuple[Ballot, ...]) -> float:
        return fmean(distance(one, other) + distance(other, one) for one, other in combinations(voters, 2)) / 2

    successes, ungraded = (
        [ballot for ballot in ballots if ballot.run.success is outcome][: MOST_VOTERS + 1] for outcome in (True, None)
    )

    def vote_on(own: Ballot) -> Vote | None:
        voters = [other for other in successes if other is not own] or [other for other in ungraded if other is not own]
        if not (voters := voters[:MOST_VOTERS]):
            return None
        distances = [distance(own, other) for other in voters]
        are_successes = bool(voters[0].run.success)
        found = min(distances) if are_successes else fmean(distances)
        if len(voters) > 1:
            return Vote(voters, found, max(0.0, found - spread(tuple(voters))))
        # Of two runs that differ and have no outcome, either may be the wrong one.
        return Vote(voters, found, found if are_successes else 0.0)

    return [vote_on(ballot) for ballot in ballots]


def differences(own: Ballot, other: Ballot) -> Differences:
    writes = apart(own.writes.keys(), other.writes.keys())
    return Differences(
        writes=_ANY_DIFFERENCE * (writes > 0) + (1 - _ANY_DIFFERENCE) * writes,
        answer=apart(own.answer, other.answer),
        ending=own.ending != other.ending,
        results=apart(own.last_words, other.last_words),
        refusals=_lacking(other.refusals.keys(), own.refusals.keys()),
        lacking_calls=_lacking(own.calls.keys(), other.calls.keys()),
        lacking_values=_lacking(own.values.keys(), other.values.keys()),
    )


def apart(ours: Set[object], theirs: Set[object]) -> float:
    """The Jaccard distance."""
    common = len(ours & theirs)
    either = len(ours) + len(theirs) - common
    return 1 - common / either if either else 0.0


def _lacking(ours: Set[int], theirs: Set[int]) -> float:
    """The share of all that either has which only they have."""
    only_theirs = len(theirs - ours)
    return only_theirs / (len(ours) + only_theirs) if only_theirs else 0.0
