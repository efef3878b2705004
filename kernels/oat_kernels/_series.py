"""Recurrences over the rows of episodes.

Each takes the state that every episode has reached, (episodes, columns), and leaves the new state in that array.
"""

from __future__ import annotations

import numpy as np

from oat_kernels._compile import Doubles, Floats, Ints, kernel


@kernel
def look_back(values: Floats, bounds: Ints, latest: Floats, pace: Floats, missed: Floats) -> Floats:
    """Give (3, rows, columns): the three states as they were before each row. NaN is a missing value.

    They are a column's latest value, its change a row on the way there, and the rows that have lacked it since.
    """
    before = np.empty((3, *values.shape), np.float32)
    for episode in range(len(bounds) - 1):
        for row in range(bounds[episode], bounds[episode + 1]):
            for column in range(values.shape[1]):
                before[0, row, column] = latest[episode, column]
                before[1, row, column] = pace[episode, column]
                before[2, row, column] = missed[episode, column]
                value = values[row, column]
                if np.isnan(value):
                    missed[episode, column] += 1
                else:
                    pace[episode, column] = (value - latest[episode, column]) / (missed[episode, column] + 1)
                    latest[episode, column] = value
                    missed[episode, column] = 0
    return before


@kernel
def smooth(values: Doubles, bounds: Ints, rate: float, averages: Doubles) -> Doubles:
    """The exponentially weighted average after each row. NaN leaves it as it was."""
    smoothed = np.empty_like(values)
    for episode in range(len(bounds) - 1):
        for row in range(bounds[episode], bounds[episode + 1]):
            for column in range(values.shape[1]):
                if not np.isnan(values[row, column]):
                    averages[episode, column] += rate * (values[row, column] - averages[episode, column])
                smoothed[row, column] = averages[episode, column]
    return smoothed


@kernel
def cusum(values: Doubles, bounds: Ints, sums: Doubles) -> Doubles:
    """The running sum after each row, which never falls below zero."""
    summed = np.empty_like(values)
    for episode in range(len(bounds) - 1):
        for row in range(bounds[episode], bounds[episode + 1]):
            for column in range(values.shape[1]):
                sums[episode, column] = max(0.0, sums[episode, column] + values[row, column])
                summed[row, column] = sums[episode, column]
    return summed
