"""The rows of a file of labels, be it a table, JSON or a SWE-bench report."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from oat._data.readers.documents import entries
from oat._data.readers.limits import Limits
from oat._data.readers.outcomes import OUTCOME_FIELDS, verdict
from oat._data.readers.values import Json, items, mapping, string
from oat._errors import OatError

# `run_id` comes first, as beside it an `id` is mostly the number of the row.
_RUN_COLUMNS = ("run_id", "id", "run", "trace_id", "session_id", "trajectory_id", "traj_id", "trial_name", "file")
ID_COLUMNS = (*_RUN_COLUMNS, "custom_id", "context.trace_id", "instance_id", "task_id")
OUTCOME_COLUMNS = ("outcome", *OUTCOME_FIELDS, "pass", "correct", "label", "result", "grade", "score", "status")
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


class Row(NamedTuple):
    place: str
    cells: Json


def column_name(name: str) -> str:
    """A header in the one spelling that is compared: "Run ID", "run-id" and "runId" are all `run_id`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def json_rows(text: str, limits: Limits) -> Iterator[Row]:
    for place, record in entries(text.encode(), limits):
        if isinstance(record, OatError):
            raise OatError(f"{place}: {record}")
        if place:
            yield Row(place, dict(zip(("id", "outcome"), items(record), strict=False)) or mapping(record))
        elif any(column_name(key) in ID_COLUMNS for key in record):
            yield Row("line 1", record)
        elif any(isinstance(record.get(key), list) for key in ("resolved_ids", "resolved")):
            yield from _swe_bench_rows(record)
        else:
            yield from keyed_rows(record)


def keyed_rows(document: Json) -> Iterator[Row]:
    for key, value in document.items():
        fields = value if isinstance(value, dict) else {"outcome": value}
        # SWE-bench's report on one instance has this shape.
        cells = {"instance_id" if "resolved" in fields else "id": key, **fields}
        yield Row(f"entry {key!r}", cells)


def _swe_bench_rows(report: Json) -> Iterator[Row]:
    """An instance whose grading crashed is unknown; an empty patch is a failure."""
    grades: dict[str, bool | None] = {}
    for keys, success in (
        (("generated", "applied", "unresolved_ids", "unresolved", "empty_patch_ids"), False),
        (("error_ids", "no_logs", "install_fail", "reset_failed", "test_errored"), None),
        (("resolved_ids", "resolved"), True),
    ):
        grades |= {string(instance): success for key in keys for instance in items(report.get(key))}
    for key, success in grades.items():
        yield Row(f"entry {key!r}", {"instance_id": key, "resolved": success})


def table_rows(text: str, outcome: str | None) -> Iterator[Row]:
    delimiter, header_line, header = _header(text, outcome)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if reader.line_num <= header_line or not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise OatError(
                f"line {reader.line_num}: there are more cells than the {len(header)} columns. "
                f"Put quotes around a value that holds {delimiter!r}."
            )
        padded = dict(zip(header, cells + [""] * len(header), strict=False))
        yield Row(f"line {reader.line_num}", padded)


def _header(text: str, outcome: str | None) -> tuple[str, int, list[str]]:
    """The delimiter, and the line and the names of the header. Title rows may come before it, or it may be absent."""
    lines = io.StringIO(text, newline="").readlines()[:_TITLE_ROWS]
    rows = [
        (delimiter, n, [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))])
        for n, line in enumerate(lines, 1)
        for delimiter in _DELIMITERS
        if delimiter in line
    ]
    for delimiter, n, cells in rows:
        if {column_name(cell) for cell in cells} & set(ID_COLUMNS) and sum(map(bool, cells)) > 1:
            return delimiter, n, cells
    # Semicolons go first, because a comma beside them is a decimal one.
    for delimiter, n, cells in sorted(rows, key=lambda row: (row[1], row[0] == ",")):
        if len(cells) in (2, 3) and cells[1]:
            if column_name(cells[1]) in (*OUTCOME_COLUMNS, column_name(outcome or "")):
                return delimiter, n, ["id", *cells[1:]]
            try:
                verdict(cells[1], 0, "outcome")
            except OatError:
                continue
            return delimiter, n - 1, ["id", "outcome", "error_steps"][: len(cells)]
    raise OatError("no header names an `id` column. Begin the table with the line id,outcome.")
