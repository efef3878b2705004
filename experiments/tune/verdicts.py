"""What a model with given weights would say of each run, worked out from the stored terms with no new fit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from experiments.tune.terms import Labelled, Split
from oat import Run
from oat._apps.evaluation.sheet import Verdict
from oat._ranking.held_out import Views, scale_and_calibrate
from oat._ranking.scores import run_scores
from oat._ranking.weights import Weight


def verdicts_of(
    split: Split, runs: Sequence[Run], weights: Mapping[str, Weight], alpha: float, with_checks: bool = True
) -> Iterator[Verdict]:
    """Only labelled runs get scores for their steps, and only runs of new tasks get a flag."""
    shared, from_start = split.calibration.has_precedent, split.calibration.has_live_precedent
    views = Views(*(view._replace(sure=view.sure * with_checks) for view in split.views))
    scaled = scale_and_calibrate(views, shared, from_start, np.arange(len(shared)), weights)
    raw, sure = run_scores(split.totals, scaled.weights, split.matched > 0), split.sure * with_checks
    scales = scaled.calibration.of_runs
    scores = np.choose(np.minimum(split.matched, 2), [scale.scores(raw, sure) for scale in scales])
    flags, labelled = scales[0].p_values(raw, sure) <= alpha, iter(split.labelled)
    for run, score, flag, matched in zip(runs, scores.tolist(), flags.tolist(), split.matched, strict=True):
        steps = _step_scores(next(labelled), weights, with_checks) if run.error_steps else None
        yield Verdict(steps, score, None if matched else flag)


def _step_scores(run: Labelled, weights: Mapping[str, Weight], with_checks: bool) -> list[float]:
    raw: list[float] = (run.terms @ np.array([weight.step for weight in weights.values()])).tolist()
    if run.cause is not None and with_checks:
        raw[run.cause] = max(raw) + 1
    return raw
