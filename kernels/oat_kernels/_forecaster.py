"""What the forecast knows, what it carries from step to step, and what it gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oat_kernels._cde import Field, ObservationHead
from oat_kernels._compile import Doubles, Flags, Floats, Ints
from oat_kernels._facts import Fact
from oat_kernels._neighbours import NOBODY, Neighbours, Turns
from oat_kernels._trace import Records, Trace


class _Term(NamedTuple):
    """The columns of a step's terms. Those up to WRITE_SIZE are known before its calls run, and those up to CRASHED
    with their results. The rest need the whole run."""

    KIND: int = 0
    STARTLING: int = 1
    ARGUMENT: int = 2
    MESSAGE: int = 3
    FIRST_STEP: int = 4
    SPEAKS: int = 5
    NEW_CLAIMS: int = 6
    WRITES: int = 7
    LATER_WRITE: int = 8
    CLOSES: int = 9
    WRITE_SIZE: int = 10
    WRITE: int = 11
    RESULT: int = 12
    RESULT_FORM: int = 13
    OBSERVATION: int = 14
    REFUSED: int = 15
    CRASHED: int = 16
    NO_CALL: int = 17
    LACKS_CALL: int = 18
    LACKS_ARGUMENT: int = 19
    LACKS_VALUE: int = 20
    STOP: int = 21
    ENDING: int = 22
    NEW_TASK: int = 23
    NEW_WORDS: int = 24
    CONCLUDES: int = 25


Term = _Term()


def terms_by_fact(terms: dict[int, int]) -> Ints:
    """A table from a type of fact to its term, or to -1."""
    return np.array([terms.get(type_, -1) for type_ in Fact])


class CDE(NamedTuple):
    classes: Ints
    """A hash table from a kind or a family to its class."""
    start: Floats  # (M, D + 1, H): the first state, from the task's vector and a constant
    field: Field
    choice: Floats
    choice_bias: Floats
    observation: ObservationHead


class KnownFacts(NamedTuple):
    """The facts of the successes' turns. Their places are the first columns of `Turns.outcomes`."""

    places: Ints
    """A hash table by key."""
    types: Ints
    conditions: Ints
    """The place of each one's condition."""
    subjects: Ints
    """A hash table, by type and subject, of places in `one_offs`."""
    one_offs: Doubles
    """The chance that the next such fact is one that no success had: high for an id, and low for a status."""


class Forecaster(NamedTuple):
    cde: CDE
    turns: Turns
    facts: KnownFacts
    prior_weight: float
    """For a choice, what all the successes do counts as a neighbour of this weight."""
    cde_share: float
    usual_ending: int
    other_ending: float
    """The surprise at any other."""


class Embedding(NamedTuple):
    tasks: Floats
    actions: Floats
    observations: Floats


class Hidden(NamedTuple):
    """The successes that runs may not see."""

    owners: Ints
    """One for each of the successes' turns."""
    excluded: Ints
    """One owner for each run, or NOBODY."""


class CDEState(NamedTuple):
    states: Floats  # (2, M, H): before a step, at its position modulo 2
    latest: Floats  # (2, C)
    increment: Floats
    squashed: Floats
    chances: Floats  # (2, K)
    scratch: Floats


_AT_HAND = np.dtype([(name, "q") for name in ("request", "excluded", "turn_start")])


class State(NamedTuple):
    """What the forecast carries through a run."""

    cde: CDEState
    near: Neighbours
    held: Ints
    """(2, known facts): the latest step that had each, and the latest that was asked whether its turn lacks it."""
    at_hand: Records
    """One record: what the neighbours were searched for, and the first step of their turn."""

    @classmethod
    def fresh(cls, model: Forecaster) -> State:
        members, channels, hidden = model.cde.field.by_channel.shape
        classes = model.cde.choice.shape[2]
        shapes = (
            (2, members, hidden),
            (2, channels),
            channels,
            members * hidden,
            (2, classes),
            (3, max(hidden, channels)),
        )
        return cls(
            CDEState(*(np.zeros(shape, np.float32) for shape in shapes)),
            Neighbours.none(model.turns),
            np.full((2, len(model.facts.types)), -1),
            np.array([(0, NOBODY, 0)], _AT_HAND),
        )

    def copy(self) -> State:
        cde, near = CDEState(*(own.copy() for own in self.cde)), Neighbours._make(own.copy() for own in self.near)
        return State(cde, near, self.held.copy(), self.at_hand.copy())


MOST_LACKED = 24
"""The most expectations that one turn is said to miss."""
EXPECTATION = np.dtype(
    [("step", "q"), ("type", "q"), ("item", "q"), ("having", "q"), ("compared", "q"), ("chance", "d"), ("is_idle", "?")]
)
"""A fact that is unexpected, with its `item` in the trace; or one that is lacking, with its place among the known facts
and its `chance`. Of the close neighbours, some meet its condition and are `compared`, and some are `having` it."""


class Forecast(NamedTuple):
    terms: Doubles
    """(steps, terms)"""
    votes: Doubles
    """(steps, 2, 4): on a step's kind, and on the run's end after it. The four are the weight of the neighbours that
    chose the same, that of all at the same point, the choice's chance there in all successes, and that by the CDE."""
    expectations: Records
    filled: Ints
    """One number: how many expectations there are."""

    @classmethod
    def blank(cls, trace: Trace, turns: int, terms: int) -> Forecast:
        steps, room = len(trace.steps), len(trace.calls) + 2 * len(trace.values) + MOST_LACKED * turns
        return cls(
            np.zeros((steps, terms)), np.zeros((steps, 2, 4)), np.empty(room, EXPECTATION), np.zeros(1, np.int64)
        )

    def choices(self, steps: Flags | slice = slice(None)) -> Doubles:
        """(choices, 4): the votes on those that some steps made."""
        votes = self.votes[steps]
        return votes[votes[..., 2] > 0]
