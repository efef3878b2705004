"""What a signal is, and what it may look at."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from oat._arrays import Flags, Ints, Reals, max_by
from oat._dynamics.ensemble import Forecast
from oat._dynamics.paths import OTHER, Classes
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._features.kinds import NO_CUE
from oat._precedents.library import Library
from oat._precedents.matching import Matches
from oat._precedents.summary import RunSummary, summarise

Terms = dict[str, NDArray[Any]]
LIKELY = 0.5
"""A call counts as a write where the chance that it is one exceeds this."""
_MOST_WITHOUT_CUE = 0.7


class Time(IntEnum):
    """When evidence arrives. The first two make the live score."""

    BEFORE_CALL = 0
    AFTER_RESULT = 1
    AT_END = 2


class Weight(NamedTuple):
    step: float
    """For where a run went wrong."""
    run: float
    """For whether it did."""


class Term(NamedTuple):
    name: str
    time: Time
    prior: Weight
    """Its weight until it has been tuned. Tuning keeps the sign, and the size where the labels say nothing."""


class Samples(NamedTuple):
    """Values to average over the successes, by key. `runs` says which run each comes from."""

    keys: Ints
    values: NDArray[Any]
    runs: Ints

    def where(self, chosen: Flags) -> Samples:
        return Samples(self.keys[chosen], self.values[chosen], self.runs[chosen])


class Finding(NamedTuple):
    pattern: str
    """Free of this run's values, so that equal faults read the same."""
    reason: str
    vague: bool = False
    """It says that the step is odd or that it matters, but not what is wrong, so other findings go first."""


@dataclass
class SignalInput:
    """A batch, with all that is known about it before the signals look."""

    batch: Batch
    classes: Classes
    forecast: Forecast
    library: Library
    matches: Matches
    usual: Mapping[str, Averages]
    """What the signals learned from successes, by the names of their samples."""

    def __post_init__(self) -> None:
        # A model may be older than a signal's newest average, which then falls back on its prior.
        self.usual = ChainMap(cast(dict[str, Averages], self.usual), defaultdict(Averages.empty))

    def closes_of(self, kinds: Ints) -> Reals:
        """From 0 to 1, how surely a kind of call is the way to end a run."""
        return np.clip(2 * self.usual["closes"].mean(kinds, 0.0, 1) - 0.5, 0, 1)

    @cached_property
    def call_changes(self) -> Reals:
        return chance_of_change(self.usual, self.batch.call_kind, self.batch.call_cue)

    @cached_property
    def call_closes(self) -> Reals:
        return self.closes_of(self.batch.call_kind)

    @cached_property
    def call_writes(self) -> Reals:
        return self.call_changes * (1 - self.call_closes)

    @cached_property
    def writes(self) -> Reals:
        """From 0 to 1, how surely each step tries to change something."""
        return self.per_step(self.call_writes)

    @cached_property
    def accepted_writes(self) -> Reals:
        return self.per_step(self.call_writes * ~self.batch.call_failed)

    @cached_property
    def summaries(self) -> dict[int, RunSummary]:
        """Of each run that has precedent."""
        return {run: summarise(self.batch, run) for run in np.flatnonzero(self.matches.found).tolist()}

    def successes(self, run: int) -> list[RunSummary]:
        return [self.library.summary(row) for row in self.matches.rows[run]]

    def per_step(self, per_call: NDArray[Any]) -> Reals:
        """The highest value among each step's calls."""
        return max_by(self.batch.call_step, per_call, len(self.batch))

    def on_last_step(self, per_run: NDArray[Any]) -> Reals:
        values = np.zeros(len(self.batch))
        values[self.batch.last] = per_run
        return values

    def strongest_call(self, step: int, per_call: NDArray[Any]) -> int:
        return max(self.batch.calls_of(step), key=lambda call: per_call[call])

    def named(self, step: int) -> str:
        """The step's kind, for a sentence."""
        return "a message" if self.batch.is_message[step] else f"`{self.batch.kinds[step].name}`"

    def class_named(self, number: int) -> str:
        if number == OTHER:
            return "a rare kind of step"
        name = self.classes.name(number)
        return "a message" if name.split()[:1] == ["message"] else f"`{name.removesuffix(' …')}`"

    def successes_named(self, step: int) -> str:
        count = len(self.matches.rows[self.batch.run[step]])
        return f"the {count} successes of this task" if count > 1 else "the one success of this task"

    def call_named(self, call: int) -> str:
        return f"`{self.batch.call_kinds[call].name}`"


class Signal(ABC):
    """One question about a step. Each of its terms is a number for each step; they are weighted and added."""

    name: ClassVar[str]
    terms: ClassVar[tuple[Term, ...]]
    needs_precedent: ClassVar[bool] = False

    def __init__(self, given: SignalInput) -> None:
        self.given, self.batch, self.usual = given, given.batch, given.usual

    def samples(self) -> Iterator[tuple[str, Samples]]:
        """What to learn from successes. Each name is in `usual` from the moment it has been yielded."""
        return iter(())

    @abstractmethod
    def live(self) -> Terms:
        """The terms that need nothing later. They look back only through `batch.past`."""

    def hindsight(self) -> Terms:
        """The terms that need the whole run."""
        return {}

    @abstractmethod
    def describe(self, term: str, step: int) -> Finding | None:
        """Put a term that is above zero in words; None where it is too slight to mention."""


def chance_of_change(usual: Mapping[str, Averages], kinds: Ints, cues: Reals) -> Reals:
    """From 0 to 1, how surely each call changes something. With no cue, a call that brings news only reads."""
    brings_news = usual.get("informs", Averages.empty()).mean(kinds, 0.5)
    return np.where(cues == NO_CUE, _MOST_WITHOUT_CUE * (1 - brings_news), cues)


def surprise(chance: Reals) -> Reals:
    return -np.log(np.clip(chance, 1e-3, 1))
