"""The facts that can be put into words, each as something that a whole run did or never did."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from oat._data.masking import MASK, Masker
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.settings import FeatureSettings
from oat._features.shapes import is_empty
from oat._features.steps import Request
from oat._io.masking import KnownSecrets, holds_secret
from oat._io.text import one_line
from oat_kernels import Fact, Source

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RUNS_A_BATCH = 100
_LONGEST_NAME = 80
_USER_CALL = re.compile(r"^\[user calls ([^\s(]{1,200})\(", re.MULTILINE)
"""How the readers write a person's own call into the reply to a step."""


class Act(IntEnum):
    """The simplest come first. Of two traits of the same runs, the simpler is reported."""

    CALLS_ANY = 0
    CALLS = 1
    USER_CALLS = 2
    SPEAKS = 3
    GETS_ERROR = 4
    GETS_NOTHING = 5
    SUCCEEDS_IN = 6
    ENDS_ON = 7
    ANSWERS_WITHOUT_CALL = 8
    REPEATS = 9
    GIVES = 10
    PASSES = 11
    MAKES_UP = 12


_PHRASES = {
    Act.CALLS_ANY: "call a tool",
    Act.CALLS: "call {tool}",
    Act.USER_CALLS: "have the user call {tool}",
    Act.SPEAKS: "have a {tool}",
    Act.GETS_ERROR: "get an error from {tool}",
    Act.GETS_NOTHING: "get an empty result from {tool}",
    Act.SUCCEEDS_IN: "call {tool} successfully",
    Act.ENDS_ON: "end on a call to {tool}",
    Act.ANSWERS_WITHOUT_CALL: "answer a request without any call",
    Act.REPEATS: "call {tool} {value} or more times for one request (errors and repeated reads aside)",
    Act.GIVES: "give {tool} a value for {argument}",
    Act.PASSES: "call {tool} with {argument} = {value}",
    Act.MAKES_UP: "give {tool} a value for {argument} that no request, result or instruction had spelled out",
}
_NEVER_MISSED = {Act.GETS_ERROR, Act.GETS_NOTHING, Act.ANSWERS_WITHOUT_CALL, Act.MAKES_UP}


class Trait(NamedTuple):
    act: Act
    tool: str = ""
    argument: str = ""
    value: str = ""

    @property
    def can_be_missed(self) -> bool:
        """Whether its absence is worth reporting. That failures never get an error is not."""
        return self.act not in _NEVER_MISSED

    def phrase(self, masker: Masker, runs: Sequence[Run], is_lacked: bool) -> str:
        """The words that follow "18 failures". Any of the runs with the trait may show that one is a secret."""
        known = KnownSecrets(masker.secrets_of(list(runs)))

        def shown(text: str) -> str:
            return one_line(masker.quotation(text, known), _LONGEST_NAME).replace("`", "'")

        is_secret = self.act == Act.PASSES and masker.defaults and holds_secret(self.argument, self.value)
        value = self.value if self.act == Act.REPEATS else f"“{MASK if is_secret else shown(self.value)}”"
        tool, argument = f"`{shown(self.tool)}`", f"`{shown(self.argument)}`"
        negation = "do not " if self.act == Act.ENDS_ON else "never "
        return negation * is_lacked + _PHRASES[self.act].format(tool=tool, argument=argument, value=value)


@dataclass(frozen=True)
class Traits:
    names: list[Trait]
    held: csr_array
    """A row for each run and a column for each trait: 1 where the run has it."""

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Traits:
        from scipy.sparse import csr_array

        # Calls are taken as they were written, so that a reader finds in the trace just what a sentence says.
        features = replace(FeatureSettings.shipped(), tools=None)
        numbers: dict[Trait, int] = {}
        cells: set[tuple[int, int]] = set()
        general: set[str] = set()
        for start in range(0, len(runs), _RUNS_A_BATCH):
            batch = Batch(runs[start : start + _RUNS_A_BATCH], {}, features)
            general.update(action.call.name for action in batch.calls if action.tool != action.call.name)
            for found in _of_calls(batch), _of_runs(batch):
                cells.update((start + run, numbers.setdefault(trait, len(numbers))) for run, trait in found)
        rows, columns = np.array(list(cells), np.int64).reshape(-1, 2).T
        held = csr_array((np.ones(len(rows)), (rows, columns)), (len(runs), len(numbers)))
        # Where calls go by their command, as `bash ls` does, those left as `bash` are not all the calls of `bash`.
        kept = {trait: number for trait, number in numbers.items() if trait.tool not in general}
        return cls(list(kept), held[:, np.array(list(kept.values()), np.int64)])


def _of_calls(batch: Batch) -> Iterator[tuple[int, Trait]]:
    for run, step in zip(batch.run.tolist(), batch.steps, strict=True):
        for action in step.actions:
            yield run, Trait(Act.CALLS_ANY)
            yield run, Trait(Act.CALLS, action.tool)
            yield run, Trait(Act.GETS_ERROR if action.failed else Act.SUCCEEDS_IN, action.tool)
            if not action.failed and action.call.result is not None and is_empty(action.call.result):
                yield run, Trait(Act.GETS_NOTHING, action.tool)
            for value in action.values:
                yield run, Trait(Act.GIVES, action.tool, value.path)
                if not value.is_prose:
                    yield run, Trait(Act.PASSES, action.tool, value.path, value.text)
                    if value.source == Source.NOWHERE:
                        yield run, Trait(Act.MAKES_UP, action.tool, value.path)
    times: dict[tuple[Request, str], int] = {}
    for number, call in batch.facts[batch.facts["type"] == Fact.CALLS_AGAIN][["step", "item"]].tolist():
        request, tool = batch.steps[number].request, batch.calls[call].tool
        count = times[request, tool] = times.get((request, tool), 1) + 1
        yield int(batch.run[number]), Trait(Act.REPEATS, tool, value=str(count))


def _of_runs(batch: Batch) -> Iterator[tuple[int, Trait]]:
    for run in range(len(batch.runs)):
        steps = batch.steps_of(run)
        if {step.request for step in steps} - {step.request for step in steps if step.actions}:
            yield run, Trait(Act.ANSWERS_WITHOUT_CALL)
        for action in steps[-1].actions:
            yield run, Trait(Act.ENDS_ON, action.tool)
        for step in steps:
            if step.step.agent and not step.actions:
                yield run, Trait(Act.SPEAKS, step.kind.name)
            for tool in _USER_CALL.findall(step.reply):
                yield run, Trait(Act.USER_CALLS, tool)
