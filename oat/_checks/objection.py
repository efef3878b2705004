"""The person objects to a write."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import sentence_with
from oat._data.diagnosis import Quote

_OPENING = 300
"""An objection comes early in a reply."""


def _find(history: History) -> Iterator[Finding]:
    for step, following in pairwise(history.steps if history.last_write else ()):
        write = following.reply and next((write for write in step.writes if not write.failed), None)
        if write and (words := sentence_with(history.cues.objection, following.reply[:_OPENING])):
            reason = f"The person's next reply after `{write.tool}` reads like an objection: {quoted(words)}"
            yield Finding(step.index, reason, [Quote(following.index, "reply", words)], write.tool)


CHECK = Check("objection", "Makes a change that the person objects to", at_end=_find)
