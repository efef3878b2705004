"""Adding reasons, precedents and a side-by-side comparison to diagnoses."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from oat._arrays import Vectors
from oat._data.diagnosis import CallStatus, Comparison, Diagnosis, Evidence, Precedent
from oat._data.runs import Run
from oat._explain.comparing import Side, pair_up
from oat._explain.nearest import NearestSuccesses
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat._precedents.library import Excerpt, Library
from oat._precedents.matching import Matches
from oat._precedents.run_vectors import run_vectors, unit
from oat._precedents.summary import summarise
from oat._ranking.scores import RawScores

REASONS_ONLY = -1
"""In place of the number of steps to explain: as for 1, but with no comparison, which takes most of the time."""
_PRECEDENTS, _CANDIDATES = 3, 12
_MOST_EXPLAINED = 200


class Measured(NamedTuple):
    """A scored batch, and what it takes to explain its runs."""

    batch: Batch
    embedded: Embedded
    matches: Matches
    raw: RawScores
    statuses: Callable[[Run], list[list[CallStatus]]]
    evidence: Callable[[int, int, bool], list[Evidence]]
    """Takes the numbers of a run and of its step, and whether the run is flagged."""
    like_earlier: Callable[[int], list[Evidence]] = lambda run: []
    """Names the earlier failures that resemble a run."""
    as_new: RawScores | None = None
    """Scores as for new tasks. They decide the flags where scores with precedent cannot be calibrated."""


def add_explanations(diagnoses: list[Diagnosis], measured: Measured, library: Library, top: int) -> None:
    """Explain the flagged steps of each run, and its `top` highest."""
    for number, diagnosis in enumerate(diagnoses):
        ranked = heapq.nlargest(_MOST_EXPLAINED, diagnosis.steps, key=lambda step: step.score)
        for rank, step in enumerate(ranked):
            if step.flagged or rank < max(top, 1):
                step.evidence = measured.evidence(number, step.index, diagnosis.flagged)
        if diagnosis.flagged:
            ranked[0].evidence = [*(ranked[0].evidence or ()), *measured.like_earlier(number)]
    if top != REASONS_ONLY:
        add_comparisons(diagnoses, measured, library)


def add_comparisons(diagnoses: list[Diagnosis], measured: Measured, library: Library) -> None:
    """Align each run with its nearest success, and find precedents for the steps that have reasons."""
    batch, search = measured.batch, NearestSuccesses(library)
    queries, directions = run_vectors(batch, measured.embedded, library.rarity), unit(measured.embedded.steps)
    for number, diagnosis in enumerate(diagnoses):
        run, summary = batch.runs[number], summarise(batch, number)
        nearest = search.of(run, summary, queries[number], measured.matches.rows[number])
        successes = [library.excerpt(row) for row, _ in nearest]
        for row, similarity in nearest[:1]:
            ours = Side.of(run, summary, batch.features)
            theirs = Side.of(library.run(row), library.summary(row), batch.features)
            rows, (success, *others) = pair_up(ours, theirs, diagnosis.has_precedent), (own.run for own in successes)
            diagnosis.comparison = Comparison(
                success, diagnosis.has_precedent, _rounded(similarity), rows, ours.statuses, theirs.statuses, others
            )
        for place, step in enumerate(diagnosis.steps, int(batch.run_bounds[number])):
            if step.evidence is not None:
                step.precedents = _precedents(successes, directions[place], int(batch.kind[place]))


def _precedents(successes: list[Excerpt], direction: Vectors, kind: int) -> list[Precedent]:
    """The steps of these successes that are nearest to a step, and of its kind."""
    steps = (
        (similarity, success, index)
        for success in successes
        for index, similarity in enumerate(np.einsum("ij,j", success.directions, direction).tolist())
    )
    return [
        Precedent(success.run.id, index, _rounded(similarity))
        for similarity, success, index in heapq.nlargest(_CANDIDATES, steps, key=itemgetter(0))
        if success.kinds[index] == kind
    ][:_PRECEDENTS]


def _rounded(similarity: float) -> float:
    return round(min(1.0, similarity), 3)
