"""The value of every term on every scored run of a set, so that weights can be tried without scoring again."""

from __future__ import annotations

import pickle
import warnings
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.cache import ENGINE, cached_file
from experiments.protocols import splits, trained, unlabelled
from oat._arrays import Flags, Ints, Reals
from oat._data.runs import Run
from oat._model.fitting import FitOptions, adapted, fit_holding_out
from oat._model.fitting.crossfit import spreads_of
from oat._model.fitting.held_out import HeldOutScorer
from oat._model.measuring import signal_input
from oat._precedents.matching import match
from oat._ranking.scores import run_totals
from oat._signals import PRIORS
from oat._signals.terms import compute_terms

TERMS = list(PRIORS)
_RARE = 0.01


class Cases(NamedTuple):
    """The scored runs of one set in one situation."""

    totals: Reals
    """(runs, terms), centred and scaled by the held-out successes of each run's model."""
    failed: Flags
    tasks: list[str]
    precedents: Ints
    """How many successes of its task were fitted on."""
    labelled: list[tuple[Reals, list[int]]]
    """For each run with step labels: its terms (steps, terms), and the wrong steps, the root cause first."""
    choices: Reals
    """For each step of an unseen success, by the CDE: its likeliest class's chance, and whether that came; the
    sum of the chances under 1%, and whether one of those came."""


def collect(name: str, protocol: str, folder: Path) -> Cases:
    def write(path: Path) -> None:
        totals, failed, tasks, precedents, labelled, choices = zip(
            *(_of_split(*pair, protocol) for pair in pairs), strict=True
        )
        columns = np.vstack(totals), np.concatenate(failed), list(chain(*tasks)), np.concatenate(precedents)
        path.write_bytes(pickle.dumps(Cases(*columns, list(chain(*labelled)), np.vstack(choices))))

    pairs = splits(name, protocol, folder)
    sources = (*ENGINE, "experiments/tune/terms.py")
    cases: Cases = pickle.loads(cached_file("terms.pickle", pairs, sources, write).read_bytes())
    return cases


def _of_split(train: list[Run], test: list[Run], protocol: str) -> Cases:
    with warnings.catch_warnings(action="ignore"):
        fitted = fit_holding_out(unlabelled(train, graded=True), FitOptions(weights=PRIORS, ensemble=trained(train)))
    assert isinstance(fitted, HeldOutScorer) and fitted.fitted
    scorer = adapted(fitted.whole, unlabelled(test)) if protocol == "foreign" else fitted.whole
    library, batch = scorer.parts.library, scorer.parts.batch(unlabelled(test))
    embedded = scorer.space.embed(batch)
    given = signal_input(fitted.fitted.method, library, batch, embedded, match(library, batch, embedded))
    terms = compute_terms(given, TERMS)
    spread = spreads_of(fitted.fitted.views, scorer.parts.calibration.has_precedent, TERMS)[protocol == "known"]
    steps = np.column_stack([terms[term].values if term in terms else np.zeros(len(batch)) for term in TERMS])
    tasks, fitted_tasks = ([run.metadata["task"] for run in runs] for runs in (test, train))
    chances, taken = given.forecast.chances, given.forecast.classes
    is_rare = chances < _RARE
    choices = (
        chances.max(axis=1),
        chances.argmax(axis=1) == taken,
        (chances * is_rare).sum(axis=1),
        is_rare[np.arange(len(taken)), taken],
    )
    is_good = np.array([bool(run.success) for run in test])[batch.run] & ~batch.repeats.is_retry
    return Cases(
        (run_totals(batch, terms, TERMS) - spread.means) * spread.scales,
        np.array([not run.success for run in test]),
        tasks,
        np.array([fitted_tasks.count(task) for task in tasks]),
        [
            (own, run.error_steps)
            for run, own in zip(test, np.split(steps, batch.run_bounds[1:-1]), strict=True)
            if run.error_steps
        ],
        np.column_stack(choices)[is_good],
    )
