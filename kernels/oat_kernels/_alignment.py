"""Global alignment of two sequences."""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Floats, Ints, kernel


@kernel
def align(gain: Floats) -> Ints:
    """For each row, the column it is paired with, or -1: the pairs in order whose total gain is highest.

    A pair whose gain is not above zero is never made. Time and memory grow as the size of `gain`.
    """
    rows, columns = gain.shape
    best = np.zeros((rows + 1, columns + 1), np.float32)  # Over the rows and columns from here on.
    for row in range(rows - 1, -1, -1):
        for column in range(columns - 1, -1, -1):
            paired = best[row + 1, column + 1] + gain[row, column]
            best[row, column] = max(paired, best[row + 1, column], best[row, column + 1])
    partners = np.full(rows, -1, np.int64)
    row = column = 0
    while row < rows and column < columns:
        if gain[row, column] > 0 and best[row, column] == best[row + 1, column + 1] + gain[row, column]:
            partners[row] = column
            row += 1
            column += 1
        elif best[row, column] == best[row + 1, column]:
            row += 1
        else:
            column += 1
    return partners
