"""A record that holds a list of chat messages: OpenAI Chat and Responses, Anthropic, LangChain, and plain input."""

from __future__ import annotations

from typing import Any

from oat._data.readers.content import text_of
from oat._data.readers.format import NO_CONTENT, Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.labels import step_numbers
from oat._data.readers.messages import StepBuilder, is_item, is_message, opened
from oat._data.readers.outcomes import own_outcome
from oat._data.readers.values import Json, dig, first, items, mapping, objects
from oat._data.runs import Run
from oat._errors import OatError

_USUAL_KEYS = ("messages", "input", "traj", "trajectory", "history", "conversation", "conversations", "contents")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "server_tool_use")


def messages_in(record: Json) -> list[Any] | None:
    """The conversation in a record, followed by the reply where the record also holds a response."""
    response = mapping(unwrapped(record.get("response"))) or record
    listed = unwrapped(record.get("messages"))
    reply = []
    if (response is not record and is_message(response)) or opened({"choices": response.get("choices")}).get("role"):
        reply = [response]
    elif response is not record or listed is None:
        # Beside `messages`, a data set's `output` is more likely the expected answer.
        reply = [item for item in items(unwrapped(response.get("output"))) if is_message(item)]
    if isinstance(listed, list):
        return listed + reply if reply else listed
    for value in (*map(record.get, _USUAL_KEYS), dig(record, "values", "messages")):
        if any(map(is_message, items(listed := unwrapped(value))[:3])):
            return [*listed, *reply]
    if reply:
        return [{"role": "user", "content": record["input"]}, *reply] if record.get("input") else reply
    others = [value for value in record.values() if isinstance(value, list) and value and is_message(value[0])]
    # Two conversations in one record, such as a chosen and a rejected one, leave no way to pick.
    return others[0] if len(others) == 1 else None


def read_messages(record: Json, messages: list[Any]) -> StepBuilder:
    builder = StepBuilder()
    builder.system(text_of(first(record, "system", "instructions", "system_instruction")))
    builder.extend(messages)
    if builder.steps and not builder.recorded:
        raise OatError(NO_CONTENT)
    return builder


def described(builder: StepBuilder, record: Json, origin: Origin) -> Run:
    """The run, with what the record's usual fields say about it."""
    metadata = unwrapped(record.get("metadata"))
    return builder.run(
        first(record, "id", "run_id", "traj_id", "instance_id"),
        first(record, "task_id", "instance_id"),
        tools=objects(unwrapped(first(record, "tools", "functions"))),
        success=own_outcome(record, origin.doubt),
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
    return described(read_messages(record, messages), record, origin)


def dialect(record: Json) -> str:
    """The dialects are all read by the same code, and differ only in what the summary calls them."""
    for message in objects(messages_in(record)):
        if kind := message.get("type"):
            if "lc" in message or kind in ("human", "ai"):
                return LANGCHAIN.name
            if is_item(message):
                return RESPONSES.name
        body = message.get("content")
        if isinstance(body, list) and any(block.get("type") in _ANTHROPIC_BLOCKS for block in objects(body)):
            return ANTHROPIC.name
    return OPENAI.name


def detect(record: Json) -> bool:
    return messages_in(record) is not None


PLAIN = Format("openai", lambda record: isinstance(record.get("messages"), list), read, name_of=dialect)
OPENAI = Format("openai", detect, read, name_of=dialect)
RESPONSES = Format("openai-responses", detect, read)
ANTHROPIC = Format("anthropic", detect, read)
LANGCHAIN = Format("langchain", detect, read)
