"""Steps, and how a run departs from a success, as phrases of bounded length."""

from __future__ import annotations

import json
from itertools import combinations
from math import inf

from oat._data.diagnosis import Comparison, Difference
from oat._data.runs import Call, Run, Step
from oat._features.arguments import flatten
from oat._features.failures import reports_failure
from oat._features.kinds import kind_of_call
from oat._io.text import counted, one_line

TEXT_LENGTH, CALL_LENGTH, VALUE_LENGTH = 200, 300, 80
_MOST_LISTED = 4
_MOST_ORDERED = 200
_SHORTEST_ID = 4


def without_partner(step: Step, comparison: Comparison, place: int) -> str:
    """What the success did, where the alignment pairs none of its steps with this one."""
    theirs, tools = comparison.success.steps, {call.name for call in step.calls}
    alike = [number for number, other in enumerate(theirs) if any(call.name in tools for call in other.calls)]
    if alike:
        nearest = max(alike, key=lambda number: len(_ids_in(theirs[number].calls) & _ids_in(step.calls)))
        return f"has no such step here. Its closest is {numbered(theirs, nearest)}"
    lacks = f"never calls {one_line(step.calls[0].name, VALUE_LENGTH)}" if step.calls else "has no such step"
    following = [row.success_index for row in comparison.rows[place:] if row.success_index is not None]
    if not following:
        return f"{lacks}, and had ended by here"
    writes = (number for number in following if any(map(_may_write, theirs[number].calls)))
    return f"{lacks}. It goes on to {numbered(theirs, next(writes, following[0]))}"


def out_of_order(run: Run, success: Run) -> list[str]:
    """Two writes to one record that the success made the other way round, where this run's second was refused."""
    theirs, ours = ([(number, call, _ids_in([call])) for number, call in _writes(side)] for side in (success, run))
    accepted: dict[tuple[str, str], int] = {}
    for number, call, ids in theirs:
        accepted |= {(call.name, value): number for value in ids if _worked(call)}
    found = []
    for (early, first, first_ids), (late, second, second_ids) in combinations(ours[:_MOST_ORDERED], 2):
        for value in sorted(first_ids & second_ids) if _worked(first) and not _worked(second) else ():
            if accepted.get((second.name, value), inf) < accepted.get((first.name, value), -1):
                one, other, record = (one_line(text, VALUE_LENGTH) for text in (first.name, second.name, value))
                found.append(
                    f"On {record}, the success called {other} before {one}. "
                    f"This run called {one} first (step {early}), and {other} then failed (step {late})."
                )
    return found


def missing_calls(run: Run, comparison: Comparison) -> list[str]:
    """The writes of a success of the same task that have no counterpart in the run."""
    unpaired = {row.success_index for row in comparison.rows if row.index is None and comparison.same_task}
    made = [(call.name, call.arguments) for _, call in _writes(run)]
    lacking = [
        f"{_call(call)}, which the success called at step {number}"
        for number, call in _writes(comparison.success)
        if number in unpaired and _worked(call) and (call.name, call.arguments) not in made
    ]
    return first_few(lacking, "call")


def _writes(run: Run) -> list[tuple[int, Call]]:
    return [(number, call) for number, step in enumerate(run.steps) for call in step.calls if _may_write(call)]


def _may_write(call: Call) -> bool:
    return kind_of_call(call, {}).changes != 0


def _worked(call: Call) -> bool:
    return not (call.error or reports_failure(call.result or ""))


def about_the_same(step: Step, other: Step) -> bool:
    """One shared id is not enough: two customers may order the same item."""
    ours = _ids_in(step.calls)
    return 2 * len(ours & _ids_in(other.calls)) >= len(ours) > 0


def _ids_in(calls: list[Call]) -> set[str]:
    """The values in the calls that look as if they name a record."""
    values = (value for call in calls for _, value in flatten(call.arguments))
    return {value for value in values if len(value) >= _SHORTEST_ID and any(map(str.isdigit, value))}


def difference(found: Difference) -> str:
    sides = found.value, found.expected
    ours, theirs = ("absent" if side is None else one_line(side, VALUE_LENGTH) or "empty" for side in sides)
    return f"{one_line(found.argument, VALUE_LENGTH) or 'the input'}: {ours} here, {theirs} in the success"


def numbered(steps: list[Step], number: int) -> str:
    return f"step {number}: {'; '.join(actions(steps[number]))}"


def actions(step: Step) -> list[str]:
    if step.calls:
        return first_few([_call(call) for call in step.calls], "call")
    if step.text or not step.reasoning:
        return [f'said "{one_line(step.text, TEXT_LENGTH)}"']
    return [f'thought "{one_line(step.reasoning, TEXT_LENGTH)}"']


def observations(step: Step) -> list[str]:
    results = ["no result" if call.result is None else one_line(call.result, TEXT_LENGTH // 2) for call in step.calls]
    return first_few(results, "result") + ([f'reply "{one_line(step.reply, TEXT_LENGTH)}"'] if step.reply else [])


def _call(call: Call) -> str:
    if isinstance(call.arguments, str):
        listed = call.arguments
    else:
        spelled = {name: json.dumps(value, ensure_ascii=False, default=str) for name, value in call.arguments.items()}
        listed = ", ".join(f"{name}={value}" for name, value in spelled.items())
    return f"{one_line(call.name, VALUE_LENGTH)}({one_line(listed, CALL_LENGTH)})"


def first_few(entries: list[str], noun: str) -> list[str]:
    rest = len(entries) - _MOST_LISTED
    return entries[:_MOST_LISTED] + ([f"and {counted(rest, f'more {noun}')}"] if rest > 0 else [])
