"""Scoring episodes that a model may have been fitted on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from oat._arrays import Ints
from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run
from oat._model.episodes.scorer import EpisodeScorer, series_of


class HeldOutEpisodeScorer(EpisodeScorer):
    """Scores a success with the parts that never saw it, since a success would otherwise vouch for itself."""

    def __init__(self, whole: EpisodeScorer, digests: Sequence[int], folds: Ints) -> None:
        super().__init__(whole.stored, whole.fingerprint)
        self.whole, self._fold_of = whole, dict(zip(digests, folds.tolist(), strict=True))
        detector = whole.stored.detector
        self._detectors = {
            fold: replace(
                detector, forecaster=detector.forecaster.member(fold), states=detector.states.among(folds != fold)
            )
            for fold in set(folds.tolist())
        }

    def _diagnose(self, runs: Sequence[Run], alpha: float, explained: int) -> list[Diagnosis]:
        by_fold, diagnoses = defaultdict[int, list[int]](list), dict[int, Diagnosis]()
        for number, run in enumerate(runs):
            by_fold[self._fold_of.get(series_of(run).digest, -1)].append(number)
        for fold, numbers in by_fold.items():
            detector, own = self._detectors.get(fold, self.stored.detector), [runs[number] for number in numbers]
            diagnoses.update(zip(numbers, self._diagnose_with(detector, own, alpha, explained), strict=True))
        return [diagnoses[number] for number in range(len(runs))]
