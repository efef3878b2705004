"""Finding a field that the user names, wherever the run's format keeps it."""

from __future__ import annotations

from typing import Any

from oat._data.readers.outcomes import lookup
from oat._data.readers.values import mapping
from oat._data.runs import Run

# Where tools put what their users attach to a run. The dotted ones are mostly prefixes of span attributes.
_HOLDERS = (
    "scores",
    "metadata",
    "extra.metadata",
    "extra_info",
    "metrics",
    "ai.telemetry.metadata",
    "langfuse.trace.metadata",
    "langfuse.observation.metadata",
    "langsmith.metadata",
    "traceloop.association.properties",
)


def field_value(run: Run, record: Any, path: str) -> Any:
    """The value of a score, a field, a key of the metadata or a span attribute; or None."""
    for place in (run.metadata.get("scores"), record, run.metadata):
        if place and (value := lookup(place, path)) is not None:
            return value
    keys = mapping(record).keys()
    for holder in _HOLDERS:
        full_path = f"{holder}.{path}"
        may_hold = full_path in keys or holder in keys or holder.partition(".")[0] in keys
        if may_hold and (value := lookup(record, full_path)) is not None:
            return value
    return None
