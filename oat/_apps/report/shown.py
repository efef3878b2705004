"""Trace text as a page holds it: inert, and of a known size."""

from __future__ import annotations

import re

import msgspec

from oat._data.runs import Step
from oat._features.kinds import kind_of_call
from oat._io.text import clip, printable

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")


def embedded(value: object) -> bytes:
    """JSON with no `<`, so that nothing in it can close the script element it sits in."""
    return msgspec.json.encode(value).replace(b"<", b"\\u003c")


def line(text: str, size: int) -> str:
    """One line that takes at most `size` bytes of the page, whatever its script."""
    text = printable(" ".join(clip(text, 20 * size).split()))
    length = size
    while len(embedded(shown := clip(text, length))) > size + 4:
        length = length * 3 // 4
    return shown


def block(text: str, length: int) -> str:
    """Keep the lines, and say how much of the middle was left out."""
    if len(text) > length + 40:
        tail = length // 3
        text = f"{text[: length - tail]}\n[… {len(text) - length:,} characters left out …]\n{text[len(text) - tail :]}"
    return printable(_COLOUR.sub("", text).replace("\r\n", "\n")).strip("\n")


def tools_of(step: Step) -> list[str]:
    """The step's tools by the names that reasons give them. Empty for a message."""
    return list(dict.fromkeys(line(kind_of_call(call, {}).name, 80) for call in step.calls))
