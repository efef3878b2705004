"""What each run of a task did, as sets that can be laid beside those of the other runs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from oat._apps.groups.tasks import requests_after_the_first
from oat._arrays import Flags, Ints, stir
from oat._data.runs import Run
from oat._features.batch import Batch
from oat._features.facts import Fact
from oat._features.roles import Role

LAST_RESULTS = 4
_LONGEST_ANSWER_READ = 4_000
_CLOSING_TAG = re.compile(r"</(\w+)>\W*$")
_WORD = re.compile(r"\w+")

FactRows = dict[int, int]
"""From a fact's key to the first row of the batch's facts where the run has it."""


@dataclass(frozen=True, eq=False)
class Ballot:
    """One run. Where the runs of the group had the same requests, a fact's key includes its turn."""

    batch: Batch
    number: int
    by_turn: bool
    is_command: Flags
    """For each call of the batch: it goes to a shell or an editor, where one thing can be done in many good ways."""
    writes: FactRows
    """The calls that may change something and were accepted, and their values."""
    calls: FactRows
    """The accepted calls, counted."""
    values: FactRows
    refusals: FactRows
    """The kinds of call that failed."""
    last_words: set[int]
    """Those of the last few results. Empty where the group uses no commands, as its calls then say more."""
    answer: frozenset[str]
    """The words of the final answer. Empty where the group's work lies in its calls instead."""

    @property
    def run(self) -> Run:
        return self.batch.runs[self.number]

    @cached_property
    def first_step(self) -> int:
        return int(self.batch.run_bounds[self.number])

    @cached_property
    def ending(self) -> tuple[int, bool]:
        """The kind of the last step, and whether it failed."""
        last = self.batch.last[self.number]
        return int(self.batch.kind[last]), bool(self.batch.failed[last])

    @property
    def call_numbers(self) -> range:
        return _calls_of(self.batch, self.number)

    def step_of(self, row: int) -> int:
        return int(self.batch.facts.step[row]) - self.first_step

    def turn_of(self, row: int) -> int:
        return int(self.batch.turns.number[self.batch.facts.turn[row]])

    def call_of(self, row: int) -> int:
        """The call of the batch that a fact is about."""
        item = int(self.batch.facts.item[row])
        return int(self.batch.value_call[item]) if self.is_value(row) else item

    def is_value(self, row: int) -> bool:
        return bool(self.batch.facts.type[row] == Fact.VALUE)

    def end_of_turn(self, turn: int) -> int:
        """The last step of the turn, or of the run if the runs are compared whole or this one stopped earlier."""
        first, end = self.batch.turns.of_run[self.number : self.number + 2].tolist()
        chosen = min(first + turn, end - 1) if self.by_turn else end - 1
        return int(self.batch.turns.last[chosen]) - self.first_step


def ballots_of(batch: Batch) -> list[Ballot]:
    """The batch must hold the runs of one task, and no others."""
    facts, by_turn = batch.facts, _have_one_script(batch)
    keys = stir(facts.key) + batch.turns.number[facts.turn] if by_turn else facts.key
    is_value, is_count = facts.type == Fact.VALUE, (facts.type == Fact.CALLS) | (facts.type == Fact.CALLS_AGAIN)
    is_command = np.isin(batch.call_family, batch.call_family[batch.call_kind != batch.call_family])
    is_write = (batch.call_cue != 0) & ~batch.call_failed & ~is_command
    has_only_prose = np.diff(batch.values_of_call) > 0
    has_only_prose[batch.value_call[~batch.value_is_prose]] = False

    def about(chosen_facts: Flags, chosen_items: Flags) -> Flags:
        chosen = chosen_facts.copy()
        chosen[chosen_facts] = chosen_items[facts.item[chosen_facts]]
        return chosen

    writes = about(is_value, is_write[batch.value_call]) | about(is_count, is_write & ~has_only_prose)
    refusals = about(facts.type == Fact.TRIES, batch.call_failed)
    rows = [_rows_by_run(batch, keys, chosen) for chosen in (writes, is_count, is_value, refusals)]
    has_commands = is_command.any()
    only_answers = not (batch.call_cue[~batch.call_failed] > 0).any()
    return [
        Ballot(
            batch=batch,
            number=number,
            by_turn=by_turn,
            is_command=is_command,
            writes=own_writes,
            calls=calls,
            values=values,
            refusals=own_refusals,
            last_words=result_words(batch, _calls_of(batch, number)[-LAST_RESULTS:]) if has_commands else set(),
            answer=frozenset(_WORD.findall(final_answer(batch.runs[number]).lower())) if only_answers else frozenset(),
        )
        for number, (own_writes, calls, values, own_refusals) in enumerate(zip(*rows, strict=True))
    ]


def final_answer(run: Run) -> str:
    """What the closing message sets apart in a tag at its end, or else its last paragraph."""
    last = run.steps[-1]
    if last.calls or last.reply:
        return ""
    text = last.text[-_LONGEST_ANSWER_READ:].strip()
    if closing := _CLOSING_TAG.search(text):
        return text[: closing.start()].rpartition(f"<{closing[1]}>")[2].strip()
    return text.rpartition("\n\n")[2].strip()


def _have_one_script(batch: Batch) -> bool:
    """Whether there are several requests, and every run got the same ones until it stopped."""
    scripts = [requests_after_the_first(run) for run in batch.runs]
    longest = max(scripts, key=len)
    return sum(map(bool, scripts)) > 1 and all(script == longest[: len(script)] for script in scripts)


def _rows_by_run(batch: Batch, keys: Ints, chosen: Flags) -> list[FactRows]:
    rows = np.flatnonzero(chosen)
    bounds = np.searchsorted(batch.facts.step[rows], batch.run_bounds).tolist()
    pairs = list(zip(keys[rows].tolist(), rows.tolist(), strict=True))
    return [dict(reversed(pairs[start:end])) for start, end in pairwise(bounds)]


def _calls_of(batch: Batch, run: int) -> range:
    return range(*batch.calls_of_run[run : run + 2])


def result_words(batch: Batch, calls: range) -> set[int]:
    texts = batch.texts(Role.RESULT)[calls.start : calls.stop].tolist()
    return {word for text in texts for word in batch.words.hashes[batch.words.of(text)].tolist()}
