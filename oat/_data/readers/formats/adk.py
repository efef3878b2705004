"""The events of Google's Agent Development Kit: bare, in a session, or in the results of `adk eval`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from oat._data.readers.builder import StepBuilder
from oat._data.readers.content import split_content
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats.chat import finished_run
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.parts import gemini_parts
from oat._data.readers.values import Json, dig, mapping, objects, string
from oat._data.runs import Call, Run

# The framework makes these calls itself, to pause for a person.
_PAUSES = ("adk_request_confirmation", "adk_request_credential")
_GRADES = {"1": True, "PASSED": True, "2": False, "FAILED": False}


def _field(record: Any, name: str) -> Any:
    """ADK writes its fields in snake case, or in camel case over HTTP."""
    fields, (head, *rest) = mapping(record), name.split("_")
    return fields.get(name, fields.get(head + "".join(map(str.title, rest))))


def is_event(record: Json) -> bool:
    return "author" in record and (
        "invocation_id" in record or "invocationId" in record or isinstance(record.get("actions"), dict)
    )


def is_session(record: Json) -> bool:
    if "events" in record:
        return any(map(is_event, objects(record["events"])[:1])) or (
            "state" in record and bool(_field(record, "app_name"))
        )
    return "eval_case_results" in record or "evalCaseResults" in record


def split_sessions(record: Json, origin: Origin) -> Iterator[Json]:
    if "events" in record:
        yield record
    for case in objects(_field(record, "eval_case_results")):
        grade = _GRADES.get(string(_field(case, "final_eval_status")))
        yield {**mapping(_field(case, "session_details")), "task_id": _field(case, "eval_id"), "success": grade}


def split_events(events: list[Json], origin: Origin) -> Iterator[Json]:
    """Rows of ADK's database name their session. Events as a runner gives them do not."""
    sessions = defaultdict(list)
    for event in events:
        sessions[string(_field(event, "session_id"))].append(event)
    return ({"id": name, "events": own} for name, own in sessions.items())


def read(session: Json, origin: Origin) -> Run:
    builder = StepBuilder()
    made: dict[str, Call] = {}
    for source, event in _without_pieces(_after_rewinds(objects(session.get("events")))):
        content = mapping(unwrapped(event.get("content")))
        text, reasoning, calls, results = split_content(gemini_parts(content.get("parts")))
        calls = [call for call in calls if call.name not in _PAUSES]
        heard = string(dig(_field(event, "input_transcription"), "text"))
        text = text or heard or string(dig(_field(event, "output_transcription"), "text"))
        is_turn = event.get("author") != "user" and content.get("role") != "user" and not heard
        if is_turn and (text or reasoning or calls):
            step = builder.turn(source, event.get("author"), text, reasoning)
            made |= {string(call.id): builder.call(step, *call) for call in calls}
        paused = mapping(_field(event.get("actions"), "requested_tool_confirmations"))
        for result in results:
            if result.name in _PAUSES or string(result.id) in paused:
                continue
            is_error = result.error or bool(dig(unwrapped(result.text), "error"))
            if result.id and not builder.awaits(result.id) and (call := made.get(string(result.id))):
                # A long-running tool first answers that it has begun.
                call.result, call.error = result.text, is_error
            else:
                builder.result(result.text, result.id, error=is_error, name=result.name)
        if not is_turn:
            builder.user(text)
        builder.reply(string(_field(event, "error_message")))
    if len({step.agent for step in builder.steps}) == 1:
        for step in builder.steps:
            step.agent = None
    return finished_run(builder, session, origin)


def _after_rewinds(events: list[Json]) -> list[tuple[int, Json]]:
    """A rewind undoes all from the start of an invocation, earlier rewinds included."""
    starts = {string(_field(event, "invocation_id")): n for n, event in reversed(list(enumerate(events)))}
    kept, source = [], len(events)
    while (source := source - 1) >= 0:
        if target := string(_field(events[source].get("actions"), "rewind_before_invocation_id")):
            source = min(source, starts.get(target, source))
        else:
            kept.append((source, events[source]))
    return kept[::-1]


def _without_pieces(events: list[tuple[int, Json]]) -> Iterator[tuple[int, Json]]:
    """A streamed turn is sent again whole. Its pieces count only where the stream broke off."""
    pieces: dict[str, list[tuple[int, Json]]] = {}
    for source, event in events:
        author = string(event.get("author"))
        if event.get("partial"):
            pieces.setdefault(author, []).append((source, event))
            continue
        if author == "user":
            yield from _joined(pieces)
        elif event.get("content"):
            pieces.pop(author, None)
        yield source, event
    yield from _joined(pieces)


def _joined(pieces: dict[str, list[tuple[int, Json]]]) -> Iterator[tuple[int, Json]]:
    for author in list(pieces):
        own = pieces.pop(author)
        text = "".join(split_content(gemini_parts(dig(event, "content", "parts"))).text for _, event in own)
        yield own[0][0], {"author": author, "content": {"parts": [{"text": text}]}}


SESSION = Format("adk", is_session, read, split_sessions)
EVENTS = Format("adk", is_event, read, split_events, is_log=True)
