"""Finding any of some phrases in a text.

Cues are written for Python's `re`, which reads about 30 MB a second of such a choice. RE2 reads 500, and rules out
most texts first.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cached_property

_NEVER = "(?!)"
_ESCAPE_OR_CLASS = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]"
_WITHIN_GROUP = rf"{_ESCAPE_OR_CLASS}|[^()]"
_LOOKAROUND = rf"({_ESCAPE_OR_CLASS})|\(\?<?[=!](?:{_WITHIN_GROUP}|\((?:{_WITHIN_GROUP})*+\))*+\)"
# The two engines differ on these characters in a text, and on these marks in an expression.
_READ_DIFFERENTLY = rb"[\v\x1c-\x1f\x80-\xff]"
_MEANT_DIFFERENTLY = r"\{,|\[:\^?[a-z]+:\]|[^\x00-\x7f]"


class Phrases:
    """Regular expressions that match whole words, whatever their case. They are compiled when first used.

    The text is put in lower case, since `re` tries a long choice several times as fast where it need not ignore case.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        plain = (own if own.isascii() and own.islower() else f"(?i:{own})" for own in patterns)
        self.expression = rf"\b{any_of(plain)}\b"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.expression)

    @cached_property
    def _may_match(self) -> Callable[[str], bool]:
        return quick_test([self.expression])

    def search(self, text: str) -> re.Match[str] | None:
        """The places of the match are those in `text`."""
        lowered = _lowered(text)
        return self._pattern.search(lowered) if self._may_match(lowered) else None

    def removed_from(self, text: str) -> str:
        """In lower case."""
        lowered = _lowered(text)
        return self._pattern.sub(" ", lowered) if self._may_match(lowered) else lowered


def quick_test(expressions: Iterable[str]) -> Callable[[str], bool]:
    """A test that every text passes in which `re` would find one of the expressions, and that few others pass.

    RE2 has no lookaround, so that is left out. Where it cannot follow an expression even so, every text passes.
    """
    import re2

    options = re2.Options()
    options.encoding, options.log_errors = re2.Options.Encoding.LATIN1, False
    sought = re2.Set.SearchSet(options)
    loose = any_of(re.sub(_LOOKAROUND, lambda part: part[1] or "(?:)", own) for own in expressions)
    if re.search(_MEANT_DIFFERENTLY, loose):
        return lambda _: True
    try:
        # In RE2, only with this flag does `$` match before a last line break.
        sought.Add(b"(?m)%b|%b" % (loose.encode(), _READ_DIFFERENTLY))
        sought.Compile()
    except re2.error:
        return lambda _: True
    return lambda text: sought.Match(text.encode(errors="surrogatepass")) is not None


def any_of(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns) or _NEVER})"


def _lowered(text: str) -> str:
    """Of the same length. `re` takes the dotted and dotless i and the long s for ASCII's, where `lower` does not."""
    return (
        text if text.isascii() else text.replace("\u0130", "i").replace("\u0131", "i").replace("\u017f", "s")
    ).lower()
