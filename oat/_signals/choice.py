"""Would a successful run do this kind of thing now?"""

from __future__ import annotations

import numpy as np

from oat._dynamics.control import END, OTHER
from oat._signals.base import Finding, Signal, Terms, Time


class Choice(Signal):
    name = "choice"
    terms = (("kind", Time.BEFORE_CALL), ("write", Time.BEFORE_CALL))

    def live(self) -> Terms:
        surprisal = np.log1p(self.scene.forecast.surprisal)
        return {"kind": surprisal, "write": surprisal * self.scene.writes}

    def describe(self, term: str, step: int) -> Finding | None:
        forecast, named = self.scene.forecast, self.scene.named(step)
        chances, chosen = forecast.chances[step], forecast.classes[step]
        likeliest = int(chances.argmax())
        if chances[chosen] > 0.15 or likeliest == chosen:
            return None
        if chosen == OTHER:
            return Finding(f"{named} is seldom or never used by successes", f"Successes seldom or never use {named}.")
        odds = f"{chances[chosen]:.0%}" if chances[chosen] >= 0.01 else "under 1%"
        usual = "to stop" if likeliest == END else self.scene.class_named(likeliest)
        return Finding(
            f"{named} comes at an unusual point",
            f"At such a point, successes go on with {named} {odds} of the time; "
            f"the likeliest choice is {usual} ({chances[likeliest]:.0%}).",
        )
