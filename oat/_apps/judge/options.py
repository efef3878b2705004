"""What a gate is asked to let through."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real

import msgspec

from oat._data.runs import Run
from oat._errors import OatError
from oat._model.scorer import DEFAULT_ALPHA, check_alpha

DEFAULT_BUDGET = 0.2
DEFAULT_EXCERPT_CHARS = 4000
SHORTEST_EXCERPT = 1500


@dataclass(frozen=True)
class GateOptions:
    alpha: float | None = None
    budget: float | None = None
    limit: int | None = None
    per_pattern: int | None = None
    sample: float = 0.0
    seed: int = 0
    packet_chars: int = DEFAULT_EXCERPT_CHARS
    varied: bool = False
    """Part of the quota goes to a random sample, since varied verdicts teach more than those on the worst runs."""

    def __post_init__(self) -> None:
        ways = [name for name in ("alpha", "budget", "limit") if getattr(self, name) is not None]
        if len(ways) > 1:
            raise OatError(f"{' and '.join(ways)} each say how many runs to pass on. Give one of them.")
        if self.alpha is not None:
            check_alpha(self.alpha)
        for name, share in (("budget", self.budget), ("sample", self.sample)):
            if share is not None and not (_is(share, Real) and 0 <= share <= 1):
                raise OatError(f"{name} is {share!r}. Give a share from 0 to 1, such as 0.05 for 5% of the runs.")
        for name, least in (("limit", 0), ("per_pattern", 1), ("seed", 0), ("packet_chars", SHORTEST_EXCERPT)):
            number = getattr(self, name)
            if number is not None and not (_is(number, Integral) and number >= least):
                raise OatError(f"{name} is {number!r}. Give a whole number, {least:,} or more.")

    @property
    def flag_alpha(self) -> float:
        """The alpha behind each result's `flagged`."""
        return DEFAULT_ALPHA if self.alpha is None else self.alpha

    def quota(self, scored: int) -> int:
        """The most suspects to take from a batch."""
        if self.alpha is not None:
            return scored
        if self.limit is not None:
            return self.limit
        # In floating point 0.07 * 100 is just over 7, and would round up to 8.
        return math.ceil(Fraction(str(DEFAULT_BUDGET if self.budget is None else self.budget)) * scored)

    def random_key(self, run: Run) -> float:
        """Draw a number from 0 to 1 by the run's content and the seed, so order, threads and reruns change nothing."""
        digest = hashlib.sha256(b"%d %b" % (self.seed, msgspec.json.encode(run))).digest()
        return int.from_bytes(digest[:6]) / 2**48


def suspects_in(quota: int) -> int:
    """Say how much of a varied quota goes to the worst runs. The rest is a random sample."""
    return (3 * quota + 4) // 5


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
