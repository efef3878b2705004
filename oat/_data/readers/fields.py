"""Finding a field that the user names, wherever the run's format keeps it."""

from __future__ import annotations

from typing import Any

from oat._data.readers.outcomes import lookup
from oat._data.readers.values import mapping
from oat._data.runs import Run

# Where tools put what their users attach to a run. Those that end in a name of a tool are prefixes of attributes.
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
        is_present = holder in keys or "." in holder
        if is_present and (value := lookup(record, f"{holder}.{path}")) is not None:
            return value
    return None
