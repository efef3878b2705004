"""The linear forecast that the CDE corrects, and the usual sizes of change and error that it leaves."""

from __future__ import annotations

import numpy as np

from oat._arrays import Flags, Ints, Vectors
from oat._numeric.forecasting import Motion, linear_inputs
from oat._numeric.rows import Rows

_RIDGE = 1.0
_MOST_ROWS = 10_000
_LEAST_SPREAD = 0.003
"""As a share of a channel's own spread. Without a floor, rounding would be news in a noiseless simulation."""
_STILL = 1e-6


def fit_linear(rows: Rows, groups: list[slice], folds: Ints) -> tuple[list[Vectors], Vectors]:
    """Each group's weights (members, inputs, axes), and the changes (members, rows, axes) that they forecast."""
    chosen = (np.arange(len(rows)) % (1 + len(rows) // _MOST_ROWS) == 0)[:, None] & rows.seen & ~rows.is_first
    learners = [chosen & (folds[rows.episode] != member)[:, None] for member in range(int(folds.max()) + 1)]
    weights, forecasts = [], []
    for group in groups:
        inputs = linear_inputs(rows, group)
        weights.append(np.stack([_ridge(inputs, rows.changes[:, group], usable[:, group]) for usable in learners]))
        forecasts.append(inputs @ weights[-1])
    return weights, np.concatenate(forecasts, axis=-1)


def motion_of(rows: Rows, opening: Vectors, forecasts: Vectors, folds: Ints) -> Motion:
    held_out = forecasts[folds[rows.episode], np.arange(len(rows))]
    later = rows.seen & ~rows.is_first
    # A channel that is sampled more slowly than the rest never has a value in two rows running.
    usable = np.where(rows.is_consecutive.any(axis=0), rows.is_consecutive, later)
    change, error = _size(rows.changes, usable), _size(rows.changes - held_out, usable)
    # A channel that never moves has nothing to measure by but the scale that the space gave it.
    change, error = (np.where(change < _STILL, 1, np.maximum(part, _LEAST_SPREAD)) for part in (change, error))
    opening_spread = np.maximum(_size(rows.changes, rows.seen & rows.is_first), error)
    duration = max(1.0, float(np.median(rows.times[rows.bounds[1:] - 1])))
    return Motion(opening, opening_spread, change, error, duration)


def _size(values: Vectors, usable: Flags) -> Vectors:
    """The root mean square of each column's usable entries, or zero where it has none."""
    squares = np.square(values, dtype=np.float64).sum(axis=0, where=usable)
    return np.asarray(np.sqrt(squares / np.maximum(usable.sum(axis=0), 1)), np.float32)


def _ridge(inputs: Vectors, targets: Vectors, usable: Flags) -> Vectors:
    """Columns that are missing in the same rows are solved together."""
    weights = np.zeros((inputs.shape[1], targets.shape[1]), np.float32)
    patterns = [column.tobytes() for column in usable.T]
    for pattern in dict.fromkeys(patterns):
        columns = [column for column, own in enumerate(patterns) if own == pattern]
        rows = usable[:, columns[0]]
        known = inputs[rows].astype(np.float64)
        gram = known.T @ known + _RIDGE * np.eye(len(weights))
        weights[:, columns] = np.linalg.solve(gram, known.T @ targets[rows][:, columns])
    return weights
