"""What a set of weights achieves. Runs are ranked by raw score here, where `oat score` would calibrate each fold."""

from __future__ import annotations

from experiments.tune.fitting import Weights
from experiments.tune.terms import Cases
from oat._apps.evaluation.measures import Ranking, mean, step_measures

COLUMNS = ("run_auroc", "task_auroc", "root@1", "any@1")


def figures(cases: Cases, protocol: str, weights: Weights) -> dict[str, float]:
    steps = [step_measures(terms @ weights.step, errors) for terms, errors in cases.labelled]
    scores = cases.totals @ (weights.known if protocol == "known" else weights.new)
    return {
        "run_auroc": Ranking(scores, cases.failed, cases.precedents).auroc(),
        "task_auroc": Ranking(scores, cases.failed, cases.tasks).auroc(),
        **{name: mean([measures[name] for measures in steps]) for name in ("root@1", "any@1")},
    }
