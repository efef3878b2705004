"""The kernels of novelty against slow, obvious twins, on random input."""

import numpy as np
import pytest

from oat_kernels import sparse_transform

pytestmark = pytest.mark.parametrize("seed", range(6))
GOLDEN = 0x9E3779B97F4A7C15


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def keys_of(words, part):
    """Each word, and its pair with the word before."""
    singles = [wrapped((word + part) * GOLDEN) for word in words]
    for before, single in zip([0, *singles], singles, strict=False):
        yield from (single, wrapped(((before ^ (before >> 29)) + single) * GOLDEN))


def test_sparse_transform_is_a_product_that_rounds_the_same_in_any_batch(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((9, 40), np.float32) * (rng.random((9, 40)) < 0.3)
    matrix = rng.integers(-127, 128, (40, 1 + 7 * seed), np.int8)
    together = sparse_transform(vectors, matrix)
    np.testing.assert_allclose(together, vectors @ matrix, atol=1e-3)
    assert together.tolist() == [sparse_transform(vectors[[row]], matrix)[0].tolist() for row in range(9)]
