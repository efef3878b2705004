"""From an encoder's vectors to a small space fitted on a corpus."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oat_embed._encoder import Vectors
from oat_kernels import project

_RIDGE = 0.05


@dataclass(frozen=True, eq=False)
class Projection:
    """Principal components, scaled so that a coordinate's mean square on the corpus is 1.

    A vector of zeros stands for an empty text, and stays zeros.
    """

    centre: Vectors
    matrix: Vectors
    gain: float
    """The length of each column of the matrix as it was fitted."""

    def __post_init__(self) -> None:
        if self.matrix.ndim != 2 or self.centre.shape != self.matrix.shape[:1] or not self.gain > 0:
            raise ValueError("the projection's centre and matrix disagree")

    @classmethod
    def fit(cls, vectors: Vectors, size: int) -> Projection:
        centre, covariance = _moments(vectors)
        variances, directions = np.linalg.eigh(covariance)
        kept = min(size, len(variances))
        matrix = np.zeros((len(centre), size))
        matrix[:, :kept] = directions[:, ::-1][:, :kept]
        gain = float(max(variances[-kept:].sum() / size, 1e-6) ** -0.5)
        return cls(centre.astype(np.float32), (matrix * gain).astype(np.float32), gain)

    def __call__(self, vectors: Vectors) -> tuple[Vectors, Vectors]:
        """The projected vectors, and the squared length of what the projection leaves out of each."""
        if vectors.shape[1] != len(self.centre):
            raise ValueError(f"expected vectors of size {len(self.centre)}, not {vectors.shape[1]}")
        return project(vectors, self.centre, self.matrix, self.gain)

    def aligned(self, vectors: Vectors, variances: Vectors) -> Projection:
        """CORAL: a projection under which `vectors` have mean zero and these variances, with no correlation."""
        centre, covariance = _moments(vectors)
        own, directions = np.linalg.eigh(self.matrix.T @ covariance @ self.matrix)
        # The ridge keeps a direction that the batch hardly uses from being blown up.
        whiten = directions / np.sqrt(np.maximum(own, 0) + _RIDGE) @ directions.T
        matrix = self.matrix @ whiten * np.sqrt(variances + _RIDGE)
        return Projection(centre.astype(np.float32), np.ascontiguousarray(matrix, np.float32), self.gain)

    def whitened(self, centre: Vectors, whitening: Vectors, variances: Vectors) -> Projection:
        """The same, for vectors that are known only by their centre and by a map that whitens them."""
        matrix = whitening @ self.matrix * np.sqrt(variances + _RIDGE)
        return Projection(centre, np.ascontiguousarray(matrix, np.float32), self.gain)


def _moments(vectors: Vectors) -> tuple[np.ndarray, np.ndarray]:
    present = vectors[vectors.any(axis=1)]
    count = max(1, len(present))
    centre = present.sum(axis=0, dtype=np.float64) / count
    centred = present - centre.astype(np.float32)
    return centre, (centred.T @ centred).astype(np.float64) / count
