"""Scoring each success with parts that never saw its task, to scale the terms and to calibrate the scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Ints, Reals, Vectors
from oat._features.batch import Batch
from oat._features.space import Space, lost_per_step
from oat._model.measuring import highest
from oat._precedents.matching import Matches
from oat._ranking.calibration import Calibration, HeldOut
from oat._ranking.scaling import Spread
from oat._ranking.scores import add_up, run_totals
from oat._signals import SIGNALS, TunedWeight, Weight
from oat._signals.base import SignalInput
from oat._signals.terms import compute_terms
from oat_embed import Projection

_FOLDS = 5
_NEEDS_PRECEDENT = {name for signal in SIGNALS if signal.needs_precedent for name, _ in signal.named_terms()}


class Grouping(NamedTuple):
    """For each sampled success."""

    tasks: Ints
    """The first row of those that share its task."""
    folds: Ints


def group_by_task(rows: Sequence[int], matches: Matches, seed: int) -> Grouping:
    """Runs of one task share a fold. Where the tasks are too few for that, runs are dealt out one by one."""
    leaders: dict[int, int] = {}

    def leader(row: int) -> int:
        while leaders.setdefault(row, row) != row:
            leaders[row] = row = leaders[leaders[row]]
        return row

    for row, others in zip(rows, matches.rows, strict=True):
        for other in others:
            first, second = sorted((leader(row), leader(other)))
            leaders[second] = first
    tasks = np.array([leader(row) for row in rows], np.int64)
    _, groups, sizes = np.unique(tasks, return_inverse=True, return_counts=True)
    if len(sizes) < _FOLDS or sizes.max() > len(rows) / 2:
        groups, sizes = np.arange(len(rows)), np.ones(len(rows), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    folds, filled = np.zeros(len(sizes), np.int64), np.zeros(min(_FOLDS, len(sizes)))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        folds[group] = filled.argmin()
        filled[folds[group]] += sizes[group]
    return Grouping(tasks, folds[groups])


def held_out_loss(batch: Batch, space: Space, encoded: Vectors, folds: Ints) -> Reals:
    """For each run, what a space fitted without its fold cannot hold of a step."""
    lost, row_folds = np.zeros(len(folds)), np.concatenate([folds, folds[batch.run], folds[batch.run]])
    for fold in range(int(folds.max()) + 1):
        others = replace(space, projection=Projection.fit(encoded[row_folds != fold], space.projection.matrix.shape[1]))
        lost[folds == fold] = lost_per_step(batch, others.project(batch, encoded))[folds == fold]
    return lost


class View(NamedTuple):
    """Some successes, as scored with more or fewer of their tasks' other successes in sight."""

    totals: Reals
    """(runs, terms)"""
    steps: Reals
    """The raw score of each run's highest step."""
    live: Reals

    def scored(self, runs: Reals) -> HeldOut:
        return HeldOut(runs, self.steps, self.live)


class Views(NamedTuple):
    hidden: View
    visible: View
    single: View
    """With just one other success in sight."""

    @classmethod
    def of(cls, given: SignalInput, tasks: Ints, weights: Mapping[str, Weight]) -> Views:
        """`given` has each run's precedents in sight, and `tasks` names each run's task."""
        matches = given.matches
        none = replace(Matches.none(len(tasks)), hidden_tasks=tasks)
        hidden = _view(replace(given, matches=none), weights)
        if not matches.found.any():
            return cls(hidden, hidden, hidden)
        visible = _view(given, weights)
        if matches.counts.max() == 1:
            return cls(hidden, visible, visible)
        # Each run takes the success that follows it, so that no one success is the precedent of all.
        assert matches.own_rows is not None
        following = (
            sorted(rows, key=lambda row: (row < own, row))[:1]
            for rows, own in zip(matches.rows, matches.own_rows, strict=True)
        )
        one = replace(matches, rows=list(following), hidden_tasks=tasks)
        return cls(hidden, visible, _view(replace(given, matches=one), weights))

    @classmethod
    def merged(cls, parts: Sequence[Views], folds: Ints) -> Views:
        """From the views of each fold, those of all the runs in their order."""
        order = np.argsort(np.argsort(folds, kind="stable"))
        by_view = zip(*parts, strict=True)
        return cls(
            *(View(*(np.concatenate(column)[order] for column in zip(*views, strict=True))) for views in by_view)
        )


def _view(given: SignalInput, weights: Mapping[str, Weight]) -> View:
    terms = compute_terms(given, weights)
    top = highest(given.batch, add_up(given, terms, {name: Weight(weights[name].step, 0) for name in terms}))
    return View(run_totals(given.batch, terms, weights), top.steps, top.live)


class Scaled(NamedTuple):
    weights: dict[str, Weight]
    known_weights: dict[str, float]
    calibration: Calibration


def spreads_of(views: Views, has_precedent: Flags, names: Sequence[str]) -> tuple[Spread, Spread]:
    """Of the terms in successes without precedent, and with."""
    new = Spread.of(views.hidden.totals)
    prior = new.known_prior(np.array([name in _NEEDS_PRECEDENT for name in names]))
    return new, Spread.of(views.visible.totals[has_precedent], prior)


def scale_and_calibrate(views: Views, matches: Matches, tasks: Ints, tuned: Mapping[str, TunedWeight]) -> Scaled:
    step, new, known = np.array(list(tuned.values()), np.float64).T
    new_spread, known_spread = spreads_of(views, matches.found, list(tuned))
    visible, single = (view.totals @ (known * known_spread.scales) for view in (views.visible, views.single))
    shared = matches.found
    held_out = known_spread.held_out_scores(views.visible.totals[shared], known)
    single[shared] += held_out - visible[shared]
    visible[shared] = held_out
    calibration = Calibration(
        views.hidden.scored(new_spread.held_out_scores(views.hidden.totals, new)),
        views.visible.scored(visible),
        matches.found,
        matches.from_start,
        single=views.single.scored(single),
        tasks=len(np.unique(tasks)),
    )
    return Scaled(
        dict(zip(tuned, map(Weight, step.tolist(), (new * new_spread.scales).tolist()), strict=True)),
        dict(zip(tuned, (known * known_spread.scales).tolist(), strict=True)),
        calibration,
    )
