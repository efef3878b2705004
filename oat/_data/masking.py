"""Hiding likely secrets in runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from oat._data.runs import Call, Grade, Run, Step
from oat._io.masking import MASK, KnownSecrets, TextMasker, holds_secret

__all__ = ["MASK", "Masker", "texts_in"]

_FIELDS: dict[type, tuple[str, ...]] = {
    Run: ("id", "task_id", "task_alias", "task", "context", "tools", "metadata", "steps", "grade"),
    Grade: ("reason",),
    Step: ("agent", "text", "reasoning", "reply", "calls"),
    Call: ("name", "arguments", "result"),
}
Masked = TypeVar("Masked")
_encoded = msgspec.json.Encoder(enc_hook=str).encode


class Masker(TextMasker):
    """A secret found in one place is also masked wherever else the run repeats it. Masking twice changes nothing."""

    def run(self, run: Run) -> Run:
        """The same object where there is nothing to hide."""
        in_opening = self.secrets_of(replace(run, steps=[]))
        in_steps = list(map(self.secrets_of, run.steps))
        if not (in_opening or any(in_steps)) or not (known := KnownSecrets(in_opening.union(*in_steps))):
            return run
        steps = [self._step_without(step, own, known) for step, own in zip(run.steps, in_steps, strict=True)]
        return replace(self.value(replace(run, steps=[]), known), steps=steps)

    def step(self, step: Step, known: KnownSecrets) -> Step:
        """Mask one step of a growing run. Its secrets join the `known` ones, which the run showed before."""
        if own := self._secrets_within(step):
            known.add(own)
        return self._step_without(step, own, known) if known else step

    def value(self, value: Masked, known: KnownSecrets) -> Masked:
        """Mask a run, a step or any JSON value. `known` must include its own secrets."""
        masked: Masked = self._value_without(value, known) if known else value
        return masked

    def secrets_of(self, value: object) -> set[str]:
        """The secrets in a run, a step, a call or any JSON value, or in a list of those."""
        if not isinstance(value, Run):
            return self._secrets_within(value)
        own = value.id, value.task_id, value.task_alias, value.task, value.metadata, value.grade or None
        preamble = _secrets_of_preamble(tuple(self.patterns), self.defaults, _encoded([value.context, value.tools]))
        return set(preamble).union(*map(self._secrets_within, (own, *value.steps)))

    def _secrets_within(self, value: object) -> set[str]:
        if not self._patterns and not (self.defaults and self._has_clue(_encoded(value))):
            return set()
        found: set[str] = set()
        for name, text in texts_in(value):
            found.update([text] if self.is_named_secret(name, text) else self.secrets_in(text, name))
        return found

    def is_named_secret(self, name: str, value: object) -> bool:
        return self.defaults and bool(name) and holds_secret(name, value)

    def _step_without(self, step: Step, own: set[str], known: KnownSecrets) -> Step:
        """Most steps of a run with secrets neither show one of their `own` nor repeat another."""
        if not own and not any(known.echoes("\0".join([text for _, text in texts_in(step)]))):
            return step
        return self.value(step, known)

    def _value_without(self, value: Any, known: KnownSecrets, name: str = "") -> Any:
        if self.is_named_secret(name, value):
            return MASK
        if isinstance(value, str):
            return value and self.without(value, known, name)
        if type(value) is int:
            shown = self.without(str(value), known, name)
            return shown if MASK in shown else value
        if isinstance(value, dict):
            changed: dict[Any, Any] = {}
            for key, (label, item) in zip(value, _named_fields(value), strict=True):
                shown = self.without(key, known) if isinstance(key, str) else key
                shown = f"{shown} {len(changed)}" if shown in changed else shown
                changed[shown] = self._value_without(item, known, label)
            return changed
        if isinstance(value, list | tuple):
            return [self._value_without(item, known, label) for label, item in _named_items(value, name)]
        if fields := _FIELDS.get(type(value)):
            return replace(value, **{field: self._value_without(getattr(value, field), known) for field in fields})
        return value


@lru_cache(maxsize=32)
def _secrets_of_preamble(patterns: tuple[str, ...], defaults: bool, json: bytes) -> frozenset[str]:
    """An agent's runs share their system prompt and tools, which are often most of their text."""
    return frozenset(Masker(patterns, defaults=defaults).secrets_of(msgspec.json.decode(json)))


def texts_in(value: Any, name: str = "") -> list[tuple[str, str]]:
    """Every text and whole number within a value, with the name of the field that holds it."""
    if isinstance(value, str):
        return [(name, value)] if value else []
    texts = []
    if type(value) is int:
        is_count = name and holds_secret(name, str(value)) and not holds_secret(name, value)
        texts.append(("" if is_count else name, str(value)))
    elif isinstance(value, dict):
        texts += [("", str(key)) for key in value]
        for label, item in _named_fields(value):
            texts += texts_in(item, label)
    elif isinstance(value, list | tuple):
        if all(isinstance(item, str) for item in value) and any(item.startswith("-") for item in value):
            texts.append(("", " ".join(value)))  # The words of a command.
        for label, item in _named_items(value, name):
            texts += texts_in(item, label)
    else:
        for field in _FIELDS.get(type(value), ()):
            if item := getattr(value, field):
                texts += texts_in(item)
    return texts


def _named_fields(fields: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Each value with its name. In `{"name": "password", "value": "x"}`, the name of `x` is `password`."""
    for key, item in fields.items():
        label = key
        if key in ("value", "Value"):
            label = next((fields[naming] for naming in ("name", "Name", "key", "Key") if naming in fields), key)
        yield label if isinstance(label, str) else "", item


def _named_items(items: Iterable[Any], name: str) -> Iterator[tuple[str, Any]]:
    """Each item with its list's name, or with the option that comes before it, as in `["--password", "x"]`."""
    option = ""
    for item in items:
        is_option = isinstance(item, str) and item.startswith("--")
        yield name if is_option else option or name, item
        option = item if is_option and "=" not in item else ""
