"""From what was observed of held-out successes: how usual each finding is, the terms' scales, and the calibration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Ints, Reals
from oat._checks.rates import Rates, Record, key_of_finding
from oat._ranking.calibration import SMALLEST_GROUP, Calibration, HeldOut
from oat._ranking.observing import Observed
from oat._ranking.scaling import Spread
from oat._ranking.scores import final_scores, final_terms, live_scores, run_totals, sure_strengths, telling
from oat._ranking.weighing import Usual
from oat._ranking.weights import StepWeights, Weight

_ACCUSED = 0.18
"""The share of successes against which a reason may be given, besides those that are flagged."""


class Fold(NamedTuple):
    """Its successes, with more or fewer of their tasks' other successes in sight."""

    runs: Ints
    """Their places among all."""
    subjects: list[set[str]]
    hidden: Observed
    single: Observed
    visible: Observed


class View(NamedTuple):
    totals: Reals
    """(runs, terms)"""
    steps: Reals
    """The raw score of each run's highest step."""
    live: Reals
    sure: Reals
    telling: Reals
    """Of its most telling finding."""

    @classmethod
    def of(cls, observed: Observed, usual: Usual, weights: Mapping[str, Weight]) -> View:
        weighed = usual.weigh(observed)
        terms, of_steps = final_terms(observed, weighed), StepWeights.of(weights)
        steps = (
            final_scores(observed, terms, of_steps, [None] * len(weighed)),
            live_scores(observed, weighed, of_steps),
        )
        highest, highest_live = (np.maximum.reduceat(scores, observed.batch.bounds[:-1]) for scores in steps)
        return cls(
            run_totals(observed, terms, weights),
            highest,
            highest_live,
            sure_strengths(weighed),
            np.array([max((telling(own, weights) for own in run.final), default=0.0) for run in weighed]),
        )

    def scored(self, runs: Reals) -> HeldOut:
        return HeldOut(runs, self.steps, self.live)


class Views(NamedTuple):
    hidden: View
    single: View
    visible: View

    @classmethod
    def of(cls, folds: Sequence[Fold], usuals: Sequence[Usual], weights: Mapping[str, Weight]) -> Views:
        by_fold = []
        for fold, usual in zip(folds, usuals, strict=False):
            distinct = {id(observed): observed for observed in fold[2:]}
            views = {key: View.of(observed, usual, weights) for key, observed in distinct.items()}
            by_fold.append([views[id(observed)] for observed in fold[2:]])
        order = np.concatenate([fold.runs for fold in folds]).argsort()
        by_view = zip(*by_fold, strict=True)
        return cls(*(View(*(np.concatenate(own)[order] for own in zip(*views, strict=True))) for views in by_view))


def usual_in(folds: Sequence[Fold], tasks: Ints) -> list[Usual]:
    """Without each fold in turn, and last with all."""
    shares = 1 / np.bincount(tasks)[tasks]
    of_all, of_shared, tripped = list[list[Record]](), list[list[Record]](), {}
    for fold in folds:
        runs = list(zip(shares[fold.runs].tolist(), fold.subjects, strict=True))
        of_all.append([Record(*run, own.final) for run, own in zip(runs, fold.hidden.findings, strict=True)])
        shared = zip(runs, fold.visible.departures, fold.visible.matches.rows, strict=True)
        of_shared.append([Record(*run, own.final) for run, own, rows in shared if rows])

    def fitted(records: list[list[Record]], without: int) -> Rates:
        return Rates.fit([record for fold, own in enumerate(records) if fold != without for record in own])

    rates = [fitted(of_all, without) for without in range(len(folds) + 1)]
    for fold, records, own_rates in zip(folds, of_all, rates, strict=False):
        assert fold.visible.matches.own_rows is not None
        for row, record in zip(fold.visible.matches.own_rows.tolist(), records, strict=True):
            if keys := sorted({key_of_finding(*found) for found in record.found if own_rates.strength(*found)}):
                tripped[row] = tuple(keys)
    is_known = sum(map(len, of_shared)) >= SMALLEST_GROUP
    return [Usual(own, fitted(of_shared, without), tripped, is_known) for without, own in enumerate(rates)]


class Scaled(NamedTuple):
    weights: dict[str, Weight]
    least_telling: tuple[float, float]
    calibration: Calibration


def spreads_of(views: Views, shared: Flags, weights: Mapping[str, Weight]) -> tuple[Spread, Spread]:
    """Of the terms in successes without precedent, and with."""
    new = Spread.of(views.hidden.totals)
    prior = new.known_prior(np.array([weight.known > 0 and not weight.new for weight in weights.values()]))
    return new, Spread.of(views.visible.totals[shared], prior)


def scale_and_calibrate(
    views: Views, shared: Flags, from_start: Flags, tasks: Ints, tuned: Mapping[str, Weight]
) -> Scaled:
    """`shared` says which successes have another of their task."""
    step, new, known = np.array(list(tuned.values()), np.float64).T
    new_spread, known_spread = spreads_of(views, shared, tuned)
    visible, single = (view.totals @ (known * known_spread.scales) for view in (views.visible, views.single))
    held_out = known_spread.held_out_scores(views.visible.totals[shared], known)
    single[shared] += held_out - visible[shared]
    visible[shared] = held_out
    calibration = Calibration(
        views.hidden.scored(new_spread.held_out_scores(views.hidden.totals, new)),
        views.visible.scored(visible),
        shared,
        from_start,
        single=views.single.scored(single),
        tasks=len(np.unique(tasks)),
        sure=(views.hidden.sure, views.single.sure, views.visible.sure),
    )
    scaled = step.tolist(), (new * new_spread.scales).tolist(), (known * known_spread.scales).tolist()
    of_known = views.hidden.telling if calibration.pooled else views.visible.telling[shared]
    least_new, least_known = (float(np.quantile(own, 1 - _ACCUSED)) for own in (views.hidden.telling, of_known))
    return Scaled(dict(zip(tuned, map(Weight, *scaled), strict=True)), (least_new, least_known), calibration)
