"""What `oat convert` writes."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.labels import step_numbers
from oat._data.readers.values import Json, identifier, objects, string
from oat._data.runs import Run, Step
from oat._errors import OatError
from oat._io.jsonout import json_line

_VERSION = 1
# Most formats have nothing to put in these.
_OPTIONAL_FIELDS = ("trace_id", "span_id", "task_alias", "series")


def converted_line(run: Run) -> bytes:
    """The run as a line of `oat convert`."""
    fields = _written_fields(run) | {"steps": [_written_fields(step) for step in run.steps]}
    return json_line(fields)


def _written_fields(record: Run | Step) -> Json:
    fields = {name: value for name, value in msgspec.structs.asdict(record).items() if value is not msgspec.UNSET}
    return {name: value for name, value in fields.items() if value is not None or name not in _OPTIONAL_FIELDS}


def detect(record: Json) -> bool:
    return (
        record.get("version") is not None
        and record.get("steps") is not None
        and not {"messages", "schema_version"} & record.keys()
    )


def read(record: Json, origin: Origin) -> Run:
    if identifier(record.get("version")) not in (None, str(_VERSION)):
        raise OatError(f"it is in version {string(record['version'])[:20]} of oat's format. Upgrade oat to read it.")
    fields = _filled(record) | {key: unwrapped(record[key]) for key in ("tools", "metadata") if record.get(key)}
    fields |= {
        "steps": unwrapped(fields.get("steps", [])),
        "version": _VERSION,
        "id": identifier(record.get("id")) or "",
        "task_id": identifier(record.get("task_id")),
        "task_alias": identifier(record.get("task_alias")),
        "success": origin.outcome(record),
        "error_steps": step_numbers(record.get("error_steps")),
    }
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Run, strict=False)
    try:
        # Tables and other tools write null for a field that was left out.
        if objects(fields["steps"]) == fields["steps"]:
            fields["steps"] = list(map(_step, fields["steps"]))
        return msgspec.convert(fields, Run, strict=False)
    except msgspec.ValidationError as error:
        raise OatError(f"it is not as `oat convert` writes it ({error}). Convert the original again.") from None


def _filled(record: Json) -> Json:
    return {key: value for key, value in record.items() if value is not None}


def _step(step: Json) -> Json:
    calls = step.get("calls")
    if isinstance(calls, list):
        step = {**step, "calls": [_filled(call) if isinstance(call, dict) else call for call in calls]}
    return _filled(step)


FORMAT = Format("oat", detect, read)
