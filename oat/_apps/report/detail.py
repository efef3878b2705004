"""All that the run view shows of one run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from oat._apps.report.shown import block, embedded, line
from oat._data.diagnosis import Comparison, Diagnosis, StepDiagnosis
from oat._data.runs import Call, Step
from oat._features.failures import reports_failure

Json = dict[str, Any]

_LARGEST_RUN = 200_000
# Characters kept of each text, for a step in question and for the others. The first pair that fits the run is used.
_LENGTHS = ((12_000, 4000), (6000, 1200), (3000, 300), (600, 60))
_MOST_VALUES = 80
_MOST_CALLS = 40


def detail(diagnosis: Diagnosis, pattern_ids: dict[int, str]) -> bytes:
    """A masked, explained diagnosis as JSON for the page."""
    run, suspect = diagnosis.run, diagnosis.suspect
    fixed = {
        "task": block(run.task, 6000),
        "metadata": _values(run.metadata, 300),
        "comparison": diagnosis.comparison and _comparison(diagnosis.comparison),
    }
    for long, short in _LENGTHS:
        steps = [
            _step(step, long if scored.flagged or scored is suspect else short)
            | _verdict(scored, pattern_ids.get(scored.index))
            for step, scored in zip(run.steps, diagnosis.steps, strict=True)
        ]
        if len(data := embedded(fixed | {"steps": steps})) <= _LARGEST_RUN:
            break
    return data


def _verdict(step: StepDiagnosis, pattern: str | None) -> Json:
    return {"score": round(step.score, 2)} | _filled(
        flagged=step.flagged,
        pattern=pattern,
        reasons=[line(reason, 900) for reason in step.reasons],
        precedents=[(line(match.run, 160), match.index) for match in step.precedents or ()],
    )


def _comparison(comparison: Comparison) -> Json:
    success = comparison.success
    return {
        "id": line(success.id, 160),
        "task": block(success.task, 1500),
        "sameTask": comparison.same_task,
        "similarity": round(comparison.similarity, 2),
        "steps": [_step(step, 600) for step in success.steps],
        "rows": [
            (row.status, row.index, row.success_index, [line(found.argument, 120) for found in row.differences[:40]])
            for row in comparison.rows
        ],
    }


def _step(step: Step, length: int) -> Json:
    return _filled(
        agent=line(step.agent or "", 80),
        text=block(step.text, length),
        reasoning=block(step.reasoning, length),
        calls=[_call(call, length) for call in step.calls[:_MOST_CALLS]],
        moreCalls=max(0, len(step.calls) - _MOST_CALLS),
        reply=block(step.reply, length),
    )


def _call(call: Call, length: int) -> Json:
    arguments = call.arguments
    if isinstance(arguments, str):
        arguments = {"input": arguments} if arguments else {}
    result = None if call.result is None else block(_unescaped(call.result), length)
    failed = call.error or reports_failure(call.result or "")
    return {"name": line(call.name, 120), "values": _values(arguments, length), "result": result, "error": failed}


def _unescaped(result: str) -> str:
    """Shell output that comes wrapped in a flat JSON object gets its lines back."""
    if not (result.startswith("{") and "\\n" in result):
        return result
    try:
        fields = msgspec.json.decode(result, type=dict[str, str | int | float | bool | None])
    except (msgspec.DecodeError, UnicodeError):
        return result
    texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
    return "\n".join(name + (":\n" if "\n" in text else ": ") + text for name, text in texts.items())


def _values(fields: dict[str, Any], length: int) -> list[tuple[str, str]]:
    """Nested values as rows such as `flights[1].date`, so that the one that differs can be marked."""
    leaves = (leaf for name, value in fields.items() for leaf in _leaves(str(name), value))
    rows = [(line(label, 120), block(text, length)) for label, text in islice(leaves, _MOST_VALUES)]
    rest = sum(1 for _ in leaves)
    return [*rows, ("…", f"{rest:,} more left out")] if rest else rows


def _leaves(label: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(f"{label}.{name}", item)
    elif isinstance(value, list | tuple) and value:
        for number, item in enumerate(value):
            yield from _leaves(f"{label}[{number}]", item)
    else:
        yield label, value if isinstance(value, str) else json.dumps(value, default=str)


def _filled(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}
