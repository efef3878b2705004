"""Scaling each term by how much it varies among an agent's held-out successes.

What varies freely in successes counts little, so one noisy term cannot hide a sure one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat._arrays import Reals

LEAST_SPREAD = 0.15
"""A term that never varies in the successes is still not infinitely sure."""
_PRIOR_RUNS = 5
_USUAL_VARIANCE = 0.04


class Spread(NamedTuple):
    """The sums behind each term's variance."""

    means: Reals
    squares: Reals
    runs: float

    @classmethod
    def of(cls, totals: Reals, prior: Reals | None = None) -> Spread:
        """From totals (runs, terms). A few imagined runs with the `prior` variances steady a small sample."""
        means = totals.sum(axis=0) / max(1, len(totals))
        imagined = 0.0 if prior is None else _PRIOR_RUNS
        squares = np.square(totals - means).sum(axis=0) + (0 if prior is None else imagined * prior)
        return cls(means, squares, len(totals) + imagined)

    @property
    def scales(self) -> Reals:
        return _scales(self.squares / max(1.0, self.runs))

    def known_prior(self, needs_precedent: Reals) -> Reals:
        """What to expect of runs with precedent, from these runs without."""
        return np.where(needs_precedent, _USUAL_VARIANCE, self.squares / max(1.0, self.runs))

    def held_out_scores(self, totals: Reals, weights: Reals) -> Reals:
        """The raw scores of the runs that this was measured on, each scaled as if it had not been among them."""
        deviations, others = totals - self.means, max(1.0, self.runs - 1)
        variances = np.maximum(self.squares - deviations**2 * self.runs / others, 0) / others
        centre = float((self.means * self.scales) @ weights)
        return centre + (deviations * _scales(variances)) @ weights


def _scales(variances: Reals) -> Reals:
    return 1 / np.sqrt(variances + LEAST_SPREAD**2)
