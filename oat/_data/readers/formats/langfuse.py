"""Langfuse's trace downloads, traces from its API, and lists of observations. A trace, or a session, is a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.outcomes import score_value
from oat._data.readers.spans.assembly import assemble, find_plain_tools
from oat._data.readers.spans.conversations import Outline, conversations, outline_of
from oat._data.readers.spans.scores import others_scores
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


def detect(record: Json) -> bool:
    return any(observations_in(download) for download in _downloads(record)[:1])


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    spans: defaultdict[str | None, list[Span]] = defaultdict(list)
    fields: defaultdict[str | None, Json] = defaultdict(dict)
    sessions: dict[str | None, str | None] = {}
    scores: defaultdict[str | None, list[tuple[str, object]]] = defaultdict(list)
    for place, download in enumerate(download for record in records for download in _downloads(record)):
        listed = observations_in(download)
        trace = mapping(download.get("trace")) or (download if listed else {})
        for source, observation in enumerate(listed or filter(is_observation, [download]), 0 if listed else place):
            trace_id = identifier(first(observation, "traceId", "trace_id"))
            spans[trace_id].append(_span(observation, source))
            fields[trace_id] = trace or fields[trace_id]
            sessions[trace_id] = sessions.get(trace_id) or _session_of(observation) or _session_of(trace)
        own_ids = {identifier(first(observation, "traceId", "trace_id")) for observation in listed}
        for score in objects(download.get("scores")) or objects(trace.get("scores")):
            graded = identifier(first(score, "traceId", "trace_id")) or _session_of(score)
            for key in [graded] if graded else own_ids:
                scores[key].append((string(score.get("name")), score_value(score)))
    for run in conversations({trace_id: outline_of(own, sessions[trace_id]) for trace_id, own in spans.items()}):
        session = sessions[run[0]]
        yield {
            **{key: value for trace_id in run for key, value in fields[trace_id].items() if value is not None},
            "id": session if session and len(run) > 1 else run[0],
            "sessionId": session,
            "input": fields[run[0]].get("input"),
            "spans": [span for trace_id in run for span in spans[trace_id]],
            "scores": others_scores(score for key in (*run, session) for score in scores.get(key, ())),
        }


def outline(records: list[Json]) -> Outline | None:
    """Outline the one trace in these records, or return None if no agent acts in it."""
    observations = observations_in(records[0])
    spans = [_span(observation, 0) for observation in observations]
    session = next(filter(None, map(_session_of, observations)), None)
    return outline_of(spans, session) if any(span.kind != "other" or span.outputs for span in spans) else None


def read(trace: Json, origin: Origin) -> Run:
    spans = trace["spans"]
    for span in spans:
        if span.kind == "tool":
            span.take_tool_message()
    find_plain_tools(spans, spans)
    root = Span(source=0, id=None, given=trace.get("input"), returned=trace.get("output")).take_payloads()
    metadata = {"scores": trace["scores"], "session_id": trace.get("sessionId")}
    return assemble([root, *spans], origin, trace["id"], {key: value for key, value in metadata.items() if value})


def _downloads(record: Json) -> list[Json]:
    """A session, or a page of traces, holds a download for each."""
    listed = objects(first(record, "traces", "data"))
    return listed if listed and "observations" in listed[0] else [record]


def _session_of(record: Json) -> str | None:
    return identifier(first(record, "sessionId", "session_id"))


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


DOWNLOAD = Format("langfuse", detect, read, split, is_log=True)
OBSERVATIONS = Format("langfuse", is_observation, read, split, is_log=True)
