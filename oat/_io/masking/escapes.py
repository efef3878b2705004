"""Markup whose signs are escaped, as in `&lt;password&gt;`, read as it was before."""

from __future__ import annotations

import html
import re
from bisect import bisect_left
from collections.abc import Iterator

from oat._io.masking.names import may_name_a_secret
from oat._io.masking.spans import SEPARATOR, Span

# HTML's entities, and the escapes that some JSON writers use for the same signs.
_ENTITY = r"&(?:lt|gt|quot|apos|amp|nbsp|LT|GT|QUOT|AMP|#[0-9]{1,7}+|#[xX][0-9a-fA-F]{1,6}+);"
_IN_JSON = r"u00(?P<code>2[267]|3[c-eC-E])"
_ESCAPE = re.compile(rf"{_ENTITY}|\\{{1,4}}+{_IN_JSON}")
# Each of these starts with a literal, which `re` finds many times faster than a choice.
_QUICK_SEARCHES = re.compile(_ENTITY), re.compile(rf"\\{_IN_JSON}")


class Unescaped:
    """A stretch of a text, with one level of escapes undone."""

    def __init__(self, whole: str, start: int, end: int) -> None:
        self._places: list[int] = []
        """Where each escape's character stands in `text`."""
        self._saved = [0]
        """By the number of escapes so far, how many characters undoing them has saved."""
        self._start = start
        self.text = _ESCAPE.sub(self._character, whole[start:end])

    def _character(self, escape: re.Match[str]) -> str:
        self._places.append(escape.start() - self._saved[-1])
        self._saved.append(self._saved[-1] + len(escape[0]) - 1)
        # An entity for a control character decodes to nothing.
        return chr(int(escape["code"], 16)) if escape["code"] else html.unescape(escape[0]) or " "

    def in_whole(self, span: Span) -> Span:
        start, end = (self._start + place + self._saved[bisect_left(self._places, place)] for place in span)
        return start, end


def unescaped_texts(whole: str) -> Iterator[Unescaped]:
    """Of texts that are joined by `SEPARATOR`, those that have an escape and may name a secret."""
    if not any(search.search(whole) for search in _QUICK_SEARCHES):
        return
    start = 0
    for text in whole.split(SEPARATOR):
        if any(search.search(text) for search in _QUICK_SEARCHES) and may_name_a_secret(text):
            yield Unescaped(whole, start, start + len(text))
        start += len(text) + len(SEPARATOR)
