"""The agent admits a mistake, a guess or defeat: soon after a write, or in its last words."""

from __future__ import annotations

from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import sentence_with
from oat._data.diagnosis import Quote

_SOON = 3
_LONGEST_READ = 1_500


def _after_write(history: History) -> Iterator[Finding]:
    for step in history.steps if history.last_write else ():
        if step.writes and (write := next((own for own in step.writes if not (own.failed or own.is_command)), None)):
            for later in history.steps[step.index + 1 : step.index + 1 + _SOON]:
                if words := _admission(later.text, history):
                    reason = f"At step {later.index}, soon after `{write.tool}`, the agent says {quoted(words)}"
                    yield Finding(step.index, reason, [Quote(later.index, "text", words)], write.tool)
                if words or later.writes:
                    break


def _at_last(history: History) -> Iterator[Finding]:
    last = history.steps[-1]
    if not (last.actions or last.reply) and (words := _admission(last.text, history)):
        yield Finding(last.index, f"Its last message says {quoted(words)}", [Quote(last.index, "text", words)])


def _admission(message: str, history: History) -> str:
    """What the agent only quotes is no admission. In a message that is JSON, though, its own words are in quotes."""
    is_json = message.lstrip().startswith(("{", "```"))
    return sentence_with(history.cues.setback, message[:_LONGEST_READ], outside_quotes=not is_json)


AFTER_WRITE = Check("setback", "Admits a setback right after a change", at_end=_after_write)
AT_LAST = Check("gave_up", "Gives up or guesses", at_end=_at_last)
