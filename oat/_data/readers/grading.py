"""Giving a run the task, the outcome and the step labels that the user named or supplied."""

from __future__ import annotations

from typing import Any

from msgspec import UNSET

from oat._data.readers.jsontext import unquoted
from oat._data.readers.labels import Label, Labels, steps_holding
from oat._data.readers.options import ReadOptions
from oat._data.readers.outcomes import NoThresholdError, lookup, verdict
from oat._data.readers.tally import Tally
from oat._data.readers.values import identifier, mapping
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


def name_task(run: Run, record: Any, field: str | None, tally: Tally) -> None:
    """Take the task from the field that the user named, or else from a plain `task_id`."""
    if field is None:
        run.task_id = run.task_id or identifier(unquoted(_field_value(run, record, "task_id")))
        return
    run.task_id, run.task_alias = identifier(unquoted(_field_value(run, record, field))), None
    if run.task_id is not None:
        tally.matched["task_id"] += 1
    else:
        tally.saw_fields(run, record)
        tally.note(f"there is no field, metadata key or attribute {field!r}, so the task has no id")


def grade(run: Run, record: Any, file_name: str | None, options: ReadOptions, tally: Tally) -> None:
    """A label outranks a named field, which replaces the file's own grade. A label may name the run's file."""
    labels, field = options.label_table, options.outcome
    key, label = (_label_of(run, file_name, labels) if labels else None) or (None, Label(None))
    has_column = bool(labels and labels.has_named_outcome)
    value = None if field is None else _field_value(run, record, field)
    if key is not None:
        tally.labels_used[key] += 1
    if value is not None:
        tally.matched["outcome"] += 1

    if label.success is not None:
        if run.success not in (None, label.success):
            tally.note("the label overrules the outcome in the file")
        run.success, run.grade = label.success, label.grade
    elif field is None:
        tally.matched["own grade"] += 1
    elif value is None or (key is not None and has_column):
        # The file's own grade may answer another question than the one that the user named.
        run.success, run.grade = None, UNSET
        if not has_column:
            tally.saw_fields(run, record)
            tally.note(f"there is no field or score {field!r}, so the outcome is unknown")
    else:
        run.grade = UNSET
        try:
            run.success = verdict(value, options.threshold, field)
        except NoThresholdError as error:
            run.success, tally.refusal = None, tally.refusal or str(error)
    if label.error_steps is not None:
        run.error_steps = steps_holding(run, label.error_steps) if label.by_message else list(label.error_steps)


def _label_of(run: Run, file_name: str | None, labels: Labels) -> tuple[str, Label] | None:
    own_ids = [run.id, run.trace_id, identifier(run.metadata.get("session_id"))]
    own_ids += dict.fromkeys(step.trace_id for step in run.steps)
    if file_name:
        base = file_name.rpartition("/")[2]
        own_ids += [file_name, base, base.rpartition(".")[0], base.partition(".")[0]]
    task_ids = [run.task_id, run.task_alias] if run.task_id else own_ids
    # A task's grade is that of the attempt which was handed in.
    is_discarded = run.metadata.get("chosen_attempt") is False
    return labels.runs.find(own_ids) or (None if is_discarded else labels.tasks.find(task_ids))


def _field_value(run: Run, record: Any, path: str) -> Any:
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
