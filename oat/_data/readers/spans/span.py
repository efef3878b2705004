"""One span, in the terms that all tracing tools share."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

from oat._data.readers.content import CallPart, failed
from oat._data.readers.dialects import is_ui_message, unpacked
from oat._data.readers.jsontext import unquoted, unwrapped
from oat._data.readers.messages import content_of, is_message, opened
from oat._data.readers.outcomes import number
from oat._data.readers.parts import instructions_in
from oat._data.readers.replies import enveloped_reply
from oat._data.readers.spans.truncation import repaired
from oat._data.readers.streams import events_in, streamed_reply
from oat._data.readers.values import Json, dig, first, mapping, objects, word

Kind = Literal["model", "tool", "agent", "other"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Frameworks raise these to wait for a person's approval, or to hand over to another agent.
_PAUSE = re.compile(
    r"\W*(\w+\.)*((GraphInterrupt|NodeInterrupt|ParentCommand|ApprovalRequired|CallDeferred)\b|Interrupt\(value=)"
)
_PLAIN_KEYS = {"role", "content", "parts", "name", "tool_calls", "tool_call_id", "finish_reason"}
_HOLDERS = ("messages", "contents", "generations", "input", "output", "message", "completion", "prompt", "prompts")


class Span(msgspec.Struct, kw_only=True, eq=False):
    source: int
    id: str | None
    parent: str | None = None
    trace: str | None = None
    has_remote_parent: bool = False
    start: int = 0
    end: int = 0
    kind: Kind = "other"
    name: str = ""
    """For a tool span, the tool's name."""
    agent: str | None = None
    inputs: list[Json] = []
    """The messages that the model was given, the system prompt among them."""
    outputs: list[Json] = []
    tools: list[Json] = []
    call_id: object = None
    given: Any = None
    """The span's input as recorded: for a tool span, the arguments."""
    returned: Any = None
    error: str | None = None
    """Why the span failed, which may be empty."""
    is_input_cut: bool = False
    """Whether a limit on attributes took the end of `inputs`."""
    is_output_cut: bool = False

    @property
    def is_root(self) -> bool:
        """Whether it is the outermost span of its process."""
        return self.parent is None or self.has_remote_parent

    def take_payloads(self) -> Span:
        """Fill in the messages from `given` and `returned`, which are in the traced framework's own format."""
        if self.kind != "tool":
            is_model = self.kind == "model"
            if not self.inputs:
                given, self.is_input_cut = repaired(self.given)
                self.inputs = messages_of(given, "user" if is_model else None)
            if not self.outputs:
                returned, self.is_output_cut = repaired(self.returned)
                self.outputs = messages_of(returned, "assistant" if is_model else None)
            self.tools = self.tools or objects(dig(unwrapped(self.given), "tools"))
        return self

    def calls(self) -> list[CallPart]:
        return [call for message in self.outputs for call in content_of(message).calls]

    def take_tool_message(self) -> None:
        """LangChain's tools and MCP's wrap their result in a message, with the error flag."""
        self.returned = unquoted(self.returned)
        message = opened(mapping(unwrapped(self.returned)))
        is_mcp = any(part.get("type") == "text" for part in objects(message.get("content")))
        if is_mcp or message.get("tool_call_id") is not None:
            self.call_id, self.returned = self.call_id or message.get("tool_call_id"), message.get("content")
            if self.error is None and failed(message):
                self.error = ""


def is_pause(error: str | None) -> bool:
    """Whether an exception's type or text says that the run only stopped for a while."""
    return bool(error and _PAUSE.match(error))


def messages_of(payload: Any, role: str | None) -> list[Json]:
    """The messages in a request or a response. Bare text becomes a message of `role`, if one is given."""
    if payload is None:
        return []
    if isinstance(payload, list) and payload and all(map(_is_plain, payload)):
        return payload
    payload = unwrapped(unquoted(payload))
    if role == "assistant" and (streamed := streamed_reply(events_in(payload))):
        return streamed
    if isinstance(payload, list):
        if len(payload) == 1 and isinstance(payload[0], list):
            return messages_of(payload[0], role)
        found = [m for entry in payload for m in (messages_of(entry, None) if isinstance(entry, dict) else [])]
        return found or ([{"role": role, "content": payload}] if role and payload else [])
    if not isinstance(payload, dict):
        return [{"role": role, "content": payload}] if role else []
    if payload.get("object") == "response":
        return objects(payload.get("output"))
    if is_message(payload):
        return unpacked(payload) or [opened(payload)]
    if reply := enveloped_reply(payload):
        return reply
    # Google ADK's responses, and LangChain's serialised generations.
    inner = first(payload, "content", "kwargs")
    if isinstance(inner, dict) and (found := messages_of(inner, None)):
        return found
    system = instructions_in(payload)
    for key in _HOLDERS:
        if found := messages_of(payload.get(key), role):
            return ([{"role": "system", "content": system}] if system else []) + found
    if role and any(
        key in payload for key in ("text", "tool_calls", "parts", *(["content"] if role == "assistant" else []))
    ):
        return [{**payload, "role": role}]
    # A structured answer.
    return [{"role": role, "content": payload}] if role == "assistant" and any(payload.values()) else []


def _is_plain(message: Any) -> bool:
    """Whether this is one message in OpenAI's form or in that of the GenAI conventions, as nearly all are."""
    is_usual = isinstance(message, dict) and message.keys() <= _PLAIN_KEYS and isinstance(message.get("role"), str)
    return is_usual and not is_ui_message(message)


def nanoseconds(value: object) -> int:
    """A time from ISO text, or from a count of seconds or of any thousandth of them. 0 where there is none."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 30:
        value = int(value)
    if isinstance(value, int) and 10**17 <= value <= 10**30:
        return value
    count = value if isinstance(value, int) else number(value)
    if count is not None:
        scale = next((10**zeros for zeros in (9, 6, 3) if count < 10 ** (20 - zeros)), 1)
        return int(min(max(count, 0), 10**30) * scale)
    try:
        time = datetime.fromisoformat(word(value).upper())
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    except (ValueError, OverflowError):
        return 0
