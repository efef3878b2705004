"""One pass over the diagnoses. Only the runs that may be shown in full are kept in memory."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from msgspec.structs import replace

from oat._apps.report.detail import detail
from oat._apps.report.listing import Listing
from oat._apps.report.origin import Origin
from oat._apps.report.patterns import EXAMPLES, cause_of, example_rank
from oat._apps.report.shown import line
from oat._apps.report.slices import Slicing
from oat._data.diagnosis import Diagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._data.runs import Skipped
from oat._explain.contrasts import Sample
from oat._explain.explaining import add_comparisons
from oat._features.settings import FeatureSettings
from oat._io.text import counted
from oat._model.drift import Drift

LEAST_DETAIL_BYTES = 2_000_000
_BATCH = 16
_MOST_ILLUSTRATED = 500
_LISTED_SKIPS = 200

_Heap = list[tuple[Any, int, Diagnosis]]
"""A rank, and the negated row number so that ties go to the earlier run."""


class Survey:
    def __init__(self, origin: Origin, masker: Masker, detail_runs: int) -> None:
        self._origin, self._masker, self._detail_runs = origin, masker, detail_runs
        self.listing, self.slicing, self.graded = Listing(origin.alpha), Slicing(), Sample()
        self.skips: list[tuple[str, str]] = []
        self.model, self.skipped, self.drift = "", 0, Drift()
        self._uncalibrated: Counter[str | None] = Counter()
        """How many runs have each caveat."""
        self._worst: _Heap = []
        self._examples: dict[tuple[str, str | None], _Heap] = defaultdict(list)
        """By pattern and tool."""

    def read(self, results: Iterable[Diagnosis | Skipped]) -> None:
        for result in results:
            if isinstance(result, Diagnosis):
                self._add(result)
                continue
            self.skipped += 1
            if len(self.skips) < _LISTED_SKIPS:
                self.skips.append((line(self._masker.text(result.id), 160), line(self._masker.text(result.error), 500)))

    @property
    def calibrated(self) -> bool:
        return not self._uncalibrated

    def calibration_warnings(self) -> Iterator[str]:
        for caveat, count in self._uncalibrated.most_common():
            scores = "these scores" if count == len(self.listing.entries) else f"the scores of {counted(count, 'run')}"
            because = f": {caveat}" if caveat else "."
            if not (caveat and any(told.endswith(caveat) for told in self._origin.caveats)):
                yield f"{scores} are not calibrated{because} They still rank the runs, but alpha may not hold."

    def details(self, examples: Sequence[int], room: int) -> Iterator[tuple[int, bytes]]:
        """The row numbers and details of the examples and of the worst runs, in turn, while there is room."""
        kept = {-negated: diagnosis for _, negated, diagnosis in chain(self._worst, *self._examples.values())}
        worst = [-negated for _, negated, _ in sorted(self._worst, reverse=True)]
        by_turns = dict.fromkeys(row for row in chain.from_iterable(zip_longest(examples, worst)) if row in kept)
        chosen = islice(by_turns, self._detail_runs)
        while batch := list(islice(chosen, _BATCH)):
            bare = [kept[number] for number in batch if kept[number].suspect.precedents is None]
            if bare and (scorer := self._origin.compare_with) and not scorer.reads_episodes:
                add_comparisons(bare, scorer.measure([diagnosis.run for diagnosis in bare]), scorer.parts.library)
            for number in batch:
                data = detail(kept[number], self._masker, self._origin.cues or FeatureSettings.shipped().cues)
                if len(data) <= room:
                    room -= len(data)
                    yield number, data
                elif room < LEAST_DETAIL_BYTES:  # Otherwise this one run is huge, and must not shut out the rest.
                    return

    def _add(self, diagnosis: Diagnosis) -> None:
        number, masked = len(self.listing.entries), masked_diagnosis(replace(diagnosis, comparison=None), self._masker)
        entry = self.listing.add(diagnosis, masked)
        self.slicing.add(number, masked.run.metadata)
        if diagnosis.run.success is not None:
            self.graded.add(replace(diagnosis.run, id=entry.row.id), is_case=not diagnosis.run.success)
        self.drift.add(diagnosis)
        self.model = self.model or diagnosis.model
        if not diagnosis.calibrated:
            self._uncalibrated[diagnosis.caveat] += 1
        _keep(self._worst, self._detail_runs, ((entry.is_suspected, diagnosis.score), -number, diagnosis))
        key = cause_of(entry).pattern, cause_of(entry).tool
        if entry.is_suspected and (key in self._examples or len(self._examples) < _MOST_ILLUSTRATED):
            _keep(self._examples[key], EXAMPLES, (example_rank(entry.row), -number, diagnosis))


def _keep(heap: _Heap, size: int, item: tuple[Any, int, Diagnosis]) -> None:
    (heapq.heappush if len(heap) < size else heapq.heappushpop)(heap, item)
