"""FNV-1a, and open addressing. Stored models hold these hashes, so they must never change."""

from __future__ import annotations

from oat_kernels._compile import Ints, inlined

SEED = -3750763034362895579
_PRIME = 1099511628211
_GOLDEN = -7046029254386353131


@inlined
def mix(state: int, byte: int) -> int:
    return (state ^ byte) * _PRIME


@inlined
def slot_of(table: Ints, key: int) -> int:
    """Where a key is or belongs, in a table of (key, number) whose free slots have the number -1."""
    slot = ((key * _GOLDEN) >> 32) & (len(table) - 1)
    while table[slot, 1] >= 0 and table[slot, 0] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inlined
def table_size(entries: int) -> int:
    size = 16
    while size < 2 * entries:
        size *= 2
    return size
