"""What can be said of a run with no model: the checks that are faults for any agent."""

from __future__ import annotations

import math

import numpy as np

from oat._checks import blocked, failed_call, ignored_failure, loop, refusal, twice
from oat._checks.check import Found
from oat._checks.habits import Habits
from oat._checks.history import History
from oat._checks.walk import walk
from oat._data.diagnosis import Diagnosis, Evidence, StepDiagnosis
from oat._data.runs import Run
from oat._explain.evidence import no_evidence
from oat._features.batch import Batch
from oat._features.steps import StepView

NO_MODEL = "none"
"""Stands where a result has its model's fingerprint."""
_NO_MODEL_CAVEAT = "there is no model, so nothing says how often good runs score as high."
_CHECKS = refusal.CHECK, ignored_failure.CHECK, twice.CHECK, loop.CHECK, blocked.CHECK, failed_call.CHECK
_WRITE, _LAST_STEP = 0.3, 0.1


def diagnose_without_model(batch: Batch, explain: bool) -> list[Diagnosis]:
    """Nothing is flagged, as nothing says how often good runs do the same."""
    return [_diagnosis(batch, run, batch.steps_of(number), explain) for number, run in enumerate(batch.runs)]


def _diagnosis(batch: Batch, run: Run, steps: list[StepView], explain: bool) -> Diagnosis:
    # Good runs try shell commands that fail, and run the same one twice.
    commands = {action.tool for step in steps for action in step.actions if action.is_command}
    before, after, final = (
        [own for own in found if own[0] in _CHECKS and (own[0] is loop.CHECK or own[1].tool not in commands)]
        for found in walk(History(run, batch.cues, Habits()), steps, ended=True)
    )
    writes = _WRITE * np.array([any(not write.failed for write in step.writes) for step in steps])
    faults, live = _largest(final, len(steps)), writes + _largest(before + after, len(steps))
    scores = writes + faults
    scores[-1] += _LAST_STEP
    diagnosis = Diagnosis(
        run=run,
        score=math.log1p(sum(faults)),
        p_value=1.0,
        flagged=False,
        calibrated=False,
        caveat=_NO_MODEL_CAVEAT,
        has_precedent=False,
        model=NO_MODEL,
        distance=0.0,
        steps=[
            StepDiagnosis(view.index, view.step.source, view.step.agent, score, live_score, False)
            for view, score, live_score in zip(steps, scores.tolist(), live.tolist(), strict=True)
        ],
    )
    if explain:
        suspect = diagnosis.suspect
        evidence = []
        for check, found in sorted(final, key=lambda own: -own[1].size):
            if found.step == suspect.index:
                reason, quotes = found.worded()
                evidence.append(Evidence(check.name, check.title, reason, found.size, True, found.tool or None, quotes))
        suspect.evidence, suspect.precedents = evidence or [no_evidence()], []
    return diagnosis


def _largest(found: Found, steps: int) -> list[float]:
    sizes = [0.0] * steps
    for _, finding in found:
        sizes[finding.step] = max(sizes[finding.step], finding.size)
    return sizes
