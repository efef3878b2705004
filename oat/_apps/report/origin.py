"""What a report needs to know beyond the diagnoses themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from oat._data.diagnosis import CallStatus, Diagnosis
from oat._data.runs import Run
from oat._model.measuring import call_statuses
from oat._model.scorer import Scorer


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where the diagnoses came from. Without `explain` and `call_statuses`, every one must come explained."""

    alpha: float
    held_out_scores: Sequence[float] = ()
    """The scores of successes that the model never saw, for the chart."""
    caveats: Sequence[str] = ()
    """Warnings for the top of every view."""
    if_uncalibrated: str = ""
    """The warning to show if any diagnosis is not calibrated, in place of the diagnoses' own caveats."""
    is_fitted_on_typical_runs: bool = False
    """Whether the model's runs had no outcome, so that the page must not call them successes."""
    explain: Callable[[list[Run]], list[Diagnosis]] | None = None
    """Scores runs again with explanations, so that only those which the report shows pay for one."""
    call_statuses: Callable[[Run], list[list[CallStatus]]] | None = None

    @classmethod
    def of(cls, scorer: Scorer, alpha: float) -> Origin:
        return cls(
            alpha=alpha,
            held_out_scores=scorer.held_out_scores(),
            caveats=scorer.caveats(alpha),
            is_fitted_on_typical_runs=scorer.stored.calibration.ungraded,
            explain=lambda runs: scorer.diagnose(runs, alpha, True),
            call_statuses=None if scorer.reads_episodes else partial(call_statuses, scorer.parts),
        )
