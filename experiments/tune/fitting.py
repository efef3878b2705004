"""Two small convex fits: which step is the root cause, and which of two runs failed."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from experiments.tune.terms import TERMS, Case
from oat._arrays import Reals
from oat._signals import PRIORS

Loss = Callable[[Reals], tuple[float, Reals]]
_STEP_PULL = 0.01
_RUN_PULL = 0.015
_FLOOR = 0.4
"""Of the prior. The public sets lack some faults, such as loops, whose signals must not be fitted away."""
_ROOT_SHARE = 0.7
"""Of a run's target; the rest is shared among all its labelled errors."""


def step_weights(sets: Mapping[str, list[Case]]) -> Reals:
    labelled = [[case for case in cases if case.run.error_steps] for cases in sets.values()]
    return _fit([_root_loss(cases) for cases in labelled if cases], 0, _STEP_PULL)


def run_weights(sets: Mapping[str, list[Case]]) -> Reals:
    graded = [cases for cases in sets.values() if any(case.run.success for case in cases)]
    return _fit([_ranking_loss(cases) for cases in graded], 1, _RUN_PULL)


def _root_loss(cases: list[Case]) -> Loss:
    """A softmax over each run's steps."""
    terms, lengths = np.vstack([case.steps for case in cases]), [len(case.steps) for case in cases]
    starts, target = np.cumsum([0, *lengths[:-1]]), np.zeros(len(terms))
    for case, start in zip(cases, starts, strict=True):
        errors = start + np.array(case.run.error_steps)
        target[errors] += (1 - _ROOT_SHARE) / len(errors)
        target[errors[0]] += _ROOT_SHARE

    def loss(weights: Reals) -> tuple[float, Reals]:
        scores = terms @ weights
        scores -= np.repeat(np.logaddexp.reduceat(scores, starts), lengths)
        return -float(target @ scores) / len(cases), (np.exp(scores) - target) @ terms / len(cases)

    return loss


def _ranking_loss(cases: list[Case]) -> Loss:
    """Logistic, over the pairs of a failure and a success that one model scored with equally many precedents."""
    totals, failed = np.array([case.totals for case in cases]), np.array([not case.run.success for case in cases])
    groups = np.array([case.precedents for case in cases])
    bad, good = np.nonzero(failed[:, None] & ~failed & (groups[:, None] == groups))
    gaps = totals[bad] - totals[good]

    def loss(weights: Reals) -> tuple[float, Reals]:
        margins = gaps @ weights
        return float(np.logaddexp(0, -margins).mean()), -expit(-margins) @ gaps / len(gaps)

    return loss


def _fit(losses: list[Loss], column: int, pull: float) -> Reals:
    """Each set counts the same. A weight is drawn towards its prior and keeps its sign; a prior of 0 stays 0."""
    prior = np.array([PRIORS[term][column] for term in TERMS], np.float64)

    def total(weights: Reals) -> tuple[float, Reals]:
        values, gradients = zip(*(loss(weights) for loss in losses), strict=True)
        away = weights - prior
        return float(np.mean(values) + pull * away @ away), np.mean(gradients, axis=0) + 2 * pull * away

    bounds = [(None if value < 0 else _FLOOR * value, None if value > 0 else _FLOOR * value) for value in prior]
    return np.round(minimize(total, prior, jac=True, bounds=bounds, method="L-BFGS-B").x, 2) + 0.0  # type: ignore[no-any-return]
