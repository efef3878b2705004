"""The one diff between two runs of a task: which calls are missing, extra, changed or out of order.

Scoring against a task's successes, the vote among rollouts and the side-by-side view all read it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from operator import attrgetter, itemgetter
from typing import Literal, NamedTuple

from oat._precedents.summary import CallSummary, RunSummary

PAIRING = ""
"""Stands for a path where two calls have the same values, but pair the items of their lists differently."""
_MOST_COMPARED = 24
_ONE_SIDED = 0.5
"""The weight of an argument that only one of two calls has."""

Status = Literal["same", "changed", "moved", "extra", "missing"]


class Pair(NamedTuple):
    status: Status
    ours: CallSummary | None
    theirs: CallSummary | None
    paths: dict[str, float] = {}  # noqa: RUF012
    """The arguments that differ, each with a weight that is lower for text that the agent words freely."""

    @property
    def distance(self) -> float:
        return sum(self.paths.values())


def diff(ours: RunSummary, theirs: RunSummary, *, with_commands: bool = True) -> list[Pair]:
    """A pair for each of our accepted calls in order, and then for each of theirs that has no partner.

    A read that repeats an earlier one is left out.
    """
    waiting: defaultdict[int, list[CallSummary]] = defaultdict(list)
    for other in reversed(theirs.distinct_calls):
        if with_commands or not other.is_command:
            waiting[other.identity].append(other)
    pairs = [
        Pair("same", call, same.pop()) if (same := waiting.get(call.identity)) else Pair("extra", call, None)
        for call in ours.distinct_calls
        if with_commands or not call.is_command
    ]
    free: defaultdict[int, dict[CallSummary, None]] = defaultdict(dict)
    for other in sorted(chain.from_iterable(waiting.values()), key=attrgetter("step", "place")):
        free[other.kind][other] = None
    # The most similar pair up first, so that a stray call cannot take the partner of a later one.
    options = [
        (pair.distance, number, pair)
        for number, (status, call, _, _) in enumerate(pairs)
        if status == "extra" and call and call.kind in free
        for pair in on_the_same_thing(call, free[call.kind])
    ]
    for _, number, pair in sorted(options, key=itemgetter(0, 1)):
        if pairs[number].theirs is None and pair.theirs and pair.theirs in free[pair.theirs.kind]:
            del free[pair.theirs.kind][pair.theirs]
            pairs[number] = pair
    for number in _out_of_order(pairs, shared_turns(ours, theirs)):
        pairs[number] = pairs[number]._replace(status="moved")
    return pairs + [Pair("missing", None, other) for calls in free.values() for other in calls]


def on_the_same_thing(call: CallSummary, others: Iterable[CallSummary]) -> Iterator[Pair]:
    """Of some calls of its kind, those that share a value with this one. Where there is just one, it need not."""
    candidates = list(islice(others, _MOST_COMPARED))
    for other in candidates:
        if len(candidates) == 1 or not call.values or not call.values.items().isdisjoint(other.values.items()):
            paths = differing(call, other)
            yield Pair("changed" if paths else "same", call, other, paths)


def differing(ours: CallSummary, theirs: CallSummary) -> dict[str, float]:
    paths = {}
    for path in ours.values | theirs.values:
        if ours.values.get(path) != theirs.values.get(path):
            in_ours = path in ours.values or path in ours.firmness
            in_theirs = path in theirs.values or path in theirs.firmness
            if firmness := (theirs if in_theirs else ours).firmness.get(path, 1.0):
                paths[path] = firmness * (1.0 if in_ours and in_theirs else _ONE_SIDED)
    return {PAIRING: 1.0} if ours.values == theirs.values and 0 != ours.pairing != theirs.pairing != 0 else paths


def shared_turns(ours: RunSummary, theirs: RunSummary) -> int:
    """How many turns start and end with the same requests in both runs. A run of one turn has none."""
    for same, (own, other) in enumerate(zip_longest(ours.requests, theirs.requests)):
        if own != other:
            return max(0, same - 1)
    return len(ours.requests) if len(ours.requests) > 1 else 0


def _out_of_order(pairs: list[Pair], turns: int) -> Iterator[int]:
    """Writes that answer another request than their partners do, or that swap places with one on the same value."""
    latest: dict[tuple[str, int], tuple[CallSummary, CallSummary]] = {}
    for number, (status, ours, theirs, _) in enumerate(pairs):
        if not (ours and theirs and ours.writes) or ours.is_command:
            continue
        swapped = False
        for value in ours.values.items():
            own, other = latest.get(value, (ours, theirs))
            swapped |= own.step < ours.step and other.step > theirs.step and own.kind != ours.kind
            latest[value] = ours, theirs
        if status == "same" and (swapped or (ours.turn != theirs.turn and min(ours.turn, theirs.turn) < turns)):
            yield number
