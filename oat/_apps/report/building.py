"""From runs or diagnoses to a report."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest
from typing import Any

from msgspec.structs import replace

from oat._apps.report.ignoring import read_ignored, set_aside
from oat._apps.report.origin import Arguments, Origin
from oat._apps.report.page import page
from oat._apps.report.patterns import RARE_ID, Pattern, patterns_of, ungrouped, with_rare_grouped
from oat._apps.report.report import Report
from oat._apps.report.shown import embedded, line
from oat._apps.report.summary import VERSION, Summary, read_summary
from oat._apps.report.survey import LEAST_DETAIL_BYTES, Survey
from oat._apps.report.trends import add_trends
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._explain.contrasts import find_contrasts
from oat._explain.explaining import REASONS_ONLY
from oat._io.text import counted
from oat._model.scorer import DEFAULT_ALPHA, Scorer

DETAIL_RUNS = 1000
_PAGE_BYTES = 20_000_000
_MOST_HELD_OUT = 2000
_MOST_NAMED = 10
_PLACEHOLDERS = Arguments()


def build_report(
    scorer: Scorer, items: Iterable[Run | Skipped], *, alpha: float = DEFAULT_ALPHA, **options: Any
) -> Report:
    """Score runs and report on them. The options are those of `report_of`."""
    # A small batch is shown whole, so its runs are compared with a success at once and need no second pass.
    items = iter(items)
    first = scorer.stream(islice(items, DETAIL_RUNS), alpha, explain=True)
    rest = scorer.stream(items, alpha, explain=True, explain_top=REASONS_ONLY)
    return report_of(chain(first, rest), Origin.of(scorer, alpha), **options)


def report_of(
    results: Iterable[Diagnosis | Skipped],
    origin: Origin,
    *,
    title: str = "oat report",
    baseline: str | os.PathLike[str] | None = None,
    ignore: str | os.PathLike[str] | Iterable[str] = (),
    detail_runs: int = DETAIL_RUNS,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
    arguments: Arguments = _PLACEHOLDERS,
) -> Report:
    """Group the flagged and the failed runs by their cause.

    `baseline` is an earlier report, as HTML or JSON. `ignore` is pattern ids, or a file of them. At most `detail_runs`
    runs keep their steps in the page. `masks` are regular expressions to hide, beside the model's and likely secrets.
    """
    if not isinstance(detail_runs, int) or detail_runs < 0:
        raise OatError(f"detail_runs is {detail_runs!r}. Give a whole number, 0 or more.")
    before, ignored = None if baseline is None else read_summary(baseline), read_ignored(ignore)
    own = Masker(masks, defaults=mask_secrets)
    masker = own.plus(origin.masks)
    survey = Survey(origin, masker, detail_runs)
    survey.read(results)
    summary = _summary(survey, origin.alpha, ignored, before, masker)
    doubts = survey.drift.warnings(of_caveats=False) if survey.calibrated else []
    if before and (before.model, before.alpha) != (summary.model, summary.alpha):
        doubts.append("the baseline was made with another model or alpha, so a trend may come from that alone.")
    # The page lists these in full, under the patterns.
    for doubt in doubts + _unmatched_warning(summary.unmatched):
        warnings.warn(doubt, OatWarning, stacklevel=3)
    title = line(title, 200)
    about = {
        "title": title,
        "caveats": [*survey.calibration_warnings(), *origin.caveats, *doubts],
        "masksSecrets": mask_secrets,
        "hasOwnMasks": bool(own.patterns),
        "commands": arguments.commands(masker),
    }
    return Report(summary, page(title, _blocks(summary, survey, origin, about)))


def _summary(survey: Survey, alpha: float, ignored: dict[str, str], before: Summary | None, masker: Masker) -> Summary:
    entries = survey.listing.entries
    if not entries:
        first = f" The first fault: {survey.skips[0][1]}" if survey.skips else ""
        raise OatError(f"no run could be scored, so there is nothing to report.{first}")
    aside, used = set_aside(entries, ignored, before)
    rows, patterns = [entry.row for entry in entries], patterns_of(entries)
    summary = Summary(
        version=VERSION,
        model=survey.model,
        alpha=alpha,
        runs=len(rows),
        flagged=sum(row.flagged for row in rows),
        graded=sum(row.success is not None for row in rows),
        failures=sum(row.success is False for row in rows),
        unflagged_failures=sum(row.success is False and not row.flagged for row in rows),
        skipped=survey.skipped,
        patterns=[pattern for pattern in patterns if pattern.id not in aside],
        ignored=[pattern for pattern in patterns if pattern.id in aside],
        contrasts=[
            replace(contrast, sentence=line(masker.text(contrast.sentence), 600))
            for contrast in find_contrasts(survey.graded, masker)
        ],
    )
    unmatched = {key: note for key, note in ignored.items() if key not in used}
    if before:
        unmatched |= {old.id: old.title for old in add_trends(summary, before, entries)}
        for pattern in summary.gone:
            pattern.title = line(masker.text(pattern.title), 200)
    summary.unmatched = [line(f"{key} {masker.text(words)}", 210) for key, words in unmatched.items()]
    grouped = with_rare_grouped(summary.patterns)
    summary.patterns = [pattern for pattern in grouped if pattern.id not in aside]
    summary.ignored += [pattern for pattern in grouped if pattern.id == RARE_ID and RARE_ID in aside]
    return summary


def _unmatched_warning(unmatched: list[str]) -> list[str]:
    more = f"; and {len(unmatched) - _MOST_NAMED:,} more" if len(unmatched) > _MOST_NAMED else ""
    named = "; ".join(unmatched[:_MOST_NAMED]) + more
    what = f"{counted(len(unmatched), 'pattern')} of the baseline or the list to ignore"
    return [f"nothing in these runs matches {what}: {named}."] if unmatched else []


def _blocks(summary: Summary, survey: Survey, origin: Origin, about: dict[str, object]) -> dict[str, bytes]:
    """The page's data. It names runs by their row numbers."""
    rows, held_out = [entry.finished_row() for entry in survey.listing.entries], sorted(origin.held_out_scores)
    numbers = {row.id: number for number, row in enumerate(rows)}
    overview = about | {
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "calibrated": survey.calibrated,
        "isFittedOnTypicalRuns": origin.is_fitted_on_typical_runs,
        "heldOutCount": len(held_out),
        "heldOut": [round(score, 3) for score in held_out[:: 1 + len(held_out) // _MOST_HELD_OUT]],
        "skips": survey.skips,
        "slices": survey.slicing.slices([row.flagged if row.success is None else not row.success for row in rows]),
        "contrasts": [
            {
                "sentence": contrast.sentence,
                "p": contrast.p_value,
                "with": [numbers[run] for run in contrast.run_ids + contrast.success_ids],
                "without": [numbers[run] for run in contrast.other_ids],
            }
            for contrast in summary.contrasts
        ],
    }
    slim = replace(summary, patterns=_slim(summary.patterns), ignored=_slim(summary.ignored), contrasts=[])
    blocks = {"summary": embedded(slim), "overview": embedded(overview), "rows": embedded(rows)}
    room = max(_PAGE_BYTES - sum(map(len, blocks.values())), LEAST_DETAIL_BYTES)
    # Every pattern's first example comes before any second one.
    by_turns = zip_longest(*(pattern.examples for pattern in ungrouped(summary.patterns + summary.ignored)))
    examples = [numbers[example.run] for example in chain.from_iterable(by_turns) if example]
    return blocks | {f"run-{number}": data for number, data in survey.details(examples, room)}


def _slim(patterns: list[Pattern], examples: int = 1) -> list[Pattern]:
    """The page finds a pattern's runs in its rows, and shows no example of a rare one."""
    return [replace(p, run_ids=[], examples=p.examples[:examples], members=_slim(p.members, 0)) for p in patterns]
