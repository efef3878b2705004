"""Fitting with failures: every held run becomes an example, with an outcome or without."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace as changed
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, Vectors
from oat._data.held import HeldRuns, Origin
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.space import Embedded, Space
from oat._model.fitting.default_method import FittedMethod, Sample
from oat._model.fitting.holding import sample_of
from oat._model.measuring import run_terms
from oat._model.parts import refuse_episodes
from oat._model.scorer import in_batches
from oat._model.source import Source
from oat._precedents.library import NONE, Library
from oat._precedents.matching import Matches, match, match_from_start
from oat._ranking.calibration import SMALLEST_GROUP
from oat._ranking.observing import Observer
from oat._ranking.outcome_regression import BY_A_JUDGE, CERTAIN, Examples, regression
from oat._ranking.outcomes import (
    FEWEST_FAILURES,
    SKETCH_PARTS,
    SKETCH_SCALE,
    OutcomeModel,
    covariates_of,
    lasting_task_key,
)

_MOST_EXAMPLES = 1_500
"""Scoring a run costs in proportion to this."""
_FLATTERED = ("observation",)
"""The shared space was fitted on the successes, so these terms would tell them from failures for that alone."""


class _Measures(NamedTuple):
    """Of some runs: first as if their tasks were new, and then with their precedents."""

    new_totals: Reals
    new_raw: Reals
    new_sure: Reals
    totals: Reals
    raw: Reals
    sure: Reals
    precedents: Ints
    tasks: Ints
    sketches: Vectors


def taught(fitted: FittedMethod, sample: Sample, library: Library, space: Space, source: Source) -> FittedMethod:
    assert sample.matches.own_rows is not None
    (failure_rows, failures), (unknown_rows, unknown) = (
        sample_of(held, source.recipe.seed) for held in (source.failures, source.unknown)
    )
    groups = (source.successes, sample.matches.own_rows.tolist()), (source.failures, failure_rows)
    origins, copies, were_added, keys, stretch = _columns(*groups, (source.unknown, unknown_rows))
    signs = np.repeat([-1, 1, 0], [len(sample.batch.runs), len(failures), len(unknown)])
    measured, verdicts = _measured(failures + unknown, fitted, sample, library, space), _verdicts(signs, origins)
    chosen, tasks = _chosen(verdicts, keys), np.unique(measured.tasks, return_inverse=True)[1]
    similarity = measured.sketches @ measured.sketches[chosen].T / SKETCH_PARTS
    examples = Examples(verdicts, copies * stretch, were_added, tasks, chosen, similarity)

    calibration, is_learnable = fitted.calibration, [name not in _FLATTERED for name in fitted.method.weights]
    nobody, recurs = np.zeros(len(tasks), np.bool_), (np.bincount(tasks)[tasks] > 1) | (measured.precedents > 0)
    as_new = covariates_of(calibration, 0 * measured.precedents, measured.new_raw, measured.new_sure, nobody)
    familiar = None
    if fitted.method.usual.knows_departures and (recurs & (signs < 0)).sum() >= SMALLEST_GROUP:
        as_met = covariates_of(calibration, measured.precedents, measured.raw, measured.sure, recurs)
        familiar = regression(examples, as_met, measured.totals * is_learnable, np.arange(len(tasks)), recurs)
    task_keys = np.array(list(map(lasting_task_key, [*sample.batch.runs, *failures, *unknown])), np.int64)
    rows = np.full(len(tasks), -1)
    rows[signs > 0] = failure_rows
    outcome_model = OutcomeModel(
        np.ascontiguousarray(np.rint(measured.sketches[chosen].T * SKETCH_SCALE), np.int8),
        rows[chosen],
        keys[chosen],
        task_keys[chosen],
        np.unique(task_keys[task_keys != NONE]),
        regression(examples, as_new, measured.new_totals * is_learnable, tasks, ~nobody),
        familiar,
    )
    method, *fold_methods = (replace(own, outcome_model=outcome_model) for own in (fitted.method, *fitted.fold_methods))
    return fitted._replace(method=method, fold_methods=fold_methods)


def _columns(*samples: tuple[HeldRuns, list[int]]) -> list[NDArray[Any]]:
    """What is held beside the sampled runs, and last how many held runs each stands for."""
    columns = (
        [own[rows] for own in (held.origins, held.copies, held.were_added, held.keys)]
        + [np.full(len(rows), len(held) / max(1, len(rows)))]
        for held, rows in samples
    )
    return list(map(np.concatenate, zip(*columns, strict=True)))


def _verdicts(signs: Ints, origins: Ints) -> Reals:
    """A typical run has no outcome. It passes for a success only where there are hardly any others to learn from."""
    has_successes = ((signs < 0) & (origins != Origin.TYPICAL)).sum() >= FEWEST_FAILURES
    trust = {Origin.TYPICAL: 0.0 if has_successes else BY_A_JUDGE, Origin.JUDGE: BY_A_JUDGE}
    return np.array([sign * trust.get(origin, CERTAIN) for sign, origin in zip(signs, origins, strict=True)])


def _chosen(verdicts: Reals, keys: Ints) -> Ints:
    """Of too many, as near to half failures as can be. Content keys are as good as random."""
    shuffled, ranks = keys.argsort(), np.full(len(keys), np.inf)
    for own in shuffled[verdicts[shuffled] > 0], shuffled[verdicts[shuffled] < 0]:
        ranks[own] = np.arange(len(own))
    return np.sort(ranks.argsort(kind="stable")[: min(_MOST_EXAMPLES, np.count_nonzero(verdicts))])


def _measured(others: list[Run], fitted: FittedMethod, sample: Sample, library: Library, space: Space) -> _Measures:
    """The sampled successes, and then the `others`."""
    refuse_episodes(others)

    def batches(runs: Sequence[Run]) -> Iterator[tuple[Batch, Embedded, Matches]]:
        for items in in_batches(runs):
            batch = Batch([run for run in items if isinstance(run, Run)], sample.batch.declared, sample.batch.features)
            embedded = space.embed(batch)
            yield batch, embedded, match(library, batch, embedded)

    # Only where ids do not decide must a run be embedded to be matched.
    rows = [match_from_start(library, run) for run in others]
    if not (library.all_have_ids and all(run.task_id for run in others)):
        rows = [own for _, _, matches in batches(others) for own in matches.rows]
    tasks, folds = np.array(list(_placed(others, rows, sample)), np.int64).T
    views, held_out, sketched = fitted.views, fitted.calibration, fitted.method.learned.novelty.sketched
    new = views.hidden.totals, held_out.hidden.runs, views.hidden.sure
    met = views.visible.totals, held_out.visible.runs, views.visible.sure
    parts = [_Measures(*new, *met, sample.matches.counts, sample.grouping.tasks, sketched(sample.batch))]
    for fold, method in enumerate(fitted.fold_methods):
        waiting = np.flatnonzero(folds == fold)
        for batch, embedded, matches in batches([others[number] for number in waiting]):
            own, waiting = np.split(waiting, [len(batch.runs)])
            observer = Observer(method.learned, library, batch, embedded)
            unmatched = changed(Matches.none(len(own)), hidden_tasks=tasks[own])
            new = run_terms(method, batch, observer.observe(unmatched))
            met = run_terms(method, batch, observer.observe(matches)) if matches.found.any() else new
            parts.append(_Measures(*new, *met, matches.counts, tasks[own], sketched(batch)))
    first = len(sample.batch.runs)
    order = np.append(np.arange(first), first + folds.argsort(kind="stable").argsort())
    return _Measures(*(np.concatenate(own)[order] for own in zip(*parts, strict=True)))


def _placed(runs: list[Run], precedents: list[list[int]], sample: Sample) -> Iterator[tuple[int, int]]:
    """A task and a fold for each run: those of its task's successes, where there are any."""
    assert sample.matches.own_rows is not None
    places = list(zip(sample.grouping.tasks.tolist(), sample.grouping.folds.tolist(), strict=True))
    by_row = dict(zip(sample.matches.own_rows.tolist(), places, strict=True))
    by_key = dict(zip(map(lasting_task_key, sample.batch.runs), places, strict=True))
    fold_count = int(sample.grouping.folds.max()) + 1
    for number, (run, rows) in enumerate(zip(runs, precedents, strict=True)):
        key, new = lasting_task_key(run), (-2 - number, number % fold_count)
        place = next((by_row[row] for row in rows if row in by_row), None)
        yield place or (new if key == NONE else by_key.setdefault(key, new))
