"""Hiding likely secrets in text. Every search here takes time in proportion to the text's length.

A secret is known by its shape (`shapes`, `cards`), by the name that it is given (`names`, `assignments`, `tables`), by
its place in a request or a command (`places`), by the user's pattern (`patterns`), or by having been seen before
(`echoes`). One with none of these, such as a bare password, is not found. Escaped markup is searched both as it is and
as it was (`escapes`). `searches` runs them all.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Self

from oat._io.masking.echoes import KnownSecrets
from oat._io.masking.names import holds_secret
from oat._io.masking.patterns import Pattern
from oat._io.masking.spans import MASK, Span, covered

__all__ = ["MASK", "KnownSecrets", "TextMasker", "holds_secret"]

_MOST_PASSES = 4


class TextMasker:
    """Replaces likely secrets, and whatever the regular expressions in `patterns` match, with `[masked]`.

    `patterns` may be one string, as users give it. The attribute is always a list.
    """

    def __init__(self, patterns: Iterable[str] = (), *, defaults: bool = True) -> None:
        self.defaults = defaults
        self.patterns = [patterns] if isinstance(patterns, str) else list(dict.fromkeys(patterns))
        self._patterns = list(map(Pattern, self.patterns))

    def plus(self, patterns: Sequence[str]) -> Self:
        """A masker that also hides these, such as the ones that a model was fitted with."""
        return type(self)([*patterns, *self.patterns], defaults=self.defaults) if patterns else self

    def text(self, text: str) -> str:
        """Mask a text that stands alone. A secret that it repeats is masked each time."""
        secrets = self.secrets_in(text)
        return self.without(text, KnownSecrets(secrets)) if secrets else text

    def without(self, text: str, known: KnownSecrets, name: str = "") -> str:
        """Also mask the secrets that were found elsewhere. `name` is that of the field which holds the text."""
        # A mask can bring a name and a value together, so go on until a second masking would change nothing.
        for _ in range(_MOST_PASSES):
            before, text = text, covered(text, [*self._spans(text, name), *known.echoes(text)])
            if text == before:
                break
        return text

    def excerpt(self, text: str, start: int, end: int, known: KnownSecrets) -> str:
        """`text[start:end]`, as it reads within the masked whole."""
        spans = [*self._spans(text), *known.echoes(text)]
        inside = [(max(left - start, 0), right - start) for left, right in spans if left < end and right > start]
        return covered(text[start:end], inside)

    def quotation(self, text: str, known: KnownSecrets) -> str:
        """A quotation may be cut, or parted from the name that marked it, so any piece of a known secret counts."""
        return covered(text, [*self._spans(text), *known.pieces(text)])

    def secrets_in(self, text: str, name: str = "") -> list[str]:
        return [text[start:end] for start, end in self._spans(text, name)]

    def _spans(self, text: str, name: str = "") -> list[Span]:
        if not text:
            return []
        spans = self._likely_secrets(text, name) if self.defaults else []
        for pattern in self._patterns:
            spans += pattern.spans(text)
        return spans

    @cached_property
    def _likely_secrets(self) -> Callable[[str, str], list[Span]]:
        from oat._io.masking.searches import likely_secrets  # Many commands never search, and compiling takes 20 ms.

        return likely_secrets

    @cached_property
    def _has_clue(self) -> Callable[[bytes], bool]:
        from oat._io.masking.searches import has_clue

        return has_clue
