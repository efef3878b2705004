"""What a broken rule does to a verdict. It is certain, so its p-value is 0 and it flags at any alpha."""

from __future__ import annotations

from oat._data.diagnosis import Diagnosis, Evidence

ADDED_SCORE = 10.0
"""A score of 10 is one in 20,000 good runs, so what ranks by score puts a broken rule among the worst."""


def rules_first(broken: list[Evidence], others: list[Evidence] | None) -> list[Evidence]:
    return [*broken, *(own for own in others or () if own.signal != "none")]


def flag(diagnosis: Diagnosis, broken: dict[int, list[Evidence]]) -> None:
    """The first step to break a rule becomes the suspect. Each names its rules, explained or not."""
    if not broken:
        return
    highest = diagnosis.suspect.score
    diagnosis.flagged, diagnosis.p_value, diagnosis.score = True, 0.0, diagnosis.score + ADDED_SCORE
    for index, evidence in broken.items():
        step = diagnosis.steps[index]
        step.flagged, step.evidence = True, rules_first(evidence, step.evidence)
        step.score, step.live_score = step.score + ADDED_SCORE, step.live_score + ADDED_SCORE
    diagnosis.steps[min(broken)].score = highest + 2 * ADDED_SCORE
