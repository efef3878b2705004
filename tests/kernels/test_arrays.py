"""Each kernel against a slow, obvious twin, on random input."""

import itertools

import numpy as np
import pytest

from oat_kernels import (
    FIRST_ONLY,
    common_marks,
    count_earlier,
    count_segments,
    look_up,
    mark_earlier,
    means_at,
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


def test_count_earlier_looks_back_within_the_segment(seed):
    rng = np.random.default_rng(seed)
    keys = rng.choice(rng.integers(-(2**63), 2**63 - 1, 25), 200)
    counted, bounds = rng.random(200) < 0.6, random_bounds(rng, 200)
    places = [(start, at) for start, end in itertools.pairwise(bounds) for at in range(start, end)]
    earlier = count_earlier(keys, counted, bounds)
    assert earlier.tolist() == [((keys[start:at] == keys[at]) & counted[start:at]).sum() for start, at in places]


def test_count_earlier_keeps_its_counts_when_its_table_grows(seed):
    keys = np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, 20_000)
    earlier = count_earlier(np.tile(keys, 3), np.ones(60_000, np.bool_), np.array([0, 60_000]))
    assert earlier.tolist() == np.repeat([0, 1, 2], 20_000).tolist()


def test_count_segments_sums_flags(seed):
    rng = np.random.default_rng(seed)
    flags, bounds = rng.random(600) < 0.9, random_bounds(rng, 600)
    expected = [flags[start:end].sum() for start, end in itertools.pairwise(bounds)]
    assert count_segments(flags, bounds).tolist() == expected


def test_mark_earlier_unites_the_marks_of_equal_keys(seed):
    rng = np.random.default_rng(seed)
    # The first segment has so many distinct keys that its table must grow.
    keys = rng.choice(rng.integers(-(2**63), 2**63 - 1, 2_500), 7_000)
    marks = (1 << rng.integers(0, 8, 7_000)).astype(np.uint8)
    bounds, expected = np.append(0, 5_000 + random_bounds(rng, 2_000)), []
    for start, end in itertools.pairwise(bounds):
        seen = {}
        for key, mark in zip(keys[start:end].tolist(), marks[start:end].tolist(), strict=True):
            expected.append(seen.get(key, 0))
            seen[key] = seen[key] | (mark & ~FIRST_ONLY) if key in seen else mark
    assert mark_earlier(keys, marks, bounds).tolist() == expected


def test_common_marks_are_the_bits_that_a_whole_segment_has(seed):
    rng = np.random.default_rng(seed)
    marks, bounds = rng.integers(0, 256, 16, np.uint8), random_bounds(rng, 16)
    expected = [np.bitwise_and.reduce(marks[start:end]) for start, end in itertools.pairwise(bounds)]
    assert common_marks(marks, bounds).tolist() == expected


def test_look_up_gives_the_place_of_each_key(seed):
    rng = np.random.default_rng(seed)
    held, keys = np.unique(rng.integers(-20, 20, 3 * seed)), np.arange(-22, 22)
    assert look_up(held, keys).tolist() == [held.tolist().index(key) if key in held else -1 for key in keys]


def test_stirred_multiplies_and_shifts_within_64_bits(seed):
    def scaled(key):
        return (key * 0x2545F4914F6CDD1D + 2**63) % 2**64 - 2**63

    keys = np.random.default_rng(seed).integers(-(2**63), 2**63 - 1, 50)
    assert stirred(keys).tolist() == [scaled(scaled(key) ^ (scaled(key) >> 29)) for key in keys.tolist()]


def test_means_at_adds_the_extras_to_each_key(seed):
    rng = np.random.default_rng(seed)
    held, keys = np.unique(rng.integers(-20, 20, 3 * seed)), np.arange(-22, 22)
    sums, counts = rng.random((2, len(held)))
    expected = [(sums[held == key].sum() + 0.3) / (counts[held == key].sum() + 2) for key in keys]
    assert means_at(held, sums, counts, keys, 0.3, 2.0).tolist() == expected
