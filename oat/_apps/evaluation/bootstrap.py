"""Intervals by resampling tasks, since the runs of one task tend to fail together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from oat._apps.evaluation.sheet import Sheet, Truth, Verdict, task_numbers
from oat._arrays import Reals

RESAMPLES = 1000


class Estimate(msgspec.Struct, frozen=True):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Reals) -> Estimate:
        """`draws` holds the figure itself, followed by its resamples."""
        usable = draws[~np.isnan(draws)]
        low, high = np.quantile(usable, [0.025, 0.975]) if len(usable) else (math.nan, math.nan)
        return cls(float(draws[0]), float(low), float(high))

    def __format__(self, spec: str) -> str:
        spec = spec or ".2f"
        return "-" if math.isnan(self.value) else f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def draws(
    truths: Sequence[Truth], verdicts: Sequence[Verdict], resamples: int = RESAMPLES, seed: int = 0
) -> dict[str, Reals]:
    """For each measure, the figure and then its resamples. One seed gives every method the same resamples."""
    sheet, tasks, random = Sheet(truths, verdicts), task_numbers(truths), np.random.default_rng(seed)
    count = int(tasks.max()) + 1
    rows = [sheet.figures()]
    for _ in range(resamples):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        rows.append(sheet.figures(times[tasks].astype(np.float64)))
    return {measure: np.array([row[measure] for row in rows]) for measure in rows[0]}


def best_of(rivals: Iterable[str], measure: str, drawn: Mapping[str, Mapping[str, Reals]]) -> str | None:
    """The rival with the highest figure. It is chosen on the runs that it is measured on, which favours it."""
    able = [rival for rival in rivals if not math.isnan(drawn[rival][measure][0])]
    return max(able, key=lambda rival: drawn[rival][measure][0], default=None)
