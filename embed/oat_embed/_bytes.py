"""Texts as one array of bytes, normalised as an uncased BERT tokenizer would."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from oat_kernels import BLANK, DIGIT, LETTER, MARK

CLASSES = np.full(256, LETTER, np.uint8)
CLASSES[[*range(33), 127]] = BLANK
CLASSES[list(string.punctuation.encode())] = MARK
CLASSES[list(string.digits.encode())] = DIGIT
FOLDED = np.frombuffer(bytes(range(256)).lower(), np.uint8).copy()

# Only with the first character apart does `re` skip quickly to a match.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")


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


def _fold(match: re.Match[str]) -> str:
    return "".join(map(_fold_character, match.group()))


def normalised(text: str) -> bytes:
    """Without accents, and with ideographs and punctuation set apart. The kernels fold ASCII themselves."""
    return (text if text.isascii() else _BEYOND_ASCII.sub(_fold, text)).encode()


def pack(parts: Sequence[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The parts end to end, and their bounds."""
    bounds = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
    return np.frombuffer(b"".join(parts), np.uint8), bounds
