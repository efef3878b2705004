"""Conformal p-values, and a scale for scores, from successes that the scoring parts never saw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Flags, Reals, require
from oat._io.text import counted
from oat_kernels import BODY, calibrate

SMALLEST_GROUP = 10
_FEWEST_TASKS = 9
SURE = 2.7
"""A finding of a sure check flags a run by itself above this strength."""
_SURE_OFFSET = 0.2
"""This puts a strength on the scale of -log p."""
_LEAST_SPREAD = 0.5
"""Where the successes score nearly alike, the gaps between them are noise, and a run must clear a margin."""
_LESSER_SHARE = 0.25


class Scale(msgspec.Struct, frozen=True, dict=True):
    held_out: Reals
    """One raw score for each success, sorted."""

    def __post_init__(self) -> None:
        require(self.held_out.ndim == 1 and len(self.held_out), "the calibration scores")

    @cached_property
    def _shape(self) -> tuple[Reals, Reals, float]:
        ranks = np.multiply(BODY, len(self.held_out) - 1)
        knots = np.interp(ranks, np.arange(len(self.held_out)), self.held_out) + 1e-3 * np.arange(len(BODY))
        excess = self.held_out[self.held_out > knots[-1]] - knots[-1]
        # One imagined excess steadies a tail of few scores.
        tail = (excess.sum() + max(0.2, 0.5 * self.held_out.std())) / (len(excess) + 1)
        return self.held_out.astype(np.float64), knots, float(tail)

    def calibrated(self, raw: Reals) -> Reals:
        """(2, len(raw)): the scores, which are about -log p, and the p-values."""
        calibrate(out := np.empty((2, len(raw))), np.array(raw, np.float64), *self._shape)
        return out

    def scores(self, raw: Reals) -> Reals:
        return self.calibrated(raw)[0, :]

    def p_values(self, raw: Reals) -> Reals:
        return self.calibrated(raw)[1, :]


class HeldOut(NamedTuple):
    """For each success: its raw score, its highest step, and its highest live step."""

    runs: Reals
    steps: Reals
    live: Reals

    def chosen(self, rows: Flags) -> HeldOut:
        return HeldOut(*(column[rows] for column in self))


class RunScale:
    """A run is as odd as its forecast or its surest finding makes it, whichever is more."""

    def __init__(self, held_out: Reals, sure: Reals | None) -> None:
        self._forecast, self._has_checks = Scale(np.sort(held_out)), sure is not None
        self._margin = max(0.0, _LEAST_SPREAD - float(held_out.std())) * self._has_checks
        self._both = self._forecast if sure is None else Scale(np.sort(self._combined(held_out, sure)))

    def _combined(self, raw: Reals, sure: Reals) -> Reals:
        if not self._has_checks:
            return raw
        lesser, greater = np.sort([self._forecast.scores(raw), np.where(sure > SURE, sure + _SURE_OFFSET, 0)], axis=0)
        combined: Reals = greater + _LESSER_SHARE * lesser
        return combined

    def scores(self, raw: Reals, sure: Reals) -> Reals:
        return self._both.scores(self._combined(raw, sure))

    def p_values(self, raw: Reals, sure: Reals) -> Reals:
        return self._both.p_values(self._combined(raw - self._margin, sure))

    def held_out_scores(self) -> Reals:
        return self._both.scores(self._both.held_out)


class Scales(NamedTuple):
    runs: Scale
    steps: Scale
    live: Scale


class Calibration(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """Each success is scored with the other successes of its task hidden, visible, and with just one of them."""

    hidden: HeldOut
    visible: HeldOut
    has_precedent: Flags
    has_live_precedent: Flags
    single: HeldOut | None = None
    tasks: int | None = None
    """How many tasks the successes had. Only the default method has this, `single` and `sure`."""
    sure: tuple[Reals, Reals, Reals] | None = None
    """Each success's surest finding with no precedent in sight, with one, and with all."""
    ungraded: bool = False
    """Runs with no outcome stood in for the successes."""

    def __post_init__(self) -> None:
        flags = self.has_precedent, self.has_live_precedent
        columns = *self.hidden, *self.visible, *(self.single or ()), *(self.sure or ()), *flags
        require(len(self) and all(column.shape == (len(self),) for column in columns), "the calibration scores")

    def __len__(self) -> int:
        return self.has_precedent.size

    @property
    def pooled(self) -> bool:
        """Too few successes share a task to calibrate runs with precedent on those alone."""
        return int(self.has_precedent.sum()) < SMALLEST_GROUP

    @cached_property
    def by_precedents(self) -> tuple[Scales, Scales, Scales]:
        """For runs with no precedent, with one, and with more."""
        shared = self.has_precedent, self.has_precedent, self.has_live_precedent
        return (
            Scales(*(Scale(np.sort(column)) for column in self.hidden)),
            self._scales(self.single or self.visible, shared),
            self._scales(self.visible, shared),
        )

    @cached_property
    def of_runs(self) -> list[RunScale]:
        """For runs with no precedent, with one, and with more."""
        views, shared = (self.hidden, self.single or self.visible, self.visible), self.has_precedent | self.pooled
        rows = np.ones(len(self), np.bool_), shared, shared
        return [
            RunScale(views[group].runs[rows[group]], self.sure[group][rows[group]] if self.sure else None)
            for group in range(len(views))
        ]

    @property
    def groups(self) -> tuple[Scales, Scales]:
        """For runs without precedent, and with several."""
        return self.by_precedents[0], self.by_precedents[2]

    @staticmethod
    def _scales(held_out: HeldOut, members: Sequence[Flags]) -> Scales:
        pairs = zip(held_out, members, strict=True)
        chosen = (column[rows] if rows.sum() >= SMALLEST_GROUP else column for column, rows in pairs)
        return Scales(*(Scale(np.sort(column)) for column in chosen))

    def doubt(self, has_precedent: bool) -> str | None:
        """Why the p-value of such a run promises nothing, if that is so."""
        if self.ungraded:
            return "the model was fitted on runs with no outcome, so what it takes for successes are only typical runs."
        if self.tasks is None:
            return None
        if (self.pooled or not has_precedent) and self.tasks < min(_FEWEST_TASKS, len(self)):
            return (
                f"the model's successes have only {counted(self.tasks, 'task')}, so it cannot tell how far good runs "
                f"of a new task differ. Fit on at least {_FEWEST_TASKS} tasks."
            )
        return None

    def caveats(self, alpha: float) -> list[str]:
        needed = math.ceil(1 / alpha - 1e-9) - 1
        if len(self) < needed:
            smallest = math.ceil(1000 / (len(self) + 1)) / 1000
            return [
                f"alpha {alpha:g} needs {counted(needed, 'success')}, and the model has {len(self)}, so no run can be "
                f"flagged. The smallest alpha it can promise is {smallest:g}; scores still rank runs."
            ]
        if (shared := min(len(scale.held_out) for scale in self.by_precedents[2])) < needed:
            return [
                f"alpha {alpha:g} needs {needed} successes that share a task with another, and the model has {shared}, "
                "so no run with precedent can be flagged. Scores still rank runs."
            ]
        return []
