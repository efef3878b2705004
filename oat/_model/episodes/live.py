"""Scoring an episode one row at a time, with the code that scores whole episodes."""

from __future__ import annotations

import copy
from collections import deque
from functools import partial

import numpy as np

from oat._data.diagnosis import Evidence
from oat._data.series import Series
from oat._model.episodes.scorer import EpisodeScorer
from oat._model.live import LiveScore
from oat._numeric.explaining import Explainer, Stretch
from oat._numeric.measuring import Measured, Progress, measure

_ROWS_EXPLAINED = 100


class LiveEpisodeScorer:
    """The cost of a row does not depend on how many came before it."""

    def __init__(self, scorer: EpisodeScorer) -> None:
        self._detector, self._scale = scorer.stored.detector, scorer.stored.calibration.groups[0].live
        self._worded = scorer.worded
        self._progress = Progress.at_start(self._detector, 1)
        self._recent: deque[Measured] = deque(maxlen=_ROWS_EXPLAINED)

    def trial(self, row: Series) -> LiveScore:
        """The score that the row would get, were it next."""
        return self._score(measure(self._detector, [row], copy.deepcopy(self._progress)))

    def commit(self, row: Series) -> LiveScore:
        measured = measure(self._detector, [row], self._progress)
        score = self._score(measured)
        self._recent.append(measured)
        return score

    def _score(self, measured: Measured) -> LiveScore:
        score, p_value = float(self._scale.scores(measured.live)[0]), float(self._scale.p_values(measured.live)[0])
        explain = partial(self._evidence, [*self._recent, measured])
        return LiveScore(int(measured.rows.position[0]), score, p_value, explain)

    def _evidence(self, recent: list[Measured]) -> list[Evidence]:
        """Each signal speaks of the latest rows, back to where its sum was last zero."""
        latest, explainer = recent[-1], Explainer(self._detector)
        whole = Stretch(*map(np.concatenate, zip(*(Stretch.of(row, slice(None)) for row in recent), strict=True)))
        statistics, stuck_axis = latest.leading(latest.sums[0])
        is_zero = np.vstack([row.sums[:, statistics] for row in recent]) == 0
        starts = (is_zero * np.arange(1, len(recent) + 1)[:, None]).max(axis=0).tolist()
        stretches = [whole.part(slice(start, None)) for start in starts]
        findings = explainer.findings(latest.levels(latest.sums)[0], stretches, stuck_axis)
        timing = explainer.timing(float(whole.times[-1]), ended=False)
        return self._worded([finding.evidence for finding in findings] + timing)
