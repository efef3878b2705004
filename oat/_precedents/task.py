"""The calls of a task's successes, arranged for comparing another run's with them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from oat._precedents.summary import CallSummary, RunSummary

_MOST_COMPARED = 48


class Nearest(NamedTuple):
    call: CallSummary | None
    """The most similar call of the same kind in a success."""
    distance: float
    slots: list[int]
    """The arguments that differ."""


class TaskCalls:
    def __init__(self, successes: Sequence[RunSummary]) -> None:
        self._by_kind: defaultdict[int, dict[int, CallSummary]] = defaultdict(dict)
        self.most = Counter[int]()
        """For each kind, the most calls that any one success made."""
        for success in successes:
            self.most |= Counter(call.kind for call in success.calls)
            for call in success.calls:
                self._by_kind[call.kind][call.values_hash] = call
        self.files = frozenset(key for success in successes for key in success.files)

    def nearest(self, call: CallSummary, distance: Callable[[CallSummary, CallSummary], Nearest]) -> Nearest:
        others = self._by_kind.get(call.kind, {})
        if same := others.get(call.values_hash):
            return Nearest(same, 0.0, [])
        compared = (distance(call, other) for other in islice(others.values(), _MOST_COMPARED))
        return min(compared, key=lambda nearest: nearest.distance, default=Nearest(None, float("inf"), []))
