"""Counting within segments."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Bytes, Flags, Ints, inlined, kernel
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
            table = _grown(table)
    return earlier


@inlined
def _grown(full: Ints) -> Ints:
    table = np.full((4 * len(full), 2), -1, np.int64)
    for entry in range(len(full)):
        if full[entry, 1] >= 0:
            slot = slot_of(table, full[entry, 0])
            table[slot, 0], table[slot, 1] = full[entry, 0], full[entry, 1]
    return table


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


FIRST_ONLY = 128
"""A mark that counts only on a key's first occurrence."""


@kernel
def mark_earlier(keys: Ints, marks: Bytes, bounds: Ints) -> Bytes:
    """For each key, the union of the bits in `marks` of the equal keys that precede it in its segment."""
    earlier = np.empty(len(keys), np.uint8)
    for segment in range(len(bounds) - 1):
        at, end, used = bounds[segment], bounds[segment + 1], 0
        table = np.full((table_size(min(end - at, 1024)), 2), -1, np.int64)
        while True:
            while at < end and 2 * used < len(table):
                slot = slot_of(table, keys[at])
                if table[slot, 1] < 0:
                    used += 1
                    earlier[at], table[slot, 0], table[slot, 1] = 0, keys[at], marks[at]
                else:
                    earlier[at] = table[slot, 1]
                    table[slot, 1] |= marks[at] & (FIRST_ONLY - 1)
                at += 1
            if at == end:
                break
            table = _grown(table)
    return earlier


@kernel
def common_marks(marks: Bytes, bounds: Ints) -> Bytes:
    """The bits that all the marks of each segment share. An empty segment has all bits."""
    common = np.full(len(bounds) - 1, 255, np.uint8)
    for segment in range(len(common)):
        for mark in marks[bounds[segment] : bounds[segment + 1]]:
            common[segment] &= mark
    return common


@kernel
def look_up(sorted_keys: Ints, keys: Ints) -> Ints:
    """The place of each key, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1, np.int64)
    # All keys halve their ranges together and without a branch, so that the processor overlaps their loads.
    places, width = np.zeros(len(keys), np.int64), len(sorted_keys)
    while width > 1:
        half = width // 2
        for number in range(len(keys)):
            places[number] += half * (sorted_keys[places[number] + half] <= keys[number])
        width -= half
    for number in range(len(keys)):
        if sorted_keys[places[number]] != keys[number]:
            places[number] = -1
    return places
