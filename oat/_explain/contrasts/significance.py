"""Which traits differ between the sides by more than the luckiest of all those tried would by chance.

The statistic is Mantel and Haenszel's, but a task weighs at most 1 however often it was run, and the variance is at
least what the tasks' own differences show. The p-value is that of Westfall and Young: the sides are shuffled within
each stratum, and a trait must beat the largest statistic of any trait.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from oat._arrays import Flags, Ints, Reals, sum_by
from oat._explain.contrasts.strata import Stratum

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SHUFFLES = 999
_CELLS_AT_ONCE = 2_000_000
FEWEST_TASKS = 6
"""Fewer can all point one way by chance more often than 1 time in 20, however many runs they have."""
_ADDED_VARIANCE = 0.5
"""Keeps the rarest traits, whose statistics are the wildest, from setting the bar for all."""


def significance(
    held: csr_array, is_case: Flags, strata: Sequence[Stratum], can_be_missed: Flags
) -> tuple[Reals, Reals]:
    """Each trait's statistic, which is positive where the cases have it more often, and its p-value."""
    design = _Design(held, is_case, strata, can_be_missed)
    if not design.is_testable.any():
        return np.zeros(held.shape[1]), np.ones(held.shape[1])
    observed = design.statistics(design.weights[:, None])[:, 0]
    random, largest = np.random.default_rng(0), []
    at_once = max(1, _CELLS_AT_ONCE // max(*design.cells.shape, held.shape[1]))
    for done in range(0, _SHUFFLES, at_once):
        ranks = design.stratum[:, None] + random.random((len(design.stratum), min(at_once, _SHUFFLES - done)))
        largest.append(np.abs(design.statistics(design.weights[ranks.argsort(axis=0)])).max(axis=0))
    beaten = np.searchsorted(np.sort(np.concatenate(largest)), np.abs(observed) - 1e-9)
    return observed, (_SHUFFLES - beaten + 1) / (_SHUFFLES + 1)


class _Design:
    """A cell is a trait in a stratum where it varies. Its difference is a weighted sum over the stratum's units."""

    def __init__(self, held: csr_array, is_case: Flags, strata: Sequence[Stratum], can_be_missed: Flags) -> None:
        from scipy.sparse import csr_array

        units = [unit for stratum in strata for unit in stratum.units]
        sizes = np.array([len(stratum.units) for stratum in strata], np.int64)
        is_one_task = np.array([stratum.is_one_task for stratum in strata], np.bool_)
        self.stratum: Ints = np.repeat(np.arange(len(strata)), sizes)
        is_case_unit = is_case[[unit[0] for unit in units]]
        case_share = sum_by(self.stratum, is_case_unit, len(strata)) / sizes
        usual_weight = sizes * case_share * (1 - case_share)
        scale = np.where(is_one_task, np.minimum(1, 1 / usual_weight), 1)
        self.weights: Reals = (is_case_unit - case_share[self.stratum]) * scale[self.stratum]

        lengths = np.array([len(unit) for unit in units], np.int64)
        members = np.repeat(np.arange(len(units)), lengths), np.concatenate(units)
        shares = (csr_array((np.repeat(1 / lengths, lengths), members), (len(units), len(is_case))) @ held).tocoo()
        traits = held.shape[1]
        keys, cell = np.unique(self.stratum[shares.row] * traits + shares.col, return_inverse=True)
        stratum, trait = np.divmod(keys, traits)
        totals = sum_by(cell, shares.data, len(keys))
        scatter = sum_by(cell, shares.data**2, len(keys)) - totals**2 / sizes[stratum]
        varies = scatter > 1e-9
        # Among similar tasks, count those with the trait or those without it, whichever are fewer.
        tasks = np.where(is_one_task[stratum], 1, np.minimum(totals, sizes[stratum] - totals))
        self.is_testable: Flags = sum_by(trait, tasks * varies, traits) >= FEWEST_TASKS - 1e-9
        kept = np.flatnonzero(varies & self.is_testable[trait])
        self.cells = csr_array((shares.data, (cell, shares.row)), (len(keys), len(units)))[kept]

        stratum, trait = stratum[kept], trait[kept]
        variances = scatter[kept] * (usual_weight * scale**2)[stratum] / (sizes[stratum] - 1)
        in_task = is_one_task[stratum]
        places = trait, np.arange(len(kept))
        self._all_cells = csr_array((np.ones(len(kept)), places), (traits, len(kept)))
        self._task_cells = csr_array((in_task.astype(np.float64), places), (traits, len(kept)))
        self._variance_in_tasks = sum_by(trait, variances * in_task, traits)[:, None]
        self._other_variance = sum_by(trait, variances * ~in_task, traits)[:, None] + _ADDED_VARIANCE
        self._floor = np.where(can_be_missed, -np.inf, 0)[:, None]

    def statistics(self, weights: Reals) -> Reals:
        """From a column of the units' weights for each shuffle to a column of the traits' statistics."""
        differences = self.cells @ weights
        in_tasks = np.maximum(self._task_cells @ differences**2, self._variance_in_tasks)
        found: Reals = np.maximum(self._all_cells @ differences / np.sqrt(in_tasks + self._other_variance), self._floor)
        return found
