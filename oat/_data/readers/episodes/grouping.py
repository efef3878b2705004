"""From the rows of a table to episodes. A faulty row costs its own episode and no other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oat._arrays import Flags, Ints, Reals
from oat._data.readers.episodes.table import Table
from oat._data.readers.format import Origin
from oat._data.readers.outcomes import number, verdict
from oat._data.readers.values import encodable, identifier
from oat._data.runs import Run, Step
from oat._data.series import Series, packed
from oat._errors import OatError


class Episode(NamedTuple):
    id: str
    """Empty where the table names no episode."""
    where: str
    run: Run | OatError
    fields: dict[str, Any]
    """The episode's last value in each column that has no role, for options that name a field."""
    grades: dict[str, Any] = {}  # noqa: RUF012
    """The best value in its column of outcomes, by that column's name."""

    def grade(self, origin: Origin) -> None:
        for name, best in self.grades.items():
            assert isinstance(self.run, Run)
            self.run.success = None if np.isnan(best) else origin.grade(best, name)


def episodes_in(table: Table, source: str) -> Iterator[Episode]:
    """In the order of their first rows. The rows of several episodes may be interleaved."""
    roles = table.roles
    observations, observed = _channels(table, roles.observation)
    actions, acted = _channels(table, roles.action)
    values = np.column_stack([*observed, *acted])
    if not observations or len({*observations, *actions}) < values.shape[1]:
        raise OatError("its observations are empty, or two channels have one name. Check the columns.")
    times = table.seconds(roles.time) if roles.time else None
    flags = {name: _flags(table, name) for name in filter(None, (roles.wrong, *roles.failure))}
    scores = _flags(table, roles.success, may_be_scores=True) if roles.success else None
    unused = table.cells.keys() - set(roles.numbers)
    for name, rows in _rows_by_episode(table, values).items():
        elapsed = None if times is None else _elapsed(table, times, rows)
        if faulty := table.faults and [row for row in rows.tolist() if row in table.faults]:
            where = f"row {faulty[0] + table.first_row}"
            yield Episode(name, where, OatError(table.faults[faulty[0]]), {})
            continue
        where = f"row {rows[0] + table.first_row}"
        series = Series(
            observations,
            actions,
            packed(values[rows]),
            b"" if elapsed is None else packed(elapsed),
            f"{source}, {where}" if source else "",
            table.labels,
        )
        fields = {column: _last(table.cells[column], rows) for column in unused}
        wrong = np.flatnonzero(flags[roles.wrong][rows] == 1).tolist() if roles.wrong else []
        failures = np.array([flags[column][rows] for column in roles.failure])
        has_failed = bool((failures == 1).any())
        # Simulators set `success` only from the moment of success, so the best row counts.
        grades = {roles.success: float(np.fmax.reduce(scores[rows]))} if roles.success and scores is not None else {}
        run = Run(
            id=name,
            task_id=_name(fields[roles.task_id]) or None if roles.task_id else None,
            success=False if has_failed else True if (failures == 0).any() else None,
            error_steps=wrong or None,
            steps=list(map(Step, range(len(rows)))),
            series=series,
        )
        yield Episode(name, where, run, fields, {} if has_failed else grades)


def _channels(table: Table, columns: list[str]) -> tuple[list[str], list[Reals]]:
    """A column of vectors gives a channel for each entry, called `column.0` and so on."""
    names, blocks = [], [table.numbers(column) for column in columns]
    for column, block in zip(columns, blocks, strict=True):
        names += [column] if block.ndim == 1 else [f"{column}.{entry}" for entry in range(block.shape[1])]
    return names, blocks


def _rows_by_episode(table: Table, values: Reals) -> dict[str, Ints]:
    """A row with neither an id nor a value is a blank line."""
    column = table.roles.episode
    if column is None:
        return {"": np.arange(len(values))} if len(values) else {}
    cells = table.cells[column]
    numbers: dict[str, int] = {}
    number_of = {cell: numbers.setdefault(name, len(numbers)) for cell, name in _ids(cells).items()}
    owners = np.fromiter(map(number_of.__getitem__, cells), np.int64, len(cells))
    order = np.argsort(owners, kind="stable")
    episodes = dict(zip(numbers, np.split(order, np.bincount(owners).cumsum()[:-1]), strict=False))
    if "" in episodes:
        is_blank: Flags = np.isnan(values[episodes[""]]).all(axis=1) & ~np.isin(episodes[""], list(table.faults))
        episodes[""] = episodes[""][~is_blank]
        for row in episodes[""][:1].tolist():
            table.fault(row, column, "it is empty, so the row belongs to no episode. Give every row an id.")
    return {name: rows for name, rows in episodes.items() if len(rows)}


def _ids(cells: list[Any]) -> dict[Any, str]:
    """The id in each distinct cell. A dash is none, and a data frame writes whole numbers as 1.0 if one is missing."""
    ids = {cell: "" if (name := _name(cell)) == "-" else name for cell in dict.fromkeys(cells)}
    are_whole = all(name.endswith(".0") and name[:-2].isdigit() for name in ids.values() if name)
    return {cell: name[:-2] for cell, name in ids.items()} if are_whole else ids


def _elapsed(table: Table, times: Reals, rows: Ints) -> Reals | None:
    """The time since the episode's start. A row without a time has that of the row before."""
    own = times[rows]
    known = np.flatnonzero(np.isfinite(own))
    if not len(known):
        return None
    for place in np.flatnonzero(np.diff(own[known]) < 0)[:1].tolist():
        earlier, later = known[place : place + 2]
        table.fault(
            int(rows[later]),
            str(table.roles.time),
            f"time runs backwards, by {own[earlier] - own[later]:.6g} since row {rows[earlier] + table.first_row}. "
            "Sort each episode's rows by time, and give each episode an id of its own.",
        )
    return np.maximum.accumulate(np.where(np.isfinite(own), own - own[known[0]], 0))


def _flags(table: Table, column: str, *, may_be_scores: bool = False) -> Reals:
    """1 for true, 0 for false and NaN for unknown."""
    cells = [cell[0] if isinstance(cell, list) and cell else cell for cell in table.cells[column]]
    meanings: dict[str, float | None] = {}
    texts = list(map(str, cells))
    for text in dict.fromkeys(texts):
        try:
            score = number(text) if may_be_scores else None
            meanings[text] = verdict(text, None, column) if score is None else score
        except OatError:
            meanings[text] = None
            for row in (row for row, other in enumerate(texts) if other == text):
                table.fault(row, column, f"{text[:40]!r} is neither true nor false. Write 1 or 0.")
    return np.array(list(map(meanings.__getitem__, texts)), np.float64)


def _last(cells: list[Any], rows: Ints) -> Any:
    return next((cells[row] for row in rows[::-1] if cells[row] is not None and str(cells[row])), None)


def _name(cell: object) -> str:
    return "" if cell != cell else encodable(identifier(cell) or "").strip()
