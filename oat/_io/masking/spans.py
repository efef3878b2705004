"""Stretches of a text, and covering them."""

from __future__ import annotations

MASK = "[masked]"
SEPARATOR = "\0"
"""Joins texts that are searched together. No secret reaches across it."""

Span = tuple[int, int]


def covered(text: str, spans: list[Span]) -> str:
    """Spans are found in the untouched text and merged, so one rule cannot hide a secret from another."""
    if not spans:
        return text
    parts, done = [], -1
    for start, end in sorted(spans):
        if start > done:
            parts += [text[max(done, 0) : start], MASK]
        done = max(done, end)
    return "".join(parts) + text[done:]
