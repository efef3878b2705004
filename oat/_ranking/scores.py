"""Adding terms up to the raw scores of steps and runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from oat._arrays import Reals, sum_by
from oat._features.batch import Batch
from oat._signals.base import SignalInput, Time, Weight
from oat._signals.terms import TermValues


class RawScores(NamedTuple):
    """Scores that are not yet calibrated."""

    before: Reals
    """For each step, from what is known before its calls run."""
    live: Reals
    """With the results too. Never below `before`, so one threshold bounds the alarms of both."""
    final: Reals
    runs: Reals


def add_up(
    given: SignalInput,
    terms: Mapping[str, TermValues],
    weights: Mapping[str, Weight],
    known_weights: Mapping[str, float] | None = None,
) -> RawScores:
    """`known_weights` take the place of the run weights for runs with precedent."""
    before, live = live_scores(given, terms, weights)
    final, runs = np.zeros(len(given.batch)), np.zeros(len(given.batch.runs))
    for key, term in terms.items():
        final += weights[key].step * term.values
        new = weights[key].run
        known = new if known_weights is None else known_weights.get(key, 0.0)
        if new or known:
            runs += np.where(given.matches.found, known, new) * run_total(given.batch, term)
    return RawScores(before, live, final, runs)


def live_scores(
    given: SignalInput, terms: Mapping[str, TermValues], weights: Mapping[str, Weight]
) -> tuple[Reals, Reals]:
    """Before each step's calls, and after them."""
    known_from_start = given.matches.from_start[given.batch.run]
    before, after = np.zeros((2, len(given.batch)))
    for key, term in terms.items():
        if term.term.time != Time.AT_END:
            part = weights[key].step * term.live
            total = before if term.term.time == Time.BEFORE_CALL else after
            total += part * known_from_start if term.signal.needs_precedent else part
    return before, before + np.maximum(after, 0)


def run_total(batch: Batch, term: TermValues) -> Reals:
    """A term over each whole run. The logarithm keeps many small oddities from outweighing one large one."""
    return np.log1p(sum_by(batch.run, term.values, len(batch.runs)))


def run_totals(batch: Batch, terms: Mapping[str, TermValues], names: Iterable[str]) -> Reals:
    """(runs, names)"""
    zeros = np.zeros(len(batch.runs))
    return np.column_stack([run_total(batch, terms[name]) if name in terms else zeros for name in names])
