"""A report's patterns as JSON, and how they compare with an earlier report's."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from oat._apps.report.patterns import ID_DIGITS, Pattern, Trend
from oat._errors import OatError
from oat._io.text import one_line

VERSION = 1
_IN_PAGE = re.compile(rb'<script type="application/json" id="summary">([^<]*)</script>')
_ID = re.compile(f"[0-9a-f]{{{ID_DIGITS}}}")
_LEAST_RATIO = 1.2
_LEAST_Z = 1.28  # One-sided, at 90%.


class Summary(msgspec.Struct, kw_only=True):
    version: int
    model: str
    alpha: float
    runs: Annotated[int, msgspec.Meta(ge=1, le=1 << 53)]
    flagged: int
    skipped: int = 0
    patterns: list[Pattern]
    ignored: list[Pattern] = []
    gone: list[Pattern] = []
    """The baseline's patterns that no run shows now."""
    baseline_runs: int | None = None


def read_summary(path: str | os.PathLike[str]) -> Summary:
    """From an earlier report, as HTML or as JSON."""
    data = _read(path, "the baseline")
    in_page = _IN_PAGE.search(data)
    remedy = "Give an HTML or JSON file that `oat report` wrote."
    try:
        summary = msgspec.json.decode(in_page[1] if in_page else data, type=Summary)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise OatError(f"the baseline {path} is not a report: {error}. {remedy}") from error
    if summary.version != VERSION:
        raise OatError(f"the baseline {path} has format {summary.version}, and this oat reads {VERSION}. Upgrade oat.")
    if not all(0 < pattern.runs <= summary.runs for pattern in summary.patterns + summary.ignored):
        raise OatError(f"the baseline {path} has counts that do not add up. {remedy}")
    return summary


def read_ids(source: str | os.PathLike[str] | Iterable[str]) -> set[str]:
    """Pattern ids, given as they are or in a file. The first word of a line is the id; the rest is the user's note."""
    if isinstance(source, str | os.PathLike):
        text = _read(source, "the list of patterns to ignore").decode("utf-8-sig", "replace")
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


def compare(now: Summary, before: Summary) -> None:
    """Fill in each pattern's trend, and the patterns that are gone."""
    earlier = {pattern.id: pattern.runs for pattern in before.patterns + before.ignored}
    for pattern in now.patterns + now.ignored:
        pattern.baseline_runs = earlier.pop(pattern.id, 0)
        pattern.trend = trend(pattern.runs, now.runs, pattern.baseline_runs, before.runs)
    now.baseline_runs = before.runs
    now.gone = [
        Pattern(id=old.id, title=old.title, signal=old.signal, runs=0, steps=0, baseline_runs=old.runs)
        for old in before.patterns
        if old.id in earlier
    ]


def trend(count: int, total: int, old_count: int, old_total: int) -> Trend:
    """Shares are compared, as batches differ in size, and a change must be both large and more than noise."""
    if not old_count:
        return "new"
    share, old_share = count / total, old_count / old_total
    pooled = (count + old_count) / (total + old_total)
    noise = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / old_total))
    if abs(share - old_share) <= _LEAST_Z * noise or 1 / _LEAST_RATIO < share / old_share < _LEAST_RATIO:
        return "steady"
    return "growing" if share > old_share else "shrinking"


def _read(path: str | os.PathLike[str], what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise OatError(f"cannot read {what}, {path}: {error.strerror or error}. Check the path.") from error
