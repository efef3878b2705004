"""From successful episodes to a detector, and their scores by parts that never saw them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from oat._arrays import Ints, Vectors
from oat._data.series import Series
from oat._numeric.forecasting import Forecast, Forecaster
from oat._numeric.measuring import Detector, Measured, Usual, opening_distances
from oat._numeric.rows import History, Rows
from oat._numeric.signals import Durations, Standard, by_signal, errors_of, gains_of, statistics_of, usual_peaks
from oat._numeric.space import Space, in_order
from oat._numeric.states import Band, Nearest, States
from oat._ranking.calibration import HeldOut
from oat_kernels import cusum

_FOLDS = 4


def fit_detector(
    episodes: Sequence[Series], ids: list[str], seed: int, progress: Callable[[str, float], None]
) -> tuple[Detector, HeldOut, Ints]:
    """Also gives each success's held-out scores, and its fold."""
    space = Space.fit(episodes)
    progress("Training", 0.0)
    from oat._numeric.training import train

    openings = space.standardised(np.array([in_order(series, space)[0] for series in episodes]))
    opening: Vectors = np.ma.masked_invalid(openings).mean(axis=0).filled(0).astype(np.float32)
    rows = Rows(episodes, space, History.at_start(len(episodes), opening))
    folds = np.random.default_rng(seed).permutation(len(episodes)) % _FOLDS
    groups = list(space.groups.values())
    forecaster = train(rows, groups, opening, folds, seed, lambda share: progress("Training", share))
    progress("Calibrating", 0.0)
    states = States.of(rows, ids)
    held_out = _measured(rows, space, *_cross_fitted(rows, groups, forecaster, states, folds))
    detector = Detector(space, forecaster, states, Band.of(rows), held_out.usual)
    return detector, HeldOut(held_out.runs, held_out.runs, held_out.highest_live), folds


def _cross_fitted(
    rows: Rows, groups: list[slice], forecaster: Forecaster, states: States, folds: Ints
) -> tuple[Forecast, Nearest]:
    """Each row's forecast by the member that left its fold out, and its distance from the other folds' states."""
    merged, distances = np.empty((2, *rows.values.shape)), np.empty(len(rows))
    for fold in range(int(folds.max()) + 1):
        inside, member = folds[rows.episode] == fold, forecaster.member(fold)
        forecast, _ = member.forecast(rows, groups, member.first_states(len(folds)))
        merged[:, inside] = np.array(forecast)[:, inside]
        distances[inside] = states.among(folds != fold).nearest(rows.values[inside]).distances
    return Forecast(*merged), Nearest(np.zeros(len(rows), np.int64), distances)


def _measured(rows: Rows, space: Space, forecast: Forecast, nearest: Nearest) -> Measured:
    """As `measure` does, but learning at each stage what is usual."""
    episodes, axes = len(rows.bounds) - 1, len(space.names)
    errors = Standard.of_errors(errors_of(rows, forecast))
    statistics = statistics_of(rows, forecast, nearest.distances, space.groups, errors, np.zeros((episodes, axes)))
    standard = Standard.of_statistics(statistics)
    completeness = float(rows.completeness.mean())
    gains = gains_of(standard(statistics), rows, completeness)
    sums = cusum(gains, rows.bounds, np.zeros((episodes, gains.shape[1])))
    usual = Usual(
        errors,
        standard,
        usual_peaks(by_signal(sums, axes), rows.bounds),
        Durations.of(rows.times[rows.bounds[1:] - 1]),
        completeness,
        float(np.median(opening_distances(rows, nearest))),
    )
    return Measured(rows, forecast, nearest, gains, sums, usual)
