"""Trace text in Markdown. It stands only in code spans, where nothing becomes a link or notifies a person."""

from __future__ import annotations

import re

from oat._io.text import one_line, printable

_LONGEST_LINE = 400
_QUOTED = re.compile(r"(`[^`]*`|“[^”]*”)")
_PLAIN = re.compile(r"(?:[A-Za-z0-9 ,;'=%()]|[.:](?= |$))*")


def code(text: str) -> str:
    return "`" + (printable(one_line(text, _LONGEST_LINE)).replace("`", "'") or " ") + "`"


def inert(sentence: str) -> str:
    """Names and quotations become code. So does the whole sentence, if any other part could be markup."""
    parts = _QUOTED.split(one_line(sentence, _LONGEST_LINE))
    words, quoted = parts[::2], parts[1::2]
    # Two code spans with nothing between them would read as the start of a longer one.
    if not all(map(_PLAIN.fullmatch, words)) or not all(words[1:-1]):
        return code(sentence)
    return words[0] + "".join(code(name[1:-1]) + rest for name, rest in zip(quoted, words[1:], strict=True))
