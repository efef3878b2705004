"""An explained diagnosis as a few lines for a terminal. Text is masked first, then cut, then made printable."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from rich.text import Text

from oat._checks import loop
from oat._checks.departures import CHECKS as DEPARTURES
from oat._cli.console import output
from oat._data.diagnosis import Comparison, Diagnosis, Evidence, StepDiagnosis
from oat._data.masked_diagnosis import masked_diagnosis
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
_CITE_A_SUCCESS = {check.name for check in DEPARTURES}


def show(diagnosis: Diagnosis, masker: Masker, whole_step: int | None = None) -> None:
    width = min(output.width, _WIDEST) if output.is_terminal else _WIDEST
    masked = masked_diagnosis(diagnosis, masker.plus(diagnosis.masks))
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


def _quoted(text: str) -> str:
    return f'"{one_line(text, TEXT_LENGTH)}"'


def _listed(noun: str, items: list[str]) -> str:
    return f"{noun}{'s' * (len(items) > 1)} {', '.join(items)}"


class _Page:
    def __init__(self, diagnosis: Diagnosis, width: int) -> None:
        self.diagnosis, self.width = diagnosis, width
        self.run = diagnosis.run
        self.comparison = departures.example_to_follow(diagnosis)
        self._said = {_quoted(self.run.task)}
        self._told: set[tuple[str, str | None]] = set()
        """The checks and tools of the reasons given so far."""

    def lines(self) -> Iterator[Text]:
        yield self._heading()
        yield from self._field("task", one_line(self.run.task, TEXT_LENGTH))
        yield from self._field("caveat", self.diagnosis.caveat or "", style="dim")
        ranked = sorted(self.diagnosis.steps, key=lambda step: (not step.specific, -step.score))
        shown: list[int] = []
        for step in ranked:
            if not shown or (step.flagged and len(shown) < _MOST_STEPS and self._news(step)):
                shown.append(step.index)
                yield from self._step(step)
        rest = [str(step.index) for step in self.diagnosis.steps if step.flagged and step.index not in shown]
        more = list(self._field("also", one_line(f"flagged: {_listed('step', rest)}", TEXT_LENGTH))) if rest else []
        if comparison := self.comparison:
            named = {tool for check, tool in self._told if check in _CITE_A_SUCCESS}
            missing = [own for own in departures.missing_calls(self.diagnosis) if own.status.kind not in named]
            task = "of the same task" if comparison.same_task else "with a similar request"
            more += self._field("missing", *phrases.missing(missing))
            more += self._field("nearest", f"{one_line(comparison.success.id, VALUE_LENGTH)}, a success {task}")
        yield from [Text(), *more] if more else ()

    def _news(self, step: StepDiagnosis) -> list[Evidence]:
        """The step's evidence, but for what has been said of another."""
        news: list[Evidence] = []
        for own in step.evidence or ():
            told = self._told | {(found.signal, found.tool) for found in news if found.signal != own.signal}
            # Two checks may see one fault, and whatever else is wrong with a loop's call follows from the loop.
            is_known = own.quotes and any(own.quotes == found.quotes for found in news)
            if own.specific and not is_known and told.isdisjoint({(own.signal, own.tool), (loop.CHECK.name, own.tool)}):
                news.append(own)
        return news[:_MOST_REASONS]

    def _heading(self) -> Text:
        diagnosis = self.diagnosis
        verdict = ("flagged", "bold red") if diagnosis.flagged else ("not flagged", "green")
        chance = f"p = {diagnosis.p_value:.2g}" if diagnosis.calibrated else "not calibrated"
        figures = f"score {diagnosis.score:.1f}, {chance}, {counted(len(diagnosis.steps), 'step')}"
        return Text.assemble(
            (f"Run {printable(one_line(self.run.id, TEXT_LENGTH))}", "bold"), "  ", verdict, f"  {figures}"
        )

    def _step(self, verdict: StepDiagnosis) -> Iterator[Text]:
        step, evidence = self.run.steps[verdict.index], self._news(verdict)
        self._told.update((found.signal, found.tool) for found in evidence)
        by = f" by {printable(one_line(step.agent, VALUE_LENGTH))}" if step.agent else ""
        title = f": {printable(one_line(evidence[0].pattern, TEXT_LENGTH))}" if evidence else ""
        yield Text()
        yield Text.assemble(
            (f"  Step {verdict.index}{by}{title}", "bold"),
            "" if evidence else " scores highest, but oat found no specific evidence against it.",
            (f"  (source {verdict.source})", "dim"),
        )
        reasons = [one_line(found.reason, 2 * CALL_LENGTH) for found in evidence]
        yield from self._field("why", *reasons, style="yellow")
        if deviation := self.diagnosis.deviation:
            places = ", ".join(f"{other.run} step {other.index}" for other in verdict.precedents or ())
            yield from self._field("channels", *excursions(deviation))
            yield from self._field("similar", one_line(places, CALL_LENGTH))
            return
        heard = next((earlier.reply for earlier in self.run.steps[: verdict.index][::-1] if earlier.reply), "")
        results = (own for own in phrases.observations(step) if not any(f"“{own}”" in reason for reason in reasons))
        yield from self._new("heard", *filter(None, [heard and _quoted(heard)]))
        yield from self._field("did", *phrases.actions(step))
        yield from self._new("got", *results)
        # A reason that comes from the diff has already said what the successes do.
        if self.comparison and not any(found.signal in _CITE_A_SUCCESS for found in evidence):
            yield from self._beside_success(self.comparison, verdict.index)

    def _beside_success(self, comparison: Comparison, index: int) -> Iterator[Text]:
        differences = departures.counterpart(comparison, index).differences
        yield from self._new("differs", *phrases.differences(differences), style="green")
        used = {call.name for step in comparison.success.steps for call in step.calls}
        unused = dict.fromkeys(call.name for call in self.run.steps[index].calls if call.name not in used)
        if unused and comparison.same_task:
            yield from self._new("success", f"never calls {one_line(', '.join(unused), TEXT_LENGTH)}", style="green")

    def _new(self, label: str, *entries: str, style: str = "") -> Iterator[Text]:
        yield from self._field(label, *(entry for entry in entries if entry not in self._said), style=style)
        self._said.update(entries)

    def _field(self, label: str, *entries: str, style: str = "") -> Iterator[Text]:
        room = max(20, self.width - _LABEL - 4)
        for entry in entries:
            for line in textwrap.wrap(printable(entry), room, break_on_hyphens=False):
                yield Text.assemble((f"    {label:<{_LABEL}}", "dim"), (line, style))
                label = ""
