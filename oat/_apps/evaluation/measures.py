"""The measures, on plain arrays. Ties share their credit evenly, and a measure that does not apply is NaN.

Measures of runs take a weight for each run, so that a bootstrap needs to sort only once.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from oat._arrays import Reals, sum_by

TOP = 3
STEP_MEASURES = ("root@1", "any@1", "precision@3", "recall@3", "f1@3", "hit@3", "step_auroc", "step_auprc")
_BUDGET = 0.1
_FAILURE_RATE = 0.1


def top_shares(scores: ArrayLike, k: int) -> Reals:
    """Each step's chance of being among the k highest."""
    values = np.asarray(scores, np.float64)
    cut = np.sort(values)[-min(k, len(values))]
    above, level = values > cut, values == cut
    shares: Reals = above + level * min(1.0, (k - above.sum()) / level.sum())
    return shares


def step_measures(scores: ArrayLike, errors: Sequence[int]) -> dict[str, float]:
    """The STEP_MEASURES of one run, from its steps' scores and the indices of its wrong steps, the root first."""
    values = np.asarray(scores, np.float64)
    wrong = np.zeros(len(values), np.bool_)
    wrong[list(errors)] = True
    first, top = top_shares(values, 1), top_shares(values, TOP)
    hits, named, labelled = top[wrong].sum(), min(TOP, len(values)), wrong.sum()
    ranking = Ranking(values, wrong)
    figures = (
        first[errors[0]], first[wrong].sum(), hits / named, hits / labelled, 2 * hits / (named + labelled),
        _chance_of_a_hit(top, wrong), ranking.auroc(), ranking.auprc(),
    )  # fmt: skip
    return dict(zip(STEP_MEASURES, map(float, figures), strict=True))


def _chance_of_a_hit(shares: Reals, wrong: ArrayLike) -> float:
    if (shares[np.asarray(wrong)] == 1).any():
        return 1.0
    tied = (shares > 0) & (shares < 1)
    places = round(float(shares[tied].sum()))
    return 1 - math.comb(int((tied & ~np.asarray(wrong)).sum()), places) / math.comb(int(tied.sum()), places)


def mean(values: ArrayLike, weights: Reals | None = None) -> float:
    """The mean of the values that are not NaN."""
    numbers = np.asarray(values, np.float64)
    counted = ~np.isnan(numbers) * (1.0 if weights is None else weights)
    return _ratio(np.nan_to_num(numbers) @ counted, counted.sum())


class Ranking:
    """Items in order of score, where the failed ones should come first. With `groups`, AUROC compares within each."""

    def __init__(self, scores: ArrayLike, failed: ArrayLike, groups: ArrayLike | None = None) -> None:
        self._failed = np.asarray(failed, np.bool_)
        ranks = np.unique(-np.asarray(scores, np.float64), return_inverse=True)[1]
        group = 0 if groups is None else np.unique(groups, return_inverse=True)[1]
        # A level holds the items of one group that have one score.
        levels, self._level = np.unique(group * len(ranks) + ranks, return_inverse=True)
        owners = levels // max(1, len(ranks))
        self._group_start, self._group_end = np.searchsorted(owners, owners), np.searchsorted(owners, owners, "right")

    def _counts(self, weights: Reals | None, failed: bool) -> Reals:
        chosen = (self._failed == failed) * (1.0 if weights is None else weights)
        return sum_by(self._level, chosen, len(self._group_start))

    def auroc(self, weights: Reals | None = None, *, whole_groups: bool = False) -> float:
        """With `whole_groups`, a weight of 2 stands for two groups alike, not for twice the items in one."""
        bad, good = self._counts(weights, True), self._counts(None if whole_groups else weights, False)
        passed = np.concatenate([[0], good.cumsum()])
        below = passed[self._group_end] - passed[1:] + good / 2
        return _ratio(bad @ below, bad @ (passed[self._group_end] - passed[self._group_start]))

    def auprc(self, weights: Reals | None = None) -> float:
        """Average precision. Chance is the share that failed."""
        bad, good = self._counts(weights, True), self._counts(weights, False)
        precision = bad.cumsum() / np.maximum((bad + good).cumsum(), 1e-12)
        return _ratio(bad @ precision, bad.sum()) if good.any() else math.nan

    def caught(self, weights: Reals | None = None) -> float:
        """The share of failures among the worst tenth of runs, were a tenth of all runs to fail."""
        bad, good = self._counts(weights, True), self._counts(weights, False)
        if not (bad.any() and good.any()):
            return math.nan
        found = np.concatenate([[0], bad.cumsum() / bad.sum()])
        spent = _FAILURE_RATE * found + (1 - _FAILURE_RATE) * np.concatenate([[0], good.cumsum() / good.sum()])
        return float(np.interp(_BUDGET, spent, found))


def _ratio(part: ArrayLike, whole: ArrayLike) -> float:
    return float(np.divide(part, whole)) if whole else math.nan
