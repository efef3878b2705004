"""Raw scores of a batch, by either method."""

from __future__ import annotations

import numpy as np

from oat._arrays import Reals
from oat._data.diagnosis import Evidence
from oat._explain.explaining import Measured
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._model.parts import DefaultMethod, Offsets, Parts
from oat._precedents.matching import Matches, match
from oat._ranking.calibration import HeldOut
from oat._signals.base import Scene
from oat._signals.panel import Panel, RawScores


def measure(parts: Parts, batch: Batch, embedded: Embedded, matches: Matches | None = None) -> Measured:
    matches = matches or match(parts.library, batch, embedded)
    method = parts.method
    if not isinstance(method, DefaultMethod):
        raw = paper_scores(batch, method.cde.errors(batch, embedded))
        return Measured(batch, embedded, matches, shifted(raw, parts.offsets), _paper_evidence)
    forecast, _ = method.ensemble.forecast(batch, embedded)
    panel = Panel(Scene(batch, method.ensemble.classes, forecast, parts.library, matches, method.usual), method.weights)
    return Measured(batch, embedded, matches, shifted(panel.scores(), parts.offsets), panel.evidence, panel.elsewhere)


def paper_scores(batch: Batch, errors: Reals) -> RawScores:
    return RawScores(errors, errors, errors, np.maximum.reduceat(errors, batch.run_bounds[:-1]))


def _paper_evidence(step: int) -> list[Evidence]:
    reason = "The step lies far from what the CDE predicted."
    return [Evidence("content", "A step far from the CDE's prediction", reason, 1.0)]


def shifted(raw: RawScores, by: Offsets | None) -> RawScores:
    if by is None:
        return raw
    return RawScores(raw.before + by.live, raw.live + by.live, raw.final + by.steps, raw.runs + by.runs)


def highest(batch: Batch, raw: RawScores) -> HeldOut:
    return HeldOut(raw.runs, *(np.maximum.reduceat(steps, batch.run_bounds[:-1]) for steps in (raw.final, raw.live)))
