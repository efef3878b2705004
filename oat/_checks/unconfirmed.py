"""A write that the person was never asked about. It counts for the tools about which successes ask."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from oat._checks.check import Check, Finding, Wording, quoted
from oat._checks.history import History
from oat._checks.speech import has_assent, proposes
from oat._data.diagnosis import Quote
from oat._features.steps import StepView

_RECENT_STEPS = 8


def _find(step: StepView, history: History) -> Iterator[Finding]:
    if not (history.asked and _was_asked(history.asked, history)):
        for write in step.writes:
            reason = partial(_reason, write.tool, history.asked, history.run.task)
            yield Finding(step.index, reason, tool=write.tool, attempt=write)


def _was_asked(asked: StepView, history: History) -> bool:
    """Between a yes and the write, the agent may ask for a detail."""
    since, cues = history.last_write.step if history.last_write else 0, history.cues
    before = [own for own in history.steps[-_RECENT_STEPS:] if own.reply and since <= own.index < asked.index]
    return any(proposes(own.text, cues) or has_assent(own.reply, cues) for own in [asked, *before[-1:]])


def _reason(tool: str, asked: StepView | None, task: str) -> Wording:
    request = Quote(asked.index, "reply", asked.reply) if asked else Quote(None, "task", task)
    after = f" Their last words were {quoted(request.text)}" if request.text else ""
    return f"`{tool}` is called without asking the person to confirm.{after}", [request]


CHECK = Check(
    "unconfirmed", "Writes without asking for confirmation", "writes", before_call=_find, sure=True, needs_habit=True
)
