"""Files of OpenAI's and Anthropic's batch APIs. A request and the result with its `custom_id` are a run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from oat._data.readers.bytestream import peek
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.replies import reply_in
from oat._data.readers.values import Json, dig, first, identifier, mapping, string
from oat._data.runs import Run
from oat._errors import OatError

_CUSTOM_ID = re.compile(rb'"custom_id"\s*:\s*("[^"]*")')
_RESULT_KEY = re.compile(rb'"(?:response|result)"\s*:')
_REQUEST_KEY = re.compile(rb'"(?:body|params)"\s*:')
_LARGEST_INPUT = 200 << 20


def detect(record: Json) -> bool:
    return "custom_id" in record and "messages" not in record and (bool(_request(record)) or _is_result(record))


def split(lines: list[Json], origin: Origin) -> Iterator[Json]:
    """Results come in any order. Where an id was used in two batches, a result answers the latest request."""
    first_requests = {identifier(line.get("custom_id")): line for line in reversed(lines) if _request(line)}
    latest, answered = dict(first_requests), set()
    runs: list[tuple[Json, Json]] = []
    for line in lines:
        key = identifier(line.get("custom_id"))
        if _request(line):
            latest[key] = line
        if _is_result(line):
            runs.append((latest.get(key, {}), line))
            answered.add(id(runs[-1][0]))
    runs += [(line, {}) for line in lines if _request(line) and id(line) not in answered]
    order = {id(line): n for n, line in enumerate(lines)}
    for asked, result in sorted(runs, key=lambda run: order[id(run[0] or run[1])]):
        response = result.get("response") or result.get("result")
        yield {**asked, **result, **_request(asked), "id": (asked or result).get("custom_id"), "response": response}


def read(exchange: Json, origin: Origin) -> Run:
    if not reply_in(exchange["response"]):
        response = mapping(exchange["response"])
        error = exchange.get("error") or dig(response, "body", "error") or first(response, "error", "type")
        if error:
            raise OatError(f"the request failed ({string(dig(error, 'message') or error)[:200]}). Send it again.")
        if not any(message.get("role") == "assistant" for message in map(mapping, chat.messages_in(exchange) or [])):
            raise OatError("the request has no result. Give the batch's output file along with its input file.")
        origin.note("the request has no result, so the last step is missing: give the batch's output file too")
    elif not _request(exchange):
        origin.note("the result has no request, so the task is missing: give the batch's input file too")
    return chat.read(exchange, origin)


def result_files(paths: Sequence[Path]) -> dict[Path, Path]:
    """Each output file, with the input file that holds its first id. Of several, the one with the most similar path."""
    inputs, outputs = [], {}
    for path in paths:
        head = peek(path).partition(b"\n")[0] if path.suffix in (".jsonl", ".ndjson", ".json") else b""
        if custom_id := _CUSTOM_ID.search(head):
            request, result = _REQUEST_KEY.search(head), _RESULT_KEY.search(head)
            if result and (request is None or result.start() < request.start()):
                outputs[path] = custom_id[1]
            elif request:
                inputs.append(path)
    holders: dict[Path, list[Path]] = {}
    for path in inputs if outputs else ():
        held = set(_CUSTOM_ID.findall(peek(path, _LARGEST_INPUT)))
        for output in (output for output, first_id in outputs.items() if first_id in held):
            holders.setdefault(output, []).append(path)
    return {output: _most_similar(output, candidates) for output, candidates in holders.items()}


def _most_similar(path: Path, candidates: list[Path]) -> Path:
    return max(candidates, key=lambda other: SequenceMatcher(None, str(path), str(other)).ratio())


def _request(line: Json) -> Json:
    return mapping(unwrapped(first(line, "body", "params")))


def _is_result(line: Json) -> bool:
    return any(line.get(key) for key in ("response", "result", "error"))


FORMAT = Format("batch", detect, read, split, is_log=True, companions=result_files)
