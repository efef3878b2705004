"""A report's patterns as JSON, and reading the baseline and the ids to ignore."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from oat._apps.report.patterns import ID_DIGITS, Pattern
from oat._data.readers import read_text
from oat._errors import OatError
from oat._explain.contrasts import Contrast
from oat._io.text import one_line

VERSION = 1
_IN_PAGE = re.compile(r'<script type="application/json" id="summary">([^<]*)</script>')
_ID = re.compile(f"[0-9a-f]{{{ID_DIGITS}}}")


class Summary(msgspec.Struct, kw_only=True):
    version: int
    model: str
    alpha: float
    runs: Annotated[int, msgspec.Meta(ge=1, le=10**9)]
    flagged: int
    graded: int | None = None
    """How many runs have a known outcome. The first release did not count them."""
    unflagged_failures: int = 0
    skipped: int = 0
    patterns: list[Pattern]
    ignored: list[Pattern] = []
    gone: list[Pattern] = []
    """The baseline's patterns that no run shows now."""
    baseline_runs: int | None = None
    trends_of_flagged_only: bool = False
    contrasts: list[Contrast] = []


def read_summary(path: str | os.PathLike[str]) -> Summary:
    """From an earlier report, as HTML or as JSON."""
    data = _read(path, "the baseline")
    in_page = _IN_PAGE.search(data)
    remedy = "Give an HTML or JSON file that `oat report` wrote."
    try:
        summary = msgspec.json.decode(in_page[1] if in_page else data, type=Summary)
    except (msgspec.DecodeError, RecursionError) as error:
        raise OatError(f"the baseline {path} is not a report: {error}. {remedy}") from error
    if summary.version != VERSION:
        raise OatError(f"the baseline {path} has format {summary.version}, and this oat reads {VERSION}. Upgrade oat.")
    if not all(_adds_up(pattern, summary.runs) for pattern in summary.patterns + summary.ignored):
        raise OatError(f"the baseline {path} has counts that do not add up. {remedy}")
    return summary


def read_ids(source: str | os.PathLike[str] | Iterable[str]) -> set[str]:
    """Pattern ids, given as they are or in a file. The first word of a line is the id; the rest is the user's note."""
    if isinstance(source, str | os.PathLike):
        text = _read(source, "the list of patterns to ignore")
        lines = [(f"{source}, line {number}", line) for number, line in enumerate(text.splitlines(), 1)]
    else:
        lines = [("ignore", str(line)) for line in source]
    ids = set()
    for place, line in lines:
        for word in line.partition("#")[0].lower().split()[:1]:
            if not _ID.fullmatch(word):
                raise OatError(
                    f"{place}: {one_line(word, 40)!r} is not a pattern id. "
                    f"Start each line with the {ID_DIGITS} characters that a report shows beside a pattern, or with #."
                )
            ids.add(word)
    return ids


def _adds_up(pattern: Pattern, runs: int) -> bool:
    return 0 < pattern.runs <= runs and 0 <= pattern.unflagged_runs <= pattern.runs


def _read(path: str | os.PathLike[str], what: str) -> str:
    try:
        return read_text(Path(path))
    except OSError as error:
        raise OatError(f"cannot read {what}, {path}: {error.strerror or error}. Check the path.") from error
    except OatError as error:
        raise OatError(f"cannot read {what}, {path}: {error}") from error
