"""Texts as hashed words, for asking what was said before."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oat_embed._bytes import CLASSES, FOLDED, normalised, pack
from oat_kernels import count_segments, hash_words


class Words:
    """The words of many texts, end to end. Case, accents and the spelling of numbers do not count."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._data, self._starts = pack([normalised(text) for text in texts])
        # A value is a word with a digit in it: an id, an amount, a date.
        self.hashes, self.is_value, self._spans, self.bounds = hash_words(self._data, self._starts, CLASSES, FOLDED)
        self.lengths = self.bounds[1:] - self.bounds[:-1]

    def count(self, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many chosen words each text has."""
        return count_segments(chosen, self.bounds)

    def of(self, text: int) -> slice:
        return slice(self.bounds[text], self.bounds[text + 1])

    def spell(self, word: int, lead: int = 0) -> str:
        """The word as it was written, after `lead` bytes of what came before it."""
        start, end = self._spans[word].tolist()
        return (
            self._data[max(self._starts[np.searchsorted(self._starts, start, "right") - 1], start - lead) : end]
            .tobytes()
            .decode(errors="replace")
        )
