"""Adding terms up to the raw scores of steps and runs."""

from __future__ import annotations

from collections.abc import Mapping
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


def add_up(given: SignalInput, terms: Mapping[str, TermValues], weights: Mapping[str, Weight]) -> RawScores:
    batch = given.batch
    known_from_start = given.matches.from_start[batch.run]
    before, after, final = np.zeros((3, len(batch)))
    runs = np.zeros(len(batch.runs))
    for key, term in terms.items():
        weight = weights[key]
        part = weight.step * term.values
        final += part
        if term.time != Time.AT_END:
            live = before if term.time == Time.BEFORE_CALL else after
            live += part * known_from_start if term.signal.needs_precedent else part
        if weight.run:
            runs += weight.run * run_total(batch, term)
    return RawScores(before, before + np.maximum(after, 0), final, runs)


def run_total(batch: Batch, term: TermValues) -> Reals:
    """A term over each whole run. The logarithm keeps many small oddities from outweighing one large one."""
    return np.log1p(sum_by(batch.run, term.values, len(batch.runs)))
