"""Data sets in the manner of ShareGPT, where calls are written into the text and results pair by position."""

from __future__ import annotations

from oat._data.readers.builder import StepBuilder
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import role_of
from oat._data.readers.parts import text_of
from oat._data.readers.textcalls import between, command_call, json_call, last_fence, react_calls
from oat._data.readers.values import Json, first, items, mapping, objects, present, string, word
from oat._data.runs import Run, Step

_KEYS = ("conversations", "messages", "trajectory", "conversation")
_CALL_ROLES = ("function_call", "tool_call", "function-call")
_RESULT_ROLES = ("function_response", "function-response", "tool_result")


def turns_in(record: Json) -> list[Json]:
    for key in _KEYS:
        turns = items(unwrapped(record.get(key)))
        turn = mapping(turns[0]) if turns else {}
        if "from" in turn or ("content" not in turn and any(word(t.get("role")) == "ai" for t in objects(turns[:4]))):
            return objects(turns)
    return []


def read(record: Json, origin: Origin) -> Run:
    builder = chat.read_messages(record, [])
    for source, turn in enumerate(turns_in(record)):
        speaker = word(first(turn, "from", "role"))
        body = next((turn[key] for key in ("value", "text", "system_prompt") if turn.get(key) is not None), None)
        message = {**turn, "role": "tool" if speaker in _RESULT_ROLES else speaker, "content": body}
        if speaker in _CALL_ROLES:
            _call_turn(builder, source, text_of(body))
        elif role_of(message) == "assistant":
            text, thoughts = between(body, "<think>", "</think>") if isinstance(body, str) else (body, [])
            thought = "\n".join(filter(None, map(str.strip, thoughts))) or turn.get("reasoning_content")
            builder.take({**message, "content": text, "reasoning_content": thought}, source)
            _untagged_calls(builder, builder.steps[-1], in_fences="from" not in turn)
        else:
            builder.take(message, source)
    builder.require_content()
    run = chat.finished_run(builder, record, origin)
    if run.success is None and isinstance(record.get("target"), bool):
        run.success = record["target"]
    run.metadata = run.metadata | present(record, "exit_status", "model_name")
    return run


def _call_turn(builder: StepBuilder, source: int, text: str) -> None:
    text, thoughts = between(text, "<think>", "</think>")
    step = builder.turn(source, None, "", "\n".join(thoughts).strip())
    builder.recorded = builder.recorded or bool(text)
    for call in items(unwrapped(text)) or [text]:
        builder.call(step, *json_call(string(call)))


def _untagged_calls(builder: StepBuilder, step: Step, *, in_fences: bool) -> None:
    if step.calls:
        return
    if in_fences:
        step.text, command = last_fence(step.text)
        builder.written_calls(step, [command_call(command)] if command else [])
    # In a chat, a line may begin with "Action:" and be no call.
    elif "Thought" in step.text or "Action Input" in step.text or step.text.startswith("Action"):
        step.text, calls = react_calls(step.text)
        builder.written_calls(step, calls)


FORMAT = Format("sharegpt", lambda record: bool(turns_in(record)), read)
