"""Langfuse's trace downloads, traces from its API, and lists of observations. A trace is a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.outcomes import score_value
from oat._data.readers.spans.assembly import assemble, find_plain_tools
from oat._data.readers.spans.span import Kind, Span, nanoseconds
from oat._data.readers.values import Json, dig, first, identifier, mapping, objects, string, word
from oat._data.runs import Run

_KINDS: dict[str, Kind] = {"generation": "model", "tool": "tool", "agent": "agent"}


def is_observation(record: Json) -> bool:
    has_parent = "parentObservationId" in record or "parent_observation_id" in record
    return ("traceId" in record or "trace_id" in record) and (has_parent or word(record.get("type")) in _KINDS)


def observations_in(record: Json) -> list[Json]:
    listed = objects(first(record, "observations", "data")) or objects(dig(record, "trace", "observations"))
    return (
        listed
        if listed and (is_observation(listed[0]) or ("observations" in record and "traceId" in listed[0]))
        else []
    )


def split_download(record: Json, origin: Origin) -> Iterator[Json]:
    trace = mapping(record.get("trace")) or record
    scores = objects(record.get("scores")) or objects(trace.get("scores"))
    for found in split_observations(observations_in(record), origin):
        own = [score for score in scores if identifier(score.get("traceId")) in (None, found["id"])]
        yield {**trace, **found, "scores": own}


def split_observations(observations: list[Json], origin: Origin) -> Iterator[Json]:
    traces: defaultdict[str | None, list[tuple[int, Json]]] = defaultdict(list)
    for source, observation in enumerate(observations):
        traces[identifier(first(observation, "traceId", "trace_id"))].append((source, observation))
    for trace_id, listed in traces.items():
        yield {"id": trace_id, "observations": listed}


def read(trace: Json, origin: Origin) -> Run:
    spans = [_span(observation, source) for source, observation in trace["observations"]]
    for span in spans:
        if span.kind == "tool":
            span.take_tool_message()
    find_plain_tools(spans, spans)
    root = Span(source=0, id=None, given=trace.get("input"), returned=trace.get("output")).take_payloads()
    scores = {string(s.get("name")): score_value(s) for s in objects(trace.get("scores"))}
    metadata = {"scores": scores, "session_id": trace.get("sessionId")}
    return assemble([root, *spans], origin, trace["id"], {key: value for key, value in metadata.items() if value})


def _span(observation: Json, source: int) -> Span:
    kind = _KINDS.get(word(observation.get("type")), "other")
    name = string(observation.get("name")).removeprefix("running tool: ").removeprefix("execute_tool ")
    attributes = mapping(unwrapped(dig(unwrapped(observation.get("metadata")), "attributes")))
    is_error = word(observation.get("level")) == "error"
    return Span(
        source=source,
        id=identifier(observation.get("id")),
        trace=identifier(first(observation, "traceId", "trace_id")),
        parent=identifier(first(observation, "parentObservationId", "parent_observation_id")),
        start=nanoseconds(first(observation, "startTime", "start_time")),
        end=nanoseconds(first(observation, "endTime", "end_time")),
        kind=kind,
        name=name,
        agent=identifier(first(attributes, "gen_ai.agent.name", "agent_name") or (name if kind == "agent" else None)),
        call_id=attributes.get("gen_ai.tool.call.id"),
        given=unwrapped(observation.get("input")),
        returned=unwrapped(observation.get("output")),
        error=string(first(observation, "statusMessage", "status_message")) if is_error else None,
    ).take_payloads()


DOWNLOAD = Format("langfuse", lambda record: bool(observations_in(record)), read, split_download)
OBSERVATIONS = Format("langfuse", is_observation, read, split_observations, is_log=True)
