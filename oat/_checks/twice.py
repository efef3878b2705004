"""A side effect made twice."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._checks.check import Check, Finding, quoted
from oat._checks.history import History
from oat._data.masking import MASK
from oat._features.steps import Action, StepView, Value
from oat_kernels import Source

_TOKEN = re.compile(r"[0-9a-f-]{16,}")
_IN_DOUBT = 0.5
_NOWHERE = Source.NOWHERE


def _find(step: StepView, history: History) -> Iterator[Finding]:
    made, unknown, previous = history.notes["made"], history.notes["perhaps made"], history.last_write
    together: dict[object, Action] = {}
    for write in step.writes:
        effect = _effect(write)
        earlier, pending = together.get(effect) or made.get(effect), unknown.get(effect)
        if pending and pending.step > history.read_at:
            if not _may_be_harmless(write, pending):
                reason = (
                    f"`{write.tool}` is sent again without checking whether the try at step {pending.step} went "
                    f"through. That one got {quoted(pending.call.result)}"
                )
                yield Finding(step.index, reason, [pending.quote_result()], write.tool, variant="after a time-out")
        elif earlier and not _may_be_harmless(write, earlier) and _is_the_same_again(write, earlier):
            yield _repeated(write, earlier, is_next=earlier is previous)
        together[effect] = previous = write


def _remember(step: StepView, history: History) -> None:
    for effect, write in {_effect(write): write for write in step.writes}.items():
        if not write.failed:
            history.notes["made"][effect] = write
            history.notes["perhaps made"].pop(effect, None)
        elif history.cues.unknown_outcome.search(write.call.result or "", 0, 300):
            history.notes["perhaps made"][effect] = write


def _may_be_harmless(write: Action, earlier: Action) -> bool:
    """A write sent again with the same token has no second effect, and wholly masked ones may only look the same."""
    is_masked = bool(write.values) and all(MASK in value.text for value in write.values)
    return is_masked or (write.key == earlier.key and any(map(_is_token, write.values)))


def _is_the_same_again(write: Action, earlier: Action) -> bool:
    """To change the order of a list or the case of a name is a correction, and other words are another message."""
    if write.key == earlier.key:
        return [value.text for value in write.values] == [value.text for value in earlier.values]
    ours, theirs = (
        {word for value in own.values if value.is_prose for word in value.text.split()} for own in (write, earlier)
    )
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _repeated(write: Action, earlier: Action, is_next: bool) -> Finding:
    is_exact = write.key == earlier.key
    same = "the same arguments" if is_exact else "the same ids and values, and much the same words"
    if any(MASK in value.text for value in write.values):
        same += ", masked ones aside"
    where = " in one step" if earlier.step == write.step else f", here and at step {earlier.step}"
    doubts = {"reworded": not is_exact, "apart": not is_next, "asked again": earlier.turn < write.turn}
    doubts["no arguments"] = not write.values  # It may be a switch.
    return Finding(
        write.step,
        f"`{write.tool}` is called twice with {same}{where}.",
        [earlier.quote_result()],
        write.tool,
        variant=", ".join(doubt for doubt, holds in doubts.items() if holds),
        size=1.0 if is_exact and is_next and write.values else _IN_DOUBT,
        attempt=write,
    )


def _is_token(value: Value) -> bool:
    """The agent made up this long word, as it would a key that marks a request as new."""
    return value.source == _NOWHERE and _TOKEN.fullmatch(value.text) is not None


def _effect(write: Action) -> object:
    """Free text and tokens are left out, where something else says what the write acts on."""
    if write.is_command:
        return write.key
    firm = [(value.path, value.digest) for value in write.values if not (value.is_prose or _is_token(value))]
    return (write.tool, *sorted(firm)) if firm else write.key


CHECK = Check("twice", "Makes the same change twice", "writes", before_call=_find, remember=_remember, sure=True)
