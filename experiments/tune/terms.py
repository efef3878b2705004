"""The value of every term on every scored run of a set, so that weights can be tried without scoring again."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from experiments.protocols import splits
from oat._arrays import Reals
from oat._data.runs import Run
from oat._model.adapting import adapted
from oat._model.fitting import FitOptions, fit_scorer
from oat._model.measuring import signal_input
from oat._model.parts import DefaultMethod
from oat._model.scorer import Scorer
from oat._precedents.matching import match
from oat._ranking.scores import run_total
from oat._signals import PRIORS, Weight
from oat._signals.terms import compute_terms

TERMS = list(PRIORS)
_ALL = dict.fromkeys(TERMS, Weight(1.0, 1.0))


@dataclass
class Case:
    run: Run
    fold: int
    precedents: int
    """How many successes of its task were fitted on."""
    steps: Reals
    """(steps, terms)"""
    totals: Reals
    """(terms,)"""


def collect(name: str, protocol: str, folder: Path) -> list[Case]:
    cases = []
    for fold, (train, test) in enumerate(splits(name, protocol, folder)):
        scorer = _fitted(train)
        if protocol == "foreign":
            scorer = adapted(scorer, test)
        parts, method = scorer.parts, _method(scorer)
        batch = parts.batch(test)
        embedded = scorer.space.embed(batch)
        given = signal_input(method, parts.library, batch, embedded, match(parts.library, batch, embedded))
        terms = compute_terms(given, _ALL)
        steps = np.column_stack([terms[term].values for term in TERMS])
        totals = np.column_stack([run_total(batch, terms[term]) for term in TERMS])
        tasks = [run.metadata["task"] for run in train]
        cases += [
            Case(run, fold, tasks.count(run.metadata["task"]), steps[start:end], total)
            for run, total, (start, end) in zip(test, totals, pairwise(batch.run_bounds), strict=True)
        ]
    return cases


def _method(scorer: Scorer) -> DefaultMethod:
    assert isinstance(scorer.parts.method, DefaultMethod)
    return scorer.parts.method


def _fitted(train: list[Run]) -> Scorer:
    with warnings.catch_warnings(action="ignore"):
        return fit_scorer(train, FitOptions(weights=_ALL))
