"""Trying steps out on a live scorer without moving it on, and without copying what it remembers."""

from __future__ import annotations

import copy

import msgspec
import numpy as np

from oat._arrays import Flags, Ints, Vectors
from oat._features.past import Counts, RememberedPast
from oat._live import LiveScore, LiveScorer
from oat._runs import Step
from oat._signals.base import Time


class BranchingScorer(LiveScorer):
    _latest: tuple[bytes, tuple[LiveScore, Vectors]] | None = None

    def branch(self) -> LiveScorer:
        """A scorer that goes on from here by itself. It is good until this one next commits."""
        twin = copy.copy(self)
        twin._past = _Branch(self._past)
        return twin

    def _score(self, step: Step, until: Time) -> tuple[LiveScore, Vectors]:
        # A step is scored when its results come, and is most often still the same when the next one commits it.
        key = msgspec.json.encode([self._past.steps, until, step])
        if self._latest is None or self._latest[0] != key:
            self._latest = key, super()._score(step, until)
        return self._latest[1]


class _Branch(RememberedPast):
    def __init__(self, trunk: RememberedPast) -> None:
        super().__init__()
        self._trunk, self.steps = trunk._counts, trunk.steps
        self._pending = dict(trunk._pending)

    def earlier(self, name: str, keys: Ints, bounds: Ints, counted: Flags | None = None) -> Counts:
        count = self._trunk[name].get
        return super().earlier(name, keys, bounds, counted) + np.array([count(k, 0) for k in keys.tolist()], np.int64)
