"""Small convex fits: which step went wrong, and which of two runs failed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from experiments.tune.terms import TERMS, Cases
from oat._arrays import Reals
from oat._signals import PRIORS

Setting = tuple[str, str]
"""A set's name, and a protocol."""
Loss = Callable[[Reals], tuple[float, Reals]]
_STEP_PULL = 0.01
_RUN_PULL = 0.003
"""For run weights, the pull is on each weight's distance from its prior as a share of that prior."""
_FLOOR = 0.4
"""Of the prior. The public sets lack some faults, such as loops, whose terms must not be fitted away."""
_ROOT_SHARE = 0.7
"""Of a run's loss; the rest asks only for one of its labelled errors."""
_MOST_PAIRS = 4_000


class Weights(NamedTuple):
    step: Reals
    new: Reals
    known: Reals


def tuned(settings: Mapping[Setting, Cases], without: Collection[str] = ()) -> Weights:
    """The terms in `without` get no weight."""
    step, new, known = np.array([PRIORS[term] for term in TERMS]).T * [term not in without for term in TERMS]

    def ranking(protocol: str) -> list[Loss]:
        return [_ranking_loss(cases) for (_, own), cases in settings.items() if own == protocol]

    step_losses = [_step_loss(cases, name) for (name, _), cases in settings.items() if cases.labelled]
    return Weights(
        _fit(step_losses, step, np.full(len(TERMS), _STEP_PULL)),
        _fit(ranking("new"), new, _RUN_PULL / np.maximum(new**2, 1e-4)),
        _fit(ranking("known"), known, _RUN_PULL / np.maximum(known**2, 1e-4)),
    )


def _step_loss(cases: Cases, name: str) -> Loss:
    """A softmax over each run's steps. Where a set labels whole turns, any labelled step is as good as the first."""
    terms, lengths = np.vstack([steps for steps, _ in cases.labelled]), [len(steps) for steps, _ in cases.labelled]
    starts = np.cumsum([0, *lengths[:-1]])
    is_root, is_wrong = np.zeros((2, len(terms)))
    for (_, errors), start in zip(cases.labelled, starts, strict=True):
        is_root[start + errors[0]] = is_wrong[start + np.array(errors)] = 1
    root_share = 0.0 if name in LABELLED_BY_TURN else _ROOT_SHARE

    def loss(weights: Reals) -> tuple[float, Reals]:
        scores = terms @ weights
        chances = np.exp(scores - np.repeat(np.logaddexp.reduceat(scores, starts), lengths))
        value, target = 0.0, np.zeros(len(terms))
        for wanted, share in (is_root, root_share), (is_wrong, 1 - root_share):
            found = np.add.reduceat(chances * wanted, starts) + 1e-300
            value -= share * np.log(found).mean()
            target += share * chances * wanted / np.repeat(found, lengths)
        return value, (chances - target) @ terms / len(starts)

    return loss


LABELLED_BY_TURN = {"bfcl"}


def _ranking_loss(cases: Cases) -> Loss:
    """Logistic, over pairs of a failure and a success that were scored with equally many precedents."""
    pairs = np.argwhere(cases.failed[:, None] & ~cases.failed & (cases.precedents[:, None] == cases.precedents))
    bad, good = np.random.default_rng(0).permutation(pairs)[:_MOST_PAIRS].T
    gaps = cases.totals[bad] - cases.totals[good]

    def loss(weights: Reals) -> tuple[float, Reals]:
        margins = gaps @ weights
        return float(np.logaddexp(0, -margins).mean()), -expit(-margins) @ gaps / len(gaps)

    return loss


def _fit(losses: list[Loss], prior: Reals, pulls: Reals) -> Reals:
    """Each set counts the same. A weight is drawn towards its prior and keeps its sign; a prior of 0 stays 0."""

    def total(weights: Reals) -> tuple[float, Reals]:
        values, gradients = zip(*(loss(weights) for loss in losses), strict=True)
        away = weights - prior
        return float(np.mean(values) + pulls @ away**2), np.mean(gradients, axis=0) + 2 * pulls * away

    bounds = [(None if value < 0 else _FLOOR * value, None if value > 0 else _FLOOR * value) for value in prior]
    found: Reals = minimize(total, prior, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-6).x
    return np.round(found, 3) + 0.0
