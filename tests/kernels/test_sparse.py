"""The kernels on sparse matrices against dense products, on random input."""

import itertools

import numpy as np
import pytest

from oat_kernels import Rows, products_above, products_at, top_products

pytestmark = pytest.mark.parametrize("seed", range(12))


def random_matrix(rng, rows, columns):
    """Small whole numbers, whose products are exact and often tie. Some rows are empty."""
    is_set = (rng.random((rows, columns)) < 0.4) & (rng.random((rows, 1)) < 0.8)
    return (rng.integers(1, 5, (rows, columns)) * is_set).astype(np.float32)


def sparse(matrix):
    rows, columns = np.nonzero(matrix)
    return Rows(columns.astype(np.int32), matrix[rows, columns], np.searchsorted(rows, np.arange(len(matrix) + 1)))


def test_top_products_are_the_highest_of_each_row_that_are_not_excluded(seed):
    rng = np.random.default_rng(seed)
    queries, postings, count = random_matrix(rng, 9, 12), random_matrix(rng, 12, 20), 1 + 2 * seed
    owners, excluded = rng.integers(0, 4, 20), rng.integers(-1, 4, 9)
    found = top_products(sparse(queries), sparse(postings), owners, excluded, count)
    for query, (start, end) in enumerate(itertools.pairwise(found.bounds)):
        products = queries[query] @ postings
        met = dict.fromkeys(item for word in np.flatnonzero(queries[query]) for item in np.flatnonzero(postings[word]))
        allowed = [item for item in met if owners[item] != excluded[query]]
        expected = sorted(allowed, key=products.__getitem__, reverse=True)[:count]
        assert found.columns[start:end].tolist() == expected
        assert found.values[start:end].tolist() == products[expected].tolist()
    assert len(found.bounds) == len(queries) + 1


def test_products_at_are_the_cells_asked_for(seed):
    rng = np.random.default_rng(seed)
    left, right = random_matrix(rng, 9, 12), random_matrix(rng, 12, 20)
    rows, asked = np.sort(rng.integers(0, 9, 30)), rng.integers(-1, 20, 30)
    cells = products_at(sparse(left), sparse(right), 20, asked, np.searchsorted(rows, np.arange(10)))
    assert cells.tolist() == np.where(asked < 0, 0, (left @ right)[rows, asked]).tolist()


def test_products_above_are_the_cells_that_exceed_their_floor(seed):
    rng = np.random.default_rng(seed)
    left, right = random_matrix(rng, 9, 12), random_matrix(rng, 12, 20)
    floors = rng.integers(0, 15, 9).astype(np.float32)
    rows, columns = products_above(sparse(left), sparse(right), 20, floors)
    assert sorted(np.column_stack([rows, columns]).tolist()) == np.argwhere(left @ right > floors[:, None]).tolist()
    assert rows.tolist() == sorted(rows)
