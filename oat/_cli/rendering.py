"""An explained diagnosis as a few lines for a terminal. Text is masked first, then cut, then made printable."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from rich.text import Text

from oat._cli.console import output
from oat._data.diagnosis import Comparison, Diagnosis, StepDiagnosis
from oat._data.masking import Masker
from oat._data.runs import Run
from oat._explain import departures, phrases
from oat._explain.phrases import CALL_LENGTH, TEXT_LENGTH, VALUE_LENGTH
from oat._explain.rows import excursions, with_rows_as_text
from oat._io.text import counted, one_line, printable

CAUTION = "A deviation from the successes is evidence, not proof. Check it against the trace."

_WIDEST = 120
_LABEL = 10
_MOST_STEPS = _MOST_REASONS = 3


def show(diagnosis: Diagnosis, masker: Masker, whole_step: int | None = None) -> None:
    width = min(output.width, _WIDEST) if output.is_terminal else _WIDEST
    masked = masker.diagnosis(diagnosis)
    lines = list(_Page(masked, width).lines())
    if whole_step is not None:
        lines += _uncut(with_rows_as_text(masked).run, whole_step)
    for line in lines:
        output.print(line, soft_wrap=True)
    output.print()


def _uncut(run: Run, index: int) -> Iterator[Text]:
    """A step with all its text, after the task if it is the first. Lines are indented, so none can pose as oat's."""
    step = run.steps[index]
    parts = [("task", run.task if index == 0 else ""), ("thinks", step.reasoning), ("says", step.text)]
    for call in step.calls:
        arguments = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
        spelled = (f"{name}: {phrases.value_text(value)}" for name, value in arguments.items())
        parts += [("calls", "\n".join([call.name, *spelled])), ("gets", call.result or "")]
    yield Text()
    yield Text(f"  Step {index}, uncut", "bold")
    for label, text in [*parts, ("reply", step.reply)]:
        if text:
            indented = printable(text.replace("\r\n", "\n")).replace("\n", "\n" + " " * (_LABEL + 4))
            yield Text.assemble((f"    {label:<{_LABEL}}", "dim"), indented)


class _Page:
    def __init__(self, diagnosis: Diagnosis, width: int) -> None:
        self.diagnosis, self.width = diagnosis, width
        self.run = diagnosis.run
        self.comparison = departures.example_to_follow(diagnosis)
        self._quoted: set[str] = set()

    def lines(self) -> Iterator[Text]:
        yield self._heading()
        yield from self._field("caveat", self.diagnosis.caveat or "", style="yellow")
        yield from self._field("task", one_line(self.run.task, TEXT_LENGTH))
        if comparison := self.comparison:
            task = "of the same task" if comparison.same_task else "whose task may differ"
            yield from self._field("nearest", f"{one_line(comparison.success.id, VALUE_LENGTH)}, a success {task}")
            if writes := next(departures.reversed_writes(self.run, comparison), None):
                yield from self._field("order", phrases.wrong_order(writes), style="yellow")
            missing = phrases.missing(departures.missing_calls(self.diagnosis))
            yield from self._field("missing", *missing, style="yellow")
        ranked = sorted(self.diagnosis.steps, key=lambda step: -step.score)
        chosen = [step for step in ranked if step.flagged] or ranked[:1]
        for step in chosen[:_MOST_STEPS]:
            yield from self._step(step)
        if rest := sorted(step.index for step in chosen[_MOST_STEPS:]):
            yield Text()
            yield from self._field("also", one_line(f"flagged: steps {', '.join(map(str, rest))}", TEXT_LENGTH))

    def _heading(self) -> Text:
        diagnosis = self.diagnosis
        verdict = ("flagged", "bold red") if diagnosis.flagged else ("not flagged", "green")
        chance = f"p = {diagnosis.p_value:.2g}" if diagnosis.calibrated else "not calibrated"
        figures = f"score {diagnosis.score:.1f}, {chance}, {counted(len(diagnosis.steps), 'step')}"
        return Text.assemble(
            (f"Run {printable(one_line(self.run.id, TEXT_LENGTH))}", "bold"), "  ", verdict, f"  {figures}"
        )

    def _step(self, verdict: StepDiagnosis) -> Iterator[Text]:
        step = self.run.steps[verdict.index]
        by = f" by {printable(one_line(step.agent, VALUE_LENGTH))}" if step.agent else ""
        standing = "" if verdict.flagged else " (the run's highest)"
        yield Text()
        yield Text.assemble(
            (f"  Step {verdict.index}{by}", "bold"), f"  score {verdict.score:.1f}{standing}, source {verdict.source}"
        )
        heard = next((earlier.reply for earlier in self.run.steps[: verdict.index][::-1] if earlier.reply), "")
        if heard and heard not in self._quoted:
            self._quoted.add(heard)
            yield from self._field("heard", f'"{one_line(heard, TEXT_LENGTH)}"')
        if deviation := self.diagnosis.deviation:
            yield from self._field("channels", *excursions(deviation))
        else:
            yield from self._field("did", *phrases.actions(step))
            yield from self._field("got", *phrases.observations(step))
        reasons = [one_line(reason, 2 * CALL_LENGTH) for reason in verdict.reasons[:_MOST_REASONS]]
        caution = ["No specific evidence was found against this step."] if verdict.specific is False else []
        yield from self._field("why", *caution, *reasons, style="yellow")
        if self.comparison:
            yield from self._beside_success(self.comparison, verdict.index)
        if self.comparison or deviation:
            places = ", ".join(f"{other.run} step {other.index}" for other in verdict.precedents or ())
            yield from self._field("similar", one_line(places, CALL_LENGTH))

    def _beside_success(self, comparison: Comparison, index: int) -> Iterator[Text]:
        found = departures.counterpart(self.run, comparison, index)
        theirs = phrases.what_the_success_did(self.run.steps[index], comparison.success, found)
        yield from self._field("success", theirs, style="green")
        yield from self._field("differs", *phrases.differences(found.differences))

    def _field(self, label: str, *entries: str, style: str = "") -> Iterator[Text]:
        room = max(20, self.width - _LABEL - 4)
        for entry in entries:
            for line in textwrap.wrap(printable(entry), room, break_on_hyphens=False):
                yield Text.assemble((f"    {label:<{_LABEL}}", "dim"), (line, style))
                label = ""
