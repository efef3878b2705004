"""Parquet files, and data frames and Arrow tables in memory."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
from pyarrow import types

from oat._data.readers.episodes.columns import Roles
from oat._data.readers.episodes.table import Table

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def table_of_arrow(arrow: Any, roles: Roles, fields: Collection[str]) -> Table:
    cells = {name: arrow[name].to_pylist() for name in (*roles.others, *fields)}
    return Table(roles, cells | {name: as_numbers(arrow[name]) for name in roles.numbers})


def is_numeric(kind: Any) -> bool:
    """Whether a type holds a number, or numbers in lists."""
    kind = getattr(kind, "storage_type", kind)
    if _is_list(kind):
        return is_numeric(kind.value_type)
    return bool(types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind))


def is_media(kind: Any) -> bool:
    """Whether a type holds an image or a video frame, as bytes or by its path."""
    if types.is_struct(kind):
        return any(field.name in ("bytes", "path") for field in kind)
    return bool(types.is_binary(kind) or types.is_large_binary(kind))


def as_numbers(column: Any) -> Any:
    """An array where that is sure and quick, or else the cells, to be looked at one by one."""
    kind, rows = column.type, len(column)
    if types.is_timestamp(kind) or types.is_duration(kind):
        return _floats(column.cast(pyarrow.int64())) / _PER_SECOND[kind.unit]
    if types.is_temporal(kind):
        return column.cast(pyarrow.string()).to_pylist()
    if not is_numeric(kind) or not rows:
        return column.to_pylist()
    entries = column.combine_chunks()
    entries = getattr(entries, "storage", entries)
    if not _is_list(entries.type):
        return _floats(entries)
    while _is_list(entries.type):
        if entries.null_count or len(pyarrow.compute.unique(pyarrow.compute.list_value_length(entries))) > 1:
            return column.to_pylist()
        entries = entries.flatten()
    return _floats(entries).reshape(rows, len(entries) // rows)


def _is_list(kind: Any) -> bool:
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _floats(column: Any) -> Any:
    return np.asarray(column.cast(pyarrow.float64(), safe=False).to_numpy(zero_copy_only=False))
