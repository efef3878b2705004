"""The successes' turns whose requests are most like the one at hand, and what happened in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oat_kernels._compile import Doubles, Floats, Ints, helper, unsigned
from oat_kernels._hashing import look_up

NOBODY = -1
_NEIGHBOURS = 30
_SHARPNESS = 3
"""A neighbour weighs its cosine to this power."""
PRIOR_WEIGHT = 0.02
"""What all successes do weighs as much as one neighbour with a cosine of .27."""
_CLOSE, _MOST_CLOSE = 0.1, 10
"""A reason counts the neighbours that weigh at least this share of the nearest, up to this many."""


class Rows(NamedTuple):
    """A sparse matrix by rows."""

    columns: NDArray[np.int32]
    values: Floats
    bounds: Ints


class Turns(NamedTuple):
    """The successes' turns. An array by term or by column has a last entry for the place -1, which no turn has."""

    terms: Ints
    """A hash table of the requests' search terms."""
    rarity: Doubles
    postings: Rows
    """For each term, the turns that have it, as their TF-IDF vectors of length 1."""
    weights: Doubles
    outcomes: Rows
    """For each turn, a column for each fact that it has, and then one for each choice that it makes."""
    totals: Doubles
    """Of each column, over all the turns by their weights."""


class Neighbours(NamedTuple):
    """Of the turn at hand."""

    turns: Ints
    """The nearest first. The places left over hold -1."""
    cosines: Floats
    products: Floats
    """Scratch, for each of the successes' turns."""
    masses: Floats
    """Of each column, over the neighbours by their weights."""
    left_out: Doubles
    """The part of each column's total that the run may not see."""

    @classmethod
    def none(cls, index: Turns) -> Neighbours:
        sizes = _NEIGHBOURS, len(index.weights), len(index.totals)
        cosines, products, masses = (np.zeros(size, np.float32) for size in sizes)
        return cls(np.full(_NEIGHBOURS, -1), cosines, products, masses, np.zeros(len(masses)))


@helper
def leave_out(index: Turns, near: Neighbours, owners: Ints, excluded: int) -> None:
    outcomes, left_out = index.outcomes, near.left_out
    for column in range(len(left_out)):
        left_out[column] = 0
    for turn in range(len(owners)):
        for entry in range(outcomes.bounds[turn], outcomes.bounds[turn + 1] if owners[turn] == excluded else 0):
            left_out[outcomes.columns[entry]] += index.weights[turn] * outcomes.values[entry]


@helper
def search(index: Turns, near: Neighbours, terms: Ints, owners: Ints, excluded: int) -> None:
    """Find the neighbours of a request by TF-IDF, among the turns of any owner but the `excluded` one."""
    outcomes, products, turns, cosines = index.outcomes, near.products, near.turns, near.cosines
    for rank in range(_NEIGHBOURS):
        if turns[rank] >= 0:
            for column in outcomes.columns[outcomes.bounds[turns[rank]] : outcomes.bounds[turns[rank] + 1]]:
                near.masses[unsigned(column)] = 0
        turns[rank], cosines[rank] = -1, 0
    squares = 0.0
    for term in terms:
        place = look_up(index.terms, term)
        squares += index.rarity[place] ** 2
        if place >= 0:
            _add_row(products, index.postings, place, index.rarity[place])
    for turn in range(len(products)):
        product, products[turn] = products[turn], 0
        if product > cosines[-1] and owners[turn] != excluded:
            rank = _NEIGHBOURS - 1
            while rank and cosines[rank - 1] < product:
                turns[rank], cosines[rank] = turns[rank - 1], cosines[rank - 1]
                rank -= 1
            turns[rank], cosines[rank] = turn, product
    for rank in range(_NEIGHBOURS):
        if turns[rank] >= 0:
            cosines[rank] /= np.sqrt(squares)
            _add_row(near.masses, outcomes, turns[rank], cosines[rank] ** _SHARPNESS * index.weights[turns[rank]])


@helper
def _add_row(sums: Floats, rows: Rows, row: int, weight: float) -> None:
    factor = np.float32(weight)
    for entry in range(unsigned(rows.bounds[row]), unsigned(rows.bounds[row + 1])):
        sums[unsigned(rows.columns[entry])] += factor * rows.values[entry]


@helper
def overall(totals: Doubles, near: Neighbours, column: int) -> float:
    """A column's total over all the turns that the run may see."""
    return max(totals[column] - near.left_out[column], 0.0)


@helper
def chance_of(totals: Doubles, near: Neighbours, fact: int, condition: int) -> float:
    """A fact's chance in a success with such a request, given its condition."""
    prior = (overall(totals, near, fact) + 0.2) / (overall(totals, near, condition) + 0.5)
    return min((near.masses[fact] + PRIOR_WEIGHT * prior) / (near.masses[condition] + PRIOR_WEIGHT), 1.0)


@helper
def count_close(outcomes: Rows, near: Neighbours, fact: int) -> int:
    """For a sentence: how many of the close neighbours have a fact."""
    count = 0
    for rank in range(_MOST_CLOSE):
        turn = near.turns[rank]
        if turn >= 0 and near.cosines[rank] ** _SHARPNESS >= _CLOSE * near.cosines[0] ** _SHARPNESS:
            for column in outcomes.columns[outcomes.bounds[turn] : outcomes.bounds[turn + 1]]:
                count += column == fact
    return count


@helper
def share_unknown(index: Turns, terms: Ints, owners: Ints, excluded: int) -> float:
    """The share of a request's terms that no success's request has."""
    unknown, postings = 0, index.postings
    for term in terms:
        place = look_up(index.terms, term)
        entry, end = (postings.bounds[place], postings.bounds[place + 1]) if place >= 0 else (0, 0)
        is_common = place >= 0 and entry == end  # So common that it has no postings.
        while entry < end and owners[postings.columns[entry]] == excluded:
            entry += 1
        unknown += entry == end and not is_common
    return unknown / max(len(terms), 1)
