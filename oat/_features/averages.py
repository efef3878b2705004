"""What is usual in successes, for each kind of step or argument."""

from __future__ import annotations

from functools import cache, cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, find, require, sum_by


class Averages(msgspec.Struct, frozen=True, dict=True):
    keys: Ints
    sums: Reals
    counts: Reals

    def __post_init__(self) -> None:
        require(self.keys.ndim == 1 and self.keys.shape == self.sums.shape == self.counts.shape, "keys and averages")
        require((self.sums >= 0).all() and (self.counts >= 0).all(), "counts")

    @classmethod
    def of(cls, keys: Ints, values: NDArray[Any]) -> Averages:
        distinct, owners = np.unique(keys, return_inverse=True)
        return cls(distinct, sum_by(owners, values, len(distinct)), sum_by(owners, np.ones(len(keys)), len(distinct)))

    @classmethod
    @cache
    def empty(cls) -> Averages:
        return cls(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    def totals(self, keys: Ints) -> tuple[Reals, Reals]:
        """The sum and the count for each key; zeros for one that successes never had."""
        sums, counts = self._padded
        places = find(self.keys, keys)
        return sums[places], counts[places]

    @cached_property
    def _padded(self) -> tuple[Reals, Reals]:
        """With a zero at the place -1."""
        return np.append(self.sums, 0), np.append(self.counts, 0)

    def mean(self, keys: Ints, prior: float, strength: float = 2) -> Reals:
        """Drawn towards `prior`, as if it had been seen `strength` times."""
        sums, counts = self.totals(keys)
        return (sums + strength * prior) / (counts + strength)
