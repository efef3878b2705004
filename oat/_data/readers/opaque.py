"""Removing signatures, cipher text and base64, which say nothing about a step and would drown out its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

BINARY = "[binary data]"
_CIPHER_KEYS = {"encrypted_content", "encrypted_index", "encrypted_stdout", "thought_signature", "thoughtSignature"}
# In a tool's data these may mean something else, so they are dropped only from parts of messages.
_BOOKKEEPING_KEYS = {"type", "id", "signature", "cache_control", "providerOptions", "providerMetadata"}
_SHORTEST_BASE64 = 200
_LONG_BASE64 = rf"[A-Za-z0-9+/]{{{_SHORTEST_BASE64},}}={{0,2}}"
_BASE64 = re.compile(_LONG_BASE64)
_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{32,}={0,2}|[A-Za-z0-9+/]{6,}={1,2}")
_EMBEDDED = re.compile(rf"""(;base64,|["'](?:data|bytes|blob|base64|b64_json)["']: ?["']){_LONG_BASE64}""")


def without_base64(text: str) -> str:
    """Text without the bodies of data URLs, and of images that were written into it as JSON."""
    if len(text) <= _SHORTEST_BASE64:
        return text
    # One character is found many times as fast as several, and most texts lack it.
    if (";" in text and ";base64," in text) or (text[0] in "[{" and "/" in text and "image/" in text):
        return _EMBEDDED.sub(rf"\1{BINARY}", text)
    return text


def without_opaque(value: Any) -> Any:
    """A copy of structured data without its cipher text and its long runs of base64."""
    if isinstance(value, dict):
        return {key: without_opaque(inner) for key, inner in value.items() if key not in _CIPHER_KEYS}
    if isinstance(value, list):
        return [without_opaque(inner) for inner in value]
    return BINARY if isinstance(value, str) and _BASE64.fullmatch(value) else value


def readable_values(value: Any) -> Iterator[str]:
    """The words and numbers in a part of unknown shape."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if key not in _CIPHER_KEYS and key not in _BOOKKEEPING_KEYS:
                yield from readable_values(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from readable_values(inner)
    elif value is not None and not _TOKEN.fullmatch(text := str(value)) and not text.startswith("data:"):
        yield text
