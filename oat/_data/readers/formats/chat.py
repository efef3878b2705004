"""A record that holds a list of chat messages: OpenAI Chat and Responses, Anthropic, LangChain, and plain input."""

from __future__ import annotations

from typing import Any

from oat._data.readers.builder import StepBuilder
from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.labels import step_numbers
from oat._data.readers.messages import is_message, is_turn, opened
from oat._data.readers.parts import instructions_in
from oat._data.readers.replies import enveloped_reply, reply_in
from oat._data.readers.values import Json, dig, first, items, objects
from oat._data.runs import Run
from oat._errors import OatError

_USUAL_KEYS = ("messages", "input", "traj", "trajectory", "history", "conversation", "conversations", "contents")
_REPLY_KEYS = {"response", "choices", "candidates", "output"}


def messages_in(record: Json) -> list[Any] | None:
    """The conversation in a record, followed by the reply where the record also holds a response."""
    listed = unwrapped(record.get("messages"))
    reply = _reply(record, listed)
    if isinstance(listed, list):
        return listed + reply if reply else listed
    for value in (*map(record.get, _USUAL_KEYS), dig(record, "values", "messages")):
        if any(map(is_message, items(listed := unwrapped(value))[:3])):
            return [*listed, *reply]
    if reply:
        asked = first(record, "input", "contents", "prompt")
        return [{"role": "user", "content": asked}, *reply] if asked else reply
    others = [value for value in record.values() if isinstance(value, list) and value and is_message(value[0])]
    # Two conversations in one record, such as a chosen and a rejected one, leave no way to pick.
    return others[0] if len(others) == 1 else None


def _reply(record: Json, listed: Any) -> list[Any]:
    response = record.get("response")
    if listed is not None and _REPLY_KEYS.isdisjoint(record):
        return []
    if reply := enveloped_reply(record) or (reply_in(response) if response else []):
        # A logger may have added the reply to the messages already.
        return [] if items(listed)[-len(reply) :] == reply else reply
    awaits_reply = any(not is_turn(opened(message)) for message in objects(items(listed)[-1:]))
    if awaits_reply and isinstance(response, str) and response:
        return [{"role": "assistant", "content": response}]
    # Beside `messages`, a data set's `output` is more likely the expected answer.
    return [] if listed is not None else [item for item in items(unwrapped(record.get("output"))) if is_message(item)]


def read_messages(record: Json, messages: list[Any]) -> StepBuilder:
    builder = StepBuilder()
    builder.system(instructions_in(record))
    builder.extend(messages)
    builder.require_content()
    return builder


def finished_run(builder: StepBuilder, record: Json, origin: Origin) -> Run:
    """The run, with what the record's usual fields say about it."""
    metadata = unwrapped(record.get("metadata"))
    return builder.run(
        first(record, "id", "run_id", "traj_id", "instance_id"),
        first(record, "task_id", "instance_id"),
        tools=objects(unwrapped(first(record, "tools", "functions") or dig(record, "toolConfig", "tools"))),
        success=origin.outcome(record),
        error_steps=step_numbers(record.get("error_steps")),
        metadata=metadata if isinstance(metadata, dict) else {} if metadata is None else {"value": metadata},
    )


def read(record: Json, origin: Origin) -> Run:
    messages = messages_in(record)
    if messages is None:
        raise OatError("it has no list of messages. Put the conversation under `messages`.")
    most = origin.limits.steps
    # Refused here already, as building a million steps would take a while.
    if len(messages) > most and (turns := sum(m.get("role") == "assistant" for m in objects(messages))) > most:
        raise origin.limits.exceeded("steps", f"its length, {turns:,} steps,")
    if record.get("previous_response_id"):
        origin.note("earlier turns are on the provider's server (previous_response_id) and not in the file")
    if isinstance(record.get("response"), dict | list) and _lost_reply(record, messages):
        origin.note("the last response holds no reply that oat can read, so the last step may be missing")
    builder = read_messages(record, messages)
    origin.dialect = builder.dialect or OPENAI.name
    return finished_run(builder, record, origin)


def _lost_reply(record: Json, messages: list[Any]) -> bool:
    return bool(record["response"]) and not any(is_turn(opened(message)) for message in objects(messages[-1:]))


def detect(record: Json) -> bool:
    return messages_in(record) is not None


PLAIN = Format("openai", lambda record: isinstance(record.get("messages"), list), read, has_dialects=True)
OPENAI = Format("openai", detect, read, has_dialects=True)
RESPONSES = Format("openai-responses", detect, read)
ANTHROPIC = Format("anthropic", detect, read)
LANGCHAIN = Format("langchain", detect, read)
PYDANTIC_AI = Format("pydantic-ai", detect, read)
VERCEL = Format("vercel-ai", detect, read)
