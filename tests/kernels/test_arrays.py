"""Each kernel against a slow, obvious twin, on random input."""

import numpy as np
import pytest

from oat_kernels import (
    BODY,
    calibrate,
    project,
    stirred,
    transform,
)

pytestmark = pytest.mark.parametrize("seed", range(12))


def random_bounds(rng, items):
    """Some segments are empty."""
    return np.sort(np.concatenate([[0, 0, items], rng.integers(0, items + 1, 6)]))


def test_project_centres_each_row_and_tells_what_it_loses(seed):
    rng = np.random.default_rng(seed)
    vectors, centre = rng.standard_normal((9, 4 + seed), np.float32), rng.standard_normal(4 + seed, np.float32)
    vectors[3], vectors[4, 1:] = 0, 0
    basis = np.linalg.qr(rng.standard_normal((4 + seed, 3)))[0]
    projected, lost = project(vectors, centre, (2 * basis).astype(np.float32, order="C"), 2.0)
    centred = (vectors - centre) * vectors.any(axis=1, keepdims=True)
    np.testing.assert_allclose(projected, 2 * centred @ basis, atol=1e-5)
    np.testing.assert_allclose(lost, np.square(centred - centred @ basis @ basis.T).sum(axis=1), atol=1e-4)


def test_transform_is_a_product_that_rounds_the_same_in_any_batch(seed):
    rng = np.random.default_rng(seed)
    vectors, matrix = rng.standard_normal((9, 1 + seed), np.float32), rng.standard_normal((1 + seed, 21), np.float32)
    together = transform(vectors, matrix)
    np.testing.assert_allclose(together, vectors @ matrix, atol=1e-5)
    np.testing.assert_array_equal(together, np.concatenate([transform(row[None], matrix) for row in vectors]))


def test_stirred_multiplies_and_shifts_within_64_bits(seed):
    def scaled(key):
        return (key * 0x2545F4914F6CDD1D + 2**63) % 2**64 - 2**63

    keys = np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, 50)
    assert stirred(keys).tolist() == [scaled(scaled(key) ^ (scaled(key) >> 29)) for key in keys.tolist()]


def test_calibrate_interpolates_between_the_knots_and_counts_ties_against_a_flag(seed):
    rng = np.random.default_rng(seed)
    held_out, knots, tail = np.sort(rng.integers(0, 9, 20) / 2), np.sort(rng.uniform(0, 4, len(BODY))), 0.7
    raw, levels = np.append(rng.uniform(-2, 7, 50), held_out), -np.log1p(-np.array(BODY))
    within = np.interp(raw, knots, levels) + np.maximum(raw - knots[-1], 0) / tail
    calibrate(out := np.empty((2, len(raw))), raw, held_out, knots, tail)
    np.testing.assert_allclose(out[0], np.where(raw < knots[0], levels[0] / (1 + np.abs(knots[0] - raw)), within))
    assert out[1].tolist() == [((held_out >= value).sum() + 1) / 21 for value in raw]
