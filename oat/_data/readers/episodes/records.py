"""A dict of arrays, with a row for each step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oat._data.readers.episodes.columns import Columns, roles_of
from oat._data.readers.episodes.table import Table
from oat._data.readers.values import Json
from oat._errors import OatError


def table_of_record(record: Json, columns: Columns) -> Table:
    """An id or an outcome may be one value for all rows."""
    arrays = dict(flattened(record))
    roles = roles_of(list(arrays), columns)
    rows = max(len(arrays[name]) if isinstance(arrays[name], list) else 0 for name in roles.channels)
    cells = {}
    for name in filter(None, (roles.time, *roles.channels, *roles.others)):
        given = arrays[name] if isinstance(arrays[name], list) or name not in roles.others else [arrays[name]] * rows
        # A Gym loop ends with one more observation than it has actions.
        lengths = (rows,) if name in (roles.episode, roles.time, *roles.observation) else (rows, rows - 1)
        if not isinstance(given, list) or not rows or len(given) not in lengths:
            raise OatError(f"`{name[:80]}` must be an array with a row for each step ({rows:,}). Check its shape.")
        cells[name] = [*given, None][:rows]
    return Table(roles, cells)


def flattened(record: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested dicts give names such as `observation.joints`."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
