"""The paper's CDE once trained, in numpy: dh = f(h) (gate(dX) * dX), where X passes through the steps' vectors.

Axes: M members, D the size of a vector, C = D + 1 channels, H hidden units, W the width of a perceptron.
"""

from __future__ import annotations

import msgspec
import numpy as np

from oat._arrays import Reals, Vectors, require
from oat._features.batch import Batch
from oat._features.space import Embedded
from oat_kernels import transform

PACE = 0.1
"""Scales the control, so that one Euler step a segment stays stable."""


class PaperCDE(msgspec.Struct, frozen=True):
    """One CDE for each fold, which never saw that fold. Each array is an affine map whose last row is its bias."""

    start: Vectors  # (M, D + 1, H)
    gate_in: Vectors  # (M, C + 1, W)
    gate_out: Vectors  # (M, W + 1, C)
    field_in: Vectors  # (M, H + 1, W)
    field_out: Vectors  # (M, W + 1, H * C)
    readout: Vectors  # (M, H + 1, D)

    def __post_init__(self) -> None:
        maps = msgspec.structs.astuple(self)
        require(all(part.ndim == 3 and part.size and part.dtype == np.float32 for part in maps), "the CDE's axes")
        expected = shapes(len(self.start), self.size, self.start.shape[2], self.gate_in.shape[2])
        require([part.shape for part in maps] == list(expected.values()), "the CDE's weights")

    @property
    def size(self) -> int:
        return int(self.readout.shape[2])

    def member(self, number: int) -> PaperCDE:
        return PaperCDE(*(part[number : number + 1] for part in msgspec.structs.astuple(self)))

    def errors(self, batch: Batch, embedded: Embedded) -> Reals:
        """The mean squared distance of each step's vector from what the members expect, given the steps before it."""
        steps = step_vectors(embedded)
        changes = increments(batch, embedded)
        expected = sum(self._expected(member, batch, embedded.tasks, changes) for member in range(len(self.start)))
        errors: Reals = np.square(steps - expected / len(self.start)).mean(axis=1).astype(np.float64)
        return errors

    def _expected(self, member: int, batch: Batch, tasks: Vectors, changes: Vectors) -> Vectors:
        def through(maps: Vectors, values: Vectors) -> Vectors:
            return transform(values, maps[member, :-1]) + maps[member, -1]  # type: ignore[no-any-return]

        opening = (1 + np.tanh(through(self.gate_out, np.tanh(through(self.gate_in, changes))))) / 2
        gated = PACE * opening * changes
        states = np.tanh(through(self.start, tasks))
        before = np.empty((len(batch), states.shape[1]), np.float32)
        lengths = np.diff(batch.run_bounds)
        for position in range(lengths.max()):
            runs = np.flatnonzero(lengths > position)
            steps = batch.run_bounds[runs] + position
            before[steps] = states[runs]
            field = np.tanh(through(self.field_out, np.tanh(through(self.field_in, states[runs]))))
            states[runs] += (field.reshape(len(runs), states.shape[1], -1) * gated[steps, None]).sum(axis=2)
        return through(self.readout, np.tanh(before))


def shapes(members: int, size: int, hidden: int, width: int) -> dict[str, tuple[int, int, int]]:
    channels = size + 1
    sides = {
        "start": (size, hidden),
        "gate_in": (channels, width),
        "gate_out": (width, channels),
        "field_in": (hidden, width),
        "field_out": (width, hidden * channels),
        "readout": (hidden, size),
    }
    return {name: (members, inputs + 1, outputs) for name, (inputs, outputs) in sides.items()}


def step_vectors(embedded: Embedded) -> Vectors:
    """The paper pools a whole step into one vector: here, the mean of its action and its observation, if any."""
    parts = 1 + embedded.observations.any(axis=1, keepdims=True).astype(np.float32)
    vectors: Vectors = (embedded.actions + embedded.observations) / parts
    return vectors


def increments(batch: Batch, embedded: Embedded) -> Vectors:
    """(steps, C): time, and the move to each step's vector from the one before, or from the task's."""
    steps = step_vectors(embedded)
    previous = np.roll(steps, 1, axis=0)
    previous[batch.run_bounds[:-1]] = embedded.tasks
    return np.hstack([np.ones((len(steps), 1), np.float32), steps - previous])
