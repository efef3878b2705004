"""The specific evidence against a run, cut down to what a report keeps of every run."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from oat._apps.report.shown import line
from oat._data.diagnosis import Diagnosis

ID_DIGITS = 8
_MOST_REASONS = 4


class Reason(NamedTuple):
    pattern: str
    """The pattern's id."""
    title: str
    signal: str
    tool: str | None
    text: str
    quote: str
    step: int
    score: float
    agent: str | None = None
    steps: int = 1
    """How many of the run's suspect steps have a reason of this pattern and tool."""


def id_of(title: str) -> str:
    return hashlib.sha256(title.encode(errors="replace")).hexdigest()[:ID_DIGITS]


def tool_id(pattern: str, tool: str) -> str:
    """The id of the part of a pattern that is about one tool."""
    return id_of(f"{pattern} {tool}")


def reasons_of(diagnosis: Diagnosis, masked: Diagnosis) -> list[Reason]:
    """The reasons of the step that a judge blamed, then of the highest step, then of the other flagged ones.

    Words come from `masked` and ids from `diagnosis`, so that a mask never changes a pattern's id.
    """
    suspect = diagnosis.suspect
    flagged = sorted((s for s in diagnosis.steps if s.flagged and s is not suspect), key=lambda step: -step.score)
    found: dict[tuple[str, str | None], Reason] = {}
    blamed = [step for step in diagnosis.steps if step.evidence and step.evidence[0].signal == "judge"]
    for step in {step.index: step for step in (*blamed, suspect, *flagged)}.values():
        for evidence, shown in zip(step.evidence or (), masked.steps[step.index].evidence or (), strict=True):
            key = evidence.pattern, evidence.tool
            if evidence.specific and key in found:
                found[key] = found[key]._replace(steps=found[key].steps + 1)
            elif evidence.specific and len(found) < _MOST_REASONS:
                found[key] = Reason(
                    pattern=id_of(evidence.pattern),
                    title=line(shown.pattern[:1].upper() + shown.pattern[1:], 200),
                    signal=evidence.signal,
                    tool=line(shown.tool, 80) if shown.tool else None,
                    text=line(shown.reason, 400),
                    quote=line(shown.quotes[0].text, 240) if shown.quotes else "",
                    step=step.index,
                    score=round(step.score, 2),
                    agent=line(agent, 80) if (agent := masked.steps[step.index].agent) else None,
                )
    return list(found.values())
