"""The classifier that a model of format 2 learnt from failures: linear in a run's facts and its requests' words.

Such a model did not hold its failures, so these cannot be learnt again.
"""

from __future__ import annotations

import msgspec
import numpy as np

from oat._arrays import Flags, Ints, Reals, Vectors, find, firsts, require, sum_by
from oat._features.batch import Batch
from oat._precedents.matching import Matches
from oat._ranking.outcomes import lasting_task_key

_ALL_FOLDS = -1


class KeyModel(msgspec.Struct, frozen=True):
    """It has a column for each fold that was left out, and a last one for their mean."""

    keys: Ints
    weights: Vectors
    biases: Reals
    trust: tuple[float, float]
    """What its score is multiplied by, for runs without precedent and with."""

    def __post_init__(self) -> None:
        require(
            self.biases.size and self.weights.shape == (*self.keys.shape, *self.biases.shape), "the classifier's keys"
        )

    def scores(self, runs: Ints, keys: Ints, folds: Ints, has_precedent: Flags) -> Reals:
        """Each run is a vector of length 1 over its distinct keys."""
        places = find(self.keys, keys)
        counted = firsts(runs, keys)
        counted = counted[places[counted] >= 0]
        runs, places = runs[counted], places[counted]
        parts = self.weights[places, folds[runs]] / np.sqrt(np.bincount(runs)[runs])
        trusted: Reals = (self.biases[folds] + sum_by(runs, parts, len(folds))) * np.take(self.trust, has_precedent)
        return trusted


class CarriedClassifier(msgspec.Struct, frozen=True):
    """A run is scored by the column that never saw its task."""

    facts: KeyModel
    words: KeyModel
    task_folds: dict[int, int]
    """By `lasting_task_key`."""
    row_folds: dict[int, int]
    """For the library's successes, by which a run with no such key may yet be matched."""
    failures: int

    def __post_init__(self) -> None:
        folds, columns = {*self.task_folds.values(), *self.row_folds.values()}, len(self.facts.biases)
        require(len(self.words.biases) == columns and folds <= set(range(columns)), "the classifier's folds")

    def corrections(self, batch: Batch, matches: Matches, has_precedent: Flags) -> Reals:
        """What to add to the raw score of each run."""
        own_rows = [-1] * len(batch.runs) if matches.own_rows is None else matches.own_rows.tolist()
        folds = np.zeros(len(batch.runs), np.int64)
        for number, (run, own_row, rows) in enumerate(zip(batch.runs, own_rows, matches.rows, strict=True)):
            by_row = (self.row_folds[row] for row in (own_row, *rows) if row in self.row_folds)
            folds[number] = next(by_row, self.task_folds.get(lasting_task_key(run), _ALL_FOLDS))
        steps, words = batch.search_terms
        by_facts = self.facts.scores(batch.run[batch.facts["step"]], batch.facts["key"], folds, has_precedent)
        return by_facts + self.words.scores(batch.run[steps], words, folds, has_precedent)
