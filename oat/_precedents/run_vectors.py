"""One vector for a whole run, to search with.

Its first part is a hashed bag of what identifies the task: the task's words and the values in the calls, the rare
ones counting most. Its second part is what the run is about, in the shared space.
"""

from __future__ import annotations

import numpy as np

from oat._arrays import Ints, Vectors, firsts, sum_by
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat_kernels import Fact, Text, stirred

IDENTITY = 256
_COPIES = 2
"""Each mark falls in this many cells, so that one collision cannot make two small runs look alike."""
_VALUE_WEIGHT = 2.0
_IDENTITY_SHARE, _TOPIC_SHARE = 0.7, 0.5
"""The lengths of the three parts, which make a vector of about length 1."""
_PER_RUN = 0
"""The key under which `count_shared` counts the runs."""


def _marks(batch: Batch) -> tuple[Ints, Ints, np.ndarray]:
    """Each run's distinct marks, as (run, key, weight)."""
    tasks = [batch.opening_words(run, Text.TASK) for run in range(len(batch.runs))]
    shapes = batch.facts[batch.facts["type"] == Fact.SHAPE]  # One for each value that is no prose.
    word_runs = np.arange(len(tasks)).repeat([len(words) for words in tasks])
    runs = np.concatenate([word_runs, batch.run[shapes["step"]]])
    keys = np.concatenate([*tasks, batch.trace.values["digest"][shapes["item"]] + 1])
    chosen = firsts(runs, keys)
    return runs[chosen], keys[chosen], np.where(chosen < len(word_runs), 1.0, _VALUE_WEIGHT)


def fit_rarity(batch: Batch) -> Averages:
    return count_shared(_marks(batch)[1], len(batch.runs))


def count_shared(keys: Ints, runs: int) -> Averages:
    """In how many runs each key is. Those of a single run are left out, as they weigh the same as unseen ones."""
    seen = Averages.of(np.append(keys, np.full(runs, _PER_RUN)), np.ones(len(keys) + runs))
    shared = seen.counts > 1
    return Averages(seen.keys[shared], seen.sums[shared], seen.counts[shared])


def rarity_of(rarity: Averages, keys: Ints) -> np.ndarray:
    runs = max(1.0, rarity.totals(np.array([_PER_RUN]))[1][0])
    rare: np.ndarray = np.log((runs + 2) / (np.clip(rarity.totals(keys)[1], 1, runs) + 1))
    return rare


def run_vectors(batch: Batch, embedded: Embedded, rarity: Averages) -> Vectors:
    count = len(batch.runs)
    runs, keys, weights = _marks(batch)
    weights, identity = weights * rarity_of(rarity, keys), np.zeros(count * IDENTITY)
    for _ in range(_COPIES):
        keys = stirred(keys)
        identity += sum_by(runs * IDENTITY + ((keys >> 32) % IDENTITY), weights * np.sign(keys), count * IDENTITY)
    actions = np.add.reduceat(embedded.actions, batch.run_bounds[:-1])
    parts = (
        _IDENTITY_SHARE * unit(identity.reshape(count, IDENTITY)),
        _TOPIC_SHARE * unit(embedded.tasks),
        _TOPIC_SHARE * unit(actions),
    )
    return np.hstack(parts).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    scaled: np.ndarray = vectors / np.maximum(np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True)), 1e-9)
    return scaled
