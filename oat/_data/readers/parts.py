"""The text of a message's parts, which every provider and framework names in its own way."""

from __future__ import annotations

from typing import Any

import msgspec

from oat._data.readers.notices import report_unknown
from oat._data.readers.opaque import readable_values, without_opaque
from oat._data.readers.values import Json, dig, first, items, mapping, objects, string, word

_TEXT_TYPES = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal", "text-plain"}
_MEDIA_TYPES = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot", "image_file"), "[image]"),
    **dict.fromkeys(("image-data", "image-url", "image-file-id"), "[image]"),
    **dict.fromkeys(("audio", "input_audio", "output_audio", "audio_url", "audio-url"), "[audio]"),
    **dict.fromkeys(("file", "input_file", "document", "blob", "uri", "video", "media", "binary"), "[file]"),
    **dict.fromkeys(("file-data", "file-url", "file-id", "container_upload", "uploaded-file"), "[file]"),
    **dict.fromkeys(("video_url", "video-url", "document_url", "document-url"), "[file]"),
}
# These steer the provider or a user interface, and are not something that anybody said.
_SILENT_TYPES = {
    *("step-start", "source", "source-url", "source-document", "tool-approval-request", "tool-approval-response"),
    *("cache-point", "cache_point", "compaction", "fallback", "mcp_tool_listing", "tool_addition", "tool_removal"),
}
# Gemini and Bedrock give a part no type, and name it by the key that holds it.
_MEDIA_KEYS = {
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData", "document", "video"), "[file]"),
    "image": "[image]",
    "audio": "[audio]",
}
_SILENT_KEY_ENDINGS = ("_metadata", "Metadata", "_resolution", "Resolution", "_signature", "Signature", "cachePoint")
_FILE_LISTING_KEYS = {"name", "path", "size"}
_PAYLOAD_KEYS = {"data", "source", "mimeType", "mime_type", "mediaType", "media_type"}


def text_of(value: Any) -> str:
    """The text of a string or of parts. Media leave a marker, and structured data is written as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    parts = value if isinstance(value, list) else [value]
    texts = [part_text(part) for part in parts]
    if parts and all(text is None for text in texts):
        return as_json(value)
    return joined([_other_text(part) if text is None else text for text, part in zip(texts, parts, strict=True)], parts)


def result_text(value: Any) -> str:
    """As `text_of`, but a list with no object in it is a tool's data and not parts of a message."""
    return as_json(value) if isinstance(value, list) and not objects(value) else text_of(value)


def instructions_in(request: Json) -> str:
    """The system prompt that a request holds apart from its messages."""
    keys = ("system", "instructions", "system_instruction", "systemInstruction")
    given = first(request, *keys) or first(mapping(request.get("config")), *keys)
    return text_of(dig(given, "parts") or given)


def gemini_parts(content: Any) -> list[Any]:
    """Gemini's parts have no type, so one with text and a new field beside it would be taken for data."""
    parts = content if isinstance(content, list) else [content]
    return [
        {**part, "type": "text"} if mapping(part).get("text") else part
        for part in parts
        if not isinstance(part, dict) or any(part.values())
    ]


def message_part_text(part: Any) -> str:
    """The text of one item of a message's content, where an object with a type cannot be a tool's data."""
    text = part_text(part)
    if text is not None:
        return text
    fields = mapping(part)
    kind = word(fields.get("type"))
    # Inspect keeps a provider's own state in "data" parts, and Vercel's SDK that of the page in "data-" parts.
    if kind == "data" or kind.startswith("data-"):
        return ""
    if kind in _MEDIA_TYPES:
        return _MEDIA_TYPES[kind]
    keys = _content_keys(fields)
    if not kind and len(keys) == 1 and isinstance(fields[keys[0]], dict):
        return _unknown_part_text(keys[0], fields)
    return _other_text(part)


def part_text(part: Any) -> str | None:
    """The text of one part, or None where it is data or of a type that oat does not know."""
    if not isinstance(part, dict):
        return part if isinstance(part, str) else "" if part is None else None
    kind = word(part.get("type"))
    if kind in _TEXT_TYPES:
        return string(first(part, "text", "content", "value", "refusal"))
    if not kind:
        return _untyped_part_text(part)
    if kind in _MEDIA_TYPES:
        is_listing = _FILE_LISTING_KEYS & part.keys() and not _PAYLOAD_KEYS & part.keys()
        return None if is_listing else _MEDIA_TYPES[kind]
    if kind == "resource" and isinstance(part.get("resource"), dict):
        return string(part["resource"].get("text")) or "[file]"
    if kind in ("search_result", "content") and isinstance(part.get("content"), list | dict):
        return "\n".join(filter(None, (string(part.get("title")), text_of(part["content"]))))
    if kind in ("logs", "json") and kind in part:
        return result_text(part[kind])
    return "" if kind in _SILENT_TYPES else None


def as_json(value: Any) -> str:
    """Spaced as Python writes it, so that data reads the same whether it was saved as an object or as text."""
    return msgspec.json.format(string(without_opaque(value)), indent=0)


def joined(texts: list[str], parts: list[Any]) -> str:
    if len(texts) < 2:
        return "".join(texts)
    # A cited answer is cut into blocks in the middle of its sentences.
    cited = any(items(part.get("citations")) or "citationsContent" in part for part in objects(parts))
    return ("" if cited else "\n").join(filter(None, texts))


def _content_keys(part: Json) -> list[str]:
    return [
        key
        for key, value in part.items()
        if value is not None and key != "thought" and not key.endswith(_SILENT_KEY_ENDINGS)
    ]


def _untyped_part_text(part: Json) -> str | None:
    keys = _content_keys(part)
    if len(keys) != 1:
        return "" if not keys and any(part.values()) else None
    key, inner = keys[0], part[keys[0]]
    if key == "text":
        return inner if isinstance(inner, str) else None
    if not isinstance(inner, dict | list):
        return None
    if key == "json":
        return as_json(inner)
    if key == "guardContent":
        return string(dig(inner, "text", "text")) or "[image]"
    if key == "citationsContent":
        return text_of(dig(inner, "content"))
    is_media = key in _MEDIA_KEYS and (key.endswith(("_data", "Data")) or "source" in inner)
    return _MEDIA_KEYS[key] if is_media else None


def _other_text(part: Any) -> str:
    kind = word(mapping(part).get("type"))
    return _unknown_part_text(kind, part) if kind else as_json(part)


def _unknown_part_text(kind: str, part: Json) -> str:
    report_unknown("a part of a message", kind, "only its plain words are read")
    return " ".join(readable_values(part))
