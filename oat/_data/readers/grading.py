"""Giving a run the outcome and the step labels that the user supplied."""

from __future__ import annotations

from typing import Any

from oat._data.readers.fields import field_value
from oat._data.readers.labels import Label, Labels, steps_holding
from oat._data.readers.options import ReadOptions
from oat._data.readers.outcomes import verdict
from oat._data.readers.tally import Tally
from oat._data.readers.values import identifier
from oat._data.runs import Run


def grade(run: Run, record: Any, file_name: str | None, options: ReadOptions, tally: Tally) -> None:
    """A label outranks a named field, which replaces the file's own grade. A label may name the run's file."""
    labels = options.label_table
    found = _label_of(run, file_name, labels) if labels else None
    if options.outcome is not None and not tally.has_outcome_field:
        tally.has_outcome_field = field_value(run, record, options.outcome) is not None
    if found is None:
        if options.outcome is not None:
            _grade_by_field(run, record, options.outcome, options, tally)
        return
    key, label = found
    tally.labels_used[key] += 1
    if label.success is not None:
        if run.success not in (None, label.success):
            tally.note("the label overrules the outcome in the file")
        run.success = label.success
    elif labels and labels.has_named_outcome:
        run.success = None
    elif options.outcome is not None:
        _grade_by_field(run, record, options.outcome, options, tally)
    if label.error_steps is not None:
        run.error_steps = steps_holding(run, label.error_steps) if label.by_message else list(label.error_steps)


def _grade_by_field(run: Run, record: Any, field: str, options: ReadOptions, tally: Tally) -> None:
    value = field_value(run, record, field)
    if value is not None or options.label_table is None:
        run.success = verdict(value, options.threshold, field)
    if value is None and not (options.label_table and options.label_table.has_named_outcome):
        consequence = "it is not used" if options.label_table else "the outcome is unknown"
        tally.note(f"there is no field or score {field!r}, so {consequence}")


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
