"""An argument that nothing in the run gave."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from oat._checks.check import Check, Finding, Wording, quoted
from oat._checks.history import History
from oat._data.masking import MASK
from oat._features.steps import Action, StepView, Value
from oat._features.values import size_of, spellings_of
from oat_kernels import Source

_NOWHERE = Source.NOWHERE
_SIZES = {"id": 1.0, "number": 0.7, "words": 0.6}
"""Good runs often work out amounts and choose words, but seldom make up an id."""
_OF_A_READ = 0.5
"""To look for something by a guess does little harm."""


def _find(step: StepView, history: History) -> Iterator[Finding]:
    for action in step.actions:
        for value in () if action.is_command else action.values:
            if value.source != _NOWHERE or value.is_prose or value.text in ("True", "False"):
                continue
            # The agent may choose the words of a phrase, such as a title.
            if MASK in value.text or (" " in value.text and not any(map(str.isdigit, value.text))):
                continue
            # Hashed words miss a value that is part of a longer word, or that a tool's definition offers.
            if not _is_given(value.text, history.given()[0]):
                form, reason = _form(value.text), partial(_reason, action, value)
                size = _SIZES[form] * (1.0 if action.writes else _OF_A_READ)
                yield Finding(step.index, reason, [], action.tool, value.path, form, size, attempt=action)


def _reason(action: Action, value: Value) -> Wording:
    given = f"`{action.tool}` is given {quoted(action.as_written(value))} as `{value.path}`"
    return f"{given}, which no instruction, request or result contains.", [action.quote(value)]


def _is_given(text: str, given: str) -> bool:
    size = size_of(text)
    return text.strip().lower() in given or (size is not None and any(own in given for own in spellings_of(size)))


def _form(text: str) -> str:
    if " " in text or not any(character.isdigit() or character == "@" for character in text):
        return "words"
    return "number" if len(text.partition(".")[0]) < 6 and size_of(text) is not None else "id"


CHECK = Check("invented", "Passes a value that nothing gave it", "calls", before_call=_find, sure=True)
