"""The kernels of novelty against slow, obvious twins, on random input."""

import numpy as np
import pytest

from oat_kernels import BAGS, Buckets, sketch, sparse_transform
from tests.kernels.naive_describe import described, words, wrapped
from tests.kernels.random_runs import batch_of, random_runs

pytestmark = pytest.mark.parametrize("seed", range(6))
GOLDEN = 0x9E3779B97F4A7C15


def keys_of(words, part):
    """Each word, and its pair with the word before."""
    singles = [wrapped((word + part) * GOLDEN) for word in words]
    for before, single in zip([0, *singles], singles, strict=False):
        yield from (single, wrapped(((before ^ (before >> 29)) + single) * GOLDEN))


def bags_of(run, steps):
    """Each bag is a list of texts, each a list of words."""
    news = [step.view for step in steps if not step.is_look_again]
    messages, actions = [view.text for view in news if words(view.text)], [own for view in news for own in view.actions]
    requests, results = [run.task, *(step.view.reply for step in steps)], [own.call.result or "" for own in actions]
    texts = requests, messages, [value.text for own in actions for value in own.values], results, messages[-3:]
    return [*(list(map(words, bag)) for bag in texts), [[step.view.kind.key for step in steps if not step.is_aside]]]


def test_a_sketch_is_the_unit_sum_of_its_distinct_buckets_signed_rarities(seed):
    rng, batch, size, buckets = np.random.default_rng(seed), batch_of(random_runs(seed, 10)), 16, 64 << seed
    frequencies, rarity = rng.integers(0, 256, buckets, np.uint8), 1 + rng.random(256, np.float32)
    expected, counts = np.zeros((10, BAGS, size)), np.zeros(buckets, np.int64)
    for number, run in enumerate(batch.runs):
        for bag, texts in enumerate(bags_of(run, described(run, batch.steps_of(number)))):
            first, vector = {}, expected[number, bag]
            for key in (key for text in texts for key in keys_of(text, bag)):
                first.setdefault((key >> 40) % buckets, key)
            for bucket, key in first.items():
                vector[(key >> 24) % size] += rarity[frequencies[bucket]] * (1 if key >> 23 & 1 else -1)
                counts[bucket] += 1
            vector /= np.linalg.norm(vector) or 1
    vectors, reached = np.zeros(expected.shape, np.float32), np.zeros(buckets, np.int64)
    sketch(vectors, batch.trace, Buckets(frequencies, rarity, np.empty(buckets // 64, np.int64), reached))
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert reached.tolist() == counts.tolist()


def test_sparse_transform_is_a_product_that_rounds_the_same_in_any_batch(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((9, 40), np.float32) * (rng.random((9, 40)) < 0.3)
    matrix = rng.integers(-127, 128, (40, 1 + 7 * seed), np.int8)
    together = sparse_transform(vectors, matrix)
    np.testing.assert_allclose(together, vectors @ matrix, atol=1e-3)
    assert together.tolist() == [sparse_transform(vectors[[row]], matrix)[0].tolist() for row in range(9)]
