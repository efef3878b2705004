"""Where a text comes from, and who had used a word before."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from oat_kernels import FIRST_ONLY


class Role:
    """Up to REPLY a text is given to the agent; the rest the agent wrote. Plain numbers, as numpy is slow on enums."""

    CONTEXT, TASK, RESULT, REPLY, SAID, THOUGHT, ARGUMENT = range(7)


class Used:
    """Bits that say who has used a word."""

    BY_ANYONE = 1
    BY_OTHERS = 2
    """The instructions, a person or a tool."""
    BY_INSTRUCTIONS = 4
    BY_PERSON = 8
    BY_TOOL = 16
    FIRST_BY_WRITE = FIRST_ONLY
    """It first came back from a write, as the id of a new record does."""


class Source(IntEnum):
    """Where an argument's value came from."""

    REQUEST = 0
    RESULT = 1
    INSTRUCTIONS = 2
    SEVERAL = 3
    NOWHERE = 4


_GIVEN = Used.BY_ANYONE | Used.BY_OTHERS
MARK_OF_ROLE = np.array(
    [_GIVEN | Used.BY_INSTRUCTIONS, _GIVEN | Used.BY_PERSON, _GIVEN | Used.BY_TOOL, _GIVEN | Used.BY_PERSON]
    + [Used.BY_ANYONE] * 3,
    np.uint8,
)
_SOURCE_BITS = Used.BY_PERSON, Used.BY_TOOL, Used.BY_INSTRUCTIONS, Used.BY_OTHERS
SOURCE_OF_MARKS = np.select([np.arange(256) & bit > 0 for bit in _SOURCE_BITS], list(Source)[:-1], Source.NOWHERE)
