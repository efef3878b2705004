"""How much a run's own score counts beside its distance from its voters."""

from __future__ import annotations

import math
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

_GOOD_SCORE, _GOOD_DISTANCE = 0.6, 1.5
"""Roughly the tempered score of a good run, and its distance from its voters."""


class Blend(NamedTuple):
    """The weights of a model's scores, where the distance from the voters has the weight 1."""

    own: float
    task: float
    """That of the mean over the task's runs. Hard tasks fail more often, and the mean is less noisy than one score."""

    @property
    def usual(self) -> float:
        return (self.own + self.task) * _GOOD_SCORE + _GOOD_DISTANCE

    def combined(self, score: float, level: float, distance: float) -> float:
        """A good run gets about 1, as it does from a model alone."""
        return (self.own * tempered(score) + self.task * level + distance) / self.usual


WITH_PRECEDENT = Blend(own=8.0, task=1.0)
"""A model that holds a success of the task, which says far more than runs with no outcome do."""
WITH_MODEL = Blend(own=2.0, task=1.0)
"""One that was fitted on known successes of other tasks."""
WITHOUT_SUCCESSES = Blend(own=1.0, task=1.5)
"""A model of the typical runs, or no model."""


def tempered(score: float) -> float:
    """A model's scores have a long tail, which would drown the vote."""
    return math.log1p(score)


def task_level(scores: Iterable[float]) -> float:
    return fmean(map(tempered, scores))
