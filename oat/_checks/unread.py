"""A write to something that was never looked up, where successes look first."""

from __future__ import annotations

from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import has_whole
from oat._features.steps import StepView, Value
from oat_kernels import Source

_RECENT_STEPS, _LONGEST, _MOST_READ = 50, 200, 10_000


def _find(step: StepView, history: History) -> Iterator[Finding]:
    for write in step.writes:
        readers = history.habits.lookups.get(write.tool, {})
        for value in write.values if readers else ():
            # A value that came from nowhere is left to `invented`.
            if value.path not in readers or value.digest in history.seen or value.source == Source.NOWHERE:
                continue
            beside = (own.digest for action in step.actions if not action.writes for own in action.values)
            if value.digest not in beside and not _was_made(value, history):
                reason = (
                    f"`{write.tool}` acts on {quoted(write.as_written(value))}, which it has not looked up. "
                    f"Most successes first call `{readers[value.path]}` on it."
                )
                yield Finding(step.index, reason, [write.quote(value)], write.tool, value.path, attempt=write)


def _was_made(value: Value, history: History) -> bool:
    """What one of the run's own writes returned needs no look-up."""
    text = value.text[:_LONGEST]
    writes = (write for step in history.steps[-_RECENT_STEPS:] for write in step.writes if not write.failed)
    return any(has_whole((write.call.result or "")[:_MOST_READ], text) for write in writes)


CHECK = Check(
    "unread",
    "Changes something without looking it up first",
    looks_at="writes",
    before_call=_find,
    sure=True,
    needs_habit=True,
    cites_successes=True,
)
