"""Spans that arrive in OTLP requests. They make the same runs as they would from a file."""

from __future__ import annotations

from oat._data.readers.chunking import Chunk
from oat._data.readers.decoding import decode
from oat._data.readers.options import ReadOptions
from oat._data.readers.sources import InputFile
from oat._data.readers.spans.containers import ids_of, recorded_span, recorded_spans
from oat._data.readers.spans.conventions import interpreted
from oat._data.readers.spans.conversations import Link, is_bare, is_lone_tool, link_of
from oat._data.readers.tally import Tally
from oat._data.readers.values import Json
from oat._data.runs import Run, Skipped

# Marked as found, so that a trace with no agent in it is passed over and is no error.
_RECEIVED = InputFile(None, "otlp", found=True)


def received_runs(records: list[Json], options: ReadOptions, tally: Tally) -> list[Run | Skipped]:
    """The runs in the spans and log records of one trace or more. A trace with no model, tool or agent gives none."""
    return decode(Chunk(_RECEIVED, "log", [{"resourceSpans": records}]), options, tally)


def received_link(records: list[Json]) -> Link | None:
    return link_of([interpreted(one) for one in recorded_spans(records)])


def are_bare(records: list[Json]) -> bool:
    """Whether only the model's client was instrumented. Any other trace shows itself in its last few spans."""
    return all(is_bare(interpreted(recorded_span(record, 0))) for record in reversed(records))


def in_session(records: list[Json], session: str) -> list[Json]:
    return [record | {"attributes.session.id": session} for record in records]


def is_one_tool(records: list[Json]) -> bool:
    return is_lone_tool([interpreted(one) for one in recorded_spans(records)])


def has_root(records: list[Json], run: Run | None = None) -> bool:
    """Whether any span, or else the top span of this run, says that it is the outermost of its process."""
    for record in reversed(records):
        if run is None or ids_of(record)[:2] == (run.trace_id, run.span_id):
            one = recorded_span(record, 0)
            if one.span.is_root and not one.is_log:
                return True
    return False
