"""What a value or a result looks like, whatever it says."""

from __future__ import annotations

import re
import string
from functools import lru_cache

from oat._features.kinds import key_of

_NOTHING = re.compile(r"\W{0,8}(?:none|null)?\W{0,8}", re.IGNORECASE)
_LONGEST_NOTHING = 20
_CHARACTER_CLASSES = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 26 + "9" * 10)
_SHAPE_READ, _SHAPE_KEPT = 40, 10


def is_empty(result: str) -> bool:
    return len(result) <= _LONGEST_NOTHING and _NOTHING.fullmatch(result) is not None


def shape_of(text: str) -> int:
    """`W-1042` and `X-77` have one shape, and `w1042` another."""
    return _collapsed(text[:_SHAPE_READ].translate(_CHARACTER_CLASSES))


@lru_cache(maxsize=1 << 12)
def _collapsed(classes: str) -> int:
    return key_of(re.sub(r"(.)\1+", r"\1", re.sub(r"[^\x00-\x7f]", "a", classes))[:_SHAPE_KEPT])
