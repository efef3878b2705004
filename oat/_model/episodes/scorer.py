"""From episodes to diagnoses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, NoReturn

from oat._data.diagnosis import Diagnosis, StepDiagnosis
from oat._data.runs import Run
from oat._data.series import Series
from oat._errors import OatError, WrongKindError
from oat._model.episodes.parts import EpisodeParts
from oat._model.format import fingerprint_of, pack
from oat._model.scorer import Scorer, unpickled
from oat._numeric.explaining import Explainer
from oat._numeric.measuring import Detector, measure, opening_distances


class EpisodeScorer(Scorer):
    """It has none of a text model's parts, so whatever needs them is refused in one place."""

    reads_episodes = True
    stored: EpisodeParts

    def __init__(self, parts: EpisodeParts, fingerprint: str | None = None) -> None:
        self.stored, self.fingerprint = parts, fingerprint or fingerprint_of(parts)
        self.masks = parts.source.recipe.masks

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (EpisodeScorer, pack(self.stored), self.fingerprint)

    @property
    def successes(self) -> int:
        return len(self.stored.digests)

    @property
    def parts(self) -> NoReturn:
        raise OatError(
            "this works only for text runs, and the model is one of numeric episodes. "
            "For other episodes, fit a new model on their successes."
        )

    @cached_property
    def _vouched_for(self) -> frozenset[int]:
        """The digests of the episodes that would vouch for themselves."""
        return frozenset(map(int, self.stored.digests)) if self.whole is self else frozenset()

    def _diagnose(self, runs: Sequence[Run], alpha: float, explained: int) -> list[Diagnosis]:
        return self._diagnose_with(self.stored.detector, runs, alpha, explained)

    def _diagnose_with(self, detector: Detector, runs: Sequence[Run], alpha: float, explained: int) -> list[Diagnosis]:
        scales, doubt = self.stored.calibration.groups[0], self.stored.calibration.doubt(has_precedent=False)
        measured = measure(detector, list(map(series_of, runs)))
        positions = measured.rows.position.tolist()
        step_scores, live = scales.steps.scores(measured.steps).tolist(), scales.live.scores(measured.live).tolist()
        steps = list(map(StepDiagnosis, positions, positions, repeat(None), step_scores, live, repeat(False)))
        scores, p_values = scales.runs.scores(measured.runs).tolist(), scales.runs.p_values(measured.runs).tolist()
        distances = (opening_distances(measured.rows, measured.nearest) / detector.usual.opening_distance).tolist()
        diagnoses = []
        for number, (start, end) in enumerate(pairwise(measured.rows.bounds.tolist())):
            diagnosis = Diagnosis(
                run=runs[number],
                score=scores[number],
                p_value=p_values[number],
                flagged=bool(p_values[number] <= alpha),
                calibrated=doubt is None,
                caveat=doubt,
                has_precedent=False,
                standing="fitted" if series_of(runs[number]).digest in self._vouched_for else None,
                model=self.fingerprint,
                distance=distances[number],
                steps=steps[start:end],
            )
            # A deviation lasts for many rows. It is flagged once, where it begins.
            onset = steps[measured.onsets[number]]
            onset.flagged = diagnosis.flagged
            if explained:
                evidence, onset.precedents, diagnosis.deviation = Explainer(detector).at_onset(measured, number)
                onset.evidence = self.worded(evidence)
            diagnoses.append(diagnosis)
        return diagnoses


def series_of(run: Run) -> Series:
    if run.series is None:
        raise WrongKindError(
            f"the run {run.id[:100]!r} is text, with no `observation` column, and the model is for episodes. "
            "Give a table of episodes, or fit a model on text runs alone."
        )
    return run.series
