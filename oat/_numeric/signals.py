"""The signs that an episode is going wrong, and how they add up over its rows.

Each sign is a statistic of a row, standardised by its values in held-out successes. What it has beyond an allowance
is summed by a CUSUM, so a small deviation that lasts counts as much as a large one that does not.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from oat._arrays import Flags, Ints, Reals
from oat._numeric.forecasting import Forecast
from oat._numeric.rows import Rows
from oat_kernels import cusum, smooth

DEGREES_OF_FREEDOM = 5
_SMOOTHING = 0.2
_ALLOWANCE = 0.65
_STUCK_ALLOWANCE = 1.0
"""Higher, since the worst of many channels is taken."""
_DISTRUST = 2
_MOST_REASSURING = -4.0
_WITHOUT_DATA = -0.05
"""A row with nothing to measure is evidence neither way. It is just under zero so that no deviation starts there."""
_LEAST_MOVEMENT = 0.02
_LEAST_DISTANCE = 1e-3
_LEAST_ERROR_SPREAD = 0.3
_LEAST_STATISTIC_SPREAD = 0.1
_USUAL = 0.8
"""A signal's sum is measured against the peak that this share of the successes stays under."""
_LEAST_PEAK = 2.0
_LONG = 0.9

Kind = Literal["error", "drift", "still", "distance", "stuck"]


class Signal(NamedTuple):
    kind: Kind
    group: str | None
    """None where it reads all axes."""


def signals_of(groups: dict[str, slice]) -> list[Signal]:
    """In the order of the statistics. The last has a statistic for each axis, and the others have one."""
    by_group = [Signal(kind, group) for group in groups for kind in ("error", "drift", "still")]
    return [*by_group, Signal("distance", None), Signal("stuck", None)]


class Standard(msgspec.Struct, frozen=True):
    """The mean and the spread of some columns in held-out successes."""

    means: Reals
    spreads: Reals

    @classmethod
    def of_errors(cls, errors: Reals) -> Standard:
        return cls._of(_as_normal(errors), _LEAST_ERROR_SPREAD)

    @classmethod
    def of_statistics(cls, statistics: Reals) -> Standard:
        return cls._of(statistics, _LEAST_STATISTIC_SPREAD)

    @classmethod
    def _of(cls, values: Reals, least_spread: float) -> Standard:
        known = np.ma.masked_invalid(values)
        return cls(known.mean(axis=0).filled(0), np.maximum(known.std(axis=0).filled(1), least_spread))

    def __call__(self, values: Reals) -> Reals:
        return (values - self.means) / self.spreads

    def has_size(self, size: int) -> bool:
        return self.means.shape == self.spreads.shape == (size,) and bool((self.spreads > 0).all())


class Durations(msgspec.Struct, frozen=True):
    """How long successes last, in usual gaps."""

    short: float
    median: float
    long: float

    @classmethod
    def of(cls, durations: Reals) -> Durations:
        return cls(*np.quantile(durations, [1 - _LONG, 0.5, _LONG]).tolist())

    def lateness(self, times: Reals) -> Reals:
        """About 1 at the end of a long success."""
        return np.maximum(times - self.median, 0) / (abs(self.long - self.median) + 1)

    def earliness(self, durations: Reals) -> Reals:
        return np.maximum(self.median - durations, 0) / (abs(self.median - self.short) + 1)


def errors_of(rows: Rows, forecast: Forecast) -> Reals:
    """(rows, axes): how many spreads each value lies from its forecast, or NaN where it is missing."""
    return np.where(rows.seen, (rows.values - forecast.expected) / forecast.spreads, np.nan)


def statistics_of(
    rows: Rows, forecast: Forecast, distances: Reals, groups: dict[str, slice], usual_errors: Standard, trend: Reals
) -> Reals:
    """(rows, statistics), with NaN where there is nothing to measure. `trend` is brought up to date."""
    errors = errors_of(rows, forecast)
    trends = smooth(usual_errors(_as_normal(errors)), rows.bounds, _SMOOTHING, trend)
    could_move = rows.is_consecutive & (rows.gaps > 0)
    movements = np.where(could_move, np.abs(rows.changes) / forecast.spreads, np.nan)
    columns = []
    for group in groups.values():
        seen = rows.seen[:, group]
        columns += [
            np.log1p(_mean_square(errors[:, group], seen)),
            np.sqrt(_mean_square(trends[:, group], seen)),
            _stillness(np.sqrt(_mean_square(movements[:, group], could_move[:, group]))),
        ]
    columns.append(np.where(rows.seen.any(axis=1), np.log(distances + _LEAST_DISTANCE), np.nan))
    return np.column_stack([*columns, _stillness(movements)])


def gains_of(standardised: Reals, rows: Rows, usual_completeness: float) -> Reals:
    """What each statistic adds to its sum. A row counts less where more is missing than usual."""
    axes = rows.values.shape[1]
    trust = np.minimum(rows.completeness / usual_completeness, 1)[:, None] ** _DISTRUST
    allowances = np.repeat([_ALLOWANCE, _STUCK_ALLOWANCE], [standardised.shape[1] - axes, axes])
    gains: Reals = np.maximum(standardised * trust, _MOST_REASSURING) - allowances
    return np.nan_to_num(gains, nan=_WITHOUT_DATA)


def sums_ahead(gains: Reals, bounds: Ints) -> Reals:
    """The most that each statistic gains over a stretch that starts at the row. It peaks where a deviation begins."""
    sums = np.zeros((len(bounds) - 1, gains.shape[1]))
    return cusum(np.ascontiguousarray(gains[::-1]), len(gains) - bounds[::-1], sums)[::-1]


def by_signal(sums: Reals, axes: int) -> Reals:
    """From (rows, statistics) to (rows, signals)."""
    return np.column_stack([sums[:, :-axes], sums[:, -axes:].max(axis=1)])


def usual_peaks(signal_sums: Reals, bounds: Ints) -> Reals:
    peaks = np.maximum.reduceat(signal_sums, bounds[:-1])
    return np.asarray(np.quantile(peaks, _USUAL, axis=0) + _LEAST_PEAK)


def _as_normal(errors: Reals) -> Reals:
    """Pull in the heavy tails, so that one jolt does not pass for a trend."""
    return np.asarray(np.sign(errors) * np.sqrt((DEGREES_OF_FREEDOM + 1) * np.log1p(errors**2 / DEGREES_OF_FREEDOM)))


def _mean_square(values: Reals, usable: Flags) -> Reals:
    counts = usable.sum(axis=1)
    return np.asarray(np.where(usable, values**2, 0).sum(axis=1) / np.where(counts > 0, counts, np.nan))


def _stillness(movements: Reals) -> Reals:
    return -np.log(movements + _LEAST_MOVEMENT)
