"""What a monitor says of each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import msgspec

from oat._model.live import LiveScore

Stage = Literal["before", "after"]


class StepVerdict(msgspec.Struct, frozen=True, gc=False):
    """What is known of one step so far. Higher scores are worse."""

    index: int
    source: int
    stage: Stage
    """Whether the verdict rests on the action alone, or also on what came back."""
    score: float
    p_value: float
    """About the share of successful runs that ever reach this score."""
    alarm: bool
    reasons: list[str]
    """Strongest first, and masked. Empty where there is no alarm."""


class Verdicts:
    """The latest verdict on each step of one run. `masked` hides the secrets in an alarm's reasons."""

    def __init__(self, alpha: float, masked: Callable[[list[str]], list[str]]) -> None:
        self._alpha, self._masked = alpha, masked
        self.latest: list[StepVerdict] = []
        self.first_alarm: StepVerdict | None = None

    def of(self, live: LiveScore, source: int, stage: Stage) -> StepVerdict:
        alarm = live.p_value <= self._alpha
        reasons = self._masked([evidence.reason for evidence in live.evidence]) if alarm else []
        return StepVerdict(live.index, source, stage, live.score, live.p_value, alarm, reasons)

    def record(self, verdict: StepVerdict) -> bool:
        """Keep a verdict, and say whether it is new or differs from the last one on its step."""
        if verdict.index == len(self.latest):
            self.latest.append(verdict)
        elif self.latest[verdict.index] == verdict:
            return False
        else:
            self.latest[verdict.index] = verdict
        if verdict.alarm and self.first_alarm is None:
            self.first_alarm = verdict
        return True
