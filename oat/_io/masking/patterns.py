"""The user's regular expressions. RE2 runs them in linear time, where Python's engine can take hours on a long word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from oat._errors import OatError
from oat._io.masking.spans import Span

# RE2's own classes are ASCII, so `\w+@\w+` would leave `zoë@müller` in the clear.
_CLASSES = {r"\w": r"\pL\pN_", r"\d": r"\p{Nd}", r"\s": r"\s\v\pZ"}
_ALONE = {
    **{short: f"[{members}]" for short, members in _CLASSES.items()},
    **{short.upper(): f"[^{members}]" for short, members in _CLASSES.items()},
    "$": "(?m:$)",
    "{,": "{0,",
}
_PARTS = re.compile(r"\\.|\{,|\$|\[\^?\]?(?:\\.|[^\]\\])*\]")
_ONLY_FOR_ASCII = re.compile(r"\\[bBWDS]")


class Pattern:
    def __init__(self, source: str) -> None:
        import re2

        try:
            self._python = re.compile(source)
        except (re.error, OverflowError, RecursionError) as error:
            raise OatError(
                f"the mask {source!r} is not a regular expression: {error}. Put a backslash before a literal bracket."
            ) from error
        widened, options = _PARTS.sub(_widened, source), re2.Options()
        options.log_errors = False
        self._takes_any_text = not _ONLY_FOR_ASCII.search(widened)
        try:
            self._linear: Any = re2.compile(widened, options)
        except (re2.error, UnicodeEncodeError):  # It has no lookaround and no back-references.
            self._linear = None

    def spans(self, text: str) -> Iterator[Span]:
        if self._linear and (text.isascii() or self._takes_any_text):
            data = text.encode(errors="replace")
            matches = self._linear.finditer(data if text.isascii() else data.decode())
        else:
            matches = self._python.finditer(text)
        return (match.span() for match in matches if match.end() > match.start())


def _widened(part: re.Match[str]) -> str:
    if part[0].startswith("["):
        return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), part[0])
    return _ALONE.get(part[0], part[0])
