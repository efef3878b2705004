"""What an agent's successes do around their writes: what they look up first, in what order, and what they say."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import msgspec

from oat._features.steps import Action, StepView
from oat._features.values import Respelled

_MOSTLY = 0.6
_FEWEST = 3
_FEW_CHOICES = 3
_REPORT_LENGTH = 240
_MOST_WORDS = 40
_MOST_ORDERED = 32
_STEM = re.compile(r"(?<![^\W\d_])[^\W\d_]{3,5}")
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NAME_WEIGHT = 0.3


class Habits(msgspec.Struct, frozen=True, dict=True):
    lookups: dict[str, dict[str, str]] = {}
    """For a write and its argument, the tool with which most successes first look that value up."""
    reports: dict[str, dict[str, float]] = {}
    """For a write, the word stems of the message that follows it, weighted by how specific they are to it."""
    precedes: dict[str, list[str]] = {}
    """For a write, the other writes that come before it more often than after."""

    @classmethod
    def fit(cls, runs: Sequence[Sequence[StepView]]) -> Habits:
        return cls(_lookups(runs), _reports(runs), _precedes(runs))

    def reported(self, message: str) -> dict[str, float]:
        """For each write, how much a message reads like a report of it."""
        similarity = dict.fromkeys(self.reports, 0.0)
        for stem in sorted(self._by_stem.keys() & _stems(message)):
            for tool, weight in self._by_stem[stem]:
                similarity[tool] += weight
        return similarity

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[str, float]]]:
        stems = {stem for weights in self.reports.values() for stem in weights}
        return {stem: [(tool, own[stem]) for tool, own in self.reports.items() if stem in own] for stem in stems}


def _lookups(runs: Sequence[Sequence[StepView]]) -> dict[str, dict[str, str]]:
    uses, readers = Counter[tuple[str, str]](), defaultdict[tuple[str, str], Counter[str]](Counter)
    distinct = defaultdict[tuple[str, str], set[str]](set)
    for steps in runs:
        read_by: dict[int, str] = {}
        first: dict[tuple[str, str], str] = {}
        for action in (action for step in steps for action in step.actions if not action.failed):
            for value in action.values:
                if not action.writes:
                    read_by.setdefault(value.digest, action.tool)
                elif not (value.is_prose or action.is_command or isinstance(value.text, Respelled)):
                    distinct[action.tool, value.path].add(value.text)
                    first.setdefault((action.tool, value.path), read_by.get(value.digest, ""))
        uses.update(first.keys())
        for argument, reader in first.items():
            readers[argument].update([reader] if reader else [])
    lookups: dict[str, dict[str, str]] = {}
    for (tool, path), counts in readers.items():
        # A choice among a few words, such as a class of travel, needs no look-up.
        is_a_thing = len(distinct[tool, path]) > _FEW_CHOICES or not all(map(str.isalpha, distinct[tool, path]))
        if is_a_thing and counts.total() >= max(_FEWEST, _MOSTLY * uses[tool, path]):
            lookups.setdefault(tool, {})[path] = counts.most_common(1)[0][0]
    return lookups


def _reports(runs: Sequence[Sequence[StepView]]) -> dict[str, dict[str, float]]:
    messages, having = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for steps in runs:
        unreported: list[Action] = []
        for step in steps:
            if step.text and not step.actions:
                for tool in dict.fromkeys(write.tool for write in unreported):
                    messages[tool] += 1
                    having[tool].update(sorted(_stems(step.text)))
                unreported = []
            unreported += [write for write in step.writes if not (write.failed or write.is_command)]
    shares = {
        tool: Counter({stem: count / (messages[tool] + 1) for stem, count in counts.items()})
        + Counter(dict.fromkeys(sorted(_stems(_CAPITAL.sub(" ", tool))), _NAME_WEIGHT))
        for tool, counts in having.items()
    }
    totals = Counter[str]()
    for own in shares.values():
        totals.update(own)
    return {
        tool: {stem: round(share**2 / totals[stem], 3) for stem, share in own.most_common(_MOST_WORDS)}
        for tool, own in shares.items()
    }


def _precedes(runs: Sequence[Sequence[StepView]]) -> dict[str, list[str]]:
    orders = Counter[tuple[str, str]]()
    for steps in runs:
        writes = (write for step in steps for write in step.writes if not (write.failed or write.is_command))
        orders.update(combinations(list(dict.fromkeys(write.tool for write in writes))[:_MOST_ORDERED], 2))
    precedes: dict[str, list[str]] = {}
    for (first, second), count in orders.items():
        if count > orders[second, first]:
            precedes.setdefault(second, []).append(first)
    return precedes


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text[:_REPORT_LENGTH].lower()))
