"""Small operations on keys. For the few items of one live step, a call of numpy costs more than its work."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Ints, kernel
from oat_kernels._counting import look_up

Doubles = NDArray[np.float64]

_STIR = 0x2545F4914F6CDD1D
"""Stored models hold stirred keys, so this must never change."""


@kernel
def stirred(keys: Ints) -> Ints:
    """Each key scrambled."""
    result = np.empty(len(keys), np.int64)
    for number in range(len(keys)):
        product = keys[number] * _STIR
        result[number] = (product ^ (product >> 29)) * _STIR
    return result


@kernel
def highest_by(owners: Ints, values: Doubles, size: int) -> Doubles:
    """For each of `size` owners, the highest of zero and its values."""
    highest = np.zeros(size)
    for number, owner in enumerate(owners):
        highest[owner] = max(highest[owner], values[number])
    return highest


@kernel
def means_at(
    sorted_keys: Ints, sums: Doubles, counts: Doubles, keys: Ints, extra: float, extra_count: float
) -> Doubles:
    """For each key, its sum plus `extra` over its count plus `extra_count`. A missing key has zeros."""
    means = np.full(len(keys), extra / extra_count)
    for number, place in enumerate(look_up(sorted_keys, keys)):
        if place >= 0:
            means[number] = (sums[place] + extra) / (counts[place] + extra_count)
    return means
