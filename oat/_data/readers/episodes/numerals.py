"""Numbers as spreadsheets write them, where 1,250 may be a little over one or over a thousand."""

from __future__ import annotations

import re

from oat._data.readers.episodes.table import Table
from oat._data.readers.outcomes import number

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_MARKED = re.compile(r"[+-]?[\d .,']*?([.,])\d+(?:[eE][+-]?\d+)?|[+-]?\d{1,3}(?:[ ']\d{3})+")
_OTHER_MARK = {".": ",", ",": "."}
# A file has semicolons because its commas are decimal, and one with commas has decimal points.
_MARK_BESIDE = {";": ",", ",": "."}


def use_decimal_points(table: Table, delimiter: str) -> None:
    """Rewrite numbers with a decimal point and no other mark. The column, or the table, decides a case like 1,250."""
    columns = {
        name: [
            " ".join(cell.replace("\N{MINUS SIGN}", "-").split()) if isinstance(cell, str) else cell
            for cell in table.cells[name]
        ]
        for name in table.roles.numbers
        if isinstance(table.cells[name], list)
    }
    marks = {name: {_decimal_mark(cell) for cell in set(cells)} - {None} for name, cells in columns.items()}
    in_table = set().union(*marks.values())
    for name, cells in columns.items():
        known = marks[name] or in_table
        for row, cell in enumerate(cells):
            if not isinstance(cell, str) or not _MARKED.fullmatch(cell):
                continue
            either = _EITHER.fullmatch(cell)
            if either is None:
                cells[row] = cell if (value := number(cell)) is None else repr(value)
                continue
            decimal = known or {"." if either[1] == "." else _MARK_BESIDE.get(delimiter)}
            if decimal == {either[1]}:
                cells[row] = cell.replace(",", ".")
            elif decimal == {_OTHER_MARK[either[1]]}:
                cells[row] = cell.replace(either[1], "")
            else:
                problem = f"the mark in {cell!r} may be decimal or between thousands"
                table.fault(row, name, f"{problem}. Save the table with decimal points and no other marks.")
        table.cells[name] = cells


def _decimal_mark(cell: object) -> str | None:
    found = isinstance(cell, str) and not _EITHER.fullmatch(cell) and _MARKED.fullmatch(cell)
    if not found or not found[1] or number(cell) is None:
        return None
    return _OTHER_MARK[found[1]] if found[0].count(found[1]) > 1 else found[1]
