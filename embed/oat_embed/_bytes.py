"""Texts as one array of bytes, normalised as an uncased BERT tokenizer would."""

from __future__ import annotations

import codecs
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FOLD = "oat_embed.fold"


@lru_cache(maxsize=1 << 15)
def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "Z":
        return " "
    if category[0] == "C" or character == "\ufffd":
        return ""
    plain = "".join(part for part in unicodedata.normalize("NFD", character) if unicodedata.category(part) != "Mn")
    stands_alone = category[0] == "P" or unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPAT"))
    return f" {plain} " if stands_alone else plain.lower()


def _fold(error: Any) -> tuple[bytes, int]:
    return "".join(map(_fold_character, error.object[error.start : error.end])).encode(), error.end


# As the error handler of the ASCII codec, which gets to the other characters several times as fast as `re` does.
codecs.register_error(_FOLD, _fold)


def normalised(texts: Sequence[str]) -> tuple[bytes, NDArray[np.int64]]:
    """The texts end to end, and their bounds. Accents go, and ideographs and punctuation are set apart.

    The kernels fold ASCII themselves.
    """
    parts = [text.encode("ascii", _FOLD) for text in texts]
    return b"".join(parts), np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
