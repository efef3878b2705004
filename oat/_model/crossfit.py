"""Scoring each success with parts that never saw its task."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from oat._arrays import Flags, Ints, Reals, Vectors
from oat._features.batch import Batch
from oat._features.space import Space, lost_per_step
from oat._model.measuring import highest
from oat._precedents.matching import Matches
from oat._ranking.calibration import Calibration, HeldOut
from oat._ranking.scores import add_up
from oat._signals import Weight
from oat._signals.base import SignalInput
from oat._signals.terms import compute_terms, learn
from oat_embed import Projection

_FOLDS = 5


def folds_by_task(rows: Sequence[int], matches: Matches, seed: int) -> Ints:
    """Runs of one task share a fold. Where the tasks are too few for that, runs are dealt out one by one."""
    leaders: dict[int, int] = {}

    def leader(row: int) -> int:
        while leaders.setdefault(row, row) != row:
            leaders[row] = row = leaders[leaders[row]]
        return row

    for row, others in zip(rows, matches.rows, strict=True):
        for other in others:
            leaders[leader(other)] = leader(row)
    _, tasks, sizes = np.unique([leader(row) for row in rows], return_inverse=True, return_counts=True)
    if len(sizes) < _FOLDS or sizes.max() > len(rows) / 2:
        tasks, sizes = np.arange(len(rows)), np.ones(len(rows), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    folds, filled = np.zeros(len(sizes), np.int64), np.zeros(min(_FOLDS, len(sizes)))
    for task in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        folds[task] = filled.argmin()
        filled[folds[task]] += sizes[task]
    return folds[tasks]


def held_out_loss(batch: Batch, space: Space, encoded: Vectors, folds: Ints) -> Reals:
    """For each run, what a space fitted without its fold cannot hold of a step."""
    lost, row_folds = np.zeros(len(folds)), np.concatenate([folds, folds[batch.run], folds[batch.run]])
    for fold in range(int(folds.max()) + 1):
        others = replace(space, projection=Projection.fit(encoded[row_folds != fold], space.projection.matrix.shape[1]))
        lost[folds == fold] = lost_per_step(batch, others.project(batch, encoded))[folds == fold]
    return lost


def held_out_inputs(given: SignalInput, folds: Ints) -> Iterator[tuple[Flags, SignalInput, SignalInput]]:
    """For each fold: its runs, and the signals' input as fitted on the others, with precedent hidden and visible."""
    for fold in range(int(folds.max()) + 1):
        inside = folds == fold
        usual = learn(given, ~inside)
        own = given.matches._replace(
            rows=[rows * bool(chosen) for rows, chosen in zip(given.matches.rows, inside, strict=True)]
        )
        hidden, visible = (replace(given, usual=usual, matches=seen) for seen in (Matches.none(len(folds)), own))
        yield inside, hidden, visible


def calibrate(given: SignalInput, folds: Ints, weights: Mapping[str, Weight]) -> Calibration:
    scores = np.zeros((2, len(HeldOut._fields), len(folds)))
    for inside, *inputs in held_out_inputs(given, folds):
        raw = [add_up(one, compute_terms(one, weights), weights) for one in inputs]
        scores[:, :, inside] = [highest(given.batch, one).chosen(inside) for one in raw]
    return Calibration(HeldOut(*scores[0]), HeldOut(*scores[1]), given.matches.found, given.matches.from_start)
