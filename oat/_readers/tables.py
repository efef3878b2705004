"""Rows of Parquet files, data frames and Hugging Face data sets. Only pyarrow is imported, and only when needed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oat._errors import OatError
from oat._readers.limits import Limits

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


def parquet_rows(source: Path | bytes, limits: Limits) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(
            pyarrow.BufferReader(source) if isinstance(source, bytes) else source, buffer_size=1 << 20, pre_buffer=False
        ) as file:
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                if group.total_byte_size > limits.record_bytes * max(group.num_rows, 1):
                    raise limits.exceeded("record_mb", "the mean size of a row")
                # Few rows at a time where they are large.
                size = limits.record_bytes * group.num_rows // max(group.total_byte_size, 1)
                for batch in file.iter_batches(min(max(size, 1), _BATCH_ROWS), row_groups=[index], use_threads=False):
                    if batch.nbytes > limits.file_bytes:
                        raise limits.exceeded("file_mb", "the decompressed size of a few rows")
                    yield from map(_without_padding, batch.to_pylist(maps_as_pydicts="lossy"))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, MemoryError) as error:
        raise OatError(f"the Parquet file is damaged or cut off ({str(error).strip()}). Write it again.") from None


def _without_padding(value: Any) -> Any:
    """Arrow gives every object in a column the keys of all of them, filled with null."""
    if isinstance(value, dict):
        return {key: _without_padding(inner) for key, inner in value.items() if inner is not None}
    if isinstance(value, list) or getattr(value, "dtype", None) == "object":
        return [_without_padding(inner) for inner in value]
    return value
