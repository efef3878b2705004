"""From runs to a report, in one pass. Only the runs that may be shown in full are kept in memory."""

from __future__ import annotations

import heapq
import os
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from msgspec.structs import replace

from oat._apps.report.detail import detail
from oat._apps.report.listing import Listing
from oat._apps.report.page import page
from oat._apps.report.patterns import Grouping, Pattern, pattern_id
from oat._apps.report.report import Report
from oat._apps.report.shown import embedded, line
from oat._apps.report.summary import VERSION, Summary, compare, read_ids, read_summary
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._model.adapting import Drift
from oat._model.scorer import DEFAULT_ALPHA, Scorer

_PAGE_BYTES = 20_000_000
_LEAST_DETAIL_BYTES = 2_000_000
_BATCH = 64
_ILLUSTRATED_PATTERNS = 50
_LISTED_SKIPS = 200
_MOST_HELD_OUT = 2000


def build_report(
    scorer: Scorer,
    items: Iterable[Run | Skipped],
    *,
    alpha: float = DEFAULT_ALPHA,
    title: str = "oat report",
    baseline: str | os.PathLike[str] | None = None,
    ignore: str | os.PathLike[str] | Iterable[str] = (),
    detail_runs: int = 1000,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> Report:
    """Score runs, and group the flagged steps into patterns.

    `baseline` is an earlier report, as HTML or JSON. `ignore` is pattern ids, or a file of them. At most `detail_runs`
    runs keep their steps in the page. `masks` are regular expressions to hide, beside the likely secrets.
    """
    if not isinstance(detail_runs, int) or detail_runs < 0:
        raise OatError(f"detail_runs is {detail_runs!r}. Give a whole number, 0 or more.")
    before, ignored = None if baseline is None else read_summary(baseline), read_ids(ignore)
    survey = _Survey(scorer, alpha, Masker(masks, defaults=mask_secrets), detail_runs)
    survey.read(items)
    rows, patterns = survey.listing.rows, survey.grouping.largest_first()
    if not rows:
        first = f" The first fault: {survey.skips[0][1]}" if survey.skips else ""
        raise OatError(f"no run could be scored, so there is nothing to report.{first}")
    summary = Summary(
        version=VERSION,
        model=scorer.fingerprint,
        alpha=alpha,
        runs=len(rows),
        flagged=sum(row.flagged for row in rows),
        skipped=survey.skipped,
        patterns=[pattern for pattern in patterns if pattern.id not in ignored],
        ignored=[pattern for pattern in patterns if pattern.id in ignored],
    )
    doubts = [warning] if survey.calibrated and (warning := survey.drift.warning()) else []
    if before is not None:
        compare(summary, before)
        for pattern in summary.gone:
            pattern.title = line(survey.masker.text(pattern.title), 200)
        if (before.model, before.alpha) != (summary.model, alpha):
            doubts.append("the baseline was made with another model or alpha, so a trend may come from that alone.")
    for doubt in doubts:
        warnings.warn(doubt, OatWarning, stacklevel=2)
    title, caveats = line(title, 200), scorer.caveats(alpha) + doubts
    blocks = {
        "summary": embedded(replace(summary, patterns=_slim(summary.patterns), ignored=_slim(summary.ignored))),
        "overview": embedded(survey.overview() | {"title": title, "caveats": caveats, "masksSecrets": mask_secrets}),
        "rows": embedded(rows),
    }
    room = max(_PAGE_BYTES - sum(map(len, blocks.values())), _LEAST_DETAIL_BYTES)
    blocks |= {f"run-{number}": data for number, data in survey.details(summary.patterns, room)}
    return Report(summary, page(title, blocks))


def _slim(patterns: list[Pattern]) -> list[Pattern]:
    """The page finds a pattern's runs in its rows, and has no room for examples of thousands of patterns."""
    return [
        replace(pattern, run_ids=[], examples=pattern.examples if rank < 500 else [])
        for rank, pattern in enumerate(patterns)
    ]


class _Survey:
    def __init__(self, scorer: Scorer, alpha: float, masker: Masker, detail_runs: int) -> None:
        self.scorer, self.alpha, self.masker, self.detail_runs = scorer, alpha, masker, detail_runs
        self.listing, self.grouping = Listing(alpha), Grouping()
        self.skips: list[tuple[str, str]] = []
        self.skipped, self.calibrated, self.drift = 0, True, Drift()
        self._worst: list[tuple[bool, float, int, Diagnosis]] = []
        """A heap. The third field is the negated row number, so ties go to the earlier run."""
        self._examples: dict[str, tuple[int, Diagnosis]] = {}

    def read(self, items: Iterable[Run | Skipped]) -> None:
        results = self.scorer.stream(items, self.alpha, False)
        while batch := list(islice(results, _BATCH)):
            explained = self._explained([item for item in batch if isinstance(item, Diagnosis) and _is_suspect(item)])
            for result in batch:
                if isinstance(result, Skipped):
                    self._skip(result)
                else:
                    self._add(next(explained) if _is_suspect(result) else result)
            if len(self._examples) > 6 * _ILLUSTRATED_PATTERNS:
                wanted = _example_runs(self.grouping.largest_first())
                self._examples = {run: self._examples[run] for run in wanted if run in self._examples}

    def overview(self) -> dict[str, object]:
        held_out = sorted(self.scorer.held_out_scores())
        return {
            "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "calibrated": self.calibrated,
            "heldOutCount": len(held_out),
            "heldOut": [round(score, 3) for score in held_out[:: 1 + len(held_out) // _MOST_HELD_OUT]],
            "places": self.listing.places,
            "tools": self.listing.tools.most_flagged(),
            "agents": self.listing.agents.most_flagged() if len(self.listing.agents.steps) > 1 else [],
            "skips": self.skips,
        }

    def details(self, patterns: list[Pattern], room: int) -> Iterator[tuple[int, bytes]]:
        """The worst runs and the patterns' examples by turns, while there is room."""
        worst = [(-negated, diagnosis) for *_, negated, diagnosis in sorted(self._worst, reverse=True)]
        examples = [self._examples[run] for run in _example_runs(patterns) if run in self._examples]
        by_turns = sorted([*enumerate(worst), *enumerate(examples)], key=lambda ranked: ranked[0])
        chosen = islice(dict(entry for _, entry in by_turns).items(), self.detail_runs)
        while batch := dict(islice(chosen, _BATCH // 4)):
            for number, diagnosis in zip(batch, self._explained(list(batch.values())), strict=True):
                ids = {step.index: pattern_id(step) for step in diagnosis.steps if step.flagged}
                data = detail(self.masker.diagnosis(diagnosis), ids)
                if len(data) <= room:
                    room -= len(data)
                    yield number, data
                elif room < _LEAST_DETAIL_BYTES:  # Otherwise this one run is huge, and must not shut out the rest.
                    return

    def _explained(self, diagnoses: list[Diagnosis]) -> Iterator[Diagnosis]:
        bare = [diagnosis.run for diagnosis in diagnoses if diagnosis.suspect.evidence is None]
        again = iter(self.scorer.diagnose(bare, self.alpha, True) if bare else ())
        return (next(again) if diagnosis.suspect.evidence is None else diagnosis for diagnosis in diagnoses)

    def _add(self, diagnosis: Diagnosis) -> None:
        masked = self.masker.diagnosis(replace(diagnosis, comparison=None))
        flagged = sorted((step for step in diagnosis.steps if step.flagged), key=lambda step: -step.score)
        flags = [(pattern_id(step), masked.steps[step.index]) for step in flagged]
        number, run = len(self.listing.rows), self.listing.add(masked, flags).id
        self.grouping.add(run, flags)
        self.calibrated &= diagnosis.calibrated
        self.drift.add(diagnosis.distance)
        if any(example.run == run for key, _ in flags for example in self.grouping.found[key].examples):
            self._examples[run] = number, diagnosis
        keep = heapq.heappush if len(self._worst) < self.detail_runs else heapq.heappushpop
        keep(self._worst, (diagnosis.flagged, diagnosis.score, -number, diagnosis))

    def _skip(self, skipped: Skipped) -> None:
        self.skipped += 1
        if len(self.skips) < _LISTED_SKIPS:
            self.skips.append((line(self.masker.text(skipped.id), 160), line(self.masker.text(skipped.error), 500)))


def _is_suspect(diagnosis: Diagnosis) -> bool:
    """A run known to have failed has a step worth looking at, whether or not it stands out enough to be flagged."""
    return diagnosis.flagged or diagnosis.run.success is False


def _example_runs(patterns: list[Pattern]) -> list[str]:
    return [example.run for pattern in patterns[:_ILLUSTRATED_PATTERNS] for example in pattern.examples]
