"""Stopping with the request unanswered."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import agrees
from oat._data.diagnosis import Quote

_TAIL, _LONGEST_READ = 200, 2_000
_OF_A_QUESTION = 0.5
"""A parting question may want no answer."""


def _find(history: History) -> Iterator[Finding]:
    last, cues = history.steps[-1], history.cues
    if last.reply:
        quotes = [Quote(last.index, "reply", last.reply)]
        if agrees(last, cues):
            reason = f"The run ends right after the person agrees, and nothing is done about it: {quoted(last.reply)}"
            yield Finding(last.index, reason, quotes, variant="agreed")
        elif "?" in last.reply[-_TAIL:]:
            reason = f"The run ends with the person's question unanswered: {quoted(last.reply)}"
            yield Finding(last.index, reason, quotes, variant="question", size=_OF_A_QUESTION)
    elif last.actions:
        action = last.actions[-1]
        reason = f"The run ends on a call to `{action.tool}`, with no message after it."
        yield Finding(last.index, reason, [action.quote_result()], action.tool, variant="call")
    elif not last.text.strip():
        yield Finding(last.index, "The run ends on an empty message.", variant="silence")
    elif last.text.rstrip().endswith("?") and not (history.last_write or history.ran_commands):
        question = re.split(r"[.!]\s+|\n", last.text.rstrip()[-_LONGEST_READ:])[-1][:_TAIL]
        reason = f"The run ends on a question of its own: {quoted(question)}"
        yield Finding(last.index, reason, [Quote(last.index, "text", question)], variant="asks")


CHECK = Check("unanswered", "Stops with the request unanswered", at_end=_find, sure=True)
