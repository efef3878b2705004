"""JSON that a limit on the length of attributes cut off."""

from __future__ import annotations

import re
from typing import Any

from oat._data.readers.jsontext import unwrapped

_PAYLOAD_START = re.compile(r'\s*\[*\s*\{\s*"')
# A string, which may lack its closing quote, or a mark of structure.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+("?)|[\[\]{},]', re.DOTALL)
# Half of a label is a wrong label, while half of a text is still worth reading.
_LABEL_KEYS = ("type", "id", "role", "name", "toolName", "toolCallId")
_BEFORE_LABEL = re.compile(rf'"(?:{"|".join(_LABEL_KEYS)})":\s*$')
_LONGEST_KEY = 20
_CLOSERS = {"[": "]", "{": "}"}


def repaired(payload: Any) -> tuple[Any, bool]:
    """As much as can be decoded of a payload, and whether it was cut off. Anything else is left as it is."""
    if not isinstance(payload, str) or not _PAYLOAD_START.match(payload):
        return payload, False
    if (whole := unwrapped(payload)) is not payload:
        return whole, False
    closers: list[str] = []
    end, quote, last_mark = 0, "", 0
    for token in _TOKEN.finditer(payload):
        mark, end = token[0][0], token.end()
        if mark == '"' and not token[1]:
            is_label = _BEFORE_LABEL.search(payload, max(token.start() - _LONGEST_KEY, 0), token.start())
            end, quote = (last_mark, "") if is_label else (end, '"')
            break
        if mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
        elif mark in "]}" and closers:
            closers.pop()
        if mark != '"':
            last_mark = token.start() if mark == "," else end
    closing = "".join(reversed(closers))
    # The last string is kept if it is a value; a key has nothing to go with it.
    for text in (payload[:end] + quote, payload[:last_mark]) if closers else ():
        if isinstance(value := unwrapped(text + closing), dict | list):
            _drop_empty_end(value)
            return value, True
    return payload, False


def _drop_empty_end(value: Any) -> None:
    """Remove the last part or message if the cut left nothing of it but its type, id or role."""
    if isinstance(value, dict) and value:
        _drop_empty_end(value[next(reversed(value))])
    elif isinstance(value, list) and value:
        _drop_empty_end(value[-1])
        last = value[-1]
        if isinstance(last, dict) and not any(last[key] for key in last.keys() - {"type", "id", "role", "toolCallId"}):
            value.pop()
