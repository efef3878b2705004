"""Adding terms and findings up to the raw scores of steps and runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Reals
from oat._ranking.calibration import SURE
from oat._ranking.observing import Observed
from oat._ranking.weighing import Weighed, WeighedRun
from oat._ranking.weights import COLUMNS, StepWeights, Weight
from oat_kernels import Term

_LEAD = 1e-3


class RawScores(NamedTuple):
    """Scores that are not yet calibrated."""

    live: Reals
    """For each step, from what is known by its results."""
    final: Reals
    runs: Reals
    sure: Reals
    """For each run, the strength of its strongest finding by a sure check."""
    taught: tuple[Reals, Reals] | None = None
    """Each run's score and p-value, where outcomes have taught the model better ones than the calibration gives."""


def live_scores(observed: Observed, weighed: list[WeighedRun], weights: StepWeights, has_results: bool = True) -> Reals:
    """Results never lower a step's score, so one threshold bounds the alarms before its calls and after them."""
    parts = (observed.terms[:, None, : weights.live.shape[1]] * weights.live).sum(axis=2)
    for time in 0, 1:
        for (step, column), strength in _strongest(observed, weighed, time).items():
            parts[step, time] += weights.final[column] * strength
    scores: Reals = parts[:, 0] + np.maximum(parts[:, 1], 0) if has_results else parts[:, 0]
    return scores


def final_terms(observed: Observed, weighed: list[WeighedRun]) -> Reals:
    """With hindsight, which forgives a try that a later one superseded."""
    terms = observed.terms.copy()
    terms[observed.batch.trace.steps["is_superseded"], : Term.CRASHED + 1] = 0
    for cell, strength in _strongest(observed, weighed, 2).items():
        terms[cell] = strength
    return terms


def run_totals(observed: Observed, terms: Reals, names: Iterable[str]) -> Reals:
    """(runs, names). The logarithm keeps many small oddities from outweighing one large one."""
    return np.log1p(np.add.reduceat(terms, observed.batch.bounds[:-1]).take([COLUMNS[name] for name in names], axis=1))


def sure_strengths(weighed: list[WeighedRun], with_departures: bool = True) -> Reals:
    def counts(own: Weighed) -> bool:
        return own.check.sure and (with_departures or not own.is_departure)

    return np.array([max((own.strength for own in run.final if counts(own)), default=0.0) for run in weighed])


def run_scores(totals: Reals, weights: Mapping[str, Weight], has_precedent: Flags) -> Reals:
    _, new, known = np.array(list(weights.values())).T
    scores: Reals = (totals * np.where(has_precedent[:, None], known, new)).sum(axis=1)
    return scores


def final_scores(observed: Observed, terms: Reals, weights: StepWeights, causes: Iterable[Weighed | None]) -> Reals:
    """For each step. Where a run has a cause, that step comes first."""
    scores: Reals = (terms * weights.final).sum(axis=1)
    for (start, end), cause in zip(pairwise(observed.batch.bounds), causes, strict=True):
        if cause:
            scores[start + cause.finding.step] = scores[start:end].max() + _LEAD
    return scores


def telling(own: Weighed, weights: Mapping[str, Weight]) -> float:
    """How much a finding says about where its run went wrong."""
    return own.strength * weights[own.check.name].step


def cause_of(run: WeighedRun, weights: Mapping[str, Weight], least: float) -> Weighed | None:
    """The most telling finding, and the earliest of equals, if it is sure enough to flag the run by itself."""
    cause = max(run.final, key=lambda own: telling(own, weights), default=None)
    return cause if cause and cause.check.sure and cause.strength > SURE and telling(cause, weights) > least else None


def _strongest(observed: Observed, weighed: list[WeighedRun], time: int) -> dict[tuple[int, int], float]:
    """By step and column, the strongest of the findings that are the field `time` of a `WeighedRun`."""
    strongest: dict[tuple[int, int], float] = {}
    batch = observed.batch
    for start, run in zip(batch.bounds, weighed, strict=False):
        for own in run[time]:
            cell = start + own.finding.step - batch.steps[start].index, COLUMNS[own.check.name]
            strongest[cell] = max(strongest.get(cell, 0.0), own.strength)
    return strongest
