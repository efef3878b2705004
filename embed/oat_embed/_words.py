"""Texts as hashed words, so that the words of two texts can be compared quickly."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oat_embed._bytes import normalised
from oat_kernels import hash_words

_NO_SPANS = np.zeros((0, 2), np.int64)


class Words:
    """The words of many texts, end to end. Case, accents and the spelling of numbers do not count."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._data, self._starts = normalised(texts)
        # A value is a word with a digit in it: an id, an amount, a date.
        self.hashes, self.is_value, self.bounds = hash_words(self._data, self._starts, _NO_SPANS)

    def spellings(self) -> list[str]:
        """Each word as it was written."""
        spans = np.zeros((len(self.hashes), 2), np.int64)
        hash_words(self._data, self._starts, spans)
        return [self._data[start:end].decode(errors="replace") for start, end in spans.tolist()]
