"""What the forecast learns from the successes besides the CDE, and how that is laid out for the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, Vectors, bounds_of, require, sum_by
from oat._dynamics.ensemble import Ensemble
from oat._dynamics.paths import Classes
from oat._features.batch import Batch
from oat._precedents.turn_index import TurnIndex
from oat_kernels import END, LEAST_CHANCE, Forecaster, Rows, Turns, blended, in_python

_MOST = 0.8


class Transitions(msgspec.Struct, frozen=True):
    """For each turn of the successes, how its steps share out among the cells of a table of choices.

    The table has a row for the class before, and a column for the class taken. Each row ends in its total.
    """

    cells: NDArray[np.int32]
    shares: Vectors
    bounds: Ints
    totals: Reals
    """For each cell, over all the turns by their weights."""

    def __post_init__(self) -> None:
        require(self.cells.shape == self.shares.shape == (self.bounds[-1],) and self.bounds[0] == 0, "the transitions")
        require(self.totals.ndim == 1 and (np.diff(self.bounds) >= 0).all(), "the transitions' totals")
        require(((self.cells >= 0) & (self.cells < self.totals.size)).all(), "the transitions' cells")

    @classmethod
    def of(cls, batch: Batch, classes: Classes, weights: Reals) -> Transitions:
        """Of the first turns, as many as the index has `weights` for.

        Each step that is no aside is a choice, and so is the end of a run whose last step drew no reply.
        """
        steps, count, turns = batch.trace.steps, len(classes), len(weights)
        own, width = classes.of(steps["kind"], steps["family"]), count * (count + 1)
        prior = np.where(steps["prior_kind"] == 0, END, classes.of(steps["prior_kind"], steps["prior_family"]))
        chosen, ends = ~steps["is_aside"], batch.last[~steps["has_reply"][batch.last]]
        owners = np.append(batch.turn[chosen], batch.turn[ends])
        rows = owners * width + np.append(prior[chosen], np.where(chosen, own, prior)[ends]) * (count + 1)
        keys = np.column_stack([rows + np.append(own[chosen], np.full(len(ends), END)), rows + count])[owners < turns]
        distinct, counts = np.unique(keys, return_counts=True)
        totals = counts[distinct.searchsorted(distinct - distinct % (count + 1) + count)]
        # A long turn weighs more than a short one, but not in proportion.
        shares = (counts / np.sqrt(totals)).astype(np.float32)
        owners, cells = np.divmod(distinct, width)
        return cls(
            cells.astype(np.int32), shares, bounds_of(owners, turns), sum_by(cells, shares * weights[owners], width)
        )


class Blend(NamedTuple):
    """How the neighbours and the CDE are weighed, which held-out successes decide."""

    prior_weight: float = 0.03
    """What all the successes do counts as a neighbour of this weight."""
    cde_share: float = 0.3

    def losses(self, votes: Reals) -> Reals:
        """The log-loss of each choice, from its row of `Forecast.votes`."""
        return log_loss(in_python(blended)(votes.T, *self))

    @classmethod
    def fit(cls, votes: Reals, cde_shares: Sequence[float] = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9)) -> Blend:
        options = (cls(*pair) for pair in product((0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0), cde_shares))
        return min(options, key=lambda blend: blend.losses(votes).sum())


def log_loss(chances: Reals) -> Reals:
    return -np.log(np.clip(chances, LEAST_CHANCE, 1))


class Ending(NamedTuple):
    """How most successes end: with a message, or with the very same call, as when they submit."""

    key: int
    surprise: float
    """At any other ending. Zero where there is no usual one."""

    @classmethod
    def fit(cls, batch: Batch) -> Ending:
        keys, counts = np.unique(batch.trace.steps["ending"][batch.last], return_counts=True)
        share = counts.max() / (counts.sum() + 1)
        return cls(int(keys[counts.argmax()]), float(-np.log(1 - share)) if share >= _MOST else 0.0)


def forecaster_of(index: TurnIndex, choices: Transitions, cde: Ensemble, blend: Blend, ending: Ending) -> Forecaster:
    facts, turns = index.facts, np.arange(len(index.weights))
    order = np.append(facts.turns, turns.repeat(np.diff(choices.bounds))).argsort(kind="stable")
    columns = np.append(facts.members, choices.cells + np.int32(len(facts.keys)))[order]
    values = np.append(np.ones(len(facts.members), np.float32), choices.shares)[order]
    totals = np.concatenate([index.counts(facts), choices.totals, [0]])
    outcomes = Turns(*index.search, index.weights.copy(), Rows(columns, values, facts.bounds + choices.bounds), totals)
    return Forecaster(cde.for_scoring(), outcomes, index.known_facts, *blend, *ending)
