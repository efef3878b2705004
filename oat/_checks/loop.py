"""A loop: the same call with the same result, or the same message, three times with nothing new in between."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._data.diagnosis import Quote
from oat._features.steps import Action, StepView

_LOOP, _LONG_LOOP, _ENDLESS = 3, 5, 10


class _Repeats(msgspec.Struct, gc=False):
    times: int
    second: int
    last: int
    """These two are steps."""
    action: Action | None
    text: str


def _find(step: StepView, history: History) -> Iterator[Finding]:
    # Most steps have one call or message, and it has never been repeated.
    if len(step.actions) > 1 or (step.actions[0].key if step.actions else step.text) in history.notes["repeated"]:
        for repeats in _counted(step, history).values():
            if repeats.times >= _LOOP:
                yield _finding(repeats, step.index)


def _counted(step: StepView, history: History) -> dict[object, _Repeats]:
    """The step's calls or its message. Each key says how far the run has got, so progress starts a new count."""
    notes = history.notes
    counted: dict[object, _Repeats] = {}
    calls, changes, new_changes = notes["calls"], notes["changes"], []
    key: object
    for action in step.actions:
        if action.writes and not action.failed and action.key not in changes and action.key not in new_changes:
            new_changes.append(action.key)
        if action.call.result is not None:
            # After a new change or a new request, it is worth looking again.
            texts = [value.text for value in action.values]
            key = len(changes) + len(new_changes), history.turn_start, action.key, action.call.result, *texts
            counted[key] = _once_more(counted.get(key) or calls.get(key), step, action)
    if step.text and not step.actions:
        said = notes["said"]
        key = len(changes), len(calls), len(said) + (step.text not in said), step.step.agent, step.text
        counted[key] = _once_more(notes["messages"].get(key), step, None)
    return counted


def _once_more(earlier: _Repeats | None, step: StepView, action: Action | None) -> _Repeats:
    if earlier is None:
        return _Repeats(1, step.index, step.index, action, step.text)
    second = step.index if earlier.times == 1 else earlier.second
    return _Repeats(earlier.times + 1, second, step.index, action, step.text)


def _remember(step: StepView, history: History) -> None:
    notes = history.notes
    for key, repeats in _counted(step, history).items():
        notes["calls" if repeats.action else "messages"][key] = repeats
        if repeats.times > 1:
            notes["repeated"][repeats.action.key if repeats.action else step.text] = True
        if repeats.times >= _LOOP:
            notes["loops"][repeats.second] = repeats
    for write in step.writes:
        if not write.failed:
            notes["changes"][write.key] = True
    if step.text and not step.actions:
        notes["said"][step.text] = True


def _longest(history: History) -> Iterator[Finding]:
    """A poll that comes to an end is no loop, unless it took very long."""
    if not history.notes["loops"]:
        return
    outcomes = {action.key: action.call.result for step in history.steps for action in step.actions}
    loops = [
        repeats
        for repeats in history.notes["loops"].values()
        if not repeats.action or repeats.times >= _ENDLESS or outcomes[repeats.action.key] == repeats.action.call.result
    ]
    if loops:
        longest = max(loops, key=lambda repeats: repeats.times)
        yield _finding(longest, longest.second)


def _finding(repeats: _Repeats, step: int) -> Finding:
    how_often, action = f"{repeats.times} times by step {repeats.last}", repeats.action
    variant, size = ("endless", 2.0) if repeats.times >= _ENDLESS else ("long", 1.3)
    if repeats.times < _LONG_LOOP:
        variant, size = "", 1.0
    if action is None:
        reason = f"The run loops: it sends the same message {how_often}: {quoted(repeats.text)}"
        return Finding(step, reason, [Quote(step, "text", repeats.text[:200])], variant=f"message {variant}", size=size)
    reason = (
        f"The run loops: it repeats the same call to `{action.tool}` {how_often}, and gets the same result each time."
    )
    return Finding(step, reason, [action.quote_result()], action.tool, variant=variant, size=size)


CHECK = Check(
    "loop", "Loops without making progress", after_result=_find, remember=_remember, at_end=_longest, sure=True
)
