"""Finding what got some added successes flagged, so that it no longer gets their like flagged.

The CDE is not trained again, so it would stay surprised. Only steps that the model had hardly seen get an allowance:
one good run must not excuse every use of a common tool.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from oat._arrays import Flags, Ints, Reals, find
from oat._features.averages import Averages
from oat._features.facts import FAILED, Fact, fact_key
from oat._precedents.turn_index import TurnIndex
from oat._signals.allowances import likenesses
from oat._signals.base import LIKELY, SignalInput, Time
from oat._signals.stakes import Stakes
from oat._signals.terms import TermValues

_SELDOM = 0.05
"""Of the turns that the model had learned from."""


def allowances_for(
    given: SignalInput, terms: Mapping[str, TermValues], flagged: Flags, learned: TurnIndex, fewest_runs: int
) -> dict[str, Averages]:
    """Those that were `given`, and new ones for the rare steps of `flagged` runs that `fewest_runs` runs share."""
    batch, allowances = given.batch, dict(given.allowances)
    keys, is_rare = likenesses(batch), _rare_steps(given, learned)
    for name, term in terms.items():
        if term.term.time == Time.AT_END or isinstance(term.signal, Stakes):
            continue
        counted = is_rare[term.term.time] & (given.matches.found[batch.run] | (not term.signal.needs_precedent))
        steps, found = np.flatnonzero(counted), {}
        own_keys, runs, values = keys[term.term.time][steps], batch.run[steps], term.live[steps]
        for key in np.unique(own_keys[flagged[runs] & (values > 0)]).tolist():
            alike = own_keys == key
            # A term that only a few of these steps have is about those few, and not about their kind.
            if len(np.unique(runs[alike])) >= fewest_runs and (values[alike] > 0).mean() > LIKELY:
                found[key] = float(values[alike].max())
        if found:
            allowances[name] = _raised(allowances.get(name, Averages.empty()), found)
    return allowances


def _rare_steps(given: SignalInput, learned: TurnIndex) -> tuple[Flags, Flags]:
    """Steps whose calls are all of rare kinds; and those, or the ones whose calls all fail as they seldom do."""
    batch, kinds = given.batch, given.batch.call_kind

    def share(facts: Ints) -> Reals:
        shares: Reals = learned.fact_counts[find(learned.facts.keys, facts)] / learned.weights.sum()
        return shares

    # A write that some successes make is for some tasks, and wrong in the others.
    is_rare = share(fact_key(Fact.TRIES, kinds)) <= np.where(given.call_changes > LIKELY, 0, _SELDOM)
    seldom_fails = batch.call_failed & (share(fact_key(Fact.RESULT, kinds, FAILED)) <= _SELDOM)
    before, after = (~batch.is_message & (given.per_step(~rare) == 0) for rare in (is_rare, is_rare | seldom_fails))
    return before, after


def _raised(allowance: Averages, more: Mapping[int, float]) -> Averages:
    keys = np.union1d(allowance.keys, np.array(list(more), np.int64))
    added = np.array([more.get(key, 0.0) for key in keys.tolist()])
    return Averages(keys, allowance.totals(keys)[0] + added, np.ones(len(keys)))
