"""FNV-1a, and open addressing. Stored models hold these hashes, so they must never change."""

from __future__ import annotations

from oat_kernels._compile import inlined

SEED = -3750763034362895579
_PRIME = 1099511628211
_GOLDEN = -7046029254386353131


@inlined
def mix(state: int, byte: int) -> int:
    return (state ^ byte) * _PRIME


@inlined
def home(key: int, size: int) -> int:
    """The first slot to try in a table whose size is a power of two."""
    return ((key * _GOLDEN) >> 32) & (size - 1)


@inlined
def table_size(entries: int) -> int:
    size = 16
    while size < 2 * entries:
        size *= 2
    return size
