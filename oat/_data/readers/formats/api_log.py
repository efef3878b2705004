"""A log of requests to a model, each repeating its conversation so far, with their responses or streamed chunks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import content_of, is_message, opened, role_of
from oat._data.readers.outcomes import OUTCOME_FIELDS
from oat._data.readers.values import Json, dig, first, items, mapping, objects, present, string

# A record with one of these stands for a whole run, even if it also names its model.
_RUN_FIELDS = ("id", "run_id", "task_id", "instance_id", "traj_id", *OUTCOME_FIELDS)


def detect(record: Json) -> bool:
    if _is_chunk(record) or _wrapped_request(record):
        return True
    if "model" not in record or any(field in record for field in _RUN_FIELDS):
        return False
    asked = objects(first(record, "messages", "input"))
    return bool(asked) and is_message(asked[-1]) and role_of(asked[-1]) != "assistant"


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    """Keep the longest request of each conversation. Conversations may be interleaved."""
    conversations: list[Json] = []
    waiting: dict[int, list[int]] = {}
    for request in _requests(records):
        prefixes = [0]
        for message in objects(first(request, "messages", "input")):
            text, _, calls, _ = content_of(opened(message))
            prefixes.append(hash((prefixes[-1], role_of(message), text, string([call.id for call in calls]))))
        earlier = next((waiting[prefix] for prefix in reversed(prefixes[1:-1]) if waiting.get(prefix)), None)
        if earlier:
            conversations[place := earlier.pop(0)] = request
        else:
            place = len(conversations)
            conversations.append(request)
        waiting.setdefault(prefixes[-1], []).append(place)
    yield from conversations


def _is_chunk(record: Json) -> bool:
    return record.get("object") == "chat.completion.chunk"


def _wrapped_request(record: Json) -> Json:
    request = mapping(unwrapped(first(record, "request", "body")))
    request = mapping(unwrapped(request.get("body"))) or request
    return request if "messages" in request or ("input" in request and "model" in request) else {}


def _requests(records: list[Json]) -> list[Json]:
    """Each request, with the response that it holds or that follows it."""
    requests: list[Json] = []
    for record in records:
        if _is_chunk(record):
            if not requests or isinstance(requests[-1].get("response"), dict):
                requests.append({"messages": []})
            requests[-1]["response"] = items(requests[-1].get("response"))
            requests[-1]["response"].append(record)
        elif request := _wrapped_request(record):
            response = unwrapped(record.get("response"))
            requests.append({**record, **request, "id": None, "response": dig(response, "body") or response})
        elif requests and not requests[-1].get("response") and not first(record, "messages", "input"):
            requests[-1]["response"] = record
        else:
            requests.append(dict(record))
    for request in requests:
        if chunks := [chunk for chunk in objects(request.get("response")) if _is_chunk(chunk)]:
            request["response"] = _streamed(chunks)
    return requests


def _streamed(chunks: list[Json]) -> Json:
    deltas = [mapping(c.get("delta")) for chunk in chunks for c in objects(chunk.get("choices")) if not c.get("index")]
    fragments: dict[str, list[Json]] = {}
    for delta in deltas:
        for fragment in objects(delta.get("tool_calls")):
            fields = present(fragment, "id") | mapping(fragment.get("function"))
            fragments.setdefault(string(fragment.get("index")), []).append(fields)
    calls = [
        {"id": parts[0].get("id"), "name": parts[0].get("name"), "arguments": _whole(parts, "arguments")}
        for parts in fragments.values()
    ]
    texts: dict[str, Any] = {key: _whole(deltas, key) for key in ("content", "reasoning_content")}
    return {"role": "assistant", "tool_calls": calls, **texts}


def _whole(fragments: list[Json], key: str) -> str:
    return "".join(string(fragment.get(key)) for fragment in fragments)


FORMAT = Format("api-log", detect, chat.read, split, is_log=True, name_of=chat.dialect)
