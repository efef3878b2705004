"""What the ensemble of CDEs expects of each row: the observation given all before it, and then the action.

Each member adds a correction, read from its CDE's state, to a linear forecast, and says how far off it may be.
Axes: M members, N rows, H hidden units, D axes of the space.
"""

from __future__ import annotations

from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Reals, Vectors, require
from oat._numeric.rows import Rows
from oat_kernels import Field, integrate, transform

LOG_SPREAD_RANGE = 3.0
"""A head may widen or narrow the linear forecast's spread by this much, in natural logarithms."""
_LONGEST_LEAK = 4.0
"""In usual gaps. One Euler step may leak no more than the whole state."""
_LARGEST_INPUT = 6.0
_LATEST_PHASE = 1.5
_WIDEST_SPREAD = 1.5
"""However stale a channel's latest value, the next is expected within about the channel's own spread."""
_STALENESS_POWER = 1.5
"""Between the growth of a random walk's variance and that of steady motion."""


class Motion(msgspec.Struct, frozen=True):
    """How the successes start and move. Each array has an entry for each axis."""

    opening: Vectors
    opening_spread: Vectors
    change: Vectors
    """The usual size of the change from one row to the next."""
    error: Vectors
    """The usual size of the linear forecast's error."""
    duration: float

    def spreads(self, rows: Rows) -> Vectors:
        """(N, D): how far off the linear forecast may be."""
        stale = np.sqrt(np.square(self.error) + np.square(self.change) * rows.missed**_STALENESS_POWER)
        return np.where(rows.is_first, self.opening_spread, np.minimum(stale, np.maximum(self.error, _WIDEST_SPREAD)))


class Head(msgspec.Struct, frozen=True):
    """Forecasts one group of axes. The layers end in a correction and a log spread for each."""

    linear: Vectors
    weights: list[Vectors]
    biases: list[Vectors]


class Forecast(NamedTuple):
    expected: Reals
    spreads: Reals


class Forecaster(msgspec.Struct, frozen=True):
    """One member for each fold, which never saw that fold. Together they score new episodes."""

    motion: Motion
    field: Field
    heads: list[Head]

    def check(self, groups: list[slice]) -> None:
        """The kernels trust shapes."""
        motion, size = self.motion, groups[-1].stop
        spreads = motion.opening_spread, motion.change, motion.error
        is_sound = all(part.shape == (size,) for part in (motion.opening, *spreads)) and motion.duration > 0
        require(is_sound and all((part > 0).all() for part in spreads), "the successes' motion and the channels")
        require(self.field.down.ndim == 3 and self.field.down.size and len(self.heads) == len(groups), "the CDE's axes")
        m, h, r = self.field.down.shape
        field = [(m, 1, h), (m, 1 + 3 * size, h), (m, h, r), (m, r, h), (m, h)]
        require([part.shape for part in self.field] == field, "the CDE's weights")
        for head, group in zip(self.heads, groups, strict=True):
            outputs, widths = group.stop - group.start, [bias.shape[-1] for bias in head.biases]
            inputs = [h + 2 * size + 3 + 2 * group.start, *widths[:-1]]
            require(
                head.linear.shape == (m, 3 * size + 2 + group.start, outputs)
                and [part.shape for part in head.weights] == [(m, *pair) for pair in zip(inputs, widths, strict=False)]
                and [part.shape for part in head.biases] == [(m, width) for width in widths]
                and widths[-1:] == [2 * outputs],
                "the CDE's heads",
            )

    def member(self, number: int) -> Forecaster:
        one = slice(number, number + 1)
        heads = [
            Head(head.linear[one], [part[one] for part in head.weights], [part[one] for part in head.biases])
            for head in self.heads
        ]
        return Forecaster(self.motion, Field(*(part[one] for part in self.field)), heads)

    def first_states(self, episodes: int) -> Vectors:
        return np.zeros((episodes, *self.field.leak.shape), np.float32)

    def forecast(self, rows: Rows, groups: list[slice], starts: Vectors) -> tuple[Forecast, Vectors]:
        """Also gives each episode's last state, from which a later call can go on."""
        before, ends = integrate(self.field, starts, np.zeros(len(rows), np.int64), increments(rows), rows.bounds)
        states, members = softsign(before), len(self.field.leak)
        units = self.motion.spreads(rows)
        expected, variances = np.zeros((2, *rows.values.shape))
        for head, group in zip(self.heads, groups, strict=True):
            regressors, context = linear_inputs(rows, group), head_inputs(rows, group, self.motion)
            for member in range(members):
                outputs = _layers(head, member, np.hstack([states[:, member], context]))
                correction, log_spread = np.hsplit(outputs, 2)
                expected[:, group] += transform(regressors, head.linear[member]) + correction * units[:, group]
                variances[:, group] += np.exp(2 * LOG_SPREAD_RANGE * softsign(log_spread / LOG_SPREAD_RANGE))
        return Forecast(rows.previous + expected / members, units * np.sqrt(variances / members)), ends


def increments(rows: Rows) -> Vectors:
    """(N, 1 + 3D): how the control moves up to each row: time, the values, their integral, and what is missing."""
    elapsed = np.minimum(rows.gaps / _LONGEST_LEAK, 1)
    return np.hstack([elapsed, _bounded(rows.changes), _bounded(rows.previous) * elapsed, ~rows.seen], dtype=np.float32)


def linear_inputs(rows: Rows, group: slice) -> Vectors:
    """Of the row itself, a group sees only the groups before it: the action sees the observation."""
    parts = rows.previous, rows.previous * rows.gaps, rows.pace, rows.gaps, np.ones_like(rows.gaps)
    return np.hstack([*parts, rows.values[:, : group.start]]) * ~rows.is_first


def head_inputs(rows: Rows, group: slice, motion: Motion) -> Vectors:
    """What a head reads beside the CDE's state, each part centred and scaled to about the same size."""
    known = slice(0, group.start)
    phase = np.minimum(rows.times / motion.duration, _LATEST_PHASE)[:, None]
    past = _bounded(rows.previous), _bounded(rows.pace / motion.change) / 2
    clock = 2 * (np.log1p(rows.gaps) - np.log(2)), rows.is_first, 3 * (phase - 0.5)
    present = _bounded(rows.values[:, known]), _bounded((rows.changes / motion.change * ~rows.is_first)[:, known]) / 2
    return np.hstack([*past, *clock, *present], dtype=np.float32)


def softsign(values: Vectors) -> Vectors:
    return np.asarray(values / (1 + np.abs(values)))


def _bounded(values: Vectors) -> Vectors:
    return np.clip(values, -_LARGEST_INPUT, _LARGEST_INPUT)


def _layers(head: Head, member: int, values: Vectors) -> Vectors:
    for depth, (weights, bias) in enumerate(zip(head.weights, head.biases, strict=True)):
        values = transform(np.maximum(values, 0) if depth else values, weights[member]) + bias[member]
    return values
