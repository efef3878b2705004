"""One pass over the diagnoses. Only the runs that may be shown in full are kept in memory."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from oat._apps.report.detail import detail
from oat._apps.report.listing import Listing
from oat._apps.report.origin import Origin
from oat._apps.report.patterns import Grouping, Pattern, is_suspected
from oat._apps.report.shown import line
from oat._data.diagnosis import CallStatus, Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Call, Skipped
from oat._explain.contrasts import Contrast, Sample, contrasts_in
from oat._io.text import counted
from oat._model.drift import Drift

ILLUSTRATED_PATTERNS = 500
LEAST_DETAIL_BYTES = 2_000_000
_BATCH = 64
_MOST_EXAMPLES_KEPT = 2000
_CONTRAST_EXAMPLES = 3
_LISTED_SKIPS = 200
_MOST_HELD_OUT = 2000


class Survey:
    def __init__(
        self, origin: Origin, masker: Masker, detail_runs: int, ignored: set[str], contrasts: Sequence[Contrast] | None
    ) -> None:
        self._graded = Sample() if contrasts is None else None
        contrasts = contrasts or ()
        self._origin, self._masker, self._detail_runs, self._contrasts = origin, masker, detail_runs, contrasts
        self.listing, self.grouping = Listing(origin.alpha), Grouping(ignored)
        self.skips: list[tuple[str, str]] = []
        self.model, self.skipped, self.drift = "", 0, Drift()
        self._uncalibrated: Counter[str | None] = Counter()
        """How many runs have each caveat."""
        self._worst: list[tuple[bool, float, int, Diagnosis]] = []
        """A heap. The third field is the negated row number, so ties go to the earlier run."""
        self._examples: dict[str, tuple[int, Diagnosis]] = {}
        """Row numbers and diagnoses, by the ids that the report shows."""
        self._shown_ids: dict[str, str | None] = {run: None for contrast in contrasts for run in contrast.run_ids}
        """What the report calls each run that a contrast names."""
        self._contrasted = {run for contrast in contrasts for run in contrast.run_ids[:_CONTRAST_EXAMPLES]}

    def read(self, results: Iterable[Diagnosis | Skipped]) -> None:
        results = iter(results)
        while batch := list(islice(results, _BATCH)):
            explained = self._explained([item for item in batch if isinstance(item, Diagnosis) and is_suspected(item)])
            for result in batch:
                if isinstance(result, Skipped):
                    self._skip(result)
                else:
                    self._add(next(explained) if is_suspected(result) else result)
            if len(self._examples) > _MOST_EXAMPLES_KEPT:
                wanted = self._example_runs(self.grouping.in_order())
                self._examples = {run: self._examples[run] for run in wanted}
        if self._graded is not None:
            self._find_contrasts(self._graded)

    @property
    def calibrated(self) -> bool:
        return not self._uncalibrated

    def calibration_warnings(self) -> list[str]:
        if self._uncalibrated and self._origin.if_uncalibrated:
            return [self._origin.if_uncalibrated]
        warnings = []
        for caveat, count in self._uncalibrated.most_common():
            scores = "these scores" if count == len(self.listing.rows) else f"the scores of {counted(count, 'run')}"
            because = f": {caveat}" if caveat else "."
            warnings.append(f"{scores} are not calibrated{because} They still rank the runs, but alpha may not hold.")
        return warnings

    def overview(self) -> dict[str, object]:
        held_out = sorted(self._origin.held_out_scores)
        return {
            "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "calibrated": self.calibrated,
            "isFittedOnTypicalRuns": self._origin.is_fitted_on_typical_runs,
            "heldOutCount": len(held_out),
            "heldOut": [round(score, 3) for score in held_out[:: 1 + len(held_out) // _MOST_HELD_OUT]],
            "places": self.listing.places,
            "tools": self.listing.tools.most_suspected(),
            "agents": self.listing.agents.most_suspected() if len(self.listing.agents.runs) > 1 else [],
            "skips": self.skips,
        }

    def shown_contrasts(self) -> list[Contrast]:
        return [
            replace(
                contrast,
                sentence=line(self._masker.text(contrast.sentence), 600),
                run_ids=[shown for run in contrast.run_ids if (shown := self._shown_ids[run]) is not None],
            )
            for contrast in self._contrasts
        ]

    def details(self, patterns: list[Pattern], room: int) -> Iterator[tuple[int, bytes]]:
        """The examples and the worst runs by turns, while there is room."""
        examples = [self._examples[run] for run in self._example_runs(patterns)]
        worst = [(-negated, diagnosis) for *_, negated, diagnosis in sorted(self._worst, reverse=True)]
        by_turns = dict(filter(None, chain.from_iterable(zip_longest(examples, worst))))
        chosen = islice(by_turns.items(), self._detail_runs)
        while batch := dict(islice(chosen, _BATCH // 4)):
            for number, diagnosis in zip(batch, self._explained(list(batch.values())), strict=True):
                data = detail(diagnosis, self._masker, self.grouping.ids_by_step(diagnosis))
                if len(data) <= room:
                    room -= len(data)
                    yield number, data
                elif room < LEAST_DETAIL_BYTES:  # Otherwise this one run is huge, and must not shut out the rest.
                    return

    def _find_contrasts(self, graded: Sample) -> None:
        """Their examples are known only now, so those whose steps are still at hand come first."""
        at_hand = {self.listing.rows[-negated].id: (-negated, diagnosis) for *_, negated, diagnosis in self._worst}
        at_hand |= self._examples
        self._contrasts = [
            replace(contrast, run_ids=sorted(contrast.run_ids, key=lambda run: run not in at_hand))
            for contrast in contrasts_in(graded, self._masker)
        ]
        for contrast in self._contrasts:
            self._shown_ids |= {run: run for run in contrast.run_ids}
            self._examples |= {run: at_hand[run] for run in contrast.run_ids[:_CONTRAST_EXAMPLES] if run in at_hand}

    def _example_runs(self, patterns: list[Pattern]) -> list[str]:
        """Every pattern's and contrast's first example comes before any second one."""
        groups = [[example.run for example in pattern.examples] for pattern in patterns[:ILLUSTRATED_PATTERNS]]
        groups += [contrast.run_ids[:_CONTRAST_EXAMPLES] for contrast in self.shown_contrasts()]
        return [run for run in chain.from_iterable(zip_longest(*groups)) if run in self._examples]

    def _explained(self, diagnoses: list[Diagnosis]) -> Iterator[Diagnosis]:
        bare = [diagnosis.run for diagnosis in diagnoses if diagnosis.suspect.evidence is None]
        if not bare or self._origin.explain is None:
            return iter(diagnoses)
        again = iter(self._origin.explain(bare))
        return (next(again) if diagnosis.suspect.evidence is None else diagnosis for diagnosis in diagnoses)

    def _add(self, diagnosis: Diagnosis) -> None:
        masked = self._masker.diagnosis(replace(diagnosis, comparison=None))
        suspects = [(key, masked.steps[index]) for index, key in self.grouping.ids_by_step(diagnosis).items()]
        number = len(self.listing.rows)
        row = self.listing.add(masked, diagnosis.id, self._tools(diagnosis, masked), suspects)
        is_example = self.grouping.add(row.id, row.score, suspects)
        self.model = self.model or diagnosis.model
        if not diagnosis.calibrated:
            self._uncalibrated[diagnosis.caveat] += 1
        self.drift.add(diagnosis)
        if self._graded is not None:
            self._graded.add_graded(replace(diagnosis.run, id=row.id))
        # Of runs that share an id, a contrast means one that did not succeed.
        if diagnosis.id in self._shown_ids and self._shown_ids[diagnosis.id] is None and not diagnosis.run.success:
            self._shown_ids[diagnosis.id] = row.id
            is_example |= diagnosis.id in self._contrasted
        if is_example:
            self._examples[row.id] = number, diagnosis
        keep = heapq.heappush if len(self._worst) < self._detail_runs else heapq.heappushpop
        keep(self._worst, (is_suspected(diagnosis), diagnosis.score, -number, diagnosis))

    def _tools(self, diagnosis: Diagnosis, masked: Diagnosis) -> list[list[str]]:
        """Each step's tools, by the names that reasons give them: `bash pytest` rather than `bash`."""
        statuses = diagnosis.comparison.calls if diagnosis.comparison else []
        if not statuses and self._origin.call_statuses:
            statuses = self._origin.call_statuses(diagnosis.run)
        if not statuses:
            return [[call.name for call in step.calls] for step in masked.run.steps]
        return [
            [_tool_name(*call) for call in zip(of_step, step.calls, shown.calls, strict=True)]
            for of_step, step, shown in zip(statuses, diagnosis.run.steps, masked.run.steps, strict=True)
        ]

    def _skip(self, skipped: Skipped) -> None:
        self.skipped += 1
        if len(self.skips) < _LISTED_SKIPS:
            self.skips.append((line(self._masker.text(skipped.id), 160), line(self._masker.text(skipped.error), 500)))


def _tool_name(status: CallStatus, call: Call, masked: Call) -> str:
    """A kind quotes its call's command, so it is not shown where that held a secret."""
    return status.kind if (call.name, call.arguments) == (masked.name, masked.arguments) else masked.name
