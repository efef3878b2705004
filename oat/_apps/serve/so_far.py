"""The verdict on a run that may go on. It rests on live scores, which do not ask whether the run ended well."""

from __future__ import annotations

from msgspec.structs import replace

from oat._data.diagnosis import Diagnosis, StepDiagnosis
from oat._model.live import LiveScorer
from oat._model.scorer import Scorer

# A good run is judged so far, and again when it is over. The last verdict takes all of alpha, to be that of
# `oat score`. The earlier ones share this part of it, so that they seldom flag a run that the last one clears.
_SHARE_OF_ALPHA = 0.5


def judged_so_far(as_finished: Diagnosis, scorer: Scorer, alpha: float, explain: bool) -> Diagnosis:
    """Replace the scores of a finished run with live ones. It raises OatError for a model that has none."""
    run = as_finished.run
    live = LiveScorer(scorer, run)
    steps: list[StepDiagnosis] = []
    highest, lowest_p = -float("inf"), 1.0
    for index, step in enumerate(run.steps):
        # What the last step is still waiting for must not count as missing.
        is_answered = all(call.result is not None for call in step.calls) if step.calls else bool(step.reply)
        found = live.after(step) if is_answered or step is not run.steps[-1] else live.before(step)
        live.commit()
        p_value = min(1.0, found.p_value / _SHARE_OF_ALPHA)
        breaks_a_rule = p_value == 0
        evidence = (
            found.evidence if breaks_a_rule or (explain and (p_value <= alpha or found.score > highest)) else None
        )
        steps.append(
            StepDiagnosis(index, step.source, step.agent, found.score, found.score, p_value <= alpha, evidence)
        )
        highest, lowest_p = max(highest, found.score), min(lowest_p, p_value)
    for judged in steps:
        if not judged.flagged and judged.score < highest:
            judged.evidence = None
    return replace(
        as_finished, score=highest, p_value=lowest_p, flagged=lowest_p <= alpha, steps=steps, comparison=None
    )
