"""Steps, and a run's departures from a success, as phrases of bounded length."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TypeVar

from oat._data.diagnosis import Difference
from oat._data.runs import Call, Step
from oat._explain.departures import PlacedCall
from oat._io.text import counted, one_line

TEXT_LENGTH, CALL_LENGTH, VALUE_LENGTH = 200, 300, 80
_MOST_LISTED = 4
_WORDS_OF_CONTEXT = 2

Item = TypeVar("Item")


def missing(calls: list[PlacedCall]) -> list[str]:
    return _first_few(calls, lambda own: f"{call_text(own.call)}, which the success called at step {own.step}", "call")


def differences(found: list[Difference]) -> list[str]:
    return _first_few(found, _difference, "argument")


def _difference(found: Difference) -> str:
    """Two long values are quoted from shortly before the first word in which they differ."""
    argument, sides = one_line(found.argument, VALUE_LENGTH) or "the input", (found.value, found.expected)
    own_words, stored_words = ((side or "").split() for side in sides)
    skipped = 0
    if max(len(side or "") for side in sides) > VALUE_LENGTH:
        shared = sum(1 for _ in takewhile(bool, map(operator.eq, own_words, stored_words)))
        # The word before the model's cut may be broken.
        if shared and "…" in stored_words[shared : shared + 2]:
            return f"{argument}: differs after the first {counted(shared, 'word')}, where the model's copy is cut"
        skipped = max(0, shared - _WORDS_OF_CONTEXT)

    def quoted(side: str | None, words: list[str]) -> str:
        shown = ["…", *words[skipped:]] if skipped else words
        return "absent" if side is None else one_line(" ".join(shown), VALUE_LENGTH) or "empty"

    return f"{argument}: {quoted(found.value, own_words)} here, {quoted(found.expected, stored_words)} in the success"


def actions(step: Step) -> list[str]:
    if step.calls:
        return _first_few(step.calls, call_text, "call")
    if step.text or not step.reasoning:
        return [f'said "{one_line(step.text, TEXT_LENGTH)}"']
    return [f'thought "{one_line(step.reasoning, TEXT_LENGTH)}"']


def observations(step: Step) -> list[str]:
    def phrase(call: Call) -> str:
        return "no result" if call.result is None else one_line(call.result, TEXT_LENGTH // 2)

    reply = [f'reply "{one_line(step.reply, TEXT_LENGTH)}"'] if step.reply else []
    return _first_few(step.calls, phrase, "result") + reply


def call_text(call: Call) -> str:
    if isinstance(call.arguments, str):
        listed = call.arguments
    else:
        spelled = {name: json.dumps(value, ensure_ascii=False, default=str) for name, value in call.arguments.items()}
        listed = ", ".join(f"{name}={value}" for name, value in spelled.items())
    return f"{one_line(call.name, VALUE_LENGTH)}({one_line(listed, CALL_LENGTH)})"


def value_text(value: object) -> str:
    """An argument's value: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _first_few(items: Sequence[Item], phrase: Callable[[Item], str], noun: str) -> list[str]:
    rest = len(items) - _MOST_LISTED
    return [*map(phrase, items[:_MOST_LISTED]), *([f"and {counted(rest, f'more {noun}')}"] if rest > 0 else [])]
