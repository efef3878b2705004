"""At which steps a run departs from other runs of its task."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oat._apps.groups.rollouts import AGREES, Peers, Rollout
from oat._apps.groups.voting import Comparer, answers_apart
from oat._arrays import Reals
from oat._checks import failed_call
from oat._checks.check import Check
from oat._checks.departures import CHANGED, EXTRA, MISSING, MOVED, OTHER_ANSWER, SKIPPED, place_of_missing
from oat._precedents.diff import Pair
from oat._precedents.summary import CallSummary

_WEIGHTS = {CHANGED: 4, EXTRA: 3, OTHER_ANSWER: 3, MISSING: 2, MOVED: 2, SKIPPED: 0.75, failed_call.CHECK: 0.75}
_OTHER_RESULTS = 1.5
_LATER = 0.6
"""A later departure often only follows from an earlier one, so each loses this share of its weight."""


class Departure(NamedTuple):
    """One way in which a run differs from one other run."""

    check: Check
    step: int
    other: Rollout
    ours: CallSummary | None = None
    theirs: CallSummary | None = None
    path: str = ""
    size: float = 1.0

    @property
    def tool(self) -> str:
        call = self.ours or self.theirs
        return call.name if call else ""


class Shared(NamedTuple):
    """The same departure from several runs, once for each of them."""

    departures: list[Departure]
    weight: float

    @property
    def step(self) -> int:
        return self.departures[0].step


def shared_departures(own: Rollout, others: Sequence[Rollout], peers: Peers, comparer: Comparer) -> list[Shared]:
    """Group the departures from some other runs, with the weightiest first."""
    alike: defaultdict[object, dict[Rollout, Departure]] = defaultdict(dict)
    for other in others:
        for found in _departures(own, other, peers, comparer.diff(own, other)):
            alike[found.check, found.step, found.ours or found.tool, found.path].setdefault(other, found)
    shared = (
        Shared(list(same.values()), sum(_WEIGHTS[found.check] * found.size for found in same.values()) / len(others))
        for same in alike.values()
    )
    return sorted(shared, key=lambda found: -found.weight)


def step_scores(own: Rollout, others: Sequence[Rollout], shared: Iterable[Shared]) -> Reals:
    """Give each step the weight of its largest departure, less a little where a large one comes before it."""
    scores = np.zeros(len(own.run.steps))
    # Commands are not compared, so what came back at the end stands in for them.
    commands = [call for call in own.summary.calls if call.is_command]
    if (
        commands
        and frozenset.intersection(*(other.summary.last_results for other in others)) - own.summary.last_results
    ):
        step = ([call for call in commands if call.writes] or commands)[-1].step
        scores[step] = max(scores[step], _OTHER_RESULTS)
    for found in shared:
        scores[found.step] = max(scores[found.step], found.weight)
    earlier = np.concatenate([[0.0], np.maximum.accumulate(scores)[:-1]])
    lessened: Reals = scores - _LATER * np.minimum(earlier, scores)
    return lessened


def _departures(own: Rollout, other: Rollout, peers: Peers, pairs: list[Pair]) -> Iterator[Departure]:
    stand_ins = {pair.ours.kind for pair in pairs if pair.ours and pair.ours.writes and not pair.theirs}
    for status, ours, theirs, paths in pairs:
        if ours and ours.writes:
            if status in ("extra", "moved"):
                yield Departure(MOVED if theirs else EXTRA, ours.step, other, ours, theirs)
            for path, size in paths.items():
                yield Departure(CHANGED, ours.step, other, ours, theirs, path, size)
        elif theirs and status == "missing" and theirs.kind not in stand_ins:
            step, _ = place_of_missing(theirs, own.summary, other.summary, own.run.steps)
            size = 0.5 if not theirs.writes and theirs.kind in own.summary.by_kind else 1.0
            yield Departure(MISSING if theirs.writes else SKIPPED, step, other, None, theirs, size=size)
        elif ours and theirs and paths:
            yield Departure(SKIPPED, ours.step, other, None, theirs, size=0.5 * min(1.0, sum(paths.values())))
    for call in own.summary.calls:
        if call.failed and not call.is_command and call.kind not in other.failed_kinds:
            yield Departure(failed_call.CHECK, call.step, other, call)
    if answers_apart(own, other, peers) > 1 - AGREES:
        yield Departure(OTHER_ANSWER, len(own.run.steps) - 1, other)
