"""What came earlier in a run.

Signals look back only through this class, so one piece of code scores both whole runs and a run that is still
going.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oat._arrays import Flags, Ints
from oat_kernels import count_earlier

Counts = NDArray[np.signedinteger[Any]]


class Past:
    """Nothing precedes the steps at hand: they are whole runs."""

    steps: int = 0

    def earlier(self, name: str, keys: Ints, bounds: Ints, counted: Flags | None = None) -> Counts:
        """For each key, how many equal keys that are `counted` precede it in its run. `name` names the sequence."""
        return count_earlier(keys, np.ones(len(keys), np.bool_) if counted is None else counted, bounds)


class RememberedPast(Past):
    """The earlier steps of one run, as counts. The step at hand joins them only on `commit`."""

    def __init__(self, trunk: RememberedPast | None = None) -> None:
        """With a `trunk`, go on from where it is without copying or changing it, until it next commits."""
        self._trunk = trunk
        self._counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._pending: dict[str, Ints] = dict(trunk._pending) if trunk else {}
        self.steps = trunk.steps if trunk else 0

    def earlier(self, name: str, keys: Ints, bounds: Ints, counted: Flags | None = None) -> Counts:
        self._pending[name] = keys if counted is None else keys[counted]
        return super().earlier(name, keys, bounds, counted) + self._remembered(name, keys.tolist())

    def _remembered(self, name: str, keys: list[int]) -> Ints:
        count = self._counts[name].get
        own = np.array([count(key, 0) for key in keys], np.int64)
        return own + self._trunk._remembered(name, keys) if self._trunk else own

    def commit(self) -> None:
        for name, keys in self._pending.items():
            self._counts[name].update(keys.tolist())
        self._pending.clear()
        self.steps += 1
