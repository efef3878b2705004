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
    places = np.empty(len(keys), np.int64)
    for number in range(len(keys)):
        low, high = 0, len(sorted_keys)
        while low < high:
            middle = (low + high) // 2
            if sorted_keys[middle] < keys[number]:
                low = middle + 1
            else:
                high = middle
        places[number] = low if low < len(sorted_keys) and sorted_keys[low] == keys[number] else -1
    return places
