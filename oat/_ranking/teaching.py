"""Learning from the outcomes of runs what the default score misses.

Three linear experts each predict what is left of the outcome: from the terms, the facts and the requests' words. Each
run gets their predictions from the folds that never saw its task, and those decide how far each expert is trusted.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.special import expit

from oat._arrays import Flags, Ints, Reals, find
from oat._features.averages import Averages
from oat._ranking.lessons import Bags, unit_values
from oat._ranking.scaling import Spread

_TERM_PENALTY, _KEY_PENALTY = 20.0, 1.5
"""Of the ridge regressions, in tasks. The features are scaled to a total variance of 1."""
_LOG_ODDS = 4.0
"""What a chance near one half is multiplied by, to give log-odds."""
_DEFAULT_TRUST, _EXPERT_TRUST = 1.0, 0.5
"""Where held-out loss says nothing. The first is in log-odds for a standard deviation of the default score."""
_TRUST_PENALTY = 4.0
_LEAST_DEFAULT_TRUST = 0.2
"""So the default score always counts, as faults that the graded runs never had must still be seen."""
_FEWEST_TASKS_A_KEY = 2
_MOST_KEYS = 30_000


@dataclass(frozen=True)
class Graded:
    """An entry for each run."""

    failed: Flags
    tasks: Ints
    folds: Ints
    weights: Reals
    """Zero for a run that is not to be learned from."""
    fold_count: int

    @classmethod
    def of(cls, failed: Flags, tasks: Ints, folds: Ints, copies: Reals) -> Graded:
        """The runs of one task share a weight of 1, by how many `copies` of each there were."""
        owners = np.unique(tasks, return_inverse=True)[1]
        weights = copies / np.maximum(np.bincount(owners, copies), 1)[owners]
        return cls(failed, owners, folds, weights, int(folds.max()) + 1)


class Expert(NamedTuple):
    """It has a column for each fold that was left out, and a last one for their mean."""

    weights: Reals
    biases: Reals
    held_out: Reals
    """For each run, by the column of its fold."""


def residuals(default: Reals, graded: Graded) -> Reals:
    """What the default score leaves unexplained of each outcome."""
    standard = _standardised(default, graded)[0]
    bias, slope = _logistic(standard[:, None], graded.failed, graded.weights)
    left: Reals = graded.failed - expit(bias + slope * standard)
    return left


def term_expert(totals: Reals, targets: Reals, graded: Graded) -> Expert:
    scales = Spread.of(totals[graded.weights > 0]).scales
    expert = _ridge(csr_array(totals * scales), targets, graded, _TERM_PENALTY)
    return expert._replace(weights=expert.weights * scales[:, None])


def key_expert(bags: Bags, targets: Reals, graded: Graded) -> tuple[Averages, Expert]:
    """With the outcomes of the keys that it weighs: those that several tasks have."""
    outcomes = Averages.of(bags.keys, graded.failed[bags.runs])
    places, task_count = np.searchsorted(outcomes.keys, bags.keys), int(graded.tasks.max()) + 1
    tasks = np.bincount(np.unique(places * task_count + graded.tasks[bags.runs]) // task_count)
    commonest = np.argsort(-tasks, kind="stable")[:_MOST_KEYS]
    kept = np.sort(commonest[tasks[commonest] >= _FEWEST_TASKS_A_KEY])
    columns = find(kept, places)
    rows, columns = bags.runs[columns >= 0], columns[columns >= 0]
    features = csr_array((unit_values(rows), (rows, columns)), shape=(len(targets), len(kept)))
    outcomes = Averages(outcomes.keys[kept], outcomes.sums[kept], outcomes.counts[kept])
    return outcomes, _ridge(features, targets, graded, _KEY_PENALTY)


def trust(default: Reals, predictions: Reals, graded: Graded) -> Reals:
    """(experts, columns): what to multiply the experts' held-out `predictions` by, and add to the default score.

    Each column is fitted without its fold, and the last on all of them.
    """
    standard, spread = _standardised(default, graded)
    scores = np.column_stack([standard, predictions])
    slopes = np.column_stack(
        [
            _logistic(scores, graded.failed, graded.weights * (graded.folds != fold))[1:]
            for fold in range(graded.fold_count + 1)
        ]
    )
    multipliers: Reals = slopes[1:] / slopes[0] * spread
    return multipliers


def _standardised(scores: Reals, graded: Graded) -> tuple[Reals, float]:
    counted = scores[graded.weights > 0]
    spread = max(float(counted.std()), 1e-3)
    return (scores - counted.mean()) / spread, spread


def _logistic(scores: Reals, failed: Flags, weights: Reals) -> Reals:
    """The bias, and a slope for each score. The first score is the default one."""
    experts = scores.shape[1] - 1
    design = np.column_stack([np.ones(len(scores)), scores])
    prior = np.array([0.0, _DEFAULT_TRUST, *[_EXPERT_TRUST] * experts])
    penalties = np.array([1e-2, *[_TRUST_PENALTY] * (experts + 1)])

    def loss(coefficients: Reals) -> tuple[float, Reals]:
        log_odds, away = design @ coefficients, coefficients - prior
        value = weights @ (np.logaddexp(0, log_odds) - failed * log_odds) + penalties @ away**2 / 2
        return float(value), design.T @ (weights * (expit(log_odds) - failed)) + penalties * away

    bounds = [(None, None), (_LEAST_DEFAULT_TRUST, None), *[(0.0, None)] * experts]
    return np.asarray(minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x)


def _ridge(features: csr_array, targets: Reals, graded: Graded, penalty: float) -> Expert:
    shares = graded.weights / graded.weights.sum()
    variance = max(float((shares @ features.power(2) - (shares @ features) ** 2).sum()), 1e-3)
    fitted = [
        _ridge_once(features, _LOG_ODDS * targets, graded.weights * (graded.folds != fold), penalty * variance)
        for fold in range(graded.fold_count)
    ]
    weights, biases = np.column_stack([own for own, _ in fitted]), np.array([bias for _, bias in fitted])
    held_out = (features @ weights + biases)[np.arange(len(targets)), graded.folds]
    return Expert(np.column_stack([weights, weights.mean(axis=1)]), np.append(biases, biases.mean()), held_out)


def _ridge_once(features: csr_array, targets: Reals, weights: Reals, penalty: float) -> tuple[Reals, float]:
    """Its predictions have a mean of zero. The features are centred as they are used, so that they stay sparse."""
    if not weights.any() or not features.shape[1]:
        return np.zeros(features.shape[1]), 0.0
    roots, means, transposed = np.sqrt(weights), weights @ features / weights.sum(), features.T
    centred = LinearOperator(
        features.shape,
        matvec=lambda solution: roots * (features @ solution - means @ solution),
        rmatvec=lambda errors: transposed @ (roots * errors) - means * (roots @ errors),
        dtype=np.float64,
    )
    solution = lsqr(centred, roots * targets, damp=np.sqrt(penalty), atol=1e-4, btol=1e-4)[0]
    return solution, -float(means @ solution)
