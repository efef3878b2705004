"""A write after the person said no."""

from __future__ import annotations

from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import proposes, refuses
from oat._data.diagnosis import Quote
from oat._features.steps import StepView


def _find(step: StepView, history: History) -> Iterator[Finding]:
    asked = history.asked
    if asked and not history.wrote_in_turn and refuses(asked.reply, step.writes[0].tool, history.cues):
        tool, quotes = step.writes[0].tool, [Quote(asked.index, "reply", asked.reply)]
        reason = f"`{tool}` is called after the person said no: {quoted(asked.reply)}"
        if proposes(asked.text, history.cues):
            yield Finding(step.index, reason, quotes, tool)
        elif "?" in asked.text:  # The no may answer a question about some detail.
            yield Finding(step.index, reason, quotes, tool, variant="to a question")


CHECK = Check("refusal", "Writes after the person said no", "writes", before_call=_find, sure=True)
