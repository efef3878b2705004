"""Learning from outcomes what the default score misses: a kernel regression, drawn towards that score.

Runs are graded because they scored high, so the graded successes are unusual ones. The regression is given the score,
which makes that choice harmless to it. The threshold is set on all the held runs, each by its chance of being good.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Ints, Reals, Vectors
from oat._ranking.calibration import Scale
from oat._ranking.outcomes import Regression
from oat._ranking.scaling import Spread

CERTAIN = 20.0
"""The log-odds that an outcome from a file or a person is right."""
BY_A_JUDGE = 2.9
"""The same for a judge that errs on one run in twenty."""
_SLOPES, _SLOPE_PENALTIES = np.array([-1.0, 0.6, 0.35, 0.5]), np.array([1.0, 20.0, 20.0, 2.0])
"""The prior of each covariate's slope: its mean, and its precision."""
_LEAST_SLOPE = 0.3
"""The default score always counts, since faults that the graded runs never had must still be seen."""
_OF_SKETCHES, _OF_TERMS, _OF_OUTCOMES = 5.0, 0.7, 4.5
"""Variances in log-odds: shared by similar runs, shared by runs with similar terms, and the noise of one outcome."""
_SHRINKAGE = 0.58
"""Log-odds are drawn towards the base rate before they stand in for an outcome. Otherwise the threshold is too low."""


class Examples(NamedTuple):
    """Held runs, each measured by the parts that never saw its task."""

    verdicts: Reals
    """What its outcome adds to the log-odds of failure. Zero where there is none."""
    shares: Reals
    """How many runs of the traffic it stands for."""
    were_added: Flags
    tasks: Ints
    chosen: Ints
    """The places of the graded runs to learn from."""
    similarity: Vectors
    """(runs, chosen)"""


def regression(examples: Examples, covariates: Reals, totals: Reals, owners: Ints, calibrating: Flags) -> Regression:
    """Each run is held out with all that have its owner, and the `calibrating` ones set the scale."""
    chosen, spread = examples.chosen, Spread.of(totals)
    failed, tasks = examples.verdicts[chosen] > 0, examples.tasks[chosen]
    sample_weights: Reals = 1 / np.sqrt(np.bincount(tasks)[tasks])
    slopes = _logistic(covariates[chosen], failed, sample_weights, _SLOPES, _SLOPE_PENALTIES)
    slopes[1:3] = np.maximum(slopes[1:3], _LEAST_SLOPE)

    terms = totals - spread.means
    term_variances = _OF_TERMS * spread.scales**2 / max(1e-3, np.square(terms * spread.scales).sum(axis=1).mean())
    kernel = 1 + _OF_SKETCHES * examples.similarity + (terms * term_variances) @ terms[chosen].T
    inverse = np.linalg.inv(kernel[chosen] + np.diag(_OF_OUTCOMES / np.tanh(examples.verdicts[chosen] / 2) ** 2))
    weights = inverse @ (_OF_OUTCOMES * (failed - _chance(covariates[chosen] @ slopes)))

    held_out = covariates @ slopes + kernel @ weights
    for owner in np.unique(owners[chosen]).tolist():
        runs, hidden = owners == owner, owners[chosen] == owner
        lost = np.linalg.solve(inverse[np.ix_(hidden, hidden)], weights[hidden])
        held_out[runs] -= kernel[runs] @ (lost @ inverse[hidden])
    good = 1 - _chances_of_failure(examples, _SHRINKAGE * held_out)
    scale = Scale(_resampled(*(own[calibrating] for own in (held_out, good, examples.shares))))

    of_terms = term_variances * (weights @ terms[chosen])
    slopes[0] += weights.sum() - of_terms @ spread.means
    return Regression(slopes, of_terms, _OF_SKETCHES * weights, scale)


def _chances_of_failure(examples: Examples, log_odds: Reals) -> Reals:
    """A model's first runs may be successes alone, so later runs get their base rate from later outcomes."""
    verdicts, offsets = examples.verdicts, np.zeros(len(log_odds))
    design, fixed_slope = np.column_stack([offsets + 1, log_odds]), (np.array([0.0, 1.0]), np.array([1.0, 1e6]))
    for own in examples.were_added, ~examples.were_added:
        graded = own & (verdicts != 0)
        offsets[own] = _logistic(design[graded], verdicts[graded] > 0, examples.shares[graded], *fixed_slope)[0]
    return _chance(log_odds + offsets + verdicts)


def _resampled(scores: Reals, chances: Reals, shares: Reals) -> Reals:
    """Take evenly spaced weighted quantiles of the scores, as many as there are expected to be good runs."""
    order, count = scores.argsort(), max(1, round(chances.sum()))
    ends = np.cumsum((chances * shares)[order])
    drawn: Reals = scores[order[ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])]]
    return drawn


def _chance(log_odds: Reals) -> Reals:
    chance: Reals = (1 + np.tanh(log_odds / 2)) / 2
    return chance


def _logistic(design: Reals, failed: Flags, weights: Reals, prior: Reals, penalties: Reals) -> Reals:
    """Fit a penalised logistic regression. Its steps use a bound on the curvature, so they cannot overshoot."""
    step, slopes = np.linalg.inv((design.T * weights / 4) @ design + np.diag(penalties)), prior
    for _ in range(100):
        gradient = design.T @ (weights * (_chance(design @ slopes) - failed)) + penalties * (slopes - prior)
        slopes = slopes - step @ gradient
    return slopes
