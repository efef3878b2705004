"""An ensemble of neural CDEs and their heads, on a piecewise linear control with one Euler step a segment.

Axes: M members, H hidden units, R the gate's rank, K classes, D the size of a vector, C dense channels.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from oat_kernels._compile import Floats, Ints, helper, kernel
from oat_kernels._pooling import add_product


class Field(NamedTuple):
    """dh = gate(h) * (drive @ dX) - leak * h dt, with gate(h) = 1 + softsign(h @ down @ up)."""

    by_class: Floats  # (M, K, H): the drive of the one-hot channels
    by_channel: Floats  # (M, C, H)
    down: Floats  # (M, H, R)
    up: Floats  # (M, R, H)
    leak: Floats  # (M, H)


class Heads(NamedTuple):
    """Each reads softsign(h). The action is predicted given the class, and the observation given both."""

    choice: Floats  # (M, H, K)
    choice_bias: Floats  # (M, K)
    vectors: Floats  # (M, H, 2D): action, then observation
    vector_bias: Floats  # (M, K, 2D)
    consequence: Floats  # (M, D, D): from the action to the observation


class ObservationHead(NamedTuple):
    """The members' mean of the observation's part of `Heads`, which is linear in their states."""

    by_class: Floats  # (K, D)
    by_state: Floats  # (M * H, D)
    by_action: Floats  # (D, D)


@helper
def move(field: Field, before: Floats, after: Floats, class_: int, increment: Floats, scratch: Floats) -> None:
    """Take the members' states (M, H) over one increment, whose first channel is time. `scratch` is (3, H).

    The class's channel moves as far as time does.
    """
    drive, gate, narrow = scratch[0], scratch[1], scratch[2, : field.down.shape[2]]
    elapsed, one = increment[0], np.float32(1)
    for member in range(len(before)):
        state = before[member]
        for unit in range(len(state)):
            drive[unit] = elapsed * field.by_class[member, class_, unit]
            gate[unit] = scratch[2, unit] = 0
        add_product(drive, increment, field.by_channel[member])
        add_product(narrow, state, field.down[member])
        add_product(gate, narrow, field.up[member])
        for unit in range(len(state)):
            opening = one + gate[unit] / (one + abs(gate[unit]))
            after[member, unit] = state[unit] + (
                opening * drive[unit] - elapsed * field.leak[member, unit] * state[unit]
            )


@helper
def predict_class(choice: Floats, bias: Floats, states: Floats, squashed: Floats, chances: Floats) -> None:
    """Leave softsign of the states in `squashed` (M * H), and the members' mean probabilities in `chances[0]`."""
    members, hidden = states.shape
    mean, logits = chances[0], chances[1]
    for class_ in range(len(mean)):
        mean[class_] = 0
    for member in range(members):
        own = squashed[member * hidden : (member + 1) * hidden]
        for unit in range(hidden):
            own[unit] = states[member, unit] / (np.float32(1) + abs(states[member, unit]))
        for class_ in range(len(mean)):
            logits[class_] = bias[member, class_]
        add_product(logits, own, choice[member])
        highest, total = logits[0], np.float32(0)
        for logit in logits:
            highest = max(highest, logit)
        for class_ in range(len(mean)):
            logits[class_] = math.exp(logits[class_] - highest)
            total += logits[class_]
        for class_ in range(len(mean)):
            mean[class_] += logits[class_] / (total * np.float32(members))


@helper
def observation_error(head: ObservationHead, squashed: Floats, class_: int, vectors: Floats, scratch: Floats) -> float:
    """The mean square by which the observation misses its prediction. `vectors` is the action, then the observation."""
    size = len(head.by_action)
    missed = scratch[:size]
    for column in range(size):
        missed[column] = head.by_class[class_, column] - vectors[size + column]
    add_product(missed, squashed, head.by_state)
    add_product(missed, vectors[:size], head.by_action)
    squares = 0.0
    for part in missed:
        squares += part * part
    return squares / size


@kernel
def integrate(field: Field, starts: Floats, classes: Ints, increments: Floats, bounds: Ints) -> tuple[Floats, Floats]:
    """From each path's start (paths, M, H), give the state before each increment and the state at each end."""
    members, hidden = field.leak.shape
    before, ends = np.empty((len(classes), members, hidden), np.float32), starts.copy()
    scratch = np.empty((3, hidden), np.float32)
    for path in range(len(starts)):
        for step in range(bounds[path], bounds[path + 1]):
            for member in range(members):
                for unit in range(hidden):
                    before[step, member, unit] = ends[path, member, unit]
            move(field, before[step], ends[path], classes[step], increments[step], scratch)
    return before, ends
