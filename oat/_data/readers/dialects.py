"""Messages of frameworks that pack several turns or roles into one: Vercel's UI messages and pydantic-ai's."""

from __future__ import annotations

from typing import Any

from oat._data.readers.notices import report_unknown
from oat._data.readers.parts import result_text, text_of
from oat._data.readers.values import Json, first, items, mapping, objects, string, word

_PYDANTIC_BOOKKEEPING = ("-delta", "-digest", "-baseline", "compaction", "capability")


def is_pydantic_message(message: Json) -> bool:
    return message.get("kind") in ("request", "response") and isinstance(message.get("parts"), list)


def is_ui_message(message: Json) -> bool:
    """Whether this is a turn of the agent as the user interface of Vercel's AI SDK keeps it."""
    if message.get("role") != "assistant":
        return False
    for part in objects(message.get("parts")):
        if part.get("type") == "step-start" or (("state" in part or "toolInvocation" in part) and _ui_tool(part)):
            return True
    return bool(message.get("toolInvocations"))


def unpacked(message: Json) -> list[Json] | None:
    """The plain messages that this one stands for, or None where it is plain already."""
    if is_pydantic_message(message):
        return _from_pydantic(message)
    return _from_ui(message) if is_ui_message(message) else None


def _ui_tool(part: Json) -> Json:
    """The call in a part that also holds its state, or nothing."""
    tool = mapping(part.get("toolInvocation")) or part
    return tool if "state" in tool and "toolCallId" in tool else {}


def _from_ui(message: Json) -> list[Json]:
    """One message holds all the agent's turns up to the next that a person writes."""
    parts = objects(message.get("parts")) or [
        *objects(message.get("toolInvocations")),
        {"type": "step-start"},
        *([{"type": "text", "text": message["content"]}] if message.get("content") else []),
    ]
    has_markers = any(part.get("type") == "step-start" for part in parts)
    turns: list[list[Json]] = [[]]
    follows_call = False
    for part in parts:
        tool = _ui_tool(part)
        is_speech = part.get("type") in ("text", "reasoning")
        if part.get("type") == "step-start" or (not has_markers and follows_call and is_speech):
            turns.append([])
        if part.get("type") != "step-start":
            turns[-1] += _ui_call_parts(tool) if tool else [part]
        follows_call = bool(tool) or (follows_call and not is_speech)
    return [{"role": "assistant", "content": turn} for turn in turns if turn]


def _ui_call_parts(tool: Json) -> list[Json]:
    call_id, state = tool["toolCallId"], tool["state"]
    name = tool.get("toolName") or string(tool.get("type")).removeprefix("tool-")
    call = {"type": "tool_call", "id": call_id, "name": name, "arguments": first(tool, "input", "args", "rawInput")}
    if state not in ("result", "output-available", "output-error", "output-denied"):
        return [call]
    is_error = state in ("output-error", "output-denied")
    output = first(tool, "output", "result", "errorText") if state != "output-denied" else _denial(tool)
    return [call, {"type": "tool_result", "id": call_id, "content": output, "is_error": is_error}]


def _denial(tool: Json) -> str:
    return string(mapping(tool.get("approval")).get("reason"))


def _from_pydantic(message: Json) -> list[Json]:
    parts = objects(message["parts"])
    if message["kind"] == "response":
        return [{"role": "assistant", "content": [_pydantic_response_part(part) for part in parts]}]
    heard = [found for part in parts if (found := _pydantic_request_part(part))]
    # Every request repeats the instructions, so they are marked to count only before the first step.
    instructions = [{"role": "instructions", "content": message["instructions"]}] if message.get("instructions") else []
    return instructions + heard


def _pydantic_response_part(part: Json) -> Json:
    kind = word(part.get("part_kind"))
    if kind.endswith("tool-call"):
        return {
            "type": "tool_call",
            "id": part.get("tool_call_id"),
            "name": part.get("tool_name"),
            "args": part.get("args"),
        }
    if kind.endswith("tool-return"):
        return _pydantic_result(part)
    if kind == "speech":
        return {"type": "text", "text": part.get("transcript") or "[audio]"}
    return {"type": kind, "content": part.get("content")}


def _pydantic_request_part(part: Json) -> Json | None:
    kind, content = word(part.get("part_kind")), part.get("content")
    if kind.endswith("tool-return") or (kind == "retry-prompt" and part.get("tool_name")):
        return {"role": "tool", "content": [_pydantic_result(part)]}
    if kind == "system-prompt":
        return {"role": "system", "content": content}
    if kind == "user-prompt":
        return {"role": "user", "content": _with_types(content)}
    if kind.startswith("retry-"):
        return {"role": "user", "content": text_of(content)}
    if kind == "speech":
        return {"role": "user", "content": part.get("transcript") or "[audio]"}
    if kind != "instruction" and not kind.endswith(_PYDANTIC_BOOKKEEPING):
        report_unknown("a part of a message", kind, "it is left out")
    return None


def _pydantic_result(part: Json) -> Json:
    is_error = part.get("part_kind") == "retry-prompt" or part.get("outcome") not in (None, "success")
    content = part.get("content")
    has_media = any("media_type" in entry for entry in objects(items(content) or [content]))
    text = result_text(_with_types(items(content) or [content]) if has_media else content)
    return {"type": "tool_result", "id": part.get("tool_call_id"), "content": text, "is_error": is_error}


def _with_types(content: Any) -> Any:
    """pydantic-ai calls the type of an attachment its `kind`."""
    if not isinstance(content, list):
        return content
    return [
        {**entry, "type": string(entry["kind"]).removesuffix("-content")} if "kind" in mapping(entry) else entry
        for entry in content
    ]
