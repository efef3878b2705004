"""Would a successful run do this kind of thing now?"""

from __future__ import annotations

import numpy as np

from oat._dynamics.paths import END, OTHER
from oat._signals.base import Finding, Signal, Term, Terms, Time, Weight


class Choice(Signal):
    name = "choice"
    terms = (
        Term("kind", Time.BEFORE_CALL, Weight(step=0.3, run=0.1)),
        Term("startling", Time.BEFORE_CALL, Weight(step=0.2, run=0.3)),
    )

    def live(self) -> Terms:
        forecast = self.given.forecast
        # Where the CDE has no idea what comes next, no choice is startling.
        doubt = -(forecast.chances * np.log(forecast.chances + 1e-9)).sum(axis=1)
        return {"kind": np.log1p(forecast.surprisal), "startling": np.maximum(forecast.surprisal - doubt - 2, 0)}

    def describe(self, term: str, step: int) -> Finding | None:
        forecast, named = self.given.forecast, self.given.named(step)
        chances, chosen = forecast.chances[step], forecast.classes[step]
        likeliest = int(chances.argmax())
        if chances[chosen] > 0.15 or chances[likeliest] < 3 * chances[chosen]:
            return None
        if chosen == OTHER:
            return Finding(f"{named} used, which successes seldom use", f"Successes seldom or never use {named}.", True)
        odds = f"{chances[chosen]:.0%}" if chances[chosen] >= 0.01 else "under 1%"
        usual = "they stop" if likeliest == END else f"it is {self.given.class_named(likeliest)}"
        return Finding(
            f"{named} comes at an unusual point",
            f"In successes, {named} seldom comes at such a point ({odds}); "
            f"most often {usual} ({chances[likeliest]:.0%}).",
            vague=True,
        )
