"""Making untrusted trace text fit to show."""

from __future__ import annotations

import re

# C0 and C1 controls other than tab and newline, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would act on."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


def clip(text: str, limit: int) -> str:
    """Keep the head and the tail of a long text."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: max(0, limit - tail - 3)]} … {text[len(text) - tail :]}"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def only(number: int) -> str:
    return f"only {number:,}" if number else "none"


def counted(number: int, noun: str) -> str:
    """`1 run`, `2 runs`, `3 successes`."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"
