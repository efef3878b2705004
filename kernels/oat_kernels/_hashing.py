"""FNV-1a, and open addressing. Stored models hold these hashes, so they must never change."""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Ints, helper, in_place, in_python, inlined

SEED = -3750763034362895579
GOLDEN = -7046029254386353131
_PRIME = 1099511628211
_STIR = 0x2545F4914F6CDD1D


@inlined
def mix(state: int, byte: int) -> int:
    return (state ^ byte) * _PRIME


@helper
def stir(key: int) -> int:
    """Scramble a key, so that sums of different keys seldom agree."""
    product = key * _STIR
    return (product ^ (product >> 29)) * _STIR


def stirred(keys: Ints) -> Ints:
    stirred: Ints = in_python(stir)(keys)
    return stirred


@helper
def slot_of(table: Ints, key: int) -> int:
    """Where a key is or belongs, in a table of (key, number) whose free slots have the number -1."""
    mask = np.uint64(len(table) - 1)
    slot = np.uint64((key * GOLDEN) >> 32) & mask
    while table[slot, 1] >= 0 and table[slot, 0] != key:
        slot = (slot + np.uint64(1)) & mask
    return np.int64(slot)  # type: ignore[return-value]


@helper
def look_up(table: Ints, key: int) -> int:
    """The key's number, or -1."""
    return table[slot_of(table, key), 1]  # type: ignore[no-any-return]


@inlined
def table_size(entries: int) -> int:
    size = 16
    while size < 2 * entries:
        size *= 2
    return size


def table_of(keys: Ints, numbers: Ints | None = None, room: int = 0) -> Ints:
    """A hash table with `room` for more. By default, a key's number is its place."""
    table = np.full((2 << (len(keys) + room).bit_length(), 2), -1, np.int64)
    _insert(table, np.array(keys), np.arange(len(keys)) if numbers is None else np.array(numbers))
    return table


@in_place
def _insert(table: Ints, keys: Ints, numbers: Ints) -> None:
    for place in range(len(keys)):
        slot = slot_of(table, keys[place])
        table[slot, 0], table[slot, 1] = keys[place], numbers[place]
