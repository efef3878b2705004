"""Trying steps out on a live scorer without moving it on, and without copying what it remembers."""

from __future__ import annotations

import copy

import numpy as np

from oat._arrays import Flags, Ints
from oat._features.past import RememberedPast
from oat._live import LiveScorer


class BranchingScorer(LiveScorer):
    def branch(self) -> LiveScorer:
        """A scorer that goes on from here by itself. It is good until this one next commits."""
        twin = copy.copy(self)
        twin._past = _Branch(self._past)
        return twin


class _Branch(RememberedPast):
    def __init__(self, trunk: RememberedPast) -> None:
        super().__init__()
        self._trunk, self.steps = trunk._counts, trunk.steps

    def earlier(self, name: str, keys: Ints, bounds: Ints, counted: Flags | None = None) -> Ints:
        count = self._trunk[name].get
        return super().earlier(name, keys, bounds, counted) + np.array([count(k, 0) for k in keys.tolist()], np.int64)
