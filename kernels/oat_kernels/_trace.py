"""The flat arrays that the pass reads and fills: a record for each step, call, argument value and fact."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Flags, Ints

Records = NDArray[Any]
Record = Any

LIKELY = 0.5
"""A call counts as a write where the chance that it is one exceeds this."""


def _record(given: dict[str, str], found: dict[str, str]) -> tuple[np.dtype[Any], Callable[..., bytes]]:
    """A record's type, and a function that packs the fields that are `given`. The pass fills in the others."""
    blank = struct.calcsize("=" + "".join(found.values()))
    return np.dtype(list((given | found).items())), struct.Struct(f"={''.join(given.values())}{blank}x").pack


STEP, pack_step = _record(
    {
        "run": "q",
        "position": "q",
        "turn": "q",
        "kind": "q",
        "family": "q",
        "first_call": "q",
        "end_call": "q",
        "text": "q",  # Its other texts lie around this one, as `Text` says.
        "end_text": "q",
        "length": "q",  # Of a message.
        "form": "q",  # How a message starts and ends.
        "starts_turn": "?",
        "has_reply": "?",
        "asks": "?",
        "crashed": "?",
    },
    {
        "failed": "?",
        "is_aside": "?",  # It is no new choice: a retry, a look at what was just changed, or an excused tool.
        "is_look_again": "?",  # An aside that is no second try at a failed call, so its result is no news either.
        "follows_itself": "?",  # It retries the step just before, or follows a step that failed.
        "is_superseded": "?",  # With hindsight: it failed or only looked, and the same call later got something else.
        "key": "q",  # Equal for steps with the same calls.
        "ending": "q",  # The key of its last call, or 0.
        "new_words": "q",  # In its text.
        "writes": "d",  # From 0 to 1, how surely it tries to change something.
        "wrote": "d",  # The same, of the calls that did not fail.
        "earlier_writes": "q",
        "prior_kind": "q",  # Of the turn's latest earlier step that is no aside, or 0.
        "prior_family": "q",
        "first_fact": "q",
        "end_fact": "q",
        "first_term": "q",  # The search terms of the request, where the step starts a turn.
        "end_term": "q",
    },
)
CALL, pack_call = _record(
    {
        "kind": "q",
        "family": "q",
        "first_value": "q",
        "end_value": "q",
        "text": "q",  # The result.
        "length": "q",
        "result": "q",  # Equal for equal results, within one process.
        "cue": "d",
        "changes": "d",
        "closes": "d",
        "failed": "?",
        "is_empty": "?",
        "is_excused": "?",
    },
    {"key": "q", "new_words": "q"},
)
VALUE, pack_value = _record(
    {"slot": "q", "digest": "q", "shape": "q", "text": "q", "is_prose": "?", "is_respelled": "?"},
    {"source": "q", "is_new_id": "?"},
)
FACT = np.dtype([(name, "q") for name in ("type", "step", "item", "subject", "key", "condition")])
"""The `subject` is a kind or an argument. The `condition` is the key of the fact without which this could not hold."""


class _Text(NamedTuple):
    """Where a step's texts lie, from its own. Only a run's first step has the first two, and a turn's the next two."""

    CONTEXT: int = -4
    TASK: int = -3
    REQUEST: int = -2
    LEAD_IN: int = -1
    """The end of the message that drew the request."""
    REASONING: int = 1
    REPLY: int = 2


class _Source(NamedTuple):
    """Where an argument's value came from."""

    REQUEST: int = 0
    RESULT: int = 1
    INSTRUCTIONS: int = 2
    SEVERAL: int = 3
    NOWHERE: int = 4


# Kernels can read the fields of a tuple, but not those of a class.
Text, Source = _Text(), _Source()


class HashedWords(NamedTuple):
    hashes: Ints
    has_digit: Flags
    bounds: Ints
    """Of each text."""


class Trace(NamedTuple):
    """Whole runs end to end, or one step of a run that is still going."""

    steps: Records
    calls: Records
    values: Records
    words: HashedWords
    facts: Records
    search_terms: Ints
    """The distinct words and pairs of words of each request."""
