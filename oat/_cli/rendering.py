"""An explained diagnosis as a few lines for a terminal. Text is masked first, then cut, then made printable."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator

from rich.text import Text

from oat._cli.console import output
from oat._diagnosis import Comparison, Diagnosis, Difference, StepDiagnosis
from oat._features.arguments import flatten
from oat._features.failures import reports_failure
from oat._features.kinds import kind_of_call
from oat._masking import Masker
from oat._runs import Call, Step
from oat._text import counted, one_line, printable

CAUTION = "A deviation from the successes is evidence, not proof. Check it against the trace."

_WIDEST = 120
_LABEL = 10
_TEXT, _CALL, _VALUE = 200, 300, 80
_MOST_STEPS = _MOST_REASONS = 3
_MOST_LISTED = 4
_SHORTEST_ID = 4


def show(diagnosis: Diagnosis, masker: Masker) -> None:
    width = min(output.width, _WIDEST) if output.is_terminal else _WIDEST
    for line in _Page(masker.diagnosis(diagnosis), width).lines():
        output.print(line, soft_wrap=True)
    output.print()


class _Page:
    def __init__(self, diagnosis: Diagnosis, width: int) -> None:
        self.diagnosis, self.width = diagnosis, width
        self.run, self.comparison = diagnosis.run, diagnosis.comparison
        self._quoted: set[str] = set()

    def lines(self) -> Iterator[Text]:
        yield self._heading()
        yield from self._field("task", one_line(self.run.task, _TEXT))
        if self.comparison:
            task = "of the same task" if self.comparison.same_task else "whose task may differ"
            yield from self._field("nearest", f"{one_line(self.comparison.success.id, _VALUE)}, a success {task}")
        yield from self._field("missing", *self._missing(), style="yellow")
        ranked = sorted(self.diagnosis.steps, key=lambda step: -step.score)
        chosen = [step for step in ranked if step.flagged] or ranked[:1]
        for step in chosen[:_MOST_STEPS]:
            yield from self._step(step)
        if rest := sorted(step.index for step in chosen[_MOST_STEPS:]):
            yield Text()
            yield from self._field("also", one_line(f"flagged: steps {', '.join(map(str, rest))}", _TEXT))

    def _heading(self) -> Text:
        diagnosis = self.diagnosis
        verdict = ("flagged", "bold red") if diagnosis.flagged else ("not flagged", "green")
        chance = f"p = {diagnosis.p_value:.2g}" if diagnosis.calibrated else "not calibrated"
        figures = f"score {diagnosis.score:.1f}, {chance}, {counted(len(diagnosis.steps), 'step')}"
        return Text.assemble((f"Run {printable(one_line(self.run.id, _TEXT))}", "bold"), "  ", verdict, f"  {figures}")

    def _step(self, verdict: StepDiagnosis) -> Iterator[Text]:
        step = self.run.steps[verdict.index]
        by = f" by {printable(one_line(step.agent, _VALUE))}" if step.agent else ""
        standing = "" if verdict.flagged else " (the run's highest)"
        yield Text()
        yield Text.assemble(
            (f"  Step {verdict.index}{by}", "bold"), f"  score {verdict.score:.1f}{standing}, source {verdict.source}"
        )
        heard = next((earlier.reply for earlier in self.run.steps[: verdict.index][::-1] if earlier.reply), "")
        if heard and heard not in self._quoted:
            self._quoted.add(heard)
            yield from self._field("heard", f'"{one_line(heard, _TEXT)}"')
        yield from self._field("did", *_actions(step))
        yield from self._field("got", *_observations(step))
        reasons = [one_line(reason, 2 * _CALL) for reason in verdict.reasons[:_MOST_REASONS]]
        yield from self._field("why", *(reasons or ["No signal stands out."]), style="yellow")
        if self.comparison:
            yield from self._beside_success(self.comparison, verdict.index)
        places = ", ".join(f"{other.run} step {other.index}" for other in verdict.precedents or ())
        yield from self._field("similar", one_line(places, _CALL))

    def _beside_success(self, comparison: Comparison, index: int) -> Iterator[Text]:
        place = next(number for number, row in enumerate(comparison.rows) if row.index == index)
        row, step, theirs = comparison.rows[place], self.run.steps[index], comparison.success.steps
        if row.success_index is None:
            yield from self._field("success", _without_partner(step, comparison, place), style="green")
            return
        partner = theirs[row.success_index]
        yield from self._field("success", _numbered(theirs, row.success_index), style="green")
        # Between unrelated tasks every id differs, which says nothing.
        if comparison.same_task or _ids(step.calls) & _ids(partner.calls):
            yield from self._field("differs", *_first(list(map(_difference, row.differences)), "argument"))
        later = [call for after in self.run.steps[index + 1 :] for call in after.calls]
        early = [
            f"the success first called {_call(call)}, at step {number}; this run does so only later"
            for number, call in _unpaired_writes(comparison, place)
            if any(call.name == other.name and _ids([call]) & _ids([other]) & _ids(step.calls) for other in later)
        ]
        yield from self._field("order", *early[:1], style="yellow")

    def _missing(self) -> list[str]:
        if self.comparison is None or not self.comparison.same_task:
            return []
        made = [(call.name, call.arguments) for step in self.run.steps for call in step.calls if _worked(call)]
        lacking = [
            f"{_call(call)}, which the success called at step {number}"
            for number, call in _unpaired_writes(self.comparison, len(self.comparison.rows))
            if (call.name, call.arguments) not in made
        ]
        return _first(lacking, "call")

    def _field(self, label: str, *entries: str, style: str = "") -> Iterator[Text]:
        room = max(20, self.width - _LABEL - 4)
        for entry in entries:
            for line in textwrap.wrap(printable(entry), room, break_on_hyphens=False):
                yield Text.assemble((f"    {label:<{_LABEL}}", "dim"), (line, style))
                label = ""


def _without_partner(step: Step, comparison: Comparison, place: int) -> str:
    """What the success did, where the alignment pairs none of its steps with this one."""
    theirs, tools = comparison.success.steps, {call.name for call in step.calls}
    alike = [number for number, other in enumerate(theirs) if any(call.name in tools for call in other.calls)]
    if alike:
        nearest = max(alike, key=lambda number: len(_ids(theirs[number].calls) & _ids(step.calls)))
        return f"has no such step here. Its closest is {_numbered(theirs, nearest)}"
    lacks = f"never calls {one_line(step.calls[0].name, _VALUE)}" if step.calls else "has no such step"
    following = [row.success_index for row in comparison.rows[place:] if row.success_index is not None]
    if not following:
        return f"{lacks}, and had ended by here"
    writes = (number for number in following if any(map(_may_write, theirs[number].calls)))
    return f"{lacks}. It goes on to {_numbered(theirs, next(writes, following[0]))}"


def _unpaired_writes(comparison: Comparison, before: int) -> list[tuple[int, Call]]:
    """The success's accepted writes, with their steps, that pair with nothing in the first rows of the alignment."""
    return [
        (row.success_index, call)
        for row in comparison.rows[:before]
        if row.index is None and row.success_index is not None
        for call in comparison.success.steps[row.success_index].calls
        if _may_write(call) and _worked(call)
    ]


def _may_write(call: Call) -> bool:
    return kind_of_call(call, {}).changes != 0


def _worked(call: Call) -> bool:
    return not (call.error or reports_failure(call.result or ""))


def _ids(calls: list[Call]) -> set[str]:
    """The values in the calls that look as if they name a record."""
    values = (value for call in calls for _, value in flatten(call.arguments))
    return {value for value in values if len(value) >= _SHORTEST_ID and any(map(str.isdigit, value))}


def _difference(difference: Difference) -> str:
    sides = difference.value, difference.expected
    ours, theirs = ("absent" if side is None else one_line(side, _VALUE) or "empty" for side in sides)
    return f"{one_line(difference.argument, _VALUE) or 'the input'}: {ours} here, {theirs} in the success"


def _numbered(steps: list[Step], number: int) -> str:
    return f"step {number}: {'; '.join(_actions(steps[number]))}"


def _actions(step: Step) -> list[str]:
    if step.calls:
        return _first([_call(call) for call in step.calls], "call")
    if step.text or not step.reasoning:
        return [f'said "{one_line(step.text, _TEXT)}"']
    return [f'thought "{one_line(step.reasoning, _TEXT)}"']


def _observations(step: Step) -> list[str]:
    results = ["no result" if call.result is None else one_line(call.result, _TEXT // 2) for call in step.calls]
    return _first(results, "result") + ([f'reply "{one_line(step.reply, _TEXT)}"'] if step.reply else [])


def _call(call: Call) -> str:
    if isinstance(call.arguments, str):
        listed = call.arguments
    else:
        spelled = {name: json.dumps(value, ensure_ascii=False, default=str) for name, value in call.arguments.items()}
        listed = ", ".join(f"{name}={value}" for name, value in spelled.items())
    return f"{one_line(call.name, _VALUE)}({one_line(listed, _CALL)})"


def _first(entries: list[str], noun: str) -> list[str]:
    rest = len(entries) - _MOST_LISTED
    return entries[:_MOST_LISTED] + ([f"and {counted(rest, f'more {noun}')}"] if rest > 0 else [])
