"""The memory of a smolagents agent: a `RunResult`, or the list that `get_full_steps` gives."""

from __future__ import annotations

from oat._data.readers.builder import StepBuilder
from oat._data.readers.content import call_of
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import role_of
from oat._data.readers.parts import text_of
from oat._data.readers.textcalls import between, last_fence
from oat._data.readers.values import Json, dig, first, objects, present, string
from oat._data.runs import Run


def is_memory_step(record: Json) -> bool:
    is_action = "step_number" in record and ("model_output" in record or "model_output_message" in record)
    return is_action or "task_images" in record or ("plan" in record and "model_output_message" in record)


def detect_result(record: Json) -> bool:
    return "steps" in record and any(map(is_memory_step, objects(unwrapped(record["steps"]))[:3]))


def read(record: Json, origin: Origin) -> Run:
    """The result's `state` says only that the agent stopped by itself, so it is no grade."""
    steps, builder = objects(unwrapped(record.get("steps"))), StepBuilder()
    prompt = next((objects(step.get("model_input_messages")) for step in steps if step.get("tool_calls")), [])
    builder.system("\n".join(text_of(message.get("content")) for message in prompt if role_of(message) == "system"))
    for source, step in enumerate(steps):
        if "task" in step:
            builder.user(string(step["task"]))
        elif "plan" in step:
            builder.turn(source, text=string(step["plan"]))
        elif "step_number" in step:
            _take_action(builder, step, source)
    run = chat.finished_run(builder, record, origin)
    run.metadata |= present(record, "state")
    return run


def _take_action(builder: StepBuilder, action: Json, source: int) -> None:
    text = text_of(action.get("model_output") or dig(action, "model_output_message", "content"))
    # A call that raised is only in the model's message.
    listed = action.get("tool_calls") or dig(action, "model_output_message", "tool_calls")
    calls = [call_of(call) for call in objects(listed)]
    if action.get("code_action") and calls:
        text = between(text, "<code>", "</code>")[0] if "<code>" in text else last_fence(text)[0]
    # At the limit of steps, the agent is made to answer without a call.
    step = builder.turn(source, text=text or ("" if calls else string(action.get("action_output"))))
    for call in calls:
        builder.call(step, *call)
    error = action.get("error")
    observed = first(action, "observations")
    if error or observed is not None:
        builder.observe(string(observed), string(dig(error, "message") or error) if error else None)


RESULT = Format("smolagents", detect_result, read)
STEPS = Format("smolagents", is_memory_step, read, lambda steps, _: [{"steps": steps}], is_log=True)
