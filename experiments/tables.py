"""Writing measured figures into the docs, between `<!-- table: NAME -->` and `<!-- /table -->`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from oat._errors import OatError
from oat._io.files import replacing


def write_table(doc_path: Path | str, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Replace the named table. A float gets two decimals, and None or NaN a dash; format a cell yourself for more."""
    opening, closing = f"<!-- table: {name} -->", "<!-- /table -->"
    table = "\n".join([opening, "", markdown(header, rows), "", closing])
    # The table may not run on into the next one, should its own closing marker be missing.
    pattern = re.compile(f"{re.escape(opening)}(?:(?!<!-- table:).)*?{closing}", re.DOTALL)
    text, found = pattern.subn(lambda _: table, Path(doc_path).read_text(encoding="utf-8"))
    if found != 1:
        raise OatError(f"{doc_path} must hold the lines {opening} and {closing}, once. Add them where the table goes.")
    with replacing(doc_path, None) as stream:
        stream.write(text.encode())


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join([_line(header), "|" + "---|" * len(header), *map(_line, rows)])


def _line(cells: Sequence[object]) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.2f}" if isinstance(value, float) else str(value).replace("|", r"\|")
