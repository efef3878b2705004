"""What can be said of a run with no model: calls that failed for good, and loops."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oat._arrays import Flags, max_by, sum_by
from oat._data.diagnosis import Diagnosis, Evidence, StepDiagnosis
from oat._features.batch import Batch
from oat._io.text import one_line

NO_MODEL = "none"
"""Stands where a result has its model's fingerprint."""
_NO_MODEL_CAVEAT = "there is no model, so nothing says how often good runs score as high."
_REPEATS_OF_A_LOOP = 2
_FAULT, _WRITE, _LAST_STEP = 1.0, 0.3, 0.2
_LONGEST_NAME = 80


def diagnose_unaided(batch: Batch, explain: bool) -> list[Diagnosis]:
    """Nothing is flagged, as nothing says how often good runs do the same."""
    is_stuck, is_loop = _failed_for_good(batch), batch.repeats.same_results >= _REPEATS_OF_A_LOOP
    is_write = (batch.call_cue == 1) & ~batch.call_failed
    writes, loops = (max_by(batch.call_step, chosen, len(batch)) for chosen in (is_write, is_loop))
    faults = max_by(batch.call_step, is_stuck | is_loop, len(batch))
    live, final = _WRITE * writes + _FAULT * loops, _WRITE * writes + _FAULT * faults
    final[batch.last] += _LAST_STEP
    steps = [
        StepDiagnosis(int(index), step.source, step.agent, score, live_score, False)
        for index, step, score, live_score in zip(
            batch.position, batch.steps, final.tolist(), live.tolist(), strict=True
        )
    ]
    # Good runs try shell commands that fail, and never need them again.
    counts = is_loop | (is_stuck & (batch.call_kind == batch.call_family))
    scores = np.log1p(sum_by(batch.run, max_by(batch.call_step, counts, len(batch)), len(batch.runs))).tolist()
    diagnoses = [
        Diagnosis(
            run=run,
            score=score,
            p_value=1.0,
            flagged=False,
            calibrated=False,
            caveat=_NO_MODEL_CAVEAT,
            has_precedent=False,
            model=NO_MODEL,
            distance=0.0,
            steps=steps[start:end],
        )
        for run, score, (start, end) in zip(batch.runs, scores, pairwise(batch.run_bounds.tolist()), strict=True)
    ]
    if explain:
        for diagnosis, start in zip(diagnoses, batch.run_bounds.tolist(), strict=False):
            suspect = diagnosis.suspect
            suspect.evidence = list(_evidence(batch, start + suspect.index, is_stuck, is_loop)) or [no_evidence()]
            suspect.precedents = []
    return diagnoses


def no_evidence() -> Evidence:
    reason = "oat found no specific evidence; this step ranks by its kind and place."
    return Evidence("stakes", "No single sign", reason, 0.0, specific=False)


def _failed_for_good(batch: Batch) -> Flags:
    """For each call: it failed, and no call of its kind is accepted in that step or a later one."""
    kinds = list(zip(batch.call_run.tolist(), batch.call_kind.tolist(), strict=True))
    steps, failed = batch.call_step.tolist(), batch.call_failed.tolist()
    last_accepted = {kind: step for kind, step, refused in zip(kinds, steps, failed, strict=True) if not refused}
    return np.array([last_accepted.get(kind, -1) < step for kind, step in zip(kinds, steps, strict=True)], np.bool_)


def _evidence(batch: Batch, step: int, is_stuck: Flags, is_loop: Flags) -> Iterator[Evidence]:
    for call in batch.calls_of(step):
        tool = f"`{one_line(batch.call_kinds[call].name, _LONGEST_NAME)}`"
        if is_stuck[call]:
            reason = f"{tool} failed here, and no later call to it was accepted."
            yield Evidence("tool_error", f"{tool} failed and never worked again", reason, _FAULT)
            return
        if is_loop[call]:
            reason = (
                f"The same call to {tool} had already given this result {batch.repeats.same_results[call]:.0f} times."
            )
            yield Evidence("repetition", f"{tool} repeated with the same result", reason, _FAULT)
            return
