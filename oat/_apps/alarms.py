"""What a gate or a monitor checks before it starts."""

from __future__ import annotations

from oat._errors import OatError
from oat._model.scorer import Scorer


def require_alarms(scorer: Scorer, alpha: float) -> None:
    """Refuse a model that can never raise the alarm, since it would pass every broken run as good."""
    if caveats := scorer.caveats(alpha):
        raise OatError(
            f"this would let every run through: {' '.join(caveats)} Fit on more successes, or give a larger alpha."
        )
