"""Success claimed with no call made."""

from __future__ import annotations

from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._checks.speech import agrees, claim_in
from oat._data.diagnosis import Quote
from oat._features.steps import StepView

_SIMILAR = 0.5
_CLEARLY = 2.0
"""A message must read this many times more like a write that was not made than like any that was."""
_BESIDE_WRITES = 0.6


def _find(step: StepView, history: History) -> Iterator[Finding]:
    if history.ran_commands or history.unfixed or not history.habits.reports:
        return
    if history.unsure_at >= (history.turn_start if history.written else 0):
        return
    if not (claim := claim_in(step.text, history.cues)):
        return
    similarity = history.habits.reported(step.text)
    tool = max(similarity, key=similarity.__getitem__)
    was_agreed = history.asked is not None and agrees(history.asked, history.cues) and not history.wrote_in_turn
    # The message may be going over what was done. A write that no success reported could be worded in any way.
    made = max((similarity.get(own, _SIMILAR) for own in history.written), default=0.0)
    if similarity[tool] < _SIMILAR or not (was_agreed or similarity[tool] > _CLEARLY * made):
        return
    variant = "agreed" if was_agreed else "beside other writes" if history.written else ""
    # What a call changes is only inferred, so the reason says which were made.
    lack = f"`{tool}` has not been called since they agreed" if was_agreed else f"the run has not called `{tool}`"
    if history.last_action is None or history.last_action.step < history.turn_start:
        variant += ", no call"
        lack = "no call has been made since they agreed" if was_agreed else lack
    reason = f"It tells the person {quoted(claim)}, but {lack}. In successes, such words follow `{tool}`."
    size = _BESIDE_WRITES if history.written and not was_agreed else 1.0
    yield Finding(step.index, reason, [Quote(step.index, "text", claim)], tool, variant=variant, size=size)


CHECK = Check(
    "empty_claim",
    "Reports a change that it never made",
    looks_at="messages",
    before_call=_find,
    sure=True,
    cites_successes=True,
    by_tool=False,
)
