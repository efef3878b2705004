"""Results as JSONL, CSV or Parquet. Workers encode pieces, and one writer joins them."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from oat._data.readers.limits import MEGABYTE
from oat._errors import OatError
from oat._io.jsonout import json_lines, to_json
from oat._io.text import printable

Row = dict[str, Any]

_RUN_COLUMNS = ("id", "score", "p_value", "flagged", "calibrated", "has_precedent", "model")
_CSV_COLUMNS = (
    *_RUN_COLUMNS,
    *("suspect_index", "suspect_source", "suspect_agent", "reasons", "steps", "flagged_steps", "metadata", "error"),
    *("trace_id", "suspect_span_id"),
)
# Where a spreadsheet could see a cell start with a formula, also where it splits on semicolons.
_FORMULA = re.compile('(^|;)(?=[\\s\ufeff\u200b"]*+[-=+@\uff0d\uff1d\uff0b\uff20])')
_ROWS_A_PIECE = 256
_ROW_GROUP_BYTES = 4 * MEGABYTE


class Layout(NamedTuple):
    name: str
    encode: Callable[[list[Row]], bytes]
    write: Callable[[BinaryIO, Iterable[bytes]], None]

    def write_rows(self, stream: BinaryIO, rows: Iterator[Row]) -> None:
        self.write(stream, map(self.encode, iter(lambda: list(islice(rows, _ROWS_A_PIECE)), [])))


def layout_for(path: Path | None) -> Layout:
    ending = path.suffix.lower() if path else ""
    if ending in (".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip"):
        raise OatError(f"cannot write {path}: oat does not compress its output. Use .parquet, or pipe to a compressor.")
    return {".csv": CSV, ".parquet": PARQUET}.get(ending, JSONL)


def _write_jsonl(stream: BinaryIO, pieces: Iterable[bytes]) -> None:
    for piece in pieces:
        stream.write(piece)
        stream.flush()


def _json(value: object) -> str:
    return to_json(value).decode()


def _flat(row: Row) -> Row:
    if "error" in row:
        return row
    steps, suspect = row["steps"], row["suspect"]
    return {
        **{name: row[name] for name in _RUN_COLUMNS},
        "trace_id": suspect.get("trace_id") or row.get("trace_id"),  # In a conversation, the suspect's own trace.
        **{f"suspect_{name}": value for name, value in suspect.items()},
        "reasons": " ".join(steps[suspect["index"]].get("reasons", ())),
        "steps": len(steps),
        "flagged_steps": _json([step["index"] for step in steps if step["flagged"]]),
        "metadata": _json(row["metadata"]),
    }


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return _json(value)
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", printable(value).replace("\t", "\\t").replace("\n", "\\n"))
    return value


def _encode_csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(row.get(name)) for name in _CSV_COLUMNS] for row in map(_flat, rows))
    return text.getvalue().encode()


def _write_csv(stream: BinaryIO, pieces: Iterable[bytes]) -> None:
    stream.write(",".join(_CSV_COLUMNS).encode() + b"\r\n")
    stream.writelines(pieces)


@cache
def _schema() -> Any:
    import pyarrow as pa

    text, whole, real, flag = pa.string(), pa.int64(), pa.float64(), pa.bool_()
    place, span = {"index": whole, "source": whole, "agent": text}, {"trace_id": text, "span_id": text}
    precedent = pa.struct({"run": text, "index": whole, "similarity": real})
    explained = {"reasons": pa.list_(text), "precedents": pa.list_(precedent), "specific": flag}
    step = pa.struct({**place, "score": real, "live_score": real, "flagged": flag, **explained, **span})
    run = dict(zip(_RUN_COLUMNS, (text, real, real, flag, flag, flag, text), strict=True))
    details = {"suspect": pa.struct(place | span), "metadata": text, "steps": pa.list_(step), "error": text}
    return pa.schema(run | details | span)


def arrow_batch(rows: list[Row]) -> Any:
    """Metadata becomes JSON text, since its shape may differ from run to run."""
    import pyarrow as pa

    flat = [row if "error" in row else {**row, "metadata": _json(row["metadata"])} for row in rows]
    return pa.RecordBatch.from_pylist(flat, _schema())


def _encode_parquet(rows: list[Row]) -> bytes:
    return bytes(arrow_batch(rows).serialize())


def _write_parquet(stream: BinaryIO, pieces: Iterable[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(stream, _schema(), compression="zstd") as writer:
        group, size = [], 0
        for piece in pieces:
            group.append(pa.ipc.read_record_batch(piece, _schema()))
            size += len(piece)
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))


JSONL = Layout("JSONL", json_lines, _write_jsonl)
CSV = Layout("CSV", _encode_csv, _write_csv)
PARQUET = Layout("Parquet", _encode_parquet, _write_parquet)
