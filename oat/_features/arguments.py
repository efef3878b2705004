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


def pairing_of(value: Any, depth: int = 0) -> int:
    """A digest of which values go together: the fields of each record in a list, and the items of lists that are as
    long as each other. The order of such rows does not count, nor does free text."""
    if isinstance(value, str):
        return 0 if is_prose(value) else digest(value)
    if isinstance(value, list) and depth <= DEEPEST:
        return sum(pairing_of(item, depth + 1) for item in value[:_MOST_VALUES])
    if not isinstance(value, dict) or depth > DEEPEST:
        return sum(pairing_of(text) for _, text in flatten({"": value}))
    fields, by_length = [], dict[int, list[list[int]]]()
    for name in sorted(value):
        if isinstance(items := value[name], list) and len(items) > 1:
            column = [pairing_of(item, depth + 1) for item in items[:_MOST_VALUES]]
            by_length.setdefault(len(items), []).append(column)
            fields.append((name, sum(column)))
        elif items is not None:
            fields.append((name, pairing_of(items, depth + 1)))
    rows = (
        sorted(list(row) for columns in by_length.values() for row in zip(*columns, strict=True)) if by_length else []
    )
    return digest(str([fields, rows]))


def is_prose(text: str) -> bool:
    """Free text, which two good runs would word differently."""
    return len(text) > 200 or text.count(" ") > 4
