"""Outcomes and step labels that are kept apart from the runs."""

from __future__ import annotations

import csv
import io
import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oat._data.readers.bytestream import read_whole
from oat._data.readers.jsontext import BrokenJsonError, decode_text, loads, plain, unwrapped
from oat._data.readers.limits import Limits
from oat._data.readers.outcomes import OUTCOME_FIELDS, lookup, number, verdict
from oat._data.readers.values import Json, dig, encodable, identifier, items, mapping, objects, string
from oat._data.runs import Run
from oat._errors import OatError

LabelSource = str | os.PathLike[str] | Mapping[Any, Any]

_RUN_COLUMNS = ("id", "run_id", "run", "trace_id", "session_id", "trajectory_id", "traj_id", "trial_name", "file")
_TASK_COLUMNS = ("instance_id", "task_id")
_OUTCOME_COLUMNS = ("outcome", *OUTCOME_FIELDS, "pass", "correct", "label", "result", "grade", "score", "status")
_STEP_COLUMNS = ("error_steps", "error_step")
_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20


class Label(NamedTuple):
    success: bool | None
    error_steps: list[int] | None = None
    by_message: bool = False
    """Whether `error_steps` counts messages and not steps."""


@dataclass
class Labels:
    entries: dict[str, Label] = field(default_factory=dict)
    by_task: bool = False
    """Whether the keys name tasks, as in a SWE-bench report."""

    def add(self, key: object, label: Label) -> None:
        name = (identifier(key) or "").strip()
        if not name:
            raise OatError("the id is empty. Fill it in or remove the row.")
        if self.entries.setdefault(name, label) != label:
            raise OatError(f"{name!r} is labelled twice, in different ways. Keep one label.")


def load_labels(source: LabelSource, outcome: str | None, threshold: float | None, limits: Limits) -> Labels:
    name = "labels" if isinstance(source, Mapping) else encodable(os.fspath(source))
    try:
        if isinstance(source, Mapping):
            rows = _keyed_rows(plain(source))
        else:
            text = encodable(decode_text(read_whole(Path(source).expanduser(), limits)))
            rows = _json_rows(text) if text.lstrip()[:1] in ("{", "[") else _table_rows(text, outcome)
        labels = _gathered(rows, outcome, threshold)
    except csv.Error as error:
        raise OatError(f"{name}: not a valid table ({error}). Save it again as CSV.") from None
    except OatError as error:
        raise OatError(f"{name}: {error}") from None
    if not labels.entries:
        raise OatError(f"{name} holds no labels. Give rows of id and outcome.")
    return labels


def step_numbers(value: Any) -> list[int] | None:
    """Step indices from a list, a single number, or text such as "3; 5"."""
    if value is None or (isinstance(value, str) and value.strip().lower() in ("", "-", "na", "n/a", "nan", "null")):
        return None
    if isinstance(value, str):
        value = re.findall(r"[^\s,;|\[\]]+", value)
    numbers = [None if isinstance(v, bool) else number(v) for v in (value if isinstance(value, list) else [value])]
    if not all(n is not None and n >= 0 and n.is_integer() for n in numbers):
        raise OatError(f"the error steps are {string(value)[:40]}. Give whole numbers, counting steps from 0.")
    return list(dict.fromkeys(int(n or 0) for n in numbers))


def steps_holding(run: Run, messages: list[int]) -> list[int]:
    """The steps that hold these messages. A result or a reply counts for the step that drew it."""
    sources = [step.source for step in run.steps]
    return list(dict.fromkeys(max(bisect_right(sources, index) - 1, 0) for index in messages))


def _gathered(rows: Iterator[tuple[str, Json]], outcome: str | None, threshold: float | None) -> Labels:
    labels = Labels()
    for place, given in rows:
        row = {_column(name): value for name, value in given.items()}
        try:
            key = _first_column(row, (*_RUN_COLUMNS, *_TASK_COLUMNS))
            if key is None:
                raise OatError("there is no `id`. Give each label the id of its run.")
            if "root_cause" in row and "failures" in row:
                labels.by_task = True
                labels.add(row[key], _agentrx_label(row))
            else:
                labels.by_task = labels.by_task or key in _TASK_COLUMNS
                labels.add(row[key], _label(row, outcome, threshold))
        except OatError as error:
            raise OatError(f"{place}: {error}") from None
    return labels


def _label(row: Json, outcome: str | None, threshold: float | None) -> Label:
    steps_column = _first_column(row, _STEP_COLUMNS)
    steps = step_numbers(row[steps_column]) if steps_column else None
    if outcome and (named := lookup(row, _column(outcome))) is not None:
        return Label(verdict(named, threshold, outcome), steps)
    column = _first_column(row, _OUTCOME_COLUMNS)
    if column is None and steps_column is None and not (outcome and _column(outcome) in row):
        raise OatError(f"none of {', '.join(row)} is an outcome. Call it `outcome`, or name it with --outcome.")
    success = verdict(row[column], threshold, column) if column else None
    return Label(False if success is None and steps else success, steps)


def _agentrx_label(row: Json) -> Label:
    """AgentRx's ground truth, which counts messages from 1."""
    root = dig(row, "root_cause", "failure_id")
    failures = sorted(objects(row["failures"]), key=lambda failure: string(failure.get("failure_id")) != string(root))
    numbers = step_numbers([failure.get("step_number") for failure in failures]) or []
    return Label(False, [max(n - 1, 0) for n in numbers], by_message=True)


def _column(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _first_column(row: Json, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in row), None)


def _json_rows(text: str) -> Iterator[tuple[str, Json]]:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    try:
        document = loads(text)
    except BrokenJsonError as error:
        if not isinstance(unwrapped(lines[0][1]), dict):
            raise OatError(f"line {error.line}: {error}") from None
        for n, line in lines:
            try:
                yield f"line {n}", mapping(loads(line))
            except OatError as cause:
                raise OatError(f"line {n}: {cause}") from None
        return
    if isinstance(document, list):
        for n, row in enumerate(document, 1):
            yield f"item {n}", dict(zip(("id", "outcome"), row, strict=False)) if items(row) else mapping(row)
    elif _first_column(document, (*_RUN_COLUMNS, *_TASK_COLUMNS)):
        yield "line 1", document
    elif any(isinstance(document.get(key), list) for key in ("resolved_ids", "resolved")):
        yield from _swe_bench_rows(document)
    else:
        yield from _keyed_rows(document)


def _keyed_rows(document: Json) -> Iterator[tuple[str, Json]]:
    for key, value in document.items():
        fields = value if isinstance(value, dict) else {"outcome": value}
        # SWE-bench's report on one instance has this shape.
        yield f"entry {key!r}", {"instance_id" if "resolved" in fields else "id": key, **fields}


def _swe_bench_rows(report: Json) -> Iterator[tuple[str, Json]]:
    """An instance whose grading crashed is unknown; an empty patch is a failure."""
    grades: dict[str, bool | None] = {}
    for keys, success in (
        (("generated", "applied", "unresolved_ids", "unresolved", "empty_patch_ids"), False),
        (("error_ids", "no_logs", "install_fail", "reset_failed", "test_errored"), None),
        (("resolved_ids", "resolved"), True),
    ):
        grades |= {string(instance): success for key in keys for instance in items(report.get(key))}
    return ((f"entry {key!r}", {"instance_id": key, "resolved": success}) for key, success in grades.items())


def _table_rows(text: str, outcome: str | None) -> Iterator[tuple[str, Json]]:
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
        yield f"line {reader.line_num}", dict(zip(header, cells + [""] * len(header), strict=False))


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
        if {_column(cell) for cell in cells} & {*_RUN_COLUMNS, *_TASK_COLUMNS} and sum(map(bool, cells)) > 1:
            return delimiter, n, cells
    # Semicolons go first, because a comma beside them is a decimal one.
    for delimiter, n, cells in sorted(rows, key=lambda row: (row[1], row[0] == ",")):
        if len(cells) in (2, 3) and cells[1]:
            if _column(cells[1]) in (*_OUTCOME_COLUMNS, _column(outcome or "")):
                return delimiter, n, ["id", *cells[1:]]
            try:
                verdict(cells[1], 0, "outcome")
            except OatError:
                continue
            return delimiter, n - 1, ["id", "outcome", "error_steps"][: len(cells)]
    raise OatError("no header names an `id` column. Begin the table with the line id,outcome.")
