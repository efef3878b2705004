"""From episodes to raw scores. A whole batch and one live row take the same path."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import msgspec
import numpy as np

from oat._arrays import Ints, Reals, Vectors, require
from oat._data.series import Series
from oat._numeric.forecasting import Forecast, Forecaster
from oat._numeric.rows import History, Rows
from oat._numeric.signals import Durations, Standard, by_signal, gains_of, signals_of, statistics_of, sums_ahead
from oat._numeric.space import Space
from oat._numeric.states import Band, Nearest, States
from oat_kernels import cusum

_OPENING_ROWS = 5
_LEAST_OPENING_DISTANCE = 0.1
_NEXT_TO_NOTHING = 0.1
_ORDINARY = 2.0
"""All signals together often reach this level in a success."""
_UNDER_THE_SUSPECT = 0.99


class Usual(msgspec.Struct, frozen=True):
    """What held-out successes are like, to measure other episodes by."""

    errors: Standard
    statistics: Standard
    peaks: Reals
    durations: Durations
    completeness: float
    opening_distance: float


class Detector(msgspec.Struct, frozen=True):
    space: Space
    forecaster: Forecaster
    states: States
    band: Band
    usual: Usual

    def __post_init__(self) -> None:
        axes, signals, usual = len(self.space.names), len(signals_of(self.space.groups)), self.usual
        self.forecaster.check(list(self.space.groups.values()))
        require(self.states.points.shape[1] == axes, "the stored states and the channels")
        require(self.band.times.ndim == 1 and self.band.edges.shape == (2, len(self.band.times), axes), "the bands")
        require(
            usual.errors.has_size(axes)
            and usual.statistics.has_size(signals - 1 + axes)
            and usual.peaks.shape == (signals,)
            and min(usual.peaks.min(), usual.completeness, usual.opening_distance) > 0,
            "the signals and their usual values",
        )


@dataclass
class Progress:
    """All that scoring remembers of some episodes' earlier rows."""

    history: History
    cde_states: Vectors
    trend: Reals
    sums: Reals

    @classmethod
    def at_start(cls, detector: Detector, episodes: int) -> Progress:
        forecaster, usual = detector.forecaster, detector.usual
        return cls(
            History.at_start(episodes, forecaster.motion.opening),
            forecaster.first_states(episodes),
            np.zeros((episodes, len(usual.errors.means))),
            np.zeros((episodes, len(usual.statistics.means))),
        )


@dataclass(frozen=True)
class Measured:
    """A signal's level is its sum, in units of the peak that is usual in a success."""

    rows: Rows
    forecast: Forecast
    nearest: Nearest
    gains: Reals
    sums: Reals
    usual: Usual

    def levels(self, sums: Reals) -> Reals:
        return by_signal(sums, self.rows.values.shape[1]) / self.usual.peaks

    def leading(self, sums: Reals) -> tuple[list[int], int]:
        """From one row's sums: the statistic that sets each signal's level, and the axis that is most stuck."""
        axes = self.rows.values.shape[1]
        stuck_axis, others = int(sums[-axes:].argmax()), len(sums) - axes
        return [*range(others), others + stuck_axis], stuck_axis

    @cached_property
    def lateness(self) -> Reals:
        return self.usual.durations.lateness(self.rows.times)

    @cached_property
    def earliness(self) -> Reals:
        """For each episode. Only its end can show it."""
        return self.usual.durations.earliness(self.rows.times[self.rows.bounds[1:] - 1])

    @cached_property
    def _so_far(self) -> Reals:
        return np.asarray(np.hypot(np.linalg.norm(self.levels(self.sums), axis=1), self.lateness))

    @cached_property
    def live(self) -> Reals:
        """For each row, from nothing later."""
        return np.log1p(self._so_far)

    @cached_property
    def highest_live(self) -> Reals:
        return np.maximum.reduceat(self.live, self.rows.bounds[:-1])

    @cached_property
    def runs(self) -> Reals:
        return np.log1p(np.hypot(np.maximum.reduceat(self._so_far, self.rows.bounds[:-1]), self.earliness))

    @cached_property
    def ahead(self) -> Reals:
        return sums_ahead(self.gains, self.rows.bounds)

    @cached_property
    def _to_come(self) -> Reals:
        return np.asarray(np.linalg.norm(self.levels(self.ahead), axis=1))

    @cached_property
    def onsets(self) -> Ints:
        """For each episode, the row of the batch at which its strongest deviation begins.

        Running late or ending early most often follows from something else, so it counts only where all else is
        ordinary.
        """
        onsets = []
        for episode, (start, end) in enumerate(pairwise(self.rows.bounds.tolist())):
            onset = start + int(self._to_come[start:end].argmax())
            strength = self._to_come[onset]
            # Rows that add next to nothing are chance, which may well precede a sudden fault.
            while onset + 1 < end and self._to_come[onset + 1] > strength - min(_NEXT_TO_NOTHING, strength / 10):
                onset += 1
            if strength < _ORDINARY and self.lateness[end - 1] > max(1, strength):
                onset = start + int((self.lateness[start:end] > 1).argmax())
            elif strength < _ORDINARY and self.earliness[episode] > max(1, strength):
                onset = end - 1
            onsets.append(onset)
        return np.array(onsets, np.int64)

    @cached_property
    def steps(self) -> Reals:
        """The onset has the episode's score. Earlier rows have the evidence so far, and later ones what is to come."""
        episode = self.rows.episode
        is_before = np.arange(len(episode)) < self.onsets[episode]
        steps = np.where(is_before, self.live, np.log1p(self._to_come))
        steps = np.minimum(steps, _UNDER_THE_SUSPECT * self.runs[episode])
        steps[self.onsets] = self.runs
        return steps


def measure(detector: Detector, episodes: Sequence[Series], progress: Progress | None = None) -> Measured:
    """With `progress`, the episodes' rows follow those that it has seen, and it is brought up to date."""
    progress = progress or Progress.at_start(detector, len(episodes))
    usual, groups = detector.usual, detector.space.groups
    rows = Rows(episodes, detector.space, progress.history)
    forecast, progress.cde_states = detector.forecaster.forecast(rows, list(groups.values()), progress.cde_states)
    nearest = detector.states.nearest(rows.values)
    statistics = statistics_of(rows, forecast, nearest.distances, groups, usual.errors, progress.trend)
    gains = gains_of(usual.statistics(statistics), rows, usual.completeness)
    return Measured(rows, forecast, nearest, gains, cusum(gains, rows.bounds, progress.sums), usual)


def opening_distances(rows: Rows, nearest: Nearest) -> Reals:
    """How far from the successes each episode starts. That tells a changed set-up, where later rows tell a fault."""
    is_opening = rows.position < _OPENING_ROWS
    means = np.bincount(rows.episode, nearest.distances * is_opening) / np.bincount(rows.episode, is_opening)
    return np.asarray(np.sqrt(means) + _LEAST_OPENING_DISTANCE)
