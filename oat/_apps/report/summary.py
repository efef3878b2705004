"""A report's patterns as JSON, and reading them again as a baseline."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated

import msgspec

from oat._apps.report.patterns import Pattern, ungrouped
from oat._data.readers import read_text
from oat._errors import OatError
from oat._explain.contrasts import Contrast

VERSION = 1
_BLOCK = r'<script type="application/json" id="{}">([^<]*)</script>'


class Summary(msgspec.Struct, kw_only=True):
    version: int
    model: str
    alpha: float
    runs: Annotated[int, msgspec.Meta(ge=1, le=10**9)]
    flagged: int
    graded: int | None = None
    """How many runs have a known outcome. The first release did not count them."""
    failures: int | None = None
    unflagged_failures: int = 0
    skipped: int = 0
    patterns: list[Pattern]
    ignored: list[Pattern] = []
    gone: list[Pattern] = []
    """The baseline's patterns that no run shows now."""
    unmatched: list[str] = []
    """The id and title of each pattern of an earlier release, or of `--ignore`, that matches none here."""
    baseline_runs: int | None = None
    trends_of_flagged_only: bool = False
    contrasts: list[Contrast] = []

    @property
    def is_by_tool(self) -> bool:
        """Releases up to 0.2 had a pattern for each tool and fault, and did not count the failures."""
        return self.failures is None

    @property
    def successes(self) -> int:
        return (self.graded or 0) - (self.failures or 0)


class _EarlierRow(msgspec.Struct):
    id: str
    patterns: dict[str, int] = {}


def read_summary(path: str | os.PathLike[str]) -> Summary:
    """Read an earlier report, as HTML or as JSON."""
    text = text_of(path, "the baseline")
    in_page, rows = (re.search(_BLOCK.format(name), text) for name in ("summary", "rows"))
    remedy = "Give an HTML or JSON file that `oat report` wrote."
    try:
        summary = msgspec.json.decode(in_page[1] if in_page else text, type=Summary)
        if rows and summary.is_by_tool:
            _add_run_ids(summary, msgspec.json.decode(rows[1], type=list[_EarlierRow]))
    except (msgspec.DecodeError, RecursionError) as error:
        raise OatError(f"the baseline {path} is not a report: {error}. {remedy}") from error
    if summary.version != VERSION:
        raise OatError(f"the baseline {path} has format {summary.version}, and this oat reads {VERSION}. Upgrade oat.")
    if not all(_adds_up(pattern, summary.runs) for pattern in ungrouped(summary.patterns + summary.ignored)):
        raise OatError(f"the baseline {path} has counts that do not add up. {remedy}")
    return summary


def _add_run_ids(summary: Summary, rows: list[_EarlierRow]) -> None:
    """An earlier page names a pattern's runs only in its rows."""
    by_id = {pattern.id: pattern for pattern in summary.patterns + summary.ignored}
    for row in rows:
        for key in row.patterns.keys() & by_id.keys():
            by_id[key].run_ids.append(row.id)


def _adds_up(pattern: Pattern, runs: int) -> bool:
    return 0 < pattern.runs <= runs and 0 <= pattern.unflagged_runs <= pattern.runs


def text_of(path: str | os.PathLike[str], what: str) -> str:
    try:
        return read_text(Path(path))
    except OSError as error:
        raise OatError(f"cannot read {what}, {path}: {error.strerror or error}. Check the path.") from error
    except OatError as error:
        raise OatError(f"cannot read {what}, {path}: {error}") from error
