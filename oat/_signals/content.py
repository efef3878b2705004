"""Is the action, or what came back, unusual for this kind of step?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from oat._arrays import Reals, max_by
from oat._features.averages import Averages
from oat._features.caching import cached_property
from oat._signals.base import Finding, Signal, Term, Terms, Time, surprise

_LEAST_ERROR = 0.1
"""This keeps a kind that is always the same from making any change look huge."""
_WORTH_MENTIONING, _HIGHEST_RATIO = 1.8, 8
_USUAL_SURPRISE = 1.0


class Content(Signal):
    name = "content"
    cites_successes = True
    terms: ClassVar[tuple[Term, ...]] = (
        Term("action", Time.BEFORE_CALL, step=0.2, new=0.05, known=0.01),
        Term("observation", Time.AFTER_RESULT, step=0.2, new=0.05, known=0.01),
        Term("fact", Time.AFTER_RESULT, step=0.1, new=0.08, known=0.02),
    )

    def samples(self) -> Iterator[tuple[str, Averages]]:
        forecast = self.given.forecast
        yield "action error", Averages.of(forecast.classes, forecast.action_error)
        yield "observation error", Averages.of(forecast.classes, forecast.observation_error)

    @cached_property
    def _ratios(self) -> dict[str, Reals]:
        """The CDE's squared error, over its usual error on that kind."""
        forecast = self.given.forecast
        errors = {"action": forecast.action_error}
        if self.given.has_results:
            errors["observation"] = forecast.observation_error
        return {
            term: (error + _LEAST_ERROR)
            / (self.usual[f"{term} error"].pooled_mean(forecast.classes, 0.5) + _LEAST_ERROR)
            for term, error in errors.items()
        }

    def live(self) -> Terms:
        forecast, is_new = self.given.forecast, ~self.batch.repeats.is_retry
        terms = {term: np.log(ratio.clip(1, _HIGHEST_RATIO)) * is_new for term, ratio in self._ratios.items()}
        if not self.given.has_results:
            return terms
        surprises = surprise(forecast.fact_chances.astype(np.float64)) - _USUAL_SURPRISE
        return terms | {"fact": max_by(forecast.fact_steps, surprises, len(self.batch)) * is_new}

    def describe(self, term: str, step: int) -> Finding | None:
        # Analogy puts an unusual fact in words, with counts that bear it out.
        if term == "fact" or (ratio := self._ratios[term][step]) < _WORTH_MENTIONING:
            return None
        named = self.given.named(step)
        what = f"The content of {named}" if term == "action" else f"What came back after {named}"
        return Finding(
            f"{what} is unusual", f"{what} is unexpected: the forecast's error is {ratio:.1f} times the usual.", True
        )
