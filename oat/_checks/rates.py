"""How often an agent's successes trip each check. This is what makes a finding count, or not."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec

from oat._checks.check import Check, Finding, Found
from oat._features.steps import StepView

SELDOM = 0.25
"""A finding counts for nothing at this rate, and for more the rarer it is."""
SELDOM_WITHIN_A_TASK = 1.0
"""The same for a departure from the task's own successes, which matters even where good runs often have one."""
_PRIOR_TASKS = 4
_FEWEST_FOR_A_HABIT = 3
_ANY_TOOL = "\0"


class Count(NamedTuple):
    tasks: float = 0.0
    """The runs of one task share a weight of 1."""
    runs: int = 0


class Record(NamedTuple):
    """One success, as scored by parts that never saw its task."""

    weight: float
    subjects: set[str]
    found: Found


class Rates(msgspec.Struct, frozen=True, dict=True):
    trips: dict[str, Count] = {}
    """By `key_of_finding`."""
    uses: dict[str, Count] = {}
    """By tool, and by tool and argument."""
    surprises: dict[str, float] = {}
    """By check and variant: the tasks that trip it on a tool for which that is rare."""

    @classmethod
    def fit(cls, records: Sequence[Record]) -> Rates:
        keyed = [{key_of_finding(check, finding): (check, finding) for check, finding in own.found} for own in records]
        weights = [record.weight for record in records]
        subjects = (
            record.subjects | {_subject(*found) for found in own.values()}
            for record, own in zip(records, keyed, strict=True)
        )
        trips, surprises = _counts(keyed, weights), defaultdict[str, float](float)
        # A run that lacks a call could have made it, and counts for the rate. A sentence counts only those that did.
        callers = Counter(subject for record in records for subject in record.subjects)
        uses = {subject: count._replace(runs=callers[subject]) for subject, count in _counts(subjects, weights).items()}
        for own, weight in zip(keyed, weights, strict=True):
            for group in {
                _group(check, finding)
                for key, (check, finding) in own.items()
                if trips[key].tasks <= max(1.001, SELDOM * uses[_subject(check, finding)].tasks)
            }:
                surprises[group] += weight
        return cls(trips, uses, dict(sorted(surprises.items())))

    def counts(self, check: Check, finding: Finding) -> tuple[Count, Count]:
        """The successes that have such a finding, and those that could have had."""
        return self.trips.get(key_of_finding(check, finding), Count()), self.uses.get(_subject(check, finding), Count())

    def strength(self, check: Check, finding: Finding, seldom: float = SELDOM) -> float:
        return finding.size * self._cached_rarity(check, finding.tool, finding.argument, finding.variant, seldom)

    @cached_property
    def _cached_rarity(self) -> Callable[[Check, str, str, str, float], float]:
        return lru_cache(maxsize=1 << 12)(self._rarity)

    def _rarity(self, check: Check, tool: str, argument: str, variant: str, seldom: float) -> float:
        """Where a tool is little used, its rate is drawn towards that of the check on all tools."""
        finding = Finding(0, "", [], tool, argument, variant)
        trips, uses = self.counts(check, finding)
        if check.needs_habit and uses.runs < _FEWEST_FOR_A_HABIT:
            return 0.0
        all_tasks = self.uses.get(_ANY_TOOL, Count()).tasks
        overall = (self.surprises.get(_group(check, finding), 0.0) + 0.5) / (all_tasks + 8)
        rate = (trips.tasks + _PRIOR_TASKS * overall) / (uses.tasks + _PRIOR_TASKS)
        return max(0.0, math.log(seldom / rate))


def subjects_of(steps: Iterable[StepView]) -> set[str]:
    """The tools and arguments that a run uses."""
    actions = [action for step in steps for action in step.actions]
    arguments = (f"{action.tool}\0{value.path}" for action in actions for value in action.values)
    return {_ANY_TOOL, *(f"{action.tool}\0" for action in actions), *arguments}


def key_of_finding(check: Check, finding: Finding) -> str:
    return f"{check.name}\0{finding.variant}\0{_subject(check, finding)}"


def _subject(check: Check, finding: Finding) -> str:
    return f"{finding.tool}\0{finding.argument}" if check.by_tool else _ANY_TOOL


def _group(check: Check, finding: Finding) -> str:
    return f"{check.name}\0{finding.variant}"


def _counts(keys_of_runs: Iterable[Iterable[str]], weights: Sequence[float]) -> dict[str, Count]:
    tasks, runs = defaultdict[str, float](float), Counter[str]()
    for keys, weight in zip(keys_of_runs, weights, strict=True):
        for key in keys:
            tasks[key] += weight
            runs[key] += 1
    return {key: Count(round(tasks[key], 4), runs[key]) for key in sorted(runs)}
