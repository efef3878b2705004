"""A call that failed, and never worked later."""

from __future__ import annotations

from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._features.steps import Action, StepView

_OF_A_READ = 0.5
_SO_FAR = 0.4
"""A call that has just failed may still work on a retry."""


def _just_failed(step: StepView, history: History) -> Iterator[Finding]:
    for action in step.actions:
        if action.failed:
            yield _finding(action, "", _SO_FAR)


def _never_fixed(history: History) -> Iterator[Finding]:
    return (_finding(first, ", and is never put right", 1.0) for first, _ in history.unfixed.values())


def _finding(action: Action, outcome: str, size: float) -> Finding:
    return Finding(
        action.step,
        lambda: (f"`{action.tool}` failed{outcome}: {quoted(action.call.result)}", [action.quote_result()]),
        tool=action.tool,
        variant="write" if action.writes else "read",
        size=size if action.writes and not action.is_command else size * _OF_A_READ,
    )


CHECK = Check(
    "failed_call",
    "A call fails and is never put right",
    "calls",
    after_result=_just_failed,
    at_end=_never_fixed,
    sure=True,
)
