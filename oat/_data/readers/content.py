"""Sorting the parts of a message into text, reasoning, calls and results."""

from __future__ import annotations

from typing import Any, NamedTuple

from oat._data.readers.jsontext import unwrapped
from oat._data.readers.parts import as_json, joined, message_part_text, part_text, result_text, text_of
from oat._data.readers.values import Json, dig, first, mapping, objects, present, string, word

_REASONING = {"thinking", "reasoning", "redacted_thinking", "redacted-reasoning", "reasoning_content", "thought"}
_CALLS = {"tool_use", "tool_call", "tool-call", "function_call", "invalid_tool_call"}
_CALLS |= {"server_tool_use", "server_tool_call", "mcp_tool_use"}
_USUAL_CALLS = ({"type", "id", "name", "input"}, {"type", "id", "name", "arguments"})
_USUAL_RESULT = {"type", "tool_use_id", "content", "is_error"}
_RESULT_ENDINGS = ("tool_result", "tool-result", "tool_call_response", "tool-error")
_CALL_KEYS = ("function_call", "functionCall", "toolUse", "tool_call", "toolCall")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult", "tool_response", "toolResponse")
_CALL_ID_KEYS = ("call_id", "callId", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_NAME_KEYS = ("name", "function", "function_name", "tool_name", "toolName", "tool_type", "toolType")
_NOT_ARGUMENTS = {*_CALL_ID_KEYS, "type", "status", "name", "index", "signature", "fingerprint", "error"}
_NOT_ARGUMENTS |= {"result", "results", "output", "outputs"}
# Vercel's SDK wraps every result in one of these.
_WRAPPED_RESULTS = {"text", "json", "content", "error-text", "error-json", "execution-denied"}
# A search's results stay with the provider, and a generated image is no text.
_CALLS_WITHOUT_OUTPUT = ("web_search_call", "image_generation_call")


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


def split_content(value: Any) -> Content:
    """Sort the parts of a message into text, reasoning, calls and results."""
    if not isinstance(value, list) and not (isinstance(value, dict) and "type" in value):
        return Content(text_of(value), "", [], [])
    parts = value if isinstance(value, list) else [value]
    texts, thoughts = [], []
    calls: list[CallPart] = []
    results: list[ResultPart] = []
    for part in parts:
        fields = mapping(part)
        kind = word(fields.get("type"))
        # The first three branches take the usual parts of Anthropic and OpenTelemetry, as the last one would.
        if kind == "text" and len(fields) == 2 and isinstance(text := fields.get("text") or fields.get("content"), str):
            texts.append(text)
        elif kind in ("tool_use", "tool_call") and fields.keys() in _USUAL_CALLS and all(fields.values()):
            calls.append(CallPart(fields["name"], fields.get("input") or fields["arguments"], fields["id"]))
        elif kind == "tool_result" and fields.keys() <= _USUAL_RESULT and isinstance(fields.get("content"), str):
            results.append(ResultPart(fields["content"], first(fields, "tool_use_id"), bool(fields.get("is_error"))))
        elif kind in _REASONING or fields.get("thought") is True or fields.get("reasoningContent"):
            thoughts.append(reasoning_of(fields))
        else:
            call, result = _call_and_result(kind, fields)
            calls += [call] if call else []
            results += [result] if result else []
            if call is None and result is None:
                # A lone object with a `type` of its own is a structured answer.
                is_answer = part is value and part_text(part) is None
                texts.append(as_json(part) if is_answer else message_part_text(part))
    return Content(joined(texts, parts), "\n".join(filter(None, thoughts)), calls, results)


def holds_results(content: Any) -> bool:
    """Whether a tool's message is made of parts that each answer a call, and is not itself the result."""
    parts = objects(content if isinstance(content, list) else [content])
    return any(
        word(part.get("type")).endswith((*_RESULT_ENDINGS, "approval-response")) or first(part, *_RESULT_KEYS)
        for part in parts
    )


def reasoning_of(part: Json) -> str:
    if part.get("redacted") is True:
        return text_of(part.get("summary"))
    fields = mapping(dig(part, "reasoningContent", "reasoningText") or part.get("reasoning_content")) or part
    texts = (fields.get(key) for key in ("thinking", "reasoning", "text", "content", "value", "summary"))
    return next((text_of(text) for text in texts if text), "")


def call_of(call: Json) -> CallPart:
    inner = call.get("function")
    if isinstance(inner, dict) and "id" in call and "arguments" in inner:
        return CallPart(inner.get("name"), inner["arguments"], call["id"])
    inner = call.get("function") or call.get("custom") or unwrapped(call.get("value"))
    fields = inner if isinstance(inner, dict) else call
    given = first(fields, "arguments", "args", "input", "parameters")
    if given is None and isinstance(details := call.get("server_tool_call"), dict):
        given = _without_type(details)
    return CallPart(first(fields, *_NAME_KEYS), given, call_id_of(call))


def call_id_of(part: Json) -> Any:
    return first(part, *_CALL_ID_KEYS)


def item_call(item: Json) -> tuple[CallPart, ResultPart | None]:
    """A call in the manner of OpenAI's Responses API. One that the provider ran carries its own result."""
    kind = string(item.get("type"))
    given = first(item, "arguments", "input", "action", "operation")
    if given is None and not item.get("name"):
        given = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS and value is not None}
    call = CallPart(item.get("name") or kind.removesuffix("_call"), given, call_id_of(item))
    output = first(item, "output", "outputs", "results", "error")
    has_result = output is not None or kind in _CALLS_WITHOUT_OUTPUT
    return call, ResultPart(result_text(output), call.id, failed(item)) if has_result else None


def failed(result: Json) -> bool:
    """A result's own error flag."""
    is_flagged = result.get("is_error") or result.get("error") or result.get("isError")
    return bool(is_flagged) or result.get("status") in ("error", "failed")


def _call_and_result(kind: str, part: Json) -> tuple[CallPart | None, ResultPart | None]:
    """A tool that the provider ran may have both in one part."""
    if kind in _CALLS:
        has_result = "result" in part and (part["result"] is not None or failed(part))
        return call_of(part), _result_of(part) if has_result else None
    if kind.endswith(_RESULT_ENDINGS) or (kind.endswith("_result") and "call_id" in part):
        return None, _result_of(part)
    if kind.endswith("_call"):
        return item_call(part)
    if kind in ("text", "output_text", "input_text"):
        return None, None
    if call := first(part, *_CALL_KEYS):
        return call_of(mapping(call)), None
    if result := first(part, *_RESULT_KEYS):
        return None, _result_of(mapping(result))
    if code := mapping(first(part, "executable_code", "executableCode")):
        return CallPart("code_execution", present(code, "code"), code.get("id")), None
    if ran := mapping(first(part, "code_execution_result", "codeExecutionResult")):
        is_error = word(ran.get("outcome")).endswith(("failed", "exceeded"))
        return None, ResultPart(string(ran.get("output")), ran.get("id"), is_error, "code_execution")
    return None, None


def _result_of(part: Json) -> ResultPart:
    body = first(part, "content", "response", "result", "output", "value")
    if isinstance(details := part.get("server_tool_call_response"), dict):
        body = _without_type(details)
    kind = word(mapping(body).get("type"))
    code_failed = kind.endswith("code_execution_result") and bool(body.get("return_code"))
    error = failed(part) or kind.endswith("_error") or code_failed
    if kind in _WRAPPED_RESULTS and ("value" in body or kind == "execution-denied"):
        error = error or kind.startswith(("error", "execution"))
        body = first(body, "value", "reason")
        body = as_json(body) if kind.endswith("json") and not isinstance(body, str) else body
    if body is None and not isinstance(part.get("error"), bool):
        body = part.get("error")
    return ResultPart(result_text(body), call_id_of(part), error, first(part, "name", "toolName"))


def _without_type(details: Json) -> Json:
    return {key: value for key, value in details.items() if key != "type"}
