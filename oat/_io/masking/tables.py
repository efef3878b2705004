"""The cells under a secret's name, in a table of Markdown, CSV or HTML, or one that a command printed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._io.masking.names import Name, holds_secret, is_placeholder, looks_generated
from oat._io.masking.spans import Span

_LONGEST_HEADER = 1000
_SHORTEST_CELL = 4
_PADDING = " \r*`\"'\\"
_ROW = re.compile(r"[^\n\0]*")
_CELLS = {
    "|": re.compile(r"(?:^|\|)([^|]*)"),
    "\t": re.compile(r"(?:^|\t)([^\t]*)"),
    ",": re.compile(r'(?:^|,)("[^"]*"|[^,]*)'),
    ";": re.compile(r'(?:^|;)("[^"]*"|[^;]*)'),
}
_ALIGNED_CELLS = re.compile(r"(\S++(?: \S++)*+)")
_ALIGNED_HEADER = re.compile(r" *+[A-Z][\w-]*+(?: ++[A-Z][\w-]*+)++\s*+")
_COLUMN_NAME = re.compile(r'"?\w[\w .()-]{0,40}"?\s*')
_RULE = re.compile(r"\W*")
_HTML_ROW = re.compile(r"<tr\b(?:[^<\0]++|<(?!/?t(?:r|able)\b))*+|</table", re.IGNORECASE)
_HTML_CELL = re.compile(r"<t([dh])\b[^<>]*+>(?:<\w++>)*+([^<]*+)", re.IGNORECASE)


def secret_columns(text: str, lower: bytes, names: list[Name]) -> Iterator[Span]:
    text = text.replace("\\n", " \n")  # A table inside a JSON string, with every place kept.
    done = 0
    for name in names:
        if name.start < done:
            continue
        earliest = max(0, name.start - _LONGEST_HEADER)
        start = max(earliest, text.rfind("\n", earliest, name.start) + 1, text.rfind("\0", earliest, name.start) + 1)
        header = _row_at(text, start)
        done = start + len(header)
        cells = _cells_like(header)
        if cells is None:
            continue
        titles = [cell.strip(_PADDING) for cell in cells.findall(header)]
        if not any(holds_secret(title, "a1b2c3") for title in titles):
            continue
        is_ruled = cells is not _CELLS["|"]  # Without a rule under it, a row with bars is no header.
        for place, row in _rows_after(text, done):
            if row.strip() and _RULE.fullmatch(row):
                is_ruled = True
                continue
            found = list(cells.finditer(row))
            if not is_ruled or len(found) != len(titles):
                break
            done = place + len(row)
            for title, cell in zip(titles, found, strict=True):
                yield from _secret_cell(title, cell[1], place + cell.start(1))
    if b"<tr" in lower:
        yield from _html_columns(text)


def _row_at(text: str, start: int) -> str:
    return next(_ROW.finditer(text, start))[0]


def _rows_after(text: str, end: int) -> Iterator[tuple[int, str]]:
    while text.startswith("\n", end):
        row = _row_at(text, end + 1)
        yield end + 1, row
        end += 1 + len(row)


def _cells_like(header: str) -> re.Pattern[str] | None:
    """How to split the rows under this line. None where it cannot be a header."""
    if len(header) > _LONGEST_HEADER:
        return None
    if "|" in header:
        return _CELLS["|"]
    for delimiter in "\t,;":
        if delimiter in header and all(map(_COLUMN_NAME.fullmatch, header.split(delimiter))):
            return _CELLS[delimiter]
    return _ALIGNED_CELLS if "  " in header.strip() and _ALIGNED_HEADER.fullmatch(header) else None


def _html_columns(text: str) -> Iterator[Span]:
    titles: list[str] = []
    for row in _HTML_ROW.finditer(text):
        cells = list(_HTML_CELL.finditer(text, *row.span()))
        if all(cell[1].lower() == "h" for cell in cells):
            titles = [cell[2].strip() for cell in cells]
        else:
            for title, cell in zip(titles, cells, strict=False):
                yield from _secret_cell(title, cell[2], cell.start(2))


def _secret_cell(title: str, cell: str, start: int) -> Iterator[Span]:
    value = cell.strip(_PADDING)
    if len(value) < _SHORTEST_CELL or is_placeholder(value) or not holds_secret(title, value):
        return
    # Tables of a text's tokens and of tests that pass are common.
    if looks_generated(value) or title.lower() not in ("token", "pass"):
        start += cell.index(value)
        yield start, start + len(value)
