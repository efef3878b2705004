"""Chat messages to steps. Files, traces and the live monitor all come through here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import compress
from typing import Any

from oat._data.readers.content import CallPart, call_id_of, failed, holds_results, item_call, reasoning_of
from oat._data.readers.dialects import is_pydantic_message, is_ui_message, unpacked
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import RESULT_ITEM_ENDINGS, content_of, is_item, opened, role_of
from oat._data.readers.notices import report_unknown
from oat._data.readers.parts import result_text, text_of
from oat._data.readers.textcalls import between, calls_in_text, may_hold_calls
from oat._data.readers.transcript import Transcript
from oat._data.readers.values import Json, dig, first, items, objects, string
from oat._data.runs import Step
from oat._errors import OatError

_USUAL_ROLES = ("assistant", "tool", "user")
_CHAT_KEYS = frozenset(("role", "content", "name", "tool_calls", "tool_call_id"))
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "server_tool_use")
# Items of the Responses API that set the model up, and are no part of the conversation.
_SETTING_ITEMS = {"additional_tools", "configuration_update", "current_time_reminder", "reasoning_deadline"}
_SETTING_ITEMS |= {"compaction", "compaction_trigger"}
_RESULT_PREFIX = re.compile(r"\A(?:OBSERVATION|Observation(?: \d+)?|API output):")
# How smolagents reports that a call raised, and the advice that it adds each time.
_CALL_ERROR = re.compile(r"^(?:Call id: \S+\n)?Error:\n", re.MULTILINE)
_RETRY_ADVICE = "\nNow let's retry:"


class StepBuilder(Transcript):
    """Takes chat messages one at a time, and keeps `task`, `context` and `steps` up to date.

    The last step grows until the next begins, and a late result may still reach an earlier one.
    """

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        """Messages taken so far."""
        self.dialect: str | None = None
        """What the first message that is not in OpenAI's chat format was written in."""
        # The Responses API spreads one turn over neighbouring items.
        self._open: Step | None = None
        self._open_to_text = False
        # Results of calls written as text come back as user messages.
        self._text_calls = 0

    def extend(self, messages: Iterable[Any]) -> None:
        """Take messages that hold only what JSON can, and bring the text up to date."""
        for message in messages:
            self.count += 1
            self.take(message, self.count - 1)
        self.settle()

    def take(self, message: Any, source: int, agent: object = None) -> None:
        """Take one message. Text may lag until `settle`.

        Most messages are in OpenAI's chat format. They are taken here, with the result that `take_any` would give.
        """
        if isinstance(message, dict):
            if not self._text_calls and (_CHAT_KEYS.issuperset(message) or _has_only_chat_values(message)):
                role, text = message.get("role"), message.get("content")
                if role == "assistant" and not self._open_to_text and (isinstance(text, str) or text is None):
                    listed = message.get("tool_calls")
                    calls = _function_calls(listed) if listed else ()
                    if calls or not (listed or may_hold_calls(text or "")):
                        step = self._open = self.turn(source, message.get("name") or agent, text or "")
                        self.recorded = self.recorded or text is not None or bool(calls)
                        for name, given, call_id in calls:
                            self.call(step, name, given, call_id)
                        return
                elif role == "tool" and isinstance(text, str) and (call_id := message.get("tool_call_id")):
                    self._open = None
                    self.result(text, call_id)
                    return
                elif role == "user" and isinstance(text, str):
                    self._open = None
                    self.user(text)
                    return
            self.dialect = self.dialect or _dialect(message)
        self.take_any(message, source, agent)

    def take_any(self, message: Any, source: int, agent: object = None) -> None:
        """Take one message of any dialect: an object, its JSON text, or a (role, text) pair."""
        if not isinstance(message, dict):
            message = _from_other(message, source)
        if ("parts" in message or "toolInvocations" in message) and (several := unpacked(message)) is not None:
            for inner in several:
                self.take_any(inner, source, agent)
            return
        role = message.get("role")
        if role not in _USUAL_ROLES:
            message = opened(message)
            role = role_of(message)
        if role == "assistant":
            self._assistant(message, source, agent)
        elif role is not None:
            self._open = None
            self._other_role(role, message)
        elif is_item(message):
            self._item(message, source, agent)
        elif message.get("object") == "response":
            self._open = None
            for item in objects(message.get("output")):
                self.take_any(item, source, agent)
        elif message.get("role") or not message.get("type"):
            raise OatError(
                f"message {source} has the role {string(message.get('role'))[:40]!r}. "
                "Use system, user, assistant or tool, and give an agent's own name as `name`."
            )
        elif (kind := string(message["type"])) not in _SETTING_ITEMS:
            report_unknown("a message", kind, "it is left out")

    def written_calls(self, step: Step, calls: list[CallPart]) -> None:
        """Add calls that were found in a step's text. The next user messages answer them."""
        for call in calls:
            self.call(step, *call)
        self._text_calls = len(calls)

    def continue_turn(self, step: Step | None) -> None:
        """Let the next assistant message add to this step, or for None begin a new one."""
        self._open, self._open_to_text = step, True

    def _assistant(self, message: Json, source: int, agent: object) -> None:
        text, reasoning, calls, results = content_of(message)
        self.recorded = self.recorded or bool(text or reasoning or calls) or message.get("content") is not None
        written: list[CallPart] = []
        if not calls and may_hold_calls(text):
            text, written, thought = calls_in_text(text)
            reasoning = reasoning or thought
        body = message.get("content")
        is_output = isinstance(body, list) and "output_text" in [part.get("type") for part in objects(body)]
        # smolagents lists a turn's calls in a message of their own.
        is_call_list = bool(written) and message.get("role") == "tool-call"
        if is_call_list and self._open and self._open.calls:
            self._text_calls = len(self._open.calls)
            return
        if self._open and (self._open_to_text or is_call_list):
            step = self._open
            self.say(step, text, reasoning)
        else:
            step = self.turn(source, message.get("name") or agent, text, reasoning)
        self._open, self._open_to_text = step, is_output
        for call in calls:
            self.call(step, *call)
        if written or self._text_calls:
            self.written_calls(step, written)
        for result in results:
            self.result(result.text, result.id, error=result.error)

    def _other_role(self, role: str, message: Json) -> None:
        body = message.get("content")
        if message.get("role") == "tool-response" and (self._text_calls or _RETRY_ADVICE in text_of(body)):
            self._answer_written(text_of(body))
            return
        if role == "tool" and isinstance(body, str):
            self._tool(message, body)
            return
        if role == "tool" and body is not None and not holds_results(body):
            self._tool(message, result_text(body))
            return
        text, _, _, results = (body, "", (), ()) if isinstance(body, str) else content_of(message)
        for result in results:
            self.result(result.text, result.id, error=result.error, name=result.name)
        if role == "tool" and not results and body is None:
            self._tool(message, text)
        elif role == "system":
            self.system(text)
        elif role == "instructions":
            self.system("" if self.steps or self.context else text)
        elif role == "user" and self._text_calls and not results:
            self._answer_written(text)
        elif role == "user" and text:
            self.user(text)

    def _tool(self, message: Json, text: str) -> None:
        call_id = message.get("tool_call_id") or next(iter(items(message.get("tool_call_ids"))), None)
        if self._text_calls and "<tool_response>" in text:
            self._answer_written(text)
            return
        if call_id is None and message.get("id") is not None and self.awaits(message["id"]):
            call_id = message["id"]
        self._text_calls = max(self._text_calls - 1, 0)
        error = failed(message)
        if error and not text:
            text = string(dig(message, "error", "message"))
        self.result(text, call_id, error=error, name=message.get("name"))

    def _answer_written(self, text: str) -> None:
        rest, responses = between(text, "<tool_response>", "</tool_response>")
        if not responses:
            self.observe(text)
            return
        for response in responses:
            self.result(response.strip())
        self._text_calls = max(self._text_calls - len(responses), 0)
        self.reply(rest)

    def observe(self, text: str, error: str | None = None) -> None:
        """Answer all the calls of the last step with one text, a line each if it has as many lines as they."""
        if error is None and (found := _CALL_ERROR.search(text) if _RETRY_ADVICE in text else None):
            text, error = text[: found.start()], text[found.end() :].partition(_RETRY_ADVICE)[0]
        text = _RESULT_PREFIX.sub("", text)
        text = "\n".join(filter(None, (text.strip(), error)))
        waiting = sum(call.result is None for step in self.steps[-1:] for call in step.calls)
        if error is not None and not waiting and self.steps and self.steps[-1].calls:
            # The error follows what the call printed before it raised.
            call = self.steps[-1].calls[-1]
            call.result, call.error = f"{call.result}\n{text}".strip(), True
            return
        lines = text.split("\n")
        is_line_each = error is None and len(lines) == waiting
        for answer in lines if is_line_each else [text, *[""] * (waiting - 1)]:
            self.result(answer, error=error is not None)
        self._text_calls = 0

    def _item(self, item: Json, source: int, agent: object) -> None:
        kind = item["type"]
        if kind.endswith(RESULT_ITEM_ENDINGS):
            self._open = None
            self.result(result_text(first(item, "output", "result", "tools")), call_id_of(item), error=failed(item))
        elif kind == "mcp_approval_response":
            if item.get("approve") is False and self.awaits(request := item.get("approval_request_id")):
                self._open = None
                self.result(string(item.get("reason")) or "The user refused this call.", request, error=True)
        elif (request := item.get("approval_request_id")) and self.awaits(request):
            # The call was made when the model asked for approval.
            if result := item_call(item)[1]:
                self.result(result.text, request, error=result.error)
        elif kind in ("reasoning", "program", "mcp_approval_request") or kind.endswith("_call"):
            step = self._open = self._open or self.turn(source, agent)
            self._open_to_text = self.recorded = True
            if kind == "reasoning":
                self.say(step, reasoning=reasoning_of(item))
                return
            made, result = item_call(item)
            call = self.call(step, *made)
            call.result, call.error = result.text if result else None, failed(item)


def _has_only_chat_values(message: Json) -> bool:
    """An SDK's dump of a message lists every field that the message could have had."""
    return _CHAT_KEYS.issuperset(compress(message, message.values()))


def _function_calls(listed: Any) -> list[tuple[Any, Any, Any]]:
    """The name, the arguments and the id of each call, or nothing if one is not written as OpenAI does."""
    try:
        return [(call["function"]["name"], call["function"]["arguments"], call["id"]) for call in listed]
    except (TypeError, KeyError):
        return []


def _dialect(message: Json) -> str | None:
    """The dialects are all read by the same code, and differ only in what the summary calls them."""
    if "parts" in message or "toolInvocations" in message:
        if is_pydantic_message(message):
            return "pydantic-ai"
        if is_ui_message(message):
            return "vercel-ai"
    if kind := message.get("type"):
        if "lc" in message or kind in ("human", "ai"):
            return "langchain"
        if is_item(message):
            return "openai-responses"
    for block in objects(message.get("content")):
        if block.get("type") in _ANTHROPIC_BLOCKS:
            return "anthropic"
        if block.get("type") == "tool-call":
            return "vercel-ai"
    return None


def _from_other(message: Any, source: int) -> Json:
    message = unwrapped(message)
    if isinstance(message, list) and len(message) == 2 and isinstance(message[0], str):
        return {"role": message[0], "content": message[1]}
    if not isinstance(message, dict):
        raise OatError(
            f"message {source} is {string(message)[:40] or 'null'}. Give an object with `role` and `content`."
        )
    return message
