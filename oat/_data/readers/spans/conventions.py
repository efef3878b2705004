"""What a span's attributes mean: OpenTelemetry's GenAI conventions, OpenInference, MLflow, Langfuse and Vercel."""

from __future__ import annotations

from itertools import chain
from typing import Any

from oat._data.readers.jsontext import unwrapped
from oat._data.readers.parts import text_of
from oat._data.readers.spans.containers import Recorded, recorded_spans
from oat._data.readers.spans.history import History
from oat._data.readers.spans.span import Kind, Span, messages_of
from oat._data.readers.spans.truncation import repaired
from oat._data.readers.values import Json, dig, first, identifier, items, mapping, objects, string, word

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion", "completion", "call_llm"), "model"),
    **dict.fromkeys(("chat_model", "generation", "dogenerate", "dostream"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "toolcall"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent", "generatetext", "streamtext", "generateobject", "streamobject"), "agent"),
}
_KIND_KEYS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
    "mlflow.spanType",
    "langfuse.observation.type",
    "ai.operationId",
)
_GIVEN = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "gen_ai.tool.args",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "input.value",
    "traceloop.entity.input",
    "mlflow.spanInputs",
    "langfuse.observation.input",
    "langfuse.trace.input",
    "ai.prompt",
)
_RETURNED = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "output.value",
    "traceloop.entity.output",
    "gen_ai.output",
    "mlflow.spanOutputs",
    "langfuse.observation.output",
)
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


class Traces(dict[str | None, list[Recorded]]):
    """The spans in some records, by trace, each with its meaning filled in."""

    def __init__(self, records: list[Json]) -> None:
        for recorded in recorded_spans(records):
            self.setdefault(recorded.span.trace, []).append(recorded)
        history = History()
        for recorded in chain.from_iterable(self.values()):
            interpreted(recorded, history)


def interpreted(recorded: Recorded, history: History) -> Span:
    span, attributes = recorded.span, recorded.attributes
    for name, fields in recorded.events:
        if name in ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion"):
            attributes = fields | attributes
    span.given = first(attributes, *_GIVEN)
    span.returned = first(attributes, *_RETURNED)
    # Vercel's operations are dotted, as in `ai.generateText.doGenerate`.
    stated = [word(attributes[key]).rpartition(".")[2] for key in _KIND_KEYS if key in attributes]
    span.kind = next(filter(None, map(_KINDS.get, stated)), "other")
    if span.kind != "tool":
        _take_inputs(span, attributes, recorded.events, history)
        _take_outputs(span, attributes, recorded.events)
    if span.kind == "other" and set(stated) <= {"unknown"}:
        is_model = span.outputs or (recorded.has_dropped_attributes and span.inputs)
        span.kind = "model" if is_model else "tool" if first(attributes, "gen_ai.tool.name", "tool.name") else "other"
    agent = first(attributes, "gen_ai.agent.name", "agent.name", "graph.node.id")
    if span.kind == "agent":
        agent = agent or attributes.get("ai.telemetry.functionId") or span.name.removeprefix("invoke_agent ")
    span.agent = identifier(agent or None)
    if span.kind == "tool":
        _as_tool(span, attributes)
    elif span.kind == "model":
        _restore_dropped(recorded)
    return span.take_payloads()


def tools(attributes: Json) -> list[Json]:
    """The definitions that a model was offered."""
    listed = items(unwrapped(first(attributes, "gen_ai.tool.definitions", "mlflow.chat.tools", "ai.prompt.tools")))
    listed = listed or [tool.get("tool.json_schema") for tool in _numbered(attributes, "llm.tools")]
    return objects([unwrapped(definition) for definition in listed])


def _restore_dropped(recorded: Recorded) -> None:
    """Numbered messages soon pass the limit on a span's attributes, while the raw request and response are one each."""
    span, attributes = recorded.span, recorded.attributes
    if span.given is None and not recorded.has_dropped_attributes:
        return
    if span.inputs and not any(key.startswith(("llm.input_messages.", "gen_ai.prompt.")) for key in attributes):
        return
    span.given = unwrapped(span.given)
    request = messages_of(span.given, None)
    # Not every export keeps the count of what was dropped.
    if recorded.has_dropped_attributes or len(request) > len(span.inputs) > 0:
        response = messages_of(span.returned, None) if isinstance(unwrapped(span.returned), dict | list) else []
        # Python's SDK drops the oldest attributes, and the others drop the newest.
        keeps_start = "llm.input_messages.0.message.role" in attributes or "gen_ai.prompt.0.role" in attributes
        span.is_input_cut = not request and keeps_start and not span.outputs
        span.is_output_cut = not response and recorded.has_dropped_attributes and (keeps_start or not span.outputs)
        span.inputs, span.outputs = request or span.inputs, response or span.outputs


def scores(recorded: Recorded) -> Json:
    """Evaluation events, and the feedback on its trace that the reader of MLflow puts in a span's resource."""
    return mapping(recorded.resource.get("scores")) | {
        string(fields.get("gen_ai.evaluation.name")): first(
            fields, "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label"
        )
        for name, fields in recorded.events
        if name == "gen_ai.evaluation.result"
    }


def _as_tool(span: Span, attributes: Json) -> None:
    name = first(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name", "ai.toolCall.name")
    span.name = string(name) or span.name.removeprefix("execute_tool ")
    span.call_id = first(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id")
    given = mapping(unwrapped(span.given))
    # smolagents records the Python call.
    if isinstance(given.get("args"), list) and isinstance(given.get("kwargs"), dict):
        names = mapping(unwrapped(attributes.get("tool.parameters")))
        positional = dict(zip(names, given["args"], strict=False)) or ({"args": given["args"]} if given["args"] else {})
        span.given = positional | given["kwargs"]
    span.take_tool_message()


def _take_inputs(span: Span, attributes: Json, events: list[tuple[str, Json]], history: History) -> None:
    whole, span.is_input_cut = history.decoded(
        first(attributes, "gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages")
    )
    messages = (
        whole
        or history.converted(_numbered(attributes, "llm.input_messages"), _openinference)
        or history.converted(_numbered(attributes, "gen_ai.prompt"), _indexed)
        or [_from_event(fields, _EVENT_ROLES[name]) for name, fields in events if name in _EVENT_ROLES]
        or messages_of(attributes.get("gcp.vertex.agent.llm_request"), None)
    )
    system = "gen_ai.system_instructions" in attributes and text_of(_parts(attributes["gen_ai.system_instructions"]))
    is_new = system and not any(word(message.get("role")) == "system" for message in messages)
    span.inputs = [{"role": "system", "content": system}, *messages] if is_new else messages


def _take_outputs(span: Span, attributes: Json, events: list[tuple[str, Json]]) -> None:
    whole, span.is_output_cut = repaired(
        first(attributes, "gen_ai.output.messages", "gen_ai.completion", "pydantic_ai.all_messages")
    )
    span.outputs = (
        messages_of(whole, "assistant")
        or [_openinference(fields, "assistant") for fields in _numbered(attributes, "llm.output_messages")]
        or [_indexed(fields, "assistant") for fields in _numbered(attributes, "gen_ai.completion")]
        or [_from_event(_choice(fields), "assistant") for name, fields in events if name == "gen_ai.choice"][:1]
        or messages_of(attributes.get("gcp.vertex.agent.llm_response"), None)
        or _any_agent(attributes.get("gen_ai.output"))
        or _vercel(attributes)
    )


def _numbered(attributes: Json, prefix: str) -> list[Json]:
    """The attributes `prefix.N.key`, as one object for each N, in the order of the numbers."""
    groups: dict[int, Json] = {}
    start = prefix + "."
    for key, value in attributes.items():
        if key.startswith(start):
            index, _, rest = key[len(start) :].partition(".")
            if rest and index.isdecimal() and len(index) < 10:
                groups.setdefault(int(index), {})[rest] = value
    return [groups[index] for index in sorted(groups)]


def _openinference(fields: Json, role: str = "user") -> Json:
    calls = [
        {key.rpartition(".")[2]: call.get(f"tool_call.{key}") for key in ("id", "function.name", "function.arguments")}
        for call in _numbered(fields, "message.tool_calls")
    ]
    if name := fields.get("message.function_call_name"):
        calls = calls or [{"name": name, "arguments": fields.get("message.function_call_arguments_json")}]
    parts = [
        {"type": part.get("message_content.type") or "text", "text": part.get("message_content.text")}
        for part in _numbered(fields, "message.contents")
        if part.get("message_content.type") != "tool_use"
    ]
    return {
        "role": fields.get("message.role") or role,
        "content": parts or fields.get("message.content"),
        "tool_calls": calls,
        "tool_call_id": fields.get("message.tool_call_id"),
    }


def _indexed(fields: Json, role: str = "user") -> Json:
    calls = _numbered(fields, "tool_calls")
    if name := fields.get("function_call.name"):
        calls = calls or [{"name": name, "arguments": fields.get("function_call.arguments")}]
    return {**fields, "role": fields.get("role") or role, "content": _parts(fields.get("content")), "tool_calls": calls}


def _choice(fields: Json) -> Json:
    message = unwrapped(fields.get("message"))
    return message if isinstance(message, dict) else {"content": message, "tool_calls": fields.get("tool_calls")}


def _from_event(fields: Json, role: str) -> Json:
    call_id = first(fields, "tool_call_id", "id") if role == "tool" else None
    content = _parts(fields.get("content"))
    return {"role": role, "content": content, "tool_calls": fields.get("tool_calls"), "tool_call_id": call_id}


def _parts(content: Any) -> Any:
    """Parts that were written as JSON text. Other JSON is what was said, and stays as it is."""
    parts = items(unwrapped(content))
    marks = ("type", "text", "toolUse", "toolResult")
    return parts if parts and all(any(mark in mapping(part) for mark in marks) for part in parts) else content


def _any_agent(output: Any) -> list[Json]:
    made = [call for call in objects(unwrapped(output)) if dig(call, "tool.name")]
    calls = [{"name": call["tool.name"], "arguments": call.get("tool.args")} for call in made]
    return [{"role": "assistant", "tool_calls": calls}] if calls else []


def _vercel(attributes: Json) -> list[Json]:
    text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
    calls, _ = repaired(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    if text is None and not calls:
        return []
    reasoning = attributes.get("ai.response.reasoning")
    return [{"role": "assistant", "content": text, "tool_calls": calls, "reasoning_content": reasoning}]
