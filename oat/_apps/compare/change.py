"""The mean change over blocks, and a permutation test of it. Values lie between 0 and 1, and blocks weigh the same."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals

_MOST_SHUFFLES, _FEWEST_SHUFFLES = 9_999, 999
_AFFORDABLE_DRAWS, _DRAWS_AT_ONCE = 20_000_000, 1_000_000


class Values(NamedTuple):
    before: list[float]
    after: list[float]


class Change(NamedTuple):
    before: float
    after: float
    margin: float
    """Half the width of the interval."""
    p_value: float
    """Two-sided."""

    @classmethod
    def of(cls, blocks: Sequence[Values], level: float) -> Change:
        before, after = fmean(fmean(block.before) for block in blocks), fmean(fmean(block.after) for block in blocks)
        varying = [block for block in blocks if len({*block.before, *block.after}) > 1]
        # Add the variance of one more run that differs, so that the interval has a width even where all runs agree.
        one_run = max(1 / min(map(len, block)) for block in blocks)
        deviation = math.sqrt(sum(map(_variance, varying)) + one_run**2) / len(blocks)
        shuffled = _shuffled_changes(varying) / len(blocks)
        as_far = (int((sign * shuffled >= sign * (after - before) - 1e-12).sum()) for sign in (1, -1))
        p_value = min(1.0, 2 * (min(as_far) + 1) / (len(shuffled) + 1))
        return cls(before, after, NormalDist().inv_cdf(1 - level / 2) * deviation, p_value)


def can_tell(sizes: Iterable[tuple[int, int]], level: float) -> bool:
    """Whether blocks with these numbers of units before and after could show any significant change."""
    ways = sum(math.lgamma(old + new + 1) - math.lgamma(old + 1) - math.lgamma(new + 1) for old, new in sizes)
    return 2 * math.exp(-ways) <= level


def _variance(block: Values) -> float:
    """The variance of the block's change, over all the ways to assign its values to the sides."""
    return float(np.var(block.before + block.after, ddof=1)) * (1 / len(block.before) + 1 / len(block.after))


def _shuffled_changes(blocks: Sequence[Values]) -> Reals:
    """For each shuffle of the sides within the blocks, the sum of their changes."""
    by_shape: dict[tuple[int, int], list[list[float]]] = {}
    for block in blocks:
        by_shape.setdefault((len(block.before), len(block.after)), []).append(sorted(block.before + block.after))
    units = sum(len(block.before) + len(block.after) for block in blocks)
    sums = np.zeros(min(_MOST_SHUFFLES, max(_FEWEST_SHUFFLES, _AFFORDABLE_DRAWS // max(1, units))))
    random = np.random.default_rng(0)
    for (old, new), rows in sorted(by_shape.items()):
        values, weights = np.array(sorted(rows)), np.repeat([-1 / old, 1 / new], [old, new])
        at_once = max(1, _DRAWS_AT_ONCE // values.size)
        for start in range(0, len(sums), at_once):
            part = sums[start : start + at_once]
            part += random.permuted(np.tile(values, (len(part), 1, 1)), axis=2).sum(axis=1) @ weights
    return sums
