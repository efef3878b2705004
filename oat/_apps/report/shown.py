"""Trace text as a page holds it: inert, and of a known size."""

from __future__ import annotations

import re

from oat._io.jsonout import to_json
from oat._io.text import clip, printable

_CUT_NOTE_LENGTH = 40
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")


def embedded(value: object) -> bytes:
    """JSON with no `<`, so that nothing in it can close the script element it sits in."""
    return to_json(value).replace(b"<", b"\\u003c")


def line(text: str, size: int) -> str:
    """One line that takes at most `size` bytes of the page, whatever its script."""
    if len(text) <= size and text.isascii() and text.isidentifier():  # Most are the names of tools and arguments.
        return text
    text = printable(" ".join(clip(text, 20 * size).split()))
    length = size
    while len(embedded(shown := clip(text, length))) > size + 4:
        length = length * 3 // 4
    return shown


def is_too_long(text: str, length: int) -> bool:
    """A cut must save more than the note about it takes."""
    return len(text) > length + _CUT_NOTE_LENGTH


def block(text: str, length: int) -> str:
    """Keep the lines, and say how much of the middle was left out."""
    if is_too_long(text, length):
        tail = length // 3
        text = f"{text[: length - tail]}\n[… {len(text) - length:,} characters left out …]\n{text[len(text) - tail :]}"
    return printable(_COLOUR.sub("", text).replace("\r\n", "\n")).strip("\n")
