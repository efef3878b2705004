"""Counting within segments."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Flags, Ints, kernel
from oat_kernels._hashing import slot_of, table_size


@kernel
def count_earlier(keys: Ints, counted: Flags, bounds: Ints) -> NDArray[np.int32]:
    """For each key, how many `counted` equal keys precede it in its segment."""
    earlier = np.empty(len(keys), np.int32)
    for segment in range(len(bounds) - 1):
        # The table of (key, count) grows with the distinct keys, so that a long segment's still fits in the cache.
        at, end, used = bounds[segment], bounds[segment + 1], 0
        table = np.full((table_size(min(end - at, 1024)), 2), -1, np.int64)
        while True:
            while at < end and 2 * used < len(table):
                slot = slot_of(table, keys[at])
                used += table[slot, 1] < 0
                count = max(table[slot, 1], 0)
                earlier[at], table[slot, 0], table[slot, 1] = count, keys[at], count + counted[at]
                at += 1
            if at == end:
                break
            full, table = table, np.full((4 * len(table), 2), -1, np.int64)
            for entry in range(len(full)):
                if full[entry, 1] >= 0:
                    slot = slot_of(table, full[entry, 0])
                    table[slot, 0], table[slot, 1] = full[entry, 0], full[entry, 1]
    return earlier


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
