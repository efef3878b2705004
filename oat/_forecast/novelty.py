"""How unlike every success a whole run is: the variance of a Gaussian process, given the successes.

The kernel is the mean of six TF-IDF cosines: of the requests, the messages, the calls' values, the results, the last
three messages, and the sequence of tools.
"""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, Vectors, require
from oat._features.batch import Batch
from oat._precedents.matching import Matches
from oat_kernels import BAGS, Buckets, sketch, sparse_transform, transform

_SIZE = 512
_MOST_BUCKETS = 1 << 19
_MOST_SUCCESSES = 600
"""A run costs the square of this."""
_NOISE = 0.3
_SCALE = 127
_RARITY = (1 - 2 * np.log(np.maximum(np.arange(256), 1) / 255)).astype(np.float32)
"""For each of the frequencies."""


class Novelty(msgspec.Struct, frozen=True):
    rows: Ints
    """The library's rows of the successes that runs are compared with."""
    tasks: Ints
    frequencies: NDArray[np.uint8]
    """For each bucket of words, its share of the successes, as a square root times 255."""
    sketches: NDArray[np.int8]
    """(dimensions, successes)"""
    inverse: Vectors
    """Of the successes' kernel matrix, with the noise added."""

    def __post_init__(self) -> None:
        count, buckets = self.rows.size, self.frequencies.size
        shapes = self.tasks.shape, self.sketches.shape, self.inverse.shape
        require(shapes == ((count,), (BAGS * _SIZE, count), (count, count)), "the successes' sketches")
        require(self.frequencies.ndim == 1 and buckets.bit_count() == 1 and buckets >= 64, "the buckets of words")

    @classmethod
    def fit(cls, batch: Batch, rows: Ints, tasks: Ints) -> Novelty:
        buckets = min(_MOST_BUCKETS, 1 << (4 * len(batch.trace.words.hashes) + 64).bit_length())
        reached = np.zeros(buckets, np.int64)
        _sketched(batch, np.zeros(buckets, np.uint8), reached)
        shares = np.clip(reached, 1, len(rows)) / (len(rows) + 1)
        frequencies = np.rint(255 * np.sqrt(shares)).astype(np.uint8)
        kept = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_SUCCESSES)).astype(np.int64)
        vectors = _sketched(batch, frequencies)[kept]
        sketches = np.ascontiguousarray(np.rint(vectors.T * _SCALE), np.int8)
        whole = sketches.astype(np.float64)  # Sums of whole numbers are exact, in any order.
        kernel = whole.T @ whole / (_SCALE**2 * BAGS) + _NOISE * np.eye(len(kept))
        return cls(rows[kept], tasks[kept], frequencies, sketches, np.linalg.inv(kernel).astype(np.float32))

    def sketched(self, batch: Batch) -> Vectors:
        """(runs, dimensions): six vectors of length 1, end to end."""
        return _sketched(batch, self.frequencies)

    def of(self, batch: Batch, matches: Matches) -> Reals:
        """From 0 to 1 for each run. The successes that `matches` hides count for nothing."""
        vectors = self.sketched(batch)
        alike = sparse_transform(vectors, self.sketches) / np.float32(_SCALE * BAGS)
        weights = transform(alike, self.inverse).astype(np.float64)
        explained = (alike * weights).sum(axis=1)
        owners, left_out = matches.left_out(self.rows, self.tasks)
        for owner in set(left_out.tolist()).intersection(owners.tolist()):
            hidden, runs = owners == owner, left_out == owner
            lost = weights[np.ix_(runs, hidden)]
            explained[runs] -= (lost * np.linalg.solve(self.inverse[np.ix_(hidden, hidden)], lost.T).T).sum(axis=1)
        own = np.square(vectors).sum(axis=1) / BAGS
        novelty: Reals = np.clip(1 - explained / np.maximum(own, 1e-6), 0, 1)
        return novelty


def _sketched(batch: Batch, frequencies: NDArray[np.uint8], reached: Ints | None = None) -> Vectors:
    vectors, seen = np.zeros((len(batch.runs), BAGS, _SIZE), np.float32), np.empty(len(frequencies) // 64, np.int64)
    sketch(vectors, batch.trace, Buckets(frequencies, _RARITY, seen, seen[:0] if reached is None else reached))
    return vectors.reshape(len(batch.runs), -1)
