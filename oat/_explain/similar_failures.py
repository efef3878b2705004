"""The earlier failures that resemble a run, in words."""

from __future__ import annotations

import numpy as np

from oat._checks.check import quoted
from oat._data.diagnosis import Evidence
from oat._data.held import HeldRuns
from oat._io.text import counted, one_line
from oat._ranking.outcomes import OutcomeModel, Predicted

SIMILAR_FAILURES = "similar_failures"
_TITLE = "Like earlier failures"
_NEAREST = 5
_LEAST_SIMILARITY = 0.2
"""On a scale from 0, for the usual similarity of two runs of the agent, to 1 for identical runs."""
_WORTH_MENTIONING = 0.1
_SOURCES = {"judge": "The judge", "file": "The label", "person": "A person"}


def like_failures(
    outcome_model: OutcomeModel, taught: Predicted, run: int, run_id: str, failures: HeldRuns
) -> list[Evidence]:
    """There is evidence only where most of the run's nearest graded runs failed."""
    similarity = taught.similarity[run]
    usual = np.quantile(similarity, 0.25)
    nearest = np.argsort(-similarity, kind="stable")[:_NEAREST]
    rows = outcome_model.failure_rows[nearest[similarity[nearest] >= usual + _LEAST_SIMILARITY * (1 - usual)]]
    alike = [other for other in map(failures.__getitem__, rows[rows >= 0].tolist()) if other.id != run_id]
    if len(alike) <= (rows < 0).sum():
        return []
    names = [one_line(other.id, 80) for other in alike]
    reason = f"Like {counted(len(alike), 'earlier failure')}: {', '.join(names)}."
    for name, other in zip(names, alike, strict=True):
        if other.grade and other.grade.reason:
            reason += f" {_SOURCES[other.grade.by]} said of {name}: {quoted(other.grade.reason)}"
            break
    weight = max(_WORTH_MENTIONING, taught.by_similarity[run].item())
    return [Evidence(SIMILAR_FAILURES, _TITLE, reason, weight, specific=False)]


def like_old_failures(correction: float, failures: int) -> list[Evidence]:
    """For a model that learnt from failures which it does not hold."""
    reason = f"Its calls or requests are like those of the {counted(failures, 'failure')} that the model learnt from."
    evidence = Evidence(SIMILAR_FAILURES, _TITLE, reason, float(correction), specific=False)
    return [evidence] if correction >= _WORTH_MENTIONING else []
