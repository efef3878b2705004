"""Scaling the classifier of a model of format 2 to the scores of a new fit."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from oat._model.fitting.default_method import FittedMethod, Sample
from oat._model.source import KeyWeights, OldClassifier
from oat._precedents.library import Library
from oat._ranking.calibration import HeldOut
from oat._ranking.old_classifier import CarriedClassifier, KeyModel

_LEAST_SHARE = 0.25
"""Of the variance of the old scores, at least this much is taken to have come from the old terms."""


def with_old_classifier(fitted: FittedMethod, sample: Sample, library: Library, old: OldClassifier) -> FittedMethod:
    """It weighs as much beside the new terms as it did beside the old ones."""
    batch, calibration, rows = sample.batch, fitted.calibration, library.by_content
    row_folds = {rows[key]: fold for key, fold in old.run_folds.items() if key in rows}

    def scaled(by: float) -> CarriedClassifier:
        return CarriedClassifier(
            _scaled(old.facts, by), _scaled(old.words, by), old.task_folds, row_folds, old.failures
        )

    new, known = (
        scaled(1.0).corrections(batch, sample.matches, np.full(len(batch.runs), own)) for own in (False, True)
    )
    old_variance = max(old.spread**2 - new.var(), _LEAST_SHARE * old.spread**2, 1e-6)
    scale = float(np.sqrt(calibration.hidden.runs.var() / old_variance))

    def corrected(held_out: HeldOut, corrections: np.ndarray) -> HeldOut:
        return held_out._replace(runs=held_out.runs + scale * corrections)

    assert calibration.single is not None
    calibration = replace(
        calibration,
        hidden=corrected(calibration.hidden, new),
        visible=corrected(calibration.visible, known),
        single=corrected(calibration.single, known),
    )
    method, *fold_methods = (replace(own, carried=scaled(scale)) for own in (fitted.method, *fitted.fold_methods))
    return fitted._replace(method=method, calibration=calibration, fold_methods=fold_methods)


def _scaled(old: KeyWeights, scale: float) -> KeyModel:
    new, known = old.trust
    return KeyModel(old.keys, old.weights, old.biases, (scale * new, scale * known))
