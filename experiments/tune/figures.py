"""What a set of weights achieves. Runs are ranked by raw score here, where `oat score` would calibrate each fold."""

from __future__ import annotations

import numpy as np

from experiments.tune.terms import Case
from oat._apps.evaluation.measures import Ranking, mean, step_measures
from oat._arrays import Reals

COLUMNS = ("root@1", "f1@3", "run_auroc", "task_auroc", "caught@10%")


def figures(cases: list[Case], step_weights: Reals, run_weights: Reals) -> list[float]:
    steps = [step_measures(case.steps @ step_weights, case.run.error_steps) for case in cases if case.run.error_steps]
    scores, failed = [case.totals @ run_weights for case in cases], [not case.run.success for case in cases]
    precedents = [case.precedents for case in cases]
    return [
        mean([measures["root@1"] for measures in steps]),
        mean([measures["f1@3"] for measures in steps]),
        Ranking(scores, failed, precedents).auroc(),
        Ranking(scores, failed, [case.run.metadata["task"] for case in cases]).auroc(),
        np.nan if any(precedents) else Ranking(scores, failed).caught(),
    ]
