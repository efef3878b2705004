"""Reading values from JSON of unknown shape. A value of the wrong type reads as an empty one."""

from __future__ import annotations

import gc
import re
from typing import Any

import msgspec

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def first(record: Json, *keys: str) -> Any:
    """The first of these fields that holds something. Dumps write null or "" for unused ones."""
    for key in keys:
        value = record.get(key)
        if value is not None and value != "":
            return value
    return None


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def present(record: Json, *keys: str) -> Json:
    """Those of these fields that are not null."""
    return {key: record[key] for key in keys if record.get(key) is not None}


def string(value: object) -> str:
    """Text as it is, nothing for null, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def identifier(value: object) -> str | None:
    """An id as text. Data frames turn a column of whole numbers with a gap into floats."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return string(value) or None


def word(value: object) -> str:
    """A role or a type, in the one spelling that readers compare."""
    return value.strip().lower() if isinstance(value, str) else ""


def encodable(text: str) -> str:
    """Replace lone surrogates, which a log cut in the middle of an emoji leaves behind."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def deeper_than(depth: int, values: list[Any]) -> bool:
    """Whether any of these JSON values nests more than `depth` containers."""
    for _ in range(depth):
        # This lists what all the dicts and lists hold, several times as fast as a loop.
        if not (values := gc.get_referents(*values)):
            return False
    return any(isinstance(value, dict | list) for value in values)
