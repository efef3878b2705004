"""Whether the tools and arguments that rules name exist. A misspelt one would make its rule allow everything."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from oat._checks.rules.reading import RuleFile, nearest
from oat._checks.rules.rule import Rule, covers, listed
from oat._data.runs import Run, Skipped
from oat._errors import OatError, OatWarning
from oat._features.arguments import flatten
from oat._features.kinds import definition_of
from oat._features.normalising import properties_of

_MISSPELT = 0.8
"""A name that is this similar to a known one is taken for a misspelling of it."""
NOT_FOR_EPISODES = "rules are about an agent's tool calls, and numeric episodes have none. Leave the rules out."


class _Unknown(NamedTuple):
    name: str
    what: str
    known: Iterable[str]
    may_be_unseen: bool
    """The rule is against its use, so good runs need not show it."""


class Vocabulary:
    """The tools that some runs call or define, and their arguments."""

    def __init__(self, file: RuleFile) -> None:
        self._file, self._arguments = file, dict[str, set[str]]()
        self._is_enough = not file.rules

    def noting(self, items: Iterable[Run | Skipped], more: Iterable[Run] = ()) -> Iterator[Run | Skipped]:
        """Pass the items on, and check the rules at their end."""
        for item in items:
            if isinstance(item, Run) and not self._is_enough:
                self._add(item)
            yield item
        self.check(more)

    def check(self, runs: Iterable[Run]) -> None:
        """It reads only as many of the runs as it takes to find every name."""
        for run in runs:
            if self._is_enough:
                return
            self._add(run)
        for number, rule in enumerate(self._file.rules):
            for name, what, known, may_be_unseen in self._unknown(rule):
                message = f"no known run has the {what} {name!r}."
                if may_be_unseen and ("*" in name or not nearest(name, known, _MISSPELT)):
                    doubt = f"{self._file.place(number, name)}: {message} The rule applies if one does."
                    warnings.warn(doubt, OatWarning, stacklevel=2)
                    continue
                meant = nearest(name, known)
                remedy = f"Did you mean {meant!r}?" if meant else "Take it out."
                remedy += " If not, end it with *." * (may_be_unseen and what == "tool")
                raise self._file.error(number, name, f"{message} {remedy}")

    def _add(self, run: Run) -> None:
        if run.series is not None:
            raise OatError(NOT_FOR_EPISODES)
        has_grown = False
        for tool, names in _uses(run):
            if tool not in self._arguments or not names <= self._arguments[tool]:
                self._arguments.setdefault(tool, set()).update(names)
                has_grown = True
        if has_grown:
            self._is_enough = not any(any(self._unknown(rule)) for rule in self._file.rules)

    def _unknown(self, rule: Rule) -> Iterator[_Unknown]:
        earlier = listed(rule.after.call) if rule.after else []
        for pattern in *listed(rule.call), *earlier:
            if not covers(pattern, *self._arguments):
                yield _Unknown(pattern, "tool", self._arguments, rule.at_most == 0 and pattern not in earlier)
        known = {name for tool, names in self._arguments.items() if covers(rule.call, tool) for name in names}
        for name in listed(rule.after.same if rule.after else None):
            if name not in known:
                yield _Unknown(name, "argument", known, False)
        outermost = {name.partition(".")[0] for name in known}
        for name in rule.arguments:
            if name not in outermost:
                yield _Unknown(name, "argument", outermost, "." not in name)


def _uses(run: Run) -> Iterator[tuple[str, set[str]]]:
    for definition in map(definition_of, run.tools):
        yield str(definition.get("name")), set(properties_of(definition))
    for call in (call for step in run.steps for call in step.calls):
        names = call.arguments if isinstance(call.arguments, dict) else ()
        yield call.name, {*names, *(path for path, _ in flatten(call.arguments))}
