"""Vectors to another space."""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Floats, helper, kernel


@helper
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


@helper
def sum_of_squares(vector: Floats) -> float:
    """Two sums are kept, so that neither waits for the other."""
    even, odd = 0.0, vector[-1] * vector[-1] * (len(vector) % 2)
    for pair in range(len(vector) // 2):
        even += vector[2 * pair] * vector[2 * pair]
        odd += vector[2 * pair + 1] * vector[2 * pair + 1]
    return float(even + odd)


@kernel
def project(vectors: Floats, centre: Floats, matrix: Floats, gain: float) -> tuple[Floats, Floats]:
    """Give `(vectors - centre) @ matrix`, and the squared length that each row loses, where `matrix / gain` has
    orthonormal columns. A row of zeros gives zeros."""
    projected, lost = np.zeros((len(vectors), matrix.shape[1]), np.float32), np.zeros(len(vectors), np.float32)
    centred = np.zeros(len(centre), np.float32)
    for row in range(len(vectors)):
        is_present = False
        for column in range(len(centre)):
            centred[column] = vectors[row, column] - centre[column]
            is_present |= vectors[row, column] != 0
        if is_present:
            add_product(projected[row], centred, matrix)
            lost[row] = max(0.0, sum_of_squares(centred) - sum_of_squares(projected[row]) / (gain * gain))
    return projected, lost


@kernel
def transform(vectors: Floats, matrix: Floats) -> Floats:
    """`vectors @ matrix`."""
    out = np.zeros((len(vectors), matrix.shape[1]), np.float32)
    for row in range(len(vectors)):
        add_product(out[row], vectors[row], matrix)
    return out
