"""Counting within segments."""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Flags, Ints, kernel
from oat_kernels._hashing import home, table_size


@kernel
def count_earlier(keys: Ints, counted: Flags, bounds: Ints) -> tuple[Ints, Ints]:
    """For each key: how many `counted` equal keys precede it in its segment, and where it first occurs."""
    earlier = np.empty(len(keys), np.int64)
    first = np.empty(len(keys), np.int64)
    totals = np.zeros(len(keys), np.int32)
    for segment in range(len(bounds) - 1):
        size = table_size(bounds[segment + 1] - bounds[segment])
        table = np.full(size, -1, np.int32)
        for at in range(bounds[segment], bounds[segment + 1]):
            slot = home(keys[at], size)
            while table[slot] >= 0 and keys[table[slot]] != keys[at]:
                slot = (slot + 1) & (size - 1)
            if table[slot] < 0:
                table[slot] = at
            origin = table[slot]
            first[at], earlier[at] = origin, totals[origin]
            totals[origin] += counted[at]
    return earlier, first


@kernel
def count_segments(flags: Flags, bounds: Ints) -> Ints:
    """How many flags are set in each segment."""
    counts = np.empty(len(bounds) - 1, np.int64)
    for segment in range(len(counts)):
        count = 0
        for flag in flags[bounds[segment] : bounds[segment + 1]]:
            count += flag
        counts[segment] = count
    return counts
