"""LangSmith's runs, which are spans. All of those with one trace id are a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.outcomes import score_value
from oat._data.readers.spans.assembly import assemble
from oat._data.readers.spans.span import Kind, Span, nanoseconds
from oat._data.readers.values import Json, dig, first, identifier, mapping, objects, string, word
from oat._data.runs import Run

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool"}


def detect(record: Json) -> bool:
    return any("run_type" in run or "dotted_order" in run for run in (record, *objects(record.get("runs"))[:1]))


def split(records: list[Json], origin: Origin) -> Iterator[Json]:
    merged: dict[str, Json] = {}
    for source, record in enumerate(run for outer in records for run in _with_children(outer, None)):
        # A run is posted when it starts and patched when it ends.
        key = identifier(first(record, "id", "run_id")) or f"record {source}"
        run = merged.setdefault(key, {"source": source})
        run |= {name: value for name, value in record.items() if value not in (None, {}) and name != "source"}
        run["id"] = key
    traces: defaultdict[str, list[Json]] = defaultdict(list)
    for run in merged.values():
        traces[identifier(run.get("trace_id")) or _root_id(run, merged)].append(run)
    for trace_id, runs in traces.items():
        root = next((run for run in runs if not run.get("parent_run_id")), runs[0])
        yield {**root, "id": trace_id, "runs": sorted(runs, key=lambda run: string(run.get("dotted_order")))}


def read(trace: Json, origin: Origin) -> Run:
    feedback = mapping(unwrapped(trace.get("feedback_stats")))
    scores = {name: score_value(mapping(stats)) for name, stats in feedback.items()}
    spans = [_span(run, trace["id"]) for run in trace["runs"]]
    run = assemble(spans, origin, trace["id"], {"scores": scores} if scores else {})
    run.task_id = identifier(trace.get("reference_example_id"))
    return run


def _with_children(record: Json, parent: object) -> Iterator[Json]:
    if record.keys() & {"run_type", "dotted_order", "id", "run_id"}:
        yield {**record, "parent_run_id": record.get("parent_run_id") or parent}
    for child in objects(first(record, "child_runs", "runs")):
        yield from _with_children(child, first(record, "id", "run_id"))


def _root_id(run: Json, merged: dict[str, Json]) -> str:
    seen = set()
    while (parent := string(run.get("parent_run_id"))) in merged and parent not in seen:
        seen.add(parent)
        run = merged[parent]
    return parent or string(run["id"])


def _span(run: Json, trace_id: str) -> Span:
    span = Span(
        source=run["source"],
        id=run["id"],
        trace=trace_id,
        parent=identifier(run.get("parent_run_id")),
        start=nanoseconds(run.get("start_time")),
        end=nanoseconds(run.get("end_time")),
        kind=_KINDS.get(word(run.get("run_type")), "other"),
        name=string(run.get("name")),
        agent=identifier(dig(run, "extra", "metadata", "lc_agent_name")),
        tools=objects(dig(run, "extra", "invocation_params", "tools")),
        given=unwrapped(run.get("inputs")),
        returned=unwrapped(run.get("outputs")),
        error=identifier(run.get("error")),
    )
    if span.kind == "tool":
        span.given, span.returned = _inner(span.given, "input"), _inner(span.returned, "output")
        span.take_tool_message()
    return span.take_payloads()


def _inner(payload: object, key: str) -> object:
    return payload[key] if isinstance(payload, dict) and list(payload) == [key] else payload


FORMAT = Format("langsmith", detect, read, split, is_log=True)
