"""The simple detector to compare with: the distance of a row, and the row before it, from the successes' rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oat._arrays import Reals


class NearestRow:
    def __init__(self, successes: Sequence[Reals]) -> None:
        rows = np.vstack(successes)
        self._centres, self._scales = np.nanmean(rows, axis=0), np.maximum(np.nanstd(rows, axis=0), 1e-6)
        self._stored = np.vstack([self._windows(values) for values in successes])
        self._lengths = np.square(self._stored).sum(axis=1)

    def distances(self, values: Reals) -> Reals:
        windows = self._windows(values)
        nearest = (self._lengths - 2 * windows @ self._stored.T).min(axis=1)
        return np.asarray(nearest + np.square(windows).sum(axis=1))

    def _windows(self, values: Reals) -> Reals:
        standardised = np.nan_to_num((values - self._centres) / self._scales)
        return np.hstack([standardised[np.maximum(np.arange(len(values)) - 1, 0)], standardised])
