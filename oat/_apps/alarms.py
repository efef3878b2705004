"""What every guard checks before it starts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oat._errors import OatError

if TYPE_CHECKING:
    from oat._model.scorer import Scorer


def require_alarms(scorer: Scorer, alpha: float) -> None:
    """A guard that can never raise the alarm would pass every broken run as good."""
    if caveats := scorer.caveats(alpha):
        raise OatError(
            f"this would let every run through: {' '.join(caveats)} Fit on more successes, or give a larger alpha."
        )
