"""oat on graded episodes, beside itself with a linear forecast in the CDE's place, and beside simple detectors."""

from __future__ import annotations

from collections.abc import Sequence
from unittest import mock

import oat
from experiments.episodes.nearest_row import NearestRow
from oat._apps.evaluation.sheet import Sheet, Truth, Verdict
from oat._model.episodes.scorer import series_of

MEASURES = ("run_auroc", "onset", "false_alarm")


def split(runs: Sequence[oat.Run]) -> tuple[list[oat.Run], list[oat.Run]]:
    """Every other success is fitted on, and all else is scored."""
    successes = [run for run in runs if run.success]
    return successes[::2], [run for run in runs if not run.success] + successes[1::2]


def figures(model: oat.Model, fitted: Sequence[oat.Run], scored: Sequence[oat.Run]) -> dict[str, list[float]]:
    """The MEASURES, by method."""
    # An untrained head adds nothing to the linear forecast and keeps its spread. All else stays as it is.
    with mock.patch("oat._numeric.training.optimise"):
        linear = oat.fit(fitted)
    detector = NearestRow([series_of(run).values for run in fitted])
    distances = [detector.distances(series_of(run).values) for run in scored]
    verdicts = {
        "oat": list(map(Verdict.of, model.score(scored))),
        "Without the CDE": list(map(Verdict.of, linear.score(scored))),
        "Nearest row": [Verdict(steps=own.tolist(), score=float(own.mean())) for own in distances],
        "Length": [Verdict(score=len(run.steps)) for run in scored],
    }
    truths = list(map(Truth.of, scored))
    sheets = {method: Sheet(truths, own).figures() for method, own in verdicts.items()}
    return {method: [sheet[measure] for measure in MEASURES] for method, sheet in sheets.items()}
