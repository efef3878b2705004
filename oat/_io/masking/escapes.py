"""Markup whose signs are escaped, as in `&lt;password&gt;`, read as it was before."""

from __future__ import annotations

import html
import re
from bisect import bisect_right
from functools import cached_property, lru_cache
from itertools import accumulate

from oat._io.masking.spans import Span

# HTML's entities, and the escapes that some JSON writers use for the same signs.
_ENTITY = r"&(?:lt|gt|quot|apos|amp|nbsp|LT|GT|QUOT|AMP|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"
_IN_JSON = r"\\\\{0,3}u00(?:2[267]|3[c-eC-E])"
ESCAPE = f"{_ENTITY}|{_IN_JSON}".encode()
_EITHER = re.compile(f"({_ENTITY}|{_IN_JSON})")
_JSON_ONLY = re.compile(f"({_IN_JSON})")  # It starts with a literal, which `re` finds many times faster than a choice.


class Unescaped:
    """A text with one level of escapes undone."""

    def __init__(self, whole: str) -> None:
        self._parts = (_EITHER if "&" in whole else _JSON_ONLY).split(whole)
        """Plain text and escapes, in turn."""
        undone = self._parts.copy()
        undone[1::2] = map(_character, undone[1::2])
        self.text = "".join(undone)

    @cached_property
    def _shifts(self) -> tuple[list[int], list[int]]:
        """Where each escape's character ends in `text`, and how many characters the first 0, 1, 2... have saved."""
        ends = accumulate(len(plain) + 1 for plain in self._parts[:-1:2])
        return list(ends), list(accumulate((len(escape) - 1 for escape in self._parts[1::2]), initial=0))

    def in_whole(self, span: Span) -> Span:
        ends, saved = self._shifts
        start, end = (place + saved[bisect_right(ends, place)] for place in span)
        return start, end


@lru_cache(maxsize=256)
def _character(escape: str) -> str:
    # An entity for a control character decodes to nothing.
    return html.unescape(escape) or " " if escape[0] == "&" else chr(int(escape[-2:], 16))
