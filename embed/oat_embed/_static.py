"""A table of one vector a token. It is fast, and blind to word order."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from oat_embed._bytes import CLASSES, FOLDED, normalised, pack
from oat_embed._encoder import Vectors
from oat_kernels import cut_pieces, index_pieces, pool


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

    @classmethod
    def from_vectors(cls, tokens: list[str], vectors: Vectors) -> StaticEncoder:
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        return cls("\n".join(tokens), np.rint(vectors / scales[:, None]).astype(np.int8), scales.astype(np.float32))

    @cached_property
    def _index(self) -> NDArray[np.int64]:
        return index_pieces(*pack(self.vocabulary.encode().split(b"\n")))

    def tokenize(self, texts: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The tokens of all texts end to end, and their bounds."""
        data, bounds = pack([normalised(text) for text in texts])
        return cut_pieces(data, bounds, CLASSES, FOLDED, self._index)

    def encode(self, texts: list[str]) -> Vectors:
        return pool(self.table, self.scales, *self.tokenize(texts))
