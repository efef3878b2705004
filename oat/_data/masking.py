"""Hiding likely secrets in runs and diagnoses that are shown or stored. Scores are never computed from masked text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from oat._data.diagnosis import Diagnosis, Difference, Evidence, StepDiagnosis
from oat._data.runs import Call, Run, Step
from oat._io.masking import MASK, KnownSecrets, TextMasker, holds_secret

__all__ = ["MASK", "Masker"]

_RUN_FIELDS = ("id", "task_id", "task_alias", "task", "context", "tools", "metadata")
_STEP_FIELDS = ("agent", "text", "reasoning", "reply")
_CALL_FIELDS = ("name", "arguments", "result")


class Masker(TextMasker):
    """A secret found in one place is also masked wherever else the run repeats it."""

    def run(self, run: Run) -> Run:
        return self._run_without(run, KnownSecrets(self.secrets_of(run)))

    def diagnosis(self, diagnosis: Diagnosis) -> Diagnosis:
        """Mask the run, its comparison, and what quotes them. The comparison's other successes are dropped."""
        comparison = diagnosis.comparison
        known = KnownSecrets(self.secrets_of([diagnosis.run, comparison and comparison.success]))

        def difference(found: Difference) -> Difference:
            def side(value: str | None) -> str | None:
                is_secret = self.defaults and holds_secret(found.argument, value)
                return value and (MASK if is_secret else self.quotation(value, known))

            argument = self.without(found.argument, known)
            return replace(found, argument=argument, value=side(found.value), expected=side(found.expected))

        def evidence(found: Evidence) -> Evidence:
            pattern, reason = self.quotation(found.pattern, known), self.quotation(found.reason, known)
            return replace(found, pattern=pattern, reason=reason)

        def step(found: StepDiagnosis) -> StepDiagnosis:
            return replace(
                found,
                agent=found.agent and self.without(found.agent, known),
                evidence=found.evidence and list(map(evidence, found.evidence)),
                precedents=found.precedents and [replace(p, run=self.text(p.run)) for p in found.precedents],
            )

        if comparison:
            rows = [replace(row, differences=list(map(difference, row.differences))) for row in comparison.rows]
            success = self._run_without(comparison.success, known)
            comparison = replace(comparison, success=success, rows=rows, others=[])
        if deviation := diagnosis.deviation:
            channels = [replace(channel, name=self.text(channel.name)) for channel in deviation.channels]
            diagnosis = replace(diagnosis, deviation=replace(deviation, channels=channels))
        steps = list(map(step, diagnosis.steps))
        return replace(diagnosis, run=self._run_without(diagnosis.run, known), steps=steps, comparison=comparison)

    def secrets_of(self, value: object) -> set[str]:
        """The secrets in a run, a step, a call or any JSON value, or in a list of those."""
        texts: list[str] = []
        named: list[str] = []
        _gather(value, texts, named)
        return self.secrets_in(texts).union(named if self.defaults else ())

    def _run_without(self, run: Run, known: KnownSecrets) -> Run:
        if not known:
            return run

        def masked(owner: Run | Step | Call, fields: tuple[str, ...]) -> dict[str, Any]:
            return {field: self._value_without(getattr(owner, field), known) for field in fields}

        def step(found: Step) -> Step:
            calls = [replace(call, **masked(call, _CALL_FIELDS)) for call in found.calls]
            return replace(found, calls=calls, **masked(found, _STEP_FIELDS))

        return replace(run, steps=list(map(step, run.steps)), **masked(run, _RUN_FIELDS))

    def _value_without(self, value: Any, known: KnownSecrets, name: str = "") -> Any:
        if self.defaults and name and holds_secret(name, value):
            return MASK
        if isinstance(value, dict):
            changed: dict[Any, Any] = {}
            for key, (label, item) in zip(value, _named_fields(value), strict=True):
                shown = self.without(key, known) if isinstance(key, str) else key
                shown = f"{shown} {len(changed)}" if shown in changed else shown
                changed[shown] = self._value_without(item, known, label)
            return changed
        if isinstance(value, list | tuple):
            return [self._value_without(item, known, label) for label, item in _named_items(value, name)]
        return self.without(value, known) if isinstance(value, str) else value


def _gather(value: Any, texts: list[str], named: list[str], name: str = "") -> None:
    """Collect every text within a value, and the values that a name marks as secret."""
    if name and holds_secret(name, value):
        named.append(str(value))
    if isinstance(value, str):
        texts.append(value)
    elif isinstance(value, dict):
        texts += map(str, value)
        for label, item in _named_fields(value):
            _gather(item, texts, named, label)
    elif isinstance(value, list | tuple):
        if all(isinstance(item, str) for item in value) and any(item.startswith("-") for item in value):
            texts.append(" ".join(value))  # The words of a command.
        for label, item in _named_items(value, name):
            _gather(item, texts, named, label)
    elif isinstance(value, Call):
        texts += (value.name, value.result or "")
        _gather(value.arguments, texts, named)
    elif isinstance(value, Step):
        texts += (getattr(value, field) or "" for field in _STEP_FIELDS)
        for call in value.calls:
            _gather(call, texts, named)
    elif isinstance(value, Run):
        for part in (*(getattr(value, field) for field in _RUN_FIELDS), *value.steps):
            _gather(part, texts, named)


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
