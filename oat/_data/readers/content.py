"""The parts of a message: OpenAI, Anthropic, Gemini, LangChain and OpenTelemetry each name them their own way."""

from __future__ import annotations

from typing import Any, NamedTuple

import msgspec

from oat._data.readers.jsontext import unwrapped
from oat._data.readers.values import Json, first, items, mapping, objects, string, word

_TEXT = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_REASONING = {"thinking", "reasoning", "redacted_thinking"}
_CALLS = {"tool_use", "tool_call", "tool-call", "function_call", "invalid_tool_call"}
_CALLS |= {"server_tool_use", "server_tool_call", "mcp_tool_use"}
_RESULTS = ("tool_result", "tool-result", "tool_call_response")
_MEDIA = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "[image]"),
    **dict.fromkeys(("audio", "input_audio", "output_audio"), "[audio]"),
    **dict.fromkeys(("file", "input_file", "document", "blob", "uri", "video"), "[file]"),
}
# Cipher text that only the provider can read.
_OPAQUE = {"encrypted_content", "encrypted_index"}


class CallPart(NamedTuple):
    name: Any
    arguments: Any
    id: Any


class ResultPart(NamedTuple):
    text: str
    id: Any
    error: bool = False
    name: Any = None


class Content(NamedTuple):
    text: str
    reasoning: str
    calls: list[CallPart]
    results: list[ResultPart]


def text_of(value: Any) -> str:
    """The text of a string or of parts. Media leave a marker, and structured data is written as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    parts = value if isinstance(value, list) else [value]
    texts = [_part_text(part) for part in parts]
    if parts and all(text is None for text in texts):
        return _as_json(value)
    return _joined([_as_json(part) if text is None else text for text, part in zip(texts, parts, strict=True)], parts)


def result_text(value: Any) -> str:
    """As `text_of`, but a list with no object in it is a tool's data and not parts of a message."""
    return _as_json(value) if isinstance(value, list) and not objects(value) else text_of(value)


def split_content(value: Any) -> Content:
    """Sort the parts of a message into text, reasoning, calls and results."""
    if not isinstance(value, list):
        if not (isinstance(value, dict) and "type" in value):
            return Content(text_of(value), "", [], [])
        value = [value]
    texts, thoughts, calls, results = [], [], [], []
    for part in value:
        fields = mapping(part)
        kind = word(fields.get("type"))
        if kind in _REASONING or fields.get("thought") is True:
            thoughts.append(reasoning_of(fields))
        elif kind in _CALLS:
            calls.append(call_of(fields))
        elif kind.endswith(_RESULTS):
            results.append(_result_of(fields))
        elif call := first(fields, "function_call", "functionCall", "toolUse"):
            calls.append(call_of(mapping(call)))
        elif result := first(fields, "function_response", "functionResponse", "toolResult"):
            results.append(_result_of(mapping(result)))
        else:
            text = _part_text(part)
            texts.append(_as_json(part) if text is None else text)
    return Content(_joined(texts, value), "\n".join(filter(None, thoughts)), calls, results)


def reasoning_of(part: Json) -> str:
    if part.get("redacted") is True:
        return text_of(part.get("summary"))
    texts = (part.get(key) for key in ("thinking", "reasoning", "text", "content", "value", "summary"))
    return next((text_of(text) for text in texts if text), "")


def call_of(call: Json) -> CallPart:
    inner = call.get("function")
    if isinstance(inner, dict) and "id" in call and "arguments" in inner:
        return CallPart(inner.get("name"), inner["arguments"], call["id"])
    call_id = first(call, "call_id", "tool_call_id", "toolCallId", "toolUseId", "id")
    inner = call.get("function") or call.get("custom") or unwrapped(call.get("value"))
    fields = inner if isinstance(inner, dict) else call
    name = first(fields, "name", "function", "function_name", "tool_name", "toolName")
    return CallPart(name, first(fields, "arguments", "args", "input", "parameters"), call_id)


def failed(result: Json) -> bool:
    """A result's own error flag."""
    return bool(result.get("is_error") or result.get("error")) or result.get("status") in ("error", "failed")


def _result_of(part: Json) -> ResultPart:
    body = first(part, "content", "response", "result", "output", "value")
    error = failed(part) or word(mapping(body).get("type")).endswith("_error")
    call_id = first(part, "tool_use_id", "tool_call_id", "toolCallId", "toolUseId", "id")
    return ResultPart(result_text(body), call_id, error, first(part, "name", "toolName"))


def _part_text(part: Any) -> str | None:
    """None where this is data and not a part."""
    if not isinstance(part, dict):
        return part if isinstance(part, str) else "" if part is None else None
    kind = word(part.get("type"))
    if kind in _TEXT:
        return string(first(part, "text", "content", "value", "refusal"))
    filled = [key for key, value in part.items() if value is not None]
    if filled in (["inline_data"], ["inlineData"], ["file_data"], ["fileData"]):
        return "[file]"
    if not kind and isinstance(part.get("text"), str) and all(k == "text" or k.startswith("thought") for k in filled):
        return string(part["text"])
    if kind in _MEDIA and not {"name", "path", "size"} & part.keys():
        return _MEDIA[kind]
    return None


def _as_json(value: Any) -> str:
    """Spaced as Python writes it, so that data reads the same whether it was saved as an object or as text."""
    if isinstance(value, list):
        value = [
            {k: v for k, v in part.items() if k not in _OPAQUE} if isinstance(part, dict) else part for part in value
        ]
    return msgspec.json.format(string(value), indent=0)


def _joined(texts: list[str], parts: list[Any]) -> str:
    # A cited answer is cut into blocks in the middle of its sentences.
    cited = any(items(mapping(part).get("citations")) for part in parts)
    return ("" if cited else "\n").join(filter(None, texts))
