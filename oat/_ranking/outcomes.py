"""Predicting failure from graded runs: its log-odds, from the default score and the outcomes of similar runs.

It ranks and flags whole runs. The scores of steps, and so the live monitor, stay as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Flags, Ints, Reals, Vectors, require
from oat._data.runs import Run
from oat._precedents.library import NONE, task_key, text_key
from oat._ranking.calibration import Calibration, Scale
from oat_kernels import sparse_transform

FEWEST_FAILURES = 5
SKETCH_SCALE = 127
SKETCH_PARTS = 6
COVARIATES = 4


def lasting_task_key(run: Run) -> int:
    """Identify the run's task from what is known before its first step. NONE where nothing does."""
    return key if (key := task_key(run)) != NONE else text_key(run)


def covariates_of(calibration: Calibration, precedents: Ints, raw: Reals, sure: Reals, is_familiar: Flags) -> Reals:
    """(runs, COVARIATES): a constant, the forecast's score, what sure checks add to it, and whether the model holds
    runs of the task but no success of it."""
    scores = np.empty((2, len(raw)))
    for group, scale in enumerate(calibration.of_runs):
        own = np.minimum(precedents, 2) == group
        scores[:, own] = scale.scores(raw[own], 0 * sure[own]), scale.scores(raw[own], sure[own])
    forecast, with_checks = 1.4 * np.log(scores + 0.3)  # About a standard normal, in successes.
    return np.column_stack([np.ones(len(raw)), forecast, with_checks - forecast, is_familiar & (precedents == 0)])


class Regression(NamedTuple):
    slopes: Reals
    """For each covariate."""
    of_terms: Reals
    of_examples: Reals
    """What the similarity to each example is multiplied by."""
    scale: Scale
    """The held-out log-odds of good runs, in the mix that the traffic had."""


class Predicted(NamedTuple):
    """What the outcome model says of each run of a batch."""

    scores: Reals
    p_values: Reals
    by_similarity: Reals
    """What the examples add to its log-odds."""
    similarity: Vectors
    """(runs, examples), from 0 to 1."""


class OutcomeModel(msgspec.Struct, frozen=True):
    """A kernel regression, with the graded runs that are its examples."""

    sketches: NDArray[np.int8]
    """(dimensions, examples)"""
    failure_rows: Ints
    """For each example, its row among the held failures, or -1 for a success."""
    content_keys: Ints
    task_keys: Ints
    familiar_tasks: Ints
    """The tasks of all the held runs."""
    new: Regression
    """For a run of a task that the model has not met. Its own task's examples count for nothing."""
    familiar: Regression | None
    """None where too few good runs share a task to tell how well its earlier runs predict its next."""

    def __post_init__(self) -> None:
        count, regressions = self.failure_rows.shape, [self.new, *([self.familiar] if self.familiar else [])]
        columns = self.content_keys, self.task_keys, *(own.of_examples for own in regressions)
        require(self.sketches.shape[1:] == count and all(own.shape == count for own in columns), "the graded runs")
        shapes = {(own.slopes.shape, own.of_terms.shape) for own in regressions}
        require(shapes == {((COVARIATES,), (self.new.of_terms.size,))}, "the outcome model's weights")

    def is_familiar(self, runs: Sequence[Run], has_precedent: Flags) -> Flags:
        met: Flags = has_precedent | np.isin(list(map(lasting_task_key, runs)), self.familiar_tasks)
        return met & (self.familiar is not None)

    def similarity(self, runs: Sequence[Run], sketches: Vectors, own_keys: Sequence[int] = ()) -> Vectors:
        """Given `own_keys`, the runs may be among the examples, and none counts for itself."""
        alike = sparse_transform(sketches, self.sketches) / np.float32(SKETCH_SCALE * SKETCH_PARTS)
        if own_keys:
            alike[np.array(own_keys)[:, None] == self.content_keys] = 0
        if self.familiar is None:
            tasks = np.array(list(map(lasting_task_key, runs)))
            alike[(tasks[:, None] == self.task_keys) & (self.task_keys != NONE)] = 0
        return alike

    def applied(self, covariates: Reals, totals: Reals, similarity: Vectors, is_familiar: Flags) -> Predicted:
        scores, p_values, by_similarity = np.empty((3, len(covariates)))
        for own, regression in (~is_familiar, self.new), (is_familiar, self.familiar or self.new):
            by_similarity[own] = (similarity[own] * regression.of_examples).sum(axis=1)
            by_default = (covariates[own] * regression.slopes).sum(axis=1) + (totals[own] * regression.of_terms).sum(
                axis=1
            )
            log_odds = by_default + by_similarity[own]
            scores[own], p_values[own] = regression.scale.scores(log_odds), regression.scale.p_values(log_odds)
        return Predicted(scores, p_values, by_similarity, similarity)
