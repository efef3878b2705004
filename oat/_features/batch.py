"""Runs with all that needs no model: their steps, and what the kernel finds of each from the steps before it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from oat._arrays import Flags, Ints
from oat._data.runs import Run
from oat._features.caching import cached_property
from oat._features.kinds import read_only_hints
from oat._features.packing import Packer
from oat._features.settings import FeatureSettings
from oat._features.steps import StepView
from oat_kernels import Memory, describe


class Past(msgspec.Struct):
    """Where a run that is still going has got to."""

    step: StepView | None
    memory: Memory


class Batch(Packer):
    """Whole runs, each with a step at least; or, with a `past`, the next step of one run."""

    def __init__(
        self,
        runs: Sequence[Run],
        declared: Mapping[str, float],
        features: FeatureSettings | None = None,
        past: Past | None = None,
    ) -> None:
        super().__init__(features or FeatureSettings.shipped())
        self.runs, self.declared, self.ended = runs, declared, past is None
        self.originals = runs
        """The runs as they were given, where `runs` are masked."""
        self.summaries: dict[int, tuple[Any, Any]] = {}
        """By run, kept by `summarise_work`."""
        past = past or Past(None, Memory.empty())
        for run in runs:
            self.add(run, {**read_only_hints(run.tools), **declared} if run.tools else declared, past.step)
        self.trace = self.packed()
        self._describe(past)

    def __len__(self) -> int:
        return len(self.steps)

    def _describe(self, past: Past) -> None:
        trace, done = self.trace, 0
        while (done := describe(trace, past.memory, done, self.ended)) < len(self.steps):
            past.memory = past.memory.grown()
        if self.calls:
            for action, key in zip(self.calls, trace.calls["key"].tolist(), strict=True):
                action.key = key
            found = trace.values["source"].tolist(), trace.values["is_new_id"].tolist()
            for value, source, is_new_id in zip(self.values, *found, strict=True):
                value.source, value.is_new_id = source, is_new_id

    def steps_of(self, run: int) -> list[StepView]:
        return self.steps[self.bounds[run] : self.bounds[run + 1]]

    def words_of(self, text: int) -> Ints:
        hashes, _, bounds = self.trace.words
        return hashes[bounds[text] : bounds[text + 1]]

    def opening_words(self, run: int, text: int) -> Ints:
        """Of `Text.CONTEXT` or `Text.TASK`."""
        return self.words_of(self.trace.steps[self.bounds[run]]["text"] + text)

    @cached_property
    def run_bounds(self) -> Ints:
        return np.array(self.bounds)

    @property
    def last(self) -> Ints:
        """Each run's last step."""
        return self.run_bounds[1:] - 1

    @property
    def run(self) -> Ints:
        return self.trace.steps["run"]

    @property
    def kind(self) -> Ints:
        return self.trace.steps["kind"]

    @property
    def failed(self) -> Flags:
        return self.trace.steps["failed"]

    @property
    def turn(self) -> Ints:
        """For each step, its turn's place in the batch."""
        return np.cumsum(self.trace.steps["starts_turn"], dtype=np.int64) - 1

    @property
    def facts(self) -> np.ndarray:
        return self.trace.facts[: self.trace.steps[-1]["end_fact"]]

    @property
    def search_terms(self) -> tuple[Ints, Ints]:
        """The step and the key of each search term of the requests."""
        steps = self.trace.steps
        owners = np.arange(len(steps)).repeat(steps["end_term"] - steps["first_term"])
        return owners, self.trace.search_terms[: len(owners)]

    @cached_property
    def steps_besides_asides(self) -> list[int]:
        """For each run."""
        counts: list[int] = np.add.reduceat(~self.trace.steps["is_aside"], self.bounds[:-1], dtype=np.int64).tolist()
        return counts
