"""Small convex fits: which step went wrong, and which of two runs failed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from experiments.protocols import PROTOCOLS
from experiments.tune.priors import CHECKS, DIFF, PRIORS
from experiments.tune.terms import Split, collect
from oat._arrays import Flags, Reals
from oat._ranking.held_out import spreads_of
from oat._ranking.weights import Weight

Setting = tuple[str, str]
"""A set's name, and a protocol."""
Loss = Callable[[Reals], tuple[float, Reals]]
_STEP_PULL = 0.01
_RUN_PULL = 0.0007
"""For run weights, the pull is on each weight's distance from its prior as a share of that prior."""
_FLOOR = 0.2
"""Of the prior. The public sets lack some faults, such as loops, whose terms must not be fitted away."""
_ROOT_SHARE = 0.7
"""Of a run's loss; the rest asks only for one of its labelled errors."""
_MOST_PAIRS = 4_000
_LABELLED_BY_TURN = {"bfcl"}
_RELATIVES = {"tau2-airline": "airline", "capy": "terminal"}
SETTINGS = [(name, protocol) for protocol in ("new", "known", "foreign") for name in PROTOCOLS[protocol]]

terms_of = cache(collect)


def terms_of_all(folder: Path) -> dict[Setting, list[Split]]:
    return {setting: terms_of(*setting, folder) for setting in SETTINGS}


@cache
def tuned_without(name: str, folder: Path, without: tuple[str, ...] = ()) -> dict[str, Weight]:
    """The weights that the other sets give. A set of the same tasks is left out too."""
    if name in _RELATIVES:
        return tuned_without(_RELATIVES[name], folder, without)
    others = {own: splits for own, splits in terms_of_all(folder).items() if _RELATIVES.get(own[0], own[0]) != name}
    return tuned(others, without)


def tuned(settings: Mapping[Setting, Sequence[Split]], without: Collection[str] = ()) -> dict[str, Weight]:
    """The terms in `without` get no weight. The checks keep their step weights, which put causes in order."""
    step, new, known = np.array(list(PRIORS.values())).T * [term not in without for term in PRIORS]

    def ranking(protocol: str, prior: Reals) -> Reals:
        losses = [_ranking_loss(splits) for (_, own), splits in settings.items() if own == protocol]
        return _fit(losses, prior, _RUN_PULL / np.maximum(prior**2, 1e-4))

    step_losses = [_step_loss(splits, name) for (name, _), splits in settings.items() if splits[0].labelled]
    steps = _fit(
        step_losses, step, np.full(len(PRIORS), _STEP_PULL), np.array([term in CHECKS | DIFF for term in PRIORS])
    )
    columns = (column.tolist() for column in (steps, ranking("new", new), ranking("known", known)))
    return dict(zip(PRIORS, map(Weight, *columns), strict=True))


def _step_loss(splits: Sequence[Split], name: str) -> Loss:
    """A softmax over each run's steps. Where a set labels whole turns, any labelled step is as good as the first."""
    labelled = [own for split in splits for own in split.labelled]
    terms, lengths = np.vstack([own.terms for own in labelled]), [len(own.terms) for own in labelled]
    starts = np.cumsum([0, *lengths[:-1]])
    is_root, is_wrong = np.zeros((2, len(terms)))
    for (_, _, errors), start in zip(labelled, starts, strict=True):
        is_root[start + errors[0]] = is_wrong[start + np.array(errors)] = 1
    root_share = 0.0 if name in _LABELLED_BY_TURN else _ROOT_SHARE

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


def _ranking_loss(splits: Sequence[Split]) -> Loss:
    """Logistic, over pairs of a failure and a success that were scored with equally many precedents."""
    failed, precedents = (np.concatenate(own) for own in zip(*((s.failed, s.precedents) for s in splits), strict=True))
    totals = np.vstack(list(map(_standardised, splits)))
    pairs = np.argwhere(failed[:, None] & ~failed & (precedents[:, None] == precedents))
    bad, good = np.random.default_rng(0).permutation(pairs)[:_MOST_PAIRS].T
    gaps = totals[bad] - totals[good]

    def loss(weights: Reals) -> tuple[float, Reals]:
        margins = gaps @ weights
        return float(np.logaddexp(0, -margins).mean()), -expit(-margins) @ gaps / len(gaps)

    return loss


def _standardised(split: Split) -> Reals:
    new, known = (
        (split.totals - own.means) * own.scales
        for own in spreads_of(split.views, split.calibration.has_precedent, PRIORS)
    )
    return np.where(split.matched[:, None] > 0, known, new)


def _fit(losses: list[Loss], prior: Reals, pulls: Reals, fixed: Flags | bool = False) -> Reals:
    """Each set counts the same. A weight is drawn towards its prior and keeps its sign; a prior of 0 stays 0."""

    def total(weights: Reals) -> tuple[float, Reals]:
        values, gradients = zip(*(loss(weights) for loss in losses), strict=True)
        away = weights - prior
        return float(np.mean(values) + pulls @ away**2), np.mean(gradients, axis=0) + 2 * pulls * away

    least, most = np.where(prior < 0, -np.inf, _FLOOR * prior), np.where(prior > 0, np.inf, _FLOOR * prior)
    bounds = list(zip(np.where(fixed, prior, least), np.where(fixed, prior, most), strict=True))
    found: Reals = minimize(total, prior, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-6).x
    return np.round(found, 3) + 0.0
