"""The rules that an agent's successes keep, as a file to edit.

A rule is suggested only if, with any one task left out, the others would give the same rule and that task keeps it.
"""

from __future__ import annotations

import glob
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import msgspec

from oat._checks.rules.checker import Rulebook
from oat._checks.rules.rule import After, Rule
from oat._data.runs import Call, Run
from oat._features.arguments import flatten
from oat._features.kinds import kind_of_call
from oat._features.settings import FeatureSettings
from oat._io.masking import MASK
from oat._io.text import counted
from oat_kernels import LIKELY

FEWEST_TASKS = 8
"""Besides the one left out. A new task then breaks a rule that was kept by chance about one time in ten, or less."""
_MOST_CHOICES = 5


class Suggestion(NamedTuple):
    rule: Rule
    runs: int
    """The successes that make such a call. All of them keep the rule."""
    tasks: int


def suggestions(runs: Sequence[Run], features: FeatureSettings, declared: Mapping[str, float]) -> list[Suggestion]:
    callers, writes = defaultdict[str, dict[int, Run]](dict), set[str]()
    for number, run in enumerate(runs):
        for call in _calls(run):
            kind = kind_of_call(call, declared, features.cues)
            # What a shell does depends on its command, which a rule's `call` cannot name.
            if kind.name == call.name and call.name.isprintable() and MASK not in call.name:
                callers[call.name][number] = run
                writes.update([call.name] * (features.changes_of(kind.name, kind.changes) > LIKELY))
    # A look-up that few runs make says most about the write that it always precedes.
    reads = sorted(callers.keys() - writes, key=lambda tool: (len(callers[tool]), tool))
    given = {tool: _always_given(tool, own.values()) for tool, own in callers.items()}
    found, settled = [], set[tuple[str, str]]()
    for topic, tools, rule in _candidates(sorted(writes), reads, given, callers):
        own = list({number: run for tool in tools for number, run in callers[tool].items()}.values())
        is_new = not any((topic, tool) in settled for tool in tools)
        tasks = len(set(map(_task, own)))
        if is_new and tasks > FEWEST_TASKS and not any(map(Rulebook([rule], features).broken_in, own)):
            found.append(Suggestion(rule, len(own), tasks))
            settled.update((topic, tool) for tool in tools)
    return found


def _candidates(
    writes: list[str], reads: list[str], given: Mapping[str, set[str]], callers: Mapping[str, Mapping[int, Run]]
) -> Iterator[tuple[str, list[str], Rule]]:
    """Each with its topic and its tools. On one topic, the widest and strictest comes first."""

    def groups(tools: list[str]) -> Iterator[tuple[list[str], str | list[str]]]:
        """All of them or just one: to pick those that happen to keep a rule would make it hold by chance."""
        if len(tools) > 1:
            yield tools, list(map(glob.escape, tools))
        yield from (([tool], glob.escape(tool)) for tool in tools)

    for read, path in ((own, name) for own in reads for name in sorted(given[own])):
        for tools, call in groups([tool for tool in writes if path in given[tool]]):
            name = f"Call {read} on the {path} before {tools[0] if len(tools) == 1 else 'changing it'}"
            yield "after", tools, Rule(name, call, After(glob.escape(read), path))
    for read, tool in product(reads, writes):
        if callers[tool].keys() <= callers[read].keys():
            yield "after", [tool], Rule(f"Call {read} before {tool}", glob.escape(tool), After(glob.escape(read)))
    for tools, call in groups(writes):
        name = f"Ask before {tools[0] if len(tools) == 1 else 'any change'}"
        yield "confirmed", tools, Rule(name, call, confirmed=True)
    for tool in writes:
        yield from ((rule.name, [tool], rule) for rule in _limits(tool, given[tool], callers[tool].values()))


def _limits(tool: str, given: set[str], runs: Collection[Run]) -> Iterator[Rule]:
    pattern = glob.escape(tool)
    yield Rule(f"Call {tool} only once", pattern, at_most=1)
    for argument in sorted(path for path in given if "." not in path):
        uses = [(_task(run), _argument(call, argument)) for run in runs for call in _calls(run) if call.name == tool]
        if all(isinstance(value, str) and value.replace(" ", "_").isidentifier() for _, value in uses):
            tasks = Counter(value for _, value in set(uses))
            if 1 < len(tasks) <= _MOST_CHOICES and min(tasks.values()) > 1:
                yield Rule(f"Give {tool} a usual {argument}", pattern, arguments={argument: {"enum": sorted(tasks)}})


def _calls(run: Run) -> Iterator[Call]:
    return (call for step in run.steps for call in step.calls)


def _task(run: Run) -> str:
    return run.task_id or run.task or run.id


def _argument(call: Call, name: str) -> object:
    return call.arguments.get(name) if isinstance(call.arguments, dict) else None


def _always_given(tool: str, runs: Collection[Run]) -> set[str]:
    given = ({path for path, _ in flatten(call.arguments)} for run in runs for call in _calls(run) if call.name == tool)
    return {path for path in set.intersection(*given) if path.isprintable() and MASK not in path}


def as_toml(found: Sequence[Suggestion], noun: str) -> str:
    """`noun` is what to call one of the runs."""
    if not found:
        return f"# Nothing to suggest: a rule must hold in every {noun}, on more than {FEWEST_TASKS} tasks.\n"
    parts = [
        "# These are habits, and not all of them are policy. Delete what you do not mean, and pass this to --rules."
    ]
    for rule, runs, tasks in found:
        keys = "\n".join(f"{key} = {_toml(value)}" for key, value in msgspec.to_builtins(rule).items())
        parts.append(
            f"# Kept by all {counted(runs, noun)} that make such a call, on {tasks:,} tasks.\n[[rule]]\n{keys}"
        )
    return "\n\n".join(parts) + "\n"


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    keys = (key if key.isascii() and key.isidentifier() else _toml(key) for key in value)
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in zip(keys, value.values(), strict=True)) + " }"
