"""The states that successes passed through: the nearest to a row, and the band that they lie in over time."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Flags, Ints, Reals, Vectors, require
from oat._numeric.rows import Rows
from oat._precedents.search import serial_faiss

BAND = (0.05, 0.95)
_MOST_STATES = 20_000
_GRID = 32
"""States are rounded to this many levels a standard deviation. Sums of such whole numbers are exact in float32, so
FAISS finds the same distance by whichever route it takes for a batch."""
_EDGE = 8 * _GRID
_BLAS_THRESHOLD = 2_000
"""FAISS's own leaves a batch of this few channels to a loop that is several times slower than BLAS."""
_BAND_POINTS = 120
_FEWEST_IN_BAND = 0.1
"""The band ends where less than this share of the successes is still running."""


class Nearest(NamedTuple):
    places: Ints
    distances: Reals
    """The mean square over the axes."""


class States(msgspec.Struct, frozen=True, dict=True):
    ids: list[str]
    lengths: Ints
    """Of each success, in rows."""
    points: NDArray[np.int16]
    owners: Ints
    positions: Ints

    def __post_init__(self) -> None:
        count = len(self.points)
        require(self.points.ndim == 2 and count and self.lengths.shape == (len(self.ids),), "the stored states")
        is_owned = ((self.owners >= 0) & (self.owners < len(self.ids))).all()
        require(self.owners.shape == self.positions.shape == (count,) and is_owned, "the states and their successes")

    @classmethod
    def of(cls, rows: Rows, ids: list[str]) -> States:
        """Where the rows are too many, evenly spaced ones of each success are kept."""
        stride = 1 + len(rows) // _MOST_STATES
        kept = (rows.position + rows.episode) % stride == 0
        kept[rows.bounds[:-1]] = True
        points = _on_grid(rows.values[kept]).astype(np.int16)
        return cls(ids, np.diff(rows.bounds), points, rows.episode[kept], rows.position[kept])

    def among(self, successes: Flags) -> States:
        kept = successes[self.owners]
        return States(self.ids, self.lengths, self.points[kept], self.owners[kept], self.positions[kept])

    @cached_property
    def _floats(self) -> Vectors:
        return self.points.astype(np.float32)

    def nearest(self, values: Vectors) -> Nearest:
        with serial_faiss() as faiss:
            threshold = faiss.cvar.distance_compute_blas_threshold
            faiss.cvar.distance_compute_blas_threshold = min(threshold, _BLAS_THRESHOLD)
            try:
                squares, places = faiss.knn(_on_grid(values), self._floats, 1)
            finally:
                # Another thread may be in here too, and only the one that lowered it knows what it was.
                if threshold > _BLAS_THRESHOLD:
                    faiss.cvar.distance_compute_blas_threshold = threshold
        return Nearest(places[:, 0], squares[:, 0].astype(np.float64) / (_GRID**2 * values.shape[1]))

    def values(self, places: Ints) -> Vectors:
        return self._floats[places] / np.float32(_GRID)


class Band(msgspec.Struct, frozen=True):
    """The range that holds most successes at each time."""

    times: Reals
    edges: Reals
    """(2, times, axes)"""

    @classmethod
    def of(cls, rows: Rows) -> Band:
        spans = [slice(start, end) for start, end in pairwise(rows.bounds.tolist())]
        durations = rows.times[rows.bounds[1:] - 1]
        times = np.linspace(0, np.quantile(durations, 1 - _FEWEST_IN_BAND), _BAND_POINTS)
        edges = np.empty((2, len(times), rows.values.shape[1]))
        for axis, values in enumerate(rows.values.T):
            curves = [np.interp(times, rows.times[span], values[span], right=np.nan) for span in spans]
            edges[:, :, axis] = np.nanquantile(curves, BAND, axis=0)
        return cls(times, edges)


def _on_grid(values: Vectors) -> Vectors:
    return np.asarray(np.rint(np.clip(values * _GRID, -_EDGE, _EDGE)), np.float32)
