"""One measure of a method beside the best simple rule, with the resamples that give its interval."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from experiments.accuracy import rules
from experiments.accuracy.methods import Method
from experiments.accuracy.settings import Drawn, Setting
from oat._apps.evaluation.bootstrap import RESAMPLES, Estimate, best_of
from oat._arrays import Reals


class Contest(NamedTuple):
    """Each array holds the figure and then its resamples."""

    own: Reals
    rival: Reals
    rule: str = ""

    @classmethod
    def over(cls, settings: Sequence[Setting], measure: str, method: Method) -> Contest | None:
        """The mean over the settings that the measure applies to. The best rule is picked afresh in each."""
        contests = [
            cls(own, _of_rule(setting, rule, RESAMPLES)[measure], rule)
            for setting in settings
            if not math.isnan((own := _drawn(setting, method)[measure])[0])
            for rule, _ in [best_rule(setting, measure)]
        ]
        if len(contests) < 2:
            return contests[0] if contests else None
        owns, rivals, _ = zip(*contests, strict=True)
        return cls(np.mean(owns, axis=0), np.mean(rivals, axis=0))

    @property
    def gain(self) -> Estimate:
        return Estimate.of(self.own - self.rival)

    @property
    def standing(self) -> str:
        return "ahead" if self.gain.low > 0 else "behind" if self.gain.high < 0 else "no clear gap"

    @property
    def cells(self) -> list[str]:
        rule = f" ({self.rule})" if self.rule else ""
        return [f"{self.own[0]:.2f}", f"{self.rival[0]:.2f}{rule}", f"{self.gain:+.2f}"]


def best_rule(setting: Setting, measure: str) -> tuple[str, float]:
    """Its name and its figure, which is NaN where the measure does not apply."""
    figures = {rule: _of_rule(setting, rule, resamples=0) for rule in rules.verdicts(setting)}
    rule = best_of(figures, measure, figures) or "random"
    return rule, float(figures[rule][measure][0])


def flagged(settings: Sequence[Setting], method: Method) -> str:
    """The mean shares of the failures and of the successes."""
    shares = (
        [_drawn(setting, method)[measure][0] for setting in settings] for measure in ("run_recall", "false_alarm")
    )
    return " / ".join(f"{np.mean(own):.0%}" for own in shares)


@cache
def _drawn(setting: Setting, method: Method) -> Drawn:
    return setting.draw(method(setting))


@cache
def _of_rule(setting: Setting, rule: str, resamples: int) -> Drawn:
    return setting.draw(rules.verdicts(setting)[rule], resamples)
