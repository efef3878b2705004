"""Sets of small integers, end to end: finding the sets most like a query, and weighing their members."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Floats, Ints, inlined, kernel, unsigned


class Rows(NamedTuple):
    """A sparse matrix by rows."""

    columns: NDArray[np.int32]
    values: Floats
    bounds: Ints


@kernel
def top_products(queries: Rows, postings: Rows, owners: Ints, excluded: Ints, count: int) -> Rows:
    """For each query, the `count` items with the highest inner product above zero, the highest first.

    `postings` has a row for each column of `queries`, and a column for each item. An item is passed over where its
    owner is the query's `excluded` one. Ties go to the item that was met first.
    """
    total = len(queries.bounds) - 1
    found, products = np.empty(total * count, np.int32), np.empty(total * count, np.float32)
    bounds = np.zeros(total + 1, np.int64)
    sums, touched = np.zeros(len(owners), np.float32), np.empty(len(owners) + 1, np.int32)
    for query in range(total):
        met = _accumulate(queries, query, postings, sums, touched)
        start = end = bounds[query]
        for item in touched[:met]:
            product, sums[item] = sums[item], 0
            if (end - start == count and product <= products[end - 1]) or owners[item] == excluded[query]:
                continue
            end = min(end + 1, start + count)
            place = end - 1
            while place > start and products[place - 1] < product:
                found[place], products[place] = found[place - 1], products[place - 1]
                place -= 1
            found[place], products[place] = item, product
        bounds[query + 1] = end
    return Rows(found[: bounds[-1]], products[: bounds[-1]], bounds)


@kernel
def products_at(left: Rows, right: Rows, width: int, asked: Ints, asked_bounds: Ints) -> Floats:
    """The cells of `left @ right` at the columns that each row asks for. The column -1 gives zero."""
    cells = np.zeros(len(asked), np.float32)
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(len(left.bounds) - 1):
        if asked_bounds[row] == asked_bounds[row + 1]:
            continue
        met = _accumulate(left, row, right, sums, touched)
        for place in range(asked_bounds[row], asked_bounds[row + 1]):
            if asked[place] >= 0:
                cells[place] = sums[asked[place]]
        for column in touched[:met]:
            sums[column] = 0
    return cells


@kernel
def products_above(left: Rows, right: Rows, width: int, floors: Floats) -> tuple[Ints, Ints]:
    """The rows and the columns of the cells of `left @ right` that exceed their row's floor."""
    room = 0
    for item in left.columns:
        room += right.bounds[item + 1] - right.bounds[item]
    rows, columns, size = np.empty(room, np.int64), np.empty(room, np.int64), 0
    sums, touched = np.zeros(width, np.float32), np.empty(width + 1, np.int32)
    for row in range(len(left.bounds) - 1):
        for column in touched[: _accumulate(left, row, right, sums, touched)]:
            if sums[column] > floors[row]:
                rows[size], columns[size] = row, column
                size += 1
            sums[column] = 0
    return rows[:size], columns[:size]


@inlined
def _accumulate(left: Rows, row: int, right: Rows, sums: Floats, touched: NDArray[np.int32]) -> int:
    """Add one row of `left @ right` to `sums`, which are zero. Give how many columns it reached, as `touched`.

    `touched` needs one more place than `sums`.
    """
    met = 0
    for place in range(left.bounds[row], left.bounds[row + 1]):
        item, weight = left.columns[place], left.values[place]
        for entry in range(unsigned(right.bounds[item]), unsigned(right.bounds[item + 1])):
            column, part = unsigned(right.columns[entry]), weight * right.values[entry]
            # Only positive parts count, so that a column is reached once and `touched` cannot overflow.
            if part > 0:
                # Whether a column is new is too irregular to branch on, so it is always written and not always kept.
                touched[unsigned(met)] = column
                met += sums[column] == 0
                sums[column] += part
    return met
