"""A log of requests to a model, with their responses or streamed events. A conversation is a run."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from oat._data.readers.content import call_id_of
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import content_of, is_item, is_message, opened, role_of
from oat._data.readers.outcomes import OUTCOME_FIELDS
from oat._data.readers.replies import reply_in
from oat._data.readers.streams import events_in, is_event
from oat._data.readers.values import Json, dig, first, identifier, items, mapping, objects, string, word

# A record with one of these stands for a whole run, even if it also names its model.
_RUN_FIELDS = ("id", "run_id", "task_id", "instance_id", "traj_id", *OUTCOME_FIELDS)
_HISTORY_KEYS = ("messages", "input", "contents")


def detect(record: Json) -> bool:
    if is_event(record) or _wrapped_request(record) or (record.get("previous_response_id") and "input" in record):
        return True
    if ("model" not in record and "modelId" not in record) or any(field in record for field in _RUN_FIELDS):
        return False
    if isinstance(record.get("input"), str):
        return word(dig(record, "response", "object")) == "response"
    asked = objects(first(record, *_HISTORY_KEYS))
    return bool(asked) and is_message(asked[-1]) and role_of(asked[-1]) != "assistant"


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    """Keep the last request of each conversation, with all that came before it. Conversations may be interleaved."""
    yield from _longest(_chained(_requests(records)))


def _wrapped_request(record: Json) -> Json:
    request = mapping(unwrapped(first(record, "request", "body")))
    request = mapping(unwrapped(first(request, "body", "json"))) or request
    is_responses = "input" in request and ("model" in request or "previous_response_id" in request)
    return request if "messages" in request or "contents" in request or is_responses else {}


def _requests(records: list[Json]) -> list[Json]:
    """Each request, with the response that it holds or that follows it."""
    requests: list[Json] = []
    streams: dict[str, list[Json]] = {}
    for record in records:
        last = requests[-1] if requests else {}
        if request := _wrapped_request(record):
            requests.append({**record, **request, "id": None, "response": unwrapped(record.get("response"))})
        elif first(record, *_HISTORY_KEYS) is not None:
            requests.append(dict(record))
        elif is_event(record) or isinstance(last.get("response"), list):
            _stream_of(record, requests, streams).append(record)
        elif last and not last.get("response"):
            last["response"] = record
        else:
            requests.append(dict(record))
    return requests


def _stream_of(event: Json, requests: list[Json], streams: dict[str, list[Json]]) -> list[Json]:
    """The events so far of the stream that this one belongs to. Only chat chunks name their stream."""
    key = string(event.get("id")) if "choices" in event else ""
    is_waiting = bool(requests) and not requests[-1].get("response")
    if key in streams and not is_waiting:
        return streams[key]
    is_opening = bool(key) or event.get("type") in ("message_start", "response.created") or "messageStart" in event
    current = requests[-1].get("response") if requests else None
    if isinstance(current, list) and not (is_opening and _has_ended(current)):
        return current
    if not is_waiting:
        requests.append({"messages": []})
    stream = requests[-1]["response"] = []
    if key:
        streams[key] = stream
    return stream


def _has_ended(events: list[Json]) -> bool:
    if not events or "choices" not in events[-1]:
        return bool(events)
    return any(choice.get("finish_reason") for event in events[-2:] for choice in objects(event.get("choices")))


def _history(request: Json) -> list[Any]:
    asked = unwrapped(first(request, *_HISTORY_KEYS))
    return [{"role": "user", "content": asked}] if isinstance(asked, str) else items(asked)


def _reply(request: Json) -> list[Json]:
    return reply_in(request.get("response")) or objects(request.get("output"))


def _response_of(request: Json) -> Json:
    """The response object, which a stream's events and an HTTP log hold within them."""
    response = request.get("response")
    streamed = [event.get("response") for event in events_in(response)]
    candidates = [unwrapped(dig(response, "body")), response, *streamed, request]
    return next((found for found in objects(candidates) if found.get("id")), {})


def _chained(requests: list[Json]) -> list[Json]:
    """Give back its history to each request that left it on the server, and drop the requests that it continues."""
    by_response = {identifier(_response_of(request).get("id")): n for n, request in enumerate(requests)}
    by_response.pop(None, None)
    latest: dict[str, int] = {}
    previous: dict[int, int] = {}
    for n, request in enumerate(requests):
        named = request.get("previous_response_id") or _response_of(request).get("previous_response_id")
        conversation = dig(request, "conversation", "id") or request.get("conversation")
        stored = identifier(conversation) if "input" in request else None
        earlier = by_response.get(identifier(named), latest.get(stored or ""))
        if earlier is not None and earlier != n:
            previous[n] = earlier
        if stored:
            latest[stored] = n
    continued = set(previous.values())
    ends = {}
    for n in range(len(requests)):
        if n not in continued:
            chain = {n: None}
            while (earlier := previous.get(next(reversed(chain)))) is not None and earlier not in chain:
                chain[earlier] = None
            ends[min(chain), n] = _joined([requests[link] for link in reversed(chain)])
    return [ends[place] for place in sorted(ends)]


def _joined(chain: list[Json]) -> Json:
    *earlier, last = chain
    if not earlier:
        return last
    history = [message for request in earlier for message in _history(request) + _reply(request)]
    return {
        **chain[0],
        **{key: value for key, value in last.items() if value is not None},
        "messages": None,
        "input": history + _history(last),
        "response": last.get("response"),
        "output": last.get("output"),
        "previous_response_id": chain[0].get("previous_response_id"),
    }


def _longest(requests: list[Json]) -> list[Json]:
    """Where each request repeats the conversation so far, a later one takes the place of the one it continues."""
    conversations: list[Json] = []
    waiting: defaultdict[int, deque[tuple[int, Json]]] = defaultdict(deque)
    for request in requests:
        history, reply = _history(request), _reply(request)
        prefixes = _prefix_hashes(objects(history) + reply)
        asked = len(prefixes) - len(reply)
        place = _continued(prefixes[:asked], waiting, conversations)
        if place is None:
            place = len(conversations)
            conversations.append(request)
        conversations[place] = request
        # The reply tells apart conversations that began alike, unless the client rewrote it.
        for prefix in {*prefixes[asked - 1 : asked], *prefixes[-1:]}:
            waiting[prefix].append((place, request))
    return conversations


def _continued(
    prefixes: list[int], waiting: dict[int, deque[tuple[int, Json]]], conversations: list[Json]
) -> int | None:
    """The place of the conversation that a request continues, or tries again after an error."""
    for place, earlier in waiting.get(prefixes[-1], ()) if prefixes else ():
        if conversations[place] is earlier and earlier.get("response") and not _reply(earlier):
            return place
    for prefix in reversed(prefixes[:-1]):
        while queue := waiting.get(prefix):
            place, earlier = queue.popleft()
            if conversations[place] is earlier:
                return place
    return None


def _prefix_hashes(messages: list[Json]) -> list[int]:
    hashes = [0]
    for message in map(opened, messages):
        text, _, calls, _ = content_of(message)
        call_ids = [call_id_of(message)] if is_item(message) else [call.id for call in calls]
        hashes.append(hash((hashes[-1], role_of(message), text, string(call_ids))))
    return hashes[1:]


FORMAT = Format("api-log", detect, chat.read, split, is_log=True, has_dialects=True)
