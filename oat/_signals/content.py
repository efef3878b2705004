"""Is the action, or what came back, unusual for this kind of step?"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from oat._arrays import Reals
from oat._signals.base import Finding, Samples, Signal, Term, Terms, Time, Weight


class Content(Signal):
    name = "content"
    terms = (
        Term("action", Time.BEFORE_CALL, Weight(step=0.2, run=0.1)),
        Term("observation", Time.AFTER_RESULT, Weight(step=0.2, run=0.1)),
    )

    def samples(self) -> Iterator[tuple[str, Samples]]:
        forecast = self.given.forecast
        yield "action error", Samples(forecast.classes, forecast.action_error, self.batch.run)
        yield "observation error", Samples(forecast.classes, forecast.observation_error, self.batch.run)

    @cached_property
    def _ratios(self) -> dict[str, Reals]:
        """The CDE's squared error, over its usual error on that kind."""
        forecast = self.given.forecast
        errors = {"action": forecast.action_error, "observation": forecast.observation_error}
        # The constant keeps a kind that is always the same from making any change look huge.
        return {
            term: (error + 0.1) / (self.usual[f"{term} error"].pooled_mean(forecast.classes, 0.5) + 0.1)
            for term, error in errors.items()
        }

    def live(self) -> Terms:
        return {term: np.log(np.clip(ratio, 1, 8)) for term, ratio in self._ratios.items()}

    def describe(self, term: str, step: int) -> Finding | None:
        if (ratio := self._ratios[term][step]) < 1.8:
            return None
        named = self.given.named(step)
        what = f"The content of {named}" if term == "action" else f"What came back after {named}"
        return Finding(
            f"{what} is unusual", f"{what} is {ratio:.1f} times as far from the expected as in successes.", True
        )
