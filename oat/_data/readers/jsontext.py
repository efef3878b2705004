"""JSON as people and their tools write it. msgspec goes first, and Python's lenient decoder takes what it refuses.

jiter and ijson cannot be the second: both refuse a raw tab in a string, jiter half an emoji, and ijson NaN.
"""

from __future__ import annotations

import ast
import json
import math
import warnings
from collections.abc import Mapping
from typing import Any

import msgspec

from oat._data.readers.values import Json, encodable, string
from oat._errors import OatError

_decode = msgspec.json.Decoder().decode
_decode_object = msgspec.json.Decoder(Json).decode
_encode = msgspec.json.Encoder(enc_hook=lambda value: _builtin(value)).encode
# Python's parser needs some hundred bytes for each character.
_LONGEST_REPR = 200_000
TOO_DEEP = "it is nested too deeply to be read. Flatten or remove the nested value."


class BrokenJsonError(OatError):
    def __init__(self, cause: str, line: int = 1, column: int = 1) -> None:
        super().__init__(f"not valid JSON ({cause} at column {column}). Fix it, or remove it if it was cut off.")
        self.line = line


def loads(data: bytes | str) -> Any:
    """Decode JSON, allowing NaN, lone surrogates, raw control characters and a Windows code page."""
    try:
        try:
            return _decode(data)
        except ValueError:
            text = data if isinstance(data, str) else decode_text(data)
            return _repaired(json.loads(text.lstrip("\ufeff"), strict=False))
    except json.JSONDecodeError as error:
        raise BrokenJsonError(error.msg.lower().removesuffix(" at"), error.lineno, error.colno) from None
    except ValueError:
        raise BrokenJsonError("a number with thousands of digits") from None
    except RecursionError:
        raise OatError(TOO_DEEP) from None


def decode_text(data: bytes) -> str:
    """UTF-8, or else Windows-1252.

    charset-normalizer gives up on UTF-8 with one character cut short, and takes a curly apostrophe for Japanese.
    """
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        pass
    text = data.decode("utf-8", "replace")
    # Any whole multi-byte character shows UTF-8 with some damage, since a code page next to never makes one.
    return data.decode("cp1252", "replace") if text.replace("\ufffd", "").isascii() else text


def unwrapped(value: Any) -> Any:
    """The object or array inside a payload that was encoded once or more. Anything else is left as it is."""
    if not isinstance(value, str):
        return value
    inner = value
    while isinstance(inner, str) and inner.lstrip()[:1] in ("{", "[", '"'):
        try:
            inner = loads(inner)
        except OatError:
            return value
    return inner if isinstance(inner, dict | list) else value


def unquoted(value: Any) -> Any:
    """Text without the quotes that each round of JSON encoding put around it."""
    while isinstance(value, str) and len(value) > 1 and value[0] == '"' == value[-1]:
        try:
            value = loads(value)
        except OatError:
            break
    return value


def arguments(value: Any) -> Json | str:
    """A call's arguments as an object, or as raw text: a malformed call may be the faulty step."""
    if isinstance(value, dict):
        return value
    if value is None or value == "":
        return {}
    try:
        return _decode_object(value)
    except (TypeError, ValueError, RecursionError):
        pass
    value = unwrapped(value)
    if isinstance(value, str) and value.startswith("{'"):
        literal = python_literal(value)
        value = literal if isinstance(literal, dict) else value
    return value if isinstance(value, dict) else string(value)


def python_literal(text: str) -> Any:
    """The dict or list that Python printed as this text, or else the text."""
    if len(text) >= _LONGEST_REPR:
        return text
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
        return _repaired(value) if isinstance(value, dict | list) else text
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError, OverflowError):
        return text


def plain(value: object) -> Any:
    """A copy of an in-memory value that holds only what JSON can, as if it had been saved and read back."""
    if type(value) is dict:
        # Most messages hold nothing but ASCII text, which needs neither a copy nor a repair.
        for key, inner in value.items():
            if not (type(key) is type(inner) is str and key.isascii() and inner.isascii()):
                break
        else:
            return value.copy()
    try:
        try:
            return _decode(_encode(value))
        except (TypeError, ValueError):
            return _repaired(value)
    except RecursionError:
        raise OatError(TOO_DEEP) from None


def _builtin(value: Any) -> Any:
    """One level of an SDK object, an array or a data frame's cell, in built-in types."""
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if hasattr(value, "__dict__") and not callable(value):
        return {name: field for name, field in vars(value).items() if not name.startswith("_")}
    return str(value)


def _repaired(value: Any) -> Any:
    if type(value) is str:
        return encodable(value)
    if isinstance(value, dict):
        return {encodable(str(key)): _repaired(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_repaired(inner) for inner in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, int):
        # Python refuses to write out an integer of more than 4,300 digits.
        return value if value.bit_length() < 14_000 else None
    return None if value is None else _repaired(_builtin(value))
