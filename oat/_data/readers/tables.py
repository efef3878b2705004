"""Rows of Parquet files, data frames and Hugging Face data sets. Only pyarrow is imported, and only when needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from oat._data.readers.limits import Limits
from oat._errors import OatError

_BATCH_ROWS = 32


def is_table(source: Any) -> bool:
    return hasattr(source, "columns") or hasattr(source, "column_names")


def rows(table: Any) -> Iterator[Any]:
    if hasattr(table, "itertuples"):
        # Phoenix keeps span ids in the index.
        named = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(level=named) if named else table
        for row in frame.itertuples(index=False, name=None):
            yield _without_padding(dict(zip(frame.columns, row, strict=True)))
    elif isinstance(table, Mapping):
        for split in table.values():
            yield from rows(split)
    elif hasattr(table, "to_batches"):
        for batch in table.to_batches(_BATCH_ROWS):
            yield from map(_without_padding, batch.to_pylist(maps_as_pydicts="lossy"))
    else:
        yield from map(_without_padding, table.iter_rows(named=True) if hasattr(table, "iter_rows") else table)


def parquet_rows(source: Path | BinaryIO, limits: Limits) -> Iterator[Any]:
    """Each row, or an OatError in its place."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as file:
            for index in range(file.num_row_groups):
                # No row is larger than its whole group, however the group is encoded.
                fitting = limits.file_bytes // max(file.metadata.row_group(index).total_byte_size, 1)
                for batch in file.iter_batches(min(fitting or 1, _BATCH_ROWS), row_groups=[index], use_threads=False):
                    yield from _bounded_rows(batch, limits)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, MemoryError) as error:
        raise OatError(f"the Parquet file is damaged or cut off ({str(error).strip()}). Write it again.") from None


def _bounded_rows(batch: Any, limits: Limits) -> Iterator[Any]:
    if batch.nbytes <= limits.record_bytes:
        yield from map(_without_padding, batch.to_pylist(maps_as_pydicts="lossy"))
    elif batch.num_rows == 1:
        yield limits.exceeded("record_mb", "the row's size")
    else:
        for n in range(batch.num_rows):
            yield from _bounded_rows(batch.slice(n, 1), limits)


def _without_padding(value: Any) -> Any:
    """Arrow gives every object in a column the keys of all of them, filled with null."""
    if isinstance(value, dict):
        return {key: _without_padding(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list) or getattr(value, "dtype", None) == "object":
        return [_without_padding(inner) for inner in value]
    return value
