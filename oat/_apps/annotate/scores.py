"""Reading results back, to annotate traces with."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import msgspec

from oat._apps.annotate.annotation import ScoreLine
from oat._data.diagnosis import Diagnosis, score_line
from oat._data.masking import Masker
from oat._data.runs import Skipped
from oat._errors import OatError


def lines_in_file(path: Path) -> Iterator[ScoreLine | OatError]:
    """Each scored run in a JSONL file, or an error in the place of a broken line. `-` is standard input."""
    if path.suffix.lower() in (".csv", ".parquet"):
        raise OatError(f"{path} is a table. Annotate from the JSONL of `oat score --explain`.")
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
            for number, text in enumerate(stream, 1):
                if text.isspace():
                    continue
                try:
                    fields = msgspec.json.decode(text, type=dict)
                    if "error" not in fields:
                        yield msgspec.convert(fields, ScoreLine)
                except (ValueError, RecursionError) as error:
                    yield OatError(f"{path}, line {number}: it is not a line of `oat score` ({error}).")
    except OSError as error:
        raise OatError(f"cannot read {path}: {error.strerror or error}. Give the output of `oat score`.") from error


def lines_of_results(results: Iterable[Diagnosis | Skipped], masker: Masker) -> Iterator[ScoreLine]:
    for result in results:
        if isinstance(result, Diagnosis):
            yield msgspec.convert(score_line(result, masker.plus(result.masks)), ScoreLine)
        elif not isinstance(result, Skipped):
            raise OatError(f"cannot annotate from a {type(result).__name__}. Give a path, or what `score` returned.")
