"""Nearest neighbours by inner product, with FAISS."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oat._arrays import Ints, Vectors

MOST_EXACT = 10_000
"""Beyond this many vectors, search is approximate."""
SCALE = 127
"""Vectors of length 1 are stored as int8, times this."""
_PROBES = 24
_SLICE = 8_192


@contextmanager
def serial_faiss() -> Iterator[Any]:
    """On one thread: parallelism comes from above, and on macOS faiss's OpenMP can crash beside torch's."""
    if sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)


def shrunk(vectors: np.ndarray) -> NDArray[np.int8]:
    return np.asarray(np.rint(np.clip(vectors, -1, 1) * SCALE), np.int8)


def restored(vectors: NDArray[np.int8]) -> Vectors:
    return np.divide(vectors, SCALE, dtype=np.float32)


def fit_centroids(vectors: NDArray[np.int8]) -> Vectors:
    """The cells of an inverted index; none while exact search is quick."""
    if len(vectors) <= MOST_EXACT:
        return np.zeros((0, vectors.shape[1]), np.float32)
    cells = int(np.sqrt(len(vectors)))
    with serial_faiss() as faiss:
        means = faiss.Kmeans(vectors.shape[1], cells, niter=8, spherical=True, seed=0, min_points_per_centroid=1)
        means.train(restored(vectors[:: max(1, len(vectors) // (64 * cells))]))
    return np.asarray(means.centroids, np.float32)


class Index:
    """Built from plain arrays when first needed, so that a model file holds nothing that FAISS must parse."""

    def __init__(self, vectors: NDArray[np.int8], centroids: Vectors) -> None:
        with serial_faiss() as faiss:
            self._index = self._cells = faiss.IndexFlatIP(vectors.shape[1])
            if len(centroids):
                self._cells.add(centroids)
                one_byte, by_residual = faiss.ScalarQuantizer.QT_8bit_uniform, False
                self._index = faiss.IndexIVFScalarQuantizer(
                    self._cells, vectors.shape[1], len(centroids), one_byte, faiss.METRIC_INNER_PRODUCT, by_residual
                )
                # With this range, the 255 levels of a byte are just the values that a stored vector can have.
                reach = np.full(vectors.shape[1], (SCALE + 0.5) / SCALE, np.float32)
                self._index.train(np.array([-reach, reach]))
                self._index.nprobe = _PROBES
            for start in range(0, len(vectors), _SLICE):
                self._index.add(restored(vectors[start : start + _SLICE]))

    def nearest(self, queries: Vectors, count: int) -> Iterator[tuple[Ints, Vectors]]:
        """For each query, the nearest rows and their similarities."""
        with serial_faiss():
            # One at a time: for many, FAISS takes another route, which rounds differently.
            found = [self._index.search(query[None], count) for query in queries]
        for similarities, rows in found:
            yield rows[rows >= 0], similarities[rows >= 0]
