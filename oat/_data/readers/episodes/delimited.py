"""CSV and its kin, with commas, semicolons or tabs."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection

import pyarrow
import pyarrow.csv

from oat._data.readers.episodes.arrow import as_numbers
from oat._data.readers.episodes.columns import Header, Roles
from oat._data.readers.episodes.numerals import use_decimal_points
from oat._data.readers.episodes.table import Table
from oat._errors import OatError

_LINE_END = re.compile(rb"\r\n|\r|\n")
# By the delimiter. Between tabs, a comma before three digits may also stand between thousands.
_DECIMAL_COMMA = {";": re.compile(rb"\d,\d"), "\t": re.compile(rb"\d,(?!\d{3}\b)\d+[\t\r\n]")}


def table_of_text(data: bytes, header: Header, roles: Roles, fields: Collection[str]) -> Table:
    """Rows are numbered as a spreadsheet does."""
    names, delimiter, title_lines = header
    text = _LINE_END.split(data, title_lines)[-1] if title_lines else data
    table = Table(roles, {}, first_row=2 + title_lines)
    places = {name: names.index(name) for name in (*roles.numbers, *roles.others, *fields)}
    try:
        _read_quickly(table, text, len(names), delimiter, places)
    except pyarrow.ArrowInvalid:
        _read_cell_by_cell(table, text, len(names), delimiter, places)
    use_decimal_points(table, delimiter)
    return table


def _read_quickly(table: Table, text: bytes, width: int, delimiter: str, places: dict[str, int]) -> None:
    """Arrow refuses the whole file for one odd cell."""
    channels, time = set(table.roles.channels), table.roles.time
    types = {
        str(place): pyarrow.float64() if name in channels else pyarrow.string()
        for name, place in places.items()
        if name != time
    }
    read = pyarrow.csv.read_csv(
        pyarrow.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), skip_rows=1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(map(str, places.values())),
            decimal_point="," if delimiter != "," and _DECIMAL_COMMA[delimiter].search(text) else ".",
        ),
    )
    for name, column in zip(places, read.columns, strict=True):
        table.cells[name] = as_numbers(column) if name in channels or name == time else column.to_pylist()


def _read_cell_by_cell(table: Table, text: bytes, width: int, delimiter: str, places: dict[str, int]) -> None:
    lines = csv.reader(io.StringIO(text.decode(errors="replace"), newline=None), delimiter=delimiter)
    try:
        rows = list(lines)[1:]
    except csv.Error as error:
        raise OatError(f"line {lines.line_num} is not CSV ({error}). Check its quotes.") from None
    needed = 1 + max(places.values())
    for number, row in enumerate(rows):
        if "".join(row).strip() and (len(row) < needed or "".join(row[width:]).strip()):
            table.faults[number] = f"it has {len(row)} cells, and the header has {width}. Fix or remove the row."
        row += [""] * (needed - len(row))
    table.cells = {name: [row[place] for row in rows] for name, place in places.items()}
