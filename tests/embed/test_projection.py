import numpy as np
import pytest

from oat_embed import Projection


@pytest.fixture
def vectors():
    rng = np.random.default_rng(0)
    return (rng.standard_normal((400, 10)) * np.linspace(3, 1, 10) + 5).astype(np.float32)


def test_it_keeps_the_main_directions_and_reports_the_rest(vectors):
    projected, lost = Projection.fit(vectors, 4)(vectors)
    left, spread, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    expected = left[:, :4] * spread[:4]
    np.testing.assert_allclose(np.abs(projected), np.abs(expected) / np.sqrt(np.square(expected).mean()), atol=1e-3)
    np.testing.assert_allclose(lost, np.square(left[:, 4:] * spread[4:]).sum(axis=1), atol=1e-2)


def test_an_empty_text_stays_zero_and_does_not_move_the_fit(vectors):
    padded = np.vstack([vectors, np.zeros((50, 10), np.float32)])
    projection = Projection.fit(padded, 4)
    np.testing.assert_allclose(projection.centre, vectors.mean(axis=0), atol=1e-4)
    assert not projection(padded)[0][400:].any()


def test_a_small_encoder_is_padded_to_the_size(vectors):
    assert Projection.fit(vectors, 16)(vectors)[0].shape == (400, 16)


def test_alignment_gives_a_foreign_batch_the_asked_spread(vectors):
    foreign = (vectors @ (np.eye(10) + np.random.default_rng(1).normal(0, 0.3, (10, 10))) - 7).astype(np.float32)
    variances = np.array([2, 1, 0.7, 0.5], np.float32)
    aligned, _ = Projection.fit(vectors, 4).aligned(foreign, variances)(foreign)
    np.testing.assert_allclose(aligned.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(np.cov(aligned.T), np.diag(variances), atol=0.1)
