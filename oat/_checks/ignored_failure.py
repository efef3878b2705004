"""Success claimed after a failed call."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import claim_in, proposes
from oat._data.diagnosis import Quote
from oat._features.steps import Action, StepView

_LONG_WORD = re.compile(r"[^\W\d_]{5,}")


def _find(step: StepView, history: History) -> Iterator[Finding]:
    failed, cues, last_write = history.last_action, history.cues, history.last_write
    if not (history.unfixed and step.text and history.steps[-1].actions):
        return
    claim = claim_in(step.text, cues)
    if not claim and proposes(step.text, cues):
        return  # It asks again.
    # A read counts only where the message comes next, as after a test that still fails.
    failures = [last for _, last in history.unfixed.values() if last.writes or last is failed]
    for failure in failures:
        since = [*history.steps[failure.step + 1 :], step] if failure.step >= history.turn_start else []
        if not since or (last_write and last_write.step > failure.step) or not all(own.actions for own in since[:-1]):
            continue
        # A message in a language that the cues do not know may be telling of the failure.
        is_understood = claim or (failure.writes and "?" not in step.text and cues.common_word.search(step.text))
        if (
            is_understood
            and (claim or not _echoes(step.text, failure))
            and not any(cues.any_bad_news.search(own.text) for own in since)
        ):
            yield Finding(
                step.index,
                f"`{failure.tool}` failed with {quoted(failure.call.result)}, "
                f"and the next message does not say so: {quoted(step.text)}",
                [failure.quote_result(), Quote(step.index, "text", claim or step.text[:200])],
                failure.tool,
                variant="write" if failure.writes else "read",
                size=1.0 if failure.writes else 0.6,
            )


def _echoes(message: str, failure: Action) -> bool:
    """The message takes up a word that only the error has."""
    error, own = (
        set(_LONG_WORD.findall(str(text).lower()))
        for text in (failure.call.result, (failure.tool, failure.call.arguments))
    )
    return not (error - own).isdisjoint(_LONG_WORD.findall(message.lower()))


CHECK = Check("ignored_failure", "Reports success after a failed call", "messages", before_call=_find, sure=True)
