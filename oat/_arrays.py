"""Array types, and the few operations on segments that every layer needs.

`bounds` marks segments of a flat array, as `values[bounds[i]:bounds[i + 1]]`.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oat_kernels import stirred

Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
Reals = NDArray[np.float64]
Vectors = NDArray[np.float32]


def bounds_of(owners: Ints, segments: int) -> Ints:
    """The bounds of items that are sorted by their owner."""
    return owners.searchsorted(np.arange(segments + 1))


def sum_by(owners: Ints, values: NDArray[Any], size: int) -> Reals:
    return np.bincount(owners, values, size).astype(np.float64, copy=False)


def find(sorted_keys: Ints, keys: Ints) -> Ints:
    """The place of each key, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    places = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == keys, places, -1)


def firsts(owners: Ints, keys: Ints) -> Ints:
    """The places, in order, at which an owner has a key for the first time."""
    return np.sort(np.unique(stirred(keys) + owners, return_index=True)[1])


def require(condition: object, what: str) -> None:
    """For the parts of a model: the kernels trust shapes, so a model file must not be able to lie about them."""
    if not condition:
        raise ValueError(f"{what} do not agree")
