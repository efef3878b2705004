"""A table of one vector a token. It is fast, and blind to word order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from oat_embed._bytes import normalised
from oat_embed._encoder import Vectors
from oat_kernels import index_pieces, pool_pieces


@dataclass(frozen=True, eq=False)
class StaticEncoder:
    vocabulary: str
    """The entries of an uncased WordPiece vocabulary, one a line."""
    table: NDArray[np.int8]
    scales: Vectors
    """A token's vector is its row of the table times its scale."""

    def __post_init__(self) -> None:
        entries = self.vocabulary.count("\n") + 1
        if self.table.ndim != 2 or len(self.table) != entries or self.scales.shape != (entries,):
            raise ValueError(f"expected one row and one scale for each of {entries} tokens")
        if not np.isfinite(self.scales).all():
            raise ValueError("a token's scale is not a finite number")

    @classmethod
    def from_vectors(cls, tokens: list[str], vectors: Vectors) -> StaticEncoder:
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        return cls("\n".join(tokens), np.rint(vectors / scales[:, None]).astype(np.int8), scales.astype(np.float32))

    @cached_property
    def _index(self) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        return index_pieces(f"{self.vocabulary}\n".encode(), len(self.table))

    def encode(self, texts: list[str]) -> Vectors:
        """A vector of length 1 for each text, or zeros where the vocabulary can spell none of its words."""
        data, bounds = normalised(texts)
        return pool_pieces(data, bounds, *self._index, self.table, self.scales)
