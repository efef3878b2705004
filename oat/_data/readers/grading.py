"""Giving a run the outcome and the step labels that the user supplied."""

from __future__ import annotations

from typing import Any

from oat._data.readers.labels import steps_holding
from oat._data.readers.options import ReadOptions
from oat._data.readers.outcomes import lookup, verdict
from oat._data.readers.tally import Tally
from oat._data.readers.values import identifier, mapping
from oat._data.runs import Run


def grade(run: Run, record: Any, file_name: str | None, options: ReadOptions, tally: Tally) -> None:
    """A label outranks a named field, which replaces the file's own grade. A label may name the run's file."""
    key = _label_key(run, file_name, options)
    if options.outcome is not None and key is None:
        places = (run.metadata.get("scores"), record, run.metadata, mapping(record).get("scores"))
        value = next((v for place in places if (v := lookup(place, options.outcome)) is not None), None)
        if value is not None or options.labels is None:
            run.success = verdict(value, options.threshold, options.outcome)
        if value is None and options.labels is None:
            tally.note(f"there is no field or score {options.outcome!r}, so the outcome is unknown")
    if key is not None and options.label_table:
        label = options.label_table.entries[key]
        tally.labels_used[key] += 1
        if label.success is not None:
            if run.success not in (None, label.success):
                tally.note("the label overrules the outcome in the file")
            run.success = label.success
        if label.error_steps is not None:
            run.error_steps = steps_holding(run, label.error_steps) if label.by_message else list(label.error_steps)


def _label_key(run: Run, file_name: str | None, options: ReadOptions) -> str | None:
    if options.label_table is None:
        return None
    names = [
        run.id.strip(),
        run.task_id if options.label_table.by_task else None,
        run.task_alias if options.label_table.by_task else None,
        identifier(run.metadata.get("session_id")),
    ]
    if file_name:
        base = file_name.rpartition("/")[2]
        names += [file_name, base, base.rpartition(".")[0], base.partition(".")[0]]
    return next((name for name in names if name in options.label_table.entries), None)
