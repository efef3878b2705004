"""Flagged steps, grouped by the strongest evidence against them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from oat._apps.report.shown import line
from oat._data.diagnosis import Evidence, StepDiagnosis

ID_DIGITS = 8
_EXAMPLES = 3
_UNEXPLAINED = Evidence(
    "none", "unusual in several small ways", "No one sign stands out, but together they set this step apart.", 0.0
)

Trend = Literal["new", "growing", "steady", "shrinking"]


class Example(msgspec.Struct, frozen=True):
    run: str
    step: int
    score: float
    reason: str


class Pattern(msgspec.Struct, kw_only=True):
    """Flagged steps that went wrong in the same way."""

    id: str
    """Comes from the wording alone, so it is the same in every report."""
    title: str
    signal: str
    runs: int
    steps: int
    examples: list[Example] = []
    """The highest steps, each from another run."""
    run_ids: list[str] = []
    trend: Trend | None = None
    """None where there is no baseline."""
    baseline_runs: int | None = None


def strongest(step: StepDiagnosis) -> Evidence:
    return step.evidence[0] if step.evidence else _UNEXPLAINED


def pattern_id(step: StepDiagnosis) -> str:
    return hashlib.sha256(strongest(step).pattern.encode(errors="replace")).hexdigest()[:ID_DIGITS]


@dataclass
class Grouping:
    found: dict[str, Pattern] = field(default_factory=dict)

    def add(self, run: str, flags: list[tuple[str, StepDiagnosis]]) -> None:
        """Take one run's flagged steps, highest first, with their pattern ids."""
        for key, step in flags:
            evidence = strongest(step)
            if (pattern := self.found.get(key)) is None:
                title = line(evidence.pattern[:1].upper() + evidence.pattern[1:], 200)
                pattern = self.found[key] = Pattern(id=key, title=title, signal=evidence.signal, runs=0, steps=0)
            pattern.steps += 1
            if pattern.run_ids[-1:] == [run]:
                continue
            pattern.runs += 1
            pattern.run_ids.append(run)
            example = Example(run, step.index, round(step.score, 2), line(evidence.reason, 400))
            pattern.examples = sorted([*pattern.examples, example], key=lambda shown: -shown.score)[:_EXAMPLES]

    def largest_first(self) -> list[Pattern]:
        return sorted(self.found.values(), key=lambda pattern: (-pattern.runs, -pattern.examples[0].score, pattern.id))
