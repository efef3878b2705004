"""Conformal p-values, and a scale for scores, from successes that the scoring parts never saw."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Flags, Reals, require
from oat._io.text import counted

SMALLEST_GROUP = 30
_BODY = np.array([0.05, 0.2, 0.4, 0.6, 0.8])


class Scale(msgspec.Struct, frozen=True, dict=True):
    held_out: Reals
    """One raw score for each success, sorted."""

    def __post_init__(self) -> None:
        require(self.held_out.ndim == 1 and len(self.held_out), "the calibration scores")

    def p_values(self, raw: Reals) -> Reals:
        """Ties count against a flag."""
        count = len(self.held_out)
        return (count - np.searchsorted(self.held_out, raw - 1e-9) + 1) / (count + 1)

    @cached_property
    def _shape(self) -> tuple[Reals, float]:
        knots = np.quantile(self.held_out, _BODY) + 1e-3 * np.arange(len(_BODY))
        excess = self.held_out[self.held_out > knots[-1]] - knots[-1]
        # One imagined excess steadies a tail of few scores.
        return knots, float((excess.sum() + max(0.2, 0.5 * self.held_out.std())) / (len(excess) + 1))

    def scores(self, raw: Reals) -> Reals:
        """About -log p: smoothed, strictly rising, and with an exponential tail beyond the successes."""
        (knots, tail), levels = self._shape, -np.log1p(-_BODY)
        below = levels[0] / (1 + np.maximum(knots[0] - raw, 0))
        within: Reals = np.interp(raw, knots, levels) + np.maximum(raw - knots[-1], 0) / tail
        return np.where(raw < knots[0], below, within)


class HeldOut(NamedTuple):
    """For each success: its raw score, its highest step, and its highest live step."""

    runs: Reals
    steps: Reals
    live: Reals

    def chosen(self, rows: Flags) -> HeldOut:
        return HeldOut(*(column[rows] for column in self))


class Scales(NamedTuple):
    runs: Scale
    steps: Scale
    live: Scale


class Calibration(msgspec.Struct, frozen=True, dict=True):
    """Each success is scored twice: with the other successes of its task hidden, and with them visible."""

    hidden: HeldOut
    visible: HeldOut
    has_precedent: Flags
    has_live_precedent: Flags

    def __post_init__(self) -> None:
        columns = *self.hidden, *self.visible, self.has_precedent, self.has_live_precedent
        require(len(self) and all(column.shape == (len(self),) for column in columns), "the calibration scores")

    def __len__(self) -> int:
        return self.has_precedent.size

    @property
    def pooled(self) -> bool:
        """Too few successes share a task to calibrate runs with precedent on those alone."""
        return int(self.has_precedent.sum()) < SMALLEST_GROUP

    @cached_property
    def groups(self) -> tuple[Scales, Scales]:
        """For runs without precedent, and with."""
        members = self.has_precedent, self.has_precedent, self.has_live_precedent
        with_precedent = (
            column[rows] if rows.sum() >= SMALLEST_GROUP else column
            for column, rows in zip(self.visible, members, strict=True)
        )
        return Scales(*(Scale(np.sort(column)) for column in self.hidden)), Scales(
            *(Scale(np.sort(column)) for column in with_precedent)
        )

    def joined(self, other: Calibration) -> Calibration:
        return Calibration(
            HeldOut(*map(np.append, self.hidden, other.hidden)),
            HeldOut(*map(np.append, self.visible, other.visible)),
            np.append(self.has_precedent, other.has_precedent),
            np.append(self.has_live_precedent, other.has_live_precedent),
        )

    def caveats(self, alpha: float) -> list[str]:
        needed = math.ceil(1 / alpha - 1e-9) - 1
        if len(self) < needed:
            smallest = math.ceil(1000 / (len(self) + 1)) / 1000
            return [
                f"alpha {alpha:g} needs {counted(needed, 'success')}, and the model has {len(self)}, so no run can be "
                f"flagged. The smallest alpha it can promise is {smallest:g}; scores still rank runs."
            ]
        if not self.pooled and (shared := int(self.has_precedent.sum())) < needed:
            return [
                f"alpha {alpha:g} needs {needed} successes that share a task with another, and the model has {shared}, "
                "so no run with precedent can be flagged. Scores still rank runs."
            ]
        return []
