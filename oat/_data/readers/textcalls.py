"""Calls that a model wrote into its text, for want of a field to put them in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from oat._data.readers.content import CallPart, call_of
from oat._data.readers.jsontext import arguments, python_literal, unwrapped
from oat._data.readers.values import first, mapping, objects, string

_ACTION = re.compile(r"^Action(?: \d+)?:[ \t]*", re.MULTILINE)
_ACTION_INPUT = re.compile(r"^Action Input(?: \d+)?:", re.MULTILINE)
_JSON_ACTION = re.compile(r"^Action:\s*(?:```(?:json)?\s*)?(\{.*\})\s*(?:```\s*)?\Z", re.MULTILINE | re.DOTALL)
_BRACKET_ACTION = re.compile(r"^Action(?: \d+)?: *\w+\[.*\]\s*\Z", re.MULTILINE)
# Actions that speak to the person, and are no tool.
_SPEAKING_ACTIONS = ("respond", "Final Answer")
_CALL_LIST = "Calling tools:\n["
_NAME = re.compile(r"[^\s\[(]*")


def between(text: str, opening: str, closing: str) -> tuple[str, list[str]]:
    """The text outside these tags, and what each pair holds. Stop sequences often cut off the last closing tag."""
    head, *pieces = text.split(opening)
    if not pieces:
        return text, []
    parts = [piece.partition(closing) for piece in pieces]
    return (head + "".join(after for _, _, after in parts)).strip(), [inside for inside, _, _ in parts]


class WrittenCalls(NamedTuple):
    text: str
    calls: list[CallPart]
    reasoning: str = ""


def may_hold_calls(text: str) -> bool:
    return "<" in text or "Action" in text or _CALL_LIST in text


def calls_in_text(text: str) -> WrittenCalls:
    """The calls in a turn's text, in those notations that prose does not fall into by chance."""
    if "<" in text and (tagged := WrittenCalls(*tagged_calls(text))).calls:
        return tagged
    if _CALL_LIST in text:
        # smolagents replays its calls as a Python list.
        before, _, listed = text.partition(_CALL_LIST)
        if calls := [call_of(call) for call in objects(python_literal("[" + listed.strip()))]:
            return WrittenCalls(before.strip(), calls)
    if "Action" in text:
        return _action_calls(text)
    return WrittenCalls(text, [])


def _action_calls(text: str) -> WrittenCalls:
    if _ACTION_INPUT.search(text) or (text.startswith("Thought") and _BRACKET_ACTION.search(text)):
        return WrittenCalls(*react_calls(text))
    found = _JSON_ACTION.match(text, text.rfind("Action:"))
    action = mapping(unwrapped(found[1])) if found else {}
    name, given = first(action, "name", "action"), first(action, "arguments", "action_input")
    if found is None or not isinstance(name, str) or given is None:
        return WrittenCalls(text, [])
    thought = text[: found.start()].strip()
    if name in _SPEAKING_ACTIONS:
        return WrittenCalls(string(mapping(given).get("content", given)), [], thought)
    return WrittenCalls(thought, [CallPart(name, given, None)])


def tagged_calls(text: str) -> tuple[str, list[CallPart]]:
    """`<tool_call>{...}</tool_call>` and `<function=name><parameter=key>`, with the text around them."""
    if "<function=" in text:
        rest, bodies = between(text, "<function=", "</function>")
        rest = rest.replace("<tool_call>", "").replace("</tool_call>", "").strip()
        return rest, [_function_tag(body) for body in bodies]
    if "</tool_call>" in text or "<tool_call>\n{" in text or "<tool_call>{" in text:
        rest, bodies = between(text, "<tool_call>", "</tool_call>")
        return rest, [json_call(body) for body in bodies]
    return text, []


def json_call(text: str) -> CallPart:
    """A call written as JSON. One that does not decode keeps its text, and its name where that can be made out."""
    call = arguments(text.strip())
    if isinstance(call, dict):
        return call_of(call)
    name = re.search(r'"name":\s*"([^"]*)"', call)
    return CallPart(name[1] if name else "unparsed", call, None)


def react_calls(text: str) -> tuple[str, list[CallPart]]:
    """`Action: name` with `Action Input:`, or `Action: name[input]` on one line."""
    thought, *actions = _ACTION.split(text)
    return (thought.strip(), [_react_call(action) for action in actions]) if actions else (text, [])


def last_fence(text: str, languages: tuple[str, ...] | None = None) -> tuple[str, str | None]:
    """The text around the last fenced block in one of these languages, and the block."""
    for opening, closing in reversed(list(_fences(text))):
        if languages is None or opening[1].strip() in languages:
            rest = text[: opening.start()] + text[closing.end() :]
            return rest.strip(), text[opening.end() : closing.start()].strip()
    return text, None


def command_call(command: str) -> CallPart:
    """A command line, named by its first word."""
    command = command.strip()
    return CallPart(next(iter(command.split(maxsplit=1)), ""), {"command": command}, None)


def _fences(text: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    marks = re.finditer(r"```([\w+-]*[ \t]*)\r?$", text, re.MULTILINE)
    return zip(marks, marks, strict=False)


def _function_tag(body: str) -> CallPart:
    name, _, rest = body.partition(">")
    _, parameters = between(rest, "<parameter=", "</parameter>")
    pairs = (parameter.partition(">") for parameter in parameters)
    given = {key.strip(): value.removeprefix("\n").removesuffix("\n") for key, _, value in pairs}
    return CallPart(name.strip(), given or rest.strip(), None)


def _react_call(action: str) -> CallPart:
    head, *given = _ACTION_INPUT.split(action.partition("\nObservation")[0], maxsplit=1)
    head = head.strip()
    if given:
        return CallPart(head, given[0].strip(), None)
    if head.startswith("{"):
        return json_call(head)
    _, block = last_fence(head)
    if block is not None:
        return command_call(block)
    name = _NAME.findall(head)[0]
    rest = head[len(name) :].strip()
    return CallPart(name, rest[1:-1] if rest[:1] + rest[-1:] in ("[]", "()") else rest, None)
