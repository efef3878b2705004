"""The model's reply in a provider's response, whole or streamed."""

from __future__ import annotations

from typing import Any

from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import is_message
from oat._data.readers.streams import events_in, is_event, streamed_reply
from oat._data.readers.values import Json, dig, first, mapping, objects

_DEEPEST_WRAPPING = 3


def reply_in(response: Any) -> list[Json]:
    """The messages or items that a response adds to its conversation. An error or an unknown shape adds none."""
    response = unwrapped(response)
    for _ in range(_DEEPEST_WRAPPING):
        if reply := streamed_reply(events_in(response)) or _whole_reply(response):
            return reply
        # An HTTP response, or a line of a batch's results.
        response = unwrapped(first(mapping(response), "body", "json", "data", "response"))
    return []


def enveloped_reply(response: Json) -> list[Json]:
    """The reply under the keys that only a provider's response has."""
    for choice in objects(response.get("choices"))[:1]:
        if isinstance(choice.get("message"), dict):
            return [_as_assistant(choice["message"])]
        if isinstance(choice.get("text"), str) and "finish_reason" in choice:
            return [{"role": "assistant", "content": choice["text"]}]
    for candidate in objects(response.get("candidates"))[:1]:
        if "parts" in mapping(candidate.get("content")):
            return [_as_assistant(candidate["content"])]
    bedrock = mapping(dig(response, "output", "message"))
    return [bedrock] if bedrock.get("role") == "assistant" else []


def _whole_reply(response: Any) -> list[Json]:
    if isinstance(response, list):
        return [entry for entry in objects(response) if is_message(entry)]
    if not isinstance(response, dict):
        return []
    if is_event(response):
        return streamed_reply([response])
    if reply := enveloped_reply(response):
        return reply
    for message in (response, response.get("message")):
        if is_message(message):
            return [mapping(message)]
    output = [item for item in objects(unwrapped(first(response, "output", "messages"))) if is_message(item)]
    if not output and first(response, "content", "tool_calls") is not None:
        return [_as_assistant(response)]
    return output


def _as_assistant(message: Json) -> Json:
    return {**message, "role": message.get("role") or "assistant"}
