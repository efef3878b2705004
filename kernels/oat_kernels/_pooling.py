"""Rows of a table to vectors, and vectors to another space."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Floats, Ints, inlined, kernel


@inlined
def add_product(out: Floats, vector: Floats, matrix: Floats) -> None:
    """`out += vector @ matrix`. BLAS would round a row differently from one batch to the next."""
    row = 0
    while row + 4 <= len(vector):
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        for column in range(len(out)):
            out[column] += (a * matrix[row, column] + b * matrix[row + 1, column]) + (
                c * matrix[row + 2, column] + d * matrix[row + 3, column]
            )
        row += 4
    for rest in range(row, len(vector)):
        for column in range(len(out)):
            out[column] += vector[rest] * matrix[rest, column]


@kernel
def pool(table: NDArray[np.int8], scales: Floats, rows: Ints, bounds: Ints) -> Floats:
    """The sum of each segment's scaled rows, at length 1. An empty segment gives zeros."""
    pooled = np.zeros((len(bounds) - 1, table.shape[1]), np.float32)
    for segment in range(len(pooled)):
        out = pooled[segment]
        for row in rows[bounds[segment] : bounds[segment + 1]]:
            scale = scales[row]
            for column in range(len(out)):
                out[column] += scale * np.float32(table[row, column])
        squares = 0.0
        for column in range(len(out)):
            squares += out[column] * out[column]
        if squares > 0:
            shrink = np.float32(squares**-0.5)
            for column in range(len(out)):
                out[column] *= shrink
    return pooled


@kernel
def transform(vectors: Floats, matrix: Floats) -> Floats:
    """`vectors @ matrix`."""
    out = np.zeros((len(vectors), matrix.shape[1]), np.float32)
    for row in range(len(vectors)):
        add_product(out[row], vectors[row], matrix)
    return out
