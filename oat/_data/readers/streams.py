"""Putting a streamed reply together again, from the events of OpenAI, Anthropic, Gemini, Bedrock or Ollama."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import Any

from oat._data.readers.jsontext import unwrapped
from oat._data.readers.values import Json, dig, first, mapping, objects, string

_ANTHROPIC_EVENTS = (
    *("message_start", "message_delta", "message_stop"),
    *("content_block_start", "content_block_delta", "content_block_stop"),
)
_BEDROCK_EVENTS = {"messageStart", "messageStop", "contentBlockStart", "contentBlockDelta", "contentBlockStop"}

Joiner = Callable[[list[Json]], list[Json]]


def is_event(record: Json) -> bool:
    """Whether a record is a piece of a stream. Gemini's and Ollama's last ones look like whole replies."""
    return _joiner(record) is not None


def events_in(response: Any) -> list[Json]:
    """The events of a stream that was saved as a list, under a key, or as the text of server-sent events."""
    if isinstance(response, dict):
        response = next((response[key] for key in ("stream", "chunks", "events") if response.get(key)), None)
    if isinstance(response, str):
        response = [line.removeprefix("data:") for line in response.split("\n") if line.startswith(("data:", "{"))]
    if not isinstance(response, list):
        return []
    events = objects([unwrapped(event) for event in response])
    return [mapping(unwrapped(event.get("data"))) or event if "event" in event else event for event in events]


def streamed_reply(events: list[Json]) -> list[Json]:
    """The messages or items that a stream adds up to. There are none if these are not a stream's events."""
    joiner = next(filter(None, map(_joiner, events)), None)
    if joiner:
        return joiner(events)
    if any("candidates" in event for event in events):
        return _join_gemini(events)
    return _join_ollama(events) if any("done" in event and "message" in event for event in events) else []


def _joiner(event: Json) -> Joiner | None:
    kind = event.get("type")
    if isinstance(kind, str):
        if kind.startswith("response."):
            return _join_responses
        if kind in _ANTHROPIC_EVENTS:
            return _join_anthropic
    if event.get("object") == "chat.completion.chunk" or any(c.get("delta") for c in objects(event.get("choices"))):
        return _join_chat
    for candidate in objects(event.get("candidates"))[:1]:
        if "parts" in mapping(candidate.get("content")) and not first(candidate, "finishReason", "finish_reason"):
            return _join_gemini
    if event.get("done") is False and dig(event, "message", "role") == "assistant":
        return _join_ollama
    return None if _BEDROCK_EVENTS.isdisjoint(event) else _join_bedrock


def _joined(fragments: list[Json], *keys: str) -> str:
    return "".join(string(first(fragment, *keys)) for fragment in fragments)


def _join_chat(chunks: list[Json]) -> list[Json]:
    choices = [choice for chunk in chunks for choice in objects(chunk.get("choices")) if not choice.get("index")]
    deltas = [mapping(choice.get("delta")) for choice in choices]
    calls: list[list[Json]] = []
    latest: dict[str, list[Json]] = {}
    for delta in deltas:
        single = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for fragment in objects(delta.get("tool_calls")) or single:
            piece = {**mapping(first(fragment, "function", "custom")), "id": fragment.get("id") or None}
            index = string(fragment.get("index"))
            by_id = f"{index} {string(piece['id'])}"
            call = latest.get(by_id) if piece["id"] else None
            call = call or latest.get(index)
            if call is None or _begins_another(piece, call):
                calls.append(call := [])
            call.append(piece)
            latest[index] = latest[by_id] = call
    made = [
        {
            "id": _first_of(call, "id"),
            "name": _first_of(call, "name"),
            "arguments": _joined(call, "arguments", "input"),
        }
        for call in calls
    ]
    text, reasoning = (
        _joined(deltas, "content", "refusal"),
        _joined(deltas, "reasoning_content", "reasoning"),
    )
    return [{"role": "assistant", "content": text, "reasoning_content": reasoning, "tool_calls": made}]


def _first_of(fragments: list[Json], key: str) -> Any:
    return next((fragment[key] for fragment in fragments if fragment.get(key)), None)


def _begins_another(piece: Json, call: list[Json]) -> bool:
    """Some servers give every call the index 0, and others give every piece of one call a new id."""
    if not piece.get("name") or not _first_of(call, "name"):
        return False
    known_id = _first_of(call, "id")
    if piece["id"] and known_id and piece["id"] != known_id:
        return True
    is_complete = isinstance(unwrapped(_joined(call, "arguments")), dict)
    return is_complete and (bool(piece.get("arguments")) or not piece["id"])


def _join_anthropic(events: list[Json]) -> list[Json]:
    starts: dict[str, Json] = {}
    deltas: dict[str, list[Json]] = {}
    for event in events:
        index = string(event.get("index"))
        if event.get("type") == "content_block_start":
            starts[index] = mapping(event.get("content_block"))
        elif event.get("type") == "content_block_delta":
            starts.setdefault(index, {"type": "text"})
            deltas.setdefault(index, []).append(mapping(event.get("delta")))
    blocks = []
    for index, start in starts.items():
        pieces = deltas.get(index, [])
        block = start | {key: text for key in ("text", "thinking") if (text := _joined([start, *pieces], key))}
        if given := _joined(pieces, "partial_json"):
            block["input"] = given
        if citations := [piece["citation"] for piece in pieces if piece.get("citation")]:
            block["citations"] = citations
        blocks.append(block)
    return [{"role": "assistant", "content": blocks}] if blocks else []


def _join_responses(events: list[Json]) -> list[Json]:
    """The last event repeats the whole output, unless the stream was cut or the server leaves it out."""
    for event in reversed(events):
        if output := objects(dig(event, "response", "output")):
            return output
    output_items: dict[str, Json] = {}
    deltas: dict[str, list[Json]] = {}
    for event in events:
        index, kind = string(event.get("output_index")), string(event.get("type"))
        if isinstance(event.get("item"), dict):
            output_items[index or string(event["item"].get("id")) or str(len(output_items))] = event["item"]
            deltas.pop(index, None)
        elif kind.endswith(("output_text.delta", "arguments.delta")):
            output_items.setdefault(index, {"type": "message", "role": "assistant"})
            deltas.setdefault(index, []).append(event)
    for index, pieces in deltas.items():
        item, text = output_items[index], _joined(pieces, "delta")
        filled = {"content": [{"type": "output_text", "text": text}]} if item.get("role") else {"arguments": text}
        output_items[index] = item | filled
    return list(output_items.values())


def _join_bedrock(events: list[Json]) -> list[Json]:
    blocks: list[list[Json]] = [[]]
    for event in events:
        body = mapping(first(event, "contentBlockStart", "contentBlockDelta"))
        if "contentBlockStart" in event or "contentBlockStop" in event:
            blocks.append([])
        blocks[-1].append(mapping(first(body, "start", "delta")))
    parts: list[Json] = []
    for pieces in blocks:
        if thought := _joined([mapping(piece.get("reasoningContent")) for piece in pieces], "text"):
            parts.append({"type": "reasoning", "text": thought})
        if text := _joined(pieces, "text"):
            parts.append({"text": text})
        if use := objects([piece.get("toolUse") for piece in pieces]):
            parts.append({"toolUse": use[0] | {"input": _joined(use, "input")}})
    return [{"role": "assistant", "content": parts}] if parts else []


def _join_gemini(chunks: list[Json]) -> list[Json]:
    candidates = [candidate for chunk in chunks for candidate in objects(chunk.get("candidates"))[:1]]
    pieces = [part for candidate in candidates for part in objects(dig(candidate, "content", "parts"))]
    parts: list[Json] = []
    for (is_text, is_thought), group in groupby(pieces, _gemini_part_kind):
        alike = list(group)
        parts += [{"text": _joined(alike, "text"), "thought": is_thought}] if is_text else alike
    return [{"role": "assistant", "parts": parts}] if parts else []


def _gemini_part_kind(part: Json) -> tuple[bool, bool]:
    return part.get("text") is not None, bool(part.get("thought"))


def _join_ollama(chunks: list[Json]) -> list[Json]:
    pieces = [mapping(chunk.get("message")) for chunk in chunks]
    calls = [call for piece in pieces for call in objects(piece.get("tool_calls"))]
    text, reasoning = _joined(pieces, "content"), _joined(pieces, "thinking")
    return [{"role": "assistant", "content": text, "reasoning_content": reasoning, "tool_calls": calls}]
