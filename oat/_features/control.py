"""Runs as the paths that drive the CDE. Each increment is one step: its class, its flags and its vectors."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from oat._arrays import Ints
from oat._dynamics.paths import Classes, Paths
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat_kernels import FLAGS, fill_increments

_MOST_CLASSES = 126


def fit_classes(batch: Batch, folds: Ints) -> Classes:
    """A kind needs two folds, or a held-out run would meet a class that its model could not have known."""
    seen_in: defaultdict[int, set[int]] = defaultdict(set)
    names, uses = {}, Counter[int]()
    for kind, fold in zip((step.kind for step in batch.steps), folds[batch.run].tolist(), strict=True):
        names[kind.key] = kind.name
        names.setdefault(kind.family, f"{kind.name.split()[0]} …" if kind.name.strip() else "")
        for key in {kind.key, kind.family}:
            seen_in[key].add(fold)
            uses[key] += 1
    common = [key for key, _ in uses.most_common() if len(seen_in[key]) > 1][:_MOST_CLASSES]
    keys = np.array(sorted(common), np.int64)
    return Classes(keys, [names[key] for key in keys.tolist()])


def paths_of(batch: Batch, embedded: Embedded, classes: Classes) -> Paths:
    """Time advances by 1 at each step, whatever the run's length."""
    steps, channels = batch.trace.steps, FLAGS + 2 * embedded.tasks.shape[1]
    increments, latest = np.empty((len(steps), channels), np.float32), np.zeros((2, channels), np.float32)
    fill_increments(increments, steps, embedded.actions, embedded.observations, latest)
    return Paths(embedded.tasks, classes.of(steps["kind"], steps["family"]), increments, batch.run_bounds)
