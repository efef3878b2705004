"""A run as the path that drives the CDE. Each increment is one step: its class, its flags and its vectors."""

from __future__ import annotations

from oat_kernels._compile import Floats, Ints, helper, in_place
from oat_kernels._hashing import look_up
from oat_kernels._trace import Record, Records

END, OTHER = 0, 1
"""The classes of the end of a run and of a rare kind of step. No step follows an end, so it also starts each turn."""
FLAGS = 4
"""The channels before the action's and the observation's. The first is time."""


@helper
def class_of(classes: Ints, kind: int, family: int) -> int:
    """The class of the kind, or else of its family. The kind 0 is the start of a turn."""
    if kind == 0:
        return END
    exact = look_up(classes, kind)
    return exact if exact >= 0 else max(look_up(classes, family), OTHER)


@helper
def fill_increment(increment: Floats, step: Record, action: Floats, observation: Floats, latest: Floats) -> None:
    """`latest` keeps the channels of the two latest steps, each at its position modulo 2.

    An immediate retry takes no time, and moves the path to where the first try would have with this result. Any other
    aside leaves the path where it is.
    """
    own, previous, size = latest[step.position % 2], latest[1 - step.position % 2], len(action)
    own[0], own[1], own[2], own[3] = 1, step.failed, step.has_reply, step.asks
    for column in range(size):
        own[FLAGS + column], own[FLAGS + size + column] = action[column], observation[column]
    for channel in range(len(own)):
        if step.follows_itself and not FLAGS <= channel < FLAGS + size:
            increment[channel] = own[channel] - previous[channel]
        else:
            increment[channel] = 0 if step.is_aside else own[channel]


@in_place
def fill_increments(increments: Floats, steps: Records, actions: Floats, observations: Floats, latest: Floats) -> None:
    """For training, which takes whole paths."""
    for number in range(len(steps)):
        fill_increment(increments[number], steps[number], actions[number], observations[number], latest)
