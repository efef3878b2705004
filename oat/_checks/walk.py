"""Running the checks over a run, one step at a time. The live monitor and the batch both do it here."""

from __future__ import annotations

from oat._checks import (
    blocked,
    empty_claim,
    empty_result,
    failed_call,
    ignored_failure,
    invented,
    loop,
    objection,
    refusal,
    setback,
    twice,
    unanswered,
    unconfirmed,
    unread,
    wrong_figure,
)
from oat._checks.check import Findings
from oat._checks.history import History
from oat._features.steps import StepView

CHECKS = (
    refusal.CHECK,
    unconfirmed.CHECK,
    unread.CHECK,
    invented.CHECK,
    wrong_figure.CHECK,
    ignored_failure.CHECK,
    empty_claim.CHECK,
    twice.CHECK,
    loop.CHECK,
    unanswered.CHECK,
    failed_call.CHECK,
    empty_result.CHECK,
    blocked.CHECK,
    objection.CHECK,
    setback.AFTER_WRITE,
    setback.AT_LAST,
)


class _Plan:
    """What is run on one sort of step."""

    def __init__(self, *sorts: str) -> None:
        checks = [check for check in CHECKS if check.looks_at in ("all", *sorts)]
        self.before_call = [(check, check.before_call) for check in checks if check.before_call]
        self.after_result = [(check, check.after_result) for check in checks if check.after_result]
        self.remember = [check.remember for check in checks if check.remember]


_MESSAGE, _READ, _WRITE = _Plan("messages"), _Plan("calls"), _Plan("calls", "writes")


def try_step(history: History, step: StepView, findings: Findings) -> None:
    """Add to `findings` what the step would show if it came next. The history stays as it is."""
    plan = _WRITE if step.writes else _READ if step.actions else _MESSAGE
    for check, test in plan.before_call:
        for finding in test(step, history):
            findings.before_call.append((check, finding))
    for check, test in plan.after_result:
        for finding in test(step, history):
            findings.after_result.append((check, finding))


def add_step(history: History, step: StepView) -> None:
    for remember in (_WRITE if step.writes else _READ if step.actions else _MESSAGE).remember:
        remember(step, history)
    history.add(step)


def walk(history: History, steps: list[StepView], ended: bool) -> Findings:
    findings = Findings([], [], [])
    for step in steps:
        try_step(history, step, findings)
        add_step(history, step)
    if ended:
        never_fixed = [first for first, _ in history.unfixed.values() if first.writes]
        for check, finding in findings.before_call + findings.after_result:
            attempt = finding.attempt
            # Nothing came of a call that failed, unless a made-up value is why the work was never done.
            stands = not (attempt and attempt.failed) or (check is invented.CHECK and attempt in never_fixed)
            if stands and not check.at_end:
                findings.final.append((check, finding))
        findings.final.extend([(check, found) for check in CHECKS if check.at_end for found in check.at_end(history)])
    return findings
