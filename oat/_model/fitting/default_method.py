"""Fitting the default method: the forecast, what the checks find in successes, and the terms' scales."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from dataclasses import replace as changed
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from oat._arrays import Ints
from oat._checks.habits import Habits
from oat._checks.rates import subjects_of
from oat._dynamics.ensemble import Ensemble
from oat._features.batch import Batch
from oat._features.control import fit_classes, paths_of
from oat._features.space import Embedded
from oat._forecast.forecast import Blend, Ending, Transitions
from oat._forecast.novelty import Novelty
from oat._model.fitting.crossfit import Grouping
from oat._model.fitting.options import FitOptions
from oat._model.parts import DefaultMethod
from oat._precedents.library import Library
from oat._precedents.matching import Matches
from oat._ranking.calibration import Calibration
from oat._ranking.held_out import Fold, Views, scale_and_calibrate, usual_in
from oat._ranking.observing import Learned, Observer


@dataclass(frozen=True)
class Sample:
    """The successes that the method learns from: all of them, unless they are very many."""

    batch: Batch
    embedded: Embedded
    matches: Matches
    grouping: Grouping

    def folds(self) -> Iterator[tuple[Ints, Batch, Embedded, Matches]]:
        """Each fold's runs, and then the same as this holds, for those runs alone."""
        batch = self.batch
        for fold in range(int(self.grouping.folds.max()) + 1):
            inside = self.grouping.folds == fold
            runs = np.flatnonzero(inside)
            own = Batch([batch.runs[run] for run in runs.tolist()], batch.declared, batch.features)
            embedded = Embedded(self.embedded.tasks[inside], *(part[inside[batch.run]] for part in self.embedded[1:]))
            yield runs, own, embedded, self.matches.chosen(runs)


class FittedMethod(NamedTuple):
    method: DefaultMethod
    calibration: Calibration
    fold_methods: list[DefaultMethod]
    """The same, each without one fold."""
    views: Views
    folds: list[Fold]


def fit_default(sample: Sample, library: Library, seed: int, options: FitOptions) -> FittedMethod:
    ensemble = _trained(sample, seed, options)
    options.progress("Calibrating", 0.0)
    batch, matches, tasks = sample.batch, sample.matches, sample.grouping.tasks
    assert matches.own_rows is not None and library.turns is not None
    classes, steps = ensemble.classes, list(map(batch.steps_of, range(len(batch.runs))))
    whole = Learned(
        ensemble,
        Transitions.of(batch, classes, library.turns.weights),
        Novelty.fit(batch, matches.own_rows, tasks),
        Ending.fit(batch),
        Habits.fit(steps),
    )
    learned, observers = [], []
    for fold, (runs, own_batch, embedded, own_matches) in enumerate(sample.folds()):
        habits = Habits.fit([own for own, place in zip(steps, sample.grouping.folds, strict=True) if place != fold])
        learned.append(replace(whole, ensemble=ensemble.member(fold), habits=habits))
        observer = Observer(learned[-1], library, own_batch, embedded)
        observers.append((observer, runs, own_matches, changed(Matches.none(len(runs)), hidden_tasks=tasks[runs])))
    blend = Blend.fit(np.concatenate([observer.forecast(hidden).choices() for observer, _, _, hidden in observers]))
    folds = [_observed(*own, blend) for own in observers]
    vouched = matches.own_rows[library.runs.are_vouched_for[matches.own_rows]].tolist()
    usuals = [replace(usual, vouched=vouched) for usual in usual_in(folds, tasks)]
    views = Views.of(folds, usuals, options.weights)
    scaled = scale_and_calibrate(views, matches.found, matches.from_start, tasks, options.weights)
    *fold_methods, method = (
        DefaultMethod(replace(own, blend=blend), usual, scaled.weights, scaled.least_telling)
        for own, usual in zip([*learned, whole], usuals, strict=True)
    )
    return FittedMethod(method, scaled.calibration, fold_methods, views, folds)


def _observed(observer: Observer, runs: Ints, matches: Matches, unmatched: Matches, blend: Blend) -> Fold:
    assert matches.own_rows is not None
    observer.learned = replace(observer.learned, blend=blend)
    hidden = observer.observe(unmatched)
    single = visible = observer.observe(matches) if matches.found.any() else hidden._replace(matches=matches)
    if matches.counts.max() > 1:
        # Each run takes the success that follows it, so that no one success is the precedent of all.
        following = [
            sorted(rows, key=lambda row: (row < own, row))[:1]
            for rows, own in zip(matches.rows, matches.own_rows.tolist(), strict=True)
        ]
        single = observer.observe(changed(matches, rows=following, hidden_tasks=unmatched.hidden_tasks))
    return Fold(runs, [subjects_of(observer.batch.steps_of(run)) for run in range(len(runs))], hidden, single, visible)


def _trained(sample: Sample, seed: int, options: FitOptions) -> Ensemble:
    options.progress("Training", 0.0)
    from oat._dynamics.training import train

    batch, folds = sample.batch, sample.grouping.folds
    classes = fit_classes(batch, folds)
    paths = paths_of(batch, sample.embedded, classes)
    return train(paths, classes, folds, seed, partial(options.progress, "Training"))
