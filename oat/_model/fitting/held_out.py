"""Scoring runs that a model may have been fitted on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run
from oat._explain.explaining import Measured
from oat._features.batch import Batch
from oat._model.fitting.default_method import FittedMethod
from oat._model.measuring import measure
from oat._model.parts import refuse_episodes
from oat._model.scorer import Scorer
from oat._precedents.library import content_key
from oat._precedents.matching import match, match_from_start


class HeldOutScorer(Scorer):
    """Scores each run with the parts that never saw its task, so that successes and failures are scored alike.

    The task's successes are still its precedent, but no run is its own. `whole` is the ordinary model.
    """

    def __init__(self, whole: Scorer, fitted: FittedMethod | None, fold_of_row: Mapping[int, int]) -> None:
        super().__init__(whole.parts, whole.space.encoder, whole.fingerprint)
        self.whole, self.fitted, self._fold_of_row = whole, fitted, fold_of_row

    def measure(self, runs: Sequence[Run]) -> Measured:
        """The runs must share a fold, as those of one task do."""
        masked = list(map(self.parts.source.masked, runs))
        return self._measure(runs, masked, list(map(self._own_row, masked)))

    def _diagnose(self, runs: Sequence[Run], alpha: float, explained: int) -> list[Diagnosis]:
        masked = list(map(self.parts.source.masked, runs))
        own_rows = list(map(self._own_row, masked))
        by_fold, diagnoses = defaultdict[int | None, list[int]](list), dict[int, Diagnosis]()
        for number, fold in enumerate(map(self._fold_of, masked, own_rows)):
            by_fold[fold].append(number)
        for numbers in by_fold.values():
            measured = self._measure(
                [runs[n] for n in numbers], [masked[n] for n in numbers], [own_rows[n] for n in numbers]
            )
            diagnoses.update(zip(numbers, self.diagnose_measured(measured, alpha, explained), strict=True))
        return [diagnoses[number] for number in range(len(runs))]

    def _measure(self, runs: Sequence[Run], masked: Sequence[Run], own_rows: Sequence[int]) -> Measured:
        refuse_episodes(runs)
        parts, fold = self.parts, self._fold_of(masked[0], own_rows[0])
        if self.fitted and fold is not None:
            parts = replace(parts, method=self.fitted.fold_methods[fold])
        batch = Batch(masked, parts.declared, parts.features)
        batch.originals = runs
        embedded = self.space.embed(batch)
        return measure(parts, batch, embedded, match(parts.library, batch, embedded, own_rows))

    def _own_row(self, masked: Run) -> int:
        return self.parts.library.by_content.get(content_key(masked), -1)

    def _fold_of(self, masked: Run, own_row: int) -> int | None:
        rows = [own_row, *match_from_start(self.parts.library, masked)]
        return next((self._fold_of_row[row] for row in rows if row in self._fold_of_row), None)
