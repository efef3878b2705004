"""The path that drives the CDE. Each increment is one step: its class, one-hot, and its dense channels."""

from __future__ import annotations

from collections import Counter, defaultdict

import msgspec
import numpy as np

from oat._arrays import Ints, Vectors, find, require
from oat._features.batch import Batch
from oat._features.space import Embedded

END, OTHER = 0, 1
FLAGS = 4
_MOST_KINDS = 126


class Classes(msgspec.Struct, frozen=True):
    """The choices that the CDE tells apart: the end of the run, a rare kind, and each kind that successes share."""

    keys: Ints
    names: list[str]

    def __post_init__(self) -> None:
        require(self.keys.shape == (len(self.names),), "the kinds and their names")

    @classmethod
    def fit(cls, batch: Batch, folds: Ints) -> Classes:
        """A kind needs two folds, or a held-out run would meet a class that its model could not have known."""
        seen_in: defaultdict[int, set[int]] = defaultdict(set)
        names, uses = {}, Counter[int]()
        for kind, fold in zip(batch.kinds, folds[batch.run].tolist(), strict=True):
            names[kind.key] = kind.name
            names.setdefault(kind.family, f"{kind.name.split()[0]} …" if kind.name.strip() else "")
            for key in {kind.key, kind.family}:
                seen_in[key].add(fold)
                uses[key] += 1
        common = [key for key, _ in uses.most_common() if len(seen_in[key]) > 1][:_MOST_KINDS]
        keys = np.array(sorted(common), np.int64)
        return cls(keys, [names[key] for key in keys.tolist()])

    def __len__(self) -> int:
        return len(self.keys) + 2

    def of(self, batch: Batch) -> Ints:
        exact = find(self.keys, batch.kind)
        return np.where(exact >= 0, exact, find(self.keys, batch.family)) + 2

    def name(self, number: int) -> str:
        return self.names[number - 2]


def increments(batch: Batch, embedded: Embedded) -> Vectors:
    """(steps, 2 * size + FLAGS). The first channel is time, which advances by 1 whatever the run's length."""
    asks = ["?" in step.text[-200:] for step in batch.steps]
    flags = np.array([np.ones(len(batch)), batch.failed, batch.has_reply, asks], np.float32).T
    return np.hstack([flags, embedded.actions, embedded.observations])
