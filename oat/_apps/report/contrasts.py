"""What failures share or lack, beside successes."""

from __future__ import annotations

import msgspec


class Contrast(msgspec.Struct, kw_only=True, frozen=True):
    """A fact that holds of failures far more often than of successes of the same or like tasks."""

    sentence: str
    """Such as "18 of 22 failures never call `get_policy`; 15 of 18 successes do"."""
    failures_with: int
    """How many failures the fact holds of. In the example, the fact is that a run never makes the call."""
    failures: int
    successes_with: int
    successes: int
    p_value: float
    """Corrected for the number of facts that were tried."""
    run_ids: list[str] = []
    """Failures that the fact holds of, the best examples first."""
