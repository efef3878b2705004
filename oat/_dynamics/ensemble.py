"""The trained CDEs, and what they expect of each step."""

from __future__ import annotations

import msgspec
import numpy as np

from oat._arrays import Ints, Vectors, require
from oat._dynamics.paths import Classes, Paths
from oat_kernels import CDE, END, FLAGS, Field, Heads, ObservationHead, integrate, transform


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

    def first_states(self, tasks: Vectors) -> Vectors:
        inputs = np.hstack([tasks, np.ones((len(tasks), 1), np.float32)])
        return np.stack([transform(inputs, matrix) for matrix in self.start], axis=1)

    def for_scoring(self) -> CDE:
        heads, size, members = self.heads, self.size, np.float32(len(self.start))
        by_state = (heads.vectors[..., size:] / members).reshape(-1, size)
        observation = ObservationHead(heads.vector_bias[..., size:].mean(0), by_state, heads.consequence.mean(0))
        return CDE(self.classes.table, self.start, self.field, heads.choice, heads.choice_bias, observation)

    def held_out_chances(self, paths: Paths, folds: Ints) -> tuple[Vectors, Ints]:
        """For each choice, the ends included: the chances by the member that left its fold out, and the class taken."""
        before, ends = integrate(self.field, self.first_states(paths.starts), *paths[1:])
        is_choice = np.append(paths.increments[:, 0] > 0, np.ones(len(ends), np.bool_))
        members = np.append(np.repeat(folds, np.diff(paths.bounds)), folds)[is_choice]
        states = np.concatenate([before, ends])[is_choice, members]
        logits = self.heads.choice_bias[members]
        for member, weights in enumerate(self.heads.choice):
            own = states[members == member]
            logits[members == member] += transform(own / (1 + np.abs(own)), weights)
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True), np.append(paths.classes, np.full(len(ends), END))[
            is_choice
        ]
