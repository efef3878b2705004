"""An explained diagnosis as a few lines for a terminal. Text is masked first, then cut, then made printable."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator

from rich.text import Text

from oat._cli.console import output
from oat._diagnosis import Comparison, Diagnosis, Difference, StepDiagnosis
from oat._features.kinds import kind_of_call
from oat._masking import Masker
from oat._runs import Call, Step
from oat._text import counted, one_line, printable

CAUTION = "A deviation from the successes is evidence, not proof. Check it against the trace."

_WIDEST = 120
_LABEL = 10
_TEXT, _CALL, _VALUE = 200, 300, 80
_MOST_STEPS = _MOST_CALLS = _MOST_REASONS = 3
_MOST_DIFFERENCES = 4


def show(diagnosis: Diagnosis, masker: Masker) -> None:
    width = min(output.width, _WIDEST) if output.is_terminal else _WIDEST
    for line in _Page(masker.diagnosis(diagnosis), width).lines():
        output.print(line, soft_wrap=True)
    output.print()


class _Page:
    def __init__(self, diagnosis: Diagnosis, width: int) -> None:
        self.diagnosis, self.width = diagnosis, width
        self.run, self.comparison = diagnosis.run, diagnosis.comparison
        self.success = diagnosis.comparison.success if diagnosis.comparison else None

    def lines(self) -> Iterator[Text]:
        yield self._heading()
        yield from self._field("task", one_line(self.run.task, _TEXT))
        if self.comparison and self.success:
            task = "the same task" if self.comparison.same_task else "another task; the model has none of this one"
            yield from self._field("nearest", f"{one_line(self.success.id, _VALUE)}, a success of {task}")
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
        standing = "" if verdict.flagged else ", the run's highest"
        yield Text()
        yield Text.assemble(
            (f"  Step {verdict.index}{by}", "bold"), f"  score {verdict.score:.1f}{standing}, source {verdict.source}"
        )
        yield from self._field("did", *_actions(step))
        yield from self._field("got", *_observations(step))
        reasons = [one_line(reason, 2 * _CALL) for reason in verdict.reasons[:_MOST_REASONS]]
        yield from self._field("why", *(reasons or ["No signal stands out."]), style="yellow")
        yield from self._beside_success(verdict, step)

    def _beside_success(self, verdict: StepDiagnosis, step: Step) -> Iterator[Text]:
        comparison, success = self.comparison, self.success
        if comparison is None or success is None:
            return
        row = next(row for row in comparison.rows if row.index == verdict.index)
        if row.success_index is not None:
            theirs = "; ".join(_actions(success.steps[row.success_index]))
            yield from self._field("success", f"step {row.success_index}: {theirs}", style="green")
            # Between different tasks every id differs, which says nothing.
            if comparison.same_task:
                yield from self._field("differs", *map(self._difference, row.differences[:_MOST_DIFFERENCES]))
        elif (instead := _in_place_of(comparison, verdict.index)) is not None:
            theirs = "; ".join(_actions(success.steps[instead]))
            yield from self._field("success", f"has no such step. Its next, step {instead}: {theirs}", style="green")
        else:
            yield from self._field("success", "has no such step, and had ended by here.", style="green")
        if others := [f"{other.run} step {other.index}" for other in verdict.precedents or ()]:
            yield from self._field("compare", one_line(", ".join(others), _CALL))

    def _difference(self, difference: Difference) -> str:
        name = difference.argument or "the input"
        ours, theirs = (
            "nothing" if value is None else one_line(value, _VALUE)
            for value in (difference.value, difference.expected)
        )
        return f"{one_line(name, _VALUE)}: {ours} here, {theirs} in the success"

    def _missing(self) -> list[str]:
        """What a success of the same task called and this run did not, apart from mere reading."""
        if self.comparison is None or self.success is None or not self.comparison.same_task:
            return []
        made = [call for step in self.run.steps for call in step.calls]
        lacking = [
            f"{_call(call)} at step {row.success_index} of the success"
            for row in self.comparison.rows
            if row.status == "missing" and row.success_index is not None
            for call in self.success.steps[row.success_index].calls
            if kind_of_call(call, {}).changes != 0 and call not in made
        ]
        return _first(lacking, "call")

    def _field(self, label: str, *entries: str, style: str = "") -> Iterator[Text]:
        room = max(20, self.width - _LABEL - 4)
        for entry in entries:
            for line in textwrap.wrap(printable(entry), room, break_on_hyphens=False):
                yield Text.assemble((f"    {label:<{_LABEL}}", "dim"), (line, style))
                label = ""


def _in_place_of(comparison: Comparison, index: int) -> int | None:
    """The success's first step from the place where the run took an extra one."""
    place = next(number for number, row in enumerate(comparison.rows) if row.index == index)
    return next((row.success_index for row in comparison.rows[place:] if row.success_index is not None), None)


def _actions(step: Step) -> list[str]:
    if step.calls:
        return _first([_call(call) for call in step.calls], "call")
    if step.text or not step.reasoning:
        return [f'said "{one_line(step.text, _CALL)}"']
    return [f'thought "{one_line(step.reasoning, _CALL)}"']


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
    rest = len(entries) - _MOST_CALLS
    return entries[:_MOST_CALLS] + ([f"and {counted(rest, f'more {noun}')}"] if rest > 0 else [])
