"""Array types, and the few operations on segments that every layer needs.

`bounds` marks segments of a flat array, as `values[bounds[i]:bounds[i + 1]]`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oat_kernels import highest_by, look_up, stirred

Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
Reals = NDArray[np.float64]
Vectors = NDArray[np.float32]


def bounds_of(owners: Ints, segments: int) -> Ints:
    """The bounds of items that are sorted by their owner."""
    return owners.searchsorted(np.arange(segments + 1))


def sum_by(owners: Ints, values: NDArray[Any], size: int) -> Reals:
    return np.bincount(owners, values, size).astype(np.float64, copy=False)


def max_by(owners: Ints, values: NDArray[Any], size: int) -> Reals:
    """Zero where an owner has no item, or none above zero."""
    return highest_by(np.ascontiguousarray(owners, np.int64), np.ascontiguousarray(values, np.float64), size)


def find(sorted_keys: Ints, keys: Ints) -> Ints:
    """The place of each key, or -1."""
    return look_up(sorted_keys, np.ascontiguousarray(keys, np.int64))


def stir(keys: Ints) -> Ints:
    """Scramble keys, so that sums of different keys seldom agree."""
    return stirred(np.ascontiguousarray(keys, np.int64))


def require(condition: object, what: str) -> None:
    """For the parts of a model: the kernels trust shapes, so a model file must not be able to lie about them."""
    if not condition:
        raise ValueError(f"{what} do not agree")
