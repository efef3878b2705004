"""From runs or diagnoses to a report."""

from __future__ import annotations

import os
import shlex
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from oat._apps.report.origin import Origin
from oat._apps.report.page import page
from oat._apps.report.patterns import Pattern
from oat._apps.report.report import Report
from oat._apps.report.shown import embedded, line
from oat._apps.report.summary import VERSION, Summary, read_ids, read_summary
from oat._apps.report.survey import ILLUSTRATED_PATTERNS, LEAST_DETAIL_BYTES, Survey
from oat._apps.report.trends import add_trends
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._explain.contrasts import Contrast
from oat._model.scorer import DEFAULT_ALPHA, Scorer

_PAGE_BYTES = 20_000_000


def build_report(
    scorer: Scorer, items: Iterable[Run | Skipped], *, alpha: float = DEFAULT_ALPHA, **options: Any
) -> Report:
    """Score runs and report on them. The options are those of `report_of`."""
    return report_of(scorer.stream(items, alpha, False), Origin.of(scorer, alpha), **options)


def report_of(
    results: Iterable[Diagnosis | Skipped],
    origin: Origin,
    *,
    contrasts: Sequence[Contrast] | None = None,
    title: str = "oat report",
    baseline: str | os.PathLike[str] | None = None,
    ignore: str | os.PathLike[str] | Iterable[str] = (),
    detail_runs: int = 1000,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
    explain_arguments: Sequence[str] = ("MODEL", "RUNS"),
) -> Report:
    """Group the flagged steps, and the suspect step of every known failure, into patterns.

    `baseline` is an earlier report, as HTML or JSON. `ignore` is pattern ids, or a file of them. At most `detail_runs`
    runs keep their steps in the page. `masks` are regular expressions to hide, beside the likely secrets. The page
    offers `oat explain` with `explain_arguments` for whatever it leaves out. Unless `contrasts` are given, they are
    found among the graded runs.
    """
    if not isinstance(detail_runs, int) or detail_runs < 0:
        raise OatError(f"detail_runs is {detail_runs!r}. Give a whole number, 0 or more.")
    before, ignored = None if baseline is None else read_summary(baseline), read_ids(ignore)
    masker = Masker(masks, defaults=mask_secrets)
    survey = Survey(origin, masker, detail_runs, ignored, contrasts)
    survey.read(results)
    summary = _summary(survey, origin.alpha, ignored)
    doubts = survey.drift.warnings(of_caveats=False) if survey.calibrated else []
    if before is not None:
        add_trends(summary, before)
        for pattern in summary.gone:
            pattern.title = line(masker.text(pattern.title), 200)
        if (before.model, before.alpha) != (summary.model, summary.alpha):
            doubts.append("the baseline was made with another model or alpha, so a trend may come from that alone.")
    for doubt in doubts:
        warnings.warn(doubt, OatWarning, stacklevel=3)
    title = line(title, 200)
    overview = survey.overview() | {
        "title": title,
        "caveats": [*survey.calibration_warnings(), *origin.caveats, *doubts],
        "masksSecrets": mask_secrets,
        "command": shlex.join(["oat", "explain", *map(masker.text, explain_arguments)]),
    }
    blocks = {
        "summary": embedded(replace(summary, patterns=_slim(summary.patterns), ignored=_slim(summary.ignored))),
        "overview": embedded(overview),
        "rows": embedded(survey.listing.rows),
    }
    room = max(_PAGE_BYTES - sum(map(len, blocks.values())), LEAST_DETAIL_BYTES)
    blocks |= {f"run-{number}": data for number, data in survey.details(summary.patterns + summary.ignored, room)}
    return Report(summary, page(title, blocks))


def _summary(survey: Survey, alpha: float, ignored: set[str]) -> Summary:
    rows, patterns = survey.listing.rows, survey.grouping.in_order()
    if not rows:
        first = f" The first fault: {survey.skips[0][1]}" if survey.skips else ""
        raise OatError(f"no run could be scored, so there is nothing to report.{first}")
    return Summary(
        version=VERSION,
        model=survey.model,
        alpha=alpha,
        runs=len(rows),
        flagged=sum(row.flagged for row in rows),
        graded=sum(row.success is not None for row in rows),
        unflagged_failures=sum(row.success is False and not row.flagged for row in rows),
        skipped=survey.skipped,
        patterns=[pattern for pattern in patterns if pattern.id not in ignored],
        ignored=[pattern for pattern in patterns if pattern.id in ignored],
        contrasts=survey.shown_contrasts(),
    )


def _slim(patterns: list[Pattern]) -> list[Pattern]:
    """The page finds a pattern's runs in its rows, and has no room for examples of thousands of patterns."""
    return [
        replace(pattern, run_ids=[], examples=pattern.examples if rank < ILLUSTRATED_PATTERNS else [])
        for rank, pattern in enumerate(patterns)
    ]
