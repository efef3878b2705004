"""A call's arguments as a flat list of values that can be compared."""

from __future__ import annotations

from typing import Any
from zlib import crc32

_MOST_VALUES = 256
DEEPEST = 8


def flatten(arguments: dict[str, Any] | str) -> list[tuple[str, str]]:
    """Each value as (path, text). A path leaves out list positions, so the order of a list does not count."""
    if isinstance(arguments, str):
        return [("input", arguments)] if arguments else []
    values: list[tuple[str, str]] = []
    for name in sorted(arguments):
        if isinstance(value := arguments[name], str):
            values.append((name, value))
        else:
            _add(values, name, value, 0)
    return values[:_MOST_VALUES]


def _add(values: list[tuple[str, str]], path: str, value: Any, depth: int) -> None:
    if value is None or depth > DEEPEST or len(values) >= _MOST_VALUES:
        return
    if isinstance(value, str):
        values.append((path, value))
    elif isinstance(value, dict):
        for name in sorted(value):
            _add(values, f"{path}.{name}", value[name], depth + 1)
    elif isinstance(value, (list, tuple)):
        for item in value:
            _add(values, path, item, depth + 1)
    else:
        values.append((path, str(int(value) if isinstance(value, float) and value.is_integer() else value)))


def digest(text: str) -> int:
    return crc32(text.strip().lower().encode())


def is_prose(text: str) -> bool:
    """Free text, which two good runs would word differently."""
    return len(text) > 200 or text.count(" ") > 4
