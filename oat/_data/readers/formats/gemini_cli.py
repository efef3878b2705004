"""Gemini CLI's sessions: one JSON object, a log of changes to one, or the output of `--output-format stream-json`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oat._data.readers.builder import StepBuilder
from oat._data.readers.content import CallPart, split_content
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats.chat import finished_run
from oat._data.readers.notices import report_unknown
from oat._data.readers.parts import gemini_parts, result_text
from oat._data.readers.values import Json, dig, first, items, mapping, objects, string, word
from oat._data.runs import Run

_SUMMARY = "<state_snapshot>"
_NOT_TYPED = re.compile(rf"\s*(<session_context>|<hook_context>|{_SUMMARY}|/[a-z][\w:-]*(\s|$))")
_ACKNOWLEDGEMENTS = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")


def detect(record: Json) -> bool:
    if "sessionId" in record:
        return "projectHash" in record or any(m.get("type") == "gemini" for m in objects(record.get("messages")))
    return record.get("type") == "gemini" or (record.get("type") == "init" and "session_id" in record)


def companions(paths: Sequence[Path]) -> dict[Path, Path]:
    """Resuming a session that was saved as JSON copies it to a log of the same name."""
    logs = {path for path in paths if path.name.startswith("session-") and path.suffix == ".jsonl"}
    return {
        path: path.with_suffix(".jsonl")
        for path in paths
        if logs and path.suffix == ".json" and path.with_suffix(".jsonl") in logs
    }


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    sessions: dict[str, Json] = {}
    session: Json = {"records": []}
    for source, record in enumerate(records):
        if "sessionId" not in record and record.get("type") != "init":
            sessions.setdefault(string(session.get("id")), session)["records"].append((source, record))
            continue
        name = string(first(record, "sessionId", "session_id"))
        held = list(enumerate(objects(record.get("messages"))))
        session = sessions.setdefault(name, {**record, "id": name, "records": held})
    yield from sessions.values()


def read(session: Json, origin: Origin) -> Run:
    builder = StepBuilder()
    for source, message in _replayed(session["records"]).values():
        text, reasoning, calls, _ = split_content(gemini_parts(message.get("content")))
        kind = word(message.get("type"))
        if kind not in ("user", "gemini", "info", "warning", "error"):
            report_unknown("a message", kind, "it is left out")
        elif kind == "user":
            _answer(builder, message.get("content"))
            if not _NOT_TYPED.match(text):
                shown = message.get("displayContent")
                builder.user(split_content(gemini_parts(shown)).text if shown else text)
        elif kind == "gemini" and text not in _ACKNOWLEDGEMENTS:
            listed = objects(message.get("toolCalls"))
            ids = {string(call.get("id")) for call in listed}
            calls = [call for call in calls if string(call.id) not in ids]
            calls += [CallPart(call.get("name"), call.get("args"), call.get("id")) for call in listed]
            thoughts = (
                f"{string(t.get('subject'))} {string(t.get('description'))}" for t in objects(message.get("thoughts"))
            )
            reasoning = reasoning or "\n".join(map(str.strip, thoughts))
            if not (text or calls or reasoning):
                continue
            step = builder.turn(source, None, text, reasoning)
            made = [builder.call(step, *call) for call in calls]
            for call, given in zip(made[len(made) - len(listed) :], listed, strict=True):
                call.error = given.get("status") in ("error", "cancelled")
                if given.get("result") is not None:
                    answers = [_response(part) for part in _responses(given["result"])]
                    call.result, is_error = answers[0] if answers else (result_text(given["result"]), False)
                    call.error |= is_error
    return finished_run(builder, session, origin)


def _responses(content: object) -> list[Json]:
    return [part for part in objects(gemini_parts(content)) if "functionResponse" in part]


def _response(part: Json) -> tuple[str, bool]:
    response = dig(part, "functionResponse", "response")
    fields = mapping(response)
    text = fields.get("error") or fields.get("output", response)
    return result_text(text), bool(fields.get("error"))


def _answer(builder: StepBuilder, content: object) -> None:
    """Newer versions also record results as the user's message, where they mostly repeat those of the calls."""
    for part in _responses(content):
        if builder.awaits(call_id := dig(part, "functionResponse", "id")):
            text, is_error = _response(part)
            builder.result(text, call_id, error=is_error)


def _replayed(records: list[tuple[int, Json]]) -> dict[str, tuple[int, Json]]:
    """The messages that stand at the end, by id. Those that a summary replaced were still steps of the run."""
    messages: dict[str, tuple[int, Json]] = {}
    is_summarised = False
    for source, record in records:
        is_summarised |= _SUMMARY in string(record.get("content") or record.get("$set") or record.get("$patch"))
        if "$rewindTo" in record:
            while messages and messages.popitem()[0] != record["$rewindTo"]:
                pass
        elif "$set" in record:
            listed = {string(message.get("id")): message for message in objects(dig(record, "$set", "messages"))}
            if listed and not (is_summarised and messages):
                messages = {key: messages.get(key, (source, message)) for key, message in listed.items()}
                messages = {key: (place, known | listed[key]) for key, (place, known) in messages.items()}
        elif "$patch" in record:
            _patch(messages, mapping(record["$patch"]), is_summarised)
        elif "id" in record or record.get("type") in ("user", "gemini"):
            key = string(record.get("id")) or f"record {source}"
            messages[key] = messages.get(key, (source,))[0], record
        else:
            _stream(messages, source, record)
    return messages


def _patch(messages: dict[str, tuple[int, Json]], patch: Json, is_summarised: bool) -> None:
    for update in (patch, *objects(patch.get("updates"))):
        if (key := string(update.get("id"))) in messages:
            source, message = messages[key]
            calls = {string(call.get("id")): call for call in objects(message.get("toolCalls"))}
            for call in objects(update.get("toolCalls")):
                calls[string(call.get("id"))] = calls.get(string(call.get("id")), {}) | call
            messages[key] = source, message | update | {"toolCalls": list(calls.values())}
    for key in () if is_summarised else items(patch.get("removeIds")):
        messages.pop(string(key), None)


def _stream(messages: dict[str, tuple[int, Json]], source: int, event: Json) -> None:
    """Add an event of `stream-json`, in which a turn's text comes in pieces and a result ends the turn."""
    kind, key = word(event.get("type")), f"event {source}"
    if kind == "tool_result":
        failure = dig(event, "error", "message") or (
            event.get("status") == "error" and (event.get("output") or "error")
        )
        response = {"error": failure} if failure else {"output": event.get("output")}
        part = {"functionResponse": {"id": event.get("tool_id"), "response": response}}
        messages[key] = source, {"type": "user", "content": [part]}
    elif kind == "message" and event.get("role") == "user":
        messages[key] = source, {"type": "user", "content": event.get("content")}
    elif kind in ("message", "tool_use"):
        if not messages or next(reversed(messages.values()))[1].get("type") != "gemini":
            messages[key] = source, {"type": "gemini"}
        turn = next(reversed(messages.values()))[1]
        if kind == "message":
            turn["content"] = string(turn.get("content")) + string(event.get("content"))
        else:
            call = {"id": event.get("tool_id"), "name": event.get("tool_name"), "args": event.get("parameters")}
            turn["toolCalls"] = [*objects(turn.get("toolCalls")), call]
    elif kind not in ("", "error", "result"):
        report_unknown("an event", kind, "it is left out")


FORMAT = Format("gemini-cli", detect, read, split, is_log=True, companions=companions)
