"""Outcomes and step labels that are kept apart from the runs."""

from __future__ import annotations

import csv
import os
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from oat._data.readers.bytestream import ZIP, read_text
from oat._data.readers.jsontext import plain
from oat._data.readers.labelfiles import (
    ID_COLUMNS,
    OUTCOME_COLUMNS,
    Row,
    column_name,
    json_rows,
    keyed_rows,
    table_rows,
)
from oat._data.readers.limits import Limits
from oat._data.readers.outcomes import lookup, number, verdict
from oat._data.readers.values import Json, dig, encodable, identifier, objects, string
from oat._data.runs import Grade, Run
from oat._errors import OatError

_OneSource = str | os.PathLike[str] | Mapping[Any, Any]
LabelSource = _OneSource | Sequence[_OneSource]

_STEP_COLUMNS = ("error_steps", "error_step")
_REASON_COLUMNS = ("reason", "note", "notes", "comment", "explanation")
_VERDICT_COLUMNS = {"judge", "p_value"}
_MARK_COLUMNS = ["id", "outcome", "error_steps", "note"]
# An apostrophe keeps a spreadsheet from running a cell as a formula.
_DEFUSED = re.compile(r"(^|[;,\t])'(?=\s*[=+\-@])")
# Spreadsheets and data frames drop the zeros before a number, and add decimals or an apostrophe.
_WHOLE_NUMBER = re.compile(r"'?0*(\d+)(?:[.,]0+)?")
# Lines that come along from a chat or an editor: a code fence, a comment, the rule under a Markdown table's header.
_DECORATION = re.compile(r"^(?:```\w*|// .*|\|[ :|-]*--[ :|-]*)(?=\r?$)", re.MULTILINE)
_HEX_ID = re.compile(r"(?:0x)?([0-9a-f][0-9a-f-]{15,})", re.IGNORECASE)


class Label(NamedTuple):
    success: bool | None
    error_steps: list[int] | None = None
    by_message: bool = False
    """Whether `error_steps` counts messages and not steps."""
    rank: int = 0
    """-1 for a judge's verdict, and 1 for a mark made on a report, which corrects the other grades."""
    reason: str = ""
    judged_step: int | None = None

    @property
    def grade(self) -> Grade:
        return Grade(("judge", "file", "person")[self.rank + 1], self.reason, self.judged_step)

    def joined(self, other: Label) -> Label | None:
        """What two labels of one run say together, or None if they disagree."""
        lesser, main = (other, self) if other.rank < self.rank else (self, other)
        differs = {lesser.success, main.success} == {True, False}
        if differs or (lesser.error_steps and main.error_steps and lesser.error_steps != main.error_steps):
            return None if lesser.rank == main.rank else main
        graded = lesser if main.success is None else main
        stepped = lesser if main.error_steps is None else main
        return graded._replace(error_steps=stepped.error_steps, by_message=stepped.by_message)


@dataclass
class LabelIndex:
    """Labels by id. An id is found as it is written, or else in another spelling."""

    entries: dict[str, Label] = field(default_factory=dict)
    _by_spelling: dict[str, str] = field(default_factory=dict)

    def add(self, key: object, label: Label, alias: str | None = None) -> str:
        name = _DEFUSED.sub(r"\1", identifier(key) or "").strip()
        if not name:
            raise OatError("the id is empty. Fill it in or remove the row.")
        joined = self.entries[name].joined(label) if name in self.entries else label
        if joined is None:
            raise OatError(f"{name!r} is labelled twice, in different ways. Keep one label.")
        self.entries[name] = joined
        for spelling in filter(None, (name, alias)):
            self._by_spelling.setdefault(_normalised(spelling), name)
        return name

    def find(self, ids: Iterable[str | None]) -> tuple[str, Label] | None:
        """The label of the first of these ids that has one, with the id as the labels write it."""
        for given in map(str.strip, filter(None, ids)):
            name = given if given in self.entries else self._by_spelling.get(_normalised(given))
            if name is not None:
                return name, self.entries[name]
        return None


@dataclass
class Labels:
    runs: LabelIndex = field(default_factory=LabelIndex)
    tasks: LabelIndex = field(default_factory=LabelIndex)
    """Labels for every run of a task, as in a SWE-bench report."""
    has_named_outcome: bool = False
    """Whether the outcomes are those of the column that the user named."""
    columns: list[str] = field(default_factory=list)
    files: dict[str, list[str]] = field(default_factory=dict)
    """The ids in each file."""

    @property
    def ids(self) -> list[str]:
        return list(self.runs.entries | self.tasks.entries)


def load_labels(source: LabelSource, outcome: str | None, threshold: float | None, limits: Limits) -> Labels:
    labels = Labels()
    for one in [source] if isinstance(source, str | os.PathLike | Mapping) else source:
        name = "labels" if isinstance(one, Mapping) else encodable(os.fspath(one))
        try:
            if isinstance(one, Mapping):
                rows = keyed_rows(plain(one))
            else:
                text = _label_text(Path(one).expanduser(), limits)
                rows = json_rows(text, limits) if text.lstrip()[:1] in ("{", "[") else table_rows(text, outcome)
            ids = list(_gather(labels, list(rows), outcome, threshold))
        except csv.Error as error:
            raise OatError(f"{name}: not a valid table ({error}). Save it again as CSV.") from None
        except OatError as error:
            raise OatError(f"{name}: {error}") from None
        if not ids:
            raise OatError(f"{name} holds no labels. Give rows of id and outcome.")
        labels.files.setdefault(name, []).extend(dict.fromkeys(ids))
    return labels


def _label_text(path: Path, limits: Limits) -> str:
    text = read_text(path, limits)
    if text.startswith(ZIP.decode()):
        raise OatError("it is a workbook or an archive. Save the sheet as CSV.")
    return _DECORATION.sub("", text)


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


def _normalised(name: str) -> str:
    # macOS stores the accents of a file's name apart from their letters.
    name = unicodedata.normalize("NFKC", name)
    found = _WHOLE_NUMBER.fullmatch(name) or _HEX_ID.fullmatch(name)
    return found[1].lower().lstrip("0") if found else name


def _gather(labels: Labels, rows: list[Row], outcome: str | None, threshold: float | None) -> Iterator[str]:
    """Add the rows of one file, and give their ids."""
    columns = list(dict.fromkeys(column for row in rows for column in row.cells))
    has_named = bool(outcome and _has_column(columns, rows, outcome))
    labels.has_named_outcome |= has_named
    labels.columns = list(dict.fromkeys(labels.columns + columns))
    are_verdicts = not has_named and set(columns) >= _VERDICT_COLUMNS
    for place, given in map(_as_outcome, rows) if are_verdicts else rows:
        row = _by_column(given)
        try:
            key = _first_column(row, ID_COLUMNS)
            if key is None:
                raise OatError("there is no `id`. Give each label the id of its run.")
            is_agentrx = "root_cause" in row and "failures" in row
            label = _agentrx_label(row) if is_agentrx else _label(given, outcome, has_named, threshold)
            rank = -1 if are_verdicts else int(columns == _MARK_COLUMNS)
            step = row.get("step") if are_verdicts and type(row.get("step")) is int else None
            label = label._replace(rank=rank, reason=_reason(row), judged_step=step)
            if is_agentrx or key in ("task_id", "instance_id"):
                yield labels.tasks.add(row[key], label)
            # SWE-bench's instance ids also name runs and their files.
            is_instance_name = key == "instance_id" and number(row[key]) is None
            if is_instance_name or key not in ("task_id", "instance_id"):
                yield labels.runs.add(row[key], label, identifier(row.get("trace_id")))
        except OatError as error:
            raise OatError(f"{place}: {error}") from None


def _reason(row: Json) -> str:
    given = next((row[name] for name in _REASON_COLUMNS if isinstance(row.get(name), str)), "")
    return encodable(_DEFUSED.sub(r"\1", given).strip())


def _as_outcome(row: Row) -> Row:
    """A line of `oat judge`. Its `score` is oat's own and no grade, and a line with an error has no verdict."""
    failed = verdict(row.cells.get("failed"), None, "failed")
    return Row(row.place, {"outcome": None if failed is None else not failed, **row.cells})


def _first_column(row: Json, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in row), None)


def _by_column(cells: Json) -> Json:
    return {column_name(name): value for name, value in cells.items()}


def _named_value(cells: Json, path: str) -> Any:
    value = lookup(cells, path)
    return lookup(_by_column(cells), column_name(path)) if value is None else value


def _has_column(columns: list[str], rows: list[Row], name: str) -> bool:
    is_listed = column_name(name) in map(column_name, columns)
    return is_listed or any(_named_value(row.cells, name) is not None for row in rows)


def _label(cells: Json, wanted: str | None, has_wanted: bool, threshold: float | None) -> Label:
    row = _by_column(cells)
    steps_column = _first_column(row, _STEP_COLUMNS)
    steps = step_numbers(row[steps_column]) if steps_column else None
    if wanted and has_wanted:
        return Label(verdict(_named_value(cells, wanted), threshold, wanted), steps)
    column = _first_column(row, OUTCOME_COLUMNS)
    if column is None and steps_column is None:
        lacking = f"is called {wanted!r}" if wanted else "is an outcome"
        raise OatError(f"none of {', '.join(row)} {lacking}. Call the column `outcome`, or name it with --outcome.")
    success = verdict(row[column], threshold, column) if column else None
    return Label(False if success is None and steps else success, steps)


def _agentrx_label(row: Json) -> Label:
    """AgentRx's ground truth, which counts messages from 1."""
    root = dig(row, "root_cause", "failure_id")
    failures = sorted(objects(row["failures"]), key=lambda failure: string(failure.get("failure_id")) != string(root))
    numbers = step_numbers([failure.get("step_number") for failure in failures]) or []
    return Label(False, [max(n - 1, 0) for n in numbers], by_message=True)
