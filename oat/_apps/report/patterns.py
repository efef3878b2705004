"""Suspect steps, grouped by the strongest evidence against them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from oat._apps.report.shown import line
from oat._data.diagnosis import Diagnosis, Evidence, StepDiagnosis

ID_DIGITS = 8
_EXAMPLES = 3
NO_EVIDENCE = Evidence(
    "none",
    "No specific evidence of what went wrong",
    "oat found no specific evidence. This step ranks highest by its kind and place alone.",
    0.0,
    specific=False,
)

Trend = Literal["new", "growing", "steady", "shrinking"]
Suspects = list[tuple[str | None, StepDiagnosis]]
"""A run's suspect steps, highest first, each with the id of its pattern if it is in one."""


class Example(msgspec.Struct, frozen=True):
    run: str
    step: int
    score: float
    reason: str


class Pattern(msgspec.Struct, kw_only=True):
    """Steps that went wrong in the same way: flagged ones, and the suspect steps of known failures."""

    id: str
    """Comes from the wording alone, so it is the same in every report."""
    title: str
    signal: str
    runs: int
    steps: int
    unflagged_runs: int = 0
    """Those of `runs` that are known to have failed, and were not flagged."""
    examples: list[Example] = []
    """A step of each of the highest-scoring runs."""
    run_ids: list[str] = []
    trend: Trend | None = None
    """None where there is no baseline, as are the fields below."""
    baseline_runs: int | None = None
    share: float | None = None
    """The share of all runs that the trend was judged on."""
    baseline_share: float | None = None


def id_of(evidence: Evidence) -> str:
    return hashlib.sha256(evidence.pattern.encode(errors="replace")).hexdigest()[:ID_DIGITS]


NO_EVIDENCE_ID = id_of(NO_EVIDENCE)


def is_suspected(diagnosis: Diagnosis) -> bool:
    """A run known to have failed has a step worth looking at, whether or not it stands out enough to be flagged."""
    return diagnosis.flagged or diagnosis.run.success is False


def strongest(step: StepDiagnosis) -> Evidence:
    """The first specific evidence, or else the first of any kind."""
    return min(step.evidence or [NO_EVIDENCE], key=lambda evidence: not evidence.specific)


def reason_of(step: StepDiagnosis) -> str:
    reason = strongest(step).reason
    return reason if step.specific or not step.evidence else f"No specific evidence. {reason}"


@dataclass
class Grouping:
    ignored: set[str]
    found: dict[str, Pattern] = field(default_factory=dict)
    _example_scores: dict[str, float] = field(default_factory=dict)

    def ids_by_step(self, diagnosis: Diagnosis) -> dict[int, str | None]:
        """The suspect steps, highest first. Only a run with no specific evidence at all joins the pattern for that."""
        if not is_suspected(diagnosis):
            return {}
        steps = sorted((step for step in diagnosis.steps if step.flagged), key=lambda step: -step.score)
        ids = {step.index: self._own_id(step) for step in steps or [diagnosis.suspect]}
        return ids if any(ids.values()) else dict.fromkeys(ids, NO_EVIDENCE_ID)

    def _own_id(self, step: StepDiagnosis) -> str | None:
        # Reports once had a pattern for each kind of unspecific evidence, and users keep those ids in their files.
        key = id_of(strongest(step))
        return key if step.specific or (key in self.ignored and key != NO_EVIDENCE_ID) else None

    def add(self, run: str, run_score: float, suspects: Suspects) -> bool:
        """Take one run's suspect steps, and say whether it is now an example of some pattern."""
        is_example = False
        for key, step in suspects:
            if key is None:
                continue
            if (pattern := self.found.get(key)) is None:
                evidence = NO_EVIDENCE if key == NO_EVIDENCE_ID else strongest(step)
                title = line(evidence.pattern[:1].upper() + evidence.pattern[1:], 200)
                pattern = self.found[key] = Pattern(id=key, title=title, signal=evidence.signal, runs=0, steps=0)
            pattern.steps += 1
            if pattern.run_ids[-1:] == [run]:
                continue
            pattern.runs += 1
            pattern.unflagged_runs += not step.flagged
            pattern.run_ids.append(run)
            self._example_scores[run] = run_score
            example = Example(run, step.index, round(step.score, 2), line(reason_of(step), 400))
            ranked = sorted([*pattern.examples, example], key=lambda shown: -self._example_scores[shown.run])
            pattern.examples = ranked[:_EXAMPLES]
            is_example |= example in pattern.examples
        return is_example

    def in_order(self) -> list[Pattern]:
        """Largest first, but the runs with no specific evidence come last however many they are."""

        def rank(pattern: Pattern) -> tuple[bool, int, float, str]:
            return pattern.id == NO_EVIDENCE_ID, -pattern.runs, -pattern.examples[0].score, pattern.id

        return sorted(self.found.values(), key=rank)
