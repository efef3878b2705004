"""OpenTelemetry spans, by the GenAI conventions or by OpenInference. A trace, or a conversation of traces, is a run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from oat._data.readers.bytestream import peek
from oat._data.readers.format import NO_ROOT, Format, Origin
from oat._data.readers.spans.assembly import assemble, find_plain_tools
from oat._data.readers.spans.containers import Recorded, holds_spans, session_of
from oat._data.readers.spans.conventions import Traces, scores, tools
from oat._data.readers.spans.conversations import Outline, conversations, outline_of
from oat._data.readers.spans.scores import others_scores
from oat._data.readers.spans.tree import SpanTree
from oat._data.readers.values import Json, present
from oat._data.runs import Run

_LANGFUSE_TYPE = "langfuse.observation.type"


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    # A server has read its spans already, to see whether their run is over.
    received = records[0].get("resourceSpans") if records else None
    traces = _of_agents(received if isinstance(received, Traces) else Traces(records))
    omits_roots = len(traces) > 1 and _omits_roots(traces)
    outlines = {trace: _outline(spans) for trace, spans in traces.items()}
    for run in conversations(outlines):
        spans, session = [one for trace in run for one in traces[trace]], outlines[run[0]].session
        # Any attribute of a span or of its process can be named as the outcome or the task.
        fields: Json = {}
        for attributes in (*(traces[trace][0].resource for trace in run), *(one.attributes for one in spans)):
            fields |= attributes
        first_id = spans[0].attributes.get("mlflow.traceRequestId") or spans[0].written_trace_id
        yield fields | {
            "id": session if session and len(run) > 1 else first_id,
            "session_id": session,
            "spans": spans,
            "omits_roots": omits_roots,
        }


def outline(records: list[Json]) -> Outline | None:
    """Outline the one trace in these records, or return None if no agent acts in it."""
    return next(map(_outline, _of_agents(Traces(records)).values()), None)


def _outline(spans: list[Recorded]) -> Outline:
    return outline_of([one.span for one in spans], session_of(spans))


def _of_agents(traces: Traces) -> dict[str | None, list[Recorded]]:
    """Traces with no model, tool or agent, such as health checks, are no runs."""
    return {
        trace: spans
        for trace, spans in traces.items()
        if any(one.span.kind != "other" or one.span.outputs for one in spans)
    }


def _omits_roots(traces: dict[str | None, list[Recorded]]) -> bool:
    """Whether an export was filtered: no trace has its root, although most have come to an answer."""
    answered = 0
    for trace, recorded in traces.items():
        spans = [one.span for one in recorded]
        if SpanTree(spans).root(trace):
            return False
        last = max(spans, key=lambda span: (span.kind in ("model", "tool"), span.start))
        answered += last.kind == "model" and not last.calls()
    return answered * 2 > len(traces)


def read(trace: Json, origin: Origin) -> Run:
    graded = others_scores(pair for one in trace["spans"] if one.events or one.resource for pair in scores(one).items())
    metadata = present(trace, "session_id") | ({"scores": graded} if graded else {})
    spans = [one.span for one in trace["spans"]]
    find_plain_tools(spans, [one.span for one in trace["spans"] if one.attributes.get(_LANGFUSE_TYPE) == "span"])
    # Every model call repeats the definitions, and the run takes the first.
    callers = (one for one in trace["spans"] if one.span.kind != "tool")
    for one in sorted(callers, key=lambda one: (one.span.start, one.span.end)):
        one.span.tools = tools(one.attributes) or one.span.tools
        if one.span.tools:
            break
    run = assemble(spans, origin, trace["id"], metadata)
    if trace["omits_roots"]:
        origin.notes.pop(NO_ROOT, None)
    return run


def companions(paths: Sequence[Path]) -> dict[Path, Path]:
    """Messages may be exported as logs, in files beside a folder's one file of spans."""
    logs = [path for path in paths if b'"resourceLogs"' in peek(path, 64)]
    spans = {
        folder: [path for path in paths if path.parent == folder and b'"resourceSpans"' in peek(path, 64)]
        for folder in {log.parent for log in logs}
    }
    return {log: spans[log.parent][0] for log in logs if len(spans[log.parent]) == 1 and spans[log.parent] != [log]}


FORMAT = Format("otel", holds_spans, read, split, is_log=True, companions=companions)
