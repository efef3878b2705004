"""The kernels that episodes use, against torchcde and against slow, obvious twins."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
import torchcde
from torch.nn.functional import softsign

import oat
from oat._numeric.forecasting import increments, linear_inputs
from oat._numeric.measuring import Progress
from oat._numeric.rows import Rows
from oat._numeric.training import Network
from oat_kernels import cusum, integrate, look_back, smooth

BOUNDS = np.array([0, 1, 30, 50])


@pytest.fixture(scope="module")
def detector(drone_model):
    return drone_model._scorer.stored.detector


@pytest.fixture(scope="module")
def rows(detector):
    """Irregular times, with ties and a long pause, and missing values."""
    rng = np.random.default_rng(0)
    values = np.where(rng.random((40, 8)) < 0.1, np.nan, rng.normal(1, 0.3, (40, 8)))
    gaps = rng.choice([0, 0.013, 0.05, 0.11, 3], 40)
    [run] = oat.read({"time": gaps.cumsum(), **dict(zip(detector.space.names, values.T, strict=True))})
    return Rows([run.series], detector.space, Progress.at_start(detector, 1).history)


def test_the_kernel_equals_torchcde_on_irregular_times(detector, rows):
    forecaster, changes = detector.forecaster, increments(rows)
    assert len(np.unique(changes[:, 0].round(3))) >= 4
    classes = np.zeros(len(rows), np.int64)
    states = np.concatenate(integrate(forecaster.field, forecaster.first_states(1), classes, changes, rows.bounds))
    path = torch.from_numpy(np.vstack([0 * changes[:1], changes])).double().cumsum(0)
    # The knots lie at the rows' own times. A solver needs those to rise strictly, so ties are parted by a hair.
    knots = torch.from_numpy(np.concatenate([[-1], rows.times + 1e-3 * np.arange(len(rows))]))
    control = torchcde.LinearInterpolation(path, knots)
    for member in range(states.shape[1]):
        _, drive, down, up, leak = (torch.from_numpy(part[member]).double() for part in forecaster.field)

        def matrix(time, state, drive=drive, down=down, up=up, leak=leak):
            field = (1 + softsign(state @ down @ up))[:, None] * drive.T
            field[:, 0] -= leak * state
            return field

        start = torch.zeros(states.shape[2], dtype=torch.float64)
        expected = torchcde.cdeint(
            control, matrix, start, knots, adjoint=False, method="euler", options={"perturb": True}
        )
        np.testing.assert_allclose(states[:, member], expected, atol=1e-4, rtol=1e-4)


def test_scoring_computes_what_training_computed(detector, rows):
    generator, motion = torch.Generator().manual_seed(0), detector.forecaster.motion
    groups, linear = list(detector.space.groups.values()), [head.linear for head in detector.forecaster.heads]
    network = Network(4, rows, groups, motion, generator).requires_grad_(False)
    for weights in network.parameters():
        weights += 0.1 * torch.randn(weights.shape, generator=generator)
    forecaster = network.export(motion, linear)
    corrections, log_spreads, _ = network(
        torch.from_numpy(forecaster.first_states(1)).transpose(0, 1), torch.arange(40)[None]
    )
    changes = np.concatenate([linear_inputs(rows, g) @ w for g, w in zip(groups, linear, strict=True)], axis=-1)
    units = motion.spreads(rows)
    forecast, _ = forecaster.forecast(rows, groups, forecaster.first_states(1))
    expected = rows.previous + (changes + corrections.numpy() * units).mean(axis=0)
    np.testing.assert_allclose(forecast.expected, expected, atol=1e-3)
    np.testing.assert_allclose(forecast.spreads, units * log_spreads.exp().square().mean(0).sqrt().numpy(), rtol=1e-3)


def test_the_recurrences_equal_their_twins():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 2))
    gappy = np.where(rng.random(values.shape) < 0.3, np.nan, values)
    sums, smoothed = cusum(values, BOUNDS, np.zeros((3, 2))), smooth(gappy, BOUNDS, 0.2, np.zeros((3, 2)))
    previous, pace, missed = look_back(gappy.astype(np.float32), BOUNDS, *np.zeros((3, 3, 2), np.float32))
    for start, end in pairwise(BOUNDS):
        totals = np.vstack([np.zeros(2), values[start:end]]).cumsum(axis=0)
        np.testing.assert_allclose(sums[start:end], (totals - np.minimum.accumulate(totals))[1:], atol=1e-12)
        frame = pd.DataFrame(np.vstack([np.zeros(2), gappy[start:end]]))
        np.testing.assert_allclose(smoothed[start:end], frame.ewm(alpha=0.2, adjust=False, ignore_na=True).mean()[1:])
        np.testing.assert_allclose(previous[start:end], frame.ffill()[:-1], atol=1e-6)
        np.testing.assert_array_equal(
            missed[start:end], frame.apply(lambda c: c.groupby(c.notna().cumsum()).cumcount())[:-1]
        )
        slopes = frame.interpolate().diff().where(frame.notna()).ffill().fillna(0)
        np.testing.assert_allclose(pace[start:end], slopes[:-1], atol=1e-5)
