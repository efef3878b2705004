"""All that the run view shows of one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from oat._apps.report.episode import plots
from oat._apps.report.shown import block, embedded, is_too_long, line
from oat._data.diagnosis import Comparison, Diagnosis, Evidence, Pairing, Quote, StepDiagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._data.runs import Call, Run, Step
from oat._explain.departures import example_to_follow, missing_calls
from oat._explain.phrases import value_text
from oat._features.cues import Cues

Json = dict[str, Any]


class _Size(NamedTuple):
    """How much of a step is kept."""

    characters: int
    calls: int = 40
    values: int = 80


# The first size at which all the steps of one kind fit in their bytes is used. Suspect and quoted steps are whole
# unless vast.
_SUSPECT_BYTES, _SUSPECT_SIZES = 1_500_000, (_Size(1_000_000, 20_000, 20_000), _Size(12_000), _Size(600))
_OTHER_BYTES, _OTHER_SIZES = 150_000, (_Size(4000), _Size(1200), _Size(300), _Size(60))
_SUCCESS_SIZE = _Size(2400, 2000, 256)
_TASK_SIZE = _Size(12_000)
_MOST_MISSING = 20
_MOST_QUOTES, _QUOTE_LENGTH = 6, 600


def detail(diagnosis: Diagnosis, masker: Masker, cues: Cues) -> bytes:
    """An explained diagnosis, masked, as JSON for the page."""
    if diagnosis.deviation:
        return embedded(_episode(masked_diagnosis(diagnosis, masker)))
    nearest = _nearest_steps(diagnosis)
    masked, near_steps = _masked(diagnosis, list(nearest.values()), masker)
    run, comparison = masked.run, masked.comparison
    explained = [masked.suspect, *(step for step in masked.steps if step.flagged or step.specific)]
    quotes = [quote for step in explained for found in step.evidence or () for quote in _shown_quotes(found)]
    suspects = {step.index for step in explained} | {quote.step for quote in quotes if quote.step is not None}
    shown = _cut_to_fit(run.steps, cues, suspects, _SUSPECT_BYTES, _SUSPECT_SIZES)
    shown |= _cut_to_fit(run.steps, cues, set(range(len(run.steps))) - suspects, _OTHER_BYTES, _OTHER_SIZES)
    anchors = {place: f"n{number}" for number, place in enumerate(nearest)}
    steps = [shown[step.index] | _scored_step(step, _links(diagnosis, step, anchors)) for step in masked.steps]
    return embedded(
        _heading(run)
        | {
            "steps": steps,
            "comparison": comparison and _comparison(comparison, cues),
            "isExample": example_to_follow(diagnosis) is not None,
            "missing": [(call.step, call.number) for call in missing_calls(diagnosis)[:_MOST_MISSING]],
            "nearest": [
                (line(masker.text(success), 160), index, _Cutter(_SUCCESS_SIZE).step(step, cues))
                for (success, index), step in zip(nearest, near_steps, strict=True)
            ],
        }
    )


def _heading(run: Run) -> Json:
    task = _Cutter(_TASK_SIZE)
    return {
        "task": task.text(run.task),
        "isTaskCut": task.has_cut,
        "metadata": _Cutter(_Size(300)).values(run.metadata),
    }


def _episode(masked: Diagnosis) -> Json:
    assert masked.deviation is not None
    suspect = masked.suspect
    precedents = [{"run": line(match.run, 160), "index": match.index} for match in suspect.precedents or ()]
    verdict = _scored_step(suspect, precedents)
    return _heading(masked.run) | {"suspect": verdict, "episode": plots(masked, masked.deviation)}


def _nearest_steps(diagnosis: Diagnosis) -> dict[tuple[str, int], Step]:
    """The precedents that lie in other successes than the one beside the run."""
    comparison = example_to_follow(diagnosis)
    if comparison is None:
        return {}
    others = {run.id: run.steps for run in comparison.others if run.id != comparison.success.id}
    matches = (match for step in diagnosis.steps for match in step.precedents or ())
    return {
        (match.run, match.index): others[match.run][match.index]
        for match in matches
        if match.index < len(others.get(match.run, ()))
    }


def _masked(diagnosis: Diagnosis, near_steps: list[Step], masker: Masker) -> tuple[Diagnosis, list[Step]]:
    """The further steps are masked as part of the success, so that a secret found in any one is hidden in all."""
    if diagnosis.comparison is None:
        return masked_diagnosis(diagnosis, masker), []
    success = diagnosis.comparison.success
    lengthened = replace(diagnosis.comparison, success=replace(success, steps=success.steps + near_steps))
    masked = masked_diagnosis(replace(diagnosis, comparison=lengthened), masker)
    assert masked.comparison is not None
    steps, own = masked.comparison.success.steps, len(success.steps)
    comparison = replace(masked.comparison, success=replace(masked.comparison.success, steps=steps[:own]))
    return replace(masked, comparison=comparison), steps[own:]


def _links(diagnosis: Diagnosis, masked: StepDiagnosis, anchors: dict[tuple[str, int], str]) -> list[Json]:
    """A step's precedents, each with the name of its row in the page."""
    comparison = example_to_follow(diagnosis)
    if comparison is None:
        return []
    return [
        {
            "run": line(shown.run, 160),
            "index": match.index,
            "anchor": f"s{match.index}"
            if match.run == comparison.success.id
            else anchors.get((match.run, match.index)),
        }
        for match, shown in zip(diagnosis.steps[masked.index].precedents or (), masked.precedents or (), strict=True)
    ]


def _scored_step(step: StepDiagnosis, precedents: list[Json]) -> Json:
    evidence = [
        {
            "signal": found.signal,
            "title": line(found.pattern, 200),
            "reason": line(found.reason, 900),
            "specific": found.specific,
            "quotes": [replace(quote, text=block(quote.text, _QUOTE_LENGTH)) for quote in _shown_quotes(found)],
        }
        for found in step.evidence or ()
    ]
    return {"score": round(step.score, 2)} | _filled(flagged=step.flagged, evidence=evidence, precedents=precedents)


def _shown_quotes(evidence: Evidence) -> list[Quote]:
    """Only specific evidence has its quotes highlighted."""
    return evidence.quotes[:_MOST_QUOTES] if evidence.specific else []


def _comparison(comparison: Comparison, cues: Cues) -> Json:
    success = comparison.success
    return {
        "id": line(success.id, 160),
        "task": block(success.task, 1500),
        "sameTask": comparison.same_task,
        "steps": [_Cutter(_SUCCESS_SIZE).step(step, cues) for step in success.steps],
        "rows": [(row.status, row.index, row.success_index, _counterparts(row)) for row in comparison.rows],
    }


def _counterparts(row: Pairing) -> list[tuple[int, int, list[str]] | None]:
    """For each call: its counterpart's step and place in the success, and the arguments that differ."""
    differing = defaultdict(list)
    for found in row.differences:
        differing[found.call].append(line(found.argument, 120))
    return [place and (*place, differing[number]) for number, place in enumerate(row.counterparts)]


def _cut_to_fit(
    steps: list[Step], cues: Cues, chosen: set[int], room: int, sizes: tuple[_Size, ...]
) -> dict[int, Json]:
    for size in sizes:
        shown = {index: _Cutter(size).step(steps[index], cues) for index in chosen}
        if len(embedded(shown)) <= room:
            break
    return shown


class _Cutter:
    """Brings one step down to a size, and notes whether anything was lost."""

    def __init__(self, size: _Size) -> None:
        self._size, self.has_cut = size, False

    def step(self, step: Step, cues: Cues) -> Json:
        calls = [self._call(call, cues.reports_failure(call.result or "")) for call in step.calls[: self._size.calls]]
        more_calls = len(step.calls) - len(calls)
        return _filled(
            agent=line(step.agent or "", 80),
            text=self.text(step.text),
            reasoning=self.text(step.reasoning),
            calls=calls,
            moreCalls=more_calls,
            reply=self.text(step.reply),
            isCut=self.has_cut or more_calls > 0,
        )

    def text(self, text: str) -> str:
        self.has_cut |= is_too_long(text, self._size.characters)
        return block(text, self._size.characters)

    def values(self, fields: dict[str, Any]) -> list[tuple[str, str]]:
        """Nested values as rows such as `flights[1].date`, so that the one that differs can be marked."""
        leaves = (leaf for name, value in fields.items() for leaf in _leaves(str(name), value))
        rows = [(line(label, 120), self.text(text)) for label, text in islice(leaves, self._size.values)]
        if rest := sum(1 for _ in leaves):
            self.has_cut = True
            rows.append(("…", f"{rest:,} more left out"))
        return rows

    def _call(self, call: Call, failed: bool) -> Json:
        arguments = {"input": call.arguments} if isinstance(call.arguments, str) else call.arguments
        return {
            "name": line(call.name, 120),
            "values": self.values(arguments) if call.arguments else [],
            "result": None if call.result is None else self.text(_unescaped(call.result)),
            "error": failed or call.error,
        }


def _unescaped(result: str) -> str:
    """Shell output that comes wrapped in a flat JSON object gets its lines back."""
    if not (result.startswith("{") and "\\n" in result):
        return result
    try:
        fields = msgspec.json.decode(result, type=dict[str, str | int | float | bool | None])
    except (msgspec.DecodeError, UnicodeError):
        return result
    texts = {name: value_text(value) for name, value in fields.items()}
    return "\n".join(name + (":\n" if "\n" in text else ": ") + text for name, text in texts.items())


def _leaves(label: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _leaves(f"{label}.{name}", item)
    elif isinstance(value, list | tuple) and value:
        for number, item in enumerate(value):
            yield from _leaves(f"{label}[{number}]", item)
    else:
        yield label, value_text(value)


def _filled(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value}
