"""Running all the signals: what they learn from successes, and the value of each term on each step."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oat._arrays import Flags, Reals
from oat._features.averages import Averages
from oat._signals import SIGNALS
from oat._signals.base import Signal, SignalInput, Time


class TermValues(NamedTuple):
    signal: Signal
    name: str
    time: Time
    values: Reals
    """One for each step."""


def learn(given: SignalInput, runs: Flags) -> dict[str, Averages]:
    """What is usual in the chosen runs."""
    usual: dict[str, Averages] = {}
    given = replace(given, usual=usual)
    for signal in SIGNALS:
        for name, samples in signal(given).samples():
            chosen = samples.where(runs[samples.runs])
            usual[name] = Averages.of(chosen.keys, chosen.values)
    return usual


def compute_terms(given: SignalInput, wanted: Collection[str], ended: bool = True) -> dict[str, TermValues]:
    """The wanted terms, by their full names. Until the runs have `ended`, those that need hindsight are left out."""
    terms: dict[str, TermValues] = {}
    for kind in SIGNALS:
        if any(f"{kind.name}.{term.name}" in wanted for term in kind.terms):
            signal = kind(given)
            values = signal.live() | (signal.hindsight() if ended else {})
            for name, time, _ in kind.terms:
                if name in values and (key := f"{kind.name}.{name}") in wanted:
                    terms[key] = TermValues(signal, name, time, values[name].astype(np.float64))
    return terms
