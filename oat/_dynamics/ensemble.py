"""The trained CDEs, and what they expect of each step."""

from __future__ import annotations

import msgspec
import numpy as np

from oat._arrays import Vectors, require
from oat._dynamics.paths import Classes
from oat_kernels import CDE, FLAGS, Field, Heads, ObservationHead


class Ensemble(msgspec.Struct, frozen=True):
    """One CDE for each fold, which never saw that fold. Together they score new runs."""

    classes: Classes
    start: Vectors
    """(members, size + 1, hidden): the first state, from the task's vector and a constant."""
    field: Field
    heads: Heads

    def __post_init__(self) -> None:
        require(self.start.ndim == self.field.down.ndim == 3 and self.start.size, "the CDE's axes")
        m, d, h, r, k = len(self.start), self.size, self.start.shape[2], self.field.down.shape[2], len(self.classes)
        field = [(m, k, h), (m, 2 * d + FLAGS, h), (m, h, r), (m, r, h), (m, h)]
        heads = [(m, h, k), (m, k), (m, h, 2 * d), (m, k, 2 * d), (m, d, d)]
        require([part.shape for part in (*self.field, *self.heads)] == field + heads, "the CDE's weights")
        require(((self.field.leak >= 0) & (self.field.leak <= 1)).all(), "the CDE's leaks")

    @property
    def size(self) -> int:
        return int(self.start.shape[1]) - 1

    def member(self, number: int) -> Ensemble:
        one = slice(number, number + 1)
        field, heads = Field(*(part[one] for part in self.field)), Heads(*(part[one] for part in self.heads))
        return Ensemble(self.classes, self.start[one], field, heads)

    def for_scoring(self) -> CDE:
        heads, size, members = self.heads, self.size, np.float32(len(self.start))
        by_state = (heads.vectors[..., size:] / members).reshape(-1, size)
        observation = ObservationHead(heads.vector_bias[..., size:].mean(0), by_state, heads.consequence.mean(0))
        return CDE(self.classes.table, self.start, self.field, heads.choice, heads.choice_bias, observation)
