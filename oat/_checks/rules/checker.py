"""Following a run against the rules, one step at a time. The live monitor and the batch both do it here.

It reads the run as it was given, since a model's masks would hide the very values that a rule is about. Whether a
step breaks a rule does not depend on its results, so the verdict before a call is the final one.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from oat._checks.check import quoted
from oat._checks.rules.rule import After, Rule, covers, listed
from oat._checks.speech import consents, has_whole, refuses
from oat._data.diagnosis import Evidence, Quote
from oat._data.runs import Call, Run, Step
from oat._features.arguments import flatten
from oat._features.settings import FeatureSettings
from oat._features.values import canonical
from oat._io.masking import MASK
from oat._io.text import counted, one_line

if TYPE_CHECKING:
    from oat._checks.rules.schemas import Schema

SIGNAL = "rule"
_WEIGHT = 100.0
"""Above that of any check, so that a rule is the first reason."""
_MOST_RESULTS, _MOST_READ, _LONGEST_QUOTE = 50, 100_000, 200

_Violation = tuple[str, list[Quote]]


class Rulebook:
    def __init__(self, rules: Sequence[Rule], features: FeatureSettings) -> None:
        self.rules, self.features = rules, features
        self.schemas: dict[str, Schema] = {}
        if with_arguments := [rule for rule in rules if rule.arguments]:
            from oat._checks.rules import schemas

            self.schemas = {rule.name: schemas.Schema(rule.arguments) for rule in with_arguments}

    def broken_in(self, run: Run) -> dict[int, list[Evidence]]:
        """By step, for those that break any."""
        checker, found = RuleChecker(self), {}
        for index, step in enumerate(run.steps):
            if broken := checker.broken_by(step):
                found[index] = broken
            checker.add(step)
        return found

    def first_steps(self, run: Run) -> dict[str, int]:
        """By name, where each rule that the run breaks is first broken."""
        return {own.pattern: step for step, broken in reversed(self.broken_in(run).items()) for own in broken}


class _Memory(NamedTuple):
    """What one rule remembers of the calls that were accepted."""

    calls: int = 0
    latest: int = -1
    """The step of the last of those."""
    is_preceded: bool = False
    things: frozenset[tuple[str, str]] = frozenset()
    """For each argument in `same`, the values that the calls in `after` were about."""
    results: tuple[str, ...] = ()
    """Of those calls in `after` that lack such an argument, as does one that finds or makes the thing."""


class RuleChecker:
    def __init__(self, book: Rulebook) -> None:
        self._book, self._cues, self._index = book, book.features.cues, 0
        self._memories = [_Memory()] * len(book.rules)
        self._answered: list[tuple[int, Step]] = []
        """The last two steps with a reply."""

    def copy(self) -> RuleChecker:
        return copy.copy(self) if self._memories else self

    def broken_by(self, step: Step) -> list[Evidence]:
        """Were the step next. A rule is named once, however many of the calls break it."""
        if not self._memories:
            return []
        found, calls = dict[str, Evidence](), list(self._named(step))
        for rule, memory in zip(self._book.rules, self._memories, strict=True):
            covered = [(place, call) for place, call, tool in calls if covers(rule.call, call.name, tool)]
            for before, (place, call) in enumerate(covered):
                for fault, quotes in self._violations(rule, memory._replace(calls=memory.calls + before), call, place):
                    reason = f"Breaks the rule “{rule.name}”: `{call.name}` {fault}"
                    found.setdefault(rule.name, Evidence(SIGNAL, rule.name, reason, _WEIGHT, True, call.name, quotes))
        return list(found.values())

    def add(self, step: Step) -> None:
        if not self._memories:
            return
        self._memories = self._memories.copy()  # A copy of the checker may share the list.
        for _, call, tool in self._named(step):
            if call.error or self._cues.reports_failure(call.result or ""):
                continue
            for number, (rule, memory) in enumerate(zip(self._book.rules, self._memories, strict=True)):
                if covers(rule.call, call.name, tool):
                    memory = memory._replace(calls=memory.calls + 1, latest=self._index)
                if rule.after and covers(rule.after.call, call.name, tool):
                    memory = _preceded(memory, rule.after, call)
                self._memories[number] = memory
        if step.reply:
            self._answered = [*self._answered[-1:], (self._index, step)]
        self._index += 1

    def _named(self, step: Step) -> Iterator[tuple[int, Call, str]]:
        """Each call with its place, and the name that the successes know its tool by."""
        known = self._book.features.normalised([Call(call.name) for call in step.calls])
        return ((place, step.calls[place], call.name) for place, call in enumerate(known))

    def _violations(self, rule: Rule, memory: _Memory, call: Call, place: int) -> Iterator[_Violation]:
        if rule.at_most == 0:
            yield "must not be called.", []
        elif rule.at_most is not None and memory.calls >= rule.at_most:
            yield f"is call {memory.calls + 1:,} where at most {counted(rule.at_most, 'call')} may be made.", []
        if rule.arguments:
            yield from self._bad_arguments(self._book.schemas[rule.name], call, place)
        if rule.after:
            yield from self._too_early(rule.after, memory, call, place)
        if rule.confirmed:
            yield from self._unconfirmed(memory, call)

    def _bad_arguments(self, schema: Schema, call: Call, place: int) -> Iterator[_Violation]:
        arguments = call.arguments if isinstance(call.arguments, dict) else dict(flatten(call.arguments))
        if error := schema.first_error(arguments):
            path = ".".join(part for part in error.absolute_path if isinstance(part, str)) or "arguments"
            limit = f"{error.validator} = {_shown(error.validator_value)}"
            if not error.validator:  # The schema is just `false`.
                yield "has an argument that is forbidden.", []
            elif isinstance(error.instance, list | dict) or error.instance is None:
                size = f" with {counted(len(error.instance), 'item')}" if isinstance(error.instance, list) else ""
                yield f"has `{path}`{size}, against `{limit}`.", []
            else:
                [(_, text)] = flatten({path: error.instance})
                yield f"has `{path}` {quoted(text)}, against `{limit}`.", [self._quote(text, place)]

    def _too_early(self, after: After, memory: _Memory, call: Call, place: int) -> Iterator[_Violation]:
        earlier = " or ".join(f"`{tool}`" for tool in listed(after.call))
        for path, text in flatten(call.arguments):
            if path in listed(after.same) and not _is_known(path, text, memory):
                yield f"acts on {quoted(text)} before {earlier} has worked on it.", [self._quote(text, place)]
        if not memory.is_preceded:
            yield f"is called before {earlier} has worked.", []

    def _unconfirmed(self, memory: _Memory, call: Call) -> Iterator[_Violation]:
        if not self._answered:
            yield "is called before the person has been asked.", []
            return
        (first_index, first), (index, last) = self._answered[0], self._answered[-1]
        # Between a yes and the call, the agent may ask for a detail. But a yes is used up in its turn.
        still_holds = memory.latest <= first_index and not refuses(last.reply, call.name, self._cues)
        if not (consents(last, call.name, self._cues) or (still_holds and consents(first, call.name, self._cues))):
            fault = f"is called without the person's yes. Their last words were {quoted(last.reply)}"
            yield fault, [Quote(index, "reply", last.reply)]

    def _quote(self, text: str, place: int) -> Quote:
        return Quote(self._index, "arguments", text[:_LONGEST_QUOTE], place)


def _preceded(memory: _Memory, after: After, call: Call) -> _Memory:
    values, things, results = flatten(call.arguments), memory.things, memory.results
    for name in listed(after.same):
        own = [text for path, text in values if path == name]
        things |= {_thing(name, text) for text in own or (text for _, text in values)}
        if not own and call.result:
            results = (*results[-_MOST_RESULTS:], call.result[:_MOST_READ].lower())
    return memory._replace(is_preceded=True, things=things, results=results)


def _thing(path: str, text: str) -> tuple[str, str]:
    return path, canonical(text, path.rpartition(".")[2]).strip().lower()


def _is_known(path: str, text: str, memory: _Memory) -> bool:
    """A value that came masked may be any."""
    if MASK in text or _thing(path, text) in memory.things:
        return True
    is_in_a_result = any(has_whole(result, text[:_LONGEST_QUOTE].strip().lower()) for result in memory.results)
    return is_in_a_result or any(name == path and MASK in own for name, own in memory.things)


def _shown(value: Any) -> str:
    return one_line(msgspec.json.encode(value).decode(), 120)
